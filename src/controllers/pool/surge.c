/* Beside an autoscaler, the group's capacity is the autoscaler's size plus drover's surge. Only a
 * record tells the two apart: how many instances drover has added, less those that it has retired.
 * A retired one stays in the capacity until it is ended, so those are listed too. */
#include "api/names.h"
#include "api/state_annotation.h"
#include "controllers/pool/internal.h"

/* Adds the active members that have begun to leave to the retired. */
static void note_leavers(pool_reconciler *r)
{
    pool_each_member(each, &r->shared) {
        if (each->leaving && each->state == INSTANCE_ACTIVE &&
            json_object_get(r->retired, each->id) == NULL) {
            json_object_set_new(r->retired, each->id, json_true());
            r->surge--;
        }
    }
}

int pool_external_size(pool_reconciler *r)
{
    pool_scope *self = &r->shared;
    const json_t *record = state_annotation_read(ctx_arena(self->ctx), self->obj, ANNOTATION_SURGE);
    int capacity = self->group.capacity;
    /* A change is stored before it is asked for, and counts once the capacity shows it. */
    gint64 change = tree_int(record, "change", 0), asked = tree_int(record, "capacity", 0);
    bool shows = change > 0 ? capacity >= asked : capacity <= asked;
    r->surge = (int)(tree_int(record, "surge", 0) + (shows ? change : 0));
    r->retired = arena_tree(ctx_arena(self->ctx), json_object());
    pool_each_member(each, self) {
        if (json_object_get(tree_get(record, "retired"), each->id) != NULL) {
            json_object_set_new(r->retired, each->id, json_true());
            each->leaving = true;
        }
    }
    note_leavers(r);
    pool_each_member(each, self)
        capacity -= each->leaving && each->state == INSTANCE_ACTIVE;
    return MAX(capacity - r->surge, 0);
}

void pool_store_surge(pool_reconciler *r, int change)
{
    pool_scope *self = &r->shared;
    const rollout_decision *decision = &self->decision;
    json_auto_t *record = NULL;
    bool is_at_rest = decision->counts.to_replace + decision->counts.leaving == 0 &&
                      decision->counts.up_to_date == self->size && decision->remove_count == 0;
    if (r->retired != NULL && !is_at_rest) {
        const json_t *before =
            state_annotation_read(ctx_arena(self->ctx), self->obj, ANNOTATION_SURGE);
        size_t retired = json_object_size(r->retired);
        note_leavers(r);
        /* Until its instances are there, a growth may yet turn out to have been refused. */
        if (change == 0 && tree_int(before, "change", 0) > 0 && r->active < self->group.capacity &&
            retired == json_object_size(r->retired) &&
            tree_equal(tree_get(before, "retired"), r->retired))
            return;
        record = json_pack("{si sO}", "surge", r->surge, "retired", r->retired);
        if (change != 0)
            json_object_update_new(record, json_pack("{si si}", "change", change, "capacity",
                                                     self->group.capacity + change));
    }
    g_autofree char *text = record != NULL ? tree_dump_sorted(record) : NULL;
    if (g_strcmp0(text, meta_annotation(self->obj, ANNOTATION_SURGE)) == 0)
        return;
    meta_set_annotation(self->obj, ANNOTATION_SURGE, text);
    ctx_checkpoint(self->ctx);
}
