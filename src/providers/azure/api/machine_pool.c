#include "providers/azure/api/machine_pool.h"

#include <string.h>

#include "api/convert.h"
#include "api/names.h"

static const record_field pool_fields[] = {
    FIELD(azure_machine_pool, location, "spec.location"),
    NESTED(azure_machine_pool, template, "spec.template", &azure_template_record),
    FIELD(azure_machine_pool, orchestration, "spec.orchestrationMode"),
    FIELD(azure_machine_pool, fault_domains, "spec.platformFaultDomainCount"),
    FIELD(azure_machine_pool, zone_balance, "spec.zoneBalance"),
    FIELD(azure_machine_pool, tags, "spec.additionalTags"),
    NESTED(azure_machine_pool, identity, "spec", &azure_vm_identity_record),
    FIELD(azure_machine_pool, max_surge, "spec.strategy.rollingUpdate.maxSurge"),
    FIELD(azure_machine_pool, max_unavailable, "spec.strategy.rollingUpdate.maxUnavailable"),
    FIELD(azure_machine_pool, delete_policy, "spec.strategy.rollingUpdate.deletePolicy"),
    FIELD(azure_machine_pool, provider_id, "spec.providerID"),
    FIELD(azure_machine_pool, provider_ids, "spec.providerIDList"),
    FIELD(azure_machine_pool, ready, "status.ready"),
    COUNTER(azure_machine_pool, replicas, "status.replicas"),
    FIELD(azure_machine_pool, last_reconciled_replicas, "status.lastReconciledReplicas"),
    FIELD(azure_machine_pool, state, "status.provisioningState"),
    FIELD(azure_machine_pool, version, "status.version"),
    FIELD(azure_machine_pool, machine_kind, "status.infrastructureMachineKind"),
    FIELD(azure_machine_pool, image, "status.image"),
    FIELD(azure_machine_pool, instances, "status.instances"),
    FIELD(azure_machine_pool, failure_reason, "status.failureReason"),
    FIELD(azure_machine_pool, failure_message, "status.failureMessage"),
};

static const record_field instance_fields[] = {
    FIELD(azure_pool_instance, id, "instanceID"),
    FIELD(azure_pool_instance, name, "instanceName"),
    FIELD(azure_pool_instance, provider_id, "providerID"),
    FIELD(azure_pool_instance, state, "provisioningState"),
    FIELD(azure_pool_instance, version, "version"),
    FIELD(azure_pool_instance, latest_model, "latestModelApplied"),
};
const record_type azure_pool_instance_record = RECORD_TYPE(azure_pool_instance, instance_fields);

static const record_field indexed_fields[] = {
    INDEXED_FIELD(azure_pool_indexed_fields, placement),
    INDEXED_FIELD(azure_pool_indexed_fields, account),
    INDEXED_FIELD(azure_pool_indexed_fields, model),
    INDEXED_FIELD(azure_pool_indexed_fields, paused),
    INDEXED_FIELD(azure_pool_indexed_fields, drain_seconds),
};

/* Only v1alpha4 has nodeDrainTimeout, so it is among the fields that conversion has set
 * aside. */
static int drain_seconds_of(const object_meta *pool)
{
    json_auto_t *kept = convert_leftovers(pool->tree);
    const json_t *given = json_array_get(json_object_get(kept, "spec.nodeDrainTimeout"), 1);
    json_auto_t *seconds = json_is_string(given) ? duration_as_seconds.up(given, NULL) : NULL;
    return (int)json_integer_value(seconds);
}

static void summarize(G_GNUC_UNUSED arena *memory, const void *record, void *indexed)
{
    *(azure_pool_indexed_fields *)indexed = (azure_pool_indexed_fields){
        .placement = meta_annotation(record, ANNOTATION_AZURE_PLACEMENT),
        .account = meta_annotation(record, ANNOTATION_CLOUD_ACCOUNT),
        .model = meta_annotation(record, ANNOTATION_AZURE_MODEL),
        .paused = meta_annotation(record, ANNOTATION_PAUSED) != NULL,
        .drain_seconds = drain_seconds_of(record),
    };
}

const api_kind azure_machine_pool_kind = {
    INFRASTRUCTURE_GROUP,
    "AzureMachinePool",
    "azuremachinepools",
    "v1beta1",
    {"amp"},
    .record = &(const record_type)RECORD_TYPE(azure_machine_pool, pool_fields),
    .indexed = &(const record_type)RECORD_TYPE(azure_pool_indexed_fields, indexed_fields),
    .summarize = summarize,
};

bool azure_pool_is_flexible(const azure_machine_pool *pool)
{
    return g_strcmp0(pool->orchestration, "Flexible") == 0;
}

const char *azure_pool_set_name(arena *memory, const azure_machine_pool *pool)
{
    enum {
        LONGEST_WINDOWS_NAME = 9,
        WINDOWS_NAME_TAIL = 5,
    };
    if (is_imported(&pool->meta))
        return cloud_name_of(&pool->meta);
    const char *name = pool->meta.name;
    size_t length = strlen(name);
    if (!azure_is_windows(&pool->template) || length <= LONGEST_WINDOWS_NAME)
        return name;
    return arena_printf(memory, "win-%s", name + length - WINDOWS_NAME_TAIL);
}
