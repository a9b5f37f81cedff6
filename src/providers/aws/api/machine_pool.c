#include "providers/aws/api/machine_pool.h"

#include <string.h>

#include "api/core/policy.h"
#include "schema/format.h"

#define TEMPLATE "spec.awsLaunchTemplate"
#define DISTRIBUTION "spec.mixedInstancesPolicy.instancesDistribution"
#define REFRESH "spec.refreshPreferences"

enum {
    USUAL_COOLDOWN = 300,
    USUAL_MAX_HEALTHY = 110,
    USUAL_HOOK_TIMEOUT = 3600,
    MOST_INSTANCE_TYPES = 40,
    MOST_HOOKS = 48, /* AWS allows 50, and drover has two. */
};

static const record_field pool_fields[] = {
    FIELD(aws_machine_pool, provider_id, "spec.providerID"),
    FIELD(aws_machine_pool, provider_ids, "spec.providerIDList"),
    FIELD(aws_machine_pool, min_size, "spec.minSize"),
    FIELD(aws_machine_pool, max_size, "spec.maxSize"),
    FIELD(aws_machine_pool, subnets, "spec.subnets"),
    FIELD(aws_machine_pool, zones, "spec.availabilityZones"),
    FIELD(aws_machine_pool, subnet_type, "spec.availabilityZoneSubnetType"),
    FIELD(aws_machine_pool, tags, "spec.additionalTags"),
    FIELD(aws_machine_pool, rebalance, "spec.capacityRebalance"),
    FIELD(aws_machine_pool, cooldown, "spec.defaultCoolDown"),
    FIELD(aws_machine_pool, warmup, "spec.defaultInstanceWarmup"),
    FIELD(aws_machine_pool, mixed_policy, "spec.mixedInstancesPolicy"),
    FIELD(aws_machine_pool, distribution.given, DISTRIBUTION),
    FIELD(aws_machine_pool, distribution.on_demand_strategy,
          DISTRIBUTION ".onDemandAllocationStrategy"),
    FIELD(aws_machine_pool, distribution.spot_strategy, DISTRIBUTION ".spotAllocationStrategy"),
    FIELD(aws_machine_pool, distribution.on_demand_base, DISTRIBUTION ".onDemandBaseCapacity"),
    FIELD(aws_machine_pool, distribution.on_demand_percentage,
          DISTRIBUTION ".onDemandPercentageAboveBaseCapacity"),
    FIELD(aws_machine_pool, hooks, "spec.lifecycleHooks"),
    FIELD(aws_machine_pool, ignition, "spec.ignition"),
    FIELD(aws_machine_pool, refresh.disabled, REFRESH ".disable"),
    FIELD(aws_machine_pool, refresh.strategy, REFRESH ".strategy"),
    FIELD(aws_machine_pool, refresh.warmup, REFRESH ".instanceWarmup"),
    FIELD(aws_machine_pool, refresh.min_healthy, REFRESH ".minHealthyPercentage"),
    FIELD(aws_machine_pool, refresh.max_healthy, REFRESH ".maxHealthyPercentage"),
    FIELD(aws_machine_pool, template_name, TEMPLATE ".name"),
    NESTED(aws_machine_pool, instance, TEMPLATE, &aws_instance_record),
    FIELD(aws_machine_pool, enclave, TEMPLATE ".enclaveOptions.enabled"),

    FIELD(aws_machine_pool, ready, "status.ready"),
    COUNTER(aws_machine_pool, replicas, "status.replicas"),
    FIELD(aws_machine_pool, instances, "status.instances"),
    FIELD(aws_machine_pool, template_id, "status.launchTemplateID"),
    FIELD(aws_machine_pool, template_version, "status.launchTemplateVersion"),
    FIELD(aws_machine_pool, group_status, "status.asgStatus"),
    FIELD(aws_machine_pool, machine_kind, "status.infrastructureMachineKind"),
    FIELD(aws_machine_pool, failure_reason, "status.failureReason"),
    FIELD(aws_machine_pool, failure_message, "status.failureMessage"),
};
static const record_type pool_record = RECORD_TYPE(aws_machine_pool, pool_fields);

const api_kind aws_machine_pool_kind = {
    INFRASTRUCTURE_GROUP,   "AWSMachinePool", "awsmachinepools", "v1beta2", {"awsmp"},
    .record = &pool_record,
};

json_t *aws_pool_instance_types(const aws_machine_pool *pool)
{
    json_t *types = json_array();
    tree_each(override, tree_get(pool->mixed_policy, "overrides"))
        json_array_append(types, tree_get(override, "instanceType"));
    return types;
}

