/* An embedded fleet, made ready to be created on an API server. */
#pragma once
#include "api/references.h"
#include "app/kubernetes/api_server.h"
#include "app/reporter.h"
#include "io/loop.h"
#include "store/embedded/embedded.h"

/* On a Cluster that `move` has paused. Its value says whether it was paused before. */
#define ANNOTATION_MOVING "drover/moving"

/* Secrets and ConfigMaps, the only built-in kinds that are moved. */
bool is_data_kind(const api_kind *kind);

/* A new array of the objects to move: Clusters first and paused, and each owner before what it
 * owns. They keep their old UIDs and their status. Fails for a fleet that is in the middle of
 * something that could not be taken up again. `identity` is the state file's. */
json_t *move_set_load(loop *events, store *embedded, secret_source files, const char *identity,
                      const reporter *output, GError **error);

/* A new tree: `object` as it is to be created, with the owners that `new_uids` (by old UID) has. */
json_t *move_set_unpack(const json_t *object, const json_t *new_uids);

/* A new CRD that accepts anything, for a cloud kind that drover reads but has no schema for.
 * NULL for any other kind. */
json_t *move_set_open_crd(const json_t *object);

/* Marks a Cluster's provider object as externally managed. The cluster exists already, so no
 * provider on the API server may try to build it. */
void mark_as_preexisting(json_t *provider, provider_role role);

/* For a Cluster that is about to be a manager's, which has no --workload-kubeconfig. */
void warn_if_manager_cannot_reach(api_server *server, json_t *tree, const reporter *output);
