/* What drover knows of a kind beyond its schema. A kind that drover owns has a file in schemas/,
 * a kind_rules, and a row in its provider's table. */
#pragma once
#include "api/admission.h"
#include "schema/fault.h"

/* One object under examination, at the stored version. Its values have the types that the schema
 * gives them, but any may be absent or out of range. */
typedef struct {
    json_t *object;
    const json_t *old;                /* NULL on a create. */
    const admission_context *context; /* Never NULL; its functions may be. */
    fault_list *faults;
    struct links *links; /* See api/links.h. NULL unless the object comes from a file. */
} review;

/* `path` is at the stored version; a file's faults are reported at the path that it uses. */
void review_reject(const review *r, const char *path, const char *format, ...) G_GNUC_PRINTF(3, 4);
void review_warn(const review *r, const char *path, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Sets the field if it is absent. Takes over `value`. */
void review_default(const review *r, const char *path, json_t *value);

/* Each rejects an update that changes the field. The second allows it while the field is unset. */
void review_immutable(const review *r, const char *path);
void review_immutable_once_set(const review *r, const char *path);

/* The check_update of a machine template whose spec cannot change. */
void review_immutable_template(const review *r);

/* Rewrites a value whose form differs between versions. Each function returns a new value, or
 * NULL to leave one alone that is malformed or already has the wanted form. */
typedef struct conversion conversion;
typedef struct {
    json_t *(*up)(const json_t *old, const conversion *c);
    json_t *(*down)(const json_t *stored, const conversion *c);

    /* Optional: whether `old` would come back meaning the same, as "90s" does as "1m30s".
     * Otherwise it has to come back equal. */
    bool (*loses_nothing)(const json_t *old, const conversion *c);

    /* Optional: a key within the value that it renames, so that faults can use the old name. */
    const char *old_key, *stored_key;
} field_codec;

/* A field that an older version keeps elsewhere or in another form. Rows run in order on the way
 * up and backwards on the way down; a table ends in an empty row. Fields that the other version
 * lacks need no row: they are kept in an annotation, as is whatever a codec loses. */
typedef struct field_move {
    const char *old;
    const char *stored;              /* NULL: the same path. */
    const field_codec *codec;        /* Optional. */
    const struct field_move *inside; /* Optional: rows for the object there, or for each item. */
} field_move;

typedef struct {
    const char *name;
    bool file_only; /* Read from files, but left out of the CRD. */
    const field_move *moves;

    /* Optional, for what rows cannot say: edit the object after the rows have run upwards, and
     * before they run downwards. They must cope with partial and malformed objects. */
    void (*up)(json_t *object);
    void (*down)(json_t *object);
} api_version;

/* Every function is optional. */
typedef struct {
    const api_kind *kind;
    api_version versions[5];  /* Oldest first; the last is kind->version. */
    const char *former_group; /* A group that old files use, such as exp.cluster.x-k8s.io. */

    /* Runs after the schema's defaults, and must be idempotent. */
    void (*fill_defaults)(const review *r);

    /* On create and update. A fault that `old` has too, in a field that the update leaves alone,
     * is forgiven by the caller, so a faulty stored object can always be edited and deleted. */
    void (*check)(const review *r);
    void (*check_update)(const review *r);
    void (*check_delete)(const review *r);

    /* Rejects what is valid, but beyond drover's own controller. A file gets only warnings of it,
     * as it may be meant for a cluster in which another provider serves the kind. */
    void (*check_served)(const review *r);

    /* Warnings across files: called once for all of this kind's objects in one namespace. Their
     * context lists the input's objects of the kind `surveyed_with`. Keep it linear. */
    void (*survey)(const review *group, size_t count);
    const api_kind *surveyed_with;

    const struct pool_capabilities *pool; /* Of a provider's pool kind; see api/core/policy.h. */
} kind_rules;

/* NULL for a kind that drover has no schema for. */
const kind_rules *rules_of(const api_kind *kind);

/* All of them, ending in NULL. */
const kind_rules *const *rules_list(void);

/* NULL if the kind has no such version. */
const api_version *rules_version(const kind_rules *rules, const char *name);

/* "v1beta1, v1beta2", for g_free. */
char *rules_version_names(const kind_rules *rules);
