/* What the parts of the AWSMachine reconciler share, for a machine that is not a pool's. */
#pragma once
#include "api/core/machine.h"
#include "providers/aws/client/ec2.h"
#include "providers/aws/controllers/scope.h"

typedef struct {
    reconcile_context *ctx;
    aws_machine *obj;
    const machine *owner; /* NULL only during deletion. */
    const char *cluster_name;
    aws_scope scope;
} aws_machine_scope;

/* The value of AWS_TAG_MACHINE on its instance. */
const char *machine_tag_of(reconcile_context *ctx, const aws_machine *obj);

/* The tags that its instance should have. */
json_t *machine_tags(const aws_machine_scope *self);
json_t *machine_tags_in(const aws_scope *scope, const aws_machine *obj, const char *group);

/* The instance that was launched for it, if any, found by its tags. */
reconcile_result machine_search(const aws_machine_scope *self, const ec2_instance **found);

/* Gives the machine an instance: one that was launched for it already, one to adopt, or a new one.
 * Settled once `instance` is set. */
reconcile_result machine_provide(const aws_machine_scope *self, const ec2_instance **instance);

/* Settled once none of the machine's bootstrap data waits in AWS. */
reconcile_result machine_discard_user_data(const aws_machine_scope *self);
