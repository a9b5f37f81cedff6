/* One store as the engine sees it: tables for the kinds that it caches, and reads on demand for
 * the rest. Reference-counted, as effects can outlive a workload cluster's connection. */
#pragma once
#include "engine/query.h"
#include "engine/table.h"

struct site {
    service live;   /* Reads on demand. First, so that it leads back to its site. */
    store *objects; /* NULL once closed. */
    bool owns_store;
    const char *namespace;
    queries *queries;
    table_listener listener;
    GPtrArray *tables, *signals;
};

site *site_new(store *objects, bool owns_store, const char *namespace, queries *answers,
               table_listener listener);
site *site_ref(site *self);
void site_unref(site *self);

/* Stops its watches, frees its tables and drops the caller's reference. */
void site_close(site *self);

/* Starts caching the kind if need be. */
table *site_table(site *self, const api_kind *kind);
table *site_find_table(const site *self, const api_kind *kind);

typedef struct {
    const api_kind *kind;
    const char *namespace;
    const char *name; /* NULL for a list. */
    const char *field_selector;
    const char *node_name; /* Optional: a write to that Node outdates the answer. */
} live_read;

/* The answer is an array of objects, which is read again when one of them changes. */
query *site_ask(site *self, live_read wanted, GTimeSpan period, topic *subscription);

/* What a write to that object outdates. */
topic site_subject(const site *self, const api_kind *kind, const char *namespace, const char *name);

/* Ends the watches that no answer needs any more. */
void site_sweep(site *self);
