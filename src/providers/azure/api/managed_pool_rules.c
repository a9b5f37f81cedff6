#include <string.h>

#include "api/core/kinds.h"
#include "api/core/policy.h"
#include "api/names.h"
#include "providers/azure/api/agent_pool_patches.h"
#include "providers/azure/api/rules.h"
#include "schema/format.h"

#define KUBELET "spec.kubeletConfig"
#define PORT_RANGE "spec.linuxOSConfig.sysctls.netIpv4IPLocalPortRange"

enum {
    LARGEST_POOL = 1000,
    LONGEST_WINDOWS_NAME = 6,
};

static bool is_system(const json_t *object)
{
    return tree_is(object, "spec.mode", "System");
}

static void fill_defaults(const review *r)
{
    const char *name = tree_string(r->object, "metadata.name");
    if (name != NULL)
        review_default(r, "spec.name", json_string(name));
    if (tree_string(r->object, "spec.mode") != NULL)
        meta_set_label(&(object_meta){r->object}, LABEL_AGENT_POOL_MODE,
                       tree_string(r->object, "spec.mode"));
}

static void check_name_and_mode(const review *r, const azure_managed_pool *pool)
{
    bool is_windows = g_strcmp0(pool->shape.os_type, "Windows") == 0;
    bool is_spot = g_strcmp0(pool->shape.priority, "Spot") == 0;
    if (pool->name != NULL && !pattern_matches("^[a-z][a-z0-9]{0,11}$", pool->name))
        review_reject(r,
                      g_strcmp0(pool->name, pool->meta.name) == 0 ? "metadata.name" : "spec.name",
                      "an AKS pool's name (spec.name, or else metadata.name) is 1 to 12 lower-case "
                      "letters and digits, and starts with a letter");
    else if (pool->name != NULL && is_windows && strlen(pool->name) > LONGEST_WINDOWS_NAME)
        review_reject(r, "spec.name", "a Windows pool's name has at most 6 characters");
    if (is_system(r->object) && is_windows)
        review_reject(r, "spec.osType", "a System pool must be Linux");
    if (is_system(r->object) && is_spot)
        review_reject(r, "spec.scaleSetPriority", "a System pool cannot be Spot");
    if (pool->max_price != NULL && !is_spot)
        review_reject(r, "spec.spotMaxPrice", "needs scaleSetPriority: Spot");
}

static void check_scaling(const review *r, const azure_managed_pool *pool)
{
    int least = is_system(r->object);
    if (pool->scaling == NULL)
        return;
    if (!pool->min_size.is_set || !pool->max_size.is_set)
        review_reject(r, "spec.scaling", "needs both minSize and maxSize");
    else if (pool->min_size.value < least)
        review_reject(r, "spec.scaling.minSize", "must be %d or more", least);
    else if (pool->max_size.value < pool->min_size.value || pool->max_size.value > LARGEST_POOL)
        review_reject(r, "spec.scaling.maxSize", "must be from minSize to %d", LARGEST_POOL);
}

static void check_shape(const review *r, const aks_shape *shape)
{
    if (shape->disk_gb < 0 || shape->disk_gb > 2048)
        review_reject(r, "spec.osDiskSizeGB", "must be from 1 to 2048, or 0 to let AKS choose");
    if (shape->max_pods != 0 && (shape->max_pods < 10 || shape->max_pods > 250))
        review_reject(r, "spec.maxPods", "must be from 10 to 250");
    if (shape->public_ip_prefix != NULL && !json_is_true(shape->public_ip))
        review_reject(r, "spec.nodePublicIPPrefixID", "needs enableNodePublicIP: true");
}

