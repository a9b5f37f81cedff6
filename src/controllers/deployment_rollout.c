/* Presents a deployment's MachineSets to the rollout decision as one group, and resizes them. */
#include "api/names.h"
#include "controllers/deployment.h"
#include "controllers/group_events.h"
#include "controllers/rollout_order.h"
#include "controllers/spread.h"

static member_set *set_with_id(const deployment_scope *self, const char *id)
{
    if (self->target != NULL && g_str_equal(self->target->id, id))
        return self->target;
    member_set *best = NULL;
    each_set(member, self) {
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
static const char *const *earlier_ids(const deployment_scope *self)
{
    GPtrArray *ids = arena_list(ctx_arena(self->ctx));
    array_each(const member_set, member, deployment_old_sets(self)) {
        if (!was_rolled_back(member))
            g_ptr_array_add(ids, (void *)member->id);
    }
    g_ptr_array_add(ids, NULL);
    return (const char *const *)ids->pdata;
}

/* Upstream and drover 0.1.0 store no state, but their sets record some of it. */
static void recover_state(deployment_scope *self)
{
    rollout_state *state = &self->input.state;
    each_set(member, self) {
        if (member->set != NULL && !member->set->meta.deleting)
            state->replicas =
                (int)meta_int_annotation(&member->set->meta, ANNOTATION_DESIRED_REPLICAS, 0);
    }
    if (self->target != NULL && was_rolled_back(self->target)) {
        state->target = self->target->id;
        state->rolled_back_to = self->input.earlier[0];
    }
}

/* A set's members are its Machines as they will be once it has reached its size: those that it will
 * remove are leaving, and those that it has yet to create have no name. */
static void list_members(const deployment_scope *self, const member_set *member,
                         rollout_member *out)
{
    /* When two sets have the same template, the machines of one of them are replaced. */
    bool is_twin = set_with_id(self, member->id) != member;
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
    rollout_input alone =
        machine_set_as_group(self->ctx, member->set, self->cluster, member->machines);
    for (const rollout_member **victim = rollout_victims(ctx_arena(self->ctx), &alone, -missing);
         *victim != NULL; victim++)
        out[*victim - alone.members].leaving = true;
}

static void describe_group(deployment_scope *self)
{
    const machine_deployment *obj = self->obj;
    const machine_spec *spec = &obj->spec.template.spec;
    rollout_input *input = &self->input;
    input->target = deployment_target_id(self);
    input->stamp = deployment_stamp(ctx_arena(self->ctx), &obj->meta);
    input->earlier = earlier_ids(self);
    input->order = delete_order_named(obj->spec.delete_order);
    input->spec_changed = obj->status.observed_generation != obj->meta.generation;
    input->trusts_target = true; /* As upstream does, it spends maxUnavailable at once. */
    input->awaits_hook = self->counts.awaiting_hooks > 0;
    input->delays = (rollout_delays){
        .min_ready = SECONDS(int_or(spec->min_ready, 0)),
        .end = SECONDS(int_or(spec->drain_timeout, 0)) + SECONDS(int_or(spec->volume_timeout, 0)),
    };
    input->policy.spread = self->target != NULL && self->target->set != NULL &&
                           machine_set_is_spread(self->ctx, self->target->set, self->cluster);
    if (obj->paused || deployment_is_on_delete(obj))
        input->mode = obj->paused ? ROLLOUT_PAUSED : ROLLOUT_ON_DELETE;

    /* A template that cannot be made freezes the rollout, as an unreachable cluster does. */
    bool may_replace = self->counts.outdated > 0 || self->counts.to_replace > 0 ||
                       input->state.rolled_back_to != NULL || input->policy.max_age != 0;
    input->unreachable = (self->target == NULL && !obj->paused) ||
                         (may_replace && self->cluster.indexed->initialized &&
                          !is_settled(await_nodes_in_view(self->ctx, obj->spec.cluster_name)));
    if (input->state.target == NULL)
        recover_state(self);
    if (input->state.rolled_back_to != NULL && g_strcmp0(input->state.target, input->target) == 0)
        self->current = set_with_id(self, input->state.rolled_back_to);
    /* The back-off is stored on the MachineSet, which is what creates Machines and sees them
     * fail. */
    if (self->current != NULL && self->current->set != NULL)
        input->state.backoff = rolling_update_state(self->ctx, &self->current->set->meta).backoff;
}

/* Lowering a set's replicas lets it choose the victims. It would remove a starting machine before
 * an expired one, and cancel a creation before removing a marked one. So those are deleted by
 * name. */
static void remove_from(const deployment_scope *self, member_set *member,
                        const rollout_member *victim)
{
    bool is_expired = rollout_is_expired(&self->input, victim, self->input.now);
    if (victim->urgent || (member == self->current && (is_expired || victim->replace))) {
        const char *reason = is_expired && !victim->urgent ? END_EXPIRED : END_REPLACE_REQUESTED;
        delete_machine_for(self->ctx, victim->source, reason);
        send_removal_event(self->ctx, &self->obj->meta, victim->name, reason);
        return;
    }
    if (victim->marked && member->replicas > member->counts.live)
        delete_machine_for(self->ctx, victim->source, END_SCALED_DOWN);
    member->replicas--;
}

static bool must_lose_marked(const member_set *member)
{
    bool any_marked = false;
    for (size_t i = 0; member->counts.live > member->replicas && i < member->machines.count; i++)
        any_marked |= indexed_fields_of(member->machines.items[i])->marked &&
                      !member->machines.items[i]->deleting;
    return any_marked;
}

static void resize_sets(deployment_scope *self)
{
    const rollout_decision *decision = &self->decision;
    /* Machines that the current set is deleting may still look available. */
    bool is_miscounted = self->current != NULL && self->current->unseen.deletes > 0;
    each_set(member, self) {
        for (size_t i = 0; i < decision->remove_count && !is_miscounted; i++) {
            const rollout_member *victim = decision->remove[i];
            if (victim >= member->members && victim < member->members + member->member_count)
                remove_from(self, member, victim);
        }
    }

    member_set *growing = set_with_id(self, decision->revision);
    if (growing == NULL && self->input.earlier[0] != NULL)
        growing = set_with_id(self, self->input.earlier[0]);
    if (growing != NULL && !must_lose_marked(growing))
        growing->replicas += decision->add;
}

/* Its set would fill the place of a Machine that was deleted by name, which the decision has filled
 * already. */
static bool is_losing_urgent(const member_set *member)
{
    bool found = false;
    for (size_t i = 0; i < member->machines.count; i++)
        found |= member->machines.items[i]->deleting &&
                 indexed_fields_of(member->machines.items[i])->urgent;
    return found;
}

void deployment_decide(deployment_scope *self)
{
    rollout_input *input = &self->input;
    describe_group(self);
    each_set(member, self) {
        if (!machine_set_may_create(self, member) || is_losing_urgent(member))
            member->replicas = MIN(member->replicas, member->counts.live);
        int to_create = MAX(member->replicas - member->counts.live, member->unseen.creates);
        member->member_count = member->machines.count + (size_t)to_create;
        input->member_count += member->member_count;
    }
    rollout_member *next = arena_array(ctx_arena(self->ctx), rollout_member, input->member_count);
    input->members = next;
    each_set(member, self) {
        member->members = next;
        list_members(self, member, next);
        next += member->member_count;
    }

    self->decision = rolling_update_decide(self->ctx, &self->obj->meta, input);
    self->current = set_with_id(self, self->decision.goal);
    resize_sets(self);
}
