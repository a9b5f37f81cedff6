/* The rules of the kinds that keep a number of machines: deployments, sets and pools. */
#include <string.h>

#include "api/core/kinds.h"
#include "api/core/machine_pool.h"
#include "api/core/name_template.h"
#include "api/core/policy.h"
#include "api/core/rules.h"
#include "api/core/shared_rules.h"
#include "api/core/versions.h"
#include "api/links.h"
#include "api/names.h"
#include "api/selector.h"
#include "base/nonempty.h"
#include "base/suggest.h"
#include "base/text.h"
#include "schema/format.h"

#define TEMPLATE_SPEC "spec.template.spec"
#define TEMPLATE_LABELS "spec.template.metadata.labels"
#define ROLLING "spec.rollout.strategy.rollingUpdate"
#define ANNOTATION_PATH(key) "metadata.annotations[" key "]"

/* The parts that most rules look at, found once. Any may be NULL. */
typedef struct {
    const char *name, *cluster;
    json_t *annotations, *spec, *selector, *template, *machine;
} group_parts;

static group_parts parts_of(const review *r)
{
    const json_t *metadata = tree_get(r->object, "metadata");
    json_t *spec = tree_get(r->object, "spec"), *template = tree_get(spec, "template");
    return (group_parts){
        .name = tree_string(metadata, "name"),
        .cluster = tree_string(spec, "clusterName"),
        .annotations = tree_get(metadata, "annotations"),
        .spec = spec,
        .selector = tree_get(spec, "selector"),
        .template = template,
        .machine = tree_get(template, "spec"),
    };
}

static bool read_size(const review *r, const char *key, const char *path, gint64 *size)
{
    if (g_ascii_string_to_signed(annotation_of(r->object, key), 10, 0, G_MAXINT32, size, NULL))
        return true;
    review_reject(r, path, "must be a whole number, 0 or more, while spec.replicas is absent");
    return false;
}

/* An update that leaves the size out keeps it, as something else may be about to set it. */
static void default_replicas(const review *r)
{
    gint64 least = 0, most = 0, replicas = tree_int(r->old, "spec.replicas", 1);
    if (annotation_of(r->object, ANNOTATION_AUTOSCALER_MIN) != NULL &&
        annotation_of(r->object, ANNOTATION_AUTOSCALER_MAX) != NULL) {
        if (!read_size(r, ANNOTATION_AUTOSCALER_MIN, ANNOTATION_PATH(ANNOTATION_AUTOSCALER_MIN),
                       &least) ||
            !read_size(r, ANNOTATION_AUTOSCALER_MAX, ANNOTATION_PATH(ANNOTATION_AUTOSCALER_MAX),
                       &most))
            return;
        if (least > most)
            review_reject(r, ANNOTATION_PATH(ANNOTATION_AUTOSCALER_MIN),
                          "must not be above the maximum size");
        replicas = CLAMP(tree_int(r->old, "spec.replicas", least), least, most);
    }
    tree_set(r->object, "spec.replicas", json_integer(replicas));
}

/* False if there is no template, and so nothing to give defaults to. */
static bool default_group(const review *r, const group_parts *group)
{
    default_cluster_label(r, group->spec);
    if (group->machine == NULL)
        return false;
    if (tree_get(group->spec, "replicas") == NULL)
        default_replicas(r);
    default_machine_spec(group->machine);
    return true;
}

/* Adds the label to the selector and to the template. False if `value` is no valid label value. */
static bool select_and_label(const group_parts *group, const char *key, const char *value)
{
    if (value == NULL || !is_label_value(value))
        return false;
    json_t *text = json_string_nocheck(value);
    json_object_set_nocheck(tree_ensure_object(group->spec, "selector.matchLabels"), key, text);
    json_object_set_new_nocheck(tree_ensure_object(group->template, "metadata.labels"), key, text);
    return true;
}

/* Gives an empty selector the group's own name. False if it stays empty. */
static bool default_selector(const group_parts *group, const char *key)
{
    if (!selector_is_empty(group->selector))
        return true;
    g_autofree char *value = group->name != NULL ? name_as_label(group->name) : NULL;
    return select_and_label(group, key, value);
}

