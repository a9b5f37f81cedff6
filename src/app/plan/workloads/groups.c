/* From a plan's counts to the machines that go, and how each would be drained. */
#include <string.h>

#include "api/core/machine_deployment.h"
#include "api/core/machine_pool.h"
#include "api/names.h"
#include "api/provider_table.h"
#include "app/plan/internal.h"
#include "app/plan/workloads/internal.h"
#include "controllers/common.h"
#include "controllers/pool/driver.h"

typedef struct {
    const planner *planner;
    arena *memory;
    GHashTable *clusters; /* Of changing_cluster, by title. */
    GHashTable *machines; /* Arrays of trees, by their group_record. */
    GHashTable *rules;    /* Arrays of drain_rule, sorted by name, by namespace. */
} lister;

/* What the listing of one group needs. */
typedef struct {
    const group_record *record;
    const json_t *cluster;
    machine_template template;    /* Its labels, annotations and timeouts reach old Machines too. */
    const machine_pool *pool;     /* NULL for other kinds. */
    const pool_capabilities *can; /* NULL unless it is a pool of drover's own providers. */
    changing_group *listed;
} group_scope;

static int removals_of(const planned_group *group)
{
    return group->machines.counts.replace + group->machines.counts.remove;
}

static bool is_managed(const group_scope *group)
{
    return group->can != NULL && group->can->managed;
}

static json_t *stored(const lister *self, const api_kind *kind, const char *namespace,
                      const char *name)
{
    store *objects = self->planner->copy->objects;
    return kind != NULL && name != NULL
               ? arena_tree(self->memory, embedded_get(objects, kind, namespace, name))
               : NULL;
}

static void append_to(GHashTable *arrays, const void *key, void *item)
{
    if (!g_hash_table_contains(arrays, key))
        g_hash_table_insert(arrays, (void *)key, g_ptr_array_new());
    g_ptr_array_add(g_hash_table_lookup(arrays, key), item);
}

static int compare_rules(const void *a, const void *b)
{
    const drain_rule *const *first = a, *const *second = b;
    return strcmp((*first)->meta.name, (*second)->meta.name);
}

static void index_objects(const lister *self)
{
    store *objects = self->planner->copy->objects;
    tree_each(tree, arena_tree(self->memory, embedded_list(objects, &machine_kind, NULL))) {
        const group_record *group = group_of_machine(self->planner, tree);
        if (group != NULL)
            append_to(self->machines, group, tree);
    }
    g_autoptr(GPtrArray) rules = g_ptr_array_new();
    tree_each(tree, arena_tree(self->memory, embedded_list(objects, &drain_rule_kind, NULL)))
        g_ptr_array_add(rules, object_decode(self->memory, &drain_rule_kind, tree));
    g_ptr_array_sort(rules, compare_rules);
    array_each(drain_rule, rule, rules)
        append_to(self->rules, rule->meta.namespace, rule);
}

/* Members */

/* `own_labels` are a Machine's, or those of a pool whose instance has none. */
static const GPtrArray *rules_for(const lister *self, const group_scope *group,
                                  const json_t *own_labels)
{
    const GPtrArray *all = g_hash_table_lookup(self->rules, group->record->shown.key.namespace);
    if (all == NULL || group->listed->is_drained_by_cloud)
        return NULL;
    json_auto_t *labels = json_object();
    json_object_update(labels, (json_t *)own_labels);
    if (!is_managed(group))
        json_object_update(labels, group->template.labels);
    GPtrArray *covering = arena_list(self->memory);
    array_each(drain_rule, rule, all) {
        if (drain_rule_covers_machine(rule, labels, tree_get(group->cluster, "metadata.labels")))
            g_ptr_array_add(covering, rule);
    }
    return covering;
}

