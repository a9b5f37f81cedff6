/* MachineDeployments of Azure virtual machines. */
#include <string.h>

#include "azure_fixture.h"
#include "base/digest.h"
#include "providers/azure/sim/state.h"
#include "web.h"

#define INFRA "apiVersion: infrastructure.cluster.x-k8s.io/v1beta1"
#define NETWORK GROUP_ID "/Microsoft.Network"
#define UPSTREAM_TAGS                                              \
    "sigs.k8s.io_cluster-api-provider-azure_cluster_shop: owned, " \
    "sigs.k8s.io_cluster-api-provider-azure_role: node"
#define ALL_PARTS                                                                                \
    "identity: SystemAssigned, allocatePublicIP: true, networkInterfaces: [{}, {}], dataDisks: " \
    "[{nameSuffix: data, diskSizeGB: 8}]"

G_GNUC_PRINTF(1, 2) static const char *text_of(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_test_queue_free(text);
    return text;
}

static azure_fixture *deployed(int replicas, const char *spec)
{
    azure_fixture *self = azure_fixture_new(1, false);
    azure_add_deployment(self, replicas, spec);
    azure_settle(self);
    return self;
}

static json_t *first_object(azure_fixture *self)
{
    return json_array_get(fixture_list(self->f, "azuremachines"), 0);
}

static const char *first_name(azure_fixture *self)
{
    return fixture_name(self->f, first_object(self));
}

static const char *first_id(azure_fixture *self)
{
    return tree_string(first_object(self), "spec.providerID");
}

static const char *first_vm(azure_fixture *self)
{
    return first_id(self) + strlen("azure://");
}

static json_t *vms(azure_fixture *self)
{
    return tree_get(
        azure_call_arm(self, "GET", GROUP_ID "/Microsoft.Compute/virtualMachines", NULL), "value");
}

static void assert_deletes_all(azure_fixture *self)
{
    fixture_delete(self->f, WEB);
    azure_settle(self);
    g_assert_cmpuint(json_array_size(vms(self)), ==, 0);
    g_assert_cmpuint(azure_count_parts(self), ==, 0);
    g_assert_cmpuint(fixture_count(self->f, "azuremachines"), ==, 0);
}

/* The life of a deployment */

static void a_deployment_is_spread_rolled_and_deleted(void)
{
    g_autoptr(azure_fixture) self = deployed(3, ALL_PARTS);
    g_assert_cmpint(azure_serving(self), ==, 3);
    for (const char *zone = "123"; *zone != '\0'; zone++)
        g_assert_nonnull(tree_find(fixture_list(self->f, "machines"), "spec.failureDomain",
                                   text_of("%c", *zone)));
    g_assert_cmpuint(azure_count_parts(self), ==, 3 * 6);
    assert_holds(first_object(self),
                 "status: {ready: true, vmState: Succeeded, addresses: [{type: InternalDNS}, "
                 "{type: InternalIP}, {type: ExternalIP}, {type: InternalIP}]}");
    assert_holds(fixture_get(self->f, "azuremachinetemplate/v1"),
                 "status: {capacity: {cpu: '2', memory: 8192Mi}, nodeInfo: {architecture: amd64, "
                 "operatingSystem: linux}}");
    g_assert_nonnull(fixture_get(self->f, "secret/v1-azure-json"));
    g_assert_cmpstr(sim_azure_custom_data_digest(self->cloud, first_vm(self)), ==,
                    digest_of_text("dG9rZW4tMQ==").text);

    azure_watch(self);
    fixture_add_pod(self->f, "app", web_node_name(self->f, web_machine(self->f, 0)), "app");
    azure_add_template(self, "v2", "vmSize: Standard_D4s_v3");
    web_roll(self->f, "v2");
    azure_settle(self);
    g_assert_cmpint(self->launched, ==, 6);
    g_assert_cmpint(self->most_instances, ==, 4);
    g_assert_cmpint(self->least_serving, ==, 3);
    g_assert_cmpuint(azure_count_parts(self), ==, 3 * 2);
    assert_deletes_all(self);
}

