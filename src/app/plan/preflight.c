/* Runs the preflight (controllers/cloud_preflight.h) on the groups that a rehearsal has counted. An
 * engine that only reads has the deployments described, and then has all groups checked. */
#include "controllers/preflight.h"
#include "api/provider_table.h"
#include "app/interrupt.h"
#include "app/plan/internal.h"
#include "app/real_world.h"
#include "base/log.h"
#include "base/nonempty.h"
#include "controllers/spread.h"
#include "store/call.h"

#define CHECK_VERSION_SKEW "version skew"
#define VERSION_PATH "spec.template.spec.version"

/* A private network may have no route to a service that only the preflight uses. */
#define LONGEST_CHECKING SECONDS(20)

typedef struct {
    preflight_group shown;
    group_record *record;
    group_view spec;
    const cloud_preflight *provider; /* NULL if it has none. */
    bool is_described;
} checked_group;

typedef struct {
    planner *planner;
    GPtrArray *groups;    /* Of checked_group, the binding ones first. */
    GHashTable *by_title; /* The same. */
    json_t *versions;     /* By Cluster, the "version" of its API server, or the "problem". */
    const char *host;     /* The UID of the Cluster in whose reconcile the checks run. */
    preflight_report *report;
} preflight;

/* Choosing the groups */

static bool is_revised(const group_record *group)
{
    return !group->existed || group->shown.causes->len > 0;
}

/* A group whose spec does not resolve is planned as launching nothing. */
static bool asks_for_machines(const group_record *group)
{
    const planned_group *shown = &group->shown;
    const rollout_projection *machines = &shown->machines;
    bool grows = machines->after > group->stored_size && machines->counts.create > 0;
    bool shrinks = machines->after < group->stored_size;
    bool replaces = machines->counts.replace > 0 || group->is_unresolved;
    return shown->is_edited &&
           (grows || (is_revised(group) && replaces && !(shrinks && shown->is_under_way)));
}

static void add_group(preflight *self, group_record *record)
{
    const planned_group *shown = &record->shown;
    const projection_counts counts = shown->machines.counts;
    bool is_idle = counts.create + counts.replace + counts.remove == 0 && record->existed &&
                   !(record->is_unresolved && shown->is_edited);
    if (is_idle || !record->is_counted || shown->is_deleted || !is_group_kind(shown->key.kind))
        return;
    arena *memory = self->planner->memory;
    json_t *object = arena_tree(memory, embedded_get(self->planner->copy->objects, shown->key.kind,
                                                     shown->key.namespace, shown->key.name));
    checked_group *added = arena_array(memory, checked_group, 1);
    *added = (checked_group){.shown = {.title = shown->key.title,
                                       .launch = record->launch,
                                       .machines = shown->machines,
                                       .launched = counts.create + counts.replace,
                                       .ended = counts.replace + counts.remove,
                                       .is_revised = is_revised(record),
                                       .is_under_way = shown->is_under_way,
                                       .is_binding = asks_for_machines(record)},
                             .record = record,
                             .spec = group_view_of(memory, object)};
    const api_kind *infrastructure = ref_kind(added->spec.template->infrastructure);
    const provider_table *table = infrastructure ? provider_table_of(infrastructure) : NULL;
    added->provider = table != NULL ? table->preflight : NULL;
    g_ptr_array_add(self->groups, added);
    g_hash_table_insert(self->by_title, (char *)shown->key.title, added);
}

static gboolean choose_group(G_GNUC_UNUSED void *title, void *record, void *data)
{
    preflight *self = data;
    const planned_group *shown = &((const group_record *)record)->shown;
    if (change_covers(self->planner->planned, shown->key.title))
        add_group(self, record);
    return false;
}

static int binding_first(const void *a, const void *b)
{
    const checked_group *const *first = a, *const *second = b;
    return (*second)->shown.is_binding - (*first)->shown.is_binding;
}

/* Describing deployments and MachineSets */

static const object_meta *former_template(reconcile_context *ctx, const object_meta *group,
                                          const object_meta *template)
{
    const machine_set *largest = largest_machine_set(ctx, group);
    const object_meta *former =
        largest != NULL ? referenced(ctx, largest->spec.template.spec.infrastructure) : template;
    return former != NULL && former->kind == template->kind ? former : NULL;
}

