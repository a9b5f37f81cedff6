/* AzureMachinePool: a virtual machine scale set. */
#pragma once
#include "api/meta.h"
#include "providers/azure/api/kinds.h"

/* The settings of a disk that the spec and Azure spell alike. */
typedef struct {
    optional_int size_gb;
    const char *type, *encryption_set;
    const char *guest_encryption, *guest_encryption_set;   /* Of a confidential machine. */
    const char *os_type, *ephemeral, *ephemeral_placement; /* Of the OS disk. */
    optional_int lun;
} azure_storage;

typedef struct {
    azure_storage storage;
    const char *caching, *name_suffix;
} azure_disk;

typedef struct {
    const char *subnet;
    int addresses;
    json_t *accelerated; /* NULL: on if the VM size supports it. */
} azure_interface;

typedef struct {
    const char *name, *publisher, *version;
    json_t *settings, *protected_settings;
} azure_extension;

/* Any of the four ways to name an image. */
typedef struct {
    const char *id;
    const char *gallery, *name, *subscription,
        *group; /* A community gallery has no subscription and no group. */
    const char *publisher, *offer, *sku;
    const char *version;
    bool has_plan; /* The three marketplace names are also its purchase plan. */
} azure_image;

extern const record_type azure_storage_record, azure_disk_record;
extern const record_type azure_interface_record, azure_extension_record;

azure_image azure_image_read(const json_t *image);

/* A new tree, for a marketplace or community image. */
json_t *azure_image_tree(const azure_image *image);

typedef struct {
    const char *size;
    json_t *image;
    azure_disk os_disk;
    json_t *data_disks, *interfaces, *extensions;
    azure_interface only_interface; /* From the fields that preceded networkInterfaces. */
    const char *ssh_key;            /* In base64. */
    optional_int termination_notice_minutes;
    json_t *spot, *max_price;
    const char *eviction_policy;
    const char *boot_diagnostics, *diagnostics_uri;
    json_t *disable_bootstrap_extension;
    json_t *encryption_at_host, *secure_boot, *vtpm, *ultra_ssd;
    const char *security_type;
} azure_template;

typedef struct {
    object_meta meta;
    const char *location;
    azure_template template;
    const char *orchestration;
    optional_int fault_domains;
    json_t *zone_balance;
    json_t *tags;
    const char *identity;
    json_t *user_identities;
    const char *role_name, *old_role_name, *role_definition, *role_scope;
    json_t *max_surge, *max_unavailable;
    const char *delete_policy;
    const char *provider_id;
    json_t *provider_ids;

    json_t *ready; /* A tree, so that false is written too. */
    int replicas;
    optional_int last_reconciled_replicas;
    const char *state, *version, *machine_kind;
    json_t *image;
    json_t *instances; /* Of azure_pool_instance. */
    const char *failure_reason, *failure_message;
} azure_machine_pool;

/* An entry of status.instances. */
typedef struct {
    const char *id, *name, *provider_id, *state, *version;
    json_t *latest_model; /* A tree, so that false is written too. */
} azure_pool_instance;

extern const record_type azure_pool_instance_record;

bool azure_pool_is_windows(const azure_machine_pool *pool);
bool azure_pool_is_flexible(const azure_machine_pool *pool);

/* The name of its scale set. Windows allows only short host names, which start with this one. */
const char *azure_pool_set_name(arena *memory, const azure_machine_pool *pool);

/* The ARM IDs of its user-assigned identities, as an array. */
json_t *azure_pool_identities(arena *memory, const azure_machine_pool *pool);

/* The authorized_keys line in `encoded`, or NULL if it holds none. For g_free. */
char *azure_decode_ssh_key(const char *encoded);

/* A new JSON number, or NULL if `quantity` is not one. A price is above 0, or is -1. */
json_t *azure_decimal(const json_t *quantity);
json_t *azure_price(const json_t *quantity);

/* What AzureMachinePoolMachines read of their pool, without decoding it. */
typedef struct {
    const char *placement, *account, *model;
    bool paused;
    int drain_seconds; /* 0 for no limit. */
} azure_pool_indexed_fields;
