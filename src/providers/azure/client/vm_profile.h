/* What the body of a virtual machine shares with that of a scale set. A pool is rolled when the
 * digest of its body changes, so these results must stay the same from one release to the next. */
#pragma once
#include "providers/azure/api/vm_template.h"
#include "providers/azure/client/catalogue.h"
#include "providers/azure/client/reply.h"
#include "providers/azure/client/target.h"

#define ULTRA_SSD "properties.additionalCapabilities.ultraSSDEnabled"

/* The version of the Network API with which Compute makes a virtual machine's interfaces. */
#define INTERFACE_API "2020-11-01"

typedef struct {
    const azure_template *template;
    const char *template_path; /* Where that is in the object, for messages. */
    const azure_vm_identity *identity;
    const azure_target *target;
    const char *location;
    azure_network network;
    azure_image image;
    json_t *zones;
    bool size_is_accelerated; /* The default for interfaces that set no acceleratedNetworking. */
} vm_profile;

/* A body with the location, zones, plan and identity, and with the disks, login and interfaces at
 * `profile_path`. Fails, naming the field, if an interface has no subnet. */
json_t *vm_profile_body(arena *memory, const vm_profile *desired, const char *profile_path,
                        GError **error);

/* An ephemeral OS disk must have ReadOnly caching, which is not the default of the spec. */
void vm_correct_caching(json_t *os_disk);

/* The bodies of its extensions, as an array. */
json_t *vm_extensions(arena *memory, const azure_template *template, const azure_target *target);

json_t *vm_image_reference(arena *memory, const azure_image *image);

/* Fails, naming the field, if the VM size lacks something that `desired` needs. */
bool vm_profile_fits_size(const vm_profile *desired, const azure_size *size, GError **error);

/* Fills those members of `template` that are copied into a profile unchanged. */
void vm_profile_read(const json_t *profile, azure_template *template);
