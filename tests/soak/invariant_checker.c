#include "invariant_checker.h"

#include <string.h>

#include "api/core/kinds.h"
#include "api/kubernetes/kinds.h"
#include "api/names.h"
#include "base/nonempty.h"
#include "workload.h"

/* From a live read of the Nodes to the request that rests on it. */
#define LIVE_READ_LASTS SECONDS(10)

/* From a Node's becoming Ready to its group's counting on it: in good conditions, and with late
 * watches and failing writes. Machines to remove are chosen from the cache, and then drained. */
#define NEWS_TAKES SECONDS(3)
#define LATE_NEWS_TAKES SECONDS(45)

static bool is_deleting(const json_t *object)
{
    return tree_get(object, "metadata.deletionTimestamp") != NULL;
}

static bool drover_paces(const invariant_checker *self)
{
    return scenario_has(self->about, HAS_PACING);
}

static bool cloud_is_draining(const invariant_checker *self)
{
    const scenario *about = self->about;
    return (about->is_upgrading != NULL && about->is_upgrading(self->fixture)) ||
           (about->is_draining != NULL && about->is_draining(self->fixture));
}

/* Removals */

static void check_availability(const invariant_checker *self, const member *removed)
{
    /* Stored times are whole seconds. */
    GTimeSpan min_ready = self->rollout.policies.min_ready;
    int available = fleet_count_serving(self->fleet, MAX(min_ready - SECONDS(1), 0));
    int least = removed->is_urgent ? self->least_for_urgent : self->least_serving;
    require(available >= least - self->disrupted,
            "taking %s away leaves %d machines available, and %d must be", removed->provider_id,
            available, least - self->disrupted);
}

static void note_removal(invariant_checker *self, member *removed)
{
    GTimeSpan news = self->rollout.is_undisturbed ? NEWS_TAKES : LATE_NEWS_TAKES;
    GTimeSpan known_for = fleet_now(self->fleet) - removed->known_ready - news;
    bool was_serving = is_serving(self->fleet, removed, 0) && known_for > 0;
    removed->is_wanted = false;
    if (!was_serving || known_for <= self->rollout.policies.min_ready)
        return;
    if (drover_paces(self) && !removed->is_disrupted)
        check_availability(self, removed);
    if (self->on_removal != NULL)
        self->on_removal(self->data, removed);
    if (!removed->is_urgent)
        rollout_check_removal(&self->rollout, removed);
}

/* The store */

static void check_remediation(const invariant_checker *self, const member *its, const json_t *old,
                              const json_t *machine)
{
    const rollout_record *rollout = &self->rollout;
    bool has_other_cause = !rollout->is_checked || rollout->edited != NEVER ||
                           rollout->was_resized || rollout->policies.max_age > 0;
    bool is_handed_over = !has_condition(old, "OwnerRemediated", "False");
    bool is_carried_out = is_deleting(machine) && !is_deleting(old) && !has_other_cause;
    if (!has_condition(machine, "OwnerRemediated", "False") || !(is_handed_over || is_carried_out))
        return;
    require(member_ready_for(self->fleet, its) <= LIVE_READ_LASTS,
            "%s is to be remediated, although its Node has been Ready for %s", its->provider_id,
            duration_format(member_ready_for(self->fleet, its)).text);
}

static void on_machine_changed(invariant_checker *self, const json_t *old, const json_t *machine)
{
    self->machines += (machine != NULL) - (old != NULL);
    require(old != NULL || self->about->cloud_pool != NULL ||
                self->machines <= self->most_instances,
            "there are %d Machines, and %d are allowed", self->machines, self->most_instances);
    member *its =
        fleet_member(self->fleet, tree_string(machine != NULL ? machine : old, "spec.providerID"));
    if (its == NULL)
        return;
    if (its->zone == NULL)
        its->zone = arena_copy(self->fleet->memory,
                               nonempty_or(tree_string(machine, "spec.failureDomain"),
                                           tree_string(machine, "status.failureDomain")));
    check_remediation(self, its, old, machine);
    if (machine != NULL && !is_deleting(machine))
        its->is_wanted = true;
    else
        note_removal(self, its);
}

static void check_frozen(const api_kind *kind, const json_t *old, const json_t *object)
{
    const char *name = tree_string(object != NULL ? object : old, "metadata.name");
    require(old != NULL, "%s %s was created while the world was unknown", kind->name, name);
    require(object != NULL && is_deleting(old) == is_deleting(object),
            "%s %s was deleted while the world was unknown", kind->name, name);
    require(json_array_size(tree_get(object, "metadata.finalizers")) >=
                json_array_size(tree_get(old, "metadata.finalizers")),
            "%s %s lost a finalizer while the world was unknown", kind->name, name);
}

