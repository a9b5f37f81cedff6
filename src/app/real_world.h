/* What a session on the real cloud is made of. */
#pragma once
#include "app/session.h"

real_world *real_world_new(loop *events, session_options options);
void real_world_free(real_world *self);

/* Refuses kinds that nobody would reconcile, and Clusters that have no kubeconfig. */
bool real_world_check(real_world *self, store *objects, GError **error);

/* The second half of that check. Clusters that need no kubeconfig file work even if it fails. */
bool real_world_find_kubeconfigs(real_world *self, store *objects, GError **error);

/* The name of a new Cluster that the check has taken to be the store's own cluster, or NULL. */
const char *real_world_assumed_cluster(const real_world *self);

/* What the Clusters' controller has found, once it has run. The wrong workload cluster, the wrong
 * account and an old state are ERROR_CONFLICT. */
bool real_world_is_verified(const real_world *self, store *objects, GError **error);

/* A Cluster's workload cluster, which lasts as long as `self`. An engine must have looked for that
 * cluster before. */
store *real_world_workload(real_world *self, const char *namespace, const char *cluster,
                           GError **error);

/* The version that its API server reports, for g_free. */
char *real_world_server_version(real_world *self, const char *namespace, const char *cluster,
                                GError **error);

/* Fills in the controllers, services and workload clusters, which last as long as `self`. */
void real_world_equip(real_world *self, engine_options *options);
