#include "app/plan/baseline.h"

#include "api/core/machine_pool.h"
#include "api/kubernetes/kinds.h"
#include "api/names.h"
#include "api/references.h"
#include "api/sanitize.h"
#include "app/converge.h"
#include "app/group.h"
#include "app/secret_files.h"
#include "store/call.h"

/* The starting point is built in the past, so that the plan itself starts now. */
#define BUILDING_TIME (30 * G_TIME_SPAN_MINUTE)

enum {
    MOST_SIMULATED = 100
};

void baseline_free(baseline *self)
{
    if (self == NULL)
        return;
    sample_set_free(self->samples);
    session_close(self->copy);
    json_decref(self->notes);
    g_free(self);
}

static baseline *baseline_new(fleet from, state_file *file, session_options options, GError **error)
{
    g_autoptr(baseline) self = g_new0(baseline, 1);
    options.simulated = true;
    self->notes = json_array();
    self->copy = session_open(file, options, error);
    if (self->copy == NULL)
        return NULL;
    self->samples = sample_set_new(self->copy->objects, self->copy->sim->nodes,
                                   from.most_simulated != 0 ? from.most_simulated : MOST_SIMULATED);
    return g_steal_pointer(&self);
}

static baseline *baseline_of_simulated(fleet from, const change *planned, GError **error)
{
    state_file *copy = from.simulated != NULL ? state_file_open(from.simulated, STATE_COPY, error)
                                              : state_file_new();
    session_options options = {.secrets = secret_files(planned)};
    baseline *self = copy != NULL ? baseline_new(from, copy, options, error) : NULL;
    if (self != NULL)
        self->is_exact = true;
    return self;
}

static baseline *baseline_in_the_past(fleet from, bool projects_machines, GError **error)
{
    session_options options = {.projects_machines = projects_machines,
                               .start = g_get_real_time() - BUILDING_TIME};
    return baseline_new(from, state_file_new(), options, error);
}

void baseline_set_identities_aside(baseline *self, bool aside)
{
    store *objects = self->copy->objects;
    json_auto_t *clusters = self->is_exact ? NULL : embedded_list(objects, &cluster_kind, NULL);
    tree_each(cluster, clusters) {
        provider_references found = references_of(cluster);
        for (size_t i = 0; i < G_N_ELEMENTS(found.items); i++) {
            if (found.items[i].kind == NULL)
                continue;
            json_auto_t *stored =
                embedded_get(objects, found.items[i].kind,
                             tree_string(cluster, "metadata.namespace"), found.items[i].name);
            json_auto_t *edited = tree_copy(stored);
            if (edited != NULL && sanitize_set_identity_aside(edited, aside))
                embedded_import(objects, edited);
        }
    }
}

static void note_if_unbuilt(void *data, json_t *tree)
{
    baseline *self = data;
    g_autoptr(arena) memory = arena_new();
    group_view group = group_view_of(memory, tree);
    if (group.total >= group.desired)
        return;
    self->is_uncertain = true;
    json_array_append_new(self->notes, json_sprintf("%s %s could not be simulated as it is now, so "
                                                    "machines shown as new may be replacements",
                                                    group.meta->kind->name, group.meta->name));
}

static void build(baseline *self)
{
    g_autoptr(GError) problem = NULL;
    baseline_set_identities_aside(self, true);
    sample_set_begin_building(self->samples);
    if (!run_until_converged(self->copy, (converge_options){0}, &problem))
        json_array_append_new(self->notes, json_sprintf("the starting point %s", problem->message));
    session_stop(self->copy);
    embedded_each(self->copy->objects, &machine_pool_kind, note_if_unbuilt, self);
    embedded_each(self->copy->objects, &machine_deployment_kind, note_if_unbuilt, self);
    sample_set_end_building(self->samples);
    baseline_set_identities_aside(self, false);
    virtual_loop_jump(self->copy->events, g_get_real_time() - loop_now(self->copy->events));
}

/* From files */

static void assume(GHashTable *made_up, const change *const known[2], const api_kind *kind,
                   const char *namespace, const char *name)
{
    if (kind == NULL || name == NULL || *name == '\0' ||
        change_find(known[0], kind, namespace, name) ||
        change_find(known[1], kind, namespace, name))
        return;
    g_hash_table_insert(made_up, object_title(kind, namespace, name),
                        placeholder_new(kind, namespace, name));
}

static void assume_for_groups(GHashTable *made_up, const change *const known[2],
                              const change *files)
{
    g_autoptr(arena) memory = arena_new();
    array_each(const step, next, files->steps) {
        if (!is_group_kind(next->kind))
            continue;
        group_view group = group_view_of(memory, next->body);
        assume(made_up, known, &cluster_kind, next->namespace, group.cluster);
        assume(made_up, known, &secret_kind, next->namespace, group.template->data_secret_name);
        provider_references found = references_of(next->body);
        for (size_t j = 0; j < G_N_ELEMENTS(found.items); j++) {
            if (found.items[j].role != ROLE_POOL)
                assume(made_up, known, found.items[j].kind, next->namespace, found.items[j].name);
        }
    }
}

