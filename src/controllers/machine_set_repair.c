/* A MachineSet's part in remediation: choosing which of the unhealthy Machines to delete now. */
#include "api/core/machine_deployment.h"
#include "base/text.h"
#include "controllers/health.h"
#include "controllers/machine_set.h"
#include "controllers/preflight.h"
#include "engine/workload.h"

/* Machines whose remediation a user asked for come first, then the newest. */
static int compare_urgency(const void *a, const void *b)
{
    const summary *first = (*(const rollout_member *const *)a)->source,
                  *second = (*(const rollout_member *const *)b)->source;
    int by_request = indexed_fields_of(second)->remediation_requested -
                     indexed_fields_of(first)->remediation_requested;
    return by_request != 0 ? by_request : compare_ages(&second, &first);
}

static bool is_being_replaced(const machine_set *set, const machine_deployment *deployment)
{
    condition rolling = condition_get(&deployment->meta, CONDITIONS, "RollingOut");
    return machine_spec_difference(&set->spec.template.spec, &deployment->spec.template.spec) !=
               NULL &&
           rolling.status == CONDITION_TRUE && g_strcmp0(rolling.reason, "OnHold") != 0 &&
           condition_get_status(&deployment->meta, "Progressing") != CONDITION_FALSE &&
           condition_get_status(&deployment->meta, "RolledBack") != CONDITION_TRUE;
}

/* Settled if a deleted machine would be replaced, and the workload cluster is reachable. */
static reconcile_result may_repair(reconcile_context *ctx, const machine_set *set,
                                   const machine_deployment *deployment, cluster_view cluster)
{
    if (deployment != NULL && is_being_replaced(set, deployment))
        return result_waiting(ctx, "CannotBeRemediated", "the rollout will replace it");
    workload_access nodes = ctx_workload(ctx, set->spec.cluster_name);
    if (nodes.cluster == NULL && cluster.indexed->initialized)
        return result_waiting(ctx, "RemediationDeferred", "%s", nodes.problem);
    reconcile_result state = first_unsettled(preflight_check(ctx, set, cluster),
                                             templates_exist(ctx, &set->spec.template.spec));
    return is_settled(state) ? state
                             : result_waiting(ctx, "RemediationDeferred", "%s", state.message);
}

void machine_set_choose_repairs(reconcile_context *ctx, const machine_set *set,
                                cluster_view cluster, const rollout_input *group)
{
    GPtrArray *sick = arena_list(ctx_arena(ctx));
    int in_flight = 0;
    for (size_t i = 0; i < group->member_count; i++) {
        const rollout_member *each = &group->members[i];
        const machine_indexed_fields *indexed = indexed_fields_of(each->source);
        if (indexed->remediation != NULL && each->leaving)
            in_flight++;
        else if (indexed->remediation != NULL && indexed->check_failed)
            g_ptr_array_add(sick, (void *)each);
    }
    if (sick->len == 0)
        return;

    const machine_deployment *deployment = ctx_get(
        ctx, &machine_deployment_kind, meta_owner(&set->meta, &machine_deployment_kind).name);
    int most = G_MAXINT;
    if (deployment != NULL && deployment->max_in_flight != NULL)
        most = count_or_percent(deployment->max_in_flight, machine_set_replicas(set), true);
    reconcile_result allowed = may_repair(ctx, set, deployment, cluster);
    reconcile_result refusal =
        first_unsettled(allowed, result_waiting(ctx, "RemediationDeferred",
                                                "at most %d machine%s may be remediated at once",
                                                most, plural_ending(most)));
    g_ptr_array_sort(sick, compare_urgency);
    array_each(rollout_member, each, sick) {
        if (is_settled(allowed) && in_flight++ < most) {
            /* A Machine that has recovered is spared, though its status does not say so yet. */
            each->broken = health_failure_is_confirmed(ctx, each->source);
            each->replace |= indexed_fields_of(each->source)->remediation_requested;
        } else {
            report(ctx, ctx_edit(ctx, ctx_open(ctx, each->source)),
                   condition_of("OwnerRemediated", refusal));
        }
    }
}
