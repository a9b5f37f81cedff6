/* What a session on the real cloud is made of. */
#pragma once
#include "cli/run/session.h"

real_world *real_world_new(loop *events, session_options options);
void real_world_free(real_world *self);

/* Refuses kinds that nobody would reconcile, and Clusters whose Nodes cannot be seen. */
bool real_world_check(real_world *self, state_file *file, store *objects, GError **error);

/* Fills in the controllers, services and workload clusters, which last as long as `self`. */
void real_world_equip(real_world *self, engine_options *options);

/* How many reads of clouds are under way; counted only when it only reads. */
int real_world_open_reads(const real_world *self);
