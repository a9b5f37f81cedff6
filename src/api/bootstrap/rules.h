/* Rules for a bootstrap config or its template. A `field` is a path within the config's spec. */
#pragma once
#include "api/rules.h"

const json_t *bootstrap_spec_of(const review *r);
void bootstrap_reject(const review *r, const char *field, const char *why);

/* Rejects each item of the list at `field` whose `key` an earlier one has. */
void bootstrap_check_unique(const review *r, const char *field, const char *key);

/* Those of schemas/bootstrap_parts.yaml. */
void bootstrap_check_shared_fields(const review *r);
