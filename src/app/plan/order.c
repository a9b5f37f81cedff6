/* drover/after: when each group's replacements can start, and how long all of them take. */
#include "api/core/kinds.h"
#include "api/names.h"
#include "app/plan/internal.h"
#include "base/nonempty.h"

static bool replaces(const group_record *group)
{
    return group->is_shown && group->shown.machines.counts.replace > 0;
}

static json_t *object_of(const planner *self, const group_record *group)
{
    object_key key = group->shown.key;
    return arena_tree(self->memory,
                      embedded_get(self->copy->objects, key.kind, key.namespace, key.name));
}

/* A plan from files, or under a manager, has not read every group that there is. */
static bool would_have_read(const planner *self, const group_record *later, const group_ref *named)
{
    plan_basis basis = self->plan->basis;
    return basis == PLAN_REFRESHED || basis == PLAN_FROM_STATE ||
           (basis == PLAN_FROM_SERVER && g_str_equal(named->namespace, later->shown.key.namespace));
}

/* Keeps the first reason why the group's turn would never come. */
static void hold(const planner *self, group_record *group, result_cause cause, const char *title,
                 const char *why)
{
    if (group->turn.held.message == NULL)
        group->turn.held = (reconcile_result){
            .state = RESULT_WAITING,
            .cause = cause,
            .reason = "WaitingForGroup",
            .message = arena_printf(self->memory, "it comes after %s, %s", title, why)};
}

static void check_finishes(const planner *self, group_record *group, const group_record *earlier)
{
    const planned_group *shown = &earlier->shown;
    const char *title = shown->key.title;
    json_t *object = object_of(self, earlier);
    if (group->turn.held.message != NULL)
        return;
    if (shown->is_deleted || object == NULL)
        hold(self, group, CAUSE_OTHER, title, "which is deleted");
    else if (!earlier->turn.is_known)
        hold(self, group, CAUSE_OTHER, title, "and so after itself");
    else if (earlier->turn.held.message != NULL)
        group->turn.held = earlier->turn.held;
    else if (!change_covers(self->planned, title) && shown->machines.counts.replace > 0)
        hold(self, group, CAUSE_OTHER, title, "which --only leaves out");
    else if (shown->waiting != NULL)
        hold(self, group, earlier->obstacle != NULL ? CAUSE_OTHER : CAUSE_PAUSED, title,
             "whose rollout does not finish");
    else if (!shown->is_edited && group_view_of(self->memory, object).failure.reason != NULL)
        hold(self, group, CAUSE_OTHER, title, "whose rollout has failed");
}

/* The projection began now, so it has waited for the window that is next from now. */
static void schedule(const planner *self, group_record *group, const rollout_policy *policy)
{
    const rollout_projection *machines = &group->shown.machines;
    instant now = loop_now(self->copy->events);
    GTimeSpan start = group->turn.end, work = machines->duration;
    if (start > 0) {
        rollout_wait window = rollout_window(policy, now + start);
        start = window.reason == WAIT_WINDOW ? window.until - now : start;
        work -= machines->held_until != 0 ? MIN(machines->held_until - now, work) : 0;
    }
    group->shown.starts_after = start;
    group->shown.takes = work;
    group->shown.stage = ++group->turn.stages;
    group->turn.end = start + work;
}

// NOLINTNEXTLINE(misc-no-recursion): it visits each group once.
static void find_turn(const planner *self, group_record *group)
{
    planned_group *shown = &group->shown;
    if (shown->after != NULL)
        return;
    shown->after = arena_list(self->memory);
    rollout_policy policy = {0};
    policy_read(&(object_meta){object_of(self, group), shown->key.kind}, &policy, NULL);
    shown->soak = policy.soak;
    shown->is_zone_by_zone = policy.zone_by_zone;
    array_each(
        const group_ref, named,
        policy_after(self->memory, nonempty_or(policy.after, ""), shown->key.namespace, NULL)) {
        char *title =
            arena_text(self->memory, object_title(named->kind, named->namespace, named->name));
        g_ptr_array_add(shown->after, title);
        group_record *earlier = find_group(self, named->kind, named->namespace, named->name);
        if (earlier != NULL) {
            find_turn(self, earlier);
            check_finishes(self, group, earlier);
            group->turn.end = MAX(group->turn.end, earlier->turn.end);
            group->turn.stages = MAX(group->turn.stages, earlier->turn.stages);
        } else if (would_have_read(self, group, named)) {
            hold(self, group, CAUSE_OTHER, title, "which does not exist");
        } else if (replaces(group)) {
            json_array_append_new(self->plan->notes,
                                  json_sprintf("%s also waits for %s, which this plan has not read",
                                               shown->key.title, title));
        }
    }
    if (replaces(group))
        schedule(self, group, &policy);
    group->turn.is_known = true;
}

void order_groups(const planner *self)
{
    each_record(group, self) {
        if (replaces(group))
            find_turn(self, group);
    }
    each_record(group, self) {
        if (replaces(group) && group->turn.held.message != NULL)
            note_obstacle(self, group, group->turn.held);
        if (group->is_shown)
            self->plan->duration =
                MAX(self->plan->duration,
                    replaces(group) ? group->turn.end : group->shown.machines.duration);
    }
}
