#include "controllers/in_use.h"

#include "api/kubernetes/kinds.h"
#include "api/memo.h"
#include "api/names.h"
#include "api/provider_table.h"
#include "controllers/cloud_account.h"
#include "controllers/cluster_members.h"
#include "controllers/fleet.h"

static void protect(pass *p, const object_meta *object)
{
    if (!object->deleting && !meta_has_finalizer(object, FINALIZER_IN_USE))
        meta_add_finalizer(pass_edit(p, object), FINALIZER_IN_USE);
}

static bool is_protected(const object_meta *object)
{
    return object != NULL && meta_has_finalizer(object, FINALIZER_IN_USE);
}

static void unprotect(pass *p, const object_meta *object)
{
    if (is_protected(object))
        meta_remove_finalizer(pass_edit(p, object), FINALIZER_IN_USE);
}

typedef struct {
    pass *p;
    capi_cluster *own;
    bool releases_all;
    const object_meta *delayed; /* One that is being deleted, and must stay. */
    bool is_done;
} protection;

static bool is_needed(protection *self, const object_meta *object)
{
    if (self->releases_all || (object->deleting && !cluster_has_machines(self->p, self->own)))
        return false;
    if (object->deleting && is_protected(object))
        self->delayed = object;
    return true;
}

static void keep_own_objects(protection *self)
{
    pass *p = self->p;
    const char *secret = arena_printf(pass_arena(p), "%s-kubeconfig", self->own->meta.name);
    const object_meta *objects[] = {referenced(p, self->own->infrastructure),
                                    referenced(p, self->own->control_plane),
                                    pass_get(p, &secret_kind, secret)};
    for (size_t i = 0; i < G_N_ELEMENTS(objects); i++) {
        if (objects[i] != NULL && is_needed(self, objects[i])) {
            protect(p, objects[i]);
        } else if (is_protected(objects[i])) {
            unprotect(p, objects[i]);
            self->is_done = false;
        }
    }
}

/* Credentials can be shared, so each Cluster lists in an annotation those that it uses (true) and
 * those that it is giving up (false). Whoever gives one up that no other uses takes the finalizer.
 * The two steps keep a pair of Clusters from each leaving that to the other. */

static const char *key_of(pass *p, const object_meta *object)
{
    return arena_printf(pass_arena(p), "%s/%s/%s/%s", object->kind->group, object->kind->name,
                        object->namespace, object->name);
}

static bool is_known(const api_kind *kind)
{
    return kind->version != NULL || provider_table_of(kind) != NULL;
}

static const object_meta *object_of(pass *p, const char *key)
{
    g_auto(GStrv) parts = g_strsplit(key, "/", 4);
    if (g_strv_length(parts) < 4 || !is_known(kind_of(parts[0], parts[1])))
        return NULL;
    return pass_get_in(p, kind_of(parts[0], parts[1]), parts[2], parts[3]);
}

static bool is_used_by_any(pass *p, const char *key)
{
    summary_list clusters = pass_list_everywhere(p, &cluster_kind);
    list_each(each, clusters) {
        const json_t *used = memo_read(pass_arena(p), pass_open(p, each), ANNOTATION_CREDENTIALS);
        if (json_is_true(json_object_get(used, key)))
            return true;
    }
    return false;
}

static void keep_credentials(protection *self)
{
    pass *p = self->p;
    object_meta *own = &self->own->meta;
    cluster_view cluster = cluster_named(p, own->name);
    const cloud_account *provider = fleet_provider(p, cluster);
    g_autoptr(GPtrArray) found = g_ptr_array_new();
    if (provider != NULL)
        provider->credentials(p, cluster, found);

    json_auto_t *list = json_object();
    for (guint i = found->len; i-- > 0;) {
        if (is_needed(self, found->pdata[i]))
            json_object_set_new(list, key_of(p, found->pdata[i]), json_true());
        else
            g_ptr_array_remove_index(found, i);
    }
    tree_each_member(key, is_used, memo_read(pass_arena(p), own, ANNOTATION_CREDENTIALS)) {
        if (json_object_get(list, key) != NULL)
            continue;
        self->is_done = false;
        if (json_is_true(is_used))
            json_object_set_new(list, key, json_false());
        else if (!is_used_by_any(p, key))
            unprotect(p, object_of(p, key));
    }
    if (json_object_size(list) > 0)
        memo_write(own, ANNOTATION_CREDENTIALS, list);
    else
        meta_set_annotation(own, ANNOTATION_CREDENTIALS, NULL);
    for (guint i = 0; i < found->len; i++) {
        if (!is_protected(found->pdata[i]))
            pass_checkpoint(p);
        protect(p, found->pdata[i]);
    }
}

static bool keep(protection *self)
{
    self->is_done = true;
    keep_credentials(self);
    keep_own_objects(self);
    condition delayed = {.type = "DeletionDelayed"};
    if (self->delayed != NULL)
        delayed =
            (condition){.type = delayed.type,
                        .status = TRUTH_TRUE,
                        .reason = "InUse",
                        .message = arena_printf(pass_arena(self->p),
                                                "%s %s stays until the last machine has gone",
                                                self->delayed->kind->name, self->delayed->name)};
    if (pass_sure(self->p))
        report(self->p, &self->own->meta, delayed);
    return self->is_done;
}

void in_use_protect(pass *p, capi_cluster *own)
{
    keep(&(protection){.p = p, .own = own});
}

verdict in_use_release(pass *p, capi_cluster *own)
{
    return keep(&(protection){.p = p, .own = own, .releases_all = true})
               ? verdict_settled()
               : verdict_waiting(p, "ReleasingObjects", "letting go of what its machines needed");
}
