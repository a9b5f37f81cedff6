/* The resource of one pool or machine in Azure, and the queries about it. */
#pragma once
#include "engine/reconcile.h"
#include "providers/azure/api/cluster.h"
#include "providers/azure/client/call.h"

#define COMPUTE_API "2025-04-01"
#define NETWORK_API "2024-05-01"
#define AUTHORIZATION_API "2022-04-01"
#define AKS_API "2025-08-01"

typedef struct {
    azure_placement at;
    azure_credentials credentials;
    const char *id;     /* Of the scale set, the agent pool or the virtual machine. */
    const char *tenant; /* The recorded tenant of the subscription, or NULL. */
    bool is_deleting;   /* The pool is being deleted, so lists must be read afresh. */
} azure_target;

azure_target azure_target_at(arena *memory, const azure_placement *at,
                             const azure_credentials *credentials);

/* Fails if a name has a slash, which would make the ID that of another resource. */
reconcile_result azure_check_names(reconcile_context *ctx, const azure_placement *at);

bool azure_is_same_resource(const azure_target *a, const azure_target *b);

/* The ID of a resource, from the part after "providers/". */
const char *azure_resource_id(arena *memory, const char *subscription, const char *group,
                              const char *format, ...) G_GNUC_PRINTF(4, 5);

const char *azure_subnet_id(arena *memory, const azure_target *target, const azure_network *network,
                            const char *subnet);

/* For one part of a path, or one value in a query. */
const char *azure_escaped(arena *memory, const char *text);

/* `query` starts with the API version, and is escaped already. */
const char *azure_path(arena *memory, const char *id, const char *query);
const char *azure_target_path(arena *memory, const azure_target *target);

/* The ID that a Node has for that resource: Kubernetes spells its subscription and group in lower
 * case. NULL if `id` is not that of a Compute resource. */
const char *azure_provider_id(arena *memory, const char *id);

/* How often a pool of that many instances is read while it changes, or while it is idle. Azure
 * charges a list by its length, so larger pools are read less often. */
GTimeSpan azure_sweep_period(int instances, bool closely);

/* The query's result, or NULL if the resource is absent or the read is incomplete. A write to
 * the target invalidates the results of azure_query, and not those of azure_look_up. */
json_t *azure_query(reconcile_context *ctx, const azure_target *target, azure_call call,
                    GTimeSpan period);
json_t *azure_look_up(reconcile_context *ctx, const azure_target *target, azure_call call);

/* The scale set or the agent pool itself. */
json_t *azure_read_target(reconcile_context *ctx, const azure_target *target, bool closely);

/* Whether the resource exists. The read fails unless the subscription is in `tenant`. */
bool azure_exists_in_tenant(reconcile_context *ctx, azure_target target, const char *tenant);

/* The tenant that Azure reports for the target's subscription. The query is optional. */
query_result azure_query_tenant(reconcile_context *ctx, const azure_target *target);

/* The subscription that the environment names, or NULL. */
const char *azure_usual_subscription(reconcile_context *ctx);

/* A new request for the service. */
json_t *azure_request(const azure_target *target, azure_call call);
