#include "providers/azure/client/aks_login.h"

#include "base/yaml.h"

/* The application that stands for every AKS API server, in all of Azure's clouds. */
#define AKS_AUDIENCE "6dae42f8-4368-4678-94ff-3960e28e3630"

#define CREDENTIALS_PERIOD MINUTES(10)

/* With Microsoft Entra ID, the kubeconfig holds no credential and names a program that gets one. */
json_t *aks_read_credentials(const json_t *reply)
{
    const char *encoded = tree_string(json_array_get(tree_get(reply, "kubeconfigs"), 0), "value");
    gsize length = 0;
    g_autofree char *text = encoded != NULL ? (char *)g_base64_decode(encoded, &length) : NULL;
    json_auto_t *file = length > 0 && g_utf8_validate_len(text, length, NULL)
                            ? yaml_parse(text, length, NULL)
                            : NULL;
    const json_t *cluster = tree_get(json_array_get(tree_get(file, "clusters"), 0), "cluster");
    const json_t *user = tree_get(json_array_get(tree_get(file, "users"), 0), "user");
    if (cluster == NULL)
        return NULL;
    if (tree_get(user, "exec") == NULL && tree_get(user, "auth-provider") == NULL)
        return json_pack("{ss%}", "kubeconfig", text, length);
    return json_pack("{ss ss}", "server", tree_string(cluster, "server"), "caData",
                     tree_string(cluster, "certificate-authority-data"));
}

reconcile_result aks_login(reconcile_context *ctx, const azure_target *target,
                           workload_login *login)
{
    arena *memory = ctx_arena(ctx);
    const azure_placement *at = &target->at;
    const char *action = azure_resource_id(
        memory, at->subscription, at->group,
        "Microsoft.ContainerService/managedClusters/%s/listClusterUserCredential", at->aks_cluster);
    azure_call call = {.credentials = target->credentials,
                       .reading = READ_KUBECONFIG,
                       .method = "POST",
                       .path = azure_path(memory, action, AKS_API)};
    query_result got =
        ctx_query(ctx, (query_spec){AZURE_SERVICE, record_to_tree(&azure_call_record, &call),
                                    .period = CREDENTIALS_PERIOD, .optional = true});
    if (got.error != NULL)
        return result_failed(ctx, "ReadFailed", "reading the credentials of AKS cluster %s: %s",
                             at->aks_cluster, got.error->message);
    if (got.value == NULL)
        return result_incomplete(ctx);

    login->kubeconfig = tree_string(got.value, "kubeconfig");
    if (login->kubeconfig != NULL)
        return result_settled();
    azure_call token = {.credentials = target->credentials, .reading = READ_TOKEN};
    token.credentials.audience = AKS_AUDIENCE;
    *login = (workload_login){
        .kubeconfig = workload_kubeconfig_for(ctx, tree_string(got.value, "server"),
                                              tree_string(got.value, "caData")),
        .token_service = AZURE_SERVICE,
        .token_request = arena_tree(memory, record_to_tree(&azure_call_record, &token)),
        .advice = "give drover's Azure identity a role in the cluster, by Azure or Kubernetes RBAC",
    };
    return result_settled();
}
