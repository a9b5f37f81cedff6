#include "azure_fixture.h"

#include <string.h>

#include "base/patch.h"
#include "base/yaml.h"
#include "providers/azure/sim/state.h"

#define INFRA "apiVersion: infrastructure.cluster.x-k8s.io/v1beta1"

static json_t *for_this_test(json_t *tree)
{
    if (tree != NULL)
        g_test_queue_destroy(tree_release, tree);
    return tree;
}

static json_t *parse(const char *yaml)
{
    g_autoptr(GError) error = NULL;
    json_t *tree = yaml_parse(yaml, strlen(yaml), &error);
    g_assert_no_error(error);
    return for_this_test(tree);
}

static bool is_ready(const json_t *node)
{
    return tree_is(tree_find(tree_get(node, "status.conditions"), "type", "Ready"), "status",
                   "True");
}

int azure_serving(azure_fixture *self)
{
    int serving = 0;
    tree_each(node, fixture_list(self->f, "nodes"))
        serving += is_ready(node) && !tree_bool(node, "spec.unschedulable");
    return serving;
}

static void on_change(G_GNUC_UNUSED fixture *f, void *data)
{
    azure_fixture *self = data;
    self->least_serving = MIN(self->least_serving, azure_serving(self));
}

static void on_launched(void *data, G_GNUC_UNUSED const char *group, G_GNUC_UNUSED const char *id)
{
    azure_fixture *self = data;
    self->launched++;
    self->most_instances = MAX(self->most_instances, self->launched - self->ended);
}

static void on_ended(void *data, G_GNUC_UNUSED const char *group, const char *id, bool by_request)
{
    azure_fixture *self = data;
    self->ended++;
    const json_t *node = tree_find(fixture_list(self->f, "nodes"), "spec.providerID", id);
    if (!by_request || self->drains_by_itself || !is_ready(node))
        return;
    g_assert_true(tree_bool(node, "spec.unschedulable"));
    g_assert_null(tree_find(fixture_list(self->f, "pods"), "spec.nodeName",
                            tree_string(node, "metadata.name")));
}

void azure_watch(azure_fixture *self)
{
    self->most_instances = self->launched - self->ended;
    self->least_serving = azure_serving(self);
    fixture_on_change(self->f, on_change, self);
}

static void add_cluster(fixture *f, bool is_aks)
{
    const char *kind = is_aks ? "AzureManagedControlPlane" : "AzureCluster";
    fixture_apply(
        f,
        "{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: shop}, spec: {"
        " %s: {apiGroup: infrastructure.cluster.x-k8s.io, kind: %s, name: shop}}}\n---\n"
        "{" INFRA ", kind: %s, metadata: {name: shop}, spec: {subscriptionID: sub,"
        " location: westeurope, %s}}",
        is_aks ? "controlPlaneRef" : "infrastructureRef", kind, kind,
        is_aks ? "resourceGroupName: Shop, version: v1.34.0"
               : "resourceGroup: Shop, networkSpec: {vnet: {name: net},"
                 " subnets: [{name: nodes, role: node}]}");
}

static const char *documented_role(void)
{
    static char *role;
    if (role == NULL) {
        g_autofree char *manual = NULL;
        g_autofree char *path =
            g_test_build_filename(G_TEST_DIST, "docs", "reference", "azure.md", NULL);
        g_assert_true(g_file_get_contents(path, &manual, NULL, NULL));
        const char *start = strstr(manual, "## Least role");
        role = g_strndup(start, (size_t)(strstr(start, "\n## ") - start));
    }
    return role;
}

/* "Microsoft.Network/virtualNetworks/subnets" for the ID of a subnet, or the path of a list. */
static const char *type_of(sim_call *call, const char *id)
{
    const char *provider = g_strrstr(id, "/providers/");
    if (provider == NULL)
        return "Microsoft.Resources/subscriptions";
    g_auto(GStrv) parts = g_strsplit(provider + strlen("/providers/"), "/", -1);
    GString *type = g_string_new(parts[0]);
    for (guint i = 1; i < g_strv_length(parts); i += 2)
        g_string_append_printf(type, "/%s", parts[i]);
    return arena_text(call->memory, g_string_free(type, false));
}

static bool needs(sim_call *call, const char *id, const char *verb, const char *refusal)
{
    const char *action = arena_printf(call->memory, "%s/%s", type_of(call, id), verb);
    const azure_fixture *self = call->cloud->authorize_data;
    g_autofree char *quoted = g_strdup_printf("`%s`", action);
    if (g_getenv("G_TEST_SRCDIR") != NULL && strstr(documented_role(), quoted) == NULL)
        g_error("the role in docs/reference/azure.md lacks %s", action);
    return g_strcmp0(action, self->denied_action) != 0 ||
           sim_refuse(call, 403, refusal, "The client may not perform '%s' on '%s'.", action, id);
}

