#include "api/core/machine_set.h"

#include "api/names.h"

static const record_field spec_fields[] = {
    FIELD(set_spec, cluster_name, "clusterName"),
    FIELD(set_spec, replicas, "replicas"),
    FIELD(set_spec, selector, "selector"),
    NESTED(set_spec, template, "template", &machine_template_record),
    FIELD(set_spec, delete_order, "deletion.order"),
    FIELD(set_spec, name_template, "machineNaming.template"),
};
const record_type set_spec_record = RECORD_TYPE(set_spec, spec_fields);

static const record_field set_fields[] = {
    NESTED(machine_set, spec, "spec", &set_spec_record),
    NESTED(machine_set, status, "status", &group_status_record),
    FIELD(machine_set, selector_text, "status.selector"),
    COUNTER(machine_set, fully_labelled, "status.deprecated.v1beta1.fullyLabeledReplicas"),
};

static const record_field trait_fields[] = {
    NESTED(set_traits, template, "template", &machine_template_record),
    TRAIT(set_traits, deployment),
    TRAIT(set_traits, revision),
    TRAIT(set_traits, restarted),
    TRAIT(set_traits, paused),
};

static void summarize(arena *memory G_GNUC_UNUSED, const void *record, void *traits)
{
    const machine_set *set = record;
    owner_ref owner = meta_controller(&set->meta);
    *(set_traits *)traits = (set_traits){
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
    .traits = &(const record_type)RECORD_TYPE(set_traits, trait_fields),
    .summarize = summarize,
};