static json_t *describe_set(reconcile_context *ctx, const checked_group *group,
                            const machine_set *set)
{
    const machine_spec *spec = &set->spec.template.spec;
    const object_meta *template = referenced(ctx, spec->infrastructure);
    if (template == NULL)
        return NULL;
    preflight_subject subject = {.set = set,
                                 .template = template,
                                 .former_template = former_template(ctx, &set->meta, template),
                                 .domains = &spec->failure_domain,
                                 .domain_count = 1};
    cluster_view cluster = cluster_named(ctx, spec->cluster_name);
    const char *const *spread = NULL;
    if (machine_set_is_spread(ctx, set, cluster) &&
        !is_settled(spread_find_domains(ctx, set, cluster, &spread)))
        return NULL;
    if (spread != NULL) {
        subject.domains = spread;
        subject.domain_count = g_strv_length((char **)spread);
    }
    return group->provider->describe(ctx, &subject);
}

static void describe(const preflight *self, reconcile_context *ctx, object_meta *obj)
{
    g_autofree char *title = object_title(obj->kind, obj->namespace, obj->name);
    checked_group *group = g_hash_table_lookup(self->by_title, title);
    if (group == NULL || group->is_described || group->provider == NULL ||
        group->provider->describe == NULL)
        return;
    const machine_set *set = (const machine_set *)obj;
    machine_set of_deployment;
    if (obj->kind == &machine_deployment_kind) {
        machine_deployment *deployment = (machine_deployment *)obj;
        spread_record_default(ctx, deployment, !group->record->existed, (summary_list){0});
        of_deployment = (machine_set){.meta = deployment->meta, .spec = deployment->spec};
        set = &of_deployment;
    }
    json_t *launch = describe_set(ctx, group, set);
    group->is_described = ctx_reads_complete(ctx);
    if (group->is_described)
        group->shown.launch = arena_tree(self->planner->memory, json_incref(launch));
}

/* Version skew */

static char *cluster_title(const checked_group *group)
{
    return object_title(&cluster_kind, group->spec.meta->namespace, group->spec.cluster);
}

/* A simulated cluster has no version. */
static bool has_skew_check(const preflight *self, const checked_group *group)
{
    return self->planner->copy->real != NULL && group->shown.launched > 0 &&
           group->spec.template->version != NULL;
}

static void read_version(const preflight *self, const checked_group *group)
{
    const session *copy = self->planner->copy;
    g_autofree char *cluster = cluster_title(group);
    if (!has_skew_check(self, group) || json_object_get(self->versions, cluster) != NULL)
        return;
    g_autoptr(GError) error = NULL;
    g_autofree char *version = real_world_server_version(copy->real, group->spec.meta->namespace,
                                                         group->spec.cluster, &error);
    json_object_set_new(self->versions, cluster,
                        json_pack("{ss* ss*}", "version", version, "problem",
                                  error != NULL ? error->message : NULL));
}

static bool changes_version(const group_record *group)
{
    bool changes = !group->existed;
    array_each(const field_edit, cause, group->shown.causes)
        changes |= g_str_equal(cause->path, VERSION_PATH);
    return changes;
}

/* Kubernetes does not enforce its limits, so a version that a group already runs is let pass. */
static void check_version(const preflight *self, reconcile_context *ctx, const checked_group *group)
{
    g_autofree char *cluster = cluster_title(group);
    const json_t *read = json_object_get(self->versions, cluster);
    const char *running = tree_string(read, "version");
    if (running == NULL || !g_str_has_prefix(running, "v1.")) {
        preflight_skip(&group->shown, CHECK_VERSION_SKEW, "%s: %s", cluster,
                       nonempty_or(tree_string(read, "problem"), "its version is no release's"));
        return;
    }
    const object_meta *meta = group->spec.meta;
    const char *of_kubelet = kubelet_skew(ctx_arena(ctx), meta, group->spec.template, running);
    const char *skew =
        nonempty_or(of_kubelet, kubeadm_skew(ctx_arena(ctx), meta, group->spec.template, running));
    preflight_field field = {.object = group->shown.title, .path = VERSION_PATH};
    if (skew != NULL)
        preflight_fault(&group->shown, CHECK_VERSION_SKEW,
                        of_kubelet != NULL && changes_version(group->record), field, "%s", skew);
    else
        preflight_pass(&group->shown, CHECK_VERSION_SKEW);
}

