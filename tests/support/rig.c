#include "rig.h"

#include <string.h>

#include "api/kubernetes/kinds.h"
#include "api/manifest.h"
#include "app/merge.h"
#include "base/yaml.h"
#include "store/call.h"

#define PATIENCE MINUTES(12 * 60)
#define STILLNESS MINUTES(5)

enum {
    MOST_STEPS_AT_ONE_INSTANT = 5000000
};

struct rig {
    arena *memory;
    state_file *file;
    simulation *sim;
    store *other_cluster;         /* Made when first needed. */
    garbage_collector *collector; /* The same. */
    json_t *mutations;
    json_t *cached; /* By UID: each object as the engine last saw it, and its hash then. */
    void (*check)(rig *self, void *data);
    void *check_data;
};

static void on_mutating(void *data, G_GNUC_UNUSED const summary *object,
                        G_GNUC_UNUSED const char *service_name, G_GNUC_UNUSED const char *action,
                        const char *description)
{
    json_array_append_new(((rig *)data)->mutations, json_string(description));
}

/* A draft shares subtrees with the cache and the store, so a careless edit would reach them. */
static void assert_unedited(const json_t *cached)
{
    if (cached != NULL)
        g_assert_cmpint(tree_hash(tree_get(cached, "object")), ==, tree_int(cached, "hash", 0));
}

static void on_changed(void *data, G_GNUC_UNUSED const api_kind *kind, const json_t *object,
                       bool gone)
{
    json_t *cached = ((rig *)data)->cached;
    const char *uid = tree_string(object, "metadata.uid");
    assert_unedited(json_object_get(cached, uid));
    if (gone)
        json_object_del(cached, uid);
    else
        json_object_set_new(
            cached, uid,
            json_pack("{sO sI}", "object", object, "hash", (json_int_t)tree_hash(object)));
}

rig *rig_new(guint32 seed)
{
    rig *self = g_new(rig, 1);
    *self =
        (rig){arena_new(), state_file_new(), .mutations = json_array(), .cached = json_object()};
    g_autofree char *identity = g_strdup_printf("00000000-0000-4000-8000-%012x", seed);
    state_file_set(self->file, SETTING_IDENTITY, identity, NULL);
    simulation_options options = {
        seed, instant_parse("2030-01-07T00:00:00Z"),
        .observer = {.changed = on_changed, .mutating = on_mutating, .data = self}};
    self->sim = simulation_new(self->file, &options, NULL);
    simulation_start(self->sim);
    return self;
}

void rig_free(rig *self)
{
    tree_each_member(uid, cached, self->cached)
        assert_unedited(cached);
    json_decref(self->cached);
    simulation_stop(self->sim);
    garbage_collector_free(self->collector);
    store_link_redirect(self->sim->nodes_link, self->sim->nodes);
    store_free(self->other_cluster);
    simulation_free(self->sim);
    state_file_close(self->file);
    json_decref(self->mutations);
    arena_free(self->memory);
    g_free(self);
}

simulation *rig_simulation(rig *self)
{
    return self->sim;
}

instant rig_now(rig *self)
{
    return loop_now(self->sim->events);
}

/* Names */

static store *store_of(const rig *self, const api_kind *kind)
{
    bool is_workload = kind == &node_kind || kind == &pod_kind || kind == &daemon_set_kind ||
                       kind == &disruption_budget_kind || kind == &volume_attachment_kind ||
                       kind == &persistent_volume_kind || kind == &namespace_kind;
    return is_workload ? self->sim->nodes : self->sim->objects;
}

static const api_kind *kind_spelt(rig *self, const char *spelling)
{
    const api_kind *known = kind_by_alias(spelling);
    const char *dot = strchr(spelling, '.');
    if (known == NULL && dot == NULL)
        g_error("unknown kind '%s'; write it as Kind.group", spelling);
    return known != NULL ? known
                         : kind_of(dot + 1, arena_printf(self->memory, "%.*s",
                                                         (int)(dot - spelling), spelling));
}

static store_request request_for(rig *self, store_verb verb, const char *object)
{
    char **parts = arena_own(self->memory, g_strsplit(object, "/", 3), (GDestroyNotify)g_strfreev);
    g_assert_nonnull(parts[1]);
    return (store_request){verb, kind_spelt(self, parts[0]),
                           parts[2] != NULL ? parts[1] : "default",
                           parts[2] != NULL ? parts[2] : parts[1]};
}

const char *rig_name(rig *self, const json_t *object)
{
    const api_kind *kind = kind_of_object(object);
    const char *namespace = tree_string(object, "metadata.namespace");
    return arena_printf(self->memory, "%s.%s/%s/%s", kind->name, kind->group,
                        namespace != NULL ? namespace : "", tree_string(object, "metadata.name"));
}

/* Changes */

