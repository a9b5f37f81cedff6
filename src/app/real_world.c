#include "app/real_world.h"

#include "api/core/cluster.h"
#include "api/kubernetes/kinds.h"
#include "api/references.h"
#include "app/clients.h"
#include "base/nonempty.h"
#include "io/real_http.h"
#include "store/call.h"
#include "store/kube/kube_store.h"

struct real_world {
    kube_connector connector;
    bool tolerates_outage;
    GPtrArray *services;
    const char *workload_kubeconfig;
    store *workload; /* From that file. */
    char *workload_cluster;
};

real_world *real_world_new(loop *events, session_options options)
{
    real_world *self = g_new(real_world, 1);
    *self = (real_world){
        .connector = {.events = events,
                      .http = real_http_new(events),
                      .options.read_only = options.only_reads},
        .tolerates_outage = options.tolerates_outage,
        .workload_kubeconfig = options.workload_kubeconfig,
    };
    self->services = services_new(events, self->connector.http, false);
    return self;
}

void real_world_free(real_world *self)
{
    if (self == NULL)
        return;
    g_ptr_array_unref(self->services);
    store_free(self->workload);
    http_client_free(self->connector.http);
    g_free(self->workload_cluster);
    g_free(self);
}

static store *workload_for(void *data, const char *namespace, const char *cluster)
{
    const real_world *self = data;
    g_autofree char *title = object_title(&cluster_kind, namespace, cluster);
    return g_strcmp0(title, self->workload_cluster) == 0 ? self->workload : NULL;
}

static store *connect_by_secret(void *data, const char *text, GError **error)
{
    return kube_connect(&((real_world *)data)->connector, text, error);
}

char *real_world_server_version(real_world *self, store *objects, const char *namespace,
                                const char *cluster, GError **error)
{
    store *given = workload_for(self, namespace, cluster);
    if (given != NULL)
        return kube_store_server_version(given, error);
    g_autofree char *name = g_strconcat(cluster, "-kubeconfig", NULL);
    store_request get = {
        .verb = STORE_GET, .kind = &secret_kind, .namespace = namespace, .name = name};
    json_auto_t *secret = store_call(self->connector.events, objects, &get, error);
    if (secret == NULL)
        return NULL;
    gsize length = 0;
    g_autofree guchar *bytes =
        g_base64_decode(nonempty_or(tree_string(secret, "data.value"), ""), &length);
    g_autofree char *text = g_strndup((const char *)bytes, length);
    g_autoptr(store) connected = kube_connect(&self->connector, nonempty_or(text, ""), error);
    return connected != NULL ? kube_store_server_version(connected, error) : NULL;
}

void real_world_equip(real_world *self, engine_options *options)
{
    options->controllers = controller_list();
    options->fencing = self->connector.options.read_only ? FENCING_READ_ONLY : FENCING_ON;
    options->services = (service *const *)self->services->pdata;
    options->workload_for = workload_for;
    options->connect = connect_by_secret;
    options->workload_data = self;
}

static bool check_served(store *objects, const api_kind *kind, GError **error)
{
    json_auto_t *referrers = embedded_list(objects, kind, NULL);
    tree_each(object, referrers) {
        provider_references found = references_of(object);
        for (size_t i = 0; i < G_N_ELEMENTS(found.items); i++) {
            const api_kind *served = found.items[i].served;
            if (served == NULL || controller_for(served) != NULL)
                continue;
            return fail(error, ERROR_INVALID,
                        "%s %s needs a controller for %s, and on the embedded store nobody would "
                        "reconcile that kind.\nRun its provider beside 'drover manager', %sor try "
                        "the files with --cloud simulated.",
                        kind->name, tree_string(object, "metadata.name"), served->name,
                        found.items[i].role == ROLE_BOOTSTRAP
                            ? "name a Secret in bootstrap.dataSecretName, "
                            : "");
        }
    }
    return true;
}

static bool find_kubeconfig(real_world *self, store *objects, const object_meta *cluster,
                            bool is_alone, GError **error)
{
    g_autofree char *secret_name = g_strconcat(cluster->name, "-kubeconfig", NULL);
    json_auto_t *secret = embedded_get(objects, &secret_kind, cluster->namespace, secret_name);
    if (self->workload_kubeconfig != NULL && self->workload == NULL &&
        (is_alone || secret == NULL)) {
        kube_connector *via = &self->connector;
        kubeconfig *config = kubeconfig_load(self->workload_kubeconfig, error);
        if (config == NULL)
            return false;
        self->workload_cluster = object_title(&cluster_kind, cluster->namespace, cluster->name);
        self->workload = kube_store_new(via->events, via->http, config, via->options);
        return true;
    }
    return secret != NULL ||
           fail(error, ERROR_INVALID,
                "%s, or apply a Secret %s with a kubeconfig under the key 'value'",
                self->workload != NULL
                    ? "--workload-kubeconfig serves one Cluster only; use a state file for each"
                    : "give --workload-kubeconfig",
                secret_name);
}

bool real_world_check(real_world *self, store *objects, GError **error)
{
    const api_kind *const referrers[] = {&machine_deployment_kind, &machine_pool_kind,
                                         &machine_set_kind, &machine_kind};
    for (size_t i = 0; i < G_N_ELEMENTS(referrers); i++) {
        if (!check_served(objects, referrers[i], error))
            return false;
    }
    g_autoptr(arena) memory = arena_new();
    json_t *clusters = arena_tree(memory, embedded_list(objects, &cluster_kind, NULL));
    tree_each(tree, clusters) {
        const object_meta *cluster = object_decode(memory, &cluster_kind, tree);
        if (!find_kubeconfig(self, objects, cluster, json_array_size(clusters) == 1, error)) {
            g_prefix_error(error, "cannot see the Nodes of Cluster %s: ", cluster->name);
            return false;
        }
    }
    return true;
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
