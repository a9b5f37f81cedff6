/* Which groups a change is about: --only narrows it, and --prune adds those that have left the
 * files. */
#pragma once
#include "app/change.h"

/* `groups` are "KIND/NAME", ending in NULL. Drops the steps of all other groups, and of the objects
 * that only those are made from. Call it after pruning, as it may name a pruned group. */
bool change_select(change *self, char *const *groups, GError **error);

/* Finds the groups that earlier applies of these files have made and that the files no longer have.
 * With `prune` it adds steps that delete them. A state file belongs to one set of files, whereas on
 * a server (`is_shared`) only groups of the change's apply set count: see docs/reference/apply.md.
 */
bool change_find_absent_groups(change *self, loop *events, store *objects, bool is_shared,
                               bool prune, GError **error);
