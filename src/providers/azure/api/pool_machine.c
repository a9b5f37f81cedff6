#include "providers/azure/api/pool_machine.h"

#include "api/condition.h"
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

static const record_field indexed_fields[] = {
    INDEXED_FIELD(azure_pool_machine_indexed_fields, model),
    INDEXED_FIELD(azure_pool_machine_indexed_fields, ready),
    INDEXED_FIELD(azure_pool_machine_indexed_fields, failed),
    INDEXED_FIELD(azure_pool_machine_indexed_fields, gone),
    INDEXED_FIELD(azure_pool_machine_indexed_fields, marked),
    INDEXED_FIELD(azure_pool_machine_indexed_fields, steady),
    INDEXED_FIELD(azure_pool_machine_indexed_fields, version),
    INDEXED_FIELD(azure_pool_machine_indexed_fields, vm_id),
};

bool azure_pool_machine_is_steady(const azure_pool_machine *self)
{
    return g_strcmp0(self->state, "Succeeded") == 0 && !self->meta.deleting &&
           condition_get_status(&self->meta, CONDITION_RUNNING) == CONDITION_TRUE &&
           condition_get_status(&self->meta, CONDITION_BOOTSTRAPPED) != CONDITION_FALSE;
}

static void summarize(G_GNUC_UNUSED arena *memory, const void *record, void *indexed)
{
    const azure_pool_machine *self = record;
    *(azure_pool_machine_indexed_fields *)indexed = (azure_pool_machine_indexed_fields){
        .model = meta_annotation(&self->meta, ANNOTATION_AZURE_MODEL),
        .version = self->version,
        .vm_id = meta_annotation(&self->meta, ANNOTATION_AZURE_VM_ID),
        .steady = azure_pool_machine_is_steady(self),
        .ready = json_is_true(self->ready),
        .failed = self->failure_reason != NULL,
        .gone = g_strcmp0(self->failure_reason, FAILURE_INSTANCE_GONE) == 0,
        .marked = meta_annotation(&self->meta, ANNOTATION_DELETE_MACHINE) != NULL,
    };
}

const char *azure_pool_machine_pool(const azure_pool_machine *self)
{
    const char *owner = meta_owner(&self->meta, &azure_machine_pool_kind).name;
    return owner != NULL ? owner : meta_label(&self->meta, LABEL_AZURE_POOL);
}

static const char *pool_of(G_GNUC_UNUSED arena *memory, const void *record)
{
    return azure_pool_machine_pool(record);
}

const api_kind azure_pool_machine_kind = {
    INFRASTRUCTURE_GROUP,
    "AzureMachinePoolMachine",
    "azuremachinepoolmachines",
    "v1beta1",
    {"ampm"},
    .record = &(const record_type)RECORD_TYPE(azure_pool_machine, machine_fields),
    .indexed = &(const record_type)RECORD_TYPE(azure_pool_machine_indexed_fields, indexed_fields),
    .summarize = summarize,
    .lookup_key = pool_of,
};
