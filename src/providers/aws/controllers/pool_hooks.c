/* The lifecycle hooks of a pool's group: drover's own, and those of the spec. */
#include "providers/aws/controllers/pool.h"

/* The hook lets go soon after its last heartbeat, so that a group works without drover. */
const aws_hook drain_hook = {.name = AWS_DRAIN_HOOK,
                             .transition = AWS_TERMINATING,
                             .default_result = "CONTINUE",
                             .timeout = 300};

/* With this hook, drover 0.1.0 made an instance refresh wait for each new Node. */
static const aws_hook ready_hook = {.name = AWS_READY_HOOK,
                                    .transition = AWS_LAUNCHING,
                                    .default_result = "CONTINUE",
                                    .timeout = 3600};

aws_hook *asg_wanted_hooks(const asg_scope *asg, size_t *count)
{
    aws_hook *hooks =
        arena_array(ctx_arena(asg->ctx), aws_hook, json_array_size(asg->obj->hooks) + 2);
    *count = 0;
    hooks[(*count)++] = drain_hook;
    tree_each(entry, asg->obj->hooks)
        hooks[(*count)++] = aws_hook_of(entry);
    return hooks;
}

/* Serves the hook until its refresh has ended. Returns whether the hook is still needed, as
 * removing it abandons the launches that wait on it. */
static bool serve_ready_hook(const asg_scope *asg)
{
    bool is_needed = asg->is_refreshing || asg->group->active < asg->group->settings.desired;
    pool_each_member(each, asg->pool) {
        const asg_member *instance = each->instance;
        is_needed |= instance->state < MEMBER_IN_SERVICE;
        if (instance->state != MEMBER_HELD_AT_START)
            continue;
        if (indexed_fields_of(each)->ready || !asg->is_refreshing)
            asg_release(&asg->scope.aws, asg->group, &ready_hook, instance);
        else
            asg_hold(&asg->scope.aws, asg->group, &ready_hook, instance->id);
    }
    return is_needed;
}

json_t *asg_managed_hooks(const asg_scope *asg, json_t *present)
{
    arena *memory = ctx_arena(asg->ctx);
    const json_t *applied = state_annotation_read(memory, &asg->obj->meta, ANNOTATION_AWS_HOOKS);
    if (!is_imported(&asg->obj->meta))
        return present;
    json_t *managed = arena_tree(memory, json_array());
    tree_each(each, present) {
        const char *name = json_string_value(each);
        if (aws_hook_is_drovers(name) || json_object_get(applied, name) != NULL ||
            tree_find(asg->obj->hooks, "name", name) != NULL)
            json_array_append(managed, each);
    }
    return managed;
}

/* Each name is recorded before its hook is made, and until that has gone. */
static void record_hooks(const asg_scope *asg, const json_t *managed)
{
    json_auto_t *applied = json_object();
    tree_each(entry, asg->obj->hooks)
        json_object_set_new(applied, aws_hook_of(entry).name, json_true());
    tree_each(name, managed) {
        if (!aws_hook_is_drovers(json_string_value(name)))
            json_object_set_new(applied, json_string_value(name), json_true());
    }
    state_annotation_write(&asg->obj->meta, ANNOTATION_AWS_HOOKS,
                           json_object_size(applied) > 0 ? applied : NULL);
    ctx_checkpoint(asg->ctx);
}

reconcile_result asg_ensure_hooks(const asg_scope *asg)
{
    json_t *names = NULL;
    reconcile_result state = asg_list_hooks(&asg->scope.aws, asg->group, &names);
    if (!is_settled(state))
        return state;
    size_t count = 0;
    aws_hook *hooks = asg_wanted_hooks(asg, &count);
    if (!tree_contains(names, AWS_READY_HOOK))
        meta_set_annotation(&asg->obj->meta, ANNOTATION_AWS_REFRESH, NULL);
    else if (serve_ready_hook(asg))
        hooks[count++] = ready_hook;
    const json_t *managed = asg_managed_hooks(asg, names);
    if (is_imported(&asg->obj->meta))
        record_hooks(asg, managed);
    return asg_keep_hooks(&asg->scope.aws, asg->group, hooks, count, managed);
}
