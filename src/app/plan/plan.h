/* What a change would do. */
#pragma once
#include "api/edits.h"
#include "app/plan/baseline.h"

typedef enum {
    PLAN_CREATE,
    PLAN_CHANGE,
    PLAN_DELETE,
} plan_action;

typedef struct {
    object_key key;
    plan_action action;
    GPtrArray *edits; /* Of field_edit, for PLAN_CHANGE. */
} planned_object;

typedef struct {
    object_key key;
    forecast machines;
    bool is_edited; /* The change touches the group, or what its machines are made from. */
    bool is_paced_by_cloud;
    const char *waiting; /* What it ends up waiting for, or NULL. */
    json_t *calls;       /* Counts of calls to the cloud, by action. */

    /* Of field_edit. */
    GPtrArray *causes;         /* Edits that replace machines. */
    GPtrArray *template_edits; /* What differs inside a new template. May be NULL. */
    GPtrArray *unreached;      /* Edits that reach no existing machine. */
} planned_group;

typedef struct {
    arena *memory;
    machine_changes summary;
    GPtrArray *objects; /* Of planned_object, in the order of the change. */
    GPtrArray *groups;  /* Of planned_group, by title: those that the change affects. */

    bool is_uncertain;   /* More machines may be replaced than it shows. */
    const char *problem; /* Why the change would not finish, or NULL. */

    /* Arrays of strings. `first_calls` is NULL unless a real cloud was read. */
    json_t *not_in_files, *ignored, *notes, *first_calls;
} change_plan;

/* Makes the change on a copy, and runs the reconcilers to the end. A change that is refused is an
 * error, whereas one that would not finish is a plan that says so. */
change_plan *plan_predict(fleet from, change *planned, GError **error);
void plan_free(change_plan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(change_plan, plan_free)

/* Adds the calls that `real`, which only reads and has the change made, would send first. */
void plan_add_first_calls(change_plan *plan, session *real);

void plan_add_note(change_plan *plan, const char *text);

bool plan_changes_anything(const change_plan *plan);

/* Each is also true if the change sets out to, although it is not seen to get that far. */
bool plan_replaces_machines(const change_plan *plan);
bool plan_removes_machines(const change_plan *plan);

/* A new tree, as `drover plan -o json` prints it. */
json_t *plan_to_json(const change_plan *plan);
