/* Having the API server check an installation, with its authorization and its admission policies.
 */
#pragma once
#include "app/kubernetes/api_server.h"

/* Stores nothing. Fails with a line for each object that would be refused, including the
 * Deployment's Pods. */
bool dry_run_installation(api_server *server, const json_t *objects, const json_t *crds,
                          GError **error);
