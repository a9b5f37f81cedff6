/* Keeps a pool's Auto Scaling group as its spec has it. */
#include "control/aws/ingredients.h"
#include "control/aws/pool.h"

/* Both go on when they time out, so that a group works without drover. The first times out soon for
 * that reason; the second late, so that a rollout that nobody watches is at least a slow one. */
const aws_hook drain_hook = {AWS_DRAIN_HOOK, AWS_TERMINATING, "CONTINUE", 300};
const aws_hook ready_hook = {AWS_READY_HOOK, AWS_LAUNCHING, "CONTINUE", 3600};

verdict pool_choose_size(pool_pass *pp)
{
    const aws_machine_pool *own = pp->own;
    int replicas = int_or(pp->pool->replicas, 1);
    int present = pp->group != NULL ? pp->group->settings.desired : replicas;
    if (pool_is_sized_externally(pp->pool)) {
        pp->size = CLAMP(present, own->min_size, own->max_size);
        if (pp->group != NULL)
            pool_follow_size(pp->p, pp->pool, present);
        return verdict_settled();
    }
    if (replicas < own->min_size || replicas > own->max_size) {
        pp->size = present;
        return verdict_failed(pp->p, "ReplicasOutOfBounds",
                              "MachinePool %s wants %d replicas, but minSize is %d and maxSize %d",
                              pp->pool->meta.name, replicas, own->min_size, own->max_size);
    }
    pp->size = replicas;
    pp->may_shrink = true;
    return verdict_settled();
}

bool pool_is_launching(const pool_pass *pp)
{
    each_member(each, pp) {
        if (is_launching(each))
            return true;
    }
    return false;
}

static aws_hook *wanted_hooks(const pool_pass *pp, bool gates_launches, size_t *count)
{
    aws_hook *hooks = arena_array(pass_arena(pp->p), aws_hook, json_array_size(pp->own->hooks) + 2);
    *count = 0;
    hooks[(*count)++] = drain_hook;
    if (gates_launches)
        hooks[(*count)++] = ready_hook;
    tree_each(entry, pp->own->hooks)
        hooks[(*count)++] = aws_hook_of(entry);
    return hooks;
}

verdict pool_keep_processes(pool_pass *pp)
{
    json_auto_t *wanted = aws_pool_suspended_processes(pp->own);
    tree_each(process, pool_halted_processes(pp)) {
        if (!tree_contains(wanted, json_string_value(process)))
            json_array_append(wanted, process);
    }
    verdict state = asg_suspend_only(&pp->scope.aws, pp->group, wanted);
    pp->cannot_suspend = state.state == VERDICT_FAILED;
    return state;
}

verdict pool_keep_hooks(pool_pass *pp)
{
    verdict state = asg_list_hooks(&pp->scope.aws, pp->group, &pp->hooks);
    if (!is_settled(state))
        return state;

    /* Removing a hook abandons the launches that wait on it, also those that reads do not show. */
    bool may_launch =
        pool_is_launching(pp) || meta_annotation(&pp->own->meta, ANNOTATION_AWS_GROWTH) != NULL;
    bool gates = pool_is_rolling(pp) || (tree_contains(pp->hooks, AWS_READY_HOOK) && may_launch);
    size_t count = 0;
    const aws_hook *hooks = wanted_hooks(pp, gates, &count);
    return asg_keep_hooks(&pp->scope.aws, pp->group, hooks, count);
}

/* All but the sizes. What cannot be resolved is left as it is in `settings`. */
static verdict apply_spec(const pool_pass *pp, asg_settings *settings)
{
    const aws_machine_pool *own = pp->own;
    settings->cooldown = aws_pool_seconds(own->cooldown);
    settings->warmup = aws_pool_seconds(own->warmup);
    settings->rebalance = own->rebalance;
    if (pp->template != NULL) {
        settings->template_id = pp->template->id;
        settings->template_version = "$Latest";
        settings->instance_types = arena_tree(pass_arena(pp->p), aws_pool_instance_types(own));
        settings->distribution = own->distribution;
        settings->is_mixed =
            json_array_size(settings->instance_types) > 0 || own->distribution.given != NULL;
    }
    json_t *subnets = NULL;
    verdict state = resolve_pool_subnets(&pp->scope, own, pp->pool->failure_domains, &subnets);
    if (is_settled(state))
        settings->subnets = subnets;
    return state;
}

