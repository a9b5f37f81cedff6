#include "app/simulation.h"

#include "api/kubernetes/kinds.h"
#include "api/references.h"
#include "app/clients.h"
#include "providers/fake/fake.h"
#include "sim/cluster_info.h"
#include "sim/kubelet.h"

typedef struct {
    simulation shown;
    simulation_options options;
    state_file *file;
    cloud_set *clouds;
    kubelet *kubelets;
    service *fake_service;
    GPtrArray *fakes; /* Its controllers. Those from `enlisted` on wait for `enlisting`. */
    guint enlisted;
    timer *enlisting;

    /* What the engine borrows. */
    GPtrArray *controllers;
    GPtrArray *clients;
    GPtrArray *services;
} assembly;

void *simulation_cloud(simulation *self, const simulated_cloud *cloud)
{
    return cloud_set_state(((assembly *)self)->clouds, cloud);
}

static void add_fake(assembly *self, controller added)
{
    g_ptr_array_add(self->fakes, g_memdup2(&added, sizeof added));
}

static bool has_fake(const assembly *self, const api_kind *kind)
{
    for (guint i = 0; i < self->fakes->len; i++) {
        if (((const controller *)self->fakes->pdata[i])->kind == kind)
            return true;
    }
    return false;
}

static void enlist_fakes(void *data)
{
    assembly *self = data;
    while (self->enlisted < self->fakes->len)
        engine_add_controller(self->shown.running, self->fakes->pdata[self->enlisted++]);
}

static void find_unserved_kinds(assembly *self, const json_t *object)
{
    provider_references found = references_of(object);
    for (size_t i = 0; i < G_N_ELEMENTS(found.items); i++) {
        const api_kind *kind = found.items[i].served;
        if (kind == NULL || controller_for(kind) != NULL || has_fake(self, kind))
            continue;
        add_fake(self, fake_controller(kind, found.items[i].role));
        loop_ensure(self->shown.events, &self->enlisting, 0, enlist_fakes, self);
    }
}

static void on_changed(void *data, const api_kind *kind, const json_t *object, bool gone)
{
    assembly *self = data;
    find_unserved_kinds(self, object);
    if (self->options.observer.changed != NULL)
        self->options.observer.changed(self->options.observer.data, kind, object, gone);
}

static void on_reconciled(void *data, const object_meta *object, reconcile_result result)
{
    const engine_observer *observer = &((assembly *)data)->options.observer;
    if (observer->reconciled != NULL)
        observer->reconciled(observer->data, object, result);
}

static void on_mutating(void *data, const summary *object, const char *description)
{
    const engine_observer *observer = &((assembly *)data)->options.observer;
    if (observer->mutating != NULL)
        observer->mutating(observer->data, object, description);
}

static void on_noted(void *data, const machine_note *note)
{
    const engine_observer *observer = &((assembly *)data)->options.observer;
    if (observer->noted != NULL)
        observer->noted(observer->data, note);
}

static store *the_workload(void *data, G_GNUC_UNUSED const char *namespace,
                           G_GNUC_UNUSED const char *cluster)
{
    return ((simulation *)data)->nodes_link;
}

static void populate(void *data, json_t *object)
{
    cloud_set_populate(((assembly *)data)->clouds, object);
}

static json_t *recall(void *data, const json_t *secret)
{
    secret_source others = ((assembly *)data)->options.secrets;
    json_t *derived = fake_recall(secret);
    return derived != NULL || others.recall == NULL ? derived : others.recall(others.data, secret);
}

engine_options simulation_engine_options(simulation *shown)
{
    assembly *self = (assembly *)shown;
    self->clients = services_new(shown->events, shown->network, true);
    g_ptr_array_add(self->services, self->fake_service);
    g_ptr_array_extend(self->services, self->clients, NULL, NULL);
    return (engine_options){
        .events = shown->events,
        .objects = shown->objects_link,
        .store_identity = state_file_setting(self->file, SETTING_IDENTITY),
        .standalone = true,
        .one_shot = self->options.one_shot,
        .controllers = controller_list(),
        .services = (service *const *)self->services->pdata,
        .workload_for = the_workload,
        .workload_data = shown,
    };
}

