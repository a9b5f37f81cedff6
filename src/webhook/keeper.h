/* Looks after an installation while the manager runs: issues and rotates the webhooks' certificate,
 * keeps the API server trusting it, and notices which CRDs are drover's. Every replica runs one;
 * preconditions settle their races. */
#pragma once
#include "api/kind.h"
#include "store/kube/client.h"
#include "webhook/server.h"

typedef struct keeper keeper;

/* `surveyed` is called from the loop after each complete look at the installation. */
keeper *keeper_new(kube_client *client, webhook_server *webhooks, GTimeSpan rotation_period,
                   timer_callback surveyed, void *data);
void keeper_free(keeper *self);

/* As of the last survey. */
bool keeper_is_installed(const keeper *self);
bool keeper_owns(const keeper *self, const api_kind *kind);
instant keeper_certificate_expiry(const keeper *self);
