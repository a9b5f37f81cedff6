/* A large deployment whose machines are all alike is simulated with a few of them. The reconcilers
 * decide what becomes of those, and app/plan/extrapolate.h gives the numbers for the whole. */
#pragma once
#include "app/plan/change_counts.h"
#include "store/store.h"

typedef struct sample_set sample_set;

/* For the deployments of a simulation that have, or are to have, more than `most_simulated`
 * machines; and for smaller ones too if they are many. Its engine must be stopped whenever one of
 * these is called. */
sample_set *sample_set_new(store *objects, store *nodes, int most_simulated);
void sample_set_free(sample_set *self);

/* Around the building of a starting point that has no machines yet. */
void sample_set_begin_building(sample_set *self);
void sample_set_end_building(sample_set *self);

/* Forgets all but a few machines of each. */
void sample_set_shrink(sample_set *self);

/* Once the change is made: has each grow, shrink or stay as the whole would. */
void sample_set_follow_change(sample_set *self);

/* Once it has run, until `now`: puts the whole in the place of each sample, in `by_group` and in
 * the counts of cloud calls by action, which are both by title. False if a sample has not been
 * telling, and every machine must be simulated. */
bool sample_set_extrapolate(const sample_set *self, bool finished, instant now,
                            GHashTable *by_group, json_t *calls);
