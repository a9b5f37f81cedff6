/* What the forms of a plan for people share. Texts last as long as the page's memory. */
#pragma once
#include "app/plan/plan.h"
#include "cli/show/terminal.h"

#define UNREAD_TEXT "these counts come from the state alone, so more may happen than is shown"

enum {
    MOST_FINDINGS = 10
};

typedef struct {
    FILE *out;
    arena *memory;
    bool verbose;
    const change_plan *plan;
} page;

/* plan.c */

/* The objects, the groups and the checks. Each part is followed by an empty line. */
void print_body(const page *self, const change_plan *plan);

/* An indented line with a label of up to 9 letters. */
void print_fact(const page *self, const char *label, tone manner, const char *format, ...)
    G_GNUC_PRINTF(4, 5);

const char *summary_text(const page *self, const change_plan *plan);
const char *drift_text(const page *self, const field_edit *found);
const char *unreached_text(const page *self, const field_edit *edit);

/* For a check that has not passed. */
const char *preflight_label(const preflight_result *result);
const char *preflight_text(const page *self, const preflight_result *result);

/* The plan's problem without the lines that a group shows as "stops at"; NULL if none is left. */
const char *rest_of_problem(const page *self, const change_plan *plan);

/* plan_workloads.c. A report may be NULL. */

/* Returns whether there was anything to print. */
bool print_workloads(const page *self, const workload_report *report);

const char *workload_label(const workload_finding *finding);
const char *workload_text(const page *self, const workload_finding *found);

/* For the summary, with a space before it. It is empty unless a drain blocks, or nobody can tell.
 */
const char *workloads_sentence(const workload_report *report);
