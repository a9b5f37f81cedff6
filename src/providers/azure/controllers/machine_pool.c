/* The pool driver of AzureMachinePools. An instance is ended by its own object (pool_machine.c). */
#include <string.h>

#include "api/core/name_template.h"
#include "api/names.h"
#include "controllers/adoption.h"
#include "providers/azure/api/pool_machine.h"
#include "providers/azure/controllers/account.h"
#include "providers/azure/controllers/controllers.h"
#include "providers/azure/controllers/pool_common.h"
#include "providers/azure/controllers/scale_set_scope.h"

enum {
    LARGEST_SET = 1000,
    MOST_REPORTED = 100, /* A longer list would be written again at each step of a rollout. */
};

/* Finding the set */

static reconcile_result locate(pool_scope *self)
{
    scale_set_scope *s = self->cloud;
    const pool_context *context = &self->context;
    reconcile_result state = pool_awaits_owners(s->ctx, context);
    state =
        is_settled(state)
            ? azure_cluster_of(s->ctx, cluster_named(s->ctx, context->cluster_name), &s->cluster)
            : state;
    if (!is_settled(state))
        return state;
    azure_placement wanted = {.group = azure_cluster_network(ctx_arena(s->ctx), s->cluster).group,
                              .name = azure_pool_set_name(ctx_arena(s->ctx), s->obj),
                              .cluster = context->cluster_name,
                              .flexible = azure_pool_is_flexible(s->obj)};
    s->settings = (vm_settings){.ctx = s->ctx,
                                .obj = &s->obj->meta,
                                .template = &s->obj->template,
                                .identity = &s->obj->identity,
                                .cluster = s->cluster,
                                .target = &s->target,
                                .location = s->obj->location};
    return azure_locate(s->ctx, &s->obj->meta, s->cluster, wanted, &s->target);
}

static reconcile_result claim(scale_set_scope *s)
{
    reconcile_context *ctx = s->ctx;
    azure_machine_pool *obj = s->obj;
    const char *provider_id = azure_provider_id(ctx_arena(ctx), s->target.id);
    json_auto_t *ids = json_pack("[s]", provider_id);
    azure_resource found = {.pool = s->pool,
                            .finalizer = FINALIZER_POOL,
                            .target = &s->target,
                            .tags = s->set.tags,
                            .provider_ids = ids,
                            .set = &s->set};
    json_auto_t *changes = json_array();
    bool exists = s->pool->group.exists;
    if (obj->meta.deleting)
        return azure_claim(&found, NULL);
    if (exists && (g_strcmp0(s->set.orchestration, "Flexible") == 0) != s->target.at.flexible)
        return result_failed(ctx, "InvalidTemplate",
                             "spec.orchestrationMode differs from that of %s", s->target.id);
    reconcile_result state = azure_owner_of(&found) == OWNER_UNKNOWN && !asks_to_adopt(&obj->meta)
                                 ? scale_set_list_changes(s, changes)
                                 : result_settled();
    obj->machine_kind = azure_pool_machine_kind.name;
    state = is_settled(state) ? azure_claim(&found, changes) : state;
    if (exists && is_settled(state))
        obj->provider_id = provider_id;
    return state;
}

/* Members */

static const azure_pool_machine_indexed_fields *indexed_fields_of(const summary *object)
{
    static const azure_pool_machine_indexed_fields none;
    return object != NULL ? object->indexed : &none;
}

static const char *object_name(const scale_set_scope *s, const char *instance_id)
{
    g_autofree char *suffix = g_strdelimit(g_ascii_strdown(instance_id, -1), "_", '-');
    return arena_printf(ctx_arena(s->ctx), "%s-%s", s->obj->meta.name, suffix);
}

static size_t count_objects(const scale_set_scope *s)
{
    return ctx_scan_key(s->ctx, &azure_pool_machine_kind, s->obj->meta.name).count;
}

