#include "cloud/import.h"

imported_group *import_add_group(reconcile_context *ctx, imported_fleet *fleet, const char *noun,
                                 const char *name)
{
    arena *memory = ctx_arena(ctx);
    imported_group *group = arena_array(memory, imported_group, 1);
    *group = (imported_group){.noun = noun,
                              .name = name,
                              .spec = arena_tree(memory, json_object()),
                              .kept = arena_tree(memory, json_array()),
                              .notes = arena_tree(memory, json_array())};
    g_ptr_array_add(fleet->groups, group);
    return group;
}

void import_add_note(imported_group *group, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    json_array_append_new(group->notes, json_vsprintf(format, arguments));
    va_end(arguments);
}

bool import_wants(const import_request *request, const char *name)
{
    return request->groups == NULL || g_strv_contains((const char *const *)request->groups, name);
}

static const char *first_match(const json_t *tags, const owner_tag *known)
{
    for (; known->pattern != NULL; known++) {
        tree_each_member(key, value, tags) {
            g_autofree char *tag = g_strconcat(key, "=", json_string_value(value), NULL);
            g_autofree char *lower = g_ascii_strdown(tag, -1);
            if (g_pattern_match_simple(known->pattern, lower))
                return known->tool;
        }
    }
    return NULL;
}

const char *import_owner_in_tags(const json_t *tags, const owner_tag *known)
{
    static const owner_tag anywhere[] = {
        {"*terraform*", "Terraform"},
        {"*opentofu*", "OpenTofu"},
        {"*pulumi*", "Pulumi"},
        {"crossplane-*", "Crossplane"},
        {0},
    };
    const char *tool = first_match(tags, known);
    return tool != NULL ? tool : first_match(tags, anywhere);
}

static bool is_unusual(const json_t *value, const char *usual)
{
    if (json_array_size(value) == 1)
        return is_unusual(json_array_get(value, 0), usual);
    if (json_is_string(value))
        return !tree_is(value, "", "") && !tree_is(value, "", usual);
    return json_is_true(value) || json_is_number(value) ||
           json_object_size(value) + json_array_size(value) > 0;
}

void import_list_kept(imported_group *group, const json_t *resource, const kept_setting *settings)
{
    for (; settings->path != NULL; settings++) {
        if (is_unusual(tree_get(resource, settings->path), settings->usual) &&
            !tree_contains(group->kept, settings->phrase))
            json_array_append_new(group->kept, json_string(settings->phrase));
    }
}