static const struct field_case {
    const char *name, *spec, *body;
} fields[] = {
#define INTERFACE(properties)                                                                  \
    "properties: {networkProfile: {networkInterfaceConfigurations: [{properties: {" properties \
    "}}]}}"
    {"defaults", "",
     "{location: westeurope, tags: {" UPSTREAM_TAGS
     ", drover-group: default/web}, properties: {hardwareProfile: {vmSize: Standard_D2s_v3},"
     " osProfile: {adminUsername: capi}, storageProfile: {osDisk: {deleteOption: Delete}, "
     "imageReference: {communityGalleryImageId:"
     " /CommunityGalleries/ClusterAPI-f72ceb4f-5159-4c26-a0fe-2ea738f0d019/Images/capi-ubun2-2404/"
     "Versions/1.34.0}}}}"},
    {"no-forwarding", "",
     INTERFACE("enableIPForwarding: false, enableAcceleratedNetworking: true")},
    {"forwarding", "enableIPForwarding: true", INTERFACE("enableIPForwarding: true")},
    {"dns", "dnsServers: [10.0.0.53]", INTERFACE("dnsSettings: {dnsServers: [10.0.0.53]}")},
    {"subnet", "subnetName: other",
     INTERFACE("ipConfigurations: [{properties: {subnet: {id: '" NETWORK
               "/virtualNetworks/net/subnets/other'}}}]")},
    {"zone", "failureDomain: '2'", "zones: ['2']"},
    {"no-key", "sshPublicKey: ''",
     "properties: {osProfile: {linuxConfiguration: {disablePasswordAuthentication: true}}}"},
    {"windows", "osDisk: {osType: Windows}",
     "properties: {osProfile: {windowsConfiguration: {enableAutomaticUpdates: false}}}"},
    {"ephemeral", "osDisk: {diffDiskSettings: {option: Local}}",
     "properties: {storageProfile: {osDisk: {caching: ReadOnly}}}"},
    {"spot", "spotVMOptions: {maxPrice: '0.5'}",
     "properties: {priority: Spot, billingProfile: {maxPrice: 0.5}}"},
    {"ultra",
     "dataDisks: [{nameSuffix: u, diskSizeGB: 8, managedDisk: {storageAccountType: UltraSSD_LRS}}]",
     "properties: {additionalCapabilities: {ultraSSDEnabled: true}, storageProfile: {dataDisks: "
     "[{lun: 0}]}}"},
    {"extension", "vmExtensions: [{name: Watch, publisher: p, version: '1.0'}]",
     "resources: [{name: Watch, properties: {publisher: p, provisioningState: Succeeded}}]"},
    {"no-extensions", "disableExtensionOperations: true, disableVMBootstrapExtension: false",
     "{resources: null, properties: {osProfile: {allowExtensionOperations: false}}}"},
    {"reservation",
     "capacityReservationGroupID: '" GROUP_ID "/Microsoft.Compute/capacityReservationGroups/r'",
     "{zones: null, properties: {capacityReservation: {capacityReservationGroup: {id: '" GROUP_ID
     "/Microsoft.Compute/capacityReservationGroups/r'}}}}"},
    {"scale-set", "virtualMachineScaleSetID: '" SET_ID("flex") "'",
     "properties: {availabilitySet: null, virtualMachineScaleSet: {id: '" SET_ID("flex") "'}}"},
    {"tags", "additionalTags: {team: shop}", "tags: {team: shop}"},
};

static void a_field_reaches_azure(const void *row)
{
    const struct field_case *c = row;
    g_autoptr(azure_fixture) self = deployed(1, c->spec);
    assert_holds(azure_call_arm(self, "GET", first_vm(self), NULL), c->body);
    assert_deletes_all(self);
}

static void a_long_windows_name_is_shortened(void)
{
    g_autoptr(azure_fixture) self = azure_fixture_new(1, false);
    azure_add_deployment(self, 1, "osDisk: {osType: Windows}");
    fixture_patch(self->f, WEB, "spec: {machineNaming: {template: 'windows-2022-{{ .random }}'}}");
    azure_settle(self);
    g_assert_true(g_regex_match_simple("/windows-2-\\w{5}$", first_id(self), 0, 0));
}

static void a_restricted_zone_is_left_out(void)
{
    g_autoptr(azure_fixture) self = azure_fixture_new(1, false);
    self->faults->restricted_zone = 2;
    azure_add_deployment(self, 4, "");
    azure_settle(self);
    g_assert_null(tree_find(fixture_list(self->f, "machines"), "spec.failureDomain", "2"));
    g_assert_cmpint(self->launched, ==, 4);
}

