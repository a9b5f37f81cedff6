"""The manager with one large pool on `drover simulator`, changed by `apply` and `delete`."""
from functools import partial
from typing import Any

from commands import UPGRADE, time_readers, timed
from lab import Lab
from lab.meter import Meter
from lab.simulator import EXAMPLES, add_azure_cluster_crds, kubeconfig_secrets, simulator
from offline import POOLS, SHAPES


def measure_pool(drover: str, text: str, machines: int) -> dict[str, Any]:
    with Lab(record=False) as lab, simulator(lab, drover) as cloud:
        add_azure_cluster_crds(lab)
        lab.run("drover", drover, env=cloud)
        fleet, kubeconfig = lab.plane.folder / "fleet.yaml", lab.plane.kubeconfig_file("lab")
        fleet.write_text(text)
        secrets = kubeconfig_secrets(lab, *EXAMPLES.glob("*-pool.yaml"), EXAMPLES / "azure-scale-set.yaml")
        lab.plane.kubectl("apply", "-f", "-", stdin=secrets).check_returncode()
        meter = Meter(lab)

        def phase(name: str, verb: str, variables: dict[str, str]) -> Any:
            command = f"{verb} -f {fleet.name} --yes --timeout 1h --kubeconfig {kubeconfig}"
            return meter.measure(name, partial(timed, drover, command, fleet.parent, cloud | variables), machines)

        return {"create": phase("create", "apply", {}),
                "commands": time_readers(drover, kubeconfig, fleet, cloud | UPGRADE),
                "roll": phase("roll", "apply", UPGRADE),
                "delete": phase("delete", "delete", {})}


def measure(drover: str, machines: int) -> dict[str, Any]:
    """Wall times are mostly the simulated clouds' own, which pass in real time here."""
    return {name: measure_pool(drover, SHAPES[name](machines), machines) for name in POOLS}
