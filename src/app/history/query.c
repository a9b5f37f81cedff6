#include "app/history/query.h"

#include <string.h>

#include "api/core/end_reasons.h"
#include "api/core/kinds.h"
#include "api/kubernetes/kinds.h"
#include "api/names.h"
#include "api/references.h"
#include "app/group.h"
#include "app/history/pages.h"

typedef struct {
    arena *memory;
    const history_query *query;
    const char *namespace;
    GPtrArray *parts; /* Of object_key: what the named group is made from. */
    history_result result;
} reader;

/* Matching */

static void note_parts(void *data, json_t *group)
{
    const reader *self = data;
    const char *namespace = tree_string(group, "metadata.namespace");
    provider_references found = references_of(group);
    const provider_reference parts[] = {
        found.items[0],
        found.items[1],
        {&secret_kind, tree_string(group, "spec.template.spec.bootstrap.dataSecretName")}};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        if (parts[i].kind == NULL || parts[i].name == NULL)
            continue;
        object_key *part = arena_array(self->memory, object_key, 1);
        *part = object_key_of(self->memory, parts[i].kind, namespace, parts[i].name);
        g_ptr_array_add(self->parts, part);
    }
}

/* A group that has gone, or cannot be read, still has its own entries. */
static void find_parts(reader *self, connection *source)
{
    const api_kind *const kinds[] = {&machine_deployment_kind, &machine_pool_kind};
    const history_query *query = self->query;
    for (size_t i = 0; i < G_N_ELEMENTS(kinds) && query->name != NULL; i++) {
        if (query->kind == NULL || query->kind == kinds[i])
            connection_each(source, kinds[i], query->name, note_parts, self, NULL);
    }
}

static bool is_instance(const json_t *entry, const char *name)
{
    const char *id = tree_string(entry, "instance");
    const char *last = id != NULL ? strrchr(id, '/') : NULL;
    return g_strcmp0(id, name) == 0 || (last != NULL && g_str_equal(last + 1, name));
}

static bool is_named(const reader *self, const json_t *entry)
{
    const api_kind *kind = self->query->kind;
    const char *name = self->query->name;
    array_each(const object_key, part, self->parts) {
        if (tree_is(entry, "kind", part->kind->name) && tree_is(entry, "name", part->name) &&
            tree_is(entry, "namespace", part->namespace))
            return true;
    }
    return (tree_is(entry, "name", name) && (kind == NULL || tree_is(entry, "kind", kind->name))) ||
           ((kind == NULL || kind == &machine_kind) && tree_is(entry, "machine", name)) ||
           ((kind == NULL || kind == &node_kind) && tree_is(entry, "node", name)) ||
           (kind == NULL && is_instance(entry, name));
}

static bool has_reason(const json_t *entry, const char *wanted)
{
    const char *reason = tree_string(entry, "reason");
    return reason != NULL && g_ascii_strcasecmp(reason, wanted) == 0;
}

static bool matches(const reader *self, const json_t *entry)
{
    const history_query *query = self->query;
    const char *namespace = tree_string(entry, "namespace");
    instant time =
        query->since != 0 || query->until != 0 ? instant_parse(tree_string(entry, "time")) : 0;
    return (self->namespace == NULL || namespace == NULL ||
            g_str_equal(namespace, self->namespace)) &&
           time >= query->since && (query->until == 0 || time <= query->until) &&
           (query->user == NULL || tree_is(entry, "user", query->user) ||
            tree_is(entry, "tool", query->user)) &&
           (query->reason == NULL || has_reason(entry, query->reason)) &&
           (query->name == NULL || is_named(self, entry));
}

/* Joining the entries of one machine */

static void fill_in(json_t *entry, const char *key, json_t *value)
{
    if (value != NULL && json_object_get(entry, key) == NULL)
        json_object_set(entry, key, value);
}

