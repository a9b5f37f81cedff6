/* Looking up what instances are made from. Each function is settled once its result is set. */
#pragma once
#include "providers/aws/api/cluster.h"
#include "providers/aws/api/eks_image.h"
#include "providers/aws/client/request.h"

typedef struct {
    bool is_arm;
    int cpus, memory_mib, nvidia_gpus;
} ec2_type;

reconcile_result ec2_describe_type(const aws_access *aws, const char *name, ec2_type *type);

/* The newest image of an owner whose name matches a pattern. If there is none, the failure names
 * the versions of those that match `any_version`. */
reconcile_result ec2_find_image(const aws_access *aws, const char *owner, const char *pattern,
                                const char *any_version, bool is_arm, const char **id);

typedef struct {
    eks_image image;
    const char *version; /* Of Kubernetes, such as "v1.33.2" or "1.33". */
    bool is_arm;
} eks_image_query;

reconcile_result ec2_find_eks_image(const aws_access *aws, eks_image_query query, const char **id);

/* In the form of an eks_image's release. Not for Amazon Linux 2. */
reconcile_result ec2_find_newest_eks_release(const aws_access *aws, eks_image_query query,
                                             const char **release);

typedef struct {
    const char *device; /* NULL if the image is not to be seen. */
    int size;
} ec2_root;

reconcile_result ec2_describe_root(const aws_access *aws, const char *image_id, ec2_root *root);

/* Adds the IDs that match a list of aws_filter to the keys of `ids`. */
reconcile_result ec2_find_security_groups(const aws_access *aws, const json_t *filters,
                                          json_t *ids);

typedef struct {
    aws_subnet *items;
    size_t count;
} subnet_list;

/* By ID, those in `vpc_id` first. Takes a list of aws_filter, or else one of IDs. */
reconcile_result ec2_find_subnets(const aws_access *aws, const json_t *filters, json_t *ids,
                                  const char *vpc_id, subnet_list *subnets);
