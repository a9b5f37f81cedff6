#include "app/precheck.h"

#include <string.h>

#include "api/condition.h"
#include "api/core/cluster.h"
#include "api/core/kinds.h"
#include "api/kubernetes/kinds.h"
#include "api/names.h"
#include "api/provider_table.h"
#include "api/references.h"
#include "store/call.h"

typedef struct {
    const change *wanted;
    loop *events;
    store *objects;
    arena *memory;
} precheck;

typedef bool (*cluster_check)(const precheck *self, const capi_cluster *cluster, GError **error);

static json_t *list(const precheck *self, const api_kind *kind, const char *namespace,
                    GError **error)
{
    return arena_tree(self->memory,
                      store_list(self->events, self->objects, kind, namespace, error));
}

/* Credentials are shared across namespaces, but a user may see only those of the change. */
static json_t *visible_clusters(const precheck *self, GError **error)
{
    json_t *clusters = list(self, &cluster_kind, NULL, NULL);
    if (clusters != NULL)
        return clusters;
    clusters = arena_tree(self->memory, json_array());
    json_auto_t *seen = json_object();
    array_each(const step, each, self->wanted->steps) {
        if (*each->namespace == '\0' || json_object_get(seen, each->namespace) != NULL)
            continue;
        json_object_set_new(seen, each->namespace, json_true());
        if (json_array_extend(clusters, list(self, &cluster_kind, each->namespace, error)) != 0)
            return NULL;
    }
    return clusters;
}

static bool check_clusters(const change *wanted, loop *events, store *objects, cluster_check check,
                           GError **error)
{
    g_autoptr(arena) memory = arena_new();
    precheck self = {.wanted = wanted, .events = events, .objects = objects, .memory = memory};
    json_t *clusters = visible_clusters(&self, error);
    tree_each(tree, clusters) {
        if (!check(&self, object_decode(memory, &cluster_kind, tree), error))
            return false;
    }
    return clusters != NULL;
}

/* Objects that machines still need */

static const step *deleted_credentials(const precheck *self, const object_meta *cluster)
{
    const char *text = meta_annotation(cluster, ANNOTATION_CREDENTIALS);
    json_auto_t *listed = text != NULL ? tree_parse(text, strlen(text), NULL) : NULL;
    array_each(const step, each, self->wanted->steps) {
        g_autofree char *key =
            g_strjoin("/", each->kind->group, each->kind->name, each->namespace, each->name, NULL);
        if (json_is_true(json_object_get(listed, key)))
            return each;
    }
    return NULL;
}

static const step *deleted_necessity(const precheck *self, const capi_cluster *cluster)
{
    const char *namespace = cluster->meta.namespace;
    const step *candidates[] = {
        change_find(self->wanted, &secret_kind, namespace,
                    arena_printf(self->memory, "%s-kubeconfig", cluster->meta.name)),
        change_find(self->wanted, ref_kind(cluster->infrastructure), namespace,
                    cluster->infrastructure.name),
        change_find(self->wanted, ref_kind(cluster->control_plane), namespace,
                    cluster->control_plane.name),
    };
    for (size_t i = 0; i < G_N_ELEMENTS(candidates); i++) {
        if (candidates[i] != NULL)
            return candidates[i];
    }
    return deleted_credentials(self, &cluster->meta);
}

static bool goes(const precheck *self, const object_meta *object)
{
    owner_ref owner = meta_controller(object);
    return object->deleting ||
           change_find(self->wanted, object->kind, object->namespace, object->name) ||
           change_find(self->wanted, owner.kind, object->namespace, owner.name) ||
           change_find(self->wanted, &machine_deployment_kind, object->namespace,
                       meta_label(object, LABEL_DEPLOYMENT));
}

static bool keeps_necessities(const precheck *self, const capi_cluster *cluster, GError **error)
{
    const step *needed = goes(self, &cluster->meta) ? NULL : deleted_necessity(self, cluster);
    const api_kind *const kinds[] = {&machine_deployment_kind, &machine_pool_kind, &machine_kind};
    for (size_t i = 0; needed != NULL && i < G_N_ELEMENTS(kinds); i++) {
        json_t *members = list(self, kinds[i], cluster->meta.namespace, error);
        if (members == NULL)
            return false;
        tree_each(tree, members) {
            const object_meta *member = object_decode(self->memory, kinds[i], tree);
            if (tree_is(tree, "spec.clusterName", cluster->meta.name) && !goes(self, member) &&
                meta_label(member, LABEL_CONTROL_PLANE) == NULL &&
                meta_label(member, LABEL_POOL) == NULL)
                return fail(error, ERROR_CONFLICT,
                            "%s%s is needed to drain and end the machines of Cluster %s/%s, "
                            "and %s %s would stay; nothing was changed",
                            needed->file
                                ? arena_printf(self->memory, "%s:%d: ", needed->file, needed->line)
                                : "",
                            needed->title, cluster->meta.namespace, cluster->meta.name,
                            member->kind->name, member->name);
        }
    }
    return true;
}

