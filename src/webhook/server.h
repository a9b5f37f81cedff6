/* The HTTPS server for admission and conversion. It needs neither leadership nor a cache. */
#pragma once
#include "api/kind.h"
#include "store/kube/client.h"

typedef struct webhook_server webhook_server;

typedef struct {
    guint64 admitted, rejected, conversions;
} webhook_stats;

/* Serves TLS from the start, with a certificate that nobody trusts until one is set.
 * `has_own_namespace`: drover reconciles Machines in one namespace, whoever owns their CRD. */
webhook_server *webhook_server_new(kube_client *client, const char *address, bool has_own_namespace,
                                   GError **error);
void webhook_server_free(webhook_server *self);

bool webhook_server_set_certificate(webhook_server *self, const char *certificate_pem,
                                    const char *key_pem, GError **error);

/* While a kind's CRD is somebody else's, its objects are let in as they are. */
void webhook_server_set_foreign(webhook_server *self, const api_kind *kind, bool foreign);

webhook_stats webhook_server_stats(const webhook_server *self);
