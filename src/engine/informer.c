#include "engine/informer.h"

#include <string.h>

#include "api/inheritance.h"
#include "api/names.h"
#include "base/log.h"
#include "engine/internal.h"

#define LIVE_FOR SECONDS(5)
#define LONGEST_REST SECONDS(30)

static const char *const indexed_labels[] = {LABEL_CLUSTER, LABEL_DEPLOYMENT, LABEL_POOL, NULL};

/* Most objects are read just after they change, and change again soon. So the most recently used
 * stay decoded, and an object is compressed only when it is evicted from this list. */
static GQueue recent;
static guint trees_kept = 256; /* Four objects for each write that may be in flight. */

void informers_keep_many_trees(void)
{
    trees_kept = EMBEDDED_TREES_KEPT;
}

static void drop_record(cache_entry *object)
{
    if (object->record == NULL)
        return;
    g_queue_unlink(&recent, &object->recency);
    object_release(g_steal_pointer(&object->record));
}

/* Takes over `record`. */
static void keep_record(cache_entry *object, const object_meta *record)
{
    drop_record(object);
    object->record = record;
    object->recency.data = object;
    g_queue_push_head_link(&recent, &object->recency);
    if (recent.length <= trees_kept)
        return;
    cache_entry *coldest = g_queue_peek_tail(&recent);
    if (coldest->text == NULL)
        coldest->text = pack(coldest->summary.kind, coldest->record->tree);
    drop_record(coldest);
}

const object_meta *cache_entry_open(arena *memory, cache_entry *object)
{
    json_auto_t *unpacked = object->record == NULL ? unpack(object->text) : NULL;
    keep_record(object, unpacked != NULL ? object_open(object->summary.kind, unpacked)
                                         : object_retain(object->record));
    return arena_own(memory, (void *)object_retain(object->record), (GDestroyNotify)object_release);
}

json_t *object_trimmed(const api_kind *kind, json_t *object)
{
    bool has_field_owners = tree_get(object, "metadata.managedFields") != NULL;
    if (!has_field_owners && kind->trim == NULL)
        return json_incref(object);
    json_t *trimmed = tree_draft(object);
    if (has_field_owners)
        metadata_condense(tree_unshare(trimmed, "metadata"));
    if (kind->trim != NULL)
        kind->trim(trimmed);
    return trimmed;
}

watch_key informer_watch_key(const informer *self, informer_index about, const char *namespace,
                             const char *value)
{
    return watch_key_of(self, about, self->kind->cluster_scoped ? "" : namespace, value);
}

watch_key informer_label_watch_key(const informer *self, const char *namespace, const char *label,
                                   const char *value)
{
    informer_index about = INDEX_LABEL;
    for (const char *const *known = indexed_labels; g_strcmp0(*known, label) != 0; known++) {
        g_assert(*known != NULL);
        about++;
    }
    return informer_watch_key(self, about, namespace, value);
}

static guint hash_summary(const void *object)
{
    const summary *key = object;
    return g_str_hash(key->name) * 31 + g_str_hash(key->namespace);
}

static int compare_summaries(const summary *a, const summary *b)
{
    int order = strcmp(a->namespace, b->namespace);
    return order != 0 ? order : strcmp(a->name, b->name);
}

static gboolean same_summary(const void *a, const void *b)
{
    return compare_summaries(a, b) == 0;
}

static int compare_entries(const void *a, const void *b)
{
    return compare_summaries(*(const summary *const *)a, *(const summary *const *)b);
}

cache_entry *informer_find(const informer *self, const char *namespace, const char *name)
{
    summary key = {.namespace = self->kind->cluster_scoped ? "" : namespace, .name = name};
    return g_hash_table_lookup(self->entries, &key);
}

GPtrArray *informer_entries(const informer *self)
{
    GPtrArray *all = g_ptr_array_sized_new(g_hash_table_size(self->entries));
    GHashTableIter each;
    g_hash_table_iter_init(&each, self->entries);
    for (void *object; g_hash_table_iter_next(&each, &object, NULL);)
        g_ptr_array_add(all, object);
    g_ptr_array_sort(all, compare_entries);
    return all;
}

static void publish(const informer *self, watch_key changed)
{
    if (changed != 0)
        engine_publish(self->cache->engine, changed);
}

watch_key cache_entry_watch_key(const cache_entry *object, informer_index about)
{
    const summary *names = &object->summary;
    return informer_watch_key(object->informer, about, names->namespace, names->name);
}

static cache_entry *add_entry(informer *self, const object_meta *meta)
{
    cache_entry *object = g_malloc0(sizeof *object + strlen(meta->name) + strlen(meta->uid) + 2);
    char *uid = g_stpcpy(object->names, meta->name) + 1;
    g_stpcpy(uid, meta->uid);
    object->informer = self;
    object->summary = (summary){self->kind, shared_text(meta->namespace), object->names, uid,
                                .created = meta->created};
    g_hash_table_add(self->entries, object);
    return object;
}

