#include "app/plan/machine_counter.h"

#include "api/core/machine_pool.h"
#include "api/kubernetes/kinds.h"
#include "api/kubernetes/node.h"
#include "api/names.h"

typedef enum {
    ABSENT,
    UNAVAILABLE,
    AVAILABLE,
} standing;

typedef struct {
    object_key group;        /* Of a Machine. */
    const char *provider_id; /* Of an instance, whose pool may list it only later. */
    standing at_first, now;
    instant since;
    bool is_touched;
} counted_machine;

typedef struct {
    const counted_machine *who;
    standing from, to;
    instant since, when;
} transition;

struct machine_counter {
    simulation *sim;
    arena *memory;
    instant began; /* 0 while the starting point is being read. */
    GPtrArray *members;
    GHashTable *machines;  /* By UID. */
    GHashTable *instances; /* By provider ID; the latest that had it. */
    GHashTable *pools;     /* Provider ID to object_key. */
    GArray *history;
};

static void move(machine_counter *self, counted_machine *who, standing to)
{
    if (who == NULL || who->now == to)
        return;
    transition next = {who, who->now, to, who->since, loop_now(self->sim->events)};
    if (self->began != 0)
        g_array_append_val(self->history, next);
    else
        who->at_first = to;
    who->now = to;
    who->since = next.when;
}

static counted_machine *add_member(machine_counter *self, GHashTable *index, const char *key)
{
    counted_machine *added = arena_array(self->memory, counted_machine, 1);
    char *kept = arena_copy(self->memory, key);
    added->provider_id = index == self->instances ? kept : NULL;
    g_ptr_array_add(self->members, added);
    g_hash_table_insert(index, kept, added);
    return added;
}

static counted_machine *instance_with(const machine_counter *self, const char *provider_id)
{
    return provider_id != NULL ? g_hash_table_lookup(self->instances, provider_id) : NULL;
}

static void on_launched(void *data, G_GNUC_UNUSED const char *group, const char *provider_id)
{
    machine_counter *self = data;
    move(self, instance_with(self, provider_id), ABSENT);
    move(self, add_member(self, self->instances, provider_id), UNAVAILABLE);
}

static void on_ended(void *data, G_GNUC_UNUSED const char *group, const char *provider_id,
                     G_GNUC_UNUSED bool by_request)
{
    move(data, instance_with(data, provider_id), ABSENT);
}

static void note_node(machine_counter *self, const kube_node *joined, bool gone)
{
    counted_machine *instance = instance_with(self, joined->provider_id);
    bool serves = !gone && !joined->unschedulable &&
                  condition_get_status(&joined->meta, "Ready") == CONDITION_TRUE;
    if (instance != NULL && instance->now != ABSENT)
        move(self, instance, serves ? AVAILABLE : UNAVAILABLE);
}

static void note_pool(machine_counter *self, const machine_pool *pool)
{
    object_key *key = NULL;
    tree_each(item, pool->provider_ids) {
        const char *id = json_string_value(item);
        if (g_hash_table_contains(self->pools, id))
            continue;
        if (key == NULL) {
            key = arena_array(self->memory, object_key, 1);
            *key =
                object_key_of(self->memory, pool->meta.kind, pool->meta.namespace, pool->meta.name);
        }
        g_hash_table_insert(self->pools, arena_copy(self->memory, id), key);
        if (self->began == 0)
            on_launched(self, NULL, id);
    }
}

static bool was_edited(const machine *before, const machine *m)
{
    const machine_spec *a = &before->spec, *b = &m->spec;
    const optional_int times[][2] = {
        {a->min_ready, b->min_ready},
        {a->drain_timeout, b->drain_timeout},
        {a->volume_timeout, b->volume_timeout},
        {a->node_deletion_timeout, b->node_deletion_timeout},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(times); i++) {
        if (int_or(times[i][0], 0) != int_or(times[i][1], 0))
            return true;
    }
    json_auto_t *old = json_copy(meta_annotations(&before->meta)),
                *fresh = json_copy(meta_annotations(&m->meta));
    json_object_del(old, ANNOTATION_INHERITED);
    json_object_del(fresh, ANNOTATION_INHERITED);
    return !tree_equal(a->readiness_gates, b->readiness_gates) ||
           !tree_equal(a->taints, b->taints) ||
           !tree_equal(meta_labels(&before->meta), meta_labels(&m->meta)) ||
           (json_object_size(old) + json_object_size(fresh) > 0 && !tree_equal(old, fresh));
}

static counted_machine *member_for(machine_counter *self, const machine *m)
{
    counted_machine *found = g_hash_table_lookup(self->machines, m->meta.uid);
    if (found == NULL) {
        found = add_member(self, self->machines, m->meta.uid);
        found->group = group_in_labels(self->memory, m->meta.namespace, meta_labels(&m->meta));
        if (found->group.kind == NULL)
            found->group =
                object_key_of(self->memory, &machine_kind, m->meta.namespace, m->meta.name);
    }
    return found;
}

