"""A kubeadm cluster with no Node yet, whose control plane is processes of this machine on loopback."""
import subprocess

import yaml

from guest import API_SERVER
from lab.plane import Plane, find_binary

CLUSTER_INFO = "/api/v1/namespaces/kube-public/configmaps/cluster-info"
TOKENS = "/api/v1/namespaces/kube-system/secrets?fieldSelector=type=bootstrap.kubernetes.io/token"


def kubeadm(*arguments):
    return subprocess.run([find_binary("kubeadm"), *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout


class ControlPlane(Plane):
    def __init__(self, folder):
        super().__init__(folder, ["127.0.0.1", API_SERVER])
        self.version = kubeadm("version", "--output=short").strip()

    def start(self):
        super().start(f"--client-ca-file={self.cert}", "--authorization-mode=Node",
                      "--enable-admission-plugins=NodeRestriction")
        flags = ["--secure-port=0", "--leader-elect=false", f"--kubeconfig={self.kubeconfig_file('lab')}"]
        self.spawn("kube-scheduler", [find_binary("kube-scheduler"), *flags])
        self.spawn("kube-controller-manager", [
            find_binary("kube-controller-manager"), *flags,
            "--controllers=bootstrapsigner,csrapproving,csrsigning,deployment,replicaset",
            f"--cluster-signing-cert-file={self.cert}", f"--cluster-signing-key-file={self.key}"])
        self.publish_join_settings()

    def publish_join_settings(self):
        """Runs those phases of `kubeadm init` that write only to the API server."""
        version = {"apiVersion": "kubeadm.k8s.io/v1beta4"}
        config = self.write("kubeadm.yaml", yaml.safe_dump_all([
            {**version, "kind": "InitConfiguration", "localAPIEndpoint": {"advertiseAddress": API_SERVER},
             "nodeRegistration": {"criSocket": f"unix://{self.folder}/none.sock"}},
            {**version, "kind": "ClusterConfiguration", "kubernetesVersion": self.version}]))
        for phase in ["upload-config", "all"], ["bootstrap-token", "--skip-token-print"]:
            kubeadm("init", "phase", *phase, f"--config={config}", f"--kubeconfig={self.kubeconfig_file('lab')}")
        self.api.call("DELETE", TOKENS)  # Only drover's tokens are to work.

        # kubeadm has published the address that it used itself.
        published = self.api.call("GET", CLUSTER_INFO)["data"]["kubeconfig"]
        for_guests = published.replace(f"127.0.0.1:{self.port}", f"{API_SERVER}:6443")
        self.api.call("PATCH", CLUSTER_INFO, {"data": {"kubeconfig": for_guests}})