/* The object of a steady instance reads nothing from Azure until its state is cleared. */
static void wake_object(reconcile_context *ctx, const summary *object)
{
    if (indexed_fields_of(object)->steady)
        ((azure_pool_machine *)ctx_edit(ctx, ctx_open(ctx, object)))->state = NULL;
}

/* Whether the instance is older than the set's model, while the state is an old copy. Such a state
 * cannot know which model the instance was made from. */
static bool predates_model(const scale_set_scope *s, const azure_instance *instance)
{
    instant since = instant_parse(json_string_value(json_object_get(s->set.tags, TAG_MODEL_SINCE)));
    return instance->created != 0 && instance->created < since &&
           accepts_old_state(s->ctx, cluster_named(s->ctx, s->pool->context.cluster_name));
}

static bool all_have_other_images(scale_set_scope *s)
{
    if (!s->other_images.is_set)
        s->other_images = some_int((int)scale_set_count_other_images(&s->set));
    return s->other_images.value == (int)json_object_size(s->set.instances);
}

/* The revision of an instance whose object records none. drover changes the model only while every
 * instance has an object, so a newly seen instance has the set's revision. But after a take-over or
 * with an old state, a rollout may be half done, so an instance with another image is outdated.
 * There are two exceptions. If all instances differ, Azure just spells the image in another way.
 * And the instances that an imported set comes with are up to date. */
static const char *revision_of_new(scale_set_scope *s, const azure_instance *instance)
{
    g_autofree char *image = azure_image_key(s->set.image);
    bool has_model = instance->image == NULL || g_str_equal(instance->image, image) ||
                     (azure_is_stamped(&s->target, s->set.tags) ? all_have_other_images(s)
                                                                : is_imported(&s->obj->meta));
    return has_model && !predates_model(s, instance) ? s->pool->group.revision : REVISION_UNKNOWN;
}

static pool_member member_of(scale_set_scope *s, const azure_instance *instance,
                             const summary *object, const char *prefix)
{
    reconcile_context *ctx = s->ctx;
    const azure_pool_machine_indexed_fields *indexed = indexed_fields_of(object);
    pool_member member = {
        .instance = instance,
        .id = instance->id,
        .provider_id = arena_text(ctx_arena(ctx), g_strconcat(prefix, instance->id, NULL)),
        .zone = instance->zone,
        .revision = indexed->model != NULL ? indexed->model : revision_of_new(s, instance),
        .created = instance->created,
        .state = g_str_equal(instance->state, "Deleting") ? INSTANCE_ENDING : INSTANCE_ACTIVE,
        .object = object,
        .marked = indexed->marked,
        .failed = indexed->failed,
    };
    if (!azure_instance_is_steady(instance))
        wake_object(ctx, object);
    if (object != NULL && indexed->vm_id == NULL && instance->vm_id != NULL)
        meta_set_annotation(ctx_edit(ctx, ctx_open(ctx, object)), ANNOTATION_AZURE_VM_ID,
                            instance->vm_id);
    if (object != NULL && indexed->model == NULL && member.revision != NULL) {
        meta_set_annotation(ctx_edit(ctx, ctx_open(ctx, object)), ANNOTATION_AZURE_MODEL,
                            member.revision);
        s->is_enrolling = true;
    }
    return member;
}

/* Whether the object or the Machine of an earlier instance with this ID still exists. The new
 * instance must not inherit it. */
static bool awaits_its_name(const scale_set_scope *s, const azure_instance *instance,
                            const summary *object)
{
    if (object != NULL)
        return azure_instance_is_successor(instance, indexed_fields_of(object)->vm_id);
    const summary *its_machine = pool_machine(s->ctx, object_name(s, instance->id));
    return its_machine != NULL && its_machine->deleting;
}

