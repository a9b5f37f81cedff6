"""`drover simulator` beside a lab, whose API server gets a Node for each instance."""
import contextlib
import urllib.request

import yaml

from .api import CORE, INFRA
from .fleet import CLUSTER_LABEL
from .managers import ROOT, add_crds, drover_binary
from .marks import MARK

EXAMPLES = ROOT / "examples"
AWS_EXAMPLES = [EXAMPLES / "aws-pool.yaml", EXAMPLES / "aws-deployment.yaml"]


def with_secret(example):
    """Like the example, with bootstrap data in a Secret, and $JOIN_TOKEN and $KUBERNETES_VERSION in it."""
    return ROOT / "tests" / "cli" / "fixtures" / f"{example}-with-secret.yaml"


@contextlib.contextmanager
def simulator(lab, binary=None, port=None):
    """Gives the environment that leads both clouds' clients to it. A lab's second one needs a port of its own."""
    address = f"127.0.0.1:{port or lab.plane.simulator_port}"
    url = f"http://{address}"
    process = lab.plane.spawn("simulator", [binary or drover_binary(), "simulator", "--listen", address,
                                            "--kubeconfig", lab.plane.kubeconfig_file("lab")])
    quick = urllib.request.Request(f"{url}/simulator/azure/faults", b'{"operationSeconds": 1}', method="PUT")
    try:
        process.wait_until(lambda: urllib.request.build_opener(urllib.request.ProxyHandler({})).open(quick),
                           "the simulator")
        yield {"AWS_ENDPOINT_URL": url, "AWS_EC2_METADATA_DISABLED": "true",
               "AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": MARK, "AWS_SESSION_TOKEN": MARK,
               "AZURE_RESOURCE_MANAGER_ENDPOINT": url, "AZURE_AUTHORITY_HOST": url,
               "AZURE_POD_IDENTITY_AUTHORITY_HOST": url,
               "AZURE_TENANT_ID": "t", "AZURE_CLIENT_ID": "c", "AZURE_CLIENT_SECRET": MARK}
    finally:
        process.child.terminate()
        status = process.child.wait()
    assert status == 0, process.log.read_text(errors="replace")[-6000:]


def let_cloud_identities_in(lab):
    """In a Lab(cloud_tokens=True): as an access entry does on EKS, or a role on AKS."""
    done = lab.plane.kubectl("create", "clusterrolebinding", "cloud", "--clusterrole=cluster-admin",
                             "--user=drover-simulator")
    assert done.returncode == 0, done.stderr


def open_crd(kind, group=INFRA):
    plural = kind.lower() + "s"
    return {"metadata": {"name": f"{plural}.{group}", "labels": {f"{CORE}/v1beta1": "v1beta1"}}, "spec": {
        "group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
        "versions": [{"name": "v1beta1", "served": True, "storage": True, "schema": {
            "openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}}]}}


def add_azure_cluster_crds(lab):
    """They stand in for those of the provider that builds Azure clusters."""
    add_crds(lab.api, [open_crd(kind) for kind in ("AzureCluster", "AzureManagedControlPlane")])


def kubeconfig_secrets(lab, *files):
    """As YAML: for each Cluster in the files, the Secret that makes the lab its workload cluster."""
    clusters = [obj["metadata"]["name"] for file in files for obj in yaml.safe_load_all(file.read_text())
                if obj["kind"] == "Cluster"]
    return yaml.safe_dump_all({
        "apiVersion": "v1", "kind": "Secret",
        "metadata": {"name": f"{cluster}-kubeconfig", "labels": {CLUSTER_LABEL: cluster}},
        "stringData": {"value": lab.plane.kubeconfig("manager-workload")}} for cluster in clusters)
