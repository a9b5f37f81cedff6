/* A pool's revisions, and the launch template that holds them. */
#include "base/digest.h"
#include "providers/aws/controllers/bootstrap_data.h"
#include "providers/aws/controllers/image.h"
#include "providers/aws/controllers/pool.h"
#include "providers/aws/controllers/resolved_references.h"

/* What look-ups found is stored with a revision, so that going back gives the same instances. */
static const record_field facts_fields[] = {
    FIELD(launch_facts, image_id, "image"),
    FIELD(launch_facts, root_device, "rootDevice"),
    FIELD(launch_facts, ssh_key, "sshKey"),
    FIELD(launch_facts, security_groups, "securityGroups"),
};
static const record_type facts_record = RECORD_TYPE(launch_facts, facts_fields);

const char *asg_template_name(const asg_scope *asg)
{
    const char *recorded = meta_annotation(&asg->obj->meta, ANNOTATION_AWS_TEMPLATE);
    if (is_imported(&asg->obj->meta))
        return nonempty_or(recorded,
                           nonempty_or(asg->obj->template_name, asg_own_template_name(asg)));
    return nonempty_or(
        asg->group != NULL ? asg->group->template_name : NULL,
        nonempty_or(recorded, nonempty_or(asg->obj->template_name, asg->obj->meta.name)));
}

static reconcile_result set_user_data(const aws_scope *scope, bootstrap_data data,
                                      template_content *content)
{
    reconcile_context *ctx = scope->ctx;
    if (data.length > LONGEST_USER_DATA)
        return result_failed(ctx, "InvalidConfiguration",
                             "Secret %s holds %zu bytes, and EC2 takes at most %d as user data",
                             data.secret_name, data.length, LONGEST_USER_DATA);
    content->user_data = data.bytes;
    content->user_data_length = data.length;
    json_object_update_new(
        content->instance_tags,
        json_pack("{so ss}",
                  instance_tag_key(ctx, content->spec, AWS_PROVIDER "/bootstrap-data-secret"),
                  json_sprintf("%s/%s", scope->obj->namespace, data.secret_name),
                  content->data_digest_tag, digest_of_bytes(data.bytes, data.length).text));
    return scope_check_tag_count(scope, content->instance_tags);
}

reconcile_result aws_fill_template(const aws_scope *scope, const json_t *own_tags,
                                   const machine_spec *bootstrap, template_content *content)
{
    reconcile_context *ctx = scope->ctx;
    const aws_instance_spec *spec = content->spec;
    content->volume_tags = scope_tags(scope, own_tags, NULL);
    content->instance_tags = instance_tags(ctx, spec, content->volume_tags);
    content->data_digest_tag = instance_tag_key(ctx, spec, AWS_PROVIDER "/bootstrap-data-hash");
    if (bootstrap == NULL)
        return result_settled();
    bootstrap_data data;
    reconcile_result state = aws_bootstrap_data_of(scope, spec, bootstrap, &data);
    return is_settled(state) ? set_user_data(scope, data, content) : state;
}

static reconcile_result content_of(asg_scope *asg, const pool_revision *revision,
                                   template_content *content)
{
    const aws_machine_pool *source = revision->object;
    *content = (template_content){.spec = &source->instance, .enclave = source->enclave};
    record_read(&facts_record, revision->resolved, &content->facts);
    aws_fill_template(&asg->scope, asg->obj->tags, NULL, content);
    if (is_imported(&asg->obj->meta))
        return asg_fill_imported(asg, revision, content);
    bootstrap_data data;
    reconcile_result state =
        aws_bootstrap_data_of(&asg->scope, content->spec, &revision->pool->template.spec, &data);
    if (is_settled(state))
        state = asg_protect_user_data(asg, &data, content);
    return is_settled(state) ? set_user_data(&asg->scope, data, content) : state;
}

static bool is_ours(const asg_scope *asg, const launch_template *template)
{
    return scope_claim(&asg->scope, template->tags, asg->obj->meta.name) == CLAIM_OURS;
}

/* A template that is taken over keeps its SSH key, which its maker did not inherit from the
 * cluster. */
static const char *kept_key(const asg_scope *asg)
{
    const char *kept = meta_annotation(&asg->obj->meta, ANNOTATION_AWS_KEPT_KEY);
    if (kept != NULL || asg->template == NULL || is_ours(asg, asg->template) ||
        is_imported(&asg->obj->meta))
        return kept;
    return nonempty_or(tree_string(asg->template->ranges[0].settings, "KeyName"), "");
}

