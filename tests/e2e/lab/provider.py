"""A bootstrap provider, an infrastructure provider and a kubelet, all make-believe."""
import queue
import threading
import time

from .api import CORE, NETWORK_ERRORS, PROVIDER_KINDS, ApiError, dig

FINALIZER = "lab.example/instance"
NAMESPACE_LABEL = "lab.example/namespace"
UNINITIALIZED_TAINT = "node.cluster.x-k8s.io/uninitialized"
BOOTSTRAP_SECRET = "lab-bootstrap"
WORKERS = 8


def provider_crd(kind, group, contract="v1beta2"):
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    schema = {"type": "object", "properties": {"spec": anything, "status": anything}}
    return {
        "metadata": {"name": f"{kind.lower()}s.{group}", "labels": {f"{CORE}/{contract}": "v1beta2"}},
        "spec": {"group": group, "scope": "Namespaced",
                 "names": {"kind": kind, "plural": kind.lower() + "s"},
                 "versions": [{"name": "v1beta2", "served": True, "storage": True,
                               "subresources": {"status": {}}, "schema": {"openAPIV3Schema": schema}}]},
    }


def provider_crds(contract="v1beta2"):
    return [provider_crd(kind, group, contract) for kind, group in PROVIDER_KINDS.items()]


def now(offset=0):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + offset))


def node_name(ns, instance):
    return f"{ns}-{instance}"


def node_conditions(ready):
    states = {"Ready": ready, "MemoryPressure": "False", "DiskPressure": "False", "PIDPressure": "False"}
    return [{"type": kind, "status": status, "reason": "Lab", "lastTransitionTime": now()}
            for kind, status in states.items()]


def owning_machine(obj):
    owners = dig(obj, "metadata.ownerReferences", [])
    return next((owner["name"] for owner in owners if owner["kind"] == "Machine"), None)


class Provider:
    """Like real providers, it does nothing for an object until a Machine owns it, and starts no
    instance until that Machine names its bootstrap data.

    faults[namespace, image] changes what happens to the LabMachines with that spec.image:
      a number    provisioning takes that many seconds
      "hold"      provisioning does not finish
      "fail"      provisioning ends with Ready=False and no instance
      "notready"  the Node joins but is not Ready
      "linger"    the instance does not finish terminating
    """

    def __init__(self, api, workload_api, mirrors, contract):
        self.api, self.workload_api, self.mirrors, self.contract = api, workload_api, mirrors, contract
        self.faults = {}
        self.runs_pods = True
        self.first_seen = {}
        self.done = set()
        self.queues = [queue.SimpleQueue() for _ in range(WORKERS)]

    def start(self):
        for work in self.queues:
            threading.Thread(target=self.serve, args=(work,), daemon=True).start()

    def stop(self):
        for work in self.queues:
            work.put(None)

    def set_fault(self, ns, image, fault):
        self.faults[ns, image] = fault
        for key in list(self.mirrors["LabMachine"].objects):
            if key[0] == ns:
                self.enqueue("LabMachine", *key)

    def notice(self, kind, obj, gone):
        ns, name = obj["metadata"].get("namespace"), obj["metadata"]["name"]
        if kind == "Machine" and not gone:
            self.enqueue("LabMachine", ns, dig(obj, "spec.infrastructureRef.name"))
        elif kind in ("LabMachine", "LabConfig", "Pod") and not gone:
            self.enqueue(kind, ns, name)

    def enqueue(self, *key):
        self.queues[hash(key) % WORKERS].put(key)

    def enqueue_later(self, seconds, *key):
        timer = threading.Timer(seconds, self.enqueue, key)
        timer.daemon = True
        timer.start()

    def serve(self, work):
        handlers = {"LabConfig": self.bootstrap, "LabMachine": self.instance, "Pod": self.pod}
        for kind, ns, name in iter(work.get, None):
            try:
                if obj := self.mirrors[kind].objects.get((ns, name)):
                    handlers[kind](ns, name, obj)
            except (ApiError, *NETWORK_ERRORS):
                self.enqueue_later(0.2, kind, ns, name)

    def once(self, obj, step, action):
        """The mirror lags behind our own writes; this keeps them from being repeated."""
        key = (obj["metadata"]["uid"], step)
        if key not in self.done:
            action()
            self.done.add(key)

    def set_status(self, kind, obj, step, status):
        ns, name = obj["metadata"]["namespace"], obj["metadata"]["name"]
        api = self.workload_api if kind == "Pod" else self.api
        self.once(obj, step, lambda: api.patch(kind, ns, name, {"status": status}, "status"))

    def finished(self, flag, old_flag="ready"):
        """How a status says so under this provider's contract."""
        return {"initialization": {flag: True}} if self.contract == "v1beta2" else {old_flag: True}

    def bootstrap(self, ns, name, config):
        if owning_machine(config):
            self.set_status("LabConfig", config, "ready", {
                "dataSecretName": BOOTSTRAP_SECRET, **self.finished("dataSecretCreated")})

    def instance(self, ns, name, infra):
        fault = self.faults.get((ns, dig(infra, "spec.image")))
        if dig(infra, "metadata.deletionTimestamp"):
            if fault != "linger":
                self.once(infra, "release", lambda: self.api.patch(
                    "LabMachine", ns, name, {"metadata": {"finalizers": None}}))
            return
        machine = self.mirrors["Machine"].objects.get((ns, owning_machine(infra)))
        if not dig(machine, "spec.bootstrap.dataSecretName") or fault == "hold":
            return
        if fault == "fail":
            return self.set_status("LabMachine", infra, "fail", {"conditions": [{
                "type": "Ready", "status": "False", "reason": "NoCapacity",
                "message": "the lab is out of capacity", "lastTransitionTime": now()}]})
        if isinstance(fault, (int, float)):
            since = self.first_seen.setdefault(infra["metadata"]["uid"], time.monotonic())
            if (left := since + fault - time.monotonic()) > 0:
                return self.enqueue_later(left, "LabMachine", ns, name)
        self.provision(ns, name, infra, "False" if fault == "notready" else "True")

    def provision(self, ns, name, infra, ready):
        provider_id = f"lab://{ns}/{name}"
        self.once(infra, "claim", lambda: self.api.patch("LabMachine", ns, name, {
            "metadata": {"finalizers": [FINALIZER]}, "spec": {"providerID": provider_id}}))
        self.set_status("LabMachine", infra, "ready", {
            **self.finished("provisioned"), "conditions": None,
            "addresses": [{"type": "Hostname", "address": node_name(ns, name)}]})
        self.once(infra, "join", lambda: self.workload_api.create("Node", None, {
            "metadata": {"name": node_name(ns, name), "labels": {NAMESPACE_LABEL: ns}},
            "spec": {"providerID": provider_id,
                     "taints": [{"key": UNINITIALIZED_TAINT, "effect": "NoSchedule"}]},
            "status": {"conditions": node_conditions(ready), "nodeInfo": {"kubeletVersion": "v1.34.0"}}}))

    def pod(self, ns, name, pod):
        if not self.runs_pods or (None, dig(pod, "spec.nodeName")) not in self.mirrors["Node"].objects:
            return  # No kubelet runs it.
        if dig(pod, "metadata.deletionTimestamp"):
            self.once(pod, "stop", lambda: self.workload_api.delete("Pod", ns, name, gracePeriodSeconds=0))
        else:
            self.set_status("Pod", pod, "run", {
                "phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]})
