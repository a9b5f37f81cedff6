#include "controllers/machine_counts.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "controllers/rolling_update.h"

int compare_names(const void *a, const void *b)
{
    return strcmp((*(const summary *const *)a)->name, (*(const summary *const *)b)->name);
}

int compare_ages(const void *a, const void *b)
{
    instant first = (*(const summary *const *)a)->created,
            second = (*(const summary *const *)b)->created;
    return first != second ? (first > second) - (first < second) : compare_names(a, b);
}

void sort_summaries(summary_list list, int (*compare)(const void *, const void *))
{
    qsort(list.items, list.count, sizeof(void *), compare);
}

static const summary *older(const summary *a, const summary *b)
{
    return a == NULL || (b != NULL && compare_ages(&b, &a) < 0) ? b : a;
}

machine_counts machine_counts_of(summary_list machines)
{
    machine_counts counts = {.all = (int)machines.count};
    list_each(each, machines) {
        const machine_indexed_fields *indexed = indexed_fields_of(each);
        counts.up_to_date += indexed->up_to_date;
        counts.outdated += indexed->outdated;
        counts.remediating += indexed->remediation != NULL;
        counts.to_replace += indexed->replace;
        counts.awaiting_hooks += indexed->awaits_hook;
        counts.failed_checks += indexed->check_failed;
        counts.with_nodes += indexed->has_node;
        counts.nodes_ready += indexed->node_ready;
        bool awaits_min_ready = indexed->ready && !indexed->available;
        counts.nodes_available += indexed->node_ready && !awaits_min_ready;
        if (each->deleting || !indexed->available)
            counts.laggard = older(counts.laggard, each);
        if (each->deleting)
            continue;
        counts.live++;
        counts.ready += indexed->ready;
        counts.available += indexed->available;
    }
    return counts;
}

void machine_counts_add(machine_counts *sum, machine_counts more)
{
    sum->all += more.all;
    sum->live += more.live;
    sum->ready += more.ready;
    sum->available += more.available;
    sum->with_nodes += more.with_nodes;
    sum->nodes_ready += more.nodes_ready;
    sum->nodes_available += more.nodes_available;
    sum->failed_checks += more.failed_checks;
    sum->up_to_date += more.up_to_date;
    sum->outdated += more.outdated;
    sum->to_replace += more.to_replace;
    sum->awaiting_hooks += more.awaiting_hooks;
    sum->remediating += more.remediating;
    sum->laggard = older(sum->laggard, more.laggard);
}

reconcile_result machine_counts_result(reconcile_context *ctx, machine_counts counts, int replicas)
{
    if (counts.laggard == NULL) {
        if (counts.all == replicas)
            return result_settled();
        return result_waiting(ctx, counts.all < replicas ? "ScalingUp" : "ScalingDown",
                              "going from %d machine%s to %d", counts.all,
                              plural_ending(counts.all), replicas);
    }
    rollout_member laggard = rollout_member_of(counts.laggard, NULL);
    return await_member(ctx, &laggard);
}

deprecated_set_conditions machine_counts_deprecated(machine_counts counts, int replicas)
{
    bool is_resized = counts.all == replicas && counts.with_nodes == replicas;
    deprecated_set_conditions old = {
        .resized = {"Resized", condition_status_of(is_resized),
                    counts.all > replicas ? "ScalingDown" : "ScalingUp", NULL, "Warning"},
        .machines_ready = {"MachinesReady", condition_status_of(counts.with_nodes == counts.all),
                           "WaitingForMachines"},
    };
    if (counts.failed_checks > 0)
        old.machines_ready =
            (condition){"MachinesReady", CONDITION_FALSE, "UnhealthyMachines", NULL, "Warning"};
    old.ready = is_resized ? old.machines_ready : old.resized;
    old.ready.type = "Ready";
    return old;
}

static condition all_machines(reconcile_context *ctx, const char *type, const char *quality,
                              int good, int all)
{
    if (good == all)
        return (condition){type, CONDITION_TRUE, all == 0 ? "NoReplicas" : quality};
    return (condition){
        type, CONDITION_FALSE, arena_printf(ctx_arena(ctx), "Not%s", quality),
        arena_printf(ctx_arena(ctx), "%d of %d machines are %s", good, all, quality)};
}

void machine_counts_report(reconcile_context *ctx, object_meta *obj, group_status *status,
                           machine_counts counts, int replicas, reconcile_result state)
{
    *status = (group_status){
        .observed_generation = obj->generation,
        .replicas = counts.all,
        .ready = counts.ready,
        .available = counts.available,
        .up_to_date = counts.up_to_date,
        .nodes_ready = counts.nodes_ready,
        .nodes_available = counts.nodes_available,
    };
    bool grows = counts.all < replicas;
    bool shrinks = counts.all > replicas;
    report(
        ctx, obj,
        (condition){"ScalingUp", condition_status_of(grows), NULL, grows ? state.message : NULL});
    report(ctx, obj,
           (condition){"ScalingDown", condition_status_of(shrinks), NULL,
                       shrinks ? state.message : NULL});
    report(ctx, obj, all_machines(ctx, "MachinesReady", "Ready", counts.ready, counts.all));
    report(ctx, obj,
           all_machines(ctx, "MachinesUpToDate", "UpToDate", counts.all - counts.outdated,
                        counts.all));
    report(ctx, obj, (condition){"Remediating", condition_status_of(counts.remediating > 0)});
    report(ctx, obj,
           (condition){"Deleting", condition_status_of(obj->deleting), NULL,
                       obj->deleting ? state.message : NULL});
    /* The one place to look for why a group is not where it should be. */
    report(ctx, obj, condition_of("Settled", state));
}
