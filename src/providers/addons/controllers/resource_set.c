#include "providers/addons/api/resource_set.h"

#include "controllers/common.h"
#include "controllers/machine_counts.h"
#include "providers/addons/api/binding.h"
#include "providers/addons/api/source.h"
#include "providers/addons/controllers/controllers.h"

#define FINALIZER ADDONS_GROUP
#define CONDITION_APPLIED "ResourcesApplied"

typedef struct {
    const char *key;          /* In bindings. */
    const char *hash;         /* Set if a binding must have this very one. */
    reconcile_result problem; /* Why it cannot be applied. */
} source_state;

/* The set reports its gravest state: a failure, else a wait that will pass, else a pause. */
static int gravity_of(reconcile_result state)
{
    if (state.state == RESULT_FAILED)
        return 3;
    return is_settled(state) ? 0 : state.cause == CAUSE_PAUSED ? 1 : 2;
}

static summary_list selected_clusters(reconcile_context *ctx, const resource_set *set)
{
    summary_list all = ctx_scan_all(ctx, &cluster_kind), selected = {all.items};
    list_each(cluster, all) {
        if (!cluster->deleting && resource_set_selects(&set->spec, cluster->labels))
            selected.items[selected.count++] = cluster;
    }
    sort_summaries(selected, compare_names);
    return selected;
}

/* As in Cluster API, the set comes to own its sources, so that they move and go with it. */
static GPtrArray *adopt_sources(reconcile_context *ctx, const resource_set *set)
{
    arena *memory = ctx_arena(ctx);
    GPtrArray *sources = arena_list(memory);
    tree_each(reference, set->spec.sources) {
        source_reading read = read_source(ctx, reference);
        source_state *state = arena_array(memory, source_state, 1);
        *state = (source_state){binding_key(memory, set->meta.name, reference), NULL, read.problem};
        g_ptr_array_add(sources, state);
        if (read.object == NULL)
            continue;
        if (resource_set_reconciles(&set->spec))
            state->hash = source_hash(memory, read.object->tree);
        if (!read.object->deleting)
            meta_set_owner(ctx_edit(ctx, read.object), &set->meta, false);
    }
    return sources;
}

static bool is_entered(const resource_set *set, const binding_indexed_fields *bound)
{
    return json_object_get(bound->sets, set->meta.name) != NULL;
}

/* Makes the Cluster's binding if `found` is NULL. */
static void enter(reconcile_context *ctx, const resource_set *set, const summary *cluster,
                  const summary *found)
{
    const binding_indexed_fields *bound = found != NULL ? found->indexed : NULL;
    bool has_entry = bound != NULL && is_entered(set, bound);
    if (has_entry && json_object_get(bound->owners, set->meta.uid) != NULL)
        return;
    arena *memory = ctx_arena(ctx);
    resource_set_binding *binding =
        found != NULL ? ctx_edit_unchanged(ctx, ctx_open(ctx, found))
                      : object_new(memory, &binding_kind, cluster->namespace, cluster->name);
    meta_set_owner(&binding->meta, &set->meta, false);
    if (!has_entry) {
        json_t *sets = arena_tree(memory, json_array());
        json_array_extend(sets, binding->sets);
        json_array_append_new(sets, json_pack("{ss}", BINDING_SET_NAME, set->meta.name));
        binding->sets = sets;
    }
    if (found == NULL) {
        binding->cluster_name = cluster->name;
        ctx_create(ctx, binding);
    }
}

/* The binding of a paused Cluster may be on its way from another management cluster. */
static bool is_paused(const summary *cluster)
{
    return ((const cluster_indexed_fields *)cluster->indexed)->paused;
}

static reconcile_result judge(reconcile_context *ctx, const resource_set *set,
                              const source_state *source, const summary *cluster,
                              const binding_indexed_fields *bound)
{
    const char *applied = json_string_value(json_object_get(bound->hashes, source->key));
    const char *failure = json_string_value(json_object_get(bound->failures, source->key));
    if (applied != NULL &&
        (!resource_set_reconciles(&set->spec) || g_strcmp0(applied, source->hash) == 0))
        return result_settled();
    if (!is_settled(source->problem))
        return source->problem;
    if (is_paused(cluster))
        return result_on_hold(ctx, "Cluster %s is paused", cluster->name);
    if (failure != NULL)
        return result_failed(ctx, REASON_APPLY_FAILED, "Cluster %s: %s", cluster->name, failure);
    return result_waiting(ctx, "Applying", "waiting for Cluster %s", cluster->name);
}

