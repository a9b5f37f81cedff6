/* Holding a manager to a plan, through an annotation on each group that a change is about. A limit
 * lapses unless it is renewed, so a command that is killed leaves no group stuck. */
#pragma once
#include "api/core/planned_removals.h"
#include "app/connection.h"
#include "app/plan/plan.h"

typedef struct {
    object_key key;
    planned_removals limit;
    const char *apply_set; /* NULL unless the group is in the files of an apply. */
    bool is_changed, is_deleted;
    bool is_lifted; /* By a command that shared the limit, and has seen the group arrive. */
} limited_group;

/* An array of limited_group that lasts as long as the change. */
GPtrArray *manager_limits_of(const change *wanted, const change_plan *plan);

/* Call it before the change is made, and again with `is_applied` afterwards. */
bool manager_limits_place(connection *server, GPtrArray *groups, bool is_applied, GError **error);

/* Renews the limit of the group that has just been read as `live`, or takes on a later one that is
 * shared. If the manager has run into it, this fails, and leaves the limits of the changed groups
 * in place until the next apply. */
bool manager_limits_check(connection *server, GPtrArray *groups, limited_group *group,
                          const object_meta *live, GError **error);

/* Also those of an earlier command. Each group stays in its apply set, or joins it. */
void manager_limits_lift(connection *server, GPtrArray *groups);
