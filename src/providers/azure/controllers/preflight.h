/* What the parts of the preflight share (controllers/cloud_preflight.h). */
#pragma once
#include "controllers/cloud_preflight.h"
#include "providers/azure/client/catalogue.h"
#include "providers/azure/client/reply.h"
#include "providers/azure/client/target.h"

/* The description of a pool or a deployment. What is not known is NULL. */
typedef struct {
    azure_credentials credentials;
    const char *tenant, *subscription, *location;
    const char *object;  /* The title of its Azure object. */
    const char *refusal; /* Why nothing can be made from its spec. */
    bool exists;

    const char *size_name, *size_field;
    azure_size size, former_size; /* With no vCPUs if they are not known. */
    bool is_spot;
    bool may_restart; /* Stopped machines may start in place of new ones, and have their room. */

    json_t *image; /* An imageReference. */
    const char *image_field;
    bool is_image_new;

    json_t *subnets; /* By ID, how many addresses a machine takes. */
    json_t *former_subnets;
    const char *subnet_field;

    json_t *actions; /* From azure_add_action. */
} azure_launch;

extern const record_type azure_launch_record;

#define AZURE_JOIN_SUBNET "Microsoft.Network/virtualNetworks/subnets/join/action"

/* Which plans need an action. */
typedef enum {
    NEEDED_TO_CHANGE, /* Any. */
    NEEDED_TO_LAUNCH,
    NEEDED_TO_END,
} azure_need;

/* `id` is what the action is on, and `existing` the narrowest resource around it that a role can be
 * assigned on. That is NULL for its resource group. */
void azure_add_action(json_t *actions, azure_need need, const char *action, const char *id,
                      const char *existing);

/* One group while it is checked. */
typedef struct {
    reconcile_context *ctx;
    const preflight_group *group;
    azure_launch launch;
} azure_check;

/* preflight_description.c */

/* A description with its account, object and sizes. `former_size` may be NULL. */
azure_launch azure_launch_of(reconcile_context *ctx, const azure_target *target,
                             const char *location, const char *size, const char *former_size);

/* See cloud_preflight.describe. */
json_t *azure_describe_deployment(reconcile_context *ctx, const preflight_subject *subject);

/* preflight.c */

/* Reads a resource, or with READ_LIST a list, unless the preflight has read too many of that
 * `kind`. NULL if it could not, and then `check` is recorded as not made. JSON null if it does not
 * exist. */
const json_t *azure_check_read(const azure_check *self, const char *check, const char *kind,
                               azure_call call);

/* preflight_permissions.c */

void azure_check_permissions(const azure_check *self);