/* A write also needs an action on each resource that its body names, even if that is unchanged. */
static bool may_link(sim_call *call, const char *name, const json_t *value)
{
    const char *id = g_str_has_prefix(name, "/subscriptions/") ? name : json_string_value(value);
    const char *verb = NULL;
    if (id != NULL && strstr(id, "/capacityReservationGroups/") != NULL)
        verb = "deploy/action";
    else if (id != NULL && strstr(id, "/providers/Microsoft.Network/") != NULL)
        verb = g_str_has_suffix(type_of(call, id), "/applicationSecurityGroups")
                   ? "joinIpConfiguration/action"
                   : "join/action";
    else if (id != NULL && strstr(id, "/providers/Microsoft.ManagedIdentity/") != NULL)
        verb = "assign/action";
    else if (id != NULL && strstr(id, "/providers/Microsoft.Compute/") != NULL)
        verb = "read";
    bool allowed = verb == NULL || needs(call, id, verb, "LinkedAuthorizationFailed");
    tree_each(item, value)
        allowed = allowed && may_link(call, "", item);
    tree_each_member(key, member, value)
        allowed = allowed && may_link(call, key, member);
    return allowed;
}

static bool authorize(sim_call *call)
{
    const char *method = call->request->method;
    const char *verb = *method == 'G' ? "read" : *method == 'D' ? "delete" : "write";
    if (g_str_equal(method, "POST"))
        verb = "action";
    if (!tree_is(call->request->headers, "authorization", "Bearer simulated"))
        return true; /* Another writer, which may do anything. */
    return needs(call, call->path, verb, "AuthorizationFailed") &&
           (!g_hash_table_contains(call->query, "$expand") ||
            needs(call, call->path, "instanceView/read", "AuthorizationFailed")) &&
           may_link(call, "", call->body);
}

azure_fixture *azure_fixture_new(guint32 seed, bool is_aks)
{
    azure_fixture *self = g_new(azure_fixture, 1);
    *self = (azure_fixture){fixture_new(seed)};
    simulation *sim = fixture_simulation(self->f);
    self->cloud = simulation_cloud(sim, &simulated_azure);
    self->faults = &self->cloud->faults;
    self->cloud->authorize = authorize;
    self->cloud->authorize_data = self;
    world_observe(sim->shared, &(world_observer){on_launched, on_ended, self});
    network_set_faults(sim->network,
                       (faults){.latency = MILLISECONDS(20), .jitter = MILLISECONDS(30)});
    add_cluster(self->f, is_aks);
    return self;
}

void azure_fixture_free(azure_fixture *self)
{
    fixture_on_change(self->f, NULL, NULL);
    fixture_free(self->f);
    g_free(self);
}

static char *merged_text(json_t *usual, const char *spec)
{
    g_autofree char *braced = g_strdup_printf("{%s}", spec);
    patch_apply(usual, parse(braced));
    return tree_dump(usual);
}

static void add_pool(azure_fixture *self, const char *kind, const char *name, int replicas,
                     const char *secret, json_t *usual, const char *spec)
{
    g_autofree char *whole = merged_text(usual, spec);
    fixture_apply(
        self->f,
        "{" INFRA ", kind: %s, metadata: {name: %s}, spec: %s}\n---\n"
        "{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachinePool, metadata: {name: %s}, spec: {"
        " clusterName: shop, replicas: %d, template: {spec: {clusterName: shop, version: v1.33.0,"
        " bootstrap: {dataSecretName: '%s'}, infrastructureRef: {"
        " apiGroup: infrastructure.cluster.x-k8s.io, kind: %s, name: %s}}}}}",
        kind, name, whole, name, replicas, secret, kind, name);
}

static void add_bootstrap_secret(azure_fixture *self)
{
    fixture_apply(
        self->f,
        "{apiVersion: v1, kind: Secret, metadata: {name: join}, stringData: {value: token-1}}");
}

void azure_add_set(azure_fixture *self, const char *name, int replicas, const char *spec)
{
    add_bootstrap_secret(self);
    json_t *usual =
        parse("{location: westeurope, template: {vmSize: Standard_D2s_v3, osDisk: {osType: Linux},"
              " sshPublicKey: c3NoLWVkMjU1MTkgQUFBQXRlc3Q=}}");
    add_pool(self, "AzureMachinePool", name, replicas, "join", usual, spec);
}

void azure_add_aks_pool(azure_fixture *self, const char *name, int replicas, const char *spec)
{
    add_pool(self, "AzureManagedMachinePool", name, replicas, "",
             parse("{mode: User, sku: Standard_D2s_v3}"), spec);
}

void azure_add_template(azure_fixture *self, const char *name, const char *spec)
{
    g_autofree char *whole = merged_text(parse("{vmSize: Standard_D2s_v3, osDisk: {osType: Linux}, "
                                               "sshPublicKey: c3NoLWVkMjU1MTkgQUFBQXRlc3Q=}"),
                                         spec);
    fixture_apply(
        self->f,
        "{" INFRA
        ", kind: AzureMachineTemplate, metadata: {name: %s}, spec: {template: {spec: %s}}}",
        name, whole);
}

