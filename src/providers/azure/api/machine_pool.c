#include "providers/azure/api/machine_pool.h"

#include <string.h>

#include "api/convert.h"
#include "api/names.h"
#include "schema/format.h"

static const record_field storage_fields[] = {
    FIELD(azure_storage, size_gb, "diskSizeGB"),
    FIELD(azure_storage, type, "managedDisk.storageAccountType"),
    FIELD(azure_storage, encryption_set, "managedDisk.diskEncryptionSet.id"),
    FIELD(azure_storage, guest_encryption, "managedDisk.securityProfile.securityEncryptionType"),
    FIELD(azure_storage, guest_encryption_set, "managedDisk.securityProfile.diskEncryptionSet.id"),
    FIELD(azure_storage, os_type, "osType"),
    FIELD(azure_storage, ephemeral, "diffDiskSettings.option"),
    FIELD(azure_storage, ephemeral_placement, "diffDiskSettings.placement"),
    FIELD(azure_storage, lun, "lun"),
};
const record_type azure_storage_record = RECORD_TYPE(azure_storage, storage_fields);

static const record_field disk_fields[] = {
    NESTED(azure_disk, storage, "", &azure_storage_record),
    FIELD(azure_disk, caching, "cachingType"),
    FIELD(azure_disk, name_suffix, "nameSuffix"),
};
const record_type azure_disk_record = RECORD_TYPE(azure_disk, disk_fields);

static const record_field interface_fields[] = {
    FIELD(azure_interface, subnet, "subnetName"),
    FIELD(azure_interface, addresses, "privateIPConfigs"),
    FIELD(azure_interface, accelerated, "acceleratedNetworking"),
};
const record_type azure_interface_record = RECORD_TYPE(azure_interface, interface_fields);

static const record_field extension_fields[] = {
    FIELD(azure_extension, name, "name"),
    FIELD(azure_extension, publisher, "publisher"),
    FIELD(azure_extension, version, "version"),
    FIELD(azure_extension, settings, "settings"),
    FIELD(azure_extension, protected_settings, "protectedSettings"),
};
const record_type azure_extension_record = RECORD_TYPE(azure_extension, extension_fields);

static const record_field image_fields[] = {
    FIELD(azure_image, gallery, "gallery"),
    FIELD(azure_image, name, "name"),
    FIELD(azure_image, subscription, "subscriptionID"),
    FIELD(azure_image, group, "resourceGroup"),
    FIELD(azure_image, publisher, "publisher"),
    FIELD(azure_image, offer, "offer"),
    FIELD(azure_image, sku, "sku"),
    FIELD(azure_image, version, "version"),
    FIELD(azure_image, has_plan, "thirdPartyImage"),
};
static const record_type image_record = RECORD_TYPE(azure_image, image_fields);

azure_image azure_image_read(const json_t *image)
{
    azure_image found = {.id = tree_string(image, "id")};
    const json_t *source = tree_get(image, "marketplace");
    source = source != NULL ? source : tree_get(image, "sharedGallery");
    source = source != NULL ? source : tree_get(image, "computeGallery");
    record_read(&image_record, source, &found);

    const json_t *plan = tree_get(source, "plan");
    if (plan != NULL) {
        found.publisher = tree_string(plan, "publisher");
        found.offer = tree_string(plan, "offer");
        found.sku = tree_string(plan, "sku");
    }
    if (found.gallery != NULL)
        found.has_plan = found.publisher != NULL && found.offer != NULL && found.sku != NULL;
    return found;
}

json_t *azure_image_tree(const azure_image *image)
{
    json_t *source = record_to_tree(&image_record, image);
    if (image->gallery != NULL)
        return json_pack("{so}", "computeGallery", source);
    tree_set(source, "thirdPartyImage", json_boolean(image->has_plan));
    return json_pack("{so}", "marketplace", source);
}

