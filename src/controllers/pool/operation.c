#include "controllers/pool/operation.h"

#include "api/names.h"
#include "api/state_annotation.h"
#include "controllers/group_events.h"

typedef struct {
    bool upgrades;
    optional_int from, to; /* The sizes, if it scales. */
} operation;

static const record_field operation_fields[] = {
    FIELD(operation, upgrades, "upgrades"),
    FIELD(operation, from, "from"),
    FIELD(operation, to, "to"),
};
static const record_type operation_record = RECORD_TYPE(operation, operation_fields);

static operation operation_of(reconcile_context *ctx, const object_meta *provider)
{
    operation stored = {0};
    record_read(&operation_record,
                state_annotation_read(ctx_arena(ctx), provider, ANNOTATION_OPERATION), &stored);
    return stored;
}

/* MachinePool's list follows the provider's, which may be about to be written. */
static bool is_reflected(const pool_scope *self)
{
    const json_t *listed = self->context.pool->provider_ids;
    return json_array_size(listed) == json_array_size(self->provider_ids) &&
           (json_array_size(listed) == 0 || tree_equal(listed, self->provider_ids));
}

void managed_track_operation(const pool_scope *self, bool upgrades, bool is_at_rest)
{
    const object_meta *pool = &self->context.pool->meta;
    operation now = operation_of(self->ctx, self->obj);
    if (!self->group.exists)
        return;
    if (upgrades && !now.upgrades)
        ctx_event_about(self->ctx, pool, false, "RolloutStarted",
                        "Its cloud replaces the machines");
    now.upgrades |= upgrades;
    /* A cloud raises the capacity by itself while it upgrades. */
    int size = int_or(now.to, now.upgrades ? self->size : self->group.capacity);
    if (size != self->size) {
        send_scaled_event(self->ctx, pool, size, self->size);
        now.from = some_int(size);
        now.to = some_int(self->size);
    } else if (is_at_rest && !upgrades && self->group.capacity == self->size &&
               is_reflected(self)) {
        if (now.upgrades)
            send_rolled_out_event(self->ctx, pool);
        meta_set_annotation(self->obj, ANNOTATION_OPERATION, NULL);
        return;
    }
    json_auto_t *state = record_to_tree(&operation_record, &now);
    if (now.upgrades || now.to.is_set)
        state_annotation_write(self->obj, ANNOTATION_OPERATION, state);
}

const char *managed_end_reason(reconcile_context *ctx, const object_meta *provider)
{
    operation now = operation_of(ctx, provider);
    if (now.upgrades)
        return END_OUTDATED;
    return int_or(now.to, 0) < int_or(now.from, 0) ? END_SCALED_DOWN : END_BY_CLOUD;
}
