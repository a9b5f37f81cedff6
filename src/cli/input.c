#include "cli/input.h"

#include <string.h>

#include "base/substitute.h"
#include "base/suggest.h"

static gboolean no_substitution;
static char *wanted_version;

const GOptionEntry input_options[] = {
    {"no-substitution", 0, 0, G_OPTION_ARG_NONE, &no_substitution,
     "Leave ${VAR} and $$ alone, for files that are already rendered", NULL},
    {0},
};

const GOptionEntry version_options[] = {
    {"api-version", 0, 0, G_OPTION_ARG_STRING, &wanted_version,
     "The version to describe; by default the stored one", "VERSION"},
    {0},
};

char *input_escape(const char *text)
{
    return no_substitution ? g_strdup(text) : substitution_escape(text);
}

manifest_set *input_load(char **paths, manifest_options options)
{
    options.no_substitution = no_substitution;
    manifest_set *set = manifests_new(options);
    for (; *paths != NULL; paths++)
        manifests_load(set, *paths);
    return set;
}

static void refuse_kind(const char *alias, GError **error)
{
    suggestion nearest = {.typed = alias};
    for (const kind_rules *const *rules = rules_list(); *rules != NULL; rules++)
        suggestion_offer(&nearest, (*rules)->kind->name);
    if (nearest.best != NULL)
        fail(error, ERROR_INVALID, "no schema for \"%s\"; did you mean %s?", alias, nearest.best);
    else
        fail(error, ERROR_INVALID, "no schema for \"%s\"; `drover explain` lists the kinds", alias);
}

const kind_rules *input_kind(const char *alias, const char **version, GError **error)
{
    const kind_rules *rules = rules_of(kind_by_alias(alias));
    if (rules == NULL) {
        refuse_kind(alias, error);
        return NULL;
    }
    const char *name = wanted_version != NULL ? wanted_version : rules->kind->version;
    const char *slash = strchr(name, '/');
    const api_version *found = rules_version(rules, slash != NULL ? slash + 1 : name);
    if (found == NULL) {
        g_autofree char *known = rules_version_names(rules);
        fail(error, ERROR_INVALID, "%s has no version \"%s\"; use one of %s", rules->kind->name,
             name, known);
        return NULL;
    }
    *version = found->name;
    return rules;
}
