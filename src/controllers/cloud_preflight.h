/* The preflight of `plan` and `apply`: whether a cloud would let a plan's launches happen. Each
 * provider first describes its groups, and then checks them all in one reconcile, so that their
 * reads can be batched. That reconcile only reads, and is repeated as its reads complete. */
#pragma once
#include "api/core/machine_set.h"
#include "engine/reconcile.h"
#include "rollout/projection.h"

/* The checks that every cloud has. A provider may name more. */
#define CHECK_PERMISSIONS "permissions"
#define CHECK_CONFIGURATION "configuration"
#define CHECK_IMAGE "image"
#define CHECK_ARCHITECTURE "architecture"
#define CHECK_SUBNETS "subnets"
#define CHECK_QUOTA "quota"
#define CHECK_ADDRESSES "addresses"

typedef struct preflight_report preflight_report;

/* A group that the plan changes. */
typedef struct {
    preflight_report *report;
    const char *title;
    const json_t *launch; /* Its provider's description of it. It may hold credentials. */
    rollout_projection machines;
    int launched, ended;
    bool others_launch; /* Other groups may need the room that this one gives back. */

    bool is_revised;   /* The change creates it, or edits what its machines are made from. */
    bool is_under_way; /* It has machines of several revisions, so its peak is only an estimate. */

    /* The change itself asks for its new machines. Otherwise a failure is only a warning, so that
     * nothing keeps a fleet from shrinking or from being repaired. */
    bool is_binding;
} preflight_group;

/* A deployment or a MachineSet, for its provider to describe. */
typedef struct {
    const machine_set *set;
    const void *template;
    const void *former_template; /* Of the same kind: that of most of its machines; or NULL. */

    /* Where its new machines go: at least one failure domain, or NULL for none in particular. */
    const char *const *domains;
    size_t domain_count;
} preflight_subject;

/* A provider's part. A pool is described by its driver, in group_observation.launch. */
typedef struct cloud_preflight {
    /* Optional. A tree that lasts for the reconcile, or NULL if there is nothing to check. */
    json_t *(*describe)(reconcile_context *ctx, const preflight_subject *subject);

    /* Called for each group, the binding ones first. A read that is pending or has failed makes a
     * check that is not made, and never a failure. */
    void (*check)(reconcile_context *ctx, const preflight_group *group);
} cloud_preflight;

/* Recording results */

typedef struct {
    const char *object, *path;
} preflight_field;

void preflight_pass(const preflight_group *group, const char *check);
void preflight_skip(const preflight_group *group, const char *check, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* `is_certain` says that the plan cannot come about. Otherwise this is a warning. */
void preflight_fault(const preflight_group *group, const char *check, bool is_certain,
                     preflight_field field, const char *format, ...) G_GNUC_PRINTF(5, 6);

/* Bounding the reads that cannot be batched */

/* Whether no group has asked with that key before. */
bool preflight_is_first(const preflight_group *group, const char *key);

/* True for the first few distinct keys of a `kind`, which is a plural such as "subnets". For any
 * other key, it records the check as not made. */
bool preflight_may_read(const preflight_group *group, const char *check, const char *kind,
                        const char *key);

/* Limits, which groups may share */

typedef struct {
    const char *check;
    const char *name; /* For people. Limits with one name are one limit. */
    const char *unit; /* A plural. */
    gint64 free;
} preflight_limit;

/* Says how much of a limit a new machine takes, and an old one gives back. Where that is not known
 * exactly, give the least that is taken and the most that is given back. */
void preflight_use(const preflight_group *group, preflight_limit limit, int per_new, int per_old);

/* For the planner */

typedef enum {
    PREFLIGHT_FAILED,
    PREFLIGHT_WARNING,
    PREFLIGHT_NOT_MADE,
    PREFLIGHT_PASSED,
} preflight_status;

typedef struct {
    const char *check;
    preflight_status status;
    const char *message;   /* NULL if it passed. */
    preflight_field field; /* Of a failure or a warning. */
    int others;            /* How many more objects have the same fault. */
} preflight_result;

preflight_report *preflight_report_new(void);
void preflight_report_free(preflight_report *report);

/* Judges the limits. Returns preflight_results in `memory`, the worst first. A check is listed as
 * passed only if it has no other result. */
GPtrArray *preflight_conclude(preflight_report *report, arena *memory);
