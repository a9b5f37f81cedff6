/* Takes drover's tags and hooks off a pool's group and launch template, which both stay. */
#include "providers/aws/controllers/pool.h"

static reconcile_result remove_hooks(const asg_scope *asg)
{
    json_t *names = NULL;
    reconcile_result state = asg_list_hooks(&asg->scope.aws, asg->group, &names);
    tree_each(each, names) {
        if (aws_hook_is_drovers(json_string_value(each)))
            state = first_unsettled(
                first_unsettled(
                    asg_delete_hook(&asg->scope.aws, asg->group, json_string_value(each)), state),
                aws_under_way(asg->ctx, "DeleteLifecycleHook"));
    }
    return state;
}

reconcile_result aws_untag_template(const aws_scope *scope, const char *name)
{
    const launch_template *template = NULL;
    reconcile_result state = template_find(&scope->aws, name, &template);
    if (template == NULL || scope_claim(scope, template->tags, scope->obj->name) != CLAIM_OURS)
        return state;
    return template_retag(&scope->aws, template, scope_untagging(scope, template->tags));
}

/* The group's tags go last, as they say that the rest is drover's to undo. */
reconcile_result asg_release_group(pool_scope *self)
{
    asg_scope *asg = self->cloud;
    reconcile_result state = asg_open(self);
    if (is_settled(state))
        state = aws_untag_template(&asg->scope, asg_template_name(asg));
    if (!is_settled(state) || asg->group == NULL ||
        scope_claim(&asg->scope, asg->group->tags, self->obj->name) != CLAIM_OURS)
        return state;
    state = first_unsettled(asg_undo_placement(asg), remove_hooks(asg));
    if (!is_settled(state))
        return state;
    return first_unsettled(asg_retag(&asg->scope.aws, asg->group,
                                     scope_untagging(&asg->scope, asg->group->tags), false),
                           aws_under_way(self->ctx, "DeleteTags"));
}
