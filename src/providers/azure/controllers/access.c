#include "providers/azure/controllers/access.h"

#include <string.h>

#include "api/names.h"
#include "providers/azure/controllers/identity.h"

static object_ref reference_of(cluster_view cluster)
{
    object_ref ref = cluster.indexed->infrastructure;
    return ref_kind(ref) == &azure_cluster_kind ? ref : cluster.indexed->control_plane;
}

const azure_cluster *azure_described_by(reconcile_context *ctx, cluster_view cluster)
{
    return (const azure_cluster *)referenced(ctx, reference_of(cluster));
}

reconcile_result azure_cluster_of(reconcile_context *ctx, cluster_view cluster,
                                  const azure_cluster **found)
{
    if (cluster.object == NULL)
        return result_waiting(ctx, "ClusterNotFound", "its Cluster does not exist");
    object_ref ref = reference_of(cluster);
    if (ref_kind(ref) != &azure_cluster_kind && ref_kind(ref) != &azure_control_plane_kind)
        return result_failed(
            ctx, "NotAnAzureCluster",
            "Cluster %s refers to neither an AzureCluster nor an AzureManagedControlPlane",
            cluster.object->name);
    *found = azure_described_by(ctx, cluster);
    return *found != NULL ? result_settled() : reference_missing(ctx, ref);
}

const char *azure_account_name(reconcile_context *ctx, const azure_placement *at,
                               const char *tenant)
{
    g_autofree char *subscription = g_ascii_strdown(at->subscription, -1);
    return arena_printf(ctx_arena(ctx), "azure/%s/%s/%s", azure_cloud_named(at->environment)->name,
                        subscription, tenant);
}

/* The Cluster's annotation wins over the pool's, as that is where an operator accepts another
 * account. */
static const char *recorded_tenant(reconcile_context *ctx, const azure_placement *at,
                                   const char *pools_account)
{
    const char *accounts[] = {cluster_named(ctx, at->cluster).indexed->cloud_account,
                              pools_account};
    const char *prefix = azure_account_name(ctx, at, "");
    for (size_t i = 0; i < G_N_ELEMENTS(accounts); i++) {
        if (accounts[i] != NULL && g_str_has_prefix(accounts[i], prefix))
            return accounts[i] + strlen(prefix);
    }
    return NULL;
}

static reconcile_result reach(reconcile_context *ctx, const object_meta *obj, azure_placement at,
                              const char *account, azure_target *target)
{
    reconcile_result state = azure_check_names(ctx, &at);
    if (!is_settled(state))
        return state;
    if (azure_cloud_named(at.environment) == NULL)
        return result_failed(ctx, "UnknownCloud",
                             "spec.azureEnvironment must be AzurePublicCloud, AzureChinaCloud or "
                             "AzureUSGovernmentCloud, not %s",
                             at.environment);
    azure_credentials credentials;
    state = azure_log_in(ctx, obj, &at, &credentials);
    if (!ctx_reads_complete(ctx))
        return result_incomplete(ctx);
    if (!is_settled(state))
        return state;
    *target = azure_target_at(ctx_arena(ctx), &at, &credentials);
    target->tenant = recorded_tenant(ctx, &at, account);
    return state;
}

reconcile_result azure_return_to(reconcile_context *ctx, const object_meta *obj,
                                 const char *placement, const char *account, azure_target *target)
{
    azure_placement at;
    if (!azure_placement_parse(ctx_arena(ctx), placement, &at))
        return result_waiting(ctx, "WaitingForPool", "its pool has not been found in Azure yet");
    return reach(ctx, obj, at, account, target);
}

reconcile_result azure_return_to_pool(reconcile_context *ctx, const object_meta *obj,
                                      const object_meta *pool, azure_target *target)
{
    return azure_return_to(ctx, obj, meta_annotation(pool, ANNOTATION_AZURE_PLACEMENT),
                           meta_annotation(pool, ANNOTATION_CLOUD_ACCOUNT), target);
}

/* Editing the cluster's group or subscription must not leave one fleet behind and build another. */
static reconcile_result refuse_to_move(reconcile_context *ctx, const azure_placement *recorded,
                                       azure_target *target)
{
    azure_target before = azure_target_at(ctx_arena(ctx), recorded, &target->credentials);
    bool is_same = azure_is_same_resource(&before, target);
    target->at.claimed = is_same && recorded->claimed;
    if (!is_same && azure_read_target(ctx, &before, false) != NULL)
        return result_failed(
            ctx, "PlacementChanged",
            "it is at %s, and its cluster now points to %s; undo that, or delete the pool first",
            before.id, target->id);
    return ctx_reads_complete(ctx) ? result_settled() : result_incomplete(ctx);
}

reconcile_result azure_locate(reconcile_context *ctx, const object_meta *obj,
                              const azure_cluster *cluster, azure_placement wanted,
                              azure_target *target)
{
    azure_placement recorded;
    bool was_placed = azure_placement_parse(
        ctx_arena(ctx), meta_annotation(obj, ANNOTATION_AZURE_PLACEMENT), &recorded);
    wanted.store = was_placed ? recorded.store : ctx_store_identity(ctx);
    wanted.environment = cluster->environment;
    wanted.subscription =
        is_nonempty(cluster->subscription) ? cluster->subscription : azure_usual_subscription(ctx);
    if (wanted.subscription == NULL)
        return result_failed(ctx, "NoSubscription", "%s %s needs spec.subscriptionID",
                             cluster->meta.kind->name, cluster->meta.name);
    if (is_nonempty(cluster->identity_name)) {
        wanted.identity_name = cluster->identity_name;
        wanted.identity_namespace = nonempty_or(cluster->identity_namespace, obj->namespace);
    }
    reconcile_result state =
        reach(ctx, obj, wanted, meta_annotation(obj, ANNOTATION_CLOUD_ACCOUNT), target);
    return is_settled(state) && was_placed ? refuse_to_move(ctx, &recorded, target) : state;
}

void azure_report(reconcile_context *ctx, object_meta *obj, condition wanted)
{
    condition_set(obj, CONDITIONS_OLD_FORM, wanted, ctx_now(ctx));
}
