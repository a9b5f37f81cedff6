/* Whatever loads without an error must pass admission as it stands, and survive being written. */
#include <string.h>

#include "api/manifest.h"
#include "base/tree.h"
#include "target.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    g_autofree char *text = g_strndup((const char *)bytes, length);
    char *variables[] = {"NAME=web", "LINES=a\nb", NULL};
    g_autoptr(manifest_set) set = manifests_new((manifest_options){.variables = variables});
    manifests_load_text(set, "fuzz.yaml", text);
    bool is_valid = manifests_check(set);
    g_autofree char *report = manifests_report(set, true);
    g_assert(strchr(report, '\033') == NULL);

    for (size_t i = 0; is_valid && i < manifests_count(set); i++) {
        const manifest *m = manifests_get(set, i);
        json_auto_t *admitted = json_deep_copy(m->written);
        g_autoptr(GError) error = NULL;
        api_admit(admitted, NULL, NULL, &error);
        g_assert_no_error(error);
        g_assert(json_equal(admitted, m->object));

        g_autofree char *dumped = yaml_dump(m->object);
        json_auto_t *reread = yaml_parse(dumped, strlen(dumped), &error);
        g_assert(json_equal(reread, m->object) || error_is(error, ERROR_LIMIT));
    }
    return 0;
}
