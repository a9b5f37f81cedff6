#include "providers/azure/client/agent_pool.h"

#include <math.h>
#include <string.h>

#include "base/patch.h"
#include "engine/permit.h"
#include "providers/azure/api/vm_template.h"
#include "providers/azure/client/difference.h"

static const record_field pool_fields[] = {
    FIELD(agent_pool, properties, ""),
    FIELD(agent_pool, state, "provisioningState"),
    FIELD(agent_pool, etag, "eTag"),
    FIELD(agent_pool, size, "vmSize"),
    FIELD(agent_pool, mode, "mode"),
    FIELD(agent_pool, power, "powerState.code"),
    FIELD(agent_pool, version, "orchestratorVersion"),
    FIELD(agent_pool, running_version, "currentOrchestratorVersion"),
    FIELD(agent_pool, image, "nodeImageVersion"),
    FIELD(agent_pool, count, "count"),
    FIELD(agent_pool, tags, "tags"),
    FIELD(agent_pool, max_surge, "upgradeSettings.maxSurge"),
    FIELD(agent_pool, max_unavailable, "upgradeSettings.maxUnavailable"),
};
static const record_type pool_record = RECORD_TYPE(agent_pool, pool_fields);

bool agent_pool_read(reconcile_context *ctx, const azure_target *target, bool closely,
                     agent_pool *pool)
{
    arena *memory = ctx_arena(ctx);
    *pool = (agent_pool){0};
    record_read(&pool_record, tree_get(azure_read_target(ctx, target, closely), "properties"),
                pool);
    if (pool->properties == NULL)
        return ctx_reads_complete(ctx);

    azure_call list = {
        .reading = READ_AKS_NODES,
        .path = azure_path(memory, arena_printf(memory, "%s/machines", target->id), AKS_API)};
    const json_t *machines = azure_query(ctx, target, list, azure_sweep_period(0, closely));
    json_auto_t *ids = json_object();
    tree_each_member(id, present, machines)
        json_object_set(ids, azure_provider_id(memory, id), present);
    if (machines != NULL)
        pool->provider_ids = arena_tree(memory, tree_sorted_keys(ids));
    return ctx_reads_complete(ctx);
}

const json_t *agent_pool_list(reconcile_context *ctx, const azure_target *target)
{
    g_autofree char *all = g_path_get_dirname(target->id);
    azure_call list = {.reading = READ_LIST, .path = azure_path(ctx_arena(ctx), all, AKS_API)};
    return azure_query(ctx, target, list, azure_sweep_period(0, true));
}

bool agent_pool_is_last_system_pool(reconcile_context *ctx, const azure_target *target,
                                    const agent_pool *pool)
{
    if (g_strcmp0(pool->mode, "System") != 0)
        return false;
    tree_each(other, agent_pool_list(ctx, target)) {
        if (tree_is(other, "properties.mode", "System") &&
            !tree_is(other, "name", target->at.name) &&
            !tree_is(other, "properties.provisioningState", "Deleting"))
            return false;
    }
    return ctx_reads_complete(ctx);
}

const char *aks_control_plane_version(reconcile_context *ctx, const azure_target *target)
{
    arena *memory = ctx_arena(ctx);
    const char *id =
        azure_resource_id(memory, target->at.subscription, target->at.group,
                          "Microsoft.ContainerService/managedClusters/%s", target->at.aks_cluster);
    azure_call get = {.path = azure_path(memory, id, AKS_API), .may_be_forbidden = true};
    return tree_string(azure_query(ctx, target, get, azure_sweep_period(0, false)),
                       "properties.currentKubernetesVersion");
}

/* Azure writes Tcp and Ip where the spec has TCP and IP. */
static void respell_sysctls(json_t *properties, bool for_azure)
{
    static const char *const spellings[][2] = {{"Ipv4TCP", "Ipv4Tcp"}, {"Ipv4IP", "Ipv4Ip"}};
    json_t *sysctls = tree_get(properties, "linuxOSConfig.sysctls");
    json_auto_t *given = tree_copy(sysctls);
    json_object_clear(sysctls);
    tree_each_member(key, value, given) {
        g_autoptr(GString) name = g_string_new(key);
        for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++)
            g_string_replace(name, spellings[i][!for_azure], spellings[i][for_azure], 1);
        json_object_set(sysctls, name->str, value);
    }
}

