/* AWSMachine: one EC2 instance, of its own or of a pool's group. */
#include "providers/aws/controllers/machine.h"

#include <string.h>

#include "api/instance_facts.h"
#include "api/names.h"
#include "cloud/machine.h"
#include "controllers/adoption.h"
#include "controllers/gate.h"
#include "controllers/orphan.h"
#include "providers/aws/api/machine_pool.h"
#include "providers/aws/controllers/controllers.h"
#include "providers/aws/controllers/resolved_references.h"

#define GIVE_UP_LOOKING_AFTER MINUTES(10)

static bool has_reported(const aws_machine *obj, const char *id)
{
    return obj->state != NULL && g_strcmp0(obj->instance_id, id) == 0;
}

static reconcile_result report_instance(const aws_machine_scope *self, const ec2_instance *instance)
{
    reconcile_context *ctx = self->ctx;
    aws_machine *obj = self->obj;
    obj->provider_id = ec2_provider_id(ctx, instance->zone, instance->id);
    obj->instance_id = instance->id;
    meta_set_annotation(&obj->meta, ANNOTATION_FAILURE_DOMAIN, instance->zone);
    obj->state = instance->state;
    instance_facts_write(&obj->meta, (instance_facts){.zone = instance->zone,
                                                      .type = instance->type,
                                                      .image = instance->image_id,
                                                      .is_spot = instance->is_spot});
    obj->interruptible = instance->is_spot;
    obj->ready = g_strcmp0(instance->state, "running") == 0;
    if (json_array_size(instance->addresses) > 0)
        obj->addresses = instance->addresses;
    if (obj->ready)
        return result_settled();

    if (ec2_has_ended(instance)) {
        obj->failure_reason = "UpdateError";
        obj->failure_message =
            arena_printf(ctx_arena(ctx), "instance %s has ended: %s", instance->id,
                         instance->state_reason ? instance->state_reason : "no cause is known");
        return report_instance_gone(
            ctx, &obj->meta, result_waiting(ctx, "InstanceTerminated", "%s", obj->failure_message));
    }
    if (g_strcmp0(instance->state, "pending") != 0)
        return result_waiting(ctx, "InstanceStopped", "instance %s is stopped", instance->id);
    ec2_watch(&self->scope.aws, instance->id);
    return result_waiting(ctx, "InstanceNotReady", "instance %s is starting", instance->id);
}

/* EC2 forgets an instance an hour after its end, and may not show a new one yet. */
static reconcile_result report_missing(const aws_machine_scope *self, const char *id)
{
    reconcile_context *ctx = self->ctx;
    aws_machine *obj = self->obj;
    condition last = condition_get(&obj->meta, CONDITIONS_OLD_FORM, "InstanceReady");
    instant since = last.since != 0 ? last.since : ctx_now(ctx);
    if (!instance_is_gone(&obj->meta) && !ctx_reached(ctx, since + GIVE_UP_LOOKING_AFTER)) {
        ec2_watch(&self->scope.aws, id);
        return result_waiting(ctx, "InstanceNotReady", "EC2 does not show instance %s yet", id);
    }
    obj->ready = false;
    reconcile_result missing =
        result_waiting(ctx, "InstanceNotFound", "EC2 has no instance %s", id);
    return has_reported(obj, id) && self->scope.is_account_confirmed
               ? report_instance_gone(ctx, &obj->meta, missing)
               : missing;
}

static reconcile_result keep_tags(const aws_machine_scope *self, const ec2_instance *instance)
{
    const aws_access *aws = &self->scope.aws;
    arena *memory = ctx_arena(self->ctx);
    aws_machine *obj = self->obj;
    json_t *applied = state_annotation_read(memory, &obj->meta, ANNOTATION_AWS_TAGS);
    tag_changes changes = tags_compare(memory, instance->tags, machine_tags(self),
                                       instance_tags(self->ctx, &obj->instance, applied));
    if (tags_differ(changes)) {
        ec2_watch(aws, instance->id);
        return ec2_retag(aws, instance->parts, aws_watch_key(aws, "instance", instance->id),
                         changes);
    }
    state_annotation_write(&obj->meta, ANNOTATION_AWS_TAGS,
                           scope_extra_tags(&self->scope, obj->tags));
    return result_settled();
}

