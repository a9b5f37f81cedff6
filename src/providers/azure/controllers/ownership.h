/* Who owns a scale set or an AKS pool, and when a pool's object may take one over. */
#pragma once
#include "controllers/machine_pool_member.h"
#include "providers/azure/client/scale_set.h"
#include "providers/azure/controllers/access.h"

#define TAG_STORE "drover-store"
#define TAG_OWNER "drover-owner"
#define TAG_ROLE "sigs.k8s.io_cluster-api-provider-azure_role"

typedef enum {
    OWNER_NONE,    /* There is no such resource. */
    OWNER_SELF,    /* Its tags name the object, or it has none and the object records it. */
    OWNER_OTHER,   /* Its tags name another object or another store. */
    OWNER_UNKNOWN, /* Somebody made it without drover. */
} azure_owner;

/* The resource that a pool's object has found under its name. */
typedef struct {
    pool_scope *pool;      /* Its group says whether the resource exists. */
    const char *finalizer; /* Of the object's kind. */
    azure_target *target;
    const json_t *tags;
    const json_t *provider_ids; /* Of its instances. A scale set gives its own ID instead. */
    const scale_set *set;       /* NULL for an AKS pool. */
} azure_resource;

azure_owner azure_owner_of(const azure_resource *found);

/* Settled if the object may manage the resource, and then stores the finalizer and the placement
 * before any later effect. `changes` lists what the object would change beside
 * tags, and counts only for OWNER_UNKNOWN. An object that is being deleted takes nothing over:
 * its group is marked as foreign instead. */
reconcile_result azure_claim(const azure_resource *found, const json_t *changes);

/* Whether the tags name another store or another pool as the owner. */
bool azure_is_foreign(const azure_target *target, const char *namespace, const char *pool_name,
                      const json_t *tags);

/* Whether the tags name the target's store as the owner. */
bool azure_is_stamped(const azure_target *target, const json_t *tags);

/* Whether the tags have the one by which upstream knows the resources of the target's Cluster. */
bool azure_is_of_cluster(const azure_target *target, const json_t *tags);
void azure_add_cluster_tag(json_t *tags, const azure_target *target);

/* Adds the tags that upstream gives a worker's virtual machine or scale set. */
void azure_add_worker_tags(json_t *tags, const azure_target *target);

/* All the tags that the resource should have: those of other writers, `wanted`, and drover's. */
json_t *azure_tags_for(reconcile_context *ctx, object_meta *obj, const azure_target *target,
                       const json_t *actual, const json_t *wanted);

/* The tags without drover's own, or NULL if they do not name `obj` in the target's store. */
json_t *azure_tags_released(reconcile_context *ctx, const object_meta *obj,
                            const azure_target *target, const json_t *tags);
