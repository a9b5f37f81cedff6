#include "api/manifest.h"

#include <string.h>

#include "api/convert.h"
#include "api/core/kinds.h"
#include "api/core/rules.h"
#include "api/empty_values.h"
#include "api/kubernetes/kinds.h"
#include "api/manifest_rules.h"
#include "api/provider_table.h"
#include "base/log.h"
#include "base/substitute.h"
#include "base/text.h"

/* One file. Its text lasts as long as the set, so that a fault can be traced to its line. */
typedef struct {
    const char *name;
    substitution filled;
    const char *warned_version; /* Interned. A file gets one warning for an old version. */
} source;

typedef struct {
    manifest visible;
    const source *from;
    yaml_document document; /* Without text when the faults have their positions already. */
    const char *prefix;     /* The object's path within the document, for an item of a List. */
} manifest_entry;

struct manifest_set {
    arena *memory;
    manifest_options options;
    GStringChunk *strings;
    GPtrArray *entries;
    links *links;
    size_t faults, values;
    bool is_full;
};

static void entry_free(void *pointer)
{
    manifest *gone = pointer;
    json_decref(gone->written);
    json_decref(gone->unreconciled);
    json_decref(gone->object);
    faults_clear(&gone->faults);
    g_free(gone);
}

manifest_set *manifests_new(manifest_options options)
{
    arena *memory = arena_new();
    manifest_set *set = arena_array(memory, manifest_set, 1);
    *set = (manifest_set){.memory = memory, .options = options, .links = links_new(memory)};
    set->strings = arena_own(memory, g_string_chunk_new(4096), (GDestroyNotify)g_string_chunk_free);
    set->entries = arena_list(memory);
    g_ptr_array_set_free_func(set->entries, entry_free);
    if (options.variables == NULL)
        set->options.variables = arena_own(memory, g_get_environ(), (GDestroyNotify)g_strfreev);
    if (options.namespace == NULL && options.purpose != MANIFESTS_TO_CONVERT)
        set->options.namespace = "default";
    return set;
}

void manifests_free(manifest_set *set)
{
    if (set != NULL)
        arena_free(set->memory);
}

static const char *keep_text(manifest_set *set, const char *text)
{
    return text != NULL ? g_string_chunk_insert(set->strings, text) : "";
}

static manifest_entry *add_entry(manifest_set *set, const char *file, int line)
{
    manifest_entry *added = g_new0(manifest_entry, 1);
    added->visible = (manifest){file, line, .version = "", .namespace = "", .name = ""};
    g_ptr_array_add(set->entries, added);
    return added;
}

static void add_unreadable(manifest_set *set, const char *file, text_position at, const char *cause)
{
    manifest *added = &add_entry(set, keep_text(set, file), at.line)->visible;
    faults_add(&added->faults, FAULT_SYNTAX, "", "%s", cause);
    added->faults.items[0].position = at;
    set->faults++;
}

