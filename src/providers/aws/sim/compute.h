/* What EC2 and Auto Scaling need of each other. */
#pragma once
#include "providers/aws/sim/account.h"

const char *sim_zone_of(sim_call *call, const char *subnet);

/* The name of an image, which for one that was never looked up is its ID. */
const char *sim_image_name(sim_call *call, const char *id);

/* The ID of the image with that name, which is made up if need be. */
const char *sim_image_named(sim_call *call, const char *name);

const char *sim_image_architecture(sim_call *call, const char *id);
const char *sim_type_architecture(const char *type);
int sim_cpus_of(const char *type);

int sim_free_addresses(sim_call *call, const char *subnet);

/* Whether the quota and the subnet have room for `data`'s instance. Refuses the call if not. */
bool sim_has_room(sim_call *call, const json_t *data, const char *subnet);

/* Whether `data` is well-formed as RunInstances' parameters. Refuses the call if not. */
bool sim_check_launch(sim_call *call, const json_t *data);

/* Whether the image, type, key and profile that `data` names exist. Refuses the call if not. */
bool sim_check_references(sim_call *call, const json_t *data);

/* A new array of the secrets that the boot hook in `data` fetches, or NULL. Without them the
 * instance never joins. A template keeps them under "_fetches". */
json_t *sim_fetched_secrets(const json_t *data);

/* A new instance, borrowed; or NULL after a refusal. `owner` is what the world is told. */
json_t *sim_launch(sim_call *call, const json_t *data, const char *subnet, const char *owner);
void sim_terminate(sim_call *call, const char *instance_id, bool by_request);
bool sim_instance_step(sim_call *call, json_t *instance);

/* The template that `spec` names by LaunchTemplateId or LaunchTemplateName, or NULL. */
json_t *sim_template_find(sim_call *call, const json_t *spec);

/* A version by number, "$Latest" or "$Default" (also for NULL); or NULL. Its "_data" is in the form
 * of RunInstances' parameters. */
json_t *sim_template_version(const json_t *template, const char *version);

/* The group that the call names, or NULL after a refusal. */
json_t *sim_group_named(sim_call *call);
void sim_group_save(sim_call *call, json_t *group);

/* Its members are resources of this kind, so that a change to one does not rewrite them all. */
const char *sim_member_kind(sim_call *call, const json_t *group);

/* How a group names its launch template. */
json_t *sim_group_template(const json_t *group);
bool sim_group_step(sim_call *call, json_t *group);

/* EKS's managed node groups. */
extern const sim_action sim_nodegroup_actions[];
bool sim_nodegroup_step(sim_call *call, json_t *nodegroup);

static inline bool has_ended(const json_t *instance)
{
    return tree_is(instance, "instanceState.name", "shutting-down") ||
           tree_is(instance, "instanceState.name", "terminated");
}

static inline bool is_leaving(const json_t *member)
{
    return g_str_has_prefix(tree_string(member, "LifecycleState"), "Terminating");
}
