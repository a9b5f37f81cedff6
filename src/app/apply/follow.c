/* Handing the change to a manager, or to the command that has the store, and following it. */
#include "app/apply/internal.h"
#include "app/manager_limits.h"
#include "app/wait.h"

static bool hand_over(target *self, connection *to, GError **error)
{
    return manager_limits_place(to, self->groups, false, error) &&
           target_make_stage(self, 0, to->events, to->objects, error) &&
           manager_limits_place(to, self->groups, true, error);
}

/* After a failure the limits stay, and lapse by themselves. It ends early, and well, if this
 * command comes to hold the Lease. */
static bool follow(target *self, connection *other, GError **error)
{
    change *wanted = self->wanted;
    wanted->history = other->history;
    if (!self->is_made && !hand_over(self, other, error))
        return false;
    if (wanted->only_holds)
        return true;
    if (!wait_for_change(other, wanted, self->groups, self->output, error))
        return false;
    if (!command_lease_is_held(other->lease) && change_has_later_stage(wanted) &&
        (!target_make_stage(self, 1, other->events, other->objects, error) ||
         !wait_for_change(other, wanted, self->groups, self->output, error)))
        return false;
    if (!command_lease_is_held(other->lease)) {
        manager_limits_lift(other, self->groups);
        target_report_warnings(self, other->events, other->objects);
    }
    return true;
}

static bool take_over(target *self, GError **error)
{
    self->output->notice(NOTICE_CONTEXT, "The other command has ended; this one carries on.");
    return target_carry_out(self, error);
}

bool target_follow_on_server(target *self, GError **error)
{
    connection *server = self->server;
    return follow(self, server, error) &&
           (!command_lease_is_held(server->lease) ||
            (connection_still_has_no_manager(server, error) && take_over(self, error)));
}

bool target_follow_on_file(target *self, GError **error)
{
    while (self->writer != NULL) {
        g_autoptr(GError) problem = NULL;
        if (follow(self, self->writer, &problem))
            return true;
        if (!error_is(problem, ERROR_UNCERTAIN))
            return fail(error, ERROR_FAILED, "%s", problem->message);
        if (!target_take_or_join_file(self, error))
            return false;
    }
    return take_over(self, error);
}
