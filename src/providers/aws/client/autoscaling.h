/* Auto Scaling groups, as a reconciler reads and changes them. */
#pragma once
#include "cloud/tags.h"
#include "providers/aws/api/machine_pool.h"
#include "providers/aws/client/request.h"

typedef enum {
    MEMBER_STARTING,
    MEMBER_HELD_AT_START, /* By a lifecycle hook. */
    MEMBER_IN_SERVICE,
    MEMBER_ASIDE, /* On standby, and no part of the capacity. */
    MEMBER_HELD_AT_END,
    MEMBER_ENDING,
} member_state;

typedef struct {
    const char *id, *provider_id, *zone, *type;
    member_state state;
    const char *template_id;
    int template_version;
    bool is_protected;
    int weight;
} asg_member;

/* All that UpdateAutoScalingGroup can change. */
typedef struct {
    int min_size, max_size; /* In units: see asg_weights. */
    int desired;            /* In instances. */
    int cooldown, warmup;
    bool rebalance;
    json_t *subnets;

    const char *template_id, *template_version;
    bool is_mixed;
    json_t *instance_types;
    const char *on_demand_strategy, *spot_strategy; /* NULL leaves it to AWS. */
    int on_demand_base, on_demand_share;
    json_t *policy; /* The group's mixed instances policy, of which the rest is kept. */
} asg_settings;

/* AWS counts a group's capacity in units. Without weights, each instance is one. */
typedef struct {
    int lightest, heaviest;
    int desired, active;
} asg_weights;

typedef struct {
    const char *name, *arn;
    const char *status; /* Set only while it is being deleted. */
    asg_settings settings;
    const char *template_name;
    json_t *tags;
    json_t *suspended;
    asg_member *members; /* By ID. */
    size_t member_count;
    int active; /* The members that count towards its capacity. */
    asg_weights units;
    int warm; /* The instances of its warm pool, which are no members. */
} asg_group;

/* From an item of LIST_GROUPS or LIST_GROUPS_IN_FULL. */
const asg_group *asg_read(reconcile_context *ctx, const json_t *entry);

/* The desired capacity, in units, at which the group has no more than that many instances. */
int asg_units(const asg_group *group, int instances);

/* The name of the cluster that a group's tags assign it to, or NULL. With several, `expected`. */
const char *asg_cluster_in_tags(const json_t *tags, const char *expected);

/* Settled once `*found` is set, to NULL if there is none. */
reconcile_result asg_find(const aws_access *aws, const char *name, const asg_group **found);

/* Has the group read every few seconds for as long as each reconcile calls this. */
void asg_watch(const aws_access *aws, const char *name);

/* The parameters of UpdateAutoScalingGroup that differ, as the group has them and as wanted. */
typedef struct {
    json_t *present, *wanted;
} asg_difference;

asg_difference asg_compare(reconcile_context *ctx, const asg_group *group,
                           const asg_settings *wanted);

/* These return the state of their change, which is settled also when there is none to make. */
reconcile_result asg_create(const aws_access *aws, const char *name, const asg_settings *settings,
                            const json_t *tags, const aws_hook *hooks, size_t hook_count);

/* With a capacity below the number of members, AWS chooses which to end, so that needs the permits
 * of all. */
reconcile_result asg_update(const aws_access *aws, const asg_group *group,
                            const asg_settings *wanted);

/* Tags that `propagate` are also given to each instance that the group launches. */
reconcile_result asg_retag(const aws_access *aws, const asg_group *group, tag_changes changes,
                           bool propagate);
reconcile_result asg_suspend_only(const aws_access *aws, const asg_group *group,
                                  const json_t *processes);

/* Sets or lifts the protection from scale-in and rebalancing of an array of instance IDs. */
reconcile_result asg_protect(const aws_access *aws, const asg_group *group, const json_t *ids,
                             bool protect);

/* For a call that may end any member. */
void asg_require_permits(const aws_access *aws, const asg_group *group);

/* Ends all of the group's instances at once, and so needs all their permits. */
reconcile_result asg_delete(const aws_access *aws, const asg_group *group);

/* Needs the member's permit. With `shrink`, the desired capacity falls by one. */
reconcile_result asg_terminate(const aws_access *aws, const asg_group *group,
                               const asg_member *member, bool shrink);

/* `*failure` is why the latest launch failed, or NULL if it did not. */
reconcile_result asg_launch_failure(const aws_access *aws, const asg_group *group,
                                    const char **failure);

/* Whether somebody's instance refresh is replacing its instances. */
reconcile_result asg_is_refreshing(const aws_access *aws, const asg_group *group,
                                   bool *is_refreshing);

/* Calls about one `part` of a group, such as "hooks". A change outdates the reads of its part. */
reconcile_result asg_query(const aws_access *aws, aws_listing_id listing, const char *group,
                           const char *part, aws_poll poll, json_t **items);
aws_change asg_change_of(const aws_access *aws, const char *action, const char *name,
                         const char *part, json_t *params);
