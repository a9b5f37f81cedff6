/* A plan for people: in a terminal, or as a pull request's comment. */
#pragma once
#include <stdio.h>

#include "app/plan/plan.h"

void plan_print(const change_plan *plan, FILE *out);
void plan_print_markdown(const change_plan *plan, FILE *out);

/* "path: old → new" */
const char *edit_format(arena *memory, const field_edit *edit);
