/* The rules of the kinds that keep a number of machines: deployments, sets and pools. */
#include <string.h>

#include "api/convert.h"
#include "api/core/kinds.h"
#include "api/core/name_template.h"
#include "api/core/policy.h"
#include "api/core/rules.h"
#include "api/core/shared_rules.h"
#include "api/core/versions.h"
#include "api/links.h"
#include "api/names.h"
#include "api/selector.h"
#include "base/suggest.h"
#include "schema/format.h"

#define TEMPLATE_SPEC "spec.template.spec"
#define TEMPLATE_LABELS "spec.template.metadata.labels"
#define STRATEGY "spec.rollout.strategy"
#define ANNOTATION_PATH(key) "metadata.annotations[" key "]"

static bool read_size(const review *r, const char *key, const char *path, gint64 *size)
{
    if (g_ascii_string_to_signed(annotation_of(r->object, key), 10, 0, G_MAXINT32, size, NULL))
        return true;
    review_reject(r, path, "must be a whole number, 0 or more, while spec.replicas is absent");
    return false;
}

/* An autoscaled group's files leave the size out, and applying them must not reset it. */
static void default_replicas(const review *r)
{
    if (tree_get(r->object, "spec.replicas") != NULL)
        return;
    gint64 least = 0, most = 0, replicas = 1;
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
static bool default_group(const review *r)
{
    default_cluster_label(r);
    if (tree_get(r->object, TEMPLATE_SPEC) == NULL)
        return false;
    default_replicas(r);
    default_machine_spec(r, TEMPLATE_SPEC);
    return true;
}

static void select_and_label(const review *r, const char *key, const char *value)
{
    if (value == NULL || !is_label_value(value))
        return;
    selector_require(tree_ensure_object(r->object, "spec.selector"), key, value);
    json_object_set_new(tree_ensure_object(r->object, TEMPLATE_LABELS), key, json_string(value));
}

/* Gives an empty selector the group's own name. */
static void default_selector(const review *r, const char *key)
{
    const char *name = tree_string(r->object, "metadata.name");
    if (name != NULL && selector_is_empty(tree_get(r->object, "spec.selector"))) {
        g_autofree char *value = name_as_label(name);
        select_and_label(r, key, value);
    }
}

static void default_deployment(const review *r)
{
    if (!default_group(r))
        return;
    review strategy = {tree_ensure_object(r->object, STRATEGY)};
    review_default(&strategy, "type", json_string("RollingUpdate"));
    if (tree_is(strategy.object, "type", "RollingUpdate")) {
        review_default(&strategy, "rollingUpdate.maxSurge", json_integer(1));
        review_default(&strategy, "rollingUpdate.maxUnavailable", json_integer(0));
    }
    default_selector(r, LABEL_DEPLOYMENT);
    if (!selector_is_empty(tree_get(r->object, "spec.selector")))
        select_and_label(r, LABEL_CLUSTER, tree_string(r->object, "spec.clusterName"));
}

static void default_set(const review *r)
{
    if (default_group(r))
        default_selector(r, LABEL_SET);
}

static void default_pool(const review *r)
{
    if (default_group(r))
        review_default(r, TEMPLATE_SPEC ".deletion.nodeDeletionTimeoutSeconds", json_integer(10));
}

static void check_group(const review *r)
{
    check_cluster_name(r);
    check_machine_spec(r, TEMPLATE_SPEC);
    check_bootstrap_source(r, TEMPLATE_SPEC);
    note_reference(r, TEMPLATE_SPEC ".infrastructureRef");
    note_reference(r, TEMPLATE_SPEC ".bootstrap.configRef");
    if (tree_int(r->object, "spec.replicas", 0) < 0)
        review_reject(r, "spec.replicas", "must be 0 or more");

    const char *own = tree_string(r->object, "spec.clusterName");
    const char *template = tree_string(r->object, TEMPLATE_SPEC ".clusterName");
    if (own != NULL && template != NULL && !g_str_equal(own, template))
        review_reject(r, TEMPLATE_SPEC ".clusterName", "must be \"%.63s\", as spec.clusterName is",
                      own);
}

/* drover writes the label `key` on each Machine. If the selector then missed them, the group would
 * make machines without end. `value` is NULL when it is not known beforehand. */
static void check_selects_own(const review *r, const char *key, const char *value)
{
    const json_t *selector = tree_get(r->object, "spec.selector");
    const json_t *wanted = json_object_get(tree_get(selector, "matchLabels"), key);
    bool misses = wanted != NULL && !tree_is(wanted, "", value);
    tree_each(expression, tree_get(selector, "matchExpressions")) {
        if (!tree_is(expression, "key", key))
            continue;
        json_auto_t *alone = json_pack("{s[O]}", "matchExpressions", expression);
        json_auto_t *labels = json_pack("{ss}", key, value != NULL ? value : "?");
        misses = misses || !selector_matches(alone, labels);
    }
    if (misses && value != NULL)
        review_reject(r, "spec.selector", "must allow %s=%s, which its machines will carry", key,
                      value);
    else if (misses)
        review_reject(r, "spec.selector", "cannot ask for a value of %s, which is made up later",
                      key);
}

static void check_group_selector(const review *r, const char *own_label)
{
    const json_t *selector = tree_get(r->object, "spec.selector");
    const char *name = tree_string(r->object, "metadata.name");
    const char *cluster = tree_string(r->object, "spec.clusterName");
    if (tree_get(r->object, TEMPLATE_SPEC) == NULL || !check_selector(r, selector, "spec.selector"))
        return;
    if (selector_is_empty(selector))
        review_reject(r, "spec.selector", "can only be left empty when metadata.name is given");
    if (!selector_matches(selector, tree_get(r->object, TEMPLATE_LABELS))) {
        g_autofree char *query = selector_format(selector);
        review_reject(r, TEMPLATE_LABELS, "do not match the selector %.500s", query);
        return;
    }
    g_autofree char *own_value = name != NULL ? name_as_label(name) : NULL;
    check_selects_own(r, own_label, own_value);
    if (cluster != NULL)
        check_selects_own(r, LABEL_CLUSTER, cluster);
}

static void check_naming(const review *r)
{
    const char *path = "spec.machineNaming.template";
    const char *template = tree_string(r->object, path);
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

static void check_skipped_preflights(const review *r)
{
    static const char *const checks[] = {"All",
                                         "ControlPlaneIsStable",
                                         "KubernetesVersionSkew",
                                         "KubeadmVersionSkew",
                                         "ControlPlaneVersionSkew",
                                         NULL};
    const char *list = annotation_of(r->object, ANNOTATION_SKIP_PREFLIGHT);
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

static void check_policy_annotation(const review *r, const char *key, const char *value,
                                    bool is_deployment)
{
    g_autofree char *path = g_strconcat("metadata.annotations[", key, "]", NULL);
    const policy_annotation *known = policy_annotations;
    while (known->key != NULL && !g_str_equal(known->key, key))
        known++;
    g_autoptr(GError) error = NULL;
    if (known->key == NULL)
        suspect_misspelt_setting(r, key, path);
    else if (!known->parse(value, &(rollout_policy){0}, &error))
        review_reject(r, path, "%s", error->message);
    else if (known->deployments_only && !is_deployment)
        review_warn(r, path, "has no effect on a pool");
}

static void check_policy(const review *r, bool is_deployment)
{
    tree_each_member(key, value, tree_get(r->object, "metadata.annotations")) {
        if (g_str_has_prefix(key, ANNOTATION_PREFIX))
            check_policy_annotation(r, key, json_string_value(value), is_deployment);
    }
}

static void check_deployment(const review *r)
{
    check_group(r);
    check_group_selector(r, LABEL_DEPLOYMENT);
    check_selects_own(r, LABEL_SET, NULL);
    check_naming(r);
    check_skipped_preflights(r);
    check_policy(r, true);
    if (r->links != NULL)
        links_note_selector(r->links, "spec.selector", tree_get(r->object, "spec.selector"),
                            tree_get(r->object, TEMPLATE_LABELS));

    const char *name = tree_string(r->object, "metadata.name");
    if (name != NULL && !is_label_value(name))
        review_reject(r, "metadata.name", "becomes a label, so must be at most 63 characters");

    check_count_or_percent(r, "spec.remediation.maxInFlight");
    gint64 surge = check_count_or_percent(r, STRATEGY ".rollingUpdate.maxSurge");
    gint64 unavailable = check_count_or_percent(r, STRATEGY ".rollingUpdate.maxUnavailable");
    if (surge == 0 && unavailable == 0)
        review_reject(r, STRATEGY ".rollingUpdate",
                      "maxSurge and maxUnavailable cannot both be 0, or nothing could be replaced");
}

static void check_set(const review *r)
{
    check_group(r);
    check_group_selector(r, LABEL_SET);
    check_naming(r);
    check_skipped_preflights(r);
}

static void check_pool(const review *r)
{
    check_group(r);
    check_policy(r, false);
    if (tree_get(r->object, TEMPLATE_SPEC ".taints") != NULL)
        review_reject(r, TEMPLATE_SPEC ".taints",
                      "cannot be set on a pool; put them in its bootstrap configuration");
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
};
