/* The cached objects of one kind in one store, kept current by a watch. */
#pragma once
#include "engine/multimap.h"
#include "engine/packed.h"
#include "engine/reconcile.h"
#include "engine/shared.h"
#include "io/loop.h"
#include "store/store.h"

typedef struct informer informer;
typedef struct queue_item queue_item;
typedef struct cluster_cache cluster_cache;

/* What about a table can be subscribed to. The last four are also its indexes. */
typedef enum {
    INDEX_STATE,  /* Trouble began or ended. */
    INDEX_LISTED, /* A snapshot is complete. */
    INDEX_OBJECT,
    INDEX_SUMMARY,
    INDEX_WRITING,
    INDEX_ALL,
    INDEX_CONTROLLER,
    INDEX_LOOKUP,
    INDEX_LABEL,
} informer_index;

enum {
    MOST_INDEXES = 6
};

typedef struct {
    summary summary; /* First, so that a summary leads back to its entry. */
    informer *informer;
    queue_item *item; /* Set by the engine if the kind has a controller. */
    guint64 version;

    packed *text;              /* NULL until the tree is first put to rest. */
    const object_meta *record; /* NULL unless it was used lately. */
    GList recency;
    guint snapshot; /* The last that mentioned it. */
    shared_tree *labels, *indexed;
    watch_key indexes[MOST_INDEXES]; /* 0 where there is none. */
    char names[];
} cache_entry;

typedef struct {
    void (*publish)(void *data, watch_key changed);

    /* `tree` is NULL when only the version moved. A gone entry is freed afterwards. */
    void (*changed)(void *data, cache_entry *object, const json_t *tree, bool gone);
    void (*synced)(void *data, informer *source);
    void *data;
} informer_listener;

struct informer {
    const api_kind *kind;
    cluster_cache *cache;
    provider_contract contract;
    bool listing; /* Also until the first snapshot. */
    bool was_synced;
    GError *trouble;
    guint64 seen; /* Every change up to this version is in the table. */

    loop *events;
    GTimeSpan watch_began, listing_began, listed; /* Uptimes. */
    timer *relist;
    bool is_relisting;

    store *source;
    store_watcher watcher;
    store_watch *watch;
    informer_listener listener;
    GHashTable *entries;
    multimap *indexes;
    packer packer;
    guint snapshot;
};

informer *informer_new(cluster_cache *cache, loop *events, store *source, const api_kind *kind,
                       const char *namespace, informer_listener listener);
void informer_free(informer *self);

static inline bool informer_is_current(const informer *self)
{
    return !self->listing && self->trouble == NULL;
}

/* Whether it has just been listed, by a request sent at the uptime `since` or later, and so owes
 * nothing to a watch that may have gone silent. If not, it is listed again under a new watch. */
bool informer_is_live(informer *self, GTimeSpan since);

cache_entry *informer_find(const informer *self, const char *namespace, const char *name);

/* A new array of all entries, by namespace and name. */
GPtrArray *informer_entries(const informer *self);

/* `value` is a name, a UID or a key, as the facet has it. */
watch_key informer_watch_key(const informer *self, informer_index about, const char *namespace,
                             const char *value);
watch_key informer_label_watch_key(const informer *self, const char *namespace, const char *label,
                                   const char *value);

/* The kind's record, which lasts as long as `memory`. */
const object_meta *cache_entry_open(arena *memory, cache_entry *object);

/* A new reference to `object`, or to a draft of it, without what no pass reads. */
json_t *object_trimmed(const api_kind *kind, json_t *object);

/* Spends memory on speed: the embedded store shares its trees, and waits for no network. */
void informers_keep_many_trees(void);
