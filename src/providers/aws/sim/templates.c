/* Launch templates and their versions. */
#include <string.h>

#include "providers/aws/sim/compute.h"

enum {
    MOST_VERSIONS = 10000,
    MOST_DELETED = 200,
    LONGEST_DESCRIPTION = 255,
};

static json_t *find_in(const json_t *templates, const json_t *spec)
{
    const char *id = tree_string(spec, "LaunchTemplateId");
    return id != NULL ? tree_find(templates, "launchTemplateId", id)
                      : tree_find(templates, "launchTemplateName",
                                  tree_string(spec, "LaunchTemplateName"));
}

json_t *sim_template_find(sim_call *call, const json_t *spec)
{
    const char *id = tree_string(spec, "LaunchTemplateId");
    const char *name = id != NULL ? tree_string(account_get(call, "template-id", id), "name")
                                  : tree_string(spec, "LaunchTemplateName");
    return account_get(call, "template", name);
}

json_t *sim_template_version(const json_t *template, const char *version)
{
    if (version == NULL || g_str_equal(version, "$Default"))
        version = tree_string(template, "defaultVersionNumber");
    else if (g_str_equal(version, "$Latest"))
        version = tree_string(template, "latestVersionNumber");
    return tree_find(tree_get(template, "_versions"), "versionNumber", version);
}

static json_t *refuse_unknown(sim_call *call)
{
    return sim_reject(call,
                      sim_text(call, "LaunchTemplateId") != NULL
                          ? "InvalidLaunchTemplateId.NotFound"
                          : "InvalidLaunchTemplateName.NotFoundException",
                      "The launch template does not exist.");
}

/* Replies spell a parameter's name with a small letter, and a list's with "Set" after it. */
static json_t *as_reply(const json_t *value)
{
    if (json_is_array(value)) {
        json_t *list = json_array();
        tree_each(item, value)
            json_array_append_new(list, as_reply(item));
        return list;
    }
    if (!json_is_object(value))
        return json_copy((json_t *)value);
    json_t *object = json_object();
    tree_each_member(key, member, value) {
        g_autofree char *name = g_strconcat(key, json_is_array(member) ? "Set" : "", NULL);
        *name = g_ascii_tolower(*name);
        json_object_set_new(object, name, as_reply(member));
    }
    return object;
}

static json_t *data_as_reply(const sim_call *call, const json_t *version)
{
    json_t *data = as_reply(tree_get(version, "_data"));
    tree_each(interface, tree_get(data, "networkInterfaceSet")) {
        json_object_set(interface, "groupSet", tree_get(interface, "securityGroupIdSet"));
        json_object_del(interface, "securityGroupIdSet");
    }
    json_object_set(data, "userData",
                    json_object_get(call->cloud->user_data, tree_string(version, "_userData")));
    return data;
}

static json_t *version_entry(const sim_call *call, const json_t *template, const json_t *version)
{
    const char *number = tree_string(version, "versionNumber");
    json_t *entry = json_copy((json_t *)version);
    json_object_set(entry, "launchTemplateId", tree_get(template, "launchTemplateId"));
    json_object_set(entry, "launchTemplateName", tree_get(template, "launchTemplateName"));
    tree_set(entry, "defaultVersion",
             json_boolean(tree_is(template, "defaultVersionNumber", number)));
    tree_set(entry, "launchTemplateData", data_as_reply(call, version));
    return entry;
}

static void save(sim_call *call, json_t *template)
{
    account_put(call, "template", tree_string(template, "launchTemplateName"), template);
}

/* The version that an earlier call with the same client token made, even if it was the last to be
 * deleted. */
static json_t *repeated_version(sim_call *call, const json_t *template)
{
    const char *token = sim_text(call, "ClientToken");
    json_t *version = tree_find(tree_get(template, "_versions"), "_token", token);
    return version != NULL || !tree_is(template, "_deleted._token", token)
               ? version
               : tree_get(template, "_deleted");
}

