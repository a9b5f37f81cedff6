#include "controllers/tally.h"

#include <stdlib.h>
#include <string.h>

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

tally tally_of(summary_list machines)
{
    tally counts = {.all = (int)machines.count};
    list_each(each, machines) {
        const machine_traits *traits = traits_of(each);
        counts.up_to_date += traits->up_to_date;
        counts.outdated += traits->outdated;
        counts.remediating += traits->remediation != NULL;
        counts.to_replace += traits->replace;
        counts.awaiting_hooks += traits->awaits_hook;
        if (each->deleting || !traits->available)
            counts.laggard = older(counts.laggard, each);
        if (each->deleting)
            continue;
        counts.live++;
        counts.ready += traits->ready;
        counts.available += traits->available;
        counts.nodes_ready += traits->node_ready;
    }
    return counts;
}

void tally_add(tally *sum, tally more)
{
    sum->all += more.all;
    sum->live += more.live;
    sum->ready += more.ready;
    sum->available += more.available;
    sum->nodes_ready += more.nodes_ready;
    sum->up_to_date += more.up_to_date;
    sum->outdated += more.outdated;
    sum->to_replace += more.to_replace;
    sum->awaiting_hooks += more.awaiting_hooks;
    sum->remediating += more.remediating;
    sum->laggard = older(sum->laggard, more.laggard);
}

verdict tally_verdict(pass *p, tally counts, int replicas)
{
    if (counts.laggard == NULL) {
        if (counts.all == replicas)
            return verdict_settled();
        return verdict_waiting(p, counts.all < replicas ? "ScalingUp" : "ScalingDown",
                               "going from %d machines to %d", counts.all, replicas);
    }
    const machine *m = pass_open(p, counts.laggard);
    condition cause =
        condition_get(&m->meta, CONDITIONS, m->meta.deleting ? "Deleting" : "Available");
    bool explains = cause.message != NULL && *cause.message != '\0';
    const char *usual = m->meta.deleting ? "it is being deleted" : "it is starting";
    return verdict_waiting(p, m->meta.deleting ? "WaitingForMachineDeletion" : "WaitingForMachine",
                           "Machine %s: %s", m->meta.name, explains ? cause.message : usual);
}

static condition all_machines(pass *p, const char *type, const char *quality, int good, int all)
{
    if (good == all)
        return (condition){type, TRUTH_TRUE, all == 0 ? "NoReplicas" : quality};
    return (condition){type, TRUTH_FALSE, arena_printf(pass_arena(p), "Not%s", quality),
                       arena_printf(pass_arena(p), "%d of %d machines are %s", good, all, quality)};
}

void tally_report(pass *p, object_meta *own, group_status *status, tally counts, int replicas,
                  verdict state)
{
    *status = (group_status){
        .observed_generation = own->generation,
        .replicas = counts.all,
        .ready = counts.ready,
        .available = counts.available,
        .up_to_date = counts.up_to_date,
        .nodes_ready = counts.nodes_ready,
        .nodes_available = MIN(counts.nodes_ready, counts.available),
    };
    bool grows = counts.all < replicas;
    bool shrinks = counts.all > replicas;
    report(p, own, (condition){"ScalingUp", truth_of(grows), NULL, grows ? state.message : NULL});
    report(p, own,
           (condition){"ScalingDown", truth_of(shrinks), NULL, shrinks ? state.message : NULL});
    report(p, own, all_machines(p, "MachinesReady", "Ready", counts.ready, counts.all));
    report(
        p, own,
        all_machines(p, "MachinesUpToDate", "UpToDate", counts.all - counts.outdated, counts.all));
    report(p, own, (condition){"Remediating", truth_of(counts.remediating > 0)});
    report(p, own,
           (condition){"Deleting", truth_of(own->deleting), NULL,
                       own->deleting ? state.message : NULL});
    /* The one place to look for why a group is not where it should be. */
    report(p, own, condition_of("Settled", state));
}
