/* The cache of one cluster, be it the management cluster or a workload cluster: informers for the
 * cached kinds, and live reads for the rest. It is reference-counted, as effects can outlive a
 * workload cluster's connection. */
#pragma once
#include "engine/informer.h"
#include "engine/query.h"

struct cluster_cache {
    service live;   /* Reads live, and applies. First, so that it can be cast to its cache. */
    store *objects; /* NULL once closed. */
    engine *engine;
    const char *namespace;
    GPtrArray *informers, *signals;
};

/* Takes over `objects`, unless this becomes the engine's `home`. */
cluster_cache *cluster_cache_new(engine *owner, store *objects, const char *namespace);
cluster_cache *cluster_cache_ref(cluster_cache *self);
void cluster_cache_unref(cluster_cache *self);

/* Stops its watches, frees its informers and drops the caller's reference. */
void cluster_cache_close(cluster_cache *self);

/* Starts caching the kind if need be. */
informer *cluster_cache_informer(cluster_cache *self, const api_kind *kind);
informer *cluster_cache_find_informer(const cluster_cache *self, const api_kind *kind);

typedef struct {
    const api_kind *kind;
    const char *namespace;
    const char *name; /* NULL for a list. */
    const char *field_selector, *label_selector;
    const char *node_name; /* Optional: a write to that Node outdates the result. */

    /* Optional: it is also read again when the object of that kind and name changes. */
    const api_kind *trigger_kind;
    const char *trigger_name;
    instant since;   /* Optional: it shares no result with reads that give another time. */
    bool is_watched; /* A change to the object is awaited, whatever its labels. */
} live_read;

/* The result is an array of objects, and is read again when one of them changes. */
query *cluster_cache_query(cluster_cache *self, live_read wanted, GTimeSpan period,
                           watch_key *subscription);

/* The watch key of the queries that a write to that object outdates. */
watch_key cluster_cache_subject(const cluster_cache *self, const api_kind *kind,
                                const char *namespace, const char *name);

/* Stops the watches that no query needs any more. */
void cluster_cache_sweep(cluster_cache *self);
