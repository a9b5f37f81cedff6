/* Reads a workload cluster, and keeps a few numbers of each Node and of each Pod that has to go.
 * Kinds that no such Pod needs are not read. */
#include "api/kubernetes/apps.h"
#include "api/kubernetes/node.h"
#include "api/names.h"
#include "api/scheduling/resources.h"
#include "app/plan/workloads/internal.h"

typedef struct {
    inventory *found;
    arena *memory;
    GHashTable *members;     /* Of node_summary, with only their groups set, by provider ID. */
    GHashTable *nodes;       /* Of node_summary, by name. */
    GHashTable *budgets;     /* Arrays of disruption_budget, by budget_key. */
    GHashTable *workloads;   /* Of workload_summary, by title. */
    GHashTable *kinds;       /* The set of the workloads' kinds. */
    GHashTable *constraints; /* A set of trees. */
    json_t *namespaces;      /* Their labels, by name. */
    json_t *claims;          /* By "NAMESPACE/NAME", the node affinity of the volume, or null. */
    const char *uid;         /* Of kube-system. */
    int going, recognized;   /* Nodes. */
} reader;

static GHashTable *new_table(arena *memory, GHashFunc hash, GEqualFunc equal)
{
    return arena_own(memory, g_hash_table_new(hash, equal), (GDestroyNotify)g_hash_table_unref);
}

/* Namespaces and Nodes */

static void read_namespace(void *data, const void *record)
{
    reader *self = data;
    const object_meta *namespace = record;
    json_object_set(self->namespaces, namespace->name, meta_labels(namespace));
    if (g_str_equal(namespace->name, "kube-system"))
        self->uid = arena_copy(self->memory, namespace->uid);
}

static void expect_members(const reader *self, const changing_cluster *cluster)
{
    array_each(const changing_group, group, cluster->groups) {
        array_each(const listed_machine, member, group->members) {
            node_summary *expected = arena_array(self->memory, node_summary, 1);
            *expected = (node_summary){.cluster = cluster, .group = group, .member = member};
            g_hash_table_insert(self->members, (char *)member->provider_id, expected);
        }
    }
}

/* Its Pods can decide whether a scale-down takes it. */
static bool is_candidate(const node_summary *node)
{
    return node_may_go(node) || (node->group != NULL && node->group->scale_down != NULL);
}

static void read_node(void *data, const void *record)
{
    reader *self = data;
    const kube_node *node = record;
    node_summary *kept = arena_array(self->memory, node_summary, 1);
    const node_summary *expected =
        node->provider_id != NULL ? g_hash_table_lookup(self->members, node->provider_id) : NULL;
    if (expected != NULL)
        *kept = *expected;
    kept->traits = node_traits_of(self->memory, &node->meta);
    kept->is_ready = condition_get_status(&node->meta, "Ready") == CONDITION_TRUE;
    kept->is_cordoned = node->unschedulable;
    kept->allocatable = arena_tree(self->memory, node_allocatable(&node->meta));
    kept->available = arena_tree(self->memory, json_copy(kept->allocatable));
    if (kept->allocatable != NULL && expected != NULL)
        kept->overhead = arena_tree(self->memory, json_object());
    self->recognized += expected != NULL;
    self->going += is_candidate(kept);
    g_ptr_array_add(self->found->nodes, kept);
    g_hash_table_insert(self->nodes, (char *)kept->traits.name, kept);
}

/* A Cluster whose manager is not drover has recorded nothing, so its Nodes must vouch for it. */
static bool check_identity(const reader *self, GError **error)
{
    array_each(const changing_cluster, cluster, self->found->clusters) {
        if (cluster->workload_uid != NULL && g_strcmp0(cluster->workload_uid, self->uid) != 0)
            return fail(error, ERROR_CONFLICT, "the kubeconfig leads to another cluster");
        if (cluster->workload_uid == NULL && self->recognized == 0 &&
            g_hash_table_size(self->members) > 0)
            return fail(error, ERROR_CONFLICT, "no Node there is of one of its machines");
    }
    return true;
}

/* Budgets. Each is filed under one label that it requires, so that a Pod is matched with few. */

/* For g_free. Without a label, it is the key of the budgets that require none. */
static char *budget_key(const char *namespace, const char *label, const json_t *value)
{
    return g_strconcat(namespace, "/", label, "=", json_string_value(value), NULL);
}

static guint count_filed(const reader *self, const char *key)
{
    const GPtrArray *filed = g_hash_table_lookup(self->budgets, key);
    return filed != NULL ? filed->len : 0;
}