static void machines_without_zones_share_an_availability_set(void)
{
    g_autoptr(azure_fixture) self = azure_fixture_new(1, false);
    const char *set = GROUP_ID "/Microsoft.Compute/availabilitySets/shop_web-as";
    azure_add_deployment(self, 3, "");
    web_annotate(self->f, WEB, "drover/spread", "false");
    azure_settle(self);
    g_assert_cmpuint(json_array_size(tree_get(azure_call_arm(self, "GET", set, NULL),
                                              "properties.virtualMachines")),
                     ==, 3);
    fixture_patch(self->f, WEB, "spec: {replicas: 2}");
    azure_settle(self);
    g_assert_nonnull(azure_call_arm(self, "GET", set, NULL));
    assert_deletes_all(self);
}

static void tags_change_in_place(void)
{
    g_autoptr(azure_fixture) self = deployed(1, "additionalTags: {old: x}");
    json_t *tags = tree_get(azure_call_arm(self, "GET", first_vm(self), NULL), "tags");
    tree_set_string(tags, "theirs", "x");
    g_autofree char *all = tree_dump(tags);
    azure_call_arm(self, "PATCH", first_vm(self), text_of("tags: %s", all));
    fixture_patch(self->f, first_name(self), "spec: {additionalTags: {old: null, new: x}}");
    fixture_patch(self->f, "azurecluster/shop", "spec: {additionalTags: {all: x}}");
    azure_settle(self);
    assert_holds(azure_call_arm(self, "GET", first_vm(self), NULL),
                 "tags: {old: null, new: x, all: x, theirs: x}");
    g_assert_cmpint(self->launched, ==, 1);
}

static void an_idle_deployment_costs_one_list_a_sweep(void)
{
    g_autoptr(azure_fixture) self = deployed(30, "");
    int reads = self->faults->reads, writes = self->faults->writes;
    guint64 stored = fixture_writes(self->f);
    fixture_run_for(self->f, MINUTES(20));
    g_assert_cmpint(self->faults->reads - reads, ==, 10 * 2); /* The other is of the tenant. */
    g_assert_cmpint(self->faults->writes, ==, writes);
    g_assert_cmpuint(fixture_writes(self->f), ==, stored);
}

static const char *const refusals[][3] = {
    {"image", "image: {id: nowhere}", "spec.template.spec.image.id"},
    {"identity", "identity: UserAssigned", "spec.template.spec.userAssignedIdentities"},
    {"role-name",
     "identity: SystemAssigned, systemAssignedIdentityRole: {name: "
     "00000000-0000-4000-8000-000000000000}",
     "belongs to one machine"},
    {"extensions",
     "disableExtensionOperations: true, vmExtensions: [{name: a, publisher: b, version: c}]",
     "disableExtensionOperations"},
    {"scale-set", "virtualMachineScaleSetID: flex", "must be a resource ID"},
    {"own-tag", "additionalTags: {drover-group: x}", "drover's own"},
};

static void a_template_is_refused(const void *row)
{
    const char *const *c = row;
    g_autoptr(azure_fixture) self = azure_fixture_new(1, false);
    const char *why = fixture_refusal(
        self->f,
        text_of("{" INFRA ", kind: AzureMachineTemplate, metadata: {name: v1}, spec: {template: "
                "{spec: {vmSize: Standard_B2s, osDisk: {osType: Linux}, %s}}}}",
                c[1]));
    assert_mentions(why, c[2]);
}

/* Creation that stops halfway */

static void deleting_at_any_moment_leaves_nothing(void)
{
    static const int milliseconds[] = {150,  250,  350,   450,   600,   800,
                                       1000, 5000, 44000, 51000, 58000, 75000};
    for (size_t i = 0; i < G_N_ELEMENTS(milliseconds); i++) {
        g_autoptr(azure_fixture) self = azure_fixture_new((guint32)i, false);
        azure_add_deployment(self, 2, ALL_PARTS ", disableVMBootstrapExtension: false");
        web_annotate(self->f, WEB, "drover/spread", "false");
        fixture_run_for(self->f, MILLISECONDS(milliseconds[i]));
        fixture_restart(self->f);
        assert_deletes_all(self);
    }
}

