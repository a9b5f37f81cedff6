/* The input is {selector, labels}, of any shape, as objects of other kinds arrive unchecked. */
#include "api/selector.h"
#include "base/yaml.h"
#include "target.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    const char *text = (const char *)bytes;
    json_auto_t *input = yaml_parse(text, length, NULL);
    const json_t *selector = tree_get(input, "selector");
    bool matches = selector_matches(selector, tree_get(input, "labels"));
    g_assert(matches || !selector_is_empty(selector));
    g_free(selector_format(selector));
    return 0;
}
