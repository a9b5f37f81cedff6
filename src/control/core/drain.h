/* Emptying a Node. Each of these is settled when there is nothing left to wait for. */
#pragma once
#include "api/kubernetes/node.h"
#include "api/kubernetes/pod.h"
#include "control/core/common.h"
#include "engine/workload.h"

typedef struct {
    pass *p;
    const machine *m;
    cluster_view cluster;
    workload *nodes;
    const kube_node *node;
} drain;

/* The Node must be cordoned. */
verdict drain_pods(const drain *d);
verdict drain_volumes(const drain *d);

/* The Pods that a drain leaves where they are. */
record_list drain_skipped_pods(const drain *d);