static void check_kubelet(const review *r, const json_t *kubelet)
{
    const char *period = tree_string(kubelet, "cpuCfsQuotaPeriod");
    if (period != NULL && !pattern_matches("^[0-9.]+ms$", period))
        review_reject(r, KUBELET ".cpuCfsQuotaPeriod", "must be in milliseconds, such as 100ms");
    if (tree_int(kubelet, "imageGcLowThreshold", 0) >
        tree_int(kubelet, "imageGcHighThreshold", 100))
        review_reject(r, KUBELET ".imageGcLowThreshold", "cannot exceed imageGcHighThreshold");
    tree_each(name, tree_get(kubelet, "allowedUnsafeSysctls")) {
        if (!pattern_matches("^(kernel\\.(shm.+|msg.+|sem)|fs\\.mqueue\\..+|net\\..+)$",
                             json_string_value(name)))
            review_reject(
                r, KUBELET ".allowedUnsafeSysctls",
                "AKS allows only kernel.shm*, kernel.msg*, kernel.sem, fs.mqueue.* and net.*");
    }
}

static bool is_port_range(const char *text)
{
    char *rest = NULL;
    guint64 first = g_ascii_strtoull(text, &rest, 10), last = g_ascii_strtoull(rest, NULL, 10);
    return pattern_matches("^\\d+ \\d+$", text) && first >= 1024 && first <= 60999 &&
           last >= 32768 && last <= 65000 && first <= last;
}

static void check_linux(const review *r, const aks_shape *shape)
{
    if (tree_get(shape->linux_config, "swapFileSizeMB") != NULL &&
        !json_is_false(tree_get(shape->kubelet_config, "failSwapOn")))
        review_reject(r, "spec.linuxOSConfig.swapFileSizeMB",
                      "needs kubeletConfig.failSwapOn: false");
    const char *ports = tree_string(r->object, PORT_RANGE);
    if (ports != NULL && !is_port_range(ports))
        review_reject(r, PORT_RANGE,
                      "must be \"FIRST LAST\" in order, with the first from 1024 to "
                      "60999 and the last from 32768 to 65000");
}

static void check(const review *r)
{
    g_autoptr(arena) memory = arena_new();
    const azure_managed_pool *pool = object_decode(memory, &azure_managed_pool_kind, r->object);
    check_name_and_mode(r, pool);
    check_scaling(r, pool);
    check_shape(r, &pool->shape);
    check_kubelet(r, pool->shape.kubelet_config);
    check_linux(r, &pool->shape);
    azure_check_tags(r, "spec.additionalTags");
    azure_check_price(r, "spec.spotMaxPrice");
    tree_each_member(key, value, pool->labels) {
        if (g_str_has_prefix(key, AKS_PREFIX))
            review_reject(r, "spec.nodeLabels",
                          "labels that start with " AKS_PREFIX " are AKS's own");
    }
    aks_patches_check(r, pool);
}

static bool is_going(const json_t *object)
{
    return tree_get(object, "metadata.deletionTimestamp") != NULL;
}

static const char *cluster_of(const json_t *object)
{
    return json_string_value(json_object_get(tree_get(object, "metadata.labels"), LABEL_CLUSTER));
}

/* False if other objects cannot be listed, or if the pool's Cluster is unknown or being
 * deleted. */
static bool is_last_system_pool(const review *r, const json_t *pool)
{
    const admission_context *context = r->context;
    const char *namespace = tree_string(pool, "metadata.namespace"), *cluster = cluster_of(pool);
    if (!is_system(pool) || is_going(pool) || cluster == NULL || context->list == NULL)
        return false;
    json_auto_t *clusters = context->list(context->data, &cluster_kind, namespace);
    const json_t *owner = tree_find(clusters, "metadata.name", cluster);
    json_auto_t *pools = context->list(context->data, &azure_managed_pool_kind, namespace);
    if (owner == NULL || is_going(owner) || pools == NULL)
        return false;
    tree_each(other, pools) {
        if (is_system(other) && !is_going(other) && g_strcmp0(cluster_of(other), cluster) == 0 &&
            !tree_is(other, "metadata.name", tree_string(pool, "metadata.name")))
            return false;
    }
    return true;
}

