#include <string.h>

#include "api/core/name_template.h"
#include "schema/format.h"
#include "target.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    g_autofree char *text = g_strndup((const char *)bytes, length);
    g_autofree char *name = name_template_render(text, "web-bcdfg", "demo", "xz245", NULL);
    g_assert(name == NULL || strlen(name) <= 63);
    g_autofree char *label = name_as_label(text);
    g_assert(!is_dns_subdomain(text) || is_label_value(label));
    return 0;
}
