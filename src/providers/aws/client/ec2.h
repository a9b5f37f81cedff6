/* EC2 instances, as a reconciler reads and changes them. */
#pragma once
#include "cloud/tags.h"
#include "providers/aws/api/machine.h"
#include "providers/aws/client/launch_data.h"
#include "providers/aws/client/request.h"

typedef struct {
    const char *id, *zone, *subnet, *type, *image_id;
    instant launched;
    const char *state, *state_reason;
    bool is_spot;
    json_t *tags;
    json_t *addresses; /* Of aws_address. */

    json_t *parts; /* The IDs of itself, its volumes and its first interface. */
    const char *interface_id;
    json_t *security_groups; /* An object whose keys are the IDs. */
    bool dns_a_record, dns_aaaa_record;
} ec2_instance;

typedef struct {
    ec2_instance *items; /* By ID. */
    size_t count;
} instance_list;

bool ec2_has_ended(const ec2_instance *instance);
bool ec2_has_dns_records(const ec2_instance *instance, const aws_instance_spec *spec);
const char *ec2_provider_id(reconcile_context *ctx, const char *zone, const char *instance_id);

/* Each is settled once its result is set; `*found` to NULL if there is none. */
reconcile_result ec2_find(const aws_access *aws, const char *id, aws_poll poll,
                          const ec2_instance **found);

/* Has the instance read every few seconds for as long as each reconcile calls this. */
void ec2_watch(const aws_access *aws, const char *id);

/* The live instances with that value of AWS_TAG_MACHINE. */
reconcile_result ec2_find_of_machine(const aws_access *aws, const char *machine_tag,
                                     instance_list *found);

/* The live instances with any tag, whose value may end in "*". They have only ID, zone, type,
 * image and tags. */
reconcile_result ec2_find_tagged(const aws_access *aws, const char *key, const char *value,
                                 aws_poll poll, instance_list *found);

/* An Auto Scaling group's live instances, read every few seconds under the watch key "members". */
reconcile_result ec2_find_of_group(const aws_access *aws, const char *group, instance_list *found);

/* NULL if the list lacks it. */
const ec2_instance *ec2_pick(instance_list list, const char *id);

typedef struct {
    const aws_machine *machine;
    launch_facts facts;
    const char *subnet_id;
    bool wants_ipv6;
    json_t *tags;
    const char *user_data;
    size_t user_data_length;
    const char *token; /* Launches with one token yield one instance. */
} ec2_launch;

/* New parameters for RunInstances. */
json_t *ec2_launch_params(const ec2_launch *launch);

/* Settled once `*launched` is set. Sets `is_spent` if AWS refused the token as used, so long ago
 * that reads would show an instance that it had launched. */
reconcile_result ec2_run(const aws_access *aws, const ec2_launch *launch,
                         const ec2_instance **launched, bool *is_spent);

/* These return the state of their change, which is settled also when there is none to make. */

/* Needs the permit of that instance. */
reconcile_result ec2_terminate(const aws_access *aws, const char *provider_id);

reconcile_result ec2_set_security_groups(const aws_access *aws, const ec2_instance *instance,
                                         const json_t *groups);
reconcile_result ec2_set_dns_records(const aws_access *aws, const ec2_instance *instance,
                                     const aws_instance_spec *spec);

/* For any EC2 resources. `watch_key` names the reads that show them. */
reconcile_result ec2_retag(const aws_access *aws, json_t *ids, const char *watch_key,
                           tag_changes changes);
