#include "engine/site.h"

#include "api/kubernetes/kinds.h"
#include "api/names.h"

/* A watch that caches nothing, and only says when an answer is worth reading again. Answers are
 * also read on their period, and it is that read which reports any trouble. */
typedef struct {
    site *site;
    const api_kind *kind;
    store_watch *watch;
} change_signal;

topic site_subject(const site *self, const api_kind *kind, const char *namespace, const char *name)
{
    return topic_of(self, (gint64)(guintptr)kind, kind->cluster_scoped ? "" : namespace, name);
}

static topic subject_of_object(const site *self, const api_kind *kind, const json_t *object)
{
    return site_subject(self, kind, tree_string(object, "metadata.namespace"),
                        tree_string(object, "metadata.name"));
}

static topic signal_topic(const change_signal *signal)
{
    return topic_of(signal, 0, NULL, NULL);
}

static void on_signal(void *data, json_t *object, bool gone G_GNUC_UNUSED)
{
    const change_signal *signal = data;
    queries_refresh(signal->site->queries, subject_of_object(signal->site, signal->kind, object));
}

static void on_signal_synced(void *data, guint64 version G_GNUC_UNUSED,
                             provider_contract contract G_GNUC_UNUSED)
{
    const change_signal *signal = data;
    queries_refresh(signal->site->queries, signal_topic(signal));
}

static const change_signal *signal_for(site *self, const api_kind *kind)
{
    array_each(const change_signal, signal, self->signals) {
        if (signal->kind == kind)
            return signal;
    }
    change_signal *signal = g_new(change_signal, 1);
    *signal = (change_signal){self, kind};
    signal->watch = store_start_watch(
        self->objects, &(store_watcher){
                           .kind = kind,
                           .namespace = kind->cluster_scoped ? NULL : self->namespace,
                           .label = kind == &secret_kind ? LABEL_CLUSTER : NULL,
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
    store_stop_watch(signal->site->objects, signal->watch);
    g_free(signal);
}

void site_sweep(site *self)
{
    for (guint i = self->signals->len; i-- > 0;) {
        if (!queries_linked(self->queries, signal_topic(self->signals->pdata[i])))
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
    const site *self = (const site *)live;
    store_request read = {
        .kind = kind_of(tree_string(request, "group"), tree_string(request, "kind")),
        .namespace = tree_string(request, "namespace"),
        .name = tree_string(request, "name"),
        .field_selector = tree_string(request, "fields"),
    };
    read.verb = read.name != NULL ? STORE_GET : STORE_LIST;
    live_call *call = g_new(live_call, 1);
    *call = (live_call){read.kind, done};
    store_send(self->objects, &read, (completion){on_live_read, call});
}

query *site_ask(site *self, live_read wanted, GTimeSpan period, topic *subscription)
{
    json_auto_t *request = json_pack("{ss ss ss* ss* ss*}", "group", wanted.kind->group, "kind",
                                     wanted.kind->name, "namespace", wanted.namespace, "name",
                                     wanted.name, "fields", wanted.field_selector);
    topic subject = wanted.node_name != NULL
                        ? site_subject(self, &node_kind, NULL, wanted.node_name)
                        : site_subject(self, wanted.kind, wanted.namespace, wanted.name);
    query *asked = queries_ask(self->queries, &self->live, request, subject, period, subscription);

    /* Only these change in ways that somebody is waiting for. */
    const json_t *objects = query_answer(asked).value;
    bool is_awaited = wanted.kind == &secret_kind || wanted.kind == &pod_kind ||
                      wanted.kind == &disruption_budget_kind;
    if (!is_awaited || (wanted.name == NULL && json_array_size(objects) == 0))
        return asked;
    query_link(asked, signal_topic(signal_for(self, wanted.kind)));
    tree_each(object, objects)
        query_link(asked, subject_of_object(self, wanted.kind, object));
    return asked;
}

table *site_find_table(const site *self, const api_kind *kind)
{
    array_each(table, found, self->tables) {
        if (found->kind == kind)
            return found;
    }
    return NULL;
}

table *site_table(site *self, const api_kind *kind)
{
    table *found = site_find_table(self, kind);
    if (found == NULL) {
        found = table_new(self, queries_loop(self->queries), self->objects, kind, self->namespace,
                          self->listener);
        g_ptr_array_add(self->tables, found);
    }
    return found;
}

static void free_table(void *data)
{
    table_free(data);
}

site *site_new(store *objects, bool owns_store, const char *namespace, queries *answers,
               table_listener listener)
{
    site *self = g_rc_box_new(site);
    *self = (site){
        .live = {.name = "store", .read = read_live},
        .objects = objects,
        .owns_store = owns_store,
        .namespace = namespace,
        .queries = answers,
        .listener = listener,
        .tables = g_ptr_array_new_with_free_func(free_table),
        .signals = g_ptr_array_new_with_free_func(free_signal),
    };
    return self;
}

site *site_ref(site *self)
{
    return g_rc_box_acquire(self);
}

void site_unref(site *self)
{
    if (self != NULL)
        g_rc_box_release(self);
}

void site_close(site *self)
{
    queries_drop_service(self->queries, &self->live);
    g_clear_pointer(&self->signals, g_ptr_array_unref);
    g_clear_pointer(&self->tables, g_ptr_array_unref);
    store *objects = g_steal_pointer(&self->objects);
    if (self->owns_store)
        store_free(objects);
    site_unref(self);
}
