/* AWSMachinePool: the pool driver for an Auto Scaling group and its launch template. */
#include "providers/aws/controllers/pool.h"

#include "api/kubernetes/node.h"
#include "api/names.h"
#include "controllers/adoption.h"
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

static const summary *object_of(const asg_scope *asg, const asg_member *instance)
{
    summary_list objects = ctx_scan_key(asg->ctx, &aws_machine_kind, instance->id);
    list_each(each, objects) {
        if (json_object_get(each->labels, LABEL_POOL) != NULL)
            return each;
    }
    return NULL;
}

pool_group aws_pool_group_of(reconcile_context *ctx, const asg_group *group)
{
    pool_member *members = arena_array(ctx_arena(ctx), pool_member, group->member_count);
    for (size_t i = 0; i < group->member_count; i++) {
        const asg_member *instance = &group->members[i];
        members[i] = (pool_member){.instance = instance,
                                   .id = instance->id,
                                   .provider_id = instance->provider_id,
                                   .zone = instance->zone,
                                   .state = instance_states[instance->state],
                                   .protected = instance->is_protected};
    }
    return (pool_group){.exists = true,
                        .is_deleting = group->status != NULL,
                        .capacity = group->settings.desired,
                        .members = members,
                        .member_count = group->member_count};
}

reconcile_result aws_pool_check_nodes(const pool_scope *self, const asg_group *group,
                                      const char *resource)
{
    json_auto_t *provider_ids = json_array();
    for (size_t i = 0; group != NULL && i < group->member_count; i++) {
        if (group->members[i].state != MEMBER_ENDING)
            json_array_append_new(provider_ids, json_string(group->members[i].provider_id));
    }
    return adoption_check_nodes(self->ctx, self->context.cluster_name, resource, provider_ids);
}

static void describe_group(const asg_scope *asg)
{
    const asg_group *group = asg->group;
    asg->pool->group = aws_pool_group_of(asg->ctx, group);
    asg->pool->group.capacity = asg_capacity(asg);
    pool_each_member(each, asg->pool)
        each->object = object_of(asg, each->instance);
    asg->obj->provider_id = group->arn;
    asg->obj->group_status = group->status;
    asg->obj->ready = true;
}

/* Settled if the pool may take over an imported group that no store has tagged. */
static reconcile_result admit_imported(const asg_scope *asg, const char *resource)
{
    const object_meta *meta = &asg->obj->meta;
    const char *ours = asg->scope.cluster_name,
               *tagged = asg_cluster_in_tags(asg->group->tags, ours);
    if (tagged != NULL && !g_str_equal(tagged, ours))
        return result_failed(asg->ctx, "OwnedByAnother", "%s is of cluster %s", resource, tagged);
    if (json_object_get(asg->group->tags, AWS_TAG_NODE_GROUP) != NULL)
        return result_failed(asg->ctx, "OwnedByAnother", "%s is of an EKS managed node group",
                             resource);
    if (g_strcmp0(asg->group->arn, asg->obj->provider_id) == 0)
        return result_settled();
    if (asks_to_adopt(meta) && !meta->deleting)
        return aws_pool_check_nodes(asg->pool, asg->group, resource);
    return scope_refuse_change(&asg->scope, resource, "its tags and hooks");
}

static reconcile_result admit_group(asg_scope *asg)
{
    const object_meta *meta = &asg->obj->meta;
    const char *resource =
        arena_printf(ctx_arena(asg->ctx), "Auto Scaling group %s", asg->group->name);
    if (is_imported(meta) && tree_get(asg->group->tags, TAG_STORE) == NULL)
        return admit_imported(asg, resource);
    reconcile_result state = scope_admit(&asg->scope, asg->group->tags, meta->name, resource, meta);
    claim found = scope_claim(&asg->scope, asg->group->tags, meta->name);
    bool is_recorded = g_strcmp0(asg->group->arn, asg->obj->provider_id) == 0;
    if (!is_settled(state) || found == CLAIM_OURS || (found == CLAIM_OPEN && is_recorded))
        return state;
    if (meta->deleting)
        return result_failed(asg->ctx, "OwnedByAnother", "%s was never taken over", resource);
    state = asks_to_adopt(meta) ? state : asg_check_group_unchanged(asg);
    return is_settled(state) ? aws_pool_check_nodes(asg->pool, asg->group, resource) : state;
}

