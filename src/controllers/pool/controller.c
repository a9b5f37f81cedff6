/* The one reconciler of every cloud's pool kind. */
#include "api/core/planned_removals.h"
#include "api/names.h"
#include "controllers/bootstrap.h"
#include "controllers/pool/internal.h"
#include "controllers/pool/operation.h"
#include "controllers/rolling_update.h"
#include "controllers/rollout_order.h"

static bool has_upgrade(const pool_scope *self)
{
    return self->group.exists && self->target.id != NULL &&
           (g_strcmp0(self->target.id, self->group.revision) != 0 || self->restarts ||
            self->replaces_nodes);
}

instant pool_restart_due(const pool_reconciler *r)
{
    const pool_scope *self = &r->shared;
    instant asked =
        instant_parse(meta_annotation(&self->context.pool->meta, ANNOTATION_RESTARTED_AT));
    instant done = instant_parse(meta_annotation(self->obj, ANNOTATION_LAST_RESTART));
    bool is_due =
        r->can->restarts && asked / SECONDS(1) > done / SECONDS(1) && ctx_reached(self->ctx, asked);
    return is_due ? asked : 0;
}

/* Settled if the policies let a managed pool's upgrade start. */
static reconcile_result await_upgrade_turn(const pool_scope *self)
{
    reconcile_context *ctx = self->ctx;
    rollout_input input = {0};
    reconcile_result state = rolling_update_read(ctx, self->obj, &self->context.pool->meta, &input);
    if (input.policy.paused)
        state = first_unsettled(state, result_on_hold(ctx, "the upgrade is paused"));
    if (input.policy.after != NULL && ctx_observation(ctx) == NULL)
        state =
            first_unsettled(state, await_earlier_groups(ctx, input.policy.after, self->target.id));
    rollout_decision held = {.wait = rollout_window(&input.policy, input.now)};
    ctx_reached(ctx, held.wait.until);
    return first_unsettled(state, rolling_update_result(ctx, &held));
}

/* For the groups that come after a managed pool. Scaling it later does not hold them. */
static void store_finished(const pool_scope *self, bool is_at_rest)
{
    const char *stamp = pool_stamp(ctx_arena(self->ctx), self->context.pool, self->obj);
    bool had_finished = g_strcmp0(rolling_update_state(self->ctx, self->obj).finished, stamp) == 0;
    bool has_finished = self->group.exists && self->target.id != NULL && !has_upgrade(self) &&
                        (is_at_rest || had_finished);
    rolling_update_store(
        self->obj,
        &(rollout_state){.target = has_finished ? self->target.id : NULL, .finished = stamp});
}

/* Its cloud chooses and drains the nodes, so of an upgrade drover decides only when it starts. */
static reconcile_result update_managed(pool_reconciler *r)
{
    pool_scope *self = &r->shared;
    if (has_upgrade(self))
        self->rolled = await_upgrade_turn(self);
    else
        forget_earlier_groups(self->ctx);
    self->is_decided = true;
    if (r->driver->end != NULL)
        self->ended = pool_scale_in(r);
    bool may_upgrade = self->target.id != NULL && is_settled(self->rolled);
    if (self->group.exists || is_settled(self->resolved))
        self->ensured = r->driver->ensure(self, may_upgrade ? &self->target : NULL, self->size);
    reconcile_result work = self->ensured.state == RESULT_FAILED
                                ? self->ensured
                                : first_unsettled(self->ended, self->ensured);
    work = first_unsettled(work, self->group.busy);
    managed_track_operation(self, may_upgrade && has_upgrade(self), is_settled(work));
    store_finished(self, is_settled(work));
    return first_unsettled(work, first_unsettled(self->resolved, self->rolled));
}

/* For a plan. The rollout decision reports the input of a pool that gets that far. */
static void complete_observation(const pool_reconciler *r, group_observation *seen)
{
    const pool_scope *self = &r->shared;
    seen->obstacle = self->resolved;
    seen->is_sized_externally = self->sized_externally;
    seen->capacity = some_int(self->group.capacity);
    seen->is_managed = r->can->managed;
    if (!seen->is_managed)
        return;
    rollout_input input = {.limits = rollout_limits_of(self->size, self->surge, self->unavailable),
                           .member_count = (size_t)self->group.capacity};
    rolling_update_read(self->ctx, self->obj, &self->context.pool->meta, &input);
    observe_input(self->ctx, &input);
    seen->upgrades = has_upgrade(self);
}

