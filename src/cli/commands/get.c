/* drover get */
#include <string.h>

#include "api/core/kinds.h"
#include "api/instance_facts.h"
#include "api/kubernetes/kinds.h"
#include "api/selector.h"
#include "app/connection.h"
#include "base/nonempty.h"
#include "base/yaml.h"
#include "cli/changes.h"
#include "cli/command.h"
#include "cli/options.h"
#include "cli/show/terminal.h"
#include "schema/columns.h"
#include "store/embedded/redact.h"

typedef enum {
    AS_TABLE,
    AS_WIDE_TABLE,
    AS_NAMES,
    AS_JSON,
    AS_YAML,
} output_format;

static char *output, *selector_text;

typedef struct {
    output_format format;
    const char *name; /* NULL for all. */
    const json_t *selector;
    bool shows_namespace, shows_name;
    instant now;
    json_t *columns;
    grid *rows;
    size_t count;
} listing;

/* Kubernetes' own kinds have no schema here. For a Machine, see with_instance. */
static const struct {
    const api_kind *kind;
    const char *name, *type, *path;
} built_in_columns[] = {
    {&event_kind, "Age", "date", ".metadata.creationTimestamp"},
    {&event_kind, "Type", "string", ".type"},
    {&event_kind, "Reason", "string", ".reason"},
    {&event_kind, "Kind", "string", ".involvedObject.kind"},
    {&event_kind, "Object", "string", ".involvedObject.name"},
    {&event_kind, "Message", "string", ".message"},
    {&machine_kind, "Type", "string", ".instance.type"},
    {&machine_kind, "Spot", "string", ".instance.spot"},
    {&machine_kind, "Image", "string", ".instance.image"},
    {&node_kind, "Ready", "string", ".status.conditions[?(@.type==\"Ready\")].status"},
    {&node_kind, "Age", "date", ".metadata.creationTimestamp"},
    {&node_kind, "Provider ID", "string", ".spec.providerID"},
};

/* The columns that a narrow window does without, in this order. */
static const char *const spare_machine_columns[] = {
    "CLUSTER", "AVAILABLE", "UP-TO-DATE", "NAMESPACE", "NODE NAME",
    "VERSION", "READY",     "AGE",        "IMAGE",     NULL};

static void add_column(json_t *columns, const char *name, const char *type, const char *path)
{
    json_array_append_new(columns,
                          json_pack("{ss ss ss}", "name", name, "type", type, "jsonPath", path));
}

static json_t *columns_of(const api_kind *kind, bool is_wide)
{
    json_auto_t *all = kind->version != NULL ? schema_columns(kind->name, kind->version) : NULL;
    json_t *shown = json_array();
    tree_each(column, all) {
        if (kind == &machine_kind && tree_is(column, "jsonPath", ".status.failureDomain"))
            json_object_update_new(
                column, json_pack("{ss ss}", "name", "Zone", "jsonPath", ".instance.zone"));
        if (is_wide || tree_int(column, "priority", 0) == 0)
            json_array_append(shown, column);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(built_in_columns); i++) {
        if (built_in_columns[i].kind == kind)
            add_column(shown, built_in_columns[i].name, built_in_columns[i].type,
                       built_in_columns[i].path);
    }
    if (json_array_size(shown) == 0)
        add_column(shown, "Age", "date", ".metadata.creationTimestamp");
    return shown;
}

static void add_heading(const listing *self)
{
    if (self->shows_namespace)
        grid_add(self->rows, TONE_PLAIN, "NAMESPACE");
    if (self->shows_name)
        grid_add(self->rows, TONE_PLAIN, "NAME");
    tree_each(column, self->columns) {
        g_autofree char *title = g_ascii_strup(tree_string(column, "name"), -1);
        grid_add(self->rows, TONE_PLAIN, "%s", title);
    }
    grid_end_row(self->rows);
}

static void add_row(const listing *self, const json_t *object)
{
    if (self->shows_namespace)
        grid_add(self->rows, TONE_PLAIN, "%s", tree_string(object, "metadata.namespace"));
    if (self->shows_name)
        grid_add(self->rows, TONE_PLAIN, "%s", tree_string(object, "metadata.name"));
    tree_each(column, self->columns) {
        const json_t *value = column_value(column, object);
        g_autofree char *dumped = value != NULL && !json_is_string(value) ? tree_dump(value) : NULL;
        const char *text = dumped != NULL ? dumped : json_string_value(value);
        if (text != NULL && tree_is(column, "type", "date"))
            grid_add(self->rows, TONE_PLAIN, "%s",
                     age_format(self->now - instant_parse(text)).text);
        else
            grid_add(self->rows, TONE_PLAIN, "%s", text != NULL ? text : "");
    }
    grid_end_row(self->rows);
}

/* A new tree: the Machine with the member "instance", for its columns. */
static json_t *with_instance(const json_t *machine_tree)
{
    g_autoptr(arena) memory = arena_new();
    instance_facts facts = instance_facts_read(memory, &(object_meta){(json_t *)machine_tree});
    const char *domain = nonempty_or(tree_string(machine_tree, "status.failureDomain"),
                                     tree_string(machine_tree, "spec.failureDomain"));
    const char *on_demand = facts.type != NULL ? "no" : NULL;
    json_t *whole = tree_draft(machine_tree);
    tree_set(whole, "instance",
             json_pack("{ss* ss* ss* ss*}", "zone", nonempty_or(facts.zone, domain), "type",
                       facts.type, "spot", facts.is_spot ? "yes" : on_demand, "image",
                       facts.image));
    return whole;
}

