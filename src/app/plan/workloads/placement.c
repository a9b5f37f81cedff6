/* Whether the Pods that must move have somewhere to go. New Nodes are modelled on those of their
 * group. A Pod first tries the successor of its own Node. The rest are packed by first fit, the
 * most restricted and the largest first, which is tighter than the scheduler packs them. */
#include <string.h>

#include "api/scheduling/resources.h"
#include "app/plan/workloads/internal.h"
#include "base/nonempty.h"

/* Pods that the scheduler treats alike. */
typedef struct {
    pod_constraints needs;
    GPtrArray *pods;
    pod_misfit alone; /* Why no Node would take one, even if no other Pod moved. */
} pod_class;

typedef struct {
    inventory *found;
    arena *memory;
    GPtrArray *left;    /* Of node_summary: those that take Pods after the change. */
    GPtrArray *classes; /* Of pod_class. */
    json_t *occupied;   /* By anti-affinity term, the set of the domains that have such a Pod. */
    json_t *scarce;     /* The set of the resources for which Pods compete. */
} placer;

static const char *label_of(const node_summary *node, const char *key)
{
    return json_string_value(json_object_get(node->traits.labels, key));
}

/* New Nodes */

/* A failure domain is a zone's name, or the end of it, as "1" is of "westeurope-1". */
static bool is_in_domain(const char *zone, const char *domain)
{
    size_t start = strlen(zone) - strlen(domain);
    return g_str_has_suffix(zone, domain) && (start == 0 || zone[start - 1] == '-');
}

/* The zone of the group's new Node number `index`, if it cannot be `zone`; or NULL. */
static const char *other_zone(arena *memory, const changing_group *group, const char *zone,
                              guint index)
{
    size_t count = json_array_size(group->failure_domains);
    if (zone == NULL || count == 0)
        return NULL;
    tree_each(domain, group->failure_domains) {
        if (!json_is_string(domain) || is_in_domain(zone, json_string_value(domain)))
            return NULL;
    }
    const char *domain = json_string_value(json_array_get(group->failure_domains, index % count));
    const char *dash = strrchr(zone, '-');
    if (dash == NULL || !g_ascii_isdigit(*domain))
        return domain;
    return arena_printf(memory, "%.*s-%s", (int)(dash - zone), zone, domain);
}

static json_t *labels_like(arena *memory, const node_summary *model, const char *name, guint index)
{
    const char *zone = label_of(model, LABEL_ZONE);
    const char *moved = other_zone(memory, model->group, zone, index);
    json_t *labels = arena_tree(memory, json_object());
    const char *host = nonempty_or(label_of(model, LABEL_HOSTNAME), model->traits.name);
    tree_each_member(key, value, model->traits.labels) {
        if (tree_is(value, "", host) || tree_is(value, "", model->traits.name))
            json_object_set_new(labels, key, json_string(name));
        else if (moved != NULL && tree_is(value, "", zone))
            json_object_set_new(labels, key, json_string(moved));
        else
            json_object_set(labels, key, value);
    }
    return labels;
}

static void resize(json_t *resources, const char *name, int before, int after)
{
    if (before > 0 && after > 0 && before != after)
        json_object_set_new(resources, name,
                            json_real(resource_amount(resources, name) * after / before));
}

static node_summary *add_node_like(const placer *self, const node_summary *model, guint index)
{
    arena *memory = self->memory;
    const changing_group *group = model->group;
    const char *name = arena_printf(memory, "new Node %u", self->left->len);
    node_summary *made = arena_array(memory, node_summary, 1);
    made->traits = (node_traits){.name = name,
                                 .labels = labels_like(memory, model, name, index),
                                 .taints = arena_tree(memory, node_lasting_taints(&model->traits))};
    json_array_extend(made->traits.taints, (json_t *)group->taints);
    made->available = arena_tree(memory, json_copy(model->allocatable));
    machine_size before = group->shown->size_before, after = group->shown->size_after;
    resize(made->available, "cpu", before.cpus, after.cpus);
    resize(made->available, "memory", before.memory_mib, after.memory_mib);
    resources_add(made->available, model->overhead, -1);
    g_ptr_array_add(self->left, made);
    return made;
}

/* Groups */

static int fullest_first(const void *a, const void *b)
{
    const node_summary *const *first = a, *const *second = b;
    return (*second)->pod_count - (*first)->pod_count;
}

static int by_turn(const void *a, const void *b, void *turns)
{
    const void *const *first = a, *const *second = b;
    return GPOINTER_TO_INT(g_hash_table_lookup(turns, *first)) -
           GPOINTER_TO_INT(g_hash_table_lookup(turns, *second));
}

