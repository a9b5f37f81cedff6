/* What a plan says of the Pods on the Nodes that it removes. Budgets get their status from the
 * test; tests/e2e/test_plan_workloads.py checks the same against Kubernetes' own controllers. */
#include <string.h>

#include "api/core/kinds.h"
#include "api/names.h"
#include "api/scheduling/constraints.h"
#include "api/scheduling/resources.h"
#include "azure_fixture.h"
#include "base/nonempty.h"
#include "base/yaml.h"
#include "eks_fixture.h"
#include "planning.h"

#define ROLL "spec: {template: {spec: {version: v1.34.1}}}"
#define ROLL_WITH(spec) "spec: {template: {spec: {version: v1.34.1, " spec "}}}"
#define SHRINK "spec: {replicas: 2}"
#define DELETE ""

#define CPU(amount) "containers: [{resources: {requests: {cpu: " amount "}}}]"
#define CLAIM "volumes: [{persistentVolumeClaim: {claimName: data}}]"
#define AFFINITY(terms)                                                          \
    "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: " \
    "{nodeSelectorTerms: " terms "}}}"
#define APART(key)                                                                  \
    "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: " \
    "[{topologyKey: " key ", labelSelector: {matchLabels: {app: db}}}]}}"
#define VOLUME(fields)                                                     \
    "{apiVersion: v1, kind: PersistentVolume, metadata: {name: v}, spec: " \
    "{claimRef: {namespace: default, name: data}, " fields "}}"
#define VOLUME_AT(key, value)                                                             \
    VOLUME("nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: " key \
           ", operator: In, values: [" value "]}]}]}}")
#define RULE(behavior, more)                                                                     \
    "{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineDrainRule, metadata: {name: r}, spec: " \
    "{drain: {behavior: " behavior "}, " more "}}"
#define RELEASED_POD                                                                     \
    "{apiVersion: v1, kind: Pod, metadata: {name: old, labels: {app: db}, annotations: " \
    "{" ANNOTATION_RELEASED ": '{}'}}, spec: {nodeName: NODE}}"
#define TAINTED "spec: {taints: [{key: gpu, value: 'yes', effect: NoSchedule}]}"

/* A workload in the namespace "default", whose Pods are labelled app=NAME. */
typedef struct {
    const char *name;
    const char *nodes; /* A digit for each Pod: the number of its Node. */
    const char *spec;  /* Of its Pods. */
    const char *kind;  /* By default Deployment. "Pod" for Pods that have no controller. */
    int unready;       /* The first so many. */
    bool surges;
    const char *labels;
    int needs;          /* Unless 0, it has a budget that needs so many healthy Pods, */
    const char *policy; /* with this unhealthyPodEvictionPolicy. */
} app;

G_GNUC_PRINTF(1, 2) static json_t *yaml(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autoptr(GError) error = NULL;
    json_t *tree = yaml_parse(text, strlen(text), &error);
    g_assert_no_error(error);
    return tree;
}

/* Takes over `object`, and puts it into the workload cluster as it is, with its status. */
static void put(fixture *f, json_t *object)
{
    if (!kind_of_object(object)->cluster_scoped)
        tree_set_string(object, "metadata.namespace", "default");
    g_autofree char *uid = g_uuid_string_random();
    tree_set_string(object, "metadata.uid", uid);
    embedded_import(fixture_simulation(f)->nodes, object);
    json_decref(object);
}

static const char *node_name(fixture *f, size_t number)
{
    return tree_string(json_array_get(fixture_list(f, "nodes"), number), "metadata.name");
}