/* User data is not kept, but EKS must know this of it. */
static bool is_other_than_mime(const char *encoded)
{
    gsize length = 0;
    g_autofree guchar *bytes = g_base64_decode(nonempty_or(encoded, ""), &length);
    return length > 0 &&
           g_strstr_len((const char *)bytes, (gssize)length, "multipart/mixed") == NULL;
}

static json_t *add_version(sim_call *call, json_t *template)
{
    const json_t *given = tree_get(call->params, "LaunchTemplateData");
    const char *description = sim_text(call, "VersionDescription");
    json_t *versions = tree_ensure_array(template, "_versions");
    if (!json_is_object(given))
        return sim_reject(call, "MissingParameter", "LaunchTemplateData is required.");
    if (description != NULL && strlen(description) > LONGEST_DESCRIPTION)
        return sim_reject(call, "InvalidParameterValue", "The description is too long.");
    if (json_array_size(versions) == MOST_VERSIONS)
        return sim_reject(call, "VersionLimitExceeded", "The template has too many versions.");
    if (!sim_check_launch(call, given))
        return NULL;

    json_t *data = tree_copy(given);
    json_object_del(data, "UserData");
    tree_set(data, "_fetches", sim_fetched_secrets(given));
    int number = sim_number(template, "_made", 0) + 1;
    json_t *version = json_pack(
        "{so ss* ss so ss ss*}", "versionNumber", json_sprintf("%d", number), "versionDescription",
        description, "createTime", instant_format(call->now).text, "_data", data, "_request",
        digest_of_tree(call->params).text, "_token", sim_text(call, "ClientToken"));
    tree_set(version, "_not_mime",
             is_other_than_mime(tree_string(given, "UserData")) ? json_true() : NULL);
    if (tree_string(given, "UserData") != NULL) {
        hex_digest digest = digest_of_text(tree_string(given, "UserData"));
        json_object_set(call->cloud->user_data, digest.text, tree_get(given, "UserData"));
        tree_set_string(version, "_userData", digest.text);
    }
    json_array_append_new(versions, version);
    tree_set(template, "_made", json_integer(number));
    tree_set(template, "latestVersionNumber", json_sprintf("%d", number));
    save(call, template);
    return version;
}

static bool is_same_request(sim_call *call, const json_t *version)
{
    return tree_is(version, "_request", digest_of_tree(call->params).text) ||
           sim_reject(call, "IdempotentParameterMismatch", "The token was used differently.");
}

static json_t *template_reply(const json_t *template)
{
    return json_pack("{so}", "launchTemplate", sim_with_tag_set(template));
}

static json_t *create_template(sim_call *call)
{
    const char *name = sim_text(call, "LaunchTemplateName");
    if (name == NULL || !g_regex_match_simple("^[A-Za-z0-9()./_-]{3,128}$", name, 0, 0))
        return sim_reject(call, "InvalidLaunchTemplateName.MalformedException",
                          "A name is 3 to 128 letters, digits and ()./_-");
    if (sim_ends_as_dry_run(call))
        return NULL;
    json_t *template = account_get(call, "template", name);
    const json_t *repeated = repeated_version(call, template);
    if (repeated != NULL)
        return is_same_request(call, repeated) ? template_reply(template) : NULL;
    if (template != NULL)
        return sim_reject(call, "InvalidLaunchTemplateName.AlreadyExistsException",
                          "The launch template name is in use.");

    const char *id = sim_new_id(call, "lt-");
    template =
        arena_tree(call->memory, json_pack("{ssssss}", "launchTemplateId", id, "launchTemplateName",
                                           name, "defaultVersionNumber", "1"));
    if (!sim_add_tags(call, template, sim_tags_for(call->params, "launch-template")) ||
        add_version(call, template) == NULL)
        return NULL;
    account_put(call, "template-id", id, arena_tree(call->memory, json_pack("{ss}", "name", name)));
    return template_reply(template);
}

static json_t *create_version(sim_call *call)
{
    json_t *template = sim_template_find(call, call->params);
    if (template == NULL)
        return refuse_unknown(call);
    if (sim_ends_as_dry_run(call))
        return NULL;
    const json_t *version = repeated_version(call, template);
    if (version != NULL ? !is_same_request(call, version)
                        : (version = add_version(call, template)) == NULL)
        return NULL;
    return json_pack("{so}", "launchTemplateVersion", version_entry(call, template, version));
}

