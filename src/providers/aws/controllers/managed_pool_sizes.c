/* The sizes of a node group. It grows through EKS. It shrinks through its Auto Scaling group, as
 * the cluster autoscaler shrinks it, since EKS would choose the nodes and ignore disruption
 * budgets. */
#include "providers/aws/controllers/managed_pool.h"

void eks_note_sizes(eks_scope *eks)
{
    json_t *last = tree_ensure_object(ctx_scratch(eks->ctx), "eksSizes");
    const char *sizes = arena_printf(ctx_arena(eks->ctx), "%s %d %d %d", eks->nodegroup->status,
                                     eks->nodegroup->sizes.desired.value,
                                     eks->group->settings.desired, eks->group->active);
    if (!tree_is(last, "sizes", sizes))
        json_object_update_new(
            last, json_pack("{ss sI}", "sizes", sizes, "since", (json_int_t)ctx_now(eks->ctx)));
    eks->sizes_since = tree_int(last, "since", 0);
}

/* EKS and Auto Scaling are read apart, and both reads lag. Sizes that disagree are believed only
 * once they have not moved for that long. */
static bool sizes_stand_still(const eks_scope *eks)
{
    return ctx_reached(eks->ctx, eks->sizes_since + AWS_READS_LAG);
}

static reconcile_result await_sizes(const eks_scope *eks)
{
    return result_waiting(eks->ctx, "Scaling", "waiting for EKS and Auto Scaling to show one size");
}

reconcile_result eks_resolve_size(const eks_scope *eks)
{
    pool_scope *pool = eks->pool;
    reconcile_result state =
        aws_bound_size(pool, int_or(eks->obj->min_size, 0), int_or(eks->obj->max_size, G_MAXINT));
    if (eks->group == NULL || pool->size >= pool->group.capacity || !is_settled(pool->group.busy))
        return state;

    /* A capacity above EKS's desired size may be the surge of an update that the read of the node
     * group does not show yet. */
    int desired = eks->group->settings.desired;
    if (pool->group.capacity > desired ||
        (desired > eks->nodegroup->sizes.desired.value && !sizes_stand_still(eks)))
        pool->group.busy = await_sizes(eks);
    return state;
}

nodegroup_sizes eks_sizes_for(const eks_scope *eks, int size)
{
    nodegroup_sizes present = eks->nodegroup != NULL && eks->pool->sized_externally
                                  ? eks->nodegroup->sizes
                                  : (nodegroup_sizes){0};
    int least = int_or(eks->obj->min_size, int_or(present.min_size, size));
    int most = int_or(eks->obj->max_size, int_or(present.max_size, size));
    return (nodegroup_sizes){.min_size = some_int(MIN(least, size)),
                             .max_size = some_int(MAX(most, MAX(size, 1))),
                             .desired = some_int(size)};
}

static optional_int if_changed(optional_int wanted, optional_int present)
{
    return wanted.value != present.value ? wanted : (optional_int){0};
}

/* The sizes to send. `*is_in_doubt` says that more is to be sent once reads have caught up. */
static nodegroup_sizes next_sizes(const eks_scope *eks, int size, bool *is_in_doubt)
{
    const asg_group *group = eks->group;
    nodegroup_sizes present = eks->nodegroup->sizes, wanted = eks_sizes_for(eks, size);
    nodegroup_sizes changed = {.min_size = if_changed(wanted.min_size, present.min_size),
                               .max_size = if_changed(wanted.max_size, present.max_size)};
    int desired = group->settings.desired;
    if (size > desired) {
        aws_record_growth(&eks->scope, group, size);
        return wanted;
    }
    /* While members are drained, only the minimum must be out of their way. */
    nodegroup_sizes lower_minimum = {0};
    if (wanted.min_size.value < MAX(present.min_size.value, group->settings.min_size))
        lower_minimum.min_size = wanted.min_size;
    if (size < MIN(desired, group->active) || !is_settled(eks->pool->ended))
        return lower_minimum;

    bool is_left_to_autoscaler = eks->pool->sized_externally && size == desired &&
                                 !changed.min_size.is_set && !changed.max_size.is_set;
    if (is_left_to_autoscaler || (size == desired && size == present.desired.value))
        return changed;
    *is_in_doubt = !sizes_stand_still(eks);
    return *is_in_doubt ? lower_minimum : wanted;
}

reconcile_result eks_ensure_config(const eks_scope *eks, bool may_grow)
{
    const pool_scope *pool = eks->pool;
    if (eks->group == NULL)
        return result_settled();
    bool is_in_doubt = false;
    int size =
        may_grow && is_settled(pool->ended) ? pool->size : MIN(pool->size, pool->group.capacity);
    nodegroup_sizes sizes = next_sizes(eks, size, &is_in_doubt);
    reconcile_result state =
        nodegroup_update_config(&eks->scope.aws, eks->nodegroup, eks->group, eks->obj, sizes);
    return first_unsettled(state, is_in_doubt ? await_sizes(eks) : result_settled());
}

reconcile_result eks_end_member(eks_scope *eks, const asg_member *member)
{
    const asg_settings *settings = &eks->group->settings;
    if (settings->desired - ++eks->shrinking < settings->min_size)
        return aws_under_way(eks->ctx, "lowering the group's minimum");
    return asg_terminate(&eks->scope.aws, eks->group, member, true);
}

reconcile_result eks_stop_launches(const eks_scope *eks)
{
    const asg_group *group = eks->group;
    if (aws_growth_under_way(&eks->scope, group) > 0)
        return await_sizes(eks);
    if (group == NULL)
        return result_settled();
    int desired = group->settings.desired, most = MAX(MAX(desired, group->active), 1);
    if ((group->active < desired || desired < eks->nodegroup->sizes.desired.value) &&
        !sizes_stand_still(eks))
        return await_sizes(eks);

    /* For the Pods that a drain evicts, an autoscaler would add nodes to this very group. */
    asg_settings capped = group->settings;
    if (eks->pool->sized_externally)
        capped.max_size = MIN(capped.max_size, most);
    return asg_update(&eks->scope.aws, group, &capped);
}
