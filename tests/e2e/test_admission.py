"""Who passes the webhooks unseen, and what they keep from being stored or deleted."""
import json

import pytest

from lab import Lab
from lab.api import ApiError, nest, succeeds, wait
from lab.fleet import CLUSTER, Fleet, deleting, name_of, names
from lab.managers import Drover, drover_binary
from lab.trace import Trace


def guard_calls(lab):
    lines = lab.api.raw("GET", "/metrics").decode().splitlines()
    return sum(float(line.split()[-1]) for line in lines
               if line.startswith("apiserver_admission_webhook_request_total{") and 'name="drain.' in line)


def machine_under_a_budget(fleet):
    [machine] = fleet.deploy(1)
    fleet.add_pod("db", machine, labels={"app": "db"})
    fleet.add_budget("db", 1)
    return machine


def test_the_name_of_a_field_manager_opens_no_door(fleet):
    machine = {"apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "Machine",
               "metadata": {"name": "bad", "namespace": fleet.ns},
               "spec": {**fleet.machine_spec(), "version": "latest"}}
    result = fleet.lab.plane.kubectl("create", "--field-manager=drover", "-f", "-", stdin=json.dumps(machine))
    assert result.returncode == 1 and "spec.version" in result.stderr


def test_another_providers_machine_is_deleted_through_its_machine(fleet):
    [machine] = fleet.deploy(1)
    infra = name_of(fleet.infra(machine))
    for how in [infra], ["--all"], [infra, "--cascade=foreground"]:
        result = fleet.lab.plane.kubectl("-n", fleet.ns, "delete", "labmachine", "--wait=false", *how)
        assert result.returncode == 1 and f"delete Machine {name_of(machine)} instead" in result.stderr
    calls = guard_calls(fleet.lab)
    fleet.delete("LabMachineTemplate", "v3")
    fleet.scale(0)
    fleet.settle(0)
    assert guard_calls(fleet.lab) == calls > 0


def test_one_without_a_node_or_on_its_way_to_another_cluster_may_go(fleet):
    [running] = fleet.deploy(1)
    fleet.fault("v2", "hold")
    fleet.roll("v2")
    [booting] = fleet.wait_for_count(1, "v2")
    fleet.delete("LabMachine", name_of(fleet.infra(booting)), dryRun=["All"])
    infra = name_of(fleet.infra(running))
    fleet.patch("Cluster", CLUSTER, nest("spec.paused", True))
    fleet.annotate("LabMachine", infra, "clusterctl.cluster.x-k8s.io/delete-for-move", "")
    fleet.delete("LabMachine", infra)


def test_a_foreground_cascade_waits_for_the_drain(fleet):
    machine = machine_under_a_budget(fleet)
    calls, trace, infra = guard_calls(fleet.lab), Trace(fleet), name_of(fleet.infra(machine))
    fleet.delete("Machine", name_of(machine), propagationPolicy="Foreground")
    wait(lambda: guard_calls(fleet.lab) > calls, "the garbage collector to try")
    fleet.stays(lambda: not deleting(fleet.infra(machine)), "the instance")
    fleet.patch("PodDisruptionBudget", "db", nest("spec.minAvailable", 0))
    fleet.wait_until_gone(machine)
    assert trace.removal("Pod", "db").version < trace.deletion("LabMachine", infra).version


def test_deleting_the_namespace_drains_first():
    with Lab(separate_workload=True) as lab:
        lab.run()
        fleet = Fleet(lab)
        [machine] = fleet.deploy(1)
        # A control plane that goes with the namespace would leave nothing to drain for.
        fleet.annotate("LabControlPlane", CLUSTER, "cluster.x-k8s.io/managed-by", "external")
        fleet.add_pod("db", machine, finalizers=["example.com/slow"])
        lab.api.delete("Namespace", None, fleet.ns)
        wait(lambda: guard_calls(lab) and deleting(fleet.seen("Pod", "db")), "the drain to begin")
        fleet.stays(lambda: not deleting(fleet.infra(machine)), "the instance")
        fleet.patch("Pod", "db", nest("metadata.finalizers", None))
        wait(lambda: fleet.ns not in names(lab.api.get("Namespace")["items"]), "the namespace to go")
        lab.manager.stop_cleanly()


def test_a_manager_that_shares_its_user_with_people_tells_their_deletes_from_its_own(fleet):
    with fleet.lab.manager.restarted(kubeconfig=fleet.lab.plane.kubeconfig_file("lab")) as manager:
        [machine] = fleet.deploy(1)
        result = fleet.lab.plane.kubectl("-n", fleet.ns, "delete", "labmachine", name_of(fleet.infra(machine)))
        assert "before it is drained" in result.stderr
        fleet.scale(0)
        fleet.settle(0)
        assert manager.metric("drover_rejections_total") == 1
        manager.stop_cleanly()


def test_the_guard_covers_only_what_drover_reconciles(lab):
    def guard(*flags):
        printed = Drover(lab.plane, drover_binary()).try_install("--print", *flags).stdout
        return printed.split("name: drain.drover")[1]

    assert "DELETE" not in guard("--controllers=aws")
    assert "kubernetes.io/metadata.name: team-a" in guard("--namespace=team-a")


def test_a_topology_is_refused_but_one_that_is_stored_holds_nothing_up():
    classy = {"metadata": {"name": "classy"}, "spec": {"topology": {"classRef": {"name": "c"}, "version": "v1.34.0"}}}
    with Lab() as lab:
        lab.run()
        with pytest.raises(ApiError, match="spec.topology: drover has no ClusterClass"):
            lab.api.create("Cluster", "default", classy)
        lab.api.delete("MutatingWebhookConfiguration", None, "drover")
        wait(succeeds(lambda: lab.api.create("Cluster", "default", classy)), "the webhook to go")
        lab.manager.install()
        lab.manager.wait_for_admission()

        wait(lambda: lab.api.get("Cluster", "default", "classy")["metadata"].get("finalizers"), "the finalizer")
        lab.api.patch("Cluster", "default", "classy", nest("spec.paused", False), version="v1beta1")
        with pytest.raises(ApiError, match="spec.topology"):
            lab.api.patch("Cluster", "default", "classy", nest("spec.topology.version", "v1.35.0"))
        lab.api.delete("Cluster", "default", "classy")
        wait(lambda: not lab.api.get("Cluster")["items"], "the Cluster to go")
        lab.manager.stop_cleanly()
