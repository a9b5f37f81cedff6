/* Each row of each provider's table agrees with what it points to. */
#include "api/edits.h"
#include "api/provider_table.h"
#include "controllers/pool/driver.h"
#include "schema/schema.h"

static void assert_are_fields(const api_kind *kind, const char *const *paths)
{
    for (; paths != NULL && *paths != NULL; paths++) {
        if (g_str_has_prefix(*paths, "metadata.annotations.")) /* Any key is a field of a map. */
            continue;
        const schema *shape = schema_find(kind->name, kind->version);
        g_auto(GStrv) names = g_strsplit(*paths, ".", -1);
        for (char **name = names; *name != NULL && shape != NULL; name++)
            shape = schema_field(shape, *name);
        if (shape == NULL)
            g_test_fail_printf("%s has no field %s", kind->name, *paths);
    }
}

static void test_row(const void *data)
{
    const provider_kind *row = data;
    const api_kind *kind = row->kind;
    g_assert_true(kind_of(kind->group, kind->name) == kind);
    g_assert_true(row->rules == NULL || row->rules->kind == kind);
    g_assert_true(row->controller == NULL || row->controller->kind == kind);
    g_assert_true(row->controller == NULL || row->rules != NULL);
    g_assert_true(row->rules == NULL || schema_find(kind->name, kind->version) != NULL);
    if (row->controller != NULL && row->controller->pool_driver != NULL) {
        g_assert_true(row->controller->release == pool_release);
        g_assert_nonnull(row->controller->pool_driver->release);
    }
    if (row->rules == NULL) /* The kind is another project's, and has no schema here. */
        return;
    assert_are_fields(kind, row->replacing_paths);
    assert_are_fields(kind, row->in_place_paths);
}

static void test_unlisted_kind(void)
{
    const api_kind *kind = kind_of(INFRASTRUCTURE_GROUP, "OtherMachinePool");
    g_assert_null(provider_table_of(kind));
    g_assert_null(controller_for(kind));
    g_assert_true(edit_may_replace(kind, "spec.minSize"));
    g_assert_false(edit_may_replace(kind, "spec.providerIDList"));
    g_assert_false(edit_may_replace(kind, "metadata.labels.team"));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (const provider_table *const *provider = provider_tables; *provider != NULL; provider++) {
        for (const provider_kind *row = (*provider)->kinds; row->kind != NULL; row++) {
            g_autofree char *name = g_strdup_printf("/%s/%s", (*provider)->name, row->kind->name);
            g_test_add_data_func(name, row, test_row);
        }
    }
    g_test_add_func("/unlisted/has-no-provider-and-any-spec-edit-may-replace", test_unlisted_kind);
    return g_test_run();
}
