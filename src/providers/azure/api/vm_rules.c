/* The checks that several Azure kinds share. */
#include <string.h>

#include "providers/azure/api/rules.h"

void azure_check_tags(const review *r, const char *tags_path)
{
    tree_each_member(key, value, tree_get(r->object, tags_path)) {
        g_autoptr(GString) path = g_string_new(tags_path);
        path_append_key(path, key);
        if (strpbrk(key, "<>%&\\?/") != NULL)
            review_reject(r, path->str, "Azure allows none of < > %% & \\ ? / in a tag's name");
        else if (g_ascii_strncasecmp(key, "drover-", strlen("drover-")) == 0)
            review_reject(r, path->str, "tags that start with drover- are drover's own");
    }
}

void azure_check_price(const review *r, const char *path)
{
    json_auto_t *price = azure_price(tree_get(r->object, path));
    if (price == NULL && tree_get(r->object, path) != NULL)
        review_reject(r, path, "must be dollars an hour, such as \"0.05\", or -1 for no limit");
}

/* A part of an object, with paths that start there. */
typedef struct {
    const review *r;
    arena *memory;
    const char *path;
} section;

static void reject(section in, const char *field, const char *why)
{
    review_reject(in.r, arena_printf(in.memory, "%s.%s", in.path, field), "%s", why);
}

static void check_image(section in, const json_t *image)
{
    azure_image given = azure_image_read(image);
    if (image != NULL && json_object_size(image) != 1)
        reject(in, "image",
               "must have exactly one of id, marketplace, sharedGallery and computeGallery");
    else if (given.id != NULL && *given.id != '/')
        reject(in, "image.id", "must be a resource ID, which starts with /");
    else if ((given.subscription == NULL) != (given.group == NULL))
        reject(in, "image.computeGallery",
               "must have both subscriptionID and resourceGroup, or neither");
}

static void check_data_disks(section in, const json_t *disks)
{
    json_auto_t *taken = json_object();
    size_t index = 0;
    tree_each(entry, disks) {
        azure_disk disk;
        record_read(&azure_disk_record, entry, &disk);
        const char *path = arena_printf(in.memory, "dataDisks[%zu]", index++);
        g_autofree char *lun = g_strdup_printf("lun %d", disk.storage.lun.value);
        if (disk.name_suffix != NULL && json_object_get(taken, disk.name_suffix) != NULL)
            reject(in, path, "has the nameSuffix of an earlier disk");
        else if (disk.storage.lun.is_set && json_object_get(taken, lun) != NULL)
            reject(in, path, "has the lun of an earlier disk");
        json_object_set_new(taken, disk.name_suffix, json_true());
        if (disk.storage.lun.is_set)
            json_object_set_new(taken, lun, json_true());
    }
}

static void check_os_disk(section in, const azure_template *template)
{
    const azure_storage *disk = &template->os_disk.storage;
    if (disk->size_gb.is_set && (disk->size_gb.value < 1 || disk->size_gb.value > 2048))
        reject(in, "osDisk.diskSizeGB", "must be from 1 to 2048");
    if (g_strcmp0(disk->os_type, "Linux") != 0 && g_strcmp0(disk->os_type, "Windows") != 0)
        reject(in, "osDisk.osType", "must be Linux or Windows");
    if (disk->ephemeral != NULL && disk->encryption_set != NULL)
        reject(in, "osDisk.managedDisk.diskEncryptionSet", "cannot be used with an ephemeral disk");
    if (disk->ephemeral != NULL && g_strcmp0(template->eviction_policy, "Deallocate") == 0)
        reject(in, "spotVMOptions.evictionPolicy", "must be Delete with an ephemeral OS disk");
}

void azure_check_template(const review *r, const char *path, const azure_template *template)
{
    g_autoptr(arena) memory = arena_new();
    section in = {.r = r, .memory = memory, .path = path};
    check_image(in, template->image);
    if (template->image == NULL && is_nonempty(template->security_type))
        review_warn(r, arena_printf(memory, "%s.securityProfile.securityType", path),
                    "needs an image of Hyper-V generation 2, which the default image is not");
    check_os_disk(in, template);
    check_data_disks(in, template->data_disks);
    azure_check_price(r, arena_printf(memory, "%s.spotVMOptions.maxPrice", path));

    int notice = int_or(template->termination_notice_minutes, 5);
    if (notice < 5 || notice > 15)
        reject(in, "terminateNotificationTimeout", "must be from 5 to 15 minutes");
    if (is_nonempty(template->only_interface.subnet) && json_array_size(template->interfaces) > 0)
        reject(in, "subnetName", "cannot be used with networkInterfaces");
    if (is_nonempty(template->ssh_key)) {
        g_autofree char *key = azure_decode_ssh_key(template->ssh_key);
        if (key == NULL)
            reject(in, "sshPublicKey",
                   "must be one public key in base64, as from `base64 -w0 id_rsa.pub`");
    }
    if ((g_strcmp0(template->boot_diagnostics, "UserManaged") == 0) !=
        (template->diagnostics_uri != NULL))
        reject(in, "diagnostics.boot.userManaged",
               "is needed when storageAccountType is UserManaged, and only then");
}

void azure_check_identity(const review *r, const char *path, const azure_vm_identity *identity)
{
    g_autoptr(arena) memory = arena_new();
    section in = {.r = r, .memory = memory, .path = path};
    if ((g_strcmp0(identity->type, "UserAssigned") == 0) != (json_array_size(identity->users) > 0))
        reject(in, "userAssignedIdentities",
               "is needed when identity is UserAssigned, and only then");
    bool has_role = identity->role_name || identity->old_role_name || identity->role_definition ||
                    identity->role_scope;
    if (has_role && g_strcmp0(identity->type, "SystemAssigned") != 0)
        reject(in, identity->old_role_name ? "roleAssignmentName" : "systemAssignedIdentityRole",
               "needs identity: SystemAssigned");
    if (identity->role_name != NULL && !g_uuid_string_is_valid(identity->role_name))
        reject(in, "systemAssignedIdentityRole.name", "must be a UUID");
    if (identity->old_role_name != NULL && !g_uuid_string_is_valid(identity->old_role_name))
        reject(in, "roleAssignmentName", "must be a UUID");
    size_t index = 0;
    tree_each(id, azure_user_identities(memory, identity)) {
        const char *field = arena_printf(memory, "userAssignedIdentities[%zu].providerID", index++);
        if (!g_str_has_prefix(json_string_value(id), "/subscriptions/"))
            reject(in, field, "must be a resource ID, which starts with /subscriptions/");
    }
}