static const struct {
    const char *field, *name;
} processes[] = {
    {"addToLoadBalancer", "AddToLoadBalancer"},
    {"alarmNotification", "AlarmNotification"},
    {"azRebalance", "AZRebalance"},
    {"healthCheck", "HealthCheck"},
    {"instanceRefresh", "InstanceRefresh"},
    {"launch", "Launch"},
    {"replaceUnhealthy", "ReplaceUnhealthy"},
    {"scheduledActions", "ScheduledActions"},
    {"terminate", "Terminate"},
};

json_t *aws_pool_process_fields(const json_t *suspended)
{
    json_auto_t *fields = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(processes); i++) {
        if (tree_contains(suspended, processes[i].name))
            json_object_set_new(fields, processes[i].field, json_true());
    }
    return json_object_size(fields) > 0 ? g_steal_pointer(&fields) : NULL;
}

json_t *aws_pool_suspended_processes(const aws_machine_pool *pool)
{
    const json_t *suspend = tree_get(pool->meta.tree, "spec.suspendProcesses");
    json_t *names = json_array();
    for (size_t i = 0; i < G_N_ELEMENTS(processes); i++) {
        const json_t *choice = tree_get(tree_get(suspend, "processes"), processes[i].field);
        if (choice != NULL ? json_is_true(choice) : tree_bool(suspend, "all"))
            json_array_append_new(names, json_string(processes[i].name));
    }
    return names;
}

static int seconds_or(const char *duration, int usual)
{
    GTimeSpan span = 0;
    if (!is_nonempty(duration) || !duration_parse(duration, &span) || span == 0)
        return usual;
    return (int)CLAMP(span / G_TIME_SPAN_SECOND, -1, G_MAXINT / 2);
}

int aws_pool_seconds(const char *duration)
{
    return seconds_or(duration, USUAL_COOLDOWN);
}

json_t *aws_pool_instance(const char *id, const char *version)
{
    return json_pack("{ss ss*}", "instanceID", id, "version", version);
}

bool aws_hook_is_drovers(const char *name)
{
    return g_str_equal(name, AWS_DRAIN_HOOK) || g_str_equal(name, AWS_READY_HOOK);
}

aws_hook aws_hook_of(const json_t *entry)
{
    return (aws_hook){
        .name = nonempty_or(tree_string(entry, "name"), ""),
        .transition = tree_string(entry, "lifecycleTransition"),
        .default_result = nonempty_or(tree_string(entry, "defaultResult"), "ABANDON"),
        .timeout = seconds_or(tree_string(entry, "heartbeatTimeout"), USUAL_HOOK_TIMEOUT),
        .target = nonempty_or(tree_string(entry, "notificationTargetARN"), NULL),
        .role = nonempty_or(tree_string(entry, "roleARN"), NULL),
        .metadata = nonempty_or(tree_string(entry, "notificationMetadata"), NULL),
    };
}

GTimeSpan aws_pool_hook_time(const aws_machine_pool *pool, const char *transition)
{
    int longest = 0;
    tree_each(entry, pool->hooks) {
        if (g_strcmp0(aws_hook_of(entry).transition, transition) == 0)
            longest = MAX(longest, aws_hook_of(entry).timeout);
    }
    return SECONDS(longest);
}

static int percent_rounded_up(int size, int percentage)
{
    return (int)(((gint64)size * percentage + 99) / 100);
}

/* A floor of 100 % holds even under a ceiling of 100 %, as in an instance refresh. */
int aws_pool_surge(const aws_machine_pool *pool, int size)
{
    int ceiling = int_or(pool->refresh.max_healthy, USUAL_MAX_HEALTHY);
    return MAX(percent_rounded_up(size, ceiling - 100),
               int_or(pool->refresh.min_healthy, 100) == 100);
}

int aws_pool_unavailable(const aws_machine_pool *pool, int size)
{
    return size - percent_rounded_up(size, int_or(pool->refresh.min_healthy, 100));
}

