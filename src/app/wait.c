#include "app/wait.h"

#include "api/core/kinds.h"
#include "api/core/policy.h"
#include "api/names.h"
#include "api/provider_table.h"
#include "api/references.h"
#include "app/interrupt.h"
#include "app/manager_limits.h"
#include "base/nonempty.h"
#include "store/call.h"

#define POLL_PERIOD MILLISECONDS(500)
#define PATIENCE MINUTES(2)          /* For a manager to take notice. */
#define PROVIDER_PATIENCE MINUTES(5) /* A provider must first read its cloud. */

/* Other providers than drover's do not say which spec they have seen. */
#define OTHER_PROVIDER_DELAY SECONDS(15)

bool check_group(progress *shown, json_t *group, bool *is_busy, GError **error)
{
    g_autoptr(arena) memory = arena_new();
    group_view view = group_view_of(memory, group);
    progress_note_object(shown, view.meta->kind, group, false);
    *is_busy |= !group_has_arrived(&view) && !view.is_held;
    if (view.failure.reason == NULL || !view.is_observed)
        return true;
    g_autofree char *title = object_title(view.meta->kind, view.meta->namespace, view.meta->name);
    return fail(error, ERROR_FAILED, "%s: %s: %s", title, view.failure.reason,
                view.failure.message);
}

bool is_wait_interrupted(const progress *shown, GError **error)
{
    g_autoptr(GError) interruption = NULL;
    if (!is_interrupted(&interruption))
        return false;
    g_autoptr(GString) message = g_string_new(interruption->message);
    g_autoptr(GPtrArray) groups = progress_groups(shown);
    array_each(const group_progress, group, groups) {
        if (group->waiting != NULL && !group->has_arrived)
            g_string_append_printf(message, "\n%s: %s", group->key.title, group->waiting);
    }
    return !fail(error, ERROR_CANCELLED, "%s", message->str);
}

typedef struct {
    connection *server;
    const change *made;
    GPtrArray *groups;
    progress *shown;
    GTimeSpan waited;

    /* Sets of group titles. A pool's spec changes again with each instance that comes or goes, so
     * it is enough that its controller, and its provider, have each been up to date once. */
    json_t *noticed, *observed;
    bool is_busy;
    GTimeSpan last_work; /* The value of `waited` when something was last seen to be under way. */
} waiter;

/* NULL with no error if the object is absent, or if the server is busy. A server comes back, and
 * the writer of a state file does not. */
static json_t *fetch(waiter *self, arena *memory, const api_kind *kind, const char *namespace,
                     const char *name, GError **error)
{
    g_autoptr(GError) problem = NULL;
    store_request request = {.verb = STORE_GET, .kind = kind, .namespace = namespace, .name = name};
    json_t *live = store_call(self->server->events, self->server->objects, &request, &problem);
    if ((error_is(problem, ERROR_UNCERTAIN) && self->server->state_path == NULL) ||
        error_is(problem, ERROR_THROTTLED))
        self->is_busy = true;
    else if (live == NULL && !error_is(problem, ERROR_NOT_FOUND))
        g_propagate_error(error, g_steal_pointer(&problem));
    return arena_tree(memory, live);
}

/* Whether the status of a MachinePool says what its provider makes of the change. */
static bool reflects_provider(waiter *self, arena *memory, const limited_group *group,
                              const group_view *pool, GError **error)
{
    provider_reference ref = references_of(pool->meta->tree).items[0];
    bool has_had_time = !group->is_changed || self->waited >= OTHER_PROVIDER_DELAY;
    if (pool_capabilities_of(ref.kind) == NULL)
        return has_had_time;
    json_t *tree = fetch(self, memory, ref.kind, group->key.namespace, ref.name, error);
    if (tree == NULL)
        return *error == NULL && !group_has_arrived(pool);
    const object_meta *provider = object_decode(memory, ref.kind, tree);
    condition settled = condition_get(provider, CONDITIONS_OLD_FORM, "Settled");
    if (settled.status == CONDITION_ABSENT) /* Upstream's provider runs it, or nobody does yet. */
        return has_had_time;
    if (condition_get_status(pool->meta, "Paused") == CONDITION_TRUE ||
        meta_annotation(provider, ANNOTATION_PAUSED) != NULL)
        return true;

    g_autofree char *evidence = planned_removals_observed(&group->limit, provider->generation);
    if (group->is_lifted ||
        g_strcmp0(meta_annotation(provider, ANNOTATION_OBSERVED), evidence) == 0)
        json_object_set_new(self->observed, group->key.title, json_true());
    bool is_late = self->waited > PROVIDER_PATIENCE;
    if (json_object_get(self->observed, group->key.title) == NULL)
        return is_late &&
               fail(error, ERROR_FAILED, "%s %s has not taken up the change: %s", ref.kind->name,
                    ref.name,
                    settled.message ? settled.message : "is an up-to-date manager running?");
    if (is_late && pool->failure.reason != NULL)
        return true;
    return settled.status == CONDITION_TRUE
               ? pool->failure.reason == NULL
               : g_strcmp0(condition_get(pool->meta, CONDITIONS, "Settled").reason,
                           settled.reason) == 0;
}

/* A failure may be an earlier command's, so the manager gets time to try again. */
static void check_orphaning(const waiter *self, const group_view *group, const char *title,
                            GError **error)
{
    condition settled = condition_get(group->meta, CONDITIONS, "Settled");
    if (self->waited <= PATIENCE || g_strcmp0(settled.reason, REASON_ORPHANING) == 0)
        return;
    fail(error, ERROR_FAILED, "%s has not been orphaned: %s", title,
         nonempty_or(settled.message, "is an up-to-date manager running?"));
}

