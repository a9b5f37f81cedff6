/* AWSMachinePool: the pool driver for an Auto Scaling group and its launch template. */
#include "providers/aws/controllers/pool.h"

#include "api/kubernetes/node.h"
#include "api/names.h"
#include "engine/workload.h"
#include "providers/aws/api/machine.h"
#include "providers/aws/controllers/controllers.h"

enum {
    LONGEST_NAME_PREFIX = 40
};

static const instance_state instance_states[] = {
    [MEMBER_STARTING] = INSTANCE_ACTIVE,   [MEMBER_HELD_AT_START] = INSTANCE_ACTIVE,
    [MEMBER_IN_SERVICE] = INSTANCE_ACTIVE, [MEMBER_ASIDE] = INSTANCE_STANDBY,
    [MEMBER_HELD_AT_END] = INSTANCE_HELD,  [MEMBER_ENDING] = INSTANCE_ENDING,
};

static const summary *object_of(const asg_pass *ap, const asg_member *instance)
{
    summary_list objects = pass_scan_key(ap->p, &aws_machine_kind, instance->id);
    list_each(each, objects) {
        if (json_object_get(each->labels, LABEL_POOL) != NULL)
            return each;
    }
    return NULL;
}

static void describe_group(const asg_pass *ap)
{
    const asg_group *group = ap->group;
    pool_member *members = arena_array(pass_arena(ap->p), pool_member, group->member_count);
    for (size_t i = 0; i < group->member_count; i++) {
        const asg_member *instance = &group->members[i];
        members[i] = (pool_member){.instance = instance,
                                   .id = instance->id,
                                   .provider_id = instance->provider_id,
                                   .zone = instance->zone,
                                   .state = instance_states[instance->state],
                                   .object = object_of(ap, instance),
                                   .protected = instance->is_protected};
    }
    ap->pp->group = (pool_group){.exists = true,
                                 .is_deleting = group->status != NULL,
                                 .capacity = asg_capacity(ap),
                                 .members = members,
                                 .member_count = group->member_count};
    ap->own->provider_id = group->arn;
    ap->own->group_status = group->status;
    ap->own->ready = true;
}

static verdict admit_group(asg_pass *ap)
{
    const object_meta *meta = &ap->own->meta;
    const char *resource = arena_printf(pass_arena(ap->p), "Auto Scaling group %s", meta->name);
    verdict state = scope_admit(&ap->scope, ap->group->tags, meta->name, resource, meta);
    claim found = scope_claim(&ap->scope, ap->group->tags, meta->name);
    bool is_recorded = g_strcmp0(ap->group->arn, ap->own->provider_id) == 0;
    if (!is_settled(state) || found == CLAIM_OURS || (found == CLAIM_OPEN && is_recorded))
        return state;
    if (meta->deleting)
        return verdict_failed(ap->p, "OwnedByAnother", "%s was never taken over", resource);
    return asks_to_adopt(meta) ? state : asg_check_group_unchanged(ap);
}

static verdict observe(pool_pass *pp)
{
    asg_pass *ap = pp->cloud;
    *ap = (asg_pass){.p = pp->p, .pp = pp, .own = (aws_machine_pool *)pp->own};
    verdict state =
        scope_open(pp->p, pp->own, cluster_named(pp->p, pp->context.cluster_name), &ap->scope);
    if (is_settled(state))
        state = asg_find(&ap->scope.aws, pp->own->name, &ap->group);
    if (!is_settled(state))
        return state;

    if (ap->group != NULL && !is_settled(state = admit_group(ap))) {
        ap->group = NULL;
        pp->group.is_foreign = pp->own->deleting;
        return pp->own->deleting ? verdict_settled() : state;
    }
    if (ap->group != NULL) {
        ap->scope.is_account_confirmed = true;
        describe_group(ap);
    } else if (ap->own->provider_id != NULL && meta_has_finalizer(pp->own, FINALIZER_AWS_POOL) &&
               !ap->scope.is_account_confirmed &&
               !aws_arn_is_in(ap->own->provider_id, ap->scope.account)) {
        return verdict_failed(pp->p, "WrongCloudAccount", "account %s does not have its group, %s",
                              ap->scope.account, ap->own->provider_id);
    }
    if (!pp->own->deleting)
        scope_commit(&ap->scope, FINALIZER_AWS_POOL);
    ap->is_observed = true;
    return state;
}

