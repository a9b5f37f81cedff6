"""A management cluster with upstream's own providers in it, and either core manager.

    CAPI_BIN_DIR  has capi-manager, kubeadm-bootstrap, kubeadm-control-plane and capd-manager
    CAPI_SRC      is upstream's source, for its manifests

capd-manager is upstream's test/infrastructure/docker, whose in-memory back end needs no container engine. Each program
is installed from its own kustomize folder and runs as its own ServiceAccount, so a missing right shows as a 403. Only
the Pods are left out: the programs run as local processes, and the webhooks are addressed by URL.
"""
import base64
import contextlib
import ctypes
import fcntl
import json
import os
import shutil
import signal
import socket
import struct
import tempfile
import threading
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import yaml

from .api import BOOTSTRAP, CONTROL_PLANE, CORE, INFRA, Api, dig, succeeds, wait
from .fleet import CLUSTER_LABEL, condition, labels, name_of
from .managers import LOADER, Drover, Upstream, add_crds, drover_binary
from .plane import Plane, find_binary
from .provider import provider_crd

GROUPS = {
    **dict.fromkeys(["Cluster", "Machine", "MachineSet", "MachineDeployment", "MachinePool", "MachineHealthCheck"],
                    CORE),
    **dict.fromkeys(["DevCluster", "DevMachine", "DevMachineTemplate", "LabMachinePool"], INFRA),
    **dict.fromkeys(["KubeadmConfig", "KubeadmConfigTemplate"], BOOTSTRAP),
    "KubeadmControlPlane": CONTROL_PLANE,
}
PROVIDERS = {"kubeadm-bootstrap": "bootstrap/kubeadm", "kubeadm-control-plane": "controlplane/kubeadm",
             "capd-manager": "test/infrastructure/docker"}
CONTROL_PLANE_LABEL = f"{CORE}/control-plane"
PATIENCE = 600  # Seconds for one step.

CLONE_NEWNET, SIOCSIFFLAGS, IFF_UP = 0x40000000, 0x8914, 1


def program(name):
    return Path(os.environ.get("CAPI_BIN_DIR", "/nonexistent")) / name


needs_upstream = pytest.mark.skipif(
    "CAPI_SRC" not in os.environ or not all(program(name).exists() for name in ["capi-manager", *PROVIDERS]),
    reason="CAPI_BIN_DIR and CAPI_SRC do not name upstream's programs and source")


def until(check, what, timeout=PATIENCE):
    return wait(succeeds(check), what, timeout, period=1)


@contextlib.contextmanager
def own_network():
    """Moves this thread, with the threads and processes that it starts, to a new network that has only loopback.
    Upstream's programs listen on every interface, and the in-memory provider at fixed ports."""
    libc = ctypes.CDLL(None, use_errno=True)
    with open("/proc/thread-self/ns/net") as usual:
        if libc.unshare(CLONE_NEWNET) != 0:
            pytest.skip(f"cannot make a network namespace: {os.strerror(ctypes.get_errno())}")
        try:
            with socket.socket() as control:
                fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
            yield
        finally:
            assert libc.setns(usual.fileno(), CLONE_NEWNET) == 0, os.strerror(ctypes.get_errno())


class Component(Upstream):
    """One of upstream's managers."""

    def __init__(self, site, name, folder, flags=""):
        super().__init__(site.plane, str(program(name)), flags, name)
        self.site = site
        text = site.kubectl("kustomize", str(Path(os.environ["CAPI_SRC"]) / folder / "config/default"))
        self.objects = [self.localised(obj) for obj in yaml.load_all(text, LOADER)
                        if obj["kind"] not in ("Deployment", "Service", "Certificate", "Issuer")]

    def localised(self, obj):
        obj["metadata"].setdefault("labels", {})["clusterctl.cluster.x-k8s.io"] = ""  # As clusterctl init does.
        for hook in obj.get("webhooks") or filter(None, [dig(obj, "spec.conversion.webhook")]):
            hook["clientConfig"] = {"url": self.webhook_url + hook["clientConfig"]["service"]["path"],
                                    "caBundle": self.plane.ca_bundle}
        return obj

    def install(self):
        self.site.apply(self.objects, "--force-conflicts")
        account = next(obj["metadata"] for obj in self.objects if obj["kind"] == "ServiceAccount")
        token = self.site.kubectl("-n", account["namespace"], "create", "token", account["name"], "--duration=6h")
        config = yaml.safe_load(self.plane.kubeconfig("lab"))
        config["users"][0]["user"]["token"] = token.strip()
        self.kubeconfig = str(self.plane.write(f"{self.name}.kubeconfig", yaml.safe_dump(config)))
        # The in-memory provider serves at POD_IP. It needs no Docker, so it is told of none.
        self.env = {"POD_IP": "127.0.0.1", "DOCKER_HOST": f"unix://{self.plane.folder}/none"}

    def uninstall(self):
        for obj in self.objects:
            if "webhooks" in obj:
                self.api.delete(obj["kind"], None, name_of(obj))


