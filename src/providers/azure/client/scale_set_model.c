#include "providers/azure/client/scale_set_model.h"

#define ADMIN "capi"

static const record_field disk_fields[] = {
    NESTED(azure_disk, storage, "", &azure_storage_record),
    FIELD(azure_disk, caching, "caching"),
};
static const record_type disk_record = RECORD_TYPE(azure_disk, disk_fields);

static const record_field extension_fields[] = {
    FIELD(azure_extension, name, "name"),
    FIELD(azure_extension, name, "properties.type"),
    FIELD(azure_extension, publisher, "properties.publisher"),
    FIELD(azure_extension, version, "properties.typeHandlerVersion"),
    FIELD(azure_extension, settings, "properties.settings"),
    FIELD(azure_extension, protected_settings, "properties.protectedSettings"),
};
static const record_type extension_record = RECORD_TYPE(azure_extension, extension_fields);

/* The fields that are copied from the spec unchanged. */
static const record_field plain_fields[] = {
    FIELD(azure_machine_pool, location, "location"),
    FIELD(azure_machine_pool, template.size, "sku.name"),
    FIELD(azure_machine_pool, orchestration, "properties.orchestrationMode"),
    FIELD(azure_machine_pool, fault_domains, "properties.platformFaultDomainCount"),
    FIELD(azure_machine_pool, template.ultra_ssd, ULTRA_SSD),
    NESTED(azure_machine_pool, template.os_disk, PROFILE ".storageProfile.osDisk", &disk_record),
    FIELD(azure_machine_pool, template.eviction_policy, PROFILE ".evictionPolicy"),
    FIELD(azure_machine_pool, template.diagnostics_uri,
          PROFILE ".diagnosticsProfile.bootDiagnostics.storageUri"),
    FIELD(azure_machine_pool, template.encryption_at_host,
          PROFILE ".securityProfile.encryptionAtHost"),
    FIELD(azure_machine_pool, template.security_type, PROFILE ".securityProfile.securityType"),
    FIELD(azure_machine_pool, template.secure_boot,
          PROFILE ".securityProfile.uefiSettings.secureBootEnabled"),
    FIELD(azure_machine_pool, template.vtpm, PROFILE ".securityProfile.uefiSettings.vTpmEnabled"),
};
static const record_type plain_record = RECORD_TYPE(azure_machine_pool, plain_fields);

static void add_placement(json_t *model, const scale_set_desired_model *desired)
{
    json_auto_t *zones = json_object();
    tree_each(zone, desired->zones)
        json_object_set(zones, json_string_value(zone), zone);
    if (json_object_size(zones) > 0)
        tree_set(model, "zones", tree_sorted_keys(zones));
    if (json_object_size(zones) > 1)
        tree_set(model, "properties.zoneBalance", tree_copy(desired->pool->zone_balance));

    tree_set_string(model, "sku.tier", "Standard");
    tree_set(model, "properties.singlePlacementGroup", json_false());
    if (azure_pool_is_flexible(desired->pool)) {
        tree_set_string(model, PROFILE ".networkProfile.networkApiVersion", "2020-11-01");
        tree_set(model, "properties.platformFaultDomainCount",
                 json_integer(int_or(desired->pool->fault_domains, 1)));
    } else {
        tree_set(model, "properties.overprovision", json_false());
        tree_set_string(model, "properties.upgradePolicy.mode", "Manual");
    }
}

static json_t *image_reference(arena *memory, const azure_image *image)
{
    if (image->id != NULL)
        return json_pack("{ss}", "id", image->id);
    if (image->gallery == NULL)
        return json_pack("{ss* ss* ss* ss*}", "publisher", image->publisher, "offer", image->offer,
                         "sku", image->sku, "version", image->version);
    if (image->subscription == NULL)
        return json_pack("{so}", "communityGalleryImageId",
                         json_sprintf("/CommunityGalleries/%s/Images/%s/Versions/%s",
                                      image->gallery, image->name, image->version));
    return json_pack("{ss}", "id",
                     azure_resource_id(memory, image->subscription, image->group,
                                       "Microsoft.Compute/galleries/%s/images/%s/versions/%s",
                                       image->gallery, image->name, image->version));
}

