/* The revisions of a MachineDeployment or a MachinePool, and the changes that steer its rollout. */
#pragma once
#include "api/core/revision_history.h"
#include "app/connection.h"

typedef struct {
    arena *memory;
    connection *source;
    const api_kind *kind;
    const char *name;
    json_t *live;
    object_meta *edited; /* A copy of `live`, as its kind's record. */
    change *wanted;
} rollout_target;

/* Sets `live` and `edited`, from the fields before them. */
bool rollout_target_find(rollout_target *self, GError **error);

typedef struct {
    revision_entry entry;
    int machines; /* Of a deployment's revision. */
} revision;

typedef struct {
    GArray *revisions; /* Oldest first. */
    json_t *provider_live;
    object_meta *provider; /* NULL for a deployment. */
} group_revisions;

bool read_revisions(const rollout_target *self, group_revisions *found, GError **error);

/* Of field_edit: from revision `a`, or with NULL from the objects as they are, to `b`. */
GPtrArray *edits_to_revision(const rollout_target *self, const group_revisions *all,
                             const revision_entry *a, const revision_entry *b);

/* Each of these only reads `source`, and adds its steps to `wanted`. */

/* Returns the revision that it goes back to, which for 0 is the last one that differs. */
const revision_entry *rollout_undo(rollout_target *self, int to_revision, GError **error);
bool rollout_restart(rollout_target *self, GError **error);
bool rollout_pause(rollout_target *self, GError **error);
bool rollout_resume(rollout_target *self, GError **error);