static void add_app(fixture *f, const app *made)
{
    const char *kind = nonempty_or(made->kind, "Deployment");
    bool is_deployment = g_str_equal(kind, "Deployment"), is_bare = g_str_equal(kind, "Pod");
    int count = (int)strlen(made->nodes), healthy = count - made->unready;
    for (int i = 0; i < count; i++) {
        json_t *pod = yaml(
            "{apiVersion: v1, kind: Pod, metadata: {name: %s-%d, labels: {app: %s, "
            "pod-template-hash: x7, %s}, ownerReferences: [{apiVersion: apps/v1, kind: %s, name: "
            "%s%s, uid: u, controller: true}]}, spec: {nodeName: %s, %s}, status: {phase: Running, "
            "conditions: [{type: Ready, status: '%s'}]}}",
            made->name, i, made->name, nonempty_or(made->labels, ""),
            is_deployment ? "ReplicaSet" : kind, made->name, is_deployment ? "-x7" : "",
            node_name(f, (size_t)(made->nodes[i] - '0')), nonempty_or(made->spec, ""),
            i < made->unready ? "False" : "True");
        if (is_bare)
            tree_set(pod, "metadata.ownerReferences", NULL);
        put(f, pod);
    }
    if (!is_bare)
        put(f, yaml("{apiVersion: apps/v1, kind: %s, metadata: {name: %s, annotations: "
                    "{" ANNOTATION_SURGE_BEFORE_EVICT ": '%s'}}, spec: {replicas: %d}}",
                    kind, made->name, made->surges ? "true" : "false", count));
    if (made->needs > 0)
        put(f,
            yaml("{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: %s}, spec: "
                 "{selector: {matchLabels: {app: %s}}, unhealthyPodEvictionPolicy: %s}, status: "
                 "{expectedPods: %d, currentHealthy: %d, desiredHealthy: %d, "
                 "disruptionsAllowed: %d}}",
                 made->name, made->name, nonempty_or(made->policy, "IfHealthyBudget"), count,
                 healthy, made->needs, MAX(healthy - made->needs, 0)));
}

/* `patch` is YAML, or DELETE. */
static void add_step(change *edit, const api_kind *kind, const char *name, const char *patch)
{
    change_add(edit,
               (step){.type = *patch != '\0' ? STEP_PATCH : STEP_DELETE,
                      .kind = kind,
                      .namespace = "default",
                      .name = name,
                      .body = *patch != '\0' ? arena_tree(edit->memory, yaml("%s", patch)) : NULL});
}

static json_t *workloads_of(fixture *f, change *edit)
{
    simulation_stop(fixture_simulation(f));
    g_autoptr(change_plan) plan = fixture_plan(f, edit, true);
    return workload_report_to_json(plan->workloads);
}

static json_t *workloads_after(fixture *f, const api_kind *kind, const char *name,
                               const char *patch)
{
    g_autoptr(change) edit = change_new();
    add_step(edit, kind, name, patch);
    return workloads_of(f, edit);
}

/* Takes over `report`. Each finding is "TYPE NAME PODS", then its details, and "?" if uncertain. */
static void assert_findings(json_t *report, const char *wanted)
{
    static const char *const details[] = {"otherBudget", "cause", "resource", "zone"};
    g_autoptr(GString) text = g_string_new(NULL);
    bool blocks = false;
    tree_each(each, tree_get(report, "findings")) {
        g_string_append_printf(text, "%s%s %s %d", text->len > 0 ? "; " : "",
                               tree_string(each, "type"), tree_string(each, "name"),
                               (int)tree_int(each, "podCount", 0));
        for (size_t i = 0; i < G_N_ELEMENTS(details); i++) {
            if (tree_string(each, details[i]) != NULL)
                g_string_append_printf(text, " %s", tree_string(each, details[i]));
        }
        if (tree_get(each, "drainTimeoutSeconds") != NULL) {
            g_assert_false(tree_bool(each, "blocks"));
            g_string_append_printf(text, " for %ds", (int)tree_int(each, "drainTimeoutSeconds", 0));
        }
        g_string_append(text, tree_bool(each, "certain") ? "" : "?");
        blocks |= tree_bool(each, "blocks");
    }
    g_assert_cmpstr(text->str, ==, wanted);
    g_assert_true(tree_bool(report, "checked"));
    g_assert_cmpint(tree_bool(report, "blocked"), ==, blocks);
    json_decref(report);
}

/* A deployment of three Nodes with 4 CPUs each, in the zones a, b and c. Node 0 goes first. */