void simulation_start(simulation *shown)
{
    assembly *self = (assembly *)shown;
    engine_options options = simulation_engine_options(shown);
    for (const controller *const *known = options.controllers; *known != NULL; known++)
        g_ptr_array_add(self->controllers, (void *)*known);
    for (const api_kind *const *kind = kind_list(); *kind != NULL; kind++) {
        if (self->options.invents_logins && provider_kind_of(*kind)->login_secret != NULL &&
            !has_fake(self, *kind))
            add_fake(self, fake_identity_controller(*kind));
    }
    g_ptr_array_extend(self->controllers, self->fakes, NULL, NULL);
    g_ptr_array_add(self->controllers, NULL);
    self->enlisted = self->fakes->len;

    options.controllers = (const controller *const *)self->controllers->pdata;
    options.observer = (engine_observer){on_reconciled, on_changed, on_mutating, self, on_noted};
    shown->running = engine_new(&options);
}

void simulation_stop(simulation *shown)
{
    assembly *self = (assembly *)shown;
    g_clear_pointer(&shown->running, engine_free);
    g_clear_pointer(&self->clients, g_ptr_array_unref);
    g_ptr_array_set_size(self->services, 0);
    g_ptr_array_set_size(self->controllers, 0);
    loop_cancel(shown->events, &self->enlisting);
}

void simulation_identify_cluster(store *cluster, const char *uid)
{
    json_auto_t *namespace = json_pack("{ss ss s{ss ss}}", "apiVersion", "v1", "kind", "Namespace",
                                       "metadata", "name", "kube-system", "uid", uid);
    embedded_forget(cluster, &namespace_kind, NULL, "kube-system");
    embedded_import(cluster, namespace);
}

static void furnish_cluster(store *cluster)
{
    json_auto_t *system = embedded_get(cluster, &namespace_kind, NULL, "kube-system");
    if (system == NULL)
        simulation_identify_cluster(cluster, SIMULATED_CLUSTER_UID);
    json_auto_t *maps = embedded_list(cluster, &config_map_kind, "kube-public");
    json_auto_t *info = json_array_size(maps) == 0 ? simulated_cluster_info() : NULL;
    if (info != NULL)
        embedded_import(cluster, info);
}

static void start_world(assembly *self)
{
    simulation *shown = &self->shown;
    world_storage storage = {state_file_load_values, state_file_save_value, self->file};
    shown->shared = world_new(shown->events, shown->nodes, &storage);
    shown->network = network_new(shown->events);
    shown->objects_link = shown->objects;
    shown->nodes_link = shown->nodes;
    self->kubelets = kubelet_new(shown->events, shown->nodes);
    self->fake_service = fake_service_new(shown->shared, populate, self);
    self->clouds = cloud_set_new(shown->shared);
    cloud_set_route(self->clouds, shown->network);
}

simulation *simulation_new(state_file *file, const simulation_options *options, GError **error)
{
    assembly *self = g_new(assembly, 1);
    *self = (assembly){
        .shown.events = virtual_loop_new(options->seed, options->start),
        .options = *options,
        .file = file,
        .fakes = g_ptr_array_new_with_free_func(g_free),
        .controllers = g_ptr_array_new(),
        .services = g_ptr_array_new(),
    };
    g_autoptr(simulation) shown = &self->shown;
    secret_source secrets = {recall, self};
    shown->objects = embedded_store_new(file, shown->events, SPACE_OBJECTS, &secrets, error);
    if (shown->objects == NULL)
        return NULL;
    shown->nodes = embedded_store_new(file, shown->events, SPACE_WORKLOAD, NULL, error);
    if (shown->nodes == NULL)
        return NULL;
    if (!state_file_is_read_only(file))
        furnish_cluster(shown->nodes);
    start_world(self);
    return g_steal_pointer(&shown);
}

void simulation_free(simulation *shown)
{
    assembly *self = (assembly *)shown;
    if (self == NULL)
        return;
    simulation_stop(shown);
    cloud_set_free(self->clouds);
    if (self->fake_service != NULL)
        self->fake_service->free(self->fake_service);
    kubelet_free(self->kubelets);
    http_client_free(shown->network);
    world_free(shown->shared);
    store_free(shown->objects);
    store_free(shown->nodes);
    loop_free(shown->events);
    g_ptr_array_unref(self->fakes);
    g_ptr_array_unref(self->controllers);
    g_ptr_array_unref(self->services);
    g_free(self);
}
