#include "control/rollout/pacing.h"

#include "api/core/machine.h"
#include "api/core/window.h"
#include "api/names.h"
#include "engine/workload.h"

/* For Machines to report again, after their Nodes have been out of view. */
#define RECOVERY SECONDS(30)

bool policy_of(pass *p, const object_meta *group, rollout_policy *policy, verdict *refusal)
{
    g_autoptr(GError) error = NULL;
    if (policy_read(group, policy, &error))
        return true;
    *refusal = verdict_failed(p, "InvalidPolicy", "%s", error->message);
    return false;
}

pacing pacing_by_sight(pass *p, const char *cluster_name)
{
    workload_access nodes = pass_workload(p, cluster_name);
    if (nodes.cluster != NULL && (nodes.since == 0 || pass_reached(p, nodes.since + RECOVERY)))
        return (pacing){PACE_FULL};
    const char *why =
        nodes.cluster == NULL ? nodes.problem : "its Nodes have only just come into view again";
    return (pacing){PACE_FROZEN, verdict_waiting(p, "WorkloadUnreachable", "%s", why)};
}

static pacing canary_pacing(pass *p, GTimeSpan trial, summary_list new_machines)
{
    const summary *canary = NULL;
    size_t live = 0;
    list_each(each, new_machines) {
        live += !each->deleting;
        canary = each->deleting ? canary : each;
    }
    /* A second new machine is made only once the canary has passed. */
    if (live > 1)
        return (pacing){PACE_FULL};
    if (canary == NULL || !((const machine_traits *)canary->traits)->ready)
        return (pacing){PACE_CANARY,
                        verdict_waiting(p, "CanaryNotReady", "the canary is not Ready")};

    const machine *m = pass_open(p, canary);
    instant passes = condition_get(&m->meta, CONDITIONS, "Ready").since + trial;
    if (pass_reached(p, passes))
        return (pacing){PACE_FULL};
    return (pacing){
        PACE_CANARY,
        verdict_until(verdict_waiting(p, "CanaryOnTrial", "canary %s must stay Ready until %s",
                                      canary->name, instant_format(passes).text),
                      passes),
        .is_idling = true};
}

pacing pacing_of(pass *p, const rollout_policy *policy, summary_list new_machines)
{
    pacing result = {PACE_FULL};
    if (policy->canary != 0)
        result = canary_pacing(p, policy->canary, new_machines);
    if (policy->window == NULL)
        return result;

    window_state window = {0};
    window_at(policy->window, pass_now(p), &window, NULL);
    pass_reached(p, window.until);
    if (window.open || (result.pace == PACE_CANARY && new_machines.count > 0))
        return result;
    return (pacing){
        PACE_FINISH,
        verdict_until(verdict_waiting(p, "OutsideMaintenanceWindow", "the next window opens at %s",
                                      instant_format(window.until).text),
                      window.until),
        .is_idling = true};
}

bool is_expired(pass *p, const rollout_policy *policy, instant created)
{
    return policy->max_age != 0 && pass_reached(p, created + policy->max_age);
}

static int failed_joins(const object_meta *group, const char *template)
{
    if (g_strcmp0(meta_annotation(group, ANNOTATION_FAILED_JOIN_TEMPLATE), template) != 0)
        return 0;
    return (int)meta_int_annotation(group, ANNOTATION_FAILED_JOINS, 0);
}

void join_failure_record(pass *p, object_meta *group, const char *template)
{
    meta_set_int_annotation(group, ANNOTATION_FAILED_JOINS, failed_joins(group, template) + 1);
    meta_set_annotation(group, ANNOTATION_FAILED_JOIN_TEMPLATE, template);
    meta_set_annotation(group, ANNOTATION_LAST_FAILED_JOIN, instant_format(pass_now(p)).text);
}

static bool has_joined_since(summary_list machines, instant since)
{
    list_each(each, machines) {
        if (each->created > since && ((const machine_traits *)each->traits)->ready)
            return true;
    }
    return false;
}

verdict join_backoff(pass *p, object_meta *group, const char *template, summary_list machines)
{
    int failures = failed_joins(group, template);
    instant last = instant_parse(meta_annotation(group, ANNOTATION_LAST_FAILED_JOIN));
    if (failures <= 0 || has_joined_since(machines, last)) {
        meta_set_annotation(group, ANNOTATION_FAILED_JOINS, NULL);
        meta_set_annotation(group, ANNOTATION_FAILED_JOIN_TEMPLATE, NULL);
        meta_set_annotation(group, ANNOTATION_LAST_FAILED_JOIN, NULL);
        return verdict_settled();
    }
    instant next = last + backoff_after(failures, SECONDS(30), 2 * G_TIME_SPAN_HOUR);
    if (pass_reached(p, next))
        return verdict_settled();
    return verdict_until(
        verdict_waiting(p, "JoinBackOff",
                        "new machines failed to join %d time%s in a row; the next try is at %s",
                        failures, failures == 1 ? "" : "s", instant_format(next).text),
        next);
}
