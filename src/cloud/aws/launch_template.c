#include "cloud/aws/launch_template.h"

#include <string.h>

#include "base/digest.h"

#define MARK "drover settings="
#define SINCE " since="

enum {
    DIGEST_LENGTH = 16,
    VERSIONS_KEPT = 3,
    MOST_DELETED = 200,
};

static verdict ask_template(const aws_access *aws, const char *name, aws_poll poll, json_t **items)
{
    aws_query query = {LIST_TEMPLATES, name, .topic = aws_topic(aws, "template", name), poll};
    return aws_list(aws, query, items);
}

void template_watch(const aws_access *aws, const char *name)
{
    json_t *items = NULL;
    ask_template(aws, name, POLL_BUSY, &items);
}

static void read_description(arena *memory, const char *description, launch_template *template)
{
    if (description == NULL || !g_str_has_prefix(description, MARK))
        return;
    const char *since = strstr(description, SINCE);
    gint64 number =
        since != NULL ? g_ascii_strtoll(since + strlen(SINCE), NULL, 10) : template->latest;
    template->since = (int)CLAMP(number, 0, template->latest);
    template->settings_digest =
        arena_text(memory, g_strndup(description + strlen(MARK), DIGEST_LENGTH));
}

/* A version never changes, so only the template is read often. */
static verdict read_latest(const aws_access *aws, launch_template *template)
{
    arena *memory = pass_arena(aws->p);
    json_t *params = json_pack("{ss s[o]}", "LaunchTemplateId", template->id,
                               "LaunchTemplateVersion", json_sprintf("%d", template->latest));
    json_t *items = NULL;
    verdict state = aws_list(
        aws, (aws_query){LIST_TEMPLATE_VERSION, .params = params, .poll = POLL_RARELY}, &items);
    const json_t *version = json_array_get(items, 0);
    if (version == NULL) {
        template_watch(aws, template->name);
        return items != NULL ? aws_under_way(aws->p, "reading the launch template") : state;
    }
    read_description(memory, tree_string(version, "versionDescription"), template);
    template->settings =
        arena_tree(memory, launch_data_normalized(tree_get(version, "launchTemplateData")));
    template->ssh_key = tree_string(template->settings, "KeyName");
    template->data_digest = tree_string(version, "launchTemplateData.userData");
    return state;
}

verdict template_find(const aws_access *aws, const char *name, const launch_template **found)
{
    json_t *items = NULL;
    verdict state = ask_template(aws, name, POLL_IDLE, &items);
    const json_t *entry = json_array_get(items, 0);
    *found = NULL;
    if (tree_string(entry, "launchTemplateId") == NULL)
        return state;

    launch_template *template = arena_array(pass_arena(aws->p), launch_template, 1);
    *template = (launch_template){tree_string(entry, "launchTemplateId"), name,
                                  tree_get(entry, "tags"), aws_number(entry, "latestVersionNumber"),
                                  aws_number(entry, "defaultVersionNumber")};
    state = read_latest(aws, template);
    if (is_settled(state))
        *found = template;
    return state;
}

static json_t *data_of(const template_content *content)
{
    json_t *data = launch_data_of(content->spec, &content->facts);
    if (json_object_size(content->facts.security_groups) > 0)
        tree_set(data, "SecurityGroupId", tree_sorted_keys(content->facts.security_groups));
    aws_put_flag(data, "EnclaveOptions.Enabled", content->enclave);
    launch_data_add_tags(data, "instance", content->instance_tags);
    launch_data_add_tags(data, "volume", content->volume_tags);
    launch_data_set_user_data(data, content->user_data, content->user_data_length);
    return data;
}

static json_t *settings_of(const template_content *content)
{
    json_auto_t *data = data_of(content);
    json_t *settings = launch_data_normalized(data);
    json_object_del(tree_get(settings, "Tags"), content->data_digest_tag);
    return settings;
}

static char *digest_of(const json_t *tree)
{
    return g_strndup(digest_of_tree(tree).text, DIGEST_LENGTH);
}

/* Either test alone would replace instances for nothing: the digest when a release of drover spells
 * a request differently, the fields when AWS reports one differently than it was sent. */
