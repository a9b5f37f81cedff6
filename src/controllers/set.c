/* MachineSet: keeps a number of Machines. They are counted by owner, so no label can hide one. */
#include "controllers/set.h"

#include "api/core/name_template.h"
#include "api/inheritance.h"
#include "api/names.h"
#include "api/selector.h"
#include "controllers/controllers.h"
#include "controllers/preflight.h"
#include "controllers/spread.h"

enum {
    /* The rest follow in later passes, which see any change of mind. */
    MOST_WRITES_PER_PASS = 250
};

json_t *labels_from_set(pass *p, const char *set_name, const set_traits *set)
{
    arena *memory = pass_arena(p);
    json_t *labels = map_with(memory, set->template.labels, LABEL_SET,
                              arena_text(memory, name_as_label(set_name)));
    json_object_set_new(labels, LABEL_CLUSTER, json_string(set->template.spec.cluster_name));
    if (set->deployment != NULL)
        json_object_set_new(labels, LABEL_DEPLOYMENT, json_string(set->deployment));
    return labels;
}

const char *template_description(pass *p, const machine_spec *spec)
{
    const char *parts[] = {spec->version, spec->failure_domain, spec->infrastructure.name,
                           spec->bootstrap.name, spec->data_secret_name};
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        if (parts[i] != NULL)
            g_string_append_printf(text, "%s%s", text->len > 0 ? " " : "", parts[i]);
    }
    return arena_text(pass_arena(p), g_string_free(text, false));
}

rollout_input set_as_group(pass *p, const machine_set *set, cluster_view cluster,
                           summary_list machines)
{
    const char *revision = template_description(p, &set->spec.template.spec);
    rollout_member *members = arena_array(pass_arena(p), rollout_member, machines.count);
    for (size_t i = 0; i < machines.count; i++)
        members[i] = rollout_member_of(machines.items[i], revision);
    rollout_policy inherited = {0};
    policy_read(&set->meta, &inherited, NULL);
    return (rollout_input){
        .now = pass_now(p),
        .policy = {.spread = set_is_spread(p, set, cluster), .max_age = inherited.max_age},
        .limits.replicas = set_replicas(set),
        .mode = ROLLOUT_ON_DELETE,
        .order = delete_order_named(set->spec.delete_order),
        .target = revision,
        .zones = spread_listed_domains(p, set, cluster),
        .members = members,
        .member_count = machines.count,
    };
}

/* Selectors may overlap, so a Machine that names its set is left for that one. */
static int adopt_machines(pass *p, const machine_set *set)
{
    const char *own_label = arena_text(pass_arena(p), name_as_label(set->meta.name));
    summary_list orphans = pass_scan_controlled(p, &machine_kind, NULL);
    int adopted = 0;
    pass_begin_independent(p);
    list_each(orphan, orphans) {
        const json_t *claim = json_object_get(orphan->labels, LABEL_SET);
        bool is_ours = claim != NULL ? tree_is(claim, "", own_label)
                                     : !selector_is_empty(set->spec.selector) &&
                                           selector_matches(set->spec.selector, orphan->labels);
        if (!is_ours || orphan->deleting || traits_of(orphan)->control_plane ||
            json_object_get(orphan->labels, LABEL_POOL) != NULL)
            continue;
        const machine *m = pass_open(p, orphan);
        if (g_strcmp0(m->spec.cluster_name, set->spec.cluster_name) != 0 ||
            adopted++ >= MOST_WRITES_PER_PASS)
            continue;
        object_meta *draft = pass_edit(p, m);
        meta_remove_owners(draft, &cluster_kind);
        meta_set_owner(draft, &set->meta, true);
    }
    pass_end_independent(p);
    return adopted;
}

/* The Machine comes first and makes its own provider objects, so a crash can strand none. */
static verdict create_machine(pass *p, const machine_set *set, const json_t *labels,
                              const char *failure_domain)
{
    arena *memory = pass_arena(p);
    g_autoptr(GError) error = NULL;
    const char *template =
        set->spec.name_template != NULL ? set->spec.name_template : DEFAULT_NAME_TEMPLATE;
    const char *name =
        arena_text(memory, name_template_render(template, set->meta.name, set->spec.cluster_name,
                                                name_suffix_of(pass_random(p)).text, &error));
    if (name == NULL)
        return verdict_failed(p, "InvalidNamingTemplate", "the naming template %s", error->message);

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
    pass_create(p, m);
    return verdict_settled();
}

/* Settled if Machines may be made. It then finds the failure domains for them. */
static verdict prepare_to_grow(pass *p, const machine_set *set, cluster_view cluster,
                               rollout_input *group)
{
    if (g_strcmp0(meta_annotation(&set->meta, ANNOTATION_DISABLE_CREATE), "true") == 0)
        return verdict_waiting(p, "MachineCreationDisabled",
                               "it is annotated " ANNOTATION_DISABLE_CREATE);
    if (cluster.object->deleting)
        return verdict_waiting(p, "ClusterDeleting", "the Cluster is being deleted");
    verdict state =
        either(templates_exist(p, &set->spec.template.spec), preflight_check(p, set, cluster));
    return is_settled(state) && group->policy.spread
               ? spread_find_domains(p, set, cluster, &group->zones)
               : state;
}

