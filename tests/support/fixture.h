/* The whole of drover on the virtual clock, for tests: the real engine, controllers and cloud
 * clients, over an embedded store in memory and the simulated clouds. Provider kinds that have no
 * controller are served by the stand-in, whose instances boot in 30 s.
 *
 * Objects are named as "md/web", "machine/web-x7k2p", "node/n1" or "Kind.group/name", in the
 * namespace "default" unless written "pod/kube-system/dns". Nodes, Pods, their controllers,
 * disruption budgets and volumes are in the workload cluster, and all else is in the store.
 * Returned trees last as long as the rig, and do not change. Whatever cannot be done fails the
 * test. */
#pragma once
#include "app/simulation.h"
#include "garbage_collector.h"
#include "store_link.h"

typedef struct fixture fixture;

/* The clock starts on Monday 2030-01-07 at 00:00 UTC. */
fixture *fixture_new(guint32 seed);
void fixture_free(fixture *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fixture, fixture_free)

/* Its loop, stores, world, network, clouds and engine; see there for faults and restarts. */
simulation *fixture_simulation(fixture *self);
instant fixture_now(fixture *self);

/* Changes. None lets time pass, though controllers may begin to react. */

/* Merges YAML documents of any API version as `drover apply` does. The text is a printf format. */
void fixture_apply(fixture *self, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The message with which the documents are refused, or NULL if they were applied. */
const char *fixture_refusal(fixture *self, const char *yaml);

/* Merge patches in YAML, such as "spec: {replicas: 5}". */
void fixture_patch(fixture *self, const char *object, const char *format, ...) G_GNUC_PRINTF(3, 4);
void fixture_patch_status(fixture *self, const char *object, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
void fixture_delete(fixture *self, const char *object);

/* A running, ready Pod labelled app=`app`, and a budget for such Pods. Others: fixture_apply. */
void fixture_add_pod(fixture *self, const char *name, const char *node, const char *app);
void fixture_add_budget(fixture *self, const char *app, int min_available);

/* The operator's mistakes */

/* As `kubectl delete --cascade`. fixture_delete is the background cascade. */
void fixture_delete_cascading(fixture *self, const char *object, cascade policy);

/* Another workload cluster, with another kube-system UID and no Nodes, answers drover in place of
 * the fleet's; or no longer does. Instances still join the fleet's, and the rig still shows it. */
#define OTHER_CLUSTER_UID "00000000-0000-4000-8000-0000000007e2"
void fixture_swap_workload_cluster(fixture *self, bool is_swapped);

/* That other cluster, as an embedded store. */
store *fixture_other_workload_cluster(fixture *self);

/* A copy of every object of the store. Restoring one stops drover for a second, and leaves the
 * clouds and the workload cluster as they are. An observer sees each object as newly created. */
json_t *fixture_back_up(fixture *self);
void fixture_restore(fixture *self, const json_t *backup);

/* Makes the store another one, as a new state file is. drover must be stopped. */
void fixture_change_identity(fixture *self);

/* Time */

void fixture_run_for(fixture *self, GTimeSpan duration);

/* Runs until nothing has been written or mutated for 5 minutes. Objects may still be waiting. */
void fixture_run(fixture *self);

/* Runs until the engine is quiet with nothing unsettled. After 12 hours it fails, and lists what is
 * still waiting. */
void fixture_settle(fixture *self);

/* Runs until `reached`, which is asked between turns of the loop. Fails after 12 hours. */
void fixture_run_until(fixture *self, bool (*reached)(fixture *self, void *data), void *data);

/* Ends the engine and its cloud clients as a crash would, and starts new ones. */
void fixture_restart(fixture *self);

/* Looking. These do not run the loop, so a check may use them. */

/* NULL when absent. */
json_t *fixture_get(fixture *self, const char *object);

/* An array, by namespace and name. `kind` is spelt as above: "machines". */
json_t *fixture_list(fixture *self, const char *kind);
size_t fixture_count(fixture *self, const char *kind);

/* How to name an object in the other calls. */
const char *fixture_name(fixture *self, const json_t *object);

/* The reason of the object's last verdict, or NULL if it was settled. */
const char *fixture_waiting_reason(fixture *self, const char *object);

/* Since the rig began: the engine's write requests to both stores, and the descriptions of its
 * cloud mutations, as an array that grows. */
guint64 fixture_writes(fixture *self);
json_t *fixture_mutations(fixture *self);

/* How many of those descriptions start with `prefix`. */
size_t fixture_count_mutations(fixture *self, const char *prefix);

/* Drops those descriptions, and every tree and name that the rig has given out. */
void fixture_forget(fixture *self);

/* Calls `check` after each change to an object of either store, and so sees every state there ever
 * was. Trees that it gets from the rig last only for the call. It must change nothing. */
void fixture_on_change(fixture *self, void (*check)(fixture *self, void *data), void *data);
