"""Sick machines, a killed manager, lost servers and a restored backup."""
import signal
import threading

from lab.api import dig, nest, wait
from lab.fleet import CLUSTER, controller, name_of, names, rolling
from lab.plane import SERVICE_ACCOUNT
from lab.proxy import Proxy
from lab.trace import Trace


def test_health_check_replaces_only_the_sick_machine(fleet):
    sick, *healthy = fleet.deploy(3)
    fleet.add_health_check()
    fleet.wait_for_health(3, 3)
    trace = Trace(fleet)
    fleet.set_node_ready(sick, "False")
    assert names(fleet.settle(3, without=[sick])) > names(healthy)
    assert len(trace.created()) == 1


def test_rollout_survives_sigkill(fleet):
    fleet.deploy(4, rolling(2, 0))
    trace = Trace(fleet)
    fleet.fault("v2", "hold")
    fleet.roll("v2")
    fleet.wait_for_count(2, "v2")
    fleet.lab.manager.stop(signal.SIGKILL)
    fleet.fault("v2", None)
    fleet.lab.manager.start()
    fleet.settle(4, "v2")
    assert (trace.most_machines(), trace.fewest_serving(), len(trace.created())) == (6, 4, 4)
    fleet.has_no_strays(4)


def test_sigkill_between_cloning_and_creating_the_machine_leaves_no_clone(fleet):
    manager, reached = fleet.lab.manager, threading.Event()

    def refuse(request):
        """Of a Machine and its two clones, the last is never created."""
        kind = request.path.split("?")[0].rsplit("/", 1)[-1]
        if request.command == "POST" and f"/{fleet.ns}/" in request.path and kind in parts:
            created.add(kind)
            if created == parts:
                reached.set()
                return 503

    parts, created = {"machines", "labmachines", "labconfigs"}, set()
    with Proxy(fleet.lab.plane) as proxy:
        proxy.refuse = refuse
        with manager.restarted(kubeconfig=fleet.lab.plane.kubeconfig_file(SERVICE_ACCOUNT, proxy.port)):
            fleet.create("MachineDeployment", "web", fleet.deployment_spec(1))
            assert reached.wait(90)
            manager.stop(signal.SIGKILL)
    fleet.settle(1)
    fleet.has_no_strays(1)


def test_watch_events_40_seconds_late_duplicate_nothing(fleet):
    trace = Trace(fleet)
    with Proxy(fleet.lab.plane) as proxy:
        def hold_at_the_first_set(request):
            if request.command == "POST" and f"/{fleet.ns}/machinesets" in request.path:
                proxy.hold_events(40)

        proxy.refuse = hold_at_the_first_set
        with fleet.lab.manager.restarted(kubeconfig=fleet.lab.plane.kubeconfig_file(SERVICE_ACCOUNT, proxy.port)):
            fleet.deploy(2)
    assert (len(trace.created("MachineSet")), len(trace.created())) == (1, 2)


def test_workload_answers_401_until_its_secret_rotates(fleet):
    plane = fleet.lab.plane
    with Proxy(plane) as proxy:
        fleet.set_kubeconfig(plane.kubeconfig("manager-workload", proxy.port))
        machines = fleet.deploy(2)
        fleet.add_health_check(nest("checks", {"nodeStartupTimeoutSeconds": 30, "unhealthyNodeConditions": [
            {"type": "Ready", "status": status, "timeoutSeconds": 1} for status in ("False", "Unknown")]}))
        fleet.wait_for_health(2, 2)
        proxy.refuse = lambda request: 401
        proxy.cut()
        fleet.keeps(machines, 33)

        fleet.set_kubeconfig(plane.kubeconfig("manager-workload"))
        fleet.scale(3)
        assert names(fleet.settle(3)) > names(machines)
        fleet.wait_for_health(3, 3)


def test_restored_backup_is_adopted_as_it_was(fleet):
    """As Velero restores: new UIDs, no owners, no status. The three selectors overlap."""
    groups = ["blue", "green", "red"]
    shared = {"selector": {"matchLabels": {"tier": "worker"}}, **nest("template.metadata.labels.tier", "worker")}
    for name in groups:
        fleet.deploy(2, shared, name=name)
    fleet.patch("Cluster", CLUSTER, nest("spec.paused", True))
    kinds = ["LabConfig", "LabMachine", "Machine", "MachineSet", "MachineDeployment"]
    for kind in kinds[2:]:
        for obj in fleet.all(kind):
            fleet.wait_for_condition(kind, name_of(obj), "Paused", "True")
    backup = [(kind, obj) for kind in kinds for obj in fleet.all(kind)]

    with fleet.lab.manager.restarted("--namespace=kube-public"):
        for kind, obj in backup:
            fleet.patch(kind, name_of(obj), {"metadata": {"finalizers": None, "ownerReferences": None}})
            fleet.delete(kind, name_of(obj))
        wait(lambda: not any(map(fleet.all, kinds)), "everything to go")
        for kind, obj in backup:
            kept = {key: value for key, value in obj["metadata"].items()
                    if key in ("labels", "annotations", "finalizers")}
            fleet.create(kind, name_of(obj), obj["spec"], **kept)
        trace = Trace(fleet)
        fleet.patch("Cluster", CLUSTER, nest("spec.paused", False))

    for name in groups:
        fleet.settle(2, name=name)
    fleet.keeps([obj for kind, obj in backup if kind == "Machine"], 2)
    assert not trace.created() and not trace.created("MachineSet")
    wait(lambda: all(controller(fleet.seen(kind, name_of(obj))) == controller(obj) for kind, obj in backup),
         "each object to have its old owner")
    assert {dig(obj, "spec.replicas") for obj in fleet.all("MachineSet")} == {2}
