/* Whether the control plane can take a machine of a set's version now. */
#pragma once
#include "api/core/machine_set.h"
#include "controllers/common.h"

/* Settled when it can. */
verdict preflight_check(pass *p, const machine_set *set, cluster_view cluster);
