/* A set's part in remediation: choosing among the machines that a health check has given up on. */
#include "api/core/machine_deployment.h"
#include "controllers/health.h"
#include "controllers/preflight.h"
#include "controllers/set.h"
#include "engine/workload.h"

/* Those that a user asked for, then the newest. */
static int compare_urgency(const void *a, const void *b)
{
    const summary *first = (*(const rollout_member *const *)a)->source,
                  *second = (*(const rollout_member *const *)b)->source;
    int by_request =
        traits_of(second)->remediation_requested - traits_of(first)->remediation_requested;
    return by_request != 0 ? by_request : compare_ages(&second, &first);
}

static bool is_being_replaced(const machine_set *set, const machine_deployment *deployment)
{
    condition rolling = condition_get(&deployment->meta, CONDITIONS, "RollingOut");
    return machine_spec_difference(&set->spec.template.spec, &deployment->spec.template.spec) !=
               NULL &&
           rolling.status == TRUTH_TRUE && g_strcmp0(rolling.reason, "OnHold") != 0 &&
           condition_status(&deployment->meta, "Progressing") != TRUTH_FALSE &&
           condition_status(&deployment->meta, "RolledBack") != TRUTH_TRUE;
}

/* Settled if a deleted machine would be replaced, and its illness is not only in our view of it. */
static verdict may_repair(pass *p, const machine_set *set, const machine_deployment *deployment,
                          cluster_view cluster)
{
    if (deployment != NULL && is_being_replaced(set, deployment))
        return verdict_waiting(p, "CannotBeRemediated", "the rollout will replace it");
    workload_access nodes = pass_workload(p, set->spec.cluster_name);
    if (nodes.cluster == NULL && cluster.traits->initialized)
        return verdict_waiting(p, "RemediationDeferred", "%s", nodes.problem);
    verdict state =
        either(preflight_check(p, set, cluster), templates_exist(p, &set->spec.template.spec));
    return is_settled(state) ? state
                             : verdict_waiting(p, "RemediationDeferred", "%s", state.message);
}

void set_choose_repairs(pass *p, const machine_set *set, cluster_view cluster,
                        const rollout_input *group)
{
    GPtrArray *sick = arena_list(pass_arena(p));
    int in_flight = 0;
    for (size_t i = 0; i < group->member_count; i++) {
        const rollout_member *each = &group->members[i];
        const machine_traits *traits = traits_of(each->source);
        if (traits->remediation != NULL && each->leaving)
            in_flight++;
        else if (traits->remediation != NULL && traits->check_failed)
            g_ptr_array_add(sick, (void *)each);
    }
    if (sick->len == 0)
        return;

    const machine_deployment *deployment = pass_get(
        p, &machine_deployment_kind, meta_owner(&set->meta, &machine_deployment_kind).name);
    int most = G_MAXINT;
    if (deployment != NULL && deployment->max_in_flight != NULL)
        most = count_or_percent(deployment->max_in_flight, set_replicas(set), true);
    verdict allowed = may_repair(p, set, deployment, cluster);
    verdict refusal =
        either(allowed, verdict_waiting(p, "RemediationDeferred",
                                        "at most %d machines may be remediated at once", most));
    g_ptr_array_sort(sick, compare_urgency);
    array_each(rollout_member, each, sick) {
        if (is_settled(allowed) && in_flight++ < most) {
            /* One that has recovered is about to say so in its own status. */
            each->broken = health_failure_is_confirmed(p, each->source);
            each->replace |= traits_of(each->source)->remediation_requested;
        } else {
            report(p, pass_edit(p, pass_open(p, each->source)),
                   condition_of("OwnerRemediated", refusal));
        }
    }
}
