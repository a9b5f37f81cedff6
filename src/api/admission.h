/* What happens to an object on its way into a store, shared by the webhooks, the embedded store
 * and `validate`. Kinds that drover has no schema for pass unchanged, but for a new ClusterClass.
 */
#pragma once
#include "api/kind.h"
#include "base/error.h"

/* What rules and conversions may know besides the object. Any function may be NULL. */
typedef struct {
    /* The API version at which a provider kind is served, or NULL when that is not known. */
    const char *(*provider_version)(void *data, const api_kind *kind);

    /* A new array of the stored objects of one kind and namespace, or NULL when not known. */
    json_t *(*list)(void *data, const api_kind *kind, const char *namespace);
    void *data;

    /* Another provider may serve the object, so what only drover lacks is no error. */
    bool admits_unserved;

    /* As `list`, of only the object with that name. */
    json_t *(*list_named)(void *data, const api_kind *kind, const char *namespace,
                          const char *name);
} admission_context;

/* A new tree: `object` at another version of its kind, with nothing lost. */
json_t *api_convert(const json_t *object, const char *version, const admission_context *context,
                    GError **error);

/* The same without the copy. A failure changes nothing. */
bool api_convert_in_place(json_t *object, const char *version, const admission_context *context,
                          GError **error);

/* Brings an object to its kind's stored version, if drover knows both. */
void api_convert_to_stored(json_t *object);

/* Fills the defaults of `object`, which is at the stored version, and checks its schema and rules.
 * `old` is NULL on a create. The error is ERROR_INVALID and names every faulty field. */
bool api_admit(json_t *object, const json_t *old, const admission_context *context, GError **error);

/* Whether `object` may be deleted. */
bool api_admit_delete(const json_t *object, const admission_context *context, GError **error);
