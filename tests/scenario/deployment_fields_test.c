/* Every field of a v1alpha4 MachineDeployment does something, and every status field is written. */
#include <string.h>

#include "api/admission.h"
#include "base/yaml.h"
#include "schema/schema.h"
#include "web.h"

#define MACHINE "spec.template.spec."

typedef enum {
    SHOWS,    /* `kind`'s first object comes to have `text` in the value at `at`. */
    REPLACES, /* And if `kind` is set, also shows. */
    REFUSED,  /* With a message that has `text`. */
    INERT,    /* It only describes a reference, so it must replace nothing. */
} outcome;

static const struct field_case {
    const char *path, *value;
    outcome effect;
    const char *kind, *at, *text;
    const char *template; /* Rolled to at the same time. */
} cases[] = {
    {"spec.clusterName", "other", REFUSED, .text = "spec.clusterName"},
    {"spec.minReadySeconds", "7", SHOWS, "machines", "spec.minReadySeconds", "7"},
    {"spec.paused", "true", SHOWS, "md", "status.upToDateReplicas", "0", "v2"},
    {"spec.progressDeadlineSeconds", "60", SHOWS, "md", "status.phase", "Failed", "broken"},
    {"spec.replicas", "3", SHOWS, "md", "status.availableReplicas", "3"},
    {"spec.revisionHistoryLimit", "0", REPLACES, "ms", "spec.replicas", "2", "v2"},
    {"spec.selector.matchExpressions", "[{key: x, operator: NotIn, values: [z]}]", SHOWS, "ms",
     "status.selector", "x notin (z)"},
    {"spec.selector.matchLabels", "{tier: a}", SHOWS, "ms", "status.selector", "tier=a"},
    {"spec.strategy.rollingUpdate.deletePolicy", "Newest", SHOWS, "ms", "spec.deletion.order",
     "Newest"},
    {"spec.strategy.rollingUpdate.maxSurge", "2", SHOWS, "md", "status.replicas", "4", "broken"},
    {"spec.strategy.rollingUpdate.maxUnavailable", "1", SHOWS, "md", "status.availableReplicas",
     "1", "broken"},
    {"spec.strategy.type", "OnDelete", SHOWS, "md", "status.upToDateReplicas", "0", "v2"},
    {"spec.template.metadata.annotations", "{note: kept}", SHOWS, "machines",
     "metadata.annotations.note", "kept"},
    {"spec.template.metadata.labels", "{tier: b}", SHOWS, "machines", "metadata.labels.tier", "b"},
    {MACHINE "bootstrap.dataSecretName", "given", REPLACES, "machines",
     "spec.bootstrap.dataSecretName", "given"},
    {MACHINE "clusterName", "other", REFUSED, .text = "clusterName"},
    {MACHINE "failureDomain", "b", REPLACES, "machines", "spec.failureDomain", "b"},
    {MACHINE "nodeDrainTimeout", "1m30s", SHOWS, "machines",
     "spec.deletion.nodeDrainTimeoutSeconds", "90"},
    {MACHINE "providerID", "'x://1'", INERT},
    {MACHINE "version", "v1.35.0", REPLACES, "nodes", "status.nodeInfo.kubeletVersion", "v1.35.0"},
    {MACHINE "infrastructureRef.name", "v2", REPLACES},
    {MACHINE "bootstrap.configRef.name", "absent", SHOWS, "md", "status.conditions",
     "LabConfigTemplate absent does not exist"},
#define REFERENCE(path)                                                                         \
    {path ".apiVersion", "other.example/v1", SHOWS, "md", "status.conditions", "DoesNotExist"}, \
        {path ".kind", "OtherTemplate", SHOWS, "md", "status.conditions", "OtherTemplate"},     \
        {path ".namespace", "elsewhere", REFUSED, .text = "namespace"},                         \
        {path ".fieldPath", "spec", INERT}, {path ".resourceVersion", "'1'", INERT},            \
    {                                                                                           \
        path ".uid", "abc", INERT                                                               \
    }
    REFERENCE(MACHINE "infrastructureRef"),
    REFERENCE(MACHINE "bootstrap.configRef"),
};

static json_t *parse(const char *yaml)
{
    return yaml_parse(yaml, strlen(yaml), NULL);
}

