/* The desired capacity of a pool's group. It rises by an update, and falls only as drained members
 * are ended, as the group would otherwise choose what to end. */
#include "providers/aws/client/ec2.h"
#include "providers/aws/controllers/pool.h"

/* Until reads show a growth, a capacity that looks like a smaller growth may be a cut. So each
 * growth is recorded before it is requested. Returns the capacity of an unfinished one, or 0. */
static int growth_under_way(const asg_scope *asg)
{
    const json_t *growth =
        state_annotation_read(ctx_arena(asg->ctx), &asg->obj->meta, ANNOTATION_AWS_GROWTH);
    int capacity = (int)tree_int(growth, "capacity", 0);
    if (capacity > (asg->group != NULL ? asg->group->active : 0) &&
        !ctx_reached(asg->ctx, instant_parse(tree_string(growth, "at")) + AWS_READS_LAG))
        return capacity;
    meta_set_annotation(&asg->obj->meta, ANNOTATION_AWS_GROWTH, NULL);
    return 0;
}

void asg_record_growth(const asg_scope *asg, int capacity)
{
    json_auto_t *growth =
        json_pack("{siss}", "capacity", capacity, "at", instant_format(ctx_now(asg->ctx)).text);
    if (capacity > growth_under_way(asg))
        state_annotation_write(&asg->obj->meta, ANNOTATION_AWS_GROWTH, growth);
    ctx_checkpoint(asg->ctx);
}

int asg_capacity(const asg_scope *asg)
{
    int growth = growth_under_way(asg);
    return MAX(asg->group->settings.desired, growth);
}

reconcile_result asg_resolve_size(const asg_scope *asg)
{
    pool_scope *pool = asg->pool;
    const aws_machine_pool *obj = asg->obj;
    int replicas = pool->size;
    pool->size = CLAMP(replicas, obj->min_size, obj->max_size);
    if (pool->sized_externally || pool->size == replicas)
        return result_settled();
    pool->size = pool->group.capacity;
    return result_failed(asg->ctx, "ReplicasOutOfBounds",
                         "MachinePool %s wants %d replicas, but minSize is %d and maxSize %d",
                         pool->context.pool->meta.name, replicas, obj->min_size, obj->max_size);
}

reconcile_result asg_ensure_capacity(const asg_scope *asg, int capacity, bool may_grow)
{
    const asg_group *group = asg->group;
    int present = group->settings.desired, asked = asg->pool->group.capacity;
    int least = growth_under_way(asg) > 0 ? asked : MIN(present, group->active);
    asg_settings settings = group->settings;
    if (asg->shrinking == 0)
        settings.desired = CLAMP(capacity, least, may_grow ? G_MAXINT : asked);
    if (settings.desired > present)
        asg_record_growth(asg, settings.desired);

    /* The bounds give way to the surge, and to members that are on their way out. */
    settings.min_size =
        CLAMP(settings.desired - asg->shrinking, 0, MIN(asg->obj->min_size, asg->pool->size));
    settings.max_size = MAX(asg->obj->max_size, MAX(settings.desired, asked));
    return asg_update(&asg->scope.aws, group, &settings);
}

reconcile_result asg_end_member(asg_scope *asg, const asg_member *member, bool shrink)
{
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
    if (group->settings.desired - ++asg->shrinking < group->settings.min_size)
        return aws_under_way(asg->ctx, "lowering the group's minimum");
    meta_set_annotation(&asg->obj->meta, ANNOTATION_AWS_GROWTH, NULL);
    ctx_checkpoint(asg->ctx);
    return asg_terminate(aws, group, member, true);
}

reconcile_result asg_check_launches(const asg_scope *asg)
{
    const char *failure = NULL;
    if (asg->group != NULL && asg->group->active < asg->group->settings.desired &&
        !is_suspended(asg, "Launch"))
        asg_launch_failure(&asg->scope.aws, asg->group, &failure);
    if (failure == NULL)
        return result_settled();
    return result_waiting(asg->ctx, "LaunchFailed", "AWS could not launch an instance: %s",
                          failure);
}
