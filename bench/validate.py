"""Measures the CPU time of `drover validate`, and of kubeconform on the same files and schemas.

    python3 bench/validate.py build/drover [KUBECONFORM]
"""
import os
import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

Figures = dict[str, float]

EXAMPLES = Path(__file__).parent.parent / "examples"
DEPLOYMENT = """\
---
apiVersion: cluster.x-k8s.io/{version}
kind: MachineDeployment
metadata:
  name: web-{n}
spec:
  clusterName: demo
  replicas: 3
  selector:
    matchLabels: {{}}
  template:
    spec:
      clusterName: demo
      version: v1.34.0
      bootstrap:
        configRef:
          {group}: bootstrap.cluster.x-k8s.io{suffix}
          kind: KubeadmConfigTemplate
          name: web-{n}
      infrastructureRef:
        {group}: infrastructure.cluster.x-k8s.io{suffix}
        kind: DockerMachineTemplate
        name: web-{n}
"""
POOL_KINDS = """\
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSMachinePool
metadata:
  name: pool-{n}
spec:
  minSize: 1
  maxSize: 10
  availabilityZones: [eu-west-1a, eu-west-1b]
  additionalTags: {{team: shop, stage: production}}
  awsLaunchTemplate:
    instanceType: m6i.large
    iamInstanceProfile: nodes
    rootVolume: {{size: 80, type: gp3}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha4
kind: AzureMachinePoolMachine
metadata:
  name: member-{n}
spec:
  instanceID: "{n}"
  providerID: azure:///subscriptions/1/resourceGroups/shop/providers/Microsoft.Compute/virtualMachines/{n}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha4
kind: AzureManagedMachinePool
metadata:
  name: aks{n}
spec:
  mode: System
  sku: Standard_D4ds_v5
  osDiskSizeGB: 128
"""


def deployments(version: str, count: int) -> list[str]:
    group, suffix = ("apiGroup", "") if version == "v1beta2" else ("apiVersion", "/" + version)
    return [DEPLOYMENT.format(version=version, n=n, group=group, suffix=suffix) for n in range(count)]


def in_namespace(text: str, namespace: str) -> str:
    text = text.replace("\nmetadata:\n", f"\nmetadata:\n  namespace: {namespace}\n")
    return text.replace("\nmetadata: {", f"\nmetadata: {{namespace: {namespace}, ")


def copies(pattern: str, count: int) -> list[str]:
    """Some of the examples with their placeholders filled, each copy in a namespace of its own."""
    text = "".join(f"---\n{path.read_text()}" for path in sorted(EXAMPLES.glob(pattern)))
    text = re.sub(r"\$\{\w+:=(.*?)\}", r"\1", text)
    return [in_namespace(text, f"team-{n}") for n in range(count)]


def cases() -> Iterator[tuple[str, list[str]]]:
    """Each is a name, and the text of each of its files."""
    for version in "v1beta2", "v1beta1", "v1alpha4":
        for count in (1, 2_000, 20_000) if version == "v1beta2" else (20_000,):
            yield f"{count} {version}", ["".join(deployments(version, count))]
    mixed = (text + POOL_KINDS.format(n=n) for n, text in enumerate(deployments("v1alpha4", 5_000)))
    yield "four kinds", ["".join(mixed)]
    yield "aws examples", ["".join(copies("aws-*.yaml", 1_000))]
    yield "azure examples", ["".join(copies("a[kz]*.yaml", 1_000))]
    yield "small files", deployments("v1beta2", 5_000)


def write_schemas(drover: str, folder: Path) -> str:
    """Returns their location, as kubeconform takes it."""
    kinds = subprocess.check_output([drover, "explain"], text=True)
    for kind, versions in re.findall(r"^(\w+)  \((.*)\)$", kinds, re.MULTILINE):
        for version in versions.split(", "):
            schema = subprocess.check_output([drover, "schema", kind, "--api-version", version])
            (folder / f"{kind.lower()}_{version}.json").write_bytes(schema)
    return str(folder / "{{ .ResourceKind }}_{{ .ResourceAPIVersion }}.json")


def cpu_milliseconds(command: list[str]) -> float:
    """User and system time together."""
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        sys.exit(f"{command[0]} failed")
    return float(usage.ru_utime + usage.ru_stime) * 1000


def measure_case(commands: dict[str, list[str]], files: list[str]) -> Figures:
    """The programs take turns, so that a change in the machine's load meets both."""
    objects = sum(text.count("\nkind: ") for text in files)
    with tempfile.TemporaryDirectory() as folder:
        size = sum(Path(folder, f"{n}.yaml").write_text(text) for n, text in enumerate(files))
        rounds = [[cpu_milliseconds([*command, folder]) for command in commands.values()]
                  for _ in range(51 if objects == 1 else 3)]
    medians = {f"{name}_cpu_ms": round(statistics.median(times), 1) for name, times in zip(commands, zip(*rounds))}
    return {"objects": objects, "megabytes": round(size / 1e6, 1), **medians}


def measure(drover: str, kubeconform: str = "") -> dict[str, Figures]:
    """For each case: objects, megabytes, drover_cpu_ms and, given its path, kubeconform_cpu_ms."""
    with tempfile.TemporaryDirectory() as schemas:
        commands = {"drover": [drover, "validate"]}
        if kubeconform:
            location = write_schemas(drover, Path(schemas))
            commands["kubeconform"] = [kubeconform, "-ignore-missing-schemas", "-schema-location", location]
        return {name: measure_case(commands, files) for name, files in cases()}


if __name__ == "__main__":
    for case, figures in measure(*sys.argv[1:]).items():
        print(f"{case:15}", *(f"{key} {value:<8}" for key, value in figures.items()))
