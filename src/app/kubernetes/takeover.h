/* Installing over CRDs that are already there. */
#pragma once
#include "app/kubernetes/api_server.h"

/* What is in the way. Each line starts with a newline. */
typedef struct {
    GString *lasting;       /* These stay when the other manager is stopped. */
    GString *while_running; /* These go with stopping it: its Lease and its webhooks. */
    bool is_of_core;        /* Upstream's core manager is to be replaced. */
} takeover_obstacles;

takeover_obstacles takeover_obstacles_new(void);
void takeover_obstacles_clear(takeover_obstacles *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(takeover_obstacles, takeover_obstacles_clear)

/* These add to `found`, and fail only if the server cannot be read. */

/* ClusterClasses, and the Clusters that use one. */
bool takeover_check_classes(api_server *server, takeover_obstacles *found, GError **error);

/* Upstream's core manager, if it is still at work. */
bool takeover_check_core(api_server *server, takeover_obstacles *found, GError **error);

/* What the provider of a cloud kind has left in the way. */
bool takeover_check_provider(api_server *server, const api_kind *kind, takeover_obstacles *found,
                             GError **error);

/* Adds a line if the object, of the kind with that name, needs what drover lacks. */
void takeover_check_object(const char *kind, const json_t *object, GString *obstacles);

/* Makes `crd` fit to replace `existing`: no stored field is pruned, and others' labels stay. Fails
 * if objects may be stored at a version that `crd` lacks. */
bool takeover_adapt(json_t *crd, const json_t *existing, GError **error);
