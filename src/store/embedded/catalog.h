/* The objects of one embedded store, in memory: the recently used as trees, and the rest as text.
 */
#pragma once
#include "api/kind.h"
#include "store/embedded/state_file.h"

typedef struct catalog catalog;

typedef struct {
    const api_kind *kind;
    char *key; /* "namespace/name" */
    char *uid;
    char *owners;   /* UIDs, joined by spaces. */
    json_t *values; /* A Secret's data, when known. It is in neither the tree nor the text. */

    /* Exactly one is set. */
    json_t *tree;
    char *text; /* A GRefString. */

    GList recency;
} catalog_entry;

/* A writable file is read whole at once. A read-only one is read a kind at a time, on demand. */
catalog *catalog_new(state_file *file, const char *space);
void catalog_free(catalog *self);

catalog_entry *catalog_find(catalog *self, const api_kind *kind, const char *namespace,
                            const char *name);
catalog_entry *catalog_find_uid(const catalog *self, const char *uid);

/* A new array of UIDs, and not of entries, as removing one dependent may remove another. */
json_t *catalog_dependents(const catalog *self, const char *uid);

/* New arrays, in a fixed order. A namespace of NULL or "" means all. */
GPtrArray *catalog_list(catalog *self, const api_kind *kind, const char *namespace);
GPtrArray *catalog_kinds(const catalog *self);

/* A new reference to a tree that is never edited. */
json_t *catalog_open(catalog *self, catalog_entry *found);

/* Adds or replaces an object, keeping a reference to `tree`. */
catalog_entry *catalog_put(catalog *self, const api_kind *kind, json_t *tree);
void catalog_remove(catalog *self, catalog_entry *found);

/* Writes the rows that have changed since the last save to the state file. */
void catalog_save(catalog *self);

/* A new tree from an entry's text. */
json_t *entry_text_parse(const char *text);
