#include "controllers/pool/stored.h"

#include "api/provider_table.h"
#include "base/nonempty.h"
#include "controllers/machine_counts.h"
#include "controllers/pool/internal.h"
#include "controllers/rolling_update.h"

/* Another provider's pool is taken to replace its instances one at a time, the new one first. */
static void set_limits(pool_reconciler *r)
{
    const controller *by = controller_for(r->shared.obj->kind);
    r->shared.surge = 1;
    if (by != NULL && by->pool_driver != NULL)
        by->pool_driver->set_limits(&r->shared);
}

/* Its Machines, or else the instances that it lists, which are taken to serve. */
static void list_members(const pool_scope *self, const char *current, rollout_input *input)
{
    const machine_pool *pool = self->context.pool;
    summary_list machines = ctx_scan_controlled(self->ctx, &machine_kind, pool->meta.uid);
    size_t count = machines.count > 0 ? machines.count : json_array_size(pool->provider_ids);
    rollout_member *members = arena_array(ctx_arena(self->ctx), rollout_member, count);
    for (size_t i = 0; i < machines.count; i++) {
        bool is_outdated = indexed_fields_of(machines.items[i])->outdated;
        members[i] =
            rollout_member_of(machines.items[i], is_outdated ? input->earlier[0] : current);
    }
    for (size_t i = machines.count; i < count; i++)
        members[i] =
            (rollout_member){.name = json_string_value(json_array_get(pool->provider_ids, i)),
                             .revision = current,
                             .created = input->now,
                             .joined = true,
                             .ready = true,
                             .available = true};
    input->members = members;
    input->member_count = count;
}

static bool has_several_zones(const rollout_input *input)
{
    bool differ = false;
    for (size_t i = 1; i < input->member_count; i++)
        differ |= g_strcmp0(input->members[i].zone, input->members[0].zone) != 0;
    return differ;
}

reconcile_result pool_observe_stored(reconcile_context *ctx, const machine_pool *pool,
                                     pool_edits edited)
{
    static const pool_capabilities unknown = {.rolls_when_autoscaled = true};
    object_ref ref = pool->template.spec.infrastructure;
    const object_meta *provider = referenced(ctx, ref);
    if (provider == NULL)
        return reference_missing(ctx, ref);
    const pool_capabilities *can = pool_capabilities_of(provider->kind);
    pool_reconciler r = {
        .shared = {.ctx = ctx,
                   .obj = object_draft(ctx_arena(ctx), provider),
                   .context = {.pool = pool, .cluster_name = pool->cluster_name},
                   .size = MAX(int_or(pool->replicas, 1), 0),
                   .sized_externally = pool_is_sized_externally(pool)},
        .can = can != NULL ? can : &unknown,
    };
    pool_scope *self = &r.shared;
    const char **earlier = arena_array(ctx_arena(ctx), const char *, 2);
    rollout_input input = {.earlier = earlier};
    reconcile_result policy = rolling_update_read(ctx, provider, &pool->meta, &input);
    if (!is_settled(policy))
        return policy;
    const char *current = nonempty_or(input.state.target, "current");
    earlier[0] = nonempty_or(input.state.rolled_back_to, "earlier");
    list_members(self, current, &input);
    r.active = (int)input.member_count;

    set_limits(&r);
    if (self->sized_externally && r.active > 0) {
        self->size = r.active;
        set_limits(&r);
    }
    bool takes_version = !self->ignores_version && !(r.can->managed && edited.downgrades);
    bool is_new_revision = (edited.of_version && takes_version) ||
                           (edited.of_others && !r.can->replaces_only_to_upgrade);
    self->target.id = is_new_revision ? "next" : current;
    pool_describe(&r, &input);
    observe_input(ctx, &input);

    group_observation *seen = ctx_observation(ctx);
    seen->is_sized_externally = self->sized_externally;
    if (r.can->always_spreads && has_several_zones(&input))
        seen->may_replace_more = MAX(self->surge, 1);
    seen->is_managed = r.can->managed;
    seen->upgrades = is_new_revision || self->replaces_nodes || pool_restart_due(&r) != 0;
    return result_settled();
}
