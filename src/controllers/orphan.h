/* How the core kinds pass drover/orphan down to their dependents: see engine/orphan.h. */
#pragma once
#include "controllers/common.h"

/* Each annotates what it is given, and is settled once that is gone. `object` may be NULL. */
reconcile_result orphan_object(reconcile_context *ctx, const object_meta *object);
reconcile_result orphan_all(reconcile_context *ctx, summary_list objects);

/* Sets the condition Settled, by which a failure reaches the group. Returns what it reported. */
reconcile_result orphan_report(reconcile_context *ctx, object_meta *obj, condition_list form,
                               reconcile_result state);

/* The `release` of deployments, sets, pools and Machines. */
reconcile_result orphan_dependents(reconcile_context *ctx, void *record);
