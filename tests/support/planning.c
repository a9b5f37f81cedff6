#include "planning.h"

change_plan *fixture_try_plan(fixture *self, change *planned, bool refresh, GError **error)
{
    simulation *sim = fixture_simulation(self);
    g_autoptr(state_file) file = state_file_new();
    g_autoptr(store) objects = embedded_store_new(file, sim->events, SPACE_OBJECTS, NULL, NULL);
    g_autoptr(GPtrArray) kinds = embedded_kinds(sim->objects);
    array_each(const api_kind, each, kinds) {
        json_auto_t *listed = embedded_list(sim->objects, each, NULL);
        tree_each(object, listed)
            embedded_import(objects, object);
    }

    store *link = sim->objects_link;
    sim->objects_link = objects;
    session copy = {.file = file,
                    .events = sim->events,
                    .objects = objects,
                    .for_engines = objects,
                    .sim = sim};
    change_plan *plan = plan_from_state(&copy, planned, refresh, error);
    simulation_stop(sim);
    sim->objects_link = link;
    return plan;
}

change_plan *fixture_plan(fixture *self, change *planned, bool refresh)
{
    g_autoptr(GError) error = NULL;
    change_plan *plan = fixture_try_plan(self, planned, refresh, &error);
    g_assert_no_error(error);
    json_auto_t *shown = plan_to_json(plan);
    g_autofree char *text = tree_dump(shown);
    g_test_message("%s", text);
    return plan;
}
