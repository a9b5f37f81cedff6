/* Keeps what draining and ending a Cluster's machines takes for as long as it has any: its
 * kubeconfig, its infrastructure and control-plane objects, and its cloud credentials. Each has a
 * finalizer, as a claim that a Pod uses has. */
#pragma once
#include "controllers/common.h"

/* Adds the finalizers, and takes each from an object that is being deleted and is not needed. */
void in_use_protect(reconcile_context *ctx, capi_cluster *obj);

/* Takes them all. Settled once that is done. */
reconcile_result in_use_release(reconcile_context *ctx, capi_cluster *obj);
