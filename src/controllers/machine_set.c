/* MachineSet: keeps a number of Machines. They are counted by owner, so no label can hide one. */
#include "controllers/machine_set.h"

#include "api/core/name_template.h"
#include "api/inheritance.h"
#include "api/names.h"
#include "api/selector.h"
#include "base/text.h"
#include "controllers/controllers.h"
#include "controllers/deployment.h"
#include "controllers/group_events.h"
#include "controllers/orphan.h"
#include "controllers/preflight.h"
#include "controllers/spread.h"

enum {
    /* The rest follow in later reconciles, which see any change to the spec. */
    MOST_WRITES_PER_RECONCILE = 250
};

json_t *labels_from_set(reconcile_context *ctx, const char *set_name,
                        const machine_set_indexed_fields *set)
{
    arena *memory = ctx_arena(ctx);
    json_t *labels = map_with(memory, set->template.labels, LABEL_SET,
                              arena_text(memory, name_as_label(set_name)));
    json_object_set_new(labels, LABEL_CLUSTER, json_string(set->template.spec.cluster_name));
    if (set->deployment != NULL)
        json_object_set_new(labels, LABEL_DEPLOYMENT, json_string(set->deployment));
    return labels;
}

const char *template_description(reconcile_context *ctx, const machine_spec *spec)
{
    const char *parts[] = {spec->version, spec->failure_domain, spec->infrastructure.name,
                           spec->bootstrap.name, spec->data_secret_name};
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        if (parts[i] != NULL)
            g_string_append_printf(text, "%s%s", text->len > 0 ? " " : "", parts[i]);
    }
    return arena_text(ctx_arena(ctx), g_string_free(text, false));
}

rollout_input machine_set_as_group(reconcile_context *ctx, const machine_set *set,
                                   cluster_view cluster, summary_list machines)
{
    const char *revision = template_description(ctx, &set->spec.template.spec);
    rollout_member *members = arena_array(ctx_arena(ctx), rollout_member, machines.count);
    bool is_owned = meta_controller(&set->meta).kind != NULL;
    for (size_t i = 0; i < machines.count; i++) {
        members[i] = rollout_member_of(machines.items[i], revision);
        members[i].urgent &= !is_owned; /* A deployment adds the replacement itself. */
    }
    rollout_policy inherited = {0};
    policy_read(&set->meta, &inherited, NULL);
    rollout_input group = {
        .now = ctx_now(ctx),
        .policy = {.spread = machine_set_is_spread(ctx, set, cluster),
                   .max_age = inherited.max_age},
        .limits.replicas = machine_set_replicas(set),
        .mode = ROLLOUT_ON_DELETE,
        .order = delete_order_named(set->spec.delete_order),
        .target = revision,
        .zones = spread_listed_domains(ctx, set, cluster),
        .members = members,
        .member_count = machines.count,
    };
    machine_set_join_rollout(ctx, set, &group);
    return group;
}

/* Selectors may overlap, so a Machine that names its set is left for that one. */
static int adopt_machines(reconcile_context *ctx, const machine_set *set)
{
    const char *own_label = arena_text(ctx_arena(ctx), name_as_label(set->meta.name));
    summary_list orphans = ctx_scan_controlled(ctx, &machine_kind, NULL);
    int adopted = 0;
    ctx_begin_independent(ctx);
    list_each(orphan, orphans) {
        const json_t *claim = json_object_get(orphan->labels, LABEL_SET);
        bool is_ours = claim != NULL ? tree_is(claim, "", own_label)
                                     : !selector_is_empty(set->spec.selector) &&
                                           selector_matches(set->spec.selector, orphan->labels);
        if (!is_ours || orphan->deleting || indexed_fields_of(orphan)->control_plane ||
            json_object_get(orphan->labels, LABEL_POOL) != NULL)
            continue;
        const machine *m = ctx_open(ctx, orphan);
        if (g_strcmp0(m->spec.cluster_name, set->spec.cluster_name) != 0 ||
            adopted++ >= MOST_WRITES_PER_RECONCILE)
            continue;
        object_meta *draft = ctx_edit(ctx, m);
        meta_remove_owners(draft, &cluster_kind);
        meta_set_owner(draft, &set->meta, true);
    }
    ctx_end_independent(ctx);
    return adopted;
}

