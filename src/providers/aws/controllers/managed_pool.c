/* AWSManagedMachinePool: the pool driver for a managed node group. EKS makes and replaces the
 * nodes, and drover drains those that a scale-in or a deletion takes. */
#include "providers/aws/controllers/managed_pool.h"

#include "api/names.h"
#include "base/text.h"
#include "controllers/adoption.h"
#include "providers/aws/client/catalogue.h"
#include "providers/aws/client/ec2.h"
#include "providers/aws/controllers/controllers.h"

/* The two revisions that the pool controller sees. It only needs to know whether there is an
 * upgrade. */
#define CURRENT "current"
#define NEXT "next"

#define DELETION_SEEN "eksDeletionSeen"

enum {
    USUAL_ZONES = 3
};

/* Finding and claiming */

static reconcile_result open_nodegroup(pool_scope *self)
{
    eks_scope *eks = self->cloud;
    *eks = (eks_scope){.ctx = self->ctx, .pool = self, .obj = (aws_managed_pool *)self->obj};
    eks->name = aws_nodegroup_name(ctx_arena(self->ctx), eks->obj);
    reconcile_result state = scope_open(
        self->ctx, self->obj, cluster_named(self->ctx, self->context.cluster_name), &eks->scope);
    if (is_settled(state) && !eks->scope.is_eks && !self->obj->deleting)
        return result_failed(self->ctx, "NotAnEKSCluster",
                             "Cluster %s has no AWSManagedControlPlane in controlPlaneRef",
                             self->context.cluster_name);
    return is_settled(state) ? nodegroup_find(&eks->scope.aws, eks->scope.cluster_name, eks->name,
                                              &eks->nodegroup)
                             : state;
}

static bool has_upstream_tag(const eks_scope *eks)
{
    return json_object_get(eks->nodegroup->tags, eks_upstream_tag(eks)) != NULL;
}

/* Whether the object records this node group: because drover created it and has yet to tag it, or
 * because Cluster API's provider ran it before a take-over. */
static bool is_recorded(const eks_scope *eks)
{
    const object_meta *meta = &eks->obj->meta;
    const char *arn = meta_annotation(meta, ANNOTATION_EKS_NODEGROUP);
    if (arn != NULL)
        return g_str_equal(arn, eks->nodegroup->arn);
    return meta_has_finalizer(meta, FINALIZER_AWS_MANAGED_POOL) && has_upstream_tag(eks) &&
           meta_annotation(meta, ANNOTATION_AWS_PLACE) == NULL;
}

static reconcile_result check_nodes(const eks_scope *eks, const char *resource)
{
    const asg_group *group = NULL;
    const char *name = eks->nodegroup->group_name;
    reconcile_result state =
        name != NULL ? asg_find(&eks->scope.aws, name, &group) : result_settled();
    return is_settled(state) ? aws_pool_check_nodes(eks->pool, group, resource) : state;
}

static reconcile_result admit(eks_scope *eks)
{
    const object_meta *meta = &eks->obj->meta;
    const json_t *tags = eks->nodegroup->tags;
    const char *resource = arena_printf(ctx_arena(eks->ctx), "node group %s", eks->name);
    bool is_tagged = tree_string(tags, TAG_OWNER) != NULL;
    reconcile_result state =
        is_tagged ? scope_admit(&eks->scope, tags, meta->name, resource, meta) : result_settled();
    bool is_own =
        is_tagged ? scope_claim(&eks->scope, tags, meta->name) == CLAIM_OURS : is_recorded(eks);
    if (meta->deleting && !is_own)
        return result_failed(eks->ctx, "OwnedByAnother", "%s was never taken over", resource);
    if (meta->deleting || !is_settled(state))
        return state;
    if (!is_own && !asks_to_adopt(meta) && !has_upstream_tag(eks))
        return scope_refuse_change(&eks->scope, resource, "who manages it");

    state = managed_check_fixed(
        eks->pool, nodegroup_fixed_difference(ctx_arena(eks->ctx), eks->nodegroup, eks->obj),
        is_own);
    if (is_own || !is_settled(state) || !is_settled(state = check_nodes(eks, resource)) ||
        asks_to_adopt(meta) || !is_settled(state = eks_resolve_revision(eks)))
        return state;
    const char *change = eks_first_change(eks);
    return change != NULL ? scope_refuse_change(&eks->scope, resource, change) : state;
}

