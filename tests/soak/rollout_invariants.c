#include "rollout_invariants.h"

/* With late watches and failing writes, how long drover may go on by what it last decided. */
#define REACTION_TIME MINUTES(3)

/* Stored times are whole seconds, and a Machine is a little older than its instance. */
#define AGE_TOLERANCE MINUTES(2)

bool has_condition(const json_t *object, const char *type, const char *status)
{
    return tree_is(tree_find(tree_get(object, "status.conditions"), "type", type), "status",
                   status) ||
           tree_is(
               tree_find(tree_get(object, "status.deprecated.v1beta1.conditions"), "type", type),
               "status", status);
}

bool rollout_is_up_to_date(const rollout_record *self, const member *each)
{
    return each->revision == self->target && each->launched >= self->restarted;
}

static int count_serving(const rollout_record *self, bool up_to_date)
{
    int count = 0;
    fleet_each(each, self->fleet)
        count +=
            is_serving(self->fleet, each, 0) && rollout_is_up_to_date(self, each) == up_to_date;
    return count;
}

/* Negative if no machine of the target revision has ever been Ready. */
static GTimeSpan longest_service(const rollout_record *self)
{
    GTimeSpan longest = -1;
    fleet_each(each, self->fleet) {
        if (rollout_is_up_to_date(self, each))
            longest =
                MAX(longest, MAX(each->longest_ready - 1, member_ready_for(self->fleet, each)));
    }
    return longest;
}

/* A break in the last moments of a canary's time may be seen too late. */
static bool awaits_canary(const rollout_record *self)
{
    GTimeSpan tolerance = self->is_undisturbed ? SECONDS(2) : REACTION_TIME;
    return self->policies.canary > 0 && self->restarted == 0 && !self->was_emptied &&
           self->target != self->rollback_target &&
           longest_service(self) < self->policies.canary - tolerance;
}

static bool is_expired(const rollout_record *self, const member *each)
{
    return self->policies.max_age > 0 &&
           fleet_now(self->fleet) - each->launched >= self->policies.max_age - AGE_TOLERANCE;
}

static void check_window(rollout_record *self)
{
    const group_policies *policies = &self->policies;
    GTimeSpan since_closing =
        loop_now(self->fleet->events) - MINUTES(policies->window_opens + policies->window_lasts);
    GTimeSpan closed_for = since_closing % G_TIME_SPAN_HOUR;
    if (policies->window_lasts == 0 ||
        closed_for >= MINUTES(60 - policies->window_lasts) - SECONDS(1))
        return;
    require(self->edited == NEVER || self->edited <= fleet_now(self->fleet) - closed_for,
            "a replacement began although the window has been closed since before the edit");
    if (closed_for < REACTION_TIME || !scenario_has(self->about, HAS_PACING))
        return;
    if (self->closed_stretch != since_closing / G_TIME_SPAN_HOUR)
        self->replaced_while_closed = 0;
    self->closed_stretch = since_closing / G_TIME_SPAN_HOUR;
    require(++self->replaced_while_closed <= self->limits.surge + self->limits.unavailable ||
                self->was_shrunk,
            "%d machines were replaced outside the window, more than can have begun inside it",
            self->replaced_while_closed);
}

static void check_oldest_first(const rollout_record *self, const member *removed)
{
    if (self->policies.spread || !self->is_undisturbed || self->restarted > 0)
        return;
    int older = 0;
    fleet_each(each, self->fleet)
        older +=
            is_serving(self->fleet, each, 0) && each->launched < removed->launched - AGE_TOLERANCE;
    require(older < self->limits.surge + self->limits.unavailable,
            "%s was replaced for its age before %d older machines", removed->provider_id, older);
}

/* Whether an old machine may go before a new one has served. A deployment gives up its
 * maxUnavailable at once, as upstream's does. */
static bool may_go_first(const rollout_record *self)
{
    return self->limits.surge == 0 ||
           (self->about->cloud_pool == NULL && self->limits.unavailable > 0);
}

/* Machines that expire or are named one by one are each a rollout of their own. */
static bool may_even_zones(const rollout_record *self, const member *removed)
{
    int rollouts = (self->was_resized || self->target != self->rollback_target) +
                   self->replaced_for_age + self->requests;
    return self->about->evens_zones && self->replaced_for_zones < rollouts &&
           !is_expired(self, removed);
}

static void check_replacement(rollout_record *self, const member *removed)
{
    self->replaced++;
    self->replaced_for_age += is_expired(self, removed);
    check_window(self);
    if (!scenario_has(self->about, HAS_PACING))
        return;
    require(fleet_now(self->fleet) < self->paused + REACTION_TIME || self->was_resized,
            "%s was replaced while the rollout was paused", removed->provider_id);
    /* Just after going back, drover may still be acting on the edit before. */
    bool is_news = self->edited != NEVER && fleet_now(self->fleet) < self->edited + REACTION_TIME;
    if (is_news && self->target == self->rollback_target && may_go_first(self))
        return;
    if (rollout_is_up_to_date(self, removed) && may_even_zones(self, removed)) {
        self->replaced_for_zones++;
        return;
    }
    if (rollout_is_up_to_date(self, removed)) {
        /* Machines that are added while a restart is held back may be of the set that it replaces.
         */
        require(is_expired(self, removed) || self->restarted > 0,
                "%s was healthy and up to date, and was taken away", removed->provider_id);
        check_oldest_first(self, removed);
        return;
    }
    require(may_go_first(self) || longest_service(self) >= 0,
            "%s was taken away before any machine of the new revision had served",
            removed->provider_id);
    /* With no surge, a pause fills the canary's place on the old revision, so another must go. */
    int canaries = 1 + (self->limits.surge == 0 ? self->pauses : 0);
    require(self->replaced <= canaries || !awaits_canary(self),
            "%d machines were replaced before the canary had been Ready for %s", self->replaced,
            duration_format(self->policies.canary).text);
}