/* How soon such a provider acts on the deletion is not up to drover. */
static void note_given_up(const invariant_checker *self, const json_t *old, const json_t *object)
{
    if (is_deleting(old) || !is_deleting(object))
        return;
    member *its = fleet_member(self->fleet, tree_string(object, "spec.providerID"));
    if (its != NULL)
        its->is_given_up =
            its->registered == NEVER || fleet_now(self->fleet) - its->registered <= LIVE_READ_LASTS;
}

static void on_object_changed(void *data, const api_kind *kind, const json_t *old,
                              const json_t *object)
{
    invariant_checker *self = data;
    if (self->is_frozen && kind != &event_kind)
        check_frozen(kind, old, object);
    if (g_str_equal(kind->name, "LabMachine"))
        note_given_up(self, old, object);
    if (kind == &machine_kind)
        on_machine_changed(self, old, object);
    else
        rollout_check_status(&self->rollout, object);
}

/* The workload cluster */

static void note_readiness(const invariant_checker *self, member *its, bool is_ready)
{
    GTimeSpan now = fleet_now(self->fleet);
    if (!is_ready) {
        its->longest_ready = MAX(its->longest_ready, member_ready_for(self->fleet, its) + 1);
        its->ready_since = NEVER;
    } else if (its->ready_since == NEVER) {
        its->ready_since = now;
        its->known_ready = MAX(now, self->silent_until);
    }
}

static void check_eviction(const invariant_checker *self, const json_t *pod)
{
    const char *name = tree_string(pod, "spec.nodeName");
    json_auto_t *node =
        embedded_get(fixture_simulation(self->fixture)->nodes, &node_kind, NULL, name);
    require(json_object_get(tree_get(node, "metadata.labels"), LABEL_EXCLUDE_FROM_LOAD_BALANCERS) !=
                NULL,
            "Node %s was drained while load balancers still sent traffic to it", name);
}

static void on_workload_changed(void *data, const api_kind *kind, const json_t *old,
                                const json_t *object)
{
    invariant_checker *self = data;
    if (kind == &pod_kind && self->is_frozen && !cloud_is_draining(self))
        require(is_deleting(old) || !is_deleting(object),
                "a Pod was evicted while the world was unknown");
    if (kind == &pod_kind && drover_paces(self) && !is_deleting(old) && is_deleting(object))
        check_eviction(self, object);
    if (kind != &node_kind)
        return;
    member *its =
        fleet_member(self->fleet, tree_string(object != NULL ? object : old, "spec.providerID"));
    require(object != NULL || !its->is_running, "the Node of %s was deleted while it ran",
            its->provider_id);
    if (old == NULL)
        its->registered = fleet_now(self->fleet);
    note_readiness(self, its, is_node_ready(object));
}

/* The clouds */

static void on_launched(void *data, const char *group, const char *provider_id)
{
    invariant_checker *self = data;
    member *launched = fleet_member(self->fleet, provider_id);
    launched->is_running = true;
    launched->launched = fleet_now(self->fleet);
    int running = fleet_count_running(self->fleet);
    require(!drover_paces(self) || running <= self->most_instances,
            "%d instances run, and %d are allowed", running, self->most_instances);
    require(!self->about->launches_by_machine || json_object_get(self->launched_for, group) == NULL,
            "a second instance was launched for %s", group);
    json_object_set_new(self->launched_for, group, json_true());
}

static int revision_of(const invariant_checker *self, const world_instance *instance)
{
    g_autofree char *text = g_strjoin(
        " ", instance->kubelet_version ? instance->kubelet_version : "", instance->image, NULL);
    if (strstr(text, "broken") != NULL)
        return REVISION_BROKEN;
    g_autoptr(GMatchInfo) match = NULL;
    require(g_regex_match(self->revision_pattern, text, 0, &match), "no revision is in '%s'", text);
    g_autofree char *digits = g_match_info_fetch(match, 1);
    return (int)g_ascii_strtoll(digits, NULL, 10);
}

static void on_booted(void *data, const world_instance *instance)
{
    invariant_checker *self = data;
    member *booted = fleet_member(self->fleet, instance->provider_id);
    if (booted->node_name != NULL)
        return;
    booted->node_name = arena_copy(self->fleet->memory, instance->node_name);
    booted->revision = revision_of(self, instance);
    booted->is_wanted |= self->about->provider_machine == NULL;
    rollout_check_boot(&self->rollout, booted);
}

static void check_drained(const invariant_checker *self, const member *ended)
{
    json_auto_t *pod = pod_on_node(fixture_simulation(self->fixture)->nodes, ended->node_name);
    GTimeSpan node_age = fleet_now(self->fleet) - ended->registered;
    require(pod == NULL || ended->is_given_up ||
                node_age <= LIVE_READ_LASTS + self->about->ending_takes,
            "%s was ended undrained, %s after its Node registered", ended->provider_id,
            duration_format(node_age).text);
}

