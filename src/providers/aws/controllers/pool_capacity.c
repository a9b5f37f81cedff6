/* The desired capacity of a pool's group. It rises by an update, and falls only as drained members
 * are ended, as the group would otherwise choose what to end. */
#include "providers/aws/client/ec2.h"
#include "providers/aws/controllers/pool.h"

/* Until reads show a growth, a capacity that looks like a smaller growth may be a cut. So each is
 * noted before it is asked for. This returns the capacity of one that is not over, or 0. */
static int growth_under_way(const asg_pass *ap)
{
    const json_t *note = memo_read(pass_arena(ap->p), &ap->own->meta, ANNOTATION_AWS_GROWTH);
    int capacity = (int)tree_int(note, "capacity", 0);
    if (capacity > (ap->group != NULL ? ap->group->active : 0) &&
        !pass_reached(ap->p, instant_parse(tree_string(note, "at")) + AWS_READS_LAG))
        return capacity;
    meta_set_annotation(&ap->own->meta, ANNOTATION_AWS_GROWTH, NULL);
    return 0;
}

void asg_note_growth(const asg_pass *ap, int capacity)
{
    json_auto_t *note =
        json_pack("{siss}", "capacity", capacity, "at", instant_format(pass_now(ap->p)).text);
    if (capacity > growth_under_way(ap))
        memo_write(&ap->own->meta, ANNOTATION_AWS_GROWTH, note);
    pass_checkpoint(ap->p);
}

int asg_capacity(const asg_pass *ap)
{
    int growth = growth_under_way(ap);
    return MAX(ap->group->settings.desired, growth);
}

verdict asg_resolve_size(const asg_pass *ap)
{
    pool_pass *pp = ap->pp;
    const aws_machine_pool *own = ap->own;
    int replicas = pp->size;
    pp->size = CLAMP(replicas, own->min_size, own->max_size);
    if (pp->sized_externally || pp->size == replicas)
        return verdict_settled();
    pp->size = pp->group.capacity;
    return verdict_failed(ap->p, "ReplicasOutOfBounds",
                          "MachinePool %s wants %d replicas, but minSize is %d and maxSize %d",
                          pp->context.pool->meta.name, replicas, own->min_size, own->max_size);
}

verdict asg_ensure_capacity(const asg_pass *ap, int capacity, bool may_grow)
{
    const asg_group *group = ap->group;
    int present = group->settings.desired, asked = ap->pp->group.capacity;
    int least = growth_under_way(ap) > 0 ? asked : MIN(present, group->active);
    asg_settings settings = group->settings;
    if (ap->shrinking == 0)
        settings.desired = CLAMP(capacity, least, may_grow ? G_MAXINT : asked);
    if (settings.desired > present)
        asg_note_growth(ap, settings.desired);

    /* The bounds give way to the surge, and to members that are on their way out. */
    settings.min_size =
        CLAMP(settings.desired - ap->shrinking, 0, MIN(ap->own->min_size, ap->pp->size));
    settings.max_size = MAX(ap->own->max_size, MAX(settings.desired, asked));
    return asg_update(&ap->scope.aws, group, &settings);
}

verdict asg_end_member(asg_pass *ap, const asg_member *member, bool shrink)
{
    const aws_access *aws = &ap->scope.aws;
    const asg_group *group = ap->group;
    if (member->state == MEMBER_ENDING || group->status != NULL)
        return verdict_settled();
    if (member->state == MEMBER_HELD_AT_END)
        return asg_release(aws, group, &drain_hook, member);

    /* The group launches a replacement as soon as it lets go of an instance, though a hook keeps
     * that one running. So EC2 is told first, if the policy allows it. */
    if (!shrink || member->state == MEMBER_ASIDE) {
        verdict stopped = ec2_terminate(aws, member->provider_id);
        bool is_over = is_settled(stopped) || stopped.state == VERDICT_FAILED;
        return is_over ? asg_terminate(aws, group, member, false) : stopped;
    }
    if (ap->pp->group.capacity > group->settings.desired)
        return aws_under_way(ap->p, "raising the group's capacity");
    if (group->settings.desired - ++ap->shrinking < group->settings.min_size)
        return aws_under_way(ap->p, "lowering the group's minimum");
    meta_set_annotation(&ap->own->meta, ANNOTATION_AWS_GROWTH, NULL);
    pass_checkpoint(ap->p);
    return asg_terminate(aws, group, member, true);
}

verdict asg_check_launches(const asg_pass *ap)
{
    const char *failure = NULL;
    if (ap->group != NULL && ap->group->active < ap->group->settings.desired &&
        !is_suspended(ap, "Launch"))
        asg_launch_failure(&ap->scope.aws, ap->group, &failure);
    if (failure == NULL)
        return verdict_settled();
    return verdict_waiting(ap->p, "LaunchFailed", "AWS could not launch an instance: %s", failure);
}
