/* The desired capacity of a pool's group. It rises by an update, and falls only as drained members
 * are ended, as the group would otherwise choose what to end. */
#include "providers/aws/client/ec2.h"
#include "providers/aws/controllers/pool.h"

int aws_growth_under_way(const aws_scope *scope, const asg_group *group)
{
    const json_t *growth =
        state_annotation_read(ctx_arena(scope->ctx), scope->obj, ANNOTATION_AWS_GROWTH);
    int capacity = (int)tree_int(growth, "capacity", 0);
    if (capacity > (group != NULL ? group->active : 0) &&
        !ctx_reached(scope->ctx, instant_parse(tree_string(growth, "at")) + AWS_READS_LAG))
        return capacity;
    meta_set_annotation(scope->obj, ANNOTATION_AWS_GROWTH, NULL);
    return 0;
}

void aws_record_growth(const aws_scope *scope, const asg_group *group, int capacity)
{
    json_auto_t *growth =
        json_pack("{siss}", "capacity", capacity, "at", instant_format(ctx_now(scope->ctx)).text);
    if (capacity > aws_growth_under_way(scope, group))
        state_annotation_write(scope->obj, ANNOTATION_AWS_GROWTH, growth);
    ctx_checkpoint(scope->ctx);
}

int asg_capacity(const asg_scope *asg)
{
    int growth = aws_growth_under_way(&asg->scope, asg->group);
    return MAX(asg->group->settings.desired, growth);
}

reconcile_result aws_bound_size(pool_scope *pool, int least, int most)
{
    int replicas = pool->size;
    pool->size = CLAMP(replicas, least, most);
    if (pool->sized_externally || pool->size == replicas)
        return result_settled();
    pool->size = pool->group.capacity;
    return result_failed(pool->ctx, "ReplicasOutOfBounds",
                         "MachinePool %s wants %d replicas, but minSize is %d and maxSize %d",
                         pool->context.pool->meta.name, replicas, least, most);
}

reconcile_result asg_resolve_size(const asg_scope *asg)
{
    asg_weights units = asg->group != NULL ? asg->group->units : (asg_weights){1, 1};
    return aws_bound_size(
        asg->pool, asg->obj->min_size > 0 ? (asg->obj->min_size - 1) / units.heaviest + 1 : 0,
        (asg->obj->max_size - 1) / units.lightest + 1);
}

reconcile_result asg_ensure_capacity(const asg_scope *asg, int capacity, bool may_grow)
{
    const asg_group *group = asg->group;
    int present = group->settings.desired, asked = asg->pool->group.capacity;
    int least = aws_growth_under_way(&asg->scope, group) > 0 ? asked : MIN(present, group->active);
    asg_settings settings = group->settings;
    if (asg->shrinking == 0)
        settings.desired = CLAMP(capacity, least, may_grow ? G_MAXINT : asked);
    if (settings.desired > present)
        aws_record_growth(&asg->scope, group, settings.desired);

    /* The bounds give way to the surge, and to members that are on their way out. */
    settings.min_size = CLAMP(asg_units(group, settings.desired) - asg->shrinking, 0,
                              MIN(asg->obj->min_size, asg->pool->size * group->units.heaviest));
    settings.max_size = MAX(asg->obj->max_size, asg_units(group, MAX(settings.desired, asked)));
    return asg_update(&asg->scope.aws, group, &settings);
}

reconcile_result asg_end_member(asg_scope *asg, const pool_member *leaver, bool shrink)
{
    const asg_member *member = leaver->instance;
    const aws_access *aws = &asg->scope.aws;
    const asg_group *group = asg->group;
    if (member->state == MEMBER_ENDING || group->status != NULL)
        return result_settled();
    if (member->state == MEMBER_HELD_AT_END)
        return asg_release(aws, group, &drain_hook, member);

    /* The group launches a replacement as soon as it lets go of an instance, though a hook keeps
     * that one running. So EC2 is told first, if the policy allows it. */
    if (!shrink || member->state == MEMBER_ASIDE) {
        reconcile_result stopped = ec2_terminate(aws, member->provider_id);
        bool is_over = is_settled(stopped) || stopped.state == RESULT_FAILED;
        return is_over ? asg_terminate(aws, group, member, false) : stopped;
    }
    if (asg->pool->group.capacity > group->settings.desired)
        return aws_under_way(asg->ctx, "raising the group's capacity");
    asg->shrinking += member->weight;
    if (MAX(group->units.desired - asg->shrinking, 0) < group->settings.min_size)
        return aws_under_way(asg->ctx, "lowering the group's minimum");
    meta_set_annotation(&asg->obj->meta, ANNOTATION_AWS_GROWTH, NULL);
    ctx_checkpoint(asg->ctx);
    /* While a hook keeps it running, an instance that has yet to join could do so and get Pods.
     * The two calls go out together, before the group can notice the end and replace it. */
    if (!indexed_fields_of(leaver)->has_node)
        ec2_terminate(aws, member->provider_id);
    return asg_terminate(aws, group, member, true);
}

reconcile_result aws_check_launches(const aws_scope *scope, const asg_group *group)
{
    const char *failure = NULL;
    if (group != NULL && group->active < group->settings.desired &&
        !tree_contains(group->suspended, "Launch"))
        asg_launch_failure(&scope->aws, group, &failure);
    if (failure == NULL)
        return result_settled();
    return result_waiting(scope->ctx, "LaunchFailed", "AWS could not launch an instance: %s",
                          failure);
}
