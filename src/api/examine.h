/* The one sequence of defaults and checks, which admission and files both go through. */
#pragma once
#include "api/rules.h"

/* `r->object` is at the stored version and has been through schema_check, whose faults are in
 * `r->faults`; `is_checked` if that was in full and at this version. Fills its defaults, and adds
 * the faults that do not just follow from the earlier ones, with their paths at `written`.
 * Status is left alone. */
void examine(const kind_rules *rules, const api_version *written, bool is_checked, const review *r);

/* Moves faults found at the stored version into `faults`, except those that only follow from one
 * that is already there. */
void examine_add_faults(fault_list *faults, fault_list *found, const api_version *written);
