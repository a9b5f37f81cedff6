"""Measures the CPU time of `drover validate`, and of kubeconform on the same files and schemas.

    python3 bench/validate.py build/drover [KUBECONFORM]
"""
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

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


def deployments(version: str, count: int) -> str:
    group, suffix = ("apiGroup", "") if version == "v1beta2" else ("apiVersion", "/" + version)
    return "".join(DEPLOYMENT.format(version=version, n=n, group=group, suffix=suffix) for n in range(count))


def measure(command: list[str], runs: int) -> str:
    """The median CPU time, user and system together."""
    usages = []
    for _ in range(runs):
        child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        if status != 0:
            sys.exit(f"{command[0]} failed")
        usages.append(usage)
    seconds = statistics.median(usage.ru_utime + usage.ru_stime for usage in usages)
    return f"{seconds * 1000:8.1f} ms"


def main(folder: Path, drover: str, kubeconform: str = "") -> None:
    for version in "v1alpha4", "v1beta2":
        schema, manifests = folder / "schema.json", folder / "manifests.yaml"
        schema.write_bytes(subprocess.check_output([drover, "schema", "md", "--api-version", version]))
        for count, runs in (1, 51), (2_000, 5), (20_000, 5):
            size = manifests.write_text(deployments(version, count))
            line = f"{version:8} {count:6} objects {size / 1e6:4.1f} MB:"
            line += "  drover " + measure([drover, "validate", str(manifests)], runs)
            if kubeconform:
                line += "  kubeconform " + measure([kubeconform, "-schema-location", str(schema), str(manifests)], runs)
            print(line, flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), *sys.argv[1:])
