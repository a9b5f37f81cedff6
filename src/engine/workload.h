/* A workload cluster, as a pass sees it. Its summaries and records work with pass_open, pass_edit
 * and pass_delete like any others. */
#pragma once
#include "engine/pass.h"

typedef struct workload workload;

typedef struct {
    workload *cluster;   /* NULL unless its Nodes are in view. */
    const char *problem; /* Why they are not. */
    instant since; /* Since when they have not been; or if they are, when a gap last ended, or 0. */
} workload_access;

/* The cluster of that name in the pass's namespace. If it is unreachable, or is not the one that
 * the Cluster has recorded, the pass stays sure: Nodes are then unknown, never absent. */
workload_access pass_workload(pass *p, const char *cluster_name);

/* For the Cluster's controller: whichever cluster answers, and the UID of its kube-system. */
workload_access pass_any_workload(pass *p, const char *cluster_name);
const char *workload_uid(pass *p, const workload *cluster);

/* Whether the cached Nodes are those of a list read for this decision. If not, one is read,
 * and the pass is pending. A watch can go silent, so ask before doing harm on the cache's word. */
bool workload_read_nodes_live(pass *p, workload *cluster);

/* Nodes and VolumeAttachments are cached. */
const summary *workload_node(pass *p, workload *cluster, const char *name);
summary_list workload_nodes_with_id(pass *p, workload *cluster, const char *provider_id);
summary_list workload_attachments(pass *p, workload *cluster, const char *node_name);

/* Anything else is read on demand, and again when one of the objects that were read changes. */
typedef struct {
    const void **items;
    size_t count;
} record_list;

const void *workload_get(pass *p, workload *cluster, const api_kind *kind, const char *namespace,
                         const char *name);
record_list workload_list(pass *p, workload *cluster, const api_kind *kind, const char *namespace);

/* Never from before drover last wrote to the Node, and so never from before its cordon. */
record_list workload_pods_on(pass *p, workload *cluster, const char *node_name);

/* As workload_get, but read only each minute, and a failure leaves the pass sure. */
const void *workload_poll(pass *p, workload *cluster, const api_kind *kind, const char *namespace,
                          const char *name, const GError **error);

void workload_create(pass *p, workload *cluster, void *record);

/* A tolerant effect, whose outcome pass_reply gives under the Pod's UID. */
void workload_evict(pass *p, const object_meta *pod, int grace_seconds);
