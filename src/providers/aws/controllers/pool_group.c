/* Keeps the settings, processes and hooks of a pool's Auto Scaling group as its spec has them. */
#include "providers/aws/controllers/pool.h"
#include "providers/aws/controllers/resolved_references.h"

/* It lets go soon after its last heartbeat, so that a group works without drover. */
const aws_hook drain_hook = {.name = AWS_DRAIN_HOOK,
                             .transition = AWS_TERMINATING,
                             .default_result = "CONTINUE",
                             .timeout = 300};

/* With this, drover 0.1.0 made an instance refresh wait for each new Node. */
static const aws_hook ready_hook = {.name = AWS_READY_HOOK,
                                    .transition = AWS_LAUNCHING,
                                    .default_result = "CONTINUE",
                                    .timeout = 3600};

void asg_resolve_settings(asg_scope *ap)
{
    const aws_machine_pool *obj = ap->obj;
    asg_settings *wanted = &ap->wanted;
    if (ap->group != NULL)
        *wanted = ap->group->settings;
    wanted->cooldown = aws_pool_seconds(obj->cooldown);
    wanted->warmup = aws_pool_seconds(obj->warmup);
    wanted->rebalance = obj->rebalance;
    wanted->instance_types = arena_tree(ctx_arena(ap->ctx), aws_pool_instance_types(obj));
    wanted->distribution = obj->distribution;
    wanted->is_mixed =
        json_array_size(wanted->instance_types) > 0 || obj->distribution.given != NULL;

    json_t *subnets = NULL;
    ap->subnets =
        resolve_pool_subnets(&ap->scope, obj, ap->self->context.pool->failure_domains, &subnets);
    if (is_settled(ap->subnets))
        wanted->subnets = subnets;
}

static bool is_sublist(const json_t *some, const json_t *all)
{
    tree_each(each, some) {
        if (!tree_contains(all, json_string_value(each)))
            return false;
    }
    return true;
}

/* The first thing other than tags, hooks and the template that the spec would change, or NULL. */
static const char *first_change(const asg_scope *ap)
{
    const aws_machine_pool *obj = ap->obj;
    json_auto_t *suspended = aws_pool_suspended_processes(obj);
    if (!is_sublist(suspended, ap->group->suspended) ||
        !is_sublist(ap->group->suspended, suspended))
        return "suspended processes";
    asg_settings wanted = ap->wanted;
    wanted.min_size = obj->min_size;
    wanted.max_size = obj->max_size;
    if (!ap->self->sized_externally)
        wanted.desired = int_or(ap->self->context.pool->replicas, 1);
    return asg_difference(ap->ctx, ap->group, &wanted);
}

static aws_hook *wanted_hooks(const asg_scope *ap, size_t *count)
{
    aws_hook *hooks =
        arena_array(ctx_arena(ap->ctx), aws_hook, json_array_size(ap->obj->hooks) + 2);
    *count = 0;
    hooks[(*count)++] = drain_hook;
    tree_each(entry, ap->obj->hooks)
        hooks[(*count)++] = aws_hook_of(entry);
    return hooks;
}

reconcile_result asg_check_group_unchanged(asg_scope *ap)
{
    json_t *hooks = NULL;
    reconcile_result state = asg_check_template_unchanged(ap);
    asg_resolve_settings(ap);
    state = first_unsettled(
        state, first_unsettled(ap->subnets, asg_list_hooks(&ap->scope.aws, ap->group, &hooks)));
    if (!is_settled(state))
        return state;

    const char *change = ap->template == NULL ? "launch template" : first_change(ap);
    json_auto_t *listed = json_pack("[s]", AWS_DRAIN_HOOK);
    tree_each(entry, ap->obj->hooks) {
        json_array_append_new(listed, json_string(aws_hook_of(entry).name));
        change = tree_contains(hooks, aws_hook_of(entry).name) ? change : "lifecycle hooks";
    }
    change = is_sublist(hooks, listed) ? change : "lifecycle hooks";
    if (change == NULL)
        return state;
    arena *memory = ctx_arena(ap->ctx);
    return scope_refuse_change(&ap->scope,
                               arena_printf(memory, "Auto Scaling group %s", ap->group->name),
                               arena_printf(memory, "its %s", change));
}

/* Refreshes are listed one group to a call, so only while there is a sign of one, or of a rollout.
 */
static bool may_meet_refresh(const asg_scope *ap)
{
    const pool_scope *self = ap->self;
    bool may = meta_annotation(self->obj, ANNOTATION_AWS_REFRESH) != NULL ||
               ap->group->active > ap->group->settings.desired;
    pool_each_member(each, self)
        may |= self->mode == ROLLOUT_ROLLING &&
               (each->replace || g_strcmp0(each->revision, self->group.revision) != 0);
    return may;
}

