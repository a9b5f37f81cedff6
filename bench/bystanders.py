"""The manager's memory in a rollout that waits for workloads, beside Pods that are nothing to do with it."""
from pathlib import Path

from lab import Lab
from lab.fleet import Fleet, node_of, rolling
from workloads import PODS_PER_NODE, fill

MACHINES = 20


def measure(drover: str, nodes: int) -> dict[str, dict[str, float]]:
    """The other Pods are on `nodes` Nodes outside the group. Each of its own has one, so that Pods are watched."""
    with Lab(record=False) as lab:
        lab.run(binary=drover)
        lab.mirrors["Pod"].stopped = True
        # It would collect the other Pods, whose owners are made up.
        lab.plane.processes.pop("kube-controller-manager").stop()
        fleet = Fleet(lab)
        fleet.deploy(MACHINES, rolling(MACHINES // 4, 0))
        fleet.annotate("MachineDeployment", "web", "drover/wait-for-workloads", "true")

        def roll(image: str) -> dict[str, float]:
            for number, machine in enumerate(fleet.machines()):
                lab.api.create("Pod", fleet.ns, {
                    "metadata": {"name": f"{image}-{number}", "labels": {"cluster.x-k8s.io/drain": "skip"}},
                    "spec": {"nodeName": node_of(machine), "containers": [{"name": "main", "image": "none"}]}})
            lab.manager.stop()
            lab.manager.start()
            lab.manager.wait_for_admission()
            fleet.roll(image)
            fleet.settle(MACHINES, image)
            status = Path(f"/proc/{lab.manager.process.pid}/status").read_text()
            return {"peak MiB": int(status.split("VmHWM:")[1].split()[0]) / 1024}

        alone = roll("v2")
        fill(lab, [f"elsewhere-{number}" for number in range(nodes)])
        return {"no other Pods": alone, f"{nodes * PODS_PER_NODE:,} other Pods": roll("v3")}
