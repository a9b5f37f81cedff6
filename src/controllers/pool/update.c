/* Presents a pool to the rollout decision, and applies the result. */
#include "api/names.h"
#include "base/nonempty.h"
#include "controllers/group_events.h"
#include "controllers/health.h"
#include "controllers/machine_counts.h"
#include "controllers/pool/internal.h"
#include "controllers/rolling_update.h"
#include "controllers/rollout_order.h"

enum {
    MOST_EDITS_PER_RECONCILE = 250
};

typedef struct {
    rollout_input input;
    revision_history history;
    pool_member **listed; /* Parallel to the input's members; NULL for one that is on its way. */
} update;

/* Revisions */

static const void *record_as_it_was(arena *memory, const object_meta *now, const json_t *fields)
{
    json_t *tree = arena_tree(memory, tree_draft(now->tree));
    revision_fields_restore(fields, tree);
    return object_decode(memory, now->kind, tree);
}

static pool_revision earlier_revision(const pool_scope *self, const revision_entry *entry)
{
    arena *memory = ctx_arena(self->ctx);
    return (pool_revision){
        .id = entry->id,
        .resolved = entry->resolved,
        .object = record_as_it_was(memory, self->obj, entry->provider_fields),
        .pool = record_as_it_was(memory, &self->context.pool->meta, entry->group_fields),
    };
}

static void keep_history(const pool_reconciler *r, update *u)
{
    static const char *const pool_fields[] = {"spec.template.spec.version",
                                              "spec.template.spec.bootstrap", NULL};
    const pool_scope *self = &r->shared;
    arena *memory = ctx_arena(self->ctx);
    u->history = revision_history_read(memory, self->obj);
    if (self->target.id != NULL && r->can->revision_fields != NULL) {
        revision_entry current = {
            .id = self->target.id,
            .created = ctx_now(self->ctx),
            .group_fields = revision_fields_of(memory, self->context.pool->meta.tree, pool_fields),
            .provider_fields = revision_fields_of(memory, self->obj->tree, r->can->revision_fields),
            .resolved = self->target.resolved,
        };
        u->history = revision_history_record(
            memory, self->obj, current, u->input.policy.history_limit, u->input.state.completed[0]);
    }
    const char **earlier = arena_array(memory, const char *, u->history.count + 1);
    u->input.earlier = earlier;
    for (size_t i = 1; i < u->history.count; i++) {
        const revision_entry *entry = &u->history.entries[i];
        const char *secret = revision_data_secret_name(entry);
        if (g_strcmp0(secret, self->context.pool->template.spec.data_secret_name) == 0 ||
            ctx_secret_is_readable(self->ctx, secret))
            *earlier++ = entry->id;
    }
}

/* The decision's input */

static bool is_hands_off(const pool_reconciler *r)
{
    return r->shared.sized_externally && !r->can->rolls_when_autoscaled;
}

static rollout_member member_of(const pool_reconciler *r, const pool_member *listed)
{
    const pool_scope *self = &r->shared;
    rollout_member made = {.unhealthy = true};
    bool has_failed = false;
    if (listed->machine != NULL) {
        const machine_indexed_fields *indexed = listed->machine->indexed;
        made = rollout_member_of(listed->machine, NULL);
        has_failed = !listed->leaving && !is_hands_off(r) && !self->keeps_members &&
                     (listed->failed || (indexed->remediation != NULL &&
                                         health_failure_is_confirmed(self->ctx, listed->machine)));
        made.broken = has_failed && !indexed->node_ready;
    } else if (ctx_observation(self->ctx) != NULL) {
        /* A plan does not wait for the Machine, which would only repeat what the Node says. */
        const kube_node *node =
            find_node(self->ctx, self->context.cluster_name, listed->provider_id, NULL).node;
        made.joined = node != NULL;
        made.ready = made.available =
            made.joined && condition_get_status(&node->meta, "Ready") == CONDITION_TRUE;
        made.unhealthy = !made.ready;
    }
    made.name = listed->object != NULL ? listed->object->name : listed->id;
    made.revision = listed->revision;
    made.zone = listed->zone;
    made.created = listed->created;
    if (made.created == 0)
        made.created = listed->object != NULL ? listed->object->created : ctx_now(self->ctx);
    made.leaving = listed->leaving;
    made.available &= !has_failed;
    made.marked |= listed->marked;
    made.protected = listed->protected;
    made.urgent &= !is_hands_off(r) && !self->keeps_members;
    /* A broken member that somebody asked to have replaced is no failure of its revision. */
    if (made.broken)
        made.replace |= indexed_fields_of(listed->machine)->remediation_requested;
    else
        made.replace |= listed->replace || has_failed || (made.marked && r->can->replaces_marked);
    return made;
}

