"""A workload cluster with an API server of its own, under a provider on the v1beta1 contract."""
import pytest

from lab import Lab
from lab.api import dig, nest, wait
from lab.fleet import Fleet, deleting, name_of, names, node_of, rolling


@pytest.fixture(scope="module")
def split_lab():
    with Lab(contract="v1beta1", separate_workload=True) as own:
        own.run()
        yield own
        own.manager.stop_cleanly()


def test_machines_roll_and_drain_in_the_other_cluster(split_lab):
    fleet = Fleet(split_lab)
    old = fleet.deploy(2, rolling(1, 0))
    assert dig(fleet.infra(old[0]), "status.ready") and not dig(fleet.infra(old[0]), "status.initialization")
    wait(lambda: not dig(fleet.node(old[0]), "spec.taints"), "the uninitialized taint to go")
    fleet.add_pod("app", old[0])
    fleet.roll("v2")
    new = fleet.settle(2, "v2")
    wait(lambda: names(fleet.all("Node")) == set(map(node_of, new)), "the old Nodes to go")
    assert not fleet.all("Pod")
    assert not fleet.api.get("Node")["items"]


def test_kubeconfig_in_a_secret_runs_no_command(fleet, tmp_path):
    witness = tmp_path / "ran"
    config = fleet.lab.plane.kubeconfig("manager-workload")
    fleet.set_kubeconfig(config.replace("token:", f"exec: {{command: touch, args: ['{witness}']}}\n    token:"))
    fleet.create("MachineDeployment", "web", fleet.deployment_spec(1))
    [machine] = fleet.wait_for_count(1)
    wait(lambda: "may run no command" in str(fleet.machine(machine).get("status")), "the refusal to be reported")
    assert not witness.exists()
    fleet.set_kubeconfig(config)
    fleet.settle(1)


def attach_volume(fleet, machine):
    name = f"{fleet.ns}-data"
    fleet.api.create("PersistentVolume", None, {"metadata": {"name": name}, "spec": {
        "capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"],
        "csi": {"driver": "lab.example", "volumeHandle": name}}})
    fleet.api.create("VolumeAttachment", None, {"metadata": {"name": name}, "spec": {
        "attacher": "lab.example", "nodeName": node_of(machine), "source": {"persistentVolumeName": name}}})
    fleet.api.patch("VolumeAttachment", None, name, nest("status.attached", True), "status")
    return name


def test_instance_stays_until_its_volumes_are_detached(fleet):
    [machine] = fleet.deploy(1)
    attachment = attach_volume(fleet, machine)
    fleet.scale(0)
    fleet.wait_for_condition("Machine", name_of(machine), "Deleting", "WaitingForVolumeDetach", "reason")
    fleet.stays(lambda: not deleting(fleet.infra(machine)), "the instance", 2)
    fleet.api.delete("VolumeAttachment", None, attachment)
    fleet.settle(0)


def test_unreachable_node_with_a_terminating_pod_and_a_volume_is_deleted(fleet):
    [machine] = fleet.deploy(1)
    fleet.add_pod("stuck", machine, finalizers=["lab.example/kubelet"])
    attach_volume(fleet, machine)
    fleet.set_node_ready(machine, "Unknown")
    fleet.scale(0)
    fleet.settle(0)
    assert deleting(fleet.seen("Pod", "stuck"))


def test_drain_rules_order_and_skip_pods(fleet):
    def add_rule(app, drain):
        fleet.create("MachineDrainRule", app, {"drain": drain, "pods": [{"selector": {"matchLabels": {"app": app}}}]})

    add_rule("storage", {"behavior": "Drain", "order": 10})
    add_rule("monitor", {"behavior": "Skip"})
    [machine] = fleet.deploy(1)
    fleet.add_pod("app", machine, finalizers=["lab.example/slow"])
    for app in "storage", "monitor":
        fleet.add_pod(app, machine, labels={"app": app})
    fleet.scale(0)
    wait(lambda: deleting(fleet.seen("Pod", "app")), "the first eviction")
    fleet.wait_for_condition("Machine", name_of(machine), "Deleting", "DrainingNode", "reason")
    fleet.stays(lambda: not deleting(fleet.seen("Pod", "storage")), "the later pod", 2)
    fleet.patch("Pod", "app", nest("metadata.finalizers", None))
    fleet.settle(0)
    assert [name_of(pod) for pod in fleet.all("Pod") if not deleting(pod)] == ["monitor"]
