#include "app/status.h"

#include <string.h>

#include "api/core/bootstrap_state.h"
#include "api/core/cluster.h"
#include "api/names.h"
#include "api/provider_table.h"
#include "api/references.h"
#include "api/status_notes.h"
#include "base/nonempty.h"

typedef struct {
    arena *memory;
    connection *source;
    status_options options;
    GPtrArray *branches;
    GHashTable *index;    /* By UID, and Clusters also by "namespace/name". */
    GPtrArray *kinds;     /* Of the pools' infrastructure and bootstrap configs. */
    GHashTable *clusters; /* Each live_cluster, by "namespace/name". */
    GPtrArray *unread;
} survey;

/* Reading the objects */

static branch *add_branch(survey *self, const object_meta *meta, const char *cluster)
{
    branch *added = arena_array(self->memory, branch, 1);
    bool is_root = meta->kind == &cluster_kind;
    *added = (branch){
        .kind = meta->kind,
        .namespace = arena_copy(self->memory, meta->namespace),
        .name = arena_copy(self->memory, meta->name),
        .label = arena_text(self->memory,
                            object_title(meta->kind, is_root ? meta->namespace : NULL, meta->name)),
        .figures = "",
        .why = trouble_of(self->memory, meta),
        .parent_uid = arena_copy(self->memory, meta_controller(meta).uid),
        .cluster_key =
            arena_printf(self->memory, "%s/%s", meta->namespace, cluster != NULL ? cluster : ""),
        .created = meta->created,
        .children = arena_list(self->memory),
    };
    added->is_ready = added->why.reason == NULL;
    g_ptr_array_add(self->branches, added);
    g_hash_table_insert(self->index, arena_copy(self->memory, meta->uid), added);
    if (is_root)
        g_hash_table_insert(self->index, (char *)added->cluster_key, added);
    return added;
}

static void add_node(const survey *self, branch *owner, const char *provider_id)
{
    if (!self->options.checks_nodes || provider_id == NULL)
        return;
    live_node *added = arena_array(self->memory, live_node, 1);
    added->provider_id = arena_copy(self->memory, provider_id);
    owner->nodes = owner->nodes != NULL ? owner->nodes : arena_list(self->memory);
    g_ptr_array_add(owner->nodes, added);
}

/* For a trouble that no condition reports. `message` may be NULL. */
static void add_trouble(branch *shown, const char *message)
{
    if (shown->why.reason == NULL)
        shown->why.message = message;
    shown->is_ready &= message == NULL;
}

/* Why a group is not ready although its conditions report no fault, or NULL. An old MachineSet
 * counts as ready while its machines are available. */
static const char *unreported_trouble(const group_view *group)
{
    if (!group->is_observed)
        return "no controller has seen its last change yet";
    if (group->meta->kind == &machine_set_kind && group->available == group->desired)
        return NULL;
    if (group_has_arrived(group))
        return NULL;
    return group->is_held ? "old machines stay until they are deleted" : "machines are changing";
}

static void note_group(survey *self, arena *scratch, json_t *tree)
{
    group_view group = group_view_of(scratch, tree);
    if (group.meta->kind == &machine_set_kind && group.total == 0 && group.desired == 0 &&
        meta_controller(group.meta).kind != NULL)
        return;
    branch *added = add_branch(self, group.meta, group.cluster);
    add_trouble(added, unreported_trouble(&group));
    added->facts =
        arena_tree(self->memory, json_pack("{s{si si si si si} ss*}", "machines", "desired",
                                           group.desired, "total", group.total, "ready",
                                           group.ready, "available", group.available, "upToDate",
                                           group.up_to_date, "version", group.template->version));
    added->ready = group.ready;
    added->figures = arena_printf(self->memory, "/%d ready", group.desired);
    if (group.up_to_date < group.total)
        added->figures = arena_printf(self->memory, "%s, %d old", added->figures,
                                      group.total - group.up_to_date);
    if (group.template->version != NULL)
        added->figures =
            arena_printf(self->memory, "%s, %s", added->figures, group.template->version);

    tree_each(id, tree_get(tree, "spec.providerIDList"))
        add_node(self, added, json_string_value(id));

    provider_references found = references_of(tree);
    for (size_t i = 0; group.meta->kind == &machine_pool_kind && i < G_N_ELEMENTS(found.items);
         i++) {
        const api_kind *kind = found.items[i].kind;
        if (kind != NULL && !g_ptr_array_find(self->kinds, kind, NULL))
            g_ptr_array_add(self->kinds, (void *)kind);
    }
}

