/* What the clouds' reconcilers of single machines share. */
#pragma once

#include "controllers/common.h"

/* Whether the Machine's Node has stopped being Ready, which is the first sign that its instance has
 * ended. */
bool machine_is_suspect(const machine *owner);

/* Sets the condition by which the Machine is replaced with no drain. Returns `why`. */
reconcile_result report_instance_gone(reconcile_context *ctx, object_meta *obj,
                                      reconcile_result why);

/* A sentence that counts the instances in `place` that have no object, and names the first few. */
const char *describe_strays(reconcile_context *ctx, const char *place, const json_t *names);
