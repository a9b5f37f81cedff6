/* What the parts of the Auto Scaling driver share in one pass over an AWSMachinePool. */
#pragma once
#include "controllers/pool/driver.h"
#include "providers/aws/client/autoscaling.h"
#include "providers/aws/client/launch_template.h"
#include "providers/aws/controllers/scope.h"

#define AWS_REBALANCING "AZRebalance" /* The process that evens the zones out. */

typedef struct {
    pass *p;
    pool_pass *pp;
    aws_machine_pool *own;
    aws_scope scope;
    bool is_observed;
    const asg_group *group;          /* NULL if there is none. */
    const launch_template *template; /* NULL if there is none, or it could not be read. */

    asg_settings wanted; /* The group's settings, with the spec's on top as far as it resolves. */
    verdict subnets;     /* Of looking them up. */
    bool is_refreshing;  /* Somebody else's instance refresh is running. */
    bool is_moving;      /* Members are being replaced for their subnet or purchase option. */
    int shrinking;       /* Active members that are to end now, with their share of the capacity. */

    verdict template_state, group_state; /* For the conditions. */
} asg_pass;

static inline bool is_suspended(const asg_pass *ap, const char *process)
{
    return ap->group != NULL && tree_contains(ap->group->suspended, process);
}

/* All false until the member has a Machine. */
static inline const machine_traits *traits_of(const pool_member *member)
{
    static const machine_traits none;
    return member->machine != NULL ? member->machine->traits : &none;
}

/* pool_template.c */

const char *asg_template_name(const asg_pass *ap);

/* Sets `template`, the target, and the revisions of the group and its members. */
verdict asg_resolve_revision(asg_pass *ap, pool_revision *target);

/* Settled once the latest version holds `revision`, and is the one in `wanted`. */
verdict asg_ensure_template(asg_pass *ap, const pool_revision *revision);

/* Settled if taking the template over would change at most its tags. */
verdict asg_check_template_unchanged(asg_pass *ap);

verdict asg_remove_template(const asg_pass *ap);

/* pool_group.c */

extern const aws_hook drain_hook;

/* Sets `wanted`, all but its sizes and its template version, and `subnets`. */
void asg_resolve_settings(asg_pass *ap);

/* Settled if taking the group over would change at most its tags. */
verdict asg_check_group_unchanged(asg_pass *ap);

/* Sets `is_refreshing`. Not settled while AWS replaces instances by itself. */
verdict asg_await_rest(asg_pass *ap);

verdict asg_create_group(asg_pass *ap, int capacity);

/* All but the sizes and the tags. */
verdict asg_ensure_settings(asg_pass *ap);

/* pool_capacity.c */

/* The desired capacity, or more if reads may not show a growth yet. */
int asg_capacity(const asg_pass *ap);

/* Corrects the size to the spec's bounds. */
verdict asg_resolve_size(const asg_pass *ap);

/* Records a growth before it is asked for. */
void asg_note_growth(const asg_pass *ap, int capacity);

verdict asg_ensure_capacity(const asg_pass *ap, int capacity, bool may_grow);
verdict asg_end_member(asg_pass *ap, const asg_member *member, bool shrink);

/* Not settled, with AWS's reason, if the group lacks instances and its last launch failed. */
verdict asg_check_launches(const asg_pass *ap);

/* pool_placement.c */

/* Sets `is_moving`, and `replace` on the members that new subnets or a new spot share displace. */
verdict asg_resolve_placement(asg_pass *ap);

/* Whether the group has yet to get the wanted subnets and spot share. */
bool asg_awaits_placement(const asg_pass *ap);

/* True from the start of a rollout or a scale-in until the zones are even again. */
bool asg_must_suspend_rebalancing(asg_pass *ap);

/* Settled once AWS cannot move members by itself, or no longer needs to be kept from it. */
verdict asg_guard_placement(const asg_pass *ap);

/* pool_tags.c */

/* Of the template, the group and its instances. */
verdict asg_ensure_tags(const asg_pass *ap);