/* The Machine comes first and makes its own provider objects, so a crash can strand none. */
static reconcile_result create_machine(reconcile_context *ctx, const machine_set *set,
                                       const json_t *labels, const char *failure_domain)
{
    arena *memory = ctx_arena(ctx);
    g_autoptr(GError) error = NULL;
    const char *template =
        set->spec.name_template != NULL ? set->spec.name_template : DEFAULT_NAME_TEMPLATE;
    const char *name =
        arena_text(memory, name_template_render(template, set->meta.name, set->spec.cluster_name,
                                                name_suffix_of(ctx_random(ctx)).text, &error));
    if (name == NULL)
        return result_failed(ctx, "InvalidNamingTemplate", "the naming template %s",
                             error->message);

    machine *m = object_new(memory, &machine_kind, set->meta.namespace, name);
    m->spec = set->spec.template.spec;
    m->spec.provider_id = NULL;
    m->spec.infrastructure = ref_to_clone(memory, m->spec.infrastructure, name);
    m->spec.bootstrap = ref_to_clone(memory, m->spec.bootstrap, name);
    m->spec.node_deletion_timeout =
        some_int(int_or(m->spec.node_deletion_timeout, DEFAULT_NODE_DELETION_TIMEOUT));
    if (failure_domain != NULL)
        m->spec.failure_domain = failure_domain;
    meta_inherit(&m->meta, labels, set->spec.template.annotations);
    meta_set_owner(&m->meta, &set->meta, true);
    meta_add_finalizer(&m->meta, FINALIZER_MACHINE);
    ctx_create(ctx, m);
    return result_settled();
}

/* Settled if Machines may be made. It then finds the failure domains for them. */
static reconcile_result prepare_to_grow(reconcile_context *ctx, const machine_set *set,
                                        cluster_view cluster, rollout_input *group)
{
    if (g_strcmp0(meta_annotation(&set->meta, ANNOTATION_DISABLE_CREATE), "true") == 0)
        return result_waiting(ctx, "MachineCreationDisabled",
                              "it is annotated " ANNOTATION_DISABLE_CREATE);
    if (cluster.object->deleting)
        return result_waiting(ctx, "ClusterDeleting", "the Cluster is being deleted");
    reconcile_result state = first_unsettled(templates_exist(ctx, &set->spec.template.spec),
                                             preflight_check(ctx, set, cluster));
    return is_settled(state) && group->policy.spread
               ? spread_find_domains(ctx, set, cluster, &group->zones)
               : state;
}

static reconcile_result add_machines(reconcile_context *ctx, const machine_set *set,
                                     const rollout_decision *decision)
{
    const json_t *labels = labels_from_set(
        ctx, set->meta.name, ctx_peek(ctx, &machine_set_kind, set->meta.name)->indexed);
    int count = MIN(decision->add, MOST_WRITES_PER_RECONCILE);
    reconcile_result state = result_settled();
    ctx_begin_independent(ctx);
    for (int i = 0; i < count && is_settled(state); i++)
        state = create_machine(ctx, set, labels,
                               decision->add_zones != NULL ? decision->add_zones[i] : NULL);
    ctx_end_independent(ctx);
    if (is_settled(state) && meta_controller(&set->meta).kind == NULL)
        ctx_event(ctx, false, "SuccessfulCreate", "Created %d Machine%s", count,
                  plural_ending(count));
    return state;
}

/* A deployment replaces machines by shrinking their set, so the set's decision cannot tell why. */
static const char *end_reason_in_set(reconcile_context *ctx, const machine_set *set,
                                     const rollout_member *victim)
{
    const summary *owner = ctx_peek(ctx, &machine_deployment_kind,
                                    meta_owner(&set->meta, &machine_deployment_kind).name);
    if (set->meta.deleting || (owner != NULL && owner->deleting))
        return END_GROUP_DELETED;
    if (victim->broken)
        return END_UNHEALTHY;
    if (machine_set_is_superseded(ctx, set))
        return END_OUTDATED;
    return victim->replace ? END_REPLACE_REQUESTED : END_SCALED_DOWN;
}

static void remove_machines(reconcile_context *ctx, const machine_set *set,
                            const rollout_decision *decision)
{
    size_t count = MIN(decision->remove_count, MOST_WRITES_PER_RECONCILE);
    if (decision->state.backoff.failed_joins > 0)
        ctx_checkpoint(ctx); /* Once the Machine is gone, nothing else shows that it failed. */
    ctx_begin_independent(ctx);
    for (size_t i = 0; i < count; i++)
        delete_machine_for(ctx, decision->remove[i]->source,
                           end_reason_in_set(ctx, set, decision->remove[i]));
    ctx_end_independent(ctx);
    for (size_t i = 0; i < count && decision->remove[i]->broken; i++)
        send_removal_event(ctx, &set->meta, decision->remove[i]->name, END_UNHEALTHY);
    if (!decision->remove[0]->broken && meta_controller(&set->meta).kind == NULL)
        ctx_event(ctx, false, "SuccessfulDelete", "Deleted %zu Machine%s", count,
                  plural_ending((gint64)count));
}

