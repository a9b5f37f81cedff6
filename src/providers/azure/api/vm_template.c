#include "providers/azure/api/vm_template.h"

#include <string.h>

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
const record_type azure_template_record = RECORD_TYPE(azure_template, template_fields);

bool azure_is_windows(const azure_template *template)
{
    return g_strcmp0(template->os_disk.storage.os_type, "Windows") == 0;
}

bool azure_wants_ultra_disk(const azure_template *template)
{
    tree_each(entry, template->data_disks) {
        azure_disk disk;
        record_read(&azure_disk_record, entry, &disk);
        if (g_strcmp0(disk.storage.type, "UltraSSD_LRS") == 0)
            return true;
    }
    return json_is_true(template->ultra_ssd);
}

static const record_field identity_fields[] = {
    FIELD(azure_vm_identity, type, "identity"),
    FIELD(azure_vm_identity, users, "userAssignedIdentities"),
    FIELD(azure_vm_identity, role_name, "systemAssignedIdentityRole.name"),
    FIELD(azure_vm_identity, old_role_name, "roleAssignmentName"),
    FIELD(azure_vm_identity, role_definition, "systemAssignedIdentityRole.definitionID"),
    FIELD(azure_vm_identity, role_scope, "systemAssignedIdentityRole.scope"),
};
const record_type azure_vm_identity_record = RECORD_TYPE(azure_vm_identity, identity_fields);

bool azure_has_identity(const azure_vm_identity *identity)
{
    return identity->type != NULL && !g_str_equal(identity->type, "None");
}

json_t *azure_user_identities(arena *memory, const azure_vm_identity *identity)
{
    json_t *ids = arena_tree(memory, json_array());
    tree_each(user, identity->users) {
        const char *id = tree_string(user, "providerID");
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

json_t *azure_price_text(const json_t *price)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    if (json_number_value(price) <= 0)
        return NULL;
    return json_string(g_ascii_formatd(text, sizeof text, "%.5f", json_number_value(price)));
}
