/* A source is first recorded as not applied, then applied, then recorded as applied. So wherever
 * drover stops, a binding claims no more than the cluster has had. */
#include "providers/addons/api/binding.h"

#include <string.h>

#include "api/kubernetes/kinds.h"
#include "controllers/common.h"
#include "engine/live_object.h"
#include "engine/workload.h"
#include "providers/addons/api/resource_set.h"
#include "providers/addons/api/source.h"
#include "providers/addons/controllers/controllers.h"

#define LONGEST_PAUSE MINUTES(2)

enum {
    MOST_ENTRIES = 100, /* For one set. */
    LONGEST_MESSAGE = 1000,
};

/* One reconcile of a binding. */
typedef struct {
    reconcile_context *ctx;
    const char *cluster_name;
    const json_t *old_failures;
    json_t *failures;
    GPtrArray *to_apply; /* Of workload_objects. */
    workload *cluster;   /* Set once there is something to apply. */
} binding_pass;

/* One source of one set. */
typedef struct {
    const resource_set_spec *set;
    json_t *bound; /* The set's item of spec.bindings. */
    const json_t *reference;
    const object_meta *source;
    const char *key, *hash;
} bound_source;

/* Entries */

static bool names_same_source(const json_t *a, const json_t *b)
{
    return tree_equal(tree_get(a, "kind"), tree_get(b, "kind")) &&
           tree_equal(tree_get(a, "name"), tree_get(b, "name"));
}

static json_t *find_source(const json_t *items, const json_t *reference)
{
    tree_each(item, items) {
        if (names_same_source(item, reference))
            return item;
    }
    return NULL;
}

/* The entry of a source that has left the set stays, until its place is needed. */
static json_t *add_entry(const bound_source *self)
{
    json_t *entries = tree_ensure_array(self->bound, "resources");
    for (size_t i = 0; json_array_size(entries) >= MOST_ENTRIES && i < MOST_ENTRIES; i++) {
        if (find_source(self->set->sources, json_array_get(entries, i)) == NULL)
            json_array_remove(entries, i);
    }
    json_t *entry = tree_copy(self->reference);
    json_array_append_new(entries, entry);
    return entry;
}

static void record_entry(const binding_pass *pass, const bound_source *self, bool is_applied)
{
    json_t *entry = find_source(tree_get(self->bound, "resources"), self->reference);
    entry = entry != NULL ? entry : add_entry(self);
    if (tree_is(entry, "hash", self->hash) && tree_bool(entry, "applied") == is_applied)
        return;
    tree_set_string(entry, "hash", self->hash);
    tree_set(entry, "applied", json_boolean(is_applied));
    tree_set_string(entry, "lastAppliedTime", instant_format(ctx_now(pass->ctx)).text);
}

/* Applying */

static reconcile_result note_failure(const binding_pass *pass, const bound_source *self,
                                     const char *cause)
{
    g_autofree char *whole =
        g_strdup_printf("%s %s: %s", self->source->kind->name, self->source->name, cause);
    g_autofree char *valid = g_utf8_make_valid(whole, (gssize)MIN(strlen(whole), LONGEST_MESSAGE));
    json_object_set_new(pass->failures, self->key, json_string(valid));
    return result_failed(pass->ctx, REASON_APPLY_FAILED, "%s", valid);
}

static void forget_attempts(reconcile_context *ctx, const char *key)
{
    workload_forget_outcome(ctx, key);
    json_object_del(ctx_scratch(ctx), key);
}

/* The pause is half as long as the source has been failing. A new CRD is served within a second,
 * whereas a webhook may have to wait for the first Node. */
static bool may_retry(reconcile_context *ctx, const char *key, instant last_attempt)
{
    if (json_object_get(ctx_scratch(ctx), key) == NULL)
        json_object_set_new(ctx_scratch(ctx), key, json_integer(last_attempt));
    GTimeSpan failing = last_attempt - json_integer_value(json_object_get(ctx_scratch(ctx), key));
    return ctx_reached(ctx, last_attempt + CLAMP(failing / 2, SECONDS(1), LONGEST_PAUSE));
}

static reconcile_result attempt(binding_pass *pass, const bound_source *self)
{
    reconcile_context *ctx = pass->ctx;
    g_autoptr(GError) error = NULL;
    json_t *objects = arena_tree(ctx_arena(ctx), source_objects(self->source->tree, &error));
    if (json_array_size(objects) == 0) {
        record_entry(pass, self, error == NULL);
        return error != NULL ? note_failure(pass, self, error->message) : result_settled();
    }
    workload_access access = ctx_workload(ctx, pass->cluster_name);
    if (access.cluster == NULL)
        return result_waiting(ctx, REASON_UNREACHABLE, "%s", access.problem);

    record_entry(pass, self, false);
    workload_objects *wanted = arena_array(ctx_arena(ctx), workload_objects, 1);
    *wanted = (workload_objects){
        .objects = objects,
        .updates = resource_set_reconciles(self->set),
        .is_confidential = self->source->kind == &secret_kind,
        .description =
            arena_printf(ctx_arena(ctx), "apply %s %s to Cluster %s", self->source->kind->name,
                         self->source->name, pass->cluster_name),
        .reply_key = self->key,
    };
    g_ptr_array_add(pass->to_apply, wanted);
    pass->cluster = access.cluster;
    return result_waiting(ctx, "Applying", "applying %s %s", self->source->kind->name,
                          self->source->name);
}