void rollout_check_removal(rollout_record *self, const member *removed)
{
    if (!self->is_checked || removed->is_disrupted)
        return;
    bool was_surplus =
        count_serving(self, rollout_is_up_to_date(self, removed)) >= self->limits.replicas;
    if (was_surplus)
        return;
    if (self->removals_due > 0)
        self->removals_due--;
    else
        check_replacement(self, removed);
}

void rollout_check_boot(rollout_record *self, const member *booted)
{
    if (!self->is_checked || !scenario_has(self->about, HAS_PACING))
        return;
    require(!self->has_completed || booted->revision == self->target,
            "%s is of revision %d, although revision %d had completed", booted->provider_id,
            booted->revision, self->target);
    /* A pool grows on its new revision, and so does a deployment whose canary took its only place.
     */
    if (self->about->cloud_pool != NULL || !awaits_canary(self) || count_serving(self, false) == 0)
        return;
    int canaries = 0;
    fleet_each(each, self->fleet)
        canaries += each->is_wanted && rollout_is_up_to_date(self, each);
    require(canaries <= 1, "a deployment has %d machines of a revision whose canary has not passed",
            canaries);
}

void rollout_check_status(rollout_record *self, const json_t *object)
{
    bool is_overdue = has_condition(object, "Progressing", "False");
    self->was_reported_overdue |= is_overdue;
    require(!is_overdue || !self->is_checked || !self->is_undisturbed ||
                self->target == REVISION_BROKEN,
            "a healthy rollout was reported to have passed its deadline");
}

static int imbalance_of(const rollout_record *self)
{
    json_auto_t *counts = json_object();
    fleet_each(each, self->fleet) {
        const char *zone = each->zone != NULL ? each->zone : "none";
        if (each->is_running)
            json_object_set_new(
                counts, zone, json_integer(json_integer_value(json_object_get(counts, zone)) + 1));
    }
    json_int_t most = 0, fewest = (int)json_object_size(counts) < self->about->zones ? 0 : G_MAXINT;
    tree_each_member(zone, count, counts) {
        most = MAX(most, json_integer_value(count));
        fewest = MIN(fewest, json_integer_value(count));
    }
    return (int)(most - fewest);
}

/* A scale-down takes machines that are not available first, whatever their zones. */
static void check_spread(rollout_record *self)
{
    int before = self->imbalance;
    self->imbalance = imbalance_of(self);
    bool had_free_choice = !self->was_shrunk || (self->is_undisturbed && self->edited == NEVER);
    require(self->imbalance <= MAX(before, 1) || !self->is_checked || !had_free_choice,
            "the fullest zone has %d machines more than the emptiest", self->imbalance);
}

void rollout_check_at_rest(rollout_record *self)
{
    fleet_each(each, self->fleet) {
        require(!each->is_running || rollout_is_up_to_date(self, each) ||
                    !scenario_has(self->about, HAS_PACING),
                "at rest, %s is of revision %d and not %d, or from before the restart",
                each->provider_id, each->revision, self->target);
        require(!each->is_running || each->launched >= self->restarted,
                "at rest, %s is from before the restart", each->provider_id);
        each->is_disrupted = false;
    }
    if (self->policies.spread)
        check_spread(self);
    *self = (rollout_record){.about = self->about,
                             .fleet = self->fleet,
                             .policies = self->policies,
                             .limits = self->limits,
                             .is_checked = true,
                             .is_undisturbed = true,
                             .target = self->target,
                             .rollback_target = self->target,
                             .edited = NEVER,
                             .paused = NEVER,
                             .has_completed = true,
                             .imbalance = self->imbalance};
}

void rollout_note_edit(rollout_record *self, int revision)
{
    bool abandons_broken = self->target == REVISION_BROKEN && revision == self->rollback_target;
    self->is_checked &= self->edited == NEVER || abandons_broken;
    self->is_undisturbed &= !abandons_broken;
    self->edited = fleet_now(self->fleet);
    self->target = revision;
    self->has_completed = false;
}

void rollout_note_restart(rollout_record *self)
{
    rollout_note_edit(self, self->target);
    self->restarted = self->edited;
}

void rollout_note_resize(rollout_record *self, group_shape limits)
{
    self->was_resized = true;
    self->was_shrunk |= limits.replicas < self->limits.replicas;
    self->was_emptied |= limits.replicas == 0;
    self->removals_due += MAX(self->limits.replicas - limits.replicas, 0);
    self->limits = limits;
}
