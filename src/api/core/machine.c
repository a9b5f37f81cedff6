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
        if (condition_get_status(&m->meta, type) !=
            condition_status_of(!tree_is(gate, "polarity", "Negative")))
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
    FIELD(machine, certificates_expire, "status.certificatesExpiryDate"),
    FIELD(machine, drain_started, "status.deletion.nodeDrainStartTime"),
    FIELD(machine, volume_wait_started, "status.deletion.waitForNodeVolumeDetachStartTime"),
    FIELD(machine, failure_reason, "status.deprecated.v1beta1.failureReason"),
    FIELD(machine, failure_message, "status.deprecated.v1beta1.failureMessage"),
};

static const record_field indexed_fields[] = {
    INDEXED_FIELD(machine_indexed_fields, ready),
    INDEXED_FIELD(machine_indexed_fields, available),
    INDEXED_FIELD(machine_indexed_fields, up_to_date),
    INDEXED_FIELD(machine_indexed_fields, outdated),
    INDEXED_FIELD(machine_indexed_fields, has_node),
    INDEXED_FIELD(machine_indexed_fields, node_ready),
    INDEXED_FIELD(machine_indexed_fields, unhealthy),
    INDEXED_FIELD(machine_indexed_fields, marked),
    INDEXED_FIELD(machine_indexed_fields, control_plane),
    INDEXED_FIELD(machine_indexed_fields, failure_domain),
    INDEXED_FIELD(machine_indexed_fields, check_exempt),
    INDEXED_FIELD(machine_indexed_fields, check_passed),
    INDEXED_FIELD(machine_indexed_fields, check_failed),
    INDEXED_FIELD(machine_indexed_fields, remediation_requested),
    INDEXED_FIELD(machine_indexed_fields, remediation),
    INDEXED_FIELD(machine_indexed_fields, remediated_externally),
    INDEXED_FIELD(machine_indexed_fields, awaits_hook),
    INDEXED_FIELD(machine_indexed_fields, replace),
    INDEXED_FIELD(machine_indexed_fields, urgent),
};

static void summarize(arena *memory G_GNUC_UNUSED, const void *record, void *indexed)
{
    const machine *m = record;
    const object_meta *meta = &m->meta;
    condition check = condition_get(meta, CONDITIONS, "HealthCheckSucceeded");
    condition remediated = condition_get(meta, CONDITIONS, "OwnerRemediated");
    const char *step = meta->deleting ? condition_get(meta, CONDITIONS, "Deleting").reason : NULL;
    const char *replace = meta_annotation(meta, ANNOTATION_REPLACE);
    bool is_available = condition_get_status(meta, "Available") == CONDITION_TRUE;
    *(machine_indexed_fields *)indexed = (machine_indexed_fields){
        .ready = condition_get_status(meta, "Ready") == CONDITION_TRUE,
        .available = is_available,
        .up_to_date = condition_get_status(meta, "UpToDate") == CONDITION_TRUE,
        /* The condition follows a pool's annotation a moment later. */
        .outdated = condition_get_status(meta, "UpToDate") == CONDITION_FALSE ||
                    meta_annotation(meta, ANNOTATION_OUTDATED) != NULL,
        .has_node = m->node_name != NULL,
        .node_ready = condition_get_status(meta, "NodeReady") == CONDITION_TRUE,
        .unhealthy = m->node_name == NULL || check.status == CONDITION_FALSE ||
                     condition_get_status(meta, "NodeHealthy") == CONDITION_FALSE,
        .marked = meta_annotation(meta, ANNOTATION_DELETE_MACHINE) != NULL,
        .replace =
            replace != NULL && (is_available || !g_str_equal(replace, REPLACE_WHEN_AVAILABLE)),
        .urgent = g_strcmp0(replace, REPLACE_NOW) == 0,
        .awaits_hook = g_strcmp0(step, REASON_PRE_DRAIN_HOOK) == 0 ||
                       g_strcmp0(step, REASON_PRE_TERMINATE_HOOK) == 0,
        .control_plane = meta_label(meta, LABEL_CONTROL_PLANE) != NULL,
        .failure_domain = m->failure_domain != NULL ? m->failure_domain : m->spec.failure_domain,
        .check_exempt = meta_annotation(meta, ANNOTATION_PAUSED) != NULL ||
                        meta_annotation(meta, ANNOTATION_SKIP_REMEDIATION) != NULL,
        .check_passed =
            check.status == CONDITION_TRUE && g_strcmp0(check.reason, REASON_WITHIN_TIMEOUT) != 0,
        .check_failed = check.status == CONDITION_FALSE,
        .remediation_requested = meta_annotation(meta, ANNOTATION_REMEDIATE_MACHINE) != NULL,
        .remediation = remediated.status == CONDITION_FALSE ? remediated.reason : NULL,
        .remediated_externally =
            condition_get_status(meta, "ExternallyRemediated") != CONDITION_ABSENT,
    };
}

/* The Cluster's name, for a Machine that no set or pool counts. */
static const char *ungrouped_key(arena *memory G_GNUC_UNUSED, const void *record)
{
    const object_meta *meta = record;
    bool is_grouped =
        meta_controller(meta).kind == &machine_set_kind || meta_label(meta, LABEL_POOL) != NULL;
    return !is_grouped || meta_label(meta, LABEL_CONTROL_PLANE) != NULL
               ? meta_label(meta, LABEL_CLUSTER)
               : NULL;
}

const api_kind machine_kind = {
    CLUSTER_GROUP,
    "Machine",
    "machines",
    "v1beta2",
    {"ma"},
    .record = &(const record_type)RECORD_TYPE(machine, machine_fields),
    .indexed = &(const record_type)RECORD_TYPE(machine_indexed_fields, indexed_fields),
    .summarize = summarize,
    .lookup_key = ungrouped_key,
};
