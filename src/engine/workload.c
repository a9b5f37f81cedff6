/* One connection for each workload cluster, made again when its kubeconfig changes. */
#include "engine/workload.h"

#include "api/core/cluster.h"
#include "api/kubernetes/pod.h"
#include "api/kubernetes/secret.h"
#include "api/selector.h"
#include "base/digest.h"
#include "engine/identified_store.h"
#include "engine/internal.h"

#define LIVE_PERIOD SECONDS(20)

/* With more, idle connections are not kept, and each poll makes a new one. */
enum {
    MANY_CLUSTERS = 100
};

struct workload {
    engine *engine;
    const char *key;      /* In the engine's table, which owns it. */
    cluster_cache *cache; /* NULL while there is no connection. */
    bool is_shared;       /* `cache` belongs to the engine's shared caches. */
    hex_digest digest;    /* Of the login that was last tried. */
    bool is_from_secret;
    const char *advice;
    char *refusal;
    instant troubled_since, recovered;
};

static watch_key connection_watch_key(const workload *self)
{
    return watch_key_of(self, 0, NULL, NULL);
}

static void disconnect(workload *self)
{
    if (self->cache != NULL && !self->is_shared)
        engine_close_cache(self->engine, self->cache);
    self->cache = NULL;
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
    if (self->cache != NULL)
        cluster_cache_sweep(self->cache);
    return !engine_has_subscribers(self->engine, connection_watch_key(self));
}

void workloads_sweep(engine *self)
{
    g_hash_table_foreach_remove(self->workloads, sweep_workload, NULL);
}

static void on_moved(void *data)
{
    cluster_cache *cache = data;
    queries_outdate_service(cache->engine->queries, &cache->live);
}

static cluster_cache *open_cache(engine *owner, store *objects, bool owns_store)
{
    cluster_cache *cache = cluster_cache_new(owner, NULL, NULL);
    cache->objects =
        identified_store_new(owner->options.events, objects, owns_store, on_moved, cache);
    return cache;
}

static cluster_cache *shared_cache(engine *owner, store *objects)
{
    if (!g_hash_table_contains(owner->shared_caches, objects))
        g_hash_table_insert(owner->shared_caches, objects, open_cache(owner, objects, false));
    return g_hash_table_lookup(owner->shared_caches, objects);
}

const char *workload_kubeconfig_for(reconcile_context *ctx, const char *server, const char *ca_data)
{
    json_auto_t *file =
        json_pack("{ss s[{ss s{ss}}] s[{ss s{ss* ss*}}]}", "current-context", "cloud", "contexts",
                  "name", "cloud", "context", "cluster", "cloud", "clusters", "name", "cloud",
                  "cluster", "server", server, "certificate-authority-data", ca_data);
    return arena_text(ctx->memory, tree_dump(file));
}

static void read_token(void *provider, json_t *request, completion done)
{
    service *cloud = provider;
    cloud->read(cloud, request, done);
}

static void reconnect(workload *self, const workload_login *login)
{
    json_auto_t *whole =
        json_pack("[s O?]", digest_of_text(login->kubeconfig).text, login->token_request);
    hex_digest digest = digest_of_tree(whole);
    if (g_str_equal(digest.text, self->digest.text))
        return;
    disconnect(self);
    self->digest = digest;
    self->advice = login->advice;

    engine *owner = self->engine;
    token_source tokens = {.fetch = read_token, .request = login->token_request};
    if (login->token_service != NULL)
        tokens.provider = engine_service(owner, login->token_service);
    g_autoptr(GError) error = NULL;
    store *objects =
        owner->options.connect(owner->options.workload_data, self->key, login->kubeconfig,
                               tokens.provider != NULL ? &tokens : NULL, &error);
    if (objects != NULL) {
        self->cache = open_cache(owner, objects, true);
        /* A thousand clusters that were polled together would each need a connection. */
        self->cache->live.offset = loop_random(owner->options.events);
    } else {
        self->refusal = g_strdup(error->message);
    }
    engine_publish(owner, connection_watch_key(self));
}