class ManagementCluster:
    """with ManagementCluster() as site: site.use_core("drover"); site.start_providers()

    Only the thread that entered the block can reach it."""

    def __enter__(self):
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that __exit__ runs
        with contextlib.ExitStack() as undo:
            undo.enter_context(own_network())
            self.plane = Plane(Path(tempfile.mkdtemp(prefix="drover-lab-")))
            undo.callback(self.stop)
            self.api, self.core, self.providers = self.plane.api, None, {}
            self.plane.start()
            self.plane.spawn("kube-controller-manager", [
                find_binary("kube-controller-manager"), "--secure-port=0", "--leader-elect=false",
                f"--kubeconfig={self.plane.kubeconfig_file('kube-controller-manager')}",
                "--controllers=garbagecollector,namespace,clusterrole-aggregation"])
            self.undo = undo.pop_all()
        return self

    def __exit__(self, *_):
        self.undo.close()

    def stop(self):
        self.plane.stop()
        if os.environ.get("LAB_KEEP"):
            print("lab files kept in", self.plane.folder)
        else:
            shutil.rmtree(self.plane.folder)

    def kubectl(self, *arguments, stdin=None):
        done = self.plane.kubectl(*arguments, stdin=stdin)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def apply(self, objects, *flags):
        self.kubectl("apply", "--server-side", "--validate=false", *flags, "-f", "-",
                     stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))

    def use_core(self, name):
        """Starts "drover" or "upstream", after retiring the manager before it as docs/reference/switching.md says."""
        if self.core is not None:
            self.core.stop()
            self.core.uninstall()
        self.core = (Drover(self.plane, drover_binary(), "--leader-elect") if name == "drover"
                     else Component(self, "capi-manager", "."))
        self.core.install()
        self.core.start()
        self.core.wait_for_admission()

    def start_providers(self):
        self.providers = {name: Component(self, name, folder) for name, folder in PROVIDERS.items()}
        for step in (Component.install, Component.start):
            for provider in self.providers.values():
                step(provider)
        add_crds(self.api, [provider_crd("LabMachinePool", INFRA)])  # For a test that plays a pool's provider.

    def forbidden(self):
        """What the API server has refused drover."""
        events = map(json.loads, self.plane.audit_log.read_text().splitlines()[:-1])
        return {(e["verb"], e["requestURI"].split("?")[0]) for e in events if dig(e, "responseStatus.code") == 403}


def reference(kind, name):
    return {"apiGroup": GROUPS[kind], "kind": kind, "name": name}


def in_memory_machine(startup="1s"):
    """The spec of a DevMachine whose instance takes that long to start."""
    def after(duration):
        return {"provisioning": {"startupDuration": duration, "startupJitter": "0"}}
    parts = {"vm": after(startup), **dict.fromkeys(["node", "apiServer", "etcd"], after("1s"))}
    return {"backend": {"inMemory": parts}}


JOINING = {"nodeRegistration": {"criSocket": "unix:///run/containerd/containerd.sock"}}


