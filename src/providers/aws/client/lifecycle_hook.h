/* The lifecycle hooks of an Auto Scaling group, and the instances that wait on them. */
#pragma once

#include "providers/aws/client/autoscaling.h"

/* New parameters that describe the hook. */
json_t *asg_hook_params(const aws_hook *hook);

reconcile_result asg_list_hooks(const aws_access *aws, const asg_group *group, json_t **names);

/* Puts each of `hooks` on the group, and deletes the others whose names are in `removable`. */
reconcile_result asg_keep_hooks(const aws_access *aws, const asg_group *group,
                                const aws_hook *hooks, size_t count, const json_t *removable);

reconcile_result asg_delete_hook(const aws_access *aws, const asg_group *group, const char *name);

/* Keeps an instance waiting on a hook; call it in every reconcile. */
reconcile_result asg_hold(const aws_access *aws, const asg_group *group, const aws_hook *hook,
                          const char *instance_id);

/* Completes the lifecycle action. At a termination hook, that needs the member's permit. */
reconcile_result asg_release(const aws_access *aws, const asg_group *group, const aws_hook *hook,
                             const asg_member *member);
