#include "app/real_world.h"

#include "api/core/cluster.h"
#include "api/kubernetes/kinds.h"
#include "api/names.h"
#include "api/provider_table.h"
#include "api/references.h"
#include "app/clients.h"
#include "io/real_http.h"
#include "store/call.h"
#include "store/kube/kube_store.h"

struct real_world {
    kube_connector connector;
    bool tolerates_outage;
    GPtrArray *services;
    const char *workload_kubeconfig;
    const connection *server; /* Optional: a store with no manager. */
    GHashTable *workloads;    /* Stores from a kubeconfig file, by their Cluster's title. */
    char *assumed_cluster;
    GHashTable *logins; /* Of known_login, by "NAMESPACE/NAME". */
};

/* How an engine last connected to a workload cluster. */
typedef struct {
    char *kubeconfig;
    token_source tokens; /* All zero if the kubeconfig has its own credentials. */
    store *connected;    /* Made on demand, for those who have no engine. */
} known_login;

static void known_login_free(void *data)
{
    known_login *login = data;
    store_free(login->connected);
    g_free(login->kubeconfig);
    json_decref(login->tokens.request);
    g_free(login);
}

real_world *real_world_new(loop *events, session_options options)
{
    real_world *self = g_new(real_world, 1);
    *self = (real_world){
        .connector = {.events = events,
                      .http = real_http_new(events),
                      .options.read_only = options.only_reads},
        .tolerates_outage = options.tolerates_outage,
        .workload_kubeconfig = options.workload_kubeconfig,
        .server = options.server,
        .workloads =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)store_free),
        .logins = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, known_login_free),
    };
    self->services = services_new(events, self->connector.http, false);
    return self;
}

void real_world_free(real_world *self)
{
    if (self == NULL)
        return;
    g_hash_table_unref(self->logins);
    g_ptr_array_unref(self->services);
    g_hash_table_unref(self->workloads);
    http_client_free(self->connector.http);
    g_free(self->assumed_cluster);
    g_free(self);
}

static store *workload_for(void *data, const char *namespace, const char *cluster)
{
    const real_world *self = data;
    g_autofree char *title = object_title(&cluster_kind, namespace, cluster);
    return g_hash_table_lookup(self->workloads, title);
}

/* Where a login leads to the store's own server, the user's kubeconfig is known to work. */
static store *sign_in(real_world *self, const char *text, const token_source *tokens,
                      GError **error)
{
    g_autoptr(kubeconfig) given = self->server != NULL ? kubeconfig_parse(text, NULL) : NULL;
    if (given != NULL && g_ascii_strcasecmp(given->server, self->server->address) == 0)
        return connection_new_store(self->server, !self->connector.options.read_only, error);
    return kube_connect(&self->connector, text, tokens, error);
}

static store *connect_to(void *data, const char *cluster, const char *text,
                         const token_source *tokens, GError **error)
{
    real_world *self = data;
    known_login *login = g_new0(known_login, 1);
    login->kubeconfig = g_strdup(text);
    if (tokens != NULL) {
        login->tokens = *tokens;
        login->tokens.request = tree_copy(tokens->request);
    }
    g_hash_table_insert(self->logins, g_strdup(cluster), login);
    return sign_in(self, text, tokens, error);
}

store *real_world_workload(real_world *self, const char *namespace, const char *cluster,
                           GError **error)
{
    store *given = workload_for(self, namespace, cluster);
    if (given != NULL)
        return given;
    g_autofree char *key = g_strconcat(namespace, "/", cluster, NULL);
    known_login *login = g_hash_table_lookup(self->logins, key);
    if (login == NULL)
        return fail_null(error, ERROR_NOT_FOUND, "drover has found no way to sign in to it");
    if (login->connected == NULL)
        login->connected = sign_in(self, login->kubeconfig,
                                   login->tokens.fetch != NULL ? &login->tokens : NULL, error);
    return login->connected;
}

char *real_world_server_version(real_world *self, const char *namespace, const char *cluster,
                                GError **error)
{
    store *connected = real_world_workload(self, namespace, cluster, error);
    return connected != NULL ? kube_store_server_version(connected, error) : NULL;
}

void real_world_equip(real_world *self, engine_options *options)
{
    options->controllers = controller_list();
    options->fencing = self->connector.options.read_only ? FENCING_READ_ONLY : FENCING_ON;
    options->services = (service *const *)self->services->pdata;
    options->workload_for = workload_for;
    options->connect = connect_to;
    options->workload_data = self;
}

static bool check_served(loop *events, store *objects, const api_kind *kind, GError **error)
{
    json_auto_t *referrers = store_list(events, objects, kind, NULL, error);
    tree_each(object, referrers) {
        provider_references found = references_of(object);
        for (size_t i = 0; i < G_N_ELEMENTS(found.items); i++) {
            const api_kind *served = found.items[i].served;
            if (!reference_is_unreconciled(found.items[i]))
                continue;
            return fail(error, ERROR_INVALID,
                        "%s %s needs a controller for %s, and without a manager nobody would "
                        "reconcile that kind.\nRun its provider beside 'drover manager', %sor try "
                        "the files with --cloud simulated.",
                        kind->name, tree_string(object, "metadata.name"), served->name,
                        found.items[i].role == ROLE_BOOTSTRAP
                            ? "name a Secret in bootstrap.dataSecretName, "
                            : "");
        }
    }
    return referrers != NULL;
}

