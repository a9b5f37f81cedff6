#include <stdio.h>
#include <string.h>

#include "api/core/kinds.h"
#include "api/core/policy.h"
#include "base/suggest.h"
#include "cli/command.h"
#include "cli/input.h"
#include "schema/describe.h"

enum {
    PAGE_WIDTH = 80,
    INDENT = 2,
};

static gboolean recursive;
static char *output;

static const GOptionEntry options[] = {
    {"recursive", 0, 0, G_OPTION_ARG_NONE, &recursive, "List the fields at every depth", NULL},
    {"output", 'o', 0, G_OPTION_ARG_STRING, &output, "text, or markdown for a reference page",
     "FORM"},
    {0},
};

static void print_paragraph(const char *text, int indent)
{
    g_auto(GStrv) words = g_strsplit(text != NULL ? text : "", " ", -1);
    int column = 0;
    for (char **word = words; *word != NULL; word++) {
        if (column > 0 && column + 1 + (int)strlen(*word) > PAGE_WIDTH) {
            (void)putchar('\n');
            column = 0;
        }
        column += printf("%*s%s", column == 0 ? indent : 1, "", *word);
    }
    if (column > 0)
        (void)putchar('\n');
}

static void print_fields(const schema *shape, int indent)
{
    const schema *object = schema_innermost(shape);
    for (size_t i = 0; i < object->field_count; i++) {
        const schema *field = &object->fields[i];
        g_autofree char *type = schema_describe(field);
        printf("%s%*s%s  <%s>\n", recursive ? "" : "\n", indent, "", field->name, type);
        if (recursive)
            print_fields(field, indent + INDENT);
        else
            print_paragraph(field->about, indent + INDENT);
    }
}

static void print_policy(const api_kind *kind)
{
    if (kind != &machine_deployment_kind && kind != &machine_pool_kind)
        return;
    printf("\nANNOTATIONS:\n");
    for (const policy_annotation *known = policy_annotations; known->key != NULL; known++) {
        if (known->scope >= FOR_OWN_POOLS && kind == &machine_deployment_kind)
            continue;
        printf("\n  %s: \"%s\"\n", known->key, known->example);
        print_paragraph(known->description, 2 * INDENT);
    }
}

static const schema *find_field(const schema *shape, const char *path, GError **error)
{
    while (*path != '\0') {
        const schema *object = schema_innermost(shape);
        bool is_item = *path == '[';
        g_autofree char *name = path_take_step(&path);
        shape = is_item ? shape : schema_field(object, name);
        if (shape != NULL)
            continue;
        suggestion nearest = {.typed = name};
        for (size_t i = 0; i < object->field_count; i++)
            suggestion_offer(&nearest, object->fields[i].name);
        if (nearest.best != NULL)
            return fail_null(error, ERROR_INVALID, "no field \"%s\"; did you mean \"%s\"?", name,
                             nearest.best);
        return fail_null(error, ERROR_INVALID, "no field \"%s\" at this version; see --api-version",
                         name);
    }
    return shape;
}

static void print_text(const api_kind *kind, const char *version, const schema *shape,
                       const char *path)
{
    printf("KIND:     %s\nVERSION:  %s/%s\n", kind->name, kind->group, version);
    if (*path != '\0') {
        g_autofree char *type = schema_describe(shape);
        printf("FIELD:    %s  <%s>\n", path, type);
    }
    (void)putchar('\n');
    print_paragraph(shape->about, 0);
    if (schema_innermost(shape)->field_count > 0) {
        printf("\nFIELDS:\n");
        print_fields(shape, INDENT);
    }
    if (*path == '\0' || g_str_equal(path, "metadata.annotations"))
        print_policy(kind);
}

static char *table_cell(const char *text)
{
    GString *cell = g_string_new(text);
    g_string_replace(cell, "|", "\\|", 0);
    g_string_replace(cell, "<", "&lt;", 0);
    return g_string_free(cell, false);
}

/* Status is shown one level deep, as its conditions are the same everywhere. */
static void print_rows(const schema *shape, const char *prefix)
{
    const schema *object = schema_innermost(shape);
    for (size_t i = 0; i < object->field_count; i++) {
        const schema *field = &object->fields[i];
        g_autofree char *path = g_strconcat(prefix, *prefix ? "." : "", field->name, NULL);
        if (!path_is_within(path, "spec") && !path_is_within(path, "status"))
            continue;
        g_autofree char *type = schema_describe(field);
        g_autofree char *type_cell = table_cell(type);
        g_autofree char *about = table_cell(field->about);
        printf("| `%s` | %s | %s |\n", path, type_cell, about);
        g_autofree char *inner = g_strconcat(path, field->type == SCHEMA_LIST ? "[]" : "", NULL);
        if (!path_is_within(prefix, "status"))
            print_rows(field, inner);
    }
}

static void print_markdown(const api_kind *kind, const char *version, const schema *shape,
                           const char *path)
{
    printf("\n## %s\n\n`%s/%s`. %s\n\n| Field | Type | Meaning |\n|---|---|---|\n", kind->name,
           kind->group, version, shape->about);
    print_rows(shape, path);
}

static void print_all_kinds(bool as_markdown)
{
    if (as_markdown)
        printf(
            "# Field reference\n\nWritten by `drover explain -o markdown`. For an older version, "
            "run\n`drover explain KIND --recursive --api-version VERSION`.\n");
    for (const kind_rules *const *rules = rules_list(); *rules != NULL; rules++) {
        const api_kind *kind = (*rules)->kind;
        const schema *shape = schema_find(kind->name, kind->version);
        if (as_markdown) {
            print_markdown(kind, kind->version, shape, "");
            continue;
        }
        g_autofree char *versions = rules_version_names(*rules);
        printf("%s  (%s)\n", kind->name, versions);
        print_paragraph(shape->about, INDENT);
    }
}

static exit_status run(char **arguments, GError **error)
{
    int as_markdown =
        choice_of("--output", output, (const char *const[]){"text", "markdown", NULL}, error);
    if (as_markdown < 0)
        return STATUS_USAGE;
    if (g_strv_length(arguments) > 1)
        return usage_error(error, "name one kind or field, such as md.spec.rollout");
    if (*arguments == NULL) {
        print_all_kinds(as_markdown);
        return STATUS_DONE;
    }

    g_auto(GStrv) parts = g_strsplit(*arguments, ".", 2);
    const char *path = parts[0] != NULL && parts[1] != NULL ? parts[1] : "";
    const char *version = NULL;
    const kind_rules *rules = input_kind(parts[0] != NULL ? parts[0] : "", &version, error);
    const schema *shape =
        rules != NULL ? find_field(schema_find(rules->kind->name, version), path, error) : NULL;
    if (shape == NULL)
        return STATUS_USAGE;
    (as_markdown ? print_markdown : print_text)(rules->kind, version, shape, path);
    return STATUS_DONE;
}

const command explain_command = {
    .name = "explain",
    .arguments = "[KIND[.FIELD]]",
    .summary = "Describe a kind or one of its fields",
    .examples = "drover explain md.spec.rollout.strategy\n"
                "drover explain md.metadata.annotations\n"
                "drover explain machinepool --recursive --api-version v1beta1",
    .options = {options, version_options},
    .run = run,
};
