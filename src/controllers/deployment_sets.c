/* A deployment's sets: which they are, which is current, and keeping them in step with it. */
#include "api/core/name_template.h"
#include "api/inheritance.h"
#include "api/names.h"
#include "api/selector.h"
#include "base/digest.h"
#include "base/given.h"
#include "controllers/deployment.h"

/* How long a restore may take to bring back the set of Machines that it has brought back. */
#define RESTORE_GRACE MINUTES(2)

bool set_matches(pass *p, const summary *set, const machine_spec *wanted, instant rollout_after)
{
    const set_traits *traits = set->traits;
    if (machine_spec_difference(&traits->template.spec, wanted) != NULL)
        return false;
    /* The server stamps creation by its own clock, so a set also says what it was made for. */
    return rollout_after == 0 || !pass_reached(p, rollout_after) || set->created >= rollout_after ||
           traits->restarted / G_TIME_SPAN_SECOND == rollout_after / G_TIME_SPAN_SECOND;
}

static bool adopt_sets(const deployment_pass *dp)
{
    const machine_deployment *own = dp->own;
    summary_list orphans = pass_scan_controlled(dp->p, &machine_set_kind, NULL);
    bool adopted = false;
    list_each(orphan, orphans) {
        const json_t *claim = json_object_get(orphan->labels, LABEL_DEPLOYMENT);
        const set_traits *traits = orphan->traits;
        if (orphan->deleting || selector_is_empty(own->spec.selector) ||
            !selector_matches(own->spec.selector, orphan->labels) ||
            (claim != NULL && !tree_is(claim, "", own->meta.name)) ||
            g_strcmp0(traits->template.spec.cluster_name, own->spec.cluster_name) != 0)
            continue;
        machine_set *draft = pass_edit(dp->p, pass_open(dp->p, orphan));
        meta_remove_owners(&draft->meta, &cluster_kind);
        meta_set_owner(&draft->meta, &own->meta, true);
        adopted = true;
    }
    return adopted;
}

/* Equal for sets that are made alike, so that a revision is known again after its set has gone. */
static const char *id_of(pass *p, const machine_spec *spec, instant restarted)
{
    const char *identity =
        arena_printf(pass_arena(p), "%s %s %s %" G_GINT64_FORMAT, template_description(p, spec),
                     given_or(spec->infrastructure.kind, ""), given_or(spec->bootstrap.kind, ""),
                     restarted / G_TIME_SPAN_SECOND);
    return arena_printf(pass_arena(p), "%s-%.8s", given_or(spec->infrastructure.name, ""),
                        digest_of_text(identity).text);
}

/* The rollout.after that a set would be made for now, or 0. */
static instant restart_due(const deployment_pass *dp)
{
    instant after = dp->own->rollout_after;
    return after != 0 && pass_reached(dp->p, after) ? after : 0;
}

const char *deployment_target_id(const deployment_pass *dp)
{
    return dp->target != NULL ? dp->target->id
                              : id_of(dp->p, &dp->own->spec.template.spec, restart_due(dp));
}

static void count_set(deployment_pass *dp, const summary *found)
{
    const set_traits *traits = found->traits;
    member_set *member = &dp->sets[dp->count++];
    *member = (member_set){
        .set = pass_open(dp->p, found),
        .id = id_of(dp->p, &traits->template.spec, traits->restarted),
        .revision = traits->revision,
        .machines = pass_scan_controlled(dp->p, &machine_kind, found->uid),
        .unseen = pass_under_way(dp->p, found),
    };
    member->replicas = set_replicas(member->set);
    member->counts = tally_of(member->machines);

    bool matches = set_matches(dp->p, found, &dp->own->spec.template.spec, dp->own->rollout_after);
    member->counts.up_to_date = matches ? member->counts.all : 0;
    member->counts.outdated = member->counts.all - member->counts.up_to_date;
    tally_add(&dp->counts, member->counts);
    if (matches && !found->deleting &&
        (dp->target == NULL || member->replicas > dp->target->replicas))
        dp->target = dp->current = member;
}

verdict deployment_gather(deployment_pass *dp)
{
    summary_list owned = pass_scan_controlled(dp->p, &machine_set_kind, dp->own->meta.uid);
    sort_summaries(owned, compare_ages);
    dp->sets = arena_array(pass_arena(dp->p), member_set, owned.count + 1);
    list_each(found, owned)
        count_set(dp, found);
    if (!dp->own->meta.deleting && adopt_sets(dp))
        return verdict_waiting(dp->p, "Adopting", "adopting sets that have no owner");
    return verdict_settled();
}

