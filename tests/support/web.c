#include "web.h"

#include "api/names.h"

#define TEMPLATE_KIND "LabMachineTemplate"
#define INFRA_KIND "LabMachine." INFRASTRUCTURE_GROUP

fixture *web_new(void)
{
    return web_seeded(1);
}

fixture *web_seeded(guint32 seed)
{
    static const char *const templates[] = {"v1", "v2", "v3", "broken"};
    fixture *self = fixture_new(seed);
    fixture_apply(
        self,
        "{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: lab},"
        " spec: {infrastructureRef: {apiGroup: " INFRASTRUCTURE_GROUP
        ", kind: LabCluster, name: lab}}}\n---\n"
        "{apiVersion: " INFRASTRUCTURE_GROUP "/v1beta2, kind: LabCluster, metadata: {name: lab},"
        " status: {failureDomains: [{name: a}, {name: b}, {name: c}]}}\n---\n"
        "{apiVersion: " BOOTSTRAP_GROUP "/v1beta2, kind: LabConfigTemplate, metadata: {name: join},"
        " spec: {template: {spec: {}}}}");
    for (size_t i = 0; i < G_N_ELEMENTS(templates); i++)
        fixture_apply(self,
                      "{apiVersion: " INFRASTRUCTURE_GROUP "/v1beta2, kind: " TEMPLATE_KIND
                      ", metadata: {name: %s},"
                      " spec: {template: {spec: {image: %s}}}}",
                      templates[i], templates[i]);
    return self;
}

void web_create(fixture *self, const char *name, int replicas, const char *spec)
{
    fixture_apply(
        self,
        "{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineDeployment, metadata: {name: %s},"
        " spec: {clusterName: lab, replicas: %d, selector: {}, template: {spec: {clusterName: lab, "
        "version: v1.34.0,"
        "  bootstrap: {configRef: {apiGroup: " BOOTSTRAP_GROUP
        ", kind: LabConfigTemplate, name: join}},"
        "  infrastructureRef: {apiGroup: " INFRASTRUCTURE_GROUP ", kind: " TEMPLATE_KIND
        ", name: v1}}}, %s}}",
        name, replicas, spec);
}

fixture *web_deployed(int replicas, const char *spec)
{
    fixture *self = web_new();
    web_create(self, "web", replicas, spec);
    fixture_settle(self);
    g_assert_cmpint(web_count_from(self, "v1"), ==, replicas);
    return self;
}

void web_roll(fixture *self, const char *template)
{
    fixture_patch(self, WEB, "spec: {template: {spec: {infrastructureRef: {name: %s}}}}", template);
}

void web_annotate(fixture *self, const char *object, const char *key, const char *value)
{
    if (value != NULL)
        fixture_patch(self, object, "metadata: {annotations: {'%s': '%s'}}", key, value);
    else
        fixture_patch(self, object, "metadata: {annotations: {'%s': null}}", key);
}

void web_add_health_check(fixture *self, const char *spec)
{
    fixture_apply(
        self,
        "{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineHealthCheck, metadata: {name: web},"
        " spec: {clusterName: %s, selector: {matchLabels: {" LABEL_DEPLOYMENT ": web}},"
        "  checks: {nodeStartupTimeoutSeconds: 120, unhealthyNodeConditions: ["
        "   {type: Ready, status: 'False', timeoutSeconds: 60}, {type: Ready, status: Unknown, "
        "timeoutSeconds: 60}]}, %s}}",
        tree_string(fixture_get(self, WEB), "spec.clusterName"), spec);
}

const char *web_machine(fixture *self, size_t index)
{
    return fixture_name(self, json_array_get(fixture_list(self, "machines"), index));
}

const char *web_node_name(fixture *self, const char *machine)
{
    return tree_string(fixture_get(self, machine), "status.nodeRef.name");
}

const char *web_node(fixture *self, const char *machine)
{
    return fixture_name(self, tree_find(fixture_list(self, "nodes"), "metadata.name",
                                        web_node_name(self, machine)));
}

