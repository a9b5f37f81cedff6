/* A provider for any kind that Clusters, pools and Machines refer to and nobody else serves. It
 * reports under both contracts, and its instances join the simulated world. An object whose spec
 * mentions "broken" gives Nodes that are never Ready. */
#pragma once
#include "api/core/provider.h"
#include "engine/pass.h"
#include "engine/service.h"
#include "sim/world.h"

#define STAND_IN "stand-in" /* The name of its service. */

/* A controller for a kind in that role. Its engine needs the service below. */
controller stand_in_controller(const api_kind *kind, provider_role role);

/* Makes up the client secret of an Azure identity that has none. */
extern const controller stand_in_identities;

/* `furnish` fills in a cluster or control-plane object: see sim/cloud.h. */
service *stand_in_service_new(world *shared, void (*furnish)(void *data, json_t *object),
                              void *data);

/* A new tree with the values of a Secret that the stand-in made, or NULL for any other. */
json_t *stand_in_recall(const json_t *secret);
