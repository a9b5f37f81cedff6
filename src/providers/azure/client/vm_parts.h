/* The resources that were made for a virtual machine, and that Azure does not delete with it: its
 * availability set, and the disks, interfaces and address of one that upstream made. A part is
 * named as "disks/NAME", and is in the virtual machine's resource group. */
#pragma once
#include "providers/azure/client/virtual_machine.h"

/* Each adds to the array `parts`, in the order of deletion. A disk counts only if its name starts
 * with the virtual machine's, so never that of a PersistentVolume. */
void vm_parts_add_attached(json_t *parts, const azure_target *target, const virtual_machine *vm);
void vm_parts_add_upstreams(json_t *parts, const azure_target *target,
                            const azure_machine_spec *spec);

/* For a virtual machine that is gone. Deletes one part at a time, and takes those out of `parts`
 * that are gone or that something else uses. Settled once there are none. */
reconcile_result vm_parts_remove(const azure_work *work, json_t *parts);

/* Adds the availability set of that deployment or MachineSet to `parts`, and returns its ID. */
const char *vm_parts_add_availability_set(arena *memory, json_t *parts, const azure_target *target,
                                          const char *group);

/* Settled once it exists. */
reconcile_result availability_set_ensure(const azure_work *work, const char *id,
                                         const char *location, json_t *tags);
