#include "app/apply.h"

#include "app/apply/internal.h"
#include "app/manager_limits.h"

static target target_of(change *wanted, const apply_options *options)
{
    return (target){.wanted = wanted,
                    .options = *options,
                    .output = options->output,
                    .path = options->store.state_path};
}

static void target_clear(target *self)
{
    plan_free(self->plan);
    state_file_close(self->file);
    connection_close(self->writer);
    connection_close(self->server);
    change_free(self->reloaded);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(target, target_clear)

change_plan *change_predict(change *wanted, const apply_options *options, GError **error)
{
    g_auto(target) self = target_of(wanted, options);
    return target_open(&self, false, error) ? target_plan(&self, error) : NULL;
}

bool change_apply(change *wanted, const apply_options *options, GError **error)
{
    g_auto(target) self = target_of(wanted, options);
    if (!target_open(&self, true, error) ||
        !(wanted->only_holds || target_approve_plan(&self, error)))
        return false;
    if (!wanted->only_holds)
        self.groups = manager_limits_of(wanted, self.plan);
    if (self.writer != NULL)
        return target_follow_on_file(&self, error);
    if (self.server != NULL && (has_manager(&self) || self.is_in_use || wanted->only_holds))
        return target_follow_on_server(&self, error);
    return target_carry_out(&self, error);
}