static object_meta *new_object(pool_pass *pp, const pool_member *member)
{
    const asg_member *instance = member->instance;
    g_autofree char *prefix = g_strndup(pp->own->name, LONGEST_NAME_PREFIX);
    const char *name =
        arena_printf(pass_arena(pp->p), "%s-%s", g_strdelimit(prefix, ".", '-'), instance->id);
    aws_machine *made = object_new(pass_arena(pp->p), &aws_machine_kind, pp->own->namespace, name);
    made->provider_id = instance->provider_id;
    made->instance_id = instance->id;
    made->instance.type = given_or(instance->type, "unknown");
    meta_add_finalizer(&made->meta, FINALIZER_AWS_MACHINE);
    return &made->meta;
}

static bool is_gone(pool_pass *pp, const summary *object)
{
    return object->deleting || pp->own->deleting ||
           pass_reached(pp->p, object->created + AWS_READS_LAG);
}

static void set_limits(const asg_pass *ap)
{
    pool_pass *pp = ap->pp;
    const aws_machine_pool *own = ap->own;
    json_auto_t *suspended = aws_pool_suspended_processes(own);
    pp->surge = aws_pool_surge(own, pp->size);
    pp->unavailable = aws_pool_unavailable(own, pp->size);
    pp->delays = (rollout_delays){
        .launch = aws_pool_hook_time(own, AWS_LAUNCHING),
        .warmup = SECONDS(int_or(own->refresh.warmup, aws_pool_seconds(own->warmup))),
        .end = aws_pool_hook_time(own, AWS_TERMINATING),
    };
    pp->keeps_members = tree_contains(suspended, "Terminate");
    if (own->refresh.disabled || pp->keeps_members || tree_contains(suspended, "Launch") ||
        tree_contains(suspended, "InstanceRefresh"))
        pp->mode = ROLLOUT_ON_DELETE;
}

static verdict resolve(pool_pass *pp, pool_revision *target)
{
    asg_pass *ap = pp->cloud;
    verdict size = asg_resolve_size(ap);
    set_limits(ap);
    ap->template_state = asg_resolve_revision(ap, target);
    asg_resolve_settings(ap);
    ap->group_state = size;
    if (ap->group != NULL) {
        verdict placement = asg_resolve_placement(ap);
        pp->group.busy = either(asg_await_rest(ap), placement);
    }
    return either(ap->template_state, size);
}

/* Each step goes on whatever became of the others, so that what AWS refuses stops nothing else. */
static verdict ensure(pool_pass *pp, const pool_revision *revision, int capacity)
{
    asg_pass *ap = pp->cloud;
    if (pp->group.is_deleting)
        return ap->group_state =
                   verdict_waiting(pp->p, "ASGDeletionInProgress",
                                   "somebody is deleting the group; it will be made anew");
    if (pp->own->deleting)
        return ap->group != NULL ? asg_ensure_capacity(ap, capacity, false) : verdict_settled();
    verdict template = revision != NULL ? asg_ensure_template(ap, revision) : verdict_settled();
    verdict group = template;
    if (ap->group != NULL) {
        bool may_grow = revision == NULL || g_strcmp0(pp->group.revision, revision->id) == 0;
        group = asg_ensure_settings(ap);
        group =
            either(group, asg_ensure_capacity(ap, capacity, may_grow && !asg_awaits_placement(ap)));
    } else if (revision != NULL && is_settled(template)) {
        group = asg_create_group(ap, capacity);
    }
    if (revision != NULL && is_settled(template))
        group = either(group, asg_ensure_tags(ap));
    ap->template_state = either(ap->template_state, template);
    ap->group_state = either(ap->group_state, group);
    return either(either(template, group), asg_check_launches(ap));
}

static verdict hold(pool_pass *pp, const pool_member *member)
{
    const asg_pass *ap = pp->cloud;
    return asg_hold(&ap->scope.aws, ap->group, &drain_hook, member->id);
}

static verdict end(pool_pass *pp, const pool_member *member, bool shrink)
{
    return asg_end_member(pp->cloud, member->instance, shrink);
}

/* A new group can be missing from a read, also after another read has shown it. */
static bool may_be_unseen(const asg_pass *ap)
{
    const aws_machine_pool *own = ap->own;
    condition ready = condition_get(&own->meta, CONDITIONS_OLD_FORM, "ASGReady");
    instant made_by = own->provider_id != NULL && ready.since != 0
                          ? MIN(ready.since, own->meta.deleted)
                          : own->meta.deleted;
    return own->group_status == NULL &&
           meta_annotation(&own->meta, ANNOTATION_AWS_TEMPLATE) != NULL &&
           !pass_reached(ap->p, made_by + AWS_READS_LAG);
}

