#include "api/core/machine_deployment.h"

#include "api/names.h"

bool deployment_is_on_delete(const machine_deployment *deployment)
{
    return g_strcmp0(deployment->strategy, "OnDelete") == 0;
}

int deployment_surge(const machine_deployment *deployment)
{
    if (deployment_is_on_delete(deployment))
        return 0;
    if (deployment->max_surge == NULL)
        return 1;
    return count_or_percent(deployment->max_surge, int_or(deployment->spec.replicas, 1), true);
}

int deployment_unavailable(const machine_deployment *deployment)
{
    if (deployment_is_on_delete(deployment))
        return 0;
    return count_or_percent(deployment->max_unavailable, int_or(deployment->spec.replicas, 1),
                            false);
}

static const record_field deployment_fields[] = {
    NESTED(machine_deployment, spec, "spec", &machine_set_spec_record),
    FIELD(machine_deployment, paused, "spec.paused"),
    FIELD(machine_deployment, strategy, "spec.rollout.strategy.type"),
    FIELD(machine_deployment, max_surge, "spec.rollout.strategy.rollingUpdate.maxSurge"),
    FIELD(machine_deployment, max_unavailable,
          "spec.rollout.strategy.rollingUpdate.maxUnavailable"),
    FIELD(machine_deployment, rollout_after, "spec.rollout.after"),
    FIELD(machine_deployment, max_in_flight, "spec.remediation.maxInFlight"),
    NESTED(machine_deployment, status, "status", &group_status_record),
    FIELD(machine_deployment, phase, "status.phase"),
    FIELD(machine_deployment, selector_text, "status.selector"),
    COUNTER(machine_deployment, updated, "status.deprecated.v1beta1.updatedReplicas"),
    COUNTER(machine_deployment, unavailable, "status.deprecated.v1beta1.unavailableReplicas"),
};

static const record_field indexed_fields[] = {
    NESTED(deployment_indexed_fields, wanted, "wanted", &machine_spec_record),
    INDEXED_FIELD(deployment_indexed_fields, revision),
    INDEXED_FIELD(deployment_indexed_fields, rollout_after),
};

static void summarize(arena *memory G_GNUC_UNUSED, const void *record, void *indexed)
{
    const machine_deployment *deployment = record;
    *(deployment_indexed_fields *)indexed = (deployment_indexed_fields){
        .wanted = deployment->spec.template.spec,
        .revision = (int)meta_int_annotation(&deployment->meta, ANNOTATION_REVISION, 0),
        .rollout_after = deployment->rollout_after,
    };
}

const api_kind machine_deployment_kind = {
    CLUSTER_GROUP,
    "MachineDeployment",
    "machinedeployments",
    "v1beta2",
    {"md"},
    .record = &(const record_type)RECORD_TYPE(machine_deployment, deployment_fields),
    .indexed = &(const record_type)RECORD_TYPE(deployment_indexed_fields, indexed_fields),
    .summarize = summarize,
};