static void furnish_nodes(fixture *f)
{
    for (size_t i = 0; i < fixture_count(f, "nodes"); i++) {
        const json_t *node = json_array_get(fixture_list(f, "nodes"), i);
        fixture_patch(f, fixture_name(f, node),
                      "metadata: {labels: {" LABEL_ZONE ": %c, " LABEL_HOSTNAME
                      ": host%zu, rank: '%zu'}}",
                      (int)('a' + i), i, i);
        fixture_patch_status(f, fixture_name(f, node),
                             "status: {allocatable: {cpu: '4', memory: 16Gi, pods: '4'}}");
    }
}

static const char *machine_of_node(fixture *f, size_t number)
{
    return fixture_name(
        f, tree_find(fixture_list(f, "machines"), "status.nodeRef.name", node_name(f, number)));
}

static fixture *three_nodes(void)
{
    fixture *f = web_deployed(3, "");
    furnish_nodes(f);
    web_annotate(f, machine_of_node(f, 0), ANNOTATION_DELETE_MACHINE, "yes");
    fixture_settle(f);
    return f;
}

static const struct deployment_case {
    const char *name;
    const char *edit;
    const char *findings;
    app apps[3];
    const char *object;       /* For the workload cluster. NODE is the name of Node 0. */
    const char *rule;         /* For the store. */
    const char *staying_node; /* A patch of Nodes 1 and 2. */
} cases[] = {
    {"budget/has-room", ROLL, "", {{"db", "012", .needs = 2}}},
    {"budget/needs-all", ROLL, "budgetBlocks db 3", {{"db", "012", .needs = 3}}},
    {"budget/is-on-nodes-that-stay", SHRINK, "", {{"db", "12", .needs = 2}}},
    {"budget/is-on-the-node-that-goes", SHRINK, "budgetBlocks db 1", {{"db", "01", .needs = 2}}},
    {"budget/is-busy", ROLL, "budgetBusy db 2", {{"db", "012", .needs = 2, .unready = 1}}},
    {"budget/keeps-unhealthy-pods",
     ROLL,
     "budgetBusy db 3",
     {{"db", "012", .needs = 2, .unready = 3}}},
    {"budget/lets-unhealthy-pods-go",
     ROLL,
     "",
     {{"db", "012", .needs = 3, .unready = 3, .policy = "AlwaysAllow"}}},
    {"budget/is-waived-by-a-new-timeout",
     ROLL_WITH("deletion: {nodeDrainTimeoutSeconds: 600}"),
     "budgetBlocks db 1 for 600s; singleReplica db 1",
     {{"db", "0", .needs = 1}}},
    {"budget/a-timeout-of-0-is-none",
     ROLL_WITH("deletion: {nodeDrainTimeoutSeconds: 0}"),
     "budgetBlocks db 1",
     {{"db", "0", .needs = 1}}},
    {"budget/is-not-asked-without-a-drain",
     "spec: {replicas: 2, template: {metadata: {annotations: {" ANNOTATION_SKIP_DRAIN ": ''}}}}",
     "singleReplica db 1",
     {{"db", "0", .needs = 1}}},
    {"budget/overlaps-another",
     ROLL,
     "severalBudgets all 3 db",
     {{"db", "012", .needs = 1}},
     .object = "{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: all},"
               " spec: {selector: {}}, status: {disruptionsAllowed: 3}}"},
    {"budget/runs-out-on-bare-pods",
     ROLL,
     "budgetRunsOut db 2; noController db-0 1; noController db-1 1",
     {{"db", "01", .kind = "Pod", .needs = 1}}},
    {"budget/spares-one-bare-pod",
     SHRINK,
     "noController db-0 1",
     {{"db", "01", .kind = "Pod", .needs = 1}}},
    {"budget/loses-a-pod-that-was-unhealthy",
     SHRINK,
     "budgetRunsOut db 1; noController db-0 1; noController db-1 1",
     {{"db", "001", .kind = "Pod", .needs = 2, .unready = 1}}},
    {"budget/becomes-busy",
     SHRINK,
     "noController db-1 1; noController db-2 1; budgetBusy db 2",
     {{"db", "1001", .kind = "Pod", .needs = 2, .unready = 1}}},
    {"budget/runs-out-with-no-node-left",
     DELETE,
     "budgetRunsOut db 3; noRoom db 3 noNode",
     {{"db", "012", .needs = 2}}},
    {"budget/may-run-out-in-a-scramble",
     SHRINK,
     "budgetRunsOut b 2?; noRoom b 1 resource cpu",
     {{"a", "012", CPU("2")}, {"b", "00", CPU("1500m"), .needs = 1}}},

    {"surge/keeps-one-replica-up", ROLL, "", {{"db", "0", .surges = true, .needs = 1}}},
    {"surge/follows-a-recovery",
     ROLL,
     "budgetBusy db 1",
     {{"db", "0", .surges = true, .needs = 1, .unready = 1}}},
    {"surge/has-begun-and-is-not-enough",
     ROLL,
     "budgetBlocks db 2",
     {{"db", "1", .surges = true, .needs = 2}},
     RELEASED_POD},
    {"surge/needs-room",
     DELETE,
     "surgeHasNoRoom db 1; noRoom db 1 noNode",
     {{"db", "0", .surges = true}}},

    {"rule/skips-a-guarded-pod", ROLL, "", {{"db", "01", .needs = 2}}, .rule = RULE("Skip", "")},
    {"rule/is-for-other-machines",
     ROLL,
     "budgetBlocks db 2",
     {{"db", "01", .needs = 2}},
     .rule = RULE("Skip", "machines: [{selector: {matchLabels: {a: b}}}]")},
    {"rule/chooses-by-namespace",
     ROLL,
     "",
     {{"db", "01", .needs = 2}},
     .object = "{apiVersion: v1, kind: Namespace, metadata: {name: default, labels: {a: b}}}",
     .rule = RULE("Skip", "pods: [{namespaceSelector: {matchLabels: {a: b}}}]")},
    {"rule/waits-for-a-server",
     ROLL,
     "neverCompletes db 2",
     {{"db", "01"}},
     .rule = RULE("WaitCompleted", "")},
    {"rule/label-waits-for-a-job",
     ROLL,
     "awaitsCompletion job-0 1",
     {{"job", "0", "restartPolicy: Never", "Pod", .labels = LABEL_DRAIN ": wait-completed"}}},

    {"loss/single-replicas",
     ROLL,
     "singleReplica a 1; singleReplica c 1; singleReplica b 1",
     {{"a", "0"}, {"b", "1", .kind = "StatefulSet"}, {"c", "2", .kind = "ReplicaSet"}}},
    {"loss/down-already", ROLL, "", {{"a", "0", .unready = 1}}},
    {"loss/empty-dir",
     ROLL,
     "emptyDir a 2",
     {{"a", "01", "volumes: [{emptyDir: {}}]"},
      {"b", "01", "volumes: [{emptyDir: {medium: Memory}}]"},
      {"c", "012", "volumes: [{emptyDir: {}}]", "DaemonSet", .needs = 3}}},

    {"volume/loses-its-zone",
     SHRINK,
     "volumeStranded db 1 volume a",
     {{"db", "0", CLAIM}},
     VOLUME_AT(LABEL_ZONE, "a")},
    {"volume/has-another-zone",
     SHRINK,
     "singleReplica db 1",
     {{"db", "0", CLAIM}},
     VOLUME_AT(LABEL_ZONE, "a, b")},
    {"volume/gets-a-successor",
     ROLL,
     "singleReplica db 1",
     {{"db", "0", CLAIM}},
     VOLUME_AT(LABEL_ZONE, "a")},
    {"volume/is-left-by-a-move",
     ROLL_WITH("failureDomain: b"),
     "volumeStranded db 1 volume a",
     {{"db", "0", CLAIM}},
     VOLUME_AT(LABEL_ZONE, "a")},
    {"volume/is-local",
     ROLL,
     "volumeStranded db 1 volume",
     {{"db", "0", CLAIM}},
     VOLUME_AT(LABEL_HOSTNAME, "host0")},
    {"volume/has-only-a-label",
     SHRINK,
     "volumeStranded db 1 volume a",
     {{"db", "0", CLAIM}},
     "{apiVersion: v1, kind: PersistentVolume, metadata: {name: v, labels: {" LABEL_ZONE ": a__z}},"
     " spec: {claimRef: {namespace: default, name: data}}}"},

    {"fit/exactly", SHRINK, "", {{"a", "0012", CPU("2")}}},
    {"fit/not-quite", SHRINK, "noRoom a 1 resource cpu", {{"a", "012", CPU("2001m")}}},
    {"fit/full-nodes-roll",
     ROLL,
     "",
     {{"a", "012", CPU("3")}, {"b", "012", CPU("1"), "DaemonSet"}}},
    {"fit/daemons-take-room",
     SHRINK,
     "noRoom a 1 resource cpu",
     {{"a", "012", CPU("2")}, {"b", "012", CPU("1"), "DaemonSet"}}},
    {"fit/too-many-pods", SHRINK, "noRoom a 1 resource pods", {{"a", "000111222"}}},
    {"fit/no-gpu",
     SHRINK,
     "noRoom a 2 resource example.com/gpu",
     {{"a", "00", "containers: [{resources: {requests: {example.com/gpu: 1}}}]"}}},
    {"fit/cordoned",
     SHRINK,
     "noRoom a 2 noNode",
     {{"a", "00"}},
     .staying_node = "spec: {unschedulable: true}"},
    {"fit/node-selector",
     SHRINK,
     "noRoom a 2 selector",
     {{"a", "00", "nodeSelector: {rank: '0'}"}, {"b", "00", "nodeSelector: {rank: '1'}"}}},
    {"fit/node-affinity",
     SHRINK,
     "noRoom a 2 selector",
     {{"a", "00", AFFINITY("[{matchExpressions: [{key: rank, operator: Lt, values: ['1']}]}, {}]")},
      {"b", "00",
       AFFINITY("[{}, {matchExpressions: [{key: rank, operator: Gt, values: ['1']}]}]")}}},
    {"fit/taints",
     SHRINK,
     "noRoom a 2 taint",
     {{"a", "00", "tolerations: [{key: gpu, value: 'no'}]"},
      {"b", "00", "tolerations: [{key: gpu, value: 'yes'}]"},
      {"c", "00", "tolerations: [{operator: Exists}]"}},
     .staying_node = TAINTED},
    {"fit/a-taint-by-hand-is-not-inherited",
     ROLL,
     "",
     {{"a", "1122", CPU("2")}},
     .staying_node = TAINTED},
    {"fit/a-new-taint",
     ROLL_WITH("taints: [{key: gpu, effect: NoSchedule, propagation: Always}]"),
     "noRoom a 2 taint",
     {{"a", "01"}}},
    {"fit/one-on-each-host",
     SHRINK,
     "noRoom db 1 antiAffinity",
     {{"db", "012", APART(LABEL_HOSTNAME)}}},
    {"fit/a-host-is-free", SHRINK, "", {{"db", "01", APART(LABEL_HOSTNAME)}}},
    {"fit/one-in-each-zone-rolls", ROLL, "", {{"db", "012", APART(LABEL_ZONE)}}},
    {"fit/an-autoscaler-may-help",
     "{metadata: {annotations: {" ANNOTATION_AUTOSCALER_MIN ": '1', " ANNOTATION_AUTOSCALER_MAX
     ": '9'}}, " SHRINK "}",
     "needsNewNodes web 2?",
     {{"a", "0012", CPU("3"), .needs = 3}}},
};

