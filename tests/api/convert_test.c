#include "api/convert.h"

#include <string.h>

#include "api/core/kinds.h"
#include "api/names.h"
#include "schema/schema.h"

enum {
    SEEDS = 150
};

static json_t *parse(const char *text)
{
    json_t *tree = yaml_parse(text, strlen(text), NULL);
    g_assert_nonnull(tree);
    return tree;
}

static void assert_same(const json_t *got, const json_t *want)
{
    g_autofree char *got_text = tree_dump_sorted(got);
    g_autofree char *want_text = tree_dump_sorted(want);
    g_assert_cmpstr(got_text, ==, want_text);
}

static json_t *random_string(GRand *random, const schema *shape)
{
    int n = g_rand_int_range(random, 1, 4000);
    if (shape->format == format_named("duration"))
        return n % 3 == 0 ? json_sprintf("%d.5s", n)
                          : json_string(duration_format(SECONDS(n)).text);
    if (g_strcmp0(shape->name, "apiVersion") == 0)
        return json_sprintf("example.org/%s", n % 2 == 0 ? "v1beta1" : "v7");
    if (g_strcmp0(shape->name, "namespace") == 0 && n % 2 == 0)
        return json_string("own");
    return json_sprintf("text%d", n);
}

static json_t *random_value(GRand *random, const schema *shape);

/* A reference without a namespace reads back with its object's, so each is given one. */
static json_t *random_fields(GRand *random, const schema *shape)
{
    json_t *object = shape->is_open ? json_pack("{si}", "unlisted", 1) : json_object();
    for (size_t i = 0; i < shape->field_count; i++) {
        const schema *field = &shape->fields[i];
        bool is_last_chance = i + 1 == shape->field_count && json_object_size(object) == 0;
        if (field->required || is_last_chance || g_str_equal(field->name, "namespace") ||
            g_rand_int_range(random, 0, 3) > 0)
            json_object_set_new(object, field->name, random_value(random, field));
    }
    return object;
}

/* Of the right shape, and free of empty values, which mean the same as absent ones. */
static json_t *random_value(GRand *random, const schema *shape)
{
    size_t choices = json_array_size(shape->choices);
    if (choices > 0)
        return json_deep_copy(json_array_get(shape->choices, g_rand_int(random) % choices));
    switch (shape->type) {
    case SCHEMA_BOOL:
        return json_boolean(g_rand_boolean(random));
    case SCHEMA_INT32:
    case SCHEMA_INT64:
    case SCHEMA_NUMBER:
        return json_integer(g_rand_int_range(random, 1, 100));
    case SCHEMA_LIST:
        return json_pack("[oo]", random_value(random, shape->items),
                         random_value(random, shape->items));
    case SCHEMA_MAP:
        return json_pack("{so so}", "b", random_value(random, shape->items), "a",
                         random_value(random, shape->items));
    case SCHEMA_OBJECT:
        return random_fields(random, shape);
    default:
        return random_string(random, shape);
    }
}

static json_t *random_object(guint32 seed, const api_kind *kind, const char *version)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    json_t *object = random_value(random, schema_find(kind->name, version));
    g_autofree char *group_version = kind_api_version(kind, version);
    tree_set_string(object, "apiVersion", group_version);
    tree_set_string(object, "kind", kind->name);
    tree_set(object, "metadata", json_pack("{ss ss}", "name", "web", "namespace", "own"));

    /* The one default that conversion spells out. */
    if (kind == &machine_deployment_kind && !g_str_equal(version, kind->version) &&
        tree_get(object, "spec") != NULL)
        tree_set(object, "spec.revisionHistoryLimit", json_integer(seed % 3));
    return object;
}

static void assert_shape(const api_kind *kind, const char *version, const json_t *object)
{
    json_auto_t *copy = json_deep_copy(object);
    g_auto(fault_list) faults = {0};
    schema_check(schema_find(kind->name, version), copy, &faults);
    for (size_t i = 0; i < faults.count; i++) {
        if (faults.items[i].class == FAULT_UNKNOWN || faults.items[i].class == FAULT_TYPE)
            g_error("%s %s: %s: %s", kind->name, version, faults.items[i].path,
                    faults.items[i].message);
    }
}

