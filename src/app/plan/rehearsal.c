/* Runs the real controllers on the copy, each no further than a plan needs. They are started in
 * rounds, and a round ends when the engine has nothing left to read or write:
 *
 * 1. The Clusters check where their fleets are.
 * 2. Machines catch up with their instances and their Nodes, and health checks judge them.
 * 3. Deployments and pools take their first decision, which is what gets counted.
 * 4. MachineSets make their first Machines, which go on up to their first call to the cloud.
 *
 * No call that would change a cloud or a workload cluster is sent (engine/fence.h). */
#include <string.h>

#include "api/core/machine_deployment.h"
#include "api/provider_table.h"
#include "api/references.h"
#include "app/plan/internal.h"
#include "app/real_world.h"
#include "base/log.h"
#include "base/nonempty.h"
#include "controllers/bootstrap.h"
#include "controllers/gate.h"
#include "controllers/health.h"
#include "controllers/machine_set.h"
#include "controllers/pool/internal.h"
#include "controllers/pool/stored.h"
#include "controllers/preflight.h"
#include "engine/removal_limit.h"
#include "providers/fake/fake.h"

enum {
    MOST_MACHINES_READ = 500
};

typedef struct {
    planner *planner;
    bool refreshes;
    bool lists_calls;
    engine *running;
    GPtrArray *to_start; /* Controllers that objects have asked for during this round. */
    GHashTable *started; /* Kinds. */
    bool is_deciding;

    /* Sets of titles. */
    json_t *awaited;    /* Provider objects that a Cluster, a pool or a Machine depends on. */
    json_t *unlaunched; /* Those of them that the rehearsal has seen without an instance. */
    json_t *done;       /* What is tried only once, and has been. */
} rehearsal;

static bool add_once(json_t *titles, const api_kind *kind, const char *namespace, const char *name)
{
    g_autofree char *title = object_title(kind, namespace, name);
    return json_object_get(titles, title) == NULL &&
           json_object_set_new(titles, title, json_true()) == 0;
}

static bool has_title(const json_t *titles, const object_meta *object)
{
    g_autofree char *title = object_title(object->kind, object->namespace, object->name);
    return json_object_get(titles, title) != NULL;
}

static void start_soon(rehearsal *self, controller added)
{
    if (g_hash_table_add(self->started, (void *)added.kind))
        g_ptr_array_add(self->to_start,
                        arena_own(self->planner->memory, g_memdup2(&added, sizeof added), g_free));
}

/* A controller lists all objects of its kind, so none is started before an object needs it. The
 * fake provider's instances have nothing to tell. */
static void await_providers(rehearsal *self, const object_meta *referrer)
{
    provider_references found = references_of(referrer->tree);
    for (size_t i = 0; i < G_N_ELEMENTS(found.items); i++) {
        provider_reference ref = found.items[i];
        if (ref.kind == NULL || ref.role == ROLE_POOL)
            continue;
        add_once(self->awaited, ref.kind, referrer->namespace, ref.name);
        if (controller_for(ref.kind) != NULL)
            start_soon(self, *controller_for(ref.kind));
        else if (self->planner->copy->sim != NULL && ref.role != ROLE_MACHINE)
            start_soon(self, fake_controller(ref.kind, ref.role));
    }
}

static reconcile_result skip(reconcile_context *ctx)
{
    ctx_discard_effects(ctx);
    return result_settled();
}

/* Writes fail only because the workload cluster is read-only. */
static reconcile_result failure_of(reconcile_context *ctx, reconcile_result result)
{
    result = ctx_conclude(ctx, result);
    bool is_failure = result.state == RESULT_FAILED || result.cause == CAUSE_READ_FAILED;
    return is_failure && result.cause != CAUSE_WRITE_FAILED ? result : result_settled();
}

static group_record *group_of_member(const rehearsal *self, reconcile_context *ctx)
{
    const object_meta *obj = ctx_object(ctx);
    object_key key = group_in_labels(ctx_arena(ctx), obj->namespace, meta_labels(obj));
    return find_group(self->planner, key.kind, key.namespace, key.name);
}

/* Machines */

/* In a large fleet, a Machine whose Node is healthy is taken at its word. */
static bool is_as_recorded(const rehearsal *self, reconcile_context *ctx, const machine *m,
                           cluster_view cluster)
{
    if (self->planner->machine_count <= MOST_MACHINES_READ ||
        condition_get_status(&m->meta, "Available") != CONDITION_TRUE)
        return false;
    node_search found = machine_find_node(ctx, m);
    condition culprit = {0};
    return found.node != NULL && node_health(found.node, &culprit) == CONDITION_TRUE &&
           !health_is_in_question(ctx, m, cluster, &found);
}

