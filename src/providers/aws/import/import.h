/* `drover import aws` */
#pragma once
#include "cloud/import.h"
#include "providers/aws/client/request.h"

extern const importer aws_importer;

/* What the parts of the importer share. */
typedef struct {
    reconcile_context *ctx;
    arena *memory;
    aws_access aws;
    const import_request *request;
    imported_fleet *fleet;
} aws_import;

/* Sets `left_out` or `other_owner`, if a group's tags name who manages it. */
void aws_import_owner(const aws_import *self, imported_group *group, const json_t *tags);

/* groups.c: adds the cluster's Auto Scaling groups, but not those of its managed node groups. */
reconcile_result aws_import_groups(const aws_import *import);

/* nodegroups.c: adds the managed node groups of an EKS cluster. */
reconcile_result aws_import_nodegroups(const aws_import *import);

/* user_data.c: whether each line is one that is known to hold no secret. */
bool aws_user_data_is_harmless(GBytes *user_data);