static reconcile_result await_eks(const eks_scope *eks)
{
    const char *code = NULL, *issues = nodegroup_issues(ctx_arena(eks->ctx), eks->nodegroup, &code);
    reconcile_result upgrade = eks_await_upgrade(eks);
    if (eks_is(eks, "CREATE_FAILED"))
        return result_failed(
            eks->ctx, "CreateFailed",
            "EKS has given the node group up (%s); delete the pool, and apply it again",
            nonempty_or(issues, code));
    if (eks_is(eks, "DELETE_FAILED"))
        return result_failed(eks->ctx, "DeleteFailed", "EKS could not delete the node group (%s)",
                             nonempty_or(issues, code));
    if (eks_is(eks, "CREATING"))
        return result_waiting(eks->ctx, "Creating", "EKS is creating the node group");
    if (eks_is(eks, "DELETING"))
        return result_waiting(eks->ctx, "Deleting", "EKS is deleting the node group");
    return eks_is(eks, "UPDATING") ? aws_under_way(eks->ctx, "EKS's update of the node group")
                                   : upgrade;
}

/* Instances that a failed update has launched get no revision, and so go first in a scale-in. */
static void describe_members(const eks_scope *eks)
{
    arena *memory = ctx_arena(eks->ctx);
    pool_group *group = &eks->pool->group;
    *group = aws_pool_group_of(eks->ctx, eks->group);
    group->provider_ids = group->member_count > 0 ? arena_tree(memory, json_array()) : NULL;
    pool_each_member(each, eks->pool) {
        const asg_member *instance = each->instance;
        const char *version = arena_printf(memory, "%d", instance->template_version);
        each->revision =
            g_strcmp0(version, eks->group->settings.template_version) == 0 ? CURRENT : NULL;
        json_array_append_new(group->provider_ids, json_string(each->provider_id));
    }
}

static void describe_group(eks_scope *eks)
{
    pool_group *group = &eks->pool->group;
    group->provider_ids = eks->pool->provider_ids;
    if (eks->group != NULL) {
        eks_note_sizes(eks);
        describe_members(eks);
    }
    group->exists = true;
    group->revision = CURRENT;
    group->busy = await_eks(eks);

    /* The surge of an update is no part of the size. */
    if (eks->group == NULL || aws_is_under_way(group->busy))
        group->capacity = eks->nodegroup->sizes.desired.value;
    int growth = aws_growth_under_way(&eks->scope, eks->group);
    group->capacity = MAX(group->capacity, growth);
}

static reconcile_result observe(pool_scope *self)
{
    eks_scope *eks = self->cloud;
    reconcile_result state = open_nodegroup(self);
    if (!is_settled(state))
        return state;
    if (eks->nodegroup != NULL && !is_settled(state = admit(eks))) {
        eks->nodegroup = NULL;
        self->group.is_foreign = self->obj->deleting;
        return self->obj->deleting ? result_settled() : state;
    }
    if (eks->nodegroup != NULL) {
        const char *group_name = eks->nodegroup->group_name;
        if (group_name != NULL &&
            !is_settled(state = asg_find(&eks->scope.aws, group_name, &eks->group)))
            return state;
        eks->scope.is_account_confirmed = true;
        meta_set_annotation(self->obj, ANNOTATION_EKS_NODEGROUP, eks->nodegroup->arn);
        describe_group(eks);
    }
    if (!self->obj->deleting)
        scope_commit(&eks->scope, FINALIZER_AWS_MANAGED_POOL);
    else if (eks->nodegroup == NULL) /* Reads may not show a new node group yet. */
        self->group.capacity = aws_growth_under_way(&eks->scope, NULL);
    eks->is_observed = true;
    return state;
}

/* Deciding */

/* Each subnet counts as a zone until AWS has said otherwise. */
static int count_zones(const pool_scope *self)
{
    const eks_scope *eks = self->cloud;
    const aws_managed_pool *obj = (const aws_managed_pool *)self->obj;
    json_t *ids = eks != NULL && eks->nodegroup != NULL ? eks->nodegroup->subnets : obj->subnet_ids;
    subnet_list subnets = {0};
    if (eks != NULL && json_array_size(ids) > 0)
        ec2_find_subnets(&eks->scope.aws, NULL, ids, NULL, &subnets);
    json_auto_t *zones = json_object();
    for (size_t i = 0; i < subnets.count; i++)
        json_object_set_new(zones, subnets.items[i].zone, json_true());
    const size_t counts[] = {json_object_size(zones), json_array_size(ids),
                             json_array_size(obj->zones)};
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++) {
        if (counts[i] > 0)
            return (int)counts[i];
    }
    return USUAL_ZONES;
}

