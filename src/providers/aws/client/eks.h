/* What workers need to know of an EKS cluster. */
#pragma once
#include "engine/workload.h"
#include "providers/aws/client/request.h"

typedef struct {
    const char *name, *arn;
    const char *endpoint;
    const char *ca_data;      /* PEM, in base64. */
    const char *service_cidr; /* IPv4 or IPv6, as the cluster is. */
    const char *version;      /* Such as "1.33". */
    const char *vpc_id, *security_group;
    json_t *subnets; /* The IDs of the control plane's. */
} eks_cluster;

/* Settled once `cluster` is filled. It waits for a cluster that is still being created. */
reconcile_result eks_describe_cluster(const aws_access *aws, const char *name, aws_poll poll,
                                      eks_cluster *cluster);

/* The control plane's version, read each minute, whereas a description can be hours old. `*version`
 * is NULL if there is no such cluster. */
reconcile_result eks_cluster_version(const aws_access *aws, const char *name, const char **version);

/* Settled once `login` signs in to the cluster with the keys of `aws`. */
reconcile_result eks_login(const aws_access *aws, const char *name, workload_login *login);
