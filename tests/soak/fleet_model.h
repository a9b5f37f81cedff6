/* What is true of a group's instances, as the clouds and the stores report it. Nothing here comes
 * from drover's own statuses. Times are the loop's uptime. */
#pragma once
#include "scenario.h"

#define NEVER (G_MAXINT64 / 2)

enum {
    REVISION_UNKNOWN = -1, /* It has not booted yet. */
    REVISION_BROKEN = -2,
};

typedef struct member {
    struct member *next;
    const char *provider_id, *node_name, *zone;
    int revision;
    GTimeSpan launched, registered, ready_since; /* NEVER if it has not, or is not. */
    GTimeSpan longest_ready;                     /* Of the stretches that have ended. */
    GTimeSpan known_ready;                       /* By when drover must know that it is Ready. */
    bool is_running;
    bool is_wanted;    /* It has a Machine that is not being deleted. */
    bool is_reclaimed; /* The cloud ends it of its own accord. */
    bool is_disrupted; /* The test has harmed it, or deleted its objects. */
    bool is_given_up;  /* Another project's provider was told to end it, before it had a Node. */
    bool is_urgent;    /* The operator has asked for its replacement. */
} member;

typedef struct {
    loop *events;
    arena *memory;
    member *first; /* The newest. None is ever dropped. */
    GHashTable *by_provider_id;
    GTimeSpan last_end; /* Of any instance. */
} fleet_model;

fleet_model *fleet_model_new(loop *events);
void fleet_model_free(fleet_model *self);

/* Adds the member if it is new. NULL for no provider ID. */
member *fleet_member(fleet_model *self, const char *provider_id);

GTimeSpan fleet_now(const fleet_model *self);

/* For how long its Node has been Ready without a break; negative if it is not. */
GTimeSpan member_ready_for(const fleet_model *fleet, const member *self);

/* Whether it is wanted, and has been Ready for `min_ready`. */
bool is_serving(const fleet_model *fleet, const member *self, GTimeSpan min_ready);

int fleet_count_running(const fleet_model *self);
int fleet_count_serving(const fleet_model *self, GTimeSpan min_ready);

#define fleet_each(each, fleet) \
    for (member * (each) = (fleet)->first; (each) != NULL; (each) = (each)->next)
