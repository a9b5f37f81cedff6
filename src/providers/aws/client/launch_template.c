#include "providers/aws/client/launch_template.h"

#include <stdlib.h>
#include <string.h>

#include "base/digest.h"
#include "providers/aws/client/ec2.h"
#include "providers/aws/client/launch_spec.h"

#define MARK "drover settings="
#define REVISION " revision="
#define SINCE " since="
#define PARKED " data="
#define PIECES " pieces="

enum {
    DIGEST_LENGTH = 16,
    VERSIONS_KEPT = 3,
    MOST_DELETED = 200,
};

static reconcile_result query_template(const aws_access *aws, const char *name, aws_poll poll,
                                       json_t **items)
{
    aws_query query = {LIST_TEMPLATES, name, .watch_key = aws_watch_key(aws, "template", name),
                       poll};
    return aws_list(aws, query, items);
}

void template_watch(const aws_access *aws, const char *name)
{
    query_template(aws, name, POLL_BUSY, NULL);
}

static const char *digest_of(reconcile_context *ctx, const json_t *tree)
{
    return arena_printf(ctx_arena(ctx), "%.*s", DIGEST_LENGTH, digest_of_tree(tree).text);
}

/* Of all tags, only the name of the bootstrap Secret makes a revision. */
const char *template_revision_of(reconcile_context *ctx, const json_t *settings)
{
    json_auto_t *untagged = json_copy((json_t *)settings);
    json_object_del(untagged, "Tags");
    tree_each_member(key, value, tree_get(settings, "Tags")) {
        if (g_str_has_suffix(key, "bootstrap-data-secret"))
            json_object_set(untagged, "Secret", value);
    }
    return digest_of(ctx, untagged);
}

static const char *described(reconcile_context *ctx, const json_t *version, const char *label)
{
    const char *description = aws_text(version, "versionDescription");
    const char *found = g_str_has_prefix(description, MARK) ? strstr(description, label) : NULL;
    if (found == NULL)
        return NULL;
    found += strlen(label);
    return arena_printf(ctx_arena(ctx), "%.*s", (int)strcspn(found, " "), found);
}

static int number_of(const json_t *version)
{
    return aws_number(version, "versionNumber");
}

static int newest_first(const void *a, const void *b)
{
    return number_of(*(json_t *const *)b) - number_of(*(json_t *const *)a);
}

/* Versions from before drover's first are one range, so that adopting a group replaces nothing. */
static version_range range_ending_in(reconcile_context *ctx, const json_t *version,
                                     int first_of_drover)
{
    const char *since = described(ctx, version, SINCE);
    json_t *settings =
        arena_tree(ctx_arena(ctx), launch_data_normalized(tree_get(version, "launchTemplateData")));
    int last = number_of(version), first = last < first_of_drover ? 0 : last;
    return (version_range){
        .first = since != NULL ? (int)MIN(g_ascii_strtoull(since, NULL, 10), (guint64)last) : first,
        .last = last,
        .revision =
            nonempty_or(described(ctx, version, REVISION), template_revision_of(ctx, settings)),
        .settings = settings,
        .settings_digest = described(ctx, version, MARK),
        .data_digest = tree_string(version, "launchTemplateData.userData"),
        .parked = {.prefix = described(ctx, version, PARKED),
                   .count = (int)MIN(
                       g_ascii_strtoull(nonempty_or(described(ctx, version, PIECES), ""), NULL, 10),
                       G_MAXINT)},
    };
}

static void read_ranges(reconcile_context *ctx, launch_template *template)
{
    size_t count = 0, room = json_array_size(template->versions);
    json_t **sorted = arena_array(ctx_arena(ctx), json_t *, room);
    int first_of_drover = G_MAXINT;
    tree_each(version, template->versions) {
        sorted[count++] = version;
        if (described(ctx, version, MARK) != NULL)
            first_of_drover = MIN(first_of_drover, number_of(version));
    }
    qsort((void *)sorted, count, sizeof(json_t *), newest_first);
    template->ranges = arena_array(ctx_arena(ctx), version_range, room);
    int below = template->latest + 1;
    for (size_t i = 0; i < count; i++) {
        if (number_of(sorted[i]) >= below)
            continue;
        template->ranges[template->range_count] = range_ending_in(ctx, sorted[i], first_of_drover);
        below = template->ranges[template->range_count++].first;
    }
}

