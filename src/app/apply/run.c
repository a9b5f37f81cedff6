/* Making the change, and running the controllers in this process. */
#include "api/core/kinds.h"
#include "api/names.h"
#include "api/provider_table.h"
#include "app/apply/internal.h"
#include "app/converge.h"
#include "app/manager_limits.h"
#include "app/reload.h"
#include "base/text.h"
#include "controllers/machine_pool_member.h"
#include "engine/removal_limit.h"
#include "store/call.h"

#define TIME_TO_EXTEND_TOKENS SECONDS(2) /* Well within the grace of an interruption. */

void target_report_warnings(const target *self, loop *events, store *objects)
{
    array_each(const step, each, self->wanted->steps) {
        const char *const *types = provider_kind_of(each->kind)->warning_conditions;
        if (types == NULL || each->type != STEP_APPLY)
            continue;
        store_request request = {STORE_GET, each->kind, each->namespace, each->name};
        json_auto_t *live = store_call(events, objects, &request, NULL);
        for (; *types != NULL; types++) {
            condition found = condition_get(&(object_meta){live}, CONDITIONS_OLD_FORM, *types);
            if (found.status == CONDITION_FALSE)
                self->output->notice(NOTICE_WARNING, "%s: %s: %s", each->title, found.reason,
                                     found.message);
        }
    }
}

bool target_make_stage(target *self, int stage, loop *events, store *objects, GError **error)
{
    if (!change_make(self->wanted, stage, events, objects, error))
        return false;
    self->output->stage_made(self->wanted, stage);
    array_each(const char, remark, self->is_made ? NULL : self->wanted->remarks)
        self->output->notice(NOTICE_CAUTION, "%s", remark);
    self->is_made = true;
    return true;
}

static session *open_for_good(target *self, GError **error)
{
    self->is_in_use = false;
    if (self->server != NULL)
        return session_open(NULL, target_session_options(self), error);
    g_autoptr(state_file) file = self->exists ? g_steal_pointer(&self->file)
                                              : state_file_open(self->path, STATE_CREATE, error);
    if (file == NULL)
        return NULL;
    if (!self->exists && state_file_setting(file, SETTING_CLOUD) != NULL) {
        fail(error, ERROR_CONFLICT, "another apply has made %s meanwhile; nothing was changed",
             self->path);
        return NULL;
    }
    if (!state_file_set(file, SETTING_CLOUD, self->cloud, error))
        return NULL;
    return session_open(g_steal_pointer(&file), target_session_options(self), error);
}

/* A new object: by group title, how many Machines have an older kubelet than their version. A
 * deployment counts those as up to date. */
static json_t *count_old_kubelets(const session *run)
{
    g_autoptr(arena) memory = arena_new();
    json_t *counts = json_object();
    tree_each(each, arena_tree(memory,
                               store_list(run->events, run->objects, &machine_kind, NULL, NULL))) {
        machine_template wanted = {.spec.version = tree_string(each, "spec.version")};
        if (pool_runs_version(&wanted, tree_string(each, "status.nodeInfo.kubeletVersion")))
            continue;
        const char *title = group_in_labels(memory, tree_string(each, "metadata.namespace"),
                                            tree_get(each, "metadata.labels"))
                                .title;
        if (title != NULL)
            json_object_set_new(
                counts, title,
                json_integer(json_integer_value(json_object_get(counts, title)) + 1));
    }
    return counts;
}

/* Warns of each group that has come to rest with machines unlike its spec, and counts those. */
static int report_outdated(const target *self, const session *run)
{
    int sum = 0;
    g_autoptr(GPtrArray) groups = progress_groups(run->groups);
    array_each(const group_progress, group, groups) {
        int outdated = group->is_held ? 0 : group->total - group->up_to_date;
        if (outdated > 0)
            self->output->notice(
                NOTICE_WARNING,
                "%s: %d of %d machines are not up to date, and nothing is replacing them. Its "
                "image may be pinned, or its spec or an autoscaler may rule out a rollout.",
                group->key.title, outdated, group->total);
        sum += MAX(group->total - group->up_to_date, 0);
    }
    json_auto_t *old_kubelets = self->plan->summary.replace > 0 ? count_old_kubelets(run) : NULL;
    array_each(const planned_group, group, self->plan->groups) {
        if (group->key.kind != &machine_deployment_kind || group->machines.counts.replace == 0)
            continue;
        int old = (int)json_integer_value(json_object_get(old_kubelets, group->key.title));
        if (old > 0)
            self->output->notice(NOTICE_WARNING,
                                 "%s: the kubelet of %d machine%s is older than its version; name "
                                 "an image of that version.",
                                 group->key.title, old, plural_ending(old));
        sum += old;
    }
    return sum;
}

