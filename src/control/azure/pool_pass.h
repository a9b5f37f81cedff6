/* One pass over an AzureMachinePool. Each step fills in what later ones read, and the pass ends
 * with the first that is not settled. */
#pragma once
#include "api/azure/pool_machine.h"
#include "cloud/azure/scale_set_model.h"
#include "control/azure/ownership.h"
#include "control/rollout/pacing.h"

/* The digest of the model that a set gives new instances. */
#define TAG_MODEL "drover-model"

typedef enum {
    MEMBER_FRESH,
    MEMBER_STALE,   /* To be replaced within the rollout's limits. */
    MEMBER_BROKEN,  /* Serves nothing, and goes at once. */
    MEMBER_LEAVING, /* Being drained or deleted. */
} standing;

/* An instance that Azure lists. */
typedef struct {
    azure_instance instance;
    const summary *object;  /* Once all are enrolled, NULL only if it is being deleted. */
    const summary *machine; /* NULL until the MachinePool has made it. */
    const char *provider_id;
    standing standing;
    bool available, node_ready, marked, has_model;
    int crowding; /* How many of its zone would go after it. */
    gint64 order; /* By the delete policy. */
} member;

typedef struct {
    pass *p;
    azure_machine_pool *own;
    pool_context context;
    const azure_cluster *cluster;
    azure_target target;
    scale_set set;
    azure_work work;

    scale_set_design design;
    json_t *model;
    const char *digest;     /* Of all that an instance should be made from. */
    const char *set_digest; /* Of what the set makes them from now. */

    rollout_policy policy;
    member *members;
    size_t member_count;
    group_census census;
    summary_list unlisted; /* Objects of instances that Azure does not list. */
    bool is_counted;
    bool is_idling; /* Waiting for the clock. */
    bool is_writing;
} pool_pass;

/* design.c */
verdict set_choose_model(pool_pass *s);

/* Lists what managing the set, which exists, would change beside its tags. */
verdict set_list_changes(pool_pass *s, json_t *changes);
verdict set_write_cloud_config(pool_pass *s);

/* The model as it is to be sent, which takes a look-up. Settled once `body` is filled. */
verdict set_model_for_writing(pool_pass *s, json_t **body);

/* members.c */

/* Sets `members` and `unlisted`, and wakes the objects that have news of their instance. */
verdict set_match_objects(pool_pass *s);

/* Gives each instance an object that says what it was made from, and lets go of those that are
 * gone. Publishes the provider IDs. */
verdict set_enrol_instances(pool_pass *s);
verdict set_take_census(pool_pass *s);

/* Deletes the Machines of up to `count` members of that standing, the least needed first. */
void set_retire_members(pool_pass *s, standing which, int count);

const char *set_object_name(const pool_pass *s, const char *instance_id);
summary_list set_objects(pass *p, const azure_machine_pool *own);
summary_list set_machines_with_model(pool_pass *s);

/* roles.c: gives the set's identity its role, and removes assignments that are no longer needed. */
verdict set_sync_roles(pool_pass *s);

/* rollout.c */
verdict set_steer(pool_pass *s);

static inline bool is_being_deleted(const member *each)
{
    return g_str_equal(each->instance.state, "Deleting");
}

/* The tag by which a cluster's resources are known. */
static inline const char *owned_tag(const pool_pass *s)
{
    return arena_printf(pass_arena(s->p), "sigs.k8s.io_cluster-api-provider-azure_cluster_%s",
                        s->target.at.cluster);
}
