#include "sim/cluster_info.h"

#include <string.h>

#include "base/yaml.h"

/* Self-signed. Its key was never kept. */
static const char certificate[] =
    "-----BEGIN CERTIFICATE-----\n"
    "MIH+MIGxoAMCAQICFGcT2JYKvQaH6QPxmGQ9COqhOHxIMAUGAytlcDAUMRIwEAYD\n"
    "VQQDDAlzaW11bGF0ZWQwIBcNMjcwMTAyMjAxOTE3WhgPMjEyNjEyMDkyMDE5MTda\n"
    "MBQxEjAQBgNVBAMMCXNpbXVsYXRlZDAqMAUGAytlcAMhACApLOVMcXaTMtGcVu5P\n"
    "pXe/gct2H6v0eT/cdApHhiqSoxMwETAPBgNVHRMBAf8EBTADAQH/MAUGAytlcANB\n"
    "AMUqf3tnHJcdMkgdze+cnDFZxsDi/JYVxs5YLa37nF0Oh5WOT+AZ/S6GW61TdesL\n"
    "NYesVOHbOQw/8N81DzGXTg0=\n"
    "-----END CERTIFICATE-----\n";

json_t *simulated_cluster_info(void)
{
    g_autofree char *ca = g_base64_encode((const guchar *)certificate, strlen(certificate));
    json_auto_t *kubeconfig = json_pack(
        "{ss ss s[{ss s{ss ss}}]}", "apiVersion", "v1", "kind", "Config", "clusters", "name", "",
        "cluster", "server", "https://simulated.invalid:6443", "certificate-authority-data", ca);
    g_autofree char *text = yaml_dump(kubeconfig);
    return json_pack("{ss ss s{ss ss ss} s{ss}}", "apiVersion", "v1", "kind", "ConfigMap",
                     "metadata", "namespace", "kube-public", "name", "cluster-info", "uid",
                     "00000000-0000-4000-8000-0000000014f0", "data", "kubeconfig", text);
}
