#include "app/kubernetes/inventory.h"

#include "api/kubernetes/kinds.h"
#include "api/meta.h"
#include "app/kubernetes/installation.h"
#include "app/kubernetes/takeover.h"
#include "base/log.h"
#include "webhook/endpoint.h"

#define INVENTORY_PATH "/apis/" CLUSTERCTL_GROUP "/v1alpha3/providers"

static json_t *new_object(const char *kind)
{
    json_auto_t *objects = installation_file("inventory.yaml");
    return json_incref(tree_find(objects, "kind", kind));
}

static json_t *new_entry(void)
{
    return new_object("Provider");
}

static bool lists_another_core(const json_t *inventory)
{
    tree_each(entry, tree_get(inventory, "items")) {
        if (tree_is(entry, "type", "CoreProvider") &&
            !tree_is(entry, "metadata.namespace", SYSTEM_NAMESPACE))
            return true;
    }
    return false;
}

bool inventory_add_crd(api_server *server, json_t *crds, GError **error)
{
    json_auto_t *crd = new_object(crd_kind.name), *found = NULL;
    g_autoptr(GString) path = path_of_object(crd, true, NULL);
    if (server != NULL && !api_server_find(server, path->str, &found, error))
        return false;
    if (found != NULL &&
        g_strcmp0(meta_label(&(object_meta){found}, LABEL_MANAGED_BY), MANAGED_BY_DROVER) != 0)
        return true;
    json_array_append(crds, crd);
    return found == NULL || takeover_adapt(crd, found, error);
}

bool inventory_register(api_server *server, GError **error)
{
    json_auto_t *inventory = NULL, *entry = new_entry();
    if (!api_server_find(server, INVENTORY_PATH, &inventory, error))
        return false;
    return lists_another_core(inventory) ? inventory_remove(server, error)
                                         : api_server_put(server, WRITE_APPLY, entry, error);
}

bool inventory_remove(api_server *server, GError **error)
{
    json_auto_t *entry = new_entry();
    g_autoptr(GString) path = path_of_object(entry, true, NULL);
    return api_server_delete(server, path->str, error);
}

/* In the manager */

struct inventory_registration {
    kube_client *client;
    kube_call *call;
    timer *retry;
    int failures;
};

static void list_entries(void *data);

static void on_finished(void *data, G_GNUC_UNUSED json_t *reply, const GError *error)
{
    inventory_registration *self = data;
    self->call = NULL;
    if (error == NULL || error_is(error, ERROR_EXISTS))
        return;
    log_line(LEVEL_WARNING, NULL, "cannot enter drover in clusterctl's inventory: %s",
             error->message);
    loop_schedule(kube_client_loop(self->client), &self->retry,
                  backoff_after(++self->failures, SECONDS(1), MINUTES(10)), list_entries, self);
}

static void on_listed(void *data, json_t *inventory, const GError *error)
{
    inventory_registration *self = data;
    if (error != NULL || tree_find(tree_get(inventory, "items"), "type", "CoreProvider") != NULL) {
        on_finished(self, NULL, error);
        return;
    }
    json_auto_t *entry = new_entry();
    g_autoptr(GString) path = path_of_object(entry, false, NULL);
    kube_path_add(path, "fieldManager", FIELD_MANAGER);
    self->call = kube_client_send(self->client, &(kube_request){"POST", path->str, entry},
                                  (completion){on_finished, self});
}

static void list_entries(void *data)
{
    inventory_registration *self = data;
    self->call = kube_client_send(self->client, &(kube_request){"GET", INVENTORY_PATH},
                                  (completion){on_listed, self});
}

inventory_registration *inventory_registration_new(kube_client *client)
{
    inventory_registration *self = g_new(inventory_registration, 1);
    *self = (inventory_registration){.client = client};
    list_entries(self);
    return self;
}

void inventory_registration_free(inventory_registration *self)
{
    if (self == NULL)
        return;
    kube_call_cancel(&self->call);
    loop_cancel(kube_client_loop(self->client), &self->retry);
    g_free(self);
}