static const char *apply(fixture *f, const struct field_case *change)
{
    json_auto_t *deployment = parse(
        "{apiVersion: cluster.x-k8s.io/v1alpha4, kind: MachineDeployment, metadata: {name: web},"
        " spec: {clusterName: lab, replicas: 2, selector: {}, template: {metadata: {labels: {tier: "
        "a}}, spec: {clusterName: lab, version: v1.34.0,"
        "  bootstrap: {configRef: {apiVersion: " BOOTSTRAP_GROUP
        "/v1alpha4, kind: LabConfigTemplate, name: join}},"
        "  infrastructureRef: {apiVersion: " INFRASTRUCTURE_GROUP
        "/v1alpha4, kind: LabMachineTemplate, name: v1}}}}}");
    if (change != NULL && change->template != NULL)
        tree_set_string(deployment, MACHINE "infrastructureRef.name", change->template);
    if (change != NULL)
        tree_set(deployment, change->path, parse(change->value));
    g_autofree char *text = tree_dump(deployment);
    return fixture_refusal(f, text);
}

static void test_field(const void *row)
{
    const struct field_case *c = row;
    g_autoptr(fixture) f = web_new();
    g_assert_null(apply(f, NULL));
    fixture_settle(f);
    const web_extremes *seen = web_trace(f);
    const char *refusal = apply(f, c);
    if (c->effect == REFUSED) {
        g_assert_nonnull(strstr(refusal, c->text));
        return;
    }
    g_assert_cmpstr(refusal, ==, NULL);
    fixture_run_for(f, MINUTES(3));
    if (c->effect != SHOWS)
        g_assert_cmpint(seen->deleted, ==, c->effect == REPLACES ? 2 : 0);
    if (c->kind == NULL)
        return;
    tree_each(object, fixture_list(f, c->kind)) {
        g_autofree char *value = tree_dump(tree_get(object, c->at));
        g_assert_nonnull(strstr(value, c->text));
    }
    g_assert_cmpuint(fixture_count(f, c->kind), >, 0);
}

static void assert_has_cases(const schema *shape, const char *path)
{
    bool is_covered = false;
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        is_covered |= g_str_equal(cases[i].path, path);
    if (!is_covered && shape->field_count == 0)
        g_test_fail_printf("%s has no asserted effect", path);
    for (size_t i = 0; !is_covered && i < shape->field_count; i++) {
        g_autofree char *below = g_strconcat(path, ".", shape->fields[i].name, NULL);
        assert_has_cases(&shape->fields[i], below);
    }
}

static void every_spec_field_has_a_case(void)
{
    assert_has_cases(schema_field(schema_find("MachineDeployment", "v1alpha4"), "spec"), "spec");
}

static void assert_written(const schema *shape, const json_t *value)
{
    for (size_t i = 0; i < shape->field_count; i++) {
        if (json_object_get(value, shape->fields[i].name) == NULL)
            g_test_fail_printf("%s is never written", shape->fields[i].name);
    }
}

static void every_status_field_is_written(void)
{
    g_autoptr(fixture) f = web_deployed(2, "");
    web_set_node_ready(f, web_machine(f, 0), "False");
    fixture_run(f);
    json_auto_t *old = api_convert(fixture_get(f, WEB), "v1alpha4", &(admission_context){0}, NULL);
    const schema *status = schema_field(schema_find("MachineDeployment", "v1alpha4"), "status");
    assert_written(status, tree_get(old, "status"));
    assert_written(schema_field(status, "conditions")->items,
                   tree_find(tree_get(old, "status.conditions"), "type", "Available"));

    json_auto_t *counts = parse("{replicas: 2, updatedReplicas: 2, readyReplicas: 1, "
                                "availableReplicas: 1, unavailableReplicas: 1}");
    tree_each_member(name, count, counts)
        g_assert_true(tree_equal(tree_get(tree_get(old, "status"), name), count));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *name = g_strconcat("/", cases[i].path, NULL);
        g_test_add_data_func(name, &cases[i], test_field);
    }
    ADD_TEST(every_spec_field_has_a_case);
    ADD_TEST(every_status_field_is_written);
    return g_test_run();
}