/* Once this is false it stays so, and the set holds an error that says why. */
static bool has_room(manifest_set *set, const char *file)
{
    bool keeps_trees = set->options.purpose != MANIFESTS_TO_VALIDATE;
    const struct {
        size_t used, limit;
        const char *what;
    } limits[] = {
        {set->entries->len, MANIFEST_OBJECT_LIMIT, "objects"},
        {set->faults, MANIFEST_FAULT_LIMIT, "faults"},
        {set->values, keeps_trees ? MANIFEST_KEPT_VALUE_LIMIT : MANIFEST_VALUE_LIMIT, "values"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(limits) && !set->is_full; i++) {
        if (limits[i].used > limits[i].limit) {
            g_autofree char *cause = g_strdup_printf("stopped at the limit of %zu %s in one run",
                                                     limits[i].limit, limits[i].what);
            add_unreadable(set, file, (text_position){0}, cause);
            set->is_full = true;
        }
    }
    return !set->is_full;
}

static void warn_of_old_version(source *from, manifest *m)
{
    if (!m->has_schema || g_str_equal(m->version, m->kind->version) ||
        rules_version(rules_of(m->kind), m->version) == NULL ||
        from->warned_version == g_intern_string(m->version))
        return;
    from->warned_version = g_intern_string(m->version);
    faults_add(&m->faults, FAULT_WARNING, "apiVersion",
               "%s is deprecated; `drover convert --to %s` updates this file", m->version,
               m->kind->version);
}

/* Nobody should mend the fields of a topology, only to learn that it is refused. */
static void refuse_cluster_class(manifest *m, const char *path)
{
    for (size_t i = m->faults.count; i > 0; i--) {
        if (path_is_within(m->faults.items[i - 1].path, path))
            faults_remove(&m->faults, i - 1);
    }
    faults_add(&m->faults, FAULT_RULE, path, CLUSTER_CLASS_REFUSAL);
}

static bool may_be_source(const api_kind *kind)
{
    return kind == &config_map_kind || kind == &secret_kind;
}

/* `marked` may be NULL. */
static void add_object(manifest_set *set, source *from, const yaml_document *document,
                       const char *prefix, json_t *tree, const json_t *marked)
{
    json_auto_t *unedited = marked != NULL ? tree_copy(tree) : NULL;
    manifest_entry *added = add_entry(set, from->name, document->line);
    *added = (manifest_entry){added->visible, from, *document, keep_text(set, prefix)};
    manifest *m = &added->visible;
    m->version = keep_text(set, version_of_object(tree));
    manifest_fill_namespace(tree, set->options.namespace);
    m->namespace = keep_text(set, tree_string(tree, "metadata.namespace"));
    m->name = keep_text(set, tree_string(tree, "metadata.name"));
    bool has_topology = tree_get(tree, "spec.topology") != NULL;
    manifest_examine(m, tree, &set->options, set->links);
    if (m->object == NULL &&
        (may_be_source(m->kind) || provider_kind_of(m->kind)->sources_path != NULL))
        m->object = json_incref(tree); /* For check_sources. */
    if (marked != NULL && m->kind != NULL)
        check_marked_variables(unedited, marked, m->kind, &m->faults);
    manifest_drop_irrelevant_faults(m, set->options.purpose);
    if (set->options.purpose != MANIFESTS_TO_DELETE &&
        (is_cluster_class(m->kind) || (m->kind == &cluster_kind && has_topology)))
        refuse_cluster_class(m, m->kind == &cluster_kind ? "spec.topology" : "kind");
    warn_of_old_version(from, m);
    set->faults += m->faults.count;
}

static void add_tree(manifest_set *set, source *from, const yaml_document *document,
                     const char *prefix, json_t *tree, const json_t *marked)
{
    const char *kind = tree_string(tree, "kind");
    const json_t *items = json_object_get(tree, "items");
    if (kind == NULL || !g_str_has_suffix(kind, "List") ||
        !(json_is_array(items) || json_is_null(items))) {
        add_object(set, from, document, prefix, tree, marked);
        return;
    }
    for (size_t i = 0; i < json_array_size(items) && has_room(set, from->name); i++) {
        g_autofree char *place = g_strdup_printf("%s.items[%zu]", prefix, i);
        add_tree(set, from, document, place, json_array_get(items, i),
                 json_array_get(json_object_get(marked, "items"), i));
    }
}

/* The marked text's version of `document`, or NULL if it has none that can be read. */
static json_t *read_marked(yaml_stream *marked, const yaml_document *document)
{
    while (!yaml_stream_ended(marked) && marked->rest.line <= document->line) {
        yaml_document twin;
        text_position at;
        json_auto_t *tree = yaml_stream_next(marked, &twin, &at, NULL);
        if (twin.line == document->line)
            return g_steal_pointer(&tree);
    }
    return NULL;
}

/* `marked` is empty, or the same text with marks. */
static void read_documents(manifest_set *set, source *from, yaml_stream stream, yaml_stream marked)
{
    while (!yaml_stream_ended(&stream) && has_room(set, from->name)) {
        yaml_document document;
        text_position at = {0};
        g_autoptr(GError) error = NULL;
        json_auto_t *tree = yaml_stream_next(&stream, &document, &at, &error);
        set->values += stream.values;
        stream.values = 0;
        if (tree == NULL) {
            at.line = substitution_source_line(&from->filled, at.line);
            add_unreadable(set, from->name, at, error->message);
        } else if (!json_is_null(tree) && has_room(set, from->name)) {
            json_auto_t *twin = read_marked(&marked, &document);
            add_tree(set, from, &document, "", tree, twin);
        }
        if (error_is(error, ERROR_LIMIT))
            break;
    }
}

static yaml_stream stream_of(const substitution *filled)
{
    return filled->text != NULL ? yaml_stream_of(filled->text->str, filled->text->len)
                                : (yaml_stream){0};
}

/* Takes over `text`. */
static void load_source(manifest_set *set, const char *file, char *text, size_t length)
{
    source *from = arena_array(set->memory, source, 1);
    from->name = keep_text(set, file);
    if (set->options.no_substitution || memchr(text, '$', length) == NULL) {
        read_documents(set, from, yaml_stream_of(arena_text(set->memory, text), length),
                       (yaml_stream){0});
        return;
    }

    unsigned marks = set->options.purpose == MANIFESTS_TO_DELETE ? MARK_UNSET : 0;
    from->filled = substitute(text, length, set->options.variables, marks, personal_mark);
    arena_own(set->memory, &from->filled, (GDestroyNotify)substitution_clear);
    g_auto(substitution) marked = {0};
    if (from->filled.has_marks)
        marked =
            substitute(text, length, set->options.variables, marks | MARK_DOUBTFUL, personal_mark);
    g_free(text);
    for (guint i = 0; i < from->filled.faults->len; i++) {
        const placeholder_fault *found = &g_array_index(from->filled.faults, placeholder_fault, i);
        add_unreadable(set, from->name, found->position, found->message);
    }
    if (from->filled.faults->len == 0)
        read_documents(set, from, stream_of(&from->filled), stream_of(&marked));
}

void manifests_load_text(manifest_set *set, const char *file, const char *text)
{
    load_source(set, file, g_strdup(text), strlen(text));
}

static void load_file(manifest_set *set, const char *path)
{
    g_autoptr(GError) error = NULL;
    size_t length = 0;
    char *text = text_read(path, &length, &error);
    if (text != NULL)
        load_source(set, path, text, length);
    else
        add_unreadable(set, path, (text_position){0}, error->message + strlen(path) + strlen(": "));
}

static bool is_manifest_name(const char *name)
{
    g_autofree char *lower = g_ascii_strdown(name, -1);
    return g_str_has_suffix(lower, ".yaml") || g_str_has_suffix(lower, ".yml") ||
           g_str_has_suffix(lower, ".json");
}

/* Hidden entries are left out, and so are links to folders, which could loop. */
static void find_files(manifest_set *set, const char *folder, GPtrArray *files)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GDir) listing = g_dir_open(folder, 0, &error);
    if (listing == NULL) {
        add_unreadable(set, folder, (text_position){0}, error->message);
        return;
    }
    for (const char *name; (name = g_dir_read_name(listing)) != NULL;) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        bool is_folder = g_file_test(path, G_FILE_TEST_IS_DIR);
        if (*name != '.' && is_folder && !g_file_test(path, G_FILE_TEST_IS_SYMLINK))
            find_files(set, path, files);
        else if (*name != '.' && !is_folder && is_manifest_name(name))
            g_ptr_array_add(files, g_steal_pointer(&path));
    }
}

