/* Blocking requests to an API server, for commands that need more than a store's verbs. */
#pragma once
#include "store/kube/client.h"
#include "store/kube/resource.h"

typedef struct {
    loop *events;
    http_client *http;
    kube_client *client;
} api_server;

/* `kubeconfig_path` may be NULL, as for kubeconfig_load. */
api_server *api_server_open(const char *kubeconfig_path, GError **error);
void api_server_close(api_server *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(api_server, api_server_close)

/* "https://host:6443 (context prod)", for g_free. */
char *api_server_title(const api_server *self);

/* Sets `*found` to a new tree, or to NULL if the server has no such object or kind. */
bool api_server_find(api_server *self, const char *path, json_t **found, GError **error);

/* The same for a kind's CRD. */
bool api_server_find_crd(api_server *self, const api_kind *kind, json_t **found, GError **error);

bool api_server_has_namespace(api_server *self, const char *name, bool *exists, GError **error);

/* Creates, replaces or applies `object` at its own apiVersion and name. Returns it as stored. */
typedef enum {
    WRITE_CREATE,
    WRITE_REPLACE,
    WRITE_APPLY,
} write_mode;

json_t *api_server_write(api_server *self, write_mode mode, const json_t *object, GError **error);

/* The same, for when the stored object is not wanted. */
bool api_server_put(api_server *self, write_mode mode, const json_t *object, GError **error);

/* The same, but the server only checks the write, and stores nothing. */
bool api_server_dry_run(api_server *self, write_mode mode, const json_t *object, GError **error);

/* A CRD that exists, by its resourceVersion, is replaced. Applying it would leave the fields of
 * another's conversion in place. */
write_mode write_mode_of_crd(const json_t *crd);

/* Succeeds as well if there is no such object or kind. */
bool api_server_delete(api_server *self, const char *path, GError **error);

/* Creates the Namespace unless it exists. */
bool api_server_ensure_namespace(api_server *self, const char *name, GError **error);

/* Waits until the server serves a CRD that was written. */
bool api_server_await_crd(api_server *self, const json_t *crd, GError **error);

/* As object_title gives it. */
char *title_of_object(const json_t *object);

/* The path of `object`, or of its collection. */
GString *path_of_object(const json_t *object, bool with_name, const char *subresource);
