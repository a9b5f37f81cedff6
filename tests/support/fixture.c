#include "fixture.h"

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

struct fixture {
    arena *memory;
    state_file *file;
    simulation *sim;
    store *other_cluster;         /* Made when first needed. */
    garbage_collector *collector; /* The same. */
    json_t *mutations;
    json_t *cached; /* By UID: each object as the engine last saw it, and its hash then. */
    void (*check)(fixture *self, void *data);
    void *check_data;
};

static void on_mutating(void *data, G_GNUC_UNUSED const summary *object, const char *description)
{
    json_array_append_new(((fixture *)data)->mutations, json_string(description));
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
    json_t *cached = ((fixture *)data)->cached;
    const char *uid = tree_string(object, "metadata.uid");
    assert_unedited(json_object_get(cached, uid));
    if (gone)
        json_object_del(cached, uid);
    else
        json_object_set_new(
            cached, uid,
            json_pack("{sO sI}", "object", object, "hash", (json_int_t)tree_hash(object)));
}

fixture *fixture_new(guint32 seed)
{
    fixture *self = g_new(fixture, 1);
    *self = (fixture){arena_new(), state_file_new(), .mutations = json_array(),
                      .cached = json_object()};
    g_autofree char *identity = g_strdup_printf("00000000-0000-4000-8000-%012x", seed);
    state_file_set(self->file, SETTING_IDENTITY, identity, NULL);
    simulation_options options = {
        seed, instant_parse("2030-01-07T00:00:00Z"),
        .observer = {.changed = on_changed, .mutating = on_mutating, .data = self}};
    self->sim = simulation_new(self->file, &options, NULL);
    self->sim->objects_link = store_link_new(self->sim->events, self->sim->objects);
    self->sim->nodes_link = store_link_new(self->sim->events, self->sim->nodes);
    simulation_start(self->sim);
    return self;
}

void fixture_free(fixture *self)
{
    tree_each_member(uid, cached, self->cached)
        assert_unedited(cached);
    json_decref(self->cached);
    simulation_stop(self->sim);
    garbage_collector_free(self->collector);
    store_free(self->sim->objects_link);
    store_free(self->sim->nodes_link);
    store_free(self->other_cluster);
    simulation_free(self->sim);
    state_file_close(self->file);
    json_decref(self->mutations);
    arena_free(self->memory);
    g_free(self);
}

simulation *fixture_simulation(fixture *self)
{
    return self->sim;
}

instant fixture_now(fixture *self)
{
    return loop_now(self->sim->events);
}

/* Names */

static store *store_of(const fixture *self, const api_kind *kind)
{
    bool is_workload = kind == &node_kind || kind == &pod_kind ||
                       g_str_equal(kind->group, "apps") || kind == &disruption_budget_kind ||
                       kind == &volume_attachment_kind || kind == &persistent_volume_kind ||
                       kind == &namespace_kind;
    return is_workload ? self->sim->nodes : self->sim->objects;
}

static const api_kind *kind_spelt(fixture *self, const char *spelling)
{
    const api_kind *known = kind_by_alias(spelling);
    const char *dot = strchr(spelling, '.');
    if (known == NULL && dot == NULL)
        g_error("unknown kind '%s'; write it as Kind.group", spelling);
    return known != NULL ? known
                         : kind_of(dot + 1, arena_printf(self->memory, "%.*s",
                                                         (int)(dot - spelling), spelling));
}

static store_request request_for(fixture *self, store_verb verb, const char *object)
{
    char **parts = arena_own(self->memory, g_strsplit(object, "/", 3), (GDestroyNotify)g_strfreev);
    g_assert_nonnull(parts[1]);
    return (store_request){verb, kind_spelt(self, parts[0]),
                           parts[2] != NULL ? parts[1] : "default",
                           parts[2] != NULL ? parts[2] : parts[1]};
}

const char *fixture_name(fixture *self, const json_t *object)
{
    const api_kind *kind = kind_of_object(object);
    const char *namespace = tree_string(object, "metadata.namespace");
    return arena_printf(self->memory, "%s.%s/%s/%s", kind->name, kind->group,
                        namespace != NULL ? namespace : "", tree_string(object, "metadata.name"));
}

/* Changes */

static void send_or_fail(fixture *self, const store_request *request)
{
    g_autoptr(GError) error = NULL;
    json_decref(store_call(self->sim->events, store_of(self, request->kind), request, &error));
    g_assert_no_error(error);
}

