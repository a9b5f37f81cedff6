/* The full simulation is the plan's oracle. A seed builds the same fleet twice, with policies,
 * drift and perhaps a rollout under way. One is planned, and on the other the change is made and
 * measured. DROVER_SEEDS=FIRST:COUNT chooses the seeds, and --verbose prints each step. */
#include "api/core/kinds.h"
#include "api/names.h"
#include "app/plan/plan.h"
#include "aws_fixture.h"
#include "azure_fixture.h"
#include "base/log.h"
#include "base/recycle.h"
#include "eks_fixture.h"
#include "scenario.h"
#include "workload.h"

#define HOURS(n) MINUTES(60 * (n))
#define MAX_AGE_HOURS 9

typedef struct {
    const scenario *about;
    GRand *random;
    void *setup;
    fixture *f;
    simulation *sim;
    scheduler *pods; /* So that drains take time. */
    int replicas, unavailable;
    change *wanted;

    /* Whether the peak, or the least available, is reached depends on which of two things happens
     * first. The plan then gives the worse case. */
    bool peak_is_a_race, dip_is_a_race;
} fleet_run;

static int draw(const fleet_run *self, int below)
{
    return g_rand_int_range(self->random, 0, below);
}

/* Says what happens, when it does. */
static bool sometimes(const fleet_run *self, int odds, const char *what)
{
    bool happens = draw(self, odds) == 0;
    if (happens)
        log_line(LEVEL_INFO, NULL, "=== %s", what);
    return happens;
}

static bool is_paced(const fleet_run *self)
{
    return scenario_has(self->about, HAS_PACING);
}

/* The fleet */

static void set_policy(const fleet_run *self, const char *key, const char *value)
{
    web_annotate(self->f, self->about->group, key, value);
}

/* It opens in an hour or two, and may also be open for the next few minutes. Not that, though, if
 * machines go before their successors come: a closing window has their places filled on the old
 * revision, and how many those are depends on the boot times. */
static void set_window(const fleet_run *self)
{
    int now = (int)(fixture_now(self->f) / MINUTES(1) % (24 * 60));
    int closes = (now + 4) % (24 * 60), hour = (now / 60 + 2) % 24;
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "%02d:00-%02d:00", hour, (hour + 8) % 24);
    if (sometimes(self, 2, "the window may be about to close") && self->unavailable == 0)
        g_string_append_printf(text, ";%02d:%02d-%02d:%02d", now / 60, now % 60, closes / 60,
                               closes % 60);
    set_policy(self, ANNOTATION_WINDOW, text->str);
}

static void set_policies(const fleet_run *self)
{
    const char *group = self->about->group;
    if (sometimes(self, 4, "a window"))
        set_window(self);
    if (!is_paced(self))
        return;
    if (sometimes(self, 3, "a canary"))
        set_policy(self, ANNOTATION_CANARY, "7m");
    if (sometimes(self, 4, "automatic rollback"))
        set_policy(self, ANNOTATION_AUTO_ROLLBACK, "true");
    if (scenario_has(self->about, HAS_SPREAD) && sometimes(self, 3, "spread"))
        set_policy(self, ANNOTATION_SPREAD, "true");
    if (sometimes(self, 4, "minReadySeconds"))
        fixture_patch(self->f, group, "spec: {template: {spec: {minReadySeconds: 45}}}");
    if (sometimes(self, 5, "a soak"))
        set_policy(self, ANNOTATION_SOAK, "4m");
    if (sometimes(self, 5, "zone by zone"))
        set_policy(self, ANNOTATION_ZONE_BY_ZONE, "true");
    if (sometimes(self, 4, "a wait for workloads"))
        set_policy(self, ANNOTATION_WAIT_FOR_WORKLOADS, "true");
}

static void pause_group(const fleet_run *self)
{
    if (scenario_has(self->about, HAS_POOL))
        set_policy(self, ANNOTATION_ROLLOUT_PAUSED, "true");
    else
        fixture_patch(self->f, self->about->group, "spec: {paused: true}");
}

