/* drover/surge-before-evict: a Deployment's Pod gets its replacement before it is evicted.
 *
 * The Pod loses its pod-template-hash label, so its ReplicaSet releases it and makes another, while
 * Services still select it. Nothing is edited but a Pod that is about to go, so there is nothing
 * for an autoscaler or GitOps to undo, and nothing to clean up after a crash. */
#pragma once
#include "controllers/drain.h"

/* Why the Pod may not be evicted yet, or NULL. */
const char *surge_before_evict(const drain *d, const kube_pod *pod);

/* Whether the Pod's Deployment asks for that. It changes nothing. */
bool pod_surges(const drain *d, const kube_pod *pod);

/* Gives a released Pod back to its ReplicaSet. It leaves any other alone. */
void surge_cancel(const drain *d, const kube_pod *pod);