/* While the cluster names no group for its nodes, a template keeps the groups that no spec names:
 * always if somebody else made it, and otherwise if it would be left with none. Cluster API's
 * provider has these groups only in the cluster's status. NULL if it keeps none. */
static json_t *kept_groups(const asg_scope *asg, const json_t *named)
{
    arena *memory = ctx_arena(asg->ctx);
    if (aws_cluster_group(asg->scope.cluster, "node") != NULL)
        return NULL;
    json_t *kept = state_annotation_read(memory, &asg->obj->meta, ANNOTATION_AWS_KEPT_GROUPS);
    if (json_object_size(kept) > 0 || asg->template == NULL ||
        (is_ours(asg, asg->template) && json_object_size(named) > 0))
        return kept;
    kept = arena_tree(memory, json_object());
    tree_each(id, tree_get(asg->template->ranges[0].settings, "SecurityGroupId")) {
        if (json_object_get(named, json_string_value(id)) == NULL)
            json_object_set_new(kept, json_string_value(id), json_object());
    }
    return kept;
}

static image_request image_request_of(const asg_scope *asg)
{
    const aws_instance_spec *spec = &asg->obj->instance;
    json_t *types = arena_tree(ctx_arena(asg->ctx), aws_pool_instance_types(asg->obj));
    return (image_request){.instance = spec,
                           .sized_like =
                               nonempty_or(spec->type, json_string_value(json_array_get(types, 0))),
                           .machine = &asg->pool->context.pool->template.spec};
}

/* Sets `kept_groups`, and adds them to the `named` ones. A new template on EKS starts with the
 * cluster's own group. */
static reconcile_result add_kept_groups(asg_scope *asg, json_t *named)
{
    reconcile_result state = result_settled();
    if (is_imported(&asg->obj->meta))
        return state;
    asg->kept_groups = kept_groups(asg, named);
    if (asg->template == NULL && json_object_size(asg->kept_groups) == 0) {
        asg->kept_groups = arena_tree(ctx_arena(asg->ctx), json_object());
        state = add_eks_security_group(&asg->scope, &asg->obj->instance,
                                       &asg->pool->context.pool->template.spec, named,
                                       asg->kept_groups);
    }
    json_object_update(named, asg->kept_groups);
    if (is_settled(state) && json_object_size(named) == 0 && asg->template == NULL)
        return refuse_without_groups(&asg->scope);
    return state;
}

reconcile_result asg_resolve_content(asg_scope *asg, pool_revision *target,
                                     template_content *content)
{
    const aws_machine_pool *obj = asg->obj;
    const aws_instance_spec *spec = &obj->instance;
    launch_facts facts = {0};
    json_t *types = arena_tree(ctx_arena(asg->ctx), aws_pool_instance_types(obj));
    const char *type = image_request_of(asg).sized_like;
    const machine_pool *pool = asg->pool->context.pool;
    reconcile_result state =
        resolve_security_groups(&asg->scope, spec, NULL, &facts.security_groups);
    state = first_unsettled(state,
                            resolve_launch(&asg->scope, spec, type, &pool->template.spec, &facts));
    if (spec->ssh_key == NULL && kept_key(asg) != NULL)
        facts.ssh_key = kept_key(asg);
    if (!is_settled(state) || !is_settled(state = add_kept_groups(asg, facts.security_groups)))
        return state;
    if (!is_nonempty(spec->image_id))
        json_array_append_new(types, json_string(type));
    if (!is_settled(state = check_architectures(&asg->scope, types)))
        return state;
    target->object = obj;
    target->pool = pool;
    target->resolved = arena_tree(ctx_arena(asg->ctx), record_to_tree(&facts_record, &facts));
    return content_of(asg, target, content);
}

/* Sets `template`, and what the spec asks for. */
static reconcile_result resolve_target(asg_scope *asg, pool_revision *target,
                                       template_content *content)
{
    const aws_machine_pool *obj = asg->obj;
    const char *name = asg_template_name(asg);
    reconcile_result state = template_find(&asg->scope.aws, name, &asg->template);
    if (asg->template != NULL)
        state =
            scope_admit(&asg->scope, asg->template->tags, obj->meta.name,
                        arena_printf(ctx_arena(asg->ctx), "launch template %s", name), &obj->meta);
    return first_unsettled(state, asg_resolve_content(asg, target, content));
}

