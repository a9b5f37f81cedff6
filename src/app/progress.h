/* How far each group has come, from its objects and its reconciler's results. */
#pragma once
#include "app/group.h"
#include "engine/engine.h"

typedef struct {
    object_key key;
    const char *label; /* As short_title gives it. */
    int desired, total, up_to_date, ready;
    bool has_arrived, is_held, is_gone;
    bool is_draining; /* It waits for a machine to leave. */

    bool has_result, is_failing;
    char *waiting; /* NULL when it waits for nothing. */
} group_progress;

typedef struct progress progress;

progress *progress_new(void);
void progress_free(progress *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(progress, progress_free)

/* Objects other than deployments, pools and standalone MachineSets are ignored. Without a result, a
 * group's conditions say what it waits for. */
void progress_note_object(progress *self, const api_kind *kind, const json_t *object, bool gone);
void progress_note_result(progress *self, const object_meta *object, reconcile_result result);

/* New arrays of group_progress: all groups by title, and those noted since the last such call. */
GPtrArray *progress_groups(const progress *self);
GPtrArray *progress_take_changed(progress *self);

/* The group that an object belongs to. Its kind is NULL if there is none. */
object_key progress_group_of(const progress *self, arena *memory, const summary *object);

/* Whether that group has done all it can until a person lets it go on. */
bool progress_is_held(const progress *self, object_key group);

/* The machines of all groups that are ready. */
int progress_ready_machines(const progress *self);
