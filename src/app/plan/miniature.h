/* A large deployment whose machines are all alike is simulated with a few of them. The reconcilers
 * decide what becomes of those, and app/plan/enlarge.h gives the numbers for the whole. */
#pragma once
#include "app/plan/score.h"
#include "store/store.h"

typedef struct miniatures miniatures;

/* For the deployments of a simulation that have, or are to have, more than `most_simulated`
 * machines; and for smaller ones too if they are many. Its engine must be stopped whenever one of
 * these is called. */
miniatures *miniatures_new(store *objects, store *nodes, int most_simulated);
void miniatures_free(miniatures *self);

/* Around the building of a starting point that has no machines yet. */
void miniatures_begin_building(miniatures *self);
void miniatures_end_building(miniatures *self);

/* Forgets all but a few machines of each. */
void miniatures_shrink(miniatures *self);

/* Once the change is made: has each grow, shrink or stay as the whole would. */
void miniatures_follow_change(miniatures *self);

/* Once it has run, until `now`: puts the whole in the place of each sample, in `scores` and in the
 * counts of cloud calls by action, which are both by title. False if a sample has not been telling,
 * and every machine must be simulated. */
bool miniatures_enlarge(const miniatures *self, bool finished, instant now, GHashTable *scores,
                        json_t *calls);