static reconcile_result refuse_change(const asg_scope *asg, const template_content *content)
{
    if (asg->template == NULL || is_ours(asg, asg->template))
        return result_settled();
    const char *resource =
        arena_printf(ctx_arena(asg->ctx), "launch template %s", asg->template->name);
    if (template_compare(asg->ctx, asg->template, content) == TEMPLATE_NEW_REVISION)
        return scope_refuse_change(&asg->scope, resource, "the instances that it makes");
    if (!template_has_data(asg->template, content))
        return scope_refuse_change(&asg->scope, resource, "its user data");
    return result_settled();
}

reconcile_result asg_check_template_unchanged(asg_scope *asg)
{
    pool_revision target = {0};
    template_content content = {0};
    reconcile_result state = resolve_target(asg, &target, &content);
    return is_settled(state) ? refuse_change(asg, &content) : state;
}

/* The version that the group launches, which for a group that others made may have no number. */
static int version_in_use(const asg_scope *asg)
{
    return template_version_number(asg->template, asg->group->settings.template_version);
}

/* Until drover has changed a template that it took over, all instances count as made from it. */
static const version_range *range_of(const asg_scope *asg, const char *template_id, int version)
{
    bool is_same = g_strcmp0(template_id, asg->template->id) == 0;
    return template_range_of(asg->template, is_same ? version : 0);
}

/* NULL if there is no group or no template. */
static const version_range *launched_range(const asg_scope *asg)
{
    if (asg->template == NULL || asg->group == NULL)
        return NULL;
    return range_of(asg, asg->group->settings.template_id, version_in_use(asg));
}

/* Whether the group launches the right revision, but has yet to get its latest bootstrap data. */
static bool has_old_data(const asg_scope *asg, const template_content *content)
{
    const version_range *launched = launched_range(asg);
    return launched != NULL && content->base == NULL &&
           (version_in_use(asg) != asg->template->latest ||
            !template_has_data(asg->template, content)) &&
           g_strcmp0(launched->revision, template_revision(asg->ctx, content)) == 0;
}

/* As has_old_data, for when the template cannot be compared. Only a bootstrap config makes data
 * that expires. */
static bool may_have_old_data(const asg_scope *asg, reconcile_result why)
{
    return asg->pool->context.pool->template.spec.bootstrap.name != NULL &&
           (why.state != RESULT_FAILED || why.cause == CAUSE_READ_FAILED);
}

static void name_revisions(const asg_scope *asg, const version_range *launched)
{
    asg->pool->group.revision = launched != NULL ? launched->revision : NULL;
    pool_each_member(each, asg->pool) {
        const asg_member *instance = each->instance;
        const version_range *range =
            range_of(asg, instance->template_id, instance->template_version);
        each->revision = range != NULL ? range->revision : NULL;
    }
}

reconcile_result asg_resolve_revision(asg_scope *asg, pool_revision *target)
{
    aws_machine_pool *obj = asg->obj;
    template_content content = {0};
    reconcile_result state = resolve_target(asg, target, &content);
    const launch_template *template = asg->template;
    asg->content = content;
    if (is_settled(state) && template != NULL && asg->group == NULL && !asks_to_adopt(&obj->meta) &&
        g_strcmp0(template->id, obj->template_id) != 0)
        state = refuse_change(asg, &content);
    if (is_settled(state)) {
        target->id = template_revision(asg->ctx, &content);
        state_annotation_write(&obj->meta, ANNOTATION_AWS_KEPT_GROUPS,
                               json_object_size(asg->kept_groups) > 0 ? asg->kept_groups : NULL);
    }
    if (is_settled(state) && template != NULL) {
        template_recognize(asg->ctx, template, &content);
        obj->template_id = template->id;
        obj->template_version = arena_printf(ctx_arena(asg->ctx), "%d", template->latest);
        if (obj->instance.ssh_key == NULL)
            meta_set_annotation(&obj->meta, ANNOTATION_AWS_KEPT_KEY, kept_key(asg));
    }
    asg->pool->group.has_old_data =
        is_settled(state) ? has_old_data(asg, &content) : may_have_old_data(asg, state);
    if (template == NULL || asg->group == NULL)
        return state;
    const version_range *launched = launched_range(asg);
    name_revisions(asg, launched);
    if (is_settled(state) && launched != NULL && ctx_observation(asg->ctx) != NULL)
        aws_observe_template(asg->ctx, launched, &content);
    return state;
}

