#!/usr/bin/env python3
"""Times the commands on a state file with one deployment, on the simulated cloud. Usage: offline.py DROVER SIZE..."""
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

EXAMPLE = Path(__file__).resolve().parents[1] / "examples" / "deployment.yaml"
UPGRADE = {"KUBERNETES_VERSION": "v1.34.1"}
STEPS: dict[str, tuple[str, dict[str, str]]] = {
    "create": ("apply -f fleet.yaml --cloud simulated --yes", {}),
    "unchanged": ("apply -f fleet.yaml --yes", {}),
    "get": ("get machines", {}),
    "status": ("status", {}),
    "plan a roll": ("plan -f fleet.yaml", UPGRADE),
}


def measure(drover: Path, size: str) -> None:
    without_policies = re.sub(r"  annotations:\n(    drover/.*\n)+", "", EXAMPLE.read_text())
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "fleet.yaml").write_text(without_policies.replace("maxSurge: 2", "maxSurge: 25%"))
        for name, (command, variables) in STEPS.items():
            began = time.monotonic()
            subprocess.run([drover, *command.split()], cwd=folder, env={**os.environ, "REPLICAS": size, **variables},
                           check=True, capture_output=True)
            print(f"{size} machines, {name}: {time.monotonic() - began:.2f} s", flush=True)


if __name__ == "__main__":
    for machines in sys.argv[2:]:
        measure(Path(sys.argv[1]).resolve(), machines)
