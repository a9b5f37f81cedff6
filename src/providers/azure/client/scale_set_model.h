/* What an AzureMachinePool asks each instance to be made from, in Azure's terms. */
#pragma once
#include "providers/azure/api/machine_pool.h"
#include "providers/azure/client/scale_set.h"
#include "providers/azure/client/vm_profile.h"

/* Paths in the body of a scale set. */
#define IMAGE PROFILE ".storageProfile.imageReference"
#define DATA_DISKS PROFILE ".storageProfile.dataDisks"
#define INTERFACES PROFILE ".networkProfile.networkInterfaceConfigurations"
#define EXTENSIONS PROFILE ".extensionProfile.extensions"

/* `address` is one of an interface's ADDRESSES. */
static inline bool azure_is_ipv6(const json_t *address)
{
    return tree_is(address, "properties.privateIPAddressVersion", "IPv6");
}

/* The scale set's body, without capacity, tags and custom data. A pool is rolled when the digest
 * of this changes, so the result must stay the same from one release to the next. Fails, naming the
 * field, if an interface has no subnet. */
json_t *scale_set_model(arena *memory, const azure_machine_pool *pool, const vm_profile *desired,
                        GError **error);

/* Calls azure_add_change for each of the image, the size and the zones that differs, which
 * is all that upstream compares. */
void scale_set_compare(const scale_set *set, const json_t *model, json_t *changes);

/* Whether the set has a zone that the model lacks. Azure can only add zones. */
bool scale_set_loses_zone(const scale_set *set, const json_t *model);