static void a_failed_creation_is_shown_and_replaced(void)
{
    g_autoptr(azure_fixture) self = azure_fixture_new(1, false);
    self->faults->failures = 1;
    azure_add_deployment(self, 1, ALL_PARTS);
    fixture_run_for(self->f, SECONDS(80));
    assert_mentions(azure_condition_message(self, first_name(self), "Ready"), "AllocationFailed");
    azure_settle(self);
    g_assert_cmpint(self->launched, ==, 2);
    g_assert_cmpuint(azure_count_parts(self), ==, 6);
}

static void creations_that_keep_failing_come_ever_more_slowly(void)
{
    g_autoptr(azure_fixture) self = azure_fixture_new(1, false);
    self->faults->no_capacity = true;
    azure_add_deployment(self, 1, "");
    fixture_run_for(self->f, MINUTES(180));
    g_assert_cmpint(self->launched, <=, 12);
    g_assert_cmpint(self->most_instances, ==, 1);
    assert_deletes_all(self);
}

static void a_refused_creation_is_reported(void)
{
    g_autoptr(azure_fixture) self = azure_fixture_new(1, false);
    self->faults->vcpu_quota = 1;
    azure_add_deployment(self, 1, ALL_PARTS);
    fixture_run_for(self->f, SECONDS(10));
    g_assert_cmpstr(fixture_waiting_reason(self->f, first_name(self)), ==, "AzureRefused");
    assert_mentions(azure_condition_message(self, first_name(self), "Ready"), "quota");
    assert_deletes_all(self);
}

static void a_machine_without_its_role_is_not_counted_on(void)
{
    g_autoptr(azure_fixture) self = deployed(1, "");
    self->denied_action = "Microsoft.Authorization/roleAssignments/write";
    azure_add_template(self, "v2", "identity: SystemAssigned");
    web_roll(self->f, "v2");
    fixture_run_for(self->f, MINUTES(8));
    g_assert_cmpint(self->ended, ==, 0);
    self->denied_action = NULL;
    fixture_run_for(self->f, MINUTES(20));
    g_assert_cmpint(self->ended, ==, 1);
}

/* What befalls a virtual machine */

static void an_evicted_machine_is_replaced(const void *policy)
{
    g_autoptr(azure_fixture) self = deployed(
        1, text_of(ALL_PARTS ", spotVMOptions: {evictionPolicy: %s}", (const char *)policy));
    sim_azure_evict(self->cloud, first_id(self));
    azure_settle(self);
    g_assert_cmpint(self->launched, ==, 2);
    g_assert_cmpint(azure_serving(self), ==, 1);
    g_assert_cmpuint(azure_count_parts(self), ==, 6);
}

static void a_stopped_machine_is_kept(void)
{
    g_autoptr(azure_fixture) self = deployed(1, "");
    sim_azure_set_power(self->cloud, first_id(self), "deallocated");
    fixture_run_for(self->f, MINUTES(30));
    g_assert_cmpstr(azure_condition_reason(self, first_name(self), "Ready"), ==, "VMStopped");
    sim_azure_set_power(self->cloud, first_id(self), "running");
    azure_settle(self);
    g_assert_cmpint(self->launched, ==, 1);
}

static void a_running_machine_that_azure_calls_failed_stays_ready(void)
{
    g_autoptr(azure_fixture) self = deployed(1, "");
    sim_azure_set_state(self->cloud, first_id(self), "Failed");
    azure_settle(self);
    assert_holds(first_object(self), "status: {ready: true, vmState: Failed, failureReason: null}");
    g_assert_cmpint(self->launched, ==, 1);
}

static void another_account_is_not_taken_for_a_loss(void)
{
    g_autoptr(azure_fixture) self = deployed(2, "");
    self->faults->other_account = true;
    fixture_run_for(self->f, MINUTES(10));
    fixture_restart(self->f);
    fixture_run_for(self->f, MINUTES(10));
    g_assert_cmpstr(web_condition(self->f, "cluster/shop", "FleetVerified", "reason"), ==,
                    "WrongCloudAccount");
    self->faults->other_account = false;
    azure_settle(self);
    g_assert_cmpint(self->faults->writes_to_other_account, ==, 0);
    g_assert_cmpint(self->launched, ==, 2);
}

/* Virtual machines of others */

