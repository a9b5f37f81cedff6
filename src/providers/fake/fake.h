/* A provider for any kind that Clusters, pools and Machines refer to and nobody else serves. It
 * reports under both contracts, and its instances join the simulated world. An object whose spec
 * mentions "broken" gives Nodes that are never Ready. */
#pragma once
#include "api/core/contract.h"
#include "engine/reconcile.h"
#include "engine/service.h"
#include "sim/world.h"

#define FAKE_PROVIDER "fake" /* The name of its service. */

/* A controller for a kind in that role. Its engine needs the service below. */
controller fake_controller(const api_kind *kind, provider_role role);

/* Makes up the missing Secret of an identity, whose kind has a `login_secret`. */
controller fake_identity_controller(const api_kind *kind);

/* `populate` fills in a cluster or control-plane object: see sim/cloud.h. */
service *fake_service_new(world *shared, void (*populate)(void *data, json_t *object), void *data);

/* A new tree with the values of a Secret that the fake provider made, or NULL for any other. */
json_t *fake_recall(const json_t *secret);