/* The limits are EKS's own, and only a plan uses them. */
static void set_limits(pool_scope *self)
{
    const eks_scope *eks = self->cloud;
    const aws_managed_pool *obj = (const aws_managed_pool *)self->obj;
    bool launches_first = eks == NULL || eks->nodegroup == NULL || eks->nodegroup->launches_first;
    int share = (int)(((gint64)self->size * obj->max_unavailable_percentage + 99) / 100);
    int zones = count_zones(self);
    self->unavailable = MAX(MAX(obj->max_unavailable, share), 1);
    self->surge = launches_first ? MAX(2 * zones, self->unavailable) : 0;
    self->ignores_version = is_nonempty(obj->instance.image_id);
    ctx_observation(self->ctx)->batch = self->unavailable;
}

static reconcile_result resolve(pool_scope *self, pool_revision *target)
{
    eks_scope *eks = self->cloud;
    reconcile_result revision = eks_resolve_revision(eks), size = eks_resolve_size(eks);
    target->id = eks->needs_upgrade ? NEXT : CURRENT;
    if (ctx_observation(self->ctx) != NULL) {
        set_limits(self);
        eks_observe(eks, ctx_observation(self->ctx));
    }
    return first_unsettled(size, revision);
}

/* Acting */

/* EKS does not pass a node group's tags on, so they are also set on the Auto Scaling group, which
 * gives them to its instances. */
static reconcile_result ensure_tags(const eks_scope *eks)
{
    const aws_scope *scope = &eks->scope;
    arena *memory = ctx_arena(eks->ctx);
    const json_t *applied = aws_begin_tagging(scope, eks->obj->tags, true);
    const json_t *extra = scope_extra_tags(scope, eks->obj->tags);
    const json_t *wanted = tags_merged(memory, extra, scope_owner_tags(scope, eks->obj->meta.name));
    reconcile_result state = nodegroup_retag(
        &scope->aws, eks->nodegroup, tags_compare(memory, eks->nodegroup->tags, wanted, applied));
    if (eks->template != NULL)
        state = first_unsettled(
            state, template_retag(&scope->aws, eks->template,
                                  tags_compare(memory, eks->template->tags, wanted, applied)));
    if (eks->group == NULL)
        return state;
    tag_changes of_group = tags_compare(memory, eks->group->tags, extra, applied);
    state = first_unsettled(state, asg_retag(&scope->aws, eks->group, of_group, true));
    if (tags_differ(of_group))
        return first_unsettled(state, aws_under_way(eks->ctx, "tagging the Auto Scaling group"));
    state = first_unsettled(
        state, aws_retag_instances(scope, eks->pool, eks->group->name, extra, applied));
    if (is_settled(state) && is_settled(eks->template_state) && !eks_is(eks, "CREATING"))
        aws_end_tagging(scope, eks->obj->tags);
    return state;
}

/* Each name is recorded before its hook is put, so that drover removes no hook but its own. */
static reconcile_result ensure_hooks(const eks_scope *eks)
{
    arena *memory = ctx_arena(eks->ctx);
    object_meta *meta = &eks->obj->meta;
    const json_t *recorded = state_annotation_read(memory, meta, ANNOTATION_EKS_HOOKS);
    size_t count = json_array_size(eks->obj->hooks);
    if (eks->group == NULL || count + json_object_size(recorded) == 0)
        return result_settled();
    json_t *present = NULL, *own = arena_tree(memory, json_object());
    reconcile_result state = asg_list_hooks(&eks->scope.aws, eks->group, &present);
    if (!is_settled(state))
        return state;
    tree_each_member(name, unused, recorded) {
        if (tree_contains(present, name))
            json_object_set_new(own, name, json_true());
    }
    aws_hook *hooks = arena_array(memory, aws_hook, count);
    for (size_t i = 0; i < count; i++) {
        hooks[i] = aws_hook_of(json_array_get(eks->obj->hooks, i));
        json_object_set_new(own, hooks[i].name, json_true());
    }
    state_annotation_write(meta, ANNOTATION_EKS_HOOKS, own);
    ctx_checkpoint(eks->ctx);
    return asg_keep_hooks(&eks->scope.aws, eks->group, hooks, count,
                          arena_tree(memory, tree_sorted_keys(own)));
}

