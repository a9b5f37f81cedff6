"""The floor under any manager: only the writes that the provider contract needs, with no webhook.

Each step is made for all machines, 16 at a time, before the next. A roll costs a creation and a deletion.
"""
import subprocess
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import yaml
from lab import Lab
from lab.api import BOOTSTRAP, CORE, INFRA, dig, nest, wait
from lab.managers import add_crds
from lab.meter import Meter
from lab.provider import BOOTSTRAP_SECRET, node_name, now

NS = "default"
CONDITIONS = ["Available", "Ready", "UpToDate", "BootstrapConfigReady", "InfrastructureReady",
              "NodeHealthy", "NodeReady", "Updating", "Paused", "Deleting"]


class Script:
    def __init__(self, lab: Lab, machines: int) -> None:
        self.api, self.mirrors = lab.api, lab.mirrors
        self.names = [f"machine{i}" for i in range(machines)]
        self.pool = ThreadPoolExecutor(16)
        self.writes_per_machine = 0

    def each(self, write: Callable[[str], Any]) -> dict[str, Any]:
        self.writes_per_machine += 1
        return dict(zip(self.names, self.pool.map(write, self.names)))

    def until(self, kind: str, path: str, count: int) -> None:
        wait(lambda: count == sum(bool(dig(obj, path)) for obj in self.mirrors[kind].objects.copy().values()),
             kind, 600, 0.05)

    def create(self) -> None:
        api = self.api
        made = self.each(lambda name: api.create("Machine", NS, {
            "metadata": {"name": name, "finalizers": [f"machine.{CORE}/lab"]},
            "spec": {"clusterName": "lab",
                     "bootstrap": {"configRef": {"apiGroup": BOOTSTRAP, "kind": "LabConfig", "name": name}},
                     "infrastructureRef": {"apiGroup": INFRA, "kind": "LabMachine", "name": name}}}))
        for kind in "LabConfig", "LabMachine":
            self.each(lambda name: api.create(kind, NS, {"spec": {"image": "v1"}, "metadata": {
                "name": name, "ownerReferences": [{"apiVersion": f"{CORE}/v1beta2", "kind": "Machine",
                                                   "name": name, "uid": made[name]["metadata"]["uid"]}]}}))
        self.until("LabConfig", "status.dataSecretName", len(self.names))
        self.each(lambda name: api.patch("Machine", NS, name, nest("spec.bootstrap.dataSecretName", BOOTSTRAP_SECRET)))
        self.until("Node", "spec.providerID", len(self.names))
        self.each(lambda name: api.patch("Machine", NS, name, nest("spec.providerID", f"lab://{NS}/{name}")))
        self.each(lambda name: api.patch("Node", None, node_name(NS, name), {
            "metadata": {"annotations": {f"{CORE}/machine": name}}, "spec": {"taints": None}}))
        conditions = [{"type": kind, "status": "True", "reason": kind, "message": "", "lastTransitionTime": now()}
                      for kind in CONDITIONS]
        self.each(lambda name: api.patch("Machine", NS, name, {"status": {
            "phase": "Running", "nodeRef": {"name": node_name(NS, name)}, "conditions": conditions}}, "status"))

    def delete(self) -> None:
        api = self.api
        self.each(lambda name: api.delete("Machine", NS, name))
        self.each(lambda name: api.patch("Node", None, node_name(NS, name), nest("spec.unschedulable", True)))
        self.each(lambda name: api.delete("LabMachine", NS, name))
        self.until("LabMachine", "metadata", 0)
        self.each(lambda name: api.delete("LabConfig", NS, name))
        self.each(lambda name: api.delete("Node", None, node_name(NS, name)))
        self.each(lambda name: api.patch("Machine", NS, name, nest("metadata.finalizers", None)))


def crds_of_one_version(drover: str) -> list[Any]:
    printed = subprocess.check_output([drover, "install", "--print", "--webhook-url", "https://127.0.0.1:1",
                                       "--controllers", "core", "--api-versions", "v1beta2"])
    crds = [obj for obj in yaml.safe_load_all(printed) if obj and obj["kind"] == "CustomResourceDefinition"]
    for crd in crds:
        crd["spec"].pop("conversion", None)
    return crds


def measure(drover: str, machines: int) -> dict[str, Any]:
    result = {}
    with Lab(record=False) as lab:
        add_crds(lab.api, crds_of_one_version(drover))
        lab.start_cast()
        script, meter = Script(lab, machines), Meter(lab)
        for phase in script.create, script.delete:
            script.writes_per_machine = 0
            cost = meter.measure(phase.__name__, phase, machines)
            result[phase.__name__] = {"wall_s": cost["wall_s"], "server_cpu_s": cost["server_cpu_s"],
                                      "writes_per_machine": script.writes_per_machine}
    return {**result, "roll": {key: value + result["delete"][key] for key, value in result["create"].items()}}
