#pragma once
#include "api/core/contract.h"
#include "api/core/kinds.h"

typedef struct {
    object_meta meta;
    bool paused;
    object_ref infrastructure, control_plane;
    json_t *endpoint;
    json_t *availability_gates;
    json_t *topology;

    const char *phase;
    int observed_generation;
    bool provisioned, initialized;
    json_t *failure_domains;
    replica_counts control_plane_counts, workers;
    const char *failure_reason, *failure_message;
} capi_cluster;

bool cluster_has_endpoint(const capi_cluster *cluster);

/* "https://HOST:PORT", or NULL until the endpoint has both. */
const char *cluster_server_url(arena *memory, const capi_cluster *cluster);

/* The type of the Secrets that Cluster API's controllers make. */
#define CLUSTER_SECRET_TYPE CLUSTER_GROUP "/secret"

/* True while the workload cluster's API server answers. */
#define CONDITION_CONNECTION_PROBE "RemoteConnectionProbe"

/* The reason of ControlPlaneInitialized for a cluster that no provider makes. */
#define REASON_PREEXISTING "AlreadyExists"

/* This condition is False, for one of the first three reasons, when the workload cluster, the cloud
 * account or the state's serial is not the one that the Cluster has recorded. */
#define CONDITION_FLEET_VERIFIED "FleetVerified"
#define REASON_WRONG_CLUSTER "WrongWorkloadCluster"
#define REASON_NODES_NOT_FOUND "NodesNotFound" /* Of a group that is yet to be adopted. */
#define REASON_WRONG_ACCOUNT "WrongCloudAccount"
#define REASON_STATE_OUTDATED "StateOutdated"
#define REASON_WORKLOAD_UNREACHABLE "WorkloadUnreachable" /* The status is Unknown. */

/* Most reconcilers need only these fields of a Cluster. */
typedef struct {
    bool paused;
    bool provisioned, initialized;
    bool preexisting;    /* The cluster was made without this object, and will outlive it. */
    instant ready_since; /* Since when it is provisioned and initialized; 0 until then. */
    object_ref infrastructure, control_plane;
    json_t *endpoint;
    json_t *failure_domains;                  /* Their names. */
    const char *workload_uid, *cloud_account; /* As recorded; NULL until they are. */
    const char *deleted_control_plane;
} cluster_indexed_fields;
