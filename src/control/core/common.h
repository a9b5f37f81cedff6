/* What every reconciler does first, and the ways in which they all report. */
#pragma once
#include "api/core/cluster.h"
#include "engine/pass.h"

typedef struct {
    const summary *object;        /* NULL when there is no such Cluster. */
    const cluster_traits *traits; /* Never NULL. */
} cluster_view;

cluster_view cluster_named(pass *p, const char *name);
verdict cluster_missing(pass *p, const char *name);

/* Sets the Paused condition, and returns whether all work on the object must stop. */
bool report_pause(pass *p, object_meta *own, cluster_view cluster);

/* Stores the finalizer before any later effect. Does nothing to an object that is being deleted. */
void keep_finalizer(pass *p, object_meta *own, const char *finalizer);

/* Whether the user asked for the object to go and its children to stay. */
bool is_orphaning(const object_meta *own);

/* Makes the Cluster an owner of `object`, so that they go, and are moved, together. */
void belong_to_cluster(object_meta *object, cluster_view cluster);

/* The object of a reference, or NULL. */
const object_meta *referenced(pass *p, object_ref ref);
verdict reference_missing(pass *p, object_ref ref);
provider_report report_of(pass *p, const object_meta *provider, provider_role role);

/* Becomes the controller of a provider's object, and labels it with the cluster. */
void control_provider(pass *p, const object_meta *own, const object_meta *provider,
                      const char *cluster_name);

/* Deletes it if need be. Settled once it is gone. */
verdict await_deletion(pass *p, const object_meta *object, const char *reason);

void report(pass *p, object_meta *own, condition wanted);

/* For v1beta1 clients. */
void report_deprecated(pass *p, object_meta *own, condition wanted);

/* A condition that is true when `state` is settled, and otherwise false for its reason. */
condition condition_of(const char *type, verdict state);

static inline bool is_settled(verdict state)
{
    return state.state == VERDICT_SETTLED;
}

/* `first`, unless that is settled. */
static inline verdict either(verdict first, verdict second)
{
    return is_settled(first) ? second : first;
}