static void add_interface(azure_fixture *self, const char *name)
{
    const char *address = text_of(NETWORK "/publicIPAddresses/pip-%s", name);
    azure_call_arm(self, "PUT", address, "location: westeurope");
    azure_call_arm(self, "PUT", text_of(NETWORK "/networkInterfaces/%s-nic", name),
                   text_of("{location: westeurope, properties: {ipConfigurations: [{name: "
                           "pipConfig, properties: {publicIPAddress: {id: '%s'}}}]}}",
                           address));
}

/* As upstream makes one: with two disks, an interface and an address that all outlive it. */
static void add_vm(azure_fixture *self, const char *name, const char *tags)
{
    add_interface(self, name);
    azure_call_arm(self, "PUT", text_of(VM_ID("%s"), name),
                   text_of("{location: westeurope, tags: {%s}, identity: {type: SystemAssigned}, "
                           "properties: {hardwareProfile: {vmSize: Standard_D2s_v3},"
                           " osProfile: {computerName: %s, adminPassword: secret}, storageProfile: "
                           "{imageReference: {communityGalleryImageId:"
                           " /CommunityGalleries/ClusterAPI-f72ceb4f-5159-4c26-a0fe-2ea738f0d019/"
                           "Images/capi-ubun2-2404/Versions/1.34.0},"
                           " osDisk: {name: %s_OSDisk}, dataDisks: [{name: %s_data, lun: 0}]}, "
                           "networkProfile: {networkInterfaces: [{id: '" NETWORK
                           "/networkInterfaces/%s-nic'}]}}}",
                           tags, name, name, name, name));
    fixture_run_for(self->f, MINUTES(1));
}

/* A Machine and an AzureMachine of that name. `metadata` and `spec` are more fields of the second.
 */
static void add_lone_machine(azure_fixture *self, const char *name, const char *metadata,
                             const char *spec)
{
    fixture_apply(self->f,
                  "{" INFRA
                  ", kind: AzureMachine, metadata: {name: %s, %s}, spec: {vmSize: Standard_D2s_v3, "
                  "osDisk: {osType: Linux}, sshPublicKey: c3NoLWVkMjU1MTkgQUFBQXRlc3Q=, %s}}\n---\n"
                  "{apiVersion: cluster.x-k8s.io/v1beta2, kind: Machine, metadata: {name: %s}, "
                  "spec: {clusterName: shop, version: v1.34.0, bootstrap: {dataSecretName: join},"
                  " infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: "
                  "AzureMachine, name: %s}}}",
                  name, metadata, spec, name, name);
    fixture_run_for(self->f, MINUTES(3));
}

#define UPSTREAMS "finalizers: [azuremachine.infrastructure.cluster.x-k8s.io]"

static void upstreams_machine_is_taken_over_and_leaves_only_volumes(void)
{
    g_autoptr(azure_fixture) self = deployed(0, "");
    const char *volume = GROUP_ID "/Microsoft.Compute/disks/pvc-1";
    add_vm(self, "old", UPSTREAM_TAGS);
    azure_call_arm(self, "PUT", volume, "location: westeurope");
    json_t *disks = tree_get(azure_call_arm(self, "GET", VM_ID("old"), NULL),
                             "properties.storageProfile.dataDisks");
    json_array_append_new(disks, json_pack("{si ss s{ss}}", "lun", 1, "createOption", "Attach",
                                           "managedDisk", "id", volume));
    g_autofree char *both = tree_dump(disks);
    azure_call_arm(self, "PATCH", VM_ID("old"),
                   text_of("properties: {storageProfile: {dataDisks: %s}}", both));

    add_lone_machine(self, "old", UPSTREAMS,
                     "providerID: "
                     "'azure:///subscriptions/sub/resourceGroups/shop/providers/Microsoft.Compute/"
                     "virtualMachines/old'");
    azure_settle(self);
    assert_holds(fixture_mutations(self->f), "[TagVirtualMachine old]");
    g_assert_cmpint(azure_serving(self), ==, 1);
    g_assert_nonnull(fixture_get(self->f, "secret/old-azure-json"));

    fixture_delete(self->f, "machine/old");
    while (self->ended == 0)
        fixture_run_for(self->f, SECONDS(1));
    fixture_restart(self->f);
    azure_settle(self);
    g_assert_cmpuint(azure_count_parts(self), ==, 1);
    g_assert_nonnull(azure_call_arm(self, "GET", volume, NULL));
}

