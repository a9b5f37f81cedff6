/* Taking drover out of a cluster, so that another manager can carry on with its objects. */
#pragma once
#include "app/kubernetes/api_server.h"
#include "base/error.h"

/* Stops the manager, removes the webhooks and drover's entry in clusterctl's inventory, and takes
 * drover's own finalizer off every object. CRDs and objects stay. Returns how many objects had the
 * finalizer, or -1. It can be repeated. */
int installation_remove(api_server *server, GError **error);
