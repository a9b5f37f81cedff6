/* The calls that a real cloud would get first, found by a run that only reads. */
#include "api/core/kinds.h"
#include "cli/plan/plan.h"
#include "cli/run/drive.h"
#include "cli/run/real_world.h"

/* Whether the projection made that call for that group too. */
static bool was_foreseen(const json_t *plan, const char *title, const char *description)
{
    g_autofree char *action = plan_action_of(description);
    json_auto_t *wanted = plan_identity_of(title);
    tree_each(group, tree_get(plan, "groups")) {
        if (tree_is(group, "name", tree_string(wanted, "name")) &&
            tree_is(group, "namespace", tree_string(wanted, "namespace")) &&
            json_object_get(tree_get(group, "cloudCalls"), action) != NULL)
            return true;
    }
    return false;
}

static void note_first_call(void *plan, const char *group, const char *description)
{
    json_array_append_new(tree_get(plan, "firstCloudCalls"), json_string(description));
    if (group == NULL || !g_str_has_prefix(group, machine_pool_kind.name) ||
        was_foreseen(plan, group, description) || tree_bool(plan, "uncertain"))
        return;
    g_autofree char *note = g_strdup_printf("%s has work that the projection does not show, such "
                                            "as drift or a newer image; it may replace machines",
                                            group);
    plan_add_note(plan, note);
    tree_set(plan, "uncertain", json_true());
}

static void stop_loop(void *events)
{
    loop_stop(events);
}

void plan_add_first_calls(json_t *plan, session *real)
{
    real->on_mutation = note_first_call;
    real->mutation_data = plan;
    tree_ensure_array(plan, "firstCloudCalls");
    session_start(real);

    /* Held mutations keep the engine from ever being quiet, so the end is when it stops moving. */
    GTimeSpan end = loop_uptime(real->events) + MINUTES(1);
    guint64 last = 0;
    for (int still = 0; still < 10 && loop_uptime(real->events) < end && !is_interrupted(NULL);) {
        loop_after(real->events, MILLISECONDS(100), stop_loop, real->events);
        loop_run(real->events);
        engine_stats stats = engine_get_stats(real->running);
        bool is_still =
            stats.passes + stats.writes == last && real_world_open_reads(real->real) == 0;
        still = is_still ? still + 1 : 0;
        last = stats.passes + stats.writes;
    }
    g_autoptr(GString) failures = g_string_new(NULL);
    describe_unsettled(real->running, FAILED_READS, failures);
    if (failures->len > 0)
        plan_add_note(plan, g_string_prepend(failures, "reading the real cloud showed:")->str);
    session_stop(real);
}
