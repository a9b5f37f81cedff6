#include "controllers/pool/managed.h"

#include <string.h>

#include "controllers/gate.h"

const char *version_later_of(const char *a, const char *b)
{
    a = a != NULL ? a + (*a == 'v') : NULL;
    b = b != NULL ? b + (*b == 'v') : NULL;
    return a == NULL || (b != NULL && strverscmp(b, a) > 0) ? b : a;
}

bool version_exceeds(const char *version, const char *limit)
{
    return limit != NULL && strverscmp(version, limit) > 0 &&
           !(g_str_has_prefix(version, limit) && version[strlen(limit)] == '.');
}

void managed_warn(const pool_scope *self, const char *type, const char *reason, const char *message)
{
    condition_set(self->obj, CONDITIONS_OLD_FORM,
                  (condition){.type = type,
                              .status = message != NULL ? CONDITION_FALSE : CONDITION_ABSENT,
                              .reason = reason,
                              .message = message,
                              .severity = "Warning"},
                  ctx_now(self->ctx));
}

bool managed_report_downgrade(const pool_scope *self, const char *cloud, const char *wanted,
                              const char *current)
{
    bool is_lower = wanted != NULL && current != NULL && version_exceeds(current, wanted);
    managed_warn(self, "VersionApplied", "NoDowngrade",
                 is_lower ? arena_printf(ctx_arena(self->ctx),
                                         "the pool runs %s, and %s cannot take it back to %s",
                                         current, cloud, wanted)
                          : NULL);
    return is_lower;
}

reconcile_result managed_check_fixed(const pool_scope *self, const char *difference, bool is_own)
{
    if (difference != NULL && !is_own)
        return result_failed(self->ctx, "ImmutableFieldDiffers", "%s", difference);
    managed_warn(self, "SpecApplied", "ImmutableFieldDiffers", difference);
    return result_settled();
}

reconcile_result managed_drain_all(const pool_scope *self, const char *cluster_name,
                                   const json_t *provider_ids)
{
    const machine_pool *pool = self->context.pool;
    reconcile_result drained = result_settled();
    ctx_begin_independent(self->ctx);
    tree_each(id, provider_ids) {
        gate_subject node = {
            .cluster_name = cluster_name,
            .provider_id = json_string_value(id),
            .object = self->obj,
            .drain_timeout = pool != NULL ? pool->template.spec.drain_timeout : (optional_int){0},
        };
        drained = first_unsettled(drained, gate_request(self->ctx, node));
    }
    ctx_end_independent(self->ctx);
    return drained;
}
