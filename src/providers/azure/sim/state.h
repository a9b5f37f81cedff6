/* What the parts of the simulated Azure share. A scale set, an AKS pool and a single virtual
 * machine are each a fleet: a tree with the `resource` that Azure shows, a `revision` of its model,
 * and its `instances`. */
#pragma once
#include "base/arena.h"
#include "base/digest.h"
#include "base/nonempty.h"
#include "base/tree.h"
#include "providers/azure/sim/sim_azure.h"

#define PROFILE "properties.virtualMachineProfile"
#define STATE "properties.provisioningState"
#define VM_TYPE "Microsoft.Compute/virtualMachines"
#define VM_SIZE "properties.hardwareProfile.vmSize"

#define AKS_AUDIENCE "6dae42f8-4368-4678-94ff-3960e28e3630"
#define AKS_TOKEN "simulated-aks-token"

typedef struct sim_call sim_call;

struct sim_azure {
    world *shared;
    json_t *fleets;     /* By ID in lower case. */
    json_t *operations; /* By ID. */
    json_t *roles;      /* Role assignments, by name in lower case. */
    json_t *clusters;   /* The properties of AKS clusters, by ID in lower case. */
    json_t *parts;      /* See parts.c. By ID in lower case. */
    json_t *autoscale;  /* Autoscale settings, by ID in lower case. */
    json_t *buckets;
    timer *alarm; /* For the next operation that is due. */
    sim_azure_faults faults;
    /* Optional. Answers, and returns false, to deny a request. */
    bool (*authorize)(sim_call *call);
    void *authorize_data;
    const char *tenant_seed;
    sim_azure *other_account; /* Made when first used, in a world of its own. */
};

/* One request. */
struct sim_call {
    sim_azure *cloud;
    arena *memory;
    const http_request *request;
    http_response *response;
    const char *path;
    GHashTable *query;
    json_t *body;

    /* The parts of the path, as far as it has them. `id` is that of the fleet. */
    const char *subscription, *group, *id, *name, *member;
    json_t *fleet;
};

typedef void (*sim_route)(sim_call *call);

/* server.c */

/* Takes over `body`, which may be NULL. */
void sim_reply(sim_call *call, int status, json_t *body);
void sim_reply_list(sim_call *call, json_t *items);
void sim_reply_pages(sim_call *call, json_t *items, int page_size);
void sim_set_header(sim_call *call, const char *name, const char *value);

/* In the shape that the provider uses. Returns false. */
bool sim_refuse(sim_call *call, int status, const char *code, const char *format, ...)
    G_GNUC_PRINTF(4, 5);

/* Where the client reached us, such as "https://management.azure.com". */
const char *sim_origin(const sim_call *call);

/* Each of these answers the request, and returns false, if it may not go on. */
bool sim_spend(sim_call *call, const char *bucket, const char *scope, int charge);
bool sim_preconditions_hold(sim_call *call, const char *etag);

/* operations.c */

/* Sets the headers of a new operation on the call's fleet, and returns it. When it is due, the
 * instances that it launches boot, and those that it deletes end. */
json_t *sim_operation_start(sim_call *call, int usual_seconds, bool deletes_fleet);
void sim_operations_cancel(sim_call *call); /* Those on the call's fleet. */
void sim_operations_schedule(sim_azure *cloud);
void sim_poll_operation(sim_call *call);

/* fleet.c */

json_t *sim_fleets_load(world *shared);
json_t *sim_fleet_new(sim_call *call, const char *type);
json_t *sim_fleet_find(sim_azure *cloud, const char *id);
json_t *sim_fleets_below(const sim_azure *cloud, const char *path); /* Their resources. */
void sim_fleet_save(sim_azure *cloud, const json_t *fleet);         /* All but its instances. */
void sim_fleet_remove(sim_azure *cloud, json_t *fleet);
json_t *sim_fleet_resource(const json_t *fleet);
json_t *sim_fleet_instances(const json_t *fleet);
bool sim_fleet_is_aks(const json_t *fleet);
bool sim_fleet_is_vm(const json_t *fleet);
const json_t *sim_profile_of(const json_t *resource); /* What its instances are made from. */
bool sim_fleet_is_flexible(const json_t *fleet);

/* Gives the resource a new ETag. */
void sim_fleet_touch(json_t *fleet);

/* Launches instances, or has the operation end the newest, until `count` will be left. */
void sim_fleet_resize(sim_azure *cloud, json_t *fleet, json_t *operation, gint64 count);
void sim_fleet_doom(sim_azure *cloud, const json_t *fleet, const json_t *operation,
                    json_t *instance);