/* Why the cloud's credentials gave no connection; NULL if they did, or cannot be used here. */
static const char *log_in_natively(reconcile_context *ctx, workload *self, const char *cluster_name)
{
    const controller *clusters = ctx_controller(ctx, &cluster_kind);
    if (clusters == NULL || clusters->workload_login == NULL)
        return NULL;
    workload_login login = {0};
    reconcile_result found = clusters->workload_login(ctx, cluster_name, &login);
    if (login.kubeconfig == NULL)
        return found.message;
    reconnect(self, &login);
    self->is_from_secret = false;
    return self->refusal;
}

/* Why there is no connection, or NULL. A working one is kept even if its Secret or its cloud cannot
 * be read. A Secret comes first, as somebody has chosen it. */
static const char *follow_login(reconcile_context *ctx, workload *self, const char *cluster_name)
{
    if (self->engine->options.connect == NULL)
        return "there is no kubeconfig for it";
    const char *name = arena_printf(ctx->memory, "%s-kubeconfig", cluster_name);
    GTimeSpan period = self->troubled_since != 0 ? SECONDS(10) : MINUTES(1);
    query_result secret =
        ctx_read_live(ctx, self->engine->home, (live_read){&secret_kind, ctx->obj->namespace, name},
                      period, true);
    const char *kubeconfig =
        secret_get(ctx->memory, json_array_get(secret.value, 0), "value", NULL);
    bool is_absent = secret.value != NULL && json_array_size(secret.value) == 0;
    const char *native_problem = NULL;
    if (kubeconfig != NULL) {
        reconnect(self, &(workload_login){.kubeconfig = kubeconfig});
        self->is_from_secret = true;
    } else if (is_absent && !(self->is_from_secret && self->cache != NULL)) {
        native_problem = log_in_natively(ctx, self, cluster_name);
    }

    if (self->cache != NULL)
        return NULL;
    if (native_problem != NULL)
        return arena_printf(ctx->memory, "there is no Secret %s, and its cloud gave no way in: %s",
                            name, native_problem);
    const char *cause = secret.error != NULL ? secret.error->message
                        : kubeconfig != NULL ? self->refusal
                                             : "it is missing, or has no key \"value\"";
    return arena_printf(ctx->memory, "Secret %s: %s", name, cause);
}

static const char *describe_trouble(reconcile_context *ctx, const workload *self,
                                    const GError *trouble)
{
    if (trouble == NULL)
        return "connecting";
    bool is_refused = error_is(trouble, ERROR_UNAUTHORIZED) || error_is(trouble, ERROR_FORBIDDEN);
    if (is_refused && self->advice != NULL)
        return arena_printf(ctx->memory, "%s; %s", trouble->message, self->advice);
    return trouble->message;
}

static workload *workload_of(reconcile_context *ctx, const char *cluster_name)
{
    engine *owner = ctx->engine;
    g_autofree char *key = g_strconcat(ctx->obj->namespace, "/", cluster_name, NULL);
    workload *self = g_hash_table_lookup(owner->workloads, key);
    if (self != NULL)
        return self;

    self = g_new0(workload, 1);
    self->engine = owner;
    self->key = key;
    const engine_options *options = &owner->options;
    store *borrowed =
        options->workload_for != NULL
            ? options->workload_for(options->workload_data, ctx->obj->namespace, cluster_name)
            : NULL;
    self->is_shared = borrowed != NULL;
    if (borrowed != NULL)
        self->cache = shared_cache(owner, borrowed);
    g_hash_table_insert(owner->workloads, g_steal_pointer(&key), self);
    return self;
}

