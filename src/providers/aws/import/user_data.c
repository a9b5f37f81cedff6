/* Secrets take too many forms to be searched for. So only what EKS's own images need to find their
 * cluster counts as harmless: a NodeConfig, a call of bootstrap.sh, or Bottlerocket's settings. */
#include "providers/aws/import/import.h"
#include "schema/format.h"

#define WORD "['\"]?[\\w.:/+=,-]*['\"]?"
#define KUBELET_FLAG "--(node-labels|register-with-taints|max-pods)=[\\w.:/=,-]*"
#define BOOTSTRAP_FLAG                                                                     \
    "--(b64-cluster-ca|apiserver-endpoint|dns-cluster-ip|use-max-pods|container-runtime) " \
    "" WORD "|--kubelet-extra-args ['\"]( ?" KUBELET_FLAG ")*['\"]"

static const char *const harmless_lines[] = {
    "^(---|--[\\w/=-]+|MIME-Version: 1.0|Content-Type: [\\w/.;=\" -]+)?$",
    "^(apiVersion: node.eks.aws/\\w+|kind: NodeConfig|(spec|cluster|kubelet|flags|config):)$",
    "^(name|apiServerEndpoint|certificateAuthority|cidr|maxPods): " WORD "$",
    "^- ['\"]?" KUBELET_FLAG "['\"]?$",
    "^(#!/bin/bash( -\\w+)?|set -\\w+( xtrace| pipefail)?)$",
    "^/etc/eks/bootstrap.sh " WORD "( (" BOOTSTRAP_FLAG "))*$",
    "^(\\[settings.kubernetes]|\"?(cluster-name|api-server|cluster-certificate)\"? = " WORD ")$",
};

bool aws_user_data_is_harmless(GBytes *user_data)
{
    gsize length = 0;
    const char *bytes = g_bytes_get_data(user_data, &length);
    if (!g_utf8_validate_len(bytes, length, NULL))
        return false;
    g_autofree char *text = g_strndup(bytes, length);
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line != NULL; line++) {
        bool is_known = false;
        for (size_t i = 0; i < G_N_ELEMENTS(harmless_lines) && !is_known; i++)
            is_known = pattern_matches(harmless_lines[i], g_strstrip(*line));
        if (!is_known)
            return false;
    }
    return true;
}
