/* AWSMachine: one EC2 instance, of its own or of a pool's group. */
#include "control/aws/machine.h"

#include "api/names.h"
#include "control/aws/controllers.h"
#include "control/aws/ingredients.h"

#define GIVE_UP_LOOKING_AFTER MINUTES(10)

static const char *instance_id_of(const aws_machine *own)
{
    return is_given(own->provider_id) ? aws_instance_id_of(own->provider_id) : NULL;
}

static verdict report_instance(const aws_machine_pass *mp, const ec2_instance *instance)
{
    pass *p = mp->p;
    aws_machine *own = mp->own;
    own->provider_id = ec2_provider_id(p, instance->zone, instance->id);
    own->instance_id = instance->id;
    meta_set_annotation(&own->meta, ANNOTATION_FAILURE_DOMAIN, instance->zone);
    own->state = instance->state;
    own->interruptible = instance->is_spot;
    own->ready = g_strcmp0(instance->state, "running") == 0;
    if (json_array_size(instance->addresses) > 0)
        own->addresses = instance->addresses;
    if (own->ready)
        return verdict_settled();

    if (ec2_has_ended(instance)) {
        own->failure_reason = "UpdateError";
        own->failure_message =
            arena_printf(pass_arena(p), "instance %s has ended: %s", instance->id,
                         instance->state_reason ? instance->state_reason : "no cause is known");
        return verdict_waiting(p, "InstanceTerminated", "%s", own->failure_message);
    }
    if (g_strcmp0(instance->state, "pending") != 0)
        return verdict_waiting(p, "InstanceStopped", "instance %s is stopped", instance->id);
    ec2_watch(&mp->scope.aws, instance->id);
    return verdict_waiting(p, "InstanceNotReady", "instance %s is starting", instance->id);
}

/* Another is never launched: replacing the Machine is a health check's decision. */
static verdict report_missing(const aws_machine_pass *mp, const char *id)
{
    pass *p = mp->p;
    aws_machine *own = mp->own;
    condition last = condition_get(&own->meta, CONDITIONS_OLD_FORM, "InstanceReady");
    instant since = last.status == TRUTH_FALSE ? last.since : pass_now(p);
    if (!pass_reached(p, since + GIVE_UP_LOOKING_AFTER)) {
        ec2_watch(&mp->scope.aws, id);
        return verdict_waiting(p, "InstanceNotReady", "EC2 does not show instance %s yet", id);
    }
    own->ready = false;
    return verdict_waiting(p, "InstanceNotFound", "EC2 has no instance %s", id);
}

static verdict keep_tags(const aws_machine_pass *mp, const ec2_instance *instance)
{
    const aws_access *aws = &mp->scope.aws;
    arena *memory = pass_arena(mp->p);
    aws_machine *own = mp->own;
    json_t *applied = memo_read(memory, &own->meta, ANNOTATION_AWS_TAGS);
    tag_changes changes = tags_compare(memory, instance->tags, machine_tags(mp),
                                       instance_tags(mp->p, &own->instance, applied));
    if (tags_differ(changes)) {
        ec2_watch(aws, instance->id);
        return ec2_retag(aws, instance->parts, aws_topic(aws, "instance", instance->id), changes);
    }
    memo_write(&own->meta, ANNOTATION_AWS_TAGS, scope_extra_tags(&mp->scope, own->tags));
    return verdict_settled();
}

/* Groups that others have added stay. */
static verdict keep_security_groups(const aws_machine_pass *mp, const ec2_instance *instance)
{
    arena *memory = pass_arena(mp->p);
    aws_machine *own = mp->own;
    json_t *wanted = NULL;
    verdict state =
        resolve_security_groups(&mp->scope, &own->instance, own->group_overrides, &wanted);
    if (!is_settled(state))
        return state;
    tag_changes changes = tags_compare(memory, instance->security_groups, wanted,
                                       memo_read(memory, &own->meta, ANNOTATION_AWS_GROUPS));
    if (!tags_differ(changes))
        memo_write(&own->meta, ANNOTATION_AWS_GROUPS, wanted);
    json_t *groups = tags_changed(memory, instance->security_groups, changes);
    return ec2_set_security_groups(&mp->scope.aws, instance, groups);
}

