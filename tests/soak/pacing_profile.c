/* Rollouts that watch the workloads, rest, go zone by zone, or come after another group; with the
 * invariants of those policies. The cluster runs the Deployments "shop" and "solo", of which the
 * second has one replica and surges before it is evicted, and the DaemonSets "agent" and "sick". */
#include "api/kubernetes/kinds.h"
#include "api/names.h"
#include "pod_controllers.h"
#include "profiles.h"
#include "web.h"

#define EARLIER "md/earlier"

/* With late watches and failing writes, how long drover may go on by what it last decided. */
#define REACTION_TIME MINUTES(6)

typedef struct {
    trial *t;
    bool waits, by_zone, comes_after, has_solo;
    GTimeSpan soak;
    const char *crashing; /* The workload whose Pods fail on the new revision, or NULL. */
    int shop_replicas, old_revision;

    store_watch *pods;
    GTimeSpan held_since; /* Since when the earlier group has been unfinished, or NEVER. */
    int removed, removed_while_down, removed_since_rest;
    const char *zone;
} pacing;

static bool is_old(const pacing *p, const member *each)
{
    return each->revision == p->old_revision;
}

static bool crashes(void *data, const char *app, const json_t *node)
{
    const pacing *p = data;
    const member *its = fleet_member(p->t->checker.fleet, tree_string(node, "spec.providerID"));
    return g_str_equal(app, "sick") || (g_strcmp0(app, p->crashing) == 0 && !is_old(p, its));
}

/* The invariants */

static int largest_batch(const pacing *p)
{
    const group_shape *limits = &p->t->checker.rollout.limits;
    return MAX(limits->surge + limits->unavailable, 1);
}

static bool are_workloads_up(const pacing *p)
{
    bool are_up = count_ready_pods(p->t->f, "shop", NULL) == p->shop_replicas;
    fleet_each(each, p->t->checker.fleet) {
        if (!is_old(p, each) && is_serving(p->t->checker.fleet, each, SECONDS(3)))
            are_up &= count_ready_pods(p->t->f, "agent", each->node_name) == 1;
    }
    return are_up;
}

static bool is_any_leaving(const pacing *p, const member *besides)
{
    bool found = false;
    fleet_each(each, p->t->checker.fleet)
        found |= each != besides && is_old(p, each) && each->is_running && !each->is_wanted;
    return found;
}

/* Under faults the removals of one batch can be far apart, so a batch is then known only if it
 * cannot have two. */
static bool starts_batch(const pacing *p, const member *removed)
{
    return p->removed > 0 && !is_any_leaving(p, removed) &&
           (p->t->checker.rollout.is_undisturbed || largest_batch(p) == 1);
}

static void check_zone(pacing *p, const member *removed)
{
    fleet_each(each, p->t->checker.fleet)
        require(p->removed == 0 || g_strcmp0(removed->zone, p->zone) == 0 || !is_old(p, each) ||
                    !each->is_running || g_strcmp0(each->zone, p->zone) != 0,
                "%s was taken from zone %s while zone %s still had %s", removed->provider_id,
                removed->zone, p->zone, each->provider_id);
    p->zone = removed->zone;
}

static void check_removal(void *data, const member *removed)
{
    pacing *p = data;
    const fleet_model *fleet = p->t->checker.fleet;
    if (!is_old(p, removed))
        return;
    bool was_held_from_the_start = p->held_since <= p->t->checker.rollout.edited;
    require(p->held_since == NEVER ||
                (!was_held_from_the_start && (fleet_now(fleet) < p->held_since + REACTION_TIME ||
                                              !scenario_has(p->t->about, HAS_PACING))),
            "%s was replaced before the earlier group had finished", removed->provider_id);
    if (p->by_zone)
        check_zone(p, removed);

    bool is_first = starts_batch(p, removed), is_up = !p->waits || are_workloads_up(p);
    p->removed_while_down = is_up ? 0 : p->removed_while_down + 1;
    require(is_up || (!is_first && p->removed_while_down <= largest_batch(p)),
            "%s was replaced while the workloads were down", removed->provider_id);
    bool has_rested =
        fleet_now(fleet) >= fleet->last_end + p->soak - SECONDS(1) && !is_any_leaving(p, removed);
    p->removed_since_rest = has_rested ? 1 : p->removed_since_rest + 1;
    require(p->soak == 0 || p->removed_since_rest <= largest_batch(p),
            "%d machines were replaced with no soak between them", p->removed_since_rest);
    p->removed++;
}

