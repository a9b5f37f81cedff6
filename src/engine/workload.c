/* One connection for each workload cluster, made again when its kubeconfig changes. */
#include "engine/workload.h"

#include "api/core/cluster.h"
#include "api/kubernetes/pod.h"
#include "base/digest.h"
#include "engine/identified_store.h"
#include "engine/internal.h"

#define LIVE_PERIOD SECONDS(20)

struct workload {
    engine *engine;
    site *site;        /* NULL while there is no connection. */
    bool is_given;     /* Then the site is shared, and the engine's. */
    hex_digest digest; /* Of the kubeconfig that was last tried. */
    char *refusal;
    instant troubled_since, recovered;
};

static topic connection_topic(const workload *self)
{
    return topic_of(self, 0, NULL, NULL);
}

static void disconnect(workload *self)
{
    if (self->site != NULL && !self->is_given)
        engine_close_site(self->engine, self->site);
    self->site = NULL;
    self->digest = (hex_digest){0};
    g_clear_pointer(&self->refusal, g_free);
}

static void free_workload(void *data)
{
    disconnect(data);
    g_free(data);
}

GHashTable *workloads_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_workload);
}

static gboolean sweep_workload(void *key G_GNUC_UNUSED, void *value, void *data G_GNUC_UNUSED)
{
    workload *self = value;
    if (self->site != NULL)
        site_sweep(self->site);
    return !engine_has_subscribers(self->engine, connection_topic(self));
}

void workloads_sweep(engine *self)
{
    g_hash_table_foreach_remove(self->workloads, sweep_workload, NULL);
}

static void on_moved(void *data)
{
    site *place = data;
    queries_outdate_service(place->queries, &place->live);
}

static site *open_site(engine *owner, store *objects, bool owns_store)
{
    site *place = site_new(NULL, true, NULL, owner->queries, engine_listener(owner));
    place->objects =
        identified_store_new(owner->options.events, objects, owns_store, on_moved, place);
    return place;
}

static site *shared_site(engine *owner, store *objects)
{
    if (!g_hash_table_contains(owner->shared_sites, objects))
        g_hash_table_insert(owner->shared_sites, objects, open_site(owner, objects, false));
    return g_hash_table_lookup(owner->shared_sites, objects);
}

static void reconnect(workload *self, const char *kubeconfig)
{
    hex_digest digest = digest_of_text(kubeconfig);
    if (g_str_equal(digest.text, self->digest.text))
        return;
    disconnect(self);
    self->digest = digest;

    engine *owner = self->engine;
    g_autoptr(GError) error = NULL;
    store *objects = owner->options.connect(owner->options.workload_data, kubeconfig, &error);
    if (objects != NULL)
        self->site = open_site(owner, objects, true);
    else
        self->refusal = g_strdup(error->message);
    engine_publish(owner, connection_topic(self));
}

/* Why there is no connection, or NULL. One that works outlasts trouble with its Secret. */
static const char *follow_secret(pass *p, workload *self, const char *cluster_name)
{
    if (self->engine->options.connect == NULL)
        return "there is no kubeconfig for it";
    const char *name = arena_printf(p->memory, "%s-kubeconfig", cluster_name);
    GTimeSpan period = self->troubled_since != 0 ? SECONDS(10) : MINUTES(1);
    answer secret = pass_read_live(
        p, self->engine->home, (live_read){&secret_kind, p->own->namespace, name}, period, true);
    const char *kubeconfig = secret_value(p, json_array_get(secret.value, 0), "value", NULL);
    if (kubeconfig != NULL)
        reconnect(self, kubeconfig);

    if (self->site != NULL)
        return NULL;
    const char *cause = secret.error != NULL ? secret.error->message
                        : kubeconfig != NULL ? self->refusal
                                             : "it is missing, or has no key \"value\"";
    return arena_printf(p->memory, "Secret %s: %s", name, cause);
}

static workload *workload_of(pass *p, const char *cluster_name)
{
    engine *owner = p->engine;
    g_autofree char *key = g_strconcat(p->own->namespace, "/", cluster_name, NULL);
    workload *self = g_hash_table_lookup(owner->workloads, key);
    if (self != NULL)
        return self;

    self = g_new0(workload, 1);
    self->engine = owner;
    const engine_options *options = &owner->options;
    store *given =
        options->workload_for != NULL
            ? options->workload_for(options->workload_data, p->own->namespace, cluster_name)
            : NULL;
    self->is_given = given != NULL;
    if (given != NULL)
        self->site = shared_site(owner, given);
    g_hash_table_insert(owner->workloads, g_steal_pointer(&key), self);
    return self;
}

