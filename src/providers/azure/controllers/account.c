#include "providers/azure/controllers/account.h"

#include "api/names.h"
#include "providers/azure/api/future.h"
#include "providers/azure/api/machine_pool.h"
#include "providers/azure/api/managed_pool.h"
#include "providers/azure/client/agent_pool.h"
#include "providers/azure/client/scale_set.h"

/* Whether the pool has had a resource in Azure, and has not asked for it to be deleted. */
static bool has_had_resource(pass *p, const object_meta *pool)
{
    bool is_set = pool->kind == &azure_machine_pool_kind;
    const char *operation =
        azure_future_get(pass_arena(p), pool, is_set ? FUTURE_OF_SET : FUTURE_OF_AGENT_POOL).type;
    if (operation != NULL)
        return !g_str_equal(operation, "DELETE");
    if (is_set)
        return ((const azure_machine_pool *)pool)->provider_id != NULL;
    const azure_managed_pool *managed = (const azure_managed_pool *)pool;
    return json_array_size(managed->provider_ids) > 0 || json_is_true(managed->ready);
}

static verdict read_tenant(pass *p, const azure_target *target, const char **tenant)
{
    answer said = azure_ask_tenant(p, target);
    *tenant = json_string_value(said.value);
    if (said.error == NULL)
        return *tenant != NULL ? verdict_settled() : verdict_unsure(p);
    verdict state = verdict_failed(p, "ReadFailed", "reading subscription %s: %s",
                                   target->at.subscription, said.error->message);
    if (error_is(said.error, ERROR_THROTTLED) || error_is(said.error, ERROR_UNCERTAIN))
        state.state = VERDICT_WAITING;
    return state;
}

/* Settled once `tenant` is the one that the pool is in, or may be made in. */
static verdict find_tenant(pass *p, const object_meta *pool, const azure_target *target,
                           const char **tenant)
{
    verdict state = read_tenant(p, target, tenant);
    if (!is_settled(state) || !has_had_resource(p, pool))
        return state;
    const char *expected = given_or(target->tenant, *tenant);
    bool exists = azure_exists_in_tenant(p, *target, expected);
    if (!pass_sure(p))
        return verdict_unsure(p);
    if (g_strcmp0(expected, *tenant) != 0)
        return verdict_failed(p, REASON_WRONG_ACCOUNT, "%s %s is in tenant %s", pool->kind->name,
                              pool->name, expected);
    if (exists || target->tenant != NULL)
        return state;
    return verdict_failed(p, REASON_WRONG_ACCOUNT, "%s, of %s %s, is not there", target->id,
                          pool->kind->name, pool->name);
}

verdict azure_pin_tenant(pass *p, object_meta *pool, azure_target *target)
{
    const char *tenant = target->tenant;
    verdict state = tenant != NULL ? verdict_settled() : find_tenant(p, pool, target, &tenant);
    if (g_strcmp0(state.reason, REASON_WRONG_ACCOUNT) == 0)
        return verdict_failed(p, state.reason,
                              "%s. If this is the right cloud account, annotate Cluster %s "
                              "with " ANNOTATION_CLOUD_ACCOUNT ": \"%s\"",
                              state.message, target->at.cluster,
                              azure_account_name(p, &target->at, tenant));
    if (!is_settled(state))
        return state;
    target->tenant = tenant;
    meta_set_annotation(pool, ANNOTATION_CLOUD_ACCOUNT, azure_account_name(p, &target->at, tenant));
    return state;
}

static bool serves(const cluster_traits *cluster)
{
    return ref_kind(cluster->infrastructure) == &azure_cluster_kind ||
           ref_kind(cluster->control_plane) == &azure_control_plane_kind;
}

static const azure_cluster *described_by(pass *p, cluster_view cluster)
{
    object_ref ref = cluster.traits->infrastructure;
    return (const azure_cluster *)referenced(
        p, ref_kind(ref) == &azure_cluster_kind ? ref : cluster.traits->control_plane);
}

