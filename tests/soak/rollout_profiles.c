/* Rollouts under faults and under each policy. */
#include "profiles.h"

static void take_random_step(trial *t)
{
    int choice = draw(t, 16);
    if (choice >= 6) {
        cause_any_fault(t);
        return;
    }
    if (choice < 3)
        revise_anew(t, one_in(t, 5));
    else if (choice == 3)
        revise(t, draw(t, t->newest_revision + 1), false);
    else
        resize_at_random(t);
    run_a_while(t);
}

void take_random_steps(trial *t, int most)
{
    for (int steps = 1 + draw(t, most); steps > 0; steps--)
        take_random_step(t);
}

void start_group(trial *t, group_shape shape, group_policies policies)
{
    trial_start(t, shape);
    set_policies(t, policies);
    simulation_start(t->sim);
}

void build_group(trial *t, group_policies policies)
{
    start_group(t, draw_shape(t), policies);
    assert_converges(t);
}

/* Edits follow each other faster than they can be carried out, even from the first moment. */
void run_faults(trial *t)
{
    group_shape shape = {.replicas = 1 + draw(t, 3)};
    shape.surge = draw(t, 3);
    shape.unavailable = draw(t, 2) || shape.surge == 0;
    start_group(t, shape, (group_policies){0});
    if (!one_in(t, 4))
        assert_converges(t);
    begin_faults(t);
    take_random_steps(t, 6);
    if (one_in(t, 2))
        virtual_loop_jump(t->sim->events, SECONDS(draw(t, 120) - 60));
    take_random_steps(t, 6);
    if (!one_in(t, 4))
        assert_converges(t);
    delete_group(t);
}

static int draw_history_limit(const trial *t)
{
    return scenario_has(t->about, HAS_PACING) && one_in(t, 2) ? 1 + draw(t, 3) : 0;
}

static group_policies draw_policies(const trial *t)
{
    group_policies policies = {.deadline = one_in(t, 2) ? MINUTES(8 + draw(t, 8)) : 0};
    if (one_in(t, 3)) {
        policies.window_opens = draw(t, 60);
        policies.window_lasts = 10 + draw(t, 40);
    }
    policies.spread = scenario_has(t->about, HAS_SPREAD) && one_in(t, 2);
    if (!scenario_has(t->about, HAS_PACING))
        return policies;
    policies.canary = one_in(t, 2) ? MINUTES(5 + draw(t, 6)) : 0;
    policies.min_ready = one_in(t, 4) ? SECONDS(one_in(t, 4) ? 900 : 30 + draw(t, 120)) : 0;
    policies.auto_rollback = one_in(t, 3);
    policies.history_limit = draw_history_limit(t);
    return policies;
}

static void pause_a_while(trial *t)
{
    set_paused(t, true);
    fixture_run_for(t->f, MINUTES(draw(t, 9)));
    set_paused(t, false);
}

/* All that may happen during a rollout, but for another edit of the template. */
static void interfere(trial *t)
{
    bool has_faults = one_in(t, 2);
    for (int steps = draw(t, 5); steps > 0; steps--) {
        int choice = draw(t, has_faults ? 8 : 3);
        if (choice == 0)
            resize_at_random(t);
        else if (choice == 1)
            pause_a_while(t);
        else if (choice == 2)
            fixture_run_for(t->f, SECONDS(draw(t, 600)));
        else
            cause_any_fault(t);
        run_a_while(t);
    }
}

void run_policies(trial *t)
{
    build_group(t, draw_policies(t));
    fixture_run_for(t->f, MINUTES(draw(t, 30)));
    if (one_in(t, 6) && (scenario_has(t->about, HAS_PACING) || t->about->release_image != NULL))
        restart_rollout(t);
    else
        revise(t, t->newest_revision += 2, false); /* An even revision is an upgrade for AKS too. */
    if (one_in(t, 3))
        resize(t, MIN(t->shape.replicas + 1 + draw(t, 3), 50));
    interfere(t);
    assert_converges(t);

    if (one_in(t, 3)) {
        resize_at_random(t);
        assert_converges(t);
    }
    if (one_in(t, 4)) {
        take_random_steps(t, 6);
        assert_converges(t);
    }
}

static bool is_back_on_good_revision(const trial *t)
{
    const fleet_model *fleet = t->checker.fleet;
    fleet_each(each, fleet) {
        if (each->is_running && each->revision != t->checker.rollout.rollback_target)
            return false;
    }
    return fleet_count_serving(fleet, 0) == t->shape.replicas;
}