static baseline *baseline_of_files(fleet from, const change *planned, GError **error)
{
    change *earlier = from.earlier;
    const change *const known[] = {earlier, planned};
    g_autoptr(GHashTable) made_up =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, tree_release);
    assume_for_groups(made_up, known, earlier);
    assume_for_groups(made_up, known, planned);

    g_autoptr(baseline) self = baseline_in_the_past(from, g_hash_table_size(made_up) > 0, error);
    if (self == NULL)
        return NULL;
    g_autoptr(GList) titles = g_list_sort(g_hash_table_get_keys(made_up), (GCompareFunc)g_strcmp0);
    for (GList *title = titles; title != NULL; title = title->next) {
        embedded_import(self->copy->objects, g_hash_table_lookup(made_up, title->data));
        json_array_append_new(
            self->notes,
            json_sprintf("%s is in none of the files, and is taken to exist", (char *)title->data));
    }
    if (!change_make(earlier, 0, self->copy->events, self->copy->objects, error))
        return NULL;
    build(self);
    return g_steal_pointer(&self);
}

/* From a real fleet */

typedef struct {
    fleet from;
    const change *planned;
    baseline *target;
    json_t *listings; /* By "namespace/Kind.group", objects by name. */
    GError *error;    /* The first. Nothing is read after it. */
} gathering;

static json_t *listing_of(gathering *self, const api_kind *kind, const char *namespace)
{
    g_autofree char *key = g_strdup_printf("%s/%s.%s", namespace, kind->name, kind->group);
    if (json_object_get(self->listings, key) == NULL && self->error == NULL) {
        json_auto_t *objects =
            store_list(self->from.events, self->from.objects, kind, namespace, &self->error);
        json_t *by_name = json_object();
        tree_each(object, objects)
            json_object_set(by_name, tree_string(object, "metadata.name"), object);
        json_object_set_new(self->listings, key, by_name);
    }
    return json_object_get(self->listings, key);
}

static bool is_taken(const gathering *self, const api_kind *kind, const char *namespace,
                     const char *name)
{
    json_auto_t *taken = embedded_get(self->target->copy->objects, kind, namespace, name);
    return taken != NULL;
}

/* `adapt` may be NULL. */
static void take(gathering *self, const json_t *object, void (*adapt)(json_t *object))
{
    if (object == NULL ||
        is_taken(self, kind_of_object(object), tree_string(object, "metadata.namespace"),
                 tree_string(object, "metadata.name")))
        return;
    json_auto_t *sanitized = tree_copy(object);
    if (adapt != NULL)
        adapt(sanitized);
    embedded_import(self->target->copy->objects, sanitized);
}

static void take_referenced(gathering *self, const json_t *referrer, const char *namespace,
                            void (*adapt)(json_t *object))
{
    provider_references found = references_of(referrer);
    for (size_t i = 0; i < G_N_ELEMENTS(found.items); i++) {
        provider_reference ref = found.items[i];
        if (ref.kind != NULL)
            take(self, json_object_get(listing_of(self, ref.kind, namespace), ref.name), adapt);
    }
}

/* Only the Secrets that the change is about are ever read. */
static void make_up_secret(gathering *self, const char *namespace, const char *name)
{
    json_auto_t *secret =
        name && *name != '\0' ? placeholder_new(&secret_kind, namespace, name) : NULL;
    take(self, secret, NULL);
}

static void take_planned(gathering *self, const step *next)
{
    g_autoptr(GError) problem = NULL;
    store_request request = {STORE_GET, next->kind, next->namespace, next->name,
                             .version =
                                 next->type == STEP_APPLY ? merge_version_of(next->body) : NULL};
    json_auto_t *live = store_call(self->from.events, self->from.objects, &request, &problem);
    bool is_unreadable = error_is(problem, ERROR_FAILED) || error_is(problem, ERROR_FORBIDDEN);
    if (next->kind == &secret_kind && is_unreadable) {
        make_up_secret(self, next->namespace, next->name);
    } else if (problem != NULL && !error_is(problem, ERROR_NOT_FOUND)) {
        self->error = g_steal_pointer(&problem);
    } else if (live != NULL) {
        json_object_set(tree_ensure_object(self->listings, "planned"), next->title, live);
    }
}

/* Puts what the change is about, at the version that it is written in, in place of what a listing
 * gave; and takes those of them that nothing refers to. */
static void prefer_planned(gathering *self)
{
    tree_each_member(title, live, json_object_get(self->listings, "planned")) {
        const api_kind *kind = kind_of_object(live);
        const char *namespace = tree_string(live, "metadata.namespace");
        if (kind->version == NULL && namespace != NULL && !self->from.only_changed)
            json_object_set(listing_of(self, kind, namespace), tree_string(live, "metadata.name"),
                            live);
        else if (kind == &secret_kind || kind == &namespace_kind)
            take(self, live, NULL);
    }
}

