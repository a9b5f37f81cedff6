#include "app/kubernetes/scope.h"

#include "app/clients.h"
#include "base/suggest.h"
#include "schema/format.h"

bool is_core_kind(const api_kind *kind)
{
    const provider_table *provider = provider_table_of(kind);
    return g_str_equal(kind->group, CLUSTER_GROUP) ||
           (provider != NULL && provider->comes_with_core);
}

static const char *provider_name_of(const api_kind *kind)
{
    const provider_table *provider =
        is_core_kind(kind) ? provider_tables[0] : provider_table_of(kind);
    return provider != NULL ? provider->name : "";
}

static bool word_names(const char *word, const api_kind *kind)
{
    const controller *found = controller_for(kind);
    return g_str_equal(word, provider_name_of(kind)) || kind_by_alias(word) == kind ||
           (found != NULL && g_str_equal(word, found->name));
}

static bool check_word(const char *word, GError **error)
{
    suggestion nearest = {.typed = word};
    g_autoptr(GString) known = g_string_new(NULL);
    for (const provider_table *const *each = provider_tables; *each != NULL; each++) {
        if (!(*each)->comes_with_core)
            g_string_append_printf(known, "%s%s", known->len > 0 ? ", " : "", (*each)->name);
    }
    for (const controller *const *each = controller_list(); *each != NULL; each++) {
        if (word_names(word, (*each)->kind))
            return true;
        suggestion_offer(&nearest, (*each)->name);
        suggestion_offer(&nearest, provider_name_of((*each)->kind));
        g_string_append_printf(known, ", %s", (*each)->name);
    }
    if (nearest.best != NULL)
        return fail(error, ERROR_INVALID, "--controllers: there is no \"%s\"; did you mean \"%s\"?",
                    word, nearest.best);
    return fail(error, ERROR_INVALID, "--controllers: there is no \"%s\"; choose from %s", word,
                known->str);
}

static GStrv words_of(const manager_scope *scope)
{
    GStrv words = g_strsplit(scope->controllers != NULL ? scope->controllers : "", ",", -1);
    for (char **word = words; *word != NULL; word++)
        g_strstrip(*word);
    return words;
}

bool scope_check(const manager_scope *scope, GError **error)
{
    if (scope->namespace != NULL && !is_dns_label(scope->namespace))
        return fail(error, ERROR_INVALID, "--namespace: \"%s\" cannot be a namespace's name",
                    scope->namespace);
    if (scope->controllers != NULL && *scope->controllers == '\0')
        return fail(error, ERROR_INVALID, "--controllers: the list is empty");
    g_auto(GStrv) words = words_of(scope);
    for (char **word = words; *word != NULL; word++) {
        if (!check_word(*word, error))
            return false;
    }
    return true;
}

bool scope_names(const manager_scope *scope, const api_kind *kind)
{
    g_auto(GStrv) words = words_of(scope);
    for (char **word = words; *word != NULL; word++) {
        if (word_names(*word, kind))
            return true;
    }
    return false;
}

bool scope_includes(const manager_scope *scope, const api_kind *kind)
{
    return scope->controllers == NULL || scope_names(scope, kind);
}

bool scope_includes_provider(const manager_scope *scope, const api_kind *kind)
{
    for (const controller *const *each = controller_list(); *each != NULL; each++) {
        if (g_str_equal(provider_name_of((*each)->kind), provider_name_of(kind)) &&
            scope_includes(scope, (*each)->kind))
            return true;
    }
    return false;
}

json_t *scope_for_lease(const manager_scope *scope)
{
    json_auto_t *lists = json_object();
    if (scope->namespace != NULL)
        tree_set(lists, "namespaces", json_pack("[s]", scope->namespace));
    for (const controller *const *each = controller_list(); *each != NULL; each++) {
        if (scope_names(scope, (*each)->kind))
            json_array_append_new(tree_ensure_array(lists, "controllers"),
                                  json_string((*each)->name));
    }
    return json_object_size(lists) > 0 ? g_steal_pointer(&lists) : NULL;
}