static verdict maintain(const aws_machine_pass *mp, const ec2_instance *instance)
{
    verdict state = report_instance(mp, instance);
    bool has_booted = mp->owner->node_name != NULL || ec2_has_ended(instance);
    verdict upkeep = has_booted ? machine_discard_user_data(mp) : verdict_settled();
    if (mp->own->ready) {
        verdict groups = keep_security_groups(mp, instance);
        scope_report(mp->p, &mp->own->meta, "SecurityGroupsReady", groups);
        upkeep = either(upkeep, either(groups, keep_tags(mp, instance)));
        upkeep = either(upkeep, ec2_set_dns_records(&mp->scope.aws, instance, &mp->own->instance));
    }
    scope_report(mp->p, &mp->own->meta, "InstanceReady", state);
    return either(state, upkeep);
}

static verdict without_instance(const aws_machine_pass *mp, verdict why)
{
    /* A read that failed says nothing of an instance that was seen running. */
    if (!mp->own->ready || g_str_has_prefix(why.reason != NULL ? why.reason : "", "Instance"))
        scope_report(mp->p, &mp->own->meta, "InstanceReady", why);
    return why;
}

static verdict advance(aws_machine_pass *mp, cluster_view cluster)
{
    pass *p = mp->p;
    aws_machine *own = mp->own;
    if (mp->owner == NULL)
        return verdict_waiting(p, "WaitingForMachine", "no Machine refers to it");
    if (cluster.object != NULL && !cluster.traits->provisioned)
        return without_instance(mp, verdict_waiting(p, "WaitingForClusterInfrastructure",
                                                    "the cluster's infrastructure is not ready"));
    verdict state = scope_open(p, &own->meta, cluster, &mp->scope);
    if (!is_settled(state))
        return without_instance(mp, state);
    scope_commit(&mp->scope, FINALIZER_AWS_MACHINE);

    const char *id = instance_id_of(own);
    const ec2_instance *instance = NULL;
    if (id == NULL) {
        state = machine_provide(mp, &instance);
        if (instance == NULL)
            return without_instance(mp, state);
        if (scope_claim(&mp->scope, instance->tags, NULL) == CLAIM_OTHER_STORE)
            meta_set_annotation(&own->meta, ANNOTATION_ADOPT, "true");
        return without_instance(mp, report_instance(mp, instance));
    }
    state = ec2_find(&mp->scope.aws, id, POLL_IDLE, &instance);
    if (instance == NULL)
        return without_instance(mp, is_settled(state) ? report_missing(mp, id) : state);
    claim whose = scope_claim(&mp->scope, instance->tags, NULL);
    state =
        scope_admit(&mp->scope, whose, arena_printf(pass_arena(p), "instance %s", id), &own->meta);
    return is_settled(state) ? maintain(mp, instance) : state;
}

static verdict end_instance(const aws_machine_pass *mp)
{
    pass *p = mp->p;
    aws_machine *own = mp->own;
    const char *id = instance_id_of(own);
    const ec2_instance *instance = NULL;
    verdict state = id != NULL ? ec2_find(&mp->scope.aws, id, POLL_BUSY, &instance)
                               : machine_search(mp, &instance);
    if (!is_settled(state))
        return state;
    if (instance == NULL) {
        /* That one reply has shown it running does not mean that every read does yet. */
        bool may_run = (id != NULL || meta_annotation(&own->meta, ANNOTATION_AWS_LAUNCH) != NULL) &&
                       !ec2_has_ended(&(ec2_instance){.state = own->state});
        if (may_run && !pass_reached(p, own->meta.deleted + AWS_READS_LAG))
            return verdict_waiting(p, "Deleting", "making sure that it has no instance");
        return state;
    }
    claim whose = scope_claim(&mp->scope, instance->tags, NULL);
    if (whose == CLAIM_FOREIGN || (whose == CLAIM_OTHER_STORE && !asks_to_adopt(&own->meta)) ||
        g_strcmp0(instance->state, "terminated") == 0)
        return state;

    own->provider_id = ec2_provider_id(p, instance->zone, instance->id);
    own->state = instance->state;
    if (!ec2_has_ended(instance))
        state = ec2_terminate(&mp->scope.aws, instance->id);
    return either(state, verdict_waiting(p, "Deleting", "instance %s is ending", instance->id));
}