/* A Cluster says why nothing can be applied to it, such as that it is not the recorded one. */
static reconcile_result explain_wait(reconcile_context *ctx, const summary *cluster,
                                     reconcile_result waiting)
{
    condition verified =
        condition_get(ctx_open(ctx, cluster), CONDITIONS, CONDITION_FLEET_VERIFIED);
    if (verified.status == CONDITION_TRUE || verified.message == NULL)
        return waiting;
    return result_waiting(ctx, REASON_UNREACHABLE, "%s: %s", waiting.message, verified.message);
}

static reconcile_result bind_clusters(reconcile_context *ctx, const resource_set *set,
                                      summary_list clusters)
{
    static const binding_indexed_fields unbound;
    const GPtrArray *sources = adopt_sources(ctx, set);
    reconcile_result state = result_settled();
    const summary *culprit = NULL;
    list_each(cluster, clusters) {
        const summary *binding = ctx_peek(ctx, &binding_kind, cluster->name);
        const binding_indexed_fields *bound = binding != NULL ? binding->indexed : &unbound;
        if (!is_paused(cluster) && ctx_reads_complete(ctx))
            enter(ctx, set, cluster, binding);
        array_each(const source_state, source, sources) {
            reconcile_result found = judge(ctx, set, source, cluster, bound);
            if (gravity_of(found) > gravity_of(state)) {
                state = found;
                culprit = cluster;
            }
        }
    }
    bool awaits_cluster = state.state == RESULT_WAITING && state.cause != CAUSE_PAUSED;
    return awaits_cluster ? explain_wait(ctx, culprit, state) : state;
}

static void report_applied(reconcile_context *ctx, resource_set *set, reconcile_result state)
{
    condition applied = condition_of(CONDITION_APPLIED, state);
    applied.severity = state.state == RESULT_FAILED ? "Warning" : "Info";
    report_deprecated(ctx, &set->meta, applied);
    if (g_strcmp0(applied.reason, REASON_WRONG_TYPE) != 0)
        applied.reason = is_settled(state) ? "Applied" : "NotApplied";
    report(ctx, &set->meta, applied);
}

/* What the set has applied stays in the workload clusters. A binding goes with its last owner. */
static reconcile_result leave_bindings(reconcile_context *ctx, void *record)
{
    const resource_set *set = record;
    summary_list bindings = ctx_scan_all(ctx, &binding_kind);
    ctx_begin_independent(ctx);
    list_each(each, bindings) {
        if (!is_entered(set, each->indexed))
            continue;
        resource_set_binding *binding = ctx_edit_unchanged(ctx, ctx_open(ctx, each));
        json_t *others = arena_tree(ctx_arena(ctx), json_array());
        tree_each(bound, binding->sets) {
            if (!tree_is(bound, BINDING_SET_NAME, set->meta.name))
                json_array_append(others, bound);
        }
        binding->sets = others;
    }
    ctx_end_independent(ctx);
    return result_settled();
}

static reconcile_result reconcile(reconcile_context *ctx, void *record)
{
    resource_set *set = record;
    keep_finalizer(ctx, &set->meta, FINALIZER);
    if (report_pause(ctx, &set->meta, cluster_named(ctx, NULL)))
        return result_paused(ctx);
    if (set->meta.deleting) {
        meta_remove_finalizer(&set->meta, FINALIZER);
        return leave_bindings(ctx, set);
    }

    set->observed_generation = set->meta.generation;
    summary_list clusters = selected_clusters(ctx, set);
    if (clusters.count == 0) {
        /* Cluster API sets no condition without Clusters, but an old failure must not stay. */
        if (condition_get_status(&set->meta, CONDITION_APPLIED) == CONDITION_FALSE)
            report_applied(ctx, set, result_settled());
        return result_settled();
    }
    ctx_begin_independent(ctx);
    reconcile_result state = bind_clusters(ctx, set, clusters);
    ctx_end_independent(ctx);
    state = ctx_conclude(ctx, state);
    /* `apply` must learn at once that there is work, but not of each Cluster that is done. */
    if (state.state == RESULT_WAITING &&
        condition_get_status(&set->meta, CONDITION_APPLIED) == CONDITION_FALSE)
        ctx_defer_status(ctx, SECONDS(5));
    report_applied(ctx, set, state);
    return state;
}

const controller resource_set_controller = {
    .name = "clusterresourceset",
    .kind = &resource_set_kind,
    .reconcile = reconcile,
    .release = leave_bindings,
};
