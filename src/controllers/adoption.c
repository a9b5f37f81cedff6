#include "controllers/adoption.h"

#include <string.h>

#include "api/core/machine_deployment.h"
#include "api/core/machine_set.h"
#include "api/names.h"
#include "base/nonempty.h"
#include "controllers/cloud_account.h"
#include "controllers/fleet.h"
#include "controllers/machine_pool_member.h"
#include "schema/format.h"

reconcile_result adoption_check_nodes(reconcile_context *ctx, const char *cluster_name,
                                      const char *resource, const json_t *provider_ids)
{
    const object_meta *cluster = ctx_get(ctx, &cluster_kind, cluster_name);
    if (json_array_size(provider_ids) == 0 ||
        (cluster != NULL &&
         g_strcmp0(meta_annotation(cluster, ANNOTATION_ADOPT_WITHOUT_NODES), "true") == 0))
        return result_settled();
    workload_access access = ctx_workload(ctx, cluster_name);
    if (access.cluster != NULL && fleet_has_any_node(ctx, access.cluster, provider_ids))
        return result_settled();
    if (!ctx_reads_complete(ctx))
        return result_incomplete(ctx);
    if (access.cluster == NULL)
        return result_waiting(ctx, REASON_NODES_NOT_FOUND,
                              "%s is adopted once its Nodes can be seen: %s", resource,
                              access.problem);
    return result_failed(ctx, REASON_NODES_NOT_FOUND,
                         "%s is not adopted, as the workload cluster has none of its Nodes. Is the "
                         "kubeconfig another cluster's? If it is the right one, annotate Cluster "
                         "%s with " ANNOTATION_ADOPT_WITHOUT_NODES ": \"true\"",
                         resource, cluster_name);
}

object_ref machine_group_of(const machine *m)
{
    const object_meta *meta = &m->meta;
    if (meta_label(meta, LABEL_DEPLOYMENT) != NULL)
        return (object_ref){CLUSTER_GROUP, machine_deployment_kind.name,
                            meta_label(meta, LABEL_DEPLOYMENT)};
    if (meta_label(meta, LABEL_SET) != NULL)
        return (object_ref){CLUSTER_GROUP, machine_set_kind.name, meta_label(meta, LABEL_SET)};
    return (object_ref){CLUSTER_GROUP, machine_kind.name, meta->name};
}

bool is_machine_name_of(const char *deployment, const char *name)
{
    return g_str_has_prefix(name, deployment) &&
           pattern_matches("^-[a-z0-9]{5,10}-[a-z0-9]{5}$", name + strlen(deployment));
}

bool machine_may_run_in(reconcile_context *ctx, const machine *m, const char *zone)
{
    const summary *set =
        ctx_peek(ctx, &machine_set_kind, meta_owner(&m->meta, &machine_set_kind).name);
    const char *named =
        set != NULL
            ? ((const machine_set_indexed_fields *)set->indexed)->template.spec.failure_domain
            : m->spec.failure_domain;
    return !is_nonempty(named) || g_strcmp0(named, zone) == 0;
}

const object_meta *adopter_for(reconcile_context *ctx, const object_meta *obj, object_ref group)
{
    const object_meta *found = referenced(ctx, group);
    return found == NULL || asks_to_adopt(obj) ? obj : found;
}

adoption_choice adoption_contest(reconcile_context *ctx, const object_meta *obj, const char *key)
{
    summary_list rivals = ctx_scan_key(ctx, obj->kind, key);
    list_each(each, rivals) {
        if (report_of(ctx, ctx_open(ctx, each), ROLE_MACHINE).provider_id != NULL ||
            strcmp(each->name, obj->name) < 0)
            return CHOICE_LOST;
    }
    return rivals.count == 1 ? CHOICE_WON : CHOICE_CONTESTED;
}

void report_strays(reconcile_context *ctx, object_meta *template, const char *strays)
{
    condition found = {.type = CONDITION_ACCOUNTED_FOR,
                       .status = condition_status_of(strays == NULL),
                       .reason = "StrayInstances",
                       .message = strays,
                       .severity = "Warning"};
    if (strays != NULL)
        ctx_event(ctx, true, found.reason, "%s", strays);
    condition_set(template, CONDITIONS_OLD_FORM, found, ctx_now(ctx));
}

bool accepts_old_state(reconcile_context *ctx, cluster_view cluster)
{
    return cluster.object != NULL &&
           meta_annotation(ctx_open(ctx, cluster.object), ANNOTATION_ACCEPT_STATE) != NULL;
}

reconcile_result remove_surplus_strays(reconcile_context *ctx, const object_meta *template,
                                       cluster_view cluster)
{
    reconcile_result state = result_settled();
    if (!accepts_old_state(ctx, cluster))
        return state;
    const cloud_account *provider = ctx_controller(ctx, template->kind)->account;
    summary_list deployments = ctx_scan_all(ctx, &machine_deployment_kind);
    list_each(each, deployments) {
        const machine_deployment *user = ctx_open(ctx, each);
        if (g_strcmp0(user->spec.template.spec.infrastructure.name, template->name) == 0 &&
            g_strcmp0(user->spec.cluster_name, cluster.object->name) == 0 && !user->paused &&
            meta_annotation(&user->meta, ANNOTATION_PAUSED) == NULL &&
            user->status.available >= int_or(user->spec.replicas, 1))
            state = first_unsettled(state, provider->remove_strays(ctx, cluster, each->name));
    }
    return state;
}

bool template_is_in_use(reconcile_context *ctx, const object_meta *template, cluster_view *cluster)
{
    const char *owner = meta_owner(template, &cluster_kind).name;
    *cluster = cluster_named(ctx, owner != NULL ? owner : meta_label(template, LABEL_CLUSTER));
    return cluster->indexed->provisioned && !cluster->indexed->paused && !template->deleting;
}
