"""The CPU time of `plan` beside that of listing the machines, on a state file and the simulated cloud."""
import re
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from commands import UPGRADE, cost_of, timed
from offline import POOL_SIZE, deployments, pools

RUNS = 3
WINDOW = 'drover/maintenance-window: "Sat 02:00-06:00 Europe/Berlin"'


def one_at_a_time(text: str) -> str:
    return text.replace("maxSurge: 25%", "maxSurge: 1")


def with_windows(text: str) -> str:
    return re.sub(r"(kind: MachineDeployment\nmetadata:\n)", rf"\1  annotations:\n    {WINDOW}\n", text)


SHAPES: dict[str, Callable[[int], str]] = {
    "one deployment, with a surge of 1": lambda machines: one_at_a_time(deployments(1, machines)),
    "up to 1,000 deployments with windows": lambda machines: with_windows(deployments(min(machines, 1000), machines)),
    f"Auto Scaling pools of {POOL_SIZE}": pools,
}


def cpu_seconds(drover: str, command: str, folder: Path) -> float:
    """The least of a few runs, user and system time together."""
    return min(cost_of(drover, command, folder, UPGRADE)["CPU, s"] for _ in range(RUNS))


def measure_fleet(drover: str, text: str) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "fleet.yaml").write_text(text)
        timed(drover, "apply -f fleet.yaml --cloud simulated --yes", folder)
        listing = cpu_seconds(drover, "get machines -A -o json", folder)
        planning = cpu_seconds(drover, "plan -f fleet.yaml", folder)
        return {"get machines -o json": listing, "plan a roll": planning, "plan ÷ get": round(planning / listing, 2)}


def measure(drover: str, machines: int) -> dict[str, dict[str, float]]:
    result = {}
    for name, manifests in SHAPES.items():
        result[name] = measure_fleet(drover, manifests(machines))
        print(name, result[name], file=sys.stderr)
    return result