static void check_solo(void *data, G_GNUC_UNUSED json_t *pod, G_GNUC_UNUSED bool gone)
{
    const pacing *p = data;
    require(!p->has_solo || count_ready_pods(p->t->f, "solo", NULL) > 0,
            "a Deployment that surges before evictions has no Ready Pod");
}

static void check_at_rest(const pacing *p)
{
    fixture *f = p->t->f;
    require(count_ready_pods(f, "shop", NULL) == p->shop_replicas &&
                count_ready_pods(f, "solo", NULL) == p->has_solo,
            "at rest, the workloads do not have their Pods");
    tree_each(pod, fixture_list(f, "pods"))
        require(annotation_of(pod, ANNOTATION_RELEASED) == NULL,
                "at rest, a Pod is still released");
    const char *keeper =
        p->t->about->cloud_pool != NULL ? p->t->about->cloud_pool : p->t->about->group;
    require(web_annotation(f, keeper, ANNOTATION_LAST_BATCH) == NULL,
            "at rest, the group still waits for workloads");
}

/* The story */

static void add_earlier_group(const trial *t)
{
    const char *cluster = tree_string(fixture_get(t->f, t->about->group), "spec.clusterName");
    fixture_apply(
        t->f,
        "{apiVersion: " INFRASTRUCTURE_GROUP "/v1beta2, kind: LabMachineTemplate,"
        " metadata: {name: earlier}, spec: {template: {spec: {}}}}\n---\n"
        "{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineDeployment, metadata: {name: earlier},"
        " spec: {clusterName: %s, replicas: 0, selector: {}, template: {spec: {clusterName: %s,"
        "  bootstrap: {dataSecretName: join}, infrastructureRef: {apiGroup: " INFRASTRUCTURE_GROUP
        ", kind: LabMachineTemplate, name: earlier}}}}}",
        cluster, cluster);
}

/* A group whose controller has not seen its last edit has not finished. */
static void hold_earlier_group(pacing *p, bool is_held)
{
    narrate(p->t, is_held ? "the earlier group has a rollout to do" : "the earlier group finishes");
    web_annotate(p->t->f, EARLIER, ANNOTATION_PAUSED, is_held ? "true" : NULL);
    if (is_held)
        fixture_patch(p->t->f, EARLIER, "spec: {template: {spec: {minReadySeconds: %d}}}",
                      (int)(fleet_now(p->t->checker.fleet) / SECONDS(1)));
    p->held_since = is_held ? fleet_now(p->t->checker.fleet) : NEVER;
}

static void draw_pacing(pacing *p, group_policies *policies)
{
    const trial *t = p->t;
    p->comes_after = one_in(t, 3) || !scenario_has(t->about, HAS_PACING);
    if (!scenario_has(t->about, HAS_PACING))
        return;
    p->waits = !one_in(t, 3);
    p->by_zone = one_in(t, 2);
    p->soak = one_in(t, 2) ? MINUTES(3 + draw(t, 20)) : 0;
    if (p->waits && one_in(t, 3))
        p->crashing = one_in(t, 2) ? "shop" : "agent";
    policies->spread = scenario_has(t->about, HAS_SPREAD) && !one_in(t, 4);
    policies->canary = one_in(t, 4) ? MINUTES(5) : 0;
    policies->auto_rollback = p->crashing != NULL || one_in(t, 2);
}