static void free_entry(void *data)
{
    cache_entry *object = data;
    drop_record(object);
    packed_free(object->text);
    shared_release(object->labels);
    shared_release(object->indexed);
    shared_text_release(object->summary.namespace);
    shared_text_release(object->summary.controller_uid);
    g_free(object);
}

/* Moves the entry to `indexes`, and notifies the subscribers of its old and new indexes. */
static void refile(cache_entry *object, const watch_key indexes[static MOST_INDEXES])
{
    informer *self = object->informer;
    for (size_t i = 0; i < MOST_INDEXES; i++) {
        watch_key old = object->indexes[i];
        publish(self, old);
        if (old == indexes[i])
            continue;
        if (old != 0)
            multimap_remove(self->indexes, old, object);
        if (indexes[i] != 0)
            multimap_add(self->indexes, indexes[i], object);
        object->indexes[i] = indexes[i];
        publish(self, indexes[i]);
    }
    publish(self, cache_entry_watch_key(object, INDEX_SUMMARY));
}

static void remove_entry(cache_entry *object, const json_t *last)
{
    informer *self = object->informer;
    refile(object, (watch_key[MOST_INDEXES]){0});
    publish(self, cache_entry_watch_key(object, INDEX_OBJECT));
    g_hash_table_steal(self->entries, object);
    g_autoptr(arena) memory = arena_new();
    engine_note_change(self->cache->engine, object,
                       last != NULL ? last : cache_entry_open(memory, object)->tree, true);
    free_entry(object);
}

static shared_tree *hold_indexed_fields(arena *memory, const object_meta *meta)
{
    const api_kind *kind = meta->kind;
    if (kind->indexed == NULL)
        return NULL;
    void *indexed = arena_alloc(memory, 1, kind->indexed->size);
    kind->summarize(memory, meta, indexed);
    return shared_hold(arena_tree(memory, record_to_tree(kind->indexed, indexed)), kind->indexed);
}

static bool replace_shared(shared_tree **held, shared_tree *replacement)
{
    bool differs = *held != replacement;
    shared_release(*held);
    *held = replacement;
    return differs;
}

static void summarize(arena *memory, cache_entry *object, const object_meta *meta)
{
    const informer *self = object->informer;
    const char *owner = meta_controller(meta).uid;
    const char *key = self->kind->lookup_key != NULL ? self->kind->lookup_key(memory, meta) : NULL;
    watch_key indexes[MOST_INDEXES] = {
        informer_watch_key(self, INDEX_ALL, meta->namespace, NULL),
        informer_watch_key(self, INDEX_CONTROLLER, meta->namespace, owner),
        key != NULL ? informer_watch_key(self, INDEX_LOOKUP, meta->namespace, key) : 0,
    };
    for (size_t i = 0; indexed_labels[i] != NULL; i++) {
        const char *value = meta_label(meta, indexed_labels[i]);
        if (value != NULL)
            indexes[3 + i] =
                informer_label_watch_key(self, meta->namespace, indexed_labels[i], value);
    }

    summary *cached = &object->summary;
    bool differs =
        cached->deleting != meta->deleting || memcmp(indexes, object->indexes, sizeof indexes) != 0;
    differs |= replace_shared(&object->labels, shared_hold(meta_labels(meta), NULL));
    differs |= replace_shared(&object->indexed, hold_indexed_fields(memory, meta));
    if (!differs)
        return;

    shared_text_release(cached->controller_uid);
    cached->controller_uid = shared_text(owner);
    cached->deleting = meta->deleting;
    cached->labels = object->labels != NULL ? object->labels->tree : NULL;
    cached->indexed = object->indexed != NULL ? object->indexed->record : NULL;
    refile(object, indexes);
}

/* Whether the change is all in what the kind trims away, and so need not wake a reader. */
static bool is_heartbeat(arena *memory, cache_entry *object, const json_t *tree)
{
    if (object->summary.kind->trim == NULL ||
        !engine_has_subscribers(object->informer->cache->engine,
                                cache_entry_watch_key(object, INDEX_OBJECT)))
        return false;
    json_auto_t *renumbered = tree_draft(cache_entry_open(memory, object)->tree);
    tree_set(renumbered, "metadata.resourceVersion",
             json_incref(tree_get(tree, "metadata.resourceVersion")));
    return tree_equal(renumbered, tree);
}

