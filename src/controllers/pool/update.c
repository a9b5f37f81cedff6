/* Puts a pool to the rollout decision, and carries that out. */
#include "api/names.h"
#include "controllers/health.h"
#include "controllers/pool/internal.h"
#include "controllers/rolling_update.h"

enum {
    MOST_EDITS_PER_PASS = 250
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

static pool_revision earlier_revision(const pool_pass *pp, const revision_entry *entry)
{
    arena *memory = pass_arena(pp->p);
    return (pool_revision){
        .id = entry->id,
        .resolved = entry->resolved,
        .object = record_as_it_was(memory, pp->own, entry->provider_fields),
        .pool = record_as_it_was(memory, &pp->context.pool->meta, entry->group_fields),
    };
}

static void keep_history(const pool_reconciler *r, update *u)
{
    static const char *const pool_fields[] = {"spec.template.spec.version",
                                              "spec.template.spec.bootstrap", NULL};
    const pool_pass *pp = &r->shared;
    arena *memory = pass_arena(pp->p);
    u->history = revision_history_read(memory, pp->own);
    if (pp->target.id != NULL && r->can->revision_fields != NULL) {
        revision_entry current = {
            .id = pp->target.id,
            .created = pass_now(pp->p),
            .group_fields = revision_fields_of(memory, pp->context.pool->meta.tree, pool_fields),
            .provider_fields = revision_fields_of(memory, pp->own->tree, r->can->revision_fields),
            .resolved = pp->target.resolved,
        };
        u->history = revision_history_record(
            memory, pp->own, current, u->input.policy.history_limit, u->input.state.completed[0]);
    }
    const char **earlier = arena_array(memory, const char *, u->history.count + 1);
    u->input.earlier = earlier;
    for (size_t i = 1; i < u->history.count; i++) {
        const revision_entry *entry = &u->history.entries[i];
        const char *secret =
            tree_string(json_object_get(entry->group_fields, pool_fields[1]), "dataSecretName");
        if (g_strcmp0(secret, pp->context.pool->template.spec.data_secret_name) == 0 ||
            pass_secret_is_readable(pp->p, secret))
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
    const pool_pass *pp = &r->shared;
    rollout_member made = {.unhealthy = true};
    bool has_failed = false;
    if (listed->machine != NULL) {
        const machine_traits *traits = listed->machine->traits;
        made = rollout_member_of(listed->machine, NULL);
        has_failed = !listed->leaving && !is_hands_off(r) && !pp->keeps_members &&
                     (listed->failed || (traits->remediation != NULL &&
                                         health_failure_is_confirmed(pp->p, listed->machine)));
        made.broken = has_failed && !traits->node_ready;
    }
    made.name = listed->object != NULL ? listed->object->name : listed->id;
    made.revision = listed->revision;
    made.zone = listed->zone;
    made.created = listed->created;
    if (made.created == 0)
        made.created = listed->object != NULL ? listed->object->created : pass_now(pp->p);
    made.leaving = listed->leaving;
    made.available &= !has_failed;
    made.marked |= listed->marked;
    made.protected = listed->protected;
    made.replace = !made.broken && (made.replace || listed->replace || has_failed ||
                                    (made.marked && r->can->replaces_marked));
    return made;
}

static void list_members(const pool_reconciler *r, update *u)
{
    const pool_pass *pp = &r->shared;
    int pending = MAX(pp->group.capacity - r->active, 0);
    size_t most = pp->group.member_count + (size_t)pending, count = 0;
    rollout_member *members = arena_array(pass_arena(pp->p), rollout_member, most);
    u->listed = arena_array(pass_arena(pp->p), pool_member *, most);
    pool_each_member(each, pp) {
        if (each->state != INSTANCE_STANDBY) {
            u->listed[count] = each;
            u->input.awaits_hook |= each->machine != NULL &&
                                    ((const machine_traits *)each->machine->traits)->awaits_hook;
            members[count++] = member_of(r, each);
        }
    }
    for (; pending > 0; pending--)
        members[count++] = (rollout_member){.revision = pp->group.revision, .unhealthy = true};
    u->input.members = members;
    u->input.member_count = count;
}

static void describe_pool(const pool_reconciler *r, rollout_input *in)
{
    const pool_pass *pp = &r->shared;
    const machine_pool *pool = pp->context.pool;
    int size = pp->keeps_members ? MAX(pp->size, r->active) : pp->size;
    in->limits = rollout_limits_of(size, pp->surge, pp->unavailable);
    in->delays = pp->delays;
    in->delays.min_ready = SECONDS(int_or(pool->template.spec.min_ready, 0));
    in->delays.end += SECONDS(int_or(pool->template.spec.drain_timeout, 0)) +
                      SECONDS(int_or(pool->template.spec.volume_timeout, 0));
    in->order = pp->order;
    in->policy.spread |= r->can->always_spreads;
    in->grows_on_target = r->can->grows_on_target;
    in->restarted = in->policy.restarted <= in->now ? in->policy.restarted : in->state.restarted;
    pass_reached(pp->p, in->policy.restarted);
    in->unreachable = pp->group.member_count > 0 &&
                      !is_settled(await_nodes_in_view(pp->p, pp->context.cluster_name));

    in->mode = in->policy.paused ? ROLLOUT_PAUSED : pp->mode;
    if (pp->target.id == NULL || pp->keeps_members || is_hands_off(r))
        in->mode = ROLLOUT_ON_DELETE;
    const char *targets[] = {pp->target.id, in->state.target, pp->group.revision, ""};
    for (size_t i = 0; in->target == NULL; i++)
        in->target = targets[i];
}

/* Carrying it out */

/* Returns by how much the capacity is to change, for instances that do not exist yet. */
static int retire_chosen(pool_reconciler *r, const update *u)
{
    pool_pass *pp = &r->shared;
    const rollout_decision *decision = &pp->decision;
    /* Members above the capacity are the cloud's to end, and it has not said which. */
    bool may_choose = is_settled(pp->group.busy) && r->active <= pp->group.capacity;
    /* Nothing is given up for a revision that the cloud has yet to accept. */
    int spare = g_strcmp0(pp->group.revision, decision->revision) == 0
                    ? G_MAXINT
                    : decision->counts.up_to_date + decision->counts.outdated - pp->size;
    int change = may_choose ? decision->add : 0;
    for (size_t i = 0; i < decision->remove_count; i++) {
        pool_member *chosen = u->listed[decision->remove[i] - u->input.members];
        if (!decision->remove[i]->broken && (!may_choose || spare-- <= 0))
            continue;
        if (chosen == NULL)
            change--;
        else
            chosen->leaving = chosen->machine != NULL;
    }
    return change;
}

static verdict ensure_group(pool_reconciler *r, const update *u, int change)
{
    pool_pass *pp = &r->shared;
    const char *id = pp->decision.revision;
    const revision_entry *entry = revision_history_find(u->history, id);
    pool_revision revision = pp->target;
    if (revision.id != NULL && !g_str_equal(revision.id, id) && entry != NULL)
        revision = earlier_revision(pp, entry);
    if (revision.id == NULL && !pp->group.exists)
        return verdict_settled();
    if (!r->all_have_objects && g_strcmp0(id, pp->group.revision) != 0)
        return r->driver->ensure(pp, NULL, pp->group.capacity);
    return r->driver->ensure(pp, revision.id != NULL ? &revision : NULL,
                             pp->group.capacity + change);
}

/* A Machine sets its own condition UpToDate by this annotation. */
static void annotate_outdated(const pool_pass *pp, const rollout_input *in)
{
    int budget = MOST_EDITS_PER_PASS;
    pass_begin_independent(pp->p);
    for (size_t i = 0; i < in->member_count && budget > 0; i++) {
        const rollout_member *each = &in->members[i];
        const summary *its_machine = each->source;
        bool is_outdated =
            g_strcmp0(each->revision, in->target) != 0 || each->created < in->restarted;
        if (its_machine == NULL || each->leaving ||
            ((const machine_traits *)its_machine->traits)->outdated == is_outdated)
            continue;
        const object_meta *opened = pass_open(pp->p, its_machine);
        if ((meta_annotation(opened, ANNOTATION_OUTDATED) != NULL) == is_outdated)
            continue;
        meta_set_annotation(pass_edit(pp->p, opened), ANNOTATION_OUTDATED,
                            is_outdated ? "true" : NULL);
        budget--;
    }
    pass_end_independent(pp->p);
}

/* Each step goes on whatever became of the others, so that a revision that the cloud refuses stops
 * no drain. Ending comes before resizing, which must not cross it. */
verdict pool_update(pool_reconciler *r)
{
    pool_pass *pp = &r->shared;
    pass *p = pp->p;
    update u = {0};
    verdict policy = rolling_update_read(p, pp->own, &pp->context.pool->meta, &u.input);
    if (!is_settled(policy)) {
        u.input.policy = (rollout_policy){.deadline = DEFAULT_DEADLINE,
                                          .history_limit = G_MAXINT,
                                          .restarted = u.input.state.restarted,
                                          .auto_rollback = u.input.state.rolled_back_to != NULL,
                                          .paused = true};
        pp->resolved = either(policy, pp->resolved);
    }
    keep_history(r, &u);
    describe_pool(r, &u.input);
    list_members(r, &u);
    if (!pass_sure(p))
        return verdict_unsure(p);
    pp->decision = rolling_update_decide(p, pp->own, &u.input);
    pp->is_decided = true;
    pp->rolled = rolling_update_verdict(p, &pp->decision);
    if (pp->decision.wait.reason == WAIT_UNREACHABLE)
        pp->rolled = await_nodes_in_view(p, pp->context.cluster_name);

    int change = is_hands_off(r) && pp->group.exists ? 0 : retire_chosen(r, &u);
    pool_store_surge(r, change);
    /* A cloud replaces an instance that leaves its capacity as it is, even if drover then stops. */
    bool always_shrinks = r->retired != NULL || pp->decision.state.backoff.failed_joins > 0 ||
                          pp->decision.state.backoff.overruns > 0 ||
                          g_strcmp0(pp->group.revision, pp->decision.revision) != 0;
    pp->ended =
        pool_end_members(r, true, always_shrinks ? G_MAXINT : pp->group.capacity - pp->size);
    if (r->is_ending)
        pool_store_surge(r, change = 0);
    pp->ensured = ensure_group(r, &u, change);
    if (pp->target.id != NULL)
        annotate_outdated(pp, &u.input);

    const verdict steps[] = {
        pp->resolved,   pp->ensured,
        pp->group.busy, pp->decision.wait.reason >= WAIT_JOIN_BACKOFF ? pp->rolled : pp->ended,
        pp->rolled,     pp->ended,
        r->departed};
    verdict state = verdict_settled();
    for (size_t i = G_N_ELEMENTS(steps); i-- > 0;)
        state = state.state == VERDICT_FAILED && steps[i].state != VERDICT_FAILED
                    ? state
                    : either(steps[i], state);
    state = pass_conclude(p, state);
    verdict tracked =
        rolling_update_report(p, pp->own, CONDITIONS_OLD_FORM, &u.input, &pp->decision, state);
    return state.state == VERDICT_FAILED ? state : tracked;
}
