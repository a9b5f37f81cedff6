#include "api/azure/pool_machine.h"

#include "api/names.h"

static const record_field machine_fields[] = {
    FIELD(azure_pool_machine, provider_id, "spec.providerID"),
    FIELD(azure_pool_machine, instance_id, "spec.instanceID"),
    FIELD(azure_pool_machine, ready, "status.ready"),
    FIELD(azure_pool_machine, latest_model, "status.latestModelApplied"),
    FIELD(azure_pool_machine, instance_name, "status.instanceName"),
    FIELD(azure_pool_machine, state, "status.provisioningState"),
    FIELD(azure_pool_machine, version, "status.version"),
    FIELD(azure_pool_machine, node, "status.nodeRef"),
    FIELD(azure_pool_machine, failure_reason, "status.failureReason"),
    FIELD(azure_pool_machine, failure_message, "status.failureMessage"),
};

static const record_field trait_fields[] = {
    FIELD(azure_pool_machine_traits, model, "model"),
    FIELD(azure_pool_machine_traits, version, "version"),
    FIELD(azure_pool_machine_traits, ready, "ready"),
    FIELD(azure_pool_machine_traits, failed, "failed"),
    FIELD(azure_pool_machine_traits, gone, "gone"),
    FIELD(azure_pool_machine_traits, marked, "marked"),
};

static const record_field status_fields[] = {
    FIELD(azure_instance_status, id, "instanceID"),
    FIELD(azure_instance_status, name, "instanceName"),
    FIELD(azure_instance_status, provider_id, "providerID"),
    FIELD(azure_instance_status, state, "provisioningState"),
    FIELD(azure_instance_status, version, "version"),
    FIELD(azure_instance_status, latest_model, "latestModelApplied"),
};
const record_type azure_instance_status_record = RECORD_TYPE(azure_instance_status, status_fields);

static void summarize(G_GNUC_UNUSED arena *memory, const void *record, void *traits)
{
    const azure_pool_machine *self = record;
    *(azure_pool_machine_traits *)traits = (azure_pool_machine_traits){
        .model = meta_annotation(&self->meta, ANNOTATION_AZURE_MODEL),
        .version = self->version,
        .ready = json_is_true(self->ready),
        .failed = self->failure_reason != NULL,
        .gone = g_strcmp0(self->failure_reason, FAILURE_INSTANCE_GONE) == 0,
        .marked = meta_annotation(&self->meta, ANNOTATION_DELETE_MACHINE) != NULL,
    };
}

const api_kind azure_pool_machine_kind = {
    INFRASTRUCTURE_GROUP,
    "AzureMachinePoolMachine",
    "azuremachinepoolmachines",
    "v1beta1",
    {"ampm"},
    .record = &(const record_type)RECORD_TYPE(azure_pool_machine, machine_fields),
    .traits = &(const record_type)RECORD_TYPE(azure_pool_machine_traits, trait_fields),
    .summarize = summarize,
};
