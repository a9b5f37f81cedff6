/* The one reconciler of every cloud's pool kind. */
#include "controllers/pool/internal.h"
#include "controllers/rolling_update.h"

/* Its cloud chooses and drains the nodes, so all that drover decides is when an upgrade starts. */
static verdict update_managed(pool_reconciler *r)
{
    pool_pass *pp = &r->shared;
    rollout_input input = {0};
    if (pp->group.exists && pp->target.id != NULL &&
        g_strcmp0(pp->target.id, pp->group.revision) != 0) {
        pp->rolled = rolling_update_read(pp->p, pp->own, &pp->context.pool->meta, &input);
        rollout_decision held = {.wait = rollout_window(&input.policy, input.now)};
        pass_reached(pp->p, held.wait.until);
        pp->rolled =
            either(pp->rolled, input.policy.paused ? verdict_on_hold(pp->p, "the upgrade is paused")
                                                   : rolling_update_verdict(pp->p, &held));
    }
    pp->is_decided = true;
    bool may_upgrade = pp->target.id != NULL && is_settled(pp->rolled);
    if (pp->group.exists || is_settled(pp->resolved))
        pp->ensured = r->driver->ensure(pp, may_upgrade ? &pp->target : NULL, pp->size);
    return either(either(pp->ensured, pp->group.busy), either(pp->resolved, pp->rolled));
}

static void choose_size(pool_reconciler *r)
{
    pool_pass *pp = &r->shared;
    pp->size = MAX(int_or(pp->context.pool->replicas, 1), 0);
    if (pp->sized_externally && pp->group.exists) {
        pp->size = r->can->rolls_when_autoscaled ? pool_external_size(r) : pp->group.capacity;
        pool_follow_size(pp->p, pp->context.pool, pp->size);
    }
}

/* Two objects of one MachinePool would each run its full size. */
static verdict check_is_the_pools(const pool_pass *pp)
{
    const machine_pool *pool = pp->context.pool;
    const object_meta *former = pool_former_infrastructure(pp->p, pool);
    if (former != NULL)
        return g_str_equal(former->uid, pp->own->uid) ? verdict_settled()
                                                      : pool_refuse_reference(pp->p, pool, former);
    object_ref ref = pool->template.spec.infrastructure;
    if (ref_kind(ref) != pp->own->kind || g_strcmp0(ref.name, pp->own->name) != 0)
        return verdict_on_hold(pp->p, "MachinePool %s no longer refers to it", pool->meta.name);
    return verdict_settled();
}

static verdict advance(pool_reconciler *r)
{
    pool_pass *pp = &r->shared;
    pass *p = pp->p;
    if (pp->context.pool == NULL)
        return pool_awaits_owners(p, &pp->context);
    verdict state = check_is_the_pools(pp);
    if (!is_settled(state) || !is_settled(state = r->driver->observe(pp)))
        return state;
    pool_sync_members(r);
    choose_size(r);

    pp->target = (pool_revision){.object = pp->own, .pool = pp->context.pool};
    pp->resolved = r->driver->resolve(pp, &pp->target);
    if (!pass_sure(p))
        return verdict_unsure(p);
    if (!is_settled(pp->resolved))
        pp->target.id = NULL;
    return r->can->managed ? update_managed(r) : pool_update(r);
}

/* The group is deleted whole once every member has been drained. Until then each ends as soon as it
 * is empty, and none is launched in its place. */
static verdict retire(pool_reconciler *r)
{
    pool_pass *pp = &r->shared;
    verdict state = r->driver->observe(pp);
    if (!is_settled(state))
        return state;
    if (!pp->group.is_foreign) {
        pool_sync_members(r);
        pp->ended = pool_end_members(r, false, 0);
        if (!r->all_permitted) {
            pp->ended = either(pool_end_members(r, true, G_MAXINT), pp->ended);
            if (r->driver->end != NULL && !pp->group.is_deleting)
                pp->ensured = r->driver->ensure(pp, NULL, MIN(pp->group.capacity, r->active));
            return pp->ensured.state == VERDICT_FAILED ? pp->ensured : pp->ended;
        }
    }
    state = r->driver->destroy(pp);
    if (pp->group.is_foreign)
        pool_abandon_members(r);
    if (is_settled(state) && pass_sure(pp->p))
        meta_remove_finalizer(pp->own, r->driver->finalizer);
    return state;
}

verdict pool_reconcile(pass *p, void *record, const pool_driver *driver)
{
    object_meta *own = record;
    pool_reconciler r = {
        .shared = {.p = p,
                   .own = own,
                   .cloud = arena_alloc(pass_arena(p), 1, driver->context_size),
                   .context = pool_context_of(p, own)},
        .driver = driver,
        .can = pool_capabilities_of(own->kind),
    };
    pool_pass *pp = &r.shared;
    if (pp->context.paused) {
        rolling_update_pause(p, own, CONDITIONS_OLD_FORM);
        return verdict_paused(p);
    }
    if (own->deleting && !meta_has_finalizer(own, driver->finalizer))
        return verdict_settled();
    pp->sized_externally = pp->context.pool != NULL && pool_is_sized_externally(pp->context.pool);
    /* They stay as they are unless the pass gets as far as listing the members. */
    pp->provider_ids = report_of(p, own, ROLE_POOL).provider_ids;

    verdict state = pass_conclude(p, own->deleting ? retire(&r) : advance(&r));
    driver->report(pp, state);
    condition_set(own, CONDITIONS_OLD_FORM, condition_of("Settled", state), pass_now(p));
    return state;
}
