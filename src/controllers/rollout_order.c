#include "controllers/rollout_order.h"

#include "api/core/policy.h"
#include "api/names.h"
#include "base/digest.h"
#include "base/nonempty.h"
#include "controllers/rolling_update.h"

/* One commit's objects are written one by one, and a new bootstrap config takes a moment to reach
 * its pool. So a group that looks finished may be about to get its part of the same change. */
#define GRACE SECONDS(10)

#define WAITING "WaitingForGroup"

const char *deployment_stamp(arena *memory, const object_meta *deployment)
{
    return arena_printf(memory, "%d", deployment->generation);
}

/* A pool's generation also changes with each instance, as its spec lists their provider IDs. */
const char *pool_stamp(arena *memory, const machine_pool *pool, const object_meta *provider)
{
    json_auto_t *spec = tree_draft(tree_get(provider->tree, "spec"));
    json_object_del(spec, "providerIDList");
    json_auto_t *all = json_pack("[O? O? O? s?]", spec, tree_get(pool->meta.tree, "spec.template"),
                                 tree_get(pool->meta.tree, "spec.failureDomains"),
                                 meta_annotation(&pool->meta, ANNOTATION_RESTARTED_AT));
    return arena_printf(memory, "%.8s", digest_of_tree(all).text);
}

static reconcile_result await_group(reconcile_context *ctx, const object_meta *group,
                                    const char *title)
{
    arena *memory = ctx_arena(ctx);
    const object_meta *keeper = group; /* Of the rollout's state. */
    const char *stamp = deployment_stamp(memory, group);
    if (group->kind == &machine_pool_kind) {
        const machine_pool *pool = (const machine_pool *)group;
        object_ref ref = pool->template.spec.infrastructure;
        if (pool_capabilities_of(ref_kind(ref)) == NULL)
            return result_failed(ctx, "UnknownGroup",
                                 "it comes after %s, whose rollouts drover does not run", title);
        keeper = ctx_get_in(ctx, ref_kind(ref), group->namespace, ref.name);
        stamp = keeper != NULL ? pool_stamp(memory, pool, keeper) : NULL;
    }
    if (keeper != NULL && g_strcmp0(rolling_update_state(ctx, keeper).finished, stamp) == 0)
        return result_settled();

    condition settled = condition_get(keeper != NULL ? keeper : group, CONDITIONS, "Settled");
    if (condition_get_status(group, "RolledBack") == CONDITION_TRUE ||
        condition_get_status(group, "Progressing") == CONDITION_FALSE ||
        g_strcmp0(settled.severity, "Error") == 0)
        return result_failed(ctx, "EarlierGroupFailed",
                             "it comes after %s, whose rollout has failed", title);
    if (g_strcmp0(settled.reason, "Paused") == 0)
        return result_on_hold(ctx, "it comes after %s, whose rollout is paused", title);
    return result_waiting(ctx, WAITING, "waiting for %s to finish its rollout", title);
}

/* `seen` maps the groups visited so far to whether the search is still below them. */
// NOLINTNEXTLINE(misc-no-recursion): it visits each group once.
static reconcile_result await_groups(reconcile_context *ctx, const char *after,
                                     const char *namespace, json_t *seen)
{
    arena *memory = ctx_arena(ctx);
    reconcile_result state = result_settled();
    array_each(const group_ref, named,
               policy_after(memory, nonempty_or(after, ""), namespace, NULL)) {
        const char *title =
            arena_text(memory, object_title(named->kind, named->namespace, named->name));
        if (json_is_true(json_object_get(seen, title)))
            return result_failed(ctx, "CircularOrder",
                                 "by " ANNOTATION_AFTER ", %s comes after itself", title);
        if (json_object_get(seen, title) != NULL)
            continue;
        const object_meta *group = ctx_get_in(ctx, named->kind, named->namespace, named->name);
        if (group == NULL)
            return result_failed(ctx, "UnknownGroup", "it comes after %s, which does not exist",
                                 title);
        json_object_set_new(seen, title, json_true());
        reconcile_result earlier =
            await_groups(ctx, meta_annotation(group, ANNOTATION_AFTER), named->namespace, seen);
        json_object_set_new(seen, title, json_false());
        reconcile_result found = first_unsettled(earlier, await_group(ctx, group, title));
        if (found.state == RESULT_FAILED)
            return found;
        state = first_unsettled(state, found);
    }
    return state;
}

reconcile_result await_earlier_groups(reconcile_context *ctx, const char *after, const char *target)
{
    json_t *scratch = ctx_scratch(ctx);
    if (!tree_is(scratch, "order.target", target))
        tree_set(scratch, "order",
                 json_pack("{ss sI}", "target", target, "since", (json_int_t)ctx_now(ctx)));
    instant trusted = tree_int(scratch, "order.since", 0) + GRACE;

    json_auto_t *seen = json_object();
    reconcile_result state = await_groups(ctx, after, ctx_object(ctx)->namespace, seen);
    if (ctx_reached(ctx, trusted) || state.state == RESULT_WAITING)
        return state;
    return result_until(
        result_waiting(ctx, WAITING, "looking whether the groups before it change too"), trusted);
}

void forget_earlier_groups(reconcile_context *ctx)
{
    tree_set(ctx_scratch(ctx), "order", NULL);
}
