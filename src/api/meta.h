/* What all objects have. The members are as the object was read; the functions read and edit the
 * tree, and so see each other's changes. */
#pragma once
#include "api/kind.h"

typedef struct {
    json_t *tree;
    const api_kind *kind;
    const char *api_version;
    const char *namespace; /* "" when the kind is cluster-scoped. */
    const char *name;
    const char *uid;
    const char *resource_version;
    int generation;
    instant created;
    instant deleted; /* When deletion was asked for. */
    bool deleting;
} object_meta;

/* The record of a kind that has no struct of its own. */
extern const record_type bare_record;

/* The kind's record for `tree`, which must outlive it. */
void *object_decode(arena *memory, const api_kind *kind, json_t *tree);

/* As object_decode, but the record is reference-counted and holds a reference to `tree`. */
const object_meta *object_open(const api_kind *kind, json_t *tree);
const object_meta *object_retain(const object_meta *opened);
void object_release(const void *opened);

/* A copy to be edited, whose tree is a draft. `record` must outlive it. */
void *object_draft(arena *memory, const void *record);

/* Stores the record's changed members in its tree, and reads the record again from there. */
json_t *object_encode(void *record);

/* The record of an object that is yet to be created, at the kind's stored version. */
void *object_new(arena *memory, const api_kind *kind, const char *namespace, const char *name);

/* "Machine default/web-1", for g_free. */
char *object_title(const api_kind *kind, const char *namespace, const char *name);

/* An object's resource version as a number; 0 when it has none. */
guint64 object_version(const json_t *object);

/* One annotation of an object's tree; NULL is absent. `annotate` is for a tree that shares nothing,
 * and removes the map when it removes the last key. */
const char *annotation_of(const json_t *object, const char *key);
void annotate(json_t *object, const char *key, const char *value);

/* Borrowed maps of strings, or NULL. */
json_t *meta_labels(const object_meta *meta);
json_t *meta_annotations(const object_meta *meta);

/* NULL when absent. Setting NULL removes the key. */
const char *meta_label(const object_meta *meta, const char *key);
const char *meta_annotation(const object_meta *meta, const char *key);
void meta_set_label(object_meta *meta, const char *key, const char *value);
void meta_set_annotation(object_meta *meta, const char *key, const char *value);

/* A decimal annotation, or `absent`. */
gint64 meta_int_annotation(const object_meta *meta, const char *key, gint64 absent);
void meta_set_int_annotation(object_meta *meta, const char *key, gint64 value);

/* Whether the object is to go, and its machines to stay. */
bool asks_to_orphan(const object_meta *meta);

/* An imported object stands for a resource that somebody else made, and has its name in an
 * annotation. drover keeps what the object cannot express of it, and never makes it anew. */
bool is_imported(const object_meta *meta);

/* That name, or else the object's own. */
const char *cloud_name_of(const object_meta *meta);

/* Has the API server forget who wrote which field, and stop keeping track. */
void meta_drop_field_ownership(object_meta *meta);

bool meta_has_finalizers(const object_meta *meta);
bool meta_has_finalizer(const object_meta *meta, const char *finalizer);
void meta_add_finalizer(object_meta *meta, const char *finalizer);
void meta_remove_finalizer(object_meta *meta, const char *finalizer);

/* `kind` is NULL when there is no such owner. */
typedef struct {
    const api_kind *kind;
    const char *name;
    const char *uid;
} owner_ref;

owner_ref meta_controller(const object_meta *meta);
owner_ref meta_owner(const object_meta *meta, const api_kind *kind);

/* Adds the reference, or corrects the one of that kind and name. A controller displaces another. */
void meta_set_owner(object_meta *meta, const object_meta *owner, bool as_controller);
void meta_remove_owners(object_meta *meta, const api_kind *kind);
