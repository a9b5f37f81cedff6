/* What every reconciler does first, and the ways in which they all report. */
#pragma once
#include "api/core/cluster.h"
#include "api/core/machine.h"
#include "engine/reconcile.h"

typedef struct {
    const summary *object;                 /* NULL when there is no such Cluster. */
    const cluster_indexed_fields *indexed; /* Never NULL. */
} cluster_view;

cluster_view cluster_named(reconcile_context *ctx, const char *name);
reconcile_result cluster_missing(reconcile_context *ctx, const char *name);

/* Sets the Paused condition, and returns whether all work on the object must stop. */
bool report_pause(reconcile_context *ctx, object_meta *obj, cluster_view cluster);

reconcile_result result_paused(reconcile_context *ctx);

/* Stores the finalizer before any later effect. Does nothing to an object that is being deleted. */
void keep_finalizer(reconcile_context *ctx, object_meta *obj, const char *finalizer);

/* False once a write has failed while the object is being deleted. Its namespace may be going too,
 * and then takes no new object, so trying again would hold up the deletion for ever. */
bool may_still_create(reconcile_context *ctx);

/* Whether the object is to go and its children to stay. If so, removes the finalizer. */
bool release_if_orphaning(object_meta *obj, const char *finalizer);

/* Makes the Cluster an owner of `object`, so that they go, and are moved, together. Not once
 * either is being deleted, as that would undo an orphaning deletion. */
void belong_to_cluster(object_meta *object, cluster_view cluster);

/* The object of a reference, or NULL. */
const object_meta *referenced(reconcile_context *ctx, object_ref ref);
reconcile_result reference_missing(reconcile_context *ctx, object_ref ref);
provider_report report_of(reconcile_context *ctx, const object_meta *provider, provider_role role);

/* Settled once `*found` is the object of the reference. Fails if another Machine or pool
 * controls that, as it must then be neither used nor deleted. */
reconcile_result find_provider(reconcile_context *ctx, object_ref ref, const object_meta **found);

/* The older form of a condition takes any text as a reason, and the current one only a word. */
bool condition_reason_is_valid(const char *reason);

/* A provider's Ready condition under another type, with a message that names the object. */
condition provider_condition(reconcile_context *ctx, const char *type, const object_meta *provider,
                             const provider_report *reported);

/* Settled when the templates that `spec` names exist. */
reconcile_result templates_exist(reconcile_context *ctx, const machine_spec *spec);

/* Makes the Cluster the owner of those templates, as groups share them. Skips a missing one. */
void claim_templates(reconcile_context *ctx, const machine_spec *spec, cluster_view cluster);

/* Sets FailureDomainKnown=False while `spec` names a failure domain that the Cluster does not list,
 * and otherwise removes the condition. */
void report_failure_domain(reconcile_context *ctx, object_meta *obj, const machine_spec *spec,
                           cluster_view cluster);

/* Becomes the controller of a provider's object, and labels it with the cluster. */
void control_provider(reconcile_context *ctx, const object_meta *obj, const object_meta *provider,
                      const char *cluster_name);

/* Whether drover's own provider has confirmed that the object's instance is gone for good. */
bool instance_is_gone(const object_meta *provider);

/* Whether a step of a deletion has used up its timeout. Without one, it never has. */
bool has_timed_out(reconcile_context *ctx, instant started, optional_int timeout);

/* Deletes the object, which may be NULL. Settled once it is gone. */
reconcile_result await_deletion(reconcile_context *ctx, const object_meta *object,
                                const char *reason);

/* A copy of a map of strings, which may be NULL, with one key set. */
json_t *map_with(arena *memory, const json_t *map, const char *key, const char *value);

void report(reconcile_context *ctx, object_meta *obj, condition wanted);

/* For v1beta1 clients. */
void report_deprecated(reconcile_context *ctx, object_meta *obj, condition wanted);

/* A condition that is true when `state` is settled, and otherwise false for its reason. */
condition condition_of(const char *type, reconcile_result state);
