#include "engine/cluster_cache.h"

#include "api/kubernetes/kinds.h"
#include "api/names.h"
#include "engine/internal.h"
#include "engine/object_applier.h"

/* A watch that caches nothing, and only says when to repeat a live read. It reports no errors: live
 * reads are also repeated periodically, and report their own. */
typedef struct {
    cluster_cache *cache;
    const api_kind *kind;
    const char *namespace; /* Interned; NULL for all. */
    bool is_labelled;      /* Only objects with a Cluster's label are watched. */
    store_watch *watch;
} change_signal;

watch_key cluster_cache_subject(const cluster_cache *self, const api_kind *kind,
                                const char *namespace, const char *name)
{
    return watch_key_of(self, (gint64)(guintptr)kind, kind->cluster_scoped ? "" : namespace, name);
}

static watch_key subject_of_object(const cluster_cache *self, const api_kind *kind,
                                   const json_t *object)
{
    return cluster_cache_subject(self, kind, tree_string(object, "metadata.namespace"),
                                 tree_string(object, "metadata.name"));
}

static watch_key signal_watch_key(const change_signal *signal)
{
    return watch_key_of(signal, 0, NULL, NULL);
}

static void on_signal(void *data, json_t *object, bool gone G_GNUC_UNUSED)
{
    const change_signal *signal = data;
    queries_refresh(signal->cache->engine->queries,
                    subject_of_object(signal->cache, signal->kind, object));
}

static void on_signal_synced(void *data, guint64 version G_GNUC_UNUSED,
                             provider_contract contract G_GNUC_UNUSED)
{
    const change_signal *signal = data;
    queries_refresh(signal->cache->engine->queries, signal_watch_key(signal));
}

/* A command's user may read Secrets and ConfigMaps only in the fleet's own namespaces. */
static const change_signal *signal_for(cluster_cache *self, const api_kind *kind,
                                       const char *read_in, bool is_watched)
{
    bool is_labelled = kind == &secret_kind && !is_watched;
    bool is_narrow =
        (kind == &secret_kind || kind == &config_map_kind) && self->engine->options.standalone;
    const char *namespace = g_intern_string(is_narrow ? read_in : self->namespace);
    array_each(const change_signal, signal, self->signals) {
        if (signal->kind == kind && signal->namespace == namespace &&
            signal->is_labelled == is_labelled)
            return signal;
    }
    change_signal *signal = g_new(change_signal, 1);
    *signal = (change_signal){self, kind, namespace, is_labelled};
    signal->watch =
        store_start_watch(self->objects, &(store_watcher){
                                             .kind = kind,
                                             .namespace = kind->cluster_scoped ? NULL : namespace,
                                             .label = is_labelled ? LABEL_CLUSTER : NULL,
                                             .changes_only = true,
                                             .changed = on_signal,
                                             .synced = on_signal_synced,
                                             .data = signal,
                                         });
    g_ptr_array_add(self->signals, signal);
    return signal;
}

static void free_signal(void *data)
{
    change_signal *signal = data;
    store_stop_watch(signal->cache->objects, signal->watch);
    g_free(signal);
}

void cluster_cache_sweep(cluster_cache *self)
{
    for (guint i = self->signals->len; i-- > 0;) {
        if (!queries_linked(self->engine->queries, signal_watch_key(self->signals->pdata[i])))
            g_ptr_array_remove_index(self->signals, i);
    }
}

typedef struct {
    const api_kind *kind;
    completion done;
} live_call;

static void on_live_read(void *data, json_t *result, const GError *error)
{
    g_autofree live_call *call = data;
    if (error != NULL && !error_is(error, ERROR_NOT_FOUND)) {
        complete(call->done, NULL, error);
        return;
    }
    json_auto_t *objects = json_array();
    if (error == NULL && json_is_object(result))
        json_array_append_new(objects, object_trimmed(call->kind, result));
    tree_each(object, result)
        json_array_append_new(objects, object_trimmed(call->kind, object));
    complete(call->done, objects, NULL);
}

