#include "app/live_nodes.h"

#include "api/kubernetes/node.h"
#include "app/real_world.h"
#include "app/secret_files.h"
#include "base/log.h"
#include "base/nonempty.h"
#include "controllers/common.h"
#include "engine/rehearsal.h"
#include "engine/workload.h"

#define LONGEST_WAIT SECONDS(10)

typedef struct {
    arena *memory;
    GHashTable *clusters;
    guint awaited;         /* How many of them have no outcome yet. */
    GError *no_file;       /* Why some Cluster has no kubeconfig. */
    GHashTable *simulated; /* Each live_node, by provider ID. */
} reading;

/* Simulated Nodes are in the state file, and all Clusters share them */

static void note_simulated_node(void *data, json_t *node)
{
    const reading *self = data;
    live_node *found = arena_array(self->memory, live_node, 1);
    *found = (live_node){
        .provider_id =
            arena_copy(self->memory, nonempty_or(tree_string(node, "spec.providerID"), "")),
        .name = arena_copy(self->memory, tree_string(node, "metadata.name")),
        .is_ready = condition_get_status(&(object_meta){node}, "Ready") == CONDITION_TRUE};
    g_hash_table_insert(self->simulated, (char *)found->provider_id, found);
}

static void fill_simulated(G_GNUC_UNUSED void *key, void *value, void *by_id)
{
    live_cluster *cluster = value;
    cluster->is_read = true;
    array_each(live_node, each, cluster->nodes) {
        const live_node *found = g_hash_table_lookup(by_id, each->provider_id);
        *each = found != NULL ? *found : *each;
    }
}

static bool read_simulated(reading *self, connection *source, GError **error)
{
    g_autoptr(GHashTable) by_id = self->simulated = g_hash_table_new(g_str_hash, g_str_equal);
    if (!connection_each(source, &node_kind, NULL, note_simulated_node, self, error))
        return false;
    g_hash_table_foreach(self->clusters, fill_simulated, by_id);
    return true;
}

/* Real Nodes are read by an engine, which knows how to sign in, and which cluster is the fleet's */

static void fill(const reading *self, reconcile_context *ctx, workload *nodes, live_node *wanted)
{
    summary_list found = workload_nodes_with_id(ctx, nodes, wanted->provider_id);
    if (found.count == 0)
        return;
    wanted->name = arena_copy(self->memory, found.items[0]->name);
    wanted->is_ready =
        found.count == 1 && ((const node_indexed_fields *)found.items[0]->indexed)->ready;
}

/* Runs in place of the Clusters' controller, which is the only one that is started. */
static reconcile_result read_cluster(void *data, reconcile_context *ctx,
                                     G_GNUC_UNUSED const controller *by, void *record)
{
    reading *self = data;
    const object_meta *obj = record;
    g_autofree char *key = g_strconcat(obj->namespace, "/", obj->name, NULL);
    live_cluster *cluster = g_hash_table_lookup(self->clusters, key);
    ctx_discard_effects(ctx);
    if (cluster == NULL || cluster->is_read || cluster->problem != NULL)
        return result_settled();
    workload_access access = ctx_workload(ctx, obj->name);
    reconcile_result state = ctx_conclude(ctx, result_settled());
    if (state.state == RESULT_PENDING)
        return state;

    self->awaited--;
    cluster->is_read = access.cluster != NULL;
    if (!cluster->is_read) {
        const char *cause = is_settled(state) ? access.problem : state.message;
        cluster->problem = arena_copy(self->memory, self->no_file ? self->no_file->message : cause);
        return state;
    }
    array_each(live_node, each, cluster->nodes)
        fill(self, ctx, access.cluster, each);
    return state;
}

static session *open_session(connection *source, const char *workload_kubeconfig, GError **error)
{
    session_options options = {.only_reads = true, .workload_kubeconfig = workload_kubeconfig};
    if (source->file == NULL) {
        options.server = source;
        return connection_find_installation(source, error) ? session_open(NULL, options, error)
                                                           : NULL;
    }
    options.secrets = secret_files(NULL);
    state_file *file = state_file_open(source->state_path, STATE_READ, error);
    return file != NULL ? session_open(file, options, error) : NULL;
}

static bool all_have_outcomes(const void *self)
{
    return ((const reading *)self)->awaited == 0;
}

static bool read_real(reading *self, connection *source, const char *workload_kubeconfig,
                      GError **error)
{
    g_autoptr(session) reader = open_session(source, workload_kubeconfig, error);
    if (reader == NULL)
        return false;
    real_world_find_kubeconfigs(reader->real, reader->for_engines, &self->no_file);
    engine_options options = session_engine_options(reader);
    options.namespace = source->namespace;
    options.rehearse = read_cluster;
    options.observer.data = self;
    engine *running = engine_new(&options);
    bool has_ended =
        await_reading(reader->events, all_have_outcomes, self, "its Nodes", LONGEST_WAIT, error);
    engine_free(running);
    return has_ended;
}

static void note_unread(G_GNUC_UNUSED void *key, void *value, void *problem)
{
    live_cluster *cluster = value;
    if (!cluster->is_read && cluster->problem == NULL)
        cluster->problem = problem;
}

void live_nodes_read(arena *memory, connection *source, const char *workload_kubeconfig,
                     GHashTable *clusters)
{
    reading self = {.memory = memory, .clusters = clusters, .awaited = g_hash_table_size(clusters)};
    if (self.awaited == 0)
        return;
    bool is_simulated =
        source->file != NULL &&
        g_strcmp0(state_file_setting(source->file, SETTING_CLOUD), "simulated") == 0;
    g_autoptr(GError) error = NULL;
    log_level level = log_set_level(log_wants(LEVEL_DEBUG) ? LEVEL_DEBUG : LEVEL_OFF);
    if (!(is_simulated ? read_simulated(&self, source, &error)
                       : read_real(&self, source, workload_kubeconfig, &error)))
        g_hash_table_foreach(clusters, note_unread, arena_copy(memory, error->message));
    log_set_level(level);
    g_clear_error(&self.no_file);
}
