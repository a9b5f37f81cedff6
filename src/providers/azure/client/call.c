#include "providers/azure/client/call.h"

static const record_field call_fields[] = {
    NESTED(azure_call, credentials, "credentials", &azure_credentials_record),
    FIELD(azure_call, tenant, "tenant"),
    FIELD(azure_call, only_in_tenant, "onlyInTenant"),
    FIELD(azure_call, for_deletion, "forDeletion"),
    FIELD(azure_call, reading, "reading"),
    FIELD(azure_call, method, "method"),
    FIELD(azure_call, path, "path"),
    FIELD(azure_call, body, "body"),
    FIELD(azure_call, if_match, "ifMatch"),
    FIELD(azure_call, only_if_absent, "onlyIfAbsent"),
    FIELD(azure_call, may_be_forbidden, "mayBeForbidden"),
    FIELD(azure_call, needs_login, "needsLogin"),
};
const record_type azure_call_record = RECORD_TYPE(azure_call, call_fields);

azure_call azure_tenant_call(arena *memory, const char *subscription)
{
    g_autofree char *escaped = g_uri_escape_string(subscription, NULL, false);
    return (azure_call){
        .reading = READ_TENANT,
        .path = arena_printf(memory, "/subscriptions/%s?api-version=2022-12-01", escaped)};
}
