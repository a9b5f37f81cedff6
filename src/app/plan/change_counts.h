/* What a change does to one group's machines, and when. */
#pragma once
#include "app/group.h"

typedef struct {
    object_key group;
    int before, removed, added, touched;
    int peak, least_available;
    GTimeSpan joining, leaving; /* The longest that a machine took to become available; to go. */
    GArray *moments;
} change_counts;

change_counts *change_counts_new(void);
void change_counts_free(void *self);

/* Adds to the starting point. Call it before any move. */
void change_counts_start(change_counts *self, machine_mix with);

/* Changes the group's machines `by` that many, that long after the start. */
void change_counts_move(change_counts *self, GTimeSpan after, machine_mix by);

typedef struct {
    int create, replace, remove, update_in_place;
} machine_changes;

bool machine_changes_any(machine_changes changes);

typedef struct {
    int seconds;
    machine_mix mix;
} moment;

enum {
    FORECAST_STEPS = 12
};

/* A score as a plan gives it. */
typedef struct {
    machine_changes changes;
    int before, after, peak, least_available, seconds;
    moment steps[FORECAST_STEPS]; /* Evenly chosen, from the first to the last. */
    guint step_count;
} forecast;

forecast change_counts_forecast(change_counts *self);
