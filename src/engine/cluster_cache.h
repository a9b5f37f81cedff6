/* One store as the engine sees it: tables for the kinds that it caches, and reads on demand for
 * the rest. Reference-counted, as effects can outlive a workload cluster's connection. */
#pragma once
#include "engine/informer.h"
#include "engine/query.h"

struct cluster_cache {
    service live;   /* Reads on demand. First, so that it leads back to its site. */
    store *objects; /* NULL once closed. */
    bool owns_store;
    const char *namespace;
    queries *queries;
    informer_listener listener;
    GPtrArray *informers, *signals;
};

cluster_cache *cluster_cache_new(store *objects, bool owns_store, const char *namespace,
                                 queries *answers, informer_listener listener);
cluster_cache *cluster_cache_ref(cluster_cache *self);
void cluster_cache_unref(cluster_cache *self);

/* Stops its watches, frees its tables and drops the caller's reference. */
void cluster_cache_close(cluster_cache *self);

/* Starts caching the kind if need be. */
informer *cluster_cache_informer(cluster_cache *self, const api_kind *kind);
informer *cluster_cache_find_informer(const cluster_cache *self, const api_kind *kind);

typedef struct {
    const api_kind *kind;
    const char *namespace;
    const char *name; /* NULL for a list. */
    const char *field_selector;
    const char *node_name; /* Optional: a write to that Node outdates the answer. */
} live_read;

/* The answer is an array of objects, which is read again when one of them changes. */
query *cluster_cache_query(cluster_cache *self, live_read wanted, GTimeSpan period,
                           watch_key *subscription);

/* What a write to that object outdates. */
watch_key cluster_cache_subject(const cluster_cache *self, const api_kind *kind,
                                const char *namespace, const char *name);

/* Ends the watches that no answer needs any more. */
void cluster_cache_sweep(cluster_cache *self);