/* Security groups that others have added to the instance stay. */
static reconcile_result keep_security_groups(const aws_machine_scope *self,
                                             const ec2_instance *instance)
{
    arena *memory = ctx_arena(self->ctx);
    aws_machine *obj = self->obj;
    json_t *wanted = NULL;
    reconcile_result state =
        resolve_security_groups(&self->scope, &obj->instance, obj->group_overrides, &wanted);
    if (!is_settled(state))
        return state;
    tag_changes changes =
        tags_compare(memory, instance->security_groups, wanted,
                     state_annotation_read(memory, &obj->meta, ANNOTATION_AWS_GROUPS));
    if (!tags_differ(changes))
        state_annotation_write(&obj->meta, ANNOTATION_AWS_GROUPS, wanted);
    json_t *groups = tags_changed(memory, instance->security_groups, changes);
    return ec2_set_security_groups(&self->scope.aws, instance, groups);
}

static reconcile_result maintain(const aws_machine_scope *self, const ec2_instance *instance)
{
    reconcile_result state = report_instance(self, instance);
    bool has_booted = self->owner->node_name != NULL || ec2_has_ended(instance);
    reconcile_result upkeep = has_booted ? machine_discard_user_data(self) : result_settled();
    if (self->obj->ready) {
        reconcile_result groups = keep_security_groups(self, instance);
        scope_report(self->ctx, &self->obj->meta, "SecurityGroupsReady", groups);
        upkeep = first_unsettled(upkeep, first_unsettled(groups, keep_tags(self, instance)));
        upkeep = first_unsettled(
            upkeep, ec2_set_dns_records(&self->scope.aws, instance, &self->obj->instance));
    }
    scope_report(self->ctx, &self->obj->meta, "InstanceReady", state);
    return first_unsettled(state, upkeep);
}

static bool is_named_by(reconcile_context *ctx, const aws_machine *obj,
                        const ec2_instance *instance)
{
    return tree_is(instance->tags, AWS_TAG_MACHINE, machine_tag_of(ctx, obj));
}

/* Of two objects that name one instance, it belongs to a pool's, or else to the one that its tags
 * name, or else to the older. */
static bool has_better_claim(reconcile_context *ctx, const aws_machine *first,
                             const aws_machine *second, const ec2_instance *instance)
{
    if (meta_label(&first->meta, LABEL_POOL) != NULL)
        return true;
    if (is_named_by(ctx, first, instance) != is_named_by(ctx, second, instance))
        return is_named_by(ctx, first, instance);
    if (first->meta.created != second->meta.created)
        return first->meta.created < second->meta.created;
    return strcmp(first->meta.name, second->meta.name) < 0;
}

/* For an object whose author has named an instance that this store did not launch. */
static reconcile_result check_node(const aws_machine_scope *self, const ec2_instance *instance,
                                   const char *resource)
{
    reconcile_context *ctx = self->ctx;
    if (has_reported(self->obj, instance->id) || is_named_by(ctx, self->obj, instance) ||
        scope_claim(&self->scope, instance->tags, NULL) == CLAIM_OURS)
        return result_settled();
    json_auto_t *provider_ids = json_pack("[s]", self->obj->provider_id);
    return adoption_check_nodes(ctx, self->cluster_name, resource, provider_ids);
}

/* Settled if the instance is this object's to change and to end. Sets `is_open` if the object has
 * yet to take it over from whoever made it. */
