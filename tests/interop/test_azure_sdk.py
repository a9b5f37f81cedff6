"""Microsoft's SDK for Python drives the simulated Azure."""
import json
import os
import subprocess
import urllib.request

import pytest
from azure.core.exceptions import HttpResponseError, ResourceNotFoundError
from azure.core.pipeline.policies import SansIOHTTPPolicy
from azure.mgmt.authorization import AuthorizationManagementClient
from azure.mgmt.compute import ComputeManagementClient
from azure.mgmt.containerservice import ContainerServiceClient
from azure.mgmt.monitor import MonitorManagementClient
from azure.mgmt.network import NetworkManagementClient

GROUP = "Shop"


class NoLogin:
    def get_token(self, *scopes, **options):
        raise AssertionError("the simulator takes any token")


class Azure:
    def __init__(self, url):
        self.url = url
        settings = {"base_url": url, "polling_interval": 0, "authentication_policy": SansIOHTTPPolicy(),
                    "headers": {"Authorization": "Bearer test"}}
        self.compute = ComputeManagementClient(NoLogin(), "sub", **settings)
        self.aks = ContainerServiceClient(NoLogin(), "sub", **settings)
        self.monitor = MonitorManagementClient(NoLogin(), "sub", **settings)
        self.network = NetworkManagementClient(NoLogin(), "sub", **settings)
        self.authorization = AuthorizationManagementClient(NoLogin(), "sub", **settings)
        self.sets, self.instances = self.compute.virtual_machine_scale_sets, self.compute.virtual_machine_scale_set_vms
        self.misbehave()

    def misbehave(self, **faults):
        body = json.dumps({"operationSeconds": 1, **faults}).encode()
        urllib.request.urlopen(urllib.request.Request(f"{self.url}/simulator/azure/faults", body, method="PUT"))

    def create_set(self, capacity, **more):
        profile = {
            "os_profile": {"computer_name_prefix": "web", "admin_username": "capi", "admin_password": "Hush-0451",
                           "custom_data": "am9pbg=="},
            "storage_profile": {"image_reference": {"id": "/images/one"}},
            "network_profile": {"network_interface_configurations": [
                {"name": "nic", "ip_configurations": [{"name": "ip", "subnet": {"id": "/subnet"}}]}]}}
        return self.sets.begin_create_or_update(GROUP, "web", {
            "location": "westeurope", "sku": {"name": "Standard_D2s_v3", "capacity": capacity},
            "virtual_machine_profile": profile, **more}).result()