/* Checking */

/* Each reconcile starts afresh, so the last report says what could not be read in time. */
static void check_all(preflight *self, reconcile_context *ctx)
{
    const char *uid = ctx_object(ctx)->uid;
    if (self->host == NULL)
        self->host = arena_copy(self->planner->memory, uid);
    if (!g_str_equal(self->host, uid))
        return;
    preflight_report_free(self->report);
    self->report = preflight_report_new();
    array_each(checked_group, group, self->groups) {
        group->shown.report = self->report;
        if (group->provider != NULL && group->shown.launch != NULL)
            group->provider->check(ctx, &group->shown);
        if (has_skew_check(self, group))
            check_version(self, ctx, group);
    }
}

static reconcile_result visit(void *data, reconcile_context *ctx,
                              G_GNUC_UNUSED const controller *by, void *record)
{
    object_meta *obj = record;
    if (obj->kind == &cluster_kind)
        check_all(data, ctx);
    else if (is_group_kind(obj->kind))
        describe(data, ctx, obj);
    ctx_discard_effects(ctx);
    return result_settled();
}

static bool await_checks(const engine *running, loop *events, GError **error)
{
    GTimeSpan deadline = loop_uptime(events) + LONGEST_CHECKING;
    while (!engine_get_stats(running).quiet && loop_uptime(events) < deadline) {
        if (is_interrupted(error))
            return false;
        await_time(events, MILLISECONDS(1));
    }
    return true;
}

static bool run_checks(preflight *self, GError **error)
{
    static const controller checker = {.name = "preflight", .kind = &cluster_kind};

    /* The controllers of templates are there to be asked for failure domains. */
    g_autoptr(GPtrArray) describers = g_ptr_array_new();
    for (const controller *const *each = controller_list(); *each != NULL; each++) {
        if ((*each)->kind == &machine_deployment_kind || (*each)->kind == &machine_set_kind ||
            (*each)->failure_domains != NULL)
            g_ptr_array_add(describers, (void *)*each);
    }
    g_ptr_array_add(describers, NULL);

    session *copy = self->planner->copy;
    session_stop(copy); /* A simulation still has the rehearsal's clients. */
    engine_options options = session_engine_options(copy);
    options.controllers = (const controller *const *)describers->pdata;
    options.fencing = FENCING_ON; /* Starts them all. None of them keeps a fence. */
    options.rehearse = visit;
    options.observer = (engine_observer){.data = self};
    g_autoptr(engine) running = engine_new(&options);
    if (!await_quiet(running, copy->events, error))
        return false;
    engine_add_controller(running, &checker);
    return await_checks(running, copy->events, error);
}

bool run_preflight(planner *shared, GError **error)
{
    g_autoptr(GPtrArray) groups = g_ptr_array_new();
    g_autoptr(GHashTable) by_title = g_hash_table_new(g_str_hash, g_str_equal);
    json_auto_t *versions = json_object();
    preflight self = {
        .planner = shared, .groups = groups, .by_title = by_title, .versions = versions};
    g_tree_foreach(shared->groups, choose_group, &self);
    g_ptr_array_sort(groups, binding_first);
    int launched = 0;
    array_each(const checked_group, group, groups)
        launched += group->shown.launched;
    bool has_checks = false;
    array_each(checked_group, group, groups) {
        group->shown.others_launch = launched > group->shown.launched;
        read_version(&self, group);
        has_checks |= group->provider != NULL || has_skew_check(&self, group);
    }
    if (!has_checks)
        return true;

    log_level level = log_set_level(log_wants(LEVEL_DEBUG) ? LEVEL_DEBUG : LEVEL_OFF);
    bool has_ended = run_checks(&self, error);
    log_set_level(level);
    if (self.report != NULL)
        shared->plan->preflight = preflight_conclude(self.report, shared->memory);
    preflight_report_free(self.report);
    return has_ended;
}