/* Items are printed as they come, so that a large fleet is never all in memory. */
static void print_item(const listing *self, const json_t *object)
{
    bool is_json = self->format == AS_JSON;
    g_autofree char *text =
        is_json ? json_dumps(object, JSON_INDENT(2) | JSON_ENSURE_ASCII) : yaml_dump(object);
    g_auto(GStrv) lines = g_strsplit(g_strchomp(text), "\n", -1);
    if (self->count == 0)
        printf(is_json ? "{\n  \"apiVersion\": \"v1\",\n  \"kind\": \"List\",\n  \"items\": ["
                       : "apiVersion: v1\nkind: List\nitems:");
    else if (is_json)
        putchar(',');
    for (char **line = lines; *line != NULL; line++) {
        const char *dash = line == lines ? "- " : "  ";
        printf("\n%s%s", is_json ? "    " : dash, *line);
    }
}

static void show(void *data, json_t *object)
{
    listing *self = data;
    if (!selector_matches(self->selector, tree_get(object, "metadata.labels")))
        return;
    if (self->format >= AS_JSON) {
        json_auto_t *shown = tree_draft(object);
        tree_set(shown, "metadata.managedFields", NULL);
        if (kind_of_object(shown) == &secret_kind)
            secret_redact(shown);
        print_item(self, shown);
    } else if (self->format == AS_NAMES) {
        g_autofree char *kind = g_ascii_strdown(tree_string(object, "kind"), -1);
        say_line(stdout, TONE_PLAIN, "%s/%s", kind, tree_string(object, "metadata.name"));
    } else {
        json_auto_t *shown =
            kind_of_object(object) == &machine_kind ? with_instance(object) : json_incref(object);
        add_row(self, shown);
    }
    self->count++;
}

static void print_table(const listing *self, const api_kind *kind)
{
    bool is_narrowed = kind == &machine_kind && self->format == AS_TABLE &&
                       grid_drop_columns(self->rows, terminal_width(stdout), spare_machine_columns);
    grid_print(self->rows, stdout);
    if (is_narrowed)
        say_line(stdout, TONE_FAINT, "Some columns do not fit; -o wide shows all.");
}

static void finish(const listing *self, const api_kind *kind)
{
    if (self->format == AS_JSON)
        puts(self->count > 0 ? "\n  ]\n}"
                             : "{\"apiVersion\": \"v1\", \"kind\": \"List\", \"items\": []}");
    else if (self->format == AS_YAML)
        puts(self->count > 0 ? "" : "apiVersion: v1\nkind: List\nitems: []");
    else if (self->count == 0)
        say_line(stderr, TONE_PLAIN, "No %s found.", kind->plural);
    else if (self->format != AS_NAMES)
        print_table(self, kind);
}

static exit_status run_get(char **arguments, GError **error)
{
    if (arguments[0] == NULL || g_strv_length(arguments) > 2)
        return usage_error(error, "name a kind, and at most one object");
    int format = choice_of("--output", output,
                           (const char *[]){"table", "wide", "name", "json", "yaml", NULL}, error);
    if (format < 0 || !flags_agree(error))
        return STATUS_USAGE;
    json_auto_t *selector = selector_parse(nonempty_or(selector_text, ""), error);
    if (selector == NULL) {
        g_prefix_error(error, "--selector: ");
        return STATUS_USAGE;
    }
    if (selector_text != NULL && (arguments[1] != NULL || strchr(arguments[0], '/') != NULL))
        return usage_error(error, "give a name or --selector, not both");
    g_autoptr(connection) source = connection_open(flags_store(), false, error);
    if (source == NULL)
        return STATUS_FAILED;
    g_auto(GStrv) parts = g_strsplit(*arguments[0] != '\0' ? arguments[0] : "/", "/", 2);
    const api_kind *kind = kind_as_typed(source, parts[0], error);
    if (kind == NULL)
        return STATUS_USAGE;
    connection_announce(source, &console);

    json_auto_t *columns = columns_of(kind, format == AS_WIDE_TABLE);
    g_autoptr(grid) rows = grid_new();
    listing self = {
        .format = (output_format)format,
        .name = parts[1] != NULL ? parts[1] : arguments[1],
        .selector = selector,
        .shows_namespace = source->namespace == NULL && !kind->cluster_scoped,
        .shows_name = kind != &event_kind,
        .now = state_now(source->file),
        .columns = columns,
        .rows = rows,
    };
    add_heading(&self);
    if (!connection_each(source, kind, self.name, show, &self, error))
        return STATUS_FAILED;
    if (self.name != NULL && self.count == 0) {
        fail(error, ERROR_NOT_FOUND, "there is no %s named '%s'", kind->name, self.name);
        return STATUS_FAILED;
    }
    finish(&self, kind);
    return STATUS_DONE;
}

static const GOptionEntry get_options[] = {
    {"output", 'o', 0, G_OPTION_ARG_STRING, &output, "table, wide, name, json or yaml", "FORMAT"},
    {"selector", 'l', 0, G_OPTION_ARG_STRING, &selector_text,
     "Only objects with these labels: a=b,c!=d,e in (f,g)", "TERMS"},
    {NULL},
};

const command get_command = {
    .name = "get",
    .arguments = "KIND [NAME]",
    .summary = "List objects, as kubectl does",
    .examples = "drover get machines\n"
                "drover get machines -l cluster.x-k8s.io/deployment-name=web\n"
                "drover get md web -o yaml\n"
                "drover get machinepools -A --kubeconfig management.kubeconfig",
    .options = {get_options, store_options, listing_options},
    .run = run_get,
};
