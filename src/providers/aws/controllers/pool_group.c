/* Keeps the settings and processes of a pool's Auto Scaling group as its spec has them. */
#include "providers/aws/controllers/pool.h"
#include "providers/aws/controllers/subnets.h"

void asg_resolve_settings(asg_scope *asg)
{
    const aws_machine_pool *obj = asg->obj;
    asg_settings *wanted = &asg->wanted;
    if (asg->group != NULL)
        *wanted = asg->group->settings;
    if (is_nonempty(obj->cooldown) || !is_imported(&obj->meta))
        wanted->cooldown = aws_pool_seconds(obj->cooldown);
    if (is_nonempty(obj->warmup) || !is_imported(&obj->meta))
        wanted->warmup = aws_pool_seconds(obj->warmup);
    wanted->rebalance = obj->rebalance;
    wanted->instance_types = arena_tree(ctx_arena(asg->ctx), aws_pool_instance_types(obj));
    wanted->on_demand_strategy = obj->distribution.on_demand_strategy;
    wanted->spot_strategy = obj->distribution.spot_strategy;
    wanted->on_demand_base = int_or(obj->distribution.on_demand_base, 0);
    wanted->on_demand_share = int_or(obj->distribution.on_demand_percentage, 100);
    wanted->is_mixed =
        json_array_size(wanted->instance_types) > 0 || obj->distribution.given != NULL;

    json_t *subnets = NULL;
    asg->subnets = resolve_pool_subnets(&asg->scope, obj, asg->pool->context.pool->failure_domains,
                                        wanted->subnets, &subnets);
    if (is_settled(asg->subnets))
        wanted->subnets = subnets;
}

/* The first thing other than tags, hooks and the template that the spec would change, or NULL. */
static const char *first_change(const asg_scope *asg)
{
    const aws_machine_pool *obj = asg->obj;
    json_auto_t *suspended = aws_pool_suspended_processes(obj);
    if (!tree_contains_all(asg->group->suspended, suspended) ||
        !tree_contains_all(suspended, asg->group->suspended))
        return "suspended processes";
    asg_settings wanted = asg->wanted;
    wanted.min_size = obj->min_size;
    wanted.max_size = obj->max_size;
    if (!asg->pool->sized_externally)
        wanted.desired = int_or(asg->pool->context.pool->replicas, 1);
    return json_object_iter_key(
        json_object_iter(asg_compare(asg->ctx, asg->group, &wanted).wanted));
}

reconcile_result asg_check_group_unchanged(asg_scope *asg)
{
    json_t *hooks = NULL;
    reconcile_result state = asg_check_template_unchanged(asg);
    asg_resolve_settings(asg);
    state = first_unsettled(
        state, first_unsettled(asg->subnets, asg_list_hooks(&asg->scope.aws, asg->group, &hooks)));
    if (!is_settled(state))
        return state;

    const char *change = asg->template == NULL ? "launch template" : first_change(asg);
    json_auto_t *listed = json_pack("[s]", AWS_DRAIN_HOOK);
    tree_each(entry, asg->obj->hooks) {
        json_array_append_new(listed, json_string(aws_hook_of(entry).name));
        change = tree_contains(hooks, aws_hook_of(entry).name) ? change : "lifecycle hooks";
    }
    change = tree_contains_all(listed, hooks) ? change : "lifecycle hooks";
    if (change == NULL)
        return state;
    arena *memory = ctx_arena(asg->ctx);
    return scope_refuse_change(&asg->scope,
                               arena_printf(memory, "Auto Scaling group %s", asg->group->name),
                               arena_printf(memory, "its %s", change));
}

/* Listing refreshes costs a call for each group, so it is done only on a sign of a refresh or of a
 * rollout. */
static bool may_meet_refresh(const asg_scope *asg)
{
    const pool_scope *pool = asg->pool;
    bool may = meta_annotation(pool->obj, ANNOTATION_AWS_REFRESH) != NULL ||
               asg->group->active > asg->group->settings.desired;
    pool_each_member(each, pool)
        may |= pool->mode == ROLLOUT_ROLLING &&
               (each->replace || g_strcmp0(each->revision, pool->group.revision) != 0);
    return may;
}

reconcile_result asg_await_rest(asg_scope *asg)
{
    const asg_group *group = asg->group;

    /* The IAM policy may forbid this read. What a refresh ends is drained all the same. */
    if (may_meet_refresh(asg))
        asg_is_refreshing(&asg->scope.aws, group, &asg->is_refreshing);
    if (asg->is_refreshing)
        return result_waiting(asg->ctx, "RefreshInProgress",
                              "an instance refresh is running; drover drains what it ends, and "
                              "goes on once it has finished or is cancelled");
    int protected_count = 0;
    pool_each_member(each, asg->pool)
        protected_count += each->state == INSTANCE_ACTIVE && each->protected;
    if (group->active > MAX(group->settings.desired, protected_count) &&
        !is_suspended(asg, "Terminate"))
        return result_waiting(asg->ctx, "Rebalancing",
                              "the group is about to end an instance by itself");
    return result_settled();
}

reconcile_result asg_create_group(asg_scope *asg, int capacity)
{
    aws_machine_pool *obj = asg->obj;
    asg_settings settings = asg->wanted;
    if (!is_settled(asg->subnets))
        return asg->subnets;

    /* A group cannot be made with its launches suspended, so it starts empty and grows after. */
    json_auto_t *suspended = aws_pool_suspended_processes(obj);
    settings.desired = tree_contains(suspended, "Launch") ? 0 : MIN(capacity, asg->pool->size);
    settings.min_size = MIN(obj->min_size, settings.desired);
    settings.max_size = obj->max_size;
    obj->provider_id = obj->group_status = NULL;
    aws_record_growth(&asg->scope, NULL, settings.desired);

    size_t count = 0;
    const aws_hook *hooks = asg_wanted_hooks(asg, &count);
    reconcile_result state =
        asg_create(&asg->scope.aws, obj->meta.name, &settings,
                   scope_tags(&asg->scope, obj->tags, obj->meta.name), hooks, count);
    return first_unsettled(state, aws_under_way(asg->ctx, "CreateAutoScalingGroup"));
}

static reconcile_result ensure_processes(asg_scope *asg)
{
    json_auto_t *wanted = aws_pool_suspended_processes(asg->obj);
    if (asg_must_suspend_rebalancing(asg) && !tree_contains(wanted, AWS_REBALANCING))
        json_array_append_new(wanted, json_string(AWS_REBALANCING));
    return asg_suspend_only(&asg->scope.aws, asg->group, wanted);
}

reconcile_result asg_ensure_settings(asg_scope *asg)
{
    reconcile_result hooks = asg_ensure_hooks(asg), processes = ensure_processes(asg);
    reconcile_result guard = asg_guard_placement(asg);
    asg_settings settings = asg->wanted;
    if (!is_settled(guard)) {
        settings = asg->group->settings;
        settings.template_id = asg->wanted.template_id;
        settings.template_version = asg->wanted.template_version;
    }
    reconcile_result updated = asg_update(&asg->scope.aws, asg->group, &settings);
    bool is_pinned =
        g_strcmp0(settings.template_id, asg->group->settings.template_id) == 0 &&
        g_strcmp0(settings.template_version, asg->group->settings.template_version) == 0;
    if (is_settled(updated) && !is_pinned)
        updated = aws_under_way(asg->ctx, "UpdateAutoScalingGroup");
    return first_unsettled(first_unsettled(asg->subnets, updated),
                           first_unsettled(first_unsettled(processes, hooks), guard));
}
