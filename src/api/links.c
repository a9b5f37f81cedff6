#include "api/links.h"

#include <stdint.h>
#include <stdlib.h>

#include "api/convert.h"
#include "api/core/kinds.h"
#include "api/manifest_rules.h"
#include "base/suggest.h"

/* Without these limits, the search for hints would take quadratic time. */
enum {
    MOST_NAMES_COMPARED = 100,
    MOST_NAMES_SUGGESTED = 1000,
    MOST_RIVALS_COMPARED = 200,
};

typedef struct {
    manifest *from;
    const char *path;
    const api_kind *kind;
    const char *name;
} reference;

typedef struct {
    manifest *from;
    const char *path;
    group_ref earlier;
} ordering;

/* A term is "namespace/key=value", and equal terms share one address. */
typedef struct {
    manifest *from;
    const char *path;
    guint first_term, label_count, wanted_count; /* The first labels are the selector's. */
} selection;

struct links {
    GPtrArray *objects;
    GArray *references;
    GArray *orderings; /* Those of one object are adjacent. */
    GArray *selections;
    GPtrArray *terms;
    GStringChunk *strings;
};

links *links_new(arena *memory)
{
    GDestroyNotify free_array = (GDestroyNotify)g_array_unref;
    links *self = arena_array(memory, links, 1);
    self->objects = arena_list(memory);
    self->references = arena_own(memory, g_array_new(false, false, sizeof(reference)), free_array);
    self->orderings = arena_own(memory, g_array_new(false, false, sizeof(ordering)), free_array);
    self->selections = arena_own(memory, g_array_new(false, false, sizeof(selection)), free_array);
    self->terms = arena_list(memory);
    self->strings =
        arena_own(memory, g_string_chunk_new(4096), (GDestroyNotify)g_string_chunk_free);
    return self;
}

void links_begin(links *self, manifest *m)
{
    g_ptr_array_add(self->objects, m);
}

static manifest *current(const links *self)
{
    return self->objects->pdata[self->objects->len - 1];
}

void links_note_reference(links *self, const char *path, const api_kind *kind, const char *name)
{
    reference noted = {current(self), path, kind, g_string_chunk_insert(self->strings, name)};
    g_array_append_val(self->references, noted);
}

void links_note_order(links *self, const char *path, const group_ref *earlier)
{
    ordering noted = {current(self),
                      path,
                      {earlier->kind,
                       g_string_chunk_insert_const(self->strings, earlier->namespace),
                       g_string_chunk_insert(self->strings, earlier->name)}};
    g_array_append_val(self->orderings, noted);
    if (g_str_equal(earlier->namespace, noted.from->namespace))
        links_note_reference(self, path, earlier->kind, earlier->name);
}

static void add_term(links *self, const char *key, const json_t *value)
{
    g_autofree char *term =
        g_strconcat(current(self)->namespace, "/", key, "=", json_string_value(value), NULL);
    g_ptr_array_add(self->terms, g_string_chunk_insert_const(self->strings, term));
}

void links_note_selector(links *self, const char *path, const json_t *selector,
                         const json_t *labels)
{
    bool is_simple = json_array_size(tree_get(selector, "matchExpressions")) == 0;
    const json_t *wanted = is_simple ? tree_get(selector, "matchLabels") : NULL;
    selection noted = {current(self), path, self->terms->len, (guint)json_object_size(labels),
                       (guint)json_object_size(wanted)};
    g_array_append_val(self->selections, noted);
    tree_each_member(key, value, wanted)
        add_term(self, key, value);
    tree_each_member(key, value, labels) {
        if (json_object_get(wanted, key) == NULL)
            add_term(self, key, value);
    }
}

G_GNUC_PRINTF(3, 4) static void warn(manifest *m, const char *path, const char *format, ...)
{
    g_autofree char *written =
        convert_path_down(rules_version(rules_of(m->kind), m->version), path);
    va_list arguments;
    va_start(arguments, format);
    faults_addv(&m->faults, FAULT_WARNING, written, format, arguments);
    va_end(arguments);
}

/* For each kind and namespace, its manifests by name. */
static GHashTable *index_names(const links *self, fault_class for_repeats)
{
    GHashTable *groups = g_hash_table_new_full(manifest_group_hash, manifest_group_equal, NULL,
                                               (GDestroyNotify)g_hash_table_unref);
    array_each(manifest, m, self->objects) {
        GHashTable *names = g_hash_table_lookup(groups, m);
        if (names == NULL)
            g_hash_table_insert(groups, m, names = g_hash_table_new(g_str_hash, g_str_equal));
        const manifest *first = g_hash_table_lookup(names, m->name);
        if (first != NULL)
            faults_add(&m->faults, for_repeats, "metadata.name",
                       "this object is already given in %s", first->file);
        else if (*m->name != '\0')
            g_hash_table_insert(names, (char *)m->name, m);
    }
    return groups;
}

static void warn_of_absence(const reference *wanted, GHashTable *names)
{
    suggestion nearest = {.typed = wanted->name};
    if (names != NULL && g_hash_table_size(names) <= MOST_NAMES_COMPARED) {
        g_autoptr(GList) sorted =
            g_list_sort(g_hash_table_get_keys(names), (GCompareFunc)g_strcmp0);
        for (const GList *name = sorted; name != NULL; name = name->next)
            suggestion_offer(&nearest, name->data);
    }
    g_autofree char *hint =
        nearest.best != NULL ? g_strdup_printf("; did you mean \"%s\"?", nearest.best) : NULL;
    warn(wanted->from, wanted->path, "%.63s \"%.253s\" is not in the input%s", wanted->kind->name,
         wanted->name, hint != NULL ? hint : "");
}