/* EKS runs one update at a time. The group shrinks before an upgrade and grows after it, so that
 * the fewest nodes are replaced; but an upgrade that cannot start holds up no growth. */
static reconcile_result update(eks_scope *eks, bool may_upgrade)
{
    const pool_scope *self = eks->pool;
    bool upgrades = may_upgrade && eks->needs_upgrade && is_settled(self->ended) &&
                    self->group.capacity <= self->size;
    reconcile_result state = eks_ensure_config(eks, !upgrades);
    if (!upgrades || !is_settled(state))
        return state;
    state = eks_start_upgrade(eks);
    if (state.state == RESULT_FAILED || g_strcmp0(state.reason, REASON_WORKLOAD_UNREACHABLE) == 0)
        eks_ensure_config(eks, true);
    return state;
}

static reconcile_result await_instances(const eks_scope *eks)
{
    const pool_scope *self = eks->pool;
    const char *code = NULL, *issues = nodegroup_issues(ctx_arena(eks->ctx), eks->nodegroup, &code);
    if (eks->group != NULL && eks->group->member_count == (size_t)self->size &&
        eks->group->active == self->size)
        return result_settled();
    return first_unsettled(
        aws_check_launches(&eks->scope, eks->group),
        result_waiting(eks->ctx, "Scaling", "it has %zu instance%s, and wants %d%s%s",
                       self->group.member_count, plural_ending((gint64)self->group.member_count),
                       self->size, issues != NULL ? "; " : "", nonempty_or(issues, "")));
}

static reconcile_result ensure(pool_scope *self, const pool_revision *revision, int capacity)
{
    eks_scope *eks = self->cloud;
    if (eks->nodegroup == NULL)
        return eks_create(eks, capacity);
    if (eks_is(eks, "DELETING") || self->group.busy.state == RESULT_FAILED)
        return self->group.busy;
    reconcile_result tags = ensure_tags(eks), hooks = ensure_hooks(eks);
    reconcile_result labelled = first_unsettled(tags, hooks);
    if (!is_settled(self->group.busy))
        return labelled.state == RESULT_FAILED ? labelled : self->group.busy;
    reconcile_result state = first_unsettled(update(eks, revision != NULL), labelled);
    return first_unsettled(state, await_instances(eks));
}

static reconcile_result end(pool_scope *self, const pool_member *member, G_GNUC_UNUSED bool shrink)
{
    return eks_end_member(self->cloud, member->instance);
}

/* Leaving */

static reconcile_result remove_template(const eks_scope *eks)
{
    const aws_managed_pool *obj = eks->obj;
    /* A new node group can be missing from a read, also after another read has shown it. */
    bool may_be_unseen = (meta_annotation(&obj->meta, ANNOTATION_EKS_NODEGROUP) != NULL ||
                          meta_annotation(&obj->meta, ANNOTATION_AWS_TEMPLATE) != NULL) &&
                         !tree_bool(ctx_scratch(eks->ctx), DELETION_SEEN);
    bool has_template =
        obj->template != NULL || meta_annotation(&obj->meta, ANNOTATION_AWS_TEMPLATE);
    if (may_be_unseen && !ctx_reached(eks->ctx, obj->meta.deleted + AWS_READS_LAG)) {
        nodegroup_watch(&eks->scope.aws, eks->scope.cluster_name, eks->name);
        if (has_template)
            template_watch(&eks->scope.aws, eks_template_name(eks));
        return result_waiting(eks->ctx, "Deleting", "making sure that no node group was made");
    }
    if (!has_template || eks->pool->group.is_foreign)
        return result_settled();
    return aws_remove_template(&eks->scope, eks_template_name(eks),
                               aws_pool_borrows_template(obj) ? NULL : obj->template_id, false);
}

static reconcile_result destroy(pool_scope *self)
{
    const eks_scope *eks = self->cloud;
    if (eks->nodegroup == NULL)
        return remove_template(eks);
    meta_set_annotation(self->obj, ANNOTATION_AWS_TEMPLATE, eks->nodegroup->template_name);
    ctx_checkpoint(self->ctx);
    if (eks_is(eks, "DELETING"))
        tree_set(ctx_scratch(self->ctx), DELETION_SEEN, json_true());
    if (eks_is(eks, "DELETING") || aws_is_under_way(self->group.busy))
        return self->group.busy;

    json_auto_t *running = json_array();
    pool_each_member(each, self) {
        if (each->state != INSTANCE_ENDING)
            json_array_append_new(running, json_string(each->provider_id));
    }
    reconcile_result state = eks_stop_launches(eks);
    if (!is_settled(state) ||
        !is_settled(state = managed_drain_all(self, self->context.cluster_name, running)))
        return state;
    state = nodegroup_delete(&eks->scope.aws, eks->nodegroup, eks->group);
    return eks_is(eks, "DELETE_FAILED")
               ? self->group.busy
               : first_unsettled(state, aws_under_way(self->ctx, "DeleteNodegroup"));
}

