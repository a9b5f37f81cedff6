/* The objects that make up an installation of drover. */
#pragma once
#include "app/kubernetes/api_server.h"
#include "app/kubernetes/scope.h"

#define CLUSTERCTL_GROUP "clusterctl." CLUSTER_GROUP

typedef struct {
    const char *image;       /* Set for a Deployment in the cluster. */
    const char *webhook_url; /* Set for a manager that runs elsewhere. */
    const manager_scope *scope;
    GStrv api_versions; /* To serve besides the stored one; NULL for the usual ones. */
    GPtrArray *kinds;   /* Those whose CRDs are to be drover's. */
    char *ca_bundle;    /* NULL leaves it to the manager. */
} installation;

/* Each of these returns a new tree. */

/* How the API server reaches one of the manager's webhooks. */
json_t *installation_client(const installation *self, const char *path);

json_t *installation_crd(const installation *self, const api_kind *kind);

/* A CRD that accepts anything, for a cloud kind that drover reads but has no schema for. The first
 * of `versions` is the stored one, and they end in NULL. */
json_t *installation_open_crd(const api_kind *kind, const char *const *versions);

/* Appends such a CRD for each kind that the scope's providers read, unless the server has another
 * program's. `server` may be NULL. */
bool installation_add_open_crds(api_server *server, const manager_scope *scope, json_t *crds,
                                GError **error);

/* An array of the objects in that file of deploy/, labelled as drover's. */
json_t *installation_file(const char *name);

/* An array of all but the CRDs, from the Namespace to the webhook configuration. The rights
 * that follow from the options are left to rbac_add. */
json_t *installation_objects(const installation *self);
