#include "providers/aws/controllers/scope.h"

#include <string.h>

#include "api/names.h"
#include "cloud/tags.h"
#include "providers/aws/client/catalogue.h"

const char *aws_cluster_name(reconcile_context *ctx, const aws_cluster *cluster,
                             const char *cluster_name)
{
    if (cluster->meta.kind == &aws_control_plane_kind)
        return aws_eks_name(ctx_arena(ctx), cluster);
    return is_imported(&cluster->meta) ? cloud_name_of(&cluster->meta) : cluster_name;
}

static reconcile_result cluster_absent(reconcile_context *ctx, cluster_view cluster, object_ref ref)
{
    if (cluster.object == NULL)
        return result_waiting(ctx, "ClusterNotFound", "its Cluster does not exist");
    if (ref_kind(ref) != NULL)
        return reference_missing(ctx, ref);
    return result_failed(ctx, "InvalidConfiguration",
                         "Cluster %s refers to no AWSCluster and no AWSManagedControlPlane",
                         cluster.object->name);
}

object_ref aws_cluster_ref(const cluster_indexed_fields *cluster)
{
    if (ref_kind(cluster->control_plane) == &aws_control_plane_kind)
        return cluster->control_plane;
    return ref_kind(cluster->infrastructure) == &aws_cluster_kind ? cluster->infrastructure
                                                                  : (object_ref){0};
}

/* The Cluster's record comes first, as that is where an operator accepts another account. */
static reconcile_result bind_account(aws_scope *scope, cluster_view cluster, const json_t *place)
{
    g_auto(GStrv) recorded = g_strsplit(nonempty_or(cluster.indexed->cloud_account, ""), "/", -1);
    scope->account = g_strv_length(recorded) == 3 ? arena_copy(ctx_arena(scope->ctx), recorded[1])
                                                  : tree_string(place, "account");
    scope->is_account_confirmed = scope->account != NULL;
    reconcile_result state =
        scope->account != NULL ? result_settled() : aws_identify(&scope->aws, &scope->account);
    if (is_settled(state))
        aws_require_account(&scope->aws, scope->account);
    return state;
}

reconcile_result scope_open(reconcile_context *ctx, object_meta *obj, cluster_view cluster,
                            aws_scope *scope)
{
    object_ref ref = aws_cluster_ref(cluster.indexed);
    bool is_eks = ref_kind(ref) == &aws_control_plane_kind;
    const aws_cluster *found = (const aws_cluster *)referenced(ctx, ref);
    const json_t *place = state_annotation_read(ctx_arena(ctx), obj, ANNOTATION_AWS_PLACE);
    const char *region = tree_string(place, "region"), *name = tree_string(place, "cluster");
    bool remembers = region != NULL && name != NULL;
    if (!ctx_reads_complete(ctx))
        return result_incomplete(ctx);
    if (found == NULL && !(obj->deleting && remembers))
        return cluster_absent(ctx, cluster, ref);

    *scope = (aws_scope){ctx, obj, .cluster_name = name, .cluster = found, .is_eks = is_eks};
    if (found != NULL)
        scope->identity = found->identity;
    else
        scope->identity = (aws_identity_ref){tree_string(place, "identityKind"),
                                             tree_string(place, "identityName")};
    if (!remembers) {
        region = found->region;
        scope->cluster_name = aws_cluster_name(ctx, found, cluster.object->name);
    } else if (!obj->deleting && g_strcmp0(region, found->region) != 0) {
        return result_failed(ctx, "InvalidConfiguration",
                             "its resources are in %s, which is no longer the region of %s %s",
                             region, ref.kind, ref.name);
    }
    reconcile_result state =
        aws_access_of(ctx, obj->namespace, region, scope->identity, &scope->aws);
    return is_settled(state) ? bind_account(scope, cluster, place) : state;
}

void scope_commit(const aws_scope *scope, const char *finalizer)
{
    bool is_new = !meta_has_finalizer(scope->obj, finalizer);
    json_auto_t *place = json_pack("{ss ss ss* ss* ss*}", "region", scope->aws.region, "cluster",
                                   scope->cluster_name, "identityKind", scope->identity.kind,
                                   "identityName", scope->identity.name, "account",
                                   scope->is_account_confirmed || is_new ? scope->account : NULL);
    state_annotation_write(scope->obj, ANNOTATION_AWS_PLACE, place);
    meta_set_annotation(scope->obj, ANNOTATION_STORE_IDENTITY, ctx_store_identity(scope->ctx));
    meta_add_finalizer(scope->obj, finalizer);
    ctx_checkpoint(scope->ctx);
}

const char *scope_owner_tag(const aws_scope *scope, const char *owner)
{
    return arena_printf(ctx_arena(scope->ctx), "%s/%s/%s", scope->cluster_name,
                        scope->obj->namespace, owner);
}

json_t *scope_extra_tags(const aws_scope *scope, const json_t *own_tags)
{
    return tags_merged(ctx_arena(scope->ctx), scope->cluster->tags, own_tags);
}

static const char *cluster_key(const aws_scope *scope, const char *prefix)
{
    return arena_printf(ctx_arena(scope->ctx), "%s/cluster/%s", prefix, scope->cluster_name);
}

json_t *scope_owner_tags(const aws_scope *scope, const char *owner)
{
    return arena_tree(ctx_arena(scope->ctx),
                      json_pack("{ssss}", TAG_STORE, ctx_store_identity(scope->ctx), TAG_OWNER,
                                scope_owner_tag(scope, owner)));
}

