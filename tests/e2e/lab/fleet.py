"""One namespace with one Cluster, and the verbs that scenarios are written in."""
import base64
import datetime
import functools
import itertools
import time

from .api import BOOTSTRAP, CONTROL_PLANE, CORE, INFRA, dig, nest, version_of, wait
from .provider import BOOTSTRAP_SECRET, NAMESPACE_LABEL, node_conditions, node_name

CLUSTER = "lab"
CLUSTER_LABEL = f"{CORE}/cluster-name"
DEPLOYMENT_LABEL = f"{CORE}/deployment-name"
SET_LABEL = f"{CORE}/set-name"
PAUSED = f"{CORE}/paused"
REVISION = "machinedeployment.clusters.x-k8s.io/revision"
COUNTERS = ["replicas", "readyReplicas", "availableReplicas", "upToDateReplicas"]
QUIET_SECONDS = 4
_serial = itertools.count(1)


def name_of(obj):
    return obj["metadata"]["name"]


def names(objects):
    return {name_of(obj) for obj in objects}


def labels(obj):
    return dig(obj, "metadata.labels", {})


def annotations(obj):
    return dig(obj, "metadata.annotations", {})


def deleting(obj):
    return bool(dig(obj, "metadata.deletionTimestamp"))


def controller(obj):
    """(kind, name) of the controlling owner, or None."""
    owners = dig(obj, "metadata.ownerReferences", [])
    return next(((o["kind"], o["name"]) for o in owners if o.get("controller")), None)


def condition(obj, kind, field="status"):
    return next((c.get(field) for c in dig(obj, "status.conditions") or [] if c["type"] == kind), None)


def seconds_between(earlier, later):
    """Of two times that the server has recorded, in whole seconds."""
    first, second = (datetime.datetime.strptime(text, "%Y-%m-%dT%H:%M:%SZ") for text in (earlier, later))
    return (second - first).total_seconds()


def counters(obj):
    """(replicas, ready, available, up to date)"""
    return tuple(dig(obj, "status." + counter, 0) for counter in COUNTERS)


def node_of(machine):
    return node_name(machine["metadata"]["namespace"], machine["spec"]["infrastructureRef"]["name"])


def rolling(surge, unavailable):
    return {"rollout": {"strategy": {"type": "RollingUpdate", "rollingUpdate": {
        "maxSurge": surge, "maxUnavailable": unavailable}}}}


def merged(base, extra):
    if not (isinstance(base, dict) and isinstance(extra, dict)):
        return extra
    return {**base, **{key: merged(base.get(key), value) for key, value in extra.items()}}


