/* Counts what happens to machines during a simulation. A pool's are the cloud's instances, and any
 * other group's its Machines. */
#pragma once
#include "app/plan/change_counts.h"
#include "app/simulation.h"

typedef struct machine_counter machine_counter;

/* What the simulation holds now is the starting point. Free it before the simulation. */
machine_counter *machine_counter_new(simulation *sim);
void machine_counter_free(machine_counter *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(machine_counter, machine_counter_free)

/* A new table of scores by group title, whose keys are the tally's. Machines of no group count
 * under their own titles. */
GHashTable *machine_counter_result(const machine_counter *self);
