/* Shrinks a managed pool whose cloud would ignore disruption budgets. Its members have no Machines,
 * so an annotation lists those that have been chosen. If the size rises again before one has been
 * ended, it is spared and its Node uncordoned. */
#include "api/names.h"
#include "api/state_annotation.h"
#include "base/nonempty.h"
#include "controllers/drain.h"
#include "controllers/gate.h"
#include "controllers/pool/internal.h"
#include "controllers/rolling_update.h"

/* For how long reads may go on showing a member that the cloud has been told to end. */
#define ENDING_SHOWS_WITHIN MINUTES(2)

typedef struct {
    instant chosen;
    instant ended;     /* Stored before the cloud is told, and renewed while it is told again. */
    bool was_cordoned; /* By somebody else. */
} retirement;

static const record_field retirement_fields[] = {
    FIELD(retirement, chosen, "chosen"),
    FIELD(retirement, ended, "ended"),
    FIELD(retirement, was_cordoned, "wasCordoned"),
};
static const record_type retirement_record = RECORD_TYPE(retirement, retirement_fields);

typedef struct {
    pool_reconciler *pool;
    const json_t *stored; /* Of retirement, by member. */
    json_t *kept;         /* The same, for the next reconcile. */
} scale_in;

static node_search node_of(const pool_scope *self, const pool_member *member)
{
    return find_node(self->ctx, self->context.cluster_name, member->provider_id, NULL);
}

/* Sets `leaving`. The zones stay even, or the cloud would end more members to make them so. */
static void choose(const scale_in *s, int count)
{
    pool_scope *self = &s->pool->shared;
    rollout_member *members =
        arena_array(ctx_arena(self->ctx), rollout_member, self->group.member_count);
    rollout_input input = {.now = ctx_now(self->ctx),
                           .policy.spread = true,
                           .cloud_rebalances = true,
                           .mode = ROLLOUT_ON_DELETE,
                           .order = DELETE_OLDEST,
                           .target = nonempty_or(self->group.revision, ""),
                           .members = members};
    pool_each_member(each, self) {
        if (each->state != INSTANCE_ACTIVE)
            continue;
        const kube_node *node = node_of(self, each).node;
        bool is_ready =
            node != NULL && condition_get_status(&node->meta, "Ready") == CONDITION_TRUE;
        members[input.member_count++] = (rollout_member){
            .name = each->id,
            .revision = each->revision,
            .zone = each->zone,
            .source = each,
            .created = node != NULL ? node->meta.created : input.now,
            .ready = is_ready,
            .available = is_ready,
            .unhealthy = node != NULL && !is_ready,
            .marked = json_object_get(s->stored, each->id) != NULL,
            .protected = each->protected,
        };
    }
    for (const rollout_member **victim = rollout_victims(ctx_arena(self->ctx), &input, count);
         *victim != NULL; victim++)
        ((pool_member *)(*victim)->source)->leaving = true;
}

static void store(const scale_in *s)
{
    const pool_scope *self = &s->pool->shared;
    if (json_object_size(s->kept) > 0)
        state_annotation_write(self->obj, ANNOTATION_RETIRING, s->kept);
    else
        meta_set_annotation(self->obj, ANNOTATION_RETIRING, NULL);
    ctx_checkpoint(self->ctx);
}

static retirement read_entry(const json_t *entries, const pool_member *member)
{
    retirement entry;
    record_read(&retirement_record, json_object_get(entries, member->id), &entry);
    return entry;
}

static void keep(const scale_in *s, const pool_member *member, retirement entry)
{
    json_object_set_new(s->kept, member->id, record_to_tree(&retirement_record, &entry));
}

/* For a member that was chosen once and is needed again. */
static reconcile_result spare(const scale_in *s, const pool_member *member)
{
    const pool_scope *self = &s->pool->shared;
    retirement entry = read_entry(s->stored, member);
    node_search found = node_of(self, member);
    reconcile_result state = result_settled();
    if (!ctx_reached(self->ctx, entry.ended + 2 * ENDING_SHOWS_WITHIN))
        state = result_waiting(self->ctx, "InstanceEnding", "%s is ending", member->id);
    else if (found.access.cluster == NULL)
        state = await_nodes_in_view(self->ctx, self->context.cluster_name);
    else if (found.node != NULL)
        drain_cancel(&(drain){self->ctx, .nodes = found.access.cluster, .node = found.node},
                     entry.was_cordoned);
    if (!is_settled(state))
        keep(s, member, entry);
    return state;
}

static void note_chosen(const scale_in *s, const pool_member *member)
{
    const pool_scope *self = &s->pool->shared;
    retirement entry = read_entry(s->stored, member);
    const kube_node *node = node_of(self, member).node;
    if (entry.chosen == 0)
        entry = (retirement){.chosen = ctx_now(self->ctx),
                             .was_cordoned = node != NULL && node->unschedulable};
    keep(s, member, entry);
}

