/* Installing over CRDs that are already there. */
#pragma once
#include "app/kubernetes/api_server.h"

/* Fails, naming each obstacle, if upstream's core manager is still at work, or if some object
 * needs a part of it that drover lacks. */
bool takeover_check(api_server *server, GError **error);

/* Adds a line to `obstacles` for each thing that a cloud kind's provider has left in the way. */
bool takeover_check_provider(api_server *server, const api_kind *kind, GString *obstacles,
                             GError **error);

/* Makes `crd` fit to replace `existing`: no stored field is pruned, and others' labels stay. Fails
 * if objects may be stored at a version that `crd` lacks. */
bool takeover_adapt(json_t *crd, const json_t *existing, GError **error);
