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

static void count_set(deployment_pass *dp, const summary *found, size_t index)
{
    member_set *member = &dp->sets[index];
    member->set = pass_open(dp->p, found);
    member->machines = pass_scan_controlled(dp->p, &machine_kind, found->uid);
    member->counts = tally_of(member->machines);
    member->revision = ((const set_traits *)found->traits)->revision;
    member->matches =
        set_matches(dp->p, found, &dp->own->spec.template.spec, dp->own->rollout_after);

    /* The set's own pass may be at work on Machines that the cache does not show yet. */
    writes_under_way unseen = pass_under_way(dp->p, found);
    member->unseen_deletes = unseen.deletes;
    tally *counts = &member->counts;
    dp->sizes[index] = (generation){
        .want = found->deleting ? 0 : MAX(int_or(member->set->spec.replicas, 1), 0),
        .have = counts->all + unseen.creates,
        .live = counts->live,
        .available = counts->available - counts->marked_available,
        .marked = counts->marked,
    };
    counts->up_to_date = member->matches ? counts->all : 0;
    counts->outdated = counts->all - counts->up_to_date;
    tally_add(&dp->counts, *counts);
}

static bool is_rolled_back(const deployment_pass *dp, const member_set *member)
{
    return dp->policy.auto_rollback &&
           meta_annotation(&member->set->meta, ANNOTATION_ROLLED_BACK) != NULL;
}

/* The index of the set that machines should move to, or the count if there is none. */
static size_t find_current(const deployment_pass *dp)
{
    size_t best = dp->count, fallback = dp->count;
    bool was_rolled_back = false;
    for (size_t i = 0; i < dp->count; i++) {
        const member_set *member = &dp->sets[i];
        if (member->set->meta.deleting)
            continue;
        if (is_rolled_back(dp, member)) {
            was_rolled_back |= member->matches;
            continue;
        }
        if (member->matches && (best == dp->count || dp->sizes[i].want > dp->sizes[best].want))
            best = i;
        if (fallback == dp->count || member->revision > dp->sets[fallback].revision)
            fallback = i;
    }
    return best == dp->count && was_rolled_back ? fallback : best;
}

static void make_current(deployment_pass *dp, size_t index)
{
    member_set member = dp->sets[index];
    generation size = dp->sizes[index];
    /* Safe only here: undercounting an old set would pass serving machines off as spare. */
    size.available = MAX(size.available - member.unseen_deletes, 0);
    size_t last = dp->count - 1;
    memmove(&dp->sets[index], &dp->sets[index + 1], (last - index) * sizeof member);
    memmove(&dp->sizes[index], &dp->sizes[index + 1], (last - index) * sizeof size);
    dp->sets[last] = member;
    dp->sizes[last] = size;
    dp->has_current = true;
    for (size_t i = 0; i < last; i++) {
        if (!member.matches && dp->sets[i].matches)
            dp->abandoned = &dp->sets[i];
    }
}