/* A change to a Machine leaves its group's generation as it is, so nothing shows whether a failure
 * in the group's status is from before the change. */
static bool may_have_old_failure(const waiter *self, const group_view *group)
{
    const step *first = self->made->steps->pdata[0];
    return group->failure.reason != NULL && first->kind == &machine_kind &&
           self->waited < OTHER_PROVIDER_DELAY;
}

static void look_at_group(waiter *self, limited_group *group, GError **error)
{
    g_autoptr(arena) memory = arena_new();
    object_key key = group->key;
    json_t *live = fetch(self, memory, key.kind, key.namespace, key.name, error);
    if (live == NULL && *error == NULL && !self->is_busy && !group->is_deleted)
        fail(error, ERROR_FAILED, "%s has been deleted meanwhile", key.title);
    if (live == NULL ||
        !manager_limits_check(self->server, self->groups, group,
                              object_decode(memory, key.kind, live), error) ||
        !is_group_kind(key.kind))
        return;

    group_view view = group_view_of(memory, live);
    if (group->is_deleted && self->made->orphans) {
        check_orphaning(self, &view, key.title, error);
        return;
    }
    if (group->is_deleted && !view.meta->deleting) /* Its turn has not come. */
        return;
    if (view.is_observed)
        json_object_set_new(self->noticed, key.title, json_true());
    if (json_object_get(self->noticed, key.title) == NULL && self->waited > PATIENCE &&
        !view.is_held && !group->is_deleted) {
        fail(error, ERROR_FAILED, "no manager has taken notice of %s; is one running?", key.title);
    } else if (may_have_old_failure(self, &view) ||
               (key.kind == &machine_pool_kind && !group->is_deleted &&
                !reflects_provider(self, memory, group, &view, error))) {
        self->is_busy = true;
    } else {
        check_group(self->shown, live, &self->is_busy, error);
    }
}

static void look_at_ending(waiter *self, const step *ending, GError **error)
{
    g_autoptr(arena) memory = arena_new();
    const json_t *live = fetch(self, memory, ending->kind, ending->namespace, ending->name, error);
    if (live == NULL)
        return;
    self->is_busy = true;
    if (!ending->ends_machine || tree_get(live, "metadata.deletionTimestamp") != NULL)
        return;
    if (annotation_of(live, ANNOTATION_REPLACE) == NULL)
        fail(error, ERROR_CONFLICT, "the replacement of %s has been cancelled", ending->title);
    else if (self->waited - self->last_work > PROVIDER_PATIENCE)
        fail(error, ERROR_FAILED,
             "nothing is replacing %s, which stays annotated; is an up-to-date drover running?",
             ending->title);
}

/* A ClusterResourceSet may fail for a while, as when a CRD that it has just made is not served yet.
 */
static void look_at_resource_set(waiter *self, const step *made, GError **error)
{
    g_autoptr(arena) memory = arena_new();
    json_t *live = fetch(self, memory, made->kind, made->namespace, made->name, error);
    const object_meta *set = live != NULL ? object_decode(memory, made->kind, live) : NULL;
    if (set == NULL || condition_get_status(set, "Paused") == CONDITION_TRUE)
        return;
    condition applied = condition_get(set, CONDITIONS_DEPRECATED, "ResourcesApplied");
    bool is_observed = tree_int(live, "status.observedGeneration", 0) == set->generation;
    if (is_observed &&
        (applied.status != CONDITION_FALSE || g_strcmp0(applied.reason, "Paused") == 0))
        return;
    self->is_busy = true;
    if (self->waited - self->last_work <= (is_observed ? MINUTES(1) : PATIENCE))
        return;
    if (applied.status == CONDITION_FALSE)
        fail(error, ERROR_FAILED, "%s: %s: %s", made->title, applied.reason, applied.message);
    else
        fail(error, ERROR_FAILED, "no manager has taken notice of %s; is one running?",
             made->title);
}

/* Sets `is_busy` anew, or `error`. */
static void look(waiter *self, GError **error)
{
    self->is_busy = false;
    array_each(limited_group, group, self->groups) {
        if (*error == NULL)
            look_at_group(self, group, error);
    }
    if (self->is_busy)
        self->last_work = self->waited;
    array_each(const step, each, self->made->steps) {
        if (*error == NULL && !self->is_busy && step_ends_object(each) &&
            each->stage == self->made->stage)
            look_at_ending(self, each, error);
        if (*error == NULL && !self->is_busy && each->type == STEP_APPLY &&
            provider_kind_of(each->kind)->sources_path != NULL)
            look_at_resource_set(self, each, error);
    }
}

bool wait_for_change(connection *server, const change *made, GPtrArray *groups,
                     const reporter *output, GError **error)
{
    g_autoptr(progress) shown = progress_new();
    json_auto_t *noticed = json_object(), *observed = json_object();
    waiter self = {.server = server,
                   .made = made,
                   .groups = groups,
                   .shown = shown,
                   .noticed = noticed,
                   .observed = observed};
    GTimeSpan began = loop_uptime(server->events);
    GError *problem = NULL;

    /* A group's status can look complete for a moment, before its Machines have caught up. */
    for (int calm = 0; problem == NULL && !command_lease_is_held(server->lease) &&
                       calm < (made->stage == 0 ? 3 : 1);
         calm = self.is_busy ? 0 : calm + 1) {
        await_time(server->events, POLL_PERIOD);
        self.waited = loop_uptime(server->events) - began;
        if (!is_wait_interrupted(shown, &problem))
            look(&self, &problem);
        output->progress(shown, self.waited, false);
    }
    output->progress(shown, self.waited, true);
    if (problem != NULL)
        g_propagate_error(error, problem);
    return problem == NULL;
}
