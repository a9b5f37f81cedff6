#include "store/kube/discovery.h"

#include <string.h>

#include "base/nonempty.h"
#include "store/kube/verbs.h"

#define CACHE_LIFETIME MINUTES(1)

struct kube_discovery {
    kube_client *client;
    json_t *resources; /* The APIResource of each kind that was found, by "APIVERSION KIND". */
    GTimeSpan expires; /* Uptime. */
};

typedef struct {
    arena *memory;
    kube_discovery *owner;
    store_request request;
    completion done;
} lookup;

static char *key_of(const store_request *request)
{
    g_autofree char *group_version = kind_api_version(request->kind, request->version);
    return g_strconcat(group_version, " ", request->kind->name, NULL);
}

static bool try_to_send(kube_discovery *self, const store_request *request, completion done,
                        GError **error)
{
    g_autofree char *key = key_of(request);
    const json_t *found = json_object_get(self->resources, key);
    if (found == NULL)
        return fail(error, ERROR_NO_SUCH_KIND, "the cluster does not serve %s", key);
    api_kind kind = {.group = request->kind->group,
                     .name = request->kind->name,
                     .plural = tree_string(found, "name"),
                     .cluster_scoped = !tree_bool(found, "namespaced")};
    if (!kind.cluster_scoped && !is_nonempty(request->namespace))
        return fail(error, ERROR_INVALID, "metadata.namespace: is required");
    kube_perform(self->client, (kube_resource){&kind, request->version}, request, done);
    return true;
}

static json_t *find_resource(const json_t *list, const api_kind *kind)
{
    tree_each(resource, tree_get(list, "resources")) {
        const char *name = tree_string(resource, "name");
        if (tree_is(resource, "kind", kind->name) && is_nonempty(name) && !strchr(name, '/'))
            return resource; /* The names with a slash are subresources. */
    }
    return NULL;
}

static void on_discovered(void *data, json_t *list, const GError *failure)
{
    lookup *self = data;
    g_autoptr(GError) error = NULL;
    g_autofree char *key = key_of(&self->request);
    json_t *found = find_resource(list, self->request.kind);
    if (found != NULL)
        json_object_set(self->owner->resources, key, found);
    if (failure != NULL && !error_is(failure, ERROR_NO_SUCH_KIND))
        complete(self->done, NULL, failure);
    else if (!try_to_send(self->owner, &self->request, self->done, &error))
        complete(self->done, NULL, error);
    arena_free(self->memory);
}

/* A miss always asks the server, as the kind's CRD may have been made a moment ago. */
void kube_discovery_send(kube_discovery *self, const store_request *request, completion done)
{
    GTimeSpan now = loop_uptime(kube_client_loop(self->client));
    if (now >= self->expires) {
        json_object_clear(self->resources);
        self->expires = now + CACHE_LIFETIME;
    }
    if (try_to_send(self, request, done, NULL))
        return;

    arena *memory = arena_new();
    lookup *started = arena_array(memory, lookup, 1);
    *started = (lookup){memory, self, store_request_keep(memory, *request), done};
    kube_resource group = {&(api_kind){.group = request->kind->group}, request->version};
    g_autoptr(GString) path = kube_path(group, NULL, NULL, NULL);
    kube_client_send(self->client, &(kube_request){"GET", path->str},
                     (completion){on_discovered, started});
}

kube_discovery *kube_discovery_new(kube_client *client)
{
    kube_discovery *self = g_new(kube_discovery, 1);
    *self = (kube_discovery){.client = client, .resources = json_object()};
    return self;
}

void kube_discovery_free(kube_discovery *self)
{
    json_decref(self->resources);
    g_free(self);
}