reconcile_result asg_open(pool_scope *self)
{
    asg_scope *asg = self->cloud;
    *asg = (asg_scope){.ctx = self->ctx, .pool = self, .obj = (aws_machine_pool *)self->obj};
    reconcile_result state = scope_open(
        self->ctx, self->obj, cluster_named(self->ctx, self->context.cluster_name), &asg->scope);
    return is_settled(state) ? asg_find(&asg->scope.aws, cloud_name_of(self->obj), &asg->group)
                             : state;
}

/* An AWSMachine may go once its instance is not in spec.providerIDList, so a new member is listed
 * before it gets its object. */
static void list_new_members(const asg_scope *asg)
{
    json_auto_t *listed = tree_set_of(asg->obj->provider_ids, "");
    size_t before = json_object_size(listed);
    pool_each_member(each, asg->pool)
        json_object_set_new(listed, each->provider_id, json_true());
    if (json_object_size(listed) > before)
        asg->obj->provider_ids = arena_tree(ctx_arena(asg->ctx), tree_sorted_keys(listed));
}

static reconcile_result observe(pool_scope *self)
{
    asg_scope *asg = self->cloud;
    reconcile_result state = asg_open(self);
    if (!is_settled(state))
        return state;

    if (asg->group != NULL && !is_settled(state = admit_group(asg))) {
        asg->group = NULL;
        self->group.is_foreign = self->obj->deleting;
        return self->obj->deleting ? result_settled() : state;
    }
    if (asg->group != NULL) {
        asg->scope.is_account_confirmed = true;
        describe_group(asg);
        list_new_members(asg);
    } else if (asg->obj->provider_id != NULL && meta_has_finalizer(self->obj, FINALIZER_AWS_POOL) &&
               !asg->scope.is_account_confirmed &&
               !aws_arn_is_in(asg->obj->provider_id, asg->scope.account)) {
        return result_failed(self->ctx, "WrongCloudAccount",
                             "account %s does not have its group, %s", asg->scope.account,
                             asg->obj->provider_id);
    }
    if (!self->obj->deleting)
        scope_commit(&asg->scope, FINALIZER_AWS_POOL);
    else if (asg->group == NULL) /* Reads may not show a new group yet. */
        self->group.capacity = aws_growth_under_way(&asg->scope, NULL);
    asg->is_observed = true;
    return state;
}

static object_meta *new_object(pool_scope *self, const pool_member *member)
{
    const asg_member *instance = member->instance;
    g_autofree char *prefix = g_strndup(self->obj->name, LONGEST_NAME_PREFIX);
    const char *name =
        arena_printf(ctx_arena(self->ctx), "%s-%s", g_strdelimit(prefix, ".", '-'), instance->id);
    aws_machine *made =
        object_new(ctx_arena(self->ctx), &aws_machine_kind, self->obj->namespace, name);
    made->provider_id = instance->provider_id;
    made->instance_id = instance->id;
    made->instance.type = nonempty_or(instance->type, "unknown");
    meta_add_finalizer(&made->meta, FINALIZER_AWS_MACHINE);
    return &made->meta;
}

static bool is_gone(pool_scope *self, const summary *object)
{
    return object->deleting || self->obj->deleting ||
           ctx_reached(self->ctx, object->created + AWS_READS_LAG);
}

static void set_limits(pool_scope *self)
{
    const aws_machine_pool *obj = (const aws_machine_pool *)self->obj;
    json_auto_t *suspended = aws_pool_suspended_processes(obj);
    self->surge = aws_pool_surge(obj, self->size);
    self->unavailable = aws_pool_unavailable(obj, self->size);
    self->delays = (rollout_delays){
        .launch = aws_pool_hook_time(obj, AWS_LAUNCHING),
        .warmup = SECONDS(int_or(obj->refresh.warmup, aws_pool_seconds(obj->warmup))),
        .end = aws_pool_hook_time(obj, AWS_TERMINATING),
    };
    self->ignores_version = is_nonempty(obj->instance.image_id);
    self->keeps_members = tree_contains(suspended, "Terminate");
    if (obj->refresh.disabled || self->keeps_members || tree_contains(suspended, "Launch") ||
        tree_contains(suspended, "InstanceRefresh"))
        self->mode = ROLLOUT_ON_DELETE;
}

