/* Where a machine finds the API server, and which CA it trusts. The spec comes first, then the
 * Cluster and its Secret CLUSTER-ca, and then what the cluster publishes for kubeadm. */
#include <string.h>

#include "api/kubernetes/kinds.h"
#include "base/yaml.h"
#include "engine/workload.h"
#include "providers/kubeadm/api/ca_hashes.h"
#include "providers/kubeadm/controllers/controllers.h"

#define CLUSTER_INFO "ConfigMap kube-public/cluster-info of the workload cluster"

enum {
    HTTPS_PORT = 443,
    API_SERVER_PORT = 6443,
};

static const char *host_and_port(arena *memory, const char *host, gint64 port)
{
    bool is_ipv6 = strchr(host, ':') != NULL && *host != '[';
    return arena_printf(memory, is_ipv6 ? "[%s]:%d" : "%s:%d", host, (int)port);
}

static const char *endpoint_of_cluster(const bootstrap_scope *self)
{
    const json_t *endpoint = cluster_named(self->ctx, self->cluster_name).indexed->endpoint;
    const char *host = tree_string(endpoint, "host");
    if (host == NULL || *host == '\0')
        return NULL;
    gint64 port = tree_int(endpoint, "port", 0);
    return host_and_port(ctx_arena(self->ctx), host, port > 0 ? port : API_SERVER_PORT);
}

static const char *endpoint_of_url(arena *memory, const char *url)
{
    g_autofree char *host = NULL;
    int port = -1;
    if (url == NULL || !g_uri_split_network(url, G_URI_FLAGS_NONE, NULL, &host, &port, NULL))
        return NULL;
    return host_and_port(memory, host, port > 0 ? port : HTTPS_PORT);
}

static const char *decoded(arena *memory, const char *base64)
{
    gsize length = 0;
    g_autofree guchar *bytes = base64 != NULL ? g_base64_decode(base64, &length) : NULL;
    return length > 0 ? arena_text(memory, g_strndup((const char *)bytes, length)) : NULL;
}

/* Fills in the endpoint and the CA where they are NULL. */
static reconcile_result ask_cluster(const bootstrap_scope *self, join_discovery *discovery)
{
    reconcile_context *ctx = self->ctx;
    arena *memory = ctx_arena(ctx);
    workload_access access = ctx_workload(ctx, self->cluster_name);
    if (access.cluster == NULL)
        return result_waiting(ctx, REASON_WORKLOAD_UNREACHABLE, "%s", access.problem);
    const object_meta *info =
        workload_get(ctx, access.cluster, &config_map_kind, "kube-public", "cluster-info");
    const char *text = info != NULL ? tree_string(info->tree, "data.kubeconfig") : NULL;
    json_t *kubeconfig =
        text != NULL ? arena_tree(memory, yaml_parse(text, strlen(text), NULL)) : NULL;
    const json_t *published =
        tree_get(json_array_get(tree_get(kubeconfig, "clusters"), 0), "cluster");

    const char *endpoint = endpoint_of_url(memory, tree_string(published, "server"));
    const char *ca = decoded(memory, tree_string(published, "certificate-authority-data"));
    if (endpoint == NULL || ca == NULL)
        return result_failed(ctx, "ClusterInfoMissing",
                             CLUSTER_INFO " is missing, or names no server and CA; is this a "
                                          "kubeadm cluster?");
    discovery->endpoint = discovery->endpoint != NULL ? discovery->endpoint : endpoint;
    discovery->ca = discovery->ca != NULL ? discovery->ca : ca;
    return result_settled();
}

reconcile_result discovery_resolve(const bootstrap_scope *self, const kubeadm_spec *spec,
                                   join_discovery *discovery)
{
    reconcile_context *ctx = self->ctx;
    bool needs_endpoint = spec->endpoint == NULL, needs_ca = spec->ca_hashes == NULL;
    if (spec->discovery_path != NULL) {
        const json_t *kubeconfig = spec->discovery_kubeconfig;
        needs_endpoint = kubeconfig != NULL && tree_get(kubeconfig, "cluster.server") == NULL;
        needs_ca =
            kubeconfig != NULL && tree_get(kubeconfig, "cluster.certificateAuthorityData") == NULL;
    }
    const char *secret = arena_printf(ctx_arena(ctx), "%s-ca", self->cluster_name);
    const char *own_ca =
        needs_ca ? ctx_secret(ctx, self->obj->namespace, secret, "tls.crt", NULL) : NULL;
    discovery->endpoint = needs_endpoint ? endpoint_of_cluster(self) : spec->endpoint;
    discovery->ca = own_ca;
    discovery->ca_hashes = spec->ca_hashes;

    reconcile_result state = result_settled();
    if ((needs_endpoint && discovery->endpoint == NULL) || (needs_ca && own_ca == NULL))
        state = ask_cluster(self, discovery);
    if (!is_settled(state) || !needs_ca)
        return state;
    discovery->ca_hashes = arena_tree(ctx_arena(ctx), ca_hashes_of(discovery->ca));
    if (json_array_size(discovery->ca_hashes) == 0)
        return result_failed(ctx, "CertificatesCorrupted", "%s%s holds no PEM certificate",
                             own_ca != NULL ? "tls.crt of Secret " : "",
                             own_ca != NULL ? secret : CLUSTER_INFO);
    return state;
}
