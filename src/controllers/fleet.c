#include "controllers/fleet.h"

#include "api/core/machine_pool.h"
#include "api/names.h"
#include "controllers/cloud_account.h"

static bool has_worker_instances(pass *p, const capi_cluster *own)
{
    summary_list machines = pass_scan_labelled(p, &machine_kind, LABEL_CLUSTER, own->meta.name);
    list_each(each, machines) {
        const machine *m = pass_open(p, each);
        if (m->spec.provider_id != NULL && meta_label(&m->meta, LABEL_CONTROL_PLANE) == NULL)
            return true;
    }
    summary_list pools = pass_scan_labelled(p, &machine_pool_kind, LABEL_CLUSTER, own->meta.name);
    list_each(each, pools) {
        if (json_array_size(((const machine_pool *)pass_open(p, each))->provider_ids) > 0)
            return true;
    }
    return false;
}

/* Cloud account */

const cloud_account *fleet_provider(pass *p, cluster_view cluster)
{
    for (const controller *const *each = pass_controllers(p); *each != NULL; each++) {
        if ((*each)->account != NULL && (*each)->account->serves(cluster.traits))
            return (*each)->account;
    }
    return NULL;
}

verdict fleet_remove_strays(pass *p, cluster_view cluster, const char *deployment)
{
    const cloud_account *provider = pass_is_fenced(p) ? fleet_provider(p, cluster) : NULL;
    return provider != NULL && provider->remove_strays != NULL
               ? provider->remove_strays(p, cluster, deployment)
               : verdict_settled();
}

static verdict refuse(pass *p, const capi_cluster *own, const char *reason, const char *finding,
                      const char *annotation, const char *value)
{
    return verdict_failed(p, reason,
                          "%s. Nothing is created, deleted or forgotten here. If this is the "
                          "right place, annotate Cluster %s with %s: \"%s\"",
                          finding, own->meta.name, annotation, value);
}

static verdict record_account(pass *p, capi_cluster *own, const cloud_account *provider,
                              const char *account)
{
    verdict found = provider->finds_fleet(p, cluster_named(p, own->meta.name));
    if (!pass_sure(p))
        return verdict_unsure(p);
    if (is_settled(found))
        meta_set_annotation(&own->meta, ANNOTATION_CLOUD_ACCOUNT, account);
    if (found.state != VERDICT_FAILED)
        return found;
    return refuse(p, own, REASON_WRONG_ACCOUNT,
                  arena_printf(pass_arena(p), "the fleet is not in cloud account %s: %s", account,
                               found.message),
                  ANNOTATION_CLOUD_ACCOUNT, account);
}

static verdict verify_account(pass *p, capi_cluster *own)
{
    cluster_view cluster = cluster_named(p, own->meta.name);
    const cloud_account *provider = fleet_provider(p, cluster);
    const char *recorded = meta_annotation(&own->meta, ANNOTATION_CLOUD_ACCOUNT), *account = NULL;
    if (provider == NULL)
        return verdict_settled();
    verdict identified = provider->identify(p, cluster, &account);
    if (!pass_sure(p))
        return verdict_unsure(p);
    if (is_settled(identified) && account == NULL)
        return identified;
    if (recorded == NULL && is_settled(identified))
        return record_account(p, own, provider, account);
    if (recorded == NULL) /* A new fleet has nothing to lose, and its objects report the trouble. */
        return has_worker_instances(p, own) ? identified : verdict_settled();

    /* A failure to ask again closes nothing, as the clients check each new key themselves. */
    if (is_settled(identified))
        tree_set_string(pass_notes(p), "account", account);
    account = tree_string(pass_notes(p), "account");
    if (account == NULL)
        return identified;
    if (g_str_equal(account, recorded))
        return verdict_settled();
    return refuse(p, own, REASON_WRONG_ACCOUNT,
                  arena_printf(pass_arena(p),
                               "the fleet is in cloud account %s, and the credentials reach %s",
                               recorded, account),
                  ANNOTATION_CLOUD_ACCOUNT, account);
}

/* Workload cluster */

static bool has_node_with_id(pass *p, workload *nodes, const char *provider_id)
{
    return provider_id != NULL && workload_nodes_with_id(p, nodes, provider_id).count > 0;
}

/* A cloud can replace all of a pool's instances while drover is away. */
static bool holds_replacements(pass *p, const capi_cluster *own, workload *nodes)
{
    cluster_view cluster = cluster_named(p, own->meta.name);
    const cloud_account *provider = fleet_provider(p, cluster);
    json_auto_t *provider_ids = json_array();
    if (provider != NULL && provider->list_pool_instances != NULL)
        provider->list_pool_instances(p, cluster, provider_ids);
    tree_each(id, provider_ids) {
        if (has_node_with_id(p, nodes, json_string_value(id)))
            return true;
    }
    return false;
}

