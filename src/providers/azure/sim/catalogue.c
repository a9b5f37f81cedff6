/* What a pool only looks up or logs in to. */
#include <string.h>

#include "providers/azure/sim/state.h"

#define RESTRICTED_SIZE "Standard_M8ms"

enum {
    AMPLE_VCPUS = 1000000,
    TOKEN_SECONDS = 3599,
};

const char *sim_uuid(arena *memory, const char *text)
{
    return arena_printf(memory, "%s", digest_as_uuid(digest_of_text(text)).text);
}

static const struct size {
    const char *name, *cpus, *memory_gb, *is_modern;
} sizes[] = {
    {"Standard_B1s", "1", "1", "False"},     {"Standard_B2s", "2", "4", "False"},
    {"Standard_D2s_v3", "2", "8", "True"},   {"Standard_D4s_v3", "4", "16", "True"},
    {"Standard_D2ds_v5", "2", "8", "True"},  {"Standard_D4ds_v5", "4", "16", "True"},
    {"Standard_D8ds_v5", "8", "32", "True"}, {"Standard_E4ds_v5", "4", "32", "True"},
    {"Standard_D2ps_v5", "2", "8", "True"},  {"Standard_D2ds_v6", "2", "8", "True"},
    {RESTRICTED_SIZE, "8", "219", "True"},   {"Standard_NC4as_T4_v3", "4", "28", "True"},
};

bool sim_boots_generation_1(const char *size)
{
    return !g_str_has_suffix(size, "_v6") && !g_str_has_suffix(size, "ps_v5");
}

/* "standardDDSv5Family" for Standard_D4ds_v5. */
static const char *family_of(arena *memory, const char *size)
{
    GString *family = g_string_new("standard");
    const char *at = strchrnul(size, '_');
    for (at += *at == '_'; *at != '\0' && *at != '_'; at++) {
        if (!g_ascii_isdigit(*at))
            g_string_append_c(family, g_ascii_toupper(*at));
    }
    g_string_append_printf(family, "%sFamily", at + (*at == '_'));
    return arena_text(memory, g_string_free(family, false));
}

static json_t *describe_size(arena *memory, const struct size *size)
{
    static const char *const features[] = {"AcceleratedNetworkingEnabled",
                                           "EphemeralOSDiskSupported", "EncryptionAtHostSupported",
                                           "UltraSSDAvailable"};
    json_t *has =
        json_pack("[{ss ss} {ss ss} {ss ss}]", "name", "vCPUs", "value", size->cpus, "name",
                  "MemoryGB", "value", size->memory_gb, "name", "CpuArchitectureType", "value",
                  strchr(size->name, 'p') ? "Arm64" : "x64");
    json_array_append_new(has, json_pack("{ss ss}", "name", "HyperVGenerations", "value",
                                         sim_boots_generation_1(size->name) ? "V1,V2" : "V2"));
    for (size_t i = 0; i < G_N_ELEMENTS(features); i++)
        json_array_append_new(has,
                              json_pack("{ss ss}", "name", features[i], "value", size->is_modern));
    json_t *restrictions = json_array();
    if (g_str_equal(size->name, RESTRICTED_SIZE))
        json_array_append_new(restrictions, json_pack("{ss ss}", "type", "Location", "reasonCode",
                                                      "NotAvailableForSubscription"));
    return json_pack("{ss so ss ss s[{s[sss]}] so}", "family", family_of(memory, size->name),
                     "restrictions", restrictions, "resourceType", "virtualMachines", "name",
                     size->name, "locationInfo", "zones", "1", "2", "3", "capabilities", has);
}

static gint64 vcpus_of(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        if (g_strcmp0(name, sizes[i].name) == 0)
            return g_ascii_strtoll(sizes[i].cpus, NULL, 10);
    }
    return 0;
}

/* With no `family`, of all. */
static gint64 vcpus_in_use(sim_call *call, const char *family)
{
    gint64 used = 0;
    tree_each_member(key, fleet, call->cloud->fleets) {
        const char *of_pool = tree_string(fleet, "resource.properties.vmSize");
        tree_each_member(id, instance, sim_fleet_instances(fleet)) {
            const char *size = of_pool != NULL ? of_pool : tree_string(instance, "size");
            if (family == NULL ||
                (size != NULL && g_str_equal(family, family_of(call->memory, size))))
                used += vcpus_of(size);
        }
    }
    return used;
}

static bool is_within(sim_call *call, const char *family, int quota, gint64 more)
{
    return quota == 0 || more <= 0 || vcpus_in_use(call, family) + more <= quota ||
           sim_refuse(call, 409, "OperationNotAllowed",
                      "That would exceed the approved %s Cores quota of %d.",
                      family != NULL ? family : "Total Regional", quota);
}

