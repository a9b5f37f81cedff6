#include "api/core/shared_rules.h"

#include <string.h>

#include "api/core/kinds.h"
#include "api/links.h"
#include "api/names.h"
#include "base/suggest.h"
#include "base/tree.h"
#include "schema/format.h"

void default_cluster_label(const review *r, const json_t *spec)
{
    json_t *cluster = tree_get(spec, "clusterName"), *metadata = tree_get(r->object, "metadata");
    if (json_is_string(cluster) && is_label_value(json_string_value(cluster)) && metadata != NULL)
        json_object_set_nocheck(tree_ensure_object(metadata, "labels"), LABEL_CLUSTER, cluster);
}

void check_cluster_name(const review *r, const json_t *spec)
{
    const char *cluster = tree_string(spec, "clusterName");
    if (cluster != NULL && !is_label_value(cluster))
        review_reject(r, "spec.clusterName", "becomes a label, so must be %s",
                      format_named("label-value")->wanted);
    review_immutable(r, "spec.clusterName");
    if (r->links != NULL && cluster != NULL)
        links_note_reference(r->links, "spec.clusterName", &cluster_kind, cluster);
}

void check_name_is_label(const review *r, const char *name)
{
    if (name != NULL && !is_label_value(name))
        review_reject(r, "metadata.name", "becomes a label, so must be at most 63 characters");
}

void note_reference(const review *r, const json_t *reference, const char *path)
{
    const char *group = tree_string(reference, "apiGroup"), *kind = tree_string(reference, "kind");
    const char *name = tree_string(reference, "name");
    if (r->links != NULL && group != NULL && kind != NULL && name != NULL &&
        is_dns_subdomain(group))
        links_note_reference(r->links, path, kind_of(group, kind), name);
}

void default_machine_spec(json_t *spec)
{
    const char *version = tree_string(spec, "version");
    if (version != NULL && *version != '\0' && *version != 'v')
        tree_set(spec, "version", json_sprintf("v%s", version));
}

static bool is_kubernetes_version(const char *text)
{
    for (const char *before = "v.."; *before != '\0'; before++) {
        if (*text++ != *before)
            return false;
        size_t digits = strspn(text, "0123456789");
        if (digits == 0 || (digits > 1 && *text == '0'))
            return false;
        text += digits;
    }
    while (g_ascii_isalnum(*text) || (*text != '\0' && strchr("-_.+", *text) != NULL))
        text++;
    return *text == '\0';
}

static bool is_reserved_taint(const char *key, bool on_control_plane)
{
    if (g_str_has_prefix(key, "node.kubernetes.io/"))
        return !g_str_equal(key, "node.kubernetes.io/out-of-service");
    return g_str_equal(key, TAINT_UNINITIALIZED) || g_str_equal(key, TAINT_OUTDATED) ||
           g_str_has_prefix(key, "node.cloudprovider.kubernetes.io/") ||
           g_str_equal(key, "node-role.kubernetes.io/master") ||
           (g_str_equal(key, "node-role.kubernetes.io/control-plane") && !on_control_plane);
}

void check_machine_spec(const review *r, const json_t *spec, const char *path)
{
    const char *version = tree_string(spec, "version");
    if (version != NULL && !is_kubernetes_version(version)) {
        g_autofree char *field = g_strconcat(path, ".version", NULL);
        review_reject(r, field, "must be a Kubernetes version with three numbers, such as v1.34.0");
    }

    const json_t *taints = tree_get(spec, "taints");
    for (size_t i = 0; i < json_array_size(taints); i++) {
        const char *key = tree_string(json_array_get(taints, i), "key");
        const json_t *labels = tree_get(r->object, "metadata.labels");
        if (key != NULL && is_reserved_taint(key, json_object_get(labels, LABEL_CONTROL_PLANE))) {
            g_autofree char *field = g_strdup_printf("%s.taints[%zu].key", path, i);
            review_reject(r, field, "is reserved for Kubernetes and its controllers");
        }
    }
}

void check_bootstrap_source(const review *r, const json_t *spec, const char *path)
{
    const json_t *bootstrap = tree_get(spec, "bootstrap");
    if (spec != NULL && tree_get(bootstrap, "configRef") == NULL &&
        tree_get(bootstrap, "dataSecretName") == NULL) {
        g_autofree char *field = g_strconcat(path, ".bootstrap", NULL);
        review_reject(r, field, "needs configRef or dataSecretName");
    }
}

static void check_expression(const review *r, const json_t *expression, const char *path)
{
    static const char *const operators[] = {"In", "NotIn", "Exists", "DoesNotExist", NULL};
    const char *key = tree_string(expression, "key");
    const char *test = tree_string(expression, "operator");
    const json_t *values = tree_get(expression, "values");
    g_autofree char *key_path = g_strconcat(path, ".key", NULL);
    g_autofree char *operator_path = g_strconcat(path, ".operator", NULL);
    g_autofree char *values_path = g_strconcat(path, ".values", NULL);

    if (key != NULL && !is_label_key(key))
        review_reject(r, key_path, "must be %s", format_named("label-key")->wanted);
    tree_each(value, values) {
        if (!is_label_value(json_string_value(value)))
            review_reject(r, values_path, "each must be %s", format_named("label-value")->wanted);
    }
    if (test == NULL)
        return;
    bool wants_values = g_str_has_suffix(test, "In");
    const char *meant = suggest(test, operators);
    if (!g_strv_contains(operators, test) && meant != NULL)
        review_reject(r, operator_path, "unknown operator; did you mean \"%s\"?", meant);
    else if (!g_strv_contains(operators, test))
        review_reject(r, operator_path, "must be In, NotIn, Exists or DoesNotExist");
    else if (wants_values != (json_array_size(values) > 0))
        review_reject(r, values_path, "must %sbe empty with %s", wants_values ? "not " : "", test);
}

bool check_selector(const review *r, const json_t *selector, const char *path)
{
    size_t faults_before = r->faults->count;
    const json_t *expressions = tree_get(selector, "matchExpressions");
    for (size_t i = 0; i < json_array_size(expressions); i++) {
        g_autofree char *item = g_strdup_printf("%s.matchExpressions[%zu]", path, i);
        check_expression(r, json_array_get(expressions, i), item);
    }
    return r->faults->count == faults_before;
}

static gint64 percentage_of(const char *text)
{
    guint64 number = 0;
    g_autofree char *digits =
        g_str_has_suffix(text, "%") ? g_strndup(text, strlen(text) - 1) : NULL;
    bool is_valid =
        digits != NULL && g_ascii_string_to_unsigned(digits, 10, 0, G_MAXINT32, &number, NULL);
    return is_valid ? (gint64)number : -1;
}

gint64 check_count_or_percent(const review *r, const json_t *value, const char *path)
{
    if (value == NULL)
        return -1;
    const char *text = json_string_value(value);
    gint64 number = text != NULL ? percentage_of(text) : json_integer_value(value);
    if (number < 0)
        review_reject(r, path,
                      "must be a number without quotes or a percentage such as 25%%, and "
                      "not negative");
    return MAX(number, -1);
}
