#include "providers/aws/controllers/scope.h"

#include <string.h>

#include "api/names.h"
#include "cloud/tags.h"

static const char *tag_name_of(pass *p, const aws_cluster *cluster, const char *cluster_name)
{
    if (cluster->meta.kind != &aws_control_plane_kind)
        return cluster_name;
    if (is_given(cluster->eks_name))
        return cluster->eks_name;
    return g_strdelimit(
        arena_printf(pass_arena(p), "%s_%s", cluster->meta.namespace, cluster->meta.name), ".",
        '_');
}

static verdict cluster_absent(pass *p, cluster_view cluster, object_ref ref)
{
    if (cluster.object == NULL)
        return verdict_waiting(p, "ClusterNotFound", "its Cluster does not exist");
    if (ref_kind(ref) != NULL)
        return reference_missing(p, ref);
    return verdict_failed(p, "InvalidConfiguration",
                          "Cluster %s refers to no AWSCluster and no AWSManagedControlPlane",
                          cluster.object->name);
}

object_ref aws_cluster_ref(const cluster_traits *cluster)
{
    if (ref_kind(cluster->control_plane) == &aws_control_plane_kind)
        return cluster->control_plane;
    return ref_kind(cluster->infrastructure) == &aws_cluster_kind ? cluster->infrastructure
                                                                  : (object_ref){0};
}

const char *aws_account_name(pass *p, const char *account, const char *region)
{
    return arena_printf(pass_arena(p), "aws/%s/%s", account, region);
}

/* The Cluster's record comes first, as that is where an operator accepts another account. */
static verdict bind_account(aws_scope *scope, cluster_view cluster, const json_t *place)
{
    g_auto(GStrv) recorded = g_strsplit(given_or(cluster.traits->cloud_account, ""), "/", -1);
    scope->account = g_strv_length(recorded) == 3 ? arena_copy(pass_arena(scope->p), recorded[1])
                                                  : tree_string(place, "account");
    scope->is_account_confirmed = scope->account != NULL;
    verdict state =
        scope->account != NULL ? verdict_settled() : aws_identify(&scope->aws, &scope->account);
    if (is_settled(state))
        aws_require_account(&scope->aws, scope->account);
    return state;
}

verdict scope_open(pass *p, object_meta *own, cluster_view cluster, aws_scope *scope)
{
    object_ref ref = aws_cluster_ref(cluster.traits);
    bool is_eks = ref_kind(ref) == &aws_control_plane_kind;
    const aws_cluster *found = (const aws_cluster *)referenced(p, ref);
    const json_t *place = memo_read(pass_arena(p), own, ANNOTATION_AWS_PLACE);
    const char *region = tree_string(place, "region"), *name = tree_string(place, "cluster");
    bool remembers = region != NULL && name != NULL;
    if (!pass_sure(p))
        return verdict_unsure(p);
    if (found == NULL && !(own->deleting && remembers))
        return cluster_absent(p, cluster, ref);

    *scope = (aws_scope){p, own, .cluster_name = name, .cluster = found, .is_eks = is_eks};
    if (found != NULL)
        scope->identity = found->identity;
    else
        scope->identity = (aws_identity_ref){tree_string(place, "identityKind"),
                                             tree_string(place, "identityName")};
    if (!remembers) {
        region = found->region;
        scope->cluster_name = tag_name_of(p, found, cluster.object->name);
    } else if (!own->deleting && g_strcmp0(region, found->region) != 0) {
        return verdict_failed(p, "InvalidConfiguration",
                              "its resources are in %s, which is no longer the region of %s %s",
                              region, ref.kind, ref.name);
    }
    verdict state = aws_access_of(p, own->namespace, region, scope->identity, &scope->aws);
    return is_settled(state) ? bind_account(scope, cluster, place) : state;
}

void scope_commit(const aws_scope *scope, const char *finalizer)
{
    bool is_new = !meta_has_finalizer(scope->own, finalizer);
    json_auto_t *place = json_pack("{ss ss ss* ss* ss*}", "region", scope->aws.region, "cluster",
                                   scope->cluster_name, "identityKind", scope->identity.kind,
                                   "identityName", scope->identity.name, "account",
                                   scope->is_account_confirmed || is_new ? scope->account : NULL);
    memo_write(scope->own, ANNOTATION_AWS_PLACE, place);
    meta_set_annotation(scope->own, ANNOTATION_STORE_IDENTITY, pass_store_identity(scope->p));
    meta_add_finalizer(scope->own, finalizer);
    pass_checkpoint(scope->p);
}

