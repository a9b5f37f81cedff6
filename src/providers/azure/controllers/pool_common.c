#include "providers/azure/controllers/pool_common.h"

#include "api/names.h"
#include "providers/azure/controllers/account.h"

reconcile_result azure_reconcile_pool(reconcile_context *ctx, void *record)
{
    object_meta *obj = record;
    /* Upstream sets this for clusterctl, and is no longer there to remove it. */
    meta_set_annotation(obj, ANNOTATION_BLOCK_MOVE, NULL);
    return pool_reconcile(ctx, obj, ctx_controller(ctx, obj->kind)->pool_driver);
}

reconcile_result azure_open_pool(pool_scope *self, reconcile_result (*locate)(pool_scope *self),
                                 azure_target *target, azure_work *work)
{
    reconcile_context *ctx = self->ctx;
    object_meta *obj = self->obj;
    bool is_placed = meta_annotation(obj, ANNOTATION_AZURE_PLACEMENT) != NULL;
    reconcile_result state =
        obj->deleting && is_placed ? azure_return_to_pool(ctx, obj, obj, target) : locate(self);
    if (!is_settled(state) || !is_settled(state = azure_pin_tenant(ctx, obj, target)))
        return state;
    target->is_deleting = obj->deleting;
    *work = azure_work_follow(ctx, obj, target, target->at.name);
    return state;
}

bool azure_needs_attention(reconcile_result reached)
{
    static const char *const passing[] = {"ReadFailed", "WriteFailed", "ProgressDeadlineExceeded",
                                          "RolledBack", NULL};
    return reached.state == RESULT_FAILED && !g_strv_contains(passing, reached.reason);
}
