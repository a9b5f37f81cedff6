/* One pass over an AWSMachinePool, as its parts share it. */
#pragma once
#include "cloud/aws/autoscaling.h"
#include "cloud/aws/launch_template.h"
#include "control/aws/scope.h"

/* An instance of the group, with the objects that stand for it. */
typedef struct {
    const asg_member *instance;
    const summary *object;  /* Its AWSMachine, or NULL. */
    const summary *machine; /* NULL until the core has made one. */
    const char *provider_id;
    bool is_counted; /* The group counts it towards its capacity. */
    bool is_leaving; /* The group or drover has decided that it goes. */
    bool is_ready;   /* By its Machine, which can be a moment behind its Node. */
    bool is_outdated;
} member;

typedef struct {
    pass *p;
    aws_machine_pool *own;
    const machine_pool *pool; /* NULL only during deletion. */
    aws_scope scope;
    const asg_group *group;
    const launch_template *template; /* NULL unless its latest version has the wanted settings. */
    json_t *hooks;                   /* The names of the group's hooks; NULL if not known. */

    member *members;
    size_t member_count;
    int size;            /* The capacity that is wanted. */
    bool may_shrink;     /* False when the size is somebody else's, or cannot be reached. */
    bool cannot_suspend; /* AWS refuses to suspend or resume processes. */
} pool_pass;

static inline bool is_staying(const member *each)
{
    return each->is_counted && !each->is_leaving;
}

static inline bool is_launching(const member *each)
{
    return each->instance->state < MEMBER_IN_SERVICE;
}

static inline bool is_suspended(const pool_pass *pp, const char *process)
{
    return tree_contains(pp->group->suspended, process);
}

extern const aws_hook drain_hook, ready_hook;

/* pool_template.c */

const char *pool_template_name(const pool_pass *pp);

/* Brings the launch template up to date, and sets `template`. */
verdict pool_keep_template(pool_pass *pp);

/* pool_group.c */

/* Sets `size` and `may_shrink`. */
verdict pool_choose_size(pool_pass *pp);
verdict pool_create_group(const pool_pass *pp);
verdict pool_keep_group(const pool_pass *pp);

bool pool_is_launching(const pool_pass *pp);

/* Sets `cannot_suspend`. */
verdict pool_keep_processes(pool_pass *pp);

/* Sets `hooks`. */
verdict pool_keep_hooks(pool_pass *pp);

/* pool_members.c */

/* Sets `members`, gives each an AWSMachine, lets go of those that have left, and reports them. */
void pool_track_members(pool_pass *pp);

/* Starts to drain a member. It ends once that is done. */
void pool_retire(const pool_pass *pp, member *chosen);
void pool_retire_surplus(const pool_pass *pp);

/* Whether its Node is Ready. While Nodes cannot be seen, whether it has one. */
bool member_serves(const pool_pass *pp, const member *each);

bool member_is_drained(const pool_pass *pp, const member *each);
verdict member_await_drain(const pool_pass *pp, const member *each);

/* Ends the members that have been drained, and holds back those that have not. */
verdict pool_release_members(pool_pass *pp);

/* Settled when the group has the wanted number of instances in service, and no others. */
verdict pool_await_capacity(const pool_pass *pp);

/* pool_rollout.c */

bool pool_is_rolling(const pool_pass *pp);
verdict pool_keep_rolling(const pool_pass *pp);

/* The names of those that must be suspended for a refresh to be cancelled. */
json_t *pool_halted_processes(const pool_pass *pp);
