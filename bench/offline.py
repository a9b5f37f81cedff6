"""The commands on a state file and the simulated cloud, for fleets of several shapes."""
import re
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from commands import UPGRADE, cost_of
from validate import in_namespace

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
POOL_SIZE = 500
STEPS: dict[str, tuple[str, dict[str, str]]] = {
    "create": ("apply -f fleet.yaml --cloud simulated --yes", {}),
    "unchanged": ("apply -f fleet.yaml --yes", {}),
    "get": ("get machines", {}),
    "status": ("status", {}),
    "history": ("history --limit 0", {}),
    "plan a roll": ("plan -f fleet.yaml", UPGRADE),
    "plan --from": ("plan -f new.yaml --from fleet.yaml", {}),
    "delete": ("delete -f fleet.yaml --yes", {}),
}


def example(name: str, size: int) -> str:
    """With no policies, and a surge of a quarter."""
    text = re.sub(r"  annotations:\n(    drover/.*\n)+", "", (EXAMPLES / name).read_text())
    text = text.replace("version: v1.33.5", "version: ${KUBERNETES_VERSION:=v1.33.5}")
    text = text.replace("{instanceWarmup:", "{minHealthyPercentage: 100, maxHealthyPercentage: 110, instanceWarmup:")
    for field, value in ("replicas", size), ("maxSize", 2 * size), ("maxSurge", "25%"), ("maxHealthyPercentage", 125):
        text = re.sub(rf"(?<={field}: )[^,\n]+", str(value), text)
    return text


def deployments(count: int, machines: int) -> str:
    cluster, deployment, *templates = example("deployment.yaml", machines // count).split("---\n")
    groups = [deployment.replace("name: web\n", f"name: web-{n}\n", 1) for n in range(count)]
    return "---\n".join([cluster, *groups, *templates])


def clusters(count: int, machines: int) -> str:
    text = example("deployment.yaml", machines // count)
    return "---\n".join(in_namespace(text, f"team-{n}") for n in range(count))


def pools(machines: int) -> str:
    count = max(machines // POOL_SIZE, 1)
    *shared, pool, group = example("aws-pool.yaml", machines // count).split("---\n")
    pairs = [re.sub(r"name: frontend(?!-)", f"name: frontend-{n}", f"{pool}---\n{group}") for n in range(count)]
    return "---\n".join([*shared, *pairs])


SHAPES: dict[str, Callable[[int], str]] = {
    "one deployment": lambda machines: deployments(1, machines),
    "up to 1,000 deployments": lambda machines: deployments(min(machines, 1000), machines),
    "up to 200 clusters": lambda machines: clusters(min(machines, 200), machines),
    f"Auto Scaling pools of {POOL_SIZE}": pools,
    "an Auto Scaling pool": lambda machines: example("aws-pool.yaml", machines),
    "a scale set, of up to 800": lambda machines: example("azure-scale-set.yaml", min(machines, 800)),
    "an AKS pool": lambda machines: example("aks-pool.yaml", machines),
}
POOLS = list(SHAPES)[4:]
LARGEST_POOL = 1000  # As Azure has it, surge included.


def measure_fleet(drover: str, text: str) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "fleet.yaml").write_text(text)
        Path(folder, "new.yaml").write_text(text.replace("v1.33.5", UPGRADE["KUBERNETES_VERSION"]))
        costs = {name: cost_of(drover, line, Path(folder), variables) for name, (line, variables) in STEPS.items()}
    return {name: cost["wall, s"] for name, cost in costs.items()} | {"create, MiB": costs["create"]["peak MiB"]}


def measure(drover: str, machines: int) -> dict[str, dict[str, float]]:
    """Wall times by shape and command."""
    result = {}
    for name, manifests in SHAPES.items():
        if machines <= LARGEST_POOL or name not in POOLS:
            result[name] = measure_fleet(drover, manifests(machines))
            print(name, result[name], file=sys.stderr)
    return result
