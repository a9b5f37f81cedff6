/* Instances that carry drover's tags but have no object, as after restoring an old state. */
#pragma once
#include "providers/aws/client/ec2.h"
#include "providers/aws/controllers/scope.h"

/* Finds the strays of any store, by their deployment, set or lone Machine, or by "*" for the whole
 * cluster. */
reconcile_result strays_find(const aws_scope *scope, const char *owner, aws_poll poll,
                             instance_list *found);

/* Finds the instances that Cluster API's own provider launched for a deployment, and that have no
 * object. */
reconcile_result strays_find_upstream(const aws_scope *scope, const char *deployment,
                                      instance_list *found);

/* adoption_check_nodes, for all instances of the group that `stray` is of, adopted or not. */
reconcile_result strays_check_nodes(const aws_scope *scope, const char *cluster_name,
                                    const char *group, const ec2_instance *stray);

/* A sentence that counts them and names the first few. */
const char *strays_describe(const aws_scope *scope, instance_list strays);

/* Settled once this store has no strays. The strays of a `deployment` are drained and ended. With
 * NULL, those of the whole cluster are only waited for. */
reconcile_result strays_remove(reconcile_context *ctx, cluster_view cluster,
                               const char *deployment);
