#include "app/plan/sample_set.h"

#include "api/core/machine_deployment.h"
#include "api/core/policy.h"
#include "api/kubernetes/kinds.h"
#include "api/names.h"
#include "app/plan/extrapolate.h"
#include "store/embedded/embedded.h"

/* Sizes with no common factor tell the calls for a new machine from those for an old one. */
enum {
    SAMPLE = 5,
    SAMPLE_STEP = 2,
    LARGE_FLEET = 5, /* Times `most_simulated`. */
};

typedef struct {
    const char *namespace, *name;
    int before, after; /* Of the whole. */
    int sample_before;
    instant oldest; /* When its first machine was made; 0 if that was just now. */
} deployment_sample;

struct sample_set {
    arena *memory;
    store *objects, *nodes;
    int most_simulated;
    GHashTable *by_title;
    GHashTable *at_rest; /* By title, of the deployments that were at rest at the start. */
    bool has_large;
};

sample_set *sample_set_new(store *objects, store *nodes, int most_simulated)
{
    sample_set *self = g_new(sample_set, 1);
    *self = (sample_set){arena_new(),
                         objects,
                         nodes,
                         most_simulated,
                         g_hash_table_new(g_str_hash, g_str_equal),
                         g_hash_table_new(g_str_hash, g_str_equal)};
    return self;
}

void sample_set_free(sample_set *self)
{
    if (self == NULL)
        return;
    g_hash_table_unref(self->by_title);
    g_hash_table_unref(self->at_rest);
    arena_free(self->memory);
    g_free(self);
}

static char *title_of(const sample_set *self, const object_meta *meta)
{
    return arena_text(self->memory, object_title(meta->kind, meta->namespace, meta->name));
}

static deployment_sample *add(sample_set *self, const object_meta *deployment, int before,
                              int sample)
{
    deployment_sample *added = arena_array(self->memory, deployment_sample, 1);
    *added = (deployment_sample){arena_copy(self->memory, deployment->namespace),
                                 arena_copy(self->memory, deployment->name), before,
                                 .sample_before = sample};
    g_hash_table_insert(self->by_title, title_of(self, deployment), added);
    return added;
}

/* NULL for NULL. Takes over `tree`. */
static void *draft_of(const sample_set *self, const api_kind *kind, json_t *tree)
{
    json_auto_t *stored = tree;
    return stored != NULL
               ? object_decode(self->memory, kind, arena_tree(self->memory, tree_draft(stored)))
               : NULL;
}

static void resize(const sample_set *self, object_meta *group, machine_set_spec *spec, int replicas)
{
    spec->replicas = some_int(replicas);
    embedded_import(self->objects, arena_tree(self->memory, tree_draft(object_encode(group))));
}

static void each_deployment(sample_set *self, void (*visit)(sample_set *, machine_deployment *))
{
    json_auto_t *all = embedded_list(self->objects, &machine_deployment_kind, NULL);
    tree_each(tree, all)
        visit(self, draft_of(self, &machine_deployment_kind, json_incref(tree)));
}

/* Many deployments of middling size take as long together as a large one. */
static void sample_more_if_many(sample_set *self)
{
    json_auto_t *all = embedded_list(self->objects, &machine_deployment_kind, NULL);
    gint64 simulated = 0;
    tree_each(tree, all) {
        const machine_deployment *each =
            object_decode(self->memory, &machine_deployment_kind, tree);
        int replicas = int_or(each->spec.replicas, 1);
        simulated += replicas <= self->most_simulated ? replicas : 0;
    }
    if (simulated > (gint64)self->most_simulated * LARGE_FLEET)
        self->most_simulated = SAMPLE + SAMPLE_STEP;
}

/* A starting point that is built */

static void build_small(sample_set *self, machine_deployment *deployment)
{
    int replicas = int_or(deployment->spec.replicas, 1);
    if (replicas <= self->most_simulated)
        return;
    add(self, &deployment->meta, replicas, SAMPLE);
    resize(self, &deployment->meta, &deployment->spec, SAMPLE);
}