/* `owner` is its Machine, or else its pool's provider object. */
static void add_member(const lister *self, const group_scope *group, const object_meta *owner,
                       const char *provider_id, const char *name)
{
    const json_t *inherited = is_managed(group) ? NULL : group->template.annotations;
    listed_machine *member = arena_array(self->memory, listed_machine, 1);
    *member = (listed_machine){
        .name = name,
        .provider_id = provider_id,
        .drain_rules = rules_for(self, group, meta_labels(owner)),
        .skips_drain =
            !group->listed->is_drained_by_cloud &&
            (meta_annotation(owner, ANNOTATION_SKIP_DRAIN) != NULL ||
             json_object_get(inherited, ANNOTATION_SKIP_DRAIN) != NULL || instance_is_gone(owner)),
    };
    g_ptr_array_add(group->listed->members, member);
}

static void add_members(const lister *self, const group_scope *group)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    array_each(json_t, tree, g_hash_table_lookup(self->machines, group->record)) {
        const machine *m = object_decode(self->memory, &machine_kind, tree);
        if (m->spec.provider_id != NULL && g_hash_table_add(seen, (char *)m->spec.provider_id))
            add_member(self, group, &m->meta, m->spec.provider_id, m->meta.name);
    }
    if (group->pool == NULL)
        return;
    object_ref ref = group->template.spec.infrastructure;
    json_t *provider = stored(self, ref_kind(ref), group->pool->meta.namespace, ref.name);
    const object_meta owner = {.tree = provider != NULL ? provider : group->pool->meta.tree,
                               .kind = &machine_pool_kind};
    const json_t *in_cloud = group->record->provider_ids;
    tree_each(each, in_cloud != NULL ? in_cloud : group->pool->provider_ids) {
        const char *id = json_string_value(each), *slash = id != NULL ? strrchr(id, '/') : NULL;
        if (slash != NULL && g_hash_table_add(seen, (char *)id))
            add_member(self, group, &owner, id, slash + 1);
    }
}

/* Groups */

static void read_spec(const lister *self, group_scope *group)
{
    object_key key = group->record->shown.key;
    json_t *tree = stored(self, key.kind, key.namespace, key.name);
    if (key.kind == &machine_kind)
        record_read(&machine_spec_record, tree_get(tree, "spec"), &group->template.spec);
    else
        record_read(&machine_template_record, tree_get(tree, "spec.template"), &group->template);
    if (key.kind == &machine_pool_kind && tree != NULL)
        group->pool = object_decode(self->memory, key.kind, tree);
    if (group->pool != NULL)
        group->can = pool_capabilities_of(ref_kind(group->template.spec.infrastructure));
}

/* A managed pool's cloud upgrades it, and also shrinks it unless its driver ends single members.
 * Another provider's pool is drained by drover only if it has Machines. */
static bool is_drained_by_cloud(const lister *self, const group_scope *group)
{
    const planned_group *shown = &group->record->shown;
    if (group->pool == NULL)
        return false;
    if (group->can == NULL)
        return !g_hash_table_contains(self->machines, group->record);
    const controller *by = controller_for(ref_kind(group->template.spec.infrastructure));
    return is_managed(group) && !shown->is_deleted &&
           (shown->machines.counts.replace > 0 || by->pool_driver->end == NULL);
}

void set_fates_by_name(const changing_group *group)
{
    g_autoptr(GHashTable) ending = g_hash_table_new(g_str_hash, g_str_equal);
    for (const char **name = group->shown->machines.ending; *name != NULL; name++)
        g_hash_table_add(ending, (char *)*name);
    array_each(listed_machine, each, group->members) {
        bool is_named = g_hash_table_contains(ending, each->name) ||
                        g_hash_table_contains(ending, each->provider_id);
        each->fate = is_named ? FATE_GOES : FATE_STAYS;
    }
}

/* The names that a plan gives for another provider's pool are a guess. */
static void set_fates(const group_scope *group)
{
    const planned_group *shown = &group->record->shown;
    bool takes_all = removals_of(shown) >= shown->machines.before;
    bool has_names = *shown->machines.ending != NULL && (group->pool == NULL || group->can != NULL);
    if (removals_of(shown) == 0)
        return;
    if (has_names && !takes_all) {
        set_fates_by_name(group->listed);
        group->listed->scale_down = group->record->scale_down;
        return;
    }
    array_each(listed_machine, each, group->listed->members)
        each->fate = takes_all ? FATE_GOES : FATE_MAY_GO;
}

