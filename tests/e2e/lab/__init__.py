"""A throw-away management cluster with one Cluster API manager in it."""
import collections
import os
import shutil
import signal
import tempfile
import time
from pathlib import Path

from .api import Mirror, dig, succeeds, wait
from .managers import MANAGERS, add_crds, drover_binary
from .plane import Plane
from .provider import NAMESPACE_LABEL, Provider, provider_crds

WATCHED = ["MachineDeployment", "MachineSet", "Machine", "LabMachine", "LabConfig", "Node", "Pod"]
WORKLOAD_KINDS = ["Node", "Pod", "DaemonSet", "PodDisruptionBudget"]

# Without a separate workload cluster all kinds share one etcd, so `version` orders changes across kinds.
Change = collections.namedtuple("Change", "version time kind obj gone")


class Lab:
    """with Lab() as lab: lab.run(). Leaving the block stops everything."""

    def __init__(self, record=True, contract="v1beta2", separate_workload=False, cloud_tokens=False):
        self.cloud_tokens = cloud_tokens
        self.record, self.contract, self.separate_workload = record, contract, separate_workload
        self.history = collections.defaultdict(list)
        self.mirrors = {}
        self.machine_uids = set()
        self.manager = None

    def __enter__(self):
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that __exit__ runs
        self.plane = self.workload = Plane(Path(tempfile.mkdtemp(prefix="drover-lab-")))
        if self.separate_workload:
            self.workload = Plane(Path(tempfile.mkdtemp(dir=self.plane.folder)))
        self.plane.takes_cloud_tokens = self.cloud_tokens
        self.api = self.plane.api
        self.provider = Provider(self.api, self.workload.api, self.mirrors, self.contract)
        try:
            for plane in {self.plane, self.workload}:
                plane.start()
            add_crds(self.api, provider_crds(self.contract))
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop_mirrors()
        self.provider.stop()
        for plane in {self.plane, self.workload}:
            plane.stop()
        if os.environ.get("LAB_KEEP"):
            print("lab files kept in", self.plane.folder)
        else:
            shutil.rmtree(self.plane.folder)

    def api_for(self, kind):
        return self.workload.api if kind in WORKLOAD_KINDS else self.api

    def run(self, name="drover", binary=None, flags="", env=None, install=()):
        """Installs and starts a manager; returns the seconds from exec to /readyz."""
        self.manager = MANAGERS[name](self.plane, binary or drover_binary(), flags)
        self.manager.env = env or {}
        self.manager.install(*install)
        began = time.monotonic()
        self.manager.start()
        seconds = time.monotonic() - began
        self.manager.wait_for_admission()
        if not self.mirrors:
            self.start_cast()
        return seconds

    def start_cast(self):
        """Starts everything that needs the core CRDs, except the manager."""
        self.plane.start_controllers()
        self.start_mirrors()
        self.provider.start()

    def start_mirrors(self):
        for kind in WATCHED:
            self.mirrors[kind] = wait(succeeds(lambda: Mirror(self.api_for(kind), kind, self.notice)), kind)

    def stop_mirrors(self):
        for mirror in self.mirrors.values():
            mirror.stopped = True

    def restart_servers(self, pause):
        """No watch outlasts this, so the record is whole only from the return on."""
        self.stop_mirrors()
        self.plane.restart_servers(pause)
        self.start_mirrors()

    def notice(self, kind, obj, gone):
        meta = obj["metadata"]
        if kind == "Machine":
            self.machine_uids.add(meta["uid"])
        if self.record:
            ns = meta.get("namespace") or dig(meta, "labels", {}).get(NAMESPACE_LABEL)
            self.history[ns].append(Change(int(meta["resourceVersion"]), time.time(), kind, obj, gone))
        self.provider.notice(kind, obj, gone)
