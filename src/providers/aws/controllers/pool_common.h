/* What the two kinds of pool share, as each has an Auto Scaling group and a launch template. */
#pragma once
#include "controllers/pool/driver.h"
#include "providers/aws/client/launch_template.h"
#include "providers/aws/client/lifecycle_hook.h"
#include "providers/aws/controllers/scope.h"

/* pool.c */

/* The group's instances, without their objects. */
pool_group aws_pool_group_of(reconcile_context *ctx, const asg_group *group);

/* adoption_check_nodes for the group, which may be NULL. */
reconcile_result aws_pool_check_nodes(const pool_scope *self, const asg_group *group,
                                      const char *resource);

/* Other controllers take a failure reason as final, so it is only for what the user must change. */
bool aws_is_final_refusal(reconcile_result state);

/* pool_capacity.c. `group` is NULL before it exists. */

/* A read that lags shows the capacity from before a growth, and a small growth from there could cut
 * the real capacity. So each growth is recorded before it is requested. */
void aws_record_growth(const aws_scope *scope, const asg_group *group, int capacity);

/* The capacity of a growth that reads may not show yet, or 0. */
int aws_growth_under_way(const aws_scope *scope, const asg_group *group);

/* Corrects the pool's size to its bounds. */
reconcile_result aws_bound_size(pool_scope *pool, int least, int most);

/* Not settled, with AWS's reason, if the group lacks instances and its last launch failed. */
reconcile_result aws_check_launches(const aws_scope *scope, const asg_group *group);

/* pool_template.c */

/* Sets the tags of a `content` that has its spec, and its user data unless `bootstrap` is NULL. */
reconcile_result aws_fill_template(const aws_scope *scope, const json_t *own_tags,
                                   const machine_spec *bootstrap, template_content *content);

/* Deletes the template if it is the object's. One that Cluster API's provider made counts if it has
 * the `recorded_id`, or if it `was_used`. */
reconcile_result aws_remove_template(const aws_scope *scope, const char *name,
                                     const char *recorded_id, bool was_used);

/* pool_release.c */

/* Settled once the template, if it was the object's, has none of drover's tags. */
reconcile_result aws_untag_template(const aws_scope *scope, const char *name);

/* pool_tags.c */

/* Records each key before it is set anywhere, so that a later edit can still remove it. Returns all
 * the tags that may have been set. */
json_t *aws_begin_tagging(const aws_scope *scope, const json_t *own_tags, bool has_instances);

/* Settled once the group's instances and their volumes have been retagged, if they needed it. */
reconcile_result aws_retag_instances(const aws_scope *scope, const pool_scope *pool,
                                     const char *group, const json_t *wanted,
                                     const json_t *applied);

/* For when every resource shows its tags. */
void aws_end_tagging(const aws_scope *scope, const json_t *own_tags);

/* pool_drift.c, in a plan only */

/* Reports each leaf that differs, with its path added to the drift's name. */
void aws_observe_trees(reconcile_context *ctx, drift kind, const json_t *in_cloud,
                       const json_t *in_files);
void aws_observe_tags(const aws_scope *scope, const json_t *own_tags, const json_t *in_cloud);
void aws_observe_template(reconcile_context *ctx, const version_range *launched,
                          const template_content *content);