static summary_list pools_of(pass *p, cluster_view cluster)
{
    const char *name = cluster.object->name;
    const summary_list lists[] = {
        pass_scan_labelled(p, &azure_machine_pool_kind, LABEL_CLUSTER, name),
        pass_scan_labelled(p, &azure_managed_pool_kind, LABEL_CLUSTER, name),
    };
    summary_list all = {
        arena_array(pass_arena(p), const summary *, lists[0].count + lists[1].count)};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        list_each(pool, lists[i])
            all.items[all.count++] = pool;
    }
    return all;
}

static verdict return_to_pool(pass *p, const object_meta *pool, azure_target *target)
{
    /* The deletion of the Cluster is that of its pools, which may then use a recorded login. */
    return azure_return_to_pool(p, pool->deleting ? pool : pass_own(p), pool, target);
}

/* A Cluster with no Azure pool needs no credentials of drover's, and so names no account. */
static verdict identify(pass *p, cluster_view cluster, const char **account)
{
    summary_list pools = pools_of(p, cluster);
    if (pools.count == 0)
        return verdict_settled();
    const azure_cluster *described = described_by(p, cluster);
    azure_target target = {0};
    azure_placement anywhere = {.group = "", .name = "", .cluster = cluster.object->name};
    verdict state =
        described != NULL
            ? azure_locate(p, pass_own(p), described, anywhere, &target)
            : verdict_waiting(p, "WaitingForClusterInfrastructure",
                              "its AzureCluster or AzureManagedControlPlane is missing");
    list_each(pool, pools) {
        if (state.state == VERDICT_WAITING &&
            is_settled(return_to_pool(p, pass_open(p, pool), &target)))
            state = verdict_settled();
    }
    const char *tenant = NULL;
    state = is_settled(state) ? read_tenant(p, &target, &tenant) : state;
    if (is_settled(state))
        *account = azure_account_name(p, &target.at, tenant);
    return state;
}

static verdict finds_fleet(pass *p, cluster_view cluster)
{
    verdict state = verdict_settled();
    summary_list pools = pools_of(p, cluster);
    list_each(each, pools) {
        const object_meta *pool = pass_open(p, each);
        if (meta_annotation(pool, ANNOTATION_AZURE_PLACEMENT) == NULL || !has_had_resource(p, pool))
            continue;
        azure_target target;
        verdict reached = return_to_pool(p, pool, &target);
        if (!is_settled(reached))
            return verdict_waiting(p, "WaitingForCredentials", "%s %s cannot be looked for: %s",
                                   pool->kind->name, pool->name, given_or(reached.message, ""));
        const char *tenant = NULL;
        state = find_tenant(p, pool, &target, &tenant);
        if (g_strcmp0(state.reason, REASON_WRONG_ACCOUNT) != 0)
            break;
    }
    return pass_sure(p) ? state : verdict_unsure(p);
}

static verdict list_pool_instances(pass *p, cluster_view cluster, json_t *provider_ids)
{
    summary_list pools = pools_of(p, cluster);
    list_each(each, pools) {
        azure_target target;
        agent_pool managed;
        scale_set set;
        if (!is_settled(return_to_pool(p, pass_open(p, each), &target)))
            continue;
        if (target.at.aks_cluster != NULL && agent_pool_read(p, &target, false, &managed))
            json_array_extend(provider_ids, managed.provider_ids);
        if (target.at.aks_cluster == NULL && scale_set_read(p, &target, false, &set)) {
            tree_each_member(id, entry, set.instances)
                json_array_append_new(
                    provider_ids, json_string(scale_set_provider_id(pass_arena(p), &target, id)));
        }
    }
    return pass_sure(p) ? verdict_settled() : verdict_unsure(p);
}

static void credentials(pass *p, cluster_view cluster, GPtrArray *records)
{
    const azure_cluster *described = described_by(p, cluster);
    if (described != NULL && pools_of(p, cluster).count > 0)
        azure_list_credentials(p, described, records);
}

const cloud_account azure_account = {
    .serves = serves,
    .identify = identify,
    .finds_fleet = finds_fleet,
    .list_pool_instances = list_pool_instances,
    .credentials = credentials,
};
