/* Protects what is needed to drain and end a Cluster's machines for as long as it has any: its
 * kubeconfig, its infrastructure and control-plane objects, and its cloud credentials. Each gets a
 * finalizer, as a PersistentVolumeClaim does while a Pod uses it. */
#pragma once
#include "controllers/common.h"

/* Adds the finalizers, and removes each from an object that is being deleted and is not needed. */
void in_use_protect(reconcile_context *ctx, capi_cluster *obj);

/* Removes them all. Settled once that is done. */
reconcile_result in_use_release(reconcile_context *ctx, capi_cluster *obj);