class Fleet:
    """Machine templates are named after their spec.image: "v1", "v2" and "v3"."""

    def __init__(self, lab, port_for=lambda namespace: None):
        self.lab, self.api = lab, lab.api
        self.ns = f"fleet{next(_serial)}"
        self.api.create("Namespace", None, {"metadata": {"name": self.ns}})
        if lab.workload is not lab.plane:
            lab.workload.api.create("Namespace", None, {"metadata": {"name": self.ns}})
        self.add_secret(f"{CLUSTER}-kubeconfig", lab.workload.kubeconfig("manager-workload", port_for(self.ns)))
        self.add_secret(BOOTSTRAP_SECRET, "#cloud-config\n")
        for image in ("v1", "v2", "v3"):
            self.create("LabMachineTemplate", image, nest("template.spec.image", image))
        self.create("LabConfigTemplate", "join", nest("template.spec.script", "join"))
        self.add_cluster()

    # Setting up

    def add_secret(self, name, value):
        self.api.create("Secret", self.ns, {
            "metadata": {"name": name, "labels": {CLUSTER_LABEL: CLUSTER}}, "type": f"{CORE}/secret",
            "data": {"value": base64.b64encode(value.encode()).decode()}})

    def set_kubeconfig(self, text):
        self.patch("Secret", f"{CLUSTER}-kubeconfig", nest("data.value", base64.b64encode(text.encode()).decode()))

    def add_cluster(self):
        endpoint = {"controlPlaneEndpoint": {"host": "127.0.0.1", "port": self.lab.plane.port}}
        for kind, status in {
            "LabCluster": self.lab.provider.finished("provisioned"),
            "LabControlPlane": {**self.lab.provider.finished("controlPlaneInitialized", "initialized"),
                                "externalManagedControlPlane": True},
        }.items():
            self.create(kind, CLUSTER, endpoint)
            self.patch(kind, CLUSTER, {"status": status}, "status")
        self.create("Cluster", CLUSTER, {
            **endpoint,
            "infrastructureRef": {"apiGroup": INFRA, "kind": "LabCluster", "name": CLUSTER},
            "controlPlaneRef": {"apiGroup": CONTROL_PLANE, "kind": "LabControlPlane", "name": CLUSTER}})
        needed = ["InfrastructureReady", "ControlPlaneInitialized"]
        wait(lambda: time.sleep(0.1) or all(
            condition(self.get("Cluster", CLUSTER), kind) == "True" for kind in needed), "the Cluster")

    def machine_spec(self, image="v1"):
        return {"clusterName": CLUSTER, "version": "v1.34.0",
                "bootstrap": {"configRef": {"apiGroup": BOOTSTRAP, "kind": "LabConfigTemplate", "name": "join"}},
                "infrastructureRef": {"apiGroup": INFRA, "kind": "LabMachineTemplate", "name": image}}

    def deployment_spec(self, replicas, *extras):
        spec = {"clusterName": CLUSTER, "replicas": replicas, "selector": {},
                "template": {"spec": self.machine_spec()}}
        return functools.reduce(merged, extras, spec)

    def deploy(self, replicas, *extras, name="web"):
        """Creates a MachineDeployment of image v1, waits for it, and returns its Machines."""
        self.create("MachineDeployment", name, self.deployment_spec(replicas, *extras))
        return self.settle(replicas, name=name)

    def add_pod(self, name, machine, **metadata):
        self.create("Pod", name, {"nodeName": node_of(machine),
                                  "containers": [{"name": "main", "image": "none"}]}, **metadata)
        wait(lambda: dig(self.seen("Pod", name), "status.phase") == "Running", f"pod {name} to run")

    def add_budget(self, app, min_available):
        self.create("PodDisruptionBudget", app,
                    {"minAvailable": min_available, "selector": {"matchLabels": {"app": app}}})
        wait(lambda: dig(self.get("PodDisruptionBudget", app), "status.currentHealthy"), "the budget")

    def add_health_check(self, *extras):
        spec = {"clusterName": CLUSTER, "selector": {"matchLabels": {DEPLOYMENT_LABEL: "web"}},
                "checks": {"unhealthyNodeConditions": [{"type": "Ready", "status": "False", "timeoutSeconds": 1}]}}
        self.create("MachineHealthCheck", "web", functools.reduce(merged, extras, spec))

    # Acting

    def create(self, kind, name, spec, version=None, **metadata):
        body = {"metadata": {"name": name, **metadata}, "spec": spec}
        return self.caught_up(kind, self.lab.api_for(kind).create(kind, self.ns, body, version))

    def patch(self, kind, name, body, sub=None, version=None):
        return self.caught_up(kind, self.lab.api_for(kind).patch(kind, self.ns, name, body, sub, version))

    def caught_up(self, kind, written):
        """Returns once the mirror has the write, so that no later check sees an older state."""
        if mirror := self.lab.mirrors.get(kind):
            wait(lambda: int(mirror.version or 0) >= version_of(written), f"the {kind} watch")
        return written

    def delete(self, kind, name, **options):
        self.lab.api_for(kind).delete(kind, self.ns, name, **options)

    def annotate(self, kind, name, key, value):
        self.patch(kind, name, {"metadata": {"annotations": {key: value}}})

    def change(self, path, value, name="web"):
        return self.patch("MachineDeployment", name, nest(path, value))

    def scale(self, replicas, name="web"):
        self.change("spec.replicas", replicas, name)

    def roll(self, image, name="web"):
        self.change("spec.template.spec.infrastructureRef.name", image, name)

    def fault(self, image, fault):
        """See Provider for the faults; None lifts one."""
        self.lab.provider.set_fault(self.ns, image, fault)

    def set_node_ready(self, machine, status):
        self.lab.workload.api.patch("Node", None, node_of(machine),
                                    nest("status.conditions", node_conditions(status)), "status")

    # Looking

    def get(self, kind, name, sub=None, version=None):
        return self.lab.api_for(kind).get(kind, self.ns, name, sub, version)

    def seen(self, kind, name="web"):
        return self.lab.mirrors[kind].objects.get((None if kind == "Node" else self.ns, name))

    def all(self, kind):
        return [obj for (ns, _), obj in self.lab.mirrors[kind].objects.copy().items()
                if (ns or labels(obj).get(NAMESPACE_LABEL)) == self.ns]

    def deployment(self, name="web"):
        return self.seen("MachineDeployment", name)

    def machine(self, machine):
        return self.seen("Machine", name_of(machine))

    def node(self, machine):
        return self.seen("Node", node_of(machine))

    def infra(self, machine):
        return self.seen("LabMachine", machine["spec"]["infrastructureRef"]["name"])

    def config(self, machine):
        return self.seen("LabConfig", machine["spec"]["bootstrap"]["configRef"]["name"])

    def machines(self, image=None, name=None):
        return [m for m in self.all("Machine")
                if name in (None, labels(m).get(DEPLOYMENT_LABEL))
                and image in (None, dig(self.infra(m), "spec.image"))]

    # Waiting

    def catch_up(self):
        """Each kind has a watch of its own, so one mirror can be behind what another has shown."""
        if self.lab.record:  # A benchmark looks no further, and would count the time.
            for kind, mirror in self.lab.mirrors.items():
                mirror.catch_up(None if kind == "Node" else self.ns)

    def wait_for(self, check, what, timeout=90):
        wait(check, what, timeout)
        self.catch_up()

    def is_settled(self, replicas, image=None, name="web"):
        deployment = self.deployment(name)
        if (dig(deployment, "status.observedGeneration") != dig(deployment, "metadata.generation")
                or counters(deployment) != (replicas,) * 4):
            return False
        machines = self.machines(name=name)
        return len(machines) == replicas and all(
            not deleting(m) and condition(m, "Available") == "True" and self.node(m)
            and image in (None, dig(self.infra(m), "spec.image")) for m in machines)

    def settle(self, replicas, image=None, name="web", without=()):
        """Waits until status and reality both show that many good Machines, and returns them."""
        self.wait_for(lambda: not names(without) & names(self.machines()) and self.is_settled(replicas, image, name),
                      f"{name} to settle at {replicas} machines", 150)
        return self.machines(name=name)

    def wait_for_count(self, count, image=None):
        self.wait_for(lambda: len(self.machines(image)) == count, f"{count} machines of {image or 'any image'}")
        return self.machines(image)

    def wait_for_counters(self, *wanted):
        self.wait_for(lambda: counters(self.deployment()) == wanted, f"the counters {wanted}")

    def wait_for_condition(self, kind, name, which, value, field="status"):
        self.wait_for(lambda: condition(self.seen(kind, name), which, field) == value,
                      f"{kind} {name} to have {which} with {field} {value}")

    def wait_for_health(self, expected, healthy):
        def reported():
            time.sleep(0.1)
            status = self.get("MachineHealthCheck", "web").get("status", {})
            return (status.get("expectedMachines"), status.get("currentHealthy")) == (expected, healthy)
        wait(reported, f"the health check to count {healthy} of {expected}")

    def wait_until_gone(self, machine):
        self.wait_for(lambda: not self.machine(machine), f"machine {name_of(machine)} to go")

    def stays(self, check, what, seconds=QUIET_SECONDS):
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            assert check(), f"did not last: {what}"
            time.sleep(0.02)
        self.catch_up()
        assert check(), f"did not last: {what}"

    def has_no_strays(self, count):
        wait(lambda: len(self.all("LabMachine")) == len(self.all("LabConfig")) == count, "no stray clones")

    def keeps(self, machines, seconds=QUIET_SECONDS):
        """No Machine is added to these and none of them is deleted, for a while."""
        self.stays(lambda: names(self.machines()) == names(machines)
                   and not any(map(deleting, self.machines())), "the same machines", seconds)
