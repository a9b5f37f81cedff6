"""How each manager under test is installed, started and stopped."""
import contextlib
import http.client
import os
import shlex
import signal
import subprocess
from pathlib import Path

import yaml

from .api import dig, succeeds, wait
from .plane import SERVICE_ACCOUNT, free_port

ROOT = Path(__file__).resolve().parents[3]
UPSTREAM_FILES = Path(os.environ.get("UPSTREAM_CRDS", ROOT.parent / "shared" / "upstream" / "crds"))
LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def upstream_crds(folder="core"):
    files = sorted((UPSTREAM_FILES / folder).glob("*.yaml"))
    return [yaml.load(file.read_text(), LOADER) for file in files]


def add_crds(api, crds):
    """Creates those that are missing, and waits until they are served."""
    def established(name):
        conditions = dig(api.get("CustomResourceDefinition", None, name), "status.conditions") or []
        return any(c["type"] == "Established" and c["status"] == "True" for c in conditions)

    present = {crd["metadata"]["name"] for crd in api.get("CustomResourceDefinition")["items"]}
    for crd in crds:
        if crd["metadata"]["name"] not in present:
            api.create("CustomResourceDefinition", None, crd)
    for crd in crds:
        wait(lambda: established(crd["metadata"]["name"]), crd["metadata"]["name"])


class Manager:
    user = "manager"

    def __init__(self, plane, binary, flags="", name="manager"):
        self.plane, self.api, self.name, self.env = plane, plane.api, name, {}
        self.binary, self.flags = binary, shlex.split(flags)
        self.webhook_port, self.health_port = free_port(), free_port()
        self.webhook_url = f"https://127.0.0.1:{self.webhook_port}"
        self.kubeconfig = str(plane.kubeconfig_file(self.user))
        self.process = None

    def fetch(self, path):
        """(status, text) from the health port."""
        connection = http.client.HTTPConnection("127.0.0.1", self.health_port, timeout=60)
        try:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read().decode()
        finally:
            connection.close()

    def is_ready(self):
        return self.fetch("/readyz")[0] == 200

    def log(self):
        return self.process.log.read_text(errors="replace")

    def start(self):
        self.process = self.plane.spawn(self.name, self.argv() + self.flags, self.env)
        self.process.wait_until(self.is_ready, "the manager's /readyz")

    def wait_for_admission(self):
        """The API server picks up webhook configurations a moment after they are written."""
        machine = {"clusterName": "probe", "bootstrap": {"dataSecretName": "probe"},
                   "infrastructureRef": {"apiGroup": "probe.example", "kind": "Probe", "name": "probe"}}
        probe = {"metadata": {"name": "probe"},
                 "spec": {"clusterName": "probe", "selector": {}, "template": {"spec": machine}}}
        wait(succeeds(lambda: dig(self.api.create("MachineDeployment", "default", probe, dry_run=True),
                                  "spec.replicas")), "a MachineDeployment to get its defaults")

    def stop(self, how=signal.SIGTERM):
        return self.process.stop(how)


class Upstream(Manager):
    def client_config(self, path):
        return {"url": self.webhook_url + path, "caBundle": self.plane.ca_bundle}

    def webhook_configurations(self):
        text = (UPSTREAM_FILES / "core-webhooks.yaml").read_text()
        for configuration in filter(None, yaml.load_all(text, LOADER)):
            configuration["metadata"] = {"name": "capi-" + configuration["metadata"]["name"]}
            for hook in configuration["webhooks"]:
                hook["clientConfig"] = self.client_config(hook["clientConfig"]["service"]["path"])
            yield configuration

    def install(self):
        crds = upstream_crds()
        add_crds(self.api, crds)
        conversion = {"strategy": "Webhook", "webhook": {
            "conversionReviewVersions": ["v1"], "clientConfig": self.client_config("/convert")}}
        for crd in crds:
            self.api.patch("CustomResourceDefinition", None, crd["metadata"]["name"],
                           {"spec": {"conversion": conversion}})
        for configuration in self.webhook_configurations():
            self.api.create(configuration["kind"], None, configuration)

    def uninstall(self):
        """Removes the admission webhooks. CRDs and objects stay as they are."""
        for configuration in self.webhook_configurations():
            self.api.delete(configuration["kind"], None, configuration["metadata"]["name"])

    def argv(self):
        # Upstream has no flag for the webhook's address: that one port is open on every interface.
        return [self.binary, f"--kubeconfig={self.kubeconfig}", f"--webhook-port={self.webhook_port}",
                f"--webhook-cert-dir={self.plane.folder}", "--diagnostics-address=0",
                f"--health-addr=127.0.0.1:{self.health_port}"]


class Drover(Manager):
    user = SERVICE_ACCOUNT

    def try_install(self, *flags):
        return subprocess.run([self.binary, "install", "--kubeconfig", self.plane.kubeconfig_file("lab"),
                               "--webhook-url", self.webhook_url, *flags], capture_output=True, text=True, timeout=180)

    def install(self, *flags):
        result = self.try_install(*flags)
        assert result.returncode == 0, result.stderr

    def uninstall(self):
        """Makes way for upstream, as docs/reference/switching.md says. CRDs and objects stay."""
        subprocess.run([self.binary, "uninstall", "--kubeconfig", self.plane.kubeconfig_file("lab")],
                       check=True, timeout=180)
        for crd in self.api.get("CustomResourceDefinition")["items"]:
            if dig(crd, "spec.conversion.webhook.clientConfig.url", "").startswith(self.webhook_url + "/"):
                self.api.patch("CustomResourceDefinition", None, crd["metadata"]["name"],
                               {"spec": {"conversion": None}})

    def metric(self, name):
        figures = dict(line.rsplit(" ", 1) for line in self.fetch("/metrics")[1].splitlines() if line[0] != "#")
        return float(figures[name])

    @contextlib.contextmanager
    def restarted(self, *flags, kubeconfig=None):
        """Runs with other flags or another kubeconfig for a while."""
        usual = self.flags, self.kubeconfig
        self.stop_cleanly()
        self.flags, self.kubeconfig = list(flags), str(kubeconfig or self.kubeconfig)
        try:
            self.start()
            yield self
        finally:
            self.stop()
            self.flags, self.kubeconfig = usual
            self.start()

    def stop_cleanly(self):
        """The sanitizers report leaks here."""
        assert self.stop() == 0, self.log()[-6000:]

    def argv(self):
        return [self.binary, "manager", "--kubeconfig", self.kubeconfig,
                "--webhook-addr", f"127.0.0.1:{self.webhook_port}",
                "--health-addr", f"127.0.0.1:{self.health_port}"]


MANAGERS = {"upstream": Upstream, "drover": Drover}


def drover_binary():
    return os.environ.get("DROVER", str(ROOT / "build" / "drover"))