static reconcile_result query_versions(const aws_access *aws, const launch_template *template,
                                       aws_poll poll, json_t **items)
{
    aws_query query = {.listing = LIST_TEMPLATE_VERSIONS,
                       .params = json_pack("{ss}", "LaunchTemplateId", template->id),
                       .watch_key = aws_watch_key(aws, "template", template->name),
                       .poll = poll};
    return aws_list(aws, query, items);
}

/* A version never changes, so only the template is read often. */
static reconcile_result read_versions(const aws_access *aws, launch_template *template)
{
    reconcile_result state = query_versions(aws, template, POLL_RARELY, &template->versions);
    if (!is_settled(state))
        return state;
    read_ranges(aws->ctx, template);
    if (template->range_count > 0 && template->ranges[0].last == template->latest)
        return state;
    template_watch(aws, template->name);
    query_versions(aws, template, POLL_BUSY, &template->versions);
    return aws_under_way(aws->ctx, "reading the launch template");
}

reconcile_result template_find(const aws_access *aws, const char *name,
                               const launch_template **found)
{
    json_t *items = NULL;
    reconcile_result state = query_template(aws, name, POLL_IDLE, &items);
    const json_t *entry = json_array_get(items, 0);
    *found = NULL;
    if (tree_string(entry, "launchTemplateId") == NULL)
        return state;

    launch_template *template = arena_array(ctx_arena(aws->ctx), launch_template, 1);
    *template = (launch_template){tree_string(entry, "launchTemplateId"), name,
                                  tree_get(entry, "tags"), aws_number(entry, "latestVersionNumber"),
                                  aws_number(entry, "defaultVersionNumber")};
    state = read_versions(aws, template);
    if (is_settled(state))
        *found = template;
    return state;
}

int template_version_number(const launch_template *template, const char *version)
{
    if (version != NULL && g_ascii_isdigit(*version))
        return (int)MIN(g_ascii_strtoull(version, NULL, 10), G_MAXINT);
    return g_strcmp0(version, "$Latest") == 0 ? template->latest : template->default_version;
}

const json_t *template_version(const launch_template *template, const char *version)
{
    if (template == NULL)
        return NULL;
    g_autofree char *number = g_strdup_printf("%d", template_version_number(template, version));
    return tree_find(template->versions, "versionNumber", number);
}

reconcile_result template_user_data(const aws_access *aws, const char *template_id, int version,
                                    GBytes **bytes)
{
    aws_query query = {.listing = LIST_USER_DATA,
                       .params = json_pack("{ss s[o]}", "LaunchTemplateId", template_id,
                                           "LaunchTemplateVersion", json_sprintf("%d", version)),
                       .poll = POLL_RARELY};
    json_t *versions = NULL;
    reconcile_result state = aws_list(aws, query, &versions);
    const char *encoded = aws_text(json_array_get(versions, 0), "launchTemplateData.userData");
    *bytes = NULL;
    if (*encoded == '\0')
        return state;
    gsize length = 0;
    guchar *decoded = g_base64_decode(encoded, &length);
    *bytes = arena_own(ctx_arena(aws->ctx), g_bytes_new_take(decoded, length),
                       (GDestroyNotify)g_bytes_unref);
    return state;
}

json_t *template_data(const template_content *content)
{
    json_auto_t *specified =
        launch_data_of_template(content->spec, &content->facts, content->enclave);
    json_t *data = content->base != NULL
                       ? launch_data_rebase(content->base, specified, content->facts.root_device)
                       : g_steal_pointer(&specified);
    launch_data_add_tags(data, "instance", content->instance_tags);
    launch_data_add_tags(data, "volume", content->volume_tags);
    return data;
}

json_t *template_settings_of(const json_t *data, const char *secret)
{
    json_t *settings = launch_data_normalized(data);
    if (is_nonempty(secret))
        tree_set_string(settings, "Tags.bootstrap-data-secret", secret);
    return settings;
}

json_t *template_settings(const template_content *content)
{
    json_auto_t *data = template_data(content);
    json_t *settings = template_settings_of(data, content->secret);
    json_object_del(tree_get(settings, "Tags"), content->data_digest_tag);
    return settings;
}