static void update_entry(informer *self, cache_entry *object, json_t *reported)
{
    g_autoptr(arena) memory = arena_new();
    json_t *tree = arena_tree(memory, object_trimmed(self->kind, reported));
    const object_meta *meta = object_open(self->kind, tree);
    bool matters = object == NULL || !is_heartbeat(memory, object, tree);
    if (object == NULL)
        object = add_entry(self, meta);

    object->version = object_version(tree);
    object->snapshot = self->snapshot;
    g_clear_pointer(&object->text, packed_free);
    keep_record(object, meta);
    if (matters) {
        summarize(memory, object, meta);
        publish(self, cache_entry_watch_key(object, INDEX_OBJECT));
    }
    engine_note_change(self->cache->engine, object, matters ? tree : NULL, false);
}

static void on_changed(void *data, json_t *reported, bool gone)
{
    informer *self = data;
    const char *namespace = tree_string(reported, "metadata.namespace");
    const char *name = tree_string(reported, "metadata.name");
    const char *uid = tree_string(reported, "metadata.uid");
    if (name == NULL || uid == NULL)
        return;
    guint64 version = object_version(reported);
    if (!self->listing)
        self->seen = MAX(self->seen, version);

    cache_entry *object = informer_find(self, namespace != NULL ? namespace : "", name);
    if (object != NULL && (gone || !g_str_equal(object->summary.uid, uid)))
        remove_entry(g_steal_pointer(&object), gone ? reported : NULL);
    if (object != NULL && object->version == version)
        object->snapshot = self->snapshot;
    else if (!gone)
        update_entry(self, object, reported);
}

static void on_listing(void *data)
{
    informer *self = data;
    self->listing = true;
    self->listing_began = loop_uptime(self->events);
    self->snapshot++;
}

static void on_synced(void *data, guint64 version, provider_contract contract)
{
    informer *self = data;
    g_autoptr(GPtrArray) all = informer_entries(self);
    array_each(cache_entry, object, all) {
        if (object->snapshot != self->snapshot)
            remove_entry(object, NULL);
        else if (contract != self->contract)
            publish(self, cache_entry_watch_key(object, INDEX_OBJECT));
    }
    self->seen = version;
    self->contract = contract;
    self->listing = self->is_relisting = false;
    self->listed = loop_uptime(self->events);
    loop_cancel(self->events, &self->relist);
    if (self->trouble != NULL)
        publish(self, informer_watch_key(self, INDEX_STATE, NULL, NULL));
    self->was_synced = true;
    g_clear_error(&self->trouble);
    publish(self, informer_watch_key(self, INDEX_LISTED, NULL, NULL));
    engine_note_synced(self->cache->engine, self);
}

static void on_troubled(void *data, const GError *error)
{
    informer *self = data;
    bool is_news = (error == NULL) != (self->trouble == NULL) ||
                   (error != NULL && error->code != self->trouble->code);
    if (!is_news)
        return;
    if (error != NULL)
        log_line(LEVEL_WARNING, NULL, "cannot watch %s: %s", self->kind->plural, error->message);
    g_clear_error(&self->trouble);
    self->trouble = error_copy(error);
    publish(self, informer_watch_key(self, INDEX_STATE, NULL, NULL));
}

static void relist(void *data)
{
    informer *self = data;
    self->watch_began = loop_uptime(self->events);
    store_stop_watch(self->cache->objects, self->watch);
    self->watch = store_start_watch(self->cache->objects, &self->watcher);
}

bool informer_is_live(informer *self, GTimeSpan since)
{
    GTimeSpan age = loop_uptime(self->events) - self->listed;
    if (!informer_is_current(self) || self->is_relisting)
        return false;
    if (self->watch_began >= since && age <= LIVE_FOR)
        return true;
    /* A large kind takes long to list, and must not be listed all the time. */
    GTimeSpan rest = MIN(3 * (self->listed - self->listing_began), LONGEST_REST);
    self->is_relisting = true;
    loop_schedule(self->events, &self->relist, MAX(rest - age, 0), relist, self);
    return false;
}

informer *informer_new(cluster_cache *cache, const api_kind *kind)
{
    informer *self = g_new(informer, 1);
    *self = (informer){
        .kind = kind,
        .cache = cache,
        .listing = true,
        .events = cache->engine->options.events,
        .watcher = {.kind = kind,
                    .namespace = kind->cluster_scoped ? NULL : cache->namespace,
                    .listing = on_listing,
                    .changed = on_changed,
                    .synced = on_synced,
                    .troubled = on_troubled,
                    .data = self},
        .entries = g_hash_table_new_full(hash_summary, same_summary, free_entry, NULL),
        .indexes = multimap_new(),
    };
    self->watch = store_start_watch(cache->objects, &self->watcher);
    return self;
}

void informer_free(informer *self)
{
    loop_cancel(self->events, &self->relist);
    store_stop_watch(self->cache->objects, self->watch);
    g_hash_table_unref(self->entries);
    multimap_free(self->indexes);
    g_clear_error(&self->trouble);
    g_free(self);
}