@pytest.fixture
def azure(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with subprocess.Popen([os.environ["DROVER"], "simulator", "--listen", "127.0.0.1:0"], stdout=subprocess.PIPE,
                          text=True) as simulator:
        try:
            yield Azure(f"http://127.0.0.1:{simulator.stdout.readline().split()[-1]}")
        finally:
            simulator.terminate()
    assert simulator.returncode == 0


def power_of(view):
    return next(status.code for status in view.statuses if status.code.startswith("PowerState/"))


def test_uniform_set(azure):
    made = azure.create_set(2)
    assert (made.provisioning_state, made.sku.capacity) == ("Succeeded", 2)
    assert made.virtual_machine_profile.os_profile.custom_data is None
    assert azure.sets.begin_update(GROUP, "web", {"sku": {"capacity": 4}}).result().sku.capacity == 4
    assert [each.name for each in azure.sets.list(GROUP)] == ["web"]

    azure.instances.begin_delete(GROUP, "web", "0").result()
    azure.sets.begin_delete_instances(GROUP, "web", {"instance_ids": ["1"]}).result()
    azure.instances.begin_deallocate(GROUP, "web", "3").result()
    listed = azure.instances.list(GROUP, "web", expand="instanceView")
    assert {each.instance_id: power_of(each.instance_view) for each in listed} == {
        "2": "PowerState/running", "3": "PowerState/deallocated"}
    assert azure.instances.get(GROUP, "web", "2").os_profile.computer_name == "web000002"
    assert power_of(azure.instances.get_instance_view(GROUP, "web", "2")) == "PowerState/running"
    assert azure.sets.get(GROUP, "web").sku.capacity == 2

    azure.sets.begin_delete(GROUP, "web").result()
    with pytest.raises(ResourceNotFoundError):
        azure.sets.get(GROUP, "web")


def test_flexible_set(azure):
    made = azure.create_set(2, orchestration_mode="Flexible", platform_fault_domain_count=1)
    machines = azure.compute.virtual_machines
    first, second = machines.list(GROUP, filter=f"'virtualMachineScaleSet/id' eq '{made.id}'")
    machines.begin_delete(GROUP, first.name, force_deletion=True).result()
    assert machines.get(GROUP, second.name).virtual_machine_scale_set.id == made.id
    with pytest.raises(ResourceNotFoundError):
        machines.get(GROUP, first.name)


def create_machine(azure, network, option, **more):
    return azure.compute.virtual_machines.begin_create_or_update(GROUP, "db", {
        "location": "westeurope", "hardware_profile": {"vm_size": "Standard_D2s_v3"}, "network_profile": network,
        "os_profile": {"computer_name": "db", "admin_username": "capi", "admin_password": "Hush-0451",
                       "custom_data": "am9pbg=="},
        "storage_profile": {"image_reference": {"id": "/images/one"},
                            "os_disk": {"name": "db_OSDisk", "create_option": "FromImage", "delete_option": option}},
        **more}).result()


def name_in(link):
    return link.id.rsplit("/", 1)[1]


OWN_INTERFACE = {"network_api_version": "2020-11-01", "network_interface_configurations": [{
    "name": "db-nic", "delete_option": "Delete", "ip_configurations": [{
        "name": "ip", "subnet": {"id": "/subnet"},
        "public_ip_address_configuration": {"name": "pip-db", "delete_option": "Delete"}}]}]}


def test_machine_that_takes_its_parts_along(azure):
    machines = azure.compute.virtual_machines
    made = create_machine(azure, OWN_INTERFACE, "Delete", zones=["2"], identity={"type": "SystemAssigned"})
    assert made.provisioning_state == "Succeeded" and made.identity.principal_id and not made.os_profile.custom_data
    interface = azure.network.network_interfaces.get(GROUP, name_in(made.network_profile.network_interfaces[0]))
    address = name_in(interface.ip_configurations[0].public_ip_address)
    assert interface.ip_configurations[0].private_ip_address and interface.virtual_machine.id == made.id
    assert azure.network.public_ip_addresses.get(GROUP, address).ip_address

    assert machines.begin_update(GROUP, "db", {"tags": {"team": "shop"}}).result().tags == {"team": "shop"}
    extension = azure.compute.virtual_machine_extensions.begin_create_or_update(GROUP, "db", "Watch", {
        "location": "westeurope", "publisher": "p", "protected_settings": {"key": "hush"}}).result()
    assert (extension.provisioning_state, extension.protected_settings) == ("Succeeded", None)
    seen = machines.get(GROUP, "db", expand="instanceView")
    assert power_of(seen.instance_view) == "PowerState/running" and [each.name for each in seen.resources] == ["Watch"]
    assert [(each.name, each.zones) for each in machines.list(GROUP)] == [("db", ["2"])]

    machines.begin_delete(GROUP, "db", force_deletion=True).result()
    for client, name in ((machines, "db"), (azure.compute.disks, "db_OSDisk"),
                         (azure.network.network_interfaces, interface.name),
                         (azure.network.public_ip_addresses, address)):
        with pytest.raises(ResourceNotFoundError):
            client.get(GROUP, name)


def test_machine_that_leaves_its_parts(azure):
    here = {"location": "westeurope"}
    addresses, interfaces = azure.network.public_ip_addresses, azure.network.network_interfaces
    sets = azure.compute.availability_sets
    address = addresses.begin_create_or_update(GROUP, "pip-db", here).result()
    interface = interfaces.begin_create_or_update(GROUP, "db-nic", {
        **here, "ip_configurations": [{"name": "ip", "public_ip_address": {"id": address.id}}]}).result()
    racks = sets.create_or_update(GROUP, "racks", {**here, "platform_fault_domain_count": 2})
    create_machine(azure, {"network_interfaces": [{"id": interface.id}]}, None, availability_set={"id": racks.id})
    assert len(sets.get(GROUP, "racks").virtual_machines) == 1
    parts = (azure.compute.disks, "db_OSDisk"), (interfaces, "db-nic"), (addresses, "pip-db")
    for client, name in parts:
        with pytest.raises(HttpResponseError, match="in use"):
            client.begin_delete(GROUP, name).result()

    azure.compute.virtual_machines.begin_delete(GROUP, "db").result()
    for client, name in parts:
        assert client.get(GROUP, name).name == name
        client.begin_delete(GROUP, name).result()
    sets.delete(GROUP, "racks")


def test_machine_that_finds_no_room(azure):
    azure.misbehave(noCapacity=True)
    with pytest.raises(HttpResponseError, match="AllocationFailed"):
        create_machine(azure, OWN_INTERFACE, "Delete")
    assert azure.compute.virtual_machines.get(GROUP, "db").provisioning_state == "Failed"


def test_faults(azure):
    azure.create_set(3)
    azure.misbehave(pageSize=2, throttled=1, retryAfterSeconds=1)
    assert len(list(azure.instances.list(GROUP, "web"))) == 3
    azure.misbehave(locationOnly=True)
    azure.instances.begin_delete(GROUP, "web", "0").result()
    assert len(list(azure.instances.list(GROUP, "web"))) == 2
    for fault, code in (("failures", "AllocationFailed"), ("conflicts", "OperationNotAllowed")):
        azure.misbehave(**{fault: 1})
        with pytest.raises(HttpResponseError, match=code):
            azure.sets.begin_update(GROUP, "web", {"sku": {"capacity": 4}}).result()


def test_agent_pool(azure):
    pools, where = azure.aks.agent_pools, (GROUP, "shop", "web")
    assert azure.aks.managed_clusters.get(GROUP, "shop").provisioning_state == "Succeeded"
    pool = pools.begin_create_or_update(*where, {
        "count": 1, "vm_size": "Standard_D2s_v3", "mode": "User", "scale_set_priority": "Spot"}).result()
    assert pool.node_labels == {"kubernetes.azure.com/scalesetpriority": "spot"} and pool.os_disk_size_gb == 128
    pool.orchestrator_version = "1.34.0"
    assert pools.begin_create_or_update(*where, pool).result().current_orchestrator_version == "1.34.0"
    assert pools.get_upgrade_profile(*where).kubernetes_version == "1.34.0"
    azure.misbehave(nodeImageReleases=1)
    latest = pools.get_upgrade_profile(*where).latest_node_image_version
    assert pools.get(*where).node_image_version != latest
    pools.begin_upgrade_node_image_version(*where).wait()
    assert (pools.get(*where).node_image_version, pools.get(*where).provisioning_state) == (latest, "Succeeded")
    assert [each.name for each in pools.list(GROUP, "shop")] == ["web"]
    pools.begin_delete(*where).result()
    with pytest.raises(ResourceNotFoundError):
        pools.get(*where)


def test_what_the_preflight_reads(azure):
    azure.create_set(2)
    azure.misbehave(vCPUQuota=10, subnetPrefixLength=28, lackedAction="*/delete")
    usages = {each.name.value: each for each in azure.compute.usage.list("westeurope")}
    sizes = {each.name: each for each in azure.compute.resource_skus.list()}
    assert (usages["cores"].current_value, usages["cores"].limit) == (4, 10)
    assert usages[sizes["Standard_D2s_v3"].family].current_value == 4
    assert sizes["Standard_M8ms"].restrictions[0].type == "Location"
    assert ["*/delete"] in [each.not_actions for each in azure.authorization.permissions.list_for_resource_group(GROUP)]

    assert azure.network.subnets.get(GROUP, "net", "nodes").address_prefix == "10.0.0.0/28"
    assert azure.compute.gallery_images.get(GROUP, "own", "arm64").architecture == "Arm64"
    assert azure.compute.community_gallery_images.get("westeurope", "public", "node").unique_id.endswith("/node")
    assert azure.compute.virtual_machine_images.get("westeurope", "p", "o", "s", "1.0.0").architecture == "x64"
    with pytest.raises(ResourceNotFoundError):
        azure.network.subnets.get(GROUP, "net", "missing")


def test_what_import_reads(azure):
    made = azure.create_set(2)
    capacity = {"minimum": "1", "maximum": "5", "default": "2"}
    azure.monitor.autoscale_settings.create_or_update(GROUP, "cpu", {
        "location": "westeurope", "enabled": True, "target_resource_uri": made.id,
        "profiles": [{"name": "always", "capacity": capacity, "rules": []}]})
    found, = azure.monitor.autoscale_settings.list_by_resource_group(GROUP)
    assert (found.name, found.enabled, found.target_resource_uri) == ("cpu", True, made.id)
    assert list(azure.monitor.autoscale_settings.list_by_resource_group("other")) == []
