/* The copy that a plan starts from, for a fleet that has no state file. */
#include "api/admission.h"
#include "api/convert.h"
#include "api/core/machine_deployment.h"
#include "api/core/machine_pool.h"
#include "api/kubernetes/kinds.h"
#include "api/names.h"
#include "api/references.h"
#include "app/plan/internal.h"
#include "store/admitting_store.h"
#include "store/call.h"
#include "store/prefetching_store.h"

static session *empty_copy(GError **error)
{
    session *copy = session_open(state_file_new(), (session_options){.simulated = true}, error);
    if (copy != NULL)
        embedded_admit_unserved(copy->objects);
    return copy;
}

/* The record of an object that is not stored yet, with the UID that a store would give it. */
static void *make_up(arena *memory, const api_kind *kind, const char *namespace, const char *name)
{
    g_autofree char *written_as = kind_api_version(kind, kind->version ? kind->version : "v1");
    g_autofree char *uid = g_uuid_string_random();
    json_t *tree =
        json_pack("{ss ss s{ss ss ss si}}", "apiVersion", written_as, "kind", kind->name,
                  "metadata", "namespace", namespace, "name", name, "uid", uid, "generation", 1);
    return object_decode(memory, kind, arena_tree(memory, tree));
}

static bool has_object(store *objects, const api_kind *kind, const char *namespace,
                       const char *name)
{
    json_auto_t *found = embedded_get(objects, kind, namespace, name);
    return found != NULL;
}

/* From an API server */

typedef struct {
    loop *events;
    store *server, *copy;
    json_t *listings; /* By "namespace/Kind.group", objects by name. */
    GError *error;    /* The first. Nothing is read after it. */
} copier;

static json_t *listing_of(copier *self, const api_kind *kind, const char *namespace)
{
    g_autofree char *key = g_strdup_printf("%s/%s.%s", namespace, kind->name, kind->group);
    if (json_object_get(self->listings, key) == NULL && self->error == NULL) {
        json_auto_t *objects =
            store_list(self->events, self->server, kind, namespace, &self->error);
        json_t *by_name = json_object();
        tree_each(object, objects)
            json_object_set(by_name, tree_string(object, "metadata.name"), object);
        json_object_set_new(self->listings, key, by_name);
    }
    return json_object_get(self->listings, key);
}

static void copy_object(const copier *self, const json_t *object)
{
    if (object == NULL ||
        has_object(self->copy, kind_of_object(object), tree_string(object, "metadata.namespace"),
                   tree_string(object, "metadata.name")))
        return;
    const api_kind *kind = kind_of_object(object);
    bool is_as_stored = g_strcmp0(version_of_object(object), kind->version) == 0;
    json_auto_t *copy = is_as_stored ? tree_draft(object) : tree_copy(object);
    api_convert_to_stored(copy);
    embedded_import(self->copy, copy);
}

static void copy_referenced(copier *self, const json_t *referrer, const char *namespace)
{
    provider_references found = references_of(referrer);
    for (size_t i = 0; i < G_N_ELEMENTS(found.items); i++) {
        provider_reference ref = found.items[i];
        if (ref.kind != NULL)
            copy_object(self, json_object_get(listing_of(self, ref.kind, namespace), ref.name));
    }
}

static void copy_planned(copier *self, const step *next)
{
    g_autoptr(arena) memory = arena_new();
    g_autoptr(GError) problem = NULL;
    store_request request = step_read_request(next);
    json_t *live = arena_tree(memory, store_call(self->events, self->server, &request, &problem));
    /* A Secret that the user may not read is shown as changed. */
    if (next->kind == &secret_kind &&
        (error_is(problem, ERROR_FAILED) || error_is(problem, ERROR_FORBIDDEN)))
        live = ((object_meta *)make_up(memory, next->kind, next->namespace, next->name))->tree;
    else if (problem != NULL && !error_is(problem, ERROR_NOT_FOUND))
        self->error = g_steal_pointer(&problem);
    copy_object(self, live);
}

static const api_kind *const listed_kinds[] = {
    &cluster_kind, &machine_deployment_kind, &machine_set_kind, &machine_pool_kind,
    &machine_kind, &drain_rule_kind,
};

