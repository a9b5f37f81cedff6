#include "providers/azure/controllers/account.h"

#include "api/names.h"
#include "providers/azure/api/future.h"
#include "providers/azure/api/machine_pool.h"
#include "providers/azure/api/managed_pool.h"
#include "providers/azure/client/agent_pool.h"
#include "providers/azure/client/aks_login.h"
#include "providers/azure/client/scale_set.h"
#include "providers/azure/controllers/identity.h"
#include "providers/azure/controllers/strays.h"

/* Whether the pool has had a resource in Azure, and has not asked for it to be deleted. */
static bool has_had_resource(reconcile_context *ctx, const object_meta *pool)
{
    const char *operation = azure_future_get(ctx_arena(ctx), pool).type;
    if (operation != NULL)
        return !g_str_equal(operation, "DELETE");
    if (pool->kind == &azure_machine_kind)
        return is_nonempty(((const azure_machine *)pool)->provider_id);
    if (pool->kind == &azure_machine_pool_kind)
        return ((const azure_machine_pool *)pool)->provider_id != NULL;
    const azure_managed_pool *managed = (const azure_managed_pool *)pool;
    return json_array_size(managed->provider_ids) > 0 || json_is_true(managed->ready);
}

static reconcile_result read_tenant(reconcile_context *ctx, const azure_target *target,
                                    const char **tenant)
{
    query_result said = azure_query_tenant(ctx, target);
    *tenant = json_string_value(said.value);
    if (said.error == NULL)
        return *tenant != NULL ? result_settled() : result_incomplete(ctx);
    reconcile_result state = result_failed(ctx, "ReadFailed", "reading subscription %s: %s",
                                           target->at.subscription, said.error->message);
    if (error_is(said.error, ERROR_THROTTLED) || error_is(said.error, ERROR_UNCERTAIN))
        state.state = RESULT_WAITING;
    if (error_is(said.error, ERROR_THROTTLED))
        state.reason = "Throttled";
    return state;
}

/* Settled once `tenant` is the one that the pool is in, or may be made in. */
static reconcile_result find_tenant(reconcile_context *ctx, const object_meta *pool,
                                    const azure_target *target, const char **tenant)
{
    reconcile_result state = read_tenant(ctx, target, tenant);
    if (!is_settled(state) || !has_had_resource(ctx, pool))
        return state;
    const char *expected = nonempty_or(target->tenant, *tenant);
    bool exists = azure_exists_in_tenant(ctx, *target, expected);
    if (!ctx_reads_complete(ctx))
        return result_incomplete(ctx);
    if (g_strcmp0(expected, *tenant) != 0)
        return result_failed(ctx, REASON_WRONG_ACCOUNT, "%s %s is in tenant %s", pool->kind->name,
                             pool->name, expected);
    if (exists || target->tenant != NULL)
        return state;
    return result_failed(ctx, REASON_WRONG_ACCOUNT, "%s, of %s %s, is not there", target->id,
                         pool->kind->name, pool->name);
}

reconcile_result azure_pin_tenant(reconcile_context *ctx, object_meta *pool, azure_target *target)
{
    const char *tenant = target->tenant;
    reconcile_result state =
        tenant != NULL ? result_settled() : find_tenant(ctx, pool, target, &tenant);
    if (g_strcmp0(state.reason, REASON_WRONG_ACCOUNT) == 0)
        return result_failed(ctx, state.reason,
                             "%s. If this is the right cloud account, annotate Cluster %s "
                             "with " ANNOTATION_CLOUD_ACCOUNT ": \"%s\"",
                             state.message, target->at.cluster,
                             azure_account_name(ctx, &target->at, tenant));
    if (!is_settled(state))
        return state;
    target->tenant = tenant;
    meta_set_annotation(pool, ANNOTATION_CLOUD_ACCOUNT,
                        azure_account_name(ctx, &target->at, tenant));
    return state;
}

static bool serves(const cluster_indexed_fields *cluster)
{
    return ref_kind(cluster->infrastructure) == &azure_cluster_kind ||
           ref_kind(cluster->control_plane) == &azure_control_plane_kind;
}

bool azure_runs_machines(reconcile_context *ctx)
{
    for (const controller *const *each = ctx_controllers(ctx); *each != NULL; each++) {
        if ((*each)->kind == &azure_machine_kind)
            return true;
    }
    return false;
}

/* The Cluster's pools, and its single machines. */
static GPtrArray *workers_of(reconcile_context *ctx, cluster_view cluster)
{
    const api_kind *kinds[] = {&azure_machine_pool_kind, &azure_managed_pool_kind,
                               azure_runs_machines(ctx) ? &azure_machine_kind : NULL};
    GPtrArray *pools = arena_list(ctx_arena(ctx));
    for (size_t i = 0; i < G_N_ELEMENTS(kinds) && kinds[i] != NULL; i++) {
        summary_list found = ctx_scan_labelled(ctx, kinds[i], LABEL_CLUSTER, cluster.object->name);
        list_each(pool, found)
            g_ptr_array_add(pools, (void *)pool);
    }
    return pools;
}

static reconcile_result return_to_pool(reconcile_context *ctx, const object_meta *pool,
                                       azure_target *target)
{
    /* While the Cluster or the pool is being deleted, a recorded login may be used. */
    return azure_return_to_pool(ctx, pool->deleting ? pool : ctx_object(ctx), pool, target);
}

