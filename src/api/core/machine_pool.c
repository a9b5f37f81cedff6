#include "api/core/machine_pool.h"

#include "api/names.h"

bool pool_is_sized_externally(const machine_pool *pool)
{
    const char *manager = meta_annotation(&pool->meta, ANNOTATION_REPLICAS_MANAGED_BY);
    return manager != NULL && !g_str_equal(manager, "false");
}

static const record_field pool_fields[] = {
    FIELD(machine_pool, cluster_name, "spec.clusterName"),
    FIELD(machine_pool, replicas, "spec.replicas"),
    NESTED(machine_pool, template, "spec.template", &machine_template_record),
    FIELD(machine_pool, failure_domains, "spec.failureDomains"),
    FIELD(machine_pool, provider_ids, "spec.providerIDList"),
    NESTED(machine_pool, status, "status", &group_status_record),
    FIELD(machine_pool, phase, "status.phase"),
    FIELD(machine_pool, bootstrapped, "status.initialization.bootstrapDataSecretCreated"),
    FIELD(machine_pool, provisioned, "status.initialization.infrastructureProvisioned"),
    FIELD(machine_pool, node_refs, "status.nodeRefs"),
    COUNTER(machine_pool, unavailable, "status.deprecated.v1beta1.unavailableReplicas"),
    FIELD(machine_pool, failure_reason, "status.deprecated.v1beta1.failureReason"),
    FIELD(machine_pool, failure_message, "status.deprecated.v1beta1.failureMessage"),
};

static const record_field indexed_fields[] = {
    NESTED(pool_indexed_fields, template, "template", &machine_template_record),
};

static void summarize(arena *memory G_GNUC_UNUSED, const void *record, void *indexed)
{
    ((pool_indexed_fields *)indexed)->template = ((const machine_pool *)record)->template;
}

const api_kind machine_pool_kind = {
    CLUSTER_GROUP,
    "MachinePool",
    "machinepools",
    "v1beta2",
    {"mp"},
    .record = &(const record_type)RECORD_TYPE(machine_pool, pool_fields),
    .indexed = &(const record_type)RECORD_TYPE(pool_indexed_fields, indexed_fields),
    .summarize = summarize,
};
