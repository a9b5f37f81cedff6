#include "controllers/in_use.h"

#include "api/kubernetes/kinds.h"
#include "api/names.h"
#include "api/provider_table.h"
#include "api/state_annotation.h"
#include "controllers/cloud_account.h"
#include "controllers/cluster_members.h"
#include "controllers/fleet.h"

static void protect(reconcile_context *ctx, const object_meta *object)
{
    if (!object->deleting && !meta_has_finalizer(object, FINALIZER_IN_USE))
        meta_add_finalizer(ctx_edit(ctx, object), FINALIZER_IN_USE);
}

static bool is_protected(const object_meta *object)
{
    return object != NULL && meta_has_finalizer(object, FINALIZER_IN_USE);
}

static void unprotect(reconcile_context *ctx, const object_meta *object)
{
    if (is_protected(object))
        meta_remove_finalizer(ctx_edit(ctx, object), FINALIZER_IN_USE);
}

typedef struct {
    reconcile_context *ctx;
    capi_cluster *obj;
    bool releases_all;
    const object_meta *delayed; /* One that is being deleted, and must stay. */
    bool is_done;
} protection;

static bool is_needed(protection *self, const object_meta *object)
{
    if (self->releases_all || (object->deleting && !cluster_has_machines(self->ctx, self->obj)))
        return false;
    if (object->deleting && is_protected(object))
        self->delayed = object;
    return true;
}

/* Another project's provider that has a finalizer on its object decides itself when that may go.
 * A second one would stop the Cluster's deletion wherever drover no longer runs. */
static bool is_kept_by_its_provider(const object_meta *object)
{
    return object != NULL && provider_table_of(object->kind) == NULL &&
           !(object->deleting && is_protected(object)) &&
           json_array_size(tree_get(object->tree, "metadata.finalizers")) > is_protected(object);
}

/* The gate must still know of its deletion once the object has gone. */
static void note_deletion(capi_cluster *obj, const object_meta *control_plane)
{
    bool is_going = control_plane->deleting && !is_protected(control_plane) &&
                    meta_annotation(control_plane, ANNOTATION_MANAGED_BY) == NULL;
    meta_set_annotation(&obj->meta, ANNOTATION_CONTROL_PLANE_DELETED,
                        is_going ? control_plane->name : NULL);
}

static void keep_own_objects(protection *self)
{
    reconcile_context *ctx = self->ctx;
    const char *secret = arena_printf(ctx_arena(ctx), "%s-kubeconfig", self->obj->meta.name);
    const object_meta *control_plane = referenced(ctx, self->obj->control_plane);
    const object_meta *objects[] = {referenced(ctx, self->obj->infrastructure), control_plane,
                                    ctx_get(ctx, &secret_kind, secret)};
    if (control_plane != NULL && !self->releases_all)
        note_deletion(self->obj, control_plane);
    for (size_t i = 0; i < G_N_ELEMENTS(objects); i++) {
        /* A control plane makes its kubeconfig again, for as long as there is a cluster. */
        bool is_its_secret = objects[i] != NULL && control_plane != NULL && !objects[i]->deleting &&
                             g_strcmp0(meta_controller(objects[i]).uid, control_plane->uid) == 0;
        if (objects[i] != NULL &&
            !is_kept_by_its_provider(is_its_secret ? control_plane : objects[i]) &&
            is_needed(self, objects[i])) {
            protect(ctx, objects[i]);
        } else if (is_protected(objects[i])) {
            unprotect(ctx, objects[i]);
            self->is_done = false;
        }
    }
}

/* Credentials can be shared, so each Cluster lists in an annotation those that it uses (true) and
 * those that it is giving up (false). Whoever gives one up that no other uses removes the
 * finalizer. The two steps keep a pair of Clusters from each leaving that to the other. */

static const char *key_of(reconcile_context *ctx, const object_meta *object)
{
    return arena_printf(ctx_arena(ctx), "%s/%s/%s/%s", object->kind->group, object->kind->name,
                        object->namespace, object->name);
}

static bool is_known(const api_kind *kind)
{
    return kind->version != NULL || provider_table_of(kind) != NULL;
}

static const object_meta *object_of(reconcile_context *ctx, const char *key)
{
    g_auto(GStrv) parts = g_strsplit(key, "/", 4);
    if (g_strv_length(parts) < 4 || !is_known(kind_of(parts[0], parts[1])))
        return NULL;
    return ctx_get_in(ctx, kind_of(parts[0], parts[1]), parts[2], parts[3]);
}

static bool is_used_by_any(reconcile_context *ctx, const char *key)
{
    summary_list clusters = ctx_list_everywhere(ctx, &cluster_kind);
    list_each(each, clusters) {
        const json_t *used =
            state_annotation_read(ctx_arena(ctx), ctx_open(ctx, each), ANNOTATION_CREDENTIALS);
        if (json_is_true(json_object_get(used, key)))
            return true;
    }
    return false;
}

static void keep_credentials(protection *self)
{
    reconcile_context *ctx = self->ctx;
    object_meta *obj = &self->obj->meta;
    cluster_view cluster = cluster_named(ctx, obj->name);
    const cloud_account *provider = fleet_provider(ctx, cluster);
    g_autoptr(GPtrArray) found = g_ptr_array_new();
    if (provider != NULL)
        provider->credentials(ctx, cluster, found);

    json_auto_t *list = json_object();
    for (guint i = found->len; i-- > 0;) {
        if (is_needed(self, found->pdata[i]))
            json_object_set_new(list, key_of(ctx, found->pdata[i]), json_true());
        else
            g_ptr_array_remove_index(found, i);
    }
    tree_each_member(key, is_used,
                     state_annotation_read(ctx_arena(ctx), obj, ANNOTATION_CREDENTIALS)) {
        if (json_object_get(list, key) != NULL)
            continue;
        self->is_done = false;
        if (json_is_true(is_used))
            json_object_set_new(list, key, json_false());
        else if (!is_used_by_any(ctx, key))
            unprotect(ctx, object_of(ctx, key));
    }
    if (json_object_size(list) > 0)
        state_annotation_write(obj, ANNOTATION_CREDENTIALS, list);
    else
        meta_set_annotation(obj, ANNOTATION_CREDENTIALS, NULL);
    for (guint i = 0; i < found->len; i++) {
        if (!is_protected(found->pdata[i]))
            ctx_checkpoint(ctx);
        protect(ctx, found->pdata[i]);
    }
}

reconcile_result in_use_update(reconcile_context *ctx, capi_cluster *obj, bool releases_all)
{
    protection self = {.ctx = ctx, .obj = obj, .releases_all = releases_all, .is_done = true};
    keep_credentials(&self);
    keep_own_objects(&self);
    condition delayed = {.type = "DeletionDelayed"};
    if (self.delayed != NULL) {
        delayed.status = CONDITION_TRUE;
        delayed.reason = "InUse";
        delayed.message =
            arena_printf(ctx_arena(ctx), "%s %s stays until the last machine has gone",
                         self.delayed->kind->name, self.delayed->name);
    }
    if (ctx_reads_complete(ctx))
        report(ctx, &obj->meta, delayed);
    return self.is_done
               ? result_settled()
               : result_waiting(ctx, "ReleasingObjects", "letting go of what its machines needed");
}
