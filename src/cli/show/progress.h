/* How far each group has come, on standard error: redrawn on a terminal, and elsewhere as lines. */
#pragma once
#include "engine/engine.h"

typedef struct progress progress;

progress *progress_new(void);
void progress_free(progress *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(progress, progress_free)

/* Objects other than deployments, pools and sets of their own are ignored. Without a verdict, a
 * group's conditions say what it waits for. */
void progress_note_object(progress *self, const api_kind *kind, const json_t *object, bool gone);
void progress_note_verdict(progress *self, const object_meta *object, verdict result);

/* The title of the group that an object belongs to, or NULL. For g_free. */
char *progress_group_of(const progress *self, const summary *object);

/* Whether that group has done all it can until a person lets it go on. */
bool progress_is_held(const progress *self, const char *title);

/* Shows what has changed. Call it as often as you like. */
void progress_show(progress *self, GTimeSpan elapsed);

/* Shows the last state, and leaves it on the screen. */
void progress_finish(progress *self, GTimeSpan elapsed);

/* The machines of all groups that are ready. */
int progress_ready_machines(const progress *self);
