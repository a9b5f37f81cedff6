#include "controllers/cluster_members.h"

#include "api/names.h"
#include "api/rules.h"
#include "controllers/machine_counts.h"
#include "controllers/orphan.h"

static summary_list members(reconcile_context *ctx, const capi_cluster *obj, const api_kind *kind,
                            bool control_plane)
{
    summary_list all = ctx_scan_labelled(ctx, kind, LABEL_CLUSTER, obj->meta.name);
    summary_list chosen = {.items = all.items};
    list_each(member, all) {
        if (kind != &machine_kind || indexed_fields_of(member)->control_plane == control_plane)
            chosen.items[chosen.count++] = member;
    }
    return chosen;
}

/* The objects of drover's own providers that still have a finalizer, and so may still have cloud
 * resources, even if they have lost their owner. */
static summary_list cloud_objects(reconcile_context *ctx, const capi_cluster *obj)
{
    for (const controller *const *each = ctx_controllers(ctx); *each != NULL; each++) {
        const api_kind *kind = (*each)->kind;
        if (!g_str_equal(kind->group, INFRASTRUCTURE_GROUP) || rules_of(kind) == NULL)
            continue;
        summary_list all = members(ctx, obj, kind, false), held = {.items = all.items};
        list_each(member, all) {
            if (meta_has_finalizers(ctx_open(ctx, member)))
                held.items[held.count++] = member;
        }
        if (held.count > 0)
            return held;
    }
    return (summary_list){.items = arena_alloc(ctx_arena(ctx), 1, sizeof(void *))};
}

summary_list cluster_ungrouped_machines(reconcile_context *ctx, const capi_cluster *obj)
{
    return ctx_scan_key(ctx, &machine_kind, obj->meta.name);
}

control_plane_machines cluster_control_plane_machines(reconcile_context *ctx,
                                                      const capi_cluster *obj)
{
    summary_list machines = cluster_ungrouped_machines(ctx, obj);
    control_plane_machines found = {0};
    list_each(each, machines) {
        const machine_indexed_fields *indexed = indexed_fields_of(each);
        found.exists |= indexed->control_plane;
        found.has_node |= indexed->control_plane && indexed->has_node;
        found.is_available |= indexed->control_plane && indexed->available;
    }
    return found;
}

bool cluster_has_machines(reconcile_context *ctx, const capi_cluster *obj)
{
    return members(ctx, obj, &machine_kind, false).count > 0 ||
           members(ctx, obj, &machine_pool_kind, false).count > 0 ||
           members(ctx, obj, &machine_deployment_kind, false).count > 0 ||
           cloud_objects(ctx, obj).count > 0;
}

static reconcile_result delete_all(reconcile_context *ctx, const capi_cluster *obj,
                                   summary_list doomed, const char *reason)
{
    list_each(member, doomed) {
        if (member->controller_uid != NULL && !g_str_equal(member->controller_uid, obj->meta.uid))
            continue;
        if (asks_to_orphan(&obj->meta))
            orphan_object(ctx, ctx_open(ctx, member));
        else
            ctx_delete_summary(ctx, member);
    }
    if (doomed.count == 0)
        return result_settled();
    return result_waiting(ctx, reason, "waiting for its %s to go", doomed.items[0]->kind->plural);
}

reconcile_result cluster_delete_workers(reconcile_context *ctx, const capi_cluster *obj)
{
    const char *reason = "WaitingForWorkersDeletion";
    const api_kind *kinds[] = {&machine_deployment_kind, &machine_pool_kind, &machine_set_kind,
                               &machine_kind};
    reconcile_result state = result_settled();
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        state = first_unsettled(state,
                                delete_all(ctx, obj, members(ctx, obj, kinds[i], false), reason));
    return is_settled(state) ? delete_all(ctx, obj, cloud_objects(ctx, obj), reason) : state;
}

reconcile_result cluster_delete_control_plane_machines(reconcile_context *ctx,
                                                       const capi_cluster *obj)
{
    return delete_all(ctx, obj, members(ctx, obj, &machine_kind, true),
                      "WaitingForControlPlaneDeletion");
}