/* Unlike `drover apply`, the rig keeps a status, so that a test can set the scene. */
static const char *apply_one(fixture *self, const manifest *document)
{
    g_autoptr(GError) error = NULL;
    if (!merge_apply(self->sim->events, store_of(self, document->kind), document->written, NULL,
                     NULL, &error))
        return arena_printf(self->memory, "%s", error->message);
    json_auto_t *status = json_pack("{sO*}", "status", tree_get(document->written, "status"));
    if (json_object_size(status) > 0) {
        send_or_fail(self, &(store_request){STORE_PATCH_STATUS, document->kind, document->namespace,
                                            document->name, status});
    }
    return NULL;
}

const char *fixture_refusal(fixture *self, const char *yaml)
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

void fixture_apply(fixture *self, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *yaml = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_assert_cmpstr(fixture_refusal(self, yaml), ==, NULL);
}

G_GNUC_PRINTF(3, 0)
static void send_patch(fixture *self, store_request request, const char *format, va_list arguments)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *yaml = g_strdup_vprintf(format, arguments);
    request.body = arena_tree(self->memory, yaml_parse(yaml, strlen(yaml), &error));
    g_assert_no_error(error);
    if (request.verb == STORE_PATCH_STATUS && json_object_get(request.body, "status") == NULL)
        request.body = arena_tree(self->memory, json_pack("{sO}", "status", request.body));
    send_or_fail(self, &request);
}

void fixture_patch(fixture *self, const char *object, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    send_patch(self, request_for(self, STORE_PATCH, object), format, arguments);
    va_end(arguments);
}

void fixture_patch_status(fixture *self, const char *object, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    send_patch(self, request_for(self, STORE_PATCH_STATUS, object), format, arguments);
    va_end(arguments);
}

void fixture_delete(fixture *self, const char *object)
{
    store_request request = request_for(self, STORE_DELETE, object);
    send_or_fail(self, &request);
}

void fixture_add_pod(fixture *self, const char *name, const char *node, const char *app)
{
    fixture_apply(self,
                  "{apiVersion: v1, kind: Pod, metadata: {name: '%s', labels: {app: '%s'}},"
                  " spec: {nodeName: '%s'},"
                  " status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}",
                  name, app, node);
}

void fixture_add_budget(fixture *self, const char *app, int min_available)
{
    fixture_apply(self,
                  "{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: '%s'},"
                  " spec: {minAvailable: %d, selector: {matchLabels: {app: '%s'}}}}",
                  app, min_available, app);
}

/* The operator's mistakes */

void fixture_delete_cascading(fixture *self, const char *object, cascade policy)
{
    const json_t *found = fixture_get(self, object);
    g_assert_nonnull(found);
    if (self->collector == NULL)
        self->collector = garbage_collector_new(self->sim->events, self->sim->objects);
    garbage_collector_delete(self->collector, found, policy);
    fixture_run_for(self, 0);
}

store *fixture_other_workload_cluster(fixture *self)
{
    if (self->other_cluster == NULL) {
        self->other_cluster =
            embedded_store_new(self->file, self->sim->events, "other-workload", NULL, NULL);
        simulation_identify_cluster(self->other_cluster, OTHER_CLUSTER_UID);
    }
    return self->other_cluster;
}

void fixture_swap_workload_cluster(fixture *self, bool is_swapped)
{
    store_link_redirect(self->sim->nodes_link,
                        is_swapped ? fixture_other_workload_cluster(self) : self->sim->nodes);
}

json_t *fixture_back_up(fixture *self)
{
    return arena_tree(self->memory, list_every_object(self->sim->objects));
}

