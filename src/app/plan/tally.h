/* Counts what happens to machines during a simulation. A pool's are the cloud's instances, and any
 * other group's its Machines. */
#pragma once
#include "app/plan/score.h"
#include "app/simulation.h"

typedef struct tally tally;

/* What the simulation holds now is the starting point. Free it before the simulation. */
tally *tally_new(simulation *sim);
void tally_free(tally *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tally, tally_free)

/* A new table of scores by group title, whose keys are the tally's. Machines of no group count
 * under their own titles. */
GHashTable *tally_result(const tally *self);