/* An object's Cluster is the first reference that it notes. */
static void report_references(const links *self, GHashTable *groups)
{
    const manifest *beside_its_cluster = NULL;
    int absences = 0;
    for (guint i = 0; i < self->references->len; i++) {
        const reference *wanted = &g_array_index(self->references, reference, i);
        GHashTable *names = g_hash_table_lookup(
            groups, &(manifest){.kind = wanted->kind, .namespace = wanted->from->namespace});
        bool is_present = names != NULL && g_hash_table_contains(names, wanted->name);
        if (is_present && wanted->kind == &cluster_kind)
            beside_its_cluster = wanted->from;
        if (!is_present && (names != NULL || beside_its_cluster == wanted->from))
            warn_of_absence(wanted, absences++ < MOST_NAMES_SUGGESTED ? names : NULL);
    }
}

/* `path` is the orderings that the search has followed, and its last leads back to `again`. */
static void refuse_circle(const GPtrArray *path, const manifest *again)
{
    g_autoptr(GString) names = g_string_new(NULL);
    array_each(const ordering, step, path) {
        if ((names->len > 0 || step->from == again) && names->len < 400)
            g_string_append_printf(names, "%.63s after ", step->from->name);
    }
    const ordering *last = path->pdata[path->len - 1];
    faults_add(&last->from->faults, FAULT_RULE, last->path,
               "makes a circle, in which no group could start: %s%.63s", names->str, again->name);
}

/* A depth-first search. `unvisited` maps a manifest to its first ordering. */
static void search_circles(const links *self, GHashTable *groups, GHashTable *unvisited,
                           ordering *first)
{
    const ordering *end = &g_array_index(self->orderings, ordering, self->orderings->len);
    g_autoptr(GPtrArray) path = g_ptr_array_new();
    g_autoptr(GHashTable) on_path = g_hash_table_new(NULL, NULL);
    for (ordering *step = first; step != NULL;) {
        g_ptr_array_add(path, step);
        g_hash_table_add(on_path, step->from);
        g_hash_table_remove(unvisited, step->from);
        GHashTable *names = g_hash_table_lookup(
            groups, &(manifest){.kind = step->earlier.kind, .namespace = step->earlier.namespace});
        const manifest *earlier =
            names != NULL ? g_hash_table_lookup(names, step->earlier.name) : NULL;
        if (earlier != NULL && g_hash_table_contains(on_path, earlier))
            refuse_circle(path, earlier);
        step = g_hash_table_lookup(unvisited, earlier);
        while (step == NULL && path->len > 0) {
            ordering *done = g_ptr_array_steal_index(path, path->len - 1);
            g_hash_table_remove(on_path, done->from);
            step = done + 1 < end && done[1].from == done->from ? done + 1 : NULL;
        }
    }
}

static void report_circles(const links *self, GHashTable *groups)
{
    g_autoptr(GHashTable) unvisited = g_hash_table_new(NULL, NULL);
    for (guint i = self->orderings->len; i-- > 0;) {
        ordering *each = &g_array_index(self->orderings, ordering, i);
        g_hash_table_insert(unvisited, each->from, each);
    }
    for (guint i = 0; i < self->orderings->len; i++) {
        ordering *each = &g_array_index(self->orderings, ordering, i);
        if (g_hash_table_contains(unvisited, each->from))
            search_circles(self, groups, unvisited, each);
    }
}

/* For each term, the selections whose labels have it. */
static GHashTable *index_labels(const links *self)
{
    GHashTable *carriers =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    for (guint i = 0; i < self->selections->len; i++) {
        selection *each = &g_array_index(self->selections, selection, i);
        for (guint j = 0; j < each->label_count; j++) {
            void *term = self->terms->pdata[each->first_term + j];
            GPtrArray *with_term = g_hash_table_lookup(carriers, term);
            if (with_term == NULL)
                g_hash_table_insert(carriers, term, with_term = g_ptr_array_sized_new(1));
            g_ptr_array_add(with_term, each);
        }
    }
    return carriers;
}

static int compare_addresses(const void *a, const void *b)
{
    uintptr_t first = (uintptr_t) * (void *const *)a, second = (uintptr_t) * (void *const *)b;
    return (first > second) - (first < second);
}

static void report_rival(const links *self, const selection *own, GHashTable *carriers)
{
    if (own->wanted_count == 0)
        return;
    void **wanted = self->terms->pdata + own->first_term;
    const GPtrArray *rivals = NULL;
    for (guint i = 0; i < own->wanted_count; i++) {
        const GPtrArray *with_term = g_hash_table_lookup(carriers, wanted[i]);
        if (with_term == NULL)
            return;
        rivals = rivals == NULL || with_term->len < rivals->len ? with_term : rivals;
    }
    for (guint i = 0; i < MIN(rivals->len, MOST_RIVALS_COMPARED); i++) {
        const selection *rival = rivals->pdata[i];
        bool matches = !g_str_equal(rival->from->name, own->from->name);
        for (guint j = 0; matches && j < own->wanted_count; j++) {
            /* Selections lie in one array, so each term's are in order of address. */
            const GPtrArray *with_term = g_hash_table_lookup(carriers, wanted[j]);
            matches = bsearch(&rival, with_term->pdata, with_term->len, sizeof(void *),
                              compare_addresses) != NULL;
        }
        if (matches) {
            warn(own->from, own->path, "also matches the machines of %.63s", rival->from->name);
            return;
        }
    }
}

void links_report(links *self, fault_class for_repeats)
{
    g_autoptr(GHashTable) groups = index_names(self, for_repeats);
    report_references(self, groups);
    report_circles(self, groups);
    g_autoptr(GHashTable) carriers = index_labels(self);
    for (guint i = 0; i < self->selections->len; i++)
        report_rival(self, &g_array_index(self->selections, selection, i), carriers);
}
