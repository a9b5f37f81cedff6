#include "providers/aws/client/lifecycle_hook.h"

#include "engine/permit.h"

json_t *asg_hook_params(const aws_hook *hook)
{
    json_t *params = json_pack("{ss ss ss si}", "LifecycleHookName", hook->name,
                               "LifecycleTransition", hook->transition, "DefaultResult",
                               hook->default_result, "HeartbeatTimeout", hook->timeout);
    aws_put_text(params, "NotificationTargetARN", hook->target);
    aws_put_text(params, "RoleARN", hook->role);
    aws_put_text(params, "NotificationMetadata", hook->metadata);
    return params;
}

static bool has_setting(const json_t *actual, const char *name, const char *wanted)
{
    return g_str_equal(aws_text(actual, name), nonempty_or(wanted, ""));
}

static reconcile_result change_hook(const aws_access *aws, aws_change change)
{
    asg_query(aws, LIST_HOOKS, change.subject, "hooks", POLL_BUSY, NULL);
    return aws_make(aws, change);
}

reconcile_result asg_delete_hook(const aws_access *aws, const asg_group *group, const char *name)
{
    aws_change change = asg_change_of(aws, "DeleteLifecycleHook", group->name, "hooks",
                                      json_pack("{ss}", "LifecycleHookName", name));
    change.harmless = ERROR_INVALID;
    return change_hook(aws, change);
}

static reconcile_result keep_hook(const aws_access *aws, const asg_group *group,
                                  const aws_hook *hook, const json_t *actual)
{
    bool notifies_alike = has_setting(actual, "NotificationTargetARN", hook->target) &&
                          (hook->role == NULL || has_setting(actual, "RoleARN", hook->role)) &&
                          has_setting(actual, "NotificationMetadata", hook->metadata);

    /* A notification target that somebody has added to one of drover's hooks stays. */
    bool is_own = aws_hook_is_drovers(hook->name);
    if (has_setting(actual, "LifecycleTransition", hook->transition) &&
        has_setting(actual, "DefaultResult", hook->default_result) &&
        aws_number(actual, "HeartbeatTimeout") == hook->timeout && (is_own || notifies_alike))
        return result_settled();

    /* PutLifecycleHook keeps the settings that it does not mention, so a hook that loses one is
     * deleted and put anew. */
    bool loses = (hook->target == NULL && !has_setting(actual, "NotificationTargetARN", NULL)) ||
                 (hook->metadata == NULL && !has_setting(actual, "NotificationMetadata", NULL));
    if (loses && !is_own)
        return asg_delete_hook(aws, group, hook->name);
    return change_hook(
        aws, asg_change_of(aws, "PutLifecycleHook", group->name, "hooks", asg_hook_params(hook)));
}

reconcile_result asg_list_hooks(const aws_access *aws, const asg_group *group, json_t **names)
{
    json_t *hooks = NULL;
    reconcile_result state = asg_query(aws, LIST_HOOKS, group->name, "hooks", POLL_RARELY, &hooks);
    if (hooks != NULL)
        *names = aws_column(ctx_arena(aws->ctx), hooks, "LifecycleHookName");
    return state;
}

reconcile_result asg_keep_hooks(const aws_access *aws, const asg_group *group,
                                const aws_hook *hooks, size_t count, const json_t *removable)
{
    json_t *actual = NULL;
    reconcile_result state = asg_query(aws, LIST_HOOKS, group->name, "hooks", POLL_RARELY, &actual);
    if (actual == NULL)
        return state;

    json_auto_t *wanted = json_array();
    for (size_t i = 0; i < count; i++) {
        const json_t *found = tree_find(actual, "LifecycleHookName", hooks[i].name);
        state = first_unsettled(state, keep_hook(aws, group, &hooks[i], found));
        json_array_append_new(wanted, json_string(hooks[i].name));
    }
    tree_each(hook, actual) {
        const char *name = aws_text(hook, "LifecycleHookName");
        if (!tree_contains(wanted, name) && tree_contains(removable, name))
            state = first_unsettled(state, asg_delete_hook(aws, group, name));
    }
    return state;
}

/* An instance may wait on somebody else's hook alone; AWS then says there is no action. */
static aws_change action_on(const aws_access *aws, const char *action, const asg_group *group,
                            const aws_hook *hook, const char *instance_id)
{
    json_t *params =
        json_pack("{ssss}", "LifecycleHookName", hook->name, "InstanceId", instance_id);
    aws_change change = asg_change_of(aws, action, group->name, "group", params);
    change.subject = instance_id;
    change.harmless = ERROR_INVALID;
    change.hold = SECONDS(hook->timeout) / 3;
    return change;
}

reconcile_result asg_hold(const aws_access *aws, const asg_group *group, const aws_hook *hook,
                          const char *instance_id)
{
    aws_change change = action_on(aws, "RecordLifecycleActionHeartbeat", group, hook, instance_id);
    change.watch_keys[0] = NULL;
    return aws_make(aws, change);
}

reconcile_result asg_release(const aws_access *aws, const asg_group *group, const aws_hook *hook,
                             const asg_member *member)
{
    if (g_str_equal(hook->transition, AWS_TERMINATING))
        ctx_require_permit(aws->ctx, member->provider_id);
    aws_change change = action_on(aws, "CompleteLifecycleAction", group, hook, member->id);
    tree_set_string(change.params, "LifecycleActionResult", "CONTINUE");
    return aws_make(aws, change);
}
