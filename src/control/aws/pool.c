/* AWSMachinePool: an Auto Scaling group and its launch template. */
#include "control/aws/pool.h"

#include "api/names.h"
#include "control/aws/controllers.h"

static verdict find_group(pool_pass *pp, claim *found)
{
    verdict state = asg_find(&pp->scope.aws, pp->own->meta.name, &pp->group);
    if (pp->group != NULL)
        *found = scope_claim(&pp->scope, pp->group->tags, pp->own->meta.name);
    return state;
}

/* Each step goes on whatever became of the others, so that a template that AWS refuses stops no
 * drain. Releasing comes before resizing, which has to know what it could not do. */
static verdict tend(pool_pass *pp, verdict template, verdict size)
{
    pass *p = pp->p;
    object_meta *meta = &pp->own->meta;
    pp->own->provider_id = pp->group->arn;
    pp->own->ready = true;
    pool_track_members(pp);

    verdict hooks = pool_keep_hooks(pp), processes = pool_keep_processes(pp);
    pool_retire_surplus(pp);
    verdict rollout = pool_keep_rolling(pp);
    verdict leaving = pool_release_members(pp);
    verdict group = either(either(size, pool_keep_group(pp)), either(processes, hooks));
    verdict capacity = pool_await_capacity(pp);
    if (!is_settled(leaving) || !is_settled(capacity))
        asg_watch(&pp->scope.aws, meta->name);

    bool launches_fail = g_strcmp0(capacity.reason, "LaunchFailed") == 0;
    scope_report(p, meta, "ASGReady", group);
    scope_report(p, meta, "InstancesReady", either(capacity, leaving));
    scope_report(p, meta, "InstancesUpToDate", rollout);
    verdict health = either(either(template, group), launches_fail ? capacity : verdict_settled());
    scope_report(p, meta, "Ready", health);

    if (rollout.state == VERDICT_FAILED && health.state != VERDICT_FAILED && !launches_fail)
        return rollout;
    return either(health, either(leaving, either(rollout, capacity)));
}

static verdict refuse(pool_pass *pp, verdict why)
{
    scope_report(pp->p, &pp->own->meta, "ASGReady", why);
    scope_report(pp->p, &pp->own->meta, "Ready", why);
    return why;
}

static verdict advance(pool_pass *pp, const pool_context *context)
{
    pass *p = pp->p;
    object_meta *meta = &pp->own->meta;
    claim found = CLAIM_OURS;
    verdict state = pool_awaits_owners(p, context);
    if (is_settled(state))
        state = scope_open(p, meta, cluster_named(p, context->cluster_name), &pp->scope);
    if (is_settled(state))
        state = find_group(pp, &found);
    if (is_settled(state))
        state = pp->group == NULL
                    ? state
                    : scope_admit(&pp->scope, pp->group->tags, meta->name,
                                  arena_printf(pass_arena(p), "Auto Scaling group %s", meta->name),
                                  meta);
    if (!is_settled(state))
        return refuse(pp, state);

    scope_commit(&pp->scope, FINALIZER_AWS_POOL);
    pp->own->machine_kind = aws_machine_kind.name;
    pp->own->group_status = pp->group != NULL ? pp->group->status : NULL;
    verdict template = pool_keep_template(pp), size = pool_choose_size(pp);
    scope_report(p, meta, "LaunchTemplateReady", template);

    if (pp->group == NULL) {
        pp->own->provider_id = NULL;
        state = either(template, size);
        return refuse(pp, is_settled(state) ? pool_create_group(pp) : state);
    }
    if (pp->group->status != NULL)
        return refuse(pp, verdict_waiting(p, "ASGDeletionInProgress",
                                          "somebody is deleting the group; it will be made anew"));
    return tend(pp, template, size);
}

