/* Where the objects of one kind are on an API server. */
#pragma once
#include "api/kind.h"

#define ACCEPT_METADATA "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
#define ACCEPT_METADATA_LIST "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"

/* The name under which the API server records the fields that drover writes. */
#define FIELD_MANAGER "drover"

typedef struct {
    const api_kind *kind;
    const char *version; /* Lasts as long as the program. */
    provider_contract contract;
} kube_resource;

/* A new path with each step escaped. `namespace`, `name` and `subresource` may be NULL. */
GString *kube_path(kube_resource resource, const char *namespace, const char *name,
                   const char *subresource);

/* Adds a query parameter, unless `value` is NULL. */
void kube_path_add(GString *path, const char *key, const char *value);

/* Sets apiVersion and kind, which items of lists and bare metadata lack. */
void kube_resource_stamp(kube_resource resource, json_t *object);

/* Some imitations of an API server give their objects no UID. Such an object gets a stand-in, made
 * from its name and creation time, which is never sent back. */
void kube_ensure_uid(json_t *object);
bool kube_is_stand_in_uid(const char *uid);
