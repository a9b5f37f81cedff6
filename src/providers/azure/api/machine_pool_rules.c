#include "api/condition.h"
#include "api/core/policy.h"
#include "providers/azure/api/machine_pool.h"
#include "providers/azure/api/pool_machine.h"
#include "providers/azure/api/rules.h"
#include "schema/format.h"

#define TEMPLATE "spec.template"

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
    azure_check_template(r, TEMPLATE, &pool->template);
    azure_check_identity(r, "spec", &pool->identity);
    if (azure_pool_is_flexible(pool) && g_strcmp0(pool->identity.type, "SystemAssigned") == 0)
        review_reject(r, "spec.identity", "a Flexible set can only have UserAssigned identities");
    azure_check_tags(r, "spec.additionalTags");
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
