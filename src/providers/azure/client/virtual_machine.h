/* Reads and writes of a virtual machine that belongs to no pool. */
#pragma once
#include "providers/azure/api/machine.h"
#include "providers/azure/client/vm_profile.h"
#include "providers/azure/client/work.h"

typedef struct {
    json_t *resource; /* NULL if there is no such virtual machine. */
    azure_instance instance;
    const char *etag, *principal, *priority;
    json_t *tags;
} virtual_machine;

/* Reads it with its power state. False if the reconcile's reads are incomplete. */
bool virtual_machine_read(reconcile_context *ctx, const azure_target *target, GTimeSpan period,
                          virtual_machine *vm);

/* The virtual machines of the target's resource group, as azure_instance records by name, each with
 * its "tags". The list has no power states, and no write refreshes it. NULL if the role may not
 * read it. */
const json_t *virtual_machine_list(reconcile_context *ctx, const azure_target *target,
                                   bool closely);

/* The target of another virtual machine in the same resource group. */
azure_target virtual_machine_named(arena *memory, const azure_target *target, const char *name);

/* Its host name and the addresses of its interfaces, as in a Machine's status. */
json_t *virtual_machine_addresses(reconcile_context *ctx, const azure_target *target,
                                  const virtual_machine *vm);

typedef struct {
    const azure_machine_spec *spec;
    vm_profile profile;
    const char *custom_data;      /* In base64. */
    const char *availability_set; /* An ID, or NULL. */
    json_t *tags;
} virtual_machine_request;

/* The one write that creates the virtual machine with its disks, interfaces and public address.
 * Azure deletes those with it, so none is left behind, wherever drover or the creation stops. Fails
 * as vm_profile_body. */
bool virtual_machine_create(arena *memory, virtual_machine_request wanted, azure_write *write,
                            GError **error);

/* `tags` is the complete set. */
azure_write virtual_machine_retag(arena *memory, const azure_target *target,
                                  const virtual_machine *vm, json_t *tags);

/* Requires its permit. */
azure_write virtual_machine_delete(reconcile_context *ctx, const azure_target *target);

/* `extension` is from vm_extensions. */
bool virtual_machine_has_extension(const virtual_machine *vm, const json_t *extension);
azure_write virtual_machine_add_extension(arena *memory, const azure_target *target,
                                          const virtual_machine *vm, const json_t *extension);