static const record_field template_fields[] = {
    FIELD(azure_template, size, "vmSize"),
    FIELD(azure_template, image, "image"),
    NESTED(azure_template, os_disk, "osDisk", &azure_disk_record),
    FIELD(azure_template, data_disks, "dataDisks"),
    FIELD(azure_template, interfaces, "networkInterfaces"),
    FIELD(azure_template, extensions, "vmExtensions"),
    NESTED(azure_template, only_interface, "", &azure_interface_record),
    FIELD(azure_template, ssh_key, "sshPublicKey"),
    FIELD(azure_template, termination_notice_minutes, "terminateNotificationTimeout"),
    FIELD(azure_template, spot, "spotVMOptions"),
    FIELD(azure_template, max_price, "spotVMOptions.maxPrice"),
    FIELD(azure_template, eviction_policy, "spotVMOptions.evictionPolicy"),
    FIELD(azure_template, boot_diagnostics, "diagnostics.boot.storageAccountType"),
    FIELD(azure_template, diagnostics_uri, "diagnostics.boot.userManaged.storageAccountURI"),
    FIELD(azure_template, disable_bootstrap_extension, "disableVMBootstrapExtension"),
    FIELD(azure_template, encryption_at_host, "securityProfile.encryptionAtHost"),
    FIELD(azure_template, secure_boot, "securityProfile.uefiSettings.secureBootEnabled"),
    FIELD(azure_template, vtpm, "securityProfile.uefiSettings.vTpmEnabled"),
    FIELD(azure_template, security_type, "securityProfile.securityType"),
    FIELD(azure_template, ultra_ssd, "additionalCapabilities.ultraSSDEnabled"),
};
static const record_type template_record = RECORD_TYPE(azure_template, template_fields);

static const record_field pool_fields[] = {
    FIELD(azure_machine_pool, location, "spec.location"),
    NESTED(azure_machine_pool, template, "spec.template", &template_record),
    FIELD(azure_machine_pool, orchestration, "spec.orchestrationMode"),
    FIELD(azure_machine_pool, fault_domains, "spec.platformFaultDomainCount"),
    FIELD(azure_machine_pool, zone_balance, "spec.zoneBalance"),
    FIELD(azure_machine_pool, tags, "spec.additionalTags"),
    FIELD(azure_machine_pool, identity, "spec.identity"),
    FIELD(azure_machine_pool, user_identities, "spec.userAssignedIdentities"),
    FIELD(azure_machine_pool, role_name, "spec.systemAssignedIdentityRole.name"),
    FIELD(azure_machine_pool, old_role_name, "spec.roleAssignmentName"),
    FIELD(azure_machine_pool, role_definition, "spec.systemAssignedIdentityRole.definitionID"),
    FIELD(azure_machine_pool, role_scope, "spec.systemAssignedIdentityRole.scope"),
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

bool azure_pool_is_windows(const azure_machine_pool *pool)
{
    return g_strcmp0(pool->template.os_disk.storage.os_type, "Windows") == 0;
}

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
    const char *name = pool->meta.name;
    size_t length = strlen(name);
    if (!azure_pool_is_windows(pool) || length <= LONGEST_WINDOWS_NAME)
        return name;
    return arena_printf(memory, "win-%s", name + length - WINDOWS_NAME_TAIL);
}

json_t *azure_pool_identities(arena *memory, const azure_machine_pool *pool)
{
    json_t *ids = arena_tree(memory, json_array());
    tree_each(identity, pool->user_identities) {
        const char *id = tree_string(identity, "providerID");
        if (id != NULL && g_str_has_prefix(id, "azure://"))
            id += strlen("azure://");
        json_array_append_new(ids, json_string(id));
    }
    return ids;
}

char *azure_decode_ssh_key(const char *encoded)
{
    gsize length = 0;
    g_autofree char *bytes = (char *)g_base64_decode(encoded, &length);
    g_autofree char *line = g_strstrip(g_strndup(length > 0 ? bytes : "", length));
    bool is_key = g_utf8_validate(line, -1, NULL) &&
                  pattern_matches("^(ssh|ecdsa)-[a-z0-9-]+ AAAA[A-Za-z0-9+/]+=*( .*)?$", line);
    return is_key ? g_steal_pointer(&line) : NULL;
}

json_t *azure_decimal(const json_t *quantity)
{
    if (!json_is_string(quantity))
        return json_is_number(quantity) ? json_real(json_number_value(quantity)) : NULL;
    char *unit = NULL;
    double number = g_ascii_strtod(json_string_value(quantity), &unit);
    if (g_str_equal(unit, "m") || g_str_equal(unit, "u"))
        return json_real(number / (*unit == 'm' ? 1e3 : 1e6));
    return *unit == '\0' && unit != json_string_value(quantity) ? json_real(number) : NULL;
}

json_t *azure_price(const json_t *quantity)
{
    json_auto_t *price = azure_decimal(quantity);
    return json_real_value(price) > 0 || json_real_value(price) == -1 ? json_incref(price) : NULL;
}
