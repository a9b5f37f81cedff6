/* What a change would do, starting from what is there. */
#pragma once
#include "api/edits.h"
#include "app/plan/workloads/findings.h"
#include "app/session.h"
#include "controllers/cloud_preflight.h"
#include "controllers/observation.h"
#include "rollout/projection.h"

typedef enum {
    PLAN_CREATE,
    PLAN_CHANGE,
    PLAN_DELETE,
} plan_action;

typedef struct {
    object_key key;
    plan_action action;
    GPtrArray *edits; /* Of field_edit, for PLAN_CHANGE. */
} planned_object;

/* A deployment, a pool, or a MachineSet or Machine that has no owner. */
typedef struct {
    object_key key;
    rollout_projection machines; /* Its names are those of Machines, or else of instances. */
    int update_in_place;
    int may_replace_more; /* Beyond the counts, should its cloud leave the zones uneven. */
    int leaving, failed;  /* Of those that end: on their way already; given up by a health check. */
    machine_size size_before, size_after; /* Of one machine. Zero unless the cloud says. */

    bool is_edited;    /* The change touches the group, or what its machines are made from. */
    bool is_deleted;   /* It goes, by itself or with its Cluster. */
    bool is_orphaned;  /* It goes, and its `machines.before` machines stay. */
    bool is_under_way; /* A rollout had begun before this change. */
    bool is_adopted;   /* It takes over a cloud's group that exists, with `machines.before`. */
    bool is_paced_by_cloud;
    bool is_unread;      /* Its cloud or its Nodes could not be read: the counts are the state's. */
    const char *image;   /* What a look-up has found, or NULL. */
    const char *waiting; /* What it ends up waiting for, or NULL. */

    /* For a group that replaces machines. */
    int stage; /* From 1. It starts once those that it comes after, all of lower stages, are done.
                */
    GPtrArray *after;       /* The titles in its drover/after. */
    GTimeSpan starts_after; /* From now, unless it waits for no group: then 0. */
    GTimeSpan takes;        /* From then on. */
    GTimeSpan soak;
    bool is_zone_by_zone;

    /* Of field_edit. */
    GPtrArray *causes;         /* Edits that replace machines. */
    GPtrArray *template_edits; /* What differs inside a new template. May be NULL. */
    GPtrArray *unreached;      /* Edits that reach no existing machine. */
    GPtrArray *drift;          /* `path` is in words; `old` is the cloud's, `value` the files'. */
} planned_group;

typedef struct {
    int create, replace, remove, update_in_place;
} machine_changes;

/* What a plan has read. */
typedef enum {
    PLAN_REFRESHED,   /* The store, the cloud and the Nodes. */
    PLAN_FROM_STATE,  /* The store alone. */
    PLAN_FROM_SERVER, /* An API server, with what its manager has recorded of the cloud. */
    PLAN_FROM_FILES,  /* Older manifests. */
} plan_basis;

typedef struct {
    arena *memory;
    plan_basis basis;
    machine_changes summary;
    GTimeSpan duration; /* Until the last group is done. */
    GPtrArray *objects; /* Of planned_object, in the order of the change. */
    GPtrArray *groups;  /* Of planned_group, by title: those that change, wait or have drifted. */

    bool is_uncertain;    /* Something could not be read, so more may happen than it shows. */
    const char *problem;  /* What could not be read, or why the change would not finish; or NULL. */
    GPtrArray *preflight; /* Of preflight_result, the worst first. NULL if none was made. */

    workload_report *workloads; /* NULL for a plan that reads no cluster. */
    GPtrArray *clusters;        /* For the check of workloads: those that lose machines. */

    /* Arrays of strings. `first_calls` is NULL unless a real cloud was read. */
    json_t *not_in_files, *ignored, *notes, *first_calls;
} change_plan;

/* These make the change on a copy. A change that is refused is an error, whereas one that would not
 * finish is a plan that has a `problem`. */

/* `copy` is a session that only reads, on a copy of the state file, with the change not yet made.
 * The wrong workload cluster, the wrong account and an old state are ERROR_CONFLICT. */
change_plan *plan_from_state(session *copy, change *planned, bool refresh, GError **error);

/* A new store in front of the server's, which has begun the reads that the next two will make. */
store *plan_prefetch(const connection *server, const change *planned);

/* Fills `copy`, a session on an empty state file, from its server, for plan_from_state. */
bool plan_copy_server(session *copy, store *server, const change *planned, GError **error);

/* It only gets and lists, and of Secrets only those that the change is about. */
change_plan *plan_from_server(loop *events, store *server, change *planned, GError **error);

/* These set `workloads`, which plan_from_server leaves to its caller. */

/* By the connections that the session's engines have made. */
void plan_check_workloads(change_plan *plan, session *connected);

/* By the kubeconfig at that path, which may be NULL; else by `server`, if that is the workload
 * cluster; else by the Cluster's kubeconfig Secret. */
void plan_check_workloads_beside_manager(change_plan *plan, const connection *server,
                                         const char *kubeconfig_path);

/* Clusters and templates that no file has are taken to exist. With `prune`, the groups that only
 * `earlier` has are deleted. */
change_plan *plan_from_files(change *earlier, change *planned, bool prune, GError **error);

void plan_free(change_plan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(change_plan, plan_free)

machine_changes planned_changes(const planned_group *group);

/* Of all of a group's machines together. */
typedef struct {
    gint64 cpus, memory_mib;
} group_capacity;

/* False if the size of any of those machines is not known. */
bool planned_capacity(const planned_group *group, group_capacity *before, group_capacity *after);

/* The most machines that the plan shows the group losing, to which `apply` holds it. */
static inline int planned_group_removals(const planned_group *group)
{
    return group->machines.counts.replace + group->machines.counts.remove + group->may_replace_more;
}

/* "OBJECT: FIELD: cause", as far as the result has them. For g_free. */
char *preflight_result_text(const preflight_result *result);

/* Fails, with the failed checks, if `apply` must refuse the plan. `error` may be NULL. */
bool plan_passes_preflight(const change_plan *plan, GError **error);

bool plan_changes_anything(const change_plan *plan);

/* Also true if the change sets out to, although something holds it back. */
bool plan_replaces_machines(const change_plan *plan);

/* Whether it may end a machine that would otherwise stay. One whose instance is gone needs no
 * consent, and with `repairs` neither does one that has failed its health check. */
bool plan_needs_consent(const change_plan *plan, bool repairs);

/* A new tree, as `drover plan -o json` prints it. */
json_t *plan_to_json(const change_plan *plan);