static void assert_round_trips(const api_kind *kind, const char *from, const char *through)
{
    g_test_message("%s through %s", from, through);
    for (guint32 seed = 0; seed < SEEDS; seed++) {
        json_auto_t *original = random_object(seed, kind, from);
        json_auto_t *before = json_deep_copy(original);
        json_auto_t *there = api_convert(original, through, NULL, NULL);
        assert_shape(kind, through, there);
        json_auto_t *back = api_convert(there, from, NULL, NULL);
        assert_same(back, before);
        assert_same(original, before);
    }
}

static void test_round_trips(const void *data)
{
    const kind_rules *rules = data;
    for (const api_version *version = rules->versions; version->name != NULL; version++) {
        if (version->file_only)
            continue;
        assert_round_trips(rules->kind, version->name, rules->kind->version);
        assert_round_trips(rules->kind, rules->kind->version, version->name);
    }
}

#define OLD(kind) "{apiVersion: cluster.x-k8s.io/v1beta1, kind: " kind ", "
#define NEW(kind) "{apiVersion: cluster.x-k8s.io/v1beta2, kind: " kind ", "

static const struct example {
    const char *name, *old, *stored;
} examples[] = {
    {"/convert/example/deployment",
     OLD("MachineDeployment") "metadata: {namespace: a}, spec: {progressDeadlineSeconds: 60,"
                              " revisionHistoryLimit: 0, minReadySeconds: 5, rolloutAfter: t, "
                              "strategy: {type: OnDelete,"
                              " rollingUpdate: {deletePolicy: Oldest}, remediation: {maxInFlight: "
                              "2}}, template: {spec: {"
                              " nodeDrainTimeout: 1m30s, infrastructureRef: {apiVersion: "
                              "g/v1beta1, kind: K, name: i,"
                              " namespace: a}}}}, status: {readyReplicas: 1, v1beta2: "
                              "{readyReplicas: 2}}}",
     NEW("MachineDeployment") "metadata: {namespace: a, annotations: {"
                              " drover/progress-deadline-seconds: '60'}}, spec: {rollout: {after: "
                              "t, strategy: {type:"
                              " OnDelete}}, deletion: {order: Oldest}, remediation: {maxInFlight: "
                              "2}, template: {spec: {"
                              " minReadySeconds: 5, deletion: {nodeDrainTimeoutSeconds: 90}, "
                              "infrastructureRef: {apiGroup:"
                              " g, kind: K, name: i}}}}, status: {readyReplicas: 2, deprecated: "
                              "{v1beta1: {readyReplicas:"
                              " 1}}}}"},
    {"/convert/example/health-check",
     OLD("MachineHealthCheck") "spec: {maxUnhealthy: 40%, nodeStartupTimeout: 0s,"
                               " unhealthyConditions: [{type: Ready, timeout: 5m0s}]}}",
     NEW("MachineHealthCheck") "spec: {remediation: {triggerIf: {unhealthyLessThanOrEqualTo: 40%}},"
                               " checks: {nodeStartupTimeoutSeconds: 0, unhealthyNodeConditions: "
                               "[{type: Ready,"
                               " timeoutSeconds: 300}]}}}"},
    {"/convert/example/topology",
     OLD("Cluster") "spec: {topology: {class: c, workers: {machineDeployments: [{name: w, replicas:"
                    " 2, nodeDrainTimeout: 1s, machineHealthCheck: {enable: true}, strategy: "
                    "{type: OnDelete,"
                    " remediation: {maxInFlight: 1}}}]}}}, status: {failureDomains: {z: "
                    "{controlPlane: true}}}}",
     NEW("Cluster") "spec: {topology: {classRef: {name: c}, workers: {machineDeployments: [{name: "
                    "w,"
                    " replicas: 2, deletion: {nodeDrainTimeoutSeconds: 1}, healthCheck: {enabled: "
                    "true,"
                    " remediation: {maxInFlight: 1}}, rollout: {strategy: {type: OnDelete}}}]}}}, "
                    "status: {"
                    " failureDomains: [{name: z, controlPlane: true}]}}"},
};

