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
    NESTED(machine_deployment, spec, "spec", &set_spec_record),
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

static const record_field trait_fields[] = {
    NESTED(deployment_traits, wanted, "wanted", &machine_spec_record),
    TRAIT(deployment_traits, revision),
    TRAIT(deployment_traits, rollout_after),
};

static void summarize(arena *memory G_GNUC_UNUSED, const void *record, void *traits)
{
    const machine_deployment *deployment = record;
    *(deployment_traits *)traits = (deployment_traits){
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
    .traits = &(const record_type)RECORD_TYPE(deployment_traits, trait_fields),
    .summarize = summarize,
};
