"""The manager with many clusters, each with an address and Nodes of its own: while they fill, and at rest."""
import contextlib
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from lab import Lab
from lab.api import wait
from lab.fleet import Fleet
from lab.meter import Meter
from manager import PHASE_TIMEOUT

MACHINES_EACH = 2
SETTLING_SECONDS = 35  # A status that nobody waits for is written within 30 s.
REST_SECONDS = 120  # Two rounds of the reads that are repeated each minute.


@contextlib.contextmanager
def endpoints(lab: Lab) -> Iterator[Callable[[str], int]]:
    """Gives a function from a fleet's namespace to a port of its own."""
    plane, lock = lab.plane, threading.Lock()
    argv = [sys.executable, Path(__file__).with_name("endpoints.py"), str(plane.port), plane.cert, plane.key]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
                          text=True) as process:
        def port_for(namespace: str) -> int:
            assert process.stdin and process.stdout
            with lock:
                print(namespace, file=process.stdin, flush=True)
                return int(process.stdout.readline())

        try:
            yield port_for
        finally:
            process.kill()


def measure(drover: str, clusters: int) -> dict[str, dict[str, float]]:
    with Lab(record=False) as lab, endpoints(lab) as port_for:
        lab.run("drover", drover)
        meter = Meter(lab)

        def add_cluster(_: int) -> Fleet:
            fleet = Fleet(lab, port_for)
            fleet.create("MachineDeployment", "web", fleet.deployment_spec(MACHINES_EACH))
            return fleet

        def create() -> None:
            with ThreadPoolExecutor(8) as pool:
                for fleet in list(pool.map(add_cluster, range(clusters))):
                    wait(lambda: fleet.is_settled(MACHINES_EACH), f"{fleet.ns} to settle", PHASE_TIMEOUT, 0.05)

        phases = {"create": meter.measure("create", create, clusters * MACHINES_EACH)}
        time.sleep(SETTLING_SECONDS)
        phases["at rest"] = meter.measure("at rest", lambda: time.sleep(REST_SECONDS), clusters * MACHINES_EACH)
    return {name: {"Wall time, s": run["wall_s"], "Manager CPU, s": run["manager_cpu_s"],
                   "Of one core, %": 100 * run["manager_cpu_s"] / run["wall_s"],
                   "Peak memory, MiB": run["manager_peak_rss_mib"]} for name, run in phases.items()}
