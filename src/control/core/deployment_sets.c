/* A deployment's sets: which they are, which is current, and keeping them in step with it. */
#include <string.h>

#include "api/core/name_template.h"
#include "api/inheritance.h"
#include "api/names.h"
#include "api/selector.h"
#include "control/core/deployment.h"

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

static bool adopt_sets(const fleet *f)
{
    const machine_deployment *own = f->own;
    summary_list orphans = pass_scan_controlled(f->p, &machine_set_kind, NULL);
    bool adopted = false;
    list_each(orphan, orphans) {
        const json_t *claim = json_object_get(orphan->labels, LABEL_DEPLOYMENT);
        const set_traits *traits = orphan->traits;
        if (orphan->deleting || selector_is_empty(own->spec.selector) ||
            !selector_matches(own->spec.selector, orphan->labels) ||
            (claim != NULL && !tree_is(claim, "", own->meta.name)) ||
            g_strcmp0(traits->template.spec.cluster_name, own->spec.cluster_name) != 0)
            continue;
        machine_set *draft = pass_edit(f->p, pass_open(f->p, orphan));
        meta_remove_owners(&draft->meta, &cluster_kind);
        meta_set_owner(&draft->meta, &own->meta, true);
        adopted = true;
    }
    return adopted;
}

static void count_set(fleet *f, const summary *found, size_t index)
{
    member_set *member = &f->sets[index];
    member->set = pass_open(f->p, found);
    member->machines = pass_scan_controlled(f->p, &machine_kind, found->uid);
    member->counts = tally_of(member->machines);
    member->revision = ((const set_traits *)found->traits)->revision;
    member->matches = set_matches(f->p, found, &f->own->spec.template.spec, f->own->rollout_after);

    /* The set's own pass may be at work on Machines that the cache does not show yet. */
    writes_under_way unseen = pass_under_way(f->p, found);
    tally *counts = &member->counts;
    f->sizes[index] = (generation){
        .want = found->deleting ? 0 : MAX(int_or(member->set->spec.replicas, 1), 0),
        .have = counts->all + unseen.creates,
        .live = counts->live,
        .available = MAX(counts->available - counts->marked_available - unseen.deletes, 0),
        .marked = counts->marked,
    };
    counts->up_to_date = member->matches ? counts->all : 0;
    counts->outdated = counts->all - counts->up_to_date;
    tally_add(&f->counts, *counts);
}

static bool is_rolled_back(const fleet *f, const member_set *member)
{
    return f->policy.auto_rollback &&
           meta_annotation(&member->set->meta, ANNOTATION_ROLLED_BACK) != NULL;
}

/* The index of the set that machines should move to, or the count if there is none. */
static size_t find_current(const fleet *f)
{
    size_t best = f->count, fallback = f->count;
    bool was_rolled_back = false;
    for (size_t i = 0; i < f->count; i++) {
        const member_set *member = &f->sets[i];
        if (member->set->meta.deleting)
            continue;
        if (is_rolled_back(f, member)) {
            was_rolled_back |= member->matches;
            continue;
        }
        if (member->matches && (best == f->count || f->sizes[i].want > f->sizes[best].want))
            best = i;
        if (fallback == f->count || member->revision > f->sets[fallback].revision)
            fallback = i;
    }
    return best == f->count && was_rolled_back ? fallback : best;
}

static void make_current(fleet *f, size_t index)
{
    member_set member = f->sets[index];
    generation size = f->sizes[index];
    size_t last = f->count - 1;
    memmove(&f->sets[index], &f->sets[index + 1], (last - index) * sizeof member);
    memmove(&f->sizes[index], &f->sizes[index + 1], (last - index) * sizeof size);
    f->sets[last] = member;
    f->sizes[last] = size;
    f->has_current = true;
    for (size_t i = 0; i < last; i++) {
        if (!member.matches && f->sets[i].matches)
            f->abandoned = &f->sets[i];
    }
}