const char *scope_owner_tag(const aws_scope *scope, const char *owner)
{
    return arena_printf(pass_arena(scope->p), "%s/%s/%s", scope->cluster_name,
                        scope->own->namespace, owner);
}

json_t *scope_extra_tags(const aws_scope *scope, const json_t *own_tags)
{
    return tags_merged(pass_arena(scope->p), scope->cluster->tags, own_tags);
}

static const char *cluster_key(const aws_scope *scope, const char *prefix)
{
    return arena_printf(pass_arena(scope->p), "%s/cluster/%s", prefix, scope->cluster_name);
}

json_t *scope_tags(const aws_scope *scope, const json_t *own_tags, const char *owner)
{
    json_t *tags = scope_extra_tags(scope, own_tags);
    json_object_update_missing_new(tags, json_pack("{ss}", "Name", scope->own->name));
    json_object_update_new(tags, json_pack("{ss ss ss}", cluster_key(scope, AWS_PROVIDER), "owned",
                                           cluster_key(scope, "kubernetes.io"), "owned",
                                           AWS_PROVIDER "/role", "node"));
    if (owner != NULL)
        json_object_update_new(tags, json_pack("{ssss}", TAG_STORE, pass_store_identity(scope->p),
                                               TAG_OWNER, scope_owner_tag(scope, owner)));
    return tags;
}

const char *instance_tag_key(pass *p, const aws_instance_spec *spec, const char *key)
{
    if (!aws_instance_reads_tags(spec))
        return key;
    return g_strdelimit(arena_copy(pass_arena(p), key), "/ ", ':');
}

json_t *instance_tags(pass *p, const aws_instance_spec *spec, const json_t *tags)
{
    json_t *spelt = arena_tree(pass_arena(p), json_object());
    tree_each_member(key, value, tags)
        json_object_set(spelt, instance_tag_key(p, spec, key), value);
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
    return g_str_equal(store, pass_store_identity(scope->p)) ? CLAIM_OURS : CLAIM_OTHER_STORE;
}

verdict scope_admit(const aws_scope *scope, const json_t *tags, const char *owner,
                    const char *resource, const object_meta *adopter)
{
    claim found = scope_claim(scope, tags, owner);
    g_auto(GStrv) other = g_strsplit(given_or(tree_string(tags, TAG_OWNER), ""), "/", 2);
    if (found == CLAIM_FOREIGN && g_strv_length(other) == 2)
        return verdict_failed(scope->p, "OwnedByAnother", "%s belongs to %s in cluster %s",
                              resource, other[1], other[0]);
    if (found == CLAIM_FOREIGN)
        return verdict_failed(scope->p, "OwnedByAnother",
                              "%s exists, and by its tags is not that of %s/%s in cluster %s",
                              resource, scope->own->namespace, scope->own->name,
                              scope->cluster_name);
    if (found == CLAIM_OTHER_STORE && !asks_to_adopt(adopter))
        return verdict_failed(scope->p, "OwnedByAnotherStore",
                              "%s belongs to another state file or management cluster; if that one "
                              "is gone, annotate %s %s with " ANNOTATION_ADOPT ": \"true\"",
                              resource, adopter->kind->name, adopter->name);
    return verdict_settled();
}

verdict scope_refuse_change(const aws_scope *scope, const char *resource, const char *change)
{
    return verdict_failed(scope->p, "OwnedByAnother",
                          "%s was made by somebody else, and taking it over would change %s; to do "
                          "that, annotate %s %s with " ANNOTATION_ADOPT ": \"true\"",
                          resource, change, scope->own->kind->name, scope->own->name);
}

void scope_report(pass *p, object_meta *own, const char *type, verdict state)
{
    if (!aws_is_under_way(state) || condition_status(own, type) != TRUTH_TRUE)
        condition_set(own, CONDITIONS_OLD_FORM, condition_of(type, state), pass_now(p));
}
