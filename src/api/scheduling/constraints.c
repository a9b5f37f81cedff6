#include "api/scheduling/constraints.h"

#include "api/scheduling/resources.h"
#include "api/selector.h"
#include "base/nonempty.h"

#define REQUIRED "requiredDuringSchedulingIgnoredDuringExecution"

/* Nodes */

node_traits node_traits_of(arena *memory, const object_meta *node)
{
    return (node_traits){.name = arena_copy(memory, node->name),
                         .labels = arena_tree(memory, json_incref(meta_labels(node))),
                         .taints =
                             arena_tree(memory, json_incref(tree_get(node->tree, "spec.taints")))};
}

static bool is_passing_taint(const char *key)
{
    static const char *const prefixes[] = {"node.kubernetes.io/", "node.cluster.x-k8s.io/",
                                           "node.cloudprovider.kubernetes.io/",
                                           "ToBeDeletedByClusterAutoscaler"};
    bool is_passing = false;
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
        is_passing |= g_str_has_prefix(key, prefixes[i]);
    return is_passing;
}

json_t *node_lasting_taints(const node_traits *node)
{
    json_t *lasting = json_array();
    tree_each(taint, node->taints) {
        if (!is_passing_taint(nonempty_or(tree_string(taint, "key"), "")))
            json_array_append(lasting, taint);
    }
    return lasting;
}

/* Pods */

static const record_field constraint_fields[] = {
    FIELD(pod_constraints, requests, "requests"),
    FIELD(pod_constraints, node_selector, "nodeSelector"),
    FIELD(pod_constraints, node_affinity, "nodeAffinity"),
    FIELD(pod_constraints, tolerations, "tolerations"),
    FIELD(pod_constraints, anti_affinity, "antiAffinity"),
    FIELD(pod_constraints, volumes, "volumes"),
};
const record_type pod_constraints_record = RECORD_TYPE(pod_constraints, constraint_fields);

json_t *pod_anti_affinity(const object_meta *pod)
{
    json_t *terms = NULL;
    tree_each(term, tree_get(pod->tree, "spec.affinity.podAntiAffinity." REQUIRED)) {
        const json_t *selector = tree_get(term, "labelSelector");
        const json_t *namespaces = tree_get(term, "namespaces");
        if (selector == NULL || !selector_matches(selector, meta_labels(pod)) ||
            (json_array_size(namespaces) > 0 && !tree_contains(namespaces, pod->namespace)))
            continue;
        g_autofree char *text = tree_dump_sorted(term);
        g_autofree char *identity = g_strconcat(pod->namespace, "/", text, NULL);
        terms = terms != NULL ? terms : json_object();
        json_object_set(terms, identity, tree_get(term, "topologyKey"));
    }
    return terms;
}

json_t *pod_constraints_of(const object_meta *pod)
{
    const json_t *spec = tree_get(pod->tree, "spec");
    json_auto_t *requests = pod_requests(pod), *anti_affinity = pod_anti_affinity(pod);
    pod_constraints found = {
        .requests = requests,
        .node_selector = tree_get(spec, "nodeSelector"),
        .node_affinity = tree_get(spec, "affinity.nodeAffinity." REQUIRED ".nodeSelectorTerms"),
        .tolerations = tree_get(spec, "tolerations"),
        .anti_affinity = anti_affinity,
    };
    return record_to_tree(&pod_constraints_record, &found);
}

json_t *pod_constraints_with_volumes(const json_t *constraints, json_t *volumes)
{
    json_t *tree = tree_draft(constraints);
    tree_set(tree, "volumes", json_incref(volumes));
    return tree;
}

bool pod_always_restarts(const object_meta *pod)
{
    return g_str_equal(nonempty_or(tree_string(pod->tree, "spec.restartPolicy"), "Always"),
                       "Always");
}

bool pod_has_local_data(const object_meta *pod)
{
    tree_each(volume, tree_get(pod->tree, "spec.volumes")) {
        if (tree_get(volume, "emptyDir") != NULL && !tree_is(volume, "emptyDir.medium", "Memory"))
            return true;
    }
    return false;
}

json_t *pod_claims(const object_meta *pod)
{
    json_t *claims = NULL;
    tree_each(volume, tree_get(pod->tree, "spec.volumes")) {
        json_t *name = tree_get(volume, "persistentVolumeClaim.claimName");
        if (!json_is_string(name))
            continue;
        claims = claims != NULL ? claims : json_array();
        json_array_append(claims, name);
    }
    return claims;
}