/* A pool's config is shown for its token, or its trouble. A Machine repeats its own config's. */
static void note_bootstrap_config(survey *self, arena *scratch, const object_meta *config)
{
    instant expires = bootstrap_state_read(scratch, config).expires;
    if (meta_controller(config).kind != &machine_pool_kind ||
        (expires == 0 && trouble_of(scratch, config).reason == NULL))
        return;
    branch *added = add_branch(self, config, meta_label(config, LABEL_CLUSTER));
    if (expires == 0)
        return;
    bool has_ended = expires <= state_now(self->source->file);
    added->figures = arena_printf(self->memory, "token %s %s", has_ended ? "ended" : "ends",
                                  instant_format(expires).text);
    added->facts =
        arena_tree(self->memory, json_pack("{ss}", "tokenExpires", instant_format(expires).text));
    add_trouble(added, has_ended ? "no new instance can join until drover renews it" : NULL);
}

static void note_provider(survey *self, arena *scratch, const object_meta *meta)
{
    status_notes said = status_notes_read(scratch, meta);
    if (!g_ptr_array_find(self->kinds, meta->kind, NULL) &&
        trouble_of(scratch, meta).reason == NULL && said.image == NULL)
        return;
    const char *cluster =
        nonempty_or(meta_label(meta, LABEL_CLUSTER), meta_owner(meta, &cluster_kind).name);
    branch *added = add_branch(self, meta, cluster);
    bool has_several = said.image != NULL && strchr(said.image, ',') != NULL;
    added->figures =
        has_several ? "mixed images" : arena_copy(self->memory, nonempty_or(said.image, ""));
    added->facts =
        arena_tree(self->memory, json_pack("{ss* sO*}", "image", said.image, "notes", said.notes));
    GString *notes = g_string_new(has_several ? said.image : NULL);
    tree_each(note, said.notes) {
        if (json_is_string(note))
            g_string_append_printf(notes, "%s%s", notes->len > 0 ? "; " : "",
                                   json_string_value(note));
    }
    added->notes = arena_text(self->memory, g_string_free(notes, false));
}

static void note_object(void *data, json_t *tree)
{
    survey *self = data;
    const api_kind *kind = kind_of_object(tree);
    g_autoptr(arena) scratch = arena_new();
    const object_meta *meta = object_decode(scratch, kind, tree);
    if (kind == &cluster_kind) {
        const char *phase = ((const capi_cluster *)meta)->phase;
        branch *added = add_branch(self, meta, meta->name);
        added->figures = arena_copy(self->memory, phase != NULL ? phase : "");
        added->facts = arena_tree(self->memory, json_pack("{ss*}", "phase", phase));
    } else if (kind == &machine_kind) {
        const machine *m = (const machine *)meta;
        branch *added = add_branch(self, meta, m->spec.cluster_name);
        added->is_ready &= condition_get_status(meta, "Ready") == CONDITION_TRUE;
        if (added->is_ready)
            add_node(self, added, m->spec.provider_id);
        added->figures = arena_copy(self->memory, m->phase != NULL ? m->phase : "Pending");
        if (self->options.lists_facts)
            added->facts =
                arena_tree(self->memory, json_pack("{ss ss* ss*}", "phase", added->figures, "node",
                                                   m->node_name, "instance", m->spec.provider_id));
    } else if (kind == &machine_deployment_kind || kind == &machine_set_kind ||
               kind == &machine_pool_kind) {
        note_group(self, scratch, tree);
    } else if (g_str_equal(kind->group, BOOTSTRAP_GROUP)) {
        note_bootstrap_config(self, scratch, meta);
    } else {
        note_provider(self, scratch, meta);
    }
}

/* A server need not have every kind. */
static bool visit_kind(survey *self, const api_kind *kind, GError **error)
{
    g_autoptr(GError) problem = NULL;
    return connection_each(self->source, kind, NULL, note_object, self, &problem) ||
           error_is(problem, ERROR_NO_SUCH_KIND) ||
           fail(error, ERROR_FAILED, "%s", problem->message);
}

static bool gather(survey *self, GError **error)
{
    bool is_read = visit_kind(self, &cluster_kind, error) &&
                   visit_kind(self, &machine_deployment_kind, error) &&
                   visit_kind(self, &machine_set_kind, error) &&
                   visit_kind(self, &machine_pool_kind, error) &&
                   visit_kind(self, &health_check_kind, error);
    for (guint i = 0; i < self->kinds->len && is_read; i++)
        is_read = visit_kind(self, self->kinds->pdata[i], error);

    /* Templates report the instances that carry drover's tags and belong to no object. */
    for (const kind_rules *const *rules = rules_list(); *rules != NULL && is_read; rules++) {
        if (g_str_has_suffix((*rules)->kind->name, "Template") &&
            controller_for((*rules)->kind) != NULL)
            is_read = visit_kind(self, (*rules)->kind, error);
    }
    return is_read && visit_kind(self, &machine_kind, error);
}

/* Branches were gathered parents first. Taking only earlier ones as parents rules out cycles. */
static branch *parent_of(const survey *self, GHashTable *earlier, const branch *child)
{
    branch *parent = child->parent_uid ? g_hash_table_lookup(self->index, child->parent_uid) : NULL;
    if (parent == NULL)
        parent = g_hash_table_lookup(self->index, child->cluster_key);
    return g_hash_table_contains(earlier, parent) ? parent : NULL;
}