static void report_done(const target *self, const session *run, GTimeSpan began)
{
    g_autoptr(GString) held = g_string_new(NULL);
    describe_unsettled(run->running, ALL_UNSETTLED, held);
    g_auto(GStrv) lines = g_strsplit(held->str, "\n", -1);
    for (char **line = lines; *line != NULL; line++) {
        if (**line != '\0')
            self->output->notice(NOTICE_WARNING, "%s", *line);
    }
    int ready = progress_ready_machines(run->groups);
    const char *left = self->wanted->orphans ? "still managed" : "left";
    int outdated = change_only_removes(self->wanted) ? 0 : report_outdated(self, run);
    g_autofree char *caveat =
        outdated > 0 ? g_strdup_printf(", but %d not up to date", outdated) : g_strdup("");
    self->output->notice(outdated > 0 ? NOTICE_WARNING : NOTICE_SUCCESS,
                         "Done in %s%s: %d machine%s %s%s.",
                         duration_format(loop_uptime(run->events) - began).text,
                         run->sim != NULL ? " of simulated time" : "", ready, plural_ending(ready),
                         change_only_removes(self->wanted) ? left : "ready", caveat);
}

static int allowance_of(const void *data, const char *group)
{
    return (int)json_integer_value(json_object_get(((const target *)data)->allowances, group));
}

/* A group that is to be pruned must not hold up the others, however broken it is. */
static bool is_frozen(const void *data, const char *group)
{
    const change *wanted = ((const target *)data)->wanted;
    return !change_covers(wanted, group) || change_is_yet_to_delete(wanted, group);
}

/* A new object: the end of each pool's token that has less than a day left, by the pool's name. */
static json_t *short_tokens(const session *run)
{
    g_autoptr(arena) memory = arena_new();
    json_t *found = json_object();
    tree_each(pool, arena_tree(memory, store_list(run->events, run->objects, &machine_pool_kind,
                                                  NULL, NULL))) {
        instant expires = pool_token_expiry(memory, run->events, run->objects, pool);
        if (expires != 0 && expires < loop_now(run->events) + G_TIME_SPAN_DAY)
            json_object_set_new(found, tree_string(pool, "metadata.name"),
                                json_string(instant_format(expires).text));
    }
    return found;
}

/* Nothing will rotate the pools' tokens any more, so they get the lifetime of a plain apply's. */
static void extend_tokens(const target *self, const session *run)
{
    json_t *left = short_tokens(run);
    if (json_object_size(left) == 0) {
        json_decref(left);
        return;
    }
    engine_make_one_shot(run->running);
    GTimeSpan deadline = loop_uptime(run->events) + TIME_TO_EXTEND_TOKENS;
    while (json_object_size(left) > 0 && loop_uptime(run->events) < deadline) {
        await_time(run->events, MILLISECONDS(200));
        json_decref(left);
        left = short_tokens(run);
    }
    tree_each_member(pool, expires, left)
        self->output->notice(NOTICE_WARNING,
                             "MachinePool %s: its join token ends %s; an apply without --watch "
                             "makes it last 30 days",
                             pool, json_string_value(expires));
    json_decref(left);
}

static void answer_other_commands(const target *self, session *run)
{
    g_autoptr(GError) problem = NULL;
    if (self->server == NULL)
        run->requests = mailbox_open(self->path, run->events, run->objects, &problem);
    if (problem != NULL)
        self->output->notice(NOTICE_CAUTION, "Other commands must wait for this one: %s",
                             problem->message);
}

/* Sets `next` if the files are sound and their plan is approved. Until then the controllers keep
 * to what they have, and no edit joins that the plan would not know of. */
static void reload(target *self, session *run)
{
    clear_reload_request();
    g_clear_pointer(&run->requests, mailbox_close);
    self->output->notice(NOTICE_CONTEXT, "Reading the files again.");
    g_autoptr(GError) problem = NULL;
    g_autoptr(change) edited = self->options.read_again(&problem);
    target trial = *self;
    trial.wanted = edited;
    trial.plan = NULL;
    trial.exists = self->server == NULL;
    trial.is_in_use = true;
    if (edited != NULL && target_approve_plan(&trial, &problem)) {
        self->next = g_steal_pointer(&edited);
        self->next_plan = trial.plan;
        return;
    }
    plan_free(trial.plan);
    self->output->notice(NOTICE_PROBLEM, "%s", g_strdelimit(problem->message, "\n", ' '));
    self->output->notice(NOTICE_CAUTION, "Carrying on with the files as they were last applied.");
    answer_other_commands(self, run);
}

/* For a run that has ended. True, with `ending` cleared, if that was for a reload that failed. */
static bool goes_on_after_reload(target *self, session *run, GError **ending)
{
    if (!error_is(*ending, ERROR_CANCELLED) || is_interrupted(NULL))
        return false;
    reload(self, run);
    if (self->next == NULL)
        g_clear_error(ending);
    return self->next == NULL;
}

