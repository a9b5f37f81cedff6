/* From a cluster's identityRef to the credentials that its workers may use. */
#pragma once

#include "providers/azure/client/target.h"

/* Settled once `credentials` are those of the identity that `at` names, or drover's own if it names
 * none. Sets the login of `at`, with which `obj` can be deleted after the identity has gone. */
reconcile_result azure_log_in(reconcile_context *ctx, const object_meta *obj, azure_placement *at,
                              azure_credentials *credentials);

/* Adds the records of the AzureClusterIdentity and the Secret that `cluster` signs in with. */
void azure_list_credentials(reconcile_context *ctx, const azure_cluster *cluster,
                            GPtrArray *records);
