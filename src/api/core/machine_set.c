#include "api/core/machine_set.h"

#include "api/names.h"

static const record_field spec_fields[] = {
    FIELD(machine_set_spec, cluster_name, "clusterName"),
    FIELD(machine_set_spec, replicas, "replicas"),
    FIELD(machine_set_spec, selector, "selector"),
    NESTED(machine_set_spec, template, "template", &machine_template_record),
    FIELD(machine_set_spec, delete_order, "deletion.order"),
    FIELD(machine_set_spec, name_template, "machineNaming.template"),
};
const record_type machine_set_spec_record = RECORD_TYPE(machine_set_spec, spec_fields);

static const record_field set_fields[] = {
    NESTED(machine_set, spec, "spec", &machine_set_spec_record),
    NESTED(machine_set, status, "status", &group_status_record),
    FIELD(machine_set, selector_text, "status.selector"),
    COUNTER(machine_set, fully_labelled, "status.deprecated.v1beta1.fullyLabeledReplicas"),
};

static const record_field indexed_fields[] = {
    NESTED(machine_set_indexed_fields, template, "template", &machine_template_record),
    INDEXED_FIELD(machine_set_indexed_fields, deployment),
    INDEXED_FIELD(machine_set_indexed_fields, revision),
    INDEXED_FIELD(machine_set_indexed_fields, restarted),
    INDEXED_FIELD(machine_set_indexed_fields, paused),
};

static void summarize(arena *memory G_GNUC_UNUSED, const void *record, void *indexed)
{
    const machine_set *set = record;
    owner_ref owner = meta_controller(&set->meta);
    *(machine_set_indexed_fields *)indexed = (machine_set_indexed_fields){
        .template = set->spec.template,
        .deployment = owner.kind == &machine_deployment_kind ? owner.name : NULL,
        .revision = (int)meta_int_annotation(&set->meta, ANNOTATION_REVISION, 0),
        .restarted = instant_parse(meta_annotation(&set->meta, ANNOTATION_MADE_FOR_RESTART)),
        .paused = meta_annotation(&set->meta, ANNOTATION_PAUSED) != NULL,
    };
}

const api_kind machine_set_kind = {
    CLUSTER_GROUP,
    "MachineSet",
    "machinesets",
    "v1beta2",
    {"ms"},
    .record = &(const record_type)RECORD_TYPE(machine_set, set_fields),
    .indexed = &(const record_type)RECORD_TYPE(machine_set_indexed_fields, indexed_fields),
    .summarize = summarize,
};
