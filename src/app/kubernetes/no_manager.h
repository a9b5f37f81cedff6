/* An installation with no manager: CRDs that call no webhook, and a Namespace for the Lease. */
#pragma once
#include "api/kind.h"
#include "app/kubernetes/api_server.h"
#include "app/reporter.h"

/* Whether `install --no-manager` wrote this CRD, and no manager has taken it since. */
bool crd_has_no_manager(const json_t *crd);

/* For such a CRD: fails unless the server has exactly this program's schemas. It would drop the
 * fields that it does not know. */
bool no_manager_check_schemas(const json_t *crd, GError **error);

/* A new array of the CRDs to write, fit to replace those that are there. It fails where some
 * manager could act on their objects. `server` may be NULL. */
json_t *no_manager_crds(api_server *server, GError **error);

/* New arrays: what is installed besides the CRDs, and the RBAC for a fleet in that namespace. */
json_t *no_manager_objects(void);
json_t *no_manager_rbac(const char *namespace);

/* Readies the server's fleets for a manager, as `move` does a state file's. */
bool no_manager_hand_over(api_server *server, const char *kubeconfig_path, const reporter *output,
                          GError **error);