static void restore_size(sample_set *self, machine_deployment *deployment)
{
    const deployment_sample *made =
        g_hash_table_lookup(self->by_title, title_of(self, &deployment->meta));
    if (made != NULL)
        resize(self, &deployment->meta, &deployment->spec, made->before);
}

void sample_set_begin_building(sample_set *self)
{
    sample_more_if_many(self);
    each_deployment(self, build_small);
}

void sample_set_end_building(sample_set *self)
{
    each_deployment(self, restore_size);
}

/* A starting point that has its machines */

typedef struct {
    json_t *members; /* The name of each machine, and of its Node. */
    const char *set_name;
    instant oldest;
    bool is_mixed;
} sampled_machines;

static bool is_ordinary(arena *memory, const machine *m)
{
    machine_indexed_fields indexed = {0};
    machine_kind.summarize(memory, m, &indexed);
    return !m->meta.deleting && indexed.available && indexed.up_to_date && !indexed.unhealthy &&
           !indexed.marked && !indexed.check_exempt && !indexed.remediation_requested &&
           machine_hook(m, HOOK_PRE_DRAIN) == NULL && machine_hook(m, HOOK_PRE_TERMINATE) == NULL;
}

static void count_machine(void *data, json_t *tree)
{
    sample_set *self = data;
    g_autoptr(arena) memory = arena_new();
    const machine *m = object_decode(memory, &machine_kind, tree);
    const char *title = group_in_labels(memory, m->meta.namespace, meta_labels(&m->meta)).title;
    sampled_machines *found = title != NULL ? g_hash_table_lookup(self->at_rest, title) : NULL;
    if (found == NULL)
        return;
    const char *set_name = meta_owner(&m->meta, &machine_set_kind).name;
    if (json_array_size(found->members) == 0)
        found->set_name = arena_copy(self->memory, set_name);
    found->is_mixed |=
        !is_ordinary(memory, m) || set_name == NULL || g_strcmp0(set_name, found->set_name) != 0;
    found->oldest = MIN(found->oldest, m->meta.created);
    json_array_append_new(found->members,
                          json_pack("{ss ss?}", "name", m->meta.name, "node", m->node_name));
}

static void begin_count(sample_set *self, machine_deployment *deployment)
{
    const group_status *status = &deployment->status;
    int replicas = int_or(deployment->spec.replicas, 1);
    if (deployment->meta.deleting || status->observed_generation != deployment->meta.generation ||
        status->replicas != replicas || status->available != replicas)
        return;
    sampled_machines *begun = arena_array(self->memory, sampled_machines, 1);
    *begun = (sampled_machines){arena_tree(self->memory, json_array()), .oldest = G_MAXINT64};
    g_hash_table_insert(self->at_rest, title_of(self, &deployment->meta), begun);
    self->has_large |= replicas > self->most_simulated;
}

static void shrink(sample_set *self, machine_deployment *deployment)
{
    const char *namespace = deployment->meta.namespace;
    const sampled_machines *found =
        g_hash_table_lookup(self->at_rest, title_of(self, &deployment->meta));
    int size = deployment->status.replicas;
    if (found == NULL || size <= self->most_simulated || found->is_mixed ||
        (int)json_array_size(found->members) != size)
        return;
    machine_set *set =
        draft_of(self, &machine_set_kind,
                 embedded_get(self->objects, &machine_set_kind, namespace, found->set_name));
    if (set == NULL)
        return;
    add(self, &deployment->meta, size, SAMPLE)->oldest = found->oldest;
    resize(self, &set->meta, &set->spec, SAMPLE);
    for (size_t i = SAMPLE; i < (size_t)size; i++) {
        const json_t *member = json_array_get(found->members, i);
        embedded_forget(self->objects, &machine_kind, namespace, tree_string(member, "name"));
        embedded_forget(self->nodes, &node_kind, NULL, tree_string(member, "node"));
    }
}

void sample_set_shrink(sample_set *self)
{
    sample_more_if_many(self);
    each_deployment(self, begin_count);
    if (!self->has_large)
        return;
    embedded_each(self->objects, &machine_kind, count_machine, self);
    each_deployment(self, shrink);
}

/* The change */