static void what_upstream_began_is_cleared_away(void)
{
    g_autoptr(azure_fixture) self = deployed(0, "");
    add_interface(self, "half");
    add_lone_machine(self, "half", UPSTREAMS, "allocatePublicIP: true");
    azure_settle(self);
    g_assert_cmpint(azure_serving(self), ==, 1);
    fixture_delete(self->f, "machine/half");
    azure_settle(self);
    g_assert_cmpuint(azure_count_parts(self), ==, 0);
}

static void an_edited_list_of_parts_deletes_nothing_else(void)
{
    g_autoptr(azure_fixture) self = deployed(1, "");
    azure_call_arm(self, "PUT", GROUP_ID "/Microsoft.Compute/disks/pvc-1", "location: westeurope");
    web_annotate(self->f, first_name(self), "drover/azure-leftovers",
                 "{\"parts\": [\"disks/pvc-1\", 7]}");
    fixture_delete(self->f, WEB);
    azure_settle(self);
    g_assert_cmpuint(azure_count_parts(self), ==, 1);
}

static const char *const strangers[][3] = {
    {"untagged", "", "no worker of Cluster shop"},
    {"control-plane",
     "sigs.k8s.io_cluster-api-provider-azure_cluster_shop: owned, "
     "sigs.k8s.io_cluster-api-provider-azure_role: control-plane",
     "no worker"},
    {"of-a-pool", UPSTREAM_TAGS ", drover-store: other, drover-owner: default/pool",
     "belongs to default/pool"},
    {"of-another-namespace",
     UPSTREAM_TAGS ", drover-store: other, drover-owner: x/db, drover-group: x/db",
     "belongs to x/db"},
    {"of-another-store", UPSTREAM_TAGS ", drover-store: other, drover-group: default/db",
     "drover/adopt"},
};

static void a_strangers_machine_is_left_alone(const void *row)
{
    const char *const *c = row;
    g_autoptr(azure_fixture) self = deployed(0, "");
    add_vm(self, "db", c[1]);
    add_lone_machine(self, "db", "", "");
    assert_mentions(azure_condition_message(self, "azuremachine/db", "Ready"), c[2]);
    fixture_delete(self->f, "machine/db");
    azure_settle(self);
    g_assert_cmpuint(json_array_size(fixture_mutations(self->f)), ==, 0);
    g_assert_cmpint(azure_serving(self), ==, 1);
}

static void a_second_object_for_a_machine_is_refused(void)
{
    g_autoptr(azure_fixture) self = deployed(1, "");
    const char *first = tree_string(first_object(self), "metadata.name");
    add_lone_machine(self, "again", "annotations: {drover/adopt: 'true'}",
                     text_of("providerID: '%s'", first_id(self)));
    assert_mentions(azure_condition_message(self, "azuremachine/again", "Ready"), first);
    fixture_delete(self->f, "machine/again");
    azure_settle(self);
    g_assert_cmpint(self->ended, ==, 0);
    g_assert_cmpint(azure_serving(self), ==, 1);
}

static void a_fleet_of_another_is_adopted_only_on_request(const void *tags)
{
    g_autoptr(azure_fixture) self = azure_fixture_new(1, false);
    add_vm(self, "web-x7k2p-aaaaa", tags);
    add_vm(self, "web-x7k2p-bbbbb", tags);
    add_vm(self, "web-large-x7k2p-ccccc", UPSTREAM_TAGS);
    azure_add_deployment(self, 3, "");
    fixture_run(self->f);
    g_assert_cmpint(self->launched, ==, 3);
    assert_mentions(azure_condition_message(self, first_name(self), "Ready"),
                    "MachineDeployment web with drover/adopt");

    web_annotate(self->f, WEB, "drover/adopt", "true");
    azure_settle(self);
    g_assert_cmpint(self->launched, ==, 4);
    g_assert_cmpint(self->ended, ==, 0);
    fixture_delete(self->f, WEB);
    azure_settle(self);
    assert_holds(vms(self), "[{name: web-large-x7k2p-ccccc}]");
    g_assert_cmpuint(azure_count_parts(self), ==, 4);
}