workload_access ctx_any_workload(reconcile_context *ctx, const char *cluster_name)
{
    workload *self = workload_of(ctx, cluster_name);
    ctx_subscribe(ctx, connection_watch_key(self));
    const char *problem = self->is_shared ? NULL : follow_login(ctx, self, cluster_name);

    if (self->cache != NULL) {
        const informer *nodes = cluster_cache_informer(self->cache, &node_kind);
        ctx_subscribe(ctx, informer_watch_key(nodes, INDEX_STATE, NULL, NULL));
        if (informer_is_current(nodes)) {
            self->recovered = self->troubled_since != 0 ? ctx->now : self->recovered;
            self->troubled_since = 0;
            return (workload_access){.cluster = self, .since = self->recovered};
        }
        ctx_subscribe(ctx, informer_watch_key(nodes, INDEX_LISTED, NULL, NULL));
        ctx->pending |= nodes->trouble == NULL;
        problem = describe_trouble(ctx, self, nodes->trouble);
    }
    if (self->troubled_since == 0 && !ctx->pending)
        self->troubled_since = ctx->now;
    return (workload_access){.problem =
                                 arena_printf(ctx->memory, "cannot see the Nodes of cluster %s: %s",
                                              cluster_name, problem),
                             .since = self->troubled_since != 0 ? self->troubled_since : ctx->now};
}

const char *workload_uid(reconcile_context *ctx, const workload *cluster)
{
    return arena_copy(ctx->memory, identified_store_uid(cluster->cache->objects));
}

workload_access ctx_workload(reconcile_context *ctx, const char *cluster_name)
{
    workload_access access = ctx_any_workload(ctx, cluster_name);
    const summary *cluster = ctx_peek(ctx, &cluster_kind, cluster_name);
    if (access.cluster == NULL || cluster == NULL)
        return access;
    const char *recorded = ((const cluster_indexed_fields *)cluster->indexed)->workload_uid;
    if (recorded != NULL
            ? g_str_equal(recorded, identified_store_uid(access.cluster->cache->objects))
            : !ctx_is_fenced(ctx))
        return access;

    /* Unless the Cluster's controller refuses this cluster, it is about to record it. */
    ctx->pending |= recorded == NULL && ctx->fence != NULL && is_settled(ctx->refusal);
    return (workload_access){
        .problem = arena_printf(
            ctx->memory, "the kubeconfig of cluster %s leads to another cluster", cluster_name),
        .since = ctx->now};
}

bool workload_read_nodes_live(reconcile_context *ctx, workload *cluster)
{
    informer *nodes = cluster_cache_informer(cluster->cache, &node_kind);
    if (ctx->item->live_read_asked == 0)
        ctx->item->live_read_asked = MAX(loop_uptime(ctx->engine->options.events), 1);
    if (informer_is_live(nodes, ctx->item->live_read_asked))
        return true;
    ctx_subscribe(ctx, informer_watch_key(nodes, INDEX_LISTED, NULL, NULL));
    ctx->pending = true;
    return false;
}

const summary *workload_node(reconcile_context *ctx, workload *cluster, const char *name)
{
    return ctx_peek_at(ctx, cluster->cache, &node_kind, name);
}

summary_list workload_nodes_with_id(reconcile_context *ctx, workload *cluster,
                                    const char *provider_id)
{
    return ctx_scan_index(ctx, cluster->cache, &node_kind, INDEX_LOOKUP, provider_id);
}

summary_list workload_attachments(reconcile_context *ctx, workload *cluster, const char *node_name)
{
    return ctx_scan_index(ctx, cluster->cache, &volume_attachment_kind, INDEX_LOOKUP, node_name);
}

const void *workload_get(reconcile_context *ctx, workload *cluster, const api_kind *kind,
                         const char *namespace, const char *name)
{
    query_result found =
        ctx_read_live(ctx, cluster->cache, (live_read){kind, namespace, name}, LIVE_PERIOD, false);
    return ctx_decode(ctx, cluster->cache, kind, json_array_get(found.value, 0));
}