verdict fleet_gather(fleet *f)
{
    summary_list owned = pass_scan_controlled(f->p, &machine_set_kind, f->own->meta.uid);
    sort_summaries(owned, compare_ages);
    f->sets = arena_array(pass_arena(f->p), member_set, owned.count + 1);
    f->sizes = arena_array(pass_arena(f->p), generation, owned.count + 1);
    list_each(found, owned)
        count_set(f, found, f->count++);

    size_t current = find_current(f);
    if (current < f->count)
        make_current(f, current);
    f->to_replace = f->counts.all - (f->has_current ? current_set(f)->counts.all : 0);

    if (!f->own->meta.deleting && adopt_sets(f))
        return verdict_waiting(f->p, "Adopting", "adopting sets that have no owner");
    return verdict_settled();
}

static verdict await_restored_sets(const fleet *f)
{
    summary_list machines =
        pass_scan_labelled(f->p, &machine_kind, LABEL_DEPLOYMENT, f->own->meta.name);
    list_each(each, machines) {
        if (each->controller_uid == NULL && !each->deleting &&
            !pass_reached(f->p, each->created + RESTORE_GRACE))
            return verdict_waiting(f->p, "WaitingForMachineSet",
                                   "Machines of this deployment have appeared without their set");
    }
    return verdict_settled();
}