static int free_lun(const json_t *disks, int from)
{
    tree_each(entry, disks) {
        azure_disk disk;
        record_read(&azure_disk_record, entry, &disk);
        if (int_or(disk.storage.lun, -1) == from)
            return free_lun(disks, from + 1);
    }
    return from;
}

static void add_storage(arena *memory, json_t *model, const scale_set_desired_model *desired)
{
    const azure_template *template = &desired->pool->template;
    const azure_image *image = &desired->image;
    tree_set(model, IMAGE, image_reference(memory, image));
    if (image->has_plan)
        tree_set(model, "plan",
                 json_pack("{ss* ss* ss*}", "publisher", image->publisher, "product", image->offer,
                           "name", image->sku));
    tree_set_string(model, PROFILE ".storageProfile.osDisk.createOption", "FromImage");

    int last_lun = -1;
    tree_each(entry, template->data_disks) {
        azure_disk disk;
        record_read(&azure_disk_record, entry, &disk);
        if (!disk.storage.lun.is_set) {
            last_lun = free_lun(template->data_disks, last_lun + 1);
            disk.storage.lun = some_int(last_lun);
        }
        json_t *made = record_to_tree(&disk_record, &disk);
        tree_set_string(made, "createOption", "Empty");
        tree_set(made, "name", json_sprintf("%s_%s", desired->target->at.name, disk.name_suffix));
        json_array_append_new(tree_ensure_array(model, DATA_DISKS), made);
        if (template->ultra_ssd == NULL && g_strcmp0(disk.storage.type, "UltraSSD_LRS") == 0)
            tree_set(model, ULTRA_SSD, json_true());
    }
}

static void add_login(json_t *model, const scale_set_desired_model *desired)
{
    json_t *profile = tree_ensure_object(model, OS_PROFILE);
    tree_set_string(profile, "computerNamePrefix", desired->target->at.name);
    tree_set_string(profile, "adminUsername", ADMIN);
    if (azure_pool_is_windows(desired->pool)) {
        tree_set(profile, "windowsConfiguration.enableAutomaticUpdates", json_false());
        return;
    }
    const char *encoded = desired->pool->template.ssh_key;
    g_autofree char *key = encoded != NULL ? azure_decode_ssh_key(encoded) : NULL;
    tree_set(profile, "linuxConfiguration",
             json_pack("{sb s{s[{ss ss*}]}}", "disablePasswordAuthentication", true, "ssh",
                       "publicKeys", "path", "/home/" ADMIN "/.ssh/authorized_keys", "keyData",
                       key));
}

static json_t *address(json_t *name, const char *version, const char *subnet, bool primary)
{
    return json_pack("{so s{sb ss s{ss}}}", "name", name, "properties", "primary", primary,
                     "privateIPAddressVersion", version, "subnet", "id", subnet);
}

static bool add_interface(arena *memory, json_t *all, const scale_set_desired_model *desired,
                          azure_interface wanted, GError **error)
{
    const azure_network *network = &desired->network;
    const azure_placement *at = &desired->target->at;
    size_t index = json_array_size(all);
    const char *name = nonempty_or(wanted.subnet, network->only_subnet);
    if (name == NULL)
        return fail(error, ERROR_INVALID,
                    "spec.template.networkInterfaces[%zu].subnetName is needed, as the cluster has "
                    "several subnets for nodes",
                    index);
    const char *subnet = azure_subnet_id(memory, desired->target, network, name);
    json_t *addresses = json_array();
    for (int i = 0; i < MAX(wanted.addresses, 1); i++)
        json_array_append_new(addresses,
                              address(json_sprintf("ipConfig%d", i), "IPv4", subnet, i == 0));
    if (network->has_ipv6)
        json_array_append_new(addresses, address(json_string("ipConfigv6"), "IPv6", subnet, false));
    if (index == 0 && network->balancer != NULL) {
        const char *pool =
            azure_resource_id(memory, at->subscription, at->group,
                              "Microsoft.Network/loadBalancers/%s/backendAddressPools/%s",
                              network->balancer, network->backend_pool);
        tree_set(json_array_get(addresses, 0), "properties.loadBalancerBackendAddressPools",
                 json_pack("[{ss}]", "id", pool));
    }
    bool accelerated =
        wanted.accelerated ? json_is_true(wanted.accelerated) : desired->size_is_accelerated;
    json_array_append_new(
        all, json_pack("{so s{sb sb sb so}}", "name", json_sprintf("%s-nic-%zu", at->name, index),
                       "properties", "primary", index == 0, "enableIPForwarding", true,
                       "enableAcceleratedNetworking", accelerated, "ipConfigurations", addresses));
    return true;
}

