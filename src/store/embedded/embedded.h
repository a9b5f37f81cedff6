/* The store that needs no server: an API server's semantics over a state file. */
#pragma once
#include "store/embedded/state_file.h"
#include "store/store.h"

/* The file keeps only a digest of a Secret's values. When they are wanted in a later run, `recall`
 * gets the Secret without them and returns a new tree with `data` or `stringData`, an array of such
 * trees, or NULL. If none matches the digest, getting the Secret fails. Lists leave such values
 * out. */
typedef struct {
    json_t *(*recall)(void *data, const json_t *secret);
    void *data;
} secret_source;

#define SPACE_OBJECTS "objects"
#define SPACE_WORKLOAD "workload" /* The simulated workload cluster. */

/* Borrows `file` and `events`. `secrets` may be NULL. */
store *embedded_store_new(state_file *file, loop *events, const char *space,
                          const secret_source *secrets, GError **error);

/* For the copy of a fleet whose kinds other providers may serve: see admission_context. */
void embedded_admit_unserved(store *base);

/* Reading without the loop, of what may not be committed yet. Both give new references to trees
 * that must not be edited; a list is ordered by namespace and name. */
json_t *embedded_get(store *base, const api_kind *kind, const char *namespace, const char *name);
json_t *embedded_list(store *base, const api_kind *kind, const char *namespace);

/* Visits a kind's objects one at a time. Most of those whose JSON lacks `text` are skipped. */
void embedded_each_mentioning(store *base, const api_kind *kind, const char *text,
                              object_visitor visit, void *data);

/* A new array of the kinds that have objects, by name. Not for a file opened with STATE_READ. */
GPtrArray *embedded_kinds(store *base);

/* Visits a kind's committed objects by namespace and name, straight from the file. `wanted` may
 * narrow them to a namespace or a name. */
bool embedded_scan(state_file *file, const char *space, const store_request *wanted,
                   object_visitor visit, void *data, GError **error);

/* Stores an object from another store as it is, with its UID, times and status. */
void embedded_import(store *base, const json_t *object);

/* Drops an object and all that depends on it, as if they had never been. Nobody is told. */
void embedded_forget(store *base, const api_kind *kind, const char *namespace, const char *name);

/* Called after each single change, from inside the write. `old` is NULL for a new object, and
 * `object` for one that is gone. It may read the store, and nothing more. */
typedef void (*change_observer)(void *data, const api_kind *kind, const json_t *old,
                                const json_t *object);
void embedded_observe(store *base, change_observer observer, void *data);