verdict fleet_add_set(fleet *f)
{
    const machine_spec *spec = &f->own->spec.template.spec;
    verdict state = either(await_restored_sets(f), templates_exist(f->p, spec));
    if (is_settled(state)) {
        f->sets[f->count++] = (member_set){.matches = true};
        f->has_current = true;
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

static machine_set *new_set(const fleet *f)
{
    const machine_deployment *own = f->own;
    arena *memory = pass_arena(f->p);
    name_suffix suffix = name_suffix_of(pass_random(f->p));
    const char *name =
        arena_printf(memory, "%.58s%s", arena_printf(memory, "%s-", own->meta.name), suffix.text);

    machine_set *set = object_new(memory, &machine_set_kind, own->meta.namespace, name);
    set->spec = own->spec;
    meta_set_owner(&set->meta, &own->meta, true);
    meta_add_finalizer(&set->meta, FINALIZER_SET);
    meta_set_label(&set->meta, LABEL_TEMPLATE_HASH,
                   template_hash(f->p, &own->spec.template.spec, suffix));
    if (own->rollout_after != 0 && pass_reached(f->p, own->rollout_after))
        meta_set_annotation(&set->meta, ANNOTATION_MADE_FOR_RESTART,
                            instant_format(own->rollout_after).text);
    pass_create(f->p, set);
    return set;
}

static json_t *annotations_for_sets(const fleet *f)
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
    json_t *annotations = arena_tree(pass_arena(f->p), json_object());
    tree_each_member(key, value, meta_annotations(&f->own->meta)) {
        bool is_drovers =
            g_str_has_prefix(key, ANNOTATION_PREFIX) && !g_str_equal(key, ANNOTATION_SPREAD);
        if (!is_drovers && !g_strv_contains(private, key))
            json_object_set(annotations, key, value);
    }
    return annotations;
}

static void hand_down(const fleet *f, machine_set *set)
{
    const set_spec *spec = &f->own->spec;
    arena *memory = pass_arena(f->p);
    const char *hash = meta_label(&set->meta, LABEL_TEMPLATE_HASH);
    hash = hash != NULL
               ? arena_text(memory, g_strdup(hash))
               : template_hash(f->p, &set->spec.template.spec, name_suffix_of(pass_random(f->p)));

    json_t *labels = map_with(memory, spec->template.labels, LABEL_TEMPLATE_HASH, hash);
    if (json_object_get(labels, LABEL_DEPLOYMENT) == NULL)
        labels = map_with(memory, labels, LABEL_DEPLOYMENT, f->own->meta.name);
    set->spec.selector =
        arena_tree(memory, spec->selector != NULL ? json_deep_copy(spec->selector) : json_object());
    selector_require(set->spec.selector, LABEL_TEMPLATE_HASH, hash);
    set->spec.template.labels = labels;
    set->spec.template.annotations = spec->template.annotations;
    set->spec.delete_order = spec->delete_order;
    set->spec.name_template = spec->name_template;
    machine_spec_update_in_place(&set->spec.template.spec, &spec->template.spec);

    labels = map_with(memory, labels, LABEL_DEPLOYMENT, f->own->meta.name);
    meta_inherit(&set->meta, map_with(memory, labels, LABEL_CLUSTER, spec->cluster_name),
                 annotations_for_sets(f));
}

/* Gives `chosen` the highest revision, and returns it. */
static int promote(const fleet *f, const member_set *chosen, machine_set *draft)
{
    int next = 1;
    for (size_t i = 0; i < f->count; i++) {
        if (&f->sets[i] != chosen)
            next = MAX(next, MIN(f->sets[i].revision, G_MAXINT - 1) + 1);
    }
    if (chosen->revision >= next)
        return chosen->revision;

    const char *history = meta_annotation(&draft->meta, ANNOTATION_REVISION_HISTORY);
    if (chosen->revision > 0)
        meta_set_annotation(&draft->meta, ANNOTATION_REVISION_HISTORY,
                            arena_printf(pass_arena(f->p), "%s%s%d", history != NULL ? history : "",
                                         history != NULL ? "," : "", chosen->revision));
    meta_set_int_annotation(&draft->meta, ANNOTATION_REVISION, next);
    return next;
}

void fleet_save(fleet *f)
{
    pass_begin_independent(f->p);
    const machine_set *created = NULL;
    for (size_t i = 0; i < f->count; i++) {
        const member_set *member = &f->sets[i];
        if (member->set != NULL && member->set->meta.deleting)
            continue;
        machine_set *draft = member->set != NULL ? pass_edit(f->p, member->set) : new_set(f);
        created = member->set == NULL ? draft : created;
        bool is_current = f->has_current && member == current_set(f);
        bool may_create = is_current || !deployment_is_on_delete(f->own) || !f->has_current;

        hand_down(f, draft);
        draft->spec.replicas = some_int(f->sizes[i].want);
        meta_set_int_annotation(&draft->meta, ANNOTATION_DESIRED_REPLICAS, f->limits.replicas);
        meta_set_int_annotation(&draft->meta, ANNOTATION_MAX_REPLICAS,
                                f->limits.replicas + f->limits.surge);
        meta_set_annotation(&draft->meta, ANNOTATION_DISABLE_CREATE, may_create ? "false" : "true");
        if (is_current)
            meta_set_int_annotation(&f->own->meta, ANNOTATION_REVISION, promote(f, member, draft));
    }
    pass_end_independent(f->p);
    if (created != NULL)
        pass_event(f->p, false, "SuccessfulCreate", "Created MachineSet %s", created->meta.name);
}

void fleet_prune(const fleet *f)
{
    for (size_t i = 0; i + 1 < f->count; i++) {
        const member_set *member = &f->sets[i];
        int newer = 0;
        for (size_t other = 0; other + 1 < f->count; other++)
            newer +=
                f->sets[other].revision > member->revision && !f->sets[other].set->meta.deleting;
        if (newer >= f->policy.history_limit && member != f->abandoned && f->sizes[i].have == 0 &&
            int_or(member->set->spec.replicas, 1) == 0)
            pass_delete(f->p, member->set);
    }
}

/* A revision that still has machines serving is known to work. */
static bool is_better_fallback(const member_set *a, const member_set *b)
{
    bool a_serves = a->counts.available > 0, b_serves = b->counts.available > 0;
    return a_serves != b_serves ? a_serves : a->revision > b->revision;
}

void fleet_roll_back(const fleet *f)
{
    const member_set *failed = current_set(f), *target = NULL;
    for (const member_set *member = f->sets; member < failed; member++) {
        if (member->set->meta.deleting || is_rolled_back(f, member))
            continue;
        if (target == NULL || is_better_fallback(member, target))
            target = member;
    }
    if (target == NULL || failed->set == NULL)
        return;

    /* Once the failed set is marked, the highest revision among the others is current. */
    promote(f, target, pass_edit(f->p, target->set));
    machine_set *draft = pass_edit(f->p, failed->set);
    meta_set_annotation(&draft->meta, ANNOTATION_ROLLED_BACK, instant_format(pass_now(f->p)).text);
    pass_event(f->p, true, "RolledBack",
               "Revision %d made no progress; going back to MachineSet %s", failed->revision,
               target->set->meta.name);
}