/* `latest` has each machine's last entry. Returns the entry that this one replaces, or NULL. */
static json_t *complete_entry(arena *memory, GHashTable *latest, json_t *entry)
{
    const char *id = tree_string(entry, tree_get(entry, "machine") ? "machine" : "instance");
    char *key = arena_printf(memory, "%s/%s", tree_string(entry, "namespace"), id ? id : "");
    json_t *earlier = g_hash_table_lookup(latest, key);
    g_hash_table_insert(latest, key, entry);
    if (!tree_is(entry, "action", "ended"))
        return NULL;
    bool was_leaving = tree_is(earlier, "action", "leaving");
    if (!tree_is(earlier, "action", "ended"))
        fill_in(entry, "node", json_object_get(earlier, "node"));
    if (was_leaving) {
        fill_in(entry, "reason", json_object_get(earlier, "reason"));
        fill_in(entry, "message", json_object_get(earlier, "message"));
        fill_in(entry, "leavingSince", json_object_get(earlier, "time"));
    }
    if (json_object_get(entry, "reason") == NULL)
        json_object_set_new(entry, "reason", json_string(END_DELETED));
    return was_leaving ? earlier : NULL;
}

static json_t *parse_entry(reader *self, const char *line)
{
    static const char *const required[] = {"time", "type", "action", "kind", "name"};
    json_t *entry = arena_tree(self->memory, tree_parse(line, strlen(line), NULL));
    for (size_t i = 0; i < G_N_ELEMENTS(required); i++) {
        if (!json_is_string(json_object_get(entry, required[i]))) {
            self->result.damaged++;
            return NULL;
        }
    }
    return entry;
}

static void read_series(reader *self, history_series series, const GPtrArray *lines)
{
    g_autoptr(GPtrArray) entries = g_ptr_array_new();
    g_autoptr(GHashTable) latest = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) replaced = g_hash_table_new(NULL, NULL);
    array_each(const char, line, lines) {
        json_t *entry = parse_entry(self, line);
        if (entry == NULL)
            continue;
        g_ptr_array_add(entries, entry);
        if (series == HISTORY_MACHINES)
            g_hash_table_add(replaced, complete_entry(self->memory, latest, entry));
    }
    array_each(json_t, entry, entries) {
        if (!g_hash_table_contains(replaced, entry) && matches(self, entry))
            g_ptr_array_add(self->result.entries, entry);
    }
}

/* The sort is stable, so within a second a change comes before what it causes. */
static int compare_times(const void *a, const void *b)
{
    return strcmp(json_string_value(json_object_get(*(json_t *const *)a, "time")),
                  json_string_value(json_object_get(*(json_t *const *)b, "time")));
}

static void collect(void *config_maps, json_t *config_map)
{
    json_array_append(config_maps, config_map);
}

bool history_read(arena *memory, connection *source, const history_query *query,
                  history_result *result, GError **error)
{
    json_auto_t *config_maps = json_array();
    connection system = *source;
    system.namespace = SYSTEM_NAMESPACE;
    if (!connection_each(&system, &config_map_kind, NULL, collect, config_maps, error))
        return false;
    history_lines stored = history_lines_of(memory, config_maps);
    reader self = {.memory = memory,
                   .query = query,
                   .namespace = source->namespace,
                   .parts = arena_list(memory),
                   .result = {.entries = arena_list(memory), .damaged = stored.damaged_pages}};
    find_parts(&self, source);
    for (history_series series = 0; series < HISTORY_SERIES_COUNT; series++) {
        if (query->type == NULL || g_str_equal(query->type, history_limits_of[series].type))
            read_series(&self, series, stored.lines[series]);
    }
    GPtrArray *entries = self.result.entries;
    g_ptr_array_sort(entries, compare_times);
    self.result.has_earlier = query->limit != 0 && entries->len > query->limit;
    if (self.result.has_earlier)
        g_ptr_array_remove_range(entries, 0, entries->len - (guint)query->limit);
    *result = self.result;
    return true;
}
