/* Looking up what instances are made from. Each function is settled once its result is set. */
#pragma once
#include "providers/aws/api/cluster.h"
#include "providers/aws/client/request.h"

typedef struct {
    bool is_arm;
    int cpus, memory_mib, nvidia_gpus;
} ec2_type;

reconcile_result ec2_describe_type(const aws_access *aws, const char *name, ec2_type *type);

/* The newest image of an owner whose name matches a pattern. */
reconcile_result ec2_find_image(const aws_access *aws, const char *owner, const char *pattern,
                                bool is_arm, const char **id);

/* The EKS-optimised image of a family, which may be NULL, for a version such as "v1.33.2". */
reconcile_result ec2_find_eks_image(const aws_access *aws, const char *family, const char *version,
                                    bool is_arm, const char **id);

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