json_t *agent_pool_shape_of(const json_t *properties)
{
    aks_shape shape;
    record_read(&aks_shape_record, properties, &shape);
    json_auto_t *shared = record_to_tree(&aks_shape_record, &shape);
    json_t *fields = tree_copy(shared);
    respell_sysctls(fields, false);
    return fields;
}

/* What AKS takes only when it creates the pool. */
static json_t *fixed_properties(arena *memory, const agent_pool_desired_model *desired)
{
    json_t *properties = record_to_tree(&aks_shape_record, &desired->pool->shape);
    respell_sysctls(properties, true);
    tree_set_string(properties, "vmSize", desired->pool->size);
    tree_set_string(properties, "vnetSubnetID", desired->subnet_id);
    tree_set(properties, "spotMaxPrice", azure_price(desired->pool->max_price));
    patch_apply(properties, aks_patches_read(memory, desired->pool).fixed);
    return properties;
}

/* A cluster's pools are all in one network, and either all have a subnet for Pods or none has. */
static json_t *new_properties(arena *memory, const agent_pool_desired_model *desired)
{
    static const char *const shared[] = {"vnetSubnetID", "podSubnetID", "podIPAllocationMode"};
    json_t *properties = fixed_properties(memory, desired);
    tree_set_string(properties, "type", "VirtualMachineScaleSets");
    for (size_t i = 0; i < G_N_ELEMENTS(shared); i++) {
        if (tree_get(properties, shared[i]) == NULL)
            tree_set(properties, shared[i], tree_copy(tree_get(desired->system_pool, shared[i])));
    }
    return properties;
}

/* AKS leaves out what is false or the default, changes the case of IDs, and keeps prices to five
 * decimals. What the spec leaves out is AKS's choice. */
static bool fits(const json_t *wanted, const json_t *actual)
{
    bool all_fit =
        json_array_size(wanted) == 0 || json_array_size(wanted) == json_array_size(actual);
    tree_each(item, wanted) {
        bool is_listed = false;
        tree_each(other, actual)
            is_listed |= fits(item, other);
        all_fit &= is_listed;
    }
    tree_each_member(key, value, wanted)
        all_fit &= fits(value, json_object_get(actual, key));
    if (json_is_object(wanted) || json_is_array(wanted))
        return all_fit;
    if (actual == NULL)
        return json_is_false(wanted) || json_number_value(wanted) < 0 ||
               tree_is(wanted, "", "Regular");
    if (json_is_string(wanted))
        return g_ascii_strcasecmp(json_string_value(wanted),
                                  nonempty_or(json_string_value(actual), "")) == 0;
    if (json_is_number(wanted))
        return fabs(json_number_value(wanted) - json_number_value(actual)) < 1e-5;
    return tree_equal(wanted, actual);
}

json_t *agent_pool_misfits(arena *memory, const agent_pool *actual,
                           const agent_pool_desired_model *desired)
{
    json_t *misfits = arena_tree(memory, json_array());
    json_auto_t *wanted = fixed_properties(memory, desired);
    if (tree_get(wanted, "scaleSetPriority") == NULL)
        tree_set_string(wanted, "scaleSetPriority", "Regular");
    tree_each_member(key, value, wanted) {
        const json_t *found = tree_get(actual->properties, key);
        if (!fits(value, found))
            azure_add_change(misfits, key, found, value);
    }
    return misfits;
}

bool agent_pool_has(const agent_pool *actual, const json_t *patched)
{
    return fits(patched, actual->properties);
}

