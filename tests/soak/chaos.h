/* What goes wrong around drover, through nobody's mistake. */
#pragma once
#include "trial.h"

/* Slow, failing and lost requests, late watches and the cloud's own faults, until end_faults. */
void begin_faults(trial *t);
void end_faults(trial *t);

/* Between any two effects. drover starts again within 20 s. */
void crash(trial *t);

/* The store or the workload cluster is unreachable for up to a minute, perhaps during a resize. */
void cut_off(trial *t);

/* The open watches of `link` hear nothing for 90 s. */
void silence_watches(trial *t, store *link);

/* The cloud takes an instance back, if it is of a kind that does. */
void reclaim_instance(trial *t);

/* A Node is not Ready for up to two minutes, and then recovers. */
void flap_node(trial *t);

/* A budget forbids every eviction, until the next call or until the group is left to settle. */
void block_or_allow_drains(trial *t);

/* Any one of these, and a while after it. */
void cause_any_fault(trial *t);