void aws_check_hooks(const review *r, const json_t *hooks)
{
    if (json_array_size(hooks) > MOST_HOOKS) {
        review_reject(r, "spec.lifecycleHooks", "has more than %d hooks", MOST_HOOKS);
        return;
    }
    for (size_t i = 0; i < json_array_size(hooks); i++) {
        const json_t *entry = json_array_get(hooks, i);
        g_autofree char *path = g_strdup_printf("spec.lifecycleHooks[%zu]", i);
        aws_hook hook = aws_hook_of(entry);
        if (aws_hook_is_drovers(hook.name))
            review_reject(r, path, "the name %s is drover's own", hook.name);
        else if (tree_find(hooks, "name", hook.name) != entry)
            review_reject(r, path, "needs a name of its own");
        if ((hook.target == NULL) != (hook.role == NULL))
            review_reject(r, path, "notificationTargetARN and roleARN go together");
        if (hook.timeout < 30 || hook.timeout > 7200)
            review_reject(r, path, "heartbeatTimeout must be from 30s to 2h");
    }
}

static void check_range(const review *r, const char *path, int least, int most)
{
    gint64 value = tree_int(r->object, path, least);
    if (value < least || value > most)
        review_reject(r, path, "must be from %d to %d", least, most);
}

static void check_refresh(const review *r, const aws_refresh_preferences *refresh)
{
    if (is_nonempty(refresh->strategy) && !g_str_equal(refresh->strategy, "Rolling"))
        review_reject(r, REFRESH ".strategy", "must be Rolling");
    check_range(r, REFRESH ".instanceWarmup", 0, G_MAXINT);
    check_range(r, REFRESH ".minHealthyPercentage", 0, 100);
    if (refresh->max_healthy.is_set &&
        (!refresh->min_healthy.is_set ||
         refresh->max_healthy.value - (gint64)refresh->min_healthy.value > 100))
        review_reject(r, REFRESH ".maxHealthyPercentage",
                      "set minHealthyPercentage too, at most 100 below this value");
}

static void check_types(const review *r, const aws_machine_pool *pool)
{
    json_auto_t *types = aws_pool_instance_types(pool);
    if (json_array_size(types) > MOST_INSTANCE_TYPES)
        review_reject(r, "spec.mixedInstancesPolicy.overrides", "has more than %d instance types",
                      MOST_INSTANCE_TYPES);
    if (json_array_size(types) == 0 && !is_nonempty(pool->instance.type))
        review_warn(r, TEMPLATE ".instanceType",
                    "AWS will refuse the group: set it, or mixedInstancesPolicy.overrides");
    if (json_object_size(pool->mixed_policy) > 0 && aws_instance_is_spot(&pool->instance))
        review_reject(r, "spec.mixedInstancesPolicy",
                      "cannot be used with a spot launch template; use instancesDistribution");
    check_range(r, DISTRIBUTION ".onDemandBaseCapacity", 0, G_MAXINT);
    check_range(r, DISTRIBUTION ".onDemandPercentageAboveBaseCapacity", 0, 100);
}

void aws_check_template_name(const review *r, const char *path)
{
    const char *name = tree_string(r->object, path);
    if (is_nonempty(name) && !pattern_matches("^[A-Za-z0-9()./_-]{3,128}\\z", name))
        review_reject(r, path, "must be 3 to 128 letters, digits and ()./_-");
}

static void check_names(const review *r, const aws_machine_pool *pool)
{
    const char *own = tree_string(r->object, "metadata.name");
    aws_check_template_name(r, TEMPLATE ".name");
    bool is_named = is_nonempty(pool->template_name) || is_imported(&(object_meta){r->object});
    if (!is_named && own != NULL && (strlen(own) < 3 || strlen(own) > 128))
        review_reject(r, TEMPLATE ".name", "is required unless the pool's has 3 to 128 characters");
    if (tree_get(r->object, TEMPLATE ".versionNumber") != NULL)
        review_warn(r, TEMPLATE ".versionNumber",
                    "setting it does nothing: status.launchTemplateVersion reports the version");
}

static void check_user_data_store(const review *r)
{
    static const char *const stores[] = {"secrets-manager", "ssm-parameter-store", "plain", NULL};
    const char *chosen = annotation_of(r->object, ANNOTATION_AWS_USER_DATA);
    g_autoptr(GString) path = g_string_new("metadata.annotations");
    path_append_key(path, ANNOTATION_AWS_USER_DATA);
    if (chosen != NULL && !g_strv_contains(stores, chosen))
        review_reject(r, path->str, "must be secrets-manager, ssm-parameter-store or plain");
}

