/* Whatever a Secret holds, its kubeconfig names no command and no file. */
#include "store/kube/kubeconfig.h"
#include "target.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    g_autofree char *text = g_strndup((const char *)bytes, length);
    g_autoptr(GError) error = NULL;
    g_autoptr(kubeconfig) config = kubeconfig_parse(text, &error);
    g_assert((config == NULL) != (error == NULL));
    if (config != NULL) {
        g_assert(config->plugin.argv == NULL && config->token_file == NULL);
        g_assert(g_str_has_prefix(config->server, "http"));
    }
    return 0;
}
