/* Protects what is needed to drain and end a Cluster's machines for as long as it has any: its
 * kubeconfig, its infrastructure and control-plane objects, and its cloud credentials. Each gets a
 * finalizer, as a PersistentVolumeClaim does while a Pod uses it, unless another project's provider
 * guards it with one of its own. */
#pragma once
#include "controllers/common.h"

/* Adds the finalizers, and removes each from an object that is being deleted and is not needed;
 * with `releases_all`, from every object. Settled once none is left to remove. */
reconcile_result in_use_update(reconcile_context *ctx, capi_cluster *obj, bool releases_all);
