/* The cached objects of one kind in one store, kept current by a watch. */
#pragma once
#include "engine/multimap.h"
#include "engine/packed.h"
#include "engine/pass.h"
#include "engine/shared.h"
#include "io/loop.h"
#include "store/store.h"

typedef struct table table;
typedef struct task task;
typedef struct site site;

/* What about a table can be subscribed to. The last four are also its indexes. */
typedef enum {
    FACET_STATE,  /* Trouble began or ended. */
    FACET_LISTED, /* A snapshot is complete. */
    FACET_OBJECT,
    FACET_SUMMARY,
    FACET_WRITING,
    FACET_ALL,
    FACET_CONTROLLER,
    FACET_LOOKUP,
    FACET_LABEL,
} facet;

enum {
    MOST_INDEXES = 6
};

typedef struct {
    summary summary; /* First, so that a summary leads back to its entry. */
    table *table;
    task *task; /* Set by the engine if the kind has a controller. */
    guint64 version;

    packed *text;              /* NULL until the tree is first put to rest. */
    const object_meta *record; /* NULL unless it was used lately. */
    GList recency;
    guint snapshot; /* The last that mentioned it. */
    shared_tree *labels, *traits;
    topic indexes[MOST_INDEXES]; /* 0 where there is none. */
    char names[];
} entry;

typedef struct {
    void (*publish)(void *data, topic changed);

    /* `tree` is NULL when only the version moved. A gone entry is freed afterwards. */
    void (*changed)(void *data, entry *object, const json_t *tree, bool gone);
    void (*synced)(void *data, table *source);
    void *data;
} table_listener;

struct table {
    const api_kind *kind;
    site *site;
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
    table_listener listener;
    GHashTable *entries;
    multimap *indexes;
    packer packer;
    guint snapshot;
};

table *table_new(site *place, loop *events, store *source, const api_kind *kind,
                 const char *namespace, table_listener listener);
void table_free(table *self);

static inline bool table_is_current(const table *self)
{
    return !self->listing && self->trouble == NULL;
}

/* Whether it has just been listed, by a request sent at the uptime `since` or later, and so owes
 * nothing to a watch that may have gone silent. If not, it is listed again under a new watch. */
bool table_is_live(table *self, GTimeSpan since);

entry *table_find(const table *self, const char *namespace, const char *name);

/* A new array of all entries, by namespace and name. */
GPtrArray *table_entries(const table *self);

/* `value` is a name, a UID or a key, as the facet has it. */
topic table_topic(const table *self, facet about, const char *namespace, const char *value);
topic table_label_topic(const table *self, const char *namespace, const char *label,
                        const char *value);

/* The kind's record, which lasts as long as `memory`. */
const object_meta *entry_open(arena *memory, entry *object);

/* A new reference to `object`, or to a draft of it, without what no pass reads. */
json_t *object_trimmed(const api_kind *kind, json_t *object);

/* Spends memory on speed: the embedded store shares its trees, and waits for no network. */
void tables_keep_many_trees(void);
