/* The desired capacity of a pool's group. It rises by an update, and falls only as drained members
 * are ended, as the group would otherwise choose what to end. */
#include "providers/aws/client/ec2.h"
#include "providers/aws/controllers/pool.h"

/* Until reads show a growth, a capacity that looks like a smaller growth may be a cut. So each is
 * noted before it is asked for. This returns the capacity of one that is not over, or 0. */
static int growth_under_way(const asg_scope *ap)
{
    const json_t *note =
        state_annotation_read(ctx_arena(ap->ctx), &ap->obj->meta, ANNOTATION_AWS_GROWTH);
    int capacity = (int)tree_int(note, "capacity", 0);
    if (capacity > (ap->group != NULL ? ap->group->active : 0) &&
        !ctx_reached(ap->ctx, instant_parse(tree_string(note, "at")) + AWS_READS_LAG))
        return capacity;
    meta_set_annotation(&ap->obj->meta, ANNOTATION_AWS_GROWTH, NULL);
    return 0;
}

void asg_note_growth(const asg_scope *ap, int capacity)
{
    json_auto_t *note =
        json_pack("{siss}", "capacity", capacity, "at", instant_format(ctx_now(ap->ctx)).text);
    if (capacity > growth_under_way(ap))
        state_annotation_write(&ap->obj->meta, ANNOTATION_AWS_GROWTH, note);
    ctx_checkpoint(ap->ctx);
}

int asg_capacity(const asg_scope *ap)
{
    int growth = growth_under_way(ap);
    return MAX(ap->group->settings.desired, growth);
}

reconcile_result asg_resolve_size(const asg_scope *ap)
{
    pool_scope *self = ap->self;
    const aws_machine_pool *obj = ap->obj;
    int replicas = self->size;
    self->size = CLAMP(replicas, obj->min_size, obj->max_size);
    if (self->sized_externally || self->size == replicas)
        return result_settled();
    self->size = self->group.capacity;
    return result_failed(ap->ctx, "ReplicasOutOfBounds",
                         "MachinePool %s wants %d replicas, but minSize is %d and maxSize %d",
                         self->context.pool->meta.name, replicas, obj->min_size, obj->max_size);
}

reconcile_result asg_ensure_capacity(const asg_scope *ap, int capacity, bool may_grow)
{
    const asg_group *group = ap->group;
    int present = group->settings.desired, asked = ap->self->group.capacity;
    int least = growth_under_way(ap) > 0 ? asked : MIN(present, group->active);
    asg_settings settings = group->settings;
    if (ap->shrinking == 0)
        settings.desired = CLAMP(capacity, least, may_grow ? G_MAXINT : asked);
    if (settings.desired > present)
        asg_note_growth(ap, settings.desired);

    /* The bounds give way to the surge, and to members that are on their way out. */
    settings.min_size =
        CLAMP(settings.desired - ap->shrinking, 0, MIN(ap->obj->min_size, ap->self->size));
    settings.max_size = MAX(ap->obj->max_size, MAX(settings.desired, asked));
    return asg_update(&ap->scope.aws, group, &settings);
}

reconcile_result asg_end_member(asg_scope *ap, const asg_member *member, bool shrink)
{
    const aws_access *aws = &ap->scope.aws;
    const asg_group *group = ap->group;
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
    if (ap->self->group.capacity > group->settings.desired)
        return aws_under_way(ap->ctx, "raising the group's capacity");
    if (group->settings.desired - ++ap->shrinking < group->settings.min_size)
        return aws_under_way(ap->ctx, "lowering the group's minimum");
    meta_set_annotation(&ap->obj->meta, ANNOTATION_AWS_GROWTH, NULL);
    ctx_checkpoint(ap->ctx);
    return asg_terminate(aws, group, member, true);
}

reconcile_result asg_check_launches(const asg_scope *ap)
{
    const char *failure = NULL;
    if (ap->group != NULL && ap->group->active < ap->group->settings.desired &&
        !is_suspended(ap, "Launch"))
        asg_launch_failure(&ap->scope.aws, ap->group, &failure);
    if (failure == NULL)
        return result_settled();
    return result_waiting(ap->ctx, "LaunchFailed", "AWS could not launch an instance: %s", failure);
}
