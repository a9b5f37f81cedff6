/* MachineHealthCheck: counts the unhealthy, and hands them over for repair while few enough are. */
#include "api/names.h"
#include "controllers/controllers.h"
#include "controllers/health.h"
#include "controllers/tally.h"

static summary_list targets_of(pass *p, const health_check *check)
{
    const char *cluster_name = check->criteria.cluster_name;
    summary_list machines = pass_scan_labelled(p, &machine_kind, LABEL_CLUSTER, cluster_name);
    summary_list targets = {machines.items};
    list_each(each, machines) {
        if (!traits_of(each)->check_exempt &&
            health_check_covers(&check->criteria, cluster_name, each->labels))
            targets.items[targets.count++] = each;
    }
    sort_summaries(targets, compare_names);
    return targets;
}

static object_ref template_of(const health_check *check)
{
    const api_kind *kind = kind_of_api_version(check->template_api_version, check->template_kind);
    return kind != NULL ? (object_ref){kind->group, kind->name, check->template_name}
                        : (object_ref){0};
}

static const object_meta *request_for(pass *p, const health_check *check, const char *machine_name)
{
    return referenced(p, ref_to_clone(pass_arena(p), template_of(check), machine_name));
}

static bool awaits_handover(const summary *target)
{
    const machine_traits *traits = traits_of(target);
    return !target->deleting && traits->check_failed && traits->remediation == NULL &&
           !traits->remediated_externally;
}

static verdict hand_over(pass *p, const health_check *check, const machine *m)
{
    object_ref template_ref = template_of(check);
    const char *type = ref_kind(template_ref) != NULL ? "ExternallyRemediated" : "OwnerRemediated";
    if (ref_kind(template_ref) != NULL && request_for(p, check, m->meta.name) == NULL) {
        const object_meta *template = referenced(p, template_ref);
        if (template == NULL)
            return reference_missing(p, template_ref);
        object_meta *request = provider_clone(pass_arena(p), template, m->meta.name);
        meta_set_label(request, LABEL_CLUSTER, m->spec.cluster_name);
        meta_set_owner(request, &m->meta, false);
        pass_create(p, request);
    }
    report(p, pass_edit(p, m), (condition){type, TRUTH_FALSE, "WaitingForRemediation"});
    pass_event(p, true, "MachineMarkedUnhealthy", "Machine %s: %s", m->meta.name,
               condition_get(&m->meta, CONDITIONS, "HealthCheckSucceeded").message);
    return verdict_settled();
}

static void withdraw_requests(pass *p, const health_check *check, summary_list targets)
{
    if (ref_kind(template_of(check)) == NULL)
        return;
    list_each(target, targets) {
        if (!traits_of(target)->remediated_externally || !traits_of(target)->check_passed)
            continue;
        const object_meta *request = request_for(p, check, target->name);
        if (request != NULL)
            pass_delete(p, request);
        report(p, pass_edit(p, pass_open(p, target)),
               (condition){"ExternallyRemediated", TRUTH_ABSENT});
    }
}

typedef struct {
    int healthy;
    record_list sick;
} examination;

/* In a mass failure, Machines report one by one. So before anything is handed over, every target
 * is judged afresh, or the first few would be remediated as if they were alone. */
static examination examine(pass *p, const health_check *check, cluster_view cluster,
                           summary_list targets)
{
    bool is_needed = false;
    examination result = {.sick = {arena_alloc(pass_arena(p), targets.count, sizeof(void *))}};
    list_each(target, targets) {
        is_needed |= awaits_handover(target);
        result.healthy += !target->deleting && traits_of(target)->check_passed;
    }
    if (!is_needed)
        return result;

    result.healthy = 0;
    list_each(target, targets) {
        const machine *m = pass_open(p, target);
        node_search found = machine_find_node(p, m);
        condition judged = health_judge(p, &check->criteria, m, cluster, &found);
        result.healthy += !target->deleting && health_is_good(judged);
        if (judged.status == TRUTH_FALSE && awaits_handover(target))
            result.sick.items[result.sick.count++] = m;
    }
    return result;
}

static verdict remediate(pass *p, health_check *check, cluster_view cluster)
{
    summary_list targets = targets_of(p, check);
    examination found = examine(p, check, cluster, targets);
    if (!pass_sure(p))
        return verdict_unsure(p);

    check->expected = (int)targets.count;
    check->healthy = found.healthy;
    check->targets = targets.count > 0 ? arena_tree(pass_arena(p), json_array()) : NULL;
    list_each(target, targets)
        json_array_append_new(check->targets, json_string(target->name));
    withdraw_requests(p, check, targets);

    int unhealthy = check->expected - check->healthy;
    unhealthy_limits limits = health_check_limits(check, check->expected);
    bool is_allowed = unhealthy >= limits.least && unhealthy <= limits.most;
    check->remediations_allowed = is_allowed ? limits.most - unhealthy : 0;
    condition allowed = {"RemediationAllowed", truth_of(is_allowed)};
    if (!is_allowed) {
        allowed.reason = "TooManyUnhealthy";
        allowed.message = arena_printf(
            pass_arena(p), "%d of %d machines are not healthy, and remediation needs from %d to %d",
            unhealthy, check->expected, limits.least, limits.most);
        allowed.severity = "Warning";
    }
    report(p, &check->meta, allowed);
    report_deprecated(p, &check->meta, allowed);

    verdict state = verdict_settled();
    for (size_t i = 0; is_allowed && i < found.sick.count && is_settled(state); i++) {
        const machine *m = found.sick.items[i];
        if (health_failure_is_confirmed(p, pass_peek(p, &machine_kind, m->meta.name)))
            state = hand_over(p, check, m);
    }
    return state;
}

static verdict reconcile(pass *p, void *record)
{
    health_check *check = record;
    cluster_view cluster = cluster_named(p, check->criteria.cluster_name);
    if (report_pause(p, &check->meta, cluster))
        return verdict_paused(p);
    if (cluster.object == NULL)
        return cluster_missing(p, check->criteria.cluster_name);

    belong_to_cluster(&check->meta, cluster);
    verdict state = pass_conclude(p, remediate(p, check, cluster));
    report(p, &check->meta, condition_of("Settled", state));
    check->observed_generation = check->meta.generation;
    pass_defer_status(p, SECONDS(10));
    return state;
}

const controller health_check_controller = {"machinehealthcheck", &health_check_kind, reconcile};