bool sim_quota_allows(sim_call *call, const char *size, gint64 count)
{
    const sim_azure_faults *faults = &call->cloud->faults;
    gint64 more =
        (count - (gint64)json_object_size(sim_fleet_instances(call->fleet))) * vcpus_of(size);
    if (g_strcmp0(size, RESTRICTED_SIZE) == 0)
        return sim_refuse(call, 409, "SkuNotAvailable", "%s is not available here.", size);
    return size == NULL ||
           (is_within(call, NULL, faults->vcpu_quota, more) &&
            is_within(call, family_of(call->memory, size), faults->family_vcpu_quota, more));
}

static void add_usage(json_t *usages, const char *name, const char *title, gint64 used, int quota)
{
    json_array_append_new(usages,
                          json_pack("{ss sI si s{ss ss}}", "unit", "Count", "currentValue",
                                    (json_int_t)used, "limit", quota > 0 ? quota : AMPLE_VCPUS,
                                    "name", "value", name, "localizedValue", title));
}

void sim_list_usages(sim_call *call)
{
    const sim_azure_faults *faults = &call->cloud->faults;
    json_t *usages = json_array();
    add_usage(usages, "cores", "Total Regional vCPUs", vcpus_in_use(call, NULL),
              faults->vcpu_quota);
    add_usage(usages, "lowPriorityCores", "Total Regional Low-priority vCPUs", 0, 0);
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        const char *family = family_of(call->memory, sizes[i].name);
        if (tree_find(usages, "name.value", family) == NULL)
            add_usage(usages, family, family, vcpus_in_use(call, family),
                      faults->family_vcpu_quota);
    }
    sim_reply_list(call, usages);
}

void sim_list_sizes(sim_call *call)
{
    json_t *skus = json_array();
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++)
        json_array_append_new(skus, describe_size(call->memory, &sizes[i]));
    int zone = call->cloud->faults.restricted_zone;
    tree_each(sku, zone != 0 ? skus : NULL)
        json_array_append_new(tree_get(sku, "restrictions"),
                              json_pack("{ss ss s{s[o]}}", "type", "Zone", "reasonCode",
                                        "NotAvailableForSubscription", "restrictionInfo", "zones",
                                        json_sprintf("%d", zone)));
    sim_reply_list(call, skus);
}

void sim_list_image_versions(sim_call *call)
{
    json_t *versions = json_array();
    for (int minor = 27; minor <= 30; minor++) {
        for (int patch = 0; patch <= 16; patch++)
            json_array_append_new(versions, json_pack("{so ss}", "name",
                                                      json_sprintf("1%d.%d.20240717", minor, patch),
                                                      "location", "anywhere"));
    }
    sim_reply(call, 200, versions);
}

void sim_get_identity(sim_call *call)
{
    sim_reply(call, 200,
              json_pack("{ss ss s{ss}}", "id", call->path, "name", call->name, "properties",
                        "clientId", sim_uuid(call->memory, call->name)));
}

const char *sim_tenant(sim_call *call)
{
    return sim_uuid(call->memory, call->cloud->tenant_seed);
}

void sim_get_subscription(sim_call *call)
{
    if (call->cloud->faults.subscription_forbidden)
        sim_refuse(call, 403, "AuthorizationFailed", "The role may not read the subscription.");
    else
        sim_reply(call, 200,
                  json_pack("{ss ss ss ss}", "id", call->path, "subscriptionId", call->subscription,
                            "tenantId", sim_tenant(call), "state", "Enabled"));
}

static bool names_a_proof(const http_request *request)
{
    g_autoptr(GHashTable) form =
        g_uri_parse_params(request->body ? request->body : "", (gssize)request->body_length, "&",
                           G_URI_PARAMS_WWW_FORM, NULL);
    return form != NULL && g_hash_table_contains(form, "client_id") &&
           g_hash_table_contains(form, "scope") &&
           (g_hash_table_contains(form, "client_secret") ||
            g_hash_table_contains(form, "client_assertion"));
}

static bool is_for_aks(const sim_call *call)
{
    const http_request *request = call->request;
    return g_strcmp0(g_hash_table_lookup(call->query, "resource"), AKS_AUDIENCE) == 0 ||
           (request->body_length > 0 && g_strstr_len(request->body, (gssize)request->body_length,
                                                     "scope=" AKS_AUDIENCE "%2F.default") != NULL);
}

void sim_log_in(sim_call *call)
{
    bool from_metadata = g_str_equal(call->request->method, "GET");
    call->cloud->faults.logins++;
    if (from_metadata ? !tree_is(call->request->headers, "metadata", "true")
                      : !names_a_proof(call->request)) {
        sim_reply(call, 400,
                  json_pack("{ss ss}", "error", "invalid_request", "error_description",
                            "The request lacks a client, a scope or a proof."));
        return;
    }
    sim_reply(
        call, 200,
        json_pack("{ss ss so}", "token_type", "Bearer", "access_token",
                  is_for_aks(call) ? AKS_TOKEN : "simulated", "expires_in",
                  from_metadata ? json_sprintf("%d", TOKEN_SECONDS) : json_integer(TOKEN_SECONDS)));
}
