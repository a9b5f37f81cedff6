/* A plan for people: in a terminal, or as a pull request's comment. */
#pragma once
#include <stdio.h>

#include "app/plan/plan.h"

/* `verbose` adds each rollout's chart, and lists every name and call. */
void plan_print(const change_plan *plan, bool verbose, FILE *out);
void plan_print_markdown(const change_plan *plan, bool verbose, FILE *out);

/* "path: old → new" */
const char *edit_format(arena *memory, const field_edit *edit);
