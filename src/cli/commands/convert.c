#include "api/convert.h"

#include <stdio.h>
#include <string.h>

#include "api/names.h"
#include "cli/command.h"
#include "cli/input.h"

static char *target;

static const GOptionEntry options[] = {
    {"to", 0, 0, G_OPTION_ARG_STRING, &target, "The API version to write, such as v1beta2",
     "VERSION"},
    {0},
};

G_GNUC_PRINTF(2, 3) static void note(const manifest *m, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *line =
        manifest_fault_line(m, &(fault){FAULT_WARNING, "", message, {m->line, 1}});
    (void)fprintf(stderr, "%s\n", line);
}

/* Kinds do not share their versions: take the newest served one up to the target, or the oldest. */
static const char *version_for(const kind_rules *rules)
{
    const char *chosen = NULL;
    for (const api_version *version = rules->versions; version->name != NULL; version++) {
        if (!version->file_only && (chosen == NULL || strcmp(version->name, target) <= 0))
            chosen = version->name;
    }
    return chosen;
}

static bool is_served_somewhere(void)
{
    const kind_rules *const *rules = rules_list();
    while (*rules != NULL && !g_str_equal(version_for(*rules), target))
        rules++;
    return *rules != NULL;
}

/* A reference gets the version at which its object is written out, or else the last one seen. */
static const char *referred_version(void *seen, const api_kind *kind)
{
    return rules_of(kind) != NULL ? version_for(rules_of(kind)) : g_hash_table_lookup(seen, kind);
}

/* Removes the conversion annotation, which does not belong in a file, and warns of each field that
 * is lost with it. */
static void drop_leftovers(const manifest *m, json_t *object, GHashTable *seen)
{
    json_auto_t *leftovers = convert_leftovers(object);
    tree_each_member(path, pair, leftovers) {
        const json_t *original = json_array_get(pair, 1);
        const api_kind *referred = kind_of_object(original);
        if (referred == NULL && path_is_within(path, "spec"))
            note(m, "%s is dropped or rounded, as %s has no room for it", path, m->kind->version);
        else if (referred != NULL && !g_hash_table_contains(seen, referred))
            g_hash_table_insert(seen, (void *)referred, g_strdup(version_of_object(original)));
    }
    annotate(object, ANNOTATION_CONVERSION_DATA, NULL);
}

static json_t *converted(const manifest *m, GHashTable *seen, GError **error)
{
    if (!m->has_schema)
        return json_incref(m->written);
    const char *version = version_for(rules_of(m->kind));
    if (!g_str_equal(version, target))
        note(m, "written as %s, as this kind has no %s", version, target);

    drop_leftovers(m, m->written, seen);
    json_t *object = api_convert(
        m->written, version,
        &(admission_context){.provider_version = referred_version, .data = seen}, error);
    json_auto_t *leftovers = convert_leftovers(object);
    tree_each_member(path, pair, leftovers) {
        if (path_is_within(path, "spec"))
            note(m, "%s is kept in an annotation, as %s has no room for it", path, version);
    }
    return object;
}

static exit_status print_all(const manifest_set *set, GError **error)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    for (size_t i = 0; i < manifests_count(set); i++) {
        const manifest *m = manifests_get(set, i);
        g_hash_table_insert(seen, (void *)m->kind, g_strdup(m->version));
    }
    for (size_t i = 0; i < manifests_count(set); i++) {
        json_auto_t *object = converted(manifests_get(set, i), seen, error);
        if (object == NULL)
            return STATUS_FAILED;
        g_autofree char *text = yaml_dump(object);
        g_autofree char *escaped = input_escape(text);
        printf("%s%s", i > 0 ? "---\n" : "", escaped);
    }
    return STATUS_DONE;
}

static exit_status run(char **paths, GError **error)
{
    if (target == NULL || !is_served_somewhere())
        return usage_error(error, "--to needs an API version, such as v1beta1 or v1beta2");
    if (*paths == NULL)
        return usage_error(error, "name a file, a folder, or - for standard input");

    g_autoptr(manifest_set) set =
        input_load(paths, (manifest_options){.purpose = MANIFESTS_TO_CONVERT});
    if (manifests_check(set))
        return print_all(set, error);
    g_autofree char *faults = manifests_report(set, false);
    (void)fputs(faults, stderr);
    return STATUS_FAILED;
}

const command convert_command = {
    .name = "convert",
    .arguments = "--to VERSION PATH...",
    .summary = "Rewrite manifests at another API version",
    .examples = "drover convert --to v1beta2 old/workers.yaml > workers.yaml",
    .options = {options, input_options},
    .run = run,
};
