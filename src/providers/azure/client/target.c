#include "providers/azure/client/target.h"

enum {
    IDLE_SECONDS = 120,
    BUSY_SECONDS = 10,
    INSTANCES_PER_BUSY_PERIOD = 30, /* Half of the 360 a minute that a subscription may list. */
};

const char *azure_resource_id(arena *memory, const char *subscription, const char *group,
                              const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *rest = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return arena_printf(memory, "/subscriptions/%s/resourceGroups/%s/providers/%s", subscription,
                        group, rest);
}

azure_target azure_target_at(arena *memory, const azure_placement *at,
                             const azure_credentials *credentials)
{
    azure_target target = {*at, *credentials};
    target.credentials.environment = at->environment;
    if (credentials->proof == PROOF_AMBIENT)
        target.credentials.subscription = at->subscription;
    if (at->aks_cluster != NULL)
        target.id = azure_resource_id(memory, at->subscription, at->group,
                                      "Microsoft.ContainerService/managedClusters/%s/agentPools/%s",
                                      at->aks_cluster, at->name);
    else
        target.id =
            azure_resource_id(memory, at->subscription, at->group, "Microsoft.Compute/%s/%s",
                              at->is_vm ? "virtualMachines" : "virtualMachineScaleSets", at->name);
    return target;
}

reconcile_result azure_check_names(reconcile_context *ctx, const azure_placement *at)
{
    const char *names[] = {at->subscription, at->group, at->name, at->aks_cluster};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        if (names[i] != NULL && strchr(names[i], '/') != NULL)
            return result_failed(ctx, "InvalidName", "\"%s\" cannot be a name in Azure", names[i]);
    }
    return result_settled();
}

bool azure_is_same_resource(const azure_target *a, const azure_target *b)
{
    return g_ascii_strcasecmp(a->id, b->id) == 0 &&
           azure_cloud_named(a->at.environment) == azure_cloud_named(b->at.environment);
}

const char *azure_subnet_id(arena *memory, const azure_target *target, const azure_network *network,
                            const char *subnet)
{
    return azure_resource_id(memory, target->at.subscription, network->network_group,
                             "Microsoft.Network/virtualNetworks/%s/subnets/%s", network->name,
                             subnet);
}

const char *azure_escaped(arena *memory, const char *text)
{
    return arena_text(memory, g_uri_escape_string(text, NULL, false));
}

const char *azure_path(arena *memory, const char *id, const char *query)
{
    g_autofree char *escaped = g_uri_escape_string(id, "/", false);
    return arena_printf(memory, "%s?api-version=%s", escaped, query);
}

const char *azure_provider_id(arena *memory, const char *id)
{
    enum {
        SUBSCRIPTION = 2,
        GROUP = 4,
        PROVIDER = 6,
        TYPE,
        NAME,
        INSTANCE = 10,
    };
    g_auto(GStrv) parts = g_strsplit(id, "/", -1);
    guint count = g_strv_length(parts);
    if ((count != NAME + 1 && count != INSTANCE + 1) ||
        g_ascii_strcasecmp(parts[PROVIDER], "Microsoft.Compute") != 0)
        return NULL;
    bool is_machine = g_ascii_strcasecmp(parts[TYPE], "virtualMachines") == 0;
    g_autofree char *group = g_utf8_strdown(parts[GROUP], -1);
    g_autofree char *subscription = g_ascii_strdown(parts[SUBSCRIPTION], -1);
    const char *resource =
        azure_resource_id(memory, subscription, group, "Microsoft.Compute/%s/%s",
                          is_machine ? "virtualMachines" : "virtualMachineScaleSets", parts[NAME]);
    if (count > INSTANCE)
        return arena_printf(memory, "azure://%s/virtualMachines/%s", resource, parts[INSTANCE]);
    return arena_printf(memory, "azure://%s", resource);
}

GTimeSpan azure_sweep_period(int instances, bool closely)
{
    GTimeSpan busy = SECONDS(BUSY_SECONDS) * (1 + MAX(instances, 0) / INSTANCES_PER_BUSY_PERIOD);
    return closely ? busy : MAX(busy, SECONDS(IDLE_SECONDS));
}

json_t *azure_request(const azure_target *target, azure_call call)
{
    call.credentials = target->credentials;
    call.for_deletion = target->is_deleting;
    call.tenant = call.reading != READ_TENANT ? target->tenant : NULL;
    return record_to_tree(&azure_call_record, &call);
}

static json_t *value_of(query_result given)
{
    return json_is_null(given.value) ? NULL : given.value;
}

json_t *azure_query(reconcile_context *ctx, const azure_target *target, azure_call call,
                    GTimeSpan period)
{
    return value_of(ctx_query(
        ctx, (query_spec){AZURE_SERVICE, azure_request(target, call), target->id, period}));
}

json_t *azure_look_up(reconcile_context *ctx, const azure_target *target, azure_call call)
{
    return value_of(ctx_query(
        ctx, (query_spec){AZURE_SERVICE, azure_request(target, call), .period = G_TIME_SPAN_DAY}));
}

const char *azure_target_path(arena *memory, const azure_target *target)
{
    return azure_path(memory, target->id, target->at.aks_cluster != NULL ? AKS_API : COMPUTE_API);
}

json_t *azure_read_target(reconcile_context *ctx, const azure_target *target, bool closely)
{
    azure_call get = {.path = azure_target_path(ctx_arena(ctx), target)};
    return azure_query(ctx, target, get, azure_sweep_period(0, closely));
}

bool azure_exists_in_tenant(reconcile_context *ctx, azure_target target, const char *tenant)
{
    target.tenant = tenant;
    azure_call get = {.path = azure_target_path(ctx_arena(ctx), &target), .only_in_tenant = true};
    return azure_query(ctx, &target, get, azure_sweep_period(0, false)) != NULL;
}

query_result azure_query_tenant(reconcile_context *ctx, const azure_target *target)
{
    json_t *request =
        azure_request(target, azure_tenant_call(ctx_arena(ctx), target->at.subscription));
    return ctx_query(ctx, (query_spec){AZURE_SERVICE, request, .period = SECONDS(IDLE_SECONDS),
                                       .optional = true});
}

const char *azure_usual_subscription(reconcile_context *ctx)
{
    return json_string_value(
        azure_look_up(ctx, &(azure_target){0}, (azure_call){.reading = READ_SETTINGS}));
}
