#include "engine/orphan.h"

#include <string.h>

#include "api/core/kinds.h"
#include "api/names.h"
#include "engine/internal.h"

bool ctx_is_being_orphaned(reconcile_context *ctx)
{
    const object_meta *owners[] = {
        ctx_group_of(ctx, ctx->obj),
        ctx_find_unwatched(ctx, &cluster_kind, meta_label(ctx->obj, LABEL_CLUSTER)),
    };
    for (size_t i = 0; i < G_N_ELEMENTS(owners); i++) {
        if (owners[i] != NULL && asks_to_orphan(owners[i])) {
            ctx_get(ctx, owners[i]->kind, owners[i]->name); /* To notice if it is taken back. */
            return true;
        }
    }
    return false;
}

reconcile_result orphan_reconcile(reconcile_context *ctx, const controller *by)
{
    object_meta *obj = ctx->obj;
    reconcile_result state = by->release != NULL ? by->release(ctx, obj) : result_settled();
    if (!is_settled(state) || !ctx_reads_complete(ctx))
        return state;
    tree_each(finalizer, tree_get(ctx->obj_as_read->tree, "metadata.finalizers")) {
        if (strstr(json_string_value(finalizer), CLUSTER_GROUP) != NULL)
            meta_remove_finalizer(obj, json_string_value(finalizer));
    }
    ctx_checkpoint(ctx);
    if (!obj->deleting)
        ctx_delete(ctx, obj);
    return state;
}
