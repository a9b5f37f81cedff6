/* How a provider takes over instances that are running. A stray is one that has no object, as after
 * restoring an old state. */
#pragma once
#include "controllers/common.h"

/* Asked before taking over `resource` from another tool or store. Settled if the workload cluster
 * has a Node of any of the instances, or if there are none. Otherwise it may be the wrong cluster,
 * in which every drain would succeed at once. */
reconcile_result adoption_check_nodes(reconcile_context *ctx, const char *cluster_name,
                                      const char *resource, const json_t *provider_ids);

/* What lasts when Machines are made anew under other names: their deployment, or else their set, or
 * else the Machine itself. */
object_ref machine_group_of(const machine *m);

/* Whether `name` is that of the deployment followed by the two suffixes of a Machine's name. */
bool is_machine_name_of(const char *deployment, const char *name);

/* Whether the Machine may have an instance in `zone`, which may be NULL. Only a zone that the user
 * named binds. One that was chosen to spread a set does not. */
bool machine_may_run_in(reconcile_context *ctx, const machine *m, const char *zone);

/* The object whose annotation decides whether the provider's object may adopt for its group. */
const object_meta *adopter_for(reconcile_context *ctx, const object_meta *obj, object_ref group);

typedef enum {
    CHOICE_WON,
    CHOICE_CONTESTED, /* The others have yet to give way. */
    CHOICE_LOST,
} adoption_choice;

/* Siblings adopt side by side, so each first records its choice as its lookup key, and keeps it
 * only if it then finds itself alone with it. Of several, the first by name wins. */
adoption_choice adoption_contest(reconcile_context *ctx, const object_meta *obj, const char *key);

/* Sets the condition of a machine template. `strays` describes them, and is NULL for none. */
void report_strays(reconcile_context *ctx, object_meta *template, const char *strays);

bool accepts_old_state(reconcile_context *ctx, cluster_view cluster);

/* An old state that an operator has accepted knows nothing of later launches. Once a deployment of
 * this template has adopted as many of them as it wants, the rest are drained and ended. */
reconcile_result remove_surplus_strays(reconcile_context *ctx, const object_meta *template,
                                       cluster_view cluster);

/* The Cluster of a machine template, if the template should be reconciled. */
bool template_is_in_use(reconcile_context *ctx, const object_meta *template, cluster_view *cluster);