static int compare_newest_first(const void *a, const void *b)
{
    int first = (*(const member_set *const *)a)->revision,
        second = (*(const member_set *const *)b)->revision;
    return (second > first) - (second < first);
}

GPtrArray *deployment_old_sets(const deployment_pass *dp)
{
    GPtrArray *sets = arena_list(pass_arena(dp->p));
    each_set(member, dp) {
        if (member != dp->target && !member->set->meta.deleting)
            g_ptr_array_add(sets, member);
    }
    g_ptr_array_sort(sets, compare_newest_first);
    return sets;
}

static verdict await_restored_sets(const deployment_pass *dp)
{
    summary_list machines =
        pass_scan_labelled(dp->p, &machine_kind, LABEL_DEPLOYMENT, dp->own->meta.name);
    list_each(each, machines) {
        if (each->controller_uid == NULL && !each->deleting &&
            !pass_reached(dp->p, each->created + RESTORE_GRACE))
            return verdict_waiting(dp->p, "WaitingForMachineSet",
                                   "Machines of this deployment have appeared without their set");
    }
    return verdict_settled();
}

verdict deployment_add_set(deployment_pass *dp)
{
    const machine_spec *spec = &dp->own->spec.template.spec;
    verdict state = either(await_restored_sets(dp), templates_exist(dp->p, spec));
    if (is_settled(state)) {
        dp->sets[dp->count] = (member_set){.id = deployment_target_id(dp)};
        dp->target = dp->current = &dp->sets[dp->count++];
    }
    return state;
}

/* It need only be unique among the deployment's sets: nothing compares it with a template. */
static const char *template_hash(pass *p, const machine_spec *spec, name_suffix suffix)
{
    const char *parts[] = {spec->version, spec->infrastructure.name, spec->bootstrap.name};
    guint hash = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        hash = hash * 31 + (parts[i] != NULL ? g_str_hash(parts[i]) : 0);
    return arena_printf(pass_arena(p), "%u-%s", hash, suffix.text);
}

static machine_set *new_set(const deployment_pass *dp)
{
    const machine_deployment *own = dp->own;
    arena *memory = pass_arena(dp->p);
    name_suffix suffix = name_suffix_of(pass_random(dp->p));
    const char *name =
        arena_printf(memory, "%.58s%s", arena_printf(memory, "%s-", own->meta.name), suffix.text);

    machine_set *set = object_new(memory, &machine_set_kind, own->meta.namespace, name);
    set->spec = own->spec;
    meta_set_owner(&set->meta, &own->meta, true);
    meta_add_finalizer(&set->meta, FINALIZER_SET);
    meta_set_label(&set->meta, LABEL_TEMPLATE_HASH,
                   template_hash(dp->p, &own->spec.template.spec, suffix));
    if (restart_due(dp) != 0)
        meta_set_annotation(&set->meta, ANNOTATION_MADE_FOR_RESTART,
                            instant_format(own->rollout_after).text);
    pass_create(dp->p, set);
    return set;
}

static json_t *annotations_for_sets(const deployment_pass *dp)
{
    static const char *const private[] = {
        ANNOTATION_REVISION,
        ANNOTATION_REVISION_HISTORY,
        ANNOTATION_DESIRED_REPLICAS,
        ANNOTATION_MAX_REPLICAS,
        ANNOTATION_CONVERSION_DATA,
        ANNOTATION_LAST_APPLIED,
        NULL,
    };
    /* A set places its machines, and for that it must know which of them have expired. */
    static const char *const for_placement[] = {ANNOTATION_SPREAD, ANNOTATION_SPREAD_BY_DEFAULT,
                                                ANNOTATION_MAX_AGE, NULL};
    json_t *annotations = arena_tree(pass_arena(dp->p), json_object());
    tree_each_member(key, value, meta_annotations(&dp->own->meta)) {
        if (g_str_has_prefix(key, ANNOTATION_PREFIX) ? g_strv_contains(for_placement, key)
                                                     : !g_strv_contains(private, key))
            json_object_set(annotations, key, value);
    }
    return annotations;
}

