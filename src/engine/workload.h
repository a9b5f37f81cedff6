/* A workload cluster, as a reconcile sees it. Its summaries and records work with ctx_open,
 * ctx_edit and ctx_delete like any others. */
#pragma once
#include "engine/reconcile.h"

typedef struct workload workload;

typedef struct {
    workload *cluster;   /* NULL unless it is reachable. */
    const char *problem; /* Why it is unreachable. */
    instant since;       /* When it last became unreachable or recovered; 0 if it never has. */
} workload_access;

/* How to sign in to a workload cluster with its cloud's credentials. */
struct workload_login {
    const char *kubeconfig; /* Its text. */

    /* Optional: a read of that service, which gives what a token_source does. */
    const char *token_service;
    json_t *token_request;
    const char *advice; /* What to do if the cluster refuses such a token. A constant. */
};

/* The text of a kubeconfig with no credentials. `ca_data` is PEM in base64. */
const char *workload_kubeconfig_for(reconcile_context *ctx, const char *server,
                                    const char *ca_data);

/* The cluster of that name in the object's namespace. If it is unreachable, or is not the one that
 * the Cluster has recorded, the reads stay complete: its Nodes are then unknown, never absent. */
workload_access ctx_workload(reconcile_context *ctx, const char *cluster_name);

/* For the Cluster's controller: whichever cluster answers, and the UID of its kube-system. */
workload_access ctx_any_workload(reconcile_context *ctx, const char *cluster_name);
const char *workload_uid(reconcile_context *ctx, const workload *cluster);

/* Whether the cached Nodes come from a list that was read for this decision. If not, a list is
 * started and the reconcile is pending. A watch can go silent, so call this before destroying
 * anything because of what the cache shows. */
bool workload_read_nodes_live(reconcile_context *ctx, workload *cluster);

/* Nodes and VolumeAttachments are cached. */
const summary *workload_node(reconcile_context *ctx, workload *cluster, const char *name);
summary_list workload_nodes_with_id(reconcile_context *ctx, workload *cluster,
                                    const char *provider_id);
summary_list workload_attachments(reconcile_context *ctx, workload *cluster, const char *node_name);

/* Anything else is read on demand, and again when one of the objects that were read changes. */
typedef struct {
    const void **items;
    size_t count;
} record_list;

const void *workload_get(reconcile_context *ctx, workload *cluster, const api_kind *kind,
                         const char *namespace, const char *name);
record_list workload_list(reconcile_context *ctx, workload *cluster, const api_kind *kind,
                          const char *namespace);

/* The list is never older than drover's last write to the Node, such as its cordon. */
record_list workload_pods_on(reconcile_context *ctx, workload *cluster, const char *node_name);

/* As workload_get, but a failure leaves the reads complete. It is read once a minute, or with
 * very many clusters, once in ten. */
const void *workload_poll(reconcile_context *ctx, workload *cluster, const api_kind *kind,
                          const char *namespace, const char *name, const GError **error);

/* For a decision that must go on whether or not these can be read: a failure leaves the reads
 * complete, and sets `error` if that is NULL. */
typedef struct {
    const api_kind *kind;
    const char *namespace, *name; /* NULL for all. */
    const char *node_name;        /* Optional: only the Pods of that Node. */
    const json_t *selector;       /* Optional. */

    /* Optional: it is read again as soon as the object of that kind and name changes. */
    const api_kind *trigger_kind;
    const char *trigger_name;
    instant since; /* Optional: a time that has passed. The result is from after it. */
} workload_query;

record_list workload_try_read(reconcile_context *ctx, workload *cluster, workload_query wanted,
                              const GError **error);

/* The same, for one object. NULL if it is absent. */
static inline const void *workload_try_get(reconcile_context *ctx, workload *cluster,
                                           workload_query wanted, const GError **error)
{
    record_list found = workload_try_read(ctx, cluster, wanted, error);
    return found.count > 0 ? found.items[0] : NULL;
}

void workload_create(reconcile_context *ctx, workload *cluster, void *record);

typedef struct {
    json_t *objects;      /* Of any kinds, each with a name. There is at least one. */
    bool updates;         /* An object that exists is made to match. Otherwise it is left alone. */
    bool is_confidential; /* They are from a Secret, so no message quotes their values. */
    const char *description, *reply_key;
} workload_objects;

/* A tolerant mutation that applies the objects in order, and goes on after one has failed.
 * ctx_reply gives the first failure. */
void workload_apply(reconcile_context *ctx, workload *cluster, workload_objects wanted);

/* Drops what ctx_reply would give, even if the reconcile is discarded. */
void workload_forget_outcome(reconcile_context *ctx, const char *reply_key);

/* A tolerant effect, whose outcome ctx_reply gives under the Pod's UID. */
void workload_evict(reconcile_context *ctx, const object_meta *pod, int grace_seconds);