const char *template_revision(reconcile_context *ctx, const template_content *content)
{
    json_auto_t *settings = template_settings(content);
    return template_revision_of(ctx, settings);
}

/* A version is recognized by its digest or by its fields. Either alone would replace instances for
 * nothing: the digest changes when a release of drover spells a request differently, and the fields
 * differ when AWS reports one otherwise than it was sent. */
static void recognize_settings(reconcile_context *ctx, const launch_template *template,
                               const json_t *settings)
{
    const char *digest = digest_of(ctx, settings), *revision = template_revision_of(ctx, settings);

    /* Old releases of Cluster API's provider did not name the Secret. */
    json_auto_t *untagged = tree_draft(settings);
    json_object_del(untagged, "Tags");
    const char *without_secret = template_revision_of(ctx, untagged);
    for (size_t i = 0; i < template->range_count; i++) {
        version_range *range = &template->ranges[i];
        const char *actual = template_revision_of(ctx, range->settings);
        if (g_strcmp0(range->settings_digest, digest) == 0 || g_str_equal(actual, revision) ||
            (range->settings_digest == NULL && g_str_equal(actual, without_secret)))
            range->revision = revision;
    }
}

void template_recognize(reconcile_context *ctx, const launch_template *template,
                        const template_content *content)
{
    json_auto_t *settings = template_settings(content);
    recognize_settings(ctx, template, settings);
}

const launch_template *template_as_of(reconcile_context *ctx, const launch_template *template,
                                      int version)
{
    if (template == NULL)
        return NULL;
    launch_template *earlier = arena_array(ctx_arena(ctx), launch_template, 1);
    *earlier = *template;
    earlier->latest = version;
    earlier->range_count = 0;
    read_ranges(ctx, earlier);
    return earlier->range_count > 0 && earlier->ranges[0].last == version ? earlier : NULL;
}

const version_range *template_range_of(const launch_template *template, int version)
{
    for (size_t i = 0; i < template->range_count; i++) {
        if (template->ranges[i].first <= version && version <= template->ranges[i].last)
            return &template->ranges[i];
    }
    return NULL;
}

bool template_has_data(const launch_template *template, const template_content *wanted)
{
    return template_range_has_data(&template->ranges[0], wanted);
}

bool template_range_has_data(const version_range *range, const template_content *wanted)
{
    if (wanted->base != NULL)
        return g_str_equal(nonempty_or(range->data_digest, digest_of_text("").text),
                           digest_of_bytes(wanted->user_data, wanted->user_data_length).text);
    const json_t *digest = json_object_get(wanted->instance_tags, wanted->data_digest_tag);
    if (range->data_digest != NULL)
        return tree_is(digest, "", range->data_digest);
    return tree_equal(digest,
                      json_object_get(tree_get(range->settings, "Tags"), wanted->data_digest_tag));
}

template_difference template_compare(reconcile_context *ctx, const launch_template *template,
                                     const template_content *wanted)
{
    const version_range *latest = &template->ranges[0];
    json_auto_t *settings = template_settings(wanted);
    recognize_settings(ctx, template, settings);
    if (!g_str_equal(latest->revision, template_revision_of(ctx, settings)))
        return TEMPLATE_NEW_REVISION;

    json_auto_t *tags = json_copy(tree_get(latest->settings, "Tags"));
    json_object_del(tags, wanted->data_digest_tag);
    bool has_tags = g_strcmp0(latest->settings_digest, digest_of(ctx, settings)) == 0 ||
                    tree_equal(tags, tree_get(settings, "Tags"));
    return has_tags && template_has_data(template, wanted) ? TEMPLATE_SAME : TEMPLATE_NEW_DATA;
}

static json_t *version_params(reconcile_context *ctx, const template_content *content,
                              const char *since)
{
    json_auto_t *settings = template_settings(content);
    json_t *data = template_data(content);
    launch_data_set_user_data(data, content->user_data, content->user_data_length);
    parked_data place = content->parked;
    const char *parked =
        place.prefix != NULL
            ? arena_printf(ctx_arena(ctx), PARKED "%s" PIECES "%d", place.prefix, place.count)
            : "";
    return json_pack("{soso}", "VersionDescription",
                     json_sprintf(MARK "%s" REVISION "%s%s%s", digest_of(ctx, settings),
                                  template_revision_of(ctx, settings), since, parked),
                     "LaunchTemplateData", data);
}