static void read_budget(void *data, const void *record)
{
    static const char *const identity[] = {"namespace", "name", NULL};
    reader *self = data;
    json_t *tree = arena_tree(self->memory, tree_draft(((const object_meta *)record)->tree));
    tree_keep_only(tree_unshare(tree, "metadata"), identity);
    disruption_budget *budget = object_decode(self->memory, &disruption_budget_kind, tree);

    char *rarest = NULL;
    tree_each_member(label, value, tree_get(budget->selector, "matchLabels")) {
        char *key = arena_text(self->memory, budget_key(budget->meta.namespace, label, value));
        if (rarest == NULL || count_filed(self, key) < count_filed(self, rarest))
            rarest = key;
    }
    if (rarest == NULL)
        rarest = arena_text(self->memory, budget_key(budget->meta.namespace, NULL, NULL));
    if (!g_hash_table_contains(self->budgets, rarest))
        g_hash_table_insert(self->budgets, rarest, arena_list(self->memory));
    g_ptr_array_add(g_hash_table_lookup(self->budgets, rarest), budget);
}

static void add_filed(const reader *self, GPtrArray *budgets, char *key)
{
    GPtrArray *filed = g_hash_table_lookup(self->budgets, key);
    if (filed != NULL)
        g_ptr_array_extend(budgets, filed, NULL, NULL);
    g_free(key);
}

/* Its workload has not been read yet, so it is judged both with a surge and without. */
static void forecast(const reader *self, const kube_pod *pod, pod_summary *kept)
{
    g_autoptr(GPtrArray) near = g_ptr_array_new();
    add_filed(self, near, budget_key(pod->meta.namespace, NULL, NULL));
    tree_each_member(label, value, meta_labels(&pod->meta))
        add_filed(self, near, budget_key(pod->meta.namespace, label, value));
    const void *const *budgets = (const void *const *)near->pdata;
    kept->eviction = forecast_eviction(pod, budgets, near->len, false);
    if (kept->eviction.verdict != EVICTION_ALLOWED)
        kept->after_surge = forecast_eviction(pod, budgets, near->len, true).verdict;
}

/* Pods */

static workload_summary *workload_for(const reader *self, const kube_pod *pod)
{
    g_autoptr(arena) scratch = arena_new();
    owner_ref owner = workload_of_pod(scratch, pod);
    if (owner.kind == NULL || owner.name == NULL)
        owner = (owner_ref){&pod_kind, pod->meta.name};
    g_autofree char *title = object_title(owner.kind, pod->meta.namespace, owner.name);
    workload_summary *known = g_hash_table_lookup(self->workloads, title);
    if (known != NULL)
        return known;
    known = arena_array(self->memory, workload_summary, 1);
    known->key = object_key_of(self->memory, owner.kind, pod->meta.namespace, owner.name);
    g_hash_table_insert(self->workloads, (char *)known->key.title, known);
    g_hash_table_add(self->kinds, (void *)owner.kind);
    return known;
}

/* Takes over `tree`, and returns the one copy that is kept of it. */
static json_t *share(const reader *self, json_t *tree)
{
    json_t *known = g_hash_table_lookup(self->constraints, tree);
    if (known != NULL) {
        json_decref(tree);
        return known;
    }
    g_hash_table_add(self->constraints, arena_tree(self->memory, tree));
    return tree;
}

static char *claim_key(const char *namespace, const char *name)
{
    return g_strconcat(namespace, "/", name, NULL);
}

static void keep_pod(const reader *self, const kube_pod *pod, node_summary *node)
{
    const json_t *namespace_labels = json_object_get(self->namespaces, pod->meta.namespace);
    pod_summary *kept = arena_array(self->memory, pod_summary, 1);
    *kept = (pod_summary){
        .name = arena_copy(self->memory, pod->meta.name),
        .node = node,
        .workload = workload_for(self, pod),
        .constraints = share(self, pod_constraints_of(&pod->meta)),
        .claims = arena_tree(self->memory, pod_claims(&pod->meta)),
        .behavior = DRAIN_EVICT,
        .is_ready = pod_is_ready(pod),
        .is_released = meta_annotation(&pod->meta, ANNOTATION_RELEASED) != NULL,
        .always_restarts = pod_always_restarts(&pod->meta),
        .has_local_data = pod_has_local_data(&pod->meta),
    };
    if (node->member->skips_drain)
        kept->behavior = DRAIN_SKIP;
    else if (!node->group->is_drained_by_cloud)
        kept->behavior =
            drain_of_pod(pod, false, node->member->drain_rules, namespace_labels).behavior;
    if (kept->behavior == DRAIN_EVICT)
        forecast(self, pod, kept);
    tree_each(claim, kept->claims) {
        g_autofree char *key = claim_key(pod->meta.namespace, json_string_value(claim));
        json_object_set_new(self->claims, key, json_null());
    }
    node->pod_count++;
    g_ptr_array_add(self->found->pods, kept);
}