/* Reorders the Nodes so that their zones take turns, as a group keeps its zones even. */
static void alternate_zones(GPtrArray *nodes)
{
    g_autoptr(GHashTable) turns = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) counts = g_hash_table_new(g_str_hash, g_str_equal);
    array_each(node_summary, node, nodes) {
        const char *zone = nonempty_or(label_of(node, LABEL_ZONE), "");
        int turn = GPOINTER_TO_INT(g_hash_table_lookup(counts, zone));
        g_hash_table_insert(counts, (char *)zone, GINT_TO_POINTER(turn + 1));
        g_hash_table_insert(turns, node, GINT_TO_POINTER(turn));
    }
    g_ptr_array_sort_with_data(nodes, by_turn, turns);
}

/* Where the cloud chooses, it is taken to remove the fullest Nodes of each zone. A machine that is
 * still starting counts as a new one. */
static void change_group(const placer *self, const changing_group *group, GPtrArray *nodes)
{
    const rollout_projection *machines = &group->shown->machines;
    int to_choose = machines->counts.replace + machines->counts.remove, coming = machines->after;
    if (nodes == NULL) {
        if (coming > 0)
            self->found->newcomers = &group->shown->key;
        return;
    }
    g_ptr_array_sort(nodes, fullest_first);
    alternate_zones(nodes);
    array_each(node_summary, node, nodes) {
        machine_fate fate = node->member->fate;
        node->is_removed = fate == FATE_GOES || (fate == FATE_MAY_GO && to_choose-- > 0);
        coming -= !node->is_removed && node->is_ready;
    }
    guint made = 0;
    array_each(node_summary, node, nodes) {
        if (node->is_removed && (int)made < coming)
            node->successor = add_node_like(self, node, made++);
    }
    for (; (int)made < coming; made++)
        add_node_like(self, nodes->pdata[made % nodes->len], made);
}

static void occupy(const placer *self, const node_summary *node, const json_t *terms)
{
    tree_each_member(term, topology_key, terms) {
        if (json_object_get(self->occupied, term) == NULL)
            json_object_set_new(self->occupied, term, json_object());
        json_object_set_new(json_object_get(self->occupied, term),
                            label_of(node, json_string_value(topology_key)), json_true());
    }
}

static void list_nodes_left(const placer *self)
{
    g_autoptr(GHashTable) by_group = g_hash_table_new(NULL, NULL);
    array_each(node_summary, node, self->found->nodes) {
        if (!g_hash_table_contains(by_group, node->group))
            g_hash_table_insert(by_group, (void *)node->group, arena_list(self->memory));
        g_ptr_array_add(g_hash_table_lookup(by_group, node->group), node);
    }
    array_each(const changing_cluster, cluster, self->found->clusters) {
        if (self->found->newcomers == NULL)
            self->found->newcomers = cluster->autoscaled;
        array_each(const changing_group, group, cluster->groups)
            change_group(self, group, g_hash_table_lookup(by_group, group));
    }
    array_each(node_summary, node, self->found->nodes) {
        if (!node->is_removed)
            occupy(self, node, node->keeps_away);
        if (!node->is_removed && node->is_ready && !node->is_cordoned)
            g_ptr_array_add(self->left, node);
    }
}

/* One Pod and one Node */

static bool is_occupied(const placer *self, const node_summary *node, const json_t *terms)
{
    tree_each_member(term, topology_key, terms) {
        if (json_object_get(json_object_get(self->occupied, term),
                            label_of(node, json_string_value(topology_key))) != NULL)
            return true;
    }
    return false;
}

static pod_misfit misfit_on(const placer *self, const node_summary *node, const json_t *taints,
                            const pod_constraints *needs)
{
    if (!node_suits_volumes(&node->traits, needs))
        return (pod_misfit){MISFIT_VOLUME,
                            .zone = node_affinity_zone(json_array_get(needs->volumes, 0))};
    if (!node_suits_selectors(&node->traits, needs))
        return (pod_misfit){MISFIT_SELECTOR};
    if (!pod_tolerates(needs, taints))
        return (pod_misfit){MISFIT_TAINT};
    if (is_occupied(self, node, needs->anti_affinity))
        return (pod_misfit){MISFIT_ANTI_AFFINITY};
    const char *lacking = resources_lacking(node->available, needs->requests);
    return (pod_misfit){lacking != NULL ? MISFIT_RESOURCE : MISFIT_NONE, .resource = lacking};
}

static void bind(const placer *self, const node_summary *node, const pod_constraints *needs)
{
    resources_add(node->available, needs->requests, -1);
    occupy(self, node, needs->anti_affinity);
}