static void test_deployment(const void *row)
{
    const struct deployment_case *c = row;
    g_autoptr(fixture) f = three_nodes();
    for (size_t i = 1; c->staying_node != NULL && i <= 2; i++)
        fixture_patch(f, fixture_name(f, json_array_get(fixture_list(f, "nodes"), i)), "%s",
                      c->staying_node);
    if (c->rule != NULL)
        fixture_apply(f, "%s", c->rule);
    simulation_stop(fixture_simulation(f));
    for (size_t i = 0; i < G_N_ELEMENTS(c->apps) && c->apps[i].name != NULL; i++)
        add_app(f, &c->apps[i]);
    g_autoptr(GString) object = g_string_new(c->object);
    g_string_replace(object, "NODE", node_name(f, 0), 0);
    if (c->object != NULL)
        put(f, yaml("%s", object->str));
    assert_findings(workloads_after(f, &machine_deployment_kind, "web", c->edit), c->findings);
}

/* Other groups, and other ways to go */

static const app guarded = {"db", "012", .needs = 3};

static void test_one_machine_deleted(void)
{
    g_autoptr(fixture) f = three_nodes();
    add_app(f, &guarded);
    json_t *report =
        workloads_after(f, &machine_kind, strrchr(machine_of_node(f, 1), '/') + 1, DELETE);
    const json_t *pod =
        json_array_get(tree_get(json_array_get(tree_get(report, "findings"), 0), "pods"), 0);
    g_assert_cmpstr(tree_string(pod, "name"), ==, "db-1");
    g_assert_cmpstr(tree_string(pod, "node"), ==, node_name(f, 1));
    g_assert_cmpstr(tree_string(pod, "group"), ==, "MachineDeployment default/web");
    assert_findings(report, "budgetBlocks db 1");
}

