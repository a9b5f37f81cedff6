/* The role of a system-assigned identity. Azure keeps an assignment after its principal is gone, so
 * each is listed in an annotation until it has been removed. */
#pragma once
#include "providers/azure/api/vm_template.h"
#include "providers/azure/client/work.h"

/* Gives `principal` its role, and removes the assignments that are no longer needed: all of them,
 * if `principal` is NULL. */
reconcile_result azure_sync_roles(const azure_work *work, object_meta *obj,
                                  const azure_vm_identity *identity, const char *principal);