static void default_deployment(const review *r)
{
    group_parts group = parts_of(r);
    if (!default_group(r, &group))
        return;
    review strategy = {tree_ensure_object(group.spec, "rollout.strategy")};
    review_default(&strategy, "type", json_string_nocheck("RollingUpdate"));
    if (tree_is(strategy.object, "type", "RollingUpdate")) {
        review limits = {tree_ensure_object(strategy.object, "rollingUpdate")};
        review_default(&limits, "maxSurge", json_integer(1));
        review_default(&limits, "maxUnavailable", json_integer(0));
    }
    if (default_selector(&group, LABEL_DEPLOYMENT))
        select_and_label(&group, LABEL_CLUSTER, group.cluster);
}

static void default_set(const review *r)
{
    group_parts group = parts_of(r);
    if (default_group(r, &group))
        default_selector(&group, LABEL_SET);
}

static void default_pool(const review *r)
{
    group_parts group = parts_of(r);
    if (default_group(r, &group))
        review_default(r, TEMPLATE_SPEC ".deletion.nodeDeletionTimeoutSeconds", json_integer(10));
}

static void check_group(const review *r, const group_parts *group)
{
    check_cluster_name(r, group->spec);
    check_machine_spec(r, group->machine, TEMPLATE_SPEC);
    check_bootstrap_source(r, group->machine, TEMPLATE_SPEC);
    note_reference(r, tree_get(group->machine, "infrastructureRef"),
                   TEMPLATE_SPEC ".infrastructureRef");
    note_reference(r, tree_get(group->machine, "bootstrap.configRef"),
                   TEMPLATE_SPEC ".bootstrap.configRef");
    if (tree_int(group->spec, "replicas", 0) < 0)
        review_reject(r, "spec.replicas", "must be 0 or more");

    const char *cluster = tree_string(group->machine, "clusterName");
    if (group->cluster != NULL && cluster != NULL && !g_str_equal(group->cluster, cluster))
        review_reject(r, TEMPLATE_SPEC ".clusterName", "must be \"%.63s\", as spec.clusterName is",
                      group->cluster);
}

/* drover writes the label `key` on each Machine. If the selector then missed them, the group would
 * make machines without end. `value` is NULL when it is not known beforehand. */
static void check_selects_own(const review *r, const json_t *selector, const char *key,
                              const char *value)
{
    if (selector_allows(selector, key, value != NULL ? value : "?"))
        return;
    if (value != NULL)
        review_reject(r, "spec.selector", "must allow %s=%s, which its machines will carry", key,
                      value);
    else
        review_reject(r, "spec.selector", "cannot ask for a value of %s, which is made up later",
                      key);
}

/* Returns the template's labels if the selector matches them. */
static const json_t *check_group_selector(const review *r, const group_parts *group,
                                          const char *own_label)
{
    const json_t *selector = group->selector,
                 *labels = tree_get(group->template, "metadata.labels");
    if (group->machine == NULL || !check_selector(r, selector, "spec.selector"))
        return NULL;
    if (selector_is_empty(selector))
        review_reject(r, "spec.selector", "can only be left empty when metadata.name is given");
    if (!selector_matches(selector, labels)) {
        g_autofree char *query = selector_format(selector);
        review_reject(r, TEMPLATE_LABELS, "do not match the selector %.500s", query);
        return NULL;
    }
    g_autofree char *own_value = group->name != NULL ? name_as_label(group->name) : NULL;
    check_selects_own(r, selector, own_label, own_value);
    if (group->cluster != NULL)
        check_selects_own(r, selector, LABEL_CLUSTER, group->cluster);
    return labels;
}

static void check_naming(const review *r, const group_parts *group)
{
    const char *path = "spec.machineNaming.template";
    const char *template = tree_string(group->spec, "machineNaming.template");
    if (template == NULL)
        return;
    g_autoptr(GError) error = NULL;
    g_autofree char *sample = name_template_render(template, "set", "cluster", "bcdfg", &error);
    if (strstr(template, "{{ .random }}") == NULL)
        review_reject(r, path, "must contain {{ .random }}");
    else if (sample == NULL)
        review_reject(r, path, "%s", error->message);
    else if (!is_dns_subdomain(sample))
        review_reject(r, path, "must give names of %s", format_named("subdomain")->wanted);
}