static bool add_network(arena *memory, json_t *model, const scale_set_desired_model *desired,
                        GError **error)
{
    const azure_template *template = &desired->pool->template;
    json_t *all = tree_ensure_array(model, INTERFACES);
    tree_each(entry, template->interfaces) {
        azure_interface wanted;
        record_read(&azure_interface_record, entry, &wanted);
        if (!add_interface(memory, all, desired, wanted, error))
            return false;
    }
    return json_array_size(all) > 0 ||
           add_interface(memory, all, desired, template->only_interface, error);
}

static void add_identity(arena *memory, json_t *model, const azure_machine_pool *pool)
{
    if (pool->identity != NULL && !g_str_equal(pool->identity, "None"))
        tree_set_string(model, "identity.type", pool->identity);
    tree_each(id, azure_pool_identities(memory, pool)) {
        json_object_set_new(tree_ensure_object(model, "identity.userAssignedIdentities"),
                            json_string_value(id), json_object());
    }
}

static void add_lifecycle(json_t *model, const azure_template *template)
{
    json_t *profile = tree_get(model, PROFILE);
    tree_set(profile, "diagnosticsProfile.bootDiagnostics.enabled",
             json_boolean(g_strcmp0(template->boot_diagnostics, "Disabled") != 0));
    if (template->termination_notice_minutes.is_set)
        tree_set(profile, "scheduledEventsProfile.terminateNotificationProfile",
                 json_pack("{sb so}", "enable", true, "notBeforeTimeout",
                           json_sprintf("PT%dM", template->termination_notice_minutes.value)));
    if (template->spot == NULL)
        return;
    tree_set_string(profile, "priority", "Spot");
    tree_set(profile, "billingProfile.maxPrice", azure_price(template->max_price));
    if (template->os_disk.storage.ephemeral != NULL)
        tree_set_string(profile, "evictionPolicy", "Delete");
}

/* With this extension, an instance counts as provisioned only once its bootstrap data has
 * run. */
static json_t *bootstrap_extension(const azure_machine_pool *pool)
{
    static const char on_linux[] = "for second in $(seq 300); do test -f "
                                   "/run/cluster-api/bootstrap-success.complete && exit 0;"
                                   " sleep 1; done; exit 1";
    static const char on_windows[] =
        "powershell.exe -Command \"foreach ($second in 1..300) { if (Test-Path "
        "'/run/cluster-api/bootstrap-success.complete') { exit 0 }; Start-Sleep 1 }; exit 1\"";
    bool is_windows = azure_pool_is_windows(pool);
    bool is_arm = g_regex_match_simple("^Standard_[A-Z]+\\d+[a-z]*p", pool->template.size, 0, 0);
    json_auto_t *settings =
        json_pack("{ss}", "commandToExecute", is_windows ? on_windows : on_linux);
    azure_extension extension = {
        is_windows ? "CAPZ.Windows.Bootstrapping" : "CAPZ.Linux.Bootstrapping",
        "Microsoft.Azure.ContainerUpstream", is_arm && !is_windows ? "1.1" : "1.0",
        .protected_settings = settings};
    return record_to_tree(&extension_record, &extension);
}