static reconcile_result rehearse_machine(rehearsal *self, reconcile_context *ctx,
                                         const controller *by, machine *m)
{
    cluster_view cluster = cluster_named(ctx, m->spec.cluster_name);
    if (m->meta.deleting || cluster.indexed->paused || is_as_recorded(self, ctx, m, cluster) ||
        ctx_conclude(ctx, result_settled()).state == RESULT_PENDING)
        return skip(ctx);
    await_providers(self, &m->meta);
    return by->reconcile(ctx, m);
}

/* No launch is ever sent, so an object that comes by an instance has adopted it. */
static reconcile_result rehearse_provider(rehearsal *self, reconcile_context *ctx,
                                          const controller *by, object_meta *obj)
{
    group_record *group = group_of_member(self, ctx);
    g_autofree char *title = object_title(obj->kind, obj->namespace, obj->name);
    if (report_of(ctx, obj, ROLE_MACHINE).provider_id == NULL && self->is_deciding)
        json_object_set_new(self->unlaunched, title, json_true());
    else if (json_object_del(self->unlaunched, title) == 0 && group != NULL)
        group->adopted++;
    reconcile_result result = by->reconcile(ctx, obj);
    note_member_failure(self->planner, group, failure_of(ctx, result));
    return result;
}

/* Groups */

static bool launches(const group_record *group)
{
    return group->shown.machines.counts.create + group->shown.machines.counts.replace > 0;
}

/* Counts the group if its controller has decided, and otherwise notes what kept it from that. */
static void conclude(const rehearsal *self, reconcile_context *ctx, group_record *group,
                     reconcile_result result)
{
    if (ctx_reads_complete(ctx) && ctx_observation(ctx)->input != NULL) {
        if (self->refreshes) /* An earlier reconcile may have had to wait. */
            group->obstacle = group->shown.waiting = NULL;
        count_observed(self->planner, ctx, group);
        note_obstacle(self->planner, group, failure_of(ctx, result));
        return;
    }
    result = ctx_conclude(ctx, result);
    if (result.state != RESULT_PENDING && !group->shown.is_deleted)
        note_obstacle(self->planner, group, result);
}

static reconcile_result check_bootstrap_data(reconcile_context *ctx, const machine_spec *spec)
{
    const object_meta *template = referenced(ctx, spec->infrastructure);
    const controller *provider = template != NULL ? controller_for(template->kind) : NULL;
    if (*spec->data_secret_name == '\0' && provider != NULL &&
        provider->check_bootstrap_data != NULL)
        return provider->check_bootstrap_data(ctx, template, spec);
    return bootstrap_data_of(ctx, ctx_object(ctx)->namespace, spec, &(bootstrap_data){0});
}

/* What would keep a MachineSet with this spec from getting its machines. */
static reconcile_result check_launch(const rehearsal *self, reconcile_context *ctx,
                                     const machine_set *set, bool has_controller)
{
    const machine_spec *spec = &set->spec.template.spec;
    reconcile_result preflight = preflight_check(ctx, set, cluster_named(ctx, spec->cluster_name));
    reconcile_result state = templates_exist(ctx, spec);
    if (is_settled(state) && self->refreshes && has_controller && spec->data_secret_name != NULL)
        state = check_bootstrap_data(ctx, spec);
    return preflight.state == RESULT_FAILED ? preflight : state;
}

static void observe_size(reconcile_context *ctx, const machine_spec *spec, machine_size *size)
{
    const object_meta *template = referenced(ctx, spec->infrastructure);
    const controller *provider = template != NULL ? controller_for(template->kind) : NULL;
    if (provider != NULL && provider->machine_size != NULL)
        provider->machine_size(ctx, template, spec->cluster_name, size);
}

const machine_set *largest_machine_set(reconcile_context *ctx, const object_meta *deployment)
{
    summary_list sets = ctx_scan_controlled(ctx, &machine_set_kind, deployment->uid);
    const machine_set *largest = NULL;
    list_each(each, sets) {
        const machine_set *set = ctx_open(ctx, each);
        if (largest == NULL || machine_set_replicas(set) > machine_set_replicas(largest))
            largest = set;
    }
    return largest;
}