static verdict add_machines(pass *p, const machine_set *set, const rollout_decision *decision)
{
    const json_t *labels =
        labels_from_set(p, set->meta.name, pass_peek(p, &machine_set_kind, set->meta.name)->traits);
    int count = MIN(decision->add, MOST_WRITES_PER_PASS);
    verdict state = verdict_settled();
    pass_begin_independent(p);
    for (int i = 0; i < count && is_settled(state); i++)
        state = create_machine(p, set, labels,
                               decision->add_zones != NULL ? decision->add_zones[i] : NULL);
    pass_end_independent(p);
    if (is_settled(state) && meta_controller(&set->meta).kind == NULL)
        pass_event(p, false, "SuccessfulCreate", "Created %d Machines", count);
    return state;
}

static void remove_machines(pass *p, const machine_set *set, const rollout_decision *decision)
{
    size_t count = MIN(decision->remove_count, MOST_WRITES_PER_PASS);
    if (decision->state.backoff.failed_joins > 0)
        pass_checkpoint(p); /* Once the Machine is gone, nothing else shows that it failed. */
    pass_begin_independent(p);
    for (size_t i = 0; i < count; i++)
        pass_delete_summary(p, decision->remove[i]->source);
    pass_end_independent(p);
    for (size_t i = 0; i < count && decision->remove[i]->broken; i++)
        pass_event(p, true, "MachineRemediated",
                   "Deleted Machine %s, which failed its health check", decision->remove[i]->name);
    if (!decision->remove[0]->broken && meta_controller(&set->meta).kind == NULL)
        pass_event(p, false, "SuccessfulDelete", "Deleted %zu Machines", count);
}

/* Settled once the set is in a state to count its Machines. */
static verdict take_charge(pass *p, machine_set *set, cluster_view cluster)
{
    if (cluster.object == NULL)
        return cluster_missing(p, set->spec.cluster_name);
    if (meta_controller(&set->meta).kind == NULL)
        belong_to_cluster(&set->meta, cluster);
    keep_finalizer(p, &set->meta, FINALIZER_SET);
    if (adopt_machines(p, set) > 0)
        return verdict_waiting(p, "Adopting", "adopting Machines that have no owner");
    return verdict_settled();
}

/* Returns what keeps it from making the Machines that it lacks. `awaited` is any other wait. */
static verdict resize(pass *p, machine_set *set, cluster_view cluster, summary_list machines,
                      tally counts, verdict *awaited)
{
    if (set->meta.deleting && counts.all == 0) {
        meta_remove_finalizer(&set->meta, FINALIZER_SET);
        return verdict_settled();
    }
    verdict obstacle = set->meta.deleting ? verdict_settled() : take_charge(p, set, cluster);
    if (!is_settled(obstacle))
        return obstacle;

    rollout_input group = set_as_group(p, set, cluster, machines);
    group.state = rolling_update_state(p, &set->meta);
    if (counts.live <= group.limits.replicas && counts.remediating > 0)
        set_choose_repairs(p, set, cluster, &group);
    if (counts.all < group.limits.replicas)
        obstacle = prepare_to_grow(p, set, cluster, &group);

    rollout_decision decision = rolling_update_decide(p, &set->meta, &group);
    *awaited = rolling_update_verdict(p, &decision);
    if (decision.wait.reason == WAIT_JOIN_BACKOFF || decision.wait.reason == WAIT_LAUNCH_BACKOFF)
        obstacle = either(obstacle, *awaited);
    if (decision.remove_count > 0)
        remove_machines(p, set, &decision);
    else if (decision.add > 0 && is_settled(obstacle))
        obstacle = add_machines(p, set, &decision);
    return obstacle;
}

static void report_for_old_clients(pass *p, machine_set *set, tally counts, int replicas,
                                   verdict obstacle)
{
    object_meta *own = &set->meta;
    condition ready = {"MachinesReady", truth_of(counts.nodes_ready >= replicas),
                       "WaitingForMachines"};
    set->fully_labelled = counts.all;
    report_deprecated(p, own, condition_of("MachinesCreated", obstacle));
    report_deprecated(p, own, ready);
    report_deprecated(p, own,
                      (condition){"Resized", truth_of(counts.all == replicas),
                                  counts.all < replicas ? "ScalingUp" : "ScalingDown", NULL,
                                  "Warning"});
    ready.type = "Ready";
    report_deprecated(p, own, ready);
}

static verdict reconcile(pass *p, void *record)
{
    machine_set *set = record;
    cluster_view cluster = cluster_named(p, set->spec.cluster_name);
    if (report_pause(p, &set->meta, cluster))
        return verdict_paused(p);
    if (is_orphaning(&set->meta)) {
        meta_remove_finalizer(&set->meta, FINALIZER_SET);
        return verdict_settled();
    }
    summary_list machines = pass_scan_controlled(p, &machine_kind, set->meta.uid);
    if (!pass_sure(p))
        return verdict_unsure(p);

    tally counts = tally_of(machines);
    int replicas = set_replicas(set);
    verdict awaited = verdict_settled();
    verdict obstacle = pass_conclude(p, resize(p, set, cluster, machines, counts, &awaited));
    verdict state = either(obstacle, awaited);

    tally_report(p, &set->meta, &set->status, counts, replicas, state);
    report_for_old_clients(p, set, counts, replicas, obstacle);
    const char *selector = arena_text(pass_arena(p), selector_format(set->spec.selector));
    set->selector_text = *selector != '\0' ? selector : NULL;

    /* A deployment counts the Machines itself, and needs to hear only of obstacles. */
    if (is_settled(obstacle) && (!is_settled(state) || meta_controller(&set->meta).kind != NULL))
        pass_defer_status(p, SECONDS(15));
    return state;
}

const controller set_controller = {"machineset", &machine_set_kind, reconcile};