void manifests_load(manifest_set *set, const char *path)
{
    g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func(g_free);
    if (!g_str_equal(path, "-") && g_file_test(path, G_FILE_TEST_IS_DIR))
        find_files(set, path, files);
    else
        g_ptr_array_add(files, g_strdup(path));
    if (files->len == 0)
        add_unreadable(set, path, (text_position){0}, "holds no .yaml, .yml or .json file");
    g_ptr_array_sort(files, compare_strings);
    for (guint i = 0; i < files->len && has_room(set, files->pdata[i]); i++)
        load_file(set, files->pdata[i]);
}

static int compare_positions(const void *a, const void *b, void *unused G_GNUC_UNUSED)
{
    text_position first = ((const fault *)a)->position, second = ((const fault *)b)->position;
    return first.line != second.line ? first.line - second.line : first.column - second.column;
}

static text_position locate(const manifest_entry *e, const json_t *outline, const char *path)
{
    g_autofree char *whole = g_strconcat(e->prefix, *path != '[' && *path ? "." : "", path, NULL);
    text_position at = yaml_locate(outline, whole);
    at.line = substitution_source_line(&e->from->filled, at.line);
    return at;
}

static void locate_faults(manifest_entry *e, const json_t *outline)
{
    fault_list *faults = &e->visible.faults;
    e->visible.line = locate(e, outline, "").line;
    for (size_t i = 0; i < faults->count; i++)
        faults->items[i].position = locate(e, outline, faults->items[i].path);
    g_qsort_with_data(faults->items, (int)faults->count, sizeof(fault), compare_positions, NULL);
}

