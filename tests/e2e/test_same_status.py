"""One story, played side by side under upstream's manager and under drover, with upstream's own providers.
Wherever it comes to rest, every status must be the same, or docs/reference/differences.md must say why not."""
import concurrent.futures
import contextlib
import signal
import time

import pytest

from lab.api import CORE, dig, nest
from lab.fleet import CLUSTER_LABEL, condition, deleting
from lab.provider import node_conditions
from lab.real_providers import (CONTROL_PLANE_LABEL, JOINING, InMemoryCluster, ManagementCluster, in_memory_machine,
                                needs_upstream, reference, until)
from lab.statuses import CHOSEN, differences, recorded_differences, snapshot

pytestmark = needs_upstream

OLD, NEW = "v1.33.1", "v1.34.0"
HOOK = f"pre-drain.delete.hook.machine.{CORE}/test"
LAST_HOOK = f"pre-terminate.delete.hook.machine.{CORE}/test"
STILL_SECONDS, LONGEST_LAG = 4, 90


def manifests(cluster, version, without=()):
    return [each for each in cluster.manifests(version, control_plane=1) if each["kind"] not in without]


def change_workers(cluster, path, value):
    cluster.patch("MachineDeployment", "workers", nest("spec." + path, value))


def chosen_worker(cluster):
    return next(name for name, m in cluster.machines(False).items() if CHOSEN in dig(m, "metadata.annotations", {}))


def choose_worker(cluster, annotations):
    cluster.annotate("Machine", min(cluster.machines(False)), {CHOSEN: "", **annotations})


def await_hook(cluster):
    until(lambda: condition(cluster.get("Machine", chosen_worker(cluster)), "Deleting", "reason")
          == "WaitingForPreDrainHook", "the deletion to reach the hook")


def lift_hook(cluster, version):
    name = chosen_worker(cluster)
    cluster.annotate("Machine", name, {HOOK: None})
    cluster.await_machines(False, version, without=[name])


def limit_remediation(cluster, most):
    cluster.patch("MachineHealthCheck", "all", nest("spec.remediation.triggerIf.unhealthyLessThanOrEqualTo", most))


def await_all_available(cluster, count):
    until(lambda: [condition(m, "Available") for m in cluster.all("Machine")] == ["True"] * count,
          f"{count} available Machines")


def single_machine(cluster, name, config, **labels):
    """A Machine of no group, and its providers' objects."""
    spec = {"clusterName": cluster.name, "version": NEW, "bootstrap": {"configRef": reference("KubeadmConfig", name)},
            "infrastructureRef": reference("DevMachine", name)}
    labels[CLUSTER_LABEL] = cluster.name
    return [cluster.manifest(kind, name, each, labels=labels) for kind, each in [
        ("KubeadmConfig", config), ("DevMachine", in_memory_machine()), ("Machine", spec)]]


def add_pool(cluster):
    """The in-memory provider has no pools, so the test plays one of a single Node."""
    cluster.workload_api().create("Node", None, {
        "metadata": {"name": "pooled", "uid": "pooled"}, "spec": {"providerID": "lab://pooled"},
        "status": {"conditions": node_conditions("True"), "nodeInfo": {"kubeletVersion": NEW}}})
    template = {"clusterName": cluster.name, "version": NEW, "bootstrap": {"dataSecretName": "none"},
                "infrastructureRef": reference("LabMachinePool", "pool")}
    cluster.site.apply([
        cluster.manifest("LabMachinePool", "pool", {"providerIDList": ["lab://pooled"]}),
        cluster.manifest("MachinePool", "pool", {"clusterName": cluster.name, "template": {"spec": template}})])
    cluster.api.call("PATCH", cluster.path("LabMachinePool", "pool") + "/status",
                     {"status": {"ready": True, "initialization": {"provisioned": True}, "replicas": 1}})
    until(lambda: dig(cluster.get("MachinePool", "pool"), "status.phase") == "Running", "the pool")


