/* What the parts of the planner share. */
#pragma once
#include "app/plan/plan.h"

typedef struct {
    planned_group shown;
    bool existed;     /* Before the change, */
    int stored_size;  /* when its spec asked for this many machines, */
    int stored_count; /* and its status counted this many. */

    GPtrArray *provider_edits; /* Of a pool's infrastructure object. May be NULL. */
    bool updates_machines;     /* An edit or a drift reaches its machines in place. */
    bool is_sized_externally;
    int adopted;                /* New Machines that would take over an instance that is running. */
    bool is_counted;            /* `shown.machines` is set. */
    const char *member_failure; /* Of a machine that it has, which a rollout may cure. */
    const char *obstacle;       /* Why it could not be read, or would not finish. */

    json_t *launch;       /* A pool's, from its observation. */
    bool is_unresolved;   /* No machine can be made from its spec. */
    instant token_expiry; /* Of a pool, before the rehearsal. */
} group_record;

typedef struct {
    arena *memory; /* The plan's. */
    change_plan *plan;
    change *planned;
    session *copy;
    GHashTable *changed; /* Each planned_object, by title. */
    GTree *groups;       /* Each group_record, by title, whether or not the change affects it. */
    int machine_count;   /* Of all groups, by their status. */
} planner;

/* baseline.c: a copy to plan on, as a simulated session. */

session *baseline_of_server(loop *events, store *server, const change *planned, GError **error);

/* Appends to `notes` what it takes to exist. */
session *baseline_of_files(change *earlier, const change *planned, json_t *notes, GError **error);

/* Once the change has been made on a server's copy: fails if it leaves an object invalid that
 * somebody has written to the server without admission. */
bool plan_check_unadmitted(const session *copy, GError **error);

/* explain.c */

/* Makes the change on the copy, and lists the objects, the groups, and the edits of each. */
bool explain_change(planner *self, GError **error);

/* NULL if there is no such group. */
group_record *find_group(const planner *self, const api_kind *kind, const char *namespace,
                         const char *name);

/* rehearsal.c */

/* Runs the controllers, and counts each group that is not counted yet and whose controller gets as
 * far as its decision. Unless it `refreshes`, they read nothing but the copy. */
bool rehearse(planner *shared, bool refreshes, GError **error);

/* The MachineSet of that deployment that has most machines, or NULL. */
const machine_set *largest_machine_set(reconcile_context *ctx, const object_meta *deployment);

/* preflight.c */

/* Sets the plan's `preflight`, once the groups' counts are final. */
bool run_preflight(planner *shared, GError **error);

/* count.c. These run in the group's reconcile. */

/* From the reconcile's observation. */
void count_observed(const planner *self, reconcile_context *ctx, group_record *group);

/* For a group that goes with all of its Machines. */
void count_deleted(const planner *self, reconcile_context *ctx, group_record *group);

/* Keeps the first result that says why the group would not finish. */
void note_obstacle(const planner *self, group_record *group, reconcile_result result);

/* The same, for the result of one of its machines' provider objects. */
void note_member_failure(const planner *self, group_record *group, reconcile_result result);