reconcile_result asg_await_rest(asg_scope *ap)
{
    const asg_group *group = ap->group;

    /* A policy need not allow this read. Without it, what a refresh ends is still drained. */
    if (may_meet_refresh(ap))
        asg_is_refreshing(&ap->scope.aws, group, &ap->is_refreshing);
    if (ap->is_refreshing)
        return result_waiting(ap->ctx, "RefreshInProgress",
                              "an instance refresh is running; drover drains what it ends, and "
                              "goes on once it has finished or is cancelled");
    int protected = 0;
    pool_each_member(each, ap->self)
    protected += each->state == INSTANCE_ACTIVE && each->protected;
    if (group->active > MAX(group->settings.desired, protected) && !is_suspended(ap, "Terminate"))
        return result_waiting(ap->ctx, "Rebalancing",
                              "the group is about to end an instance by itself");
    return result_settled();
}

reconcile_result asg_create_group(asg_scope *ap, int capacity)
{
    aws_machine_pool *obj = ap->obj;
    asg_settings settings = ap->wanted;
    if (!is_settled(ap->subnets))
        return ap->subnets;

    /* A group cannot be made with its launches suspended, so it starts empty and grows after. */
    json_auto_t *suspended = aws_pool_suspended_processes(obj);
    settings.desired = tree_contains(suspended, "Launch") ? 0 : MIN(capacity, ap->self->size);
    settings.min_size = MIN(obj->min_size, settings.desired);
    settings.max_size = obj->max_size;
    obj->provider_id = obj->group_status = NULL;
    asg_note_growth(ap, settings.desired);

    size_t count = 0;
    const aws_hook *hooks = wanted_hooks(ap, &count);
    reconcile_result state =
        asg_create(&ap->scope.aws, obj->meta.name, &settings,
                   scope_tags(&ap->scope, obj->tags, obj->meta.name), hooks, count);
    return first_unsettled(state, aws_under_way(ap->ctx, "CreateAutoScalingGroup"));
}

/* Serves the hook until its refresh has ended. Returns whether the hook is still needed, as
 * removing it abandons the launches that wait on it. */
static bool serve_ready_hook(const asg_scope *ap)
{
    bool is_needed = ap->is_refreshing || ap->group->active < ap->group->settings.desired;
    pool_each_member(each, ap->self) {
        const asg_member *instance = each->instance;
        is_needed |= instance->state < MEMBER_IN_SERVICE;
        if (instance->state != MEMBER_HELD_AT_START)
            continue;
        if (indexed_fields_of(each)->ready || !ap->is_refreshing)
            asg_release(&ap->scope.aws, ap->group, &ready_hook, instance);
        else
            asg_hold(&ap->scope.aws, ap->group, &ready_hook, instance->id);
    }
    return is_needed;
}

static reconcile_result ensure_hooks(const asg_scope *ap)
{
    json_t *names = NULL;
    reconcile_result state = asg_list_hooks(&ap->scope.aws, ap->group, &names);
    if (!is_settled(state))
        return state;
    size_t count = 0;
    aws_hook *hooks = wanted_hooks(ap, &count);
    if (!tree_contains(names, AWS_READY_HOOK))
        meta_set_annotation(&ap->obj->meta, ANNOTATION_AWS_REFRESH, NULL);
    else if (serve_ready_hook(ap))
        hooks[count++] = ready_hook;
    return asg_keep_hooks(&ap->scope.aws, ap->group, hooks, count);
}

static reconcile_result ensure_processes(asg_scope *ap)
{
    json_auto_t *wanted = aws_pool_suspended_processes(ap->obj);
    if (asg_must_suspend_rebalancing(ap) && !tree_contains(wanted, AWS_REBALANCING))
        json_array_append_new(wanted, json_string(AWS_REBALANCING));
    return asg_suspend_only(&ap->scope.aws, ap->group, wanted);
}

reconcile_result asg_ensure_settings(asg_scope *ap)
{
    reconcile_result hooks = ensure_hooks(ap), processes = ensure_processes(ap);
    reconcile_result guard = asg_guard_placement(ap);
    asg_settings settings = ap->wanted;
    if (!is_settled(guard)) {
        settings = ap->group->settings;
        settings.template_id = ap->wanted.template_id;
        settings.template_version = ap->wanted.template_version;
    }
    reconcile_result updated = asg_update(&ap->scope.aws, ap->group, &settings);
    bool is_pinned =
        g_strcmp0(settings.template_version, ap->group->settings.template_version) == 0;
    if (is_settled(updated) && !is_pinned)
        updated = aws_under_way(ap->ctx, "UpdateAutoScalingGroup");
    return first_unsettled(first_unsettled(ap->subnets, updated),
                           first_unsettled(first_unsettled(processes, hooks), guard));
}