static void charge(const reader *self, node_summary *node, const kube_pod *pod, bool is_per_node)
{
    json_auto_t *requests = node->available != NULL ? pod_requests(&pod->meta) : NULL;
    resources_add(node->available, requests, -1);
    if (is_per_node)
        resources_add(node->overhead, requests, 1);
    json_auto_t *terms = pod_anti_affinity(&pod->meta);
    if (terms != NULL && node->keeps_away == NULL)
        node->keeps_away = arena_tree(self->memory, json_object());
    json_object_update(node->keeps_away, terms);
}

static void read_pod(void *data, const void *record)
{
    const reader *self = data;
    const kube_pod *pod = record;
    node_summary *node =
        pod->node_name != NULL ? g_hash_table_lookup(self->nodes, pod->node_name) : NULL;
    if (node == NULL || pod_is_finished(pod) || pod->meta.deleting)
        return;
    bool is_per_node = pod_daemon_set(pod) != NULL || pod_is_mirror(pod);
    charge(self, node, pod, is_per_node);
    if (is_candidate(node) && !is_per_node)
        keep_pod(self, pod, node);
}

/* What the Pods refer to */

static void read_workload(void *data, const void *record)
{
    const reader *self = data;
    const kube_workload *resource = record;
    const object_meta *meta = &resource->meta;
    g_autofree char *title = object_title(meta->kind, meta->namespace, meta->name);
    workload_summary *known = g_hash_table_lookup(self->workloads, title);
    if (known == NULL)
        return;
    known->replicas = workload_replicas(resource);
    known->surges = workload_surges(resource);
}

static void read_volume(void *data, const void *record)
{
    const reader *self = data;
    const persistent_volume *volume = record;
    if (volume->claim_namespace == NULL || !volume_is_in_use(&volume->meta))
        return;
    g_autofree char *key = claim_key(volume->claim_namespace, volume->claim_name);
    if (json_object_get(self->claims, key) != NULL)
        json_object_set_new(self->claims, key, volume_node_affinity(&volume->meta));
}

static void add_volumes(const reader *self, pod_summary *pod)
{
    json_auto_t *affinities = json_array();
    tree_each(claim, pod->claims) {
        g_autofree char *key = claim_key(pod->workload->key.namespace, json_string_value(claim));
        json_t *terms = json_object_get(self->claims, key);
        if (json_is_array(terms))
            json_array_append(affinities, terms);
    }
    if (json_array_size(affinities) > 0)
        pod->constraints = share(self, pod_constraints_with_volumes(pod->constraints, affinities));
}

/* One of these that cannot be read is no reason to leave out the others. */
static bool read_references(reader *self, loop *events, store *cluster, GError **error)
{
    const api_kind *const kinds[] = {&apps_deployment_kind, &stateful_set_kind, &replica_set_kind};
    bool is_whole = true;
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        if (g_hash_table_contains(self->kinds, kinds[i]))
            is_whole &= snapshot_each(events, cluster, kinds[i], read_workload, self,
                                      is_whole ? error : NULL);
    }
    if (json_object_size(self->claims) > 0)
        is_whole &= snapshot_each(events, cluster, &persistent_volume_kind, read_volume, self,
                                  is_whole ? error : NULL);
    array_each(pod_summary, pod, self->found->pods) {
        if (pod->claims != NULL)
            add_volumes(self, pod);
    }
    return is_whole;
}

bool inventory_read(inventory *self, loop *events, store *cluster, GError **error)
{
    arena *memory = self->memory;
    reader reading = {
        .found = self,
        .memory = memory,
        .members = new_table(memory, g_str_hash, g_str_equal),
        .nodes = new_table(memory, g_str_hash, g_str_equal),
        .budgets = new_table(memory, g_str_hash, g_str_equal),
        .workloads = new_table(memory, g_str_hash, g_str_equal),
        .kinds = new_table(memory, NULL, NULL),
        .constraints = new_table(memory, (GHashFunc)tree_hash, (GEqualFunc)json_equal),
        .namespaces = arena_tree(memory, json_object()),
        .claims = arena_tree(memory, json_object()),
    };
    self->nodes = arena_list(memory);
    self->pods = arena_list(memory);
    array_each(const changing_cluster, each, self->clusters)
        expect_members(&reading, each);
    bool has_pods =
        snapshot_each(events, cluster, &namespace_kind, read_namespace, &reading, error) &&
        snapshot_each(events, cluster, &node_kind, read_node, &reading, error) &&
        check_identity(&reading, error) &&
        (reading.going == 0 ||
         (snapshot_each(events, cluster, &disruption_budget_kind, read_budget, &reading, error) &&
          snapshot_each(events, cluster, &pod_kind, read_pod, &reading, error)));
    if (has_pods)
        return read_references(&reading, events, cluster, error);
    g_ptr_array_set_size(self->nodes, 0);
    g_ptr_array_set_size(self->pods, 0);
    return false;
}
