"""etcd, kube-apiserver, kube-controller-manager and kube-scheduler on loopback, in one folder."""
import base64
import json
import os
import random
import secrets
import shutil
import signal
import socket
import subprocess
import time

import yaml

from .api import Api, succeeds, wait

# It has only what `drover install` grants.
SERVICE_ACCOUNT = "system:serviceaccount:drover-system:drover"
MANAGER_USERS = ["manager", "manager-workload", SERVICE_ACCOUNT]
# The users who are not administrators.
GROUPS = {SERVICE_ACCOUNT: "accounts", "planner": "drover-plan", "applier": "drover-apply", "colleague": "drover-apply",
          "kubeadm-planner": "drover-plan,drover-plan-tokens", "kubeadm-applier": "drover-apply,drover-apply-tokens"}
AUDITED_USERS = sorted({*MANAGER_USERS, *GROUPS})
USERS = ["lab", "kube-controller-manager", "kube-scheduler", *AUDITED_USERS]
_ports_given = set()


def free_port():
    """Below the kernel's range for outgoing connections, so it stays free over a restart.
    Tests that run side by side draw from different ports."""
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]) % 8
    for port in random.sample(range(20000 + worker, 32000, 8), 200):
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        if port not in _ports_given:
            _ports_given.add(port)
            return port
    raise RuntimeError("no free loopback port")


def find_binary(name):
    found = shutil.which(name, path=os.environ.get("KUBEBUILDER_ASSETS", "")) or shutil.which(name)
    if not found:
        raise RuntimeError(f"{name} is neither in $KUBEBUILDER_ASSETS nor on PATH")
    return found


def openssl(*args):
    subprocess.run(["openssl", *map(str, args)], check=True, capture_output=True)


class Process:
    """A child process with a log file."""

    def __init__(self, argv, log, env=None):
        self.argv, self.log, self.env = argv, log, {**os.environ, **(env or {})}
        self.start()

    def start(self):
        with open(self.log, "ab") as out:
            self.child = subprocess.Popen(self.argv, stdin=subprocess.DEVNULL, stdout=out, stderr=out, env=self.env)
        self.pid = self.child.pid

    def check_alive(self):
        if self.child.poll() is not None:
            tail = self.log.read_text(errors="replace")[-6000:]
            raise RuntimeError(f"{self.log.stem} exited with {self.child.returncode}:\n{tail}")

    def wait_until(self, call, what):
        wait(lambda: self.check_alive() or succeeds(call)(), what, 120)

    def stop(self, how=signal.SIGKILL):
        self.child.send_signal(how)
        try:
            return self.child.wait(40)
        except subprocess.TimeoutExpired:
            return self.stop()


