/* What operators do by mistake. */
#include "api/kubernetes/kinds.h"
#include "api/kubernetes/lease.h"
#include "api/names.h"
#include "profiles.h"
#include "web.h"

/* For the requests that were already on their way, and their retries. */
#define TIME_TO_NOTICE SECONDS(30)

/* At rest, or in the middle of anything. */
static void build_busy_group(trial *t)
{
    build_group(t, (group_policies){0});
    if (one_in(t, 2))
        block_or_allow_drains(t);
    if (one_in(t, 2))
        take_random_steps(t, 3);
}

/* Deleting in any order */

/* Another's provider ends an instance as soon as its object is deleted, which a foreground cascade
 * does at once. */
static void delete_with_any_cascade(trial *t, const char *object)
{
    static const char *const names[] = {"background", "foreground", "orphan"};
    cascade policy = (cascade)draw(t, G_N_ELEMENTS(names));
    if (policy == CASCADE_FOREGROUND && !scenario_has(t->about, HAS_OWN_PROVIDER))
        policy = CASCADE_BACKGROUND;
    narrate(t, "delete %s --cascade=%s", object, names[policy]);
    fixture_delete_cascading(t->f, object, policy);
}

static void delete_one_machine(trial *t)
{
    member *doomed = draw_serving_member(t);
    if (doomed == NULL || t->about->provider_machine == NULL)
        return;
    bool takes_providers = scenario_has(t->about, HAS_OWN_PROVIDER) && one_in(t, 2);
    const json_t *objects =
        fixture_list(t->f, takes_providers ? t->about->provider_machine : "machines");
    checker_note_disruption(&t->checker, doomed);
    delete_with_any_cascade(
        t, fixture_name(t->f, tree_find(objects, "spec.providerID", doomed->provider_id)));
}

static bool may_be_deleted(const trial *t, const json_t *object)
{
    bool is_anothers_machine = tree_is(object, "kind", "LabMachine");
    return kind_of_object(object) != &event_kind &&
           tree_get(object, "metadata.deletionTimestamp") == NULL &&
           !(is_anothers_machine && fixture_count(t->f, "machines") > 0);
}

static bool delete_any_object(trial *t)
{
    json_auto_t *all = list_every_object(t->sim->objects), *candidates = json_array();
    tree_each(object, all) {
        if (may_be_deleted(t, object))
            json_array_append(candidates, object);
    }
    int count = (int)json_array_size(candidates);
    if (count > 0)
        delete_with_any_cascade(
            t, fixture_name(t->f, json_array_get(candidates, (size_t)draw(t, count))));
    return count > 0;
}

void run_deletions(trial *t)
{
    build_busy_group(t);
    if (one_in(t, 2)) {
        delete_one_machine(t);
        take_random_steps(t, 2);
        assert_converges(t);
        if (one_in(t, 2))
            block_or_allow_drains(t);
    }

    checker_lift_limits(&t->checker);
    bool is_hurried = one_in(t, 2); /* As `kubectl delete -f` is. */
    while (delete_any_object(t)) {
        if (!is_hurried && one_in(t, 10))
            crash(t);
        else if (!is_hurried && one_in(t, 3))
            run_a_while(t);
    }
    fixture_run_for(t->f, MINUTES(draw(t, 10)));
    settle(t);
    while (delete_any_object(t)) /* Those that drover made meanwhile. */
        ;
    settle(t);
    assert_nothing_is_left(t);
    json_auto_t *all = list_every_object(t->sim->objects);
    tree_each(object, all)
        require(kind_of_object(object) == &event_kind, "%s never goes", fixture_name(t->f, object));
}

/* The wrong place, or an old state */

/* The operator goes on editing, and nothing at all may come of it. */
static void assert_nothing_happens(trial *t)
{
    size_t mutations = json_array_size(fixture_mutations(t->f));
    t->checker.is_frozen = true;
    t->checker.rollout.is_undisturbed = false;
    for (int steps = 1 + draw(t, 3); steps > 0; steps--) {
        int choice = draw(t, 4);
        if (choice == 0)
            revise_anew(t, false);
        else if (choice == 1)
            crash(t);
        else
            resize_at_random(t);
        fixture_run_for(t->f, SECONDS(draw(t, 400)));
    }
    t->checker.is_frozen = false;
    const char *first = json_string_value(json_array_get(fixture_mutations(t->f), mutations));
    require(first == NULL, "the cloud was called while the world was unknown: %s", first);
}