static void list_members(const pool_reconciler *r, update *u)
{
    const pool_scope *self = &r->shared;
    int pending = MAX(self->group.capacity - r->active, 0);
    size_t most = self->group.member_count + (size_t)pending, count = 0;
    rollout_member *members = arena_array(ctx_arena(self->ctx), rollout_member, most);
    u->listed = arena_array(ctx_arena(self->ctx), pool_member *, most);
    pool_each_member(each, self) {
        if (each->state != INSTANCE_STANDBY) {
            u->listed[count] = each;
            u->input.awaits_hook |=
                each->machine != NULL && indexed_fields_of(each->machine)->awaits_hook;
            members[count++] = member_of(r, each);
        }
    }
    for (; pending > 0; pending--)
        members[count++] = (rollout_member){.revision = self->group.revision, .unhealthy = true};
    u->input.members = members;
    u->input.member_count = count;
}

void pool_describe(const pool_reconciler *r, rollout_input *in)
{
    const pool_scope *self = &r->shared;
    const machine_pool *pool = self->context.pool;
    int size = self->keeps_members ? MAX(self->size, r->active) : self->size;
    in->limits = rollout_limits_of(size, self->surge, self->unavailable);
    in->delays = self->delays;
    in->delays.min_ready = SECONDS(int_or(pool->template.spec.min_ready, 0));
    in->delays.end += SECONDS(int_or(pool->template.spec.drain_timeout, 0)) +
                      SECONDS(int_or(pool->template.spec.volume_timeout, 0));
    in->order = self->order;
    in->policy.spread |= r->can->always_spreads;
    in->grows_on_target = r->can->grows_on_target;
    in->restarted = in->policy.restarted <= in->now ? in->policy.restarted : in->state.restarted;
    ctx_reached(self->ctx, in->policy.restarted);
    in->unreachable = self->group.member_count > 0 &&
                      !is_settled(await_nodes_in_view(self->ctx, self->context.cluster_name));

    in->mode = in->policy.paused ? ROLLOUT_PAUSED : self->mode;
    if (self->target.id == NULL || self->keeps_members || is_hands_off(r))
        in->mode = ROLLOUT_ON_DELETE;
    const char *targets[] = {self->target.id, in->state.target, self->group.revision, ""};
    for (size_t i = 0; in->target == NULL; i++)
        in->target = targets[i];
}

/* Applying the decision */

/* member_of has a failed member replaced within the limits while its Node is Ready. */
static const char *end_reason_in_pool(const update *u, const rollout_decision *decision,
                                      const rollout_member *victim, const pool_member *listed)
{
    return listed->failed || indexed_fields_of(listed->machine)->remediation != NULL
               ? END_UNHEALTHY
               : end_reason_of(&u->input, decision, victim);
}

/* Returns by how much the capacity is to change, for instances that do not exist yet. */
static int retire_chosen(pool_reconciler *r, const update *u)
{
    pool_scope *self = &r->shared;
    const rollout_decision *decision = &self->decision;
    /* Members above the capacity are the cloud's to end, and it has not said which. */
    bool may_choose = is_settled(self->group.busy) && r->active <= self->group.capacity;
    /* No member is removed for the sake of a revision that the cloud has yet to accept. */
    int spare = g_strcmp0(self->group.revision, decision->revision) == 0
                    ? G_MAXINT
                    : decision->counts.up_to_date + decision->counts.outdated - self->size;
    int change = may_choose ? decision->add : 0;
    for (size_t i = 0; i < decision->remove_count; i++) {
        pool_member *chosen = u->listed[decision->remove[i] - u->input.members];
        if (!decision->remove[i]->broken && (!may_choose || spare-- <= 0))
            continue;
        if (chosen == NULL) {
            change--;
        } else if (chosen->machine != NULL) {
            chosen->leaving = true;
            chosen->end_reason = end_reason_in_pool(u, decision, decision->remove[i], chosen);
        }
    }
    return change;
}

static reconcile_result ensure_group(pool_reconciler *r, const update *u, int change)
{
    pool_scope *self = &r->shared;
    const char *id = self->decision.revision;
    const revision_entry *entry = revision_history_find(u->history, id);
    pool_revision revision = self->target;
    if (revision.id != NULL && !g_str_equal(revision.id, id) && entry != NULL)
        revision = earlier_revision(self, entry);
    if (revision.id == NULL && !self->group.exists)
        return result_settled();
    if (!r->all_have_objects && g_strcmp0(id, self->group.revision) != 0)
        return r->driver->ensure(self, NULL, self->group.capacity);
    return r->driver->ensure(self, revision.id != NULL ? &revision : NULL,
                             self->group.capacity + change);
}

