/* The part of a Cluster that workers need. */
#pragma once
#include "api/core/contract.h"
#include "api/core/kinds.h"

typedef struct {
    object_meta meta;
    bool paused;
    object_ref infrastructure, control_plane;
    json_t *endpoint;
    json_t *topology;

    const char *phase;
    int observed_generation;
    bool provisioned, initialized;
    json_t *failure_domains;
} capi_cluster;

bool cluster_has_endpoint(const capi_cluster *cluster);

/* The reason of ControlPlaneInitialized for a cluster that no provider makes. */
#define REASON_PREEXISTING "AlreadyExists"

/* False, for one of these reasons, when the fleet is not where the Cluster has recorded it. */
#define CONDITION_FLEET_VERIFIED "FleetVerified"
#define REASON_WRONG_CLUSTER "WrongWorkloadCluster"
#define REASON_WRONG_ACCOUNT "WrongCloudAccount"
#define REASON_STATE_OUTDATED "StateOutdated"
#define REASON_WORKLOAD_UNREACHABLE "WorkloadUnreachable" /* It is Unknown then. */

/* Most passes need only these. */
typedef struct {
    bool paused;
    bool provisioned, initialized;
    bool preexisting;    /* It describes a cluster that runs without it, and will outlive it. */
    instant ready_since; /* When the later of the two became true; 0 until both are. */
    object_ref infrastructure, control_plane;
    json_t *failure_domains;                  /* Their names. */
    const char *workload_uid, *cloud_account; /* As recorded; NULL until they are. */
} cluster_indexed_fields;