static void test_set_and_machine_with_no_owner(void)
{
    g_autoptr(fixture) f = three_nodes();
    fixture_delete_cascading(f, WEB, CASCADE_ORPHAN);
    fixture_settle(f);
    add_app(f, &guarded);
    const json_t *set = json_array_get(fixture_list(f, "machinesets"), 0);
    assert_findings(
        workloads_after(f, &machine_set_kind, tree_string(set, "metadata.name"), SHRINK),
        "budgetBlocks db 1");

    const char *lone = machine_of_node(f, 2);
    fixture_patch(f, fixture_name(f, set), "spec: {replicas: 2}");
    fixture_patch(f, lone,
                  "metadata: {ownerReferences: null, labels: {" LABEL_SET
                  ": null, " LABEL_DEPLOYMENT ": null, " LABEL_TEMPLATE_HASH ": null}}");
    assert_findings(workloads_after(f, &machine_kind, strrchr(lone, '/') + 1, DELETE),
                    "budgetBlocks db 1");
}

/* Nothing is known of a new group's Nodes, so neither "it fits" nor "it blocks" can be said. */
static void test_move_to_a_new_group(void)
{
    g_autoptr(fixture) f = three_nodes();
    add_app(f, &(app){"db", "012", .needs = 2});
    simulation_stop(fixture_simulation(f));
    web_create(f, "next", 3, "");
    assert_findings(workloads_after(f, &machine_deployment_kind, "web", DELETE),
                    "needsNewNodes next 3?");
}