static void check_skipped_preflights(const review *r, const group_parts *group)
{
    static const char *const checks[] = {"All",
                                         "ControlPlaneIsStable",
                                         "KubernetesVersionSkew",
                                         "KubeadmVersionSkew",
                                         "ControlPlaneVersionSkew",
                                         NULL};
    const char *list =
        json_string_value(json_object_get(group->annotations, ANNOTATION_SKIP_PREFLIGHT));
    g_auto(GStrv) names = list != NULL ? g_strsplit(list, ",", -1) : NULL;
    for (char **name = names; name != NULL && *name != NULL; name++) {
        if (g_strv_contains(checks, g_strstrip(*name)))
            continue;
        g_autofree char *known = g_strjoinv(", ", (char **)checks);
        review_reject(r, ANNOTATION_PATH(ANNOTATION_SKIP_PREFLIGHT),
                      "\"%.80s\" is no check; use any of %s", *name, known);
        return;
    }
}

static const char *last_word(const char *name)
{
    const char *dash = strrchr(name, '-');
    return dash != NULL ? dash + 1 : name;
}

/* A window or a canary that is misspelt would be a safeguard that silently does nothing. */
static void suspect_misspelt_setting(const review *r, const char *key, const char *path)
{
    suggestion nearest = {.typed = key + strlen(ANNOTATION_PREFIX)};
    for (const policy_annotation *known = policy_annotations; known->key != NULL; known++) {
        const char *name = known->key + strlen(ANNOTATION_PREFIX);
        suggestion_offer(&nearest, name);
        if (nearest.best == NULL && g_str_equal(last_word(name), last_word(nearest.typed)))
            nearest.best = name;
    }
    if (nearest.best != NULL)
        review_reject(r, path, "unknown setting; did you mean \"" ANNOTATION_PREFIX "%s\"?",
                      nearest.best);
}

/* Rejects a policy that the group cannot honour, as its user would rely on it in vain. `pool` is a
 * MachinePool's infrastructureRef, and NULL for a deployment. */
static void check_policy_scope(const review *r, const char *path, policy_scope scope,
                               const json_t *pool)
{
    const char *kind = tree_string(pool, "kind"), *group = tree_string(pool, "apiGroup");
    if (pool == NULL && scope >= FOR_OWN_POOLS)
        review_reject(r, path, "is for pools; a deployment has spec.paused and spec.rollout.after");
    if (kind == NULL || group == NULL || scope == FOR_ANY_GROUP)
        return;
    const pool_capabilities *can = pool_capabilities_of(kind_of(group, kind));
    if (can == NULL)
        review_reject(
            r, path, "cannot be honoured, as drover does not run the machines of kind %.63s", kind);
    else if (can->managed &&
             (scope == FOR_PACED_GROUPS || (scope == FOR_RESTARTABLE_POOLS && !can->restarts)))
        review_reject(
            r, path, "cannot be honoured, as the cloud itself replaces the nodes of kind %s", kind);
}

static void check_policy_annotation(const review *r, const char *key, const char *value,
                                    const json_t *pool)
{
    g_autofree char *path = g_strconcat("metadata.annotations[", key, "]", NULL);
    const policy_annotation *known = policy_annotations;
    while (known->key != NULL && !g_str_equal(known->key, key))
        known++;
    g_autoptr(GError) error = NULL;
    if (known->key == NULL)
        suspect_misspelt_setting(r, key, path);
    else if (!policy_parse(known, value, &(rollout_policy){0}, &error))
        review_reject(r, path, "%s", error->message);
    else if (!g_str_equal(value, "false"))
        check_policy_scope(r, path, known->scope, pool);
}

