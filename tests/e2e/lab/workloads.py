"""A workload cluster that runs workloads: the real scheduler and controllers, and a stand-in for the kubelets.

    with Lab() as lab:
        lab.run()
        with Workloads(lab) as cluster:
            cluster.deploy("shop", "web", 3)
"""
import queue
import threading

from .api import NETWORK_ERRORS, ApiError, Mirror, dig, succeeds, wait
from .fleet import condition, deleting, labels, merged, name_of
from .provider import now

CONTROLLERS = ["deployment", "replicaset", "statefulset", "daemonset", "persistentvolume-binder"]
HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"


def is_ready(pod):
    return condition(pod, "Ready") == "True" and not deleting(pod)


def pod_spec(cpu=None, memory=None, image="app", **fields):
    requests = {key: value for key, value in {"cpu": cpu, "memory": memory}.items() if value}
    return {"containers": [{"name": "main", "image": image, "resources": {"requests": requests}}], **fields}


class Kubelets:
    """Gives each Node resources and a hostname label, runs the Pods that are bound to one, and ends deleted Pods.

    Two hooks may be replaced at any time:
      allocatable(node)         the resources of a Node that has none yet
      becomes_ready(pod, node)  if false, the Pod runs but is not Ready; call look_again() after changing it
    """

    def __init__(self, api):
        self.api = api
        self.allocatable = lambda node: {"cpu": "4", "memory": "16Gi", "pods": "110"}
        self.becomes_ready = lambda pod, node: True
        self.work = queue.SimpleQueue()
        self.mirrors = {kind: wait(succeeds(lambda: Mirror(api, kind, self.notice)), kind) for kind in ("Node", "Pod")}
        self.thread = threading.Thread(target=self.serve, daemon=True)
        self.thread.start()

    def stop(self):
        for mirror in self.mirrors.values():
            mirror.stopped = True
        self.work.put(None)
        self.thread.join()

    def notice(self, kind, obj, _gone):
        self.work.put((kind, obj["metadata"].get("namespace"), name_of(obj)))

    def look_again(self, node=None):
        for key, pod in self.mirrors["Pod"].objects.copy().items():
            if node in (None, dig(pod, "spec.nodeName")):
                self.work.put(("Pod", *key))

    def serve(self):
        for kind, ns, name in iter(self.work.get, None):
            obj = self.mirrors[kind].objects.get((ns, name))
            try:
                if kind == "Node":
                    self.sync_node(name, obj)
                elif obj and dig(obj, "spec.nodeName"):
                    self.sync_pod(ns, name, obj)
            except (ApiError, *NETWORK_ERRORS) as error:
                if getattr(error, "code", None) != 404:
                    timer = threading.Timer(0.2, self.work.put, [(kind, ns, name)])
                    timer.daemon = True
                    timer.start()

    def sync_node(self, name, node):
        if not node:
            self.look_again(name)
        elif not dig(node, "status.allocatable") or HOSTNAME not in labels(node):
            resources = dig(node, "status.allocatable") or self.allocatable(node)
            self.api.patch("Node", None, name, {"metadata": {"labels": {HOSTNAME: name}},
                                                "status": {"capacity": resources, "allocatable": resources}}, "status")

    def node_named(self, name):
        """The mirror may not have a Node yet that the scheduler has seen."""
        try:
            return self.mirrors["Node"].objects.get((None, name)) or self.api.get("Node", None, name)
        except ApiError as error:
            if error.code != 404:
                raise
            return None

    def sync_pod(self, ns, name, pod):
        """Also removes the Pods of a Node that has gone, which kube-controller-manager does only after a minute."""
        uid, node = pod["metadata"]["uid"], self.node_named(pod["spec"]["nodeName"])
        if deleting(pod) or not node:
            if dig(pod, "metadata.deletionGracePeriodSeconds") != 0:
                self.api.delete("Pod", ns, name, gracePeriodSeconds=0, preconditions={"uid": uid})
            return
        ready = str(bool(self.becomes_ready(pod, node)))
        if dig(pod, "status.phase") in ("Pending", "Running") and condition(pod, "Ready") != ready:
            self.api.patch("Pod", ns, name, {"metadata": {"uid": uid}, "status": {
                "phase": "Running", "conditions": [{"type": kind, "status": status, "lastTransitionTime": now()}
                                                   for kind, status in (("PodScheduled", "True"), ("Ready", ready))]}},
                           "status")


