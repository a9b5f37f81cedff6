/* What the files of the Cluster's controller share. */
#pragma once
#include "controllers/common.h"

typedef struct {
    reconcile_context *ctx;
    capi_cluster *obj;
    const object_meta *infrastructure, *control_plane; /* NULL if there is none. */
    bool preexisting;                                  /* Set by cluster_follow_providers. */
} cluster_scope;

/* providers.c */

/* Whether nothing in the store makes the cluster, or would end it. */
bool cluster_is_preexisting(const cluster_scope *self);

/* Takes over and reports what the infrastructure and the control plane say. Settled once machines
 * can join. */
reconcile_result cluster_follow_providers(cluster_scope *self);

/* Sets ControlPlaneAvailable. Call it after RemoteConnectionProbe is set. */
void cluster_report_control_plane(const cluster_scope *self);

/* kubeconfig.c: makes and renews the Secret CLUSTER-kubeconfig where no provider does. */
reconcile_result cluster_keep_kubeconfig(const cluster_scope *self);

/* status.c: the counters and the remaining conditions. `state` is the reconcile's result.
 * Settled unless the counters are behind. */
reconcile_result cluster_report(const cluster_scope *self, reconcile_result state);

/* aggregate.c */

/* One condition of the Cluster that sums up a condition of several objects. The caller sets the
 * first four members. */
typedef struct {
    const char *type;
    const char *quality;      /* The reason when it is True, such as "Ready". */
    bool is_negative;         /* True is the unusual status, as for ScalingUp. */
    const char *empty_reason; /* Optional: the reason while nothing has been added. */

    size_t added, culprits;
    condition_status worst; /* Of the culprits; absent if there is none. */
    const char *message;    /* Of the first culprit. */
} aggregate;

/* `found` is the condition of the object with that kind and name; with no kind, of the Cluster
 * itself. An absent one counts as Unknown. */
void aggregate_add(arena *memory, aggregate *sum, const api_kind *kind, const char *name,
                   condition found);
condition aggregate_result(arena *memory, const aggregate *sum);