static void on_ended(void *data, G_GNUC_UNUSED const char *group, const char *provider_id,
                     bool by_request)
{
    invariant_checker *self = data;
    member *ended = fleet_member(self->fleet, provider_id);
    ended->is_running = false;
    self->fleet->last_end = fleet_now(self->fleet);
    if (!by_request || ended->is_reclaimed)
        return;
    if (drover_paces(self) || (self->about->is_upgrading != NULL && !cloud_is_draining(self)))
        check_drained(self, ended);
    if (!drover_paces(self))
        note_removal(self, ended);
}

/* What the test tells it */

void checker_note_resize(invariant_checker *self, group_shape shape)
{
    group_shape limits = scenario_limits(self->about, shape);
    int surge = MAX(limits.surge, self->rollout.requests > 0);
    self->most_instances = MAX(self->most_instances, limits.replicas + surge);
    self->least_serving = MIN(self->least_serving, limits.replicas - limits.unavailable);
    self->least_for_urgent = MIN(self->least_for_urgent, limits.replicas);
    rollout_note_resize(&self->rollout, limits);
}

void checker_note_replace(invariant_checker *self, member *chosen)
{
    chosen->is_urgent = true;
    self->rollout.requests++;
    self->most_instances = MAX(self->most_instances, self->rollout.limits.replicas + 1);
}

static void reset_limits(invariant_checker *self, group_shape shape)
{
    group_shape limits = scenario_limits(self->about, shape);
    self->rollout.limits = limits;
    self->most_instances = limits.replicas + limits.surge;
    self->least_serving = limits.replicas - limits.unavailable;
    self->least_for_urgent = limits.replicas;
    self->disrupted = 0;
}

void checker_check_at_rest(invariant_checker *self, group_shape shape)
{
    int running = fleet_count_running(self->fleet), serving = fleet_count_serving(self->fleet, 0);
    require(running == shape.replicas && serving == shape.replicas,
            "at rest, %d instances run and %d serve, for %d replicas", running, serving,
            shape.replicas);
    int nodes = (int)fixture_count(self->fixture, "nodes");
    if (self->about->provider_machine != NULL) {
        int provided = (int)fixture_count(self->fixture, self->about->provider_machine);
        require(self->machines == running && provided == running &&
                    (nodes == running || self->has_lost_objects),
                "at rest, %d instances have %d Machines, %d provider's machines and %d Nodes",
                running, self->machines, provided, nodes);
    }
    rollout_check_at_rest(&self->rollout);
    reset_limits(self, shape);
}

void checker_note_disruption(invariant_checker *self, member *harmed)
{
    harmed->is_disrupted = true;
    self->disrupted++;
    self->rollout.is_undisturbed = false;
}

void checker_note_silence(invariant_checker *self, GTimeSpan duration)
{
    GTimeSpan now = fleet_now(self->fleet);
    self->silent_until = now + duration;
    self->rollout.is_undisturbed = false;
    fleet_each(each, self->fleet) {
        if (each->known_ready + self->rollout.policies.min_ready + LATE_NEWS_TAKES > now)
            each->known_ready = self->silent_until;
    }
}

void checker_lift_limits(invariant_checker *self)
{
    self->most_instances = G_MAXINT;
    self->least_serving = 0;
    self->rollout.is_checked = false;
}

void checker_look_away(invariant_checker *self)
{
    embedded_observe(fixture_simulation(self->fixture)->objects, NULL, NULL);
}

void checker_look_again(invariant_checker *self)
{
    const json_t *machines = fixture_list(self->fixture, "machines");
    self->machines = (int)json_array_size(machines);
    fleet_each(each, self->fleet) {
        const json_t *machine = tree_find(machines, "spec.providerID", each->provider_id);
        /* An instance that the restored state does not know goes on serving. */
        if (machine != NULL)
            each->is_wanted = !is_deleting(machine);
    }
    embedded_observe(fixture_simulation(self->fixture)->objects, on_object_changed, self);
}

void checker_start(invariant_checker *self, const scenario *about, fixture *f, group_shape shape)
{
    simulation *sim = fixture_simulation(f);
    fleet_model *fleet = fleet_model_new(sim->events);
    *self = (invariant_checker){
        .about = about,
        .fixture = f,
        .fleet = fleet,
        .rollout =
            {.about = about, .fleet = fleet, .edited = NEVER, .paused = NEVER, .imbalance = 1},
        .launched_for = json_object(),
        .revision_pattern = g_regex_new(about->revision_pattern, 0, 0, NULL),
    };
    reset_limits(self, shape);
    checker_look_again(self);
    embedded_observe(sim->nodes, on_workload_changed, self);
    world_observe(sim->shared, &(world_observer){.launched = on_launched,
                                                 .ended = on_ended,
                                                 .booted = on_booted,
                                                 .data = self});
}

void checker_stop(invariant_checker *self)
{
    fixture_on_change(self->fixture, NULL, NULL);
    world_observe(fixture_simulation(self->fixture)->shared, &(world_observer){0});
    fleet_model_free(self->fleet);
    json_decref(self->launched_for);
    g_regex_unref(self->revision_pattern);
}
