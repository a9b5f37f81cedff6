/* What a command is about to do to a store, so that it can be rehearsed before it is done. */
#pragma once
#include "api/manifest.h"
#include "app/merge.h"

typedef enum {
    STEP_APPLY,
    STEP_PATCH,
    STEP_DELETE,
} step_type;

typedef struct {
    step_type type;
    const api_kind *kind;
    const char *namespace, *name;
    json_t *body; /* The manifest, or the patch. */
    int stage;    /* A stage begins when all of the one before is carried out. */
    const char *file;
    int line;

    const char *title;
    merge_outcome outcome; /* Of the last time that it was made. A deletion is a change. */
} step;

enum {
    STAGE_COUNT = 2
};

typedef struct change {
    arena *memory;
    GPtrArray *steps;
    json_t *ignored; /* Titles of the objects in the files that drover does not act on. */
    GHashTable *by_title;
    bool only_holds;             /* It removes no machine, and leaves nothing to wait for. */
    const struct change *lender; /* Optional: other files, for the values of Secrets. */
} change;

change *change_new(void);
void change_free(change *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(change, change_free)

/* Keeps the pointers in `added`, which must last as long as the change. */
void change_add(change *self, step added);

/* Takes over `set`, and checks it. `report` is optional, and gets a line for each fault, for
 * g_free. */
change *change_from_manifests(manifest_set *set, step_type type, char **report, GError **error);

/* Makes the steps of one stage, and stops at the first that fails. */
bool change_make(change *self, int stage, loop *events, store *objects, GError **error);

/* NULL if no step is about that object. */
const step *change_find(const change *self, const api_kind *kind, const char *namespace,
                        const char *name);

/* The steps of a change are all of one type. */
bool change_is(const change *self, step_type type);

/* A new array: the titles of the objects that were once applied, and are not in the change. */
json_t *change_absentees(const change *self, store *embedded);