static reconcile_result check_claim(const aws_machine_scope *self, const ec2_instance *instance,
                                    bool *is_open)
{
    reconcile_context *ctx = self->ctx;
    const aws_machine *obj = self->obj;
    summary_list rivals = ctx_scan_key(ctx, &aws_machine_kind, instance->id);
    list_each(each, rivals) {
        const aws_machine *other =
            g_str_equal(each->name, obj->meta.name) ? NULL : ctx_open(ctx, each);
        if (other != NULL && other->provider_id != NULL &&
            has_better_claim(ctx, other, obj, instance))
            return result_failed(ctx, "OwnedByAnother", "instance %s belongs to AWSMachine %s",
                                 instance->id, each->name);
    }
    *is_open = !has_reported(obj, instance->id) && !is_named_by(ctx, obj, instance) &&
               !asks_to_adopt(&obj->meta) &&
               scope_claim(&self->scope, instance->tags, NULL) == CLAIM_OPEN;
    const char *resource = arena_printf(ctx_arena(ctx), "instance %s", instance->id);
    reconcile_result state = scope_admit(&self->scope, instance->tags, NULL, resource, &obj->meta);
    return is_settled(state) ? check_node(self, instance, resource) : state;
}

static reconcile_result admit(const aws_machine_scope *self, const ec2_instance *instance)
{
    const aws_machine *obj = self->obj;
    bool is_open = false;
    json_t *groups = NULL;
    reconcile_result state = check_claim(self, instance, &is_open);
    if (is_settled(state) && is_open)
        state =
            resolve_security_groups(&self->scope, &obj->instance, obj->group_overrides, &groups);
    if (!is_settled(state) || !is_open)
        return state;

    const char *resource = arena_printf(ctx_arena(self->ctx), "instance %s", instance->id);
    if (tags_differ(tags_compare(ctx_arena(self->ctx), instance->security_groups, groups, NULL)))
        return scope_refuse_change(&self->scope, resource, "its security groups");
    if (!ec2_has_dns_records(instance, &obj->instance))
        return scope_refuse_change(&self->scope, resource, "its DNS records");
    return state;
}

static reconcile_result without_instance(const aws_machine_scope *self, reconcile_result why)
{
    /* A read that failed says nothing of an instance that was seen running. */
    if (!self->obj->ready || g_str_has_prefix(why.reason != NULL ? why.reason : "", "Instance"))
        scope_report(self->ctx, &self->obj->meta, "InstanceReady", why);
    return why;
}

static reconcile_result advance(aws_machine_scope *self, cluster_view cluster)
{
    reconcile_context *ctx = self->ctx;
    aws_machine *obj = self->obj;
    if (self->owner == NULL)
        return result_waiting(ctx, "WaitingForMachine", "no Machine refers to it");
    if (cluster.object != NULL && !cluster.indexed->provisioned)
        return without_instance(self, result_waiting(ctx, "WaitingForClusterInfrastructure",
                                                     "the cluster's infrastructure is not ready"));
    reconcile_result state = scope_open(ctx, &obj->meta, cluster, &self->scope);
    if (!is_settled(state))
        return without_instance(self, state);
    scope_commit(&self->scope, FINALIZER_AWS_MACHINE);

    const char *id = aws_instance_id_of(obj->provider_id);
    const ec2_instance *instance = NULL;
    if (id == NULL) {
        state = machine_provide(self, &instance);
        if (instance == NULL)
            return without_instance(self, state);
        if (scope_claim(&self->scope, instance->tags, NULL) == CLAIM_OTHER_STORE)
            meta_set_annotation(&obj->meta, ANNOTATION_ADOPT, "true");
        return without_instance(self, report_instance(self, instance));
    }
    aws_poll poll = machine_is_suspect(self->owner) ? POLL_GROUP : POLL_IDLE;
    state = ec2_find(&self->scope.aws, id, poll, &instance);
    if (instance == NULL)
        return without_instance(self, is_settled(state) ? report_missing(self, id) : state);
    if (!is_settled(state = admit(self, instance)))
        return state;
    self->scope.is_account_confirmed = true;
    scope_commit(&self->scope, FINALIZER_AWS_MACHINE);
    return maintain(self, instance);
}

