/* Judging one Machine by a health check. A Machine does this for itself, so the result needs no
 * status write of its own. The MachineHealthCheck's reconcile only decides what to do about it. */
#pragma once
#include "api/core/health_check.h"
#include "controllers/machine.h"

bool health_check_covers(const health_criteria *check, const char *cluster_name,
                         const json_t *labels);

/* HealthCheckSucceeded; absent while the Machine cannot be judged. */
condition health_judge(reconcile_context *ctx, const health_criteria *check, const machine *m,
                       cluster_view cluster, const node_search *found);

static inline bool health_is_good(condition judged)
{
    return judged.status == CONDITION_TRUE && g_strcmp0(judged.reason, REASON_WITHIN_TIMEOUT) != 0;
}

/* Whether a live read of the Nodes bears out that it fails a health check. The cache alone is no
 * ground for remediation. Until that read has come back, the reconcile is pending. */
bool health_failure_is_confirmed(reconcile_context *ctx, const summary *its_machine);

/* Whether a check that covers the Machine fails, or has seen a bad sign. */
bool health_is_in_question(reconcile_context *ctx, const machine *m, cluster_view cluster,
                           const node_search *found);

/* Sets the condition from every check that covers the Machine. */
void health_report(reconcile_context *ctx, machine *m, cluster_view cluster,
                   const node_search *found);
