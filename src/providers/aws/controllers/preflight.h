/* What the parts of the preflight share (controllers/cloud_preflight.h). */
#pragma once
#include "controllers/cloud_preflight.h"
#include "providers/aws/controllers/scope.h"

/* The description of a pool or a deployment. What could not be looked up is NULL. */
typedef struct {
    json_t *access;
    const char *account;
    const char *object, *cluster;         /* Titles: of its own AWS object, and of the cluster's. */
    const char *refusal_reason, *refusal; /* Why its spec cannot be resolved. */

    const char *image, *profile;
    json_t *types; /* Any one of them may be launched. */
    json_t *subnets;
    json_t *security_groups;     /* An object whose keys are the IDs. */
    json_t *own_security_groups; /* Its spec's references. The others are the cluster's. */
    json_t *former_types, *former_subnets; /* Of the machines that it has. */

    /* The parameters of the calls that can be tried. They have no user data. */
    json_t *run, *create_template, *add_version;

    const char *group; /* A pool's: the ARN of its group, from its service on. */

    /* Of a managed node group: the ARNs of it and of its cluster, in the same form. */
    const char *nodegroup, *eks_cluster;

    const char *secret_backend; /* A deployment's, if its bootstrap data is parked. */

    bool is_pool, has_group, has_several_zones;
    bool has_overrides, names_subnets; /* Which fields its types and subnets come from. */
    bool is_spot, splits_purchase;
    bool lacks_template, upgrades; /* Of a managed node group. */
    bool is_reserved; /* Its instances run in capacity that is set aside, and take no quota. */
} aws_launch;

extern const record_type aws_launch_record;

/* One group while it is checked. */
typedef struct {
    const preflight_group *group;
    aws_access aws;
    aws_launch launch;
} aws_check;

/* preflight_description.c */

json_t *aws_describe_deployment(reconcile_context *ctx, const preflight_subject *subject);

/* preflight.c */

/* A field of the instance's settings, such as "iamInstanceProfile". */
preflight_field aws_instance_field(const aws_check *self, const char *name);

/* Whether a read has its result. If not, `check` is recorded as not made. */
bool aws_check_has_read(const aws_check *self, const char *check, reconcile_result state);

/* preflight_permissions.c */

void aws_check_permissions(const aws_check *self);
