/* Who a client is to its API server: what the kubeconfig holds, a token file, an exec plugin or a
 * cloud's tokens. */
#pragma once
#include "io/loop.h"
#include "store/kube/kubeconfig.h"

typedef struct kube_credentials kube_credentials;

/* `config` is borrowed. `refreshed` is called each time that a plugin or a cloud has answered. */
kube_credentials *kube_credentials_new(loop *events, const kubeconfig *config,
                                       completion refreshed);
void kube_credentials_free(kube_credentials *self);

/* Refreshes them if they have expired. False while a plugin or a cloud is being asked. */
bool kube_credentials_ready(kube_credentials *self);

/* Adds the credentials to a request, and returns their version. */
guint kube_credentials_apply(const kube_credentials *self, json_t *headers,
                             http_transport *transport);

/* The server refused that version. Returns whether another could be had. */
bool kube_credentials_reject(kube_credentials *self, guint version);