static int sample_after(const deployment_sample *made)
{
    if (made->after == made->before || made->after == 0)
        return made->after == 0 ? 0 : made->sample_before;
    return made->sample_before + (made->after > made->before ? SAMPLE_STEP : -SAMPLE_STEP);
}

static void follow_change(sample_set *self, machine_deployment *deployment)
{
    const char *title = title_of(self, &deployment->meta);
    deployment_sample *made = g_hash_table_lookup(self->by_title, title);
    int replicas = deployment->meta.deleting ? 0 : int_or(deployment->spec.replicas, 1);
    int size = deployment->status.replicas;
    bool is_new = deployment->status.observed_generation == 0;
    if (made == NULL && replicas > self->most_simulated && size <= self->most_simulated &&
        (is_new || g_hash_table_contains(self->at_rest, title)))
        made = add(self, &deployment->meta, size, size);
    if (made == NULL)
        return;
    made->after = replicas;
    resize(self, &deployment->meta, &deployment->spec, sample_after(made));
}

void sample_set_follow_change(sample_set *self)
{
    sample_more_if_many(self);
    each_deployment(self, follow_change);
}

/* The result */

/* False for a deployment whose pace takes more than its limits and a canary to tell. */
static bool read_pace(const sample_set *self, const deployment_sample *made, full_size *whole)
{
    machine_deployment *deployment = draft_of(
        self, &machine_deployment_kind,
        embedded_get(self->objects, &machine_deployment_kind, made->namespace, made->name));
    if (deployment == NULL)
        return made->after == 0;
    rollout_policy policy;
    if (!policy_read(&deployment->meta, &policy, NULL) || policy.window != NULL ||
        deployment->paused || deployment_is_on_delete(deployment))
        return false;
    deployment->spec.replicas = some_int(made->after);
    whole->limits = rollout_limits_of(made->after, deployment_surge(deployment),
                                      deployment_unavailable(deployment));
    whole->canary = policy.canary;
    whole->max_age = policy.max_age;
    /* Growth would go to the old template meanwhile. */
    return !(whole->replaces && policy.canary != 0 && made->after > made->before);
}

static bool extrapolate_calls(json_t *calls, const change_counts *sample,
                              const change_counts *whole)
{
    tree_each_member(action, value, calls) {
        json_int_t count = json_integer_value(value);
        if (sample->added > 0 && count % sample->added == 0)
            count = count / sample->added * whole->added;
        else if (sample->removed > 0 && count % sample->removed == 0)
            count = count / sample->removed * whole->removed;
        else
            return false;
        json_object_set_new(calls, action, json_integer(count));
    }
    return true;
}

static bool extrapolate(const sample_set *self, const char *title, instant now,
                        GHashTable *by_group, json_t *calls)
{
    const deployment_sample *made = g_hash_table_lookup(self->by_title, title);
    const change_counts *sample = g_hash_table_lookup(by_group, title);
    if (sample == NULL || sample->before != made->sample_before ||
        sample->before + sample->added - sample->removed != sample_after(made))
        return false;
    full_size whole = {made->before, .replaces = sample->added > 0 && sample->removed > 0};
    if ((whole.replaces && sample->removed != sample->before) || !read_pace(self, made, &whole))
        return false;

    change_counts *extrapolated = change_counts_extrapolate(sample, whole);
    extrapolated->group = sample->group;
    instant oldest = made->oldest != 0 ? made->oldest : now;
    bool any_expires =
        whole.max_age != 0 &&
        oldest + whole.max_age <= now + SECONDS(change_counts_forecast(extrapolated).seconds);
    bool is_telling =
        !any_expires && extrapolate_calls(json_object_get(calls, title), sample, extrapolated);
    g_hash_table_insert(by_group, (char *)title, extrapolated);
    return is_telling;
}

bool sample_set_extrapolate(const sample_set *self, bool finished, instant now,
                            GHashTable *by_group, json_t *calls)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, self->by_title);
    for (void *title; g_hash_table_iter_next(&each, &title, NULL);) {
        if (!finished || !extrapolate(self, title, now, by_group, calls))
            return false;
    }
    return true;
}