/* Whether the Cluster has had Azure machines, and still has a deployment. One that is scaled to
 * zero must grow again in the same account. */
static bool has_empty_deployment(reconcile_context *ctx, cluster_view cluster)
{
    const char *name = cluster.object->name;
    return meta_annotation(ctx_open(ctx, cluster.object), ANNOTATION_CLOUD_ACCOUNT) != NULL &&
           azure_runs_machines(ctx) &&
           ctx_scan_labelled(ctx, &machine_deployment_kind, LABEL_CLUSTER, name).count > 0;
}

/* A Cluster with no Azure worker needs no credentials of drover's, and so names no account. */
static reconcile_result identify(reconcile_context *ctx, cluster_view cluster, const char **account)
{
    const GPtrArray *pools = workers_of(ctx, cluster);
    if (pools->len == 0 && !has_empty_deployment(ctx, cluster))
        return result_settled();
    const azure_cluster *described = azure_described_by(ctx, cluster);
    azure_target target = {0};
    azure_placement anywhere = {.group = "", .name = "", .cluster = cluster.object->name};
    reconcile_result state =
        described != NULL
            ? azure_locate(ctx, ctx_object(ctx), described, anywhere, &target)
            : result_waiting(ctx, "WaitingForClusterInfrastructure",
                             "its AzureCluster or AzureManagedControlPlane is missing");
    array_each(const summary, pool, pools) {
        if (state.state == RESULT_WAITING &&
            is_settled(return_to_pool(ctx, ctx_open(ctx, pool), &target)))
            state = result_settled();
    }
    const char *tenant = NULL;
    state = is_settled(state) ? read_tenant(ctx, &target, &tenant) : state;
    if (is_settled(state))
        *account = azure_account_name(ctx, &target.at, tenant);
    return state;
}

static reconcile_result finds_fleet(reconcile_context *ctx, cluster_view cluster)
{
    reconcile_result state = result_settled();
    array_each(const summary, each, workers_of(ctx, cluster)) {
        const object_meta *pool = ctx_open(ctx, each);
        if (meta_annotation(pool, ANNOTATION_AZURE_PLACEMENT) == NULL ||
            !has_had_resource(ctx, pool))
            continue;
        azure_target target;
        reconcile_result reached = return_to_pool(ctx, pool, &target);
        if (!is_settled(reached))
            return result_waiting(ctx, "WaitingForCredentials", "%s %s cannot be looked for: %s",
                                  pool->kind->name, pool->name, nonempty_or(reached.message, ""));
        const char *tenant = NULL;
        state = find_tenant(ctx, pool, &target, &tenant);
        if (g_strcmp0(state.reason, REASON_WRONG_ACCOUNT) != 0)
            break;
    }
    return ctx_reads_complete(ctx) ? state : result_incomplete(ctx);
}

static reconcile_result list_pool_instances(reconcile_context *ctx, cluster_view cluster,
                                            json_t *provider_ids)
{
    array_each(const summary, each, workers_of(ctx, cluster)) {
        azure_target target;
        agent_pool managed;
        scale_set set;
        if (each->kind == &azure_machine_kind ||
            !is_settled(return_to_pool(ctx, ctx_open(ctx, each), &target)))
            continue;
        if (target.at.aks_cluster != NULL && agent_pool_read(ctx, &target, false, &managed))
            json_array_extend(provider_ids, managed.provider_ids);
        if (target.at.aks_cluster == NULL && scale_set_read(ctx, &target, false, &set))
            json_array_extend(provider_ids, scale_set_provider_ids(ctx_arena(ctx), &target, &set));
    }
    return ctx_reads_complete(ctx) ? result_settled() : result_incomplete(ctx);
}

static reconcile_result log_in_to_aks(reconcile_context *ctx, cluster_view cluster,
                                      workload_login *login)
{
    const azure_cluster *found =
        (const azure_cluster *)referenced(ctx, cluster.indexed->control_plane);
    if (found == NULL)
        return reference_missing(ctx, cluster.indexed->control_plane);
    azure_placement wanted = {.group = azure_cluster_group(found),
                              .name = "",
                              .cluster = cluster.object->name,
                              .aks_cluster = cloud_name_of(&found->meta)};
    azure_target target = {0};
    reconcile_result state = azure_locate(ctx, &found->meta, found, wanted, &target);
    return is_settled(state) ? aks_login(ctx, &target, login) : state;
}

static void credentials(reconcile_context *ctx, cluster_view cluster, GPtrArray *records)
{
    const azure_cluster *described = azure_described_by(ctx, cluster);
    /* Strays are looked for after the last machine has gone. */
    bool may_have_strays = azure_runs_machines(ctx) && cluster.indexed->cloud_account != NULL;
    if (described != NULL && (may_have_strays || workers_of(ctx, cluster)->len > 0))
        azure_list_credentials(ctx, described, records);
}

const cloud_account azure_account = {
    .serves = serves,
    .identify = identify,
    .finds_fleet = finds_fleet,
    .list_pool_instances = list_pool_instances,
    .workload_login = log_in_to_aks,
    .credentials = credentials,
    .remove_strays = vm_strays_remove,
};
