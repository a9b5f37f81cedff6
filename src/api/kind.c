#include "api/kind.h"

#include <string.h>

#include "api/meta.h"

/* The rule by which Cluster API finds a provider's CRD. */
static char *plural_of(const char *name)
{
    g_autofree char *lower = g_ascii_strdown(name, -1);
    size_t length = strlen(lower);
    if (length > 1 && lower[length - 1] == 'y' && strchr("aeiou", lower[length - 2]) == NULL)
        return g_strdup_printf("%.*sies", (int)length - 1, lower);
    bool hisses = g_str_has_suffix(lower, "s") || g_str_has_suffix(lower, "x") ||
                  g_str_has_suffix(lower, "ch") || g_str_has_suffix(lower, "sh");
    return g_strconcat(lower, hisses ? "es" : "s", NULL);
}

static guint hash_kind(const void *kind)
{
    return g_str_hash(((const api_kind *)kind)->name);
}

static gboolean same_kind(const void *a, const void *b)
{
    const api_kind *first = a, *second = b;
    return g_str_equal(first->name, second->name) && g_str_equal(first->group, second->group);
}

static GHashTable *all_kinds;
static GQueue made_up; /* The latest last. */

const api_kind *kind_of(const char *group, const char *name)
{
    if (all_kinds == NULL) {
        all_kinds = g_hash_table_new(hash_kind, same_kind);
        for (const api_kind *const *known = kind_list(); *known != NULL; known++)
            g_hash_table_add(all_kinds, (void *)*known);
    }
    api_kind *kind = g_hash_table_lookup(all_kinds, &(api_kind){.group = group, .name = name});
    if (kind == NULL) {
        kind = g_new(api_kind, 1);
        *kind =
            (api_kind){g_strdup(group), g_strdup(name), plural_of(name), .record = &bare_record};
        g_hash_table_add(all_kinds, kind);
        g_queue_push_tail(&made_up, kind);
    }
    return kind;
}

guint kinds_made_up(void)
{
    return made_up.length;
}

void kinds_forget_since(guint count)
{
    while (made_up.length > count) {
        g_autofree api_kind *kind = g_queue_pop_tail(&made_up);
        g_hash_table_remove(all_kinds, kind);
        g_free((char *)kind->group);
        g_free((char *)kind->name);
        g_free((char *)kind->plural);
    }
}

const api_kind *kind_of_api_version(const char *api_version, const char *name)
{
    if (api_version == NULL || name == NULL)
        return NULL;
    const char *slash = strchr(api_version, '/');
    g_autofree char *group = g_strndup(api_version, slash ? (size_t)(slash - api_version) : 0);
    return kind_of(group, name);
}

const api_kind *kind_of_object(const json_t *object)
{
    return kind_of_api_version(tree_string(object, "apiVersion"), tree_string(object, "kind"));
}

static bool is_spelling(const char *alias, const char *name, const char *group)
{
    if (name == NULL || g_ascii_strncasecmp(alias, name, strlen(name)) != 0)
        return false;
    const char *rest = alias + strlen(name);
    return *rest == '\0' || (*rest == '.' && g_str_equal(rest + 1, group));
}

bool kind_is_spelt(const api_kind *kind, const char *alias)
{
    const char *names[] = {kind->name, kind->plural, kind->short_names[0], kind->short_names[1]};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        if (is_spelling(alias, names[i], kind->group))
            return true;
    }
    return false;
}

const api_kind *kind_by_alias(const char *alias)
{
    for (const api_kind *const *known = kind_list(); *known != NULL; known++) {
        if (kind_is_spelt(*known, alias))
            return *known;
    }
    return NULL;
}

char *kind_api_version(const api_kind *kind, const char *version)
{
    return g_strconcat(kind->group, *kind->group != '\0' ? "/" : "", version, NULL);
}
