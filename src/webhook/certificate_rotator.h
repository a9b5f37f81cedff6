/* Looks after an installation while the manager runs: issues and rotates the webhooks' certificate,
 * keeps the API server trusting it, and notices which CRDs are drover's. Every replica runs one;
 * preconditions settle their races. */
#pragma once
#include "api/kind.h"
#include "store/kube/client.h"
#include "webhook/server.h"

typedef struct certificate_rotator certificate_rotator;

/* `surveyed` is called from the loop after each complete look at the installation. */
certificate_rotator *certificate_rotator_new(kube_client *client, webhook_server *webhooks,
                                             GTimeSpan rotation_period, timer_callback surveyed,
                                             void *data);
void certificate_rotator_free(certificate_rotator *self);

/* As of the last survey. */
bool certificate_rotator_is_installed(const certificate_rotator *self);
bool certificate_rotator_owns(const certificate_rotator *self, const api_kind *kind);
instant certificate_rotator_certificate_expiry(const certificate_rotator *self);