json_t *scope_tags(const aws_scope *scope, const json_t *own_tags, const char *owner)
{
    json_t *tags = scope_extra_tags(scope, own_tags);
    if (!is_imported(scope->obj)) {
        json_object_update_missing_new(tags, json_pack("{ss}", "Name", scope->obj->name));
        json_object_update_new(tags, json_pack("{ss ss ss}", cluster_key(scope, AWS_PROVIDER),
                                               "owned", cluster_key(scope, "kubernetes.io"),
                                               "owned", AWS_PROVIDER "/role", "node"));
    }
    if (owner != NULL)
        json_object_update(tags, scope_owner_tags(scope, owner));
    return tags;
}

tag_changes scope_untagging(const aws_scope *scope, const json_t *tags)
{
    json_auto_t *own = json_pack("{snsn}", TAG_STORE, TAG_OWNER);
    return tags_compare(ctx_arena(scope->ctx), tags, NULL, own);
}

reconcile_result scope_check_tag_count(const aws_scope *scope, const json_t *tags)
{
    if (json_object_size(tags) <= AWS_MOST_TAGS)
        return result_settled();
    return result_failed(scope->ctx, "InvalidConfiguration",
                         "its additionalTags, those of %s %s and drover's own make %zu tags, and "
                         "AWS allows %d",
                         scope->cluster->meta.kind->name, scope->cluster->meta.name,
                         json_object_size(tags), AWS_MOST_TAGS);
}

const char *instance_tag_key(reconcile_context *ctx, const aws_instance_spec *spec, const char *key)
{
    if (!aws_instance_reads_tags(spec))
        return key;
    return g_strdelimit(arena_copy(ctx_arena(ctx), key), "/ ", ':');
}

json_t *instance_tags(reconcile_context *ctx, const aws_instance_spec *spec, const json_t *tags)
{
    json_t *spelt = arena_tree(ctx_arena(ctx), json_object());
    tree_each_member(key, value, tags)
        json_object_set(spelt, instance_tag_key(ctx, spec, key), value);
    return spelt;
}

claim scope_claim(const aws_scope *scope, const json_t *tags, const char *owner)
{
    const char *store = tree_string(tags, TAG_STORE), *tagged = tree_string(tags, TAG_OWNER);
    if (store == NULL || tagged == NULL) {
        const json_t *mark = json_object_get(tags, cluster_key(scope, AWS_PROVIDER));
        return tree_is(mark, "", "owned") ? CLAIM_OPEN : CLAIM_FOREIGN;
    }
    if (owner != NULL ? !g_str_equal(tagged, scope_owner_tag(scope, owner))
                      : !g_str_has_prefix(tagged, scope_owner_tag(scope, "")))
        return CLAIM_FOREIGN;
    return g_str_equal(store, ctx_store_identity(scope->ctx)) ? CLAIM_OURS : CLAIM_OTHER_STORE;
}

reconcile_result scope_admit(const aws_scope *scope, const json_t *tags, const char *owner,
                             const char *resource, const object_meta *adopter)
{
    claim found = scope_claim(scope, tags, owner);
    g_auto(GStrv) other = g_strsplit(nonempty_or(tree_string(tags, TAG_OWNER), ""), "/", 2);
    if (found == CLAIM_FOREIGN && g_strv_length(other) == 2)
        return result_failed(scope->ctx, "OwnedByAnother", "%s belongs to %s in cluster %s",
                             resource, other[1], other[0]);
    if (found == CLAIM_FOREIGN)
        return result_failed(scope->ctx, "OwnedByAnother",
                             "%s exists, and by its tags is not that of %s/%s in cluster %s",
                             resource, scope->obj->namespace, scope->obj->name,
                             scope->cluster_name);
    if (found == CLAIM_OTHER_STORE && !asks_to_adopt_from_any_store(adopter))
        return result_failed(scope->ctx, "OwnedByAnotherStore",
                             "%s belongs to another state file or management cluster; if that one "
                             "is gone, " HOW_TO_ADOPT,
                             resource, adopter->kind->name, adopter->name);
    return result_settled();
}

reconcile_result scope_refuse_change(const aws_scope *scope, const char *resource,
                                     const char *change)
{
    return result_failed(scope->ctx, "OwnedByAnother",
                         "%s was made by somebody else, and taking it over would change %s; to do "
                         "that, " HOW_TO_ADOPT,
                         resource, change, scope->obj->kind->name, scope->obj->name);
}

reconcile_result scope_describe_eks(const aws_scope *scope, eks_cluster *cluster)
{
    return eks_describe_cluster(&scope->aws, scope->cluster_name, POLL_LOOK_UP, cluster);
}

machine_size scope_machine_size(const aws_scope *scope, const char *type)
{
    ec2_type found = {0};
    if (is_nonempty(type))
        ec2_describe_type(&scope->aws, type, &found);
    return (machine_size){.cpus = found.cpus, .memory_mib = found.memory_mib};
}

void scope_report(reconcile_context *ctx, object_meta *obj, const char *type,
                  reconcile_result state)
{
    if (!aws_is_under_way(state) || condition_get_status(obj, type) != CONDITION_TRUE)
        condition_set(obj, CONDITIONS_OLD_FORM, condition_of(type, state), ctx_now(ctx));
}
