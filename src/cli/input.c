#include "cli/input.h"

#include <string.h>

#include "api/core/rules.h"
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

const kind_rules *input_kind(const char *alias, const char **version, GError **error)
{
    const kind_rules *rules = rules_of(kind_by_alias(alias));
    if (names_cluster_class(alias))
        return fail_null(error, ERROR_INVALID, CLUSTER_CLASS_REFUSAL);
    if (rules == NULL) {
        suggestion nearest = {.typed = alias};
        for (const kind_rules *const *known = rules_list(); *known != NULL; known++)
            suggestion_offer(&nearest, (*known)->kind->name);
        if (nearest.best != NULL)
            return fail_null(error, ERROR_INVALID, "no schema for \"%s\"; did you mean %s?", alias,
                             nearest.best);
        return fail_null(error, ERROR_INVALID,
                         "no schema for \"%s\"; `drover explain` lists the kinds", alias);
    }
    const char *name = wanted_version != NULL ? wanted_version : rules->kind->version;
    const char *slash = strchr(name, '/');
    const api_version *found = rules_version(rules, slash != NULL ? slash + 1 : name);
    if (found == NULL) {
        g_autofree char *known = rules_version_names(rules);
        return fail_null(error, ERROR_INVALID, "%s has no version \"%s\"; use one of %s",
                         rules->kind->name, name, known);
    }
    *version = found->name;
    return rules;
}