/* Moves `*index` to the next Node that can take the Pod. If there is none, `nearest` says why not
 * the one that came closest. */
static const node_summary *find_node(const placer *self, const pod_constraints *needs, guint *index,
                                     pod_misfit *nearest)
{
    for (; *index < self->left->len; (*index)++) {
        const node_summary *node = self->left->pdata[*index];
        pod_misfit found = misfit_on(self, node, node->traits.taints, needs);
        if (found.cause == MISFIT_NONE)
            return node;
        if (found.cause > nearest->cause)
            *nearest = found;
    }
    return NULL;
}

/* All Pods */

static bool is_restricted(const pod_constraints *needs)
{
    return needs->volumes != NULL || needs->node_selector != NULL || needs->node_affinity != NULL ||
           needs->anti_affinity != NULL;
}

static int hardest_first(const void *a, const void *b)
{
    static const char *const resources[] = {"cpu", "memory"};
    const pod_constraints *first = &(*(const pod_class *const *)a)->needs;
    const pod_constraints *second = &(*(const pod_class *const *)b)->needs;
    int order = is_restricted(second) - is_restricted(first);
    for (size_t i = 0; order == 0 && i < G_N_ELEMENTS(resources); i++) {
        double more = resource_amount(second->requests, resources[i]) -
                      resource_amount(first->requests, resources[i]);
        order = (more > 0) - (more < 0);
    }
    return order;
}

static void list_classes(const placer *self)
{
    g_autoptr(GHashTable) by_constraints = g_hash_table_new(NULL, NULL);
    array_each(pod_summary, pod, self->found->pods) {
        if (!pod->node->is_removed || !pod_has_controller(pod))
            continue;
        pod_class *class = g_hash_table_lookup(by_constraints, pod->constraints);
        if (class == NULL) {
            class = arena_array(self->memory, pod_class, 1);
            class->pods = arena_list(self->memory);
            record_read(&pod_constraints_record, pod->constraints, &class->needs);
            pod_misfit nearest = {MISFIT_NO_NODE};
            if (find_node(self, &class->needs, &(guint){0}, &nearest) == NULL)
                class->alone = nearest;
            g_hash_table_insert(by_constraints, pod->constraints, class);
            g_ptr_array_add(self->classes, class);
        }
        g_ptr_array_add(class->pods, pod);
    }
    g_ptr_array_sort(self->classes, hardest_first);
}

/* Pods that do not fit their Node's successor stay in the class. Only the template's taints count:
 * a Pod ran in spite of its Node's other taints, which may have been put there by hand. */
static void move_to_successors(const placer *self, pod_class *class)
{
    GPtrArray *others = arena_list(self->memory);
    array_each(pod_summary, pod, class->pods) {
        const node_summary *next = pod->node->successor;
        if (next != NULL &&
            misfit_on(self, next, pod->node->group->taints, &class->needs).cause == MISFIT_NONE)
            bind(self, next, &class->needs);
        else
            g_ptr_array_add(others, pod);
    }
    class->pods = others;
}

/* Nodes only fill up, so none that has refused one of these Pods is tried again. */
static void pack(const placer *self, const pod_class *class)
{
    pod_misfit nearest = class->alone;
    guint index = nearest.cause != MISFIT_NONE ? self->left->len : 0;
    array_each(pod_summary, pod, class->pods) {
        const node_summary *node = find_node(self, &class->needs, &index, &nearest);
        if (node != NULL)
            bind(self, node, &class->needs);
        else
            pod->unplaced = nearest;
        if (node == NULL && class->alone.cause == MISFIT_NONE)
            json_object_set_new(self->scarce, nearest.resource, json_true());
    }
}

static void mark_competitors(const placer *self, const pod_class *class)
{
    bool competes = false;
    tree_each_member(resource, present, self->scarce)
        competes |= resource_amount(class->needs.requests, resource) > 0;
    array_each(pod_summary, pod, class->pods)
        pod->competes = competes && class->alone.cause == MISFIT_NONE;
}

void place_pods(inventory *self)
{
    arena *memory = self->memory;
    const placer placing = {.found = self,
                            .memory = memory,
                            .left = arena_list(memory),
                            .classes = arena_list(memory),
                            .occupied = arena_tree(memory, json_object()),
                            .scarce = arena_tree(memory, json_object())};
    if (self->pods->len == 0)
        return;
    list_nodes_left(&placing);
    list_classes(&placing);
    array_each(pod_class, class, placing.classes)
        move_to_successors(&placing, class);
    array_each(const pod_class, class, placing.classes)
        pack(&placing, class);
    array_each(const pod_class, class, placing.classes)
        mark_competitors(&placing, class);
}
