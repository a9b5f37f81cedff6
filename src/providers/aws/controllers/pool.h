/* What the parts of the Auto Scaling driver share in one reconcile of an AWSMachinePool. */
#pragma once
#include "providers/aws/controllers/pool_common.h"

#define AWS_REBALANCING "AZRebalance" /* The process that evens the zones out. */

typedef struct {
    reconcile_context *ctx;
    pool_scope *pool;
    aws_machine_pool *obj;
    aws_scope scope;
    bool is_observed;
    const asg_group *group;          /* NULL if there is none. */
    const launch_template *template; /* NULL if there is none, or it could not be read. */

    version_range launched;   /* Of an imported group, whichever template has that. */
    template_content content; /* What the spec asks for, as far as it resolves. */
    json_t *kept_groups;      /* The template's security groups that no spec names. */
    bool exposes_user_data; /* It may hold a credential, and nobody has chosen to leave it plain. */

    asg_settings wanted; /* The group's settings, with the spec's on top as far as it resolves. */
    reconcile_result subnets; /* The result of looking them up. */
    bool is_refreshing;       /* Somebody else's instance refresh is running. */
    bool is_moving;           /* Members are being replaced for their subnet or purchase option. */
    int shrinking; /* The units of active members that are to end now, and lower the capacity. */

    reconcile_result template_state, group_state; /* For the conditions. */
} asg_scope;

static inline bool is_suspended(const asg_scope *asg, const char *process)
{
    return asg->group != NULL && tree_contains(asg->group->suspended, process);
}

/* All false until the member has a Machine. */
static inline const machine_indexed_fields *indexed_fields_of(const pool_member *member)
{
    static const machine_indexed_fields none;
    return member->machine != NULL ? member->machine->indexed : &none;
}

/* pool.c */

/* Starts the driver's scope afresh. Settled once `scope` and `group` are set, whoever owns that. */
reconcile_result asg_open(pool_scope *self);

/* pool_release.c */

reconcile_result asg_release_group(pool_scope *self);

/* pool_template.c */

const char *asg_template_name(const asg_scope *asg);

/* Sets `template`, the target, and the revisions of the group and its members. */
reconcile_result asg_resolve_revision(asg_scope *asg, pool_revision *target);

/* Sets what `target` has resolved, and what its template is to hold. Needs `template`. */
reconcile_result asg_resolve_content(asg_scope *asg, pool_revision *target,
                                     template_content *content);

/* Settled once the latest version holds `revision`, and is the one in `wanted`. */
reconcile_result asg_ensure_template(asg_scope *asg, const pool_revision *revision);

/* Settled if taking the template over would change at most its tags. */
reconcile_result asg_check_template_unchanged(asg_scope *asg);

/* For `status`, once the target is resolved and there is a template. */
void asg_report_image(const asg_scope *asg);

/* pool_user_data.c */

/* If the pool protects such data, moves it into `content`, and replaces `data` with the boot hook
 * that fetches it. */
reconcile_result asg_protect_user_data(asg_scope *asg, bootstrap_data *data,
                                       template_content *content);

/* Records where the data of `wanted` goes, and deletes what has long been unused. `launched` may be
 * NULL. */
reconcile_result asg_track_user_data(const asg_scope *asg, const template_content *wanted,
                                     const version_range *launched);

/* Deletes all the parked data, unless another owner has taken the template over. Call it before the
 * template goes, as a restored state may not know every place that the template names. */
reconcile_result asg_discard_user_data(const asg_scope *asg);

/* pool_imported.c. There, `template` is NULL until drover has made one. */

const char *asg_own_template_name(const asg_scope *asg);

/* In place of asg_resolve_revision. Also sets `launched`. */
reconcile_result asg_resolve_imported(asg_scope *asg, pool_revision *target);

/* Sets the `base`, the `secret` and the user data of `content`. */
reconcile_result asg_fill_imported(asg_scope *asg, const pool_revision *revision,
                                   template_content *content);

bool asg_launches_content(const asg_scope *asg, const template_content *content);

/* pool_group.c */

/* Sets `wanted`, all but its sizes and its template version, and `subnets`. */
void asg_resolve_settings(asg_scope *asg);

/* Settled if taking the group over would change at most its tags. */
reconcile_result asg_check_group_unchanged(asg_scope *asg);

/* Sets `is_refreshing`. Not settled while AWS replaces instances by itself. */
reconcile_result asg_await_rest(asg_scope *asg);

reconcile_result asg_create_group(asg_scope *asg, int capacity);

/* Updates the group's hooks, processes and settings, but not its sizes or tags. */
reconcile_result asg_ensure_settings(asg_scope *asg);

/* pool_hooks.c */

extern const aws_hook drain_hook;

/* The drain hook and the spec's hooks. The array has room for one more. */
aws_hook *asg_wanted_hooks(const asg_scope *asg, size_t *count);

/* Those of the `present` hooks that are drover's to remove: in an imported group, only the ones
 * that the spec has or once had. */
json_t *asg_managed_hooks(const asg_scope *asg, json_t *present);

reconcile_result asg_ensure_hooks(const asg_scope *asg);

/* pool_capacity.c */

/* The desired capacity, or more if reads may not show a growth yet. */
int asg_capacity(const asg_scope *asg);

/* Corrects the size to the spec's bounds. */
reconcile_result asg_resolve_size(const asg_scope *asg);

reconcile_result asg_ensure_capacity(const asg_scope *asg, int capacity, bool may_grow);
reconcile_result asg_end_member(asg_scope *asg, const pool_member *leaver, bool shrink);

/* pool_placement.c */

/* Sets `is_moving`, and `replace` on the members that new subnets or a new spot share displace. */
reconcile_result asg_resolve_placement(asg_scope *asg);

/* Whether the group has yet to get the wanted subnets and spot share. */
bool asg_awaits_placement(const asg_scope *asg);

/* True from the start of a rollout or a scale-in until the zones are even again. */
bool asg_must_suspend_rebalancing(asg_scope *asg);

/* Settled once AWS cannot move members by itself, or no longer needs to be kept from it. */
reconcile_result asg_guard_placement(const asg_scope *asg);

/* Settled once the group rebalances, and its members are protected, as before a rollout. */
reconcile_result asg_undo_placement(const asg_scope *asg);

/* How many members may be replaced only because AWS has left the zones uneven. */
static inline int asg_most_evened(const asg_scope *asg)
{
    return MAX(asg->pool->surge, 1);
}

/* pool_drift.c, in a plan only */

void asg_observe(const asg_scope *asg, group_observation *seen);

/* preflight_description.c */

json_t *asg_describe_launch(const asg_scope *asg, const group_observation *seen);

/* pool_tags.c */

/* Retags the template, the group and its instances. */
reconcile_result asg_ensure_tags(const asg_scope *asg);
