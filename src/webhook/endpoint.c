#include "webhook/endpoint.h"

#include "api/kubernetes/kinds.h"
#include "store/kube/resource.h"

const api_kind *webhook_configuration_kind(void)
{
    return kind_of("admissionregistration.k8s.io", "MutatingWebhookConfiguration");
}

/* Applying another's CRD over ours leaves our label, but never our conversion. */
bool crd_is_ours(const json_t *crd)
{
    const json_t *label = json_object_get(tree_get(crd, "metadata.labels"), LABEL_MANAGED_BY);
    const json_t *client = tree_get(crd, CONVERSION_CLIENT);
    const char *url = tree_string(client, "url");
    return tree_is(label, "", MANAGED_BY_DROVER) &&
           (tree_is(client, "service.path", PATH_CONVERT) ||
            (url != NULL && g_str_has_suffix(url, PATH_CONVERT)));
}

char *webhook_host(const json_t *client_config)
{
    const char *url = tree_string(client_config, "url");
    const char *service = tree_string(client_config, "service.name");
    char *host = NULL;
    if (url != NULL)
        g_uri_split_network(url, G_URI_FLAGS_NONE, NULL, &host, NULL, NULL);
    else if (service != NULL)
        host =
            g_strjoin(".", service, tree_string(client_config, "service.namespace"), "svc", NULL);
    return host;
}

GString *crd_path(const api_kind *kind)
{
    g_autofree char *name = g_strconcat(kind->plural, ".", kind->group, NULL);
    return kube_path((kube_resource){&crd_kind, "v1"}, NULL, name, NULL);
}