/* A revision whose Nodes never become Ready. The operator goes back, or drover does. */
void run_bad_image(trial *t)
{
    group_policies policies = draw_policies(t);
    build_group(t, policies);
    revise_anew(t, true);
    interfere(t);
    if (policies.auto_rollback || one_in(t, 2)) {
        end_faults(t);
        forbid_evictions(t->f, false);
        /* The deadline runs only while the window is open. */
        int patience = policies.window_lasts > 0 ? 150 : 40;
        while (patience-- > 0 && !t->checker.rollout.was_reported_overdue)
            fixture_run_for(t->f, MINUTES(1));
        require(t->checker.rollout.was_reported_overdue || t->checker.rollout.was_emptied,
                "a rollout that cannot progress never reported its deadline");
    }
    if (policies.auto_rollback && !t->checker.rollout.was_emptied) {
        for (int minutes = 0; minutes < 180 && !is_back_on_good_revision(t); minutes++)
            fixture_run_for(t->f, MINUTES(1));
        require(is_back_on_good_revision(t), "a broken revision was not rolled back");
    }
    revise(t, t->checker.rollout.rollback_target, false);
    assert_converges(t);
}

/* After an upgrade, machines that were made one by one expire one by one. */
void run_max_age(trial *t)
{
    group_policies policies = {.deadline = MINUTES(5 + draw(t, 6))};
    policies.auto_rollback = !one_in(t, 3);
    policies.spread = scenario_has(t->about, HAS_SPREAD) && one_in(t, 3);
    policies.history_limit = draw_history_limit(t);
    group_shape shape = draw_shape(t);
    if (one_in(t, 12)) /* So that replacing them all takes longer than the deadline. */
        shape = (group_shape){.replicas = 10 + draw(t, 10), .surge = 1};
    start_group(t, shape, policies);
    assert_converges(t);
    revise_anew(t, false);
    assert_converges(t);

    const fleet_model *fleet = t->checker.fleet;
    GTimeSpan upgraded = fleet_now(fleet);
    policies.max_age = MAX(upgraded, MINUTES(60)) + MINUTES(draw(t, 30));
    policies.canary = one_in(t, 4) ? MINUTES(10) : 0;
    set_policies(t, policies);
    fixture_run_for(t->f, policies.max_age - MINUTES(15));
    for (int steps = one_in(t, 3) ? 3 : 0; steps > 0; steps--)
        cause_any_fault(t);
    end_faults(t);
    forbid_evictions(t->f, false);
    fixture_run_for(t->f, MINUTES(40 + shape.replicas));
    fleet_each(each, fleet)
        require(!each->is_running || each->launched > upgraded, "%s outlives the maximum age",
                each->provider_id);

    policies.max_age = 0;
    set_policies(t, policies);
    assert_converges(t);
}

static int count_urgent(const trial *t)
{
    int count = 0;
    fleet_each(each, t->checker.fleet)
        count += each->is_urgent && each->is_running;
    return count;
}

/* The operator has some machines replaced, perhaps during a rollout, and perhaps one that is
 * paused. Each goes only once the group can do without it, and no pause or window keeps it. */
void run_replace(trial *t)
{
    group_policies policies = draw_policies(t);
    build_group(t, policies);
    bool is_paused = one_in(t, 2), is_revised = one_in(t, 2);
    if (is_paused) {
        set_paused(t, true);
        fixture_run_for(t->f, MINUTES(4));
    }
    if (is_revised)
        revise_anew(t, false);
    for (int count = 1 + draw(t, 3); count > 0; count--) {
        member *chosen = draw_serving_member(t);
        if (chosen != NULL)
            replace_machine(t, chosen);
        /* A rollout that is under way may have spent its maxUnavailable by the next request. */
        if (is_paused || !is_revised)
            run_a_while(t);
    }
    for (int steps = one_in(t, 2) ? draw(t, 4) : 0; steps > 0; steps--)
        cause_any_fault(t);
    end_faults(t);
    forbid_evictions(t->f, false);
    fixture_run_for(t->f, MINUTES(45) + 4 * policies.min_ready);
    require(count_urgent(t) == 0, "%d machines that were to be replaced still run",
            count_urgent(t));
    assert_converges(t);
}

/* drover is killed between any two effects, and the clouds are left to themselves for ten hours. */
void run_stopped_for_good(trial *t)
{
    build_group(t, one_in(t, 3) ? draw_policies(t) : (group_policies){0});
    if (one_in(t, 2))
        block_or_allow_drains(t);
    revise_anew(t, one_in(t, 5));
    if (one_in(t, 2))
        take_random_steps(t, 3);
    fixture_run_for(t->f, SECONDS(draw(t, 2) ? draw(t, 300) : 0));
    run_to_next_effects(t);

    narrate(t, "drover stops");
    simulation_stop(t->sim);
    t->checker.rollout.is_undisturbed = false;
    fixture_run_for(t->f, SECONDS(2)); /* For the requests that it had sent. */
    const fleet_model *fleet = t->checker.fleet;
    int serving = fleet_count_serving(fleet, 0);
    fixture_run_for(t->f, MINUTES(10 * 60));
    require(fleet_count_serving(fleet, 0) >= serving || !scenario_has(t->about, HAS_PACING),
            "%d machines served when drover stopped, and now %d do", serving,
            fleet_count_serving(fleet, 0));

    narrate(t, "drover starts");
    simulation_start(t->sim);
    assert_converges(t);
}
