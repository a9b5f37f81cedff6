/* The one write that brings a scale set its model, capacity, tags and bootstrap data. The capacity
 * is never lowered: Azure does that as it deletes an instance. */
#include "api/core/revision_history.h"
#include "base/digest.h"
#include "cloud/tags.h"
#include "providers/azure/client/scale_set_merge.h"
#include "providers/azure/controllers/scale_set_scope.h"

#define TAG_CUSTOM_DATA "capz-custom-data-hash"

/* A capacity written while an instance is being deleted would add one too many. In turn, an
 * instance's deletion waits for the pool's write. */
static bool is_deleting_instances(const pool_scope *self)
{
    /* A deletion lasts until its object has gone, whose name the next instance might get. */
    summary_list objects = ctx_scan_key(self->ctx, &azure_pool_machine_kind, self->obj->name);
    int unlisted = 0;
    list_each(object, objects)
        unlisted += object->deleting;
    pool_each_member(each, self) {
        if (each->state == INSTANCE_ENDING || ctx_under_way(self->ctx, each->object).mutations > 0)
            return true;
        unlisted -= each->object != NULL && each->object->deleting;
    }
    return unlisted > 0;
}

static json_t *tags_of(scale_set_scope *s, const pool_revision *revision)
{
    arena *memory = ctx_arena(s->ctx);
    json_t *tags = azure_tags_for(s->ctx, &s->obj->meta, &s->target, s->set.tags,
                                  tags_merged(memory, s->cluster->tags, s->obj->tags));
    if (!is_imported(&s->obj->meta))
        azure_add_worker_tags(tags, &s->target);
    if (revision != NULL)
        tree_set_string(tags, TAG_MODEL, revision->id);
    return tags;
}

/* Azure never shows custom data, so a tag keeps its digest. */
static reconcile_result add_custom_data(scale_set_scope *s, const pool_revision *revision,
                                        scale_set_change *change)
{
    const char *encoded = NULL;
    if (is_imported(&s->obj->meta) && !is_nonempty(revision->pool->template.spec.data_secret_name))
        return result_settled(); /* The set keeps what it has. */
    reconcile_result state = azure_custom_data(s->ctx, &revision->pool->template.spec, &encoded);
    if (!is_settled(state))
        return state;
    hex_digest digest = digest_of_text(encoded);
    if (change->model != NULL || !tree_is(s->set.tags, TAG_CUSTOM_DATA, digest.text))
        change->custom_data = encoded;
    tree_set_string(change->tags, TAG_CUSTOM_DATA, digest.text);
    return state;
}

/* Tags the set with the time from which instances have the new model. It is taken from the newest
 * instance, so that drover's clock is never compared with Azure's. */
static void date_model(const pool_scope *self, json_t *tags)
{
    instant newest = 0;
    pool_each_member(each, self)
        newest = MAX(newest, each->created);
    if (newest != 0)
        tree_set_string(tags, TAG_MODEL_SINCE, instant_format(newest + SECONDS(1)).text);
}

/* The pool records which parts of the set are its own, so that a later model removes no other. */
static reconcile_result add_model(scale_set_scope *s, const pool_revision *revision,
                                  scale_set_change *change)
{
    arena *memory = ctx_arena(s->ctx);
    object_meta *obj = &s->obj->meta;
    json_t *model = NULL;
    reconcile_result state = scale_set_model_of(s, revision, false, &model);
    if (!is_settled(state))
        return state;
    json_t *parts = scale_set_parts(memory, model);
    if (g_strcmp0(s->pool->group.revision, revision->id) != 0) {
        json_t *recorded = state_annotation_read(memory, obj, ANNOTATION_AZURE_PARTS);
        if (azure_is_stamped(&s->target, s->set.tags))
            scale_set_upgrade_parts(memory, recorded, s->set.resource);
        json_object_update(parts, recorded);
        state = scale_set_model_of(s, revision, true, &change->model);
    }
    if (change->model != NULL)
        scale_set_merge(memory, change->model, s->set.resource, parts);
    if (change->model != NULL && !tree_is(s->set.tags, TAG_MODEL, revision->id))
        date_model(s->pool, change->tags);
    if (change->model != NULL && is_imported(obj))
        scale_set_keep_settings(change->model, s->set.resource);
    state_annotation_write(obj, ANNOTATION_AZURE_PARTS, parts);
    return state;
}

