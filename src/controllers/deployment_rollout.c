/* Puts a deployment's sets to the rollout decision as one group, and sizes them by its answer. */
#include "api/names.h"
#include "controllers/deployment.h"
#include "controllers/spread.h"

static member_set *set_with_id(const deployment_pass *dp, const char *id)
{
    if (dp->target != NULL && g_str_equal(dp->target->id, id))
        return dp->target;
    member_set *best = NULL;
    each_set(member, dp) {
        if (member->set != NULL && !member->set->meta.deleting && g_str_equal(member->id, id) &&
            (best == NULL || member->revision > best->revision))
            best = member;
    }
    return best;
}

static bool was_rolled_back(const member_set *member)
{
    return member->set != NULL &&
           meta_annotation(&member->set->meta, ANNOTATION_ROLLED_BACK) != NULL;
}

/* The ids of the sets that the deployment could grow on or go back to. */
static const char *const *earlier_ids(const deployment_pass *dp)
{
    GPtrArray *ids = arena_list(pass_arena(dp->p));
    array_each(const member_set, member, deployment_old_sets(dp)) {
        if (!was_rolled_back(member))
            g_ptr_array_add(ids, (void *)member->id);
    }
    g_ptr_array_add(ids, NULL);
    return (const char *const *)ids->pdata;
}

/* Upstream and drover 0.1.0 store no state, but their sets record some of it. */
static void recover_state(deployment_pass *dp)
{
    rollout_state *state = &dp->input.state;
    each_set(member, dp) {
        if (member->set != NULL && !member->set->meta.deleting)
            state->replicas =
                (int)meta_int_annotation(&member->set->meta, ANNOTATION_DESIRED_REPLICAS, 0);
    }
    if (dp->target != NULL && was_rolled_back(dp->target)) {
        state->target = dp->target->id;
        state->rolled_back_to = dp->input.earlier[0];
    }
}

/* A set's members are its Machines as they will be once it has reached its size: those that it will
 * give up are leaving, and those that it has yet to make have no name. */
static size_t count_members(const member_set *member)
{
    int to_make = MAX(member->replicas - member->counts.live, member->unseen.creates);
    return member->machines.count + (size_t)to_make;
}

static void list_members(const deployment_pass *dp, const member_set *member, rollout_member *out)
{
    /* Two sets can be made alike, and only one of them is kept. */
    bool is_twin = set_with_id(dp, member->id) != member;
    size_t made = member->machines.count;
    int missing = member->replicas - member->counts.live;
    for (size_t i = 0; i < member->member_count; i++) {
        out[i] = i < made ? rollout_member_of(member->machines.items[i], member->id)
                          : (rollout_member){.revision = member->id,
                                             .leaving = (int)(i - made) >= missing};
        out[i].revision_number = member->revision;
        out[i].replace |= is_twin;
    }
    if (missing >= 0)
        return;
    rollout_input alone = set_as_group(dp->p, member->set, dp->cluster, member->machines);
    for (const rollout_member **victim = rollout_victims(pass_arena(dp->p), &alone, -missing);
         *victim != NULL; victim++)
        out[*victim - alone.members].leaving = true;
}