static reconcile_result resolve(pool_scope *self, pool_revision *target)
{
    asg_scope *asg = self->cloud;
    reconcile_result size = asg_resolve_size(asg);
    set_limits(self);
    asg->template_state = is_imported(self->obj) ? asg_resolve_imported(asg, target)
                                                 : asg_resolve_revision(asg, target);
    asg_resolve_settings(asg);
    asg->group_state = size;
    if (asg->group != NULL) {
        reconcile_result placement = asg_resolve_placement(asg);
        self->group.busy = first_unsettled(asg_await_rest(asg), placement);
    }
    group_observation *seen = ctx_observation(self->ctx);
    if (seen != NULL) {
        asg_observe(asg, seen);
        seen->launch = asg_describe_launch(asg, seen);
    }
    return first_unsettled(asg->template_state, size);
}

/* Each step goes on whatever became of the others, so that what AWS refuses stops nothing else. */
static reconcile_result ensure(pool_scope *self, const pool_revision *revision, int capacity)
{
    asg_scope *asg = self->cloud;
    if (self->group.is_deleting)
        return asg->group_state =
                   result_waiting(self->ctx, "ASGDeletionInProgress",
                                  "somebody is deleting the group; it will be made anew");
    if (self->obj->deleting)
        return asg->group != NULL ? asg_ensure_capacity(asg, capacity, false) : result_settled();
    reconcile_result template =
        revision != NULL ? asg_ensure_template(asg, revision) : result_settled();
    reconcile_result group = template;
    if (asg->group != NULL) {
        bool may_grow = revision == NULL || g_strcmp0(self->group.revision, revision->id) == 0;
        /* Data that AWS refuses must not stop scaling for good. */
        may_grow &= !self->group.has_old_data || template.state == RESULT_FAILED;
        group = asg_ensure_settings(asg);
        group = first_unsettled(
            group, asg_ensure_capacity(asg, capacity, may_grow && !asg_awaits_placement(asg)));
    } else if (revision != NULL && is_settled(template)) {
        group = asg_create_group(asg, capacity);
    }
    if (revision != NULL && is_settled(template))
        group = first_unsettled(group, asg_ensure_tags(asg));
    asg->template_state = first_unsettled(asg->template_state, template);
    asg->group_state = first_unsettled(asg->group_state, group);
    return first_unsettled(first_unsettled(template, group),
                           aws_check_launches(&asg->scope, asg->group));
}

static reconcile_result hold(pool_scope *self, const pool_member *member)
{
    const asg_scope *asg = self->cloud;
    return asg_hold(&asg->scope.aws, asg->group, &drain_hook, member->id);
}

static reconcile_result end(pool_scope *self, const pool_member *member, bool shrink)
{
    return asg_end_member(self->cloud, member, shrink);
}

/* A new group can be missing from a read, also after another read has shown it. */
static bool may_be_unseen(const asg_scope *asg)
{
    const aws_machine_pool *obj = asg->obj;
    condition ready = condition_get(&obj->meta, CONDITIONS_OLD_FORM, "ASGReady");
    instant made_by = obj->provider_id != NULL && ready.since != 0
                          ? MIN(ready.since, obj->meta.deleted)
                          : obj->meta.deleted;
    return obj->group_status == NULL &&
           meta_annotation(&obj->meta, ANNOTATION_AWS_TEMPLATE) != NULL &&
           !ctx_reached(asg->ctx, made_by + AWS_READS_LAG);
}

static reconcile_result destroy(pool_scope *self)
{
    const asg_scope *asg = self->cloud;
    const aws_access *aws = &asg->scope.aws;
    if (asg->group != NULL) {
        meta_set_annotation(self->obj, ANNOTATION_AWS_TEMPLATE, asg_template_name(asg));
        ctx_checkpoint(self->ctx);
        return first_unsettled(
            self->group.is_deleting ? result_settled() : asg_delete(aws, asg->group),
            result_waiting(self->ctx, "ASGDeletionInProgress", "the group is being deleted"));
    }
    if (!may_be_unseen(asg)) {
        reconcile_result state = asg_discard_user_data(asg);
        if (!is_settled(state))
            return state;
        return aws_remove_template(&asg->scope, asg_template_name(asg), asg->obj->template_id,
                                   asg->obj->provider_id != NULL);
    }
    asg_watch(aws, cloud_name_of(self->obj));
    template_watch(aws, asg_template_name(asg));
    return result_waiting(self->ctx, "ASGDeletionInProgress", "making sure that no group was made");
}

