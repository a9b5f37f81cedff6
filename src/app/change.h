/* What a command is about to do to a store, so that it can be rehearsed before it is done. */
#pragma once
#include "api/manifest.h"
#include "api/meta.h"
#include "app/history/writer.h"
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
    int stage;    /* 0 or 1. Stage 1 begins once stage 0 has converged. */
    const char *file;
    int line;

    const char *file_version; /* The API version in the file; `body` is at the stored one. */
    bool is_foreign;          /* See change_find_foreign. */

    const char *uid;   /* Optional: a deletion's precondition. */
    bool ends_machine; /* A patch of a Machine, which is done once the Machine has gone. */

    const char *title;
    const json_t *also_applied; /* See merge_apply. */
    merge_outcome outcome;      /* Of the last time that it was made. A deletion is a change. */
} step;

/* Gets the step's object from a server. One that is applied is read at the version that it is
 * written in, as only its server can convert another project's kind. */
store_request step_read_request(const step *self);

typedef struct change {
    arena *memory;
    GPtrArray *steps;
    step_type type;  /* Of the first step that was added. */
    json_t *ignored; /* Titles of the objects in the files that drover does not act on. */
    GHashTable *by_title;
    bool only_holds; /* A pause: it needs no plan, and no wait. */
    bool skips_preflight;
    bool orphans;                /* A deletion that leaves the machines running. */
    bool refills;                /* A deletion of Machines whose groups make others. */
    bool shares_limit;           /* See planned_removals.is_shared. */
    GPtrArray *remarks;          /* Sentences for the user, once the change has been made. */
    const struct change *lender; /* Optional: other files, for the values of Secrets. */
    int stage;                   /* The latest that has been made. */

    /* The paths of the files as they were typed, and whether one of them is standard input. */
    const char *source;
    bool is_piped;

    /* Set as it is planned: see app/selection.h. */
    const char *store_name; /* Tells the store from all others. */
    const char *apply_set;  /* On a server only. */
    json_t *only;           /* The set of the titles of the groups to touch; NULL for all. */
    json_t *absent_groups;  /* The titles of groups that have left the files, and stay. */

    /* Borrowed, and set once the change has been planned: each step that is made is then recorded.
     */
    history_writer *history;
    const char *command; /* For the history: "rollout undo md/web". */
    json_t *author;      /* Of its entries, from the first on. */
} change;

change *change_new(void);
void change_free(change *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(change, change_free)

/* Keeps the pointers in `added`, which must last as long as the change. */
void change_add(change *self, step added);

/* Takes over `patch`. It remarks on a field that the object's file would set back. */
step *change_add_patch(change *self, const object_meta *live, json_t *patch);

void change_remark(change *self, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Adds a group to `only`. */
void change_confine(change *self, const char *group_title);

/* Takes over `set`, and checks it. `report` is optional, and gets a line for each fault, for
 * g_free. */
change *change_from_manifests(manifest_set *set, step_type type, char **report, GError **error);

/* Makes the steps of one stage, and stops at the first that fails. */
bool change_make(change *self, int stage, loop *events, store *objects, GError **error);

/* Reads from a server's managedFields which fields of each object were once in its file. */
bool change_read_field_owners(change *self, loop *events, store *server, GError **error);

/* NULL if no step is about that object. `kind` and `name` may be NULL. */
const step *change_find(const change *self, const api_kind *kind, const char *namespace,
                        const char *name);

/* The steps are all of one type, except for the deletions of --prune. */
bool change_is(const change *self, step_type type);

/* Whether it is a deletion that needs no new machine. */
bool change_only_removes(const change *self);

/* Whether the step is done only once its object has gone. */
static inline bool step_ends_object(const step *self)
{
    return self->type == STEP_DELETE || self->ends_machine;
}

/* False for a group that --only leaves out. */
bool change_covers(const change *self, const char *group_title);

/* The step that deletes the object with that title, or NULL. */
const step *change_deletion_of(const change *self, const char *title);

/* Whether there are steps after the latest stage that has been made; and one to delete `title`. */
bool change_has_later_stage(const change *self);
bool change_is_yet_to_delete(const change *self, const char *title);

/* A new array: the titles of the objects that were once applied, and are not in the change. */
json_t *change_absentees(const change *self, store *embedded);

/* Marks the bootstrap objects whose CRDs on `server` are not drover's. Their provider may be older
 * than drover's stored version, and knows more fields, so they are sent as they were written. */
void change_find_foreign(change *self, loop *events, store *server);

/* Converts the marked objects back, once they have been planned. */
void change_restore_foreign(change *self);
