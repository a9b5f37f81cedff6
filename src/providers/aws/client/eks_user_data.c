#include "providers/aws/client/eks_user_data.h"

#include <arpa/inet.h>
#include <string.h>

#include "api/kubernetes/node.h"
#include "base/digest.h"
#include "base/nonempty.h"
#include "base/yaml.h"

#define NODE_CONFIG_TYPE "application/node.eks.aws"
#define MIME_HOLDS_SECRETS "X-Drover-Holds-Secrets: true"

enum {
    DNS_SERVICE_OFFSET = 10 /* From the start of the Services' range. */
};

/* The kubelet registers with the taints, so that no Pod arrives before drover has seen the Node. */
static void add_taints(json_t *config, const json_t *taints)
{
    tree_each(entry, taints) {
        node_taint taint = node_taint_of(entry, &(bool){0});
        json_t *listed = tree_ensure_array(config, "spec.kubelet.config.registerWithTaints");
        bool is_listed = false;
        tree_each(other, listed)
            is_listed |= tree_is(other, "key", taint.key) && tree_is(other, "effect", taint.effect);
        if (!is_listed)
            json_array_append_new(listed, json_pack("{ss ss* ss}", "key", taint.key, "value",
                                                    taint.value, "effect", taint.effect));
    }
}

const char *eks_node_config(arena *memory, const eks_cluster *cluster, const json_t *settings,
                            const json_t *taints)
{
    json_auto_t *config = json_pack(
        "{ss ss s{s{ss ss ss ss} so* so* so*}}", "apiVersion", "node.eks.aws/v1alpha1", "kind",
        "NodeConfig", "spec", "cluster", "name", cluster->name, "apiServerEndpoint",
        cluster->endpoint, "certificateAuthority", cluster->ca_data, "cidr", cluster->service_cidr,
        "kubelet", tree_copy(tree_get(settings, "kubelet")), "containerd",
        tree_copy(tree_get(settings, "containerd")), "featureGates",
        tree_copy(tree_get(settings, "featureGates")));
    add_taints(config, taints);
    return arena_text(memory, yaml_dump(config));
}

static const char *script_of(arena *memory, const json_t *commands)
{
    GString *script = g_string_new("#!/bin/bash\nset -euo pipefail\n");
    tree_each(command, commands)
        g_string_append_printf(script, "%s\n", json_string_value(command));
    return arena_text(memory, g_string_free(script, false));
}

/* cloud-init garbles text that is not ASCII, unless it is encoded. */
static void append_part(GString *mime, const char *boundary, const char *type, const char *text)
{
    g_string_append_printf(mime, "\n--%s\nContent-Type: %s\n", boundary, type);
    if (g_str_is_ascii(text) || g_str_equal(type, NODE_CONFIG_TYPE)) {
        g_string_append_printf(mime, "\n%s", text);
        return;
    }
    g_autofree char *encoded = g_base64_encode((const guchar *)text, strlen(text));
    g_string_append_printf(mime, "Content-Transfer-Encoding: base64\n\n%s\n", encoded);
}

static bool holds_secrets(const json_t *spec)
{
    bool found = false;
    tree_each(file, tree_get(spec, "files"))
        found |= tree_get(file, "contentFrom") != NULL;
    tree_each(user, tree_get(spec, "users"))
        found |= tree_get(user, "passwd") != NULL || tree_get(user, "passwdFrom") != NULL;
    return found;
}