/* Returns how many are active. */
static int list_members(scale_set_scope *s)
{
    arena *memory = ctx_arena(s->ctx);
    pool_group *group = &s->pool->group;
    size_t count = json_object_size(s->set.instances);
    const char *prefix = scale_set_provider_id(memory, &s->target, "");
    azure_instance *instance = arena_array(memory, azure_instance, count);
    int active = 0;
    group->members = arena_array(memory, pool_member, count);
    ctx_begin_independent(s->ctx);
    tree_each_member(id, entry, s->set.instances) {
        record_read(&azure_instance_record, entry, instance);
        const summary *object = ctx_peek(s->ctx, &azure_pool_machine_kind, object_name(s, id));
        if (awaits_its_name(s, instance, object))
            continue;
        pool_member member = member_of(s, instance++, object, prefix);
        group->members[group->member_count++] = member;
        active += member.state == INSTANCE_ACTIVE;
    }
    ctx_end_independent(s->ctx);
    return active;
}

static object_meta *new_object(pool_scope *self, const pool_member *member)
{
    scale_set_scope *s = self->cloud;
    arena *memory = ctx_arena(self->ctx);
    azure_pool_machine *made = object_new(memory, &azure_pool_machine_kind, self->obj->namespace,
                                          object_name(s, member->id));
    made->instance_id = member->id;
    made->provider_id = member->provider_id;
    meta_set_label(&made->meta, s->target.at.cluster, "owned");
    meta_set_label(&made->meta, LABEL_AZURE_POOL,
                   arena_text(memory, name_as_label(self->obj->name)));
    meta_set_annotation(&made->meta, ANNOTATION_AZURE_MODEL, member->revision);
    meta_set_annotation(&made->meta, ANNOTATION_AZURE_VM_ID,
                        ((const azure_instance *)member->instance)->vm_id);
    meta_add_finalizer(&made->meta, FINALIZER_AZURE_POOL_MACHINE);
    s->is_enrolling = true;
    return &made->meta;
}

static bool is_gone(pool_scope *self, const summary *object)
{
    wake_object(self->ctx, object);
    return indexed_fields_of(object)->gone;
}

/* The group */

/* Whether instances may still be on their way. Soon after a write, a list that is shorter than the
 * capacity may just lag. Later it means that Azure has given up on the missing instances, or has
 * evicted them. */
static bool awaits_instances(scale_set_scope *s)
{
    const pool_group *group = &s->pool->group;
    json_t *scratch = ctx_scratch(s->ctx);
    bool is_busy = s->work.running || (group->exists && !azure_is_at_rest(s->set.state)) ||
                   group->member_count < json_object_size(s->set.instances);
    if (is_busy || (int)group->member_count >= s->set.capacity) {
        tree_set(scratch, "shortSince", NULL);
        return is_busy;
    }
    instant since = tree_int(scratch, "shortSince", ctx_now(s->ctx));
    tree_set(scratch, "shortSince", json_integer(since));
    return !ctx_reached(s->ctx, since + MINUTES(1) + 2 * azure_sweep_period(s->set.capacity, true));
}

static void describe_group(scale_set_scope *s)
{
    pool_group *group = &s->pool->group;
    group->is_deleting = g_strcmp0(s->set.state, "Deleting") == 0;
    group->capacity = list_members(s);
    if (awaits_instances(s)) {
        group->capacity += MAX(s->set.capacity - (int)group->member_count, 0);
        group->busy =
            azure_work_result(&s->work, "WaitingForAzure", "Azure is working on the scale set");
        s->is_changing = true;
    } else if (!group->exists && count_objects(s) > 0) {
        /* A new scale set numbers its instances from 0, so they would inherit the old
         * objects. */
        group->busy = result_waiting(s->ctx, "ScaleSetMissing",
                                     "the scale set is gone; its objects go first");
    }
    if (s->pool->sized_externally)
        group->capacity = s->set.capacity;
}

