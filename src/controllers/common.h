/* What every reconciler does first, and the ways in which they all report. */
#pragma once
#include "api/core/cluster.h"
#include "api/core/machine.h"
#include "engine/pass.h"

typedef struct {
    const summary *object;        /* NULL when there is no such Cluster. */
    const cluster_traits *traits; /* Never NULL. */
} cluster_view;

cluster_view cluster_named(pass *p, const char *name);
verdict cluster_missing(pass *p, const char *name);

/* Sets the Paused condition, and returns whether all work on the object must stop. */
bool report_pause(pass *p, object_meta *own, cluster_view cluster);

verdict verdict_paused(pass *p);

/* Stores the finalizer before any later effect. Does nothing to an object that is being deleted. */
void keep_finalizer(pass *p, object_meta *own, const char *finalizer);

/* False once a write has failed while the object is being deleted. Its namespace may be going too,
 * and then takes no new object, so trying again would hold up the deletion for ever. */
bool may_still_create(pass *p);

/* Whether the user asked for the object to go and its children to stay. */
bool is_orphaning(const object_meta *own);

/* Makes the Cluster an owner of `object`, so that they go, and are moved, together. */
void belong_to_cluster(object_meta *object, cluster_view cluster);

/* The object of a reference, or NULL. */
const object_meta *referenced(pass *p, object_ref ref);
verdict reference_missing(pass *p, object_ref ref);
provider_report report_of(pass *p, const object_meta *provider, provider_role role);

/* A provider's Ready condition under another type, with a message that names the object. */
condition provider_condition(pass *p, const char *type, const object_meta *provider,
                             const provider_report *reported);

/* Settled when the templates that `spec` names exist. */
verdict templates_exist(pass *p, const machine_spec *spec);

/* Has a condition only while `spec` names a failure domain that the Cluster does not list. */
void report_failure_domain(pass *p, object_meta *own, const machine_spec *spec,
                           cluster_view cluster);

/* Becomes the controller of a provider's object, and labels it with the cluster. */
void control_provider(pass *p, const object_meta *own, const object_meta *provider,
                      const char *cluster_name);

/* Whether drover's own provider has confirmed that the object's instance is gone for good. */
bool instance_is_gone(const object_meta *provider);

/* Whether a step of a deletion has used up its timeout. Without one, it never has. */
bool has_timed_out(pass *p, instant started, optional_int timeout);

/* Deletes it if need be. Settled once it is gone. */
verdict await_deletion(pass *p, const object_meta *object, const char *reason);

/* A copy of a map of strings, which may be NULL, with one key set. */
json_t *map_with(arena *memory, const json_t *map, const char *key, const char *value);

void report(pass *p, object_meta *own, condition wanted);

/* For v1beta1 clients. */
void report_deprecated(pass *p, object_meta *own, condition wanted);

/* A condition that is true when `state` is settled, and otherwise false for its reason. */
condition condition_of(const char *type, verdict state);
