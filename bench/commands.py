"""Times drover's commands."""
import os
import re
import subprocess
import sys
import time
from pathlib import Path

UPGRADE = {"KUBERNETES_VERSION": "v1.34.1"}
ROLL = r"^Plan: \d+ machines to replace\."


def timed(drover: str, command: str, folder: Path, variables: dict[str, str] | None = None) -> float:
    """Wall time in seconds. A plan has to be that of a whole roll."""
    began = time.monotonic()
    done = subprocess.run([drover, *command.split()], cwd=folder, env={**os.environ, **(variables or {})},
                          capture_output=True, text=True)
    seconds = round(time.monotonic() - began, 2)
    if done.returncode != 0 or (command.startswith("plan") and not re.search(ROLL, done.stdout, re.M)):
        sys.exit(f"{command} went wrong:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return seconds


def time_readers(drover: str, kubeconfig: Path, changed: Path, variables: dict[str, str]) -> dict[str, float]:
    """The commands that only read, on an API server. With `variables`, the file `changed` rolls every machine."""
    return {name: timed(drover, f"{command} --kubeconfig {kubeconfig}", changed.parent, variables) for name, command in
            {"get": "get machines -A", "status": "status -A", "plan a roll": f"plan -f {changed.name}"}.items()}