/* Until reads show a growth, a capacity that looks like a smaller growth may be a cut, for which
 * the group would choose what to end. So each is noted before it is asked for. */
static void note_growth(const pool_pass *pp, int capacity)
{
    json_auto_t *note =
        json_pack("{siss}", "capacity", capacity, "at", instant_format(pass_now(pp->p)).text);
    memo_write(&pp->own->meta, ANNOTATION_AWS_GROWTH, note);
    pass_checkpoint(pp->p);
}

/* The capacity that was asked for and may not show yet, or 0. */
static int unseen_growth(const pool_pass *pp, int counted)
{
    const json_t *note = memo_read(pass_arena(pp->p), &pp->own->meta, ANNOTATION_AWS_GROWTH);
    int capacity = (int)tree_int(note, "capacity", 0);
    if (capacity > counted &&
        !pass_reached(pp->p, instant_parse(tree_string(note, "at")) + AWS_READS_LAG))
        return capacity;
    meta_set_annotation(&pp->own->meta, ANNOTATION_AWS_GROWTH, NULL);
    return 0;
}

verdict pool_create_group(const pool_pass *pp)
{
    const aws_machine_pool *own = pp->own;
    asg_settings settings = {own->min_size, own->max_size, pp->size};
    verdict state = apply_spec(pp, &settings);
    if (!is_settled(state))
        return state;

    /* A group cannot be made with its launches suspended, so it starts empty and grows after. */
    json_auto_t *suspended = aws_pool_suspended_processes(own);
    if (tree_contains(suspended, "Launch"))
        settings.min_size = settings.desired = 0;

    size_t count = 0;
    const aws_hook *hooks = wanted_hooks(pp, false, &count);
    if (settings.desired > unseen_growth(pp, 0))
        note_growth(pp, settings.desired);
    pass_checkpoint(pp->p);
    state = asg_create(&pp->scope.aws, own->meta.name, &settings,
                       scope_tags(&pp->scope, own->tags, own->meta.name), hooks, count);
    return either(state, aws_under_way(pp->p, "CreateAutoScalingGroup"));
}

/* Drained instances that may still run. The group does not count those that it has let go of, and
 * reads may not show yet which those are, so a growth must leave room for them all. */
static int count_lingering(const pool_pass *pp)
{
    int lingering = 0;
    each_member(each, pp)
        lingering += each->instance->state != MEMBER_ENDING && member_is_drained(pp, each);
    return is_suspended(pp, "Terminate") ? 0 : lingering;
}

/* Lowering the capacity would let the group choose what to end, so it falls only as drained
 * instances are ended, or as far as there are no instances. The bounds make room for that. */
static void apply_sizes(const pool_pass *pp, asg_settings *settings)
{
    const aws_machine_pool *own = pp->own;
    int counted = 0;
    each_member(each, pp)
        counted += each->is_counted;
    int floor =
        pp->may_shrink && !is_suspended(pp, "Terminate") ? MIN(settings->desired, counted) : 0;
    int ceiling = MAX(settings->desired, pp->size - count_lingering(pp));
    int wanted = CLAMP(pp->size, floor, ceiling);
    int growth = pp->may_shrink ? unseen_growth(pp, counted) : 0;
    if (pp->may_shrink && wanted > MAX(settings->desired, growth))
        note_growth(pp, wanted);
    if (wanted >= growth)
        settings->desired = wanted;
    settings->min_size = MIN(own->min_size, MIN(pp->size, wanted));
    settings->max_size = MAX(own->max_size, MAX(settings->desired, growth));
}

verdict pool_keep_group(const pool_pass *pp)
{
    const aws_access *aws = &pp->scope.aws;
    const aws_machine_pool *own = pp->own;
    arena *memory = pass_arena(pp->p);
    asg_settings settings = pp->group->settings;
    apply_sizes(pp, &settings);
    if (own->meta.deleting)
        return asg_update(aws, pp->group, &settings);

    verdict resolved = apply_spec(pp, &settings);
    verdict updated = asg_update(aws, pp->group, &settings);
    verdict tagged = asg_retag(aws, pp->group,
                               tags_compare(memory, pp->group->tags,
                                            scope_tags(&pp->scope, own->tags, own->meta.name),
                                            memo_read(memory, &own->meta, ANNOTATION_AWS_TAGS)));
    return either(either(resolved, updated), tagged);
}