static reconcile_result end_instance(const aws_machine_scope *self)
{
    reconcile_context *ctx = self->ctx;
    aws_machine *obj = self->obj;
    const char *id = aws_instance_id_of(obj->provider_id);
    const ec2_instance *instance = NULL;
    reconcile_result state = id != NULL ? ec2_find(&self->scope.aws, id, POLL_BUSY, &instance)
                                        : machine_search(self, &instance);
    if (!is_settled(state))
        return state;
    if (instance == NULL) {
        /* Reads lag, so an instance that one reply has shown can be missing from the next. */
        bool may_run = (id != NULL || meta_annotation(&obj->meta, ANNOTATION_AWS_LAUNCH) != NULL) &&
                       !ec2_has_ended(&(ec2_instance){.state = obj->state});
        if (may_run && !ctx_reached(ctx, obj->meta.deleted + AWS_READS_LAG))
            return result_waiting(ctx, "Deleting", "making sure that it has no instance");
        if (id != NULL && !self->scope.is_account_confirmed)
            return result_waiting(
                ctx, "WrongCloudAccount",
                "account %s has no instance %s, and is not known to be the fleet's",
                self->scope.account, id);
        return state;
    }
    bool is_open = false;
    if (!is_settled(check_claim(self, instance, &is_open)) || is_open ||
        g_strcmp0(instance->state, "terminated") == 0)
        return state;

    obj->provider_id = ec2_provider_id(ctx, instance->zone, instance->id);
    obj->instance_id = instance->id;
    obj->state = instance->state;
    reconcile_result ending =
        result_waiting(ctx, "Deleting", "instance %s is ending", instance->id);
    if (ec2_has_ended(instance))
        return ending;
    state = gate_request(ctx, (gate_subject){.cluster_name = self->cluster_name,
                                             .provider_id = obj->provider_id,
                                             .machine = self->owner,
                                             .object = &obj->meta});
    return is_settled(state)
               ? first_unsettled(ec2_terminate(&self->scope.aws, obj->provider_id), ending)
               : state;
}

static reconcile_result retire(aws_machine_scope *self, cluster_view cluster)
{
    reconcile_result state = scope_open(self->ctx, &self->obj->meta, cluster, &self->scope);
    if (!is_settled(state))
        return state;
    reconcile_result data = machine_discard_user_data(self);
    return first_unsettled(end_instance(self), data);
}

/* A pool member's instance is read only until it runs. From then on, the pool follows it. */
static reconcile_result advance_member(aws_machine_scope *self, cluster_view cluster)
{
    const char *id = aws_instance_id_of(self->obj->provider_id);
    if (id == NULL || self->obj->ready || self->obj->failure_reason != NULL)
        return result_settled();
    const ec2_instance *instance = NULL;
    reconcile_result state = scope_open(self->ctx, &self->obj->meta, cluster, &self->scope);
    if (is_settled(state))
        state = ec2_find(&self->scope.aws, id, POLL_IDLE, &instance);
    if (is_settled(state))
        state = instance != NULL ? report_instance(self, instance) : report_missing(self, id);
    scope_report(self->ctx, &self->obj->meta, "InstanceReady", state);
    scope_report(self->ctx, &self->obj->meta, "Ready", state);
    return state;
}

/* A list of the group can lag and miss a new instance, whose Node would be deleted while it ran. */
static bool may_be_unlisted(aws_machine_scope *self, cluster_view cluster)
{
    const char *id = aws_instance_id_of(self->obj->provider_id);
    const ec2_instance *instance = NULL;
    if (id == NULL || ctx_reached(self->ctx, self->obj->meta.created + AWS_READS_LAG))
        return false;
    if (is_settled(scope_open(self->ctx, &self->obj->meta, cluster, &self->scope)))
        ec2_find(&self->scope.aws, id, POLL_BUSY, &instance);
    return instance == NULL || !ec2_has_ended(instance);
}

static reconcile_result retire_member(aws_machine_scope *self, cluster_view cluster,
                                      const char *pool_name)
{
    const aws_machine_pool *pool = ctx_get(self->ctx, &aws_machine_pool_kind, pool_name);
    if ((pool != NULL && tree_contains(pool->provider_ids, self->obj->provider_id)) ||
        may_be_unlisted(self, cluster))
        return result_waiting(self->ctx, "Deleting", "its instance is still in the group");
    return result_settled();
}