static void choose_size(pool_reconciler *r)
{
    pool_scope *self = &r->shared;
    self->size = MAX(int_or(self->context.pool->replicas, 1), 0);
    if (self->sized_externally && self->group.exists) {
        self->size = r->can->rolls_when_autoscaled ? pool_external_size(r) : self->group.capacity;
        if (int_or(self->context.pool->replicas, -1) != self->size)
            ((machine_pool *)ctx_edit(self->ctx, self->context.pool))->replicas =
                some_int(self->size);
    }
}

/* Two objects of one MachinePool would each run its full size. */
static reconcile_result check_is_the_pools(const pool_scope *self)
{
    const machine_pool *pool = self->context.pool;
    const object_meta *former = pool_former_infrastructure(self->ctx, pool);
    if (former != NULL)
        return g_str_equal(former->uid, self->obj->uid)
                   ? result_settled()
                   : pool_refuse_reference(self->ctx, pool, former);
    object_ref ref = pool->template.spec.infrastructure;
    if (ref_kind(ref) != self->obj->kind || g_strcmp0(ref.name, self->obj->name) != 0)
        return result_on_hold(self->ctx, "MachinePool %s no longer refers to it", pool->meta.name);
    return result_settled();
}

static reconcile_result advance(pool_reconciler *r)
{
    pool_scope *self = &r->shared;
    reconcile_context *ctx = self->ctx;
    if (self->context.pool == NULL)
        return pool_awaits_owners(ctx, &self->context);
    reconcile_result state = check_is_the_pools(self);
    if (!is_settled(state) || !is_settled(state = r->driver->observe(self)))
        return state;
    if (!self->group.exists && is_imported(self->obj))
        return result_failed(
            ctx, "GroupNotFound",
            "the cloud has no group %s, and drover cannot make an imported one "
            "anew; for a new group, delete the pool and apply it without " ANNOTATION_IMPORTED,
            cloud_name_of(self->obj));
    pool_sync_members(r);
    choose_size(r);

    self->target = (pool_revision){.object = self->obj, .pool = self->context.pool};
    instant restart = pool_restart_due(r);
    self->restarts = restart != 0 && self->group.exists;
    self->resolved = r->driver->resolve(self, &self->target);
    if (!ctx_reads_complete(ctx))
        return result_incomplete(ctx);
    pool_bootstrap bootstrap = pool_bootstrap_of(ctx, self->context.pool);
    reconcile_result unready = first_unsettled(bootstrap.config, bootstrap.data);
    if (!ctx_reads_complete(ctx) || (ctx_observation(ctx) != NULL && !is_settled(unready)))
        return unready;
    /* An instance that was launched now would be outdated at once, or could not join. */
    if (!is_settled(bootstrap.data)) {
        self->resolved = self->resolved.state == RESULT_FAILED ? self->resolved : unready;
        self->group.busy = first_unsettled(self->group.busy, unready);
        self->group.has_old_data = true;
    }
    if (restart != 0 && !self->restarts)
        meta_set_annotation(self->obj, ANNOTATION_LAST_RESTART, instant_format(restart).text);
    if (!is_settled(self->resolved))
        self->target.id = NULL;
    state = r->can->managed ? update_managed(r) : pool_update(r);
    if (ctx_observation(ctx) != NULL)
        complete_observation(r, ctx_observation(ctx));
    return state.state == RESULT_FAILED ? state : first_unsettled(bootstrap.config, state);
}

/* The members, and the instances that the cloud is about to launch. In an upgrade or a scale-down,
 * a managed pool lists more nodes than its capacity. */
static size_t most_instances(const pool_scope *self)
{
    int pending = self->group.capacity;
    pool_each_member(each, self)
        pending -= each->state == INSTANCE_ACTIVE;
    return MAX(self->group.member_count + (size_t)MAX(pending, 0),
               json_array_size(self->group.provider_ids));
}

