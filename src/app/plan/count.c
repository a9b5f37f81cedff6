/* From what a group's controller has observed to what becomes of its machines. */
#include "api/core/machine_pool.h"
#include "app/plan/internal.h"
#include "base/nonempty.h"
#include "base/path.h"
#include "base/text.h"
#include "controllers/machine_counts.h"
#include "controllers/rolling_update.h"

void note_obstacle(const planner *self, group_record *group, reconcile_result result)
{
    if (group == NULL || is_settled(result) || group->shown.is_orphaned)
        return;
    group->shown.is_unread |= group->is_counted && result.cause == CAUSE_READ_FAILED;
    if (group->obstacle != NULL)
        return;
    group->shown.waiting = arena_printf(self->memory, "%s: %s", result.reason, result.message);
    group->misses_nodes = g_strcmp0(result.reason, REASON_NODES_NOT_FOUND) == 0;
    if (result.cause != CAUSE_PAUSED)
        group->obstacle = group->shown.waiting;
}

void note_member_failure(const planner *self, group_record *group, reconcile_result result)
{
    if (group == NULL || group->is_counted || is_settled(result) ||
        g_strcmp0(result.reason, REASON_NODES_NOT_FOUND) == 0) {
        note_obstacle(self, group, result);
        return;
    }
    group->shown.is_unread |= result.cause == CAUSE_READ_FAILED;
    group->member_failure = arena_printf(self->memory, "%s: %s", result.reason, result.message);
}

bool stops_at_ownership(const group_record *group)
{
    /* Each provider's reason for such a refusal starts so. */
    if (group->obstacle == NULL || !g_str_has_prefix(group->obstacle, "Owned"))
        return false;
    projection_counts counts = group->shown.machines.counts;
    return group->shown.key.kind == &machine_pool_kind || counts.replace + counts.remove == 0;
}

/* Members */

/* Whether a health check has given the Machine up, or will unless its Node recovers. */
static bool is_to_be_remediated(reconcile_context *ctx, const summary *its_machine)
{
    const machine_indexed_fields *indexed = indexed_fields_of(its_machine);
    if (indexed->check_passed || indexed->check_exempt || its_machine->deleting)
        return false;
    if (indexed->check_failed)
        return indexed->remediation != NULL;
    return !indexed->available &&
           g_strcmp0(
               condition_get(ctx_open(ctx, its_machine), CONDITIONS, "HealthCheckSucceeded").reason,
               REASON_WITHIN_TIMEOUT) == 0;
}

/* The input as the projection needs it: a machine that is still starting is expected to join, and
 * one that a health check takes is replaced, which a deployment leaves to its MachineSets. */
static rollout_input with_expectations(reconcile_context *ctx, const rollout_input *observed)
{
    rollout_input input = *observed;
    rollout_member *members = arena_array(ctx_arena(ctx), rollout_member, input.member_count);
    for (size_t i = 0; i < input.member_count; i++) {
        rollout_member *each = &members[i];
        *each = observed->members[i];
        bool has_had_time = each->joined && each->created + input.policy.deadline <= input.now;
        each->unhealthy = has_had_time && !each->available &&
                          (each->unhealthy ||
                           (each->source != NULL && !indexed_fields_of(each->source)->node_ready));
        each->broken |=
            each->source != NULL && !each->replace && is_to_be_remediated(ctx, each->source);
    }
    input.members = members;
    return input;
}

static bool is_under_way(const rollout_input *input)
{
    for (size_t i = 1; i < input->member_count; i++) {
        if (g_strcmp0(input->members[i].revision, input->members[0].revision) != 0)
            return true;
    }
    return input->state.remaining > 0;
}

static void count_unavoidable(planned_group *group, const rollout_input *input)
{
    group->leaving = group->failed = 0;
    for (size_t i = 0; i < input->member_count; i++) {
        group->leaving += input->members[i].leaving;
        group->failed += input->members[i].broken && !input->members[i].leaving;
    }
}

/* The projection borrows the names from the reconcile. Those of made-up machines say nothing. */
static void keep_projection(const planner *self, group_record *group, rollout_projection projected)
{
    GPtrArray *names = arena_list(self->memory);
    for (const char **name = projected.ending;
         self->plan->basis != PLAN_FROM_FILES && name != NULL && *name != NULL; name++)
        g_ptr_array_add(names, arena_copy(self->memory, *name));
    g_ptr_array_add(names, NULL);
    projected.ending = (const char **)names->pdata;
    projected.awaited = arena_copy(self->memory, projected.awaited);
    group->shown.machines = projected;
    group->is_counted = true;
}

static void note_wait(const planner *self, reconcile_context *ctx, group_record *group)
{
    const rollout_projection *machines = &group->shown.machines;
    const char *awaited = nonempty_or(machines->awaited, "a machine");
    reconcile_result wait = result_settled();
    if (machines->waits_for == WAIT_PAUSED) {
        wait = result_on_hold(ctx, "the rollout is paused with %d machine%s to replace",
                              machines->outdated, plural_ending(machines->outdated));
    } else if (machines->waits_for == WAIT_UNREACHABLE) {
        wait = result_waiting(ctx, REASON_WORKLOAD_UNREACHABLE, "its Nodes cannot be seen");
        wait.cause = CAUSE_READ_FAILED;
    } else if (machines->waits_for != WAIT_NONE) {
        wait = result_waiting(ctx, "WaitingForMachine",
                              "%s is not healthy, and no health check replaces it", awaited);
    }
    note_obstacle(self, group, wait);
}

