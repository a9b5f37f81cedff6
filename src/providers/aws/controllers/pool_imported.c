/* The launch template of an imported group. Other groups and other tools may use the template that
 * it came with, so drover never writes to that one. At the first change it makes a template of its
 * own, from the version that the group launched when it was adopted and the edits of the spec. */
#include "base/digest.h"
#include "providers/aws/controllers/pool.h"

enum {
    LONGEST_NAME_PREFIX = 100
};

/* What the group launched when it was adopted. */
typedef struct {
    const char *template_id;
    int version, latest;
    json_t *data;            /* As parameters, without the user data. */
    const char *data_digest; /* Of the user data; NULL if there was none. */
    const char *secret;      /* The bootstrap Secret that stands for that user data, or "". */
    bool has_seen_secret;    /* Until then, the pool does without it. */
} origin;

static const record_field origin_fields[] = {
    FIELD(origin, template_id, "template"),
    FIELD(origin, version, "version"),
    FIELD(origin, latest, "latest"),
    FIELD(origin, data, "data"),
    FIELD(origin, data_digest, "userData"),
    FIELD(origin, secret, "secret"),
    FIELD(origin, has_seen_secret, "hasSeenSecret"),
};
static const record_type origin_record = RECORD_TYPE(origin, origin_fields);

static origin read_origin(const asg_scope *asg)
{
    origin stored;
    record_read(&origin_record,
                state_annotation_read(ctx_arena(asg->ctx), &asg->obj->meta, ANNOTATION_AWS_ORIGIN),
                &stored);
    return stored;
}

static void write_origin(const asg_scope *asg, origin found)
{
    json_auto_t *tree = record_to_tree(&origin_record, &found);
    state_annotation_write(&asg->obj->meta, ANNOTATION_AWS_ORIGIN, tree);
}

const char *asg_own_template_name(const asg_scope *asg)
{
    const object_meta *meta = &asg->obj->meta;
    return arena_printf(ctx_arena(asg->ctx), "%.*s-drover-%.8s", LONGEST_NAME_PREFIX, meta->name,
                        digest_of_text(meta->uid).text);
}

/* User data */

static const char *secret_of(const pool_revision *revision)
{
    return nonempty_or(revision->pool->template.spec.data_secret_name, "");
}

/* Gives `content` the user data that the group came with. It is read from drover's own template if
 * that has a copy, as the first template may have been deleted. */
static reconcile_result keep_user_data(const asg_scope *asg, origin from, template_content *content)
{
    if (from.data_digest == NULL)
        return result_settled();
    const json_t *copy = NULL;
    if (asg->template != NULL)
        copy = tree_find(asg->template->versions, "launchTemplateData.userData", from.data_digest);
    GBytes *bytes = NULL;
    reconcile_result state =
        template_user_data(&asg->scope.aws, copy != NULL ? asg->template->id : from.template_id,
                           copy != NULL ? aws_number(copy, "versionNumber") : from.version, &bytes);
    if (bytes == NULL)
        return first_unsettled(state, result_waiting(asg->ctx, "WaitingForBootstrapData",
                                                     "the user data that the group came with is "
                                                     "gone; apply a bootstrap Secret"));
    content->user_data = g_bytes_get_data(bytes, &content->user_data_length);
    return state;
}

reconcile_result asg_fill_imported(asg_scope *asg, const pool_revision *revision,
                                   template_content *content)
{
    origin from = read_origin(asg);
    content->base = from.data;
    content->secret = secret_of(revision);

    bool is_first = g_strcmp0(content->secret, from.secret) == 0 && !from.has_seen_secret;
    bootstrap_data data;
    reconcile_result state = bootstrap_data_of(asg->ctx, asg->obj->meta.namespace,
                                               &revision->pool->template.spec, &data);
    if (!is_settled(state))
        return ctx_reads_complete(asg->ctx) && (is_first || *content->secret == '\0')
                   ? keep_user_data(asg, from, content)
                   : state;
    from.has_seen_secret |= is_first;
    write_origin(asg, from);
    state = asg_protect_user_data(asg, &data, content);
    content->user_data = data.bytes;
    content->user_data_length = data.length;
    return state;
}

/* Revisions */

/* `data` is as parameters. */
static version_range range_of_data(const asg_scope *asg, const json_t *data, const char *secret)
{
    json_t *settings = arena_tree(ctx_arena(asg->ctx), template_settings_of(data, secret));
    return (version_range){.settings = settings,
                           .revision = template_revision_of(asg->ctx, settings)};
}