/* Links the branches, and returns those that were asked for. */
static GPtrArray *grow_trees(const survey *self)
{
    GPtrArray *roots = arena_list(self->memory);
    g_autoptr(GHashTable) earlier = g_hash_table_new(NULL, NULL);
    array_each(branch, each, self->branches) {
        branch *parent = parent_of(self, earlier, each);
        if (parent != NULL)
            g_ptr_array_add(parent->children, each);
        if (self->options.name != NULL
                ? g_str_equal(each->name, self->options.name) &&
                      (parent == NULL || !g_str_equal(parent->name, self->options.name))
                : parent == NULL)
            g_ptr_array_add(roots, each);
        else
            each->parent = parent;
        g_hash_table_add(earlier, each);
    }
    return roots;
}

/* Checking the Nodes */

static void ask_for_nodes(const survey *self, const GPtrArray *branches)
{
    array_each(const branch, each, branches) {
        live_cluster *cluster = g_hash_table_lookup(self->clusters, each->cluster_key);
        if (cluster == NULL && g_hash_table_contains(self->index, each->cluster_key)) {
            cluster = arena_array(self->memory, live_cluster, 1);
            cluster->nodes = arena_list(self->memory);
            g_hash_table_insert(self->clusters, (char *)each->cluster_key, cluster);
        }
        if (cluster != NULL && each->nodes != NULL)
            g_ptr_array_extend(cluster->nodes, each->nodes, NULL, NULL);
        ask_for_nodes(self, each->children);
    }
}

/* Machines that were last seen ready, and have no Ready Node now. */
typedef struct {
    int count;
    const live_node *first;
} losses;

static losses losses_of(const branch *shown, losses below)
{
    if (shown->nodes == NULL)
        return below;
    losses own = {.count = shown->kind == &machine_kind ? 1 : shown->ready};
    array_each(const live_node, each, shown->nodes) {
        own.count -= each->is_ready;
        own.first = own.first == NULL && !each->is_ready ? each : own.first;
    }
    if (below.count >= own.count)
        return below;
    return own.first != NULL ? own : (losses){0};
}

static void note_losses(const survey *self, branch *shown, losses lost)
{
    const live_node *node = lost.first;
    const char *message = node->name != NULL
                              ? arena_printf(self->memory, "Node %s is not Ready", node->name)
                              : arena_printf(self->memory, "%s has no Node", node->provider_id);
    if (lost.count > 1)
        message = arena_printf(self->memory, "%s, and %d more", message, lost.count - 1);
    if (shown->why.reason == NULL)
        shown->why =
            (object_trouble){node->name != NULL ? "NodeNotReady" : "NodeNotFound", message};
    shown->is_ready = false;
    shown->ready = MAX(shown->ready - lost.count, 0);
    json_t *counts = tree_get(shown->facts, "machines");
    if (counts == NULL)
        return;
    tree_set(counts, "ready", json_integer(shown->ready));
    tree_set(counts, "available",
             json_integer(MIN(tree_int(counts, "available", 0), shown->ready)));
}

static losses check_nodes(const survey *self, const GPtrArray *branches)
{
    losses all = {0};
    array_each(branch, each, branches) {
        live_cluster *cluster = g_hash_table_lookup(self->clusters, each->cluster_key);
        each->is_unchecked = cluster == NULL || !cluster->is_read;
        if (cluster != NULL && cluster->problem != NULL)
            g_ptr_array_add(self->unread,
                            (char *)arena_printf(self->memory, "Cluster %s: %s", each->cluster_key,
                                                 g_steal_pointer(&cluster->problem)));
        losses lost = check_nodes(self, each->children);
        if (each->is_unchecked || each->kind == &cluster_kind)
            continue;
        lost = losses_of(each, lost);
        if (lost.first != NULL)
            note_losses(self, each, lost);
        all = (losses){all.count + lost.count, all.first != NULL ? all.first : lost.first};
    }
    return all;
}

bool status_read(arena *memory, connection *source, status_options options, fleet_status *status,
                 GError **error)
{
    g_autoptr(GHashTable) index = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) clusters = g_hash_table_new(g_str_hash, g_str_equal);
    survey self = {.memory = memory,
                   .source = source,
                   .options = options,
                   .branches = arena_list(memory),
                   .index = index,
                   .kinds = arena_list(memory),
                   .clusters = clusters,
                   .unread = arena_list(memory)};
    if (!gather(&self, error))
        return false;
    GPtrArray *roots = grow_trees(&self);
    if (roots->len == 0 && options.name != NULL)
        return fail(error, ERROR_NOT_FOUND, "there is no Cluster, group or Machine named '%s'",
                    options.name);
    if (options.checks_nodes) {
        ask_for_nodes(&self, roots);
        live_nodes_read(memory, source, options.workload_kubeconfig, clusters);
        check_nodes(&self, roots);
    }
    *status = (fleet_status){.roots = roots, .unread = self.unread};
    return true;
}