class Plane:
    def __init__(self, folder, addresses=("127.0.0.1",)):
        self.folder = folder
        self.processes = {}
        self.port = free_port()
        self.simulator_port = free_port()
        self.takes_cloud_tokens = False
        self.tokens = {user: secrets.token_hex(16) for user in USERS}
        self.audit_log = folder / "audit.log"
        self.cert, self.key = folder / "tls.crt", folder / "tls.key"
        openssl("ecparam", "-genkey", "-name", "prime256v1", "-noout", "-out", self.key)
        openssl("req", "-x509", "-days", "2", "-subj", "/CN=lab", "-key", self.key,
                "-addext", "subjectAltName=" + ",".join(f"IP:{each}" for each in addresses), "-out", self.cert)
        self.ca_bundle = base64.b64encode(self.cert.read_bytes()).decode()
        self.api = Api(self.port, self.cert, self.tokens["lab"])

    def write(self, name, text):
        """In one step, as a process that was started earlier may be reading the file."""
        draft = self.folder / f".{secrets.token_hex(8)}"
        draft.write_text(text)
        draft.replace(self.folder / name)
        return self.folder / name

    def spawn(self, name, argv, env=None):
        self.processes[name] = Process(argv, self.folder / f"{name}.log", env)
        return self.processes[name]

    def kubeconfig(self, user, port=None):
        server = {"server": f"https://127.0.0.1:{port or self.port}",
                  "certificate-authority-data": self.ca_bundle}
        return yaml.safe_dump({
            "apiVersion": "v1", "kind": "Config", "current-context": "lab",
            "clusters": [{"name": "lab", "cluster": server}],
            "users": [{"name": user, "user": {"token": self.tokens[user]}}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": user}}]})

    def kubeconfig_file(self, user, port=None):
        return self.write(f"{user.split(':')[-1]}-{port or self.port}.kubeconfig", self.kubeconfig(user, port))

    def kubectl(self, *arguments, stdin=None):
        """As an administrator. Returns the finished process, with its output as text."""
        return subprocess.run([find_binary("kubectl"), f"--kubeconfig={self.kubeconfig_file('lab')}",
                               f"--cache-dir={self.folder / 'kubectl'}", *arguments],
                              input=stdin, capture_output=True, text=True, timeout=300)

    def webhook_flags(self):
        """With these, `drover simulator` judges the tokens that the API server does not know."""
        if not self.takes_cloud_tokens:
            return []
        server = {"server": f"http://127.0.0.1:{self.simulator_port}/simulator/token-review"}
        config = {"current-context": "simulator", "clusters": [{"name": "simulator", "cluster": server}],
                  "contexts": [{"name": "simulator", "context": {"cluster": "simulator"}}]}
        return [f"--authentication-token-webhook-config-file={self.write('webhook.json', json.dumps(config))}"]

    def start(self, *flags):
        clients, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        self.etcd_url = clients
        self.spawn("etcd", [
            find_binary("etcd"), f"--data-dir={self.folder / 'etcd'}",
            f"--listen-client-urls={clients}", f"--advertise-client-urls={clients}",
            f"--listen-peer-urls={peers}", f"--initial-advertise-peer-urls={peers}",
            f"--initial-cluster=default={peers}"])
        tokens = "".join(f'{token},{user},{user},"{GROUPS.get(user, "system:masters")}"\n'
                         for user, token in self.tokens.items())
        policy = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"],
                  "rules": [{"level": "Metadata", "users": AUDITED_USERS}]}
        server = self.spawn("kube-apiserver", [
            find_binary("kube-apiserver"), f"--etcd-servers={clients}",
            "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", f"--secure-port={self.port}",
            "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/24",
            f"--tls-cert-file={self.cert}", f"--tls-private-key-file={self.key}",
            f"--token-auth-file={self.write('tokens.csv', tokens)}", "--authorization-mode=RBAC",
            "--enable-bootstrap-token-auth",
            "--service-account-issuer=lab", f"--service-account-key-file={self.key}",
            f"--service-account-signing-key-file={self.key}",
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
            f"--audit-policy-file={self.write('audit.json', json.dumps(policy))}",
            f"--audit-log-path={self.audit_log}", "--audit-log-maxsize=100000", *self.webhook_flags(), *flags])
        server.wait_until(lambda: self.api.raw("GET", "/readyz"), "kube-apiserver")
        server.wait_until(self.publish_cluster_info, "the namespace kube-public")

    def publish_cluster_info(self):
        """As `kubeadm init` does, for machines that want to join."""
        config = {"apiVersion": "v1", "kind": "Config", "clusters": yaml.safe_load(self.kubeconfig("lab"))["clusters"]}
        return self.api.create("ConfigMap", "kube-public", {"metadata": {"name": "cluster-info"},
                                                            "data": {"kubeconfig": yaml.safe_dump(config)}})

    def restart_servers(self, pause):
        """Kills kube-apiserver and etcd, and starts them again after `pause` seconds."""
        servers = [self.processes[name] for name in ("etcd", "kube-apiserver")]
        for server in reversed(servers):
            server.stop()
        time.sleep(pause)
        for server in servers:
            server.start()
        servers[-1].wait_until(lambda: self.api.raw("GET", "/readyz"), "kube-apiserver")

    def start_controllers(self, controllers=("garbagecollector", "namespace", "disruption"),
                          name="kube-controller-manager"):
        """Call once the CRDs are in: the garbage collector is slow to notice new kinds."""
        return self.spawn_component("kube-controller-manager", name, f"--controllers={','.join(controllers)}")

    def start_scheduler(self):
        return self.spawn_component("kube-scheduler", "kube-scheduler")

    def spawn_component(self, binary, name, *flags):
        return self.spawn(name, [find_binary(binary), "--secure-port=0", "--leader-elect=false",
                                 f"--kubeconfig={self.kubeconfig_file(binary)}", *flags])

    def stop(self):
        for process in reversed(self.processes.values()):
            process.stop()