static json_t *describe_templates(sim_call *call)
{
    static const char *const fields[] = {"launch-template-name", "launchTemplateName", NULL};
    const json_t *names = tree_get(call->params, "LaunchTemplateName");
    const json_t *ids = tree_get(call->params, "LaunchTemplateId");
    json_auto_t *found = json_array();
    tree_each(template, account_view_all(call, "template")) {
        bool is_named = (names == NULL && ids == NULL) ||
                        tree_contains(names, tree_string(template, "launchTemplateName")) ||
                        tree_contains(ids, tree_string(template, "launchTemplateId"));
        if (is_named && sim_matches(call, template, fields))
            json_array_append_new(found, sim_with_tag_set(template));
    }
    if (json_array_size(found) < json_array_size(names) + json_array_size(ids))
        return refuse_unknown(call);
    return sim_page(call, found, "launchTemplates", 200);
}

static json_t *describe_versions(sim_call *call)
{
    const json_t *template = find_in(account_view_all(call, "template"), call->params);
    if (template == NULL)
        return refuse_unknown(call);
    const json_t *wanted = tree_get(call->params, "LaunchTemplateVersion");
    json_auto_t *found = json_array();
    tree_each(number, wanted) {
        const json_t *version = sim_template_version(template, json_string_value(number));
        if (version == NULL)
            return sim_reject(call, "InvalidLaunchTemplateId.VersionNotFound",
                              "The version does not exist.");
        json_array_append_new(found, version_entry(call, template, version));
    }
    tree_each(version, wanted == NULL ? tree_get(template, "_versions") : NULL)
        json_array_insert_new(found, 0, version_entry(call, template, version));
    return sim_page(call, found, "launchTemplateVersionSet", 200);
}

static json_t *delete_versions(sim_call *call)
{
    json_t *template = sim_template_find(call, call->params);
    const json_t *numbers = tree_get(call->params, "LaunchTemplateVersion");
    if (template == NULL)
        return refuse_unknown(call);
    if (json_array_size(numbers) == 0 || json_array_size(numbers) > MOST_DELETED)
        return sim_reject(call, "InvalidParameterValue", "Name from 1 to %d versions.",
                          MOST_DELETED);

    json_t *kept = json_array(), *deleted = json_array(), *refused = json_array();
    tree_each(version, tree_get(template, "_versions")) {
        const char *number = tree_string(version, "versionNumber");
        bool is_named = tree_contains(numbers, number);
        bool is_default = tree_is(template, "defaultVersionNumber", number);
        if (is_named)
            json_array_append_new(is_default ? refused : deleted,
                                  json_pack("{ss}", "versionNumber", number));
        if (is_named && !is_default)
            json_object_set(template, "_deleted", version);
        if (!is_named || is_default) {
            json_array_append(kept, version);
            tree_set_string(template, "latestVersionNumber", number);
        }
    }
    tree_set(template, "_versions", kept);
    save(call, template);
    return json_pack("{soso}", "successfullyDeletedLaunchTemplateVersionSet", deleted,
                     "unsuccessfullyDeletedLaunchTemplateVersionSet", refused);
}

static json_t *delete_template(sim_call *call)
{
    const json_t *template = sim_template_find(call, call->params);
    if (template == NULL)
        return refuse_unknown(call);
    account_remove(call, "template-id", tree_string(template, "launchTemplateId"));
    account_remove(call, "template", tree_string(template, "launchTemplateName"));
    return template_reply(template);
}

const sim_action sim_template_actions[] = {
    {"CreateLaunchTemplate", create_template},
    {"CreateLaunchTemplateVersion", create_version},
    {"DescribeLaunchTemplates", describe_templates},
    {"DescribeLaunchTemplateVersions", describe_versions},
    {"DeleteLaunchTemplateVersions", delete_versions},
    {"DeleteLaunchTemplate", delete_template},
    {0},
};