static void describe_group(deployment_pass *dp)
{
    const machine_deployment *own = dp->own;
    const machine_spec *spec = &own->spec.template.spec;
    rollout_input *input = &dp->input;
    input->target = deployment_target_id(dp);
    input->earlier = earlier_ids(dp);
    input->order = delete_order_named(own->spec.delete_order);
    input->spec_changed = own->status.observed_generation != own->meta.generation;
    input->trusts_target = true; /* As upstream does, it spends maxUnavailable at once. */
    input->awaits_hook = dp->counts.awaiting_hooks > 0;
    input->delays = (rollout_delays){
        .min_ready = SECONDS(int_or(spec->min_ready, 0)),
        .end = SECONDS(int_or(spec->drain_timeout, 0)) + SECONDS(int_or(spec->volume_timeout, 0)),
    };
    input->policy.spread = dp->target != NULL && dp->target->set != NULL &&
                           set_is_spread(dp->p, dp->target->set, dp->cluster);
    if (own->paused || deployment_is_on_delete(own))
        input->mode = own->paused ? ROLLOUT_PAUSED : ROLLOUT_ON_DELETE;

    /* A template that cannot be made freezes the rollout, as Nodes that cannot be seen do. */
    bool may_replace = dp->counts.outdated > 0 || dp->counts.to_replace > 0 ||
                       input->state.rolled_back_to != NULL || input->policy.max_age != 0;
    input->unreachable = (dp->target == NULL && !own->paused) ||
                         (may_replace && dp->cluster.traits->initialized &&
                          !is_settled(await_nodes_in_view(dp->p, own->spec.cluster_name)));
    if (input->state.target == NULL)
        recover_state(dp);
    if (input->state.rolled_back_to != NULL && g_strcmp0(input->state.target, input->target) == 0)
        dp->current = set_with_id(dp, input->state.rolled_back_to);
    /* It is the set that launches machines and sees them fail. */
    if (dp->current != NULL && dp->current->set != NULL)
        input->state.backoff = rolling_update_state(dp->p, &dp->current->set->meta).backoff;
}

/* A set chooses its own victims. It would give up a machine that is starting before an outdated
 * one, and one that it has yet to make before a marked one. So those are deleted by name. */
static void remove_from(const deployment_pass *dp, member_set *member, const rollout_member *victim)
{
    bool is_expired = rollout_is_expired(&dp->input, victim, dp->input.now);
    if (member == dp->current && (is_expired || victim->replace)) {
        pass_delete_summary(dp->p, victim->source);
        pass_event(dp->p, false, is_expired ? "MachineExpired" : "MachineReplaced",
                   "Deleted Machine %s, which is %s", victim->name,
                   is_expired ? "past the maximum age" : "annotated " ANNOTATION_REPLACE);
        return;
    }
    if (victim->marked && member->replicas > member->counts.live)
        pass_delete_summary(dp->p, victim->source);
    member->replicas--;
}

static bool must_lose_marked(const member_set *member)
{
    bool any_marked = false;
    for (size_t i = 0; member->counts.live > member->replicas && i < member->machines.count; i++)
        any_marked |=
            traits_of(member->machines.items[i])->marked && !member->machines.items[i]->deleting;
    return any_marked;
}

static void resize_sets(deployment_pass *dp)
{
    const rollout_decision *decision = &dp->decision;
    /* Machines that the current set is deleting may still look available. */
    bool is_miscounted = dp->current != NULL && dp->current->unseen.deletes > 0;
    each_set(member, dp) {
        for (size_t i = 0; i < decision->remove_count && !is_miscounted; i++) {
            const rollout_member *victim = decision->remove[i];
            if (victim >= member->members && victim < member->members + member->member_count)
                remove_from(dp, member, victim);
        }
    }

    member_set *growing = set_with_id(dp, decision->revision);
    if (growing == NULL && dp->input.earlier[0] != NULL)
        growing = set_with_id(dp, dp->input.earlier[0]);
    if (growing != NULL && !must_lose_marked(growing))
        growing->replicas += decision->add;
}

void deployment_decide(deployment_pass *dp)
{
    rollout_input *input = &dp->input;
    describe_group(dp);
    each_set(member, dp) {
        if (!set_may_create(dp, member))
            member->replicas = MIN(member->replicas, member->counts.live);
        member->member_count = count_members(member);
        input->member_count += member->member_count;
    }
    rollout_member *next = arena_array(pass_arena(dp->p), rollout_member, input->member_count);
    input->members = next;
    each_set(member, dp) {
        member->members = next;
        list_members(dp, member, next);
        next += member->member_count;
    }

    dp->decision = rolling_update_decide(dp->p, &dp->own->meta, input);
    dp->current = set_with_id(dp, dp->decision.goal);
    resize_sets(dp);
}
