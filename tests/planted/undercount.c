/* A bug for tests to plant, with the linker's --wrap: the planner shows at most one machine of each
 * group ending. */
#include "app/plan/plan.h"

static change_plan *undercount(change_plan *plan)
{
    if (plan == NULL)
        return NULL;
    plan->summary.replace = plan->summary.remove = 0;
    array_each(planned_group, group, plan->groups) {
        projection_counts *counts = &group->machines.counts;
        counts->replace = MIN(counts->replace, 1);
        counts->remove = MIN(counts->remove, 1 - counts->replace);
        group->may_replace_more = 0;
        plan->summary.replace += counts->replace;
        plan->summary.remove += counts->remove;
    }
    return plan;
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
__typeof__(plan_from_state) __real_plan_from_state, __wrap_plan_from_state;
__typeof__(plan_from_server) __real_plan_from_server, __wrap_plan_from_server;

change_plan *__wrap_plan_from_state(session *copy, change *planned, bool refresh, GError **error)
{
    return undercount(__real_plan_from_state(copy, planned, refresh, error));
}

change_plan *__wrap_plan_from_server(loop *events, store *server, change *planned, GError **error)
{
    return undercount(__real_plan_from_server(events, server, planned, error));
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
