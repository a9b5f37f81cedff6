#include <string.h>

#include "api/condition.h"
#include "api/core/policy.h"
#include "providers/azure/api/machine_pool.h"
#include "providers/azure/api/pool_machine.h"
#include "providers/azure/api/rules.h"
#include "schema/format.h"

#define TEMPLATE "spec.template"

void azure_check_tags(const review *r)
{
    tree_each_member(key, value, tree_get(r->object, "spec.additionalTags")) {
        g_autoptr(GString) path = g_string_new("spec.additionalTags");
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

static void check_image(const review *r, const json_t *image)
{
    azure_image given = azure_image_read(image);
    if (image != NULL && json_object_size(image) != 1)
        review_reject(r, TEMPLATE ".image",
                      "must have exactly one of id, marketplace, sharedGallery and computeGallery");
    else if (given.id != NULL && *given.id != '/')
        review_reject(r, TEMPLATE ".image.id", "must be a resource ID, which starts with /");
    else if ((given.subscription == NULL) != (given.group == NULL))
        review_reject(r, TEMPLATE ".image.computeGallery",
                      "must have both subscriptionID and resourceGroup, or neither");
}

static void check_data_disks(const review *r, const json_t *disks)
{
    json_auto_t *taken = json_object();
    size_t index = 0;
    tree_each(entry, disks) {
        azure_disk disk;
        record_read(&azure_disk_record, entry, &disk);
        g_autofree char *path = g_strdup_printf(TEMPLATE ".dataDisks[%zu]", index++);
        g_autofree char *lun = g_strdup_printf("lun %d", disk.storage.lun.value);
        if (disk.name_suffix != NULL && json_object_get(taken, disk.name_suffix) != NULL)
            review_reject(r, path, "has the nameSuffix of an earlier disk");
        else if (disk.storage.lun.is_set && json_object_get(taken, lun) != NULL)
            review_reject(r, path, "has the lun of an earlier disk");
        json_object_set_new(taken, disk.name_suffix, json_true());
        if (disk.storage.lun.is_set)
            json_object_set_new(taken, lun, json_true());
    }
}

static void check_os_disk(const review *r, const azure_template *template)
{
    const azure_storage *disk = &template->os_disk.storage;
    if (disk->size_gb.is_set && (disk->size_gb.value < 1 || disk->size_gb.value > 2048))
        review_reject(r, TEMPLATE ".osDisk.diskSizeGB", "must be from 1 to 2048");
    if (g_strcmp0(disk->os_type, "Linux") != 0 && g_strcmp0(disk->os_type, "Windows") != 0)
        review_reject(r, TEMPLATE ".osDisk.osType", "must be Linux or Windows");
    if (disk->ephemeral != NULL && disk->encryption_set != NULL)
        review_reject(r, TEMPLATE ".osDisk.managedDisk.diskEncryptionSet",
                      "cannot be used with an ephemeral disk");
    if (disk->ephemeral != NULL && g_strcmp0(template->eviction_policy, "Deallocate") == 0)
        review_reject(r, TEMPLATE ".spotVMOptions.evictionPolicy",
                      "must be Delete with an ephemeral OS disk");
}

static void check_template(const review *r, const azure_template *template)
{
    check_image(r, template->image);
    check_os_disk(r, template);
    check_data_disks(r, template->data_disks);
    azure_check_price(r, TEMPLATE ".spotVMOptions.maxPrice");

    int notice = int_or(template->termination_notice_minutes, 5);
    if (notice < 5 || notice > 15)
        review_reject(r, TEMPLATE ".terminateNotificationTimeout", "must be from 5 to 15 minutes");
    if (is_nonempty(template->only_interface.subnet) && json_array_size(template->interfaces) > 0)
        review_reject(r, TEMPLATE ".subnetName", "cannot be used with networkInterfaces");
    if (is_nonempty(template->ssh_key)) {
        g_autofree char *key = azure_decode_ssh_key(template->ssh_key);
        if (key == NULL)
            review_reject(r, TEMPLATE ".sshPublicKey",
                          "must be one public key in base64, as from `base64 -w0 id_rsa.pub`");
    }
    if ((g_strcmp0(template->boot_diagnostics, "UserManaged") == 0) !=
        (template->diagnostics_uri != NULL))
        review_reject(r, TEMPLATE ".diagnostics.boot.userManaged",
                      "is needed when storageAccountType is UserManaged, and only then");
}

static void check_identity_ids(const review *r, const json_t *ids)
{
    size_t index = 0;
    tree_each(id, ids) {
        g_autofree char *path =
            g_strdup_printf("spec.userAssignedIdentities[%zu].providerID", index++);
        if (!g_str_has_prefix(json_string_value(id), "/subscriptions/"))
            review_reject(r, path, "must be a resource ID, which starts with /subscriptions/");
    }
}

static void check_identity(const review *r, const azure_machine_pool *pool)
{
    if ((g_strcmp0(pool->identity, "UserAssigned") == 0) !=
        (json_array_size(pool->user_identities) > 0))
        review_reject(r, "spec.userAssignedIdentities",
                      "is needed when identity is UserAssigned, and only then");
    if (azure_pool_is_flexible(pool) && g_strcmp0(pool->identity, "SystemAssigned") == 0)
        review_reject(r, "spec.identity", "a Flexible set can only have UserAssigned identities");
    bool has_role =
        pool->role_name || pool->old_role_name || pool->role_definition || pool->role_scope;
    if (has_role && g_strcmp0(pool->identity, "SystemAssigned") != 0)
        review_reject(
            r, pool->old_role_name ? "spec.roleAssignmentName" : "spec.systemAssignedIdentityRole",
            "needs identity: SystemAssigned");
    if (pool->role_name != NULL && !g_uuid_string_is_valid(pool->role_name))
        review_reject(r, "spec.systemAssignedIdentityRole.name", "must be a UUID");
    if (pool->old_role_name != NULL && !g_uuid_string_is_valid(pool->old_role_name))
        review_reject(r, "spec.roleAssignmentName", "must be a UUID");
}

static void check_limit(const review *r, const char *path)
{
    const json_t *limit = tree_get(r->object, path);
    if (json_is_string(limit) ? !pattern_matches("^\\d{1,4}%$", json_string_value(limit))
                              : json_integer_value(limit) < 0)
        review_reject(r, path, "must be 0 or more, or a percentage such as 25%%");
}

static void check_pool(const review *r)
{
    g_autoptr(arena) memory = arena_new();
    const azure_machine_pool *pool = object_decode(memory, &azure_machine_pool_kind, r->object);
    check_template(r, &pool->template);
    check_identity(r, pool);
    check_identity_ids(r, azure_pool_identities(memory, pool));
    azure_check_tags(r);
    check_limit(r, "spec.strategy.rollingUpdate.maxSurge");
    check_limit(r, "spec.strategy.rollingUpdate.maxUnavailable");
    if (tree_int(pool->max_surge, "", 1) == 0 && tree_int(pool->max_unavailable, "", 1) == 0)
        review_reject(r, "spec.strategy.rollingUpdate",
                      "maxSurge and maxUnavailable cannot both be 0");
}

static void refuse_change(const review *r, const char *path)
{
    review_reject(r, path, "Azure cannot change this in a scale set that exists; make a new pool");
}

/* A value that is absent on either side may be Azure's default, which only Azure knows. */
static void check_fixed(const review *r, const char *path, const json_t *before,
                        const json_t *after)
{
    if (before != NULL && after != NULL && !tree_equal(before, after))
        refuse_change(r, path);
}

static void check_fixed_properties(const review *r)
{
    static const char *const paths[] = {"spec.platformFaultDomainCount",
                                        TEMPLATE ".osDisk.managedDisk.storageAccountType",
                                        TEMPLATE ".spotVMOptions.evictionPolicy"};
    const char *spot = TEMPLATE ".spotVMOptions", *type = "managedDisk.storageAccountType";
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++)
        check_fixed(r, paths[i], tree_get(r->old, paths[i]), tree_get(r->object, paths[i]));
    if ((tree_get(r->old, spot) == NULL) != (tree_get(r->object, spot) == NULL))
        refuse_change(r, spot);
    size_t index = 0;
    tree_each(disk, tree_get(r->object, TEMPLATE ".dataDisks")) {
        g_autofree char *path = g_strdup_printf(TEMPLATE ".dataDisks[%zu].%s", index++, type);
        const json_t *before = tree_find(tree_get(r->old, TEMPLATE ".dataDisks"), "nameSuffix",
                                         tree_string(disk, "nameSuffix"));
        check_fixed(r, path, tree_get(before, type), tree_get(disk, type));
    }
}

static void check_pool_update(const review *r)
{
    /* While the old spec is not in place, the update may be taking a refused change back. */
    object_meta old = {.tree = (json_t *)r->old};
    if (tree_get(r->old, "spec.providerID") != NULL &&
        condition_get(&old, CONDITIONS_OLD_FORM, "ScaleSetModelUpdated").status != CONDITION_FALSE)
        check_fixed_properties(r);

    /* Azure cannot change a scale set's location, orchestration mode or operating system. */
    review_immutable(r, "spec.location");
    review_immutable(r, "spec.orchestrationMode");
    review_immutable(r, TEMPLATE ".osDisk.osType");
    review_immutable_once_set(r, "spec.roleAssignmentName");
    review_immutable_once_set(r, "spec.systemAssignedIdentityRole.name");
    review_immutable_once_set(r, TEMPLATE ".disableVMBootstrapExtension");
}

/* Long names of Windows pools are shortened in Azure, and can then be equal. */
static void survey(const review *pools, size_t count)
{
    g_autoptr(arena) memory = arena_new();
    json_auto_t *taken = json_object();
    for (const review *r = pools; r < pools + count; r++) {
        const azure_machine_pool *pool = object_decode(memory, &azure_machine_pool_kind, r->object);
        const char *name = pool->meta.name != NULL ? azure_pool_set_name(memory, pool) : NULL;
        const char *other = json_string_value(json_object_get(taken, nonempty_or(name, "")));
        if (other != NULL)
            review_warn(r, "metadata.name",
                        "its scale set is named %s, like that of %s; in one resource group, only "
                        "the first is made",
                        name, other);
        json_object_set_new(taken, name, json_string(pool->meta.name));
    }
}

static const pool_capabilities capabilities = {
    .replaces_marked = true,
    .revision_fields =
        (const char *const[]){TEMPLATE, "spec.identity", "spec.userAssignedIdentities",
                              "spec.platformFaultDomainCount", "spec.zoneBalance", NULL},
};

const kind_rules azure_machine_pool_rules = {
    &azure_machine_pool_kind,
    {{"v1alpha3"}, {"v1alpha4"}, {"v1beta1"}},
    .former_group = AZURE_FORMER_GROUP,
    .check = check_pool,
    .check_update = check_pool_update,
    .pool = &capabilities,
    .survey = survey,
};

static void check_machine_update(const review *r)
{
    review_immutable_once_set(r, "spec.providerID");
    review_immutable_once_set(r, "spec.instanceID");
}

const kind_rules azure_pool_machine_rules = {
    &azure_pool_machine_kind,
    {{"v1alpha4"}, {"v1beta1"}},
    .check_update = check_machine_update,
};