/* The Node's summary has the version, and opening each Machine of a large pool would be slow. */
static json_t *instances_of(const pool_scope *self)
{
    reconcile_context *ctx = self->ctx;
    workload *nodes = ctx_workload(ctx, self->context.cluster_name).cluster;
    json_t *instances = arena_tree(ctx_arena(ctx), json_array());
    pool_each_member(each, self) {
        const char *version = NULL;
        if (indexed_fields_of(each)->has_node && nodes == NULL)
            version = ((const machine *)ctx_open(ctx, each->machine))->spec.version;
        summary_list found = nodes != NULL ? workload_nodes_with_id(ctx, nodes, each->provider_id)
                                           : (summary_list){0};
        if (found.count > 0 && indexed_fields_of(each)->has_node)
            version = ((const node_indexed_fields *)found.items[0]->indexed)->kubelet_version;
        json_array_append_new(instances, aws_pool_instance(each->id, version));
    }
    return instances;
}

static reconcile_result up_to_date(const pool_scope *self)
{
    int outdated = self->decision.counts.to_replace;
    if (outdated == 0)
        return self->is_decided ? result_settled() : aws_under_way(self->ctx, "reading the group");
    return first_unsettled(
        first_unsettled(self->group.busy, self->rolled),
        result_waiting(self->ctx, "RefreshDisabled",
                       "%d instance%s outdated, and the spec turns replacements off", outdated,
                       outdated == 1 ? " is" : "s are"));
}

bool aws_is_final_refusal(reconcile_result state)
{
    return state.state == RESULT_FAILED && (g_str_has_prefix(state.reason, "OwnedByAnother") ||
                                            g_str_equal(state.reason, "InvalidConfiguration"));
}

static void report_status(pool_scope *self, reconcile_result state)
{
    reconcile_context *ctx = self->ctx;
    const asg_scope *asg = self->cloud;
    aws_machine_pool *obj = (aws_machine_pool *)self->obj;
    bool is_refused = aws_is_final_refusal(state);
    obj->failure_reason = is_refused ? "InvalidConfiguration" : NULL;
    obj->failure_message = is_refused ? state.message : NULL;
    if (asg->is_observed) {
        obj->machine_kind = aws_machine_kind.name;
        obj->provider_ids = self->provider_ids;
        obj->replicas = (int)json_array_size(self->provider_ids);
        obj->instances = self->group.member_count > 0 ? instances_of(self) : NULL;
    }
    if (asg->group != NULL && !is_settled(state) && state.cause == CAUSE_OTHER)
        asg_watch(&asg->scope.aws, asg->group->name);

    if (self->target.id != NULL && asg->template != NULL)
        asg_report_image(asg);
    if (asg->is_observed && !obj->meta.deleting)
        scope_report(ctx, self->obj, "LaunchTemplateReady", asg->template_state);
    if (asg->group == NULL || obj->meta.deleting) {
        scope_report(ctx, self->obj, "ASGReady", state);
        scope_report(ctx, self->obj, "Ready", state);
        return;
    }
    reconcile_result launches = aws_check_launches(&asg->scope, asg->group),
                     size = result_settled();
    if (asg->group->active < self->size && !is_suspended(asg, "Launch"))
        size = result_waiting(ctx, "Scaling", "it has %d of %d instances", asg->group->active,
                              self->size);
    scope_report(ctx, self->obj, "ASGReady", asg->group_state);
    scope_report(ctx, self->obj, "InstancesReady",
                 first_unsettled(launches, first_unsettled(size, self->ended)));
    scope_report(ctx, self->obj, "InstancesUpToDate", up_to_date(self));
    scope_report(ctx, self->obj, "Ready",
                 first_unsettled(first_unsettled(asg->template_state, asg->group_state), launches));
}

static const pool_driver driver = {
    .context_size = sizeof(asg_scope),
    .finalizer = FINALIZER_AWS_POOL,
    .instance_kind = &aws_machine_kind,
    .observe = observe,
    .new_object = new_object,
    .is_gone = is_gone,
    .set_limits = set_limits,
    .resolve = resolve,
    .ensure = ensure,
    .hold = hold,
    .end = end,
    .destroy = destroy,
    .release = asg_release_group,
    .report = report_status,
};

static reconcile_result reconcile(reconcile_context *ctx, void *record)
{
    return pool_reconcile(ctx, record, &driver);
}

const controller aws_pool_controller = {
    .name = "awsmachinepool",
    .kind = &aws_machine_pool_kind,
    .reconcile = reconcile,
    .release = pool_release,
    .pool_driver = &driver,
    .account = &aws_account,
};
