#include "importing.h"

#include <string.h>

#include "api/provider_table.h"
#include "app/clients.h"
#include "base/patch.h"
#include "providers/azure/client/service.h"

const import_result *fixture_import(fixture *self, const char *provider, import_request request)
{
    simulation *sim = fixture_simulation(self);
    const provider_table *const *table = provider_tables;
    while (!g_str_equal((*table)->name, provider))
        table++;
    service *client = g_str_equal(provider, "azure")
                          ? azure_service_new(&(azure_options){
                                sim->events, sim->network,
                                (char *[]){"AZURE_SUBSCRIPTION_ID=sub", NULL}, "simulated"})
                          : (*table)->client_new(sim->events, sim->network, true);
    g_autoptr(GError) error = NULL;
    import_result *result = import_fleet((*table)->importer, &request, "secrets.yaml", sim->events,
                                         (service *[]){client, NULL}, &error);
    client->free(client);
    g_assert_no_error(error);
    g_test_queue_destroy((GDestroyNotify)import_result_free, result);
    g_test_message("%s", arena_text(result->memory, import_result_text(result)));
    return result;
}

static void assert_only_adopts(const change_plan *plan, int machines)
{
    json_auto_t *shown = plan_to_json(plan);
    g_autofree char *text = tree_dump(shown);
    g_test_message("%s", text);
    g_assert_cmpstr(plan->problem, ==, NULL);
    g_assert_cmpint(plan->summary.create + plan->summary.replace + plan->summary.remove +
                        plan->summary.update_in_place,
                    ==, 0);
    array_each(const planned_group, group, plan->groups) {
        g_assert_true(group->is_adopted);
        g_assert_cmpuint(group->drift->len, ==, 0);
        machines -= group->machines.before;
    }
    g_assert_cmpint(machines, ==, 0);
}

static change *change_of(const import_result *imported, bool with_secrets)
{
    g_autofree char *text = import_result_text(imported);
    manifest_set *set = manifests_new((manifest_options){.variables = (char *[]){NULL}});
    manifests_load_text(set, "fleet.yaml", text);
    if (with_secrets && imported->secrets != NULL)
        manifests_load_text(set, "secrets.yaml", imported->secrets);
    g_autofree char *report = NULL;
    change *wanted = change_from_manifests(set, STEP_APPLY, &report, NULL);
    g_assert_cmpstr(report, ==, "");
    return wanted;
}

void fixture_adopt(fixture *self, const import_result *imported, bool with_secrets, int machines)
{
    simulation *sim = fixture_simulation(self);
    g_autoptr(change) wanted = change_of(imported, with_secrets);
    simulation_stop(sim);
    g_autoptr(change_plan) plan = fixture_plan(self, wanted, true);
    assert_only_adopts(plan, machines);
    g_assert_true(change_make(wanted, 0, sim->events, sim->objects, NULL));
    simulation_start(sim);
    fixture_run(self);
    fixture_settle(self);
}

void fixture_adopt_through_wrong_cluster(fixture *self, const import_result *imported, int machines)
{
    simulation *sim = fixture_simulation(self);
    g_autoptr(change) wanted = change_of(imported, false);
    g_autoptr(GError) error = NULL;
    size_t mutations = json_array_size(fixture_mutations(self));
    simulation_stop(sim);
    fixture_swap_workload_cluster(self, true);
    g_assert_null(fixture_try_plan(self, wanted, true, &error));
    g_assert_nonnull(strstr(error->message, "has none of its Nodes"));
    simulation_start(sim);

    /* A manager is given the objects with no such plan. */
    g_autofree char *text = import_result_text(imported);
    fixture_apply(self, "%s", text);
    fixture_run(self);
    const char *pool = fixture_name(self, json_array_get(fixture_list(self, "mp"), 0));
    g_assert_cmpstr(fixture_waiting_reason(self, pool), ==, "NodesNotFound");
    fixture_delete(self, pool);
    fixture_run(self);
    g_assert_null(fixture_get(self, pool));
    fixture_apply(self, "%s", text);
    fixture_run(self);
    g_assert_cmpuint(json_array_size(fixture_mutations(self)), ==, mutations);

    fixture_swap_workload_cluster(self, false);
    fixture_run(self);
    fixture_settle(self);
    g_assert_cmpint(tree_int(fixture_get(self, pool), "status.readyReplicas", 0), ==, machines);
}

const char *import_warning(const import_result *imported, const char *words)
{
    tree_each(warning, imported->warnings) {
        if (strstr(json_string_value(warning), words) != NULL)
            return json_string_value(warning);
    }
    return NULL;
}

bool dice_chance(GRand *dice, int percent)
{
    return g_rand_int_range(dice, 0, 100) < percent;
}

void add_seeded_tests(const char *name, guint usual, GTestDataFunc test)
{
    const char *chosen = g_getenv("DROVER_SEEDS");
    char *rest = NULL;
    guint first = chosen != NULL ? (guint)g_ascii_strtoull(chosen, &rest, 10) : 0;
    guint count =
        rest != NULL && *rest == ':' ? (guint)g_ascii_strtoull(rest + 1, NULL, 10) : usual;
    for (guint seed = first; seed < first + count; seed++) {
        g_autofree char *path = g_strdup_printf("/%s/%u", name, seed);
        g_test_add_data_func(path, GUINT_TO_POINTER(seed), test);
    }
}

void assert_unchanged(const json_t *before, const json_t *after)
{
    json_auto_t *edits = patch_between(before, after);
    g_autofree char *difference = edits != NULL ? tree_dump(edits) : NULL;
    g_assert_cmpstr(difference, ==, NULL);
}
