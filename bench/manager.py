"""A manager on a fresh lab: creating, rolling and deleting machines, in fleets of several shapes."""
import json
import os
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from commands import time_readers
from lab import Lab
from lab.api import CORE, nest, wait
from lab.fleet import Fleet, rolling
from lab.meter import Meter, rss_mib

Report = dict[str, Any]

PHASE_TIMEOUT = 3600
SCALE_ONE_SAMPLES = 5


class Shape(NamedTuple):
    machines: int
    deployments: int = 10
    clusters: int = 1
    bystanders: int = 0  # That many Secrets, and as many Pods, which are nothing to do with the machines.
    install: tuple[str, ...] = ()  # Flags for `drover install`.


def small_cases(lab: Lab, meter: Meter) -> Report:
    fleet = Fleet(lab)
    fleet.deploy(10 - SCALE_ONE_SAMPLES, rolling(1, 0))
    samples = []
    for replicas in range(11 - SCALE_ONE_SAMPLES, 11):
        meter.wait_for_quiet()
        began = time.monotonic()
        fleet.scale(replicas)
        fleet.settle(replicas)
        samples.append(round(time.monotonic() - began, 3))
    meter.wait_for_quiet()

    def roll() -> None:
        fleet.roll("v2")
        fleet.settle(10, "v2")

    result = {"scale_by_one": {"wall_s": statistics.median(samples), "samples": samples},
              "roll_ten": meter.measure("roll_ten", roll, 10)}
    fleet.delete("MachineDeployment", "web")
    wait(lambda: not fleet.all("MachineDeployment"), "the small fleet to go")
    return result


def add_bystanders(fleet: Fleet, count: int) -> None:
    def add(number: int) -> None:
        fleet.api.create("Secret", fleet.ns, {"metadata": {"name": f"s{number}"}, "stringData": {"key": "x" * 4096}})
        fleet.create("Pod", f"p{number}", {"nodeName": "elsewhere", "containers": [{"name": "main", "image": "none"}]})

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(add, range(count)))


def rolled_manifest(fleet: Fleet, name: str, size: int) -> str:
    spec = fleet.deployment_spec(size, rolling("25%", 0), nest("template.spec.infrastructureRef.name", "v2"))
    return json.dumps({"apiVersion": f"{CORE}/v1beta2", "kind": "MachineDeployment", "spec": spec,
                       "metadata": {"name": name, "namespace": fleet.ns}})


def large_cases(lab: Lab, meter: Meter, shape: Shape, drover: str | None) -> Report:
    """Given drover's path, its commands are timed too."""
    fleets = [Fleet(lab) for _ in range(shape.clusters)]
    add_bystanders(fleets[0], shape.bystanders)
    groups = [(fleets[i % shape.clusters], f"pool{i}", len(range(i, shape.machines, shape.deployments)))
              for i in range(shape.deployments)]
    for fleet, name, _ in groups:
        fleet.create("MachineDeployment", name, fleet.deployment_spec(0, rolling("25%", 0)))

    def until(check: Callable[[], object], what: str) -> None:
        wait(check, what, PHASE_TIMEOUT, 0.05)

    def settle(image: str) -> None:
        for fleet, name, size in groups:
            until(lambda: fleet.is_settled(size, image, name), f"{name} to settle")

    def create() -> None:
        for fleet, name, size in groups:
            fleet.scale(size, name)
        settle("v1")

    def roll() -> None:
        for fleet, name, _ in groups:
            fleet.roll("v2", name)
        settle("v2")

    def delete() -> None:
        for fleet, name, _ in groups:
            fleet.delete("MachineDeployment", name)
        kinds = ["MachineDeployment", "MachineSet", "Machine", "LabMachine", "LabConfig", "Node"]
        until(lambda: not any(lab.mirrors[kind].objects for kind in kinds), "everything to go")

    until(lambda: all(fleet.is_settled(0, name=name) for fleet, name, _ in groups), "the empty deployments")
    meter.wait_for_quiet()
    result = {"create": meter.measure("create", create, shape.machines)}
    if drover:
        changed = lab.plane.folder / "rolled.json"
        changed.write_text("".join(rolled_manifest(*group) for group in groups))
        result["commands"] = time_readers(drover, lab.plane.kubeconfig_file("lab"), changed, {})
    return result | {phase.__name__: meter.measure(phase.__name__, phase, shape.machines) for phase in (roll, delete)}


def measure(name: str, binary: str, shape: Shape, flags: str = "", with_small_cases: bool = False) -> Report:
    """`name` is drover or upstream."""
    with Lab(record=False) as lab:
        ready = lab.run(name, binary, flags, install=shape.install)
        time.sleep(5)
        result: Report = {"start": {"wall_s": round(ready, 3), "idle_rss_mib": rss_mib(lab.manager.process.pid),
                                    "binary_mib": round(os.path.getsize(binary) / 2**20, 2)}}
        meter = Meter(lab)
        if with_small_cases:
            result.update(small_cases(lab, meter))
        return {**result, **large_cases(lab, meter, shape, binary if name == "drover" else None)}
