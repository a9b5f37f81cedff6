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

/* What a watch key of an informer stands for. The last four are also the informer's indexes. */
typedef enum {
    INDEX_STATE,  /* The watch began to fail, or recovered. */
    INDEX_LISTED, /* A list is complete. */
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
    summary summary; /* First, so that a summary can be cast to its entry. */
    informer *informer;
    queue_item *item; /* Set by the engine if the kind has a controller. */
    guint64 version;

    packed *text;              /* NULL until `record` is first evicted. */
    const object_meta *record; /* NULL unless it was used lately. */
    GList recency;
    guint snapshot; /* The number of the last list that had the object. */
    shared_tree *labels, *indexed;
    watch_key indexes[MOST_INDEXES]; /* 0 where there is none. */
    char names[];
} cache_entry;

struct informer {
    const api_kind *kind;
    cluster_cache *cache;
    provider_contract contract;
    bool listing; /* Also true before the first list. */
    bool was_synced;
    GError *trouble;
    guint64 seen; /* Every change up to this resourceVersion is cached. */

    loop *events;
    GTimeSpan watch_began, listing_began, listed; /* Uptimes. */
    timer *relist;
    bool is_relisting;

    store_watcher watcher;
    store_watch *watch;
    GHashTable *entries;
    multimap *indexes;
    guint snapshot;
};

informer *informer_new(cluster_cache *cache, const api_kind *kind);
void informer_free(informer *self);

static inline bool informer_is_current(const informer *self)
{
    return !self->listing && self->trouble == NULL;
}

/* Whether the cache comes from a recent list that was requested at the uptime `since` or later, and
 * so does not depend on a watch that may have gone silent. If not, this starts a relist. */
bool informer_is_live(informer *self, GTimeSpan since);

cache_entry *informer_find(const informer *self, const char *namespace, const char *name);

/* A new array of all entries, by namespace and name. */
GPtrArray *informer_entries(const informer *self);

/* `value` is a name, a UID or a lookup key, depending on `about`. */
watch_key informer_watch_key(const informer *self, informer_index about, const char *namespace,
                             const char *value);
watch_key informer_label_watch_key(const informer *self, const char *namespace, const char *label,
                                   const char *value);

/* For INDEX_OBJECT, INDEX_SUMMARY or INDEX_WRITING. */
watch_key cache_entry_watch_key(const cache_entry *object, informer_index about);

/* The kind's record, which lasts as long as `memory`. */
const object_meta *cache_entry_open(arena *memory, cache_entry *object);

/* A new reference to `object`, or to a draft of it without the fields that no reconciler reads. */
json_t *object_trimmed(const api_kind *kind, json_t *object);

/* Evicts fewer decoded objects. For the embedded store, which holds the same trees anyway. */
void informers_keep_many_trees(void);
