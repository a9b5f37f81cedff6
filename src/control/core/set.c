/* MachineSet: keeps a number of Machines. They are counted by owner, so no label can hide one. */
#include "control/core/set.h"

#include "api/core/name_template.h"
#include "api/inheritance.h"
#include "api/names.h"
#include "api/selector.h"
#include "control/core/controllers.h"
#include "control/core/preflight.h"
#include "control/core/spread.h"
#include "control/rollout/pacing.h"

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
                              placement *where)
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
    if (where->spreads)
        m->spec.failure_domain = placement_take(where);
    meta_inherit(&m->meta, labels, set->spec.template.annotations);
    meta_set_owner(&m->meta, &set->meta, true);
    meta_add_finalizer(&m->meta, FINALIZER_MACHINE);
    pass_create(p, m);
    return verdict_settled();
}

static verdict grow(pass *p, const machine_set *set, cluster_view cluster, summary_list machines,
                    int missing)
{
    if (g_strcmp0(meta_annotation(&set->meta, ANNOTATION_DISABLE_CREATE), "true") == 0)
        return verdict_waiting(p, "MachineCreationDisabled",
                               "it is annotated " ANNOTATION_DISABLE_CREATE);
    if (cluster.object->deleting)
        return verdict_waiting(p, "ClusterDeleting", "the Cluster is being deleted");
    const json_t *domains = NULL;
    verdict state =
        either(templates_exist(p, &set->spec.template.spec), preflight_check(p, set, cluster));
    if (is_settled(state))
        state = spread_failure_domains(p, set, cluster, &domains);
    placement where = placement_of(p, domains, machines);

    const json_t *labels =
        labels_from_set(p, set->meta.name, pass_peek(p, &machine_set_kind, set->meta.name)->traits);
    int count = MIN(missing, MOST_WRITES_PER_PASS);
    pass_begin_independent(p);
    for (int i = 0; i < count && is_settled(state); i++)
        state = create_machine(p, set, labels, &where);
    pass_end_independent(p);
    if (is_settled(state) && meta_controller(&set->meta).kind == NULL)
        pass_event(p, false, "SuccessfulCreate", "Created %d Machines", count);
    return state;
}

static void shrink(pass *p, const machine_set *set, cluster_view cluster, summary_list machines,
                   int surplus)
{
    json_t *domains = arena_tree(pass_arena(p), json_array());
    if (set_is_spread(p, set, cluster)) {
        list_each(each, machines) {
            const char *domain = traits_of(each)->failure_domain;
            if (domain != NULL && !tree_contains(domains, domain))
                json_array_append_new(domains, json_string(domain));
        }
    }
    placement where = placement_of(p, domains, machines);
    summary_list victims =
        choose_victims(p, set, &where, machines, MIN(surplus, MOST_WRITES_PER_PASS));
    pass_begin_independent(p);
    list_each(victim, victims)
        pass_delete_summary(p, victim);
    pass_end_independent(p);
    if (meta_controller(&set->meta).kind == NULL)
        pass_event(p, false, "SuccessfulDelete", "Deleted %zu Machines", victims.count);
}

/* Returns what keeps it from making the Machines that it lacks. */
static verdict resize(pass *p, machine_set *set, cluster_view cluster, summary_list machines,
                      tally counts, int replicas)
{
    if (set->meta.deleting) {
        if (counts.all == 0)
            meta_remove_finalizer(&set->meta, FINALIZER_SET);
        else if (counts.live > 0)
            shrink(p, set, cluster, machines, counts.live);
        return verdict_settled();
    }
    if (cluster.object == NULL)
        return cluster_missing(p, set->spec.cluster_name);

    if (meta_controller(&set->meta).kind == NULL)
        belong_to_cluster(&set->meta, cluster);
    keep_finalizer(p, &set->meta, FINALIZER_SET);
    if (adopt_machines(p, set) > 0)
        return verdict_waiting(p, "Adopting", "adopting Machines that have no owner");

    verdict backoff = join_backoff(p, &set->meta, join_template(p, set), machines);
    if (counts.live > replicas)
        shrink(p, set, cluster, machines, counts.live - replicas);
    else if (set_repair(p, set, cluster, machines) == 0 && counts.all < replicas)
        return is_settled(backoff) ? grow(p, set, cluster, machines, replicas - counts.all)
                                   : backoff;
    return verdict_settled();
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
    int replicas = set->meta.deleting ? 0 : MAX(int_or(set->spec.replicas, 1), 0);
    verdict obstacle = pass_conclude(p, resize(p, set, cluster, machines, counts, replicas));
    verdict state = either(obstacle, tally_verdict(p, counts, replicas));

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