/* Returns why the set cannot create the Machines that it lacks. `awaited` gets any other wait. */
static reconcile_result resize(reconcile_context *ctx, machine_set *set, cluster_view cluster,
                               summary_list machines, machine_counts counts,
                               reconcile_result *awaited)
{
    if (set->meta.deleting && counts.all == 0) {
        meta_remove_finalizer(&set->meta, FINALIZER_SET);
        return result_settled();
    }
    if (!set->meta.deleting && cluster.object == NULL)
        return cluster_missing(ctx, set->spec.cluster_name);
    if (meta_controller(&set->meta).kind == NULL)
        belong_to_cluster(&set->meta, cluster);
    keep_finalizer(ctx, &set->meta, FINALIZER_SET);
    if (meta_controller(&set->meta).kind == NULL && !set->meta.deleting)
        claim_templates(ctx, &set->spec.template.spec, cluster);
    if (!set->meta.deleting && adopt_machines(ctx, set) > 0)
        return result_waiting(ctx, "Adopting", "adopting Machines that have no owner");

    rollout_input group = machine_set_as_group(ctx, set, cluster, machines);
    group.state = rolling_update_state(ctx, &set->meta);
    if (counts.live <= group.limits.replicas && counts.remediating > 0)
        machine_set_choose_repairs(ctx, set, cluster, &group);
    bool may_surge = counts.to_replace > 0 && meta_controller(&set->meta).kind == NULL;
    reconcile_result obstacle = counts.all < group.limits.replicas || may_surge
                                    ? prepare_to_grow(ctx, set, cluster, &group)
                                    : result_settled();

    rollout_decision decision = rolling_update_decide(ctx, &set->meta, &group);
    *awaited = rolling_update_result(ctx, &decision);
    if (decision.wait.reason == WAIT_JOIN_BACKOFF || decision.wait.reason == WAIT_LAUNCH_BACKOFF)
        obstacle = first_unsettled(obstacle, *awaited);
    if (decision.remove_count > 0)
        remove_machines(ctx, set, &decision);
    else if (decision.add > 0 && is_settled(obstacle))
        obstacle = add_machines(ctx, set, &decision);
    return obstacle;
}

static void report_for_old_clients(reconcile_context *ctx, machine_set *set, machine_counts counts,
                                   int replicas, reconcile_result obstacle)
{
    object_meta *obj = &set->meta;
    deprecated_set_conditions old = machine_counts_deprecated(counts, replicas);
    set->fully_labelled = counts.all;
    report_deprecated(ctx, obj, condition_of("MachinesCreated", obstacle));
    report_deprecated(ctx, obj, old.machines_ready);
    report_deprecated(ctx, obj, old.resized);
    report_deprecated(ctx, obj, old.ready);
}

static reconcile_result reconcile(reconcile_context *ctx, void *record)
{
    machine_set *set = record;
    cluster_view cluster = cluster_named(ctx, set->spec.cluster_name);
    if (report_pause(ctx, &set->meta, cluster))
        return result_paused(ctx);
    if (release_if_orphaning(&set->meta, FINALIZER_SET))
        return result_settled();
    summary_list machines = ctx_scan_controlled(ctx, &machine_kind, set->meta.uid);
    if (!ctx_reads_complete(ctx))
        return result_incomplete(ctx);

    machine_counts counts = machine_counts_of(machines);
    int replicas = machine_set_replicas(set);
    reconcile_result awaited = result_settled();
    reconcile_result obstacle =
        ctx_conclude(ctx, resize(ctx, set, cluster, machines, counts, &awaited));
    reconcile_result state = first_unsettled(obstacle, awaited);

    machine_counts_report(ctx, &set->meta, &set->status, counts, replicas, state);
    report_for_old_clients(ctx, set, counts, replicas, obstacle);
    const char *selector = arena_text(ctx_arena(ctx), selector_format(set->spec.selector));
    set->selector_text = *selector != '\0' ? selector : NULL;

    /* A deployment counts the Machines itself, and needs to hear only of obstacles. */
    if (is_settled(obstacle) && (!is_settled(state) || meta_controller(&set->meta).kind != NULL))
        ctx_defer_status(ctx, SECONDS(15));
    return state;
}

const controller machine_set_controller = {
    .name = "machineset",
    .kind = &machine_set_kind,
    .reconcile = reconcile,
    .release = orphan_dependents,
};