static reconcile_result send_write(scale_set_scope *s, azure_write write)
{
    s->is_changing = true;
    azure_work_start(&s->work, write);
    return s->pool->group.exists
               ? azure_work_result(&s->work, "ScaleSetUpdating", "updating the scale set")
               : azure_work_result(&s->work, "ScaleSetCreating", "creating the scale set");
}

/* Whether the set's present model was made with the bootstrap Secret that `revision` names. */
static bool shares_bootstrap_secret(const scale_set_scope *s, const pool_revision *revision)
{
    const revision_entry *present = revision_history_find(
        revision_history_read(ctx_arena(s->ctx), &s->obj->meta), s->pool->group.revision);
    return present == NULL ||
           tree_is(json_object_get(present->group_fields, "spec.template.spec.bootstrap"),
                   "dataSecretName", revision->pool->template.spec.data_secret_name);
}

/* A model that cannot be written must not stop scaling or repair. So the set grows on the model
 * that it has, up to its size. False if there is nothing to add. */
static bool growth_without_model(scale_set_scope *s, const pool_revision *revision, int capacity,
                                 azure_write *growth)
{
    const pool_scope *self = s->pool;
    int add = MIN(capacity, self->size) - self->group.capacity;
    if (!self->group.exists || add <= 0 || is_deleting_instances(self))
        return false;
    scale_set_change change = {.capacity = some_int((int)self->group.member_count + add),
                               .tags = tags_of(s, NULL)};
    if (shares_bootstrap_secret(s, revision) && !is_settled(add_custom_data(s, revision, &change)))
        return false;
    *growth = scale_set_write(s->ctx, &s->target, &s->set, change);
    return true;
}

/* The type of identity is the revision's, and its role is the one that the spec has now. */
static reconcile_result sync_roles(scale_set_scope *s, const azure_machine_pool *revision)
{
    azure_vm_identity identity = s->obj->identity;
    identity.type = revision->identity.type;
    return azure_sync_roles(&s->work, &s->obj->meta, &identity, s->set.principal);
}

reconcile_result scale_set_ensure(pool_scope *self, const pool_revision *revision, int capacity)
{
    scale_set_scope *s = self->cloud;
    reconcile_context *ctx = self->ctx;
    bool is_stamped = azure_is_stamped(&s->target, s->set.tags);
    if (s->is_enrolling)
        return result_waiting(ctx, "RecordingInstances", "new instances are being given objects");
    if (!is_settled(self->group.busy) || (revision == NULL && !is_stamped))
        return result_settled();

    scale_set_change change = {.tags = tags_of(s, revision)};
    int listed = (int)self->group.member_count, add = MAX(capacity - self->group.capacity, 0);
    bool is_short = listed < s->set.capacity && !self->sized_externally;
    if (!self->group.exists || ((add > 0 || is_short) && !is_deleting_instances(self)))
        change.capacity = some_int(listed + add);
    reconcile_result state = revision != NULL ? add_model(s, revision, &change) : result_settled();
    azure_write growth;
    if (state.state == RESULT_FAILED && growth_without_model(s, revision, capacity, &growth))
        return send_write(s, growth);

    /* New bootstrap data goes with the next write, or at once if an autoscaler adds instances.
     * The write that takes a scale set over changes nothing but its tags. */
    bool has_new_tags = !tree_equal(change.tags, s->set.tags);
    bool is_due = change.model != NULL || change.capacity.is_set;
    if (is_settled(state) && revision != NULL &&
        (is_due || (is_stamped && (has_new_tags || self->sized_externally))))
        state = add_custom_data(s, revision, &change);
    if (!is_settled(state))
        return state;
    if (!is_due && !has_new_tags && change.custom_data == NULL) {
        azure_work_is_done(ctx);
        return revision != NULL ? sync_roles(s, revision->object) : state;
    }

    /* If Azure refuses both the model and the growth, they take turns. */
    azure_write write = scale_set_write(ctx, &s->target, &s->set, change);
    bool grows = change.model != NULL && azure_work_was_refused(ctx, write) &&
                 growth_without_model(s, revision, capacity, &growth) &&
                 g_strcmp0(s->work.sent, growth.description) != 0;
    return send_write(s, grows ? growth : write);
}