static void send_or_fail(rig *self, const store_request *request)
{
    g_autoptr(GError) error = NULL;
    json_decref(store_call(self->sim->events, store_of(self, request->kind), request, &error));
    g_assert_no_error(error);
}

/* Unlike `drover apply`, the rig keeps a status, so that a test can set the scene. */
static const char *apply_one(rig *self, const manifest *document)
{
    g_autoptr(GError) error = NULL;
    if (!merge_apply(self->sim->events, store_of(self, document->kind), document->written, NULL,
                     &error))
        return arena_printf(self->memory, "%s", error->message);
    json_auto_t *status = json_pack("{sO*}", "status", tree_get(document->written, "status"));
    if (json_object_size(status) > 0) {
        send_or_fail(self, &(store_request){STORE_PATCH_STATUS, document->kind, document->namespace,
                                            document->name, status});
    }
    return NULL;
}

const char *rig_refusal(rig *self, const char *yaml)
{
    g_autoptr(manifest_set) set = manifests_new((manifest_options){.no_substitution = true});
    manifests_load_text(set, "test", yaml);
    if (!manifests_check(set))
        return arena_text(self->memory, manifests_report(set, false));
    const char *refusal = NULL;
    for (size_t i = 0; i < manifests_count(set) && refusal == NULL; i++)
        refusal = apply_one(self, manifests_get(set, i));
    return refusal;
}

void rig_apply(rig *self, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *yaml = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_assert_cmpstr(rig_refusal(self, yaml), ==, NULL);
}

G_GNUC_PRINTF(3, 0)
static void send_patch(rig *self, store_request request, const char *format, va_list arguments)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *yaml = g_strdup_vprintf(format, arguments);
    request.body = arena_tree(self->memory, yaml_parse(yaml, strlen(yaml), &error));
    g_assert_no_error(error);
    if (request.verb == STORE_PATCH_STATUS && json_object_get(request.body, "status") == NULL)
        request.body = arena_tree(self->memory, json_pack("{sO}", "status", request.body));
    send_or_fail(self, &request);
}

void rig_patch(rig *self, const char *object, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    send_patch(self, request_for(self, STORE_PATCH, object), format, arguments);
    va_end(arguments);
}

void rig_patch_status(rig *self, const char *object, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    send_patch(self, request_for(self, STORE_PATCH_STATUS, object), format, arguments);
    va_end(arguments);
}

void rig_delete(rig *self, const char *object)
{
    store_request request = request_for(self, STORE_DELETE, object);
    send_or_fail(self, &request);
}

void rig_add_pod(rig *self, const char *name, const char *node, const char *app)
{
    rig_apply(self,
              "{apiVersion: v1, kind: Pod, metadata: {name: '%s', labels: {app: '%s'}},"
              " spec: {nodeName: '%s'},"
              " status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}",
              name, app, node);
}

void rig_add_budget(rig *self, const char *app, int min_available)
{
    rig_apply(self,
              "{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: '%s'},"
              " spec: {minAvailable: %d, selector: {matchLabels: {app: '%s'}}}}",
              app, min_available, app);
}

/* The operator's mistakes */

void rig_delete_cascading(rig *self, const char *object, cascade policy)
{
    const json_t *found = rig_get(self, object);
    g_assert_nonnull(found);
    if (self->collector == NULL)
        self->collector = garbage_collector_new(self->sim->events, self->sim->objects);
    garbage_collector_delete(self->collector, found, policy);
    rig_run_for(self, 0);
}

store *rig_other_workload_cluster(rig *self)
{
    if (self->other_cluster == NULL) {
        self->other_cluster =
            embedded_store_new(self->file, self->sim->events, "other-workload", NULL, NULL);
        simulation_identify_cluster(self->other_cluster, OTHER_CLUSTER_UID);
    }
    return self->other_cluster;
}

void rig_swap_workload_cluster(rig *self, bool is_swapped)
{
    store_link_redirect(self->sim->nodes_link,
                        is_swapped ? rig_other_workload_cluster(self) : self->sim->nodes);
}

json_t *rig_back_up(rig *self)
{
    return arena_tree(self->memory, list_every_object(self->sim->objects));
}

void rig_restore(rig *self, const json_t *backup)
{
    bool was_running = self->sim->running != NULL;
    simulation_stop(self->sim);
    rig_run_for(self, SECONDS(1)); /* Requests on their way still reach the outgoing state. */
    json_auto_t *outgoing = list_every_object(self->sim->objects);
    tree_each(object, outgoing)
        embedded_forget(self->sim->objects, kind_of_object(object),
                        tree_string(object, "metadata.namespace"),
                        tree_string(object, "metadata.name"));
    tree_each(object, backup)
        embedded_import(self->sim->objects, object);
    if (was_running)
        simulation_start(self->sim);
}

/* Time */

