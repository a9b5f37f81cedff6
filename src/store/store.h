/* Where objects live: a Kubernetes API server (kube/) or an SQLite file (embedded/). Objects cross
 * this interface as trees at their kind's stored version, with apiVersion and kind set. Resource
 * versions are decimal numbers that grow within one kind. */
#pragma once
#include "api/kind.h"
#include "base/error.h"

typedef enum {
    STORE_GET,
    STORE_LIST,         /* Completes with an array: all pages of one current snapshot. */
    STORE_CREATE,       /* Ignores the status of a kind that has the subresource. */
    STORE_PATCH,        /* A merge patch; metadata.uid and .resourceVersion are preconditions. */
    STORE_PATCH_STATUS, /* For the status alone. An API server checks only .resourceVersion. */
    STORE_DELETE,       /* Dependents follow in the background. Completes with no result. */
    STORE_EVICT,        /* A Pod. ERROR_THROTTLED, naming the budget, if one forbids it. */
} store_verb;

typedef void (*object_visitor)(void *data, json_t *object);

typedef struct {
    store_verb verb;
    const api_kind *kind;
    const char *namespace;      /* NULL or "": cluster-scoped, or all namespaces. */
    const char *name;           /* Not for lists. */
    json_t *body;               /* Creates and patches. It is not changed. */
    const char *uid;            /* Optional precondition of a delete or an eviction. */
    const char *field_selector; /* Optional for a list: one "path=value". */
    const char *label_selector; /* Optional for a list, as kubectl takes it. */
    const char *version;        /* Optional and interned: another API version to speak. */
    int grace_seconds;          /* Of an eviction; 0 leaves the Pod's own. */
    bool metadata_suffices; /* The result may lack all else, its true apiVersion and kind too. */

    /* For one object of any kind: a server is asked where it keeps the kind at `version`. */
    bool discovers;
    bool is_confidential; /* The body is from a Secret, so a state file keeps only its name. */

    /* Optional for a list: takes each object as it arrives, in place of the array. A store that
     * has them all in memory anyway ignores it. */
    object_visitor visit;
    void *visit_data;
} store_request;

/* A copy that lasts as long as `memory`. */
static inline store_request store_request_keep(arena *memory, store_request request)
{
    request.namespace = arena_copy(memory, request.namespace);
    request.name = arena_copy(memory, request.name);
    request.uid = arena_copy(memory, request.uid);
    request.field_selector = arena_copy(memory, request.field_selector);
    request.label_selector = arena_copy(memory, request.label_selector);
    request.body = arena_tree(memory, tree_copy(request.body));
    return request;
}

typedef struct {
    const api_kind *kind;
    const char *namespace; /* NULL for all. */
    const char *label;     /* Optional: only objects that have this label. */
    bool changes_only;     /* List nothing, and report only metadata. */

    /* A snapshot is `listing`, then `changed` for each object, then `synced`; what it did not
     * mention is gone. One comes first, and another whenever changes may have been missed. The
     * tree is borrowed and shared: take a reference to keep it, and never edit it. */
    void (*listing)(void *data);
    void (*changed)(void *data, json_t *object, bool gone);
    void (*synced)(void *data, guint64 resource_version, provider_contract contract);

    /* Changes are not arriving, or with NULL, they are again. The store keeps trying. */
    void (*troubled)(void *data, const GError *error);
    void *data;
} store_watcher;

/* Stores call a watcher through these, as only its `changed` must be set. */
static inline void watcher_tell_listing(const store_watcher *self)
{
    if (self->listing != NULL)
        self->listing(self->data);
}

static inline void watcher_tell_synced(const store_watcher *self, guint64 resource_version,
                                       provider_contract contract)
{
    if (self->synced != NULL)
        self->synced(self->data, resource_version, contract);
}

static inline void watcher_tell_trouble(const store_watcher *self, const GError *error)
{
    if (self->troubled != NULL)
        self->troubled(self->data, error);
}

/* How many objects the embedded store keeps parsed: five for each of some 13,000 machines. The
 * engine's cache shares those trees, and so keeps as many. */
enum {
    EMBEDDED_TREES_KEPT = 65536
};

typedef struct store store;
typedef struct store_watch store_watch;

typedef struct {
    void (*send)(store *self, const store_request *request, completion done);
    store_watch *(*watch)(store *self, const store_watcher *watcher);
    void (*unwatch)(store *self, store_watch *watch);
    void (*free)(store *self);
} store_methods;

struct store {
    const store_methods *methods;
};

/* Copies what it needs. Completes with the object as stored, once that is durable. A write that
 * ends in ERROR_UNCERTAIN may have happened. */
static inline void store_send(store *self, const store_request *request, completion done)
{
    self->methods->send(self, request, done);
}

/* Copies `watcher`, and calls it only from the loop. Its callbacks may send, and start watches. */
static inline store_watch *store_start_watch(store *self, const store_watcher *watcher)
{
    return self->methods->watch(self, watcher);
}

/* Do not call this from the watch's own callbacks. */
static inline void store_stop_watch(store *self, store_watch *watch)
{
    if (watch != NULL)
        self->methods->unwatch(self, watch);
}

/* Ends its watches, and completes open requests with ERROR_CANCELLED. Do not call this from the
 * store's callbacks. */
static inline void store_free(store *self)
{
    if (self != NULL)
        self->methods->free(self);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(store, store_free)
