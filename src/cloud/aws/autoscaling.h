/* Auto Scaling groups, as a pass sees and changes them. */
#pragma once
#include "api/aws/machine_pool.h"
#include "cloud/aws/request.h"
#include "cloud/tags.h"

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
} asg_member;

/* All that UpdateAutoScalingGroup can change. */
typedef struct {
    int min_size, max_size, desired;
    int cooldown, warmup;
    bool rebalance;
    json_t *subnets;

    const char *template_id, *template_version;
    bool is_mixed;
    json_t *instance_types;
    aws_distribution distribution; /* What it leaves unset is left to AWS. */
} asg_settings;

typedef struct {
    const char *name, *arn;
    const char *status; /* Set only while it is being deleted. */
    asg_settings settings;
    const char *template_name;
    json_t *tags;
    json_t *suspended;
    asg_member *members; /* By ID. */
    size_t member_count;
} asg_group;

/* Settled once `*found` is set, to NULL if there is none. */
verdict asg_find(const aws_access *aws, const char *name, const asg_group **found);

/* Has the group read every few seconds for as long as passes go on asking. */
void asg_watch(const aws_access *aws, const char *name);

/* These return the state of their change, which is settled also when there is none to make. */
verdict asg_create(const aws_access *aws, const char *name, const asg_settings *settings,
                   const json_t *tags, const aws_hook *hooks, size_t hook_count);
verdict asg_update(const aws_access *aws, const asg_group *group, const asg_settings *wanted);
verdict asg_retag(const aws_access *aws, const asg_group *group, tag_changes changes);
verdict asg_suspend_only(const aws_access *aws, const asg_group *group, const json_t *processes);

/* Ends its instances at once. This and the next need the permits of what they end. */
verdict asg_delete(const aws_access *aws, const asg_group *group);

aws_outcome asg_terminate(const aws_access *aws, const asg_group *group, const asg_member *member,
                          bool shrink);

/* `*failure` is why the latest launch failed, or NULL if it did not. */
verdict asg_launch_failure(const aws_access *aws, const asg_group *group, const char **failure);

/* Hooks */

verdict asg_list_hooks(const aws_access *aws, const asg_group *group, json_t **names);

verdict asg_put_hook(const aws_access *aws, const asg_group *group, const aws_hook *hook);

/* Removes all that are not in `hooks`. */
verdict asg_keep_hooks(const aws_access *aws, const asg_group *group, const aws_hook *hooks,
                       size_t count);

/* Keeps an instance waiting on a hook; call it in every pass. */
verdict asg_hold(const aws_access *aws, const asg_group *group, const aws_hook *hook,
                 const char *instance_id);

/* Lets it go on, which at a termination hook needs its permit. */
verdict asg_release(const aws_access *aws, const asg_group *group, const aws_hook *hook,
                    const asg_member *member);

/* Instance refreshes */

typedef enum {
    REFRESH_NONE,
    REFRESH_RUNNING,
    REFRESH_STOPPING,
    REFRESH_SUCCEEDED,
    REFRESH_FAILED,
    REFRESH_CANCELLED,
} refresh_state;

typedef struct {
    refresh_state state;
    const char *id, *reason; /* Never NULL. */
    instant ended;
} asg_refresh;

verdict asg_latest_refresh(const aws_access *aws, const asg_group *group, asg_refresh *refresh);
void asg_watch_refresh(const aws_access *aws, const asg_group *group);
verdict asg_start_refresh(const aws_access *aws, const asg_group *group,
                          const aws_refresh_preferences *preferences);
verdict asg_cancel_refresh(const aws_access *aws, const asg_group *group);
