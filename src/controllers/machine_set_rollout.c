/* A MachineSet's part in its deployment's rollout. */
#include "api/names.h"
#include "controllers/deployment.h"

bool machine_set_is_superseded(reconcile_context *ctx, const machine_set *set)
{
    const summary *owner = ctx_peek(ctx, &machine_deployment_kind,
                                    meta_owner(&set->meta, &machine_deployment_kind).name);
    const deployment_indexed_fields *deployment = owner != NULL ? owner->indexed : NULL;
    const summary *own = ctx_peek(ctx, &machine_set_kind, set->meta.name);
    return deployment != NULL && own != NULL &&
           (meta_annotation(&set->meta, ANNOTATION_ROLLED_BACK) != NULL ||
            !machine_set_matches(ctx, own, &deployment->wanted, deployment->rollout_after));
}

/* The other sets' machines stay until their zone's turn, so new ones go to the zone in turn. */
static const char *const *zones_of_neighbours(reconcile_context *ctx, const machine_set *set,
                                              const char *in_turn)
{
    GPtrArray *zones = arena_list(ctx_arena(ctx));
    const char *deployment = meta_owner(&set->meta, &machine_deployment_kind).name;
    summary_list machines =
        deployment != NULL ? ctx_scan_labelled(ctx, &machine_kind, LABEL_DEPLOYMENT, deployment)
                           : (summary_list){0};
    list_each(each, machines) {
        const machine_indexed_fields *indexed = indexed_fields_of(each);
        if (g_strcmp0(each->controller_uid, set->meta.uid) != 0 && !each->deleting &&
            indexed->available && indexed->failure_domain != NULL &&
            !g_str_equal(indexed->failure_domain, in_turn))
            g_ptr_array_add(zones, (void *)indexed->failure_domain);
    }
    g_ptr_array_add(zones, NULL);
    return (const char *const *)zones->pdata;
}

void machine_set_join_rollout(reconcile_context *ctx, const machine_set *set, rollout_input *group)
{
    int staying = 0;
    for (size_t i = 0; i < group->member_count; i++)
        staying += !group->members[i].leaving;
    group->zone = meta_annotation(&set->meta, ANNOTATION_ZONE_IN_TURN);
    if (staying == group->limits.replicas)
        return;
    group->is_superseded = machine_set_is_superseded(ctx, set);
    if (group->zone != NULL && !group->is_superseded && staying < group->limits.replicas)
        group->neighbours = zones_of_neighbours(ctx, set, group->zone);
}