static void hand_down(const deployment_pass *dp, machine_set *set)
{
    const set_spec *spec = &dp->own->spec;
    arena *memory = pass_arena(dp->p);
    const char *hash = meta_label(&set->meta, LABEL_TEMPLATE_HASH);
    hash = hash != NULL
               ? arena_copy(memory, hash)
               : template_hash(dp->p, &set->spec.template.spec, name_suffix_of(pass_random(dp->p)));

    json_t *labels = map_with(memory, spec->template.labels, LABEL_TEMPLATE_HASH, hash);
    if (json_object_get(labels, LABEL_DEPLOYMENT) == NULL)
        labels = map_with(memory, labels, LABEL_DEPLOYMENT, dp->own->meta.name);
    set->spec.selector =
        arena_tree(memory, spec->selector != NULL ? tree_draft(spec->selector) : json_object());
    selector_require(set->spec.selector, LABEL_TEMPLATE_HASH, hash);
    set->spec.template.labels = labels;
    set->spec.template.annotations = spec->template.annotations;
    set->spec.delete_order = spec->delete_order;
    set->spec.name_template = spec->name_template;
    machine_spec_update_in_place(&set->spec.template.spec, &spec->template.spec);

    labels = map_with(memory, labels, LABEL_DEPLOYMENT, dp->own->meta.name);
    meta_inherit(&set->meta, map_with(memory, labels, LABEL_CLUSTER, spec->cluster_name),
                 annotations_for_sets(dp));
}

/* Gives the current set the highest revision. */
static void promote(const deployment_pass *dp, machine_set *draft)
{
    member_set *chosen = dp->current;
    int next = 1;
    each_set(member, dp) {
        if (member != chosen)
            next = MAX(next, MIN(member->revision, G_MAXINT - 1) + 1);
    }
    const char *history = meta_annotation(&draft->meta, ANNOTATION_REVISION_HISTORY);
    if (chosen->revision > 0 && chosen->revision < next)
        meta_set_annotation(&draft->meta, ANNOTATION_REVISION_HISTORY,
                            arena_printf(pass_arena(dp->p), "%s%s%d",
                                         history != NULL ? history : "", history != NULL ? "," : "",
                                         chosen->revision));
    chosen->revision = MAX(chosen->revision, next);
    meta_set_int_annotation(&draft->meta, ANNOTATION_REVISION, chosen->revision);
    meta_set_int_annotation(&dp->own->meta, ANNOTATION_REVISION, chosen->revision);
}

static void save_set(const deployment_pass *dp, const member_set *member, machine_set *draft)
{
    object_meta *meta = &draft->meta;
    rollout_limits limits = dp->input.limits;
    hand_down(dp, draft);
    draft->spec.replicas = some_int(member->replicas);
    meta_set_int_annotation(meta, ANNOTATION_DESIRED_REPLICAS, limits.replicas);
    meta_set_int_annotation(meta, ANNOTATION_MAX_REPLICAS, limits.replicas + limits.surge);
    meta_set_annotation(meta, ANNOTATION_DISABLE_CREATE,
                        set_may_create(dp, member) ? "false" : "true");
    if (member == dp->current) {
        promote(dp, draft);
        meta_set_annotation(meta, ANNOTATION_ROLLED_BACK, NULL);
    } else if (member == dp->target && meta_annotation(meta, ANNOTATION_ROLLED_BACK) == NULL) {
        meta_set_annotation(meta, ANNOTATION_ROLLED_BACK, instant_format(pass_now(dp->p)).text);
    }
}

void deployment_save(deployment_pass *dp)
{
    const machine_set *created = NULL;
    pass_begin_independent(dp->p);
    each_set(member, dp) {
        if (member->set != NULL && member->set->meta.deleting)
            continue;
        machine_set *draft = member->set != NULL ? pass_edit(dp->p, member->set) : new_set(dp);
        created = member->set == NULL ? draft : created;
        save_set(dp, member, draft);
    }
    pass_end_independent(dp->p);
    if (created != NULL)
        pass_event(dp->p, false, "SuccessfulCreate", "Created MachineSet %s", created->meta.name);
}

void deployment_prune(const deployment_pass *dp)
{
    int newer = 0;
    array_each(const member_set, member, deployment_old_sets(dp)) {
        if (dp->current != NULL && member != dp->current &&
            newer++ >= dp->input.policy.history_limit && set_replicas(member->set) == 0 &&
            member->counts.all + member->unseen.creates == 0)
            pass_delete(dp->p, member->set);
    }
}
