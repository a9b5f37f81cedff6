/* What a virtual machine is made from, whether it stands alone or is in a scale set. */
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

extern const record_type azure_template_record;

bool azure_is_windows(const azure_template *template);
bool azure_wants_ultra_disk(const azure_template *template);

/* The managed identity, and the role of one that is SystemAssigned. */
typedef struct {
    const char *type;
    json_t *users;
    const char *role_name, *old_role_name, *role_definition, *role_scope;
} azure_vm_identity;

extern const record_type azure_vm_identity_record;

bool azure_has_identity(const azure_vm_identity *identity);

/* The ARM IDs of the user-assigned identities, as an array. */
json_t *azure_user_identities(arena *memory, const azure_vm_identity *identity);

/* The authorized_keys line in `encoded`, or NULL if it holds none. For g_free. */
char *azure_decode_ssh_key(const char *encoded);

/* A new JSON number, or NULL if `quantity` is not one. A price is above 0, or is -1. */
json_t *azure_decimal(const json_t *quantity);
json_t *azure_price(const json_t *quantity);

/* A new quantity for a price of Azure's, or NULL if that sets no limit. */
json_t *azure_price_text(const json_t *price);
