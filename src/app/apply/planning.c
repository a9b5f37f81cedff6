/* Planning the change in the way that its store allows, and having the plan approved. */
#include "api/core/kinds.h"
#include "app/apply/internal.h"
#include "app/interrupt.h"
#include "app/precheck.h"
#include "app/real_world.h"
#include "app/secret_files.h"
#include "app/selection.h"

static session *open_copy(const target *self, store *server, GError **error)
{
    state_file *file =
        self->exists ? state_file_open(self->path, STATE_COPY, error) : state_file_new();
    session_options options = target_session_options(self);
    options.only_reads = true;
    g_autoptr(session) copy = file != NULL ? session_open(file, options, error) : NULL;
    if (copy == NULL || (server != NULL && !plan_copy_server(copy, server, self->wanted, error)))
        return NULL;
    return g_steal_pointer(&copy);
}

static bool has_clusters(const target *self, store *objects, GError **error)
{
    g_autoptr(arena) memory = arena_new();
    array_each(const step, next, self->wanted->steps) {
        if (next->type != STEP_APPLY || !is_group_kind(next->kind))
            continue;
        const char *name = group_view_of(memory, next->body).cluster;
        if (arena_tree(memory, embedded_get(objects, &cluster_kind, next->namespace, name)) == NULL)
            return fail(error, ERROR_INVALID,
                        "%s:%d: %s belongs to Cluster %s, which is neither in the files nor in the "
                        "%s",
                        next->file, next->line, next->title, name,
                        self->server != NULL ? "cluster" : "state file");
    }
    return true;
}

/* Carries out --prune and --only, and refuses what could only get stuck. */
static bool prepare_change(const target *self, loop *events, store *objects, store *server,
                           GError **error)
{
    change *wanted = self->wanted;
    bool is_shared = server != NULL;
    if (change_is(wanted, STEP_APPLY) && (is_shared || self->options.prune) &&
        !change_find_absent_groups(wanted, events, objects, is_shared, self->options.prune, error))
        return false;
    return (self->options.only == NULL || change_select(wanted, self->options.only, error)) &&
           (!is_shared || change_read_field_owners(wanted, events, server, error)) &&
           (!has_manager(self) || precheck_verified(wanted, events, objects, error)) &&
           precheck_in_use(wanted, events, objects, error) &&
           precheck_orphan(wanted, events, objects, error);
}

/* With the cloud and the Nodes as they are now. */
static change_plan *plan_on_copy(const target *self, GError **error)
{
    change *wanted = self->wanted;
    if (self->server == NULL)
        secret_files_note(wanted);
    wanted->skips_preflight = self->options.skip_preflight;
    g_autoptr(store) reads = self->server != NULL ? plan_prefetch(self->server, wanted) : NULL;
    g_autoptr(session) copy = open_copy(self, reads, error);
    if (copy == NULL || !prepare_change(self, copy->events, copy->objects, reads, error))
        return NULL;
    g_autoptr(change_plan) plan = plan_from_state(copy, wanted, !self->options.no_refresh, error);
    const char *assumed = copy->real != NULL ? real_world_assumed_cluster(copy->real) : NULL;
    if (assumed != NULL)
        self->output->notice(NOTICE_CAUTION,
                             "Cluster %s is taken to be this same cluster. If its machines join "
                             "another, give --workload-kubeconfig.",
                             assumed);
    return plan != NULL && has_clusters(self, copy->objects, error) ? g_steal_pointer(&plan) : NULL;
}

/* With what the manager has recorded of them. */
static change_plan *plan_for_manager(const target *self, GError **error)
{
    connection *server = self->server;
    change_find_foreign(self->wanted, server->events, server->objects);
    g_autoptr(store) reads = plan_prefetch(server, self->wanted);
    if (!prepare_change(self, server->events, reads, reads, error))
        return NULL;
    change_plan *plan = plan_from_server(server->events, reads, self->wanted, error);
    change_restore_foreign(self->wanted);
    if (plan != NULL)
        plan_check_workloads_beside_manager(plan, server, self->options.workload_kubeconfig);
    return plan;
}

change_plan *target_plan(const target *self, GError **error)
{
    g_autoptr(change_plan) plan =
        has_manager(self) ? plan_for_manager(self, error) : plan_on_copy(self, error);
    if (plan == NULL)
        return NULL;
    if (self->server != NULL) /* Most objects on a server that the files lack are others'. */
        plan->not_in_files = arena_tree(plan->memory, json_incref(self->wanted->absent_groups));
    array_each(const planned_group, group, plan->groups) {
        if (group->is_edited && !change_covers(self->wanted, group->key.title)) {
            fail(error, ERROR_CONFLICT,
                 "%s is made from an object that this would change; name it with --only too",
                 group->key.title);
            return NULL;
        }
    }
    return g_steal_pointer(&plan);
}

bool target_approve_plan(target *self, GError **error)
{
    self->plan = target_plan(self, error);
    bool is_approved = self->plan != NULL && !is_interrupted(NULL) &&
                       self->options.approve(self->wanted, self->plan, error);
    g_autoptr(GError) interruption = NULL;
    if (!is_interrupted(&interruption))
        return is_approved;
    g_clear_error(error);
    fail(error, ERROR_FAILED, "%s; nothing was changed", interruption->message);
    return false;
}
