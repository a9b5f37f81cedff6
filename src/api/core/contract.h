/* The provider contracts: how objects of any infrastructure, bootstrap or control-plane kind are
 * referred to, made from templates, and report back. */
#pragma once
#include "api/condition.h"

typedef struct {
    const char *group, *kind, *name;
} object_ref;

extern const record_type object_ref_record;

/* NULL when the reference is unset. */
const api_kind *ref_kind(object_ref ref);
bool ref_equal(object_ref a, object_ref b);

/* The reference to what a template makes under `name`; unset if `template` is. */
object_ref ref_to_clone(arena *memory, object_ref template, const char *name);

/* The record of a new object made from a template's spec.template. */
object_meta *provider_clone(arena *memory, const object_meta *template, const char *name);

typedef enum {
    ROLE_BOOTSTRAP,
    ROLE_MACHINE,
    ROLE_POOL,
    ROLE_CLUSTER,
    ROLE_CONTROL_PLANE,
} provider_role;

typedef struct {
    bool done;       /* Provisioned, initialized, or with its data Secret made. */
    condition ready; /* Its Ready condition, or else what `done` implies. */
    const char *failure_reason, *failure_message;

    const char *data_secret_name;

    const char *provider_id;
    const char *failure_domain;
    json_t *addresses;
    bool interruptible;

    json_t *provider_ids;
    optional_int replicas;
    const char *machine_kind; /* Of a pool's instance objects. */

    json_t *endpoint;        /* NULL until it has a host. */
    json_t *failure_domains; /* In a Cluster's form. */
    const char *version, *running_version;
} provider_report;

/* A new list in v1beta2's form, from the map that older versions have. */
json_t *failure_domains_as_list(const json_t *by_name);

provider_report provider_read(arena *memory, const object_meta *object, provider_role role,
                              provider_contract contract);

/* What a Cluster reports of its control plane or its workers. Each is unset if nothing tells it. */
typedef struct {
    optional_int desired, replicas, ready, available, up_to_date;
} replica_counts;

/* `control_plane` may be NULL. */
replica_counts control_plane_counts_of(const object_meta *control_plane,
                                       provider_contract contract);