static void test_smaller_machines(void)
{
    g_autoptr(aws_fixture) aws =
        aws_fixture_with_pool(3, "awsLaunchTemplate: {instanceType: m5.xlarge}");
    furnish_nodes(aws->fixture);
    add_app(aws->fixture, &(app){"a", "012", CPU("3")});
    assert_findings(workloads_after(aws->fixture, kind_by_alias("awsmp"), "web",
                                    "spec: {awsLaunchTemplate: {instanceType: m5.large}}"),
                    "noRoom a 3 resource cpu");
}

static void test_pool(void)
{
    g_autoptr(aws_fixture) aws = aws_fixture_with_pool(3, "");
    fixture *f = aws->fixture;
    add_app(f, &guarded);
    assert_findings(workloads_after(f, &machine_pool_kind, "web", ROLL), "budgetBlocks db 3");
    assert_findings(workloads_after(f, &machine_pool_kind, "web", SHRINK), "budgetBlocks db 1");
    assert_findings(workloads_after(f, &machine_pool_kind, "web", DELETE),
                    "budgetBlocks db 3; noRoom db 3 noNode");
}

/* As after an autoscaler has grown it while no command ran. */
static void test_instances_that_the_state_lacks(void)
{
    g_autoptr(aws_fixture) aws = aws_fixture_with_pool(1, "");
    fixture *f = aws->fixture;
    simulation_stop(fixture_simulation(f));
    aws_meddle_scaling(aws, "UpdateAutoScalingGroup&AutoScalingGroupName=web&DesiredCapacity=3");
    fixture_run_for(f, MINUTES(5));
    add_app(f, &guarded);
    assert_findings(workloads_after(f, &machine_pool_kind, "web", SHRINK), "budgetBlocks db 1");
    assert_findings(workloads_after(f, &machine_pool_kind, "web", DELETE),
                    "budgetBlocks db 3; noRoom db 3 noNode");
}