void fixture_restore(fixture *self, const json_t *backup)
{
    bool was_running = self->sim->running != NULL;
    simulation_stop(self->sim);
    fixture_run_for(self, SECONDS(1)); /* Requests on their way still reach the outgoing state. */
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

static void print_unsettled(G_GNUC_UNUSED void *data, const summary *object, reconcile_result last)
{
    g_printerr("%s %s: %s: %s\n", object->kind->name, object->name, last.reason, last.message);
}

static void give_up(fixture *self, const char *cause)
{
    if (self->sim->running != NULL)
        engine_each_unsettled(self->sim->running, print_unsettled, NULL);
    g_error("%s, at %s", cause, instant_format(fixture_now(self)).text);
}

/* Goes to the next timer, or to `end`, and runs all that is due then. */
static void advance(fixture *self, GTimeSpan end)
{
    loop *events = self->sim->events;
    virtual_loop_step(events, end - loop_uptime(events));
    for (int steps = 0; virtual_loop_step(events, 0); steps++) {
        if (steps == MOST_STEPS_AT_ONE_INSTANT)
            give_up(self, "the loop never comes to rest");
    }
}

void fixture_run_for(fixture *self, GTimeSpan duration)
{
    GTimeSpan end = loop_uptime(self->sim->events) + duration;
    do
        advance(self, end);
    while (loop_uptime(self->sim->events) < end);
}

void fixture_run_until(fixture *self, bool (*reached)(fixture *self, void *data), void *data)
{
    GTimeSpan end = loop_uptime(self->sim->events) + PATIENCE;
    for (fixture_run_for(self, 0); !reached(self, data); advance(self, end)) {
        if (loop_uptime(self->sim->events) >= end)
            give_up(self, "gave up waiting");
    }
}

void fixture_run(fixture *self)
{
    GTimeSpan end = loop_uptime(self->sim->events) + PATIENCE;
    for (guint64 seen = G_MAXUINT64;
         seen != fixture_writes(self) + json_array_size(self->mutations);) {
        if (loop_uptime(self->sim->events) >= end)
            give_up(self, "writes never cease");
        seen = fixture_writes(self) + json_array_size(self->mutations);
        fixture_run_for(self, STILLNESS);
    }
}

static bool has_settled(fixture *self, G_GNUC_UNUSED void *data)
{
    engine_stats stats = engine_get_stats(self->sim->running);
    return stats.quiet && stats.unsettled == 0 && stats.failed == 0;
}

void fixture_settle(fixture *self)
{
    fixture_run_until(self, has_settled, NULL);
}

void fixture_restart(fixture *self)
{
    simulation_stop(self->sim);
    simulation_start(self->sim);
}

/* Looking */

json_t *fixture_get(fixture *self, const char *object)
{
    store_request at = request_for(self, STORE_GET, object);
    return arena_tree(self->memory,
                      embedded_get(store_of(self, at.kind), at.kind, at.namespace, at.name));
}

json_t *fixture_list(fixture *self, const char *kind)
{
    const api_kind *listed = kind_spelt(self, kind);
    return arena_tree(self->memory, embedded_list(store_of(self, listed), listed, NULL));
}

size_t fixture_count(fixture *self, const char *kind)
{
    return json_array_size(fixture_list(self, kind));
}

typedef struct {
    fixture *owner;
    store_request wanted;
    const char *reason;
} reason_search;

static void match_reason(void *data, const summary *object, reconcile_result last)
{
    reason_search *search = data;
    if (object->kind == search->wanted.kind && g_str_equal(object->name, search->wanted.name) &&
        g_str_equal(object->namespace, search->wanted.namespace))
        search->reason = arena_printf(search->owner->memory, "%s", last.reason);
}

const char *fixture_waiting_reason(fixture *self, const char *object)
{
    reason_search search = {self, request_for(self, STORE_GET, object)};
    engine_each_unsettled(self->sim->running, match_reason, &search);
    return search.reason;
}

guint64 fixture_writes(fixture *self)
{
    return store_link_writes(self->sim->objects_link) + store_link_writes(self->sim->nodes_link);
}

json_t *fixture_mutations(fixture *self)
{
    return self->mutations;
}

size_t fixture_count_mutations(fixture *self, const char *prefix)
{
    size_t count = 0;
    tree_each(description, self->mutations)
        count += g_str_has_prefix(json_string_value(description), prefix);
    return count;
}

void fixture_forget(fixture *self)
{
    json_array_clear(self->mutations);
    arena_free(self->memory);
    self->memory = arena_new();
}

static void run_check(void *data, G_GNUC_UNUSED const api_kind *kind,
                      G_GNUC_UNUSED const json_t *old, G_GNUC_UNUSED const json_t *object)
{
    fixture *self = data;
    arena *lasting = self->memory;
    self->memory = arena_new();
    self->check(self, self->check_data);
    arena_free(self->memory);
    self->memory = lasting;
}

void fixture_on_change(fixture *self, void (*check)(fixture *self, void *data), void *data)
{
    self->check = check;
    self->check_data = data;
    embedded_observe(self->sim->objects, check != NULL ? run_check : NULL, self);
    embedded_observe(self->sim->nodes, check != NULL ? run_check : NULL, self);
}

void fixture_change_identity(fixture *self)
{
    state_file_set(self->file, SETTING_IDENTITY, "00000000-0000-4000-8000-ffffffffffff", NULL);
}