void web_set_node_ready(fixture *self, const char *machine, const char *status)
{
    fixture_patch_status(
        self, web_node(self, machine),
        "conditions: [{type: Ready, status: '%s', lastTransitionTime: '%s'},"
        " {type: MemoryPressure, status: 'False'}, {type: DiskPressure, status: 'False'},"
        " {type: PIDPressure, status: 'False'}]",
        status, instant_format(fixture_now(self)).text);
}

json_t *web_made_from(fixture *self, const char *template)
{
    json_t *machines = fixture_list(self, "machines");
    const json_t *instances = fixture_list(self, INFRA_KIND);
    for (size_t i = json_array_size(machines); i-- > 0;) {
        const json_t *machine = json_array_get(machines, i);
        const json_t *instance =
            tree_find(instances, "metadata.name", tree_string(machine, "metadata.name"));
        if (!tree_is(instance, "spec.image", template) ||
            tree_get(machine, "metadata.deletionTimestamp") != NULL)
            json_array_remove(machines, i);
    }
    return machines;
}

int web_count_from(fixture *self, const char *template)
{
    return (int)json_array_size(web_made_from(self, template));
}

static const char *condition_field(const json_t *object, const char *type, const char *field)
{
    return tree_string(tree_find(tree_get(object, "status.conditions"), "type", type), field);
}

const char *web_condition(fixture *self, const char *object, const char *type, const char *field)
{
    return condition_field(fixture_get(self, object), type, field);
}

const char *web_annotation(fixture *self, const char *object, const char *key)
{
    return json_string_value(
        json_object_get(tree_get(fixture_get(self, object), "metadata.annotations"), key));
}

static void observe(fixture *self, void *data)
{
    web_extremes *extremes = data;
    const json_t *machines = fixture_list(self, "machines"), *nodes = fixture_list(self, "nodes");
    int serving = 0, live = 0;
    tree_each(machine, machines) {
        const char *uid = tree_string(machine, "metadata.uid");
        extremes->created += json_object_get(extremes->seen, uid) == NULL;
        json_object_set_new(extremes->seen, uid, json_true());
        if (tree_get(machine, "metadata.deletionTimestamp") != NULL)
            continue;
        const json_t *node =
            tree_find(nodes, "spec.providerID", tree_string(machine, "spec.providerID"));
        serving += g_strcmp0(condition_field(node, "Ready", "status"), "True") == 0;
        live++;
    }
    extremes->most = MAX(extremes->most, (int)json_array_size(machines));
    extremes->most_sets = MAX(extremes->most_sets, (int)fixture_count(self, "machinesets"));
    extremes->fewest_serving = MIN(extremes->fewest_serving, serving);
    extremes->deleted = (int)json_object_size(extremes->seen) - live;
}

const web_extremes *web_trace(fixture *self)
{
    static web_extremes extremes;
    json_decref(extremes.seen);
    extremes = (web_extremes){.fewest_serving = G_MAXINT, .seen = json_object()};
    observe(self, &extremes);
    extremes.created = 0;
    fixture_on_change(self, observe, &extremes);
    return &extremes;
}

void web_check_labels_and_taints(fixture *self, const char *group)
{
    static const char label[] = "node-role.kubernetes.io/gpu";
    for (int is_set = 1; is_set >= 0; is_set--) {
        fixture_patch(self, group,
                      "spec: {template: {metadata: {labels: {%s: %s}}, spec: {taints: %s}}}", label,
                      is_set ? "''" : "null",
                      is_set ? "[{key: gpu, effect: NoSchedule, propagation: Always}]" : "null");
        fixture_run(self);
        g_assert_cmpuint(fixture_count(self, "nodes"), >, 0);
        tree_each(node, fixture_list(self, "nodes")) {
            g_assert_cmpint(json_object_get(tree_get(node, "metadata.labels"), label) != NULL, ==,
                            is_set);
            g_assert_cmpint(tree_find(tree_get(node, "spec.taints"), "key", "gpu") != NULL, ==,
                            is_set);
        }
    }
}