static void carry_on_or_delete(trial *t)
{
    if (one_in(t, 4))
        delete_group(t);
    else
        assert_converges(t);
}

/* As `drover delete` with the wrong credentials or kubeconfig. */
static bool perhaps_delete_in_vain(trial *t)
{
    if (!one_in(t, 3))
        return false;
    narrate(t, "the group is deleted");
    checker_lift_limits(&t->checker);
    fixture_delete(t->f, t->about->group);
    t->checker.is_frozen = true;
    fixture_run_for(t->f, MINUTES(15));
    t->checker.is_frozen = false;
    return true;
}

static void stay_in_wrong_place(trial *t, void (*swap)(trial *t, bool is_swapped))
{
    assert_nothing_happens(t);
    bool is_deleted = perhaps_delete_in_vain(t);
    swap(t, false);
    if (!is_deleted) {
        carry_on_or_delete(t);
        return;
    }
    settle(t);
    assert_nothing_is_left(t);
}

/* As if restored from the fleet's backup. Without the Lease, the state's serial would stop drover
 * whether or not it knew the cluster. */
static void copy_leases_to_other_cluster(trial *t)
{
    json_auto_t *all = list_every_object(t->sim->nodes);
    tree_each(object, all) {
        if (kind_of_object(object) == &lease_kind)
            embedded_import(fixture_other_workload_cluster(t->f), object);
    }
}

static void swap_cluster(trial *t, bool is_swapped)
{
    narrate(t,
            is_swapped ? "another workload cluster answers" : "the right workload cluster answers");
    checker_note_silence(&t->checker, is_swapped ? NEVER / 2 : 0);
    fixture_swap_workload_cluster(t->f, is_swapped);
}

void run_wrong_cluster(trial *t)
{
    build_busy_group(t);
    int route = draw(t, 4);
    if (route == 0)
        simulation_stop(t->sim);
    else if (route == 1)
        store_link_cut(t->sim->nodes_link, ERROR_UNCERTAIN);
    else if (route == 2)
        silence_watches(t, t->sim->nodes_link);
    copy_leases_to_other_cluster(t);
    swap_cluster(t, true);
    if (one_in(t, 2))
        resize_at_random(t);
    fixture_run_for(t->f, SECONDS(90));
    if (route == 0)
        simulation_start(t->sim);
    else if (route == 1)
        store_link_restore(t->sim->nodes_link);
    fixture_run_for(t->f, route == 0 ? 0 : TIME_TO_NOTICE);
    stay_in_wrong_place(t, swap_cluster);
}

static void swap_account(trial *t, bool is_swapped)
{
    narrate(t, is_swapped ? "the credentials reach another account" : "the credentials are right");
    t->about->swap_account(t->f, t->setup, is_swapped);
}

void run_wrong_account(trial *t)
{
    build_busy_group(t);
    bool is_stopped = one_in(t, 2);
    if (is_stopped)
        simulation_stop(t->sim);
    swap_account(t, true);
    fixture_run_for(t->f, MINUTES(3)); /* Long enough for a silent watch to bring the news. */
    if (is_stopped)
        simulation_start(t->sim);
    stay_in_wrong_place(t, swap_account);
}

/* Nodes join and recover unseen, and the group shrinks or is edited while drover's watches are
 * silent. */
void run_silent_watch(trial *t)
{
    build_busy_group(t);
    for (int rounds = 1 + draw(t, 2); rounds > 0; rounds--) {
        int replicas = t->shape.replicas;
        if (one_in(t, 3))
            flap_node(t);
        else
            resize(t, MIN(replicas + 1 + draw(t, 2), 50));
        fixture_run_for(t->f, SECONDS(draw(t, 40)));
        silence_watches(t, t->sim->nodes_link);
        fixture_run_for(t->f, SECONDS(30 + draw(t, 55)));
        if (one_in(t, 4))
            revise_anew(t, false);
        else
            resize(t, replicas);
        run_a_while(t);
    }
    carry_on_or_delete(t);
}

static void restore(trial *t, const json_t *backup)
{
    simulation_stop(t->sim);
    fixture_run_for(t->f, SECONDS(1));
    checker_look_away(&t->checker);
    fixture_restore(t->f, backup);
    checker_look_again(&t->checker);
    t->checker.rollout.is_checked = false;
    simulation_start(t->sim);
}