static void resize_in_the_cloud(const fleet_run *self, int size)
{
    g_autofree char *capacity = g_strdup_printf("sku: {capacity: %d}", size);
    if (g_strcmp0(self->about->cloud_pool, AWS_POOL) == 0) {
        aws_meddle_scaling(self->setup,
                           "SetDesiredCapacity&AutoScalingGroupName=web&DesiredCapacity=%d", size);
    } else if (g_str_equal(self->about->name, "eks")) {
        g_autofree char *sizes =
            g_strdup_printf("scalingConfig: {desiredSize: %d, maxSize: 99}", size);
        eks_meddle(self->setup, "POST", EKS_NODEGROUP "/update-config", sizes);
    } else if (is_paced(self)) {
        azure_call_arm(self->setup, "PATCH", SET_ID("web"), capacity);
    } else {
        json_t *pool = azure_call_arm(self->setup, "GET", POOL_ID("web"), NULL);
        tree_set(pool, "properties.count", json_integer(size));
        g_autofree char *body = tree_dump(pool);
        azure_call_arm(self->setup, "PUT", POOL_ID("web"), body);
    }
    fixture_run_for(self->f, MINUTES(20));
}

/* What others do while drover is stopped. */
static void drift_away(fleet_run *self)
{
    if (scenario_has(self->about, HAS_POOL) && sometimes(self, 3, "scaled up by hand"))
        resize_in_the_cloud(self, self->replicas + 1 + draw(self, 3));
    if (!is_paced(self))
        return;
    const char *chosen = web_machine(self->f, (size_t)draw(self, self->replicas));
    bool is_replaced = sometimes(self, 5, "a Machine is annotated to be replaced");
    bool is_deleted = false;
    if (is_replaced)
        web_annotate(self->f, chosen, ANNOTATION_REPLACE,
                     sometimes(self, 2, "at once") ? REPLACE_NOW : "true");
    else if (sometimes(self, 5, "a Machine is annotated to go first"))
        web_annotate(self->f, chosen, ANNOTATION_DELETE_MACHINE, "true");
    else if ((is_deleted = sometimes(self, 6, "a Machine is deleted")))
        fixture_delete(self->f, chosen);
    bool have_expired = sometimes(self, 6, "all machines pass the maximum age");
    /* A machine's successor of the same revision may or may not come before it is gone. */
    self->peak_is_a_race = is_replaced || is_deleted || have_expired;
    if (have_expired) {
        fixture_run_for(self->f, HOURS(MAX_AGE_HOURS));
        set_policy(self, ANNOTATION_MAX_AGE, G_STRINGIFY(MAX_AGE_HOURS) "h");
    }
}

static change *draw_change(const fleet_run *self)
{
    change *made = change_new();
    int replicas = draw(self, 2) ? self->replicas : self->replicas + draw(self, 7) - 3;
    log_line(LEVEL_INFO, NULL, "=== %d replicas", replicas);
    step edit = {
        .type = sometimes(self, 12, "the group is deleted") ? STEP_DELETE : STEP_PATCH,
        .kind = scenario_has(self->about, HAS_POOL) ? &machine_pool_kind : &machine_deployment_kind,
        .namespace = "default",
        .name = "web",
        .body =
            arena_tree(made->memory, json_pack("{s{si}}", "spec", "replicas", MAX(replicas, 0))),
    };
    change_add(made, edit);
    return made;
}

/* Leaves drover stopped, with the change yet to be made. */
static fleet_run build_fleet(guint32 seed)
{
    fleet_run self = {.about = &scenarios[seed % scenario_count],
                      .random = g_rand_new_with_seed(seed)};
    group_shape shape = {.replicas = draw(&self, 12) == 0 ? PROJECTION_SMALL_GROUP + 1 : 1};
    self.replicas = shape.replicas += draw(&self, 6);
    shape.surge = draw(&self, 4);
    shape.unavailable = shape.surge == 0 ? 1 + draw(&self, 2) : draw(&self, 3);
    self.unavailable = shape.unavailable;
    log_line(LEVEL_INFO, NULL, "=== %d replicas, surge %d, unavailable %d", shape.replicas,
             shape.surge, shape.unavailable);
    /* A pool spends its slack only once a new machine serves, and by then the next may too. */
    self.dip_is_a_race = scenario_has(self.about, HAS_POOL) && shape.surge * shape.unavailable > 0;
    self.f = self.about->create(seed, shape, &self.setup);
    self.sim = fixture_simulation(self.f);
    self.pods = scheduler_new(self.sim->nodes);
    self.about->revise(self.f, 0, false);
    simulation_start(self.sim);
    fixture_run(self.f);
    fixture_settle(self.f);

    if (is_paced(&self) && sometimes(&self, 4, "a rollout is under way")) {
        set_policies(&self);
        /* The zone of a machine that has yet to start is not known. */
        self.dip_is_a_race |=
            web_annotation(self.f, self.about->group, ANNOTATION_ZONE_BY_ZONE) != NULL;
        self.about->revise(self.f, 1, false);
        fixture_run_for(self.f, SECONDS(draw(&self, 200)));
        simulation_stop(self.sim);
    } else {
        simulation_stop(self.sim);
        drift_away(&self);
        set_policies(&self);
    }
    if (sometimes(&self, 2, "a new revision"))
        self.about->revise(self.f, 2, false);
    if (sometimes(&self, 10, "paused"))
        pause_group(&self);
    fixture_run_for(self.f, SECONDS(1));
    self.wanted = draw_change(&self);
    return self;
}

