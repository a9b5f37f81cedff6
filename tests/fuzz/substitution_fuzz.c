#include <string.h>

#include "base/substitute.h"
#include "target.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    const char *text = (const char *)bytes;
    char *variables[] = {"V=ab-ab", "E=", "L=1\n2", NULL};
    g_auto(substitution) result = substitute(text, length, variables, length % 16, NULL);
    if (memchr(text, '$', length) == NULL)
        g_assert_cmpmem(result.text->str, result.text->len, text, length);
    g_assert(substitution_source_line(&result, 1) == 1);

    g_autofree char *plain = g_strndup(text, length);
    g_autofree char *escaped = substitution_escape(plain);
    g_auto(substitution) back = substitute(escaped, strlen(escaped), variables, 0, NULL);
    g_assert_cmpstr(back.text->str, ==, plain);
    return 0;
}
