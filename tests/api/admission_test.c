#include "api/admission.h"

#include <string.h>

#include "api/rules.h"
#include "base/patch.h"
#include "schema/describe.h"

#define HEAD(kind)                                                                             \
    "{apiVersion: cluster.x-k8s.io/v1beta2, kind: " kind ", metadata: {name: web, namespace: " \
    "own}, "
#define MACHINE_SPEC                                                                        \
    "{clusterName: c, version: 1.34.0, bootstrap: {dataSecretName: s}, infrastructureRef: " \
    "{apiGroup: g, kind: K, name: i}}"
#define GROUP(kind) HEAD(kind) "spec: {clusterName: c, template: {spec: " MACHINE_SPEC "}}}"
#define IN_TEMPLATE(fields) "spec: {template: {spec: {" fields "}}}"
#define LIMITS(fields) "spec: {rollout: {strategy: {rollingUpdate: {" fields "}}}}"
#define SELECTS(label) \
    "spec: {selector: {matchLabels: {" label "}}, template: {metadata: {labels: {" label "}}}}"
#define ANNOTATED(fields) "metadata: {annotations: {" fields "}}"
#define SIZES(least, most)                                                                 \
    ANNOTATED("cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: '" least "', " \
              "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: '" most "'")

static const char deployment[] = GROUP("MachineDeployment");
static const char set[] = GROUP("MachineSet");
static const char pool[] = GROUP("MachinePool");
static const char machine[] = HEAD("Machine") "spec: " MACHINE_SPEC "}";
static const char check[] =
    HEAD("MachineHealthCheck") "spec: {clusterName: c, selector: {matchLabels: {a: b}}}}";
static const char rule[] = HEAD("MachineDrainRule") "spec: {drain: {behavior: Skip}}}";

