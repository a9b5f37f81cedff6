#include "providers/kubeadm/api/join_configuration.h"

#include <string.h>

#include "api/bootstrap/fields.h"
#include "api/names.h"
#include "base/nonempty.h"

#define V1BETA3 "kubeadm.k8s.io/v1beta3"
#define V1BETA4 "kubeadm.k8s.io/v1beta4"

const char *kubeadm_api_version(const char *kubernetes_version)
{
    const char *version = nonempty_or(kubernetes_version, "");
    version += *version == 'v';
    if (!g_str_has_prefix(version, "1."))
        return NULL;
    guint64 minor = g_ascii_strtoull(version + strlen("1."), NULL, 10);
    if (minor >= 31)
        return V1BETA4;
    return minor >= 22 ? V1BETA3 : NULL;
}

static json_t *pick_each(const json_t *list, const field_name *names)
{
    json_t *picked = list != NULL ? json_array() : NULL;
    tree_each(item, list)
        json_array_append_new(picked, pick_fields(item, names));
    return picked;
}

static const field_name name_and_value[] = {{"name"}, {"value"}, {0}};

/* No Pod is scheduled until drover has given the Node its labels, and taken this taint off. */
static json_t *taints_of(const json_t *registration)
{
    static const field_name fields[] = {{"key"}, {"value"}, {"effect"}, {"timeAdded"}, {0}};
    json_t *taints = pick_each(tree_get(registration, "taints"), fields);
    if (taints == NULL)
        taints = json_array();
    if (!tree_is(tree_find(taints, "key", TAINT_UNINITIALIZED), "effect", "NoSchedule"))
        json_array_append_new(
            taints, json_pack("{ss ss}", "key", TAINT_UNINITIALIZED, "effect", "NoSchedule"));
    return taints;
}

static json_t *node_registration(const json_t *source, bool is_v1beta3)
{
    static const field_name fields[] = {
        {"name"}, {"criSocket"}, {"ignorePreflightErrors"}, {"imagePullPolicy"}, {0}};
    json_t *registration = pick_fields(source, fields);
    const json_t *arguments = tree_get(source, "kubeletExtraArgs");
    if (arguments != NULL)
        tree_set(registration, "kubeletExtraArgs",
                 is_v1beta3 ? kubeadm_arguments_as_map(arguments)
                            : pick_each(arguments, name_and_value));
    if (!is_v1beta3)
        tree_set(registration, "imagePullSerial", json_incref(tree_get(source, "imagePullSerial")));
    tree_set(registration, "taints", taints_of(source));
    return registration;
}

static void add_timeouts(json_t *config, const json_t *join, bool is_v1beta3)
{
    static const field_name of_v1beta3[] = {{"tlsBootstrapSeconds", "discovery.timeout"}, {0}};
    static const field_name of_v1beta4[] = {
        {"controlPlaneComponentHealthCheckSeconds", "timeouts.controlPlaneComponentHealthCheck"},
        {"kubeletHealthCheckSeconds", "timeouts.kubeletHealthCheck"},
        {"kubernetesAPICallSeconds", "timeouts.kubernetesAPICall"},
        {"etcdAPICallSeconds", "timeouts.etcdAPICall"},
        {"tlsBootstrapSeconds", "timeouts.tlsBootstrap"},
        {"discoverySeconds", "timeouts.discovery"},
        {0},
    };
    for (const field_name *each = is_v1beta3 ? of_v1beta3 : of_v1beta4; each->from != NULL;
         each++) {
        gint64 seconds = tree_int(tree_get(join, "timeouts"), each->from, -1);
        if (seconds >= 0)
            tree_set_string(config, each->to, duration_format(SECONDS(seconds)).text);
    }
}

json_t *join_configuration(const kubeadm_spec *spec, const char *kubeadm_version,
                           const join_discovery *discovery)
{
    static const field_name fields[] = {{"caCertPath"},
                                        {"discovery.file.kubeConfigPath"},
                                        {"discovery.tlsBootstrapToken"},
                                        {"skipPhases"},
                                        {"patches.directory"},
                                        {0}};
    bool is_v1beta3 = g_str_equal(kubeadm_version, V1BETA3);
    json_t *config =
        json_pack("{ss ss}", "apiVersion", kubeadm_version, "kind", "JoinConfiguration");
    json_object_update_new(config, pick_fields(spec->join, fields));
    if (spec->discovery_path == NULL)
        tree_set(config, "discovery.bootstrapToken",
                 json_pack("{ss ss sO}", "apiServerEndpoint", discovery->endpoint, "token",
                           discovery->token, "caCertHashes", discovery->ca_hashes));
    tree_set(config, "nodeRegistration",
             node_registration(tree_get(spec->join, "nodeRegistration"), is_v1beta3));
    add_timeouts(config, spec->join, is_v1beta3);
    return config;
}

static json_t *kubeconfig_cluster(const json_t *source, const join_discovery *discovery)
{
    static const field_name fields[] = {{"server"},
                                        {"certificateAuthorityData", "certificate-authority-data"},
                                        {"tlsServerName", "tls-server-name"},
                                        {"proxyURL", "proxy-url"},
                                        {0}};
    json_t *cluster = pick_fields(source, fields);
    if (tree_get(cluster, "server") == NULL)
        tree_set(cluster, "server", json_sprintf("https://%s", discovery->endpoint));
    if (tree_get(cluster, "certificate-authority-data") == NULL) {
        g_autofree char *ca = g_base64_encode((const guchar *)discovery->ca, strlen(discovery->ca));
        tree_set_string(cluster, "certificate-authority-data", ca);
    }
    return cluster;
}

static json_t *kubeconfig_user(const json_t *source)
{
    static const field_name fields[] = {{"authProvider.name", "auth-provider.name"},
                                        {"exec.command"},
                                        {"exec.args"},
                                        {"exec.provideClusterInfo"},
                                        {0}};
    json_t *user = pick_fields(source, fields);
    const json_t *settings = tree_get(source, "authProvider.config");
    json_auto_t *keys = tree_sorted_keys(settings);
    tree_each(key, keys)
        json_object_set(tree_ensure_object(user, "auth-provider.config"), json_string_value(key),
                        json_object_get(settings, json_string_value(key)));
    if (tree_get(source, "exec") != NULL) {
        tree_set(user, "exec.env", pick_each(tree_get(source, "exec.env"), name_and_value));
        tree_set_string(
            user, "exec.apiVersion",
            nonempty_or(tree_string(source, "exec.apiVersion"), "client.authentication.k8s.io/v1"));
        tree_set_string(user, "exec.interactiveMode", "Never");
    }
    return user;
}

json_t *discovery_kubeconfig(const kubeadm_spec *spec, const join_discovery *discovery)
{
    const json_t *source = spec->discovery_kubeconfig;
    return json_pack("{ss ss s[{ss so}] s[{ss so}] s[{ss s{ss ss}}] ss}", "apiVersion", "v1",
                     "kind", "Config", "clusters", "name", "default", "cluster",
                     kubeconfig_cluster(tree_get(source, "cluster"), discovery), "users", "name",
                     "default", "user", kubeconfig_user(tree_get(source, "user")), "contexts",
                     "name", "default", "context", "cluster", "default", "user", "default",
                     "current-context", "default");
}