static void read_live(service *live, json_t *request, completion done)
{
    const cluster_cache *self = (const cluster_cache *)live;
    store_request read = {
        .kind = kind_of(tree_string(request, "group"), tree_string(request, "kind")),
        .namespace = tree_string(request, "namespace"),
        .name = tree_string(request, "name"),
        .field_selector = tree_string(request, "fields"),
        .label_selector = tree_string(request, "labels"),
    };
    read.verb = read.name != NULL ? STORE_GET : STORE_LIST;
    live_call *call = g_new(live_call, 1);
    *call = (live_call){read.kind, done};
    store_send(self->objects, &read, (completion){on_live_read, call});
}

query *cluster_cache_query(cluster_cache *self, live_read wanted, GTimeSpan period,
                           watch_key *subscription)
{
    json_auto_t *request = json_pack("{ss ss ss* ss* ss* ss* sI}", "group", wanted.kind->group,
                                     "kind", wanted.kind->name, "namespace", wanted.namespace,
                                     "name", wanted.name, "fields", wanted.field_selector, "labels",
                                     wanted.label_selector, "since", (json_int_t)wanted.since);
    watch_key subject =
        wanted.node_name != NULL
            ? cluster_cache_subject(self, &node_kind, NULL, wanted.node_name)
            : cluster_cache_subject(self, wanted.kind, wanted.namespace, wanted.name);
    query *read =
        queries_request(self->engine->queries, &self->live, request, subject, period, subscription);

    if (wanted.trigger_kind != NULL) {
        query_link(
            read, signal_watch_key(signal_for(self, wanted.trigger_kind, wanted.namespace, false)));
        query_link(read, cluster_cache_subject(self, wanted.trigger_kind, wanted.namespace,
                                               wanted.trigger_name));
    }

    /* Only these kinds have changes that a reconciler waits for. A workload cluster's Secrets are
     * not watched, which would need the right to read them all. */
    const json_t *objects = query_latest_result(read).value;
    bool is_awaited = wanted.is_watched ||
                      (wanted.kind == &secret_kind && self == self->engine->home) ||
                      wanted.kind == &pod_kind || wanted.kind == &disruption_budget_kind;
    if (!is_awaited || (wanted.name == NULL && json_array_size(objects) == 0))
        return read;
    query_link(
        read, signal_watch_key(signal_for(self, wanted.kind, wanted.namespace, wanted.is_watched)));
    tree_each(object, objects)
        query_link(read, subject_of_object(self, wanted.kind, object));
    return read;
}

informer *cluster_cache_find_informer(const cluster_cache *self, const api_kind *kind)
{
    array_each(informer, found, self->informers) {
        if (found->kind == kind)
            return found;
    }
    return NULL;
}

informer *cluster_cache_informer(cluster_cache *self, const api_kind *kind)
{
    informer *found = cluster_cache_find_informer(self, kind);
    if (found == NULL) {
        found = informer_new(self, kind);
        g_ptr_array_add(self->informers, found);
    }
    return found;
}

cluster_cache *cluster_cache_new(engine *owner, store *objects, const char *namespace)
{
    cluster_cache *self = g_rc_box_new(cluster_cache);
    *self = (cluster_cache){
        .live = {.name = "store", .read = read_live, .mutate = object_applier_run},
        .objects = objects,
        .engine = owner,
        .namespace = namespace,
        .informers = g_ptr_array_new_with_free_func((GDestroyNotify)informer_free),
        .signals = g_ptr_array_new_with_free_func(free_signal),
    };
    return self;
}

cluster_cache *cluster_cache_ref(cluster_cache *self)
{
    return g_rc_box_acquire(self);
}

void cluster_cache_unref(cluster_cache *self)
{
    if (self != NULL)
        g_rc_box_release(self);
}

void cluster_cache_close(cluster_cache *self)
{
    queries_drop_service(self->engine->queries, &self->live);
    g_clear_pointer(&self->signals, g_ptr_array_unref);
    g_clear_pointer(&self->informers, g_ptr_array_unref);
    store *objects = g_steal_pointer(&self->objects);
    if (self != self->engine->home)
        store_free(objects);
    cluster_cache_unref(self);
}
