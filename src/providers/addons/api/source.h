/* A source is a ConfigMap or a Secret whose values are manifests. These functions take its tree,
 * from a store or from a file. */
#pragma once
#include "base/arena.h"
#include "base/error.h"

/* "sha256:" and the digest of its values in the order of their keys, as Cluster API records it. */
const char *source_hash(arena *memory, const json_t *source);

/* Fails for a Secret of any type but the one that marks it as meant for a set. */
bool source_check_type(const json_t *source, GError **error);

/* A new reference to the array of its objects, in an order in which they can be created. It is
 * shared, and may be empty. Each object has an apiVersion, a kind and a name. An error starts with
 * the path of the faulty value, and quotes none of it. */
json_t *source_objects(const json_t *source, GError **error);

/* Both checks. */
bool source_check(const json_t *source, GError **error);