/* Of a deployment's machines as most of them are, and as they are to be. */
static void observe_sizes(reconcile_context *ctx, const machine_deployment *deployment)
{
    group_observation *seen = ctx_observation(ctx);
    const machine_set *largest = largest_machine_set(ctx, &deployment->meta);
    if (largest != NULL)
        observe_size(ctx, &largest->spec.template.spec, &seen->size_before);
    observe_size(ctx, &deployment->spec.template.spec, &seen->size_after);
}

static reconcile_result rehearse_deployment(rehearsal *self, reconcile_context *ctx,
                                            const controller *by, group_record *group,
                                            machine_deployment *deployment)
{
    const machine_spec *spec = &deployment->spec.template.spec;
    bool has_controller = controller_for(ref_kind(spec->infrastructure)) != NULL;
    reconcile_result result = by->reconcile(ctx, deployment);
    reconcile_result can_launch =
        check_launch(self, ctx, &(machine_set){.meta = deployment->meta, .spec = deployment->spec},
                     has_controller);
    if (self->refreshes && group->shown.is_edited)
        observe_sizes(ctx, deployment);

    /* The projection shows what is asked for, and the obstacle why it would not come about. */
    rollout_input *input = (rollout_input *)ctx_observation(ctx)->input;
    if (input != NULL && (!self->refreshes || !is_settled(can_launch)))
        input->unreachable = false;
    conclude(self, ctx, group, result);
    if (launches(group))
        note_obstacle(self->planner, group, can_launch);

    bool is_followed =
        self->refreshes && has_controller && launches(group) &&
        (self->lists_calls || add_once(self->done, ref_kind(spec->infrastructure),
                                       deployment->meta.namespace, spec->infrastructure.name));
    if (!is_followed && (group->is_counted || !self->refreshes))
        ctx_discard_effects(ctx);
    return result;
}

/* A deployment's MachineSet acts once on the size that its deployment has just given it. */
static reconcile_result rehearse_owned_set(rehearsal *self, reconcile_context *ctx,
                                           const controller *by, machine_set *set)
{
    group_record *group = group_of_member(self, ctx);
    if (!self->refreshes || group == NULL || !launches(group) || has_title(self->done, &set->meta))
        return skip(ctx);
    ctx_set_observation(ctx, NULL);
    reconcile_result result = by->reconcile(ctx, set);
    if (ctx_reads_complete(ctx))
        add_once(self->done, set->meta.kind, set->meta.namespace, set->meta.name);
    note_obstacle(self->planner, group, failure_of(ctx, result));
    return result;
}

/* The instances of a pool that `by` has just reconciled. A pool that is being deleted records none,
 * so its driver is asked again, which costs no call. */
static json_t *list_instances(reconcile_context *ctx, const controller *by, const object_meta *obj)
{
    object_meta *draft = object_draft(ctx_arena(ctx), obj);
    if (!obj->deleting) {
        object_encode(draft);
        return json_incref(report_of(ctx, draft, ROLE_POOL).provider_ids);
    }
    pool_scope pool = pool_reconciler_of(ctx, draft, by->pool_driver).shared;
    by->pool_driver->observe(&pool);
    json_t *provider_ids = json_array();
    json_array_extend(provider_ids, pool.group.provider_ids);
    pool_each_member(each, &pool)
        json_array_append_new(provider_ids, json_string(each->provider_id));
    return provider_ids;
}

/* The provider's object of a pool, which has the driver. */
static reconcile_result rehearse_driver(rehearsal *self, reconcile_context *ctx,
                                        const controller *by, object_meta *obj)
{
    group_record *group = find_group(self->planner, &machine_pool_kind, obj->namespace,
                                     meta_owner(obj, &machine_pool_kind).name);
    if (group == NULL || group->shown.is_deleted != obj->deleting ||
        (group->is_counted && (!self->lists_calls || obj->deleting)))
        return skip(ctx);
    if (group->is_counted)
        ctx_set_observation(ctx, NULL);
    reconcile_result result = by->reconcile(ctx, obj);
    if (group->is_counted) {
        note_obstacle(self->planner, group, failure_of(ctx, result));
    } else {
        conclude(self, ctx, group, result);
        if (group->is_counted)
            group->provider_ids = arena_tree(self->planner->memory, list_instances(ctx, by, obj));
    }
    if (obj->deleting || (group->is_counted && !self->lists_calls))
        ctx_discard_effects(ctx);
    return result;
}