const char *eks_nodeadm_user_data(arena *memory, const eks_cluster *cluster, const json_t *spec,
                                  const json_t *taints, const json_t *cloud_config)
{
    /* The boundary must occur in no part, and no part can contain a digest of itself. */
    json_auto_t *sources = json_pack("[O? O]", spec, cloud_config);
    const char *boundary = arena_printf(memory, "%.32s", digest_of_tree(sources).text);
    GString *mime = g_string_new("MIME-Version: 1.0\n");
    g_string_append_printf(mime, "Content-Type: multipart/mixed; boundary=\"%s\"\n", boundary);
    if (holds_secrets(spec))
        g_string_append(mime, MIME_HOLDS_SECRETS "\n");

    const json_t *commands = tree_get(spec, "preNodeadmCommands");
    if (json_array_size(commands) > 0)
        append_part(mime, boundary, "text/x-shellscript; charset=\"utf-8\"",
                    script_of(memory, commands));
    append_part(mime, boundary, NODE_CONFIG_TYPE, eks_node_config(memory, cluster, spec, taints));
    if (json_object_size(cloud_config) > 0) {
        g_autofree char *sections = yaml_dump(cloud_config);
        append_part(mime, boundary, "text/cloud-config; charset=\"utf-8\"",
                    arena_printf(memory, "#cloud-config\n%s", sections));
    }
    g_string_append_printf(mime, "\n--%s--\n", boundary);
    return arena_text(memory, g_string_free(mime, false));
}

/* NULL if the range is malformed. */
static const char *dns_address(arena *memory, const char *cidr)
{
    g_autofree char *first = g_strndup(cidr, strcspn(cidr, "/"));
    bool is_ipv6 = strchr(first, ':') != NULL;
    int family = is_ipv6 ? AF_INET6 : AF_INET;
    guchar bytes[sizeof(struct in6_addr)];
    char text[INET6_ADDRSTRLEN];
    if (inet_pton(family, first, bytes) != 1)
        return NULL;
    bytes[(is_ipv6 ? sizeof(struct in6_addr) : sizeof(struct in_addr)) - 1] += DNS_SERVICE_OFFSET;
    return arena_copy(memory, inet_ntop(family, bytes, text, sizeof text));
}

/* JSON's strings, and its arrays of them, are TOML's too. Takes over `values`. */
static void append_table(GString *toml, const char *name, json_t *values)
{
    if (json_object_size(values) > 0)
        g_string_append_printf(toml, "%s[%s]\n", toml->len > 0 ? "\n" : "", name);
    tree_each_member(key, value, values) {
        json_auto_t *quoted = json_string(key);
        g_autofree char *left = tree_dump(quoted), *right = tree_dump(value);
        g_string_append_printf(toml, "%s = %s\n", left, right);
    }
    json_decref(values);
}

const char *eks_bottlerocket_settings(arena *memory, const eks_cluster *cluster,
                                      const json_t *taints)
{
    json_t *by_key = json_object();
    tree_each(entry, taints) {
        node_taint taint = node_taint_of(entry, &(bool){0});
        json_object_update_missing_new(by_key, json_pack("{s[]}", taint.key));
        json_array_append_new(json_object_get(by_key, taint.key),
                              json_sprintf("%s:%s", nonempty_or(taint.value, ""), taint.effect));
    }
    GString *toml = g_string_new(NULL);
    append_table(toml, "settings.kubernetes",
                 json_pack("{ss ss ss ss*}", "cluster-name", cluster->name, "api-server",
                           cluster->endpoint, "cluster-certificate", cluster->ca_data,
                           "cluster-dns-ip", dns_address(memory, cluster->service_cidr)));
    append_table(toml, "settings.kubernetes.node-taints", by_key);
    return arena_text(memory, g_string_free(toml, false));
}

static bool has_line(const char *data, const char *pattern)
{
    return g_regex_match_simple(pattern, data, G_REGEX_RAW | G_REGEX_MULTILINE, 0);
}

/* A NodeConfig for a hybrid node, and Bottlerocket outside EKS, do hold a credential. */
bool eks_user_data_is_public(const char *data)
{
    bool is_for_eks = has_line(data, "^(apiVersion: *[\"']?node\\.eks\\.aws/|"
                                     "(?i:content-type): *application/node\\.eks\\.aws|"
                                     "\\[settings\\.kubernetes\\])");
    return is_for_eks && !has_line(data, "^" MIME_HOLDS_SECRETS "|activationCode|bootstrap-token");
}
