/* Reads and writes of an AKS agent pool. */
#pragma once
#include "providers/azure/api/agent_pool_patches.h"
#include "providers/azure/client/work.h"

typedef struct {
    json_t *properties; /* NULL if there is no such pool. */
    const char *state, *etag, *size, *mode, *power;
    const char *version, *running_version; /* With no "v". `version` may lack its patch number. */
    const char *image;                     /* The version of its node image. */
    int count;
    json_t *tags;
    const char *max_surge, *max_unavailable; /* Of an upgrade: a number or a percentage. */
    json_t *provider_ids;                    /* Sorted. */
} agent_pool;

/* Reads the pool and its machines. False if the reconcile's reads are incomplete. `closely`
 * shortens the refresh period. */
bool agent_pool_read(reconcile_context *ctx, const azure_target *target, bool closely,
                     agent_pool *pool);

/* The resources of all pools of the target's cluster. NULL if there is no such cluster. */
const json_t *agent_pool_list(reconcile_context *ctx, const azure_target *target);

/* The Kubernetes version of the control plane, with no "v". NULL if the role may not read it. */
const char *aks_control_plane_version(reconcile_context *ctx, const azure_target *target);

/* Whether this is a System pool, and every other one of its cluster is being deleted. */
bool agent_pool_is_last_system_pool(reconcile_context *ctx, const azure_target *target,
                                    const agent_pool *pool);

typedef struct {
    const azure_managed_pool *pool;
    int count;
    const char *version;       /* NULL keeps the version, or lets AKS choose. */
    const char *subnet_id;     /* NULL lets AKS choose. */
    json_t *tags;              /* The complete set, or NULL to keep them. */
    const json_t *system_pool; /* For a new pool: the properties of one that exists, or NULL. */
    bool replaces;             /* Whether to send the patches for which AKS replaces the nodes. */
} agent_pool_desired_model;

/* A new tree: the fields of a spec for the settings that aks_shape has. */
json_t *agent_pool_shape_of(const json_t *properties);

/* The properties that differ and that AKS cannot change, as from azure_add_change. */
json_t *agent_pool_misfits(arena *memory, const agent_pool *actual,
                           const agent_pool_desired_model *desired);

/* The settings that a write would change, as from azure_add_change. */
json_t *agent_pool_changes(arena *memory, const agent_pool *actual,
                           const agent_pool_desired_model *desired);

/* Whether the pool has all of these patched properties. */
bool agent_pool_has(const agent_pool *actual, const json_t *patched);

/* The newest node image for the pool. NULL if the role may not read that. */
const char *agent_pool_latest_image(reconcile_context *ctx, const azure_target *target);

/* Has AKS replace each node with one of the newest image. Requires PERMIT_MANAGED_POOL. */
azure_write agent_pool_upgrade_image(reconcile_context *ctx, const azure_target *target);

/* Whether writing `desired` may make AKS drain and delete nodes. */
bool agent_pool_may_lose_nodes(const agent_pool *actual, const agent_pool_desired_model *desired);

/* The write that makes the pool what is wanted, keeping all that AKS or others have added. If the
 * pool may lose nodes, it requires PERMIT_MANAGED_POOL. */
azure_write agent_pool_write(reconcile_context *ctx, const azure_target *target,
                             const agent_pool *actual, const agent_pool_desired_model *desired);

/* Changes nothing but the tags, of a pool whose last operation has succeeded. */
azure_write agent_pool_retag(reconcile_context *ctx, const azure_target *target,
                             const agent_pool *actual, json_t *tags);

/* Requires the permit of each node, as AKS deletes a pool without regard to disruption budgets. */
azure_write agent_pool_delete(reconcile_context *ctx, const azure_target *target,
                              const agent_pool *actual);