/* For a plan: all that the cloud has goes, unless it is somebody else's. */
static void observe_deletion(const pool_reconciler *r)
{
    const pool_scope *self = &r->shared;
    rollout_input input = {.now = ctx_now(self->ctx), .target = ""};
    if (!self->group.is_foreign)
        input.member_count = most_instances(self);
    ctx_observation(self->ctx)->is_managed = true; /* A count is all that there is to say. */
    observe_input(self->ctx, &input);
}

/* The group is deleted whole once every member has been drained. Until then each ends as soon as it
 * is empty, and none is launched in its place. */
static reconcile_result retire(pool_reconciler *r)
{
    pool_scope *self = &r->shared;
    reconcile_result state = r->driver->observe(self);
    if (!is_settled(state))
        return state;
    if (ctx_observation(self->ctx) != NULL) {
        observe_deletion(r);
        return state;
    }
    if (!self->group.is_foreign) {
        pool_sync_members(r);
        self->ended = pool_end_members(r, false, 0);
        if (!r->all_permitted) {
            self->ended = first_unsettled(pool_end_members(r, true, G_MAXINT), self->ended);
            if (r->driver->end != NULL && !self->group.is_deleting)
                self->ensured = r->driver->ensure(self, NULL, MIN(self->group.capacity, r->active));
            return self->ensured.state == RESULT_FAILED ? self->ensured : self->ended;
        }
    }
    state = r->driver->destroy(self);
    if (self->group.is_foreign)
        pool_abandon_members(r);
    if (is_settled(state) && ctx_reads_complete(self->ctx))
        meta_remove_finalizer(self->obj, r->driver->finalizer);
    return state;
}

/* Tells a waiting `apply` that the status is about its change. Metadata is written before the
 * status, so this waits for a reconcile that finds the stored status right already. */
static void publish_observed(const pool_scope *self, condition settled)
{
    arena *memory = ctx_arena(self->ctx);
    const machine_pool *pool = self->context.pool;
    planned_removals limit =
        pool != NULL ? planned_removals_read(memory, &pool->meta) : (planned_removals){0};
    condition stored = condition_get(self->obj, CONDITIONS_OLD_FORM, settled.type);
    if (!limit.is_applied)
        meta_set_annotation(self->obj, ANNOTATION_OBSERVED, NULL);
    else if (stored.status == settled.status && g_strcmp0(stored.reason, settled.reason) == 0)
        meta_set_annotation(
            self->obj, ANNOTATION_OBSERVED,
            arena_text(memory, planned_removals_observed(&limit, self->obj->generation)));
}

pool_reconciler pool_reconciler_of(reconcile_context *ctx, object_meta *obj,
                                   const pool_driver *driver)
{
    return (pool_reconciler){
        .shared = {.ctx = ctx,
                   .obj = obj,
                   .cloud = arena_alloc(ctx_arena(ctx), 1, driver->context_size),
                   .context = pool_context_of(ctx, obj)},
        .driver = driver,
        .can = pool_capabilities_of(obj->kind),
    };
}

reconcile_result pool_reconcile(reconcile_context *ctx, void *record, const pool_driver *driver)
{
    object_meta *obj = record;
    pool_reconciler r = pool_reconciler_of(ctx, obj, driver);
    pool_scope *self = &r.shared;
    if (self->context.paused) {
        rolling_update_pause(ctx, obj, CONDITIONS_OLD_FORM);
        return result_paused(ctx);
    }
    if (obj->deleting && !meta_has_finalizer(obj, driver->finalizer))
        return result_settled();
    self->sized_externally =
        self->context.pool != NULL && pool_is_sized_externally(self->context.pool);
    /* They stay as they are unless the reconcile gets as far as listing the members. */
    self->provider_ids = report_of(ctx, obj, ROLE_POOL).provider_ids;

    reconcile_result state = ctx_conclude(ctx, obj->deleting ? retire(&r) : advance(&r));
    driver->report(self, state);
    publish_observed(self, condition_of("Settled", state));
    condition_set(obj, CONDITIONS_OLD_FORM, condition_of("Settled", state), ctx_now(ctx));
    return state;
}
