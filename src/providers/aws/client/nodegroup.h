/* EKS's managed node groups, as a reconciler reads and changes them. */
#pragma once
#include "providers/aws/api/managed_pool.h"
#include "providers/aws/client/autoscaling.h"

typedef struct {
    optional_int min_size, max_size, desired;
} nodegroup_sizes;

/* What its nodes are made from. In a request, whatever is NULL or 0 is left out. */
typedef struct {
    const char *version, *release;
    const char *template_id;
    int template_version;
} nodegroup_revision;

typedef struct {
    const char *cluster, *name, *arn, *status;
    const char *image_type, *role;
    nodegroup_revision revision;
    const char *template_name;
    const char *group_name; /* Of its Auto Scaling group; NULL until EKS has made that. */
    nodegroup_sizes sizes;  /* EKS is slow to notice what is changed through Auto Scaling. */
    bool launches_first;    /* An update adds nodes before it drains any. */
    json_t *subnets, *instance_types, *tags;
    const json_t *described; /* As DescribeNodegroup has it. */
} eks_nodegroup;

/* Settled once `*found` is set, to NULL if there is none. */
reconcile_result nodegroup_find(const aws_access *aws, const char *cluster, const char *name,
                                const eks_nodegroup **found);

/* Has it read every few seconds for as long as each reconcile calls this. */
void nodegroup_watch(const aws_access *aws, const char *cluster, const char *name);

/* Its health issues in one line, or NULL if it has none. `*code` becomes that of the first. */
const char *nodegroup_issues(arena *memory, const eks_nodegroup *nodegroup, const char **code);

/* The first setting that the spec names and EKS cannot change to that, in words; or NULL. */
const char *nodegroup_fixed_difference(arena *memory, const eks_nodegroup *nodegroup,
                                       const aws_managed_pool *pool);

/* The labels, taints, updateConfig and nodeRepairConfig of a node group and of a spec, in one form
 * so that they can be compared. */
json_t *nodegroup_config(arena *memory, const eks_nodegroup *nodegroup);
json_t *nodegroup_wanted_config(arena *memory, const aws_managed_pool *pool);

/* What a spec leaves to look-ups and to its cluster. */
typedef struct {
    const char *cluster, *name, *role;
    const char *image_type; /* NULL if the template has an image. */
    const char *ssh_key;
    json_t *ssh_sources, *subnets, *tags;
    nodegroup_revision revision;
    nodegroup_sizes sizes;
} nodegroup_facts;

/* These return the state of their change, which is settled also when there is none to make. */
reconcile_result nodegroup_create(const aws_access *aws, const aws_managed_pool *pool,
                                  const nodegroup_facts *facts);

/* Sends what differs in the spec's config, and those of `sizes` that are set. With a size below the
 * number of members of `group`, EKS chooses which to end, so that needs the permits of all. */
reconcile_result nodegroup_update_config(const aws_access *aws, const eks_nodegroup *nodegroup,
                                         const asg_group *group, const aws_managed_pool *pool,
                                         nodegroup_sizes sizes);

reconcile_result nodegroup_retag(const aws_access *aws, const eks_nodegroup *nodegroup,
                                 tag_changes changes);

/* Needs the permits of all members of `group`, which may be NULL. */
reconcile_result nodegroup_delete(const aws_access *aws, const eks_nodegroup *nodegroup,
                                  const asg_group *group);

/* Has EKS replace every node, and needs PERMIT_MANAGED_POOL. The update is never forced: a
 * disruption budget fails it. Requests with one token start one update. */
reconcile_result nodegroup_update_version(const aws_access *aws, const eks_nodegroup *nodegroup,
                                          nodegroup_revision revision, const char *token);

/* The ID of the update with that token, if this process has had EKS's reply; or NULL. */
const char *nodegroup_update_id(reconcile_context *ctx, const char *token);

typedef struct {
    bool is_seen, is_running;
    const char *failure; /* EKS's errors in one line, if it has failed or was cancelled. */
} nodegroup_update;

/* Settled once `*update` is set. */
reconcile_result nodegroup_find_update(const aws_access *aws, const eks_nodegroup *nodegroup,
                                       const char *id, nodegroup_update *update);
