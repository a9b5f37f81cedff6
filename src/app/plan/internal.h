/* What the parts of the planner share. */
#pragma once
#include "app/plan/plan.h"

typedef struct {
    planned_group shown;
    const char *cluster;      /* Its name. */
    bool is_shown;            /* It is among the plan's groups. */
    bool loses_control_plane; /* It goes with a Cluster whose control plane goes too. */
    bool existed;             /* Before the change, */
    int stored_size;          /* when its spec asked for this many machines, */
    int stored_count;         /* and its status counted this many. */

    GPtrArray *provider_edits; /* Of a pool's infrastructure object. May be NULL. */
    bool updates_machines;     /* An edit or a drift reaches its machines in place. */
    bool is_sized_externally;
    int adopted;                /* New Machines that would take over an instance that is running. */
    bool is_counted;            /* `shown.machines` is set. */
    const char *member_failure; /* Of a machine that it has, which a rollout may cure. */
    const char *obstacle;       /* Why it could not be read, or would not finish. */
    bool misses_nodes; /* The obstacle is that the cluster has no Node of what it adopts. */

    json_t *provider_ids; /* A pool's instances, if its cloud has been read. */

    /* If it only shrinks, and not to 0: what its choice of victims is made from. */
    const rollout_input *scale_down;

    /* By drover/after, over the group itself and all that it comes after. */
    struct {
        bool is_known;
        GTimeSpan end;         /* When the last of their replacements ends, from now. */
        int stages;            /* How many of them replace machines one after another. */
        reconcile_result held; /* Has a message if one of the earlier ones would not finish. */
    } turn;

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

#define each_record(group, self)                                                        \
    for (GTreeNode *group##_at = g_tree_node_first((self)->groups); group##_at != NULL; \
         group##_at = g_tree_node_next(group##_at))                                     \
        for (group_record * (group) = g_tree_node_value(group##_at); (group) != NULL;   \
             (group) = NULL)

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

/* The group that a Machine belongs to, or is. NULL for one of a control plane. */
group_record *group_of_machine(const planner *self, json_t *tree);

/* rehearsal.c */

/* Runs the controllers, and counts each group that is not counted yet and whose controller gets as
 * far as its decision. Unless it `refreshes`, they read nothing but the copy. */
bool rehearse(planner *shared, bool refreshes, GError **error);

/* The MachineSet of that deployment that has most machines, or NULL. */
const machine_set *largest_machine_set(reconcile_context *ctx, const object_meta *deployment);

/* preflight.c */

/* Sets the plan's `preflight`, once the groups' counts are final. */
bool run_preflight(planner *shared, GError **error);

/* order.c */

/* Sets the times and the order in the plan, once the groups' counts are final. */
void order_groups(const planner *self);

/* workloads/ */

/* A copy of as much of `input` as rollout_victims reads. */
const rollout_input *keep_scale_down(arena *memory, const rollout_input *input);

/* Sets the plan's `clusters`, once the groups' counts are final. */
void list_changing_clusters(const planner *shared);

/* count.c. These run in the group's reconcile. */

/* From the reconcile's observation. */
void count_observed(const planner *self, reconcile_context *ctx, group_record *group);

/* For a group that goes with all of its Machines. */
void count_deleted(const planner *self, reconcile_context *ctx, group_record *group);

/* Keeps the first result that says why the group would not finish. */
void note_obstacle(const planner *self, group_record *group, reconcile_result result);

/* The same, for the result of one of its machines' provider objects. */
void note_member_failure(const planner *self, group_record *group, reconcile_result result);

/* Whether none of its machines will change, as the cloud's group or instances are another's. */
bool stops_at_ownership(const group_record *group);