static aws_change change_of(const aws_access *aws, const char *action, const char *name,
                            json_t *params)
{
    return (aws_change){AWS_EC2, action, name, params, {aws_watch_key(aws, "template", name)}};
}

static reconcile_result write_template(const aws_access *aws, aws_change change)
{
    template_watch(aws, change.subject);
    change.harmless = ERROR_EXISTS;
    const char *what = arena_printf(ctx_arena(aws->ctx), "%s %s", change.action, change.subject);
    return first_unsettled(aws_make(aws, change), aws_under_way(aws->ctx, what));
}

reconcile_result template_create(const aws_access *aws, const char *name, const json_t *tags,
                                 const template_content *content)
{
    json_t *params = version_params(aws->ctx, content, "");
    tree_set_string(params, "LaunchTemplateName", name);
    launch_data_add_tags(params, "launch-template", tags);
    return write_template(aws, change_of(aws, "CreateLaunchTemplate", name, params));
}

/* The client token follows from the latest version that was read, so neither a lost reply nor a
 * stale read can add a second version after it. But if somebody deletes the new version, its token
 * stays used up. So the token changes once reads have had time to show its result. */
static const char *version_token(reconcile_context *ctx, const launch_template *template)
{
    json_t *last = tree_ensure_object(ctx_scratch(ctx), "awsVersionToken");
    const char *token = arena_printf(ctx_arena(ctx), "%s-after-%d", template->id, template->latest);
    if (!tree_is(last, "token", token))
        json_object_update_new(
            last, json_pack("{ss sI}", "token", token, "since", (json_int_t)ctx_now(ctx)));
    instant since = tree_int(last, "since", 0);
    gint64 lags = (ctx_now(ctx) - since) / (2 * AWS_READS_LAG);
    return lags > 0 ? arena_printf(ctx_arena(ctx), "%s-%" G_GINT64_FORMAT, token,
                                   since / SECONDS(1) + lags)
                    : token;
}

reconcile_result template_add_version(const aws_access *aws, const launch_template *template,
                                      const template_content *content,
                                      template_difference difference)
{
    g_autofree char *since = g_strdup_printf(SINCE "%d", template->ranges[0].first);
    json_t *params =
        version_params(aws->ctx, content, difference == TEMPLATE_NEW_DATA ? since : "");
    tree_set_string(params, "LaunchTemplateId", template->id);

    tree_set_string(params, "ClientToken", version_token(aws->ctx, template));
    return write_template(aws,
                          change_of(aws, "CreateLaunchTemplateVersion", template->name, params));
}

reconcile_result template_prune(const aws_access *aws, const launch_template *template,
                                const json_t *needed)
{
    json_auto_t *surplus = json_array();
    tree_each(version, template->versions) {
        int number = number_of(version);
        if (number <= template->latest - VERSIONS_KEPT && number != template->default_version &&
            !tree_contains(needed, tree_string(version, "versionNumber")) &&
            json_array_size(surplus) < MOST_DELETED)
            json_array_append(surplus, tree_get(version, "versionNumber"));
    }
    if (json_array_size(surplus) == 0)
        return result_settled();
    query_versions(aws, template, POLL_GROUP, NULL);
    json_t *params =
        json_pack("{sssO}", "LaunchTemplateId", template->id, "LaunchTemplateVersion", surplus);
    aws_change change = change_of(aws, "DeleteLaunchTemplateVersions", template->name, params);
    change.hold = MINUTES(5);
    return aws_make(aws, change);
}

reconcile_result template_retag(const aws_access *aws, const launch_template *template,
                                tag_changes changes)
{
    if (!tags_differ(changes))
        return result_settled();
    template_watch(aws, template->name);
    json_auto_t *ids = json_pack("[s]", template->id);
    return first_unsettled(
        ec2_retag(aws, ids, aws_watch_key(aws, "template", template->name), changes),
        aws_under_way(aws->ctx, "tagging the launch template"));
}

reconcile_result template_delete(const aws_access *aws, const launch_template *template)
{
    aws_change change = change_of(aws, "DeleteLaunchTemplate", template->name,
                                  json_pack("{ss}", "LaunchTemplateId", template->id));
    change.harmless = ERROR_NOT_FOUND;
    return aws_make(aws, change);
}