/* Sets each patched property that the pool lacks, with the rest of what the pool has there. */
static void add_patched(json_t *wanted, const agent_pool *actual, const json_t *patched)
{
    tree_each_member(key, value, patched) {
        json_t *found = json_object_get(actual->properties, key);
        if (fits(value, found) && actual->properties != NULL)
            continue;
        json_auto_t *patch = json_pack("{sO}", key, value);
        json_object_set_new(wanted, key, tree_copy(found));
        patch_apply(wanted, patch);
    }
}

static json_t *writable_properties(const agent_pool *actual)
{
    static const char *const read_only[] = {"provisioningState", "currentOrchestratorVersion",
                                            "nodeImageVersion", "eTag", "status"};
    json_t *properties = tree_copy(actual->properties);
    for (size_t i = 0; i < G_N_ELEMENTS(read_only); i++)
        json_object_del(properties, read_only[i]);
    return properties;
}

static json_t *labels_for(const azure_managed_pool *pool, const json_t *actual)
{
    json_t *labels = json_object();
    json_object_update(labels, pool->labels);
    tree_each_member(key, value, tree_get(actual, "nodeLabels")) {
        if (g_str_has_prefix(key, AKS_PREFIX))
            json_object_set(labels, key, value);
    }
    return labels;
}

/* A taint with no value may be spelt with or without its "=". */
static bool has_taint(const json_t *taints, const char *text)
{
    g_autoptr(GString) other = g_string_new(text);
    if (g_string_replace(other, "=:", ":", 1) == 0 && strchr(text, '=') == NULL)
        g_string_replace(other, ":", "=:", 1);
    return tree_contains(taints, text) || tree_contains(taints, other->str);
}

/* The taints that the pool has keep their order, so that a different order alone is never a
 * change. */
static json_t *taints_for(arena *memory, const azure_managed_pool *pool, const json_t *actual)
{
    const json_t *wanted = azure_managed_pool_taints(memory, pool);
    json_t *taints = json_array();
    tree_each(taint, tree_get(actual, "nodeTaints")) {
        const char *text = json_string_value(taint);
        if (text != NULL && (g_str_has_prefix(text, AKS_PREFIX) || has_taint(wanted, text)))
            json_array_append(taints, taint);
    }
    tree_each(taint, wanted) {
        if (!has_taint(taints, json_string_value(taint)))
            json_array_append(taints, taint);
    }
    return taints;
}

/* Labels and taints are sent even when empty, as leaving them out would not clear them. */
static json_t *changeable_properties(arena *memory, const agent_pool *actual,
                                     const agent_pool_desired_model *desired)
{
    const azure_managed_pool *pool = desired->pool;
    bool autoscales = pool->scaling != NULL;
    json_t *wanted = json_pack(
        "{ss si sb ss* ss* so so sO*}", "mode", pool->mode, "count", desired->count,
        "enableAutoScaling", autoscales, "orchestratorVersion", desired->version, "scaleDownMode",
        pool->scale_down_mode, "nodeLabels", labels_for(pool, actual->properties), "nodeTaints",
        taints_for(memory, pool, actual->properties), "tags", desired->tags);
    tree_set(wanted, "minCount", autoscales ? json_integer(pool->min_size.value) : json_null());
    tree_set(wanted, "maxCount", autoscales ? json_integer(pool->max_size.value) : json_null());
    aks_patches patches = aks_patches_read(memory, pool);
    add_patched(wanted, actual, patches.in_place);
    if (desired->replaces || actual->properties == NULL)
        add_patched(wanted, actual, patches.replacing);
    return arena_tree(memory, wanted);
}

/* Whether the pool has that value. AKS's replies leave out values that are empty or the default. */
static bool is_in_place(const json_t *wanted, const json_t *actual)
{
    if (actual != NULL)
        return tree_equal(wanted, actual);
    if (json_is_object(wanted) || json_is_array(wanted))
        return json_object_size(wanted) + json_array_size(wanted) == 0;
    return json_is_null(wanted) || json_is_false(wanted) || tree_int(wanted, "", 1) == 0 ||
           tree_is(wanted, "", "Delete");
}