verdict deployment_gather(deployment_pass *dp)
{
    summary_list owned = pass_scan_controlled(dp->p, &machine_set_kind, dp->own->meta.uid);
    sort_summaries(owned, compare_ages);
    dp->sets = arena_array(pass_arena(dp->p), member_set, owned.count + 1);
    dp->sizes = arena_array(pass_arena(dp->p), generation, owned.count + 1);
    list_each(found, owned)
        count_set(dp, found, dp->count++);

    size_t current = find_current(dp);
    if (current < dp->count)
        make_current(dp, current);
    dp->to_replace = dp->counts.all - (dp->has_current ? current_set(dp)->counts.all : 0);

    if (!dp->own->meta.deleting && adopt_sets(dp))
        return verdict_waiting(dp->p, "Adopting", "adopting sets that have no owner");
    return verdict_settled();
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
        dp->sets[dp->count++] = (member_set){.matches = true};
        dp->has_current = true;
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
    if (own->rollout_after != 0 && pass_reached(dp->p, own->rollout_after))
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
    json_t *annotations = arena_tree(pass_arena(dp->p), json_object());
    tree_each_member(key, value, meta_annotations(&dp->own->meta)) {
        bool is_drovers = g_str_has_prefix(key, ANNOTATION_PREFIX) &&
                          !g_str_equal(key, ANNOTATION_SPREAD) &&
                          !g_str_equal(key, ANNOTATION_SPREAD_BY_DEFAULT);
        if (!is_drovers && !g_strv_contains(private, key))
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

/* Gives `chosen` the highest revision, and returns it. */
static int promote(const deployment_pass *dp, const member_set *chosen, machine_set *draft)
{
    int next = 1;
    for (size_t i = 0; i < dp->count; i++) {
        if (&dp->sets[i] != chosen)
            next = MAX(next, MIN(dp->sets[i].revision, G_MAXINT - 1) + 1);
    }
    if (chosen->revision >= next)
        return chosen->revision;

    const char *history = meta_annotation(&draft->meta, ANNOTATION_REVISION_HISTORY);
    if (chosen->revision > 0)
        meta_set_annotation(&draft->meta, ANNOTATION_REVISION_HISTORY,
                            arena_printf(pass_arena(dp->p), "%s%s%d",
                                         history != NULL ? history : "", history != NULL ? "," : "",
                                         chosen->revision));
    meta_set_int_annotation(&draft->meta, ANNOTATION_REVISION, next);
    return next;
}

void deployment_save(deployment_pass *dp)
{
    pass_begin_independent(dp->p);
    const machine_set *created = NULL;
    for (size_t i = 0; i < dp->count; i++) {
        const member_set *member = &dp->sets[i];
        if (member->set != NULL && member->set->meta.deleting)
            continue;
        machine_set *draft = member->set != NULL ? pass_edit(dp->p, member->set) : new_set(dp);
        created = member->set == NULL ? draft : created;
        bool is_current = dp->has_current && member == current_set(dp);
        bool may_create = is_current || !deployment_is_on_delete(dp->own) || !dp->has_current;

        hand_down(dp, draft);
        draft->spec.replicas = some_int(dp->sizes[i].want);
        meta_set_int_annotation(&draft->meta, ANNOTATION_DESIRED_REPLICAS, dp->limits.replicas);
        meta_set_int_annotation(&draft->meta, ANNOTATION_MAX_REPLICAS,
                                dp->limits.replicas + dp->limits.surge);
        meta_set_annotation(&draft->meta, ANNOTATION_DISABLE_CREATE, may_create ? "false" : "true");
        if (is_current)
            meta_set_int_annotation(&dp->own->meta, ANNOTATION_REVISION,
                                    promote(dp, member, draft));
    }
    pass_end_independent(dp->p);
    if (created != NULL)
        pass_event(dp->p, false, "SuccessfulCreate", "Created MachineSet %s", created->meta.name);
}

void deployment_prune(const deployment_pass *dp)
{
    for (size_t i = 0; i + 1 < dp->count; i++) {
        const member_set *member = &dp->sets[i];
        int newer = 0;
        for (size_t other = 0; other + 1 < dp->count; other++)
            newer +=
                dp->sets[other].revision > member->revision && !dp->sets[other].set->meta.deleting;
        if (newer >= dp->policy.history_limit && member != dp->abandoned &&
            dp->sizes[i].have == 0 && int_or(member->set->spec.replicas, 1) == 0)
            pass_delete(dp->p, member->set);
    }
}

/* A revision that still has machines serving is known to work. */
static bool is_better_fallback(const member_set *a, const member_set *b)
{
    bool a_serves = a->counts.available > 0, b_serves = b->counts.available > 0;
    return a_serves != b_serves ? a_serves : a->revision > b->revision;
}

void deployment_roll_back(const deployment_pass *dp)
{
    const member_set *failed = current_set(dp), *target = NULL;
    for (const member_set *member = dp->sets; member < failed; member++) {
        if (member->set->meta.deleting || is_rolled_back(dp, member))
            continue;
        if (target == NULL || is_better_fallback(member, target))
            target = member;
    }
    if (target == NULL || failed->set == NULL)
        return;

    /* Once the failed set is marked, the highest revision among the others is current. */
    promote(dp, target, pass_edit(dp->p, target->set));
    machine_set *draft = pass_edit(dp->p, failed->set);
    meta_set_annotation(&draft->meta, ANNOTATION_ROLLED_BACK, instant_format(pass_now(dp->p)).text);
    pass_event(dp->p, true, "RolledBack",
               "Revision %d made no progress; going back to MachineSet %s", failed->revision,
               target->set->meta.name);
}
