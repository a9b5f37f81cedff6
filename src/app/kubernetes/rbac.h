/* The manager's rights, which follow from the controllers that it will run and from --namespace. */
#pragma once
#include "app/kubernetes/api_server.h"
#include "app/kubernetes/installation.h"

/* Completes the ClusterRole among `objects`, which are from installation_objects, and adds the
 * roles and bindings that depend on the options. `server` may be NULL. */
bool rbac_add(api_server *server, const installation *wanted, json_t *objects, GError **error);

/* Deletes the roles and bindings that earlier options gave, and `objects` lacks. */
bool rbac_prune(api_server *server, const json_t *objects, GError **error);
