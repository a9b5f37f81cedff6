/* Whether the control plane can take a machine of a set's version now. */
#pragma once
#include "api/core/machine_set.h"
#include "controllers/common.h"

/* Settled when it can. */
reconcile_result preflight_check(reconcile_context *ctx, const machine_set *set,
                                 cluster_view cluster);
