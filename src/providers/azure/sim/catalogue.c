/* What a pool only looks up or logs in to. None of it has state. */
#include "providers/azure/sim/state.h"

enum {
    TOKEN_SECONDS = 3599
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
};

static json_t *describe_size(const struct size *size)
{
    static const char *const features[] = {"AcceleratedNetworkingEnabled",
                                           "EphemeralOSDiskSupported", "EncryptionAtHostSupported",
                                           "UltraSSDAvailable"};
    json_t *has = json_pack("[{ss ss} {ss ss}]", "name", "vCPUs", "value", size->cpus, "name",
                            "MemoryGB", "value", size->memory_gb);
    for (size_t i = 0; i < G_N_ELEMENTS(features); i++)
        json_array_append_new(has,
                              json_pack("{ss ss}", "name", features[i], "value", size->is_modern));
    return json_pack("{ss ss s[{s[sss]}] so}", "resourceType", "virtualMachines", "name",
                     size->name, "locationInfo", "zones", "1", "2", "3", "capabilities", has);
}

void sim_list_sizes(sim_call *call)
{
    json_t *skus = json_array();
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++)
        json_array_append_new(skus, describe_size(&sizes[i]));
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
        json_pack("{ss ss so}", "token_type", "Bearer", "access_token", "simulated", "expires_in",
                  from_metadata ? json_sprintf("%d", TOKEN_SECONDS) : json_integer(TOKEN_SECONDS)));
}