/* One that cannot be read counts too. The Cluster's controller reports that. */
static bool has_secret(loop *events, store *objects, const capi_cluster *cluster)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *name = g_strconcat(cluster->meta.name, "-kubeconfig", NULL);
    store_request request = {STORE_GET, &secret_kind, cluster->meta.namespace, name};
    json_decref(store_call(events, objects, &request, &error));
    return !error_is(error, ERROR_NOT_FOUND);
}

static bool use_file_for(real_world *self, const char *path, const capi_cluster *cluster,
                         GError **error)
{
    if (workload_for(self, cluster->meta.namespace, cluster->meta.name) != NULL)
        return true;
    kube_connector *via = &self->connector;
    kubeconfig *config = kubeconfig_load(path, error);
    if (config == NULL) {
        g_prefix_error(error, "cannot see the Nodes of Cluster %s: ", cluster->meta.name);
        return false;
    }
    g_hash_table_insert(self->workloads,
                        object_title(&cluster_kind, cluster->meta.namespace, cluster->meta.name),
                        kube_store_new(via->events, via->http, config, via->options));
    return true;
}

static const char *recorded_workload(const capi_cluster *cluster)
{
    return meta_annotation(&cluster->meta, ANNOTATION_WORKLOAD_UID);
}

/* A Cluster that has recorded the store's own cluster as its workload cluster uses the store's
 * kubeconfig. Of the others, --workload-kubeconfig is for the only one, else for the one that has
 * no other way in, else for the one that has no Secret. Without that option, a lone new Cluster
 * that has no other way in is taken to be the store's cluster, unless another Cluster is. */
bool real_world_find_kubeconfigs(real_world *self, store *objects, GError **error)
{
    g_autoptr(arena) memory = arena_new();
    loop *events = self->connector.events;
    GPtrArray *all = arena_list(memory), *needy = arena_list(memory), *native = arena_list(memory);
    json_t *clusters = arena_tree(memory, store_list(events, objects, &cluster_kind, NULL, error));
    bool has_file = self->workload_kubeconfig != NULL, is_store_free = self->server != NULL;
    if (clusters == NULL)
        return false;
    tree_each(tree, clusters) {
        capi_cluster *cluster = object_decode(memory, &cluster_kind, tree);
        if (self->server != NULL && !(has_file && json_array_size(clusters) == 1) &&
            g_strcmp0(recorded_workload(cluster), self->server->identity) == 0) {
            is_store_free = false;
            if (!use_file_for(self, self->server->kubeconfig, cluster, error))
                return false;
            continue;
        }
        bool is_native = provider_kind_of(ref_kind(cluster->control_plane))->has_native_login;
        g_ptr_array_add(all, cluster);
        if (!has_secret(events, objects, cluster))
            g_ptr_array_add(is_native ? native : needy, cluster);
    }
    const GPtrArray *wanting = all->len == 1 ? all : needy->len > 0 ? needy : native;
    if (has_file && wanting->len == 1)
        return use_file_for(self, self->workload_kubeconfig, wanting->pdata[0], error);
    if ((has_file ? wanting : needy)->len == 0)
        return true;
    if (!has_file && is_store_free && needy->len == 1 &&
        recorded_workload(needy->pdata[0]) == NULL) {
        g_free(self->assumed_cluster);
        self->assumed_cluster = g_strdup(((const object_meta *)needy->pdata[0])->name);
        return use_file_for(self, self->server->kubeconfig, needy->pdata[0], error);
    }
    const capi_cluster *left = has_file ? wanting->pdata[1] : needy->pdata[0];
    return fail(error, ERROR_INVALID,
                "cannot see the Nodes of Cluster %s: %s, or apply a Secret %s-kubeconfig with a "
                "kubeconfig under the key 'value'",
                left->meta.name,
                has_file
                    ? "--workload-kubeconfig serves one Cluster only; use a state file for each"
                    : "give --workload-kubeconfig",
                left->meta.name);
}

bool real_world_check(real_world *self, store *objects, GError **error)
{
    const api_kind *const referrers[] = {&machine_deployment_kind, &machine_pool_kind,
                                         &machine_set_kind, &machine_kind};
    for (size_t i = 0; i < G_N_ELEMENTS(referrers); i++) {
        if (!check_served(self->connector.events, objects, referrers[i], error))
            return false;
    }
    return real_world_find_kubeconfigs(self, objects, error);
}

const char *real_world_assumed_cluster(const real_world *self)
{
    return self->assumed_cluster;
}

static bool is_verified(const real_world *self, const json_t *tree, GError **error)
{
    condition found =
        condition_get(&(object_meta){(json_t *)tree}, CONDITIONS, CONDITION_FLEET_VERIFIED);
    if (found.status == CONDITION_TRUE || found.status == CONDITION_ABSENT ||
        (self->tolerates_outage && g_strcmp0(found.reason, REASON_WORKLOAD_UNREACHABLE) == 0))
        return true;
    return fail(error, found.status == CONDITION_FALSE ? ERROR_CONFLICT : ERROR_FAILED,
                "Cluster %s: %s: %s", tree_string(tree, "metadata.name"), found.reason,
                found.message);
}

bool real_world_is_verified(const real_world *self, store *objects, GError **error)
{
    json_auto_t *clusters = embedded_list(objects, &cluster_kind, NULL);
    tree_each(cluster, clusters) {
        if (!is_verified(self, cluster, error))
            return false;
    }
    return true;
}
