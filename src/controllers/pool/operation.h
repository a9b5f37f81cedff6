/* The upgrade or the change of size that a managed pool is going through. It lasts until the
 * MachinePool lists the resulting instances, so it tells why those that are missing have ended. */
#pragma once
#include "controllers/pool/driver.h"

/* Keeps the operation in an annotation, and sends the Events of its start and its end. */
void managed_track_operation(const pool_scope *self, bool upgrades, bool is_at_rest);

/* For the object of any provider's pool: one of api/core/end_reasons.h. */
const char *managed_end_reason(reconcile_context *ctx, const object_meta *provider);
