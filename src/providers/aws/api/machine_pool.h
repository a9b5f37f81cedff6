/* AWSMachinePool: an Auto Scaling group and its launch template. */
#pragma once
#include "api/core/machine_pool.h"
#include "providers/aws/api/instance.h"

typedef struct {
    json_t *given;
    const char *on_demand_strategy, *spot_strategy;
    optional_int on_demand_base, on_demand_percentage;
} aws_distribution;

typedef struct {
    bool disabled;
    const char *strategy;
    optional_int warmup, min_healthy, max_healthy;
} aws_refresh_preferences;

typedef struct {
    object_meta meta;
    const char *provider_id;
    json_t *provider_ids;

    int min_size, max_size;
    json_t *subnets; /* Of aws_reference. */
    json_t *zones;
    const char *subnet_type;
    json_t *tags;
    bool rebalance;
    const char *cooldown, *warmup;
    json_t *mixed_policy;
    aws_distribution distribution;
    json_t *hooks; /* Of aws_hook. */
    json_t *ignition;
    aws_refresh_preferences refresh;

    const char *template_name;
    aws_instance_spec instance;
    bool enclave;

    bool ready;
    int replicas;
    json_t *instances; /* Of aws_pool_instance. */
    const char *template_id, *template_version;
    const char *group_status;
    const char *machine_kind;
    const char *failure_reason, *failure_message;
} aws_machine_pool;

extern const kind_rules aws_machine_pool_rules;

/* How many more, and how many fewer, than `size` instances refreshPreferences allow. */
int aws_pool_surge(const aws_machine_pool *pool, int size);
int aws_pool_unavailable(const aws_machine_pool *pool, int size);

/* The longest timeout of its hooks for AWS_LAUNCHING or AWS_TERMINATING. */
GTimeSpan aws_pool_hook_time(const aws_machine_pool *pool, const char *transition);

/* New arrays of strings: instance types in order of preference, and AWS's names of processes. */
json_t *aws_pool_instance_types(const aws_machine_pool *pool);
json_t *aws_pool_suspended_processes(const aws_machine_pool *pool);

/* A new tree for spec.suspendProcesses.processes, from AWS's names; NULL if it would be empty. */
json_t *aws_pool_process_fields(const json_t *suspended);

/* A cool-down or a warm-up; absent or zero means 300. */
int aws_pool_seconds(const char *duration);

/* A new entry of status.instances. `version` may be NULL. */
json_t *aws_pool_instance(const char *id, const char *version);

#define AWS_LAUNCHING "autoscaling:EC2_INSTANCE_LAUNCHING"
#define AWS_TERMINATING "autoscaling:EC2_INSTANCE_TERMINATING"

typedef struct {
    const char *name, *transition, *default_result;
    int timeout; /* Seconds. */
    const char *target, *role, *metadata;
} aws_hook;

bool aws_hook_is_drovers(const char *name);

/* With its defaults filled in. */
aws_hook aws_hook_of(const json_t *entry);

/* Rules that both kinds of pool have. */
void aws_check_hooks(const review *r, const json_t *hooks);
void aws_check_template_name(const review *r, const char *path);

/* `path` is of the object that has minSize and maxSize. */
void aws_check_replicas(const review *r, const machine_pool *pool, const char *path, int least,
                        int most);

/* Calls `check` for each object of `kind` that a MachinePool refers to. */
void aws_survey_pools(const review *group, size_t count, const api_kind *kind,
                      void (*check)(const review *r, const machine_pool *pool));
