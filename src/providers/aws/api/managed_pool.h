/* AWSManagedMachinePool: a managed node group of an EKS cluster. */
#pragma once
#include "api/meta.h"
#include "providers/aws/api/instance.h"

typedef struct {
    json_t *given;
    const char *ssh_key;
    json_t *sources;
    bool is_public;
} aws_remote_access;

typedef struct {
    object_meta meta;
    const char *name; /* See aws_nodegroup_name. */
    json_t *provider_ids;

    json_t *subnet_ids, *zones;
    const char *subnet_type;
    const char *role_name, *role_path;
    const char *image_type, *release;
    const char *instance_type, *capacity_type;
    int disk_size;
    aws_remote_access remote_access;

    json_t *template; /* NULL if the group has none. */
    const char *template_name;
    int template_number;
    aws_instance_spec instance;
    bool enclave;

    optional_int min_size, max_size;
    json_t *labels;
    json_t *taints; /* Of aws_taint. */
    int max_unavailable, max_unavailable_percentage;
    bool repairs;
    json_t *tags;
    json_t *hooks; /* Of aws_hook. */

    json_t *ready; /* A tree, so that false is written too. */
    int replicas;
    const char *template_id, *template_version;
    const char *failure_reason, *failure_message;
} aws_managed_pool;

extern const kind_rules aws_managed_pool_rules;

/* The node group's name in EKS. */
const char *aws_nodegroup_name(arena *memory, const aws_managed_pool *pool);

/* Whether the spec only names a version of a template that somebody else keeps. */
bool aws_pool_borrows_template(const aws_managed_pool *pool);

/* Whether the spec asks for an image that EKS does not choose. */
bool aws_pool_has_own_image(const aws_managed_pool *pool);

typedef struct {
    const char *key, *value, *effect;
} aws_taint;

aws_taint aws_taint_of(const json_t *entry);
