/* What workers inherit from an AWSCluster or an AWSManagedControlPlane, and the identity kinds. */
#pragma once
#include "api/meta.h"
#include "providers/aws/api/instance.h"

typedef struct {
    const char *kind, *name;
} aws_identity_ref;

typedef struct {
    object_meta meta;
    const char *region;
    aws_identity_ref identity;
    const char *eks_name;
    const char *vpc_id;
    json_t *vpc_ipv6;
    json_t *subnets; /* Of aws_subnet. */
    json_t *group_overrides;
    json_t *groups; /* Those that the cluster's provider reports. */
    json_t *tags;
    aws_image_lookup lookup;
    const char *ssh_key;
} aws_cluster;

/* NAMESPACE_NAME, as Cluster API's provider names a cluster or a node group. */
const char *aws_default_eks_name(arena *memory, const object_meta *meta);

/* The name of an AWSManagedControlPlane's cluster in EKS. */
const char *aws_eks_name(arena *memory, const aws_cluster *control_plane);

/* The security group of a role such as "node", or NULL. */
const char *aws_cluster_group(const aws_cluster *cluster, const char *role);
void aws_cluster_set_group(aws_cluster *cluster, const char *role, const char *id);

typedef struct {
    const char *id;
    const char *zone; /* NULL if the cluster does not say. */
    bool is_public, is_ipv6;
    bool is_edge; /* In a Local or a Wavelength Zone. */
    bool is_for_pods;
} aws_subnet;

aws_subnet aws_subnet_of(const json_t *entry);

/* A new entry of a cluster's subnets. */
json_t *aws_subnet_entry(const char *id, const char *zone, bool is_public);

/* Whether a subnet's tags set it aside for Pods. */
bool aws_tags_reserve_for_pods(const json_t *tags);

typedef struct {
    object_meta meta;
    json_t *allowed_namespaces;
    const char *secret_name;

    const char *role, *session, *external_id, *policy;
    json_t *policy_arns;
    int duration;
    aws_identity_ref source;
} aws_identity;

/* NULL if it is none of the three. */
const api_kind *aws_identity_kind(const char *name);

extern const kind_rules aws_cluster_rules;
extern const kind_rules aws_control_plane_rules;
extern const kind_rules aws_controller_identity_rules;
extern const kind_rules aws_role_identity_rules;
extern const kind_rules aws_static_identity_rules;
