"""Rollouts that mind the Pods, beside the real scheduler and controllers, with only the documented rights."""
import json
import signal

import pytest

from lab import Lab
from lab.api import Mirror, dig, wait
from lab.fleet import Fleet, annotations, condition, deleting, labels, name_of, node_of, rolling
from lab.workloads import Workloads, is_ready

RIGHTS = [
    ("", "nodes", "list watch get patch delete"),
    ("", "pods", "list watch patch"),
    ("", "pods/eviction", "create"),
    ("", "namespaces persistentvolumes", "get list"),
    ("policy", "poddisruptionbudgets", "list watch"),
    ("storage.k8s.io", "volumeattachments", "list watch"),
    ("apps", "deployments statefulsets replicasets daemonsets", "get watch"),
    ("coordination.k8s.io", "leases", "get create patch delete"),
]


@pytest.fixture(scope="module")
def cluster():
    with Lab() as own:
        own.run()
        with Workloads(own) as running:
            yield running
        own.manager.stop_cleanly()


def limit_rights(fleet, rights):
    plane = fleet.lab.workload
    role = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": fleet.ns},
            "rules": [{"apiGroups": [group], "resources": resources.split(), "verbs": verbs.split()}
                      for group, resources, verbs in rights]}
    for command in ("create -f -", f"create serviceaccount drover -n {fleet.ns}",
                    f"create clusterrolebinding {fleet.ns} --clusterrole={fleet.ns} --serviceaccount={fleet.ns}:drover",
                    f"create token drover -n {fleet.ns}"):
        done = plane.kubectl(*command.split(), stdin=json.dumps(role))
        assert done.returncode == 0, done.stderr
    admin = plane.kubeconfig("manager-workload")
    fleet.set_kubeconfig(admin.replace(plane.tokens["manager-workload"], done.stdout.strip()))
    fleet.lab.manager.stop()
    fleet.lab.manager.start()
    fleet.lab.manager.wait_for_admission()


@pytest.fixture
def fleet(cluster):
    """Its Nodes are the cluster's only ones."""
    made = Fleet(cluster.lab)
    yield made
    cluster.kubelets.becomes_ready = lambda pod, node: True
    for kind in ("PodDisruptionBudget", "Deployment", "DaemonSet"):
        for obj in cluster.api.get(kind, made.ns)["items"]:
            cluster.api.delete(kind, made.ns, name_of(obj))
    made.delete("MachineDeployment", "web")
    wait(lambda: not cluster.nodes(), "the Nodes to go")


def fewest_ready(cluster, ns, app):
    """A list whose last item is the fewest Ready Pods that the workload has had after any change."""
    ready, fewest = {name_of(pod) for pod in cluster.ready_pods(ns, app)}, []

    def notice(_kind, pod, gone):
        if pod["metadata"]["namespace"] == ns and labels(pod).get("app") == app:
            (ready.add if is_ready(pod) and not gone else ready.discard)(name_of(pod))
            fewest.append(min([len(ready), *fewest[-1:]]))
    return Mirror(cluster.api, "Pod", notice), fewest


def test_one_replica_keeps_a_ready_pod_through_a_rollout_and_a_crash(cluster, fleet):
    limit_rights(fleet, RIGHTS)
    old = fleet.deploy(3, rolling(1, 0))
    before = cluster.deploy(fleet.ns, "solo", 1, annotations={"drover/surge-before-evict": "true"})
    cluster.add_budget(fleet.ns, "solo", maxUnavailable=0)
    [first] = cluster.wait_for_ready(fleet.ns, "solo", 1)
    mirror, fewest = fewest_ready(cluster, fleet.ns, "solo")

    cluster.kubelets.becomes_ready = lambda pod, node: name_of(pod) == name_of(first)
    fleet.roll("v2")
    wait(lambda: len(cluster.pods(fleet.ns, "solo")) == 2, "the replacement")
    [machine] = [m for m in old if node_of(m) == first["spec"]["nodeName"]]
    assert "node.kubernetes.io/exclude-from-external-load-balancers" in labels(fleet.node(machine))
    wait(lambda: "has a Ready Pod in its place" in (condition(fleet.machine(machine), "Deleting", "message") or ""),
         "the drain to say what it waits for")
    fleet.lab.manager.stop(signal.SIGKILL)
    fleet.lab.manager.start()
    fleet.stays(lambda: not any(map(deleting, cluster.pods(fleet.ns, "solo"))), "the first Pod")
    cluster.kubelets.becomes_ready = lambda pod, node: True
    cluster.kubelets.look_again()

    fleet.settle(3, "v2")
    [last] = cluster.wait_for_ready(fleet.ns, "solo", 1)
    mirror.stopped = True
    assert fewest[-1] == 1
    assert "drover/released" not in annotations(last)
    after = cluster.api.get("Deployment", fleet.ns, "solo")
    assert after["spec"] == before["spec"] and dig(after, "status.availableReplicas") == 1
    assert {owner["manager"] for owner in after["metadata"]["managedFields"]} <= {
        "kube-controller-manager", *(owner["manager"] for owner in before["metadata"]["managedFields"])}