static void another_stores_strays_are_reported_and_never_ended(void)
{
    g_autoptr(azure_fixture) self = azure_fixture_new(1, false);
    add_vm(self, "left", UPSTREAM_TAGS ", drover-store: lost, drover-group: default/web");
    azure_add_deployment(self, 0, "");
    fixture_run(self->f);
    assert_mentions(
        azure_condition_message(self, "azuremachinetemplate/v1", "InstancesAccountedFor"), " left");
    fixture_delete(self->f, "cluster/shop");
    azure_settle(self);
    g_assert_cmpint(self->ended, ==, 0);
}

static void assert_no_strays(fixture *f, G_GNUC_UNUSED void *data)
{
    const json_t *conditions =
        tree_get(fixture_get(f, "azuremachinetemplate/v1"), "status.conditions");
    g_assert_null(tree_find(conditions, "reason", "StrayInstances"));
}

static void a_deleted_machine_is_no_stray(void)
{
    g_autoptr(azure_fixture) self = deployed(3, "");
    fixture_restart(self->f); /* So that the template's list has them all. */
    azure_settle(self);
    fixture_on_change(self->f, assert_no_strays, NULL);
    fixture_delete(self->f, WEB);
    azure_settle(self);
    g_assert_cmpint(self->ended, ==, 3);
}

/* A deployment of one, and two more virtual machines that its store has forgotten. */
static azure_fixture *with_own_strays(void)
{
    azure_fixture *self = deployed(1, "");
    const char *tags = text_of(UPSTREAM_TAGS ", drover-group: default/web, drover-store: '%s'",
                               tree_string(json_array_get(vms(self), 0), "tags.drover-store"));
    add_vm(self, "first", tags);
    add_vm(self, "second", tags);
    fixture_run(self->f);
    g_assert_cmpint(self->ended, ==, 0);
    return self;
}

static void an_old_state_adopts_what_it_lacks_and_drains_the_rest(void)
{
    g_autoptr(azure_fixture) self = with_own_strays();
    fixture_patch(self->f, WEB, "spec: {replicas: 2}");
    web_annotate(self->f, "cluster/shop", "drover/accept-old-state", "7");
    fixture_run(self->f);
    g_assert_cmpint(self->launched, ==, 3);
    g_assert_cmpint(self->ended, ==, 1);
    assert_deletes_all(self);
}

static void deleting_a_deployment_ends_its_strays(void)
{
    g_autoptr(azure_fixture) self = with_own_strays();
    const char *principal =
        tree_string(azure_call_arm(self, "GET", VM_ID("first"), NULL), "identity.principalId");
    const char *role = "/subscriptions/sub/providers/Microsoft.Authorization/roleAssignments/%s";
    azure_call_arm(self, "PUT", text_of(role, "its"),
                   text_of("properties: {principalId: '%s', roleDefinitionId: r}", principal));
    azure_call_arm(self, "PUT", text_of(role, "theirs"),
                   "properties: {principalId: other, roleDefinitionId: r}");
    fixture_add_pod(self->f, "app", "first", "app");
    fixture_delete(self->f, WEB);
    azure_settle(self);
    g_assert_cmpint(self->ended, ==, 3);
    g_assert_cmpuint(azure_count_parts(self), ==, 1);
    g_assert_nonnull(json_object_get(self->cloud->roles, "theirs"));
}

static void a_flexible_pool_of_the_same_name_has_no_strays(void)
{
    g_autoptr(azure_fixture) self = azure_fixture_new(1, false);
    azure_add_set(self, "web", 2, "orchestrationMode: Flexible");
    azure_settle(self);
    azure_add_deployment(self, 1, "");
    azure_settle(self);
    fixture_delete(self->f, WEB);
    azure_settle(self);
    g_assert_cmpint(self->launched, ==, 3);
    g_assert_cmpint(self->ended, ==, 1);
}

static void a_role_for_pools_alone_can_delete_its_cluster(void)
{
    g_autoptr(azure_fixture) self = azure_fixture_new(1, false);
    self->denied_action = "Microsoft.Compute/virtualMachines/read";
    azure_add_set(self, "web", 1, "");
    azure_settle(self);
    fixture_delete(self->f, "cluster/shop");
    azure_settle(self);
    g_assert_null(fixture_get(self->f, "cluster/shop"));
}

