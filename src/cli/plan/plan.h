/* What a change would do, as a tree in the form of `drover plan -o json`. */
#pragma once
#include <stdio.h>

#include "cli/plan/origin.h"

/* Makes the change on a copy, and runs the reconcilers to the end. A change that is refused is an
 * error, whereas one that would not finish is a plan that says so. */
json_t *plan_predict(fleet from, change *planned, GError **error);

/* Adds the calls that `real`, which only reads and has the change made, would send first. */
void plan_add_first_calls(json_t *plan, session *real);

void plan_add_note(json_t *plan, const char *text);

/* A new {kind, namespace, name}, from "Kind namespace/name". */
json_t *plan_identity_of(const char *title);

/* The first word of a mutation's description, for g_free. */
char *plan_action_of(const char *description);

bool plan_changes_anything(const json_t *plan);

/* Each is also true if the change sets out to, although it is not seen to get that far. */
bool plan_replaces_machines(const json_t *plan);
bool plan_removes_machines(const json_t *plan);

void plan_print(const json_t *plan, FILE *out);
void plan_print_markdown(const json_t *plan, FILE *out);

/* "path: old → new" for an item of api/edits.h. For g_free. */
char *edit_format(const json_t *edit);
