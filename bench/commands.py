"""Times drover's commands."""
import os
import re
import subprocess
import sys
import time
from pathlib import Path

from lab.plane import find_binary

UPGRADE = {"KUBERNETES_VERSION": "v1.34.1"}
ROLL = r"^Plan: \d+ machines to replace\."


def run_once(argv: list[str], folder: Path, variables: dict[str, str]) -> tuple[dict[str, float], str]:
    """What it cost, and what it printed. It has to succeed."""
    began, peak = time.monotonic(), 0
    with open(folder / "output", "w") as output:
        child = subprocess.Popen(argv, cwd=folder, env={**os.environ, **variables}, stdout=output, stderr=output)
    while not (ended := os.wait4(child.pid, os.WNOHANG))[0]:
        # The usage would give the peak of the Python process that it was forked from.
        found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{child.pid}/status").read_text())
        peak = int(found[1]) if found else peak
        time.sleep(0.005)
    seconds, (_, status, usage), text = time.monotonic() - began, ended, (folder / "output").read_text()
    if status != 0:
        sys.exit(f"{argv} went wrong:\n{text[-3000:]}")
    return {"wall, s": seconds, "CPU, s": usage.ru_utime + usage.ru_stime, "peak MiB": peak / 1024,
            "load average": os.getloadavg()[0]}, text


def cost_of(program: str, command: str, folder: Path, variables: dict[str, str] | None = None) -> dict[str, float]:
    """A plan has to be that of a whole roll."""
    cost, text = run_once([program, *command.split()], folder, variables or {})
    if command.startswith("plan") and not re.search(ROLL, text, re.M):
        sys.exit(f"{command} went wrong:\n{text[-3000:]}")
    return cost


def timed(program: str, command: str, folder: Path, variables: dict[str, str] | None = None) -> float:
    return cost_of(program, command, folder, variables)["wall, s"]


def time_readers(drover: str, kubeconfig: Path, changed: Path, variables: dict[str, str]) -> dict[str, float]:
    """The commands that only read, on an API server. With `variables`, the file `changed` rolls every machine."""
    timed(drover, f"status -A --kubeconfig {kubeconfig}", changed.parent)  # A server fills a kind's cache on first use.
    commands = {"kubectl get -o json": (find_binary("kubectl"), "get machines -A -o json --cache-dir kubectl"),
                "get": (drover, "get machines -A"), "get -o json": (drover, "get machines -A -o json"),
                "status": (drover, "status -A"), "plan a roll": (drover, f"plan -f {changed.name}")}
    times = {name: timed(program, f"{command} --kubeconfig {kubeconfig}", changed.parent, variables)
             for name, (program, command) in commands.items()}
    print("commands", times, file=sys.stderr)
    return times
