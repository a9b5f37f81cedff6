/* Whether the control plane can take a machine of a set's version now. */
#pragma once
#include "api/core/machine_set.h"
#include "controllers/common.h"

/* Settled when it can. */
reconcile_result preflight_check(reconcile_context *ctx, const machine_set *set,
                                 cluster_view cluster);

/* Why a group's kubelet, or its kubeadm, does not suit a control plane of that version. NULL if it
 * does, or if the group's annotation skips the check. */
const char *kubelet_skew(arena *memory, const object_meta *group, const machine_spec *spec,
                         const char *control_plane);
const char *kubeadm_skew(arena *memory, const object_meta *group, const machine_spec *spec,
                         const char *control_plane);