const void *workload_poll(reconcile_context *ctx, workload *cluster, const api_kind *kind,
                          const char *namespace, const char *name, const GError **error)
{
    bool are_many = g_hash_table_size(ctx->engine->workloads) > MANY_CLUSTERS;
    query_result found = ctx_read_live(ctx, cluster->cache, (live_read){kind, namespace, name},
                                       are_many ? MINUTES(10) : MINUTES(1), true);
    *error = found.error;
    return ctx_decode(ctx, cluster->cache, kind, json_array_get(found.value, 0));
}

void workload_create(reconcile_context *ctx, workload *cluster, void *record)
{
    g_hash_table_insert(ctx->caches, record, cluster->cache);
    ctx_create(ctx, record);
}

static record_list decode_all(reconcile_context *ctx, workload *cluster, const api_kind *kind,
                              const json_t *objects)
{
    record_list list = {arena_alloc(ctx->memory, json_array_size(objects), sizeof(void *))};
    tree_each(object, objects)
        list.items[list.count++] = ctx_decode(ctx, cluster->cache, kind, object);
    return list;
}

void workload_apply(reconcile_context *ctx, workload *cluster, workload_objects wanted)
{
    fence_check_change(ctx);
    json_t *request =
        json_pack("{sO sb sb ss}", "objects", wanted.objects, "updates", wanted.updates,
                  "confidential", wanted.is_confidential, "cluster", workload_uid(ctx, cluster));
    ctx_add_effect(ctx, (effect){.type = EFFECT_MUTATION,
                                 .tolerant = true,
                                 .reply_key = wanted.reply_key,
                                 .description = wanted.description,
                                 .cache = cluster->cache,
                                 .request.body = request,
                                 .service = &cluster->cache->live});
}

void workload_forget_outcome(reconcile_context *ctx, const char *reply_key)
{
    if (ctx->item->replies != NULL)
        g_hash_table_remove(ctx->item->replies, reply_key);
}

static record_list list_live(reconcile_context *ctx, workload *cluster, live_read wanted)
{
    return decode_all(ctx, cluster, wanted.kind,
                      ctx_read_live(ctx, cluster->cache, wanted, LIVE_PERIOD, false).value);
}

record_list workload_try_read(reconcile_context *ctx, workload *cluster, workload_query wanted,
                              const GError **error)
{
    live_read read = {wanted.kind,
                      wanted.namespace,
                      wanted.name,
                      .node_name = wanted.node_name,
                      .trigger_kind = wanted.trigger_kind,
                      .trigger_name = wanted.trigger_name,
                      .since = wanted.since};
    if (wanted.node_name != NULL)
        read.field_selector = pods_on_node(ctx->memory, wanted.node_name);
    if (wanted.selector != NULL)
        read.label_selector = arena_text(ctx->memory, selector_format(wanted.selector));
    query_result found = ctx_read_live(ctx, cluster->cache, read, LIVE_PERIOD, true);
    if (*error == NULL)
        *error = found.error;
    return decode_all(ctx, cluster, wanted.kind, found.value);
}

record_list workload_list(reconcile_context *ctx, workload *cluster, const api_kind *kind,
                          const char *namespace)
{
    return list_live(ctx, cluster, (live_read){.kind = kind, .namespace = namespace});
}

record_list workload_pods_on(reconcile_context *ctx, workload *cluster, const char *node_name)
{
    return list_live(ctx, cluster,
                     (live_read){.kind = &pod_kind,
                                 .field_selector = pods_on_node(ctx->memory, node_name),
                                 .node_name = node_name});
}

void workload_evict(reconcile_context *ctx, const object_meta *pod, int grace_seconds)
{
    ctx_add_effect(ctx, (effect){
                            .tolerant = true,
                            .reply_key = pod->uid,
                            .description = arena_printf(ctx->memory, "evict Pod %s/%s",
                                                        pod->namespace, pod->name),
                            .cache = g_hash_table_lookup(ctx->caches, pod),
                            .request = {STORE_EVICT, &pod_kind, pod->namespace, pod->name,
                                        .uid = pod->uid, .grace_seconds = grace_seconds},
                        });
}