class Workloads:
    """Takes the lab's Pods over from its provider until the block is left. Each workload's Pods are labelled app=NAME.

    `pod` arguments are made by pod_spec(). Further keywords go into the object's spec.
    """

    def __init__(self, lab):
        self.lab, self.plane, self.api = lab, lab.workload, lab.workload.api

    def __enter__(self):
        self.lab.provider.runs_pods = False
        if "kube-controller-manager" not in self.plane.processes:
            self.plane.start_controllers()
        self.processes = [self.plane.start_controllers(CONTROLLERS, "workload-controllers"),
                          self.plane.start_scheduler()]
        self.kubelets = Kubelets(self.api)
        return self

    def __exit__(self, *_):
        self.kubelets.stop()
        for process in self.processes:
            process.stop()
        self.lab.provider.runs_pods = True

    # Making

    def create(self, kind, ns, name, spec, **metadata):
        """Makes the namespace too, if it is new."""
        try:
            self.api.create("Namespace", None, {"metadata": {"name": ns or "default"}})
        except ApiError as error:
            if error.code != 409:
                raise
        return self.api.create(kind, ns, {"metadata": {"name": name, **metadata}, "spec": spec})

    def deploy(self, ns, name, replicas, pod=None, kind="Deployment", annotations=None, pod_labels=None, **spec):
        """Or a StatefulSet, a ReplicaSet, or a DaemonSet, whose `replicas` is None. It does not wait."""
        template = {"metadata": {"labels": {"app": name, **(pod_labels or {})}}, "spec": pod or pod_spec()}
        usual = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template}
        if kind == "StatefulSet":
            usual["podManagementPolicy"] = "Parallel"
        return self.create(kind, ns, name, merged(usual, spec), annotations=annotations)

    def add_budget(self, ns, name, **spec):
        """Selects app=NAME, unless a selector is given."""
        return self.create("PodDisruptionBudget", ns, name, {"selector": {"matchLabels": {"app": name}}, **spec})

    def add_claim(self, ns, name, zone):
        """A PersistentVolumeClaim, bound to a volume that only Nodes of that zone can use."""
        size, modes = {"storage": "1Gi"}, ["ReadWriteOnce"]
        terms = [{"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]}]
        self.create("PersistentVolume", None, f"{ns}-{name}", {
            "capacity": size, "accessModes": modes, "csi": {"driver": "lab.example", "volumeHandle": f"{ns}-{name}"},
            "claimRef": {"namespace": ns, "name": name}, "nodeAffinity": {"required": {"nodeSelectorTerms": terms}}})
        self.create("PersistentVolumeClaim", ns, name, {
            "accessModes": modes, "resources": {"requests": size}, "volumeName": f"{ns}-{name}"})
        wait(lambda: dig(self.api.get("PersistentVolumeClaim", ns, name), "status.phase") == "Bound", f"claim {name}",
             period=0.1)

    # Looking

    def nodes(self):
        return list(self.kubelets.mirrors["Node"].objects.copy().values())

    def pods(self, ns, app=None):
        return [pod for (its_ns, _), pod in self.kubelets.mirrors["Pod"].objects.copy().items()
                if its_ns == ns and app in (None, labels(pod).get("app"))]

    def ready_pods(self, ns, app=None):
        return list(filter(is_ready, self.pods(ns, app)))

    def wait_for_ready(self, ns, app, count):
        """Until the workload has just that many Pods, all Ready. Returns them."""
        def whole():
            for process in self.processes:
                process.check_alive()
            pods = self.pods(ns, app)
            return len(pods) == count and all(map(is_ready, pods))
        wait(whole, f"{count} Ready Pods of {ns}/{app}", 150)
        return self.pods(ns, app)
