/* The store that is a Kubernetes API server. */
#pragma once
#include "store/kube/client.h"
#include "store/store.h"

typedef struct {
    bool read_only; /* Writes fail with ERROR_FORBIDDEN, and never leave the program. */
} kube_options;

/* Takes over `config`. `events` and `http` must outlive the store. */
store *kube_store_new(loop *events, http_client *http, kubeconfig *config, kube_options options);

typedef struct {
    loop *events;
    http_client *http;
    kube_options options;
} kube_connector;

/* A store from the text of a kubeconfig that somebody else controls. `tokens` may be NULL. */
store *kube_connect(const kube_connector *with, const char *kubeconfig_text,
                    const token_source *tokens, GError **error);

/* For commands: runs the loop until the server has told its version, which is for g_free. `self`
 * is from kube_store_new or kube_connect. */
char *kube_store_server_version(store *self, GError **error);