static reconcile_result observe(pool_scope *self)
{
    scale_set_scope *s = self->cloud;
    reconcile_context *ctx = self->ctx;
    *s = (scale_set_scope){.ctx = ctx, .pool = self, .obj = (azure_machine_pool *)self->obj};
    reconcile_result state = azure_open_pool(self, locate, &s->target, &s->work);
    if (!is_settled(state))
        return state;
    if (!scale_set_read(ctx, &s->target, false, &s->set))
        return result_incomplete(ctx);
    self->group.exists = s->set.resource != NULL;
    state = claim(s);
    if (!is_settled(state) || self->group.is_foreign)
        return state;
    if (!self->obj->deleting) {
        azure_write_cloud_config(&s->settings);
        azure_report(
            ctx, self->obj,
            azure_judge_cloud_config(&s->settings, self->context.pool->template.spec.bootstrap));
        scale_set_resolve(s);
    }
    describe_group(s);
    return ctx_reads_complete(ctx) ? state : result_incomplete(ctx);
}

static void set_limits(pool_scope *self)
{
    const azure_machine_pool *obj = (const azure_machine_pool *)self->obj;
    int surge = obj->max_surge != NULL ? count_or_percent(obj->max_surge, self->size, true) : 1;
    self->surge = MIN(surge, MAX(LARGEST_SET - self->size, 1));
    self->unavailable = count_or_percent(obj->max_unavailable, self->size, false);
    self->delays.end = MINUTES(int_or(obj->template.termination_notice_minutes, 0));
    self->order = g_strcmp0(obj->delete_policy, "Newest") == 0 ? DELETE_NEWEST : DELETE_OLDEST;
    if (g_strcmp0(obj->delete_policy, "Random") == 0)
        self->order = DELETE_ANY;
}

static reconcile_result resolve(pool_scope *self, pool_revision *target)
{
    scale_set_scope *s = self->cloud;
    set_limits(self);
    if (ctx_observation(self->ctx) != NULL)
        ctx_observation(self->ctx)->launch = scale_set_describe_launch(s);
    target->id = s->wanted.id;
    target->resolved = s->wanted.resolved;
    return s->resolved;
}

static reconcile_result destroy(pool_scope *self)
{
    scale_set_scope *s = self->cloud;
    reconcile_context *ctx = self->ctx;
    if (!self->group.is_foreign && (self->group.exists || s->work.running)) {
        bool may_grow =
            (int)self->group.member_count < s->set.capacity && !is_settled(self->group.busy);
        if (!s->work.running && !self->group.is_deleting && !may_grow)
            azure_work_start(&s->work, scale_set_delete(ctx, &s->target, &s->set));
        return azure_work_result(&s->work, "ScaleSetDeleting", "deleting the scale set");
    }
    reconcile_result state = self->group.is_foreign
                                 ? result_settled()
                                 : azure_sync_roles(&s->work, self->obj, &s->obj->identity, NULL);
    if (is_settled(state) && count_objects(s) > 0)
        return result_waiting(ctx, "InstanceLeaving",
                              "waiting for the objects of its instances to go");
    return state;
}

/* Takes drover's tags off the set. The role of its identity stays, as the instances need it. */
static reconcile_result release(pool_scope *self)
{
    scale_set_scope *s = self->cloud;
    reconcile_context *ctx = self->ctx;
    if (meta_annotation(self->obj, ANNOTATION_AZURE_PLACEMENT) == NULL)
        return result_settled();
    reconcile_result state = azure_return_to_pool(ctx, self->obj, self->obj, &s->target);
    if (!is_settled(state))
        return state;
    s->work = azure_work_follow(ctx, self->obj, &s->target, s->target.at.name);
    if (!scale_set_read(ctx, &s->target, true, &s->set))
        return result_incomplete(ctx);
    scale_set_change change = {.tags =
                                   azure_tags_released(ctx, self->obj, &s->target, s->set.tags)};
    if (change.tags == NULL && !s->work.running)
        return result_settled();
    if (!s->work.running && azure_is_at_rest(s->set.state))
        azure_work_start(&s->work, scale_set_write(ctx, &s->target, &s->set, change));
    return azure_work_result(&s->work, REASON_ORPHANING, "removing drover's tags");
}

/* Status */