static reconcile_result drain_member(const scale_in *s, const pool_member *member)
{
    const pool_scope *self = &s->pool->shared;
    return gate_request(
        self->ctx, (gate_subject){.cluster_name = self->context.cluster_name,
                                  .provider_id = member->provider_id,
                                  .drain_timeout = self->context.pool->template.spec.drain_timeout,
                                  .drain_started = read_entry(s->kept, member).chosen});
}

static void note_ending(const scale_in *s, const pool_member *member)
{
    instant now = ctx_now(s->pool->shared.ctx);
    retirement entry = read_entry(s->kept, member);
    if (entry.ended + ENDING_SHOWS_WITHIN <= now) {
        entry.ended = now;
        keep(s, member, entry);
    }
}

static json_int_t population_of(const json_t *zones, const pool_member *member)
{
    if (member == NULL)
        return 0;
    return json_integer_value(json_object_get(zones, nonempty_or(member->zone, "")));
}

static void count_in_zone(json_t *zones, const pool_member *member, int change)
{
    json_object_set_new(zones, nonempty_or(member->zone, ""),
                        json_integer(population_of(zones, member) + change));
}

static pool_member *in_fullest_zone(const json_t *zones, const GPtrArray *members)
{
    pool_member *found = NULL;
    array_each(pool_member, each, members) {
        if (population_of(zones, each) > population_of(zones, found))
            found = each;
    }
    return found;
}

/* Takes from `drained` those that may end now. A zone that ran ahead of one with a blocked drain
 * would make the cloud rebalance, and that ignores disruption budgets. */
static GPtrArray *take_evenly(pool_scope *self, GPtrArray *drained, const GPtrArray *draining)
{
    json_auto_t *zones = json_object();
    pool_each_member(each, self)
        count_in_zone(zones, each, each->state == INSTANCE_ACTIVE);
    GPtrArray *taken = arena_list(ctx_arena(self->ctx));
    for (pool_member *next; (next = in_fullest_zone(zones, drained)) != NULL;) {
        if (population_of(zones, next) < population_of(zones, in_fullest_zone(zones, draining)))
            break;
        count_in_zone(zones, next, -1);
        g_ptr_array_remove(drained, next);
        g_ptr_array_add(taken, next);
    }
    return taken;
}

static reconcile_result drain_and_end(const scale_in *s)
{
    pool_scope *self = &s->pool->shared;
    GPtrArray *drained = arena_list(ctx_arena(self->ctx));
    GPtrArray *draining = arena_list(ctx_arena(self->ctx));
    reconcile_result state = result_settled();
    ctx_begin_independent(self->ctx);
    pool_each_member(each, self) {
        if (!each->leaving)
            continue;
        reconcile_result result = drain_member(s, each);
        state = first_unsettled(state, result);
        g_ptr_array_add(is_settled(result) ? drained : draining, each);
    }
    ctx_end_independent(self->ctx);
    const GPtrArray *ending = take_evenly(self, drained, draining);
    array_each(const pool_member, each, ending)
        note_ending(s, each);
    store(s);
    array_each(const pool_member, each, ending) {
        reconcile_result result =
            first_unsettled(s->pool->driver->end(self, each, true),
                            result_waiting(self->ctx, "InstanceEnding", "%s is ending", each->id));
        state = result.state == RESULT_FAILED ? result : first_unsettled(state, result);
    }
    return state;
}

reconcile_result pool_scale_in(pool_reconciler *r)
{
    pool_scope *self = &r->shared;
    arena *memory = ctx_arena(self->ctx);
    scale_in s = {.pool = r,
                  .stored = state_annotation_read(memory, self->obj, ANNOTATION_RETIRING),
                  .kept = arena_tree(memory, json_object())};
    int active = 0;
    pool_each_member(each, self)
        active += each->state == INSTANCE_ACTIVE;
    int surplus = MIN(active, self->group.capacity) - self->size;
    if (!is_settled(self->group.busy) || (surplus <= 0 && s.stored == NULL))
        return result_settled();
    reconcile_result state =
        surplus > 0 ? await_nodes_in_view(self->ctx, self->context.cluster_name) : result_settled();
    if (!is_settled(state))
        return state;

    choose(&s, surplus);
    pool_each_member(each, self) {
        if (each->leaving)
            note_chosen(&s, each);
        else if (each->state == INSTANCE_ACTIVE && json_object_get(s.stored, each->id) != NULL)
            state = first_unsettled(state, spare(&s, each));
    }
    store(&s);
    return first_unsettled(drain_and_end(&s), state);
}
