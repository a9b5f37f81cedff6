#include "app/kubernetes/api_server.h"

#include "api/convert.h"
#include "api/kubernetes/kinds.h"
#include "io/real_http.h"
#include "io/real_loop.h"
#include "webhook/endpoint.h"

#define POLL_PERIOD MILLISECONDS(50)
#define SERVING_TIMEOUT MINUTES(1)

api_server *api_server_open(const char *kubeconfig_path, GError **error)
{
    kubeconfig *config = kubeconfig_load(kubeconfig_path, error);
    if (config == NULL)
        return NULL;
    api_server *self = g_new(api_server, 1);
    self->events = real_loop_new();
    self->http = real_http_new(self->events);
    self->client = kube_client_new(self->events, self->http, config, false);
    return self;
}

void api_server_close(api_server *self)
{
    if (self == NULL)
        return;
    kube_client_free(self->client);
    http_client_free(self->http);
    loop_free(self->events);
    g_free(self);
}

char *api_server_title(const api_server *self)
{
    const kubeconfig *config = kube_client_config(self->client);
    return g_strdup_printf("%s (context %s)", config->server, config->context);
}

bool api_server_find(api_server *self, const char *path, json_t **found, GError **error)
{
    g_autoptr(GError) cause = NULL;
    *found = kube_client_fetch(self->client, &(kube_request){"GET", path}, &cause);
    if (*found != NULL || error_is(cause, ERROR_NOT_FOUND) || error_is(cause, ERROR_NO_SUCH_KIND))
        return true;
    g_propagate_error(error, g_steal_pointer(&cause));
    return false;
}

bool api_server_find_crd(api_server *self, const api_kind *kind, json_t **found, GError **error)
{
    g_autoptr(GString) path = crd_path(kind);
    return api_server_find(self, path->str, found, error);
}

bool api_server_has_namespace(api_server *self, const char *name, bool *exists, GError **error)
{
    g_autoptr(GString) path = kube_path((kube_resource){&namespace_kind, "v1"}, NULL, name, NULL);
    json_auto_t *found = NULL;
    if (!api_server_find(self, path->str, &found, error))
        return false;
    *exists = found != NULL;
    return true;
}

char *title_of_object(const json_t *object)
{
    return object_title(kind_of_object(object), tree_string(object, "metadata.namespace"),
                        tree_string(object, "metadata.name"));
}

GString *path_of_object(const json_t *object, bool with_name, const char *subresource)
{
    kube_resource resource = {kind_of_object(object), version_of_object(object)};
    return kube_path(resource, tree_string(object, "metadata.namespace"),
                     with_name ? tree_string(object, "metadata.name") : NULL, subresource);
}

static json_t *send_write(api_server *self, write_mode mode, bool is_dry_run, const json_t *object,
                          GError **error)
{
    static const struct {
        const char *method, *content_type, *option, *value;
        bool with_name;
    } modes[] = {
        [WRITE_CREATE] = {"POST"},
        [WRITE_REPLACE] = {"PUT", .with_name = true},
        [WRITE_APPLY] = {"PATCH", APPLY_PATCH, "force", "true", .with_name = true},
    };
    g_autoptr(GString) path = path_of_object(object, modes[mode].with_name, NULL);
    kube_path_add(path, "fieldManager", FIELD_MANAGER);
    kube_path_add(path, modes[mode].option, modes[mode].value);
    kube_path_add(path, "dryRun", is_dry_run ? "All" : NULL);
    kube_request request = {modes[mode].method, path->str, object, modes[mode].content_type};
    json_t *stored = kube_client_fetch(self->client, &request, error);
    if (stored == NULL) {
        g_autofree char *title = title_of_object(object);
        g_prefix_error(error, "%s: ", title);
    }
    return stored;
}

json_t *api_server_write(api_server *self, write_mode mode, const json_t *object, GError **error)
{
    return send_write(self, mode, false, object, error);
}

bool api_server_put(api_server *self, write_mode mode, const json_t *object, GError **error)
{
    json_auto_t *stored = api_server_write(self, mode, object, error);
    return stored != NULL;
}

bool api_server_dry_run(api_server *self, write_mode mode, const json_t *object, GError **error)
{
    json_auto_t *checked = send_write(self, mode, true, object, error);
    return checked != NULL;
}

write_mode write_mode_of_crd(const json_t *crd)
{
    return tree_get(crd, "metadata.resourceVersion") != NULL ? WRITE_REPLACE : WRITE_CREATE;
}

bool api_server_delete(api_server *self, const char *path, GError **error)
{
    json_auto_t *found = NULL;
    if (!api_server_find(self, path, &found, error))
        return false;
    json_auto_t *reply =
        found != NULL ? kube_client_fetch(self->client, &(kube_request){"DELETE", path}, error)
                      : NULL;
    return found == NULL || reply != NULL;
}

bool api_server_ensure_namespace(api_server *self, const char *name, GError **error)
{
    json_auto_t *namespace = json_pack("{ss ss s{ss}}", "apiVersion", "v1", "kind",
                                       namespace_kind.name, "metadata", "name", name);
    bool exists = false;
    return api_server_has_namespace(self, name, &exists, error) &&
           (exists || api_server_put(self, WRITE_CREATE, namespace, error));
}

bool api_server_await_crd(api_server *self, const json_t *crd, GError **error)
{
    g_autoptr(GString) path = path_of_object(crd, true, NULL);
    GTimeSpan deadline = loop_uptime(self->events) + SERVING_TIMEOUT;
    for (; loop_uptime(self->events) < deadline; g_usleep(POLL_PERIOD)) {
        json_auto_t *stored = NULL;
        if (!api_server_find(self, path->str, &stored, error))
            return false;
        const json_t *conditions = tree_get(stored, "status.conditions");
        if (tree_is(tree_find(conditions, "type", "Established"), "status", "True"))
            return true;
        const json_t *names = tree_find(conditions, "type", "NamesAccepted");
        if (tree_is(names, "status", "False"))
            return fail(error, ERROR_CONFLICT, "the CRD %s: %s", tree_string(crd, "metadata.name"),
                        tree_string(names, "message"));
    }
    return fail(error, ERROR_FAILED, "the API server did not start to serve %s in time",
                tree_string(crd, "metadata.name"));
}