bool precheck_in_use(const change *wanted, loop *events, store *objects, GError **error)
{
    return !change_is(wanted, STEP_DELETE) ||
           check_clusters(wanted, events, objects, keeps_necessities, error);
}

/* Orphaning */

static bool refuse_to_orphan(const char *title, const api_kind *kind, GError **error)
{
    return fail(error, ERROR_INVALID,
                "%s cannot be orphaned: drover does not run the kind %s, whose provider ends what "
                "is deleted; nothing was changed",
                title, kind->name);
}

static bool runs_orphaned_groups(const precheck *self, const capi_cluster *cluster, GError **error)
{
    const api_kind *const kinds[] = {&machine_deployment_kind, &machine_pool_kind,
                                     &machine_set_kind, &machine_kind};
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        json_t *members = list(self, kinds[i], cluster->meta.namespace, error);
        if (members == NULL)
            return false;
        tree_each(tree, members) {
            const object_meta *each = object_decode(self->memory, kinds[i], tree);
            const api_kind *served = references_of(tree).items[0].served;
            if (tree_is(tree, "spec.clusterName", cluster->meta.name) && served != NULL &&
                controller_for(served) == NULL && (goes(self, each) || goes(self, &cluster->meta)))
                return refuse_to_orphan(
                    arena_text(self->memory, object_title(each->kind, each->namespace, each->name)),
                    served, error);
        }
    }
    return true;
}

static bool may_orphan(const precheck *self, const capi_cluster *cluster, GError **error)
{
    const step *whole =
        change_find(self->wanted, &cluster_kind, cluster->meta.namespace, cluster->meta.name);
    whole = whole != NULL ? whole : deleted_necessity(self, cluster);
    condition started = condition_get(&cluster->meta, CONDITIONS, "ControlPlaneInitialized");
    if (whole != NULL && started.reason != NULL && !g_str_equal(started.reason, REASON_PREEXISTING))
        return fail(error, ERROR_INVALID,
                    "%s cannot be orphaned: other providers run Cluster %s, and would destroy it. "
                    "Orphan only its groups; nothing was changed",
                    whole->title, cluster->meta.name);
    return runs_orphaned_groups(self, cluster, error);
}

bool precheck_orphan(const change *wanted, loop *events, store *objects, GError **error)
{
    array_each(const step, each, wanted->orphans ? wanted->steps : NULL) {
        if (g_str_equal(each->kind->group, INFRASTRUCTURE_GROUP) &&
            provider_table_of(each->kind) == NULL &&
            !g_str_has_suffix(each->kind->name, "Template"))
            return refuse_to_orphan(each->title, each->kind, error);
    }
    return !wanted->orphans || check_clusters(wanted, events, objects, may_orphan, error);
}

/* The Cluster's condition FleetVerified */

static bool belongs_to(const precheck *self, const step *each, const object_meta *cluster)
{
    if (!g_str_equal(each->namespace, cluster->namespace) || each->kind == &secret_kind)
        return false;
    if (each->kind == &cluster_kind)
        return g_str_equal(each->name, cluster->name);
    store_request request = {STORE_GET, each->kind, each->namespace, each->name};
    json_auto_t *live = store_call(self->events, self->objects, &request, NULL);
    return g_strcmp0(meta_label(&(object_meta){.tree = live}, LABEL_CLUSTER), cluster->name) == 0;
}

static bool is_verified(const precheck *self, const capi_cluster *cluster, GError **error)
{
    condition verified = condition_get(&cluster->meta, CONDITIONS, CONDITION_FLEET_VERIFIED);
    if (verified.status != CONDITION_FALSE)
        return true;
    array_each(const step, each, self->wanted->steps) {
        if (belongs_to(self, each, &cluster->meta))
            return fail(error, ERROR_CONFLICT, "Cluster %s/%s: %s: %s\nNothing was changed.",
                        cluster->meta.namespace, cluster->meta.name, verified.reason,
                        verified.message);
    }
    return true;
}

bool precheck_verified(const change *wanted, loop *events, store *objects, GError **error)
{
    return change_is(wanted, STEP_APPLY) || wanted->only_holds ||
           check_clusters(wanted, events, objects, is_verified, error);
}