static void check_policy(const review *r, const group_parts *group, const json_t *pool)
{
    tree_each_member(key, value, group->annotations) {
        if (g_str_has_prefix(key, ANNOTATION_PREFIX))
            check_policy_annotation(r, key, json_string_value(value), pool);
    }
    const char *after = json_string_value(json_object_get(group->annotations, ANNOTATION_AFTER));
    if (after == NULL || r->links == NULL)
        return;
    g_autoptr(arena) memory = arena_new();
    const char *namespace = nonempty_or(tree_string(r->object, "metadata.namespace"), "default");
    array_each(const group_ref, earlier, policy_after(memory, after, namespace, NULL))
        links_note_order(r->links, ANNOTATION_PATH(ANNOTATION_AFTER), earlier);
}

static void check_rolling_update(const review *r, const json_t *limits)
{
    gint64 surge = check_count_or_percent(r, tree_get(limits, "maxSurge"), ROLLING ".maxSurge");
    gint64 unavailable =
        check_count_or_percent(r, tree_get(limits, "maxUnavailable"), ROLLING ".maxUnavailable");
    if (surge == 0 && unavailable == 0)
        review_reject(r, ROLLING,
                      "maxSurge and maxUnavailable cannot both be 0, or nothing could be replaced");
}

static void check_deployment(const review *r)
{
    group_parts group = parts_of(r);
    check_group(r, &group);
    const json_t *labels = check_group_selector(r, &group, LABEL_DEPLOYMENT);
    if (r->links != NULL && labels != NULL)
        links_note_selector(r->links, "spec.selector", group.selector, labels);
    check_selects_own(r, group.selector, LABEL_SET, NULL);
    check_naming(r, &group);
    check_skipped_preflights(r, &group);
    check_policy(r, &group, NULL);
    check_name_is_label(r, group.name);
    check_count_or_percent(r, tree_get(group.spec, "remediation.maxInFlight"),
                           "spec.remediation.maxInFlight");
    check_rolling_update(r, tree_get(group.spec, "rollout.strategy.rollingUpdate"));
}

static void check_set(const review *r)
{
    group_parts group = parts_of(r);
    check_group(r, &group);
    check_group_selector(r, &group, LABEL_SET);
    check_naming(r, &group);
    check_skipped_preflights(r, &group);
}

static void check_pool(const review *r)
{
    group_parts group = parts_of(r);
    check_group(r, &group);
    check_policy(r, &group, tree_get(group.machine, "infrastructureRef"));
}

/* Unlike a deployment's, a pool's reference names the group itself, and not a template. */
static void check_pool_update(const review *r)
{
    const char *path = TEMPLATE_SPEC ".infrastructureRef";
    const json_t *before = tree_get(r->old, path), *after = tree_get(r->object, path);
    const char *kind = tree_string(before, "kind"), *name = tree_string(before, "name");
    size_t instances = json_array_size(tree_get(r->old, "spec.providerIDList"));
    /* If a changed reference got past admission and the controller refused it, it may be changed
     * back. */
    bool was_refused = tree_is(tree_find(tree_get(r->old, "status.conditions"), "type", "Settled"),
                               "reason", REASON_REFERENCE_CHANGED);
    if (instances > 0 && kind != NULL && name != NULL && !was_refused &&
        !(tree_is(after, "kind", kind) && tree_is(after, "name", name)))
        review_reject(
            r, path,
            "cannot change while %s %s has %zu instance%s; edit that object itself, or add a "
            "second MachinePool and then delete this one",
            kind, name, instances, plural_ending((gint64)instances));
}

const kind_rules machine_deployment_rules = {
    .kind = &machine_deployment_kind,
    .versions =
        CORE_VERSIONS(machine_deployment_moves, machine_deployment_up, machine_deployment_down),
    .fill_defaults = default_deployment,
    .check = check_deployment,
};

const kind_rules machine_set_rules = {
    .kind = &machine_set_kind,
    .versions = CORE_VERSIONS(machine_set_moves),
    .fill_defaults = default_set,
    .check = check_set,
};

const kind_rules machine_pool_rules = {
    .kind = &machine_pool_kind,
    .versions = CORE_VERSIONS(machine_pool_moves),
    .former_group = "exp." CLUSTER_GROUP,
    .fill_defaults = default_pool,
    .check = check_pool,
    .check_update = check_pool_update,
};