/* Drift */

/* Takes over both values, which may be NULL. */
static void add_drift(const planner *self, group_record *group, const char *what, json_t *in_cloud,
                      json_t *in_files)
{
    field_edit *added = arena_array(self->memory, field_edit, 1);
    *added = (field_edit){.path = arena_copy(self->memory, what),
                          .old = arena_tree(self->memory, in_cloud),
                          .value = arena_tree(self->memory, in_files)};
    g_ptr_array_add(group->shown.drift, added);
}

/* A difference that this change makes is among the edits already. */
static bool comes_from_edit(const group_record *group, const drift *found)
{
    if (found->path == NULL)
        return group->shown.causes->len > 0;
    bool is_edited = false;
    array_each(const field_edit, edit, group->provider_edits)
        is_edited |=
            path_is_within(edit->path, found->path) || path_is_within(found->path, edit->path);
    return is_edited;
}

/* Neither an autoscaler's choice is drift, nor a capacity that drover has itself left on its way
 * to the size, or above it for a rollout. */
static bool capacity_has_drifted(const group_record *group, const group_observation *seen)
{
    int capacity = seen->capacity.value;
    rollout_limits limits = seen->input->limits;
    if (!seen->capacity.is_set || seen->is_sized_externally || capacity == limits.replicas)
        return false;
    if (seen->adopts)
        return true;
    if (group->shown.is_under_way &&
        capacity <= MAX(group->stored_size + limits.surge, group->stored_count))
        return false;
    return capacity != group->stored_size && capacity + group->stored_count > 0;
}

static void list_drift(const planner *self, group_record *group, const group_observation *seen)
{
    if (capacity_has_drifted(group, seen))
        add_drift(self, group, "desired capacity", json_integer(seen->capacity.value),
                  json_integer(seen->input->limits.replicas));
    array_each(const drift, found, seen->drift) {
        if (comes_from_edit(group, found))
            continue;
        add_drift(self, group, found->what, json_string(found->in_cloud),
                  json_string(found->in_files));
        group->updates_machines |= found->updates_machines;
    }
}

/* Counting */

void count_observed(const planner *self, reconcile_context *ctx, group_record *group)
{
    const group_observation *seen = ctx_observation(ctx);
    planned_group *shown = &group->shown;
    if (seen->is_managed) {
        managed_rollout pool = {.now = seen->input->now,
                                .policy = seen->input->policy,
                                .nodes = (int)seen->input->member_count,
                                .upgrades = seen->upgrades,
                                .limits = seen->input->limits,
                                .batch = seen->batch};
        keep_projection(self, group, rollout_project_managed(ctx_arena(ctx), &pool));
    } else {
        rollout_input input = with_expectations(ctx, seen->input);
        keep_projection(self, group, rollout_project(ctx_arena(ctx), &input));
        shown->is_under_way = is_under_way(&input);
        count_unavoidable(shown, &input);
        projection_counts counts = shown->machines.counts;
        bool only_shrinks = counts.remove > shown->leaving && counts.replace + shown->failed == 0;
        if (only_shrinks && input.limits.replicas > 0)
            group->scale_down = keep_scale_down(self->memory, &input);
    }
    if (shown->is_deleted)
        return;
    shown->is_paced_by_cloud = seen->is_managed;
    if (shown->machines.counts.replace + shown->machines.counts.remove > 0)
        shown->may_replace_more = seen->may_replace_more;
    shown->is_adopted = seen->adopts;
    shown->image = arena_copy(self->memory, seen->image);
    shown->size_before = seen->size_before;
    shown->size_after = seen->size_after;
    group->is_sized_externally = seen->is_sized_externally;
    group->launch = arena_tree(self->memory, json_incref(seen->launch));
    group->is_unresolved = seen->obstacle.state == RESULT_FAILED;
    list_drift(self, group, seen);
    note_obstacle(self, group, seen->obstacle);
    bool may_be_cured = shown->machines.counts.replace + shown->machines.counts.remove > 0;
    if (group->member_failure != NULL && group->obstacle == NULL &&
        (shown->is_unread || !may_be_cured))
        group->obstacle = shown->waiting = group->member_failure;
    note_wait(self, ctx, group);
}

static void add_members(reconcile_context *ctx, GArray *members, const char *owner_uid)
{
    summary_list machines = ctx_scan_controlled(ctx, &machine_kind, owner_uid);
    list_each(each, machines) {
        rollout_member member = rollout_member_of(each, "");
        g_array_append_val(members, member);
    }
}

void count_deleted(const planner *self, reconcile_context *ctx, group_record *group)
{
    const char *uid = ctx_object(ctx)->uid;
    g_autoptr(GArray) members = g_array_new(false, false, sizeof(rollout_member));
    add_members(ctx, members, uid);
    summary_list sets = ctx_scan_controlled(ctx, &machine_set_kind, uid);
    list_each(set, sets)
        add_members(ctx, members, set->uid);
    rollout_input input = {.now = ctx_now(ctx),
                           .target = "",
                           .members = (const rollout_member *)(void *)members->data,
                           .member_count = members->len};
    if (members->len > 0 && ctx_reads_complete(ctx))
        keep_projection(self, group, rollout_project(ctx_arena(ctx), &input));
}
