/* The revisions of a group, kept in one annotation for `drover rollout history` and `undo`. The
 * annotation is on a MachineDeployment itself, and on a MachinePool's infrastructure object. */
#pragma once
#include "api/meta.h"

typedef struct {
    const char *id;
    int number;
    instant created;

    /* Maps from a field's path to its value, which is null for a field that was absent. */
    json_t *group_fields;    /* Of the MachineDeployment or the MachinePool. */
    json_t *provider_fields; /* Of a pool's provider object. */
    json_t *resolved;        /* What the provider's look-ups found. */
} revision_entry;

typedef struct {
    revision_entry *entries; /* Newest first. */
    size_t count;
} revision_history;

revision_history revision_history_read(arena *memory, const object_meta *holder);

/* NULL if it is not kept. */
const revision_entry *revision_history_find(revision_history history, const char *id);

/* The bootstrap data's Secret in a pool's revision, or NULL. */
const char *revision_data_secret_name(const revision_entry *entry);

/* Makes `current` the newest, and keeps `limit` others (at least one) and the one with the id
 * `pinned`, which may be NULL. A number of 0 stands for the next. */
revision_history revision_history_record(arena *memory, object_meta *holder, revision_entry current,
                                         int limit, const char *pinned);

/* The first returns the values of `paths`, which end in NULL, by path. The second writes such a map
 * into `object`. */
json_t *revision_fields_of(arena *memory, const json_t *object, const char *const *paths);
void revision_fields_restore(const json_t *fields, json_t *object);