static changing_group *list_group(const lister *self, group_record *record, const json_t *cluster)
{
    changing_group *listed = arena_array(self->memory, changing_group, 1);
    group_scope group = {.record = record, .cluster = cluster, .listed = listed};
    read_spec(self, &group);
    const machine_spec *spec = &group.template.spec;
    *listed = (changing_group){.shown = &record->shown,
                               .members = arena_list(self->memory),
                               .is_drained_by_cloud = is_drained_by_cloud(self, &group),
                               .taints = spec->taints};
    if (!listed->is_drained_by_cloud)
        listed->drain_timeout = SECONDS(MAX(int_or(spec->drain_timeout, 0), 0));
    if (group.pool != NULL)
        listed->failure_domains = group.pool->failure_domains;
    else if (spec->failure_domain != NULL)
        listed->failure_domains = arena_tree(self->memory, json_pack("[s]", spec->failure_domain));
    add_members(self, &group);
    set_fates(&group);
    return listed;
}

/* Clusters */

static changing_cluster *cluster_of(const lister *self, const group_record *group)
{
    g_autofree char *title =
        object_title(&cluster_kind, group->shown.key.namespace, group->cluster);
    return g_hash_table_lookup(self->clusters, title);
}

/* When the control plane goes too, no Node is drained and no Pod has anywhere to go. */
static void add_cluster(const lister *self, const group_record *group)
{
    if (removals_of(&group->shown) == 0 || group->loses_control_plane || group->cluster == NULL ||
        cluster_of(self, group) != NULL)
        return;
    object_key key =
        object_key_of(self->memory, &cluster_kind, group->shown.key.namespace, group->cluster);
    changing_cluster *cluster = arena_array(self->memory, changing_cluster, 1);
    *cluster = (changing_cluster){
        .key = key,
        .workload_uid =
            annotation_of(stored(self, key.kind, key.namespace, key.name), ANNOTATION_WORKLOAD_UID),
        .groups = arena_list(self->memory)};
    g_hash_table_insert(self->clusters, (char *)key.title, cluster);
    g_ptr_array_add(self->planner->plan->clusters, cluster);
}

static bool is_autoscaled(const lister *self, const group_record *group)
{
    object_key key = group->shown.key;
    return !group->shown.is_deleted &&
           (group->is_sized_externally ||
            annotation_of(stored(self, key.kind, key.namespace, key.name),
                          ANNOTATION_AUTOSCALER_MAX) != NULL);
}

static void add_group(const lister *self, group_record *group)
{
    changing_cluster *cluster = group->cluster != NULL ? cluster_of(self, group) : NULL;
    if (cluster == NULL || group->loses_control_plane)
        return;
    if (cluster->autoscaled == NULL && is_autoscaled(self, group))
        cluster->autoscaled = &group->shown.key;
    const json_t *tree = stored(self, &cluster_kind, cluster->key.namespace, cluster->key.name);
    if (group->is_shown && removals_of(&group->shown) + group->shown.machines.counts.create > 0)
        g_ptr_array_add(cluster->groups, list_group(self, group, tree));
}

void list_changing_clusters(const planner *shared)
{
    GDestroyNotify free_array = (GDestroyNotify)g_ptr_array_unref;
    g_autoptr(GHashTable) clusters = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) machines = g_hash_table_new_full(NULL, NULL, NULL, free_array);
    g_autoptr(GHashTable) rules = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_array);
    const lister self = {.planner = shared,
                         .memory = shared->memory,
                         .clusters = clusters,
                         .machines = machines,
                         .rules = rules};
    shared->plan->clusters = arena_list(shared->memory);
    each_record(group, shared) {
        if (group->is_shown)
            add_cluster(&self, group);
    }
    if (g_hash_table_size(clusters) == 0)
        return;
    index_objects(&self);
    each_record(group, shared)
        add_group(&self, group);
}