static void copy_namespace(copier *self, const char *namespace)
{
    for (size_t i = 0; i < G_N_ELEMENTS(listed_kinds); i++) {
        tree_each_member(name, object, listing_of(self, listed_kinds[i], namespace)) {
            copy_object(self, object);
            if (listed_kinds[i] != &machine_kind)
                copy_referenced(self, object, namespace);
        }
    }
}

static void prefetch_lists(store *server, const step *next)
{
    store_request list = {.verb = STORE_LIST, .namespace = next->namespace};
    for (size_t i = 0; i < G_N_ELEMENTS(listed_kinds); i++) {
        list.kind = listed_kinds[i];
        store_prefetch(server, &list);
    }
    provider_references found = references_of(next->type == STEP_APPLY ? next->body : NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(found.items); i++) {
        list.kind = found.items[i].kind;
        if (list.kind != NULL && list.kind != &secret_kind)
            store_prefetch(server, &list);
    }
}

store *plan_prefetch(const connection *server, const change *planned)
{
    store *ahead = prefetching_store_new(server->events, server->objects);
    array_each(const step, next, planned->steps) {
        /* --only may yet leave out a Secret, which must then not be read. */
        store_request get = step_read_request(next);
        if (next->kind != &secret_kind)
            store_prefetch(ahead, &get);
        if (!server->has_no_manager && *next->namespace != '\0')
            prefetch_lists(ahead, next);
    }
    return ahead;
}

session *baseline_of_server(loop *events, store *server, const change *planned, GError **error)
{
    g_autoptr(session) copy = empty_copy(error);
    if (copy == NULL)
        return NULL;
    json_auto_t *listings = json_object(), *namespaces = json_object();
    copier self = {.events = events, .server = server, .copy = copy->objects, .listings = listings};
    array_each(const step, next, planned->steps) {
        if (self.error == NULL)
            copy_planned(&self, next);
        if (*next->namespace != '\0')
            json_object_set_new(namespaces, next->namespace, json_true());
    }
    tree_each_member(namespace, present, namespaces)
        copy_namespace(&self, namespace);

    /* The files may refer to what exists already, and is not in use yet. */
    array_each(const step, next, planned->steps) {
        if (next->type == STEP_APPLY)
            copy_referenced(&self, next->body, next->namespace);
    }
    if (self.error == NULL)
        return g_steal_pointer(&copy);
    g_propagate_error(error, self.error);
    return NULL;
}

bool plan_copy_server(session *copy, store *server, const change *planned, GError **error)
{
    json_auto_t *listings = json_object();
    copier self = {
        .events = copy->events, .server = server, .copy = copy->objects, .listings = listings};
    array_each(const step, next, planned->steps) {
        if (self.error == NULL)
            copy_planned(&self, next);
    }
    for (const api_kind *const *kind = kind_list(); *kind != NULL && self.error == NULL; kind++) {
        if (!g_str_has_suffix((*kind)->group, CLUSTER_GROUP))
            continue;
        json_auto_t *objects = store_list(self.events, self.server, *kind, NULL, &self.error);
        tree_each(object, objects) {
            copy_object(&self, object);
            if (*kind == &cluster_kind) /* Its control plane may be of any kind. */
                copy_referenced(&self, object, tree_string(object, "metadata.namespace"));
        }
    }
    if (self.error != NULL)
        g_propagate_error(error, self.error);
    return self.error == NULL;
}

bool plan_check_unadmitted(const session *copy, GError **error)
{
    tree_each_member(title, stored, admitting_store_faulty(copy->server->objects)) {
        json_auto_t *changed = embedded_get(copy->objects, kind_of_object(stored),
                                            tree_string(stored, "metadata.namespace"),
                                            tree_string(stored, "metadata.name"));
        if (changed == NULL)
            continue;
        json_auto_t *result = tree_copy(changed);
        annotate(result, ANNOTATION_ADMITTED, annotation_of(stored, ANNOTATION_ADMITTED));
        if (!check_stored_object(result, error))
            return false;
    }
    return true;
}

/* From older files */

typedef struct {
    arena *memory;
    store *objects;
    const change *planned;
    json_t *notes;
    instant now;
} builder;

static void assume(const builder *self, const api_kind *kind, const char *namespace,
                   const char *name)
{
    if (kind == NULL || name == NULL || *name == '\0' ||
        has_object(self->objects, kind, namespace, name) ||
        change_find(self->planned, kind, namespace, name))
        return;
    embedded_import(self->objects, object_encode(make_up(self->memory, kind, namespace, name)));
    g_autofree char *title = object_title(kind, namespace, name);
    json_array_append_new(self->notes,
                          json_sprintf("%s is in none of the files, and is taken to exist", title));
}

