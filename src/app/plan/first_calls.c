/* The calls that a real cloud would get first, found by a run that only reads. */
#include "api/core/kinds.h"
#include "app/converge.h"
#include "app/plan/plan.h"
#include "app/real_world.h"

/* Whether the projection made that call for that group too. */
static bool was_planned(const change_plan *plan, const cloud_call *call)
{
    array_each(const planned_group, group, plan->groups) {
        if (g_str_equal(group->key.title, call->group.title))
            return json_object_get(group->calls, call->action) != NULL;
    }
    return false;
}

static void note_first_call(void *data, const cloud_call *call)
{
    change_plan *plan = data;
    json_array_append_new(plan->first_calls, json_string(call->description));
    if (call->group.kind != &machine_pool_kind || was_planned(plan, call) || plan->is_uncertain)
        return;
    plan_add_note(plan, arena_printf(plan->memory,
                                     "%s has work that the projection does not show, such as drift "
                                     "or a newer image; it may replace machines",
                                     call->group.title));
    plan->is_uncertain = true;
}

static void stop_loop(void *events)
{
    loop_stop(events);
}

void plan_add_first_calls(change_plan *plan, session *real)
{
    real->on_mutation = note_first_call;
    real->mutation_data = plan;
    plan->first_calls = arena_tree(plan->memory, json_array());
    session_start(real);

    /* Held mutations keep the engine from ever being quiet, so the end is when it stops moving. */
    GTimeSpan end = loop_uptime(real->events) + MINUTES(1);
    guint64 last = 0;
    for (int still = 0; still < 10 && loop_uptime(real->events) < end && !is_interrupted(NULL);) {
        loop_after(real->events, MILLISECONDS(100), stop_loop, real->events);
        loop_run(real->events);
        engine_stats stats = engine_get_stats(real->running);
        bool is_still =
            stats.reconciles + stats.writes == last && real_world_open_reads(real->real) == 0;
        still = is_still ? still + 1 : 0;
        last = stats.reconciles + stats.writes;
    }
    g_autoptr(GString) failures = g_string_new(NULL);
    describe_unsettled(real->running, FAILED_READS, failures);
    if (failures->len > 0)
        plan_add_note(plan, g_string_prepend(failures, "reading the real cloud showed:")->str);
    session_stop(real);
}
