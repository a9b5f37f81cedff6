/* Changes the tags of a pool's template, group and instances in place. */
#include "providers/aws/client/ec2.h"
#include "providers/aws/controllers/pool.h"

enum {
    MOST_RETAGGED = 900 /* A call takes 1,000 resources, and an instance has several. */
};

json_t *aws_begin_tagging(const aws_scope *scope, const json_t *own_tags, bool has_instances)
{
    arena *memory = ctx_arena(scope->ctx);
    json_t *extra = scope_extra_tags(scope, own_tags);
    json_t *applied =
        tags_merged(memory, state_annotation_read(memory, scope->obj, ANNOTATION_AWS_TAGS), NULL);
    if (!tree_equal(applied, extra) && has_instances)
        meta_set_annotation(scope->obj, ANNOTATION_AWS_RETAGGING, "true");
    applied = tags_merged(memory, applied, extra);
    state_annotation_write(scope->obj, ANNOTATION_AWS_TAGS, applied);
    ctx_checkpoint(scope->ctx);
    return applied;
}

void aws_end_tagging(const aws_scope *scope, const json_t *own_tags)
{
    state_annotation_write(scope->obj, ANNOTATION_AWS_TAGS, scope_extra_tags(scope, own_tags));
    meta_set_annotation(scope->obj, ANNOTATION_AWS_RETAGGING, NULL);
}

/* Makes one call, for the instances that need the same changes as the first one. Later reconciles
 * do the rest. */
reconcile_result aws_retag_instances(const aws_scope *scope, const pool_scope *pool,
                                     const char *group, const json_t *wanted, const json_t *applied)
{
    reconcile_context *ctx = scope->ctx;
    arena *memory = ctx_arena(ctx);
    const aws_access *aws = &scope->aws;
    if (meta_annotation(scope->obj, ANNOTATION_AWS_RETAGGING) == NULL)
        return result_settled();

    instance_list running = {0};
    reconcile_result state = ec2_find_of_group(aws, group, &running);
    json_t *ids = arena_tree(memory, json_array());
    tag_changes first = {0};
    pool_each_member(each, pool) {
        const ec2_instance *instance = ec2_pick(running, each->id);
        if (each->state > INSTANCE_STANDBY || each->leaving)
            continue;
        tag_changes changes =
            tags_compare(memory, instance != NULL ? instance->tags : NULL, wanted, applied);
        if (tags_differ(changes))
            state = first_unsettled(state, aws_under_way(ctx, "tagging the group's instances"));
        if (instance == NULL || !tags_differ(changes))
            continue;
        first = json_array_size(ids) == 0 ? changes : first;
        if (tree_equal(first.set, changes.set) && tree_equal(first.remove, changes.remove) &&
            json_array_size(ids) < MOST_RETAGGED)
            json_array_extend(ids, instance->parts);
    }
    return first_unsettled(ec2_retag(aws, ids, aws_watch_key(aws, "members", group), first), state);
}

static reconcile_result retag_instances(const asg_scope *asg, const json_t *applied)
{
    json_t *wanted = scope_extra_tags(&asg->scope, asg->obj->tags);
    if (!is_imported(&asg->obj->meta))
        json_object_update_missing_new(wanted, json_pack("{ss}", "Name", asg->obj->meta.name));
    return aws_retag_instances(&asg->scope, asg->pool, asg->group->name,
                               instance_tags(asg->ctx, &asg->obj->instance, wanted),
                               instance_tags(asg->ctx, &asg->obj->instance, applied));
}

reconcile_result asg_ensure_tags(const asg_scope *asg)
{
    const aws_access *aws = &asg->scope.aws;
    arena *memory = ctx_arena(asg->ctx);
    json_t *wanted = scope_tags(&asg->scope, asg->obj->tags, asg->obj->meta.name);
    const json_t *applied = aws_begin_tagging(&asg->scope, asg->obj->tags, asg->group != NULL);

    const launch_template *template = asg->template;
    tag_changes of_template = {0}, of_group = {0};
    reconcile_result state = result_settled();
    if (template != NULL)
        of_template = tags_compare(memory, template->tags, wanted, applied);
    if (template != NULL && tags_differ(of_template)) {
        state = ec2_retag(aws, arena_tree(memory, json_pack("[s]", template->id)),
                          aws_watch_key(aws, "template", template->name), of_template);
        template_watch(aws, template->name);
    }
    if (asg->group != NULL) {
        of_group = tags_compare(memory, asg->group->tags, wanted, applied);
        state = first_unsettled(state, asg_retag(aws, asg->group, of_group, false));
        state = first_unsettled(state, retag_instances(asg, applied));
    }

    /* Until the group has the latest version, it launches instances with the former tags. */
    bool is_pinned = asg->group == NULL || g_strcmp0(asg->group->settings.template_version,
                                                     asg->wanted.template_version) == 0;
    if (is_settled(state) && is_pinned && !tags_differ(of_template) && !tags_differ(of_group))
        aws_end_tagging(&asg->scope, asg->obj->tags);
    return state;
}
