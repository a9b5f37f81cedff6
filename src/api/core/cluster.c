#include "api/core/cluster.h"

#include "api/names.h"

bool cluster_has_endpoint(const capi_cluster *cluster)
{
    return json_string_length(tree_get(cluster->endpoint, "host")) > 0;
}

const char *cluster_server_url(arena *memory, const capi_cluster *cluster)
{
    int port = (int)tree_int(cluster->endpoint, "port", 0);
    if (!cluster_has_endpoint(cluster) || port <= 0)
        return NULL;
    return arena_text(memory,
                      g_uri_join(G_URI_FLAGS_NONE, "https", NULL,
                                 tree_string(cluster->endpoint, "host"), port, "", NULL, NULL));
}

static const record_field count_fields[] = {
    FIELD(replica_counts, desired, "desiredReplicas"),
    FIELD(replica_counts, replicas, "replicas"),
    FIELD(replica_counts, ready, "readyReplicas"),
    FIELD(replica_counts, available, "availableReplicas"),
    FIELD(replica_counts, up_to_date, "upToDateReplicas"),
};
static const record_type counts_record = RECORD_TYPE(replica_counts, count_fields);

static const record_field cluster_fields[] = {
    FIELD(capi_cluster, paused, "spec.paused"),
    NESTED(capi_cluster, infrastructure, "spec.infrastructureRef", &object_ref_record),
    NESTED(capi_cluster, control_plane, "spec.controlPlaneRef", &object_ref_record),
    FIELD(capi_cluster, endpoint, "spec.controlPlaneEndpoint"),
    FIELD(capi_cluster, availability_gates, "spec.availabilityGates"),
    FIELD(capi_cluster, topology, "spec.topology"),
    FIELD(capi_cluster, phase, "status.phase"),
    FIELD(capi_cluster, observed_generation, "status.observedGeneration"),
    FIELD(capi_cluster, provisioned, "status.initialization.infrastructureProvisioned"),
    FIELD(capi_cluster, initialized, "status.initialization.controlPlaneInitialized"),
    FIELD(capi_cluster, failure_domains, "status.failureDomains"),
    NESTED(capi_cluster, control_plane_counts, "status.controlPlane", &counts_record),
    NESTED(capi_cluster, workers, "status.workers", &counts_record),
    FIELD(capi_cluster, failure_reason, "status.deprecated.v1beta1.failureReason"),
    FIELD(capi_cluster, failure_message, "status.deprecated.v1beta1.failureMessage"),
};

static const record_field indexed_fields[] = {
    INDEXED_FIELD(cluster_indexed_fields, paused),
    INDEXED_FIELD(cluster_indexed_fields, provisioned),
    INDEXED_FIELD(cluster_indexed_fields, initialized),
    INDEXED_FIELD(cluster_indexed_fields, preexisting),
    INDEXED_FIELD(cluster_indexed_fields, ready_since),
    NESTED(cluster_indexed_fields, infrastructure, "infrastructure", &object_ref_record),
    NESTED(cluster_indexed_fields, control_plane, "control_plane", &object_ref_record),
    INDEXED_FIELD(cluster_indexed_fields, endpoint),
    INDEXED_FIELD(cluster_indexed_fields, failure_domains),
    INDEXED_FIELD(cluster_indexed_fields, workload_uid),
    INDEXED_FIELD(cluster_indexed_fields, cloud_account),
    INDEXED_FIELD(cluster_indexed_fields, deleted_control_plane),
};

static void summarize(arena *memory, const void *record, void *indexed)
{
    const capi_cluster *cluster = record;
    condition built = condition_get(&cluster->meta, CONDITIONS, "InfrastructureReady");
    condition started = condition_get(&cluster->meta, CONDITIONS, "ControlPlaneInitialized");
    bool is_ready = built.status == CONDITION_TRUE && started.status == CONDITION_TRUE;

    json_t *names = arena_tree(memory, json_array());
    tree_each(domain, cluster->failure_domains)
        json_array_append(names, tree_get(domain, "name"));

    *(cluster_indexed_fields *)indexed = (cluster_indexed_fields){
        .paused = cluster->paused,
        .provisioned = cluster->provisioned,
        .initialized = cluster->initialized || started.status == CONDITION_TRUE,
        .preexisting = g_strcmp0(started.reason, REASON_PREEXISTING) == 0,
        .ready_since = is_ready ? MAX(built.since, started.since) : 0,
        .infrastructure = cluster->infrastructure,
        .control_plane = cluster->control_plane,
        .endpoint = cluster->endpoint,
        .failure_domains = names,
        .workload_uid = meta_annotation(&cluster->meta, ANNOTATION_WORKLOAD_UID),
        .cloud_account = meta_annotation(&cluster->meta, ANNOTATION_CLOUD_ACCOUNT),
        .deleted_control_plane = meta_annotation(&cluster->meta, ANNOTATION_CONTROL_PLANE_DELETED),
    };
}

const api_kind cluster_kind = {
    CLUSTER_GROUP,
    "Cluster",
    "clusters",
    "v1beta2",
    {"cl"},
    .record = &(const record_type)RECORD_TYPE(capi_cluster, cluster_fields),
    .indexed = &(const record_type)RECORD_TYPE(cluster_indexed_fields, indexed_fields),
    .summarize = summarize,
};