static void free_fleet(const fleet_run *self)
{
    change_free(self->wanted);
    scheduler_free(self->pods);
    self->about->free(self->setup);
    g_rand_free(self->random);
}

/* The plan */

static change_plan *plan_fleet(const fleet_run *self)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(state_file) file = state_file_new();
    session copy = {.file = file,
                    .events = self->sim->events,
                    .objects = self->sim->objects,
                    .groups = progress_new(),
                    .sim = self->sim};
    change_plan *plan = plan_from_state(&copy, self->wanted, true, &error);
    g_assert_no_error(error);
    session_stop(&copy);
    progress_free(copy.groups);
    return plan;
}

/* The measurement. A deployment's machines are its Machines, and a pool's its instances. */

typedef struct {
    const fleet_run *run;
    json_t *first,
        *serving; /* Sets of provider IDs: of the Nodes at the start, and available now. */
    int machines, launched, ended, first_ended, peak, least_available;
} measurement;

static void count_machines(measurement *self, int more)
{
    self->machines += more;
    self->launched += MAX(more, 0);
    self->ended += MAX(-more, 0);
    self->peak = MAX(self->peak, self->machines);
}

static void on_launched(void *data, G_GNUC_UNUSED const char *group,
                        G_GNUC_UNUSED const char *provider_id)
{
    count_machines(data, 1);
}

static void on_ended(void *data, G_GNUC_UNUSED const char *group, const char *provider_id,
                     G_GNUC_UNUSED bool by_request)
{
    measurement *self = data;
    self->first_ended += json_object_del(self->first, provider_id) == 0;
    json_object_del(self->serving, provider_id);
    count_machines(self, -1);
}

static bool has_true(const json_t *object, const char *type)
{
    return tree_is(tree_find(tree_get(object, "status.conditions"), "type", type), "status",
                   "True");
}

/* The Nodes that serve at the start, whatever their Machines have recorded so far. */
static json_t *serving_nodes(const fleet_run *run)
{
    const json_t *group = fixture_get(run->f, run->about->group);
    instant latest =
        fixture_now(run->f) - SECONDS(tree_int(group, "spec.template.spec.minReadySeconds", 0));
    json_t *serving = json_object();
    tree_each(node, fixture_list(run->f, "nodes")) {
        const json_t *ready = tree_find(tree_get(node, "status.conditions"), "type", "Ready");
        if (tree_is(ready, "status", "True") && !tree_bool(node, "spec.unschedulable") &&
            instant_parse(tree_string(ready, "lastTransitionTime")) <= latest)
            json_object_set_new(serving, tree_string(node, "spec.providerID"), json_true());
    }
    return serving;
}

static void on_change(fixture *f, void *data)
{
    measurement *self = data;
    tree_each(each, fixture_list(f, "machines")) {
        const char *id = tree_string(each, "spec.providerID");
        if (id != NULL && tree_get(each, "metadata.deletionTimestamp") != NULL)
            json_object_del(self->serving, id);
        else if (has_true(each, "Available"))
            json_object_set_new(self->serving, id, json_true());
    }
    self->least_available = MIN(self->least_available, (int)json_object_size(self->serving));
    if (!scenario_has(self->run->about, HAS_POOL))
        count_machines(self, (int)fixture_count(f, "machines") - self->machines);
}

