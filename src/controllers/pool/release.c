/* Letting go of a pool whose group is to stay: see engine/orphan.h. */
#include "controllers/orphan.h"
#include "controllers/pool/internal.h"

/* The objects of the instances go last, so that nothing is forgotten while the cloud refuses. */
static reconcile_result release(pool_reconciler *r)
{
    pool_scope *self = &r->shared;
    if (self->context.paused)
        return result_paused(self->ctx);
    reconcile_result state = meta_has_finalizer(self->obj, r->driver->finalizer)
                                 ? r->driver->release(self)
                                 : result_settled();
    if (!is_settled(state) || r->driver->instance_kind == NULL)
        return state;
    summary_list objects = pool_departed_objects(r);
    for (size_t i = 0; i < objects.count; i++) {
        const summary *its_machine = pool_machine(self->ctx, objects.items[i]->name);
        objects.items[i] = its_machine != NULL ? its_machine : objects.items[i];
    }
    return orphan_all(self->ctx, objects);
}

reconcile_result pool_release(reconcile_context *ctx, void *record)
{
    object_meta *obj = record;
    pool_reconciler r = pool_reconciler_of(ctx, obj, ctx_controller(ctx, obj->kind)->pool_driver);
    return orphan_report(ctx, obj, CONDITIONS_OLD_FORM, release(&r));
}