static void orphaned_machines_lose_only_drovers_tags(void)
{
    g_autoptr(azure_fixture) self = deployed(2, ALL_PARTS);
    web_annotate(self->f, WEB, "drover/orphan", "true");
    azure_settle(self);
    g_assert_cmpuint(fixture_count(self->f, "azuremachines"), ==, 0);
    g_assert_cmpint(azure_serving(self), ==, 2);
    g_assert_cmpuint(azure_count_parts(self), ==, 2 * 6);
    tree_each(vm, vms(self))
        assert_holds(vm, "tags: {" UPSTREAM_TAGS
                         ", drover-store: null, drover-owner: null, drover-group: null}");
}

static void machines_are_adopted_only_where_their_nodes_are(void)
{
    g_autoptr(azure_fixture) self = azure_fixture_new(1, false);
    fixture_swap_workload_cluster(self->f, true);
    add_vm(self, "web-x7k2p-aaaaa", UPSTREAM_TAGS);
    azure_add_deployment(self, 1, "");
    web_annotate(self->f, WEB, "drover/adopt", "true");
    fixture_run(self->f);
    g_assert_cmpstr(fixture_waiting_reason(self->f, first_name(self)), ==, "NodesNotFound");

    fixture_swap_workload_cluster(self->f, false);
    fixture_run(self->f);
    azure_settle(self);
    g_assert_cmpint(self->launched, ==, 1);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    ADD_TEST(a_deployment_is_spread_rolled_and_deleted);
    ADD_TEST(a_long_windows_name_is_shortened);
    ADD_TEST(a_restricted_zone_is_left_out);
    ADD_TEST(machines_without_zones_share_an_availability_set);
    ADD_TEST(tags_change_in_place);
    ADD_TEST(an_idle_deployment_costs_one_list_a_sweep);
    ADD_TEST(deleting_at_any_moment_leaves_nothing);
    ADD_TEST(a_failed_creation_is_shown_and_replaced);
    ADD_TEST(creations_that_keep_failing_come_ever_more_slowly);
    ADD_TEST(a_refused_creation_is_reported);
    ADD_TEST(a_machine_without_its_role_is_not_counted_on);
    ADD_TEST(a_stopped_machine_is_kept);
    ADD_TEST(a_running_machine_that_azure_calls_failed_stays_ready);
    ADD_TEST(another_account_is_not_taken_for_a_loss);
    ADD_TEST(upstreams_machine_is_taken_over_and_leaves_only_volumes);
    ADD_TEST(what_upstream_began_is_cleared_away);
    ADD_TEST(an_edited_list_of_parts_deletes_nothing_else);
    ADD_TEST(a_second_object_for_a_machine_is_refused);
    ADD_TEST(another_stores_strays_are_reported_and_never_ended);
    ADD_TEST(an_old_state_adopts_what_it_lacks_and_drains_the_rest);
    ADD_TEST(a_deleted_machine_is_no_stray);
    ADD_TEST(deleting_a_deployment_ends_its_strays);
    ADD_TEST(a_flexible_pool_of_the_same_name_has_no_strays);
    ADD_TEST(a_role_for_pools_alone_can_delete_its_cluster);
    ADD_TEST(orphaned_machines_lose_only_drovers_tags);
    g_test_add_data_func("/evicted/deleted", "Delete", an_evicted_machine_is_replaced);
    g_test_add_data_func("/evicted/deallocated", "Deallocate", an_evicted_machine_is_replaced);
    g_test_add_data_func("/adopt/upstream", UPSTREAM_TAGS,
                         a_fleet_of_another_is_adopted_only_on_request);
    g_test_add_data_func("/adopt/lost-store",
                         UPSTREAM_TAGS ", drover-store: lost, drover-group: default/web",
                         a_fleet_of_another_is_adopted_only_on_request);
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        g_autofree char *path = g_strconcat("/field/", fields[i].name, NULL);
        g_test_add_data_func(path, &fields[i], a_field_reaches_azure);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(refusals); i++) {
        g_autofree char *path = g_strconcat("/refused/", refusals[i][0], NULL);
        g_test_add_data_func(path, refusals[i], a_template_is_refused);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(strangers); i++) {
        g_autofree char *path = g_strconcat("/stranger/", strangers[i][0], NULL);
        g_test_add_data_func(path, strangers[i], a_strangers_machine_is_left_alone);
    }
    ADD_TEST(machines_are_adopted_only_where_their_nodes_are);
    return g_test_run();
}