/* Absent, 0 and false all leave the choice to AKS, and the order of zones means nothing. */
static json_t *meaning_of(const json_t *value)
{
    if (json_is_array(value)) {
        json_t *items = json_object();
        tree_each(item, value)
            json_object_set_new(items, json_string_value(item), json_true());
        if (json_object_size(items) > 0)
            return items;
        json_decref(items);
        return NULL;
    }
    bool is_default =
        json_is_false(value) || tree_int(value, "", 1) == 0 || tree_is(value, "", "Regular");
    return is_default ? NULL : tree_copy(value);
}

static void check_update(const review *r)
{
    for (size_t i = 0; i < aks_shape_record.field_count; i++) {
        g_autofree char *path = g_strconcat("spec.", aks_shape_record.fields[i].path, NULL);
        json_auto_t *before = meaning_of(tree_get(r->old, path));
        json_auto_t *after = meaning_of(tree_get(r->object, path));
        if (!tree_equal(before, after))
            review_immutable(r, path);
    }
    json_auto_t *old_price = azure_price(tree_get(r->old, "spec.spotMaxPrice"));
    json_auto_t *price = azure_price(tree_get(r->object, "spec.spotMaxPrice"));
    if (MAX(json_real_value(old_price), 0) != MAX(json_real_value(price), 0))
        review_immutable(r, "spec.spotMaxPrice");
    aks_patches_check_update(r);
    review_immutable(r, "spec.sku");
    review_immutable_once_set(r, "spec.name");
    review_immutable_once_set(r, "spec.subnetName");
    if (!is_system(r->object) && is_last_system_pool(r, r->old))
        review_reject(r, "spec.mode", "this is the cluster's last System pool; add another first");
}

static void check_delete(const review *r)
{
    bool is_moving = meta_annotation(&(object_meta){r->object}, ANNOTATION_DELETE_FOR_MOVE) != NULL;
    if (!is_moving && is_last_system_pool(r, r->object))
        review_reject(r, "spec.mode",
                      "this is the cluster's last System pool; add another, or delete the Cluster");
}

/* An externally managed cluster exists already, and so has a System pool. */
static bool has_outside_cluster(const review *r)
{
    json_auto_t *planes = r->context->list(r->context->data, &azure_control_plane_kind,
                                           tree_string(r->object, "metadata.namespace"));
    tree_each(plane, planes) {
        if (meta_annotation(&(object_meta){plane}, ANNOTATION_MANAGED_BY) != NULL)
            return true;
    }
    return false;
}

/* Warns of a cluster with no System pool. A pool that lacks the cluster label, as most in files
 * do, may belong to any cluster. */
static void survey(const review *pools, size_t count)
{
    if (has_outside_cluster(pools))
        return;
    json_auto_t *with_system = json_object();
    for (size_t i = 0; i < count; i++) {
        if (is_system(pools[i].object) && cluster_of(pools[i].object) == NULL)
            return;
        if (is_system(pools[i].object))
            json_object_set_new(with_system, cluster_of(pools[i].object), json_true());
    }
    for (size_t i = 0; i < count; i++) {
        const char *cluster = cluster_of(pools[i].object);
        if (cluster != NULL ? !json_object_get(with_system, cluster)
                            : !json_object_size(with_system))
            review_warn(&pools[i], "spec.mode", "AKS needs a System pool, and the input has none");
    }
}

const kind_rules azure_managed_pool_rules = {
    &azure_managed_pool_kind,
    {{"v1alpha3"}, {"v1alpha4"}, {"v1beta1"}},
    .former_group = AZURE_FORMER_GROUP,
    .fill_defaults = fill_defaults,
    .check = check,
    .check_update = check_update,
    .check_delete = check_delete,
    .pool = &(const pool_capabilities){.managed = true,
                                       .restarts = true,
                                       .replaces_only_to_upgrade = true},
    .survey = survey,
    .surveyed_with = &azure_control_plane_kind,
};