static void check_pool(const review *r)
{
    aws_machine_pool pool = {0};
    record_read(&pool_record, r->object, &pool);
    if (pool.min_size > pool.max_size)
        review_reject(r, "spec.minSize", "must not be above maxSize (%d)", pool.max_size);
    if (aws_pool_seconds(pool.cooldown) < 0)
        review_reject(r, "spec.defaultCoolDown", "must not be negative");
    if (aws_pool_seconds(pool.warmup) < 0)
        review_reject(r, "spec.defaultInstanceWarmup", "must not be negative");
    for (size_t i = 0; i < json_array_size(pool.subnets); i++) {
        g_autofree char *path = g_strdup_printf("spec.subnets[%zu]", i);
        aws_check_reference(r, path, json_array_get(pool.subnets, i));
    }
    if (json_array_size(pool.subnets) > 0 && json_array_size(pool.zones) > 0)
        review_warn(r, "spec.availabilityZones", "does nothing while spec.subnets is set");

    check_names(r, &pool);
    check_user_data_store(r);
    check_types(r, &pool);
    aws_check_hooks(r, pool.hooks);
    check_refresh(r, &pool.refresh);
    aws_check_instance(r, TEMPLATE);
    aws_check_tags(r, "spec.additionalTags");
    aws_check_ignition(r, "spec.ignition");
}

static void check_pool_update(const review *r)
{
    const char *name = tree_string(r->object, TEMPLATE ".name");
    const json_t *annotations = tree_get(r->old, "metadata.annotations");
    const char *in_use = json_string_value(json_object_get(annotations, ANNOTATION_AWS_TEMPLATE));
    if (is_nonempty(name) && in_use != NULL && !g_str_equal(name, in_use) &&
        !tree_is(r->old, TEMPLATE ".name", name))
        review_reject(r, TEMPLATE ".name", "cannot be changed: the group uses %s", in_use);
}

void aws_check_replicas(const review *r, const machine_pool *pool, const char *path, int least,
                        int most)
{
    int replicas = int_or(pool->replicas, 1);
    g_autofree char *bound = g_strconcat(path, replicas < least ? ".minSize" : ".maxSize", NULL);
    if (!pool_is_sized_externally(pool) && (replicas < least || replicas > most))
        review_warn(r, bound, "rules out the size of MachinePool %.253s, whose replicas is %d",
                    pool->meta.name, replicas);
}

static void check_against_pool(const review *r, const machine_pool *pool)
{
    aws_machine_pool obj = {0};
    record_read(&pool_record, r->object, &obj);
    const char *family = obj.instance.eks_image, *version = pool->template.spec.version;
    if (is_nonempty(family) && strstr(family, "2023") == NULL &&
        !is_nonempty(obj.instance.image_id) && version != NULL && !aws_eks_has_al2(version))
        review_warn(r, TEMPLATE ".ami.eksLookupType",
                    "EKS has no Amazon Linux 2 image for %.64s: use AmazonLinux2023", version);
    aws_check_replicas(r, pool, "spec", obj.min_size, obj.max_size);
}

void aws_survey_pools(const review *group, size_t count, const api_kind *kind,
                      void (*check)(const review *r, const machine_pool *pool))
{
    g_autoptr(arena) memory = arena_new();
    g_autoptr(GHashTable) users = g_hash_table_new(g_str_hash, g_str_equal);
    json_auto_t *pools = group->context->list(group->context->data, &machine_pool_kind,
                                              tree_string(group->object, "metadata.namespace"));
    tree_each(tree, pools) {
        machine_pool *pool = object_decode(memory, &machine_pool_kind, tree);
        const object_ref *used = &pool->template.spec.infrastructure;
        if (g_strcmp0(used->kind, kind->name) == 0 && used->name != NULL && pool->meta.name != NULL)
            g_hash_table_insert(users, (char *)used->name, pool);
    }
    for (size_t i = 0; i < count; i++) {
        const char *name = tree_string(group[i].object, "metadata.name");
        const machine_pool *pool = name != NULL ? g_hash_table_lookup(users, name) : NULL;
        if (pool != NULL)
            check(&group[i], pool);
    }
}

static void survey_pools(const review *group, size_t count)
{
    aws_survey_pools(group, count, &aws_machine_pool_kind, check_against_pool);
}

static const pool_capabilities capabilities = {
    .min_size_path = "spec.minSize",
    .max_size_path = "spec.maxSize",
    .always_spreads = true,
    .rolls_when_autoscaled = true,
    .revision_fields = (const char *const[]){TEMPLATE, NULL},
};

const kind_rules aws_machine_pool_rules = {
    &aws_machine_pool_kind, AWS_VERSIONS(),
    .check = check_pool,    .check_update = check_pool_update,
    .survey = survey_pools, .surveyed_with = &machine_pool_kind,
    .pool = &capabilities,
};