static measurement measure_change(const fleet_run *run)
{
    json_auto_t *first = json_object(), *serving = serving_nodes(run);
    tree_each(node, fixture_list(run->f, "nodes"))
        json_object_set_new(first, tree_string(node, "spec.providerID"), json_true());
    measurement seen = {
        .run = run, .first = first, .serving = serving, .least_available = G_MAXINT};
    if (scenario_has(run->about, HAS_POOL))
        world_observe(run->sim->shared, &(world_observer){on_launched, on_ended, &seen});
    else
        seen.machines = (int)fixture_count(run->f, "machines");
    seen.peak = seen.machines;
    on_change(run->f, &seen);
    fixture_on_change(run->f, on_change, &seen);

    g_assert_true(change_make(run->wanted, 0, run->sim->events, run->sim->objects, NULL));
    simulation_start(run->sim);
    fixture_run_for(run->f, HOURS(2));
    fixture_run(run->f);
    fixture_run_for(run->f, MINUTES(15));
    fixture_run(run->f);
    fixture_on_change(run->f, NULL, NULL);
    world_observe(run->sim->shared, &(world_observer){0});
    return seen;
}

/* Of a pool, whose instances were not counted from the first. */
static int instances_of(const fleet_run *run)
{
    return g_strcmp0(run->about->cloud_pool, AWS_POOL) == 0 || g_str_equal(run->about->name, "eks")
               ? ((aws_fixture *)run->setup)->launched - ((aws_fixture *)run->setup)->ended
               : ((azure_fixture *)run->setup)->launched - ((azure_fixture *)run->setup)->ended;
}

/* A plan counts them as removed while their pool lists them, though they may have ended. */
static int leaving_instances(const fleet_run *run)
{
    int count = 0;
    tree_each(each, fixture_list(run->f, "machines"))
        count += tree_get(each, "metadata.deletionTimestamp") != NULL;
    return scenario_has(run->about, HAS_POOL) ? count : 0;
}

static void test_seed(const void *data)
{
    guint32 seed = GPOINTER_TO_UINT(data);
    fleet_run planned = build_fleet(seed);
    g_autoptr(change_plan) plan = plan_fleet(&planned);
    free_fleet(&planned);
    g_assert_cmpstr(plan->problem, ==, NULL);

    fleet_run applied = build_fleet(seed);
    int uncounted = scenario_has(applied.about, HAS_POOL) ? instances_of(&applied) : 0;
    int leaving = leaving_instances(&applied);
    measurement seen = measure_change(&applied);
    free_fleet(&applied);
    if (plan->groups->len == 0) {
        g_assert_cmpint(seen.launched + seen.ended, ==, 0);
        return;
    }
    const planned_group *group = plan->groups->pdata[0];
    const rollout_projection *said = &group->machines;
    int ending = said->counts.replace + said->counts.remove;
    g_assert_cmpint(said->after, ==, uncounted + seen.machines);
    if (said->is_bound && said->counts.replace > 0) {
        if (applied.about->is_upgrading != NULL) /* The simulated AKS paces no upgrade. */
            g_assert_cmpint(said->peak, >=, uncounted + seen.peak);
        g_assert_cmpint(ending, ==, seen.first_ended);
        return;
    }
    int ended_before = CLAMP(ending - seen.ended, 0, leaving);
    int for_zones = seen.ended + ended_before - ending;
    g_assert_cmpint(for_zones, >=, 0);
    g_assert_cmpint(for_zones, <=, group->may_replace_more);
    g_assert_cmpint(said->counts.create + said->counts.replace + for_zones, ==, seen.launched);
    if (for_zones > 0)
        return;
    g_assert_cmpint(said->peak, >=, uncounted + seen.peak);
    g_assert_cmpint(said->least_available, <=, seen.least_available);
    if (!applied.peak_is_a_race && ended_before == 0)
        g_assert_cmpint(said->peak, ==, uncounted + seen.peak);
    if (!applied.dip_is_a_race)
        g_assert_cmpint(said->least_available, ==, seen.least_available);
}

int main(int argc, char **argv)
{
    recycle_tree_blocks();
    g_test_init(&argc, &argv, NULL);
    log_configure(g_test_verbose() ? LEVEL_DEBUG : LEVEL_OFF, false);
    const char *range = g_getenv("DROVER_SEEDS");
    char *rest = NULL;
    guint first = (guint)g_ascii_strtoull(range != NULL ? range : "0:40", &rest, 10);
    guint count = *rest == ':' ? (guint)g_ascii_strtoull(rest + 1, NULL, 10) : 1;
    for (guint seed = first; seed < first + count; seed++) {
        g_autofree char *name =
            g_strdup_printf("/%u-%s", seed, scenarios[seed % scenario_count].name);
        g_test_add_data_func(name, GUINT_TO_POINTER(seed), test_seed);
    }
    return g_test_run();
}
