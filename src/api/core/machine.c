#include "api/core/machine.h"

#include "api/names.h"

static const record_field spec_fields[] = {
    FIELD(machine_spec, cluster_name, "clusterName"),
    FIELD(machine_spec, provider_id, "providerID"),
    FIELD(machine_spec, version, "version"),
    FIELD(machine_spec, failure_domain, "failureDomain"),
    NESTED(machine_spec, infrastructure, "infrastructureRef", &object_ref_record),
    NESTED(machine_spec, bootstrap, "bootstrap.configRef", &object_ref_record),
    FIELD(machine_spec, data_secret_name, "bootstrap.dataSecretName"),
    FIELD(machine_spec, min_ready, "minReadySeconds"),
    FIELD(machine_spec, drain_timeout, "deletion.nodeDrainTimeoutSeconds"),
    FIELD(machine_spec, volume_timeout, "deletion.nodeVolumeDetachTimeoutSeconds"),
    FIELD(machine_spec, node_deletion_timeout, "deletion.nodeDeletionTimeoutSeconds"),
    FIELD(machine_spec, readiness_gates, "readinessGates"),
    FIELD(machine_spec, taints, "taints"),
};
const record_type machine_spec_record = RECORD_TYPE(machine_spec, spec_fields);

static const record_field template_fields[] = {
    FIELD(machine_template, labels, "metadata.labels"),
    FIELD(machine_template, annotations, "metadata.annotations"),
    NESTED(machine_template, spec, "spec", &machine_spec_record),
};
const record_type machine_template_record = RECORD_TYPE(machine_template, template_fields);

static const char *bare_version(const char *version)
{
    return version == NULL ? "" : version + (*version == 'v');
}

const char *machine_spec_difference(const machine_spec *a, const machine_spec *b)
{
    if (!g_str_equal(bare_version(a->version), bare_version(b->version)))
        return "spec.version";
    if (g_strcmp0(a->failure_domain, b->failure_domain) != 0)
        return "spec.failureDomain";
    if (!ref_equal(a->infrastructure, b->infrastructure))
        return "spec.infrastructureRef";
    if (!ref_equal(a->bootstrap, b->bootstrap))
        return "spec.bootstrap.configRef";
    if (g_strcmp0(a->data_secret_name, b->data_secret_name) != 0)
        return "spec.bootstrap.dataSecretName";
    return NULL;
}

void machine_spec_update_in_place(machine_spec *spec, const machine_spec *wanted)
{
    spec->min_ready = wanted->min_ready;
    spec->drain_timeout = wanted->drain_timeout;
    spec->volume_timeout = wanted->volume_timeout;
    spec->node_deletion_timeout = wanted->node_deletion_timeout;
    spec->readiness_gates = wanted->readiness_gates;
    spec->taints = wanted->taints;
}

const char *machine_unmet_gate(const machine *m)
{
    tree_each(gate, m->spec.readiness_gates) {
        const char *type = tree_string(gate, "conditionType");
        if (condition_status(&m->meta, type) != truth_of(!tree_is(gate, "polarity", "Negative")))
            return type;
    }
    return NULL;
}

const char *machine_hook(const machine *m, const char *prefix)
{
    tree_each_member(key, value, meta_annotations(&m->meta)) {
        if (g_str_has_prefix(key, prefix))
            return key;
    }
    return NULL;
}

static const record_field machine_fields[] = {
    NESTED(machine, spec, "spec", &machine_spec_record),
    FIELD(machine, phase, "status.phase"),
    FIELD(machine, observed_generation, "status.observedGeneration"),
    FIELD(machine, last_updated, "status.lastUpdated"),
    FIELD(machine, bootstrapped, "status.initialization.bootstrapDataSecretCreated"),
    FIELD(machine, provisioned, "status.initialization.infrastructureProvisioned"),
    FIELD(machine, node_name, "status.nodeRef.name"),
    FIELD(machine, node_info, "status.nodeInfo"),
    FIELD(machine, addresses, "status.addresses"),
    FIELD(machine, failure_domain, "status.failureDomain"),
    FIELD(machine, drain_started, "status.deletion.nodeDrainStartTime"),
    FIELD(machine, volume_wait_started, "status.deletion.waitForNodeVolumeDetachStartTime"),
    FIELD(machine, failure_reason, "status.deprecated.v1beta1.failureReason"),
    FIELD(machine, failure_message, "status.deprecated.v1beta1.failureMessage"),
};