static void test_example(const void *row)
{
    const struct example *c = row;
    json_auto_t *old = parse(c->old);
    json_auto_t *stored = parse(c->stored);
    json_auto_t *up = api_convert(old, "v1beta2", NULL, NULL);
    json_auto_t *down = api_convert(stored, "v1beta1", NULL, NULL);
    assert_same(up, stored);
    assert_same(down, old);
}

static json_t *convert_text(const char *text, const char *version)
{
    json_auto_t *object = parse(text);
    return api_convert(object, version, NULL, NULL);
}

static void test_spelling_needs_no_annotation(void)
{
    json_auto_t *got = convert_text(
        OLD("Machine") "metadata: {namespace: a}, spec: {nodeDrainTimeout: 90s, failureDomain: '',"
                       " infrastructureRef: {apiVersion: g/v1beta1, kind: K, name: i}}}",
        "v1beta2");
    g_assert_null(tree_get(got, "metadata.annotations"));
    g_assert_null(tree_get(got, "spec.failureDomain"));
}

static void test_history_limit_follows_the_version_written(void)
{
    json_auto_t *up = convert_text(OLD("MachineDeployment") "spec: {replicas: 1}}", "v1beta2");
    g_assert_cmpstr(annotation_of(up, ANNOTATION_HISTORY_LIMIT), ==, "1");
    json_auto_t *down = convert_text(NEW("MachineDeployment") "spec: {replicas: 1}}", "v1beta1");
    g_assert_cmpint(tree_int(down, "spec.revisionHistoryLimit", -1), ==, 0);
}

static void test_an_edit_in_between_wins(void)
{
    json_auto_t *old = convert_text(
        NEW("Machine") "spec: {minReadySeconds: 7}, status: {phase: Updating}}", "v1beta1");
    g_assert_true(tree_is(old, "status.phase", "Running"));
    tree_set_string(old, "status.phase", "Deleting");
    json_auto_t *stored = api_convert(old, "v1beta2", NULL, NULL);
    g_assert_true(tree_is(stored, "status.phase", "Deleting"));
    g_assert_cmpint(tree_int(stored, "spec.minReadySeconds", 0), ==, 7);
}

static void test_reads_upstreams_annotation(void)
{
    json_auto_t *old = parse(OLD("Machine") "metadata: {name: m}, spec: {version: v2.0.0}}");
    annotate(old, ANNOTATION_CONVERSION_DATA,
             "{\"spec\":{\"version\":\"v1.0.0\",\"minReadySeconds\":7}}");
    json_auto_t *got = api_convert(old, "v1beta2", NULL, NULL);
    json_auto_t *want =
        parse(NEW("Machine") "metadata: {name: m}, spec: {version: v2.0.0, minReadySeconds: 7}}");
    assert_same(got, want);
}

static const char *serves_v9(void *data G_GNUC_UNUSED, const api_kind *kind G_GNUC_UNUSED)
{
    return "v9";
}

static void test_references_get_the_served_version(void)
{
    json_auto_t *stored =
        parse(NEW("Machine") "spec: {infrastructureRef: {apiGroup: g, kind: K}}}");
    json_auto_t *old = api_convert(stored, "v1beta1", &(admission_context){serves_v9}, NULL);
    g_assert_cmpstr(tree_string(old, "spec.infrastructureRef.apiVersion"), ==, "g/v9");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (const kind_rules *const *rules = rules_list(); *rules != NULL; rules++) {
        g_autofree char *name = g_strconcat("/convert/round-trip/", (*rules)->kind->name, NULL);
        g_test_add_data_func(name, *rules, test_round_trips);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(examples); i++)
        g_test_add_data_func(examples[i].name, &examples[i], test_example);
    g_test_add_func("/convert/spelling-needs-no-annotation", test_spelling_needs_no_annotation);
    g_test_add_func("/convert/history-limit", test_history_limit_follows_the_version_written);
    g_test_add_func("/convert/an-edit-in-between-wins", test_an_edit_in_between_wins);
    g_test_add_func("/convert/reads-upstreams-annotation", test_reads_upstreams_annotation);
    g_test_add_func("/convert/served-version", test_references_get_the_served_version);
    return g_test_run();
}
