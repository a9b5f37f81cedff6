#include "providers/azure/controllers/ownership.h"

#include <string.h>

#include "api/names.h"
#include "cloud/tags.h"
#include "controllers/adoption.h"
#include "controllers/observation.h"
#include "providers/azure/api/machine_pool.h"
#include "providers/azure/api/managed_pool.h"
#include "providers/azure/client/difference.h"

#define TAG_CLUSTER_PREFIX "sigs.k8s.io_cluster-api-provider-azure_cluster_"

bool azure_is_stamped(const azure_target *target, const json_t *tags)
{
    return tree_is(tags, TAG_STORE, target->at.store);
}

bool azure_is_of_cluster(const azure_target *target, const json_t *tags)
{
    g_autofree char *key = g_strconcat(TAG_CLUSTER_PREFIX, target->at.cluster, NULL);
    return tree_is(json_object_get(tags, key), "", "owned");
}

void azure_add_cluster_tag(json_t *tags, const azure_target *target)
{
    json_object_update_new(tags,
                           json_pack("{s+s}", TAG_CLUSTER_PREFIX, target->at.cluster, "owned"));
}

void azure_add_worker_tags(json_t *tags, const azure_target *target)
{
    azure_add_cluster_tag(tags, target);
    json_object_update_new(tags,
                           json_pack("{s+s ss ss}", "kubernetes.io_cluster_", target->at.cluster,
                                     "owned", TAG_ROLE, "node", "Name", target->at.name));
}

bool azure_is_foreign(const azure_target *target, const char *namespace, const char *pool_name,
                      const json_t *tags)
{
    g_autofree char *owner = g_strconcat(namespace, "/", pool_name, NULL);
    return tree_get(tags, TAG_STORE) != NULL &&
           !(azure_is_stamped(target, tags) && tree_is(tags, TAG_OWNER, owner));
}

/* Whether the provider IDs in the pool's spec are those of the resource. */
static bool names_resource(const object_meta *pool, const azure_resource *found)
{
    const char *named = pool->kind == &azure_machine_pool_kind
                            ? ((const azure_machine_pool *)pool)->provider_id
                            : json_string_value(json_array_get(
                                  ((const azure_managed_pool *)pool)->provider_ids, 0));
    const char *actual = json_string_value(json_array_get(found->provider_ids, 0));
    if (named == NULL || actual == NULL)
        return false;
    /* The instances of an AKS pool come and go, and their scale set stays. */
    size_t length = pool->kind == &azure_machine_pool_kind
                        ? strlen(actual) + 1
                        : (size_t)(strrchr(actual, '/') + 1 - actual);
    return g_ascii_strncasecmp(named, actual, length) == 0;
}

azure_owner azure_owner_of(const azure_resource *found)
{
    const object_meta *obj = found->pool->obj;
    if (!found->pool->group.exists)
        return OWNER_NONE;
    if (azure_is_foreign(found->target, obj->namespace, obj->name, found->tags))
        return OWNER_OTHER;
    bool was_upstreams = meta_has_finalizer(obj, found->finalizer) &&
                         meta_annotation(obj, ANNOTATION_AZURE_PLACEMENT) == NULL;
    bool is_recorded = found->target->at.claimed || was_upstreams || names_resource(obj, found);
    return is_recorded || azure_is_stamped(found->target, found->tags) ? OWNER_SELF : OWNER_UNKNOWN;
}

/* The object that the resource's tags name, if it is in this store and still manages it. */
static const object_meta *tagged_owner(reconcile_context *ctx, const azure_resource *found)
{
    g_auto(GStrv) parts = g_strsplit(nonempty_or(tree_string(found->tags, TAG_OWNER), ""), "/", 2);
    const object_meta *pool = g_strv_length(parts) == 2
                                  ? ctx_get_in(ctx, found->pool->obj->kind, parts[0], parts[1])
                                  : NULL;
    azure_placement at;
    if (pool == NULL || !azure_placement_parse(
                            ctx_arena(ctx), meta_annotation(pool, ANNOTATION_AZURE_PLACEMENT), &at))
        return NULL;
    azure_target theirs = azure_target_at(ctx_arena(ctx), &at, &(azure_credentials){0});
    return azure_is_same_resource(&theirs, found->target) && azure_is_stamped(&theirs, found->tags)
               ? pool
               : NULL;
}

/* Another object that records the untagged resource, as upstream's objects do. */
static const object_meta *untagged_owner(reconcile_context *ctx, const azure_resource *found)
{
    summary_list pools = ctx_list_everywhere(ctx, found->pool->obj->kind);
    list_each(each, pools) {
        if (!g_str_equal(each->uid, found->pool->obj->uid) &&
            names_resource(ctx_open(ctx, each), found))
            return ctx_open(ctx, each);
    }
    return NULL;
}