static reconcile_result apply_source(binding_pass *pass, const bound_source *self)
{
    reconcile_context *ctx = pass->ctx;
    const json_t *entry = find_source(tree_get(self->bound, "resources"), self->reference);
    bool is_current = tree_is(entry, "hash", self->hash);
    /* An outcome is of the attempt that the entry records, and of no other. */
    if (!is_current || tree_bool(entry, "applied")) {
        forget_attempts(ctx, self->key);
        return is_current ? result_settled() : attempt(pass, self);
    }
    query_result outcome = ctx_reply(ctx, self->key);
    if (outcome.value != NULL) {
        record_entry(pass, self, true);
        return result_settled();
    }
    if (outcome.error == NULL) { /* The last attempt was another process's. */
        json_object_set(pass->failures, self->key, json_object_get(pass->old_failures, self->key));
        return attempt(pass, self);
    }
    reconcile_result failure = note_failure(pass, self, outcome.error->message);
    if (may_retry(ctx, self->key, outcome.when))
        attempt(pass, self);
    return failure;
}

/* The set's own controller reports the sources that cannot be read. */
static reconcile_result apply_set(binding_pass *pass, const char *name,
                                  const resource_set_spec *set, json_t *bound)
{
    arena *memory = ctx_arena(pass->ctx);
    GPtrArray *due = arena_list(memory);
    tree_each(reference, set->sources) {
        const char *key = binding_key(memory, name, reference);
        const json_t *entry = find_source(tree_get(bound, "resources"), reference);
        if (tree_bool(entry, "applied") && !resource_set_reconciles(set)) {
            forget_attempts(pass->ctx, key);
            continue;
        }
        source_reading read = read_source(pass->ctx, reference);
        if (read.holds_set)
            return result_settled();
        if (read.object == NULL || find_source(set->sources, reference) != reference)
            continue;
        bound_source *source = arena_array(memory, bound_source, 1);
        *source = (bound_source){set,         bound, reference,
                                 read.object, key,   source_hash(memory, read.object->tree)};
        g_ptr_array_add(due, source);
    }
    reconcile_result state = result_settled();
    array_each(const bound_source, source, due)
        state = first_unsettled(state, apply_source(pass, source));
    return state;
}

/* What was applied to one workload cluster says nothing of another that has taken its place. */
static void follow_workload(resource_set_binding *binding, cluster_view cluster)
{
    const char *applied_to = meta_annotation(&binding->meta, ANNOTATION_WORKLOAD_UID);
    const char *current = cluster.indexed->workload_uid;
    if (applied_to == NULL || current == NULL || g_str_equal(applied_to, current))
        return;
    tree_each(bound, binding->sets)
        json_object_del(bound, "resources");
    meta_set_annotation(&binding->meta, ANNOTATION_WORKLOAD_UID, NULL);
}

static reconcile_result apply_sets(reconcile_context *ctx, resource_set_binding *binding,
                                   cluster_view cluster)
{
    arena *memory = ctx_arena(ctx);
    binding_pass pass = {.ctx = ctx,
                         .cluster_name = cluster.object->name,
                         .old_failures = binding_failures(memory, binding),
                         .failures = arena_tree(memory, json_object()),
                         .to_apply = arena_list(memory)};
    binding->sets = arena_tree(memory, tree_copy(binding->sets));
    follow_workload(binding, cluster);

    reconcile_result state = result_settled();
    tree_each(bound, binding->sets) {
        const summary *set =
            ctx_peek(ctx, &resource_set_kind, tree_string(bound, BINDING_SET_NAME));
        const resource_set_indexed_fields *wanted = set != NULL ? set->indexed : NULL;
        if (wanted != NULL && !set->deleting && !wanted->paused &&
            resource_set_selects(&wanted->spec, cluster.object->labels))
            state = first_unsettled(state, apply_set(&pass, set->name, &wanted->spec, bound));
    }

    g_autofree char *failures =
        json_object_size(pass.failures) > 0 ? tree_dump_sorted(pass.failures) : NULL;
    meta_set_annotation(&binding->meta, ANNOTATION_APPLY_FAILURES, failures);
    if (pass.cluster != NULL)
        meta_set_annotation(&binding->meta, ANNOTATION_WORKLOAD_UID, cluster.indexed->workload_uid);
    ctx_checkpoint(ctx);
    array_each(const workload_objects, wanted, pass.to_apply)
        workload_apply(ctx, pass.cluster, *wanted);
    return state;
}

/* A binding that is moved here may reach the cache before its Cluster does. */
static bool is_cluster_gone(reconcile_context *ctx, const char *name)
{
    const GError *error = NULL;
    return ctx_get_live(ctx, &cluster_kind, name, &error) == NULL && error == NULL;
}

static reconcile_result reconcile(reconcile_context *ctx, void *record)
{
    resource_set_binding *binding = record;
    if (binding->cluster_name == NULL) { /* Cluster API before 1.4 wrote none. */
        binding->cluster_name = binding->meta.name;
        return result_settled();
    }
    cluster_view cluster = cluster_named(ctx, binding->cluster_name);
    if (binding->meta.deleting || cluster.indexed->paused ||
        meta_annotation(&binding->meta, ANNOTATION_PAUSED) != NULL)
        return result_settled();

    bool is_spent = cluster.object != NULL ? cluster.object->deleting
                                           : is_cluster_gone(ctx, binding->cluster_name);
    if (is_spent || json_array_size(binding->sets) == 0)
        ctx_delete(ctx, binding);
    else if (cluster.object != NULL && g_str_equal(binding->meta.name, binding->cluster_name))
        return apply_sets(ctx, binding, cluster);
    return result_settled();
}

const controller binding_controller = {
    .name = "clusterresourcesetbinding",
    .kind = &binding_kind,
    .reconcile = reconcile,
};