static verdict destroy(pool_pass *pp)
{
    const asg_pass *ap = pp->cloud;
    const aws_access *aws = &ap->scope.aws;
    if (ap->group != NULL) {
        meta_set_annotation(pp->own, ANNOTATION_AWS_TEMPLATE, asg_template_name(ap));
        pass_checkpoint(pp->p);
        return either(
            pp->group.is_deleting ? verdict_settled() : asg_delete(aws, ap->group),
            verdict_waiting(pp->p, "ASGDeletionInProgress", "the group is being deleted"));
    }
    if (!may_be_unseen(ap))
        return asg_remove_template(ap);
    asg_watch(aws, pp->own->name);
    template_watch(aws, asg_template_name(ap));
    return verdict_waiting(pp->p, "ASGDeletionInProgress", "making sure that no group was made");
}

/* The Node's summary has the version, and opening each Machine of a large pool would be slow. */
static json_t *instances_of(const pool_pass *pp)
{
    pass *p = pp->p;
    workload *nodes = pass_workload(p, pp->context.cluster_name).cluster;
    json_t *instances = arena_tree(pass_arena(p), json_array());
    pool_each_member(each, pp) {
        const char *version = NULL;
        if (traits_of(each)->has_node && nodes == NULL)
            version = ((const machine *)pass_open(p, each->machine))->spec.version;
        summary_list found =
            nodes != NULL ? workload_nodes_with_id(p, nodes, each->provider_id) : (summary_list){0};
        if (found.count > 0 && traits_of(each)->has_node)
            version = ((const node_traits *)found.items[0]->traits)->kubelet_version;
        json_array_append_new(instances, aws_pool_instance(each->id, version));
    }
    return instances;
}

static verdict up_to_date(const pool_pass *pp)
{
    int outdated = pp->decision.counts.to_replace;
    if (outdated == 0)
        return pp->is_decided ? verdict_settled() : aws_under_way(pp->p, "reading the group");
    return either(either(pp->group.busy, pp->rolled),
                  verdict_waiting(pp->p, "RefreshDisabled",
                                  "%d instances are outdated, and the spec turns replacements off",
                                  outdated));
}

static void report_status(pool_pass *pp, verdict state)
{
    pass *p = pp->p;
    const asg_pass *ap = pp->cloud;
    aws_machine_pool *own = (aws_machine_pool *)pp->own;

    /* Other controllers take these as final, so they are only for what the user must change. */
    bool is_refused =
        state.state == VERDICT_FAILED && (g_str_has_prefix(state.reason, "OwnedByAnother") ||
                                          g_str_equal(state.reason, "InvalidConfiguration"));
    own->failure_reason = is_refused ? "InvalidConfiguration" : NULL;
    own->failure_message = is_refused ? state.message : NULL;
    if (ap->is_observed) {
        own->machine_kind = aws_machine_kind.name;
        own->provider_ids = pp->provider_ids;
        own->replicas = (int)json_array_size(pp->provider_ids);
        own->instances = pp->group.member_count > 0 ? instances_of(pp) : NULL;
    }
    if (ap->group != NULL && !is_settled(state) && state.cause == CAUSE_OTHER)
        asg_watch(&ap->scope.aws, own->meta.name);

    if (ap->is_observed && !own->meta.deleting)
        scope_report(p, pp->own, "LaunchTemplateReady", ap->template_state);
    if (ap->group == NULL || own->meta.deleting) {
        scope_report(p, pp->own, "ASGReady", state);
        scope_report(p, pp->own, "Ready", state);
        return;
    }
    verdict launches = asg_check_launches(ap), size = verdict_settled();
    if (ap->group->active < pp->size && !is_suspended(ap, "Launch"))
        size =
            verdict_waiting(p, "Scaling", "it has %d of %d instances", ap->group->active, pp->size);
    scope_report(p, pp->own, "ASGReady", ap->group_state);
    scope_report(p, pp->own, "InstancesReady", either(launches, either(size, pp->ended)));
    scope_report(p, pp->own, "InstancesUpToDate", up_to_date(pp));
    scope_report(p, pp->own, "Ready",
                 either(either(ap->template_state, ap->group_state), launches));
}

static const pool_driver driver = {
    .context_size = sizeof(asg_pass),
    .finalizer = FINALIZER_AWS_POOL,
    .instance_kind = &aws_machine_kind,
    .observe = observe,
    .new_object = new_object,
    .is_gone = is_gone,
    .resolve = resolve,
    .ensure = ensure,
    .hold = hold,
    .end = end,
    .destroy = destroy,
    .report = report_status,
};

static verdict reconcile(pass *p, void *record)
{
    return pool_reconcile(p, record, &driver);
}

const controller aws_pool_controller = {
    .name = "awsmachinepool",
    .kind = &aws_machine_pool_kind,
    .reconcile = reconcile,
    .account = &aws_account,
};
