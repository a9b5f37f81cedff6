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

/* Its `node` is NULL unless the Machine has one that can be seen. `its_machine` may be NULL. */
drain drain_of_machine(reconcile_context *ctx, const summary *its_machine);

/* First it cordons the Node, and takes it out of external load balancers. */
reconcile_result drain_pods(const drain *d);
reconcile_result drain_volumes(const drain *d);

/* Whether the kubelet has stopped reporting, by a live read. */
bool drain_node_is_unreachable(const drain *d);

/* The Pods that a drain leaves where they are. */
GPtrArray *drain_skipped_pods(const drain *d);

/* Those that it evicts. */
GPtrArray *drain_evicted_pods(const drain *d);

/* Whether a disruption budget would refuse one of them now. False if that cannot be read. */
bool drain_is_blocked(const drain *d);

/* Takes back what drain_pods did, for a Node that is needed again. */
void drain_cancel(const drain *d, bool was_cordoned);
