#include "chaos.h"

static void disturb(trial *t, const char *how)
{
    narrate(t, "%s", how);
    t->checker.rollout.is_undisturbed = false;
}

static faults draw_faults(const trial *t)
{
    faults odds = {.latency = MILLISECONDS(1 + draw(t, 20))};
    odds.jitter = MILLISECONDS(draw(t, 200));
    odds.refused = draw(t, 10);
    odds.throttled = draw(t, 10);
    odds.server_errors = draw(t, 10);
    odds.lost_replies = draw(t, 15);
    return odds;
}

static void set_faults(trial *t, bool are_on)
{
    const faults none = {.latency = MILLISECONDS(2)};
    store *links[] = {t->sim->objects_link, t->sim->nodes_link};
    for (size_t i = 0; i < G_N_ELEMENTS(links); i++) {
        store_link_set_faults(links[i], are_on && draw(t, 2) ? draw_faults(t) : none);
        store_link_delay_watches(links[i],
                                 are_on && one_in(t, 3) ? MILLISECONDS(draw(t, 15000)) : 0);
    }
    network_set_faults(t->sim->network, are_on && draw(t, 2) ? draw_faults(t) : none);
    if (t->about->upset_cloud != NULL)
        t->about->upset_cloud(t->setup, are_on && draw(t, 2) ? t->random : NULL);
}

void begin_faults(trial *t)
{
    disturb(t, "faults");
    set_faults(t, true);
}

void end_faults(trial *t)
{
    set_faults(t, false);
}

void crash(trial *t)
{
    run_to_next_effects(t);
    disturb(t, "crash");
    simulation_stop(t->sim);
    fixture_run_for(t->f,
                    SECONDS(1 + draw(t, 20))); /* As long as a Lease makes the next leader wait. */
    simulation_start(t->sim);
}

static store *draw_link(const trial *t)
{
    return draw(t, 2) ? t->sim->objects_link : t->sim->nodes_link;
}

/* Changes are lost meanwhile, and the watches start again from a list, as after a 410. */
void cut_off(trial *t)
{
    store *link = draw_link(t);
    disturb(t, link == t->sim->objects_link ? "the store is unreachable"
                                            : "the workload cluster is unreachable");
    store_link_cut(link, draw(t, 2) ? ERROR_UNAUTHORIZED : ERROR_UNCERTAIN);
    if (draw(t, 2))
        resize_at_random(t);
    fixture_run_for(t->f, SECONDS(draw(t, 60)));
    store_link_restore(link);
}

void silence_watches(trial *t, store *link)
{
    disturb(t, link == t->sim->objects_link ? "the store's watches go silent"
                                            : "the workload cluster's watches go silent");
    checker_note_silence(&t->checker, SECONDS(90));
    store_link_silence_watches(link);
}

void reclaim_instance(trial *t)
{
    const fleet_model *fleet = t->checker.fleet;
    int place = draw(t, MAX(fleet_count_running(fleet), 1));
    fleet_each(each, fleet) {
        if (t->about->reclaim == NULL || !each->is_running || place-- != 0)
            continue;
        narrate(t, "%s is reclaimed", each->provider_id);
        checker_note_disruption(&t->checker, each);
        each->is_reclaimed = true;
        t->about->reclaim(t->setup, each->provider_id);
    }
}

void flap_node(trial *t)
{
    member *harmed = draw_serving_member(t);
    if (harmed == NULL)
        return;
    narrate(t, "Node %s is not Ready", harmed->node_name);
    checker_note_disruption(&t->checker, harmed);
    set_node_ready(t->f, harmed->node_name, false);
    fixture_run_for(t->f, SECONDS(1 + draw(t, 25)));
    if (one_in(t, 2))
        silence_watches(t, t->sim->nodes_link);
    fixture_run_for(t->f, SECONDS(draw(t, one_in(t, 3) ? 90 : 20)));
    if (harmed->is_running) {
        narrate(t, "Node %s recovers", harmed->node_name);
        set_node_ready(t->f, harmed->node_name, true);
    }
}

void block_or_allow_drains(trial *t)
{
    bool blocks = fixture_count(t->f, "PodDisruptionBudget.policy") == 0;
    disturb(t, blocks ? "a budget forbids every eviction" : "the budget is lifted");
    forbid_evictions(t->f, blocks);
}

static void silence_either_link(trial *t)
{
    silence_watches(t, draw_link(t));
}

void cause_any_fault(trial *t)
{
    static void (*const causes[])(trial * t) = {
        begin_faults,
        begin_faults,
        crash,
        crash,
        cut_off,
        silence_either_link,
        reclaim_instance,
        flap_node,
        block_or_allow_drains,
    };
    causes[draw(t, G_N_ELEMENTS(causes))](t);
    run_a_while(t);
}