static const record_field trait_fields[] = {
    TRAIT(machine_traits, ready),         TRAIT(machine_traits, available),
    TRAIT(machine_traits, up_to_date),    TRAIT(machine_traits, outdated),
    TRAIT(machine_traits, has_node),      TRAIT(machine_traits, node_ready),
    TRAIT(machine_traits, unhealthy),     TRAIT(machine_traits, marked),
    TRAIT(machine_traits, control_plane), TRAIT(machine_traits, failure_domain),
    TRAIT(machine_traits, check_exempt),  TRAIT(machine_traits, check_passed),
    TRAIT(machine_traits, check_failed),  TRAIT(machine_traits, remediation_requested),
    TRAIT(machine_traits, remediation),   TRAIT(machine_traits, remediated_externally),
    TRAIT(machine_traits, awaits_hook),   TRAIT(machine_traits, replace),
};

static void summarize(arena *memory G_GNUC_UNUSED, const void *record, void *traits)
{
    const machine *m = record;
    const object_meta *meta = &m->meta;
    condition check = condition_get(meta, CONDITIONS, "HealthCheckSucceeded");
    condition remediated = condition_get(meta, CONDITIONS, "OwnerRemediated");
    const char *step = meta->deleting ? condition_get(meta, CONDITIONS, "Deleting").reason : NULL;
    *(machine_traits *)traits = (machine_traits){
        .ready = condition_status(meta, "Ready") == TRUTH_TRUE,
        .available = condition_status(meta, "Available") == TRUTH_TRUE,
        .up_to_date = condition_status(meta, "UpToDate") == TRUTH_TRUE,
        .outdated = condition_status(meta, "UpToDate") == TRUTH_FALSE,
        .has_node = m->node_name != NULL,
        .node_ready = condition_status(meta, "NodeReady") == TRUTH_TRUE,
        .unhealthy = m->node_name == NULL || check.status == TRUTH_FALSE ||
                     condition_status(meta, "NodeHealthy") == TRUTH_FALSE,
        .marked = meta_annotation(meta, ANNOTATION_DELETE_MACHINE) != NULL,
        .replace = meta_annotation(meta, ANNOTATION_REPLACE) != NULL,
        .awaits_hook = g_strcmp0(step, REASON_PRE_DRAIN_HOOK) == 0 ||
                       g_strcmp0(step, REASON_PRE_TERMINATE_HOOK) == 0,
        .control_plane = meta_label(meta, LABEL_CONTROL_PLANE) != NULL,
        .failure_domain = m->failure_domain != NULL ? m->failure_domain : m->spec.failure_domain,
        .check_exempt = meta_annotation(meta, ANNOTATION_PAUSED) != NULL ||
                        meta_annotation(meta, ANNOTATION_SKIP_REMEDIATION) != NULL,
        .check_passed =
            check.status == TRUTH_TRUE && g_strcmp0(check.reason, REASON_WITHIN_TIMEOUT) != 0,
        .check_failed = check.status == TRUTH_FALSE,
        .remediation_requested = meta_annotation(meta, ANNOTATION_REMEDIATE_MACHINE) != NULL,
        .remediation = remediated.status == TRUTH_FALSE ? remediated.reason : NULL,
        .remediated_externally = condition_status(meta, "ExternallyRemediated") != TRUTH_ABSENT,
    };
}

const api_kind machine_kind = {
    CLUSTER_GROUP,
    "Machine",
    "machines",
    "v1beta2",
    {"ma"},
    .record = &(const record_type)RECORD_TYPE(machine, machine_fields),
    .traits = &(const record_type)RECORD_TYPE(machine_traits, trait_fields),
    .summarize = summarize,
};