workload_access pass_any_workload(pass *p, const char *cluster_name)
{
    workload *self = workload_of(p, cluster_name);
    pass_subscribe(p, connection_topic(self));
    const char *problem = self->is_given ? NULL : follow_secret(p, self, cluster_name);

    if (problem == NULL) {
        const table *nodes = site_table(self->site, &node_kind);
        pass_subscribe(p, table_topic(nodes, FACET_STATE, NULL, NULL));
        if (table_is_current(nodes)) {
            self->recovered = self->troubled_since != 0 ? p->now : self->recovered;
            self->troubled_since = 0;
            return (workload_access){.cluster = self, .since = self->recovered};
        }
        pass_subscribe(p, table_topic(nodes, FACET_LISTED, NULL, NULL));
        p->pending |= nodes->trouble == NULL;
        problem = nodes->trouble != NULL ? nodes->trouble->message : "connecting";
    }
    if (self->troubled_since == 0 && !p->pending)
        self->troubled_since = p->now;
    return (workload_access){.problem =
                                 arena_printf(p->memory, "cannot see the Nodes of cluster %s: %s",
                                              cluster_name, problem),
                             .since = self->troubled_since != 0 ? self->troubled_since : p->now};
}

const char *workload_uid(pass *p, const workload *cluster)
{
    return arena_copy(p->memory, identified_store_uid(cluster->site->objects));
}

workload_access pass_workload(pass *p, const char *cluster_name)
{
    workload_access access = pass_any_workload(p, cluster_name);
    const summary *cluster = pass_peek(p, &cluster_kind, cluster_name);
    if (access.cluster == NULL || cluster == NULL)
        return access;
    const char *recorded = ((const cluster_traits *)cluster->traits)->workload_uid;
    if (recorded != NULL
            ? g_str_equal(recorded, identified_store_uid(access.cluster->site->objects))
            : !pass_is_fenced(p))
        return access;

    /* Unless the Cluster's controller refuses this cluster, it is about to record it. */
    p->pending |= recorded == NULL && p->fence != NULL && is_settled(p->refusal);
    return (workload_access){
        .problem = arena_printf(p->memory, "the kubeconfig of cluster %s leads to another cluster",
                                cluster_name),
        .since = p->now};
}

bool workload_read_nodes_live(pass *p, workload *cluster)
{
    table *nodes = site_table(cluster->site, &node_kind);
    if (p->task->live_read_asked == 0)
        p->task->live_read_asked = MAX(loop_uptime(p->engine->options.events), 1);
    if (table_is_live(nodes, p->task->live_read_asked))
        return true;
    pass_subscribe(p, table_topic(nodes, FACET_LISTED, NULL, NULL));
    p->pending = true;
    return false;
}

const summary *workload_node(pass *p, workload *cluster, const char *name)
{
    return pass_peek_at(p, cluster->site, &node_kind, name);
}

summary_list workload_nodes_with_id(pass *p, workload *cluster, const char *provider_id)
{
    return pass_scan_key_at(p, cluster->site, &node_kind, provider_id);
}

summary_list workload_attachments(pass *p, workload *cluster, const char *node_name)
{
    return pass_scan_key_at(p, cluster->site, &volume_attachment_kind, node_name);
}

const void *workload_get(pass *p, workload *cluster, const api_kind *kind, const char *namespace,
                         const char *name)
{
    answer found =
        pass_read_live(p, cluster->site, (live_read){kind, namespace, name}, LIVE_PERIOD, false);
    return pass_decode(p, cluster->site, kind, json_array_get(found.value, 0));
}

const void *workload_poll(pass *p, workload *cluster, const api_kind *kind, const char *namespace,
                          const char *name, const GError **error)
{
    answer found =
        pass_read_live(p, cluster->site, (live_read){kind, namespace, name}, MINUTES(1), true);
    *error = found.error;
    return pass_decode(p, cluster->site, kind, json_array_get(found.value, 0));
}

void workload_create(pass *p, workload *cluster, void *record)
{
    g_hash_table_insert(p->sites, record, cluster->site);
    pass_create(p, record);
}

static record_list list_live(pass *p, workload *cluster, live_read wanted)
{
    const json_t *objects = pass_read_live(p, cluster->site, wanted, LIVE_PERIOD, false).value;
    record_list list = {arena_alloc(p->memory, json_array_size(objects), sizeof(void *))};
    tree_each(object, objects)
        list.items[list.count++] = pass_decode(p, cluster->site, wanted.kind, object);
    return list;
}

record_list workload_list(pass *p, workload *cluster, const api_kind *kind, const char *namespace)
{
    return list_live(p, cluster, (live_read){.kind = kind, .namespace = namespace});
}

record_list workload_pods_on(pass *p, workload *cluster, const char *node_name)
{
    return list_live(p, cluster,
                     (live_read){.kind = &pod_kind,
                                 .field_selector = pods_on_node(p->memory, node_name),
                                 .node_name = node_name});
}

void workload_evict(pass *p, const object_meta *pod, int grace_seconds)
{
    pass_add_effect(
        p, (effect){
               .tolerant = true,
               .reply_key = pod->uid,
               .description = arena_printf(p->memory, "evict Pod %s/%s", pod->namespace, pod->name),
               .site = g_hash_table_lookup(p->sites, pod),
               .request = {STORE_EVICT, &pod_kind, pod->namespace, pod->name, .uid = pod->uid,
                           .grace_seconds = grace_seconds},
           });
}