static json_t *data_of(const asg_scope *asg, const json_t *version)
{
    return arena_tree(ctx_arena(asg->ctx),
                      launch_data_of_reply(tree_get(version, "launchTemplateData")));
}

/* The instances that the group came with count as up to date, whatever they were launched from. */
static void name_revisions(asg_scope *asg, origin from, const launch_template *in_use,
                           const json_t *version)
{
    const launch_template *own = asg->template;
    int number = aws_number(version, "versionNumber");
    asg->launched = range_of_data(asg, data_of(asg, version), from.secret);
    asg->launched.data_digest = tree_string(version, "launchTemplateData.userData");
    if (own != NULL && g_str_equal(own->id, in_use->id) && template_range_of(own, number) != NULL)
        asg->launched = *template_range_of(own, number);
    asg->pool->group.revision = asg->launched.revision;

    const char *first = range_of_data(asg, from.data, from.secret).revision;
    pool_each_member(each, asg->pool) {
        const asg_member *instance = each->instance;
        if (own != NULL && g_strcmp0(instance->template_id, own->id) == 0) {
            const version_range *range = template_range_of(own, instance->template_version);
            each->revision = range != NULL ? range->revision : NULL;
        } else if (g_strcmp0(instance->template_id, from.template_id) != 0 ||
                   instance->template_version <= from.latest) {
            each->revision = first;
        } else if (instance->template_version == number) {
            each->revision = asg->launched.revision;
        }
    }
}

/* Sets `template`, if drover has made one. */
static reconcile_result find_own_template(asg_scope *asg, const launch_template *in_use)
{
    object_meta *meta = &asg->obj->meta;
    claim found = scope_claim(&asg->scope, in_use->tags, meta->name);
    if (found == CLAIM_OURS || found == CLAIM_OTHER_STORE)
        meta_set_annotation(meta, ANNOTATION_AWS_TEMPLATE, in_use->name);
    const char *name = asg_template_name(asg);
    const launch_template *own = NULL;
    reconcile_result state = template_find(&asg->scope.aws, name, &own);
    if (own != NULL)
        state = scope_admit(&asg->scope, own->tags, meta->name,
                            arena_printf(ctx_arena(asg->ctx), "launch template %s", name), meta);
    asg->template = is_settled(state) ? own : NULL;
    return state;
}

reconcile_result asg_resolve_imported(asg_scope *asg, pool_revision *target)
{
    const asg_group *group = asg->group;
    const launch_template *in_use = NULL;
    reconcile_result state = group->template_name != NULL
                                 ? template_find(&asg->scope.aws, group->template_name, &in_use)
                                 : result_settled();
    const json_t *version = template_version(in_use, group->settings.template_version);
    if (in_use == NULL || version == NULL)
        return first_unsettled(state, result_failed(asg->ctx, "InvalidConfiguration",
                                                    "the group has no launch template version"));
    if (!is_settled(state = find_own_template(asg, in_use)))
        return state;
    bool is_adopting = read_origin(asg).data == NULL;
    if (is_adopting && target->pool->template.spec.data_secret_name == NULL)
        return result_waiting(asg->ctx, "WaitingForBootstrapData",
                              "there is no bootstrap data Secret yet");
    if (is_adopting)
        write_origin(asg,
                     (origin){.template_id = in_use->id,
                              .version = aws_number(version, "versionNumber"),
                              .latest = in_use->latest,
                              .data = data_of(asg, version),
                              .data_digest = tree_string(version, "launchTemplateData.userData"),
                              .secret = secret_of(target)});
    asg->obj->template_id = in_use->id;
    asg->obj->template_version = tree_string(version, "versionNumber");

    template_content content = {0};
    state = asg_resolve_content(asg, target, &content);
    asg->content = content;
    if (is_settled(state) && asg->template != NULL)
        template_recognize(asg->ctx, asg->template, &content);
    name_revisions(asg, read_origin(asg), in_use, version);
    if (!is_settled(state))
        return state;
    target->id = template_revision(asg->ctx, &content);
    if (ctx_observation(asg->ctx) != NULL)
        aws_observe_template(asg->ctx, &asg->launched, &content);
    return state;
}

bool asg_launches_content(const asg_scope *asg, const template_content *content)
{
    json_auto_t *settings = template_settings(content);
    return tree_equal(settings, asg->launched.settings) &&
           template_range_has_data(&asg->launched, content);
}
