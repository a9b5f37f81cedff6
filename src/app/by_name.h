/* Changes to objects that are named on the command line, and not in files. Each function only reads
 * `source`, and adds its steps to `wanted`, which then touches no other group. */
#pragma once
#include "app/connection.h"

/* The one object with that name, which lasts as long as `memory`. */
const object_meta *find_by_name(arena *memory, connection *source, const api_kind *kind,
                                const char *name, GError **error);

/* Another object in the namespace of `from`. NULL with no error if `kind` is NULL. */
const object_meta *find_beside(arena *memory, connection *source, const object_meta *from,
                               const api_kind *kind, const char *name, GError **error);

/* The deployment, pool or lone MachineSet of a Machine. NULL with no error if it has none. */
const object_meta *find_group_of(arena *memory, connection *source, const object_meta *its_machine,
                                 GError **error);

/* Fails for a group that is being deleted, or whose controller is paused. */
bool check_is_reconciled(arena *memory, connection *source, const object_meta *group,
                         GError **error);

/* Fails for a Machine of a control plane. */
bool check_is_worker(const object_meta *its_machine, GError **error);

/* "Machine default/web-1", which lasts as long as `memory`. */
const char *title_in(arena *memory, const object_meta *object);

/* scale.c */
bool change_scale(change *wanted, connection *source, const object_meta *group, int replicas,
                  const reporter *output, GError **error);

/* replace.c. Each of `names`, which end in NULL, is that of a Node, a Machine or an instance. */
bool change_replace(change *wanted, connection *source, char *const *names, bool cancels,
                    const reporter *output, GError **error);

/* deletion.c. `objects` is an array of object_meta. */
bool change_delete(change *wanted, connection *source, const GPtrArray *objects,
                   const reporter *output, GError **error);
