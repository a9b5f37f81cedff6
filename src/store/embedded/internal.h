/* What the parts of the embedded store share. */
#pragma once
#include "store/embedded/catalog.h"
#include "store/embedded/embedded.h"

typedef struct {
    store base;
    state_file *file;
    loop *events;
    catalog *objects;
    secret_source secrets;
    bool is_workload;
    bool admits_unserved;
    commit_member membership;
    GPtrArray *watches;
    GQueue waiting;   /* Deliveries of this turn. */
    GQueue committed; /* Deliveries whose turn has been committed. */
    change_observer observer;
    void *observer_data;
} embedded;

static inline embedded *as_embedded(store *base)
{
    return (embedded *)base;
}

/* embedded.c: tells watchers of a change, once it is committed. Either tree may be NULL. */
void embedded_announce(embedded *self, const api_kind *kind, json_t *old, json_t *object);

/* verbs.c: carries out a request at once. The result is a new reference, or NULL. */
json_t *embedded_perform(embedded *self, const store_request *request, GError **error);

/* lifecycle.c */

/* Stores `object` under a new resource version, unless it is the same as `old`, which is NULL for
 * a create. An object that has nothing left to wait for goes instead. Returns a new reference. */
json_t *embedded_write(embedded *self, const api_kind *kind, json_t *old, json_t *object);

/* Removes the object, or marks it if finalizers or a kubelet have yet to let it go. */
void embedded_delete(embedded *self, catalog_entry *found, int grace_seconds);

/* eviction.c */
bool pod_is_running(const json_t *pod);
bool embedded_may_evict(embedded *self, const json_t *pod, GError **error);

/* secrets.c */

/* Redacts a Secret, and leaves the digest of its values. Returns them, or NULL. */
json_t *secret_seal(const embedded *self, json_t *secret);

/* The object, and if it is a Secret, those of its values that are known. A new reference. */
json_t *embedded_open(embedded *self, catalog_entry *found);

/* Makes a Secret's values known, if they are not. */
bool embedded_recall(embedded *self, catalog_entry *found, GError **error);