static void print_unsettled(G_GNUC_UNUSED void *data, const summary *object, verdict last)
{
    g_printerr("%s %s: %s: %s\n", object->kind->name, object->name, last.reason, last.message);
}

static void give_up(rig *self, const char *cause)
{
    if (self->sim->running != NULL)
        engine_each_unsettled(self->sim->running, print_unsettled, NULL);
    g_error("%s, at %s", cause, instant_format(rig_now(self)).text);
}

/* Goes to the next timer, or to `end`, and runs all that is due then. */
static void advance(rig *self, GTimeSpan end)
{
    loop *events = self->sim->events;
    virtual_loop_step(events, end - loop_uptime(events));
    for (int steps = 0; virtual_loop_step(events, 0); steps++) {
        if (steps == MOST_STEPS_AT_ONE_INSTANT)
            give_up(self, "the loop never comes to rest");
    }
}

void rig_run_for(rig *self, GTimeSpan duration)
{
    GTimeSpan end = loop_uptime(self->sim->events) + duration;
    do
        advance(self, end);
    while (loop_uptime(self->sim->events) < end);
}

void rig_run_until(rig *self, bool (*reached)(rig *self, void *data), void *data)
{
    GTimeSpan end = loop_uptime(self->sim->events) + PATIENCE;
    for (rig_run_for(self, 0); !reached(self, data); advance(self, end)) {
        if (loop_uptime(self->sim->events) >= end)
            give_up(self, "gave up waiting");
    }
}

void rig_run(rig *self)
{
    GTimeSpan end = loop_uptime(self->sim->events) + PATIENCE;
    for (guint64 seen = G_MAXUINT64; seen != rig_writes(self) + json_array_size(self->mutations);) {
        if (loop_uptime(self->sim->events) >= end)
            give_up(self, "writes never cease");
        seen = rig_writes(self) + json_array_size(self->mutations);
        rig_run_for(self, STILLNESS);
    }
}

static bool has_settled(rig *self, G_GNUC_UNUSED void *data)
{
    engine_stats stats = engine_get_stats(self->sim->running);
    return stats.quiet && stats.unsettled == 0 && stats.failed == 0;
}

void rig_settle(rig *self)
{
    rig_run_until(self, has_settled, NULL);
}

void rig_restart(rig *self)
{
    simulation_stop(self->sim);
    simulation_start(self->sim);
}

/* Looking */

json_t *rig_get(rig *self, const char *object)
{
    store_request at = request_for(self, STORE_GET, object);
    return arena_tree(self->memory,
                      embedded_get(store_of(self, at.kind), at.kind, at.namespace, at.name));
}

json_t *rig_list(rig *self, const char *kind)
{
    const api_kind *listed = kind_spelt(self, kind);
    return arena_tree(self->memory, embedded_list(store_of(self, listed), listed, NULL));
}

size_t rig_count(rig *self, const char *kind)
{
    return json_array_size(rig_list(self, kind));
}

typedef struct {
    rig *owner;
    store_request wanted;
    const char *reason;
} reason_search;

static void match_reason(void *data, const summary *object, verdict last)
{
    reason_search *search = data;
    if (object->kind == search->wanted.kind && g_str_equal(object->name, search->wanted.name) &&
        g_str_equal(object->namespace, search->wanted.namespace))
        search->reason = arena_printf(search->owner->memory, "%s", last.reason);
}

const char *rig_waiting_reason(rig *self, const char *object)
{
    reason_search search = {self, request_for(self, STORE_GET, object)};
    engine_each_unsettled(self->sim->running, match_reason, &search);
    return search.reason;
}

guint64 rig_writes(rig *self)
{
    return store_link_writes(self->sim->objects_link) + store_link_writes(self->sim->nodes_link);
}

json_t *rig_mutations(rig *self)
{
    return self->mutations;
}

size_t rig_count_mutations(rig *self, const char *prefix)
{
    size_t count = 0;
    tree_each(description, self->mutations)
        count += g_str_has_prefix(json_string_value(description), prefix);
    return count;
}

void rig_forget(rig *self)
{
    json_array_clear(self->mutations);
    arena_free(self->memory);
    self->memory = arena_new();
}

static void run_check(void *data, G_GNUC_UNUSED const api_kind *kind,
                      G_GNUC_UNUSED const json_t *old, G_GNUC_UNUSED const json_t *object)
{
    rig *self = data;
    arena *lasting = self->memory;
    self->memory = arena_new();
    self->check(self, self->check_data);
    arena_free(self->memory);
    self->memory = lasting;
}

void rig_on_change(rig *self, void (*check)(rig *self, void *data), void *data)
{
    self->check = check;
    self->check_data = data;
    embedded_observe(self->sim->objects, check != NULL ? run_check : NULL, self);
    embedded_observe(self->sim->nodes, check != NULL ? run_check : NULL, self);
}