static const struct admission_case {
    const char *name, *base;
    const char *edit;    /* A merge patch. */
    const char *refusal; /* How the error starts; NULL if the object is admitted. */
    const char *then;    /* If admitted: a patch that must change nothing. */
    const char *stored;  /* For an update: the patch that makes the stored object. */
} cases[] = {
    {"defaults/deployment", deployment, "{}", NULL,
     "{metadata: {labels: {cluster.x-k8s.io/cluster-name: c}}, spec: {replicas: 1, rollout: {"
     "strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}}, selector: "
     "{matchLabels: {cluster.x-k8s.io/deployment-name: web, cluster.x-k8s.io/cluster-name: c}}, "
     "template: {spec: {version: v1.34.0}}}}"},
    {"defaults/on-delete", deployment, "spec: {rollout: {strategy: {type: OnDelete}}}", NULL,
     "spec: {rollout: {strategy: {rollingUpdate: null}}}"},
    {"defaults/set", set, "{}", NULL, SELECTS("cluster.x-k8s.io/set-name: web")},
    {"defaults/pool", pool, "{}", NULL, IN_TEMPLATE("deletion: {nodeDeletionTimeoutSeconds: 10}")},
    {"defaults/machine", machine, "{}", NULL, "spec: {deletion: {nodeDeletionTimeoutSeconds: 10}}"},
    {"defaults/check", check, "{}", NULL, "spec: {checks: {nodeStartupTimeoutSeconds: 600}}"},
    {"replicas/kept-by-a-pool", pool, "{}", NULL, "spec: {replicas: 6}", "spec: {replicas: 6}"},
    {"replicas/kept-by-a-set", set, "{}", NULL, "spec: {replicas: 0}", "spec: {replicas: 0}"},
    {"autoscaled/starts-at-least", pool, SIZES("2", "9"), NULL, "spec: {replicas: 2}"},
    {"autoscaled/keeps-size", pool, SIZES("2", "9"), NULL, "spec: {replicas: 7}",
     "spec: {replicas: 7}"},
    {"autoscaled/is-clamped", pool, SIZES("2", "9"), NULL, "spec: {replicas: 9}",
     "spec: {replicas: 70}"},
    {"autoscaled/malformed", pool, SIZES("two", "9"), "metadata.annotations["},
    {"limits/both-zero", deployment, LIMITS("maxSurge: 0%"),
     "spec.rollout.strategy.rollingUpdate: "},
    {"limits/quoted", deployment, LIMITS("maxSurge: '1'"),
     "spec.rollout.strategy.rollingUpdate.maxSurge"},
    {"limits/negative", deployment, LIMITS("maxUnavailable: -1"),
     "spec.rollout.strategy.rollingUpdate.maxUn"},
    {"replicas/negative", set, "spec: {replicas: -1}", "spec.replicas: must be 0 or more"},
    {"replicas/past-int32", set, "spec: {replicas: 2147483648}",
     "spec.replicas: must be 2147483647 or"},
    {"replicas/wrong-type", set, "spec: {replicas: '3'}", "spec.replicas: must be an integer"},
    {"version/two-numbers", pool, IN_TEMPLATE("version: v1.34"), "spec.template.spec.version"},
    {"version/with-build", pool, IN_TEMPLATE("version: v1.34.0+rke2r1"), NULL},
    {"cluster/differs", pool, IN_TEMPLATE("clusterName: d"), "spec.template.spec.clusterName"},
    {"cluster/changes", machine, "spec: {clusterName: d}", "spec.clusterName: cannot", NULL, "{}"},
    {"bootstrap/none", machine, "spec: {bootstrap: {dataSecretName: null}}",
     "spec.bootstrap: needs"},
    {"bootstrap/empty-counts", machine, "spec: {bootstrap: {dataSecretName: ''}}", NULL},
    {"bootstrap/none-in-pool", machine,
     "{metadata: {labels: {cluster.x-k8s.io/pool-name: p}}, spec: {bootstrap: {dataSecretName: "
     "null}}}"},
    {"selector/misses", set, "spec: {selector: {matchLabels: {a: b}}}",
     "spec.template.metadata.labels"},
    {"selector/other-deployment", deployment, SELECTS("cluster.x-k8s.io/deployment-name: x"),
     "spec.selector"},
    {"selector/a-set-name", deployment, SELECTS("cluster.x-k8s.io/set-name: web"), "spec.selector"},
    {"selector/other-set", set, SELECTS("cluster.x-k8s.io/set-name: x"), "spec.selector"},
    {"selector/excludes-own-name", set,
     "spec: {selector: {matchExpressions: [{key: cluster.x-k8s.io/set-name, operator: "
     "DoesNotExist}]}}",
     "spec.selector: must allow"},
    {"selector/expression", deployment,
     "spec: {selector: {matchExpressions: [{key: a, operator: NotIn, values: [b, c]}]}}"},
    {"selector/bad-operator", set, "spec: {selector: {matchExpressions: [{key: a, operator: in}]}}",
     "spec.selector.matchExpressions[0].operator"},
    {"selector/no-name-to-select", deployment, "metadata: {name: null, generateName: web-}",
     "spec.selector"},
    {"stored-fault/is-forgiven", set, SELECTS("cluster.x-k8s.io/set-name: x"), NULL, NULL,
     "{metadata: {finalizers: [f]}, " SELECTS("cluster.x-k8s.io/set-name: x") "}"},
    {"stored-fault/cannot-be-swapped", set, SELECTS("cluster.x-k8s.io/set-name: z"),
     "spec.selector", NULL, SELECTS("cluster.x-k8s.io/set-name: x")},
    {"taints/allowed", set,
     IN_TEMPLATE("taints: [{key: gpu, effect: NoSchedule, propagation: Always}]")},
    {"taints/reserved", set,
     IN_TEMPLATE("taints: [{key: node.kubernetes.io/a, effect: NoSchedule, propagation: Always}]"),
     "spec.template.spec.taints[0].key"},
    {"taints/on-pool", pool,
     IN_TEMPLATE("taints: [{key: gpu, effect: NoSchedule, propagation: Always}]")},
    {"naming/not-random", set, "spec: {machineNaming: {template: a}}",
     "spec.machineNaming.template"},
    {"naming/no-subdomain", set, "spec: {machineNaming: {template: 'A_{{ .random }}'}}",
     "spec.machineNaming"},
    {"naming/good", set, "spec: {machineNaming: {template: '{{ .cluster.name }}-{{ .random }}'}}"},
    {"policy/malformed", deployment, ANNOTATED("drover/canary: soon"),
     "metadata.annotations[drover/canary]"},
    {"policy/misspelt", pool, ANNOTATED("drover/max-age: 720h"),
     "metadata.annotations[drover/max-age]: unknown"},
    {"policy/others-pass", pool,
     ANNOTATED("drover/adopt: 'true', drover/store-identity: a, drover/original-uid: b")},
    {"preflight/unknown", set, ANNOTATED("machineset.cluster.x-k8s.io/skip-preflight-checks: Any"),
     "metadata."},
    {"check/empty-selector", check, "spec: {selector: {matchLabels: null}}", "spec.selector"},
    {"check/short-startup", check, "spec: {checks: {nodeStartupTimeoutSeconds: 29}}",
     "spec.checks.node"},
    {"check/circular", check,
     "spec: {checks: {unhealthyMachineConditions: [{type: Ready, status: 'False', timeoutSeconds: "
     "1}]}}",
     "spec.checks.unhealthyMachineConditions[0].type"},
    {"check/backward-range", check, "spec: {remediation: {triggerIf: {unhealthyInRange: '[3-1]'}}}",
     "spec.rem"},
    {"drain/order-without-drain", rule, "spec: {drain: {order: 1}}", "spec.drain.order"},
    {"drain/repeated-entry", rule, "spec: {pods: [{selector: {}}, {selector: {}}]}",
     "spec.pods[1]"},
    {"reference/other-namespace", machine,
     "{apiVersion: cluster.x-k8s.io/v1beta1, spec: {infrastructureRef: {apiGroup: null, "
     "apiVersion: g/v1, namespace: other}}}",
     "spec.infrastructureRef.namespace"},
    {"reference/own-namespace", machine,
     "{apiVersion: cluster.x-k8s.io/v1beta1, spec: {infrastructureRef: {apiGroup: null, "
     "apiVersion: g/v1, namespace: own}}}"},
};

