/* What the policies promise. They are checked from a state of rest through one edit of the
 * template, with any resizing and any faults; after a second edit, only the limits are. */
#pragma once
#include "fleet_model.h"

/* As the test has set them on the group. Zero is unset. */
typedef struct {
    GTimeSpan canary, max_age, deadline, min_ready;
    int window_opens, window_lasts; /* Minutes. The window opens once in every hour. */
    int history_limit;
    bool auto_rollback, spread;
} group_policies;

/* What the operator has asked for and what has happened since the group was last at rest. */
typedef struct {
    const scenario *about;
    fleet_model *fleet;
    group_policies policies;
    group_shape limits; /* For the present size. */

    bool is_checked;
    bool is_undisturbed; /* No fault, blocked drain or harmed machine. */
    int target;          /* The revision that was asked for. */
    int rollback_target; /* The one before. */
    GTimeSpan edited, restarted, paused;
    int pauses;
    int requests; /* To replace single machines. */
    bool was_resized, was_shrunk, was_emptied;
    int removals_due; /* To make the group smaller, and so not replacements. */

    bool has_completed, was_reported_overdue;
    gint64 closed_stretch; /* Counts the times that the window has closed. */
    int replaced, replaced_while_closed, replaced_for_age, replaced_for_zones;
    int imbalance; /* Between zones, when last at rest. */
} rollout_record;

/* The group has come to rest: checks the outcome, and starts afresh. */
void rollout_check_at_rest(rollout_record *self);

void rollout_note_edit(rollout_record *self, int revision);
void rollout_note_restart(rollout_record *self);
void rollout_note_resize(rollout_record *self, group_shape limits);

/* drover has taken away a member that it knew to be serving. */
void rollout_check_removal(rollout_record *self, const member *removed);
void rollout_check_boot(rollout_record *self, const member *booted);
void rollout_check_status(rollout_record *self, const json_t *object);

bool rollout_is_up_to_date(const rollout_record *self, const member *each);

/* In its present or its deprecated form. */
bool has_condition(const json_t *object, const char *type, const char *status);

/* Fails the test, with the invariant in words. */
#define require(holds, ...)       \
    do {                          \
        if (!(holds))             \
            g_error(__VA_ARGS__); \
    } while (false)