/* Also sets the number of Ready Nodes, and the lowest version that a Node runs. */
static void report_members(const scale_set_scope *s)
{
    const pool_scope *self = s->pool;
    azure_machine_pool *obj = s->obj;
    bool lists = self->group.member_count > 0 && self->group.member_count <= MOST_REPORTED;
    obj->instances = lists ? arena_tree(ctx_arena(s->ctx), json_array()) : NULL;
    obj->replicas = 0;
    obj->version = NULL;
    pool_each_member(each, self) {
        const azure_pool_machine_indexed_fields *indexed = indexed_fields_of(each->object);
        const azure_instance *instance = each->instance;
        obj->replicas += indexed->ready;
        if (indexed->version != NULL &&
            (obj->version == NULL || strverscmp(indexed->version, obj->version) < 0))
            obj->version = indexed->version;
        azure_pool_instance entry = {
            .id = each->id,
            .name = instance->name,
            .provider_id = each->provider_id,
            .state = instance->state,
            .version = indexed->version,
            .latest_model = json_boolean(g_strcmp0(each->revision, s->wanted.id) == 0),
        };
        if (lists)
            json_array_append_new(obj->instances,
                                  record_to_tree(&azure_pool_instance_record, &entry));
    }
}

static void report_set(const scale_set_scope *s)
{
    const pool_scope *self = s->pool;
    azure_machine_pool *obj = s->obj;
    bool is_new = !self->group.exists || g_strcmp0(s->set.state, "Creating") == 0;
    /* One instance that failed leaves the whole set Failed until its next write. */
    bool has_failed = g_strcmp0(s->set.state, "Failed") == 0 && obj->replicas < self->size;
    bool is_current = self->group.exists && g_strcmp0(self->group.revision, s->wanted.id) == 0 &&
                      self->decision.counts.outdated == 0;

    obj->state = s->set.state;
    obj->ready = json_boolean(!is_new);
    azure_report(s->ctx, &obj->meta,
                 (condition){"ScaleSetRunning", condition_status_of(!is_new && !has_failed),
                             has_failed ? "ScaleSetProvisionFailed" : "ScaleSetCreating",
                             s->work.problem, has_failed ? "Error" : "Info"});
    azure_report(s->ctx, &obj->meta,
                 (condition){"ScaleSetModelUpdated", condition_status_of(is_current),
                             "ScaleSetModelOutOfDate"});
    azure_report(
        s->ctx, &obj->meta,
        (condition){"ScaleSetDesiredReplicas", condition_status_of(obj->replicas == self->size),
                    obj->replicas < self->size ? "ScaleSetScalingUp" : "ScaleSetScalingDown"});
}

static void report_status(pool_scope *self, reconcile_result state)
{
    scale_set_scope *s = self->cloud;
    azure_machine_pool *obj = (azure_machine_pool *)self->obj;
    if (s->is_changing || s->target.is_deleting || self->decision.counts.leaving > 0)
        scale_set_read(self->ctx, &s->target, true, &s->set);
    if (self->is_decided && ctx_reads_complete(self->ctx)) {
        report_members(s);
        report_set(s);
    }
    if (self->is_decided && is_settled(state))
        obj->last_reconciled_replicas = some_int(self->size);
    obj->provider_ids = self->provider_ids;
    obj->failure_reason = azure_needs_attention(state) ? state.reason : NULL;
    obj->failure_message = azure_needs_attention(state) ? state.message : NULL;
    azure_report(self->ctx, self->obj, condition_of("Ready", state));
}

static const pool_driver driver = {
    .context_size = sizeof(scale_set_scope),
    .finalizer = FINALIZER_POOL,
    .instance_kind = &azure_pool_machine_kind,
    .observe = observe,
    .new_object = new_object,
    .is_gone = is_gone,
    .set_limits = set_limits,
    .resolve = resolve,
    .ensure = scale_set_ensure,
    .destroy = destroy,
    .release = release,
    .report = report_status,
};

const controller azure_machine_pool_controller = {
    .name = "azuremachinepool",
    .kind = &azure_machine_pool_kind,
    .reconcile = azure_reconcile_pool,
    .release = pool_release,
    .pool_driver = &driver,
    .account = &azure_account,
};