static json_t *patched(json_t *object, const char *patch_text)
{
    json_auto_t *patch = yaml_parse(patch_text, strlen(patch_text), NULL);
    g_assert_nonnull(patch);
    patch_apply(object, patch);
    return object;
}

static json_t *stored_form(const char *base, const char *edit)
{
    json_auto_t *written = patched(patched(json_object(), base), edit);
    return api_convert(written, "v1beta2", NULL, NULL);
}

static void test_case(const void *row)
{
    const struct admission_case *c = row;
    json_auto_t *object = stored_form(c->base, c->edit);
    json_auto_t *old = c->stored != NULL ? stored_form(c->base, c->stored) : NULL;
    g_autoptr(GError) error = NULL;
    api_admit(object, old, NULL, &error);
    if (c->refusal != NULL) {
        g_assert_error(error, DROVER_ERROR, ERROR_INVALID);
        g_autofree char *start = g_strndup(error->message, strlen(c->refusal));
        g_assert_cmpstr(start, ==, c->refusal);
        return;
    }
    g_assert_no_error(error);

    json_auto_t *again = patched(json_deep_copy(object), c->then != NULL ? c->then : "{}");
    g_assert_true(json_equal(again, object));
    g_assert_true(api_admit(again, object, NULL, NULL));
    g_assert_true(json_equal(again, object));
}

static void assert_documented(const schema *shape)
{
    if (shape->about == NULL)
        g_error("%s has no description", shape->name);
    const schema *object = schema_innermost(shape);
    g_assert_true(object->type != SCHEMA_LIST && object->type != SCHEMA_MAP);
    if (object->pattern != NULL)
        g_regex_unref(g_regex_new(object->pattern, 0, 0, NULL));
    if (shape->fallback != NULL) {
        g_auto(fault_list) faults = {0};
        schema_check(shape, shape->fallback, &faults);
        g_assert_cmpuint(faults.count, ==, 0);
    }
    for (size_t i = 0; i < object->field_count; i++)
        assert_documented(&object->fields[i]);
}

static void test_every_schema_is_sound(void)
{
    for (const kind_rules *const *rules = rules_list(); *rules != NULL; rules++) {
        g_assert_nonnull(rules_version(*rules, (*rules)->kind->version));
        for (const api_version *version = (*rules)->versions; version->name != NULL; version++)
            assert_documented(schema_find((*rules)->kind->name, version->name));
    }
}

static void test_made_up_kinds_can_be_forgotten(void)
{
    const api_kind *earlier = kind_of("example.org", "Box");
    guint count = kinds_made_up();
    for (int round = 0; round < 2; round++) {
        g_assert_cmpstr(kind_of("example.org", "Crate")->plural, ==, "crates");
        g_assert_true(kind_of("example.org", "Box") == earlier);
        g_assert_cmpuint(kinds_made_up(), ==, count + 1);
        kinds_forget_since(count);
        g_assert_cmpuint(kinds_made_up(), ==, count);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *name = g_strconcat("/admission/", cases[i].name, NULL);
        g_test_add_data_func(name, &cases[i], test_case);
    }
    g_test_add_func("/kinds/can-be-forgotten", test_made_up_kinds_can_be_forgotten);
    g_test_add_func("/schemas/are-sound", test_every_schema_is_sound);
    return g_test_run();
}