/* Its cloud knows nothing of drover's timeout and surge, but drover drains it for a deletion. */
static void check_managed_pool(fixture *f, const api_kind *kind, const char *upgrade,
                               const char *at_scale_down)
{
    fixture_patch(f, "mp/web",
                  "spec: {template: {spec: {deletion: {nodeDrainTimeoutSeconds: 60}}}}");
    fixture_settle(f);
    add_app(f, &(app){"db", "0", .surges = true, .needs = 1});
    add_app(f, &(app){"mq", "12", .needs = 2});
    assert_findings(workloads_after(f, kind, "web", upgrade),
                    "budgetBlocks db 1; budgetBlocks mq 2");
    assert_findings(workloads_after(f, &machine_pool_kind, "web", SHRINK), at_scale_down);
    assert_findings(
        workloads_after(f, &machine_pool_kind, "web", DELETE),
        "budgetBlocks mq 2 for 60s; budgetRunsOut db 1 for 60s; surgeHasNoRoom db 1 for 60s; "
        "noRoom db 1 noNode; noRoom mq 2 noNode");
}

static void test_eks_node_group(void)
{
    g_autoptr(aws_fixture) aws = eks_fixture_with_pool(3, "");
    check_managed_pool(aws->fixture, kind_by_alias("awsmmp"), "spec: {amiVersion: 1.33.9-20300101}",
                       "budgetBlocks mq 2 for 60s?");
}

static void test_aks_pool(void)
{
    g_autoptr(azure_fixture) azure = azure_fixture_new(1, true);
    azure_add_aks_pool(azure, "web", 3, "");
    azure_settle(azure);
    check_managed_pool(azure->f, &machine_pool_kind, "spec: {template: {spec: {version: v1.33.5}}}",
                       "budgetBlocks db 1?; budgetBlocks mq 2?");
}

/* The plan names the machine that then goes. */
static void test_scale_down_spares_blocked_drains(void)
{
    g_autoptr(fixture) f = web_deployed(3, "");
    add_app(f, &(app){"db", "01", .needs = 2});
    const char *unguarded = machine_of_node(f, 2);
    g_autoptr(change) edit = change_new();
    add_step(edit, &machine_deployment_kind, "web", SHRINK);
    simulation_stop(fixture_simulation(f));
    g_autoptr(change_plan) plan = fixture_plan(f, edit, true);
    assert_findings(workload_report_to_json(plan->workloads), "");
    const planned_group *group = plan->groups->pdata[0];
    g_assert_cmpstrv(group->machines.ending, ((const char *[]){strrchr(unguarded, '/') + 1, NULL}));

    simulation_start(fixture_simulation(f));
    fixture_patch(f, WEB, SHRINK);
    fixture_settle(f);
    g_assert_null(fixture_get(f, unguarded));
}

static void test_a_starting_machine_has_room(void)
{
    g_autoptr(fixture) f = three_nodes();
    add_app(f, &(app){"a", "012", CPU("3")});
    web_roll(f, "v2");
    fixture_run_for(f, SECONDS(5));
    g_assert_cmpuint(fixture_count(f, "machines"), ==, fixture_count(f, "nodes") + 1);
    g_autoptr(change) none = change_new();
    json_t *report = workloads_of(f, none);
    g_assert_cmpint(tree_int(report, "pods", 0), ==, 3);
    assert_findings(report, "");
}

/* As under a manager: only there does a control plane go with its Cluster. */
static json_t *workloads_after_deleting_cluster(fixture *f)
{
    simulation *sim = fixture_simulation(f);
    g_autoptr(change) edit = change_new();
    add_step(edit, &cluster_kind, "lab", DELETE);
    g_autoptr(change_plan) plan = plan_from_server(sim->events, sim->objects, edit, NULL);
    g_assert_cmpint(plan->summary.remove, ==, 3);
    plan_check_workloads(plan, &(session){.events = sim->events, .sim = sim});
    return workload_report_to_json(plan->workloads);
}

