/* Azure pools on the fixture. Two invariants are checked in every test: no instance with a Ready
 * Node is deleted before that Node is cordoned and empty, and the role in docs/reference/azure.md
 * allows every request that drover sends. The second needs G_TEST_SRCDIR, which `make test` sets.
 */
#pragma once
#include "fixture.h"
#include "providers/azure/sim/sim_azure.h"

#define GROUP_ID "/subscriptions/sub/resourceGroups/Shop/providers"
#define SET_ID(name) GROUP_ID "/Microsoft.Compute/virtualMachineScaleSets/" name
#define POOL_ID(name) GROUP_ID "/Microsoft.ContainerService/managedClusters/shop/agentPools/" name
#define VM_ID(name) GROUP_ID "/Microsoft.Compute/virtualMachines/" name
#define INSTANCE(set, id)                                                         \
    "azure:///subscriptions/sub/resourceGroups/shop/providers/Microsoft.Compute/" \
    "virtualMachineScaleSets/" set "/virtualMachines/" id

typedef struct {
    fixture *f;
    sim_azure *cloud;
    sim_azure_faults *faults;
    const char *denied_action; /* Optional: an action that drover's role lacks. */
    int launched, ended;
    int most_instances, least_serving; /* Since azure_watch. Serving: Ready and not cordoned. */
    bool drains_by_itself;             /* The test ends instances that drover has not drained. */
} azure_fixture;

/* With the Cluster "shop" in the group "Shop", as an AzureCluster or as an AKS cluster. */
azure_fixture *azure_fixture_new(guint32 seed, bool is_aks);
void azure_fixture_free(azure_fixture *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(azure_fixture, azure_fixture_free)

/* A MachinePool with its AzureMachinePool and bootstrap Secret, or with its
 * AzureManagedMachinePool. `spec` is YAML to merge into the latter's spec. No time passes. */
void azure_add_set(azure_fixture *self, const char *name, int replicas, const char *spec);
void azure_add_aks_pool(azure_fixture *self, const char *name, int replicas, const char *spec);

/* An AzureMachineTemplate; and the deployment "web" of the template "v1", with its bootstrap
 * Secret. `spec` is YAML to merge into the template's spec. */
void azure_add_template(azure_fixture *self, const char *name, const char *spec);
void azure_add_deployment(azure_fixture *self, int replicas, const char *spec);

/* How many disks, interfaces, addresses, availability sets and role assignments there are. */
size_t azure_count_parts(const azure_fixture *self);

/* Runs until all is settled and stays so. */
void azure_settle(azure_fixture *self);

/* Resets most_instances and least_serving. */
void azure_watch(azure_fixture *self);
int azure_serving(azure_fixture *self);

/* Events that befall an instance without a request. Each aborts if there is no such instance. */
void sim_azure_set_state(sim_azure *self, const char *provider_id, const char *provisioning_state);
void sim_azure_set_power(sim_azure *self, const char *provider_id, const char *power_state);
void sim_azure_evict(sim_azure *self, const char *provider_id);

/* The SHA-256 of the base64 custom data that a set would give a new instance. Borrowed. */
const char *sim_azure_custom_data_digest(sim_azure *self, const char *set_id);

/* Whether AKS has tried to drain a node within the last minute. It does not run the loop. */
bool azure_aks_is_draining(fixture *f);

/* A request from somebody else, with a YAML body or none. The reply lasts as long as the test;
 * it is NULL for a 404, and any other refusal fails the test. */
json_t *azure_call_arm(azure_fixture *self, const char *method, const char *id, const char *body);

const char *azure_condition_reason(azure_fixture *self, const char *object, const char *type);
const char *azure_condition_message(azure_fixture *self, const char *object, const char *type);

#define assert_mentions(text, words) \
    g_assert_cmpstr((text) != NULL && strstr(text, words) != NULL ? (words) : (text), ==, words)

/* Fails unless `tree` has all that the YAML has. Lists must be as long, and null means absent. */
#define assert_holds(tree, yaml) g_assert_cmpstr(first_difference(tree, yaml), ==, NULL)
const char *first_difference(const json_t *tree, const char *yaml);