static reconcile_result rehearse_stored_pool(const rehearsal *self, reconcile_context *ctx,
                                             group_record *group, machine_pool *pool)
{
    pool_edits edited = {0};
    array_each(const field_edit, cause, group->shown.causes) {
        bool is_version = g_str_equal(cause->path, "spec.template.spec.version");
        edited.of_version |= is_version;
        edited.downgrades |= is_version && json_is_string(cause->old) &&
                             strverscmp(json_string_value(cause->old),
                                        nonempty_or(json_string_value(cause->value), "")) > 0;
        edited.of_others |= !is_version;
    }
    const object_meta *provider = referenced(ctx, pool->template.spec.infrastructure);
    cluster_view cluster = cluster_named(ctx, pool->cluster_name);
    reconcile_result result = result_paused(ctx);
    if (cluster.object == NULL)
        result = cluster_missing(ctx, pool->cluster_name);
    else if (!report_pause(ctx, &pool->meta, cluster))
        result = pool_observe_stored(ctx, pool, edited);
    /* Its driver has never seen it, as when another MachinePool has the provider's object. */
    if (self->planner->plan->basis == PLAN_REFRESHED && is_settled(result) &&
        controller_for(provider->kind) != NULL)
        note_obstacle(self->planner, group,
                      result_waiting(ctx, "NotOwned", "%s %s does not belong to it",
                                     provider->kind->name, provider->name));
    conclude(self, ctx, group, result);
    /* No driver makes the group of an imported pool. */
    if (!group->existed && provider != NULL && is_imported(provider)) {
        group->shown.is_adopted = true;
        group->adopted = group->shown.machines.counts.create;
    }

    /* On a server, all that is known of the cloud is what the manager could read of it. */
    condition last =
        provider != NULL ? condition_get(provider, CONDITIONS_OLD_FORM, "Settled") : (condition){0};
    if (self->planner->plan->basis == PLAN_FROM_SERVER && g_strcmp0(last.reason, "ReadFailed") == 0)
        note_obstacle(self->planner, group,
                      (reconcile_result){.state = RESULT_FAILED,
                                         .reason = last.reason,
                                         .message = last.message,
                                         .cause = CAUSE_READ_FAILED});
    return skip(ctx);
}

static reconcile_result rehearse_group(rehearsal *self, reconcile_context *ctx,
                                       const controller *by, object_meta *obj)
{
    group_record *group = find_group(self->planner, obj->kind, obj->namespace, obj->name);
    if (group == NULL)
        return obj->kind == &machine_set_kind
                   ? rehearse_owned_set(self, ctx, by, (machine_set *)obj)
                   : skip(ctx);
    if (group->shown.is_deleted)
        group->loses_control_plane = gate_control_plane_is_going(ctx, group->cluster);
    /* A MachinePool's own controller only hands it over to its provider's object, with bootstrap
     * data that may need a Secret from that object's first reconcile. */
    if (obj->kind == &machine_pool_kind && self->refreshes) {
        await_providers(self, obj);
        ctx_set_observation(ctx, NULL);
        bool awaits_data = !group->is_counted && !group->shown.is_deleted &&
                           !is_settled(pool_bootstrap_of(ctx, (machine_pool *)obj).data);
        return self->is_deciding && !awaits_data ? skip(ctx) : by->reconcile(ctx, obj);
    }
    if (group->is_counted)
        return skip(ctx);
    if (group->shown.is_deleted) {
        count_deleted(self->planner, ctx, group);
        return skip(ctx);
    }
    if (obj->kind == &machine_pool_kind)
        return rehearse_stored_pool(self, ctx, group, (machine_pool *)obj);
    if (obj->kind == &machine_deployment_kind)
        return rehearse_deployment(self, ctx, by, group, (machine_deployment *)obj);
    reconcile_result result = by->reconcile(ctx, obj);
    conclude(self, ctx, group, result);
    if (!self->lists_calls)
        ctx_discard_effects(ctx);
    return result;
}

static reconcile_result rehearse_object(void *data, reconcile_context *ctx, const controller *by,
                                        void *record)
{
    rehearsal *self = data;
    object_meta *obj = record;
    if (obj->kind == &machine_kind)
        return rehearse_machine(self, ctx, by, record);
    if (is_group_kind(obj->kind) || by->pool_driver != NULL) {
        ctx_set_observation(ctx, arena_array(ctx_arena(ctx), group_observation, 1));
        return by->pool_driver != NULL ? rehearse_driver(self, ctx, by, obj)
                                       : rehearse_group(self, ctx, by, obj);
    }
    if (obj->kind == &cluster_kind)
        await_providers(self, obj);
    bool is_needed = obj->kind == &cluster_kind || obj->kind == &health_check_kind ||
                     by->supplies_secrets || provider_kind_of(obj->kind)->login_secret != NULL;
    if (is_needed)
        return by->reconcile(ctx, record);
    if (obj->deleting || !has_title(self->awaited, obj))
        return skip(ctx);
    return rehearse_provider(self, ctx, by, obj);
}