static void test_no_drain_when_the_control_plane_goes(void)
{
    g_autoptr(fixture) f = three_nodes();
    simulation_stop(fixture_simulation(f));
    add_app(f, &guarded);
    assert_findings(workloads_after_deleting_cluster(f), "budgetBlocks db 3; noRoom db 3 noNode");
    fixture_patch_status(f, "cluster/lab",
                         "status: {conditions: [{type: ControlPlaneInitialized, status: 'True', "
                         "reason: Initialized}]}");
    assert_findings(workloads_after_deleting_cluster(f), "");
}

static void test_nothing_goes(void)
{
    g_autoptr(fixture) f = three_nodes();
    add_app(f, &guarded);
    assert_findings(workloads_after(f, &machine_deployment_kind, "web", "spec: {replicas: 4}"), "");
    assert_findings(workloads_after(f, &machine_deployment_kind, "web",
                                    "spec: {paused: true, template: {spec: {version: v1.34.1}}}"),
                    "");
}

static void test_unread(void)
{
    g_autoptr(fixture) f = three_nodes();
    add_app(f, &guarded);
    store_link_cut(fixture_simulation(f)->nodes_link, ERROR_FORBIDDEN);
    json_auto_t *report = workloads_after(f, &machine_deployment_kind, "web", DELETE);
    g_assert_false(tree_bool(report, "checked"));
    assert_mentions(json_string_value(json_array_get(tree_get(report, "unread"), 0)),
                    "Cluster default/lab: cannot list namespaces");
}

/* Resources */

static void test_quantities(void)
{
    static const struct {
        const char *text;
        double thousandths;
    } quantities[] = {{"2", 2e3},     {"'0.1'", 100},   {"250m", 250},
                      {"1500u", 2},   {"1k", 1e6},      {"1Ki", 1024e3},
                      {"'1e3'", 1e6}, {"1E", 1e21},     {"1.5Gi", 1610612736e3},
                      {"'-1'", 0},    {"lots", 0},      {"1Kib", 0},
                      {"nan", 0},     {"'1e999'", 1e30}};
    for (size_t i = 0; i < G_N_ELEMENTS(quantities); i++) {
        json_auto_t *parsed = yaml("a: %s", quantities[i].text);
        g_assert_cmpfloat(quantity_thousandths(tree_get(parsed, "a")), ==,
                          quantities[i].thousandths);
    }
}

static void test_requests(void)
{
#define ASKS(cpu) "resources: {requests: {cpu: " cpu "}}"
    static const struct {
        const char *spec;
        double cpu;
    } pods[] = {
        {"containers: [{" ASKS("1") "}, {" ASKS("2") "}, {}], overhead: {cpu: 10m}", 3010},
        {"containers: [{" ASKS("1") "}], initContainers: [{" ASKS("3") "}, {" ASKS("2") "}]", 3000},
        {"containers: [{" ASKS("2") "}], initContainers: [{restartPolicy: Always, " ASKS("1") "}]",
         3000},
        {"initContainers: [{restartPolicy: Always, " ASKS("1") "}, {" ASKS("3") "}]", 4000},
        {"containers: [{" ASKS("1") "}], " ASKS("2"), 2000},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(pods); i++) {
        json_auto_t *pod = yaml("spec: {%s}", pods[i].spec);
        json_auto_t *requests = pod_requests(&(object_meta){.tree = pod});
        g_assert_cmpfloat(resource_amount(requests, "cpu"), ==, pods[i].cpu);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *name = g_strconcat("/", cases[i].name, NULL);
        g_test_add_data_func(name, &cases[i], test_deployment);
    }
    ADD_TEST(test_one_machine_deleted);
    ADD_TEST(test_set_and_machine_with_no_owner);
    ADD_TEST(test_move_to_a_new_group);
    ADD_TEST(test_smaller_machines);
    ADD_TEST(test_pool);
    ADD_TEST(test_instances_that_the_state_lacks);
    ADD_TEST(test_eks_node_group);
    ADD_TEST(test_aks_pool);
    ADD_TEST(test_scale_down_spares_blocked_drains);
    ADD_TEST(test_a_starting_machine_has_room);
    ADD_TEST(test_no_drain_when_the_control_plane_goes);
    ADD_TEST(test_nothing_goes);
    ADD_TEST(test_unread);
    ADD_TEST(test_quantities);
    ADD_TEST(test_requests);
    return g_test_run();
}
