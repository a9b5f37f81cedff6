#include "controllers/fleet.h"

#include "api/core/machine_pool.h"
#include "api/names.h"
#include "api/provider_table.h"
#include "controllers/cloud_account.h"

static bool has_worker_instances(reconcile_context *ctx, const capi_cluster *obj)
{
    summary_list machines = ctx_scan_labelled(ctx, &machine_kind, LABEL_CLUSTER, obj->meta.name);
    list_each(each, machines) {
        const machine *m = ctx_open(ctx, each);
        if (m->spec.provider_id != NULL && meta_label(&m->meta, LABEL_CONTROL_PLANE) == NULL)
            return true;
    }
    summary_list pools = ctx_scan_labelled(ctx, &machine_pool_kind, LABEL_CLUSTER, obj->meta.name);
    list_each(each, pools) {
        if (json_array_size(((const machine_pool *)ctx_open(ctx, each))->provider_ids) > 0)
            return true;
    }
    return false;
}

/* Cloud account */

const cloud_account *fleet_provider(reconcile_context *ctx, cluster_view cluster)
{
    for (const controller *const *each = ctx_controllers(ctx); *each != NULL; each++) {
        if ((*each)->account != NULL && (*each)->account->serves(cluster.indexed))
            return (*each)->account;
    }
    return NULL;
}

reconcile_result fleet_remove_strays(reconcile_context *ctx, cluster_view cluster,
                                     const char *deployment)
{
    const cloud_account *provider = ctx_is_fenced(ctx) ? fleet_provider(ctx, cluster) : NULL;
    return provider != NULL && provider->remove_strays != NULL
               ? provider->remove_strays(ctx, cluster, deployment)
               : result_settled();
}

static reconcile_result refuse(reconcile_context *ctx, const capi_cluster *obj, const char *reason,
                               const char *finding, const char *annotation, const char *value)
{
    return result_failed(ctx, reason,
                         "%s. Nothing is created, deleted or forgotten here. If this is the "
                         "right place, annotate Cluster %s with %s: \"%s\"",
                         finding, obj->meta.name, annotation, value);
}

static reconcile_result record_account(reconcile_context *ctx, capi_cluster *obj,
                                       const cloud_account *provider, const char *account)
{
    reconcile_result found = provider->finds_fleet(ctx, cluster_named(ctx, obj->meta.name));
    if (!ctx_reads_complete(ctx))
        return result_incomplete(ctx);
    if (is_settled(found))
        meta_set_annotation(&obj->meta, ANNOTATION_CLOUD_ACCOUNT, account);
    if (found.state != RESULT_FAILED)
        return found;
    return refuse(ctx, obj, REASON_WRONG_ACCOUNT,
                  arena_printf(ctx_arena(ctx), "the fleet is not in cloud account %s: %s", account,
                               found.message),
                  ANNOTATION_CLOUD_ACCOUNT, account);
}

static reconcile_result verify_account(reconcile_context *ctx, capi_cluster *obj)
{
    cluster_view cluster = cluster_named(ctx, obj->meta.name);
    const cloud_account *provider = fleet_provider(ctx, cluster);
    const char *recorded = meta_annotation(&obj->meta, ANNOTATION_CLOUD_ACCOUNT), *account = NULL;
    if (provider == NULL)
        return result_settled();
    reconcile_result identified = provider->identify(ctx, cluster, &account);
    if (!ctx_reads_complete(ctx))
        return result_incomplete(ctx);
    if (is_settled(identified) && account == NULL)
        return identified;
    if (recorded == NULL && is_settled(identified))
        return record_account(ctx, obj, provider, account);
    if (recorded == NULL) /* A new fleet has nothing to lose, and its objects report the trouble. */
        return has_worker_instances(ctx, obj) ? identified : result_settled();

    /* A failed re-check keeps the last known account, as the clients check each new key
     * themselves. */
    if (is_settled(identified))
        tree_set_string(ctx_scratch(ctx), "account", account);
    account = tree_string(ctx_scratch(ctx), "account");
    if (account == NULL)
        return identified;
    if (g_str_equal(account, recorded))
        return result_settled();
    return refuse(ctx, obj, REASON_WRONG_ACCOUNT,
                  arena_printf(ctx_arena(ctx),
                               "the fleet is in cloud account %s, and the credentials reach %s",
                               recorded, account),
                  ANNOTATION_CLOUD_ACCOUNT, account);
}

/* Workload cluster */

reconcile_result fleet_workload_login(reconcile_context *ctx, const char *cluster_name,
                                      workload_login *login)
{
    cluster_view cluster = cluster_named(ctx, cluster_name);
    const cloud_account *provider = fleet_provider(ctx, cluster);
    if (provider == NULL ||
        !provider_kind_of(ref_kind(cluster.indexed->control_plane))->has_native_login)
        return result_settled();
    return provider->workload_login(ctx, cluster, login);
}

bool fleet_has_any_node(reconcile_context *ctx, workload *nodes, const json_t *provider_ids)
{
    tree_each(id, provider_ids) {
        if (workload_nodes_with_id(ctx, nodes, json_string_value(id)).count > 0)
            return true;
    }
    return false;
}

/* Whether the cluster has a Node of the fleet. True as well if the fleet has never had one:
 * what it is yet to adopt is checked by adoption_check_nodes. */
