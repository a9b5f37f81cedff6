/* Changes the tags of a pool's template, group and instances in place. */
#include "providers/aws/client/ec2.h"
#include "providers/aws/controllers/pool.h"

enum {
    MOST_RETAGGED = 900 /* A call takes 1,000 resources, and an instance has several. */
};

/* One call for the instances that need the same changes as the first. Later reconciles do the rest.
 */
static reconcile_result retag_instances(const asg_scope *asg, const json_t *applied)
{
    reconcile_context *ctx = asg->ctx;
    arena *memory = ctx_arena(ctx);
    const aws_access *aws = &asg->scope.aws;
    json_t *wanted = scope_extra_tags(&asg->scope, asg->obj->tags);
    json_object_update_missing_new(wanted, json_pack("{ss}", "Name", asg->obj->meta.name));
    wanted = instance_tags(ctx, &asg->obj->instance, wanted);
    applied = instance_tags(ctx, &asg->obj->instance, applied);

    instance_list running = {0};
    reconcile_result state = ec2_find_of_group(aws, asg->group->name, &running);
    json_t *ids = arena_tree(memory, json_array());
    tag_changes first = {0};
    pool_each_member(each, asg->pool) {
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
    return first_unsettled(
        ec2_retag(aws, ids, aws_watch_key(aws, "members", asg->group->name), first), state);
}

reconcile_result asg_ensure_tags(const asg_scope *asg)
{
    const aws_access *aws = &asg->scope.aws;
    arena *memory = ctx_arena(asg->ctx);
    object_meta *meta = &asg->obj->meta;
    json_t *wanted = scope_tags(&asg->scope, asg->obj->tags, meta->name);
    json_t *extra = scope_extra_tags(&asg->scope, asg->obj->tags);
    json_t *applied =
        tags_merged(memory, state_annotation_read(memory, meta, ANNOTATION_AWS_TAGS), NULL);

    /* Each key is recorded before it is set anywhere, so that a later edit can still remove it. */
    if (!tree_equal(applied, extra) && asg->group != NULL)
        meta_set_annotation(meta, ANNOTATION_AWS_RETAGGING, "true");
    applied = tags_merged(memory, applied, extra);
    state_annotation_write(meta, ANNOTATION_AWS_TAGS, applied);
    ctx_checkpoint(asg->ctx);

    const launch_template *template = asg->template;
    tag_changes of_template = tags_compare(memory, template->tags, wanted, applied), of_group = {0};
    reconcile_result state = ec2_retag(aws, arena_tree(memory, json_pack("[s]", template->id)),
                                       aws_watch_key(aws, "template", template->name), of_template);
    if (tags_differ(of_template))
        template_watch(aws, template->name);
    if (asg->group != NULL) {
        of_group = tags_compare(memory, asg->group->tags, wanted, applied);
        state = first_unsettled(state, asg_retag(aws, asg->group, of_group));
    }
    if (asg->group != NULL && meta_annotation(meta, ANNOTATION_AWS_RETAGGING) != NULL)
        state = first_unsettled(state, retag_instances(asg, applied));

    /* Until the group has the latest version, it launches instances with the former tags. */
    bool is_pinned = asg->group == NULL || g_strcmp0(asg->group->settings.template_version,
                                                     asg->wanted.template_version) == 0;
    if (is_settled(state) && is_pinned && !tags_differ(of_template) && !tags_differ(of_group)) {
        state_annotation_write(meta, ANNOTATION_AWS_TAGS, extra);
        meta_set_annotation(meta, ANNOTATION_AWS_RETAGGING, NULL);
    }
    return state;
}
