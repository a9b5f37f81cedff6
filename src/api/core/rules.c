/* The rules of machines, clusters, health checks and drain rules. */
#include "api/core/rules.h"

#include <string.h>

#include "api/core/kinds.h"
#include "api/core/shared_rules.h"
#include "api/core/versions.h"
#include "api/names.h"
#include "api/selector.h"

#define STARTUP_TIMEOUT "spec.checks.nodeStartupTimeoutSeconds"
#define MOST_UNHEALTHY "spec.remediation.triggerIf.unhealthyLessThanOrEqualTo"
#define UNHEALTHY_RANGE "spec.remediation.triggerIf.unhealthyInRange"

enum {
    SHORTEST_STARTUP_SECONDS = 30
};

static void default_machine(const review *r)
{
    json_t *spec = tree_get(r->object, "spec");
    default_cluster_label(r, spec);
    default_machine_spec(spec);
    if (spec != NULL)
        review_default(r, "spec.deletion.nodeDeletionTimeoutSeconds", json_integer(10));
}

static bool is_in_pool(const json_t *object)
{
    return json_object_get(tree_get(object, "metadata.labels"), LABEL_POOL) != NULL ||
           tree_find(tree_get(object, "metadata.ownerReferences"), "kind", machine_pool_kind.name);
}

static void check_machine(const review *r)
{
    const json_t *spec = tree_get(r->object, "spec");
    check_cluster_name(r, spec);
    check_machine_spec(r, spec, "spec");
    note_reference(r, tree_get(spec, "infrastructureRef"), "spec.infrastructureRef");
    note_reference(r, tree_get(spec, "bootstrap.configRef"), "spec.bootstrap.configRef");
    if (!is_in_pool(r->object))
        check_bootstrap_source(r, spec, "spec");
}

const kind_rules machine_rules = {
    .kind = &machine_kind,
    .versions = CORE_VERSIONS(machine_moves),
    .fill_defaults = default_machine,
    .check = check_machine,
};

/* Older versions allow an empty spec, and the stored one does not. */
static void default_cluster(const review *r)
{
    if (json_object_size(tree_get(r->object, "spec")) == 0)
        tree_set(r->object, "spec.paused", json_false());
}

static const api_kind cluster_class = {
    CLUSTER_GROUP, "ClusterClass", "clusterclasses", NULL, {"cc"}};

bool is_cluster_class(const api_kind *kind)
{
    return kind != NULL && g_str_equal(kind->name, cluster_class.name) &&
           g_str_equal(kind->group, cluster_class.group);
}

bool names_cluster_class(const char *alias)
{
    return kind_is_spelt(&cluster_class, alias);
}

static void check_cluster(const review *r)
{
    const json_t *spec = tree_get(r->object, "spec");
    note_reference(r, tree_get(spec, "infrastructureRef"), "spec.infrastructureRef");
    note_reference(r, tree_get(spec, "controlPlaneRef"), "spec.controlPlaneRef");
    if (tree_get(spec, "topology") != NULL)
        review_reject(r, "spec.topology", CLUSTER_CLASS_REFUSAL);
    check_name_is_label(r, tree_string(r->object, "metadata.name"));
}

const kind_rules cluster_rules = {
    .kind = &cluster_kind,
    .versions = CORE_VERSIONS(cluster_moves),
    .fill_defaults = default_cluster,
    .check = check_cluster,
};

static void default_health_check(const review *r)
{
    const json_t *spec = tree_get(r->object, "spec");
    default_cluster_label(r, spec);
    if (spec != NULL)
        review_default(r, STARTUP_TIMEOUT, json_integer(600));
}

static void check_watched_machines(const review *r)
{
    const json_t *selector = tree_get(r->object, "spec.selector");
    const json_t *cluster = json_object_get(tree_get(selector, "matchLabels"), LABEL_CLUSTER);
    check_selector(r, selector, "spec.selector");
    if (selector != NULL && selector_is_empty(selector))
        review_reject(r, "spec.selector", "must not be empty");
    if (cluster != NULL && !tree_equal(cluster, tree_get(r->object, "spec.clusterName")))
        review_reject(r, "spec.selector", "names another cluster than spec.clusterName");
}

static void check_machine_conditions(const review *r)
{
    static const char *const circular[] = {
        "Ready", "Available", "HealthCheckSucceeded", "OwnerRemediated", "ExternallyRemediated",
        NULL};
    const char *path = "spec.checks.unhealthyMachineConditions";
    const json_t *tests = tree_get(r->object, path);
    for (size_t i = 0; i < json_array_size(tests); i++) {
        const char *type = tree_string(json_array_get(tests, i), "type");
        g_autofree char *field = g_strdup_printf("%s[%zu].type", path, i);
        if (type != NULL && g_strv_contains(circular, type))
            review_reject(r, field, "cannot be %s, which health checks themselves affect", type);
    }
}

static void check_health_check(const review *r)
{
    check_cluster_name(r, tree_get(r->object, "spec"));
    check_watched_machines(r);
    check_machine_conditions(r);
    check_count_or_percent(r, tree_get(r->object, MOST_UNHEALTHY), MOST_UNHEALTHY);

    gint64 startup = tree_int(r->object, STARTUP_TIMEOUT, 0);
    if (startup > 0 && startup < SHORTEST_STARTUP_SECONDS)
        review_reject(r, STARTUP_TIMEOUT, "must be at least %d seconds, or 0 for no limit",
                      SHORTEST_STARTUP_SECONDS);

    const char *range = tree_string(r->object, UNHEALTHY_RANGE);
    const char *dash = range != NULL ? strchr(range, '-') : NULL;
    if (dash != NULL &&
        g_ascii_strtoull(range + 1, NULL, 10) > g_ascii_strtoull(dash + 1, NULL, 10))
        review_reject(r, UNHEALTHY_RANGE, "must have its lower bound first");
}

const kind_rules health_check_rules = {
    .kind = &health_check_kind,
    .versions = CORE_VERSIONS(health_check_moves),
    .fill_defaults = default_health_check,
    .check = check_health_check,
};

static void check_alternatives(const review *r, const char *path)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    const json_t *entries = tree_get(r->object, path);
    for (size_t i = 0; i < json_array_size(entries); i++) {
        g_autofree char *item = g_strdup_printf("%s[%zu]", path, i);
        if (!g_hash_table_add(seen, tree_dump_sorted(json_array_get(entries, i))))
            review_reject(r, item, "repeats an earlier item");
        tree_each_member(key, selector, json_array_get(entries, i)) {
            g_autofree char *field = g_strconcat(item, ".", key, NULL);
            check_selector(r, selector, field);
        }
    }
}

static void check_drain_rule(const review *r)
{
    check_alternatives(r, "spec.machines");
    check_alternatives(r, "spec.pods");
    if (tree_get(r->object, "spec.drain.order") != NULL &&
        !tree_is(r->object, "spec.drain.behavior", "Drain"))
        review_reject(r, "spec.drain.order", "can only be set when behavior is Drain");
}

const kind_rules drain_rule_rules = {
    .kind = &drain_rule_kind,
    .versions = {{"v1beta1"}, {"v1beta2"}},
    .check = check_drain_rule,
};