static verdict remove_group(pool_pass *pp)
{
    const aws_access *aws = &pp->scope.aws;
    verdict going = verdict_waiting(pp->p, "ASGDeletionInProgress", "the group is being deleted");
    asg_watch(aws, pp->group->name);
    pp->own->group_status = pp->group->status;
    pp->own->provider_id = pp->group->arn;
    pp->may_shrink = true;
    pool_track_members(pp);

    bool all_drained = true;
    each_member(each, pp) {
        pool_retire(pp, each);
        all_drained &= is_settled(member_await_drain(pp, each));
    }
    if (pp->group->status != NULL)
        return going;
    if (all_drained)
        return either(asg_delete(aws, pp->group), going);

    /* Meanwhile each instance ends as soon as it is empty, and none is launched in its place. */
    verdict leaving = pool_release_members(pp);
    return either(leaving, either(pool_keep_group(pp), going));
}

static verdict remove_template(pool_pass *pp)
{
    const launch_template *template = NULL;
    verdict state = template_find(&pp->scope.aws, pool_template_name(pp), &template);
    if (template == NULL)
        return state;
    claim found = scope_claim(&pp->scope, template->tags, pp->own->meta.name);
    bool was_used =
        g_strcmp0(template->id, pp->own->template_id) == 0 || pp->own->provider_id != NULL;
    return found == CLAIM_OURS || (found == CLAIM_OPEN && was_used)
               ? template_delete(&pp->scope.aws, template)
               : state;
}

static verdict retire(pool_pass *pp, const pool_context *context)
{
    pass *p = pp->p;
    aws_machine_pool *own = pp->own;
    claim found = CLAIM_OURS;
    verdict state = scope_open(p, &own->meta, cluster_named(p, context->cluster_name), &pp->scope);
    if (is_settled(state))
        state = find_group(pp, &found);
    if (!is_settled(state))
        return state;

    if (pp->group != NULL) {
        bool is_ours = found == CLAIM_OURS ||
                       (found == CLAIM_OPEN && g_strcmp0(pp->group->arn, own->provider_id) == 0);
        if (!is_ours)
            return verdict_settled();
        meta_set_annotation(&own->meta, ANNOTATION_AWS_TEMPLATE, pool_template_name(pp));
        pass_checkpoint(p);
        return remove_group(pp);
    }
    /* A new group can be missing from a read, also after another has shown it. */
    condition ready = condition_get(&own->meta, CONDITIONS_OLD_FORM, "ASGReady");
    instant made_by = own->provider_id != NULL && ready.since != 0
                          ? MIN(ready.since, own->meta.deleted)
                          : own->meta.deleted;
    bool may_be_unseen =
        own->group_status == NULL && meta_annotation(&own->meta, ANNOTATION_AWS_TEMPLATE) != NULL;
    if (may_be_unseen && !pass_reached(p, made_by + AWS_READS_LAG)) {
        asg_watch(&pp->scope.aws, own->meta.name);
        template_watch(&pp->scope.aws, pool_template_name(pp));
        return verdict_waiting(p, "ASGDeletionInProgress", "making sure that no group was made");
    }
    pool_track_members(pp);
    return remove_template(pp);
}

/* Other controllers take these as final, so they are only for what the user must change. */
static void report_failure(aws_machine_pool *own, verdict state)
{
    bool is_refused =
        state.state == VERDICT_FAILED && (g_str_has_prefix(state.reason, "OwnedByAnother") ||
                                          g_str_equal(state.reason, "InvalidConfiguration"));
    own->failure_reason = is_refused ? "InvalidConfiguration" : NULL;
    own->failure_message = is_refused ? state.message : NULL;
}

static verdict reconcile(pass *p, void *record)
{
    aws_machine_pool *own = record;
    pool_context context = pool_context_of(p, &own->meta);
    pool_pass pp = {p, own, context.pool};
    if (context.paused)
        return verdict_paused(p);
    if (!own->meta.deleting) {
        verdict state = advance(&pp, &context);
        report_failure(own, state);
        return state;
    }
    if (!meta_has_finalizer(&own->meta, FINALIZER_AWS_POOL))
        return verdict_settled();

    verdict state = retire(&pp, &context);
    if (is_settled(state))
        meta_remove_finalizer(&own->meta, FINALIZER_AWS_POOL);
    return is_settled(state) ? state : refuse(&pp, state);
}

const controller aws_pool_controller = {
    .name = "awsmachinepool",
    .kind = &aws_machine_pool_kind,
    .reconcile = reconcile,
    .account = &aws_account,
};
