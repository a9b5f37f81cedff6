/* Keeps what draining and ending a Cluster's machines takes for as long as it has any: its
 * kubeconfig, its infrastructure and control-plane objects, and its cloud credentials. Each has a
 * finalizer, as a claim that a Pod uses has. */
#pragma once
#include "controllers/common.h"

/* Adds the finalizers, and takes each from an object that is being deleted and is not needed. */
void in_use_protect(pass *p, capi_cluster *own);

/* Takes them all. Settled once that is done. */
verdict in_use_release(pass *p, capi_cluster *own);