static void note_machine(machine_counter *self, arena *memory, const json_t *old, const machine *m,
                         bool gone)
{
    bool is_pooled = meta_label(&m->meta, LABEL_POOL) != NULL;
    counted_machine *who =
        is_pooled ? instance_with(self, m->spec.provider_id) : member_for(self, m);
    if (who != NULL && who->at_first != ABSENT && !who->is_touched && old != NULL)
        who->is_touched = was_edited(object_decode(memory, &machine_kind, (json_t *)old), m);
    if (is_pooled)
        return;
    bool serves =
        !m->meta.deleting && condition_get_status(&m->meta, "Available") == CONDITION_TRUE;
    standing present = serves ? AVAILABLE : UNAVAILABLE;
    move(self, who, gone ? ABSENT : present);
}

static void on_change(void *data, const api_kind *kind, const json_t *old, const json_t *object)
{
    if (kind != &machine_kind && kind != &machine_pool_kind && kind != &node_kind)
        return;
    g_autoptr(arena) memory = arena_new();
    const void *record = object_decode(memory, kind, (json_t *)(object != NULL ? object : old));
    if (kind == &machine_kind)
        note_machine(data, memory, old, record, object == NULL);
    else if (kind == &machine_pool_kind)
        note_pool(data, record);
    else
        note_node(data, record, object == NULL);
}

static void note_existing(void *data, json_t *object)
{
    on_change(data, kind_of_object(object), NULL, object);
}

/* A cloud may spell one provider ID in both upper and lower case. */
static guint hash_id(const void *id)
{
    g_autofree char *lower = g_ascii_strdown(id, -1);
    return g_str_hash(lower);
}

static gboolean same_id(const void *a, const void *b)
{
    return g_ascii_strcasecmp(a, b) == 0;
}

machine_counter *machine_counter_new(simulation *sim)
{
    machine_counter *self = g_new(machine_counter, 1);
    *self = (machine_counter){
        .sim = sim,
        .memory = arena_new(),
        .members = g_ptr_array_new(),
        .machines = g_hash_table_new(g_str_hash, g_str_equal),
        .instances = g_hash_table_new(hash_id, same_id),
        .pools = g_hash_table_new(hash_id, same_id),
        .history = g_array_new(false, false, sizeof(transition)),
    };
    embedded_each(sim->objects, &machine_kind, note_existing, self);
    embedded_each(sim->objects, &machine_pool_kind, note_existing, self);
    if (g_hash_table_size(self->instances) > 0)
        embedded_each(sim->nodes, &node_kind, note_existing, self);

    self->began = loop_now(sim->events);
    embedded_observe(sim->objects, on_change, self);
    embedded_observe(sim->nodes, on_change, self);
    world_observe(sim->shared, &(world_observer){on_launched, on_ended, self});
    return self;
}

void machine_counter_free(machine_counter *self)
{
    if (self == NULL)
        return;
    embedded_observe(self->sim->objects, NULL, NULL);
    embedded_observe(self->sim->nodes, NULL, NULL);
    world_observe(self->sim->shared, &(world_observer){0});
    g_hash_table_destroy(self->machines);
    g_hash_table_destroy(self->instances);
    g_hash_table_destroy(self->pools);
    g_ptr_array_unref(self->members);
    g_array_unref(self->history);
    arena_free(self->memory);
    g_free(self);
}

/* Replaying */

/* NULL for an instance that no pool lists: it is a Machine's, and counted as that. */
static change_counts *change_counts_of(const machine_counter *self, GHashTable *by_group,
                                       const counted_machine *who)
{
    const object_key *key =
        who->group.kind != NULL ? &who->group : g_hash_table_lookup(self->pools, who->provider_id);
    change_counts *found = key != NULL ? g_hash_table_lookup(by_group, key->title) : NULL;
    if (key != NULL && found == NULL) {
        found = change_counts_new();
        found->group = *key;
        g_hash_table_insert(by_group, (char *)key->title, found);
    }
    return found;
}

static machine_mix mix_of(const counted_machine *who, standing from, standing to)
{
    int available = (to == AVAILABLE) - (from == AVAILABLE);
    bool is_old = who->at_first != ABSENT;
    return (machine_mix){is_old ? available : 0, is_old ? 0 : available,
                         (to == UNAVAILABLE) - (from == UNAVAILABLE)};
}

static void replay(change_counts *group, const transition *next, instant began)
{
    change_counts_move(group, next->when - began, mix_of(next->who, next->from, next->to));
    GTimeSpan *longest = next->to == ABSENT ? &group->leaving : &group->joining;
    if (next->from == UNAVAILABLE)
        *longest = MAX(*longest, next->when - next->since);
}

GHashTable *machine_counter_result(const machine_counter *self)
{
    GHashTable *by_group = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, change_counts_free);
    array_each(const counted_machine, who, self->members) {
        change_counts *group = change_counts_of(self, by_group, who);
        if (group == NULL)
            continue;
        bool was_there = who->at_first != ABSENT, is_there = who->now != ABSENT;
        group->before += was_there;
        group->removed += was_there && !is_there;
        group->added += !was_there && is_there;
        group->touched += is_there && who->is_touched;
        change_counts_start(group, mix_of(who, ABSENT, who->at_first));
    }
    for (guint i = 0; i < self->history->len; i++) {
        const transition *next = &g_array_index(self->history, transition, i);
        change_counts *group = change_counts_of(self, by_group, next->who);
        if (group != NULL)
            replay(group, next, self->began);
    }
    return by_group;
}