static void take_pool(gathering *self, json_t *tree, const char *namespace)
{
    g_autoptr(arena) memory = arena_new();
    const machine_spec *template = group_view_of(memory, tree).template;
    take_referenced(self, tree, namespace, sanitize_forget_history);
    if (ref_kind(template->bootstrap) == NULL &&
        !change_find(self->planned, &secret_kind, namespace,
                     template->data_secret_name ? template->data_secret_name : ""))
        make_up_secret(self, namespace, template->data_secret_name);
}

static void take_clusters_and_pools(gathering *self, const char *namespace)
{
    tree_each_member(name, cluster, listing_of(self, &cluster_kind, namespace)) {
        take(self, cluster, sanitize_forget_place);
        take_referenced(self, cluster, namespace, sanitize_release);
    }
    tree_each_member(name, pool, listing_of(self, &machine_pool_kind, namespace)) {
        take(self, pool, sanitize_forget_history);
        take_pool(self, pool, namespace);
    }
}

static void take_machine(gathering *self, json_t *tree)
{
    g_autoptr(arena) memory = arena_new();
    const machine *m = object_decode(memory, &machine_kind, tree);
    if (meta_label(&m->meta, LABEL_POOL) != NULL ||
        meta_label(&m->meta, LABEL_CONTROL_PLANE) != NULL)
        return;
    take(self, tree, NULL);
    take_referenced(self, tree, m->meta.namespace, sanitize_release);
    if (m->node_name != NULL && m->spec.provider_id != NULL) {
        bool is_down = condition_get_status(&m->meta, "NodeHealthy") != CONDITION_TRUE;
        world_join(self->target->copy->sim->shared,
                   &(world_instance){m->node_name, m->spec.provider_id, m->spec.version,
                                     is_down ? "broken" : NULL});
    }
}

static void take_deployments(gathering *self, const char *namespace)
{
    const api_kind *const kinds[] = {&machine_deployment_kind, &machine_set_kind,
                                     &health_check_kind};
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        tree_each_member(name, object, listing_of(self, kinds[i], namespace)) {
            take(self, object, NULL);
            take_referenced(self, object, namespace, sanitize_release);
        }
    }
    tree_each_member(name, tree, listing_of(self, &machine_kind, namespace))
        take_machine(self, tree);
}

static json_t *namespaces_of(gathering *self)
{
    json_t *namespaces = json_object();
    array_each(const step, next, self->planned->steps) {
        if (*next->namespace != '\0')
            json_object_set_new(namespaces, next->namespace, json_true());
    }
    json_auto_t *clusters =
        self->from.all_namespaces
            ? store_list(self->from.events, self->from.objects, &cluster_kind, NULL, &self->error)
            : NULL;
    tree_each(cluster, clusters)
        json_object_set_new(namespaces, tree_string(cluster, "metadata.namespace"), json_true());
    return namespaces;
}

static void take_fleet(gathering *self)
{
    json_auto_t *namespaces = namespaces_of(self);
    tree_each_member(namespace, present, namespaces)
        take_clusters_and_pools(self, namespace);
    if (self->error == NULL)
        build(self->target);
    tree_each_member(namespace, present, namespaces)
        take_deployments(self, namespace);

    /* The files may refer to what exists already, and is not in use yet. */
    array_each(const step, next, self->planned->steps) {
        if (next->type == STEP_APPLY && next->kind == &machine_pool_kind)
            take_pool(self, next->body, next->namespace);
        else if (next->type == STEP_APPLY)
            take_referenced(self, next->body, next->namespace, sanitize_release);
    }
}

static baseline *baseline_of_real(fleet from, const change *planned, GError **error)
{
    g_autoptr(baseline) self = baseline_in_the_past(from, true, error);
    if (self == NULL)
        return NULL;
    json_auto_t *listings = json_object();
    gathering gather = {from, planned, self, listings};
    for (guint i = 0; i < planned->steps->len && gather.error == NULL; i++)
        take_planned(&gather, planned->steps->pdata[i]);
    prefer_planned(&gather);
    if (!from.only_changed && gather.error == NULL)
        take_fleet(&gather);
    tree_each_member(title, live, json_object_get(listings, "planned"))
        take(&gather, live, NULL);

    if (gather.error != NULL) {
        g_propagate_error(error, gather.error);
        return NULL;
    }
    return g_steal_pointer(&self);
}

baseline *baseline_open(fleet from, const change *planned, GError **error)
{
    if (from.earlier != NULL)
        return baseline_of_files(from, planned, error);
    return from.objects != NULL ? baseline_of_real(from, planned, error)
                                : baseline_of_simulated(from, planned, error);
}