/* The files are applied again, as they were last. */
static void apply_again(trial *t)
{
    revise(t, t->revision, t->is_broken);
    resize(t, t->shape.replicas);
}

/* Does what the refusal says. */
static void accept_old_state(trial *t)
{
    end_faults(t);
    fixture_run_for(t->f, MINUTES(6));
    const char *cluster = fixture_name(t->f, json_array_get(fixture_list(t->f, "clusters"), 0));
    const char *refusal = web_condition(t->f, cluster, "FleetVerified", "message");
    g_auto(GStrv) pieces =
        g_regex_split_simple("with (drover/\\S+): \"(.*)\"$", refusal != NULL ? refusal : "", 0, 0);
    require(g_strv_length(pieces) > 2, "an old state is not refused with a way out: %s", refusal);
    web_annotate(t->f, cluster, pieces[1], pieces[2]);
    t->checker.has_lost_objects = true;
}

void run_old_state(trial *t)
{
    build_busy_group(t);
    /* A copy that is taken in the middle of a burst of work is told apart once that is over. */
    bool is_busy = !t->checker.rollout.is_undisturbed || t->checker.rollout.edited != NEVER ||
                   t->checker.rollout.was_resized;
    bool is_in_use = is_busy && one_in(t, 2);
    narrate(t, "a backup is taken");
    const json_t *old = fixture_back_up(t->f);
    if (is_busy && !is_in_use)
        fixture_restart(t->f);
    const member *newest = t->checker.fleet->first;
    size_t calls = json_array_size(fixture_mutations(t->f));
    if (one_in(t, 2))
        revise_anew(t, false);
    resize(t, t->shape.replicas + 1 + draw(t, 2));
    if (is_in_use)
        assert_converges(t);
    else
        take_random_steps(t, 3);
    /* The backup is old only if drover has acted since, and a pool also launches by itself. */
    if (t->checker.fleet->first == newest ||
        (t->about->cloud_pool != NULL && json_array_size(fixture_mutations(t->f)) == calls))
        return;

    run_to_next_effects(t);
    simulation_stop(t->sim);
    fixture_run_for(t->f, SECONDS(1));
    const json_t *latest = fixture_back_up(t->f);
    narrate(t, "the backup is restored");
    restore(t, old);
    assert_nothing_happens(t);

    /* Only drover's own providers can find the instances that the old state does not have. */
    if (one_in(t, 2) || !scenario_has(t->about, HAS_OWN_PROVIDER)) {
        narrate(t, "the latest copy is restored");
        restore(t, latest);
        apply_again(t);
    } else {
        apply_again(t);
        narrate(t, "the old state is accepted");
        accept_old_state(t);
    }
    carry_on_or_delete(t);
}

/* A pool's provider object is copied under a new name, as a template must be to change it. */
void run_rename(trial *t)
{
    build_busy_group(t);
    json_auto_t *copy = tree_copy(fixture_get(t->f, t->about->cloud_pool));
    tree_set(copy, "metadata", json_pack("{ss ss}", "namespace", "default", "name", "web2"));
    tree_set(copy, "status", NULL);
    tree_set(copy, "spec.providerID", NULL);
    tree_set(copy, "spec.providerIDList", NULL);
    json_auto_t *pool = tree_copy(fixture_get(t->f, t->about->group));
    tree_set(pool, "metadata", json_pack("{ss}", "name", "web"));
    tree_set(pool, "status", NULL);
    tree_set(pool, "spec.providerIDList", NULL);
    tree_set_string(pool, "spec.template.spec.infrastructureRef.name", "web2");
    g_autofree char *copy_text = tree_dump(copy), *pool_text = tree_dump(pool);

    narrate(t, "the pool's object is renamed");
    t->checker.rollout.is_undisturbed = false;
    fixture_apply(t->f, "%s", copy_text);
    bool is_refused = fixture_refusal(t->f, pool_text) != NULL;
    take_random_steps(t, 2);
    fixture_run_for(t->f, MINUTES(draw(t, 30)));

    narrate(t, "the rename is undone");
    if (!is_refused)
        fixture_patch(t->f, t->about->group,
                      "spec: {template: {spec: {infrastructureRef: {name: web}}}}");
    fixture_delete(t->f, fixture_name(t->f, copy));
    carry_on_or_delete(t);
}
