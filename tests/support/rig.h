/* The whole of drover on the virtual clock, for tests: the real engine, controllers and cloud
 * clients, over an embedded store in memory and the simulated clouds. Provider kinds that have no
 * controller are served by the stand-in, whose instances boot in 30 s.
 *
 * Objects are named as "md/web", "machine/web-x7k2p", "node/n1" or "Kind.group/name", in the
 * namespace "default" unless written "pod/kube-system/dns". Nodes, Pods, DaemonSets, disruption
 * budgets and volumes are in the workload cluster, and all else is in the store. Returned trees
 * last as long as the rig, and do not change. Whatever cannot be done fails the test. */
#pragma once
#include "app/simulation.h"
#include "garbage_collector.h"

typedef struct rig rig;

/* The clock starts on Monday 2030-01-07 at 00:00 UTC. */
rig *rig_new(guint32 seed);
void rig_free(rig *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rig, rig_free)

/* Its loop, stores, world, network, clouds and engine; see there for faults and restarts. */
simulation *rig_simulation(rig *self);
instant rig_now(rig *self);

/* Changes. None lets time pass, though controllers may begin to react. */

/* Merges YAML documents of any API version as `drover apply` does. The text is a printf format. */
void rig_apply(rig *self, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The message with which the documents are refused, or NULL if they were applied. */
const char *rig_refusal(rig *self, const char *yaml);

/* Merge patches in YAML, such as "spec: {replicas: 5}". */
void rig_patch(rig *self, const char *object, const char *format, ...) G_GNUC_PRINTF(3, 4);
void rig_patch_status(rig *self, const char *object, const char *format, ...) G_GNUC_PRINTF(3, 4);
void rig_delete(rig *self, const char *object);

/* A running, ready Pod labelled app=`app`, and a budget for such Pods. Others: rig_apply. */
void rig_add_pod(rig *self, const char *name, const char *node, const char *app);
void rig_add_budget(rig *self, const char *app, int min_available);

/* The operator's mistakes */

/* As `kubectl delete --cascade`. rig_delete is the background cascade. */
void rig_delete_cascading(rig *self, const char *object, cascade policy);

/* Another workload cluster, with another kube-system UID and no Nodes, answers drover in place of
 * the fleet's; or no longer does. Instances still join the fleet's, and the rig still shows it. */
#define OTHER_CLUSTER_UID "00000000-0000-4000-8000-0000000007e2"
void rig_swap_workload_cluster(rig *self, bool is_swapped);

/* That other cluster, as an embedded store. */
store *rig_other_workload_cluster(rig *self);

/* A copy of every object of the store. Restoring one stops drover for a second, and leaves the
 * clouds and the workload cluster as they are. An observer sees each object as newly created. */
json_t *rig_back_up(rig *self);
void rig_restore(rig *self, const json_t *backup);

/* Time */

void rig_run_for(rig *self, GTimeSpan duration);

/* Runs until nothing has been written or mutated for 5 minutes. Objects may still be waiting. */
void rig_run(rig *self);

/* Runs until the engine is quiet with nothing unsettled. After 12 hours it fails, and lists what is
 * still waiting. */
void rig_settle(rig *self);

/* Runs until `reached`, which is asked between turns of the loop. Fails after 12 hours. */
void rig_run_until(rig *self, bool (*reached)(rig *self, void *data), void *data);

/* Ends the engine and its cloud clients as a crash would, and starts new ones. */
void rig_restart(rig *self);

/* Looking. These do not run the loop, so a check may use them. */

/* NULL when absent. */
json_t *rig_get(rig *self, const char *object);

/* An array, by namespace and name. `kind` is spelt as above: "machines". */
json_t *rig_list(rig *self, const char *kind);
size_t rig_count(rig *self, const char *kind);

/* How to name an object in the other calls. */
const char *rig_name(rig *self, const json_t *object);

/* The reason of the object's last verdict, or NULL if it was settled. */
const char *rig_waiting_reason(rig *self, const char *object);

/* Since the rig began: the engine's write requests to both stores, and the descriptions of its
 * cloud mutations, as an array that grows. */
guint64 rig_writes(rig *self);
json_t *rig_mutations(rig *self);

/* How many of those descriptions start with `prefix`. */
size_t rig_count_mutations(rig *self, const char *prefix);

/* Drops those descriptions, and every tree and name that the rig has given out. */
void rig_forget(rig *self);

/* Calls `check` after each change to an object of either store, and so sees every state there ever
 * was. Trees that it gets from the rig last only for the call. It must change nothing. */
void rig_on_change(rig *self, void (*check)(rig *self, void *data), void *data);