def story(site):
    """Yields the name of each resting point, and the cluster to look at."""
    cluster = InMemoryCluster(site, "story")
    cluster.create(manifests(cluster, OLD, without=["DevCluster", "KubeadmControlPlane"]))
    cluster.await_condition("InfrastructureReady", "False")
    yield "providers missing", cluster

    site.apply(manifests(cluster, OLD))
    await_all_available(cluster, 3)
    yield "created", cluster

    change_workers(cluster, "replicas", 3)
    cluster.await_machines(False, OLD)
    yield "scaled up", cluster

    choose_worker(cluster, {HOOK: "test", f"{CORE}/delete-machine": ""})
    change_workers(cluster, "replicas", 2)
    await_hook(cluster)
    yield "scaling down", cluster

    lift_hook(cluster, OLD)
    yield "scaled down", cluster

    site.apply([cluster.manifest("DevMachineTemplate", "slow", nest("template.spec", in_memory_machine("24h")))])
    change_workers(cluster, "template.spec.infrastructureRef.name", "slow")
    until(lambda: [dig(m, "status.phase") for m in cluster.all("Machine")].count("Provisioning") == 1, "a new Machine")
    yield "rolling out", cluster

    site.apply(manifests(cluster, NEW), "--force-conflicts")
    for control_plane in (True, False):
        cluster.await_machines(control_plane, NEW)
    yield "upgraded", cluster

    limit_remediation(cluster, 0)
    until(lambda: dig(cluster.get("MachineHealthCheck", "all"), "status.remediationsAllowed", 0) == 0, "the limit")
    choose_worker(cluster, {HOOK: "test"})
    sick = chosen_worker(cluster)
    cluster.workload_api().patch("Node", None, sick, nest("status.conditions", node_conditions("False")))
    until(lambda: condition(cluster.get("Machine", sick), "NodeReady") == "False", "the Node to fail")
    yield "Node not ready", cluster

    cluster.annotate("Machine", sick, {f"{CORE}/remediate-machine": ""})
    until(lambda: condition(cluster.get("MachineHealthCheck", "all"), "RemediationAllowed") == "False", "a refusal")
    yield "unhealthy", cluster

    limit_remediation(cluster, 1)
    await_hook(cluster)
    yield "remediating", cluster

    lift_hook(cluster, NEW)
    yield "remediated", cluster

    template = {**cluster.worker_template(NEW), "metadata": {"labels": {"set": "bare"}}}
    template["spec"]["infrastructureRef"]["name"] = "bare"
    bare = {"clusterName": cluster.name, "replicas": 1, "template": template,
            "selector": {"matchLabels": {"set": "bare"}}}
    site.apply([cluster.manifest("DevMachineTemplate", "bare", nest("template.spec", in_memory_machine())),
                cluster.manifest("MachineSet", "bare", bare),
                *single_machine(cluster, "single", {"joinConfiguration": JOINING})])
    await_all_available(cluster, 5)
    add_pool(cluster)
    yield "other kinds of workers", cluster

    cluster.patch("Cluster", cluster.name, nest("spec.availabilityGates", [{"conditionType": "Audited"}]))
    cluster.await_condition("Available", "Unknown")
    yield "behind an availability gate", cluster

    cluster.patch("Cluster", cluster.name, nest("spec.availabilityGates", None))
    cluster.await_condition("Available")
    cluster.patch("Cluster", cluster.name, nest("spec.paused", True))
    cluster.await_condition("Paused")
    yield "paused", cluster

    cluster.patch("Cluster", cluster.name, nest("spec.paused", False))
    cluster.await_condition("Paused", "False")
    yield "resumed", cluster

    api_servers = site.providers["capd-manager"].process.child
    api_servers.send_signal(signal.SIGSTOP)
    cluster.await_condition("RemoteConnectionProbe", "False")
    yield "API server down", cluster

    api_servers.send_signal(signal.SIGCONT)
    cluster.await_condition("Available")
    yield "API server back", cluster

    cluster.annotate("Machine", "single", {LAST_HOOK: "test"})
    cluster.delete("Cluster", cluster.name)
    until(lambda: [deleting(m) for m in cluster.machines(False).values()] == [True], "all workers but one to go")
    yield "deleting", cluster

    cluster.annotate("Machine", "single", {LAST_HOOK: None})
    until(lambda: not cluster.all("Cluster"), "the Cluster to go")
    yield "deleted", cluster

    cluster = InMemoryCluster(site, "plain")
    kept = manifests(cluster, NEW, without=["KubeadmControlPlane"])
    del next(each for each in kept if each["kind"] == "Cluster")["spec"]["controlPlaneRef"]
    cluster.create([each for each in kept if each["kind"] != "MachineDeployment"])
    cluster.await_condition("InfrastructureReady")
    site.apply(kept)
    until(lambda: len(cluster.all("Machine")) == 2, "the workers' Machines")
    yield "no control plane yet", cluster

    site.apply(single_machine(cluster, "first", {"initConfiguration": JOINING}, **{CONTROL_PLANE_LABEL: ""}))
    await_all_available(cluster, 3)
    assert len(cluster.nodes()) == 3, "the manager's kubeconfig Secret is a way in"
    yield "no control-plane provider", cluster


class Side:
    """One manager's run of the story. It has a thread of its own, as a thread is in one network namespace."""

    def __init__(self, manager, undo):
        self.thread = undo.enter_context(concurrent.futures.ThreadPoolExecutor(1))
        site = ManagementCluster()
        self.thread.submit(site.__enter__).result()
        undo.callback(lambda: self.thread.submit(site.__exit__).result())
        self.steps = self.play(site, manager)

    @staticmethod
    def play(site, manager):
        site.use_core(manager)
        site.start_providers()
        yield from story(site)


def on_both(sides, call, arguments):
    running = [side.thread.submit(call, argument) for side, argument in zip(sides, arguments)]
    return [each.result() for each in running]


def differences_at_rest(point, sides, clusters, is_recorded):
    """Either manager may write a status late, so unrecorded differences get time to go."""
    seen, deadline = None, time.monotonic() + LONGEST_LAG
    while True:
        before, seen = seen, on_both(sides, snapshot, clusters)
        found = differences(point, *seen)
        if (before == seen and all(map(is_recorded, found))) or time.monotonic() > deadline:
            return found
        time.sleep(STILL_SECONDS)


def test_every_difference_in_status_is_recorded():
    rows = recorded_differences()

    def is_recorded(difference):
        return any(row.covers(difference) for row in rows)

    found = []
    with contextlib.ExitStack() as undo:
        sides = [Side(manager, undo) for manager in ("upstream", "drover")]
        while (reached := on_both(sides, lambda side: next(side.steps, None), sides))[0]:
            (point, _), clusters = reached[0], [cluster for _, cluster in reached]
            found += differences_at_rest(point, sides, clusters, is_recorded)
            print("compared:", point)

    unrecorded = [str(each) for each in found if not is_recorded(each)]
    unseen = [f"no longer seen: {row.line}" for row in rows if not any(row.covers(each) for each in found)]
    if unrecorded or unseen:
        pytest.fail("\n".join(unrecorded + unseen), pytrace=False)
