/* What the drivers of managed pools share. */
#pragma once
#include "controllers/pool/driver.h"

/* The later of two Kubernetes versions, without its "v". Either may be NULL. */
const char *version_later_of(const char *a, const char *b);

/* A `limit` of "1.30" stands for any of its patches, and one of NULL for none. */
bool version_exceeds(const char *version, const char *limit);

/* Sets a condition false, with the severity Warning; or without a `message`, removes it. */
void managed_warn(const pool_scope *self, const char *type, const char *reason,
                  const char *message);

/* Sets VersionApplied false if `wanted` is below `current`. That is no failure, as the cloud may
 * have upgraded the pool by itself. Returns whether it is below. */
bool managed_report_downgrade(const pool_scope *self, const char *cloud, const char *wanted,
                              const char *current);

/* `difference` names a setting that the cloud cannot change to what the spec says, or is NULL. It
 * refuses a take-over. A pool that drover has already must go on scaling, so there it only sets
 * SpecApplied false. */
reconcile_result managed_check_fixed(const pool_scope *self, const char *difference, bool is_own);

/* Drains all of an array of provider IDs at once. Settled when there is a permit for each. */
reconcile_result managed_drain_all(const pool_scope *self, const char *cluster_name,
                                   const json_t *provider_ids);