static void set_pacing(const pacing *p)
{
    const trial *t = p->t;
    narrate(t, "waits %d, by zone %d, after %d, soak %s, crashing %s", p->waits, p->by_zone,
            p->comes_after, duration_format(p->soak).text,
            p->crashing != NULL ? p->crashing : "none");
    web_annotate(t->f, t->about->group, ANNOTATION_WAIT_FOR_WORKLOADS, p->waits ? "true" : NULL);
    web_annotate(t->f, t->about->group, ANNOTATION_ZONE_BY_ZONE, p->by_zone ? "true" : NULL);
    web_annotate(t->f, t->about->group, ANNOTATION_AFTER, p->comes_after ? EARLIER : NULL);
    web_annotate(t->f, t->about->group, ANNOTATION_SOAK,
                 p->soak != 0 ? duration_format(p->soak).text : NULL);
}

static void add_workloads(pacing *p)
{
    fixture *f = p->t->f;
    const group_shape *limits = &p->t->checker.rollout.limits;
    add_daemon_set(f, "agent");
    add_daemon_set(f, "sick");
    add_deployment(f, "shop", p->shop_replicas = limits->replicas + draw(p->t, 3));
    bool has_room = limits->surge > 0 || limits->unavailable < limits->replicas;
    if (has_room) {
        add_deployment(f, "solo", 1);
        web_annotate(f, "deploy/solo", ANNOTATION_SURGE_BEFORE_EVICT, "true");
    }
    fixture_run_for(f, MINUTES(2));
    p->has_solo = has_room;
}

static void interfere(pacing *p)
{
    static void (*const causes[])(trial * t) = {begin_faults, crash, crash, block_or_allow_drains};
    trial *t = p->t;
    for (int steps = one_in(t, 2) ? draw(t, 6) : 0; steps > 0; steps--) {
        fixture_run_for(t->f, SECONDS(draw(t, 200)));
        if (p->comes_after && one_in(t, 4))
            hold_earlier_group(p, p->held_since == NEVER);
        else if (one_in(t, 5))
            silence_watches(t, t->sim->nodes_link);
        else
            causes[draw(t, G_N_ELEMENTS(causes))](t);
    }
}

static bool is_rolled_back(fixture *f, void *data)
{
    const pacing *p = data;
    bool has_new = false;
    fleet_each(each, p->t->checker.fleet)
        has_new |= each->is_running && !is_old(p, each) && each->revision != REVISION_UNKNOWN;
    return !has_new && has_condition(fixture_get(f, p->t->about->group), "RolledBack", "True");
}

static void roll(pacing *p)
{
    trial *t = p->t;
    if (p->comes_after)
        hold_earlier_group(p, true);
    revise(t, t->newest_revision += 2, false);
    t->checker.rollout.is_checked &= p->crashing == NULL;
    t->checker.on_removal = check_removal;
    t->checker.data = p;
    if (p->comes_after) {
        fixture_run_for(t->f, MINUTES(draw(t, 30)));
        hold_earlier_group(p, false);
    }
    interfere(p);
    if (p->held_since != NEVER)
        hold_earlier_group(p, false);
    if (p->crashing != NULL) {
        end_faults(t);
        forbid_evictions(t->f, false);
        fixture_run_until(t->f, is_rolled_back, p);
        revise(t, p->old_revision, false);
        t->checker.on_removal = NULL;
    }
    assert_converges(t);
    t->checker.on_removal = NULL;
}

void run_pacing(trial *t)
{
    pacing p = {.t = t, .held_since = NEVER};
    group_policies policies = {0};
    draw_pacing(&p, &policies);
    group_shape shape = {.replicas = 1 + draw(t, one_in(t, 4) ? 9 : 4), .surge = draw(t, 3)};
    shape.unavailable = shape.surge == 0 ? 1 + draw(t, 2) : one_in(t, 3);
    start_group(t, shape, policies);
    add_earlier_group(t);
    assert_converges(t);

    g_autoptr(pod_controllers) controllers = pod_controllers_new(t->f);
    pod_controllers_crash(controllers, crashes, &p);
    if (scenario_has(t->about, HAS_PACING))
        add_workloads(&p);
    p.pods = store_start_watch(t->sim->nodes,
                               &(store_watcher){&pod_kind, .changed = check_solo, .data = &p});
    set_pacing(&p);
    roll(&p);
    check_at_rest(&p);
    store_stop_watch(t->sim->nodes, p.pods);
}