/* Keeps the last version of each range that a member is in, as that version tells the member's
 * revision. */
static reconcile_result prune(const asg_scope *asg)
{
    json_auto_t *needed = json_array();
    if (asg->group != NULL)
        json_array_append_new(needed, json_sprintf("%d", version_in_use(asg)));
    for (size_t i = 0; i < asg->template->range_count; i++) {
        const version_range *range = &asg->template->ranges[i];
        bool is_used = false;
        pool_each_member(each, asg->pool) {
            int version = ((const asg_member *)each->instance)->template_version;
            is_used |= range->first <= version && version <= range->last;
        }
        if (is_used)
            json_array_append_new(needed, json_sprintf("%d", range->last));
    }
    return template_prune(&asg->scope.aws, asg->template, needed);
}

reconcile_result asg_ensure_template(asg_scope *asg, const pool_revision *revision)
{
    reconcile_context *ctx = asg->ctx;
    const aws_access *aws = &asg->scope.aws;
    const launch_template *template = asg->template;
    template_content content = {0};
    reconcile_result state =
        first_unsettled(asg->template_state, content_of(asg, revision, &content));
    if (!is_settled(state) ||
        (template == NULL && content.base != NULL && asg_launches_content(asg, &content)))
        return state;
    asg->pool->group.has_old_data = has_old_data(asg, &content);
    reconcile_result tidied = asg_track_user_data(asg, &content, launched_range(asg));
    meta_set_annotation(&asg->obj->meta, ANNOTATION_AWS_TEMPLATE, asg_template_name(asg));
    ctx_checkpoint(ctx);
    json_t *tags = scope_tags(&asg->scope, asg->obj->tags, asg->obj->meta.name);
    if (content.parked.prefix != NULL &&
        (template == NULL || !template_has_data(template, &content)) &&
        !is_settled(state = user_data_park(aws, content.parked, content.compressed, tags)))
        return state;
    if (template == NULL)
        return template_create(aws, asg_template_name(asg), tags, &content);

    /* Pruning comes first, as a template can be too full to take another version. */
    template_difference difference = template_compare(ctx, template, &content);
    state = first_unsettled(prune(asg), tidied);
    bool follows_latest = asg->group != NULL &&
                          g_strcmp0(asg->group->settings.template_version, "$Latest") == 0 &&
                          g_strcmp0(asg->group->settings.template_id, template->id) == 0;
    if (difference != TEMPLATE_SAME && !follows_latest)
        return template_add_version(aws, template, &content, difference);

    /* A group that follows the latest version is pinned before it gets a new one. */
    asg->wanted.template_id = template->id;
    asg->wanted.template_version = arena_printf(ctx_arena(ctx), "%d", template->latest);
    return difference == TEMPLATE_SAME ? state : aws_under_way(ctx, "pinning the group's version");
}

void asg_report_image(const asg_scope *asg)
{
    json_auto_t *in_use = json_object();
    pool_each_member(each, asg->pool) {
        const asg_member *instance = each->instance;
        const version_range *range =
            range_of(asg, instance->template_id, instance->template_version);
        if (range != NULL)
            json_object_set(in_use, tree_string(range->settings, "ImageId"), json_true());
    }
    report_image(&asg->scope, image_request_of(asg), in_use, true,
                 asg->exposes_user_data
                     ? "its bootstrap data is plain user data: see " ANNOTATION_AWS_USER_DATA
                     : NULL);
}

reconcile_result aws_remove_template(const aws_scope *scope, const char *name,
                                     const char *recorded_id, bool was_used)
{
    const launch_template *template = NULL;
    reconcile_result state = template_find(&scope->aws, name, &template);
    if (template == NULL)
        return state;
    claim found = scope_claim(scope, template->tags, scope->obj->name);
    was_used |= g_strcmp0(template->id, recorded_id) == 0;
    return found == CLAIM_OURS || (found == CLAIM_OPEN && was_used)
               ? template_delete(&scope->aws, template)
               : state;
}