static bool holds_fleet(reconcile_context *ctx, const capi_cluster *obj, workload *nodes)
{
    bool had_nodes = false;
    summary_list machines = ctx_scan_labelled(ctx, &machine_kind, LABEL_CLUSTER, obj->meta.name);
    list_each(each, machines) {
        const machine *m = ctx_open(ctx, each);
        if (m->spec.provider_id != NULL &&
            workload_nodes_with_id(ctx, nodes, m->spec.provider_id).count > 0)
            return true;
        had_nodes |= m->node_name != NULL;
    }
    summary_list pools = ctx_scan_labelled(ctx, &machine_pool_kind, LABEL_CLUSTER, obj->meta.name);
    list_each(each, pools) {
        const machine_pool *pool = ctx_open(ctx, each);
        if (fleet_has_any_node(ctx, nodes, pool->provider_ids))
            return true;
        had_nodes |= json_array_size(pool->node_refs) > 0;
    }
    /* A cloud can replace all of a pool's instances while drover is away. */
    cluster_view cluster = cluster_named(ctx, obj->meta.name);
    const cloud_account *provider = fleet_provider(ctx, cluster);
    json_auto_t *replacements = json_array();
    if (had_nodes && provider != NULL && provider->list_pool_instances != NULL)
        provider->list_pool_instances(ctx, cluster, replacements);
    return !had_nodes || fleet_has_any_node(ctx, nodes, replacements);
}

/* Whether an object of that kind shows in its condition that adoption_check_nodes has refused. */
static bool misses_nodes(reconcile_context *ctx, const capi_cluster *obj, const api_kind *kind,
                         const char *type)
{
    summary_list found = ctx_scan_labelled(ctx, kind, LABEL_CLUSTER, obj->meta.name);
    list_each(each, found) {
        const char *reason = condition_get(ctx_open(ctx, each), CONDITIONS, type).reason;
        if (g_strcmp0(reason, REASON_NODES_NOT_FOUND) == 0)
            return true;
    }
    return false;
}

/* A control plane that fails to start is made again, as another cluster. And a Cluster that was
 * applied before its groups may have recorded a cluster in which they then find no Nodes. */
static bool is_record_provisional(reconcile_context *ctx, const capi_cluster *obj)
{
    return !has_worker_instances(ctx, obj) &&
           (!obj->initialized || misses_nodes(ctx, obj, &machine_pool_kind, "Settled") ||
            misses_nodes(ctx, obj, &machine_kind, "InfrastructureReady"));
}

static reconcile_result verify_workload(reconcile_context *ctx, capi_cluster *obj, workload *nodes)
{
    const char *recorded = meta_annotation(&obj->meta, ANNOTATION_WORKLOAD_UID);
    const char *uid = workload_uid(ctx, nodes);
    if (g_strcmp0(recorded, uid) == 0)
        return result_settled();
    if ((recorded == NULL || is_record_provisional(ctx, obj)) && holds_fleet(ctx, obj, nodes)) {
        meta_set_annotation(&obj->meta, ANNOTATION_WORKLOAD_UID, uid);
        return result_settled();
    }
    const char *finding =
        recorded != NULL
            ? arena_printf(ctx_arena(ctx),
                           "the fleet's workload cluster has the kube-system UID %s, and the "
                           "kubeconfig leads to one with %s",
                           recorded, uid)
            : "the kubeconfig leads to a workload cluster that has none of the fleet's Nodes";
    return refuse(ctx, obj, REASON_WRONG_CLUSTER, finding, ANNOTATION_WORKLOAD_UID, uid);
}

static fleet_check closed(reconcile_result why)
{
    return (fleet_check){.fence = FENCE_CLOSED, .why = why};
}

fleet_check fleet_verify(reconcile_context *ctx, capi_cluster *obj)
{
    if (!ctx_is_fenced(ctx))
        return (fleet_check){.fence = FENCE_OPEN};
    reconcile_result account = verify_account(ctx, obj);
    /* The credentials have changed, and nothing may start until it is known where they lead. */
    if (account.state == RESULT_PENDING && fence_get(ctx).state == FENCE_OPEN)
        fence_set(ctx, FENCE_ON_REQUEST, result_settled());
    workload_access access = ctx_any_workload(ctx, obj->meta.name);
    if (!is_settled(account))
        return closed(account);
    if (access.cluster == NULL)
        return state_serial_unknown(ctx, obj, access.problem);
    reconcile_result cluster = verify_workload(ctx, obj, access.cluster);
    if (is_settled(cluster))
        return state_serial_check(ctx, obj, access.cluster);
    state_serial_forget_check(ctx);
    return closed(cluster);
}

static bool is_wrong_place(reconcile_result why)
{
    static const char *const reasons[] = {REASON_WRONG_ACCOUNT, REASON_WRONG_CLUSTER,
                                          REASON_STATE_OUTDATED, NULL};
    return why.reason != NULL && g_strv_contains(reasons, why.reason);
}

void fleet_conclude(reconcile_context *ctx, capi_cluster *obj, fleet_check checked)
{
    reconcile_result written = ctx_conclude(ctx, result_settled());
    if (!ctx_is_fenced(ctx) || written.state == RESULT_PENDING)
        return;
    fence_state before = fence_get(ctx).state;
    if (!ctx_reads_complete(ctx) && !is_wrong_place(checked.why)) {
        /* A failed read leaves an earlier finding in place. */
        if (before == FENCE_OPEN || before == FENCE_UNVERIFIED || before == FENCE_CLOSED)
            return;
        checked = closed(written);
    } else if (checked.fence == FENCE_ON_REQUEST && !is_settled(written)) {
        checked = closed(written);
    }
    fence_set(ctx, checked.fence, checked.why);
    condition verified = condition_of(CONDITION_FLEET_VERIFIED, checked.why);
    if (!is_settled(checked.why) && !is_wrong_place(checked.why))
        verified.status = CONDITION_UNKNOWN;
    report(ctx, &obj->meta, verified);
}
