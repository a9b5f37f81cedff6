/* A Machine's Node: giving it the labels, annotations and taints that it is due. */
#include <string.h>

#include "api/names.h"
#include "controllers/machine.h"

static bool is_in_domain(const char *key, const char *domain)
{
    g_autofree char *prefix = g_strndup(key, strcspn(key, "/"));
    size_t length = strlen(prefix), tail = strlen(domain);
    return g_str_has_suffix(prefix, domain) && (length == tail || prefix[length - tail - 1] == '.');
}

static bool annotation_reaches_node(const char *key)
{
    return is_in_domain(key, "node.cluster.x-k8s.io");
}

static bool label_reaches_node(const char *key)
{
    return g_str_has_prefix(key, "node-role.kubernetes.io/") || annotation_reaches_node(key) ||
           is_in_domain(key, "node-restriction.kubernetes.io");
}

static char **recorded_keys(const kube_node *node, const char *record)
{
    const char *keys = meta_annotation(&node->meta, record);
    return g_strsplit(keys != NULL ? keys : "", ",", 0);
}

static void record_keys(kube_node *node, const char *record, const json_t *map)
{
    g_autoptr(GString) text = g_string_new(NULL);
    json_auto_t *keys = tree_sorted_keys(map);
    tree_each(key, keys)
        g_string_append_printf(text, "%s%s", text->len > 0 ? "," : "", json_string_value(key));
    meta_set_annotation(&node->meta, record, text->str);
}

/* Only keys that were once copied from the Machine are ever removed. */
static void mirror_map(kube_node *node, const json_t *wanted, const char *record,
                       void (*set)(object_meta *, const char *, const char *))
{
    g_auto(GStrv) before = recorded_keys(node, record);
    for (char **key = before; *key != NULL; key++) {
        if (json_object_get(wanted, *key) == NULL)
            set(&node->meta, *key, NULL);
    }
    tree_each_member(key, value, wanted)
        set(&node->meta, key, json_string_value(value));
    record_keys(node, record, wanted);
}

static json_t *filtered(reconcile_context *ctx, const json_t *map, bool (*keeps)(const char *key))
{
    json_t *kept = arena_tree(ctx_arena(ctx), json_object());
    tree_each_member(key, value, map) {
        if (keeps(key))
            json_object_set(kept, key, value);
    }
    return kept;
}

static void mirror_taints(reconcile_context *ctx, kube_node *node, const json_t *taints)
{
    bool is_first_time = meta_annotation(&node->meta, NODE_ANNOTATION_TAINTS) == NULL;
    json_t *enforced = arena_tree(ctx_arena(ctx), json_object());
    tree_each(entry, taints) {
        bool always = false;
        node_taint taint = node_taint_of(entry, &always);
        if (always)
            json_object_set_new(enforced,
                                arena_printf(ctx_arena(ctx), "%s:%s", taint.key, taint.effect),
                                json_true());
        if (always || is_first_time)
            node_set_taint(node, taint, true);
    }
    g_auto(GStrv) before = recorded_keys(node, NODE_ANNOTATION_TAINTS);
    for (char **name = before; *name != NULL; name++) {
        char *colon = strrchr(*name, ':');
        if (colon != NULL && json_object_get(enforced, *name) == NULL) {
            *colon = '\0';
            node_set_taint(node, (node_taint){*name, NULL, colon + 1}, false);
        }
    }
    record_keys(node, NODE_ANNOTATION_TAINTS, enforced);
}

void claim_node(kube_node *draft, const char *namespace, const char *cluster_name, owner_ref owner)
{
    meta_set_annotation(&draft->meta, LABEL_CLUSTER, cluster_name);
    meta_set_annotation(&draft->meta, NODE_ANNOTATION_NAMESPACE, namespace);
    if (owner.kind != NULL) {
        meta_set_annotation(&draft->meta, NODE_ANNOTATION_OWNER_KIND, owner.kind->name);
        meta_set_annotation(&draft->meta, NODE_ANNOTATION_OWNER_NAME, owner.name);
    }
    node_set_taint(draft, (node_taint){TAINT_UNINITIALIZED, NULL, "NoSchedule"}, false);
}

void mirror_template(reconcile_context *ctx, kube_node *draft, const machine_template *template)
{
    mirror_map(draft, filtered(ctx, template->labels, label_reaches_node), NODE_ANNOTATION_LABELS,
               meta_set_label);
    mirror_map(draft, filtered(ctx, template->annotations, annotation_reaches_node),
               NODE_ANNOTATION_ANNOTATIONS, meta_set_annotation);
    mirror_taints(ctx, draft, template->spec.taints);
}

void machine_follow_node(machine_scope *self)
{
    reconcile_context *ctx = self->ctx;
    machine *m = self->m;
    self->found = machine_find_node(ctx, m);
    const kube_node *node = self->found.node;
    if (node == NULL)
        return;
    m->node_name = node->meta.name;
    m->node_info = node->info;
    if (self->is_pooled && node->kubelet_version != NULL && *node->kubelet_version == 'v')
        m->spec.version = node->kubelet_version;

    json_t *labels = filtered(ctx, meta_labels(&m->meta), label_reaches_node);
    if (self->interruptible)
        json_object_set_new(labels, LABEL_INTERRUPTIBLE, json_string(""));
    kube_node *draft = ctx_edit(ctx, node);
    claim_node(draft, m->meta.namespace, m->spec.cluster_name, meta_controller(&m->meta));
    meta_set_annotation(&draft->meta, NODE_ANNOTATION_MACHINE, m->meta.name);
    mirror_map(draft, labels, NODE_ANNOTATION_LABELS, meta_set_label);
    mirror_map(draft, filtered(ctx, meta_annotations(&m->meta), annotation_reaches_node),
               NODE_ANNOTATION_ANNOTATIONS, meta_set_annotation);
    mirror_taints(ctx, draft, m->spec.taints);
    node_set_taint(draft, (node_taint){TAINT_OUTDATED, NULL, "PreferNoSchedule"},
                   self->is_superseded);
}