static reconcile_result check_take_over(reconcile_context *ctx, const azure_resource *found,
                                        azure_owner owner, const json_t *changes)
{
    const char *id = found->target->id;
    const object_meta *pool = found->pool->obj;
    const object_meta *rival =
        owner == OWNER_OTHER ? tagged_owner(ctx, found) : untagged_owner(ctx, found);
    if (!ctx_reads_complete(ctx))
        return result_incomplete(ctx);
    if (rival != NULL)
        return result_failed(ctx, "OwnedElsewhere",
                             "%s belongs to %s %s/%s, which still exists; keep that object, or "
                             "give this pool a name of its own in Azure",
                             id, rival->kind->name, rival->namespace, rival->name);
    if (owner == OWNER_OTHER ? asks_to_adopt_from_any_store(pool) : asks_to_adopt(pool))
        return result_settled();
    if (owner == OWNER_OTHER)
        return result_failed(ctx, "OwnedElsewhere",
                             "%s belongs to %s of %s; if that is gone for good, " HOW_TO_ADOPT, id,
                             nonempty_or(tree_string(found->tags, TAG_OWNER), "a pool"),
                             azure_is_stamped(found->target, found->tags)
                                 ? "this store"
                                 : "another state file or management cluster",
                             pool->kind->name, pool->name);
    if (json_array_size(changes) == 0)
        return result_settled();
    json_auto_t *described = json_array();
    tree_each(change, changes)
        json_array_append_new(described,
                              json_string(azure_describe_change(ctx_arena(ctx), change)));
    g_autofree char *listed = tree_join(described, "; ");
    return result_failed(ctx, "OwnedElsewhere",
                         "%s exists, and differs from this object: %s. Make the manifest match "
                         "it, or to change it, " HOW_TO_ADOPT,
                         id, listed, pool->kind->name, pool->name);
}

static reconcile_result check_nodes(reconcile_context *ctx, const azure_resource *found)
{
    const json_t *instances =
        found->set != NULL ? scale_set_provider_ids(ctx_arena(ctx), found->target, found->set)
                           : found->provider_ids;
    return adoption_check_nodes(ctx, found->pool->context.cluster_name, found->target->id,
                                instances);
}

reconcile_result azure_claim(const azure_resource *found, const json_t *changes)
{
    pool_scope *self = found->pool;
    azure_owner owner = azure_owner_of(found);
    bool is_anothers = owner == OWNER_OTHER || owner == OWNER_UNKNOWN;
    self->group.is_foreign = is_anothers && self->obj->deleting;
    reconcile_result state = result_settled();
    if (is_anothers && !self->obj->deleting &&
        (!is_settled(state = check_take_over(self->ctx, found, owner, changes)) ||
         !is_settled(state = check_nodes(self->ctx, found))))
        return state;
    if (ctx_observation(self->ctx) != NULL)
        ctx_observation(self->ctx)->adopts =
            self->group.exists && !self->obj->deleting &&
            (is_anothers || !azure_is_stamped(found->target, found->tags));
    found->target->at.claimed =
        self->group.exists && !self->group.is_foreign && tree_get(found->tags, TAG_STORE) == NULL;
    azure_placement_record(self->obj, &found->target->at);
    keep_finalizer(self->ctx, self->obj, found->finalizer);
    ctx_checkpoint(self->ctx);
    return state;
}

json_t *azure_tags_for(reconcile_context *ctx, object_meta *obj, const azure_target *target,
                       const json_t *actual, const json_t *wanted)
{
    arena *memory = ctx_arena(ctx);
    const char *annotation = target->at.is_vm ? ANNOTATION_AZURE_VM_TAGS : ANNOTATION_AZURE_TAGS;
    const json_t *last_applied = state_annotation_read(memory, obj, annotation);
    tag_changes changes = tags_compare(memory, actual, wanted, last_applied);
    if (!tags_differ(changes))
        state_annotation_write(obj, annotation, wanted);

    json_t *tags = tags_changed(memory, actual, changes);
    tree_set_string(tags, TAG_STORE, target->at.store);
    tree_set(tags, TAG_OWNER, json_sprintf("%s/%s", obj->namespace, obj->name));
    return tags;
}

json_t *azure_tags_released(reconcile_context *ctx, const object_meta *obj,
                            const azure_target *target, const json_t *tags)
{
    if (!azure_is_stamped(target, tags) ||
        azure_is_foreign(target, obj->namespace, obj->name, tags))
        return NULL;
    json_t *kept = arena_tree(ctx_arena(ctx), json_object());
    tree_each_member(key, value, tags) {
        if (!g_str_has_prefix(key, "drover-"))
            json_object_set(kept, key, value);
    }
    return kept;
}
