/* AWSMachine: one EC2 instance, of its own or of a pool's group. */
#include "providers/aws/controllers/machine.h"

#include <string.h>

#include "api/names.h"
#include "controllers/gate.h"
#include "providers/aws/controllers/controllers.h"
#include "providers/aws/controllers/ingredients.h"

#define GIVE_UP_LOOKING_AFTER MINUTES(10)

static const char *instance_id_of(const aws_machine *own)
{
    return is_given(own->provider_id) ? aws_instance_id_of(own->provider_id) : NULL;
}

static bool has_reported(const aws_machine *own, const char *id)
{
    return own->state != NULL && g_strcmp0(own->instance_id, id) == 0;
}

static verdict report_gone(const aws_machine_pass *mp, verdict why)
{
    condition gone = {.type = CONDITION_INSTANCE_GONE,
                      .status = TRUTH_TRUE,
                      .reason = why.reason,
                      .message = why.message};
    condition_set(&mp->own->meta, CONDITIONS_OLD_FORM, gone, pass_now(mp->p));
    return why;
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
        return report_gone(mp,
                           verdict_waiting(p, "InstanceTerminated", "%s", own->failure_message));
    }
    if (g_strcmp0(instance->state, "pending") != 0)
        return verdict_waiting(p, "InstanceStopped", "instance %s is stopped", instance->id);
    ec2_watch(&mp->scope.aws, instance->id);
    return verdict_waiting(p, "InstanceNotReady", "instance %s is starting", instance->id);
}

/* EC2 forgets an instance an hour after its end, and may not show a new one yet. */
static verdict report_missing(const aws_machine_pass *mp, const char *id)
{
    pass *p = mp->p;
    aws_machine *own = mp->own;
    condition last = condition_get(&own->meta, CONDITIONS_OLD_FORM, "InstanceReady");
    instant since = last.since != 0 ? last.since : pass_now(p);
    if (!instance_is_gone(&own->meta) && !pass_reached(p, since + GIVE_UP_LOOKING_AFTER)) {
        ec2_watch(&mp->scope.aws, id);
        return verdict_waiting(p, "InstanceNotReady", "EC2 does not show instance %s yet", id);
    }
    own->ready = false;
    verdict missing = verdict_waiting(p, "InstanceNotFound", "EC2 has no instance %s", id);
    return has_reported(own, id) && mp->scope.is_account_confirmed ? report_gone(mp, missing)
                                                                   : missing;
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

static bool is_named_by(pass *p, const aws_machine *own, const ec2_instance *instance)
{
    return tree_is(instance->tags, AWS_TAG_MACHINE, machine_tag_of(p, own));
}

/* Of two objects that name one instance, it belongs to a pool's, or else to the one that its tags
 * name, or else to the older. */
static bool has_better_claim(pass *p, const aws_machine *first, const aws_machine *second,
                             const ec2_instance *instance)
{
    if (meta_label(&first->meta, LABEL_POOL) != NULL)
        return true;
    if (is_named_by(p, first, instance) != is_named_by(p, second, instance))
        return is_named_by(p, first, instance);
    if (first->meta.created != second->meta.created)
        return first->meta.created < second->meta.created;
    return strcmp(first->meta.name, second->meta.name) < 0;
}

/* Settled if the instance is this object's to change and to end. Sets `is_open` if the object has
 * yet to take it over from whoever made it. */
static verdict check_claim(const aws_machine_pass *mp, const ec2_instance *instance, bool *is_open)
{
    pass *p = mp->p;
    const aws_machine *own = mp->own;
    summary_list rivals = pass_scan_key(p, &aws_machine_kind, instance->id);
    list_each(each, rivals) {
        const aws_machine *other =
            g_str_equal(each->name, own->meta.name) ? NULL : pass_open(p, each);
        if (other != NULL && other->provider_id != NULL &&
            has_better_claim(p, other, own, instance))
            return verdict_failed(p, "OwnedByAnother", "instance %s belongs to AWSMachine %s",
                                  instance->id, each->name);
    }
    *is_open = !has_reported(own, instance->id) && !is_named_by(p, own, instance) &&
               !asks_to_adopt(&own->meta) &&
               scope_claim(&mp->scope, instance->tags, NULL) == CLAIM_OPEN;
    return scope_admit(&mp->scope, instance->tags, NULL,
                       arena_printf(pass_arena(p), "instance %s", instance->id), &own->meta);
}

static verdict admit(const aws_machine_pass *mp, const ec2_instance *instance)
{
    const aws_machine *own = mp->own;
    bool is_open = false;
    json_t *groups = NULL;
    verdict state = check_claim(mp, instance, &is_open);
    if (is_settled(state) && is_open)
        state = resolve_security_groups(&mp->scope, &own->instance, own->group_overrides, &groups);
    if (!is_settled(state) || !is_open)
        return state;

    const char *resource = arena_printf(pass_arena(mp->p), "instance %s", instance->id);
    if (tags_differ(tags_compare(pass_arena(mp->p), instance->security_groups, groups, NULL)))
        return scope_refuse_change(&mp->scope, resource, "its security groups");
    if (!ec2_has_dns_records(instance, &own->instance))
        return scope_refuse_change(&mp->scope, resource, "its DNS records");
    return state;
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
    /* A Node that stops being Ready is the first sign that its instance has ended. */
    bool is_suspect = mp->owner->node_name != NULL &&
                      condition_status(&mp->owner->meta, "NodeReady") != TRUTH_TRUE;
    state = ec2_find(&mp->scope.aws, id, is_suspect ? POLL_GROUP : POLL_IDLE, &instance);
    if (instance == NULL)
        return without_instance(mp, is_settled(state) ? report_missing(mp, id) : state);
    if (!is_settled(state = admit(mp, instance)))
        return state;
    mp->scope.is_account_confirmed = true;
    scope_commit(&mp->scope, FINALIZER_AWS_MACHINE);
    return maintain(mp, instance);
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
        if (id != NULL && !mp->scope.is_account_confirmed)
            return verdict_waiting(
                p, "WrongCloudAccount",
                "account %s has no instance %s, and is not known to be the fleet's",
                mp->scope.account, id);
        return state;
    }
    bool is_open = false;
    if (!is_settled(check_claim(mp, instance, &is_open)) || is_open ||
        g_strcmp0(instance->state, "terminated") == 0)
        return state;

    own->provider_id = ec2_provider_id(p, instance->zone, instance->id);
    own->instance_id = instance->id;
    own->state = instance->state;
    verdict ending = verdict_waiting(p, "Deleting", "instance %s is ending", instance->id);
    if (ec2_has_ended(instance))
        return ending;
    state = gate_request(p, (gate_subject){.cluster_name = mp->cluster_name,
                                           .provider_id = own->provider_id,
                                           .machine = mp->owner,
                                           .object = &own->meta});
    return is_settled(state) ? either(ec2_terminate(&mp->scope.aws, own->provider_id), ending)
                             : state;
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
    mp.cluster_name =
        mp.owner != NULL ? mp.owner->spec.cluster_name : meta_label(meta, LABEL_CLUSTER);
    cluster_view cluster = cluster_named(p, mp.cluster_name);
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

const controller aws_machine_controller = {
    .name = "awsmachine",
    .kind = &aws_machine_kind,
    .reconcile = reconcile,
    .account = &aws_account,
};