static verdict retire(aws_machine_pass *mp, cluster_view cluster)
{
    verdict state = scope_open(mp->p, &mp->own->meta, cluster, &mp->scope);
    if (!is_settled(state))
        return state;
    verdict data = machine_discard_user_data(mp);
    return either(end_instance(mp), data);
}

/* Its pool follows the instance from here on, so it is read only until it runs. */
static verdict advance_member(aws_machine_pass *mp, cluster_view cluster)
{
    const char *id = instance_id_of(mp->own);
    if (id == NULL || mp->own->ready || mp->own->failure_reason != NULL)
        return verdict_settled();
    const ec2_instance *instance = NULL;
    verdict state = scope_open(mp->p, &mp->own->meta, cluster, &mp->scope);
    if (is_settled(state))
        state = ec2_find(&mp->scope.aws, id, POLL_IDLE, &instance);
    if (is_settled(state))
        state = instance != NULL ? report_instance(mp, instance) : report_missing(mp, id);
    scope_report(mp->p, &mp->own->meta, "InstanceReady", state);
    scope_report(mp->p, &mp->own->meta, "Ready", state);
    return state;
}

static verdict retire_member(const aws_machine_pass *mp, const char *pool_name)
{
    const aws_machine_pool *pool = pass_get(mp->p, &aws_machine_pool_kind, pool_name);
    if (pool != NULL && tree_contains(pool->provider_ids, mp->own->provider_id))
        return verdict_waiting(mp->p, "Deleting", "its instance is still in the group");
    return verdict_settled();
}

static verdict reconcile(pass *p, void *record)
{
    aws_machine *own = record;
    object_meta *meta = &own->meta;
    aws_machine_pass mp = {p, own};
    const char *pool_name = meta_owner(meta, &aws_machine_pool_kind).name;
    bool is_member = pool_name != NULL || meta_label(meta, LABEL_POOL) != NULL;
    if (!is_member)
        mp.owner = pass_get(p, &machine_kind, meta_owner(meta, &machine_kind).name);
    cluster_view cluster = cluster_named(p, mp.owner != NULL ? mp.owner->spec.cluster_name
                                                             : meta_label(meta, LABEL_CLUSTER));
    if (cluster.traits->paused || meta_annotation(meta, ANNOTATION_PAUSED) != NULL)
        return verdict_paused(p);
    if (is_member && !meta->deleting)
        return advance_member(&mp, cluster);
    if (meta->deleting && !meta_has_finalizer(meta, FINALIZER_AWS_MACHINE))
        return verdict_settled();

    verdict state = !meta->deleting     ? advance(&mp, cluster)
                    : pool_name != NULL ? retire_member(&mp, pool_name)
                                        : retire(&mp, cluster);
    if (meta->deleting && is_settled(state)) {
        meta_remove_finalizer(meta, FINALIZER_AWS_MACHINE);
        return state;
    }
    /* Health checks and rollouts go by Ready, which trouble with AWS's API must not make false. */
    bool is_up =
        !meta->deleting && own->ready && condition_status(meta, "InstanceReady") == TRUTH_TRUE;
    scope_report(p, meta, "Ready", is_up ? verdict_settled() : state);
    return state;
}

const controller aws_machine_controller = {"awsmachine", &aws_machine_kind, reconcile};