static reconcile_result release(pool_scope *self)
{
    const eks_scope *eks = self->cloud;
    reconcile_result state = open_nodegroup(self);
    if (is_settled(state) && eks->obj->template != NULL)
        state = aws_untag_template(&eks->scope, eks_template_name(eks));
    if (!is_settled(state) || eks->nodegroup == NULL ||
        scope_claim(&eks->scope, eks->nodegroup->tags, self->obj->name) != CLAIM_OURS)
        return state;
    return nodegroup_retag(&eks->scope.aws, eks->nodegroup,
                           scope_untagging(&eks->scope, eks->nodegroup->tags));
}

/* Reporting */

static void report_health(const eks_scope *eks)
{
    const char *code = NULL, *issues = nodegroup_issues(ctx_arena(eks->ctx), eks->nodegroup, &code);
    condition_set(&eks->obj->meta, CONDITIONS_OLD_FORM,
                  (condition){.type = "NodegroupHealthy",
                              .status = condition_status_of(issues == NULL),
                              .reason = code,
                              .message = issues,
                              .severity = "Warning"},
                  ctx_now(eks->ctx));
    managed_warn(eks->pool, "UpdateSucceeded", "UpdateFailed", eks_upgrade_failure(eks));
}

static void report_status(pool_scope *self, reconcile_result state)
{
    reconcile_context *ctx = self->ctx;
    const eks_scope *eks = self->cloud;
    const eks_nodegroup *nodegroup = eks->nodegroup;
    aws_managed_pool *obj = (aws_managed_pool *)self->obj;
    bool is_final = aws_is_final_refusal(state) || eks_is(eks, "CREATE_FAILED");
    obj->failure_reason = is_final ? "InvalidConfiguration" : NULL;
    obj->failure_message = is_final ? state.message : NULL;
    bool is_up = eks->is_observed && !obj->meta.deleting &&
                 (eks_is(eks, "ACTIVE") || eks_is(eks, "UPDATING") || eks_is(eks, "DEGRADED"));
    if (eks->is_observed || obj->ready == NULL)
        obj->ready = json_boolean(is_up);
    scope_report(ctx, self->obj, "EKSNodegroupReady", is_up ? result_settled() : state);
    scope_report(ctx, self->obj, "Ready",
                 is_up && state.state != RESULT_FAILED ? result_settled() : state);
    if (!eks->is_observed)
        return;

    obj->provider_ids = self->provider_ids;
    obj->replicas = (int)json_array_size(self->provider_ids);
    if (obj->template != NULL && !obj->meta.deleting)
        scope_report(ctx, self->obj, "LaunchTemplateReady", eks->template_state);
    if (nodegroup == NULL)
        return;
    report_health(eks);
    if (nodegroup->revision.template_id != NULL && is_settled(eks->template_state)) {
        obj->template_id = nodegroup->revision.template_id;
        obj->template_version =
            arena_printf(ctx_arena(ctx), "%d", nodegroup->revision.template_version);
    }
    if (state.state == RESULT_WAITING && state.cause == CAUSE_OTHER) {
        nodegroup_watch(&eks->scope.aws, nodegroup->cluster, nodegroup->name);
        if (nodegroup->group_name != NULL)
            asg_watch(&eks->scope.aws, nodegroup->group_name);
    }
}

static const pool_driver driver = {
    .context_size = sizeof(eks_scope),
    .finalizer = FINALIZER_AWS_MANAGED_POOL,
    .observe = observe,
    .set_limits = set_limits,
    .resolve = resolve,
    .ensure = ensure,
    .end = end,
    .destroy = destroy,
    .release = release,
    .report = report_status,
};

static reconcile_result reconcile(reconcile_context *ctx, void *record)
{
    return pool_reconcile(ctx, record, &driver);
}

const controller aws_managed_pool_controller = {
    .name = "awsmanagedmachinepool",
    .kind = &aws_managed_pool_kind,
    .reconcile = reconcile,
    .release = pool_release,
    .pool_driver = &driver,
    .account = &aws_account,
};