/* True as well if the fleet has never had a Node. */
static bool holds_fleet(pass *p, const capi_cluster *own, workload *nodes)
{
    bool had_nodes = false;
    summary_list machines = pass_scan_labelled(p, &machine_kind, LABEL_CLUSTER, own->meta.name);
    list_each(each, machines) {
        const machine *m = pass_open(p, each);
        if (has_node_with_id(p, nodes, m->spec.provider_id))
            return true;
        had_nodes |= m->node_name != NULL;
    }
    summary_list pools = pass_scan_labelled(p, &machine_pool_kind, LABEL_CLUSTER, own->meta.name);
    list_each(each, pools) {
        const machine_pool *pool = pass_open(p, each);
        tree_each(id, pool->provider_ids) {
            if (has_node_with_id(p, nodes, json_string_value(id)))
                return true;
        }
        had_nodes |= json_array_size(pool->node_refs) > 0;
    }
    return !had_nodes || holds_replacements(p, own, nodes);
}

static verdict verify_workload(pass *p, capi_cluster *own, workload *nodes)
{
    const char *recorded = meta_annotation(&own->meta, ANNOTATION_WORKLOAD_UID);
    const char *uid = workload_uid(p, nodes);
    if (g_strcmp0(recorded, uid) == 0)
        return verdict_settled();
    /* A control plane that fails to start is made again, as another cluster. */
    bool may_record = recorded == NULL || (!own->initialized && !has_worker_instances(p, own));
    if (may_record && holds_fleet(p, own, nodes)) {
        meta_set_annotation(&own->meta, ANNOTATION_WORKLOAD_UID, uid);
        return verdict_settled();
    }
    const char *finding =
        recorded != NULL
            ? arena_printf(pass_arena(p),
                           "the fleet's workload cluster has the kube-system UID %s, and the "
                           "kubeconfig leads to one with %s",
                           recorded, uid)
            : "the kubeconfig leads to a workload cluster that has none of the fleet's Nodes";
    return refuse(p, own, REASON_WRONG_CLUSTER, finding, ANNOTATION_WORKLOAD_UID, uid);
}

static fleet_check closed(verdict why)
{
    return (fleet_check){.fence = FENCE_CLOSED, .why = why};
}

fleet_check fleet_verify(pass *p, capi_cluster *own)
{
    if (!pass_is_fenced(p))
        return (fleet_check){.fence = FENCE_OPEN};
    verdict account = verify_account(p, own);
    /* The credentials have changed, and nothing may start until it is known where they lead. */
    if (account.state == VERDICT_PENDING && fence_get(p).state == FENCE_OPEN)
        fence_set(p, FENCE_ON_REQUEST, verdict_settled());
    workload_access access = pass_any_workload(p, own->meta.name);
    if (!is_settled(account))
        return closed(account);
    if (access.cluster == NULL)
        return state_serial_unknown(p, own, access.problem);
    verdict cluster = verify_workload(p, own, access.cluster);
    if (is_settled(cluster))
        return state_serial_check(p, own, access.cluster);
    state_serial_forget_check(p);
    return closed(cluster);
}

static bool is_wrong_place(verdict why)
{
    static const char *const reasons[] = {REASON_WRONG_ACCOUNT, REASON_WRONG_CLUSTER,
                                          REASON_STATE_OUTDATED, NULL};
    return why.reason != NULL && g_strv_contains(reasons, why.reason);
}

void fleet_conclude(pass *p, capi_cluster *own, fleet_check checked)
{
    verdict written = pass_conclude(p, verdict_settled());
    if (!pass_is_fenced(p) || written.state == VERDICT_PENDING)
        return;
    fence_state before = fence_get(p).state;
    if (!pass_sure(p) && !is_wrong_place(checked.why)) {
        /* A read that fails takes back nothing that is known. */
        if (before == FENCE_OPEN || before == FENCE_UNVERIFIED || before == FENCE_CLOSED)
            return;
        checked = closed(written);
    } else if (checked.fence == FENCE_ON_REQUEST && !is_settled(written)) {
        checked = closed(written);
    }
    fence_set(p, checked.fence, checked.why);
    condition verified = condition_of(CONDITION_FLEET_VERIFIED, checked.why);
    if (!is_settled(checked.why) && !is_wrong_place(checked.why))
        verified.status = TRUTH_UNKNOWN;
    report(p, &own->meta, verified);
}