/* Rounds */

static void note_call(void *data, G_GNUC_UNUSED const summary *object, const char *description)
{
    json_t *calls = ((const rehearsal *)data)->planner->plan->first_calls;
    if (calls != NULL)
        json_array_append_new(calls, json_string(description));
}

static bool run_round(rehearsal *self, GError **error)
{
    do {
        while (self->to_start->len > 0)
            engine_add_controller(self->running, g_ptr_array_steal_index(self->to_start, 0));
        if (!await_quiet(self->running, self->planner->copy->events, error))
            return false;
    } while (self->to_start->len > 0);
    return true;
}

static void start_kind(rehearsal *self, const api_kind *kind)
{
    start_soon(self, *controller_for(kind));
}

static bool refresh(rehearsal *self, GError **error)
{
    const session *copy = self->planner->copy;
    g_hash_table_add(self->started, (void *)&cluster_kind);
    for (const api_kind *const *kind = kind_list(); copy->sim != NULL && *kind != NULL; kind++) {
        if (provider_kind_of(*kind)->login_secret != NULL)
            start_soon(self, fake_identity_controller(*kind));
    }
    if (!run_round(self, error) ||
        (copy->real != NULL && !real_world_is_verified(copy->real, copy->objects, error)))
        return false;
    for (const controller *const *each = controller_list(); *each != NULL; each++) {
        if ((*each)->supplies_secrets)
            start_soon(self, **each);
    }
    if (!run_round(self, error))
        return false;
    start_kind(self, &machine_pool_kind);
    start_kind(self, &machine_kind);
    if (!run_round(self, error))
        return false;
    start_kind(self, &health_check_kind);
    return run_round(self, error);
}

static bool decide(rehearsal *self, GError **error)
{
    self->is_deciding = true;
    /* A MachineSet asks its template's controller for the failure domains. */
    for (const controller *const *each = controller_list(); self->refreshes && *each != NULL;
         each++) {
        if ((*each)->pool_driver != NULL || (*each)->failure_domains != NULL)
            start_soon(self, **each);
    }
    start_kind(self, &machine_pool_kind);
    start_kind(self, &machine_deployment_kind);
    if (!run_round(self, error))
        return false;
    start_kind(self, &machine_set_kind);
    return run_round(self, error);
}

static bool is_left_out(const void *planned, const char *group)
{
    return !change_covers(planned, group);
}

static engine *start_engine(rehearsal *self)
{
    static const controller *const none[] = {NULL};
    session *copy = self->planner->copy;
    engine_options options = {.events = copy->events,
                              .objects = copy->for_engines,
                              .standalone = self->planner->plan->basis != PLAN_FROM_SERVER,
                              .controllers = none};
    if (self->refreshes) {
        options = session_engine_options(copy);
        options.fencing = FENCING_READ_ONLY;
    }
    options.rehearse = rehearse_object;
    options.observer = (engine_observer){.mutating = note_call, .data = self};
    engine *running = engine_new(&options);
    const change *planned = self->planner->planned;
    if (planned->only != NULL)
        engine_limit_removals(running, (removal_limits){.is_frozen = is_left_out, .data = planned});
    return running;
}

bool rehearse(planner *shared, bool refreshes, GError **error)
{
    g_autoptr(GPtrArray) to_start = g_ptr_array_new();
    g_autoptr(GHashTable) started = g_hash_table_new(NULL, NULL);
    json_auto_t *awaited = json_object(), *unlaunched = json_object(), *done = json_object();
    rehearsal self = {.planner = shared,
                      .refreshes = refreshes,
                      .lists_calls =
                          refreshes && shared->copy->real != NULL && !shared->planned->orphans,
                      .to_start = to_start,
                      .started = started,
                      .awaited = awaited,
                      .unlaunched = unlaunched,
                      .done = done};
    if (self.lists_calls)
        shared->plan->first_calls = arena_tree(shared->memory, json_array());

    /* The plan says what went wrong, and the rest of the log would be about the copy. */
    log_level level = log_set_level(log_wants(LEVEL_DEBUG) ? LEVEL_DEBUG : LEVEL_OFF);
    self.running = start_engine(&self);
    bool has_ended = (!refreshes || refresh(&self, error)) && decide(&self, error);
    engine_free(self.running);
    log_set_level(level);
    return has_ended;
}
