/* Takes drover's tags and hooks off a pool's group and launch template, which both stay. */
#include "providers/aws/client/ec2.h"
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

static reconcile_result untag_template(const asg_scope *asg)
{
    const aws_access *aws = &asg->scope.aws;
    const launch_template *template = NULL;
    reconcile_result state = template_find(aws, asg_template_name(asg), &template);
    if (template == NULL ||
        scope_claim(&asg->scope, template->tags, asg->obj->meta.name) != CLAIM_OURS)
        return state;
    template_watch(aws, template->name);
    return first_unsettled(
        ec2_retag(aws, arena_tree(ctx_arena(asg->ctx), json_pack("[s]", template->id)),
                  aws_watch_key(aws, "template", template->name),
                  scope_untagging(&asg->scope, template->tags)),
        aws_under_way(asg->ctx, "DeleteTags"));
}

/* The group's tags go last, as they say that the rest is drover's to undo. */
reconcile_result asg_release_group(pool_scope *self)
{
    asg_scope *asg = self->cloud;
    reconcile_result state = asg_open(self);
    if (is_settled(state))
        state = untag_template(asg);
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
