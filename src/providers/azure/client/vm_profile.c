#include "providers/azure/client/vm_profile.h"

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
    NESTED(azure_template, os_disk, "storageProfile.osDisk", &disk_record),
    FIELD(azure_template, eviction_policy, "evictionPolicy"),
    FIELD(azure_template, diagnostics_uri, "diagnosticsProfile.bootDiagnostics.storageUri"),
    FIELD(azure_template, encryption_at_host, "securityProfile.encryptionAtHost"),
    FIELD(azure_template, security_type, "securityProfile.securityType"),
    FIELD(azure_template, secure_boot, "securityProfile.uefiSettings.secureBootEnabled"),
    FIELD(azure_template, vtpm, "securityProfile.uefiSettings.vTpmEnabled"),
};
static const record_type plain_record = RECORD_TYPE(azure_template, plain_fields);

void vm_profile_read(const json_t *profile, azure_template *template)
{
    record_read(&plain_record, profile, template);
}

json_t *vm_image_reference(arena *memory, const azure_image *image)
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

static void add_storage(arena *memory, json_t *model, json_t *profile, const vm_profile *desired)
{
    const azure_template *template = desired->template;
    const azure_image *image = &desired->image;
    tree_set(profile, "storageProfile.imageReference", vm_image_reference(memory, image));
    if (image->has_plan)
        tree_set(model, "plan",
                 json_pack("{ss* ss* ss*}", "publisher", image->publisher, "product", image->offer,
                           "name", image->sku));
    tree_set_string(profile, "storageProfile.osDisk.createOption", "FromImage");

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
        json_array_append_new(tree_ensure_array(profile, "storageProfile.dataDisks"), made);
        if (template->ultra_ssd == NULL && g_strcmp0(disk.storage.type, "UltraSSD_LRS") == 0)
            tree_set(model, ULTRA_SSD, json_true());
    }
}