/* A Machine sets its own condition UpToDate by this annotation. */
static void annotate_outdated(const pool_scope *self, const rollout_input *in)
{
    int budget = MOST_EDITS_PER_RECONCILE;
    ctx_begin_independent(self->ctx);
    for (size_t i = 0; i < in->member_count && budget > 0; i++) {
        const rollout_member *each = &in->members[i];
        const summary *its_machine = each->source;
        bool is_outdated =
            g_strcmp0(each->revision, in->target) != 0 || each->created < in->restarted;
        if (its_machine == NULL || each->leaving ||
            indexed_fields_of(its_machine)->outdated == is_outdated)
            continue;
        const object_meta *opened = ctx_open(self->ctx, its_machine);
        if ((meta_annotation(opened, ANNOTATION_OUTDATED) != NULL) == is_outdated)
            continue;
        meta_set_annotation(ctx_edit(self->ctx, opened), ANNOTATION_OUTDATED,
                            is_outdated ? "true" : NULL);
        budget--;
    }
    ctx_end_independent(self->ctx);
}

static void send_events(const pool_scope *self, const rollout_input *in)
{
    const object_meta *pool = &self->context.pool->meta;
    pool_each_member(each, self) {
        if (each->end_reason != NULL)
            send_removal_event(self->ctx, pool, each->machine->name, each->end_reason);
    }
    if (!is_nonempty(in->state.target))
        return;
    if (!g_str_equal(in->state.target, in->target))
        ctx_event_about(self->ctx, pool, false, "SuccessfulCreate", "Created revision %s",
                        in->target);
    send_scaled_event(self->ctx, pool, in->state.replicas, in->limits.replicas);
    if (completes_rollout(in, &self->decision))
        send_rolled_out_event(self->ctx, pool);
}

/* Each step goes on whatever became of the others, so that a revision that the cloud refuses stops
 * no drain. Instances are ended before the group is resized, as both change its capacity. */
reconcile_result pool_update(pool_reconciler *r)
{
    pool_scope *self = &r->shared;
    reconcile_context *ctx = self->ctx;
    update u = {0};
    reconcile_result policy =
        rolling_update_read(ctx, self->obj, &self->context.pool->meta, &u.input);
    if (!is_settled(policy)) {
        u.input.policy = (rollout_policy){.deadline = DEFAULT_DEADLINE,
                                          .history_limit = G_MAXINT,
                                          .restarted = u.input.state.restarted,
                                          .auto_rollback = u.input.state.rolled_back_to != NULL,
                                          .paused = true};
        self->resolved = first_unsettled(policy, self->resolved);
    }
    keep_history(r, &u);
    pool_describe(r, &u.input);
    list_members(r, &u);
    if (self->target.id != NULL && !self->group.has_old_data)
        u.input.stamp = pool_stamp(ctx_arena(ctx), self->context.pool, self->obj);
    if (!ctx_reads_complete(ctx))
        return result_incomplete(ctx);
    self->decision = rolling_update_decide(ctx, self->obj, &u.input);
    self->is_decided = true;
    self->rolled = rolling_update_result(ctx, &self->decision);
    if (self->decision.wait.reason == WAIT_UNREACHABLE)
        self->rolled = await_nodes_in_view(ctx, self->context.cluster_name);

    int change = is_hands_off(r) && self->group.exists ? 0 : retire_chosen(r, &u);
    pool_store_surge(r, change);
    /* If an instance ends and the capacity stays, the cloud replaces it at once. In these cases it
     * must not: the decision says whether and when to launch another. */
    bool always_shrinks = r->retired != NULL || self->decision.state.backoff.failed_joins > 0 ||
                          self->decision.state.backoff.overruns > 0 || self->group.has_old_data ||
                          g_strcmp0(self->group.revision, self->decision.revision) != 0;
    self->ended =
        pool_end_members(r, true, always_shrinks ? G_MAXINT : self->group.capacity - self->size);
    if (r->is_ending)
        pool_store_surge(r, change = 0);
    self->ensured = ensure_group(r, &u, change);
    if (self->target.id != NULL)
        annotate_outdated(self, &u.input);
    send_events(self, &u.input);

    const reconcile_result steps[] = {
        self->resolved,
        self->ensured,
        self->group.busy,
        self->decision.wait.reason >= WAIT_JOIN_BACKOFF ? self->rolled : self->ended,
        self->rolled,
        self->ended,
        r->departed};
    /* The first failure, or else the first wait. */
    reconcile_result state = result_settled();
    for (size_t i = 0; i < G_N_ELEMENTS(steps) && state.state != RESULT_FAILED; i++)
        state = steps[i].state == RESULT_FAILED ? steps[i] : first_unsettled(state, steps[i]);
    state = ctx_conclude(ctx, state);
    reconcile_result tracked = rolling_update_report(ctx, self->obj, CONDITIONS_OLD_FORM, &u.input,
                                                     &self->decision, state);
    return state.state == RESULT_FAILED ? state : tracked;
}