static void add_extensions(json_t *model, const scale_set_desired_model *desired)
{
    const azure_template *template = &desired->pool->template;
    tree_each(entry, template->extensions) {
        azure_extension extension;
        record_read(&azure_extension_record, entry, &extension);
        json_array_append_new(tree_ensure_array(model, EXTENSIONS),
                              record_to_tree(&extension_record, &extension));
    }
    bool is_public = azure_cloud_named(desired->target->at.environment) == azure_cloud_named(NULL);
    if (json_is_false(template->disable_bootstrap_extension) && is_public)
        json_array_append_new(tree_ensure_array(model, EXTENSIONS),
                              bootstrap_extension(desired->pool));
}

json_t *scale_set_model(arena *memory, const scale_set_desired_model *desired, GError **error)
{
    json_t *model = arena_tree(memory, record_to_tree(&plain_record, desired->pool));
    add_placement(model, desired);
    add_storage(memory, model, desired);
    add_login(model, desired);
    add_identity(memory, model, desired->pool);
    add_lifecycle(model, &desired->pool->template);
    add_extensions(model, desired);
    return add_network(memory, model, desired, error) ? model : NULL;
}

static bool has_all(const json_t *list, const json_t *wanted)
{
    tree_each(item, wanted) {
        if (!tree_contains(list, json_string_value(item)))
            return false;
    }
    return true;
}

bool scale_set_loses_zone(const scale_set *set, const json_t *model)
{
    return !has_all(tree_get(model, "zones"), set->zones);
}

void scale_set_compare(const scale_set *set, const json_t *model, json_t *changes)
{
    g_autofree char *actual = azure_image_key(set->image);
    g_autofree char *wanted = azure_image_key(tree_get(model, IMAGE));
    const json_t *zones = tree_get(model, "zones");
    json_auto_t *images = json_pack("[ss]", actual, wanted);
    if (!g_str_equal(actual, wanted))
        azure_add_change(changes, "image", json_array_get(images, 0), json_array_get(images, 1));
    if (g_ascii_strcasecmp(nonempty_or(set->size, ""), tree_string(model, "sku.name")) != 0)
        azure_add_change(changes, "vmSize", tree_get(set->resource, "sku.name"),
                         tree_get(model, "sku.name"));
    if (!has_all(set->zones, zones) || !has_all(zones, set->zones))
        azure_add_change(changes, "zones", set->zones, zones);
}

static bool wants_ultra_disk(const azure_template *template)
{
    tree_each(entry, template->data_disks) {
        azure_disk disk;
        record_read(&azure_disk_record, entry, &disk);
        if (g_strcmp0(disk.storage.type, "UltraSSD_LRS") == 0)
            return true;
    }
    return json_is_true(template->ultra_ssd);
}

bool scale_set_fits_size(const scale_set_desired_model *desired, const azure_size *size,
                         GError **error)
{
    const azure_template *template = &desired->pool->template;
    bool has_ultra_disk = size->ultra_disk || (json_array_size(desired->zones) > 0 &&
                                               has_all(size->ultra_disk_zones, desired->zones));
    const char *lacks = NULL;
    if (size->cpus < 2 || size->memory_mib < 2048)
        lacks = "the 2 vCPUs and 2 GB of memory that a node needs";
    else if (size->is_arm && template->image == NULL)
        lacks = "an x64 processor, which the default image needs; set spec.template.image";
    else if (!has_all(size->zones, desired->zones))
        lacks = "a place in each of the MachinePool's failureDomains";
    else if (template->os_disk.storage.ephemeral != NULL && !size->ephemeral_disk)
        lacks = "an ephemeral disk for osDisk.diffDiskSettings";
    else if (json_is_true(template->encryption_at_host) && !size->host_encryption)
        lacks = "securityProfile.encryptionAtHost";
    else if (wants_ultra_disk(template) && !has_ultra_disk)
        lacks = "Ultra disks";
    return lacks == NULL || fail(error, ERROR_INVALID, "spec.template.vmSize: in %s, %s lacks %s",
                                 desired->pool->location, template->size, lacks);
}
