/* A set's part in remediation: deleting the machines that a health check has given up on. */
#include "api/core/machine_deployment.h"
#include "control/core/health.h"
#include "control/core/preflight.h"
#include "control/core/set.h"
#include "control/rollout/pacing.h"
#include "engine/workload.h"

/* Those that a user asked for, then the newest. */
static int compare_urgency(const void *a, const void *b)
{
    bool first = traits_of(*(const summary *const *)a)->remediation_requested;
    bool second = traits_of(*(const summary *const *)b)->remediation_requested;
    return first != second ? second - first : compare_ages(b, a);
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

/* One whose Node registers and is given up on within the hour has not really joined either. */
static bool failed_to_join(const pass *p, const summary *m)
{
    return !traits_of(m)->remediation_requested &&
           (!traits_of(m)->has_node || pass_now(p) - m->created < G_TIME_SPAN_HOUR);
}

int set_repair(pass *p, machine_set *set, cluster_view cluster, summary_list machines)
{
    summary_list sick = {arena_alloc(pass_arena(p), machines.count, sizeof(void *))};
    int in_flight = 0;
    list_each(each, machines) {
        if (traits_of(each)->remediation != NULL && each->deleting)
            in_flight++;
        else if (traits_of(each)->remediation != NULL && traits_of(each)->check_failed)
            sick.items[sick.count++] = each;
    }
    if (sick.count == 0)
        return 0;

    const machine_deployment *deployment = pass_get(
        p, &machine_deployment_kind, meta_owner(&set->meta, &machine_deployment_kind).name);
    int most = G_MAXINT;
    if (deployment != NULL && deployment->max_in_flight != NULL)
        most = count_or_percent(deployment->max_in_flight, int_or(set->spec.replicas, 1), true);
    verdict allowed = may_repair(p, set, deployment, cluster);
    sort_summaries(sick, compare_urgency);
    int deletions = is_settled(allowed) ? CLAMP(most - in_flight, 0, (int)sick.count) : 0;

    for (int i = 0; i < deletions; i++) {
        if (!health_failure_is_confirmed(p, sick.items[i]))
            return 0; /* It has recovered, and its own status is about to say so. */
    }
    for (int i = 0; i < deletions; i++) {
        if (failed_to_join(p, sick.items[i])) {
            join_failure_record(p, &set->meta, join_template(p, set));
            pass_checkpoint(p);
            break;
        }
    }
    verdict refusal =
        either(allowed, verdict_waiting(p, "RemediationDeferred",
                                        "at most %d machines may be remediated at once", most));
    for (int i = 0; i < (int)sick.count; i++) {
        if (i < deletions) {
            pass_delete_summary(p, sick.items[i]);
            pass_event(p, true, "MachineRemediated",
                       "Deleted Machine %s, which failed its health check", sick.items[i]->name);
        } else {
            report(p, pass_edit(p, pass_open(p, sick.items[i])),
                   condition_of("OwnerRemediated", refusal));
        }
    }
    return deletions;
}

const char *join_template(pass *p, const machine_set *set)
{
    const machine_spec *spec = &set->spec.template.spec;
    const char *parts[] = {spec->version, spec->failure_domain, spec->infrastructure.name,
                           spec->bootstrap.name, spec->data_secret_name};
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        if (parts[i] != NULL)
            g_string_append_printf(text, "%s%s", text->len > 0 ? " " : "", parts[i]);
    }
    return arena_text(pass_arena(p), g_string_free(text, false));
}