def fail_on_image(cluster, fleet, app, image):
    def becomes_ready(pod, node):
        bad_nodes = set(map(node_of, fleet.machines(image)))
        return labels(pod).get("app") != app or name_of(node) not in bad_nodes
    cluster.kubelets.becomes_ready = becomes_ready


@pytest.mark.parametrize("failing, named, old_machines_lost", [
    ("shop", "Deployment {}/shop has", 1),
    ("agent", "DaemonSet {}/agent has no Ready Pod", 0),
])
def test_image_with_ready_nodes_and_failing_pods_is_rolled_back(cluster, fleet, failing, named, old_machines_lost):
    limit_rights(fleet, RIGHTS)
    old = fleet.deploy(3, rolling(1, 0))
    cluster.deploy(fleet.ns, "agent", None, kind="DaemonSet")
    apart = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [
        {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "shop"}}}]}}
    cluster.deploy(fleet.ns, "shop", 3, {"containers": [{"name": "main", "image": "app"}], "affinity": apart})
    for app in ("agent", "shop"):
        cluster.wait_for_ready(fleet.ns, app, 3)
    wait(lambda: dig(cluster.api.get("Deployment", fleet.ns, "shop"), "status.availableReplicas") == 3, "the status")
    for policy in ("wait-for-workloads", "auto-rollback"):
        fleet.annotate("MachineDeployment", "web", f"drover/{policy}", "true")

    fail_on_image(cluster, fleet, failing, "v2")
    fleet.roll("v2")
    wait(lambda: named.format(fleet.ns) in (condition(fleet.deployment(), "Settled", "message") or "")
         and len(fleet.machines("v1")) == 3 - old_machines_lost, "the workload to be named")
    fleet.stays(lambda: len(fleet.machines("v1")) == 3 - old_machines_lost, "the rollout to stand still", 7)
    fleet.annotate("MachineDeployment", "web", "drover/progress-deadline-seconds", "5")
    fleet.wait_for_condition("MachineDeployment", "web", "RolledBack", "True")
    assert named.format(fleet.ns) in condition(fleet.deployment(), "RolledBack", "message")
    fleet.wait_for(lambda: len(fleet.machines()) == len(fleet.machines("v1")) == 3, "the way back")
    cluster.wait_for_ready(fleet.ns, "shop", 3)
    assert sum(1 for machine in old if not fleet.machine(machine)) == old_machines_lost


def test_without_the_right_to_read_workloads_a_drain_goes_on_and_a_waiting_rollout_says_so(cluster, fleet):
    limit_rights(fleet, [right for right in RIGHTS if right[0] != "apps"])
    fleet.deploy(1, rolling(1, 0))
    cluster.deploy(fleet.ns, "shop", 1)
    cluster.wait_for_ready(fleet.ns, "shop", 1)
    fleet.roll("v2")
    fleet.settle(1, "v2")
    cluster.wait_for_ready(fleet.ns, "shop", 1)

    fleet.annotate("MachineDeployment", "web", "drover/wait-for-workloads", "true")
    fleet.roll("v3")
    fleet.wait_for_condition("MachineDeployment", "web", "Settled", "WorkloadsUnreadable", "reason")
    assert "forbidden" in condition(fleet.deployment(), "Settled", "message")