/* Validation only warns, as its input may be a fragment that another tool completes. */
static void check_source(manifest *m, const provider_kind *user, manifest_purpose purpose)
{
    g_autoptr(GError) error = NULL;
    if (purpose == MANIFESTS_TO_DELETE || purpose == MANIFESTS_TO_CONVERT ||
        faults_errors(&m->faults) > 0 || tree_get(m->object, "sops") != NULL ||
        user->check_source(m->object, &error))
        return;
    g_auto(GStrv) parts = g_strsplit(error->message, ": ", 2);
    faults_add(&m->faults, purpose == MANIFESTS_TO_APPLY ? FAULT_RULE : FAULT_WARNING, parts[0],
               "%s", parts[1]);
}

static void check_sources(const manifest_set *set)
{
    g_autoptr(GHashTable) users = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    array_each(const manifest, m, set->entries) {
        const provider_kind *row = provider_kind_of(m->kind);
        tree_each(named,
                  row->sources_path != NULL ? tree_get(m->object, row->sources_path) : NULL) {
            char *key = g_strjoin("/", m->namespace, tree_string(named, "kind"),
                                  tree_string(named, "name"), NULL);
            g_hash_table_insert(users, key, (void *)row);
        }
    }
    array_each(manifest, m, set->entries) {
        if (!may_be_source(m->kind))
            continue;
        g_autofree char *key = g_strjoin("/", m->namespace, m->kind->name, m->name, NULL);
        const provider_kind *user = g_hash_table_lookup(users, key);
        m->is_source = user != NULL;
        if (user != NULL)
            check_source(m, user, set->options.purpose);
    }
}

bool manifests_check(manifest_set *set)
{
    links_report(set->links,
                 set->options.purpose == MANIFESTS_TO_APPLY ? FAULT_RULE : FAULT_WARNING);
    manifests_survey(set->entries);
    check_sources(set);

    json_auto_t *outline = NULL;
    const char *outlined = NULL;
    bool is_valid = true;
    array_each(manifest_entry, e, set->entries) {
        is_valid = is_valid && faults_errors(&e->visible.faults) == 0;
        if (e->document.text == NULL)
            continue;
        e->visible.line = substitution_source_line(&e->from->filled, e->document.line);
        if (e->visible.faults.count == 0)
            continue;
        if (e->document.text != outlined) {
            json_decref(outline);
            outline = yaml_outline(&e->document);
            outlined = e->document.text;
        }
        locate_faults(e, outline);
    }
    return is_valid;
}

size_t manifests_count(const manifest_set *set)
{
    return set->entries->len;
}

const manifest *manifests_get(const manifest_set *set, size_t index)
{
    return set->entries->pdata[index];
}

char *manifest_describe_fault(const manifest *m, const fault *found)
{
    g_autoptr(GString) text = g_string_new(NULL);
    if (m->kind != NULL)
        g_string_printf(text, "%.80s%s%.253s: ", m->kind->name, *m->name ? " " : "", m->name);
    if (*found->path != '\0')
        g_string_append_printf(text, "%s: ", found->path);
    return printable(g_string_append(text, found->message)->str);
}

char *manifest_fault_line(const manifest *m, const fault *found)
{
    g_autofree char *file = printable(m->file);
    g_autofree char *description = manifest_describe_fault(m, found);
    const char *severity = found->class == FAULT_WARNING ? "warning" : "error";
    if (found->position.line == 0)
        return g_strdup_printf("%s: %s: %s", file, severity, description);
    return g_strdup_printf("%s:%d:%d: %s: %s", file, found->position.line, found->position.column,
                           severity, description);
}

char *manifests_report(const manifest_set *set, bool with_warnings)
{
    GString *report = g_string_new(NULL);
    array_each(const manifest, m, set->entries) {
        for (size_t j = 0; j < m->faults.count; j++) {
            if (!with_warnings && m->faults.items[j].class == FAULT_WARNING)
                continue;
            g_autofree char *line = manifest_fault_line(m, &m->faults.items[j]);
            g_string_append_c(g_string_append(report, line), '\n');
        }
    }
    return g_string_free(report, false);
}
