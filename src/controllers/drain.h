/* Emptying a Node. Each of these is settled when there is nothing left to wait for. */
#pragma once
#include "api/kubernetes/node.h"
#include "api/kubernetes/pod.h"
#include "controllers/common.h"
#include "engine/workload.h"

typedef struct {
    reconcile_context *ctx;
    const json_t *labels; /* Those by which drain rules choose machines. */
    cluster_view cluster;
    workload *nodes;
    const kube_node *node;
} drain;

/* Cordons the Node first. */
reconcile_result drain_pods(const drain *d);
reconcile_result drain_volumes(const drain *d);

/* Whether the kubelet has stopped reporting, by a live read. */
bool drain_node_is_unreachable(const drain *d);

/* The Pods that a drain leaves where they are. */
GPtrArray *drain_skipped_pods(const drain *d);