void sim_fleet_set_state(sim_azure *cloud, const json_t *fleet, json_t *instance,
                         const char *state);
void sim_fleet_set_power(sim_azure *cloud, const json_t *fleet, json_t *instance,
                         const char *power);
void sim_fleet_end(sim_azure *cloud, json_t *fleet, const char *instance_id, bool by_request);
void sim_fleet_evict(sim_azure *cloud, json_t *fleet, json_t *instance);

/* scale_sets.c */
bool sim_require_set(sim_call *call);
bool sim_refuse_parameter(sim_call *call, const char *path);
bool sim_has_login(const json_t *os_profile);
/* Refuses the call if not. */
bool sim_has_valid_profile(sim_call *call, const json_t *profile, const char *size);
void sim_get_set(sim_call *call);
void sim_list_sets(sim_call *call);
void sim_write_set(sim_call *call);
void sim_delete_set(sim_call *call);
void sim_write_autoscale_setting(sim_call *call); /* It is only kept and shown. */
void sim_list_autoscale_settings(sim_call *call);

/* instances.c */
void sim_list_instances(sim_call *call);
void sim_list_members(sim_call *call);
void sim_get_instance(sim_call *call);
void sim_get_instance_view(sim_call *call);
void sim_delete_instance(sim_call *call);
void sim_delete_instances(sim_call *call);
void sim_act_on_instance(sim_call *call);

/* virtual_machines.c */
bool sim_find_vm(sim_call *call); /* Whether the call is about one, which then is its fleet. */
void sim_create_vm(sim_call *call);
void sim_update_vm(sim_call *call);
void sim_delete_vm(sim_call *call);
void sim_write_extension(sim_call *call);
void sim_get_extension(sim_call *call);
void sim_finish_extensions(json_t *fleet, bool fails);

/* parts.c. In these requests, `member` is the type of the resource. */
json_t *sim_part_find(const sim_azure *cloud, const char *id);
void sim_get_part(sim_call *call);
void sim_write_part(sim_call *call);
void sim_delete_part(sim_call *call);
bool sim_parts_are_free(sim_call *call, const json_t *vm); /* Refuses the call if not. */
void sim_parts_attach(sim_call *call, json_t *vm);
void sim_parts_attach_disks(sim_call *call, json_t *vm);
void sim_parts_detach(sim_azure *cloud, const json_t *vm);

/* agent_pool_drain.c */

typedef enum {
    SIM_DRAINED,
    SIM_DRAINING,
    SIM_DRAIN_FAILED
} sim_drain_state;

/* One try at draining the nodes that an AKS operation removes. Each goes once it is empty. The
 * operation's "draining" is how long the tries have taken. */
sim_drain_state sim_drain_pool(sim_azure *cloud, json_t *fleet, const json_t *operation);

/* agent_pools.c */
void sim_get_aks_cluster(sim_call *call);
void sim_write_aks_cluster(sim_call *call);
void sim_list_aks_credentials(sim_call *call);
bool sim_aks_authenticates(void *cloud, const char *token);
void sim_abort_pool(sim_call *call);
void sim_get_pool(sim_call *call);
void sim_list_pools(sim_call *call);
void sim_list_pool_machines(sim_call *call);
void sim_get_upgrade_profile(sim_call *call);
void sim_write_pool(sim_call *call);
void sim_upgrade_pool_image(sim_call *call);
void sim_delete_pool(sim_call *call);

/* references.c */
void sim_get_image(sim_call *call);
void sim_get_subnet(sim_call *call);
void sim_list_permissions(sim_call *call);

/* Refuses the call unless what `resource` names exists, and has room for `count` instances. */
bool sim_references_allow(sim_call *call, const json_t *resource, gint64 count);

/* roles.c */
void sim_assign_role(sim_call *call);
void sim_remove_role(sim_call *call);
void sim_list_roles(sim_call *call);

/* catalogue.c */
bool sim_boots_generation_1(const char *size);
/* Refuses the call if not. */
bool sim_quota_allows(sim_call *call, const char *size, gint64 count);
void sim_list_usages(sim_call *call);
void sim_list_sizes(sim_call *call);
void sim_list_image_versions(sim_call *call);
void sim_get_identity(sim_call *call);
void sim_get_subscription(sim_call *call);
const char *sim_tenant(sim_call *call);
void sim_log_in(sim_call *call);

/* A UUID that is the same for the same text. */
const char *sim_uuid(arena *memory, const char *text);

static inline const char *sim_lower(arena *memory, const char *text)
{
    return arena_text(memory, g_ascii_strdown(text, -1));
}
