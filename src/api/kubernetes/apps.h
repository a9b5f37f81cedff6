/* The workload resources: Deployment, ReplicaSet, StatefulSet and DaemonSet. */
#pragma once
#include "api/kubernetes/pod.h"

/* The record of the first three. */
typedef struct {
    object_meta meta;
    optional_int replicas;
    json_t *selector;
    int available;
} kube_workload;

typedef struct {
    object_meta meta;
    int unavailable;
} kube_daemon_set;

static inline int workload_replicas(const kube_workload *resource)
{
    return int_or(resource->replicas, 1);
}

/* Whether it is a Deployment that asks for a Pod's replacement to be Ready before the Pod is
 * evicted. `resource` may be NULL. */
bool workload_surges(const kube_workload *resource);

/* The Pod's controller, but for the ReplicaSet of a Deployment, that Deployment. `uid` is NULL. */
owner_ref workload_of_pod(arena *memory, const kube_pod *pod);

/* Whether that kind's record is a kube_workload. `kind` may be NULL. */
bool kind_has_replicas(const api_kind *kind);