static reconcile_result reconcile(reconcile_context *ctx, void *record)
{
    aws_machine *obj = record;
    object_meta *meta = &obj->meta;
    aws_machine_scope self = {ctx, obj};
    const char *pool_name = meta_owner(meta, &aws_machine_pool_kind).name;
    bool is_member = pool_name != NULL || meta_label(meta, LABEL_POOL) != NULL;
    if (!is_member)
        self.owner = ctx_get(ctx, &machine_kind, meta_owner(meta, &machine_kind).name);
    self.cluster_name =
        self.owner != NULL ? self.owner->spec.cluster_name : meta_label(meta, LABEL_CLUSTER);
    cluster_view cluster = cluster_named(ctx, self.cluster_name);
    if (cluster.indexed->paused || meta_annotation(meta, ANNOTATION_PAUSED) != NULL)
        return result_paused(ctx);
    if (is_member && !meta->deleting)
        return advance_member(&self, cluster);
    if (meta->deleting && !meta_has_finalizer(meta, FINALIZER_AWS_MACHINE))
        return result_settled();

    reconcile_result state = !meta->deleting     ? advance(&self, cluster)
                             : pool_name != NULL ? retire_member(&self, cluster, pool_name)
                                                 : retire(&self, cluster);
    if (meta->deleting && is_settled(state)) {
        meta_remove_finalizer(meta, FINALIZER_AWS_MACHINE);
        return state;
    }
    /* Health checks and rollouts go by Ready, which trouble with AWS's API must not make false. */
    bool is_up = !meta->deleting && obj->ready &&
                 condition_get_status(meta, "InstanceReady") == CONDITION_TRUE;
    scope_report(ctx, meta, "Ready", is_up ? result_settled() : state);
    return state;
}

/* An instance that has yet to boot still needs its bootstrap data, so that stays. */
static reconcile_result untag(aws_machine_scope *self)
{
    object_meta *meta = &self->obj->meta;
    cluster_view cluster = cluster_named(self->ctx, meta_label(meta, LABEL_CLUSTER));
    const char *id = aws_instance_id_of(self->obj->provider_id);
    const aws_access *aws = &self->scope.aws;
    const ec2_instance *instance = NULL;
    if (cluster.indexed->paused || meta_annotation(meta, ANNOTATION_PAUSED) != NULL)
        return result_paused(self->ctx);
    reconcile_result state = scope_open(self->ctx, meta, cluster, &self->scope);
    if (is_settled(state))
        state =
            id != NULL ? ec2_find(aws, id, POLL_BUSY, &instance) : machine_search(self, &instance);
    if (!is_settled(state))
        return state;
    if (instance == NULL && id == NULL && meta_annotation(meta, ANNOTATION_AWS_LAUNCH) != NULL &&
        !ctx_reached(self->ctx, meta->created + AWS_READS_LAG))
        return result_waiting(self->ctx, REASON_ORPHANING, "making sure that it has no instance");
    if (instance == NULL || ec2_has_ended(instance))
        return machine_discard_user_data(self);
    if (scope_claim(&self->scope, instance->tags, NULL) != CLAIM_OURS)
        return state;
    self->obj->provider_id = ec2_provider_id(self->ctx, instance->zone, instance->id);
    return first_unsettled(ec2_retag(aws, instance->parts,
                                     aws_watch_key(aws, "instance", instance->id),
                                     scope_untagging(&self->scope, instance->tags)),
                           aws_under_way(self->ctx, "DeleteTags"));
}

static reconcile_result release(reconcile_context *ctx, void *record)
{
    aws_machine_scope self = {.ctx = ctx, .obj = record};
    object_meta *meta = record;
    bool has_tags =
        meta_label(meta, LABEL_POOL) == NULL && meta_has_finalizer(meta, FINALIZER_AWS_MACHINE);
    return orphan_report(ctx, meta, CONDITIONS_OLD_FORM,
                         has_tags ? untag(&self) : result_settled());
}

const controller aws_machine_controller = {
    .name = "awsmachine",
    .kind = &aws_machine_kind,
    .reconcile = reconcile,
    .release = release,
    .account = &aws_account,
};
