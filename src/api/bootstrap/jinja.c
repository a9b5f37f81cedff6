#include "api/bootstrap/jinja.h"

#include <string.h>

#include "base/yaml.h"

/* A tag gives way to a numbered marker while the YAML is written. The " #" has the string quoted,
 * so that what Jinja puts there stays a string too. */
#define MARKER "{{ #"

/* cloud-init has Jinja drop the newline after a statement or a comment, which could be the YAML's
 * own. So the text's newline is dropped here, and this empty expression follows. */
#define KEEPS_NEWLINE "{{ '' }}"

#define CODE "(?>'[^']*'|\"[^\"]*\"|[^'\"])*?"
#define RAW_BLOCK "\\{%[-+]?\\s*raw\\s*-?%\\}.*?\\{%[-+]?\\s*endraw\\s*[-+]?%\\}"
#define STATEMENT "\\{%" CODE "%\\}|\\{#.*?#\\}"
#define EXPRESSION "\\{\\{" CODE "\\}\\}"
#define OPENER "\\{[{%#]"
#define PATTERN "(" RAW_BLOCK ")\\n?|(" STATEMENT ")\\n?|(" EXPRESSION ")|(" OPENER ")"

enum {
    GROUP_RAW_BLOCK = 1,
    GROUP_STATEMENT,
    GROUP_EXPRESSION,
    GROUP_OPENER,
};

typedef struct {
    GRegex *pattern;
    GPtrArray *tags;
} tag_table;

static char *replace_each(const tag_table *table, const char *text, GRegexEvalCallback replace)
{
    if (strchr(text, '{') == NULL)
        return g_strdup(text);
    char *replaced =
        g_regex_replace_eval(table->pattern, text, -1, 0, 0, replace, (void *)table, NULL);
    return replaced != NULL ? replaced : g_strdup(text);
}

static gboolean hide_tag(const GMatchInfo *match, GString *out, void *data)
{
    const tag_table *table = data;
    int group = g_match_info_get_match_count(match) - 1;
    g_autofree char *found = g_match_info_fetch(match, group);
    char *tag = NULL;
    if (group == GROUP_RAW_BLOCK) {
        g_string_append(out, found); /* It is text, and needs YAML's escapes. */
        tag = g_strdup(KEEPS_NEWLINE);
    } else if (group == GROUP_OPENER) {
        tag = g_strdup_printf("{{ '%s' }}", found);
    } else {
        tag = g_strconcat(found, group == GROUP_STATEMENT ? KEEPS_NEWLINE : "", NULL);
    }
    g_string_append_printf(out, MARKER "%u }}", table->tags->len);
    g_ptr_array_add(table->tags, tag);
    return false;
}

static gboolean restore_tag(const GMatchInfo *match, GString *out, void *data)
{
    const tag_table *table = data;
    g_autofree char *found = g_match_info_fetch(match, 0);
    guint64 index = g_str_has_prefix(found, MARKER)
                        ? g_ascii_strtoull(found + strlen(MARKER), NULL, 10)
                        : G_MAXUINT64;
    g_string_append(out, index < table->tags->len ? table->tags->pdata[index] : found);
    return false;
}

static json_t *with_tags_hidden(const tag_table *table, const json_t *value)
{
    if (json_is_string(value)) {
        g_autofree char *text = replace_each(table, json_string_value(value), hide_tag);
        return json_string_nocheck(text);
    }
    json_t *copy = json_copy((json_t *)value);
    json_object_clear(copy);
    json_array_clear(copy);
    tree_each(item, value)
        json_array_append_new(copy, with_tags_hidden(table, item));
    tree_each_member(key, member, value) {
        g_autofree char *hidden = replace_each(table, key, hide_tag);
        json_object_set_new(copy, hidden, with_tags_hidden(table, member));
    }
    return copy;
}

char *jinja_yaml_dump(const json_t *tree)
{
    static GRegex *pattern;
    if (pattern == NULL)
        pattern = g_regex_new(PATTERN, G_REGEX_DOTALL | G_REGEX_RAW, 0, NULL);
    g_autoptr(GPtrArray) tags = g_ptr_array_new_with_free_func(g_free);
    const tag_table table = {pattern, tags};
    json_auto_t *hidden = with_tags_hidden(&table, tree);
    g_autofree char *text = yaml_dump(hidden);
    return replace_each(&table, text, restore_tag);
}