class InMemoryCluster:
    """A Cluster of the in-memory provider, in a namespace of the same name."""

    def __init__(self, site, name):
        self.site, self.api, self.name = site, site.api, name

    def manifest(self, kind, name, spec, **metadata):
        if kind == "DevCluster":
            metadata["annotations"] = {"lab.example/any": ""}  # Its provider panics without one.
        return {"apiVersion": GROUPS[kind] + "/v1beta2", "kind": kind,
                "metadata": {"name": name, "namespace": self.name, **metadata}, "spec": spec}

    def worker_template(self, version):
        return {"spec": {"clusterName": self.name, "version": version,
                         "bootstrap": {"configRef": reference("KubeadmConfigTemplate", self.name)},
                         "infrastructureRef": reference("DevMachineTemplate", self.name)}}

    def manifests(self, version, control_plane=3, workers=2):
        name = self.name
        unready = [{"type": "Ready", "status": "False", "timeoutSeconds": 300}]
        return [self.manifest(*each) for each in [
            ("DevCluster", name, {"backend": {"inMemory": {}}}),
            ("DevMachineTemplate", name, {"template": {"spec": in_memory_machine()}}),
            ("KubeadmConfigTemplate", name, {"template": {"spec": {"joinConfiguration": JOINING}}}),
            ("Cluster", name, {
                "clusterNetwork": {"pods": {"cidrBlocks": ["192.168.0.0/16"]},
                                   "services": {"cidrBlocks": ["10.128.0.0/12"]}},
                "infrastructureRef": reference("DevCluster", name),
                "controlPlaneRef": reference("KubeadmControlPlane", name)}),
            ("KubeadmControlPlane", name, {
                "replicas": control_plane, "version": version,
                "machineTemplate": {"spec": {"infrastructureRef": reference("DevMachineTemplate", name)}},
                "kubeadmConfigSpec": {"initConfiguration": JOINING, "joinConfiguration": JOINING}}),
            ("MachineDeployment", "workers", {
                "clusterName": name, "replicas": workers, "selector": {}, "template": self.worker_template(version)}),
            ("MachineHealthCheck", "all", {
                "clusterName": name, "selector": {"matchLabels": {CLUSTER_LABEL: name}},
                "checks": {"unhealthyNodeConditions": unready}}),
        ]]

    def create(self, manifests):
        self.api.create("Namespace", None, {"metadata": {"name": self.name}})
        self.site.apply(manifests)
        # The fake static Pods are not marked as mirrors, and their API server knows no eviction.
        self.api.create("MachineDrainRule", self.name, {"metadata": {"name": "static-pods"}, "spec": {
            "drain": {"behavior": "Skip"}, "pods": [{"selector": {"matchLabels": {"tier": "control-plane"}}}]}})

    def path(self, kind, name="", version="v1beta2"):
        return f"/apis/{GROUPS[kind]}/{version}/namespaces/{self.name}/{kind.lower()}s/{name}".rstrip("/")

    def get(self, kind, name):
        return self.api.call("GET", self.path(kind, name))

    def all(self, kind):
        return self.api.call("GET", self.path(kind))["items"]

    def patch(self, kind, name, body):
        return self.api.call("PATCH", self.path(kind, name), body)

    def annotate(self, kind, name, annotations):
        self.patch(kind, name, {"metadata": {"annotations": annotations}})

    def machines(self, control_plane):
        return {name_of(m): m for m in self.all("Machine") if (CONTROL_PLANE_LABEL in labels(m)) == control_plane}

    def workload_kubeconfig(self):
        secret = self.api.get("Secret", self.name, self.name + "-kubeconfig")
        return self.site.plane.write(self.name + "-workload.kubeconfig",
                                     base64.b64decode(secret["data"]["value"]).decode())

    def workload_api(self):
        config = yaml.safe_load(self.workload_kubeconfig().read_text())
        fields = {**config["clusters"][0]["cluster"], **config["users"][0]["user"]}
        ca, certificate, key = (self.site.plane.write(f"{self.name}-{part}.pem",
                                                      base64.b64decode(fields[part + "-data"]).decode())
                                for part in ("certificate-authority", "client-certificate", "client-key"))
        api = Api(urlsplit(fields["server"]).port, ca, "none")
        api.tls.load_cert_chain(certificate, key)
        return api

    def nodes(self):
        return {name_of(node): node for node in self.workload_api().get("Node")["items"]}

    def await_condition(self, which, status="True"):
        until(lambda: condition(self.get("Cluster", self.name), which) == status, f"the Cluster's {which}={status}")

    def await_machines(self, control_plane, version, without=()):
        """Until the owner has exactly the Machines that it asks for, and says so."""
        owner = ("KubeadmControlPlane", self.name) if control_plane else ("MachineDeployment", "workers")

        def settled():
            own, machines = self.get(*owner), self.machines(control_plane)
            counts = {dig(own, "status." + key) for key in ("replicas", "availableReplicas", "upToDateReplicas")}
            return (counts == {len(machines)} == {own["spec"]["replicas"]} and condition(own, "Available") == "True"
                    and not set(without) & set(machines)
                    and all(m["spec"]["version"] == version and condition(m, "Available") == "True"
                            for m in machines.values()))
        until(settled, f"the Machines of {owner[0]} to be available at {version}")

    def delete(self, kind, name):
        self.api.call("DELETE", self.path(kind, name))

    def leftovers(self):
        found = [(kind, name_of(obj)) for kind in GROUPS for obj in self.all(kind)]
        return found + [("Secret", name_of(s)) for s in self.api.get("Secret", self.name)["items"]]