json_t *agent_pool_changes(arena *memory, const agent_pool *actual,
                           const agent_pool_desired_model *desired)
{
    json_t *changes = arena_tree(memory, json_array());
    tree_each_member(key, value, changeable_properties(memory, actual, desired)) {
        const json_t *found = tree_get(actual->properties, key);
        if (!is_in_place(value, found))
            azure_add_change(changes, key, found, value);
    }
    return changes;
}

bool agent_pool_may_lose_nodes(const agent_pool *actual, const agent_pool_desired_model *desired)
{
    const azure_managed_pool *pool = desired->pool;
    int most = pool->scaling != NULL ? MIN(desired->count, pool->max_size.value) : desired->count;
    return actual->properties != NULL &&
           (most < actual->count || desired->version != NULL || desired->replaces ||
            g_strcmp0(actual->state, "Succeeded") != 0);
}

azure_write agent_pool_write(reconcile_context *ctx, const azure_target *target,
                             const agent_pool *actual, const agent_pool_desired_model *desired)
{
    arena *memory = ctx_arena(ctx);
    if (agent_pool_may_lose_nodes(actual, desired))
        ctx_require_permit(ctx, PERMIT_MANAGED_POOL);
    bool is_new = actual->properties == NULL;
    json_t *properties = is_new ? new_properties(memory, desired) : writable_properties(actual);
    g_autoptr(GString) changed = g_string_new(NULL);
    tree_each_member(key, value, changeable_properties(memory, actual, desired)) {
        if (!is_in_place(value, tree_get(actual->properties, key)))
            g_string_append_printf(changed, "%s%s", changed->len > 0 ? ", " : ": ", key);
        tree_set(properties, key, json_is_null(value) ? NULL : json_incref(value));
    }
    azure_call call = {.method = "PUT",
                       .path = azure_target_path(memory, target),
                       .body = arena_tree(memory, json_pack("{so}", "properties", properties)),
                       .if_match = actual->etag,
                       .only_if_absent = is_new};
    return azure_write_of(memory, is_new ? "CreateAgentPool" : "UpdateAgentPool",
                          arena_printf(memory, "%s%s", target->at.name, is_new ? "" : changed->str),
                          call);
}

azure_write agent_pool_retag(reconcile_context *ctx, const azure_target *target,
                             const agent_pool *actual, json_t *tags)
{
    arena *memory = ctx_arena(ctx);
    json_t *properties = writable_properties(actual);
    json_object_set(properties, "tags", tags);
    azure_call call = {.method = "PUT",
                       .path = azure_target_path(memory, target),
                       .body = arena_tree(memory, json_pack("{so}", "properties", properties)),
                       .if_match = actual->etag};
    return azure_write_of(memory, "UpdateAgentPool",
                          arena_printf(memory, "%s: tags", target->at.name), call);
}

const char *agent_pool_latest_image(reconcile_context *ctx, const azure_target *target)
{
    arena *memory = ctx_arena(ctx);
    azure_call get = {
        .path = azure_path(memory, arena_printf(memory, "%s/upgradeProfiles/default", target->id),
                           AKS_API),
        .may_be_forbidden = true};
    return tree_string(azure_query(ctx, target, get, azure_sweep_period(0, false)),
                       "properties.latestNodeImageVersion");
}

azure_write agent_pool_upgrade_image(reconcile_context *ctx, const azure_target *target)
{
    arena *memory = ctx_arena(ctx);
    ctx_require_permit(ctx, PERMIT_MANAGED_POOL);
    azure_call call = {
        .method = "POST",
        .path = azure_path(memory, arena_printf(memory, "%s/upgradeNodeImageVersion", target->id),
                           AKS_API)};
    return azure_write_of(memory, "UpgradeNodeImage", target->at.name, call);
}

azure_write agent_pool_delete(reconcile_context *ctx, const azure_target *target,
                              const agent_pool *actual)
{
    arena *memory = ctx_arena(ctx);
    tree_each(id, actual->provider_ids)
        ctx_require_permit(ctx, json_string_value(id));
    azure_call call = {.method = "DELETE", .path = azure_target_path(memory, target)};
    return azure_write_of(memory, "DeleteAgentPool", target->at.name, call);
}