static bool keep_watch(target *self, session *run, GError **error)
{
    g_autoptr(GError) ending = NULL;
    self->output->notice(NOTICE_CONTEXT, "Keeping the fleet healthy until interrupted.");
    engine_limit_removals(
        run->running,
        (removal_limits){.is_frozen = self->options.only ? is_frozen : NULL, .data = self});
    if (run->sim != NULL)
        virtual_loop_pace(run->events, 1);
    converge_options for_ever = {.output = self->output, .for_ever = true};
    while (!run_until_converged(run, for_ever, &ending) && goes_on_after_reload(self, run, &ending))
        continue;
    if (error_is(ending, ERROR_CANCELLED) && self->next == NULL)
        extend_tokens(self, run);
    return error_is(ending, ERROR_CANCELLED) || fail(error, ERROR_FAILED, "%s", ending->message);
}

/* A group can come to rest with a Machine that was to go, as when its cloud may end none. */
static bool check_machines_have_gone(const target *self, const session *run, GError **error)
{
    array_each(const step, each, self->wanted->steps) {
        if (each->kind != &machine_kind || !step_ends_object(each))
            continue;
        json_auto_t *left = session_get(run, each, error);
        if (*error != NULL || left != NULL)
            return left != NULL &&
                   fail(error, ERROR_FAILED, "%s is still there, and its group has come to rest",
                        each->title);
    }
    return true;
}

static bool run_engine(target *self, session *run, GError **error)
{
    GTimeSpan began = loop_uptime(run->events);
    g_autoptr(GError) problem = NULL;
    session_start(run);
    engine_limit_removals(
        run->running,
        (removal_limits){.allowance = allowance_of,
                         .is_frozen = self->wanted->only || self->options.prune ? is_frozen : NULL,
                         .data = self,
                         .allows_repairs = self->options.watch});
    answer_other_commands(self, run);
    while (!resume_change(run, self->wanted, self->output, &problem) &&
           goes_on_after_reload(self, run, &problem))
        continue;
    if (self->next != NULL)
        return true;
    if (problem == NULL && check_machines_have_gone(self, run, &problem)) {
        target_report_warnings(self, run->events, run->objects);
        report_done(self, run, began);
    } else if (error_is(problem, ERROR_CANCELLED)) {
        g_autoptr(GString) causes = g_string_new(NULL);
        describe_unsettled(run->running, ALL_UNSETTLED, causes);
        return fail(error, ERROR_FAILED, "%s; the same command carries on from here%s",
                    problem->message, causes->str);
    } else if (self->options.watch && !error_is(problem, ERROR_LIMIT)) {
        self->output->notice(NOTICE_PROBLEM, "%s", g_strdelimit(problem->message, "\n", ' '));
    } else {
        return fail(error, ERROR_FAILED, "%s", problem->message);
    }
    return !self->options.watch || keep_watch(self, run, error);
}

static void note_allowances(target *self)
{
    self->allowances = arena_tree(self->wanted->memory, json_object());
    array_each(const planned_group, group, self->plan->groups)
        json_object_set_new(self->allowances, group->key.title,
                            json_integer(planned_group_removals(group)));
    array_each(const limited_group, group, self->groups)
        json_object_set_new(self->allowances, group->key.title,
                            json_integer(group->limit.allowed - group->limit.counted));
}

/* The limits of commands that had joined a run, and may have been killed, give way to this plan. */
static void lift_limits(const target *self, const session *run)
{
    if (self->server != NULL) {
        manager_limits_lift(self->server, self->groups);
        return;
    }
    g_autoptr(GPtrArray) limited = g_ptr_array_new();
    array_each(limited_group, group, self->groups) {
        object_key key = group->key;
        json_auto_t *live = embedded_get(run->objects, key.kind, key.namespace, key.name);
        if (annotation_of(live, ANNOTATION_PLANNED_REMOVALS) != NULL)
            g_ptr_array_add(limited, group);
    }
    manager_limits_lift(&(connection){.events = run->events, .objects = run->objects}, limited);
}

/* The session that ran the earlier files is closed. */
static void take_up_next(target *self, state_file *file)
{
    plan_free(self->plan);
    self->next->command = self->wanted->command;
    change_free(self->reloaded);
    self->wanted = self->reloaded = g_steal_pointer(&self->next);
    self->plan = g_steal_pointer(&self->next_plan);
    self->groups = manager_limits_of(self->wanted, self->plan);
    self->file = file;
    self->exists = file != NULL;
    self->is_made = false;
}

bool target_carry_out(target *self, GError **error)
{
    while (true) {
        g_autoptr(session) run = open_for_good(self, error);
        if (run == NULL)
            return false;
        self->wanted->history = run->history;
        if (!self->is_made && !target_make_stage(self, 0, run->events, run->objects, error))
            return false;
        if (self->plan == NULL)
            return true;
        note_allowances(self);
        lift_limits(self, run);
        if (!session_check(run, error) || !run_engine(self, run, error))
            return false;
        if (self->next == NULL)
            return true;
        take_up_next(self, session_release_file(g_steal_pointer(&run)));
    }
}
