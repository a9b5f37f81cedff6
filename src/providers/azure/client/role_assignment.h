/* The role assignments of a system-assigned identity. */
#pragma once
#include "providers/azure/client/work.h"

typedef struct {
    const char *name, *definition, *principal, *scope;
    bool confirmed; /* Azure has accepted it. */
} role_assignment;

extern const record_type role_assignment_record;

/* Fills in what is NULL: the role Contributor, the scope of the target's resource group, and a name
 * that follows from the rest. */
role_assignment role_assignment_complete(arena *memory, const azure_target *target,
                                         role_assignment given);

/* Whether Azure takes the two for the same role, principal and scope, whatever their names. */
bool role_assignments_match(const role_assignment *a, const role_assignment *b);

azure_write role_assignment_create(arena *memory, const role_assignment *assignment);
azure_write role_assignment_delete(arena *memory, const role_assignment *assignment);

/* All that the principal has in the target's subscription, as an array of role_assignment records.
 * It is empty if drover's role may not read them. */
json_t *role_assignments_of(reconcile_context *ctx, const azure_target *target,
                            const char *principal);
