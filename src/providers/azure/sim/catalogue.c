/* What a pool only looks up or logs in to. */
#include <string.h>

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
    {"Standard_D2ps_v5", "2", "8", "True"},  {"Standard_D2ds_v6", "2", "8", "True"},
};

bool sim_boots_generation_1(const char *size)
{
    return !g_str_has_suffix(size, "_v6") && !g_str_has_suffix(size, "ps_v5");
}

static json_t *describe_size(const struct size *size)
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
    return json_pack("{ss ss s[{s[sss]}] so}", "resourceType", "virtualMachines", "name",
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

static gint64 vcpus_in_use(const sim_azure *cloud)
{
    gint64 used = 0;
    tree_each_member(key, fleet, cloud->fleets) {
        const char *of_pool = tree_string(fleet, "resource.properties.vmSize");
        tree_each_member(id, instance, sim_fleet_instances(fleet))
            used += vcpus_of(of_pool != NULL ? of_pool : tree_string(instance, "size"));
    }
    return used;
}

bool sim_quota_allows(sim_call *call, const char *size, gint64 count)
{
    int quota = call->cloud->faults.vcpu_quota;
    gint64 more = count - (gint64)json_object_size(sim_fleet_instances(call->fleet));
    return quota == 0 || more <= 0 || vcpus_in_use(call->cloud) + more * vcpus_of(size) <= quota ||
           sim_refuse(call, 409, "OperationNotAllowed",
                      "That would exceed the approved Total Regional Cores quota of %d.", quota);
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