void azure_add_deployment(azure_fixture *self, int replicas, const char *spec)
{
    add_bootstrap_secret(self);
    azure_add_template(self, "v1", spec);
    fixture_apply(
        self->f,
        "{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineDeployment, metadata: {name: web},"
        " spec: {clusterName: shop, replicas: %d, selector: {matchLabels: {app: web}}, template: {"
        " metadata: {labels: {app: web}}, spec: {clusterName: shop, version: v1.34.0,"
        " bootstrap: {dataSecretName: join}, infrastructureRef: {"
        " apiGroup: infrastructure.cluster.x-k8s.io, kind: AzureMachineTemplate, name: v1}}}}}",
        replicas);
}

size_t azure_count_parts(const azure_fixture *self)
{
    return json_object_size(self->cloud->parts) + json_object_size(self->cloud->roles);
}

void azure_settle(azure_fixture *self)
{
    fixture_run(self->f);
    fixture_settle(self->f);
}

json_t *azure_call_arm(azure_fixture *self, const char *method, const char *id, const char *body)
{
    g_autofree char *url = g_strconcat(id, "?api-version=2025-04-01", NULL);
    g_autofree char *text = body != NULL ? tree_dump(parse(body)) : NULL;
    g_autoptr(GString) reply = g_string_new(NULL);
    json_auto_t *headers =
        json_pack("{ss ss}", "authorization", "Bearer other", "host", "management.azure.com");
    http_response response = {200, for_this_test(json_object()), reply};
    simulated_azure.handle(self->cloud,
                           &(http_request){method, url, headers, text, text ? strlen(text) : 0},
                           &response);
    if (response.status == 404)
        return NULL;
    if (response.status >= 300)
        g_error("%s %s: %s", method, id, reply->str);
    return for_this_test(tree_parse(reply->str, reply->len, NULL));
}

const char *azure_condition_message(azure_fixture *self, const char *object, const char *type)
{
    const json_t *conditions = tree_get(fixture_get(self->f, object), "status.conditions");
    return tree_string(tree_find(conditions, "type", type), "message");
}

const char *azure_condition_reason(azure_fixture *self, const char *object, const char *type)
{
    const json_t *conditions = tree_get(fixture_get(self->f, object), "status.conditions");
    return tree_string(tree_find(conditions, "type", type), "reason");
}

static char *differ(const json_t *actual, const json_t *wanted, const char *path)
{
    char *found = NULL;
    if (json_object_size(wanted) > 0) {
        tree_each_member(key, value, wanted) {
            g_autofree char *below = g_strconcat(path, ".", key, NULL);
            found = found != NULL ? found : differ(json_object_get(actual, key), value, below);
        }
    } else if (json_array_size(wanted) > 0 && json_array_size(wanted) == json_array_size(actual)) {
        for (size_t i = 0; i < json_array_size(wanted) && found == NULL; i++)
            found = differ(json_array_get(actual, i), json_array_get(wanted, i), path);
    } else if (!tree_equal(actual != NULL ? actual : json_null(), wanted)) {
        g_autofree char *text = tree_dump(actual);
        found = g_strdup_printf("%s is %s", path, text != NULL ? text : "absent");
    }
    return found;
}

const char *first_difference(const json_t *tree, const char *yaml)
{
    char *found = differ(tree, parse(yaml), "");
    g_test_queue_free(found);
    return found;
}

static json_t *instance_with(sim_azure *cloud, const char *provider_id, json_t **owner)
{
    tree_each_member(key, fleet, cloud->fleets) {
        json_t *instance =
            json_object_get(sim_fleet_instances(fleet), strrchr(provider_id, '/') + 1);
        *owner = fleet;
        if (tree_is(instance, "providerID", provider_id))
            return instance;
    }
    g_error("the simulated Azure has no instance %s", provider_id);
}

void sim_azure_set_state(sim_azure *self, const char *provider_id, const char *provisioning_state)
{
    json_t *fleet = NULL;
    json_t *instance = instance_with(self, provider_id, &fleet);
    sim_fleet_set_state(self, fleet, instance, provisioning_state);
    tree_set_string(sim_fleet_resource(fleet), STATE, provisioning_state);
    sim_fleet_save(self, fleet);
}

void sim_azure_set_power(sim_azure *self, const char *provider_id, const char *power_state)
{
    json_t *fleet = NULL;
    json_t *instance = instance_with(self, provider_id, &fleet);
    sim_fleet_set_power(self, fleet, instance, power_state);
}

void sim_azure_evict(sim_azure *self, const char *provider_id)
{
    json_t *fleet = NULL;
    json_t *instance = instance_with(self, provider_id, &fleet);
    sim_fleet_evict(self, fleet, instance);
}

bool azure_aks_is_draining(fixture *f)
{
    const sim_azure *cloud = simulation_cloud(fixture_simulation(f), &simulated_azure);
    tree_each_member(id, operation, cloud->operations) {
        if (tree_get(operation, "draining") != NULL &&
            tree_int(operation, "due", 0) + MINUTES(1) > fixture_now(f))
            return true;
    }
    return false;
}

const char *sim_azure_custom_data_digest(sim_azure *self, const char *set_id)
{
    return tree_string(sim_fleet_find(self, set_id), "customData");
}
