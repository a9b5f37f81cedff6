#include "app/by_name.h"

#include "api/core/cluster.h"
#include "api/core/kinds.h"
#include "api/names.h"

static void collect(void *matches, json_t *object)
{
    json_array_append(matches, object);
}

static json_t *list_named(arena *memory, connection *source, const api_kind *kind, const char *name,
                          GError **error)
{
    json_t *matches = arena_tree(memory, json_array());
    return connection_each(source, kind, name, collect, matches, error) ? matches : NULL;
}

const object_meta *find_by_name(arena *memory, connection *source, const api_kind *kind,
                                const char *name, GError **error)
{
    const json_t *matches = list_named(memory, source, kind, name, error);
    if (matches == NULL)
        return NULL;
    if (json_array_size(matches) == 0)
        return fail_null(error, ERROR_NOT_FOUND, "there is no %s named '%s'", kind->name, name);
    if (json_array_size(matches) > 1)
        return fail_null(error, ERROR_INVALID,
                         "several namespaces have a %s named '%s'; choose one with -n", kind->name,
                         name);
    return object_decode(memory, kind, json_array_get(matches, 0));
}

const object_meta *find_beside(arena *memory, connection *source, const object_meta *from,
                               const api_kind *kind, const char *name, GError **error)
{
    const json_t *matches = kind != NULL ? list_named(memory, source, kind, name, error) : NULL;
    if (matches == NULL)
        return NULL;
    json_t *found = tree_find(matches, "metadata.namespace", from->namespace);
    if (found == NULL)
        return fail_null(error, ERROR_NOT_FOUND, "%s refers to %s %s, which does not exist",
                         title_in(memory, from), kind->name, name);
    return object_decode(memory, kind, found);
}

const object_meta *find_group_of(arena *memory, connection *source, const object_meta *its_machine,
                                 GError **error)
{
    owner_ref owner = meta_controller(its_machine);
    if (owner.kind != &machine_set_kind && owner.kind != &machine_pool_kind)
        return NULL;
    const object_meta *found =
        find_beside(memory, source, its_machine, owner.kind, owner.name, error);
    if (found == NULL || meta_controller(found).kind != &machine_deployment_kind)
        return found;
    return find_beside(memory, source, found, &machine_deployment_kind, meta_controller(found).name,
                       error);
}

bool check_is_reconciled(arena *memory, connection *source, const object_meta *group,
                         GError **error)
{
    const char *title = title_in(memory, group);
    if (group->deleting)
        return fail(error, ERROR_CONFLICT, "%s is being deleted", title);
    if (meta_annotation(group, ANNOTATION_PAUSED) != NULL)
        return fail(error, ERROR_CONFLICT,
                    "nothing acts on %s while it is annotated " ANNOTATION_PAUSED, title);
    const capi_cluster *cluster = (const capi_cluster *)find_beside(
        memory, source, group, &cluster_kind, tree_string(group->tree, "spec.clusterName"), error);
    return cluster != NULL &&
           (!cluster->paused ||
            fail(error, ERROR_CONFLICT, "nothing acts on %s while its Cluster is paused", title));
}

bool check_is_worker(const object_meta *its_machine, GError **error)
{
    const api_kind *owner = meta_controller(its_machine).kind;
    bool is_control_plane = meta_label(its_machine, LABEL_CONTROL_PLANE) != NULL ||
                            (owner != NULL && g_str_equal(owner->group, CONTROL_PLANE_GROUP));
    return !is_control_plane ||
           fail(error, ERROR_INVALID,
                "Machine %s is part of a control plane, and drover acts only on workers",
                its_machine->name);
}

const char *title_in(arena *memory, const object_meta *object)
{
    return arena_text(memory, object_title(object->kind, object->namespace, object->name));
}
