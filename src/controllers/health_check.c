/* MachineHealthCheck: marks unhealthy Machines for remediation, unless too many are unhealthy. */
#include "api/names.h"
#include "controllers/controllers.h"
#include "controllers/health.h"
#include "controllers/machine_counts.h"

static summary_list targets_of(reconcile_context *ctx, const health_check *check)
{
    const char *cluster_name = check->criteria.cluster_name;
    summary_list machines = ctx_scan_labelled(ctx, &machine_kind, LABEL_CLUSTER, cluster_name);
    summary_list targets = {machines.items};
    list_each(each, machines) {
        if (!indexed_fields_of(each)->check_exempt &&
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

static const object_meta *request_for(reconcile_context *ctx, const health_check *check,
                                      const char *machine_name)
{
    return referenced(ctx, ref_to_clone(ctx_arena(ctx), template_of(check), machine_name));
}

static bool awaits_handover(const summary *target)
{
    const machine_indexed_fields *indexed = indexed_fields_of(target);
    return !target->deleting && indexed->check_failed && indexed->remediation == NULL &&
           !indexed->remediated_externally;
}

static reconcile_result hand_over(reconcile_context *ctx, const health_check *check,
                                  const machine *m)
{
    object_ref template_ref = template_of(check);
    const char *type = ref_kind(template_ref) != NULL ? "ExternallyRemediated" : "OwnerRemediated";
    if (ref_kind(template_ref) != NULL && request_for(ctx, check, m->meta.name) == NULL) {
        const object_meta *template = referenced(ctx, template_ref);
        if (template == NULL)
            return reference_missing(ctx, template_ref);
        object_meta *request = provider_clone(ctx_arena(ctx), template, m->meta.name);
        meta_set_label(request, LABEL_CLUSTER, m->spec.cluster_name);
        meta_set_owner(request, &m->meta, false);
        ctx_create(ctx, request);
    }
    report(ctx, ctx_edit(ctx, m), (condition){type, CONDITION_FALSE, "WaitingForRemediation"});
    ctx_event(ctx, true, "MachineMarkedUnhealthy", "Machine %s: %s", m->meta.name,
              condition_get(&m->meta, CONDITIONS, "HealthCheckSucceeded").message);
    return result_settled();
}

static void withdraw_requests(reconcile_context *ctx, const health_check *check,
                              summary_list targets)
{
    if (ref_kind(template_of(check)) == NULL)
        return;
    list_each(target, targets) {
        if (!indexed_fields_of(target)->remediated_externally ||
            !indexed_fields_of(target)->check_passed)
            continue;
        const object_meta *request = request_for(ctx, check, target->name);
        if (request != NULL)
            ctx_delete(ctx, request);
        report(ctx, ctx_edit(ctx, ctx_open(ctx, target)),
               (condition){"ExternallyRemediated", CONDITION_ABSENT});
    }
}

/* In a mass failure, Machines report one by one. So before anything is handed over, every target
 * is judged afresh, or the first few would be remediated as if they were alone. Returns how many
 * are healthy, and adds those that are to be handed over to `sick`. */
static int examine(reconcile_context *ctx, const health_check *check, cluster_view cluster,
                   summary_list targets, GPtrArray *sick)
{
    bool is_needed = false;
    int reported_healthy = 0, healthy = 0;
    list_each(target, targets) {
        is_needed |= awaits_handover(target);
        reported_healthy += !target->deleting && indexed_fields_of(target)->check_passed;
    }
    if (!is_needed)
        return reported_healthy;

    list_each(target, targets) {
        const machine *m = ctx_open(ctx, target);
        node_search found = machine_find_node(ctx, m);
        condition judged = health_judge(ctx, &check->criteria, m, cluster, &found);
        healthy += !target->deleting && health_is_good(judged);
        if (judged.status == CONDITION_FALSE && awaits_handover(target))
            g_ptr_array_add(sick, (void *)target);
    }
    return healthy;
}

static reconcile_result remediate(reconcile_context *ctx, health_check *check, cluster_view cluster)
{
    summary_list targets = targets_of(ctx, check);
    GPtrArray *sick = arena_list(ctx_arena(ctx));
    int healthy = examine(ctx, check, cluster, targets, sick);
    if (!ctx_reads_complete(ctx))
        return result_incomplete(ctx);

    check->expected = (int)targets.count;
    check->healthy = healthy;
    check->targets = targets.count > 0 ? arena_tree(ctx_arena(ctx), json_array()) : NULL;
    list_each(target, targets)
        json_array_append_new(check->targets, json_string(target->name));
    withdraw_requests(ctx, check, targets);

    int unhealthy = check->expected - check->healthy;
    unhealthy_limits limits = health_check_limits(check, check->expected);
    bool is_allowed = unhealthy >= limits.least && unhealthy <= limits.most;
    check->remediations_allowed = is_allowed ? limits.most - unhealthy : 0;
    condition allowed = {"RemediationAllowed", condition_status_of(is_allowed)};
    if (!is_allowed) {
        allowed.reason = "TooManyUnhealthy";
        allowed.message =
            arena_printf(ctx_arena(ctx),
                         "%d of %d machines are not healthy, and remediation needs from %d to %d",
                         unhealthy, check->expected, limits.least, limits.most);
        allowed.severity = "Warning";
    }
    report(ctx, &check->meta, allowed);
    report_deprecated(ctx, &check->meta, allowed);

    reconcile_result state = result_settled();
    array_each(const summary, each, sick) {
        if (is_allowed && is_settled(state) && health_failure_is_confirmed(ctx, each))
            state = hand_over(ctx, check, ctx_open(ctx, each));
    }
    return state;
}

static reconcile_result reconcile(reconcile_context *ctx, void *record)
{
    health_check *check = record;
    cluster_view cluster = cluster_named(ctx, check->criteria.cluster_name);
    if (report_pause(ctx, &check->meta, cluster))
        return result_paused(ctx);
    if (cluster.object == NULL)
        return cluster_missing(ctx, check->criteria.cluster_name);

    belong_to_cluster(&check->meta, cluster);
    reconcile_result state = ctx_conclude(ctx, remediate(ctx, check, cluster));
    report(ctx, &check->meta, condition_of("Settled", state));
    check->observed_generation = check->meta.generation;
    ctx_defer_status(ctx, SECONDS(10));
    return state;
}

const controller health_check_controller = {"machinehealthcheck", &health_check_kind, reconcile};