static void add_login(json_t *profile, const azure_template *template)
{
    tree_set_string(profile, "adminUsername", ADMIN);
    if (azure_is_windows(template)) {
        tree_set(profile, "windowsConfiguration.enableAutomaticUpdates", json_false());
        return;
    }
    const char *encoded = template->ssh_key;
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

static bool add_interface(arena *memory, json_t *all, const vm_profile *desired,
                          azure_interface wanted, GError **error)
{
    const azure_network *network = &desired->network;
    const azure_placement *at = &desired->target->at;
    size_t index = json_array_size(all);
    const char *name = nonempty_or(wanted.subnet, network->only_subnet);
    if (name == NULL)
        return fail(error, ERROR_INVALID,
                    "%s.networkInterfaces[%zu].subnetName is needed, as the cluster has "
                    "several subnets for nodes",
                    desired->template_path, index);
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

static bool add_network(arena *memory, json_t *profile, const vm_profile *desired, GError **error)
{
    const azure_template *template = desired->template;
    json_t *all = tree_ensure_array(profile, "networkProfile.networkInterfaceConfigurations");
    tree_each(entry, template->interfaces) {
        azure_interface wanted;
        record_read(&azure_interface_record, entry, &wanted);
        if (!add_interface(memory, all, desired, wanted, error))
            return false;
    }
    return json_array_size(all) > 0 ||
           add_interface(memory, all, desired, template->only_interface, error);
}

static void add_identity(arena *memory, json_t *model, const azure_vm_identity *identity)
{
    if (azure_has_identity(identity))
        tree_set_string(model, "identity.type", identity->type);
    tree_each(id, azure_user_identities(memory, identity)) {
        json_object_set_new(tree_ensure_object(model, "identity.userAssignedIdentities"),
                            json_string_value(id), json_object());
    }
}

static void add_lifecycle(json_t *profile, const azure_template *template)
{
    tree_set(profile, "diagnosticsProfile.bootDiagnostics.enabled",
             json_boolean(g_strcmp0(template->boot_diagnostics, "Disabled") != 0));
    if (template->spot == NULL)
        return;
    tree_set_string(profile, "priority", "Spot");
    tree_set(profile, "billingProfile.maxPrice", azure_price(template->max_price));
    if (template->os_disk.storage.ephemeral != NULL)
        tree_set_string(profile, "evictionPolicy", "Delete");
}

/* With this extension, an instance counts as provisioned only once its bootstrap data has
 * run. */
static json_t *bootstrap_extension(const azure_template *template)
{
    static const char on_linux[] = "for second in $(seq 300); do test -f "
                                   "/run/cluster-api/bootstrap-success.complete && exit 0;"
                                   " sleep 1; done; exit 1";
    static const char on_windows[] =
        "powershell.exe -Command \"foreach ($second in 1..300) { if (Test-Path "
        "'/run/cluster-api/bootstrap-success.complete') { exit 0 }; Start-Sleep 1 }; exit 1\"";
    bool is_windows = azure_is_windows(template);
    bool is_arm = g_regex_match_simple("^Standard_[A-Z]+\\d+[a-z]*p", template->size, 0, 0);
    json_auto_t *settings =
        json_pack("{ss}", "commandToExecute", is_windows ? on_windows : on_linux);
    azure_extension extension = {
        is_windows ? "CAPZ.Windows.Bootstrapping" : "CAPZ.Linux.Bootstrapping",
        "Microsoft.Azure.ContainerUpstream", is_arm && !is_windows ? "1.1" : "1.0",
        .protected_settings = settings};
    return record_to_tree(&extension_record, &extension);
}

json_t *vm_extensions(arena *memory, const azure_template *template, const azure_target *target)
{
    json_t *all = arena_tree(memory, json_array());
    tree_each(entry, template->extensions) {
        azure_extension extension;
        record_read(&azure_extension_record, entry, &extension);
        json_array_append_new(all, record_to_tree(&extension_record, &extension));
    }
    bool is_public = azure_cloud_named(target->at.environment) == azure_cloud_named(NULL);
    if (json_is_false(template->disable_bootstrap_extension) && is_public)
        json_array_append_new(all, bootstrap_extension(template));
    return all;
}

json_t *vm_profile_body(arena *memory, const vm_profile *desired, const char *profile_path,
                        GError **error)
{
    const azure_template *template = desired->template;
    json_t *model = arena_tree(memory, json_object());
    json_auto_t *profile = record_to_tree(&plain_record, template);
    tree_set_string(model, "location", desired->location);
    if (json_array_size(desired->zones) > 0)
        tree_set(model, "zones", tree_sorted_strings(desired->zones));
    add_identity(memory, model, desired->identity);
    tree_set(model, ULTRA_SSD, json_incref(template->ultra_ssd));
    add_storage(memory, model, profile, desired);
    add_login(tree_ensure_object(profile, "osProfile"), template);
    add_lifecycle(profile, template);
    if (!add_network(memory, profile, desired, error))
        return NULL;
    json_object_update(tree_ensure_object(model, profile_path), profile);
    return model;
}

void vm_correct_caching(json_t *os_disk)
{
    if (tree_get(os_disk, "diffDiskSettings") != NULL && tree_is(os_disk, "caching", "None"))
        tree_set_string(os_disk, "caching", "ReadOnly");
}

bool vm_profile_fits_size(const vm_profile *desired, const azure_size *size, GError **error)
{
    const azure_template *template = desired->template;
    bool has_ultra_disk =
        size->ultra_disk || (json_array_size(desired->zones) > 0 &&
                             tree_contains_all(size->ultra_disk_zones, desired->zones));
    g_autofree char *for_image = g_strdup_printf(
        "%s, which the default image needs; set %s.image",
        size->is_arm ? "an x64 processor" : "Hyper-V generation 1", desired->template_path);
    const char *lacks = NULL;
    if (size->cpus < 2 || size->memory_mib < 2048)
        lacks = "the 2 vCPUs and 2 GB of memory that a node needs";
    else if ((size->is_arm || size->needs_generation_2) && template->image == NULL)
        lacks = for_image;
    else if (!tree_contains_all(size->zones, desired->zones))
        lacks = "a place in each of its failureDomains";
    else if (template->os_disk.storage.ephemeral != NULL && !size->ephemeral_disk)
        lacks = "an ephemeral disk for osDisk.diffDiskSettings";
    else if (json_is_true(template->encryption_at_host) && !size->host_encryption)
        lacks = "securityProfile.encryptionAtHost";
    else if (azure_wants_ultra_disk(template) && !has_ultra_disk)
        lacks = "Ultra disks";
    return lacks == NULL || fail(error, ERROR_INVALID, "%s.vmSize: in %s, %s lacks %s",
                                 desired->template_path, desired->location, template->size, lacks);
}