template_difference template_compare(const launch_template *template,
                                     const template_content *wanted)
{
    json_auto_t *settings = settings_of(wanted);
    json_auto_t *actual = tree_copy(template->settings);
    g_autofree char *digest = digest_of(settings);
    bool is_marked_same = g_strcmp0(digest, template->settings_digest) == 0;

    const json_t *tags = tree_get(template->settings, "Tags");
    bool names_secret = json_object_get(tags, wanted->secret_name_tag) != NULL;
    json_object_del(tree_get(actual, "Tags"), wanted->data_digest_tag);
    if (!names_secret)
        json_object_del(tree_get(settings, "Tags"), wanted->secret_name_tag);
    if (!is_marked_same && !tree_equal(settings, actual))
        return TEMPLATE_NEW_SETTINGS;

    const json_t *data = json_object_get(wanted->instance_tags, wanted->data_digest_tag);
    bool has_data = template->data_digest != NULL
                        ? tree_is(data, "", template->data_digest)
                        : tree_equal(data, json_object_get(tags, wanted->data_digest_tag));
    return has_data && (names_secret || is_marked_same) ? TEMPLATE_SAME : TEMPLATE_NEW_DATA;
}

static json_t *version_params(const template_content *content, const char *since)
{
    json_auto_t *settings = settings_of(content);
    g_autofree char *digest = digest_of(settings);
    return json_pack("{soso}", "VersionDescription", json_sprintf(MARK "%s%s", digest, since),
                     "LaunchTemplateData", data_of(content));
}

static verdict write_template(const aws_access *aws, const char *action, const char *name,
                              json_t *params, error_code harmless)
{
    template_watch(aws, name);
    aws_change change = {
        AWS_EC2, action, name, params, {aws_topic(aws, "template", name)}, .harmless = harmless};
    verdict state = aws_make(aws, change).state;
    if (!is_settled(state))
        return state;
    return aws_under_way(aws->p, arena_printf(pass_arena(aws->p), "%s %s", action, name));
}

verdict template_create(const aws_access *aws, const char *name, const json_t *tags,
                        const template_content *content)
{
    json_t *params = version_params(content, "");
    tree_set_string(params, "LaunchTemplateName", name);
    launch_data_add_tags(params, "launch-template", tags);
    return write_template(aws, "CreateLaunchTemplate", name, params, ERROR_EXISTS);
}

verdict template_add_version(const aws_access *aws, const launch_template *template,
                             const template_content *content, template_difference difference)
{
    g_autofree char *since = g_strdup_printf(SINCE "%d", template->since);
    json_t *params = version_params(content, difference == TEMPLATE_NEW_DATA ? since : "");
    tree_set_string(params, "LaunchTemplateId", template->id);

    /* One token for whatever follows the version that was read: neither a lost reply nor a stale
     * read can add a second, whose description would rest on the wrong version. */
    tree_set(params, "ClientToken", json_sprintf("%s-after-%d", template->id, template->latest));
    return write_template(aws, "CreateLaunchTemplateVersion", template->name, params, ERROR_EXISTS);
}

static verdict ask_numbers(const aws_access *aws, const launch_template *template, aws_poll poll,
                           json_t **items)
{
    aws_query query = {LIST_TEMPLATE_VERSION_NUMBERS,
                       .params = json_pack("{ss}", "LaunchTemplateId", template->id),
                       aws_topic(aws, "template", template->name), poll};
    return aws_list(aws, query, items);
}

verdict template_prune(const aws_access *aws, const launch_template *template, const char *in_use)
{
    if (template->latest <= VERSIONS_KEPT + 1)
        return verdict_settled();
    json_t *versions = NULL;
    verdict state = ask_numbers(aws, template, POLL_RARELY, &versions);
    json_auto_t *surplus = json_array();
    tree_each(version, versions) {
        int number = aws_number(version, "versionNumber");
        if (number <= template->latest - VERSIONS_KEPT && number != template->default_version &&
            !tree_is(version, "versionNumber", in_use) && json_array_size(surplus) < MOST_DELETED)
            json_array_append(surplus, tree_get(version, "versionNumber"));
    }
    if (json_array_size(surplus) == 0)
        return state;
    ask_numbers(aws, template, POLL_GROUP, &versions);
    json_t *params =
        json_pack("{sssO}", "LaunchTemplateId", template->id, "LaunchTemplateVersion", surplus);
    return aws_make(aws, (aws_change){AWS_EC2,
                                      "DeleteLaunchTemplateVersions",
                                      template->name,
                                      params,
                                      {aws_topic(aws, "template", template->name)},
                                      MINUTES(5)})
        .state;
}

verdict template_delete(const aws_access *aws, const launch_template *template)
{
    return aws_make(aws, (aws_change){AWS_EC2,
                                      "DeleteLaunchTemplate",
                                      template->name,
                                      json_pack("{ss}", "LaunchTemplateId", template->id),
                                      {aws_topic(aws, "template", template->name)},
                                      .harmless = ERROR_NOT_FOUND})
        .state;
}