/* Volumes */

bool volume_is_in_use(const object_meta *volume)
{
    return !tree_is(volume->tree, "status.phase", "Released") &&
           !tree_is(volume->tree, "status.phase", "Failed");
}

/* An older volume has no affinity, but a label such as "a" or "a__b". */
json_t *volume_node_affinity(const object_meta *volume)
{
    json_t *terms = tree_get(volume->tree, "spec.nodeAffinity.required.nodeSelectorTerms");
    const char *label = meta_label(volume, LABEL_ZONE);
    if (terms != NULL || label == NULL)
        return json_incref(terms);
    g_auto(GStrv) names = g_strsplit(label, "__", -1);
    json_t *zones = json_array();
    for (char **name = names; *name != NULL; name++)
        json_array_append_new(zones, json_string(*name));
    return json_pack("[{s[{ss ss so}]}]", "matchExpressions", "key", LABEL_ZONE, "operator", "In",
                     "values", zones);
}

/* CSI drivers have zone labels of their own. */
const char *node_affinity_zone(const json_t *terms)
{
    tree_each(expression, tree_get(json_array_get(terms, 0), "matchExpressions")) {
        if (g_str_has_suffix(nonempty_or(tree_string(expression, "key"), ""), "/zone") &&
            tree_is(expression, "operator", "In"))
            return json_string_value(json_array_get(tree_get(expression, "values"), 0));
    }
    return NULL;
}

/* Matching */

static bool parse_integer(const char *text, gint64 *number)
{
    return text != NULL && g_ascii_string_to_signed(text, 10, G_MININT64, G_MAXINT64, number, NULL);
}

/* `value` is that of the requirement's label or field, or NULL. */
static bool requirement_allows(const json_t *requirement, const char *value)
{
    bool is_greater = tree_is(requirement, "operator", "Gt");
    if (!is_greater && !tree_is(requirement, "operator", "Lt"))
        return selector_expression_allows(requirement, value);
    gint64 number = 0, bound = 0;
    return parse_integer(value, &number) &&
           parse_integer(json_string_value(json_array_get(tree_get(requirement, "values"), 0)),
                         &bound) &&
           (is_greater ? number > bound : number < bound);
}

/* The only field that a term can name is metadata.name. An empty term matches no Node. */
static bool term_matches(const json_t *term, const node_traits *node)
{
    const json_t *of_labels = tree_get(term, "matchExpressions");
    const json_t *of_fields = tree_get(term, "matchFields");
    tree_each(requirement, of_labels) {
        const json_t *label = json_object_get(node->labels, tree_string(requirement, "key"));
        if (!requirement_allows(requirement, json_string_value(label)))
            return false;
    }
    tree_each(requirement, of_fields) {
        if (!requirement_allows(requirement, node->name))
            return false;
    }
    return json_array_size(of_labels) + json_array_size(of_fields) > 0;
}

static bool affinity_matches(const json_t *terms, const node_traits *node)
{
    tree_each(term, terms) {
        if (term_matches(term, node))
            return true;
    }
    return terms == NULL;
}

bool node_suits_volumes(const node_traits *node, const pod_constraints *pod)
{
    tree_each(terms, pod->volumes) {
        if (!affinity_matches(terms, node))
            return false;
    }
    return true;
}

bool node_suits_selectors(const node_traits *node, const pod_constraints *pod)
{
    tree_each_member(key, value, pod->node_selector) {
        if (!json_equal(value, json_object_get(node->labels, key)))
            return false;
    }
    return affinity_matches(pod->node_affinity, node);
}

/* A toleration with no key, or no effect, is for any. */
static bool tolerates(const json_t *toleration, const json_t *taint)
{
    const char *key = tree_string(toleration, "key"), *effect = tree_string(toleration, "effect");
    return (!is_nonempty(key) || tree_is(taint, "key", key)) &&
           (!is_nonempty(effect) || tree_is(taint, "effect", effect)) &&
           (tree_is(toleration, "operator", "Exists") ||
            g_str_equal(nonempty_or(tree_string(toleration, "value"), ""),
                        nonempty_or(tree_string(taint, "value"), "")));
}

bool pod_tolerates(const pod_constraints *pod, const json_t *taints)
{
    tree_each(taint, taints) {
        bool is_tolerated = tree_is(taint, "effect", "PreferNoSchedule");
        tree_each(toleration, pod->tolerations)
            is_tolerated = is_tolerated || tolerates(toleration, taint);
        if (!is_tolerated)
            return false;
    }
    return true;
}
