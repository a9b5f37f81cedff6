/* Values that are written in a file but read as absent, and so would silently get their default. */
#pragma once
#include "api/manifest.h"
#include "base/substitute.h"
#include "schema/schema.h"

/* Rejects a number, switch, duration, version or setting that is left without a value. */
void check_null_fields(const json_t *object, const schema *shape, fault_list *faults);

/* Rejects each field of `object` that a variable leaves without a value, or fills with what is
 * the operator's own, and warns of the other empty variables. `marked` is the same object, read
 * with marks; see base/substitute.h. */
void check_marked_variables(const json_t *object, const json_t *marked, const api_kind *kind,
                            fault_list *faults);

personal_marker personal_mark;