static void assume_for_groups(const builder *self, const change *files)
{
    array_each(const step, next, files->steps) {
        if (!is_group_kind(next->kind) || next->type != STEP_APPLY)
            continue;
        group_view group = group_view_of(self->memory, next->body);
        assume(self, &cluster_kind, next->namespace, group.cluster);
        assume(self, &secret_kind, next->namespace, group.template->data_secret_name);
        provider_references found = references_of(next->body);
        for (size_t i = 0; i < G_N_ELEMENTS(found.items); i++) {
            if (found.items[i].role != ROLE_POOL)
                assume(self, found.items[i].kind, next->namespace, found.items[i].name);
        }
    }
}

static void build_set(const builder *self, machine_set *set)
{
    set->status.replicas = int_or(set->spec.replicas, 1);
    embedded_import(self->objects, object_encode(set));

    machine *sample = make_up(self->memory, &machine_kind, set->meta.namespace, "");
    sample->node_name = "node";
    tree_set_string(sample->meta.tree, "metadata.creationTimestamp",
                    instant_format(self->now).text);
    meta_set_owner(&sample->meta, &set->meta, true);
    const char *const conditions[] = {"Ready", "Available"};
    for (size_t i = 0; i < G_N_ELEMENTS(conditions); i++)
        condition_set(&sample->meta, CONDITIONS,
                      (condition){.type = conditions[i], .status = CONDITION_TRUE}, self->now);
    const json_t *alike = object_encode(sample);
    for (int i = 0; i < set->status.replicas; i++) {
        json_auto_t *each = tree_draft(alike);
        tree_set(each, "metadata.name", json_sprintf("%s-%d", set->meta.uid, i));
        tree_set(each, "metadata.uid", json_sprintf("%s-%d", set->meta.uid, i));
        embedded_import(self->objects, each);
    }
}

static void build_deployment(const builder *self, machine_deployment *deployment)
{
    const object_meta *meta = &deployment->meta;
    machine_set *set = make_up(self->memory, &machine_set_kind, meta->namespace, meta->uid);
    set->spec = deployment->spec;
    meta_set_owner(&set->meta, meta, true);
    /* Made for the restart that the files ask for, so that any later one replaces its machines. */
    if (deployment->rollout_after != 0 && deployment->rollout_after <= self->now)
        tree_set_string(set->meta.tree, "metadata.creationTimestamp",
                        instant_format(deployment->rollout_after).text);
    build_set(self, set);
    deployment->status.replicas = set->status.replicas;
    embedded_import(self->objects, object_encode(deployment));
}

static void build_pool(const builder *self, machine_pool *pool)
{
    pool->status.replicas = int_or(pool->replicas, 1);
    pool->provider_ids = arena_tree(self->memory, json_array());
    for (int i = 0; i < pool->status.replicas; i++)
        json_array_append_new(pool->provider_ids, json_sprintf("%s-%d", pool->meta.uid, i));
    embedded_import(self->objects, object_encode(pool));
}

/* Gives a group all the machines that it asks for. */
static void build_group(const builder *self, const step *made)
{
    json_auto_t *stored = embedded_get(self->objects, made->kind, made->namespace, made->name);
    void *record =
        object_decode(self->memory, made->kind, arena_tree(self->memory, tree_copy(stored)));
    if (made->kind == &machine_deployment_kind)
        build_deployment(self, record);
    else if (made->kind == &machine_set_kind)
        build_set(self, record);
    else
        build_pool(self, record);
}

session *baseline_of_files(change *earlier, const change *planned, json_t *notes, GError **error)
{
    g_autoptr(session) copy = empty_copy(error);
    if (copy == NULL || !change_make(earlier, 0, copy->events, copy->objects, error))
        return NULL;
    g_autoptr(arena) memory = arena_new();
    const builder self = {.memory = memory,
                          .objects = copy->objects,
                          .planned = planned,
                          .notes = notes,
                          .now = loop_now(copy->events)};
    assume_for_groups(&self, earlier);
    assume_for_groups(&self, planned);
    array_each(const step, made, earlier->steps) {
        if (is_group_kind(made->kind))
            build_group(&self, made);
    }
    return g_steal_pointer(&copy);
}
