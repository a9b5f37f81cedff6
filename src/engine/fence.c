#include "engine/fence.h"

#include "api/core/kinds.h"
#include "api/names.h"
#include "engine/internal.h"

struct fence {
    fence_status status;
    reconcile_result why; /* Its strings are interned. */
    queue_item *cluster;
};

/* Every object behind the fence subscribes to its status, and only those held back to its
 * opening. */
static watch_key status_watch_key(const fence *self)
{
    return watch_key_of(self, 0, NULL, NULL);
}

static watch_key opening_watch_key(const fence *self)
{
    return watch_key_of(self, 1, NULL, NULL);
}

static fence *fence_of(queue_item *cluster)
{
    if (cluster->fence == NULL) {
        cluster->fence = g_new0(fence, 1);
        cluster->fence->cluster = cluster;
    }
    return cluster->fence;
}

void fence_free(fence *self)
{
    if (self == NULL)
        return;
    result_intern(&self->why, result_settled());
    g_free(self);
}

fencing ctx_fencing(const reconcile_context *ctx)
{
    return ctx->engine->options.fencing;
}

bool ctx_skips_serial(const reconcile_context *ctx)
{
    return ctx->engine->options.skips_serial;
}

fence_status fence_get(reconcile_context *ctx)
{
    return fence_of(ctx->item)->status;
}

static bool allows_reconciles(fence_state state)
{
    return state == FENCE_ON_REQUEST || state == FENCE_OPEN;
}

void fence_set(reconcile_context *ctx, fence_state state, reconcile_result why)
{
    fence *self = fence_of(ctx->item);
    fence_state before = self->status.state;
    bool has_new_reason = g_strcmp0(why.reason, self->why.reason) != 0;
    self->status.state = state;
    self->status.is_requested &= state != FENCE_OPEN;
    result_intern(&self->why, why);

    bool is_news = state != before && !(allows_reconciles(state) && allows_reconciles(before));
    if (is_news || has_new_reason)
        engine_publish(ctx->engine, status_watch_key(self));
    if (state != before)
        engine_publish(ctx->engine, opening_watch_key(self));
}

void fence_forget_uses(reconcile_context *ctx)
{
    fence_status *status = &fence_of(ctx->item)->status;
    status->first_use = status->last_use = 0;
}

bool ctx_is_fenced(const reconcile_context *ctx)
{
    return ctx->engine->is_fenced;
}

static reconcile_result reason_of(reconcile_context *ctx, const fence *self)
{
    reconcile_result why = self->why;
    why.reason = arena_copy(ctx->memory, why.reason);
    why.message = arena_copy(ctx->memory, why.message);
    return why;
}

bool fence_enter(reconcile_context *ctx)
{
    const char *name = tree_string(ctx->obj->tree, "spec.clusterName");
    if (!ctx->engine->is_fenced || ctx->obj->kind == &cluster_kind)
        return true;
    const cache_entry *cluster = (const cache_entry *)ctx_peek(
        ctx, &cluster_kind, name != NULL ? name : meta_label(ctx->obj, LABEL_CLUSTER));
    if (cluster == NULL || cluster->item == NULL)
        return !ctx->pending;

    ctx->fence = fence_of(cluster->item);
    ctx_subscribe(ctx, status_watch_key(ctx->fence));
    if (ctx->fence->status.state == FENCE_CLOSED)
        ctx_refuse(ctx, reason_of(ctx, ctx->fence));
    return ctx->fence->status.state != FENCE_CHECKING;
}

void fence_check_change(reconcile_context *ctx)
{
    if (ctx->fence != NULL && ctx->fence->status.state == FENCE_UNVERIFIED && !ctx->obj->deleting)
        ctx_refuse(ctx, reason_of(ctx, ctx->fence));
}

bool fence_admits_effects(reconcile_context *ctx)
{
    fence *self = ctx->fence;
    if (self == NULL || ctx_fencing(ctx) == FENCING_READ_ONLY)
        return true;
    fence_status *status = &self->status;
    if (status->state == FENCE_ON_REQUEST) {
        ctx_subscribe(ctx, opening_watch_key(self));
        if (!status->is_requested)
            queue_item_wake(self->cluster);
        status->is_requested = true;
        return false;
    }
    status->last_use = ctx->now;
    if (status->first_use == 0) {
        status->first_use = ctx->now;
        queue_item_wake(self->cluster);
    }
    return true;
}
