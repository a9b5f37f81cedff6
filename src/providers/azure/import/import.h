/* `drover import azure` */
#pragma once
#include "cloud/import.h"
#include "providers/azure/client/target.h"

extern const importer azure_importer;

/* What the parts of the importer share. */
typedef struct {
    reconcile_context *ctx;
    arena *memory;
    azure_placement at; /* All but the name of a set or a pool. */
    const import_request *request;
    imported_fleet *fleet;
} azure_import;

azure_target azure_import_target(const azure_import *self, const char *name);

/* Reads `type`, such as "Microsoft.Compute/virtualMachineScaleSets", below the resource group. NULL
 * if it does not exist. */
json_t *azure_import_read(const azure_import *self, azure_call call, const char *type,
                          const char *api_version);

/* Sets spec.additionalTags, and `left_out` or `other_owner` if the tags name who manages it. */
void azure_import_tags(const azure_import *self, imported_group *group, const json_t *tags);

/* Each of these also sets the fleet's kind and its spec. */
reconcile_result azure_import_agent_pools(const azure_import *self);
reconcile_result azure_import_scale_sets(const azure_import *self);
