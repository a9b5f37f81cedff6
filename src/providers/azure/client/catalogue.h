/* Looking up what virtual machines are made from: sizes, images and identities. */
#pragma once

#include "providers/azure/client/target.h"

typedef struct {
    int cpus, gpus, memory_mib;
    bool accelerated_networking, ephemeral_disk, host_encryption, ultra_disk, is_arm;
    bool needs_generation_2; /* Of Hyper-V, in its image. */
    json_t *zones, *ultra_disk_zones;
    const char *family;       /* As its quota is named. */
    bool is_restricted;       /* The subscription may not use it in this region. */
    json_t *restricted_zones; /* Those of `zones` that the subscription may not use. */
} azure_size;

extern const record_type azure_size_record;

/* Adds one item of a list of SKUs to `all`, if it is a VM size. Always true. */
bool azure_add_size(json_t *all, const json_t *item);

/* False if the region does not list the size, the role may not ask, or an `optional` read fails. */
bool azure_find_size(reconcile_context *ctx, const azure_target *target, const char *location,
                     const char *name, bool optional, azure_size *size);

/* The newest version of a marketplace image that starts with `prefix`, or NULL. */
const char *azure_find_image_version(reconcile_context *ctx, const azure_target *target,
                                     const char *location, const char *publisher, const char *offer,
                                     const char *sku, const char *prefix);

/* The client ID of a user-assigned identity, or NULL. */
const char *azure_find_client_id(reconcile_context *ctx, const azure_target *target,
                                 const char *identity_id);
