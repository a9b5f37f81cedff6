/* Kinds of object. There is one api_kind per group and name, so pointers can be compared. */
#pragma once
#include "api/record.h"

#define CLUSTER_GROUP "cluster.x-k8s.io"
#define INFRASTRUCTURE_GROUP "infrastructure." CLUSTER_GROUP
#define BOOTSTRAP_GROUP "bootstrap." CLUSTER_GROUP
#define CONTROL_PLANE_GROUP "controlplane." CLUSTER_GROUP

typedef struct api_kind {
    const char *group; /* "" for Kubernetes' core group. */
    const char *name;
    const char *plural;
    const char *version; /* The one that drover reads and stores; NULL if only a CRD can tell. */
    const char *short_names[2];
    bool cluster_scoped;

    /* The struct that a reconciler sees. It starts with an object_meta, which the field table
     * leaves out. */
    const record_type *record;

    /* Optional: the few fields that scans need, which the cache keeps decoded. Objects with equal
     * indexed fields share one copy, so leave out what is unique to an object. `summarize` fills a
     * zeroed struct. */
    const record_type *indexed;
    void (*summarize)(arena *memory, const void *record, void *indexed);

    /* Optional: a value by which objects can be looked up, such as a Node's provider ID. */
    const char *(*lookup_key)(arena *memory, const void *record);

    /* Optional: drops from a draft what no reconciler reads, before the object is cached. */
    void (*trim)(json_t *object);
} api_kind;

/* Never NULL: a kind that drover does not know is made up, with a bare object_meta as its record,
 * and lasts until it is forgotten. */
const api_kind *kind_of(const char *group, const char *name) __attribute__((returns_nonnull));

/* Frees the kinds that were made up since kinds_made_up returned `count`. Nothing may still refer
 * to them. */
guint kinds_made_up(void);
void kinds_forget_since(guint count);

/* As kind_of, for "group/version", or for a bare "v1". */
const api_kind *kind_of_api_version(const char *api_version, const char *name);

/* From an object's apiVersion and kind; NULL if it lacks either. */
const api_kind *kind_of_object(const json_t *object);

/* A known kind as kubectl lets it be spelt ("md", "machines", "Machine"), or NULL. */
const api_kind *kind_by_alias(const char *alias);
bool kind_is_spelt(const api_kind *kind, const char *alias);

/* The known kinds, ending in NULL. */
const api_kind *const *kind_list(void);

/* "group/version" at `version`, for g_free. */
char *kind_api_version(const api_kind *kind, const char *version);

/* Which fields a provider's objects report in; see api/core/contract.h. */
typedef enum {
    CONTRACT_ANY, /* No CRD says, as on the embedded store. */
    CONTRACT_V1BETA1,
    CONTRACT_V1BETA2,
} provider_contract;
