/* What the parts of the node group driver share in one reconcile of an AWSManagedMachinePool. */
#pragma once
#include "controllers/pool/managed.h"
#include "providers/aws/client/nodegroup.h"
#include "providers/aws/controllers/pool_common.h"

typedef struct {
    reconcile_context *ctx;
    pool_scope *pool;
    aws_managed_pool *obj;
    aws_scope scope;
    const char *name;
    bool is_observed;

    /* Each is NULL if there is none. */
    const eks_nodegroup *nodegroup;
    const asg_group *group;
    const launch_template *template; /* One that drover writes. */

    template_content content;
    const char *template_type; /* The instance type in the template. May be NULL. */
    bool has_own_image;        /* The template has it, so EKS knows no version or release. */

    /* The template's version is 0 while that has yet to be made. */
    nodegroup_revision wanted;
    bool needs_upgrade;

    instant sizes_since;             /* When the sizes that are read last changed. */
    int shrinking;                   /* Members that are being ended in this reconcile. */
    reconcile_result template_state; /* For the condition. */
} eks_scope;

static inline bool eks_is(const eks_scope *eks, const char *status)
{
    return eks->nodegroup != NULL && g_str_equal(eks->nodegroup->status, status);
}

/* The key of the tag by which Cluster API's provider knows its node groups. */
static inline const char *eks_upstream_tag(const eks_scope *eks)
{
    return arena_printf(ctx_arena(eks->ctx), "kubernetes.io/cluster/%s",
                        eks->pool->context.cluster_name);
}

/* managed_pool_create.c */

/* An array of IDs. */
reconcile_result eks_resolve_subnets(const eks_scope *eks, json_t **ids);

reconcile_result eks_create(eks_scope *eks, int size);

/* managed_pool_template.c */

const char *eks_template_name(const eks_scope *eks);

/* Sets `template`, the members that describe it, and its part of `wanted`. */
reconcile_result eks_resolve_template(eks_scope *eks);

/* Settled once `wanted` names a version of the template. */
reconcile_result eks_ensure_template(eks_scope *eks);

/* managed_pool_upgrade.c */

/* Sets all of `wanted`, and `needs_upgrade`. */
reconcile_result eks_resolve_revision(eks_scope *eks);

/* Not settled while an update that drover has started is running. Notes how that ends. */
reconcile_result eks_await_upgrade(const eks_scope *eks);

reconcile_result eks_start_upgrade(eks_scope *eks);

/* Why the last upgrade failed, while there is still one to make; or NULL. */
const char *eks_upgrade_failure(const eks_scope *eks);

/* managed_pool_sizes.c */

/* Sets `sizes_since`, if there is a `group`. */
void eks_note_sizes(eks_scope *eks);

/* Corrects the size to the spec's bounds. Holds a scale-in back while EKS and Auto Scaling disagree
 * on the size. */
reconcile_result eks_resolve_size(const eks_scope *eks);

/* The sizes of a new node group, or the bounds that go with `size`. */
nodegroup_sizes eks_sizes_for(const eks_scope *eks, int size);

/* Updates the sizes and the rest of the config. The desired size never falls below the members. */
reconcile_result eks_ensure_config(const eks_scope *eks, bool may_grow);

reconcile_result eks_end_member(eks_scope *eks, const asg_member *member);

/* Settled once the group's members are all that it has, and no autoscaler can add more. */
reconcile_result eks_stop_launches(const eks_scope *eks);

/* managed_pool_drift.c */

/* The first thing other than tags and hooks that the spec would change, or NULL. */
const char *eks_first_change(const eks_scope *eks);

/* In a plan only. */
void eks_observe(const eks_scope *eks, group_observation *seen);

/* preflight_description.c */

json_t *eks_describe_launch(const eks_scope *eks);
