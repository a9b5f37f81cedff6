"""Running `drover install` and `uninstall`, and looking at what they have left."""
import json
import subprocess

from .api import dig
from .managers import drover_binary
from .plane import SERVICE_ACCOUNT

CLUSTERCTL = "clusterctl.cluster.x-k8s.io"
OWN_ENTRY = ("drover-system", "v1.13.0")


def drover(plane, *arguments, user="lab"):
    return subprocess.run([drover_binary(), *arguments, "--kubeconfig", plane.kubeconfig_file(user)],
                          capture_output=True, text=True, timeout=180)


def output_of(done):
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(plane, *flags):
    return output_of(drover(plane, "install", *flags))


def uninstall(plane):
    return drover(plane, "uninstall")


def kubectl(plane, *arguments, stdin=None):
    return output_of(plane.kubectl(*arguments, stdin=stdin))


def inventory(plane):
    return plane.api.call("GET", f"/apis/{CLUSTERCTL}/v1alpha3/providers")["items"]


def core_providers(plane):
    """(namespace, version) of each in clusterctl's inventory."""
    return [(dig(entry, "metadata.namespace"), entry["version"]) for entry in inventory(plane)
            if (entry["type"], entry["providerName"]) == ("CoreProvider", "cluster-api")]


def add_upstream_entry(plane, version):
    """As `clusterctl init` leaves it."""
    kubectl(plane, "apply", "-f", "-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "capi-system"}},
        {"apiVersion": f"{CLUSTERCTL}/v1alpha3", "kind": "Provider", "type": "CoreProvider", "version": version,
         "providerName": "cluster-api", "metadata": {"name": "cluster-api", "namespace": "capi-system"}}]}))


def manager_may(plane, verb, resource, namespace=None):
    """`resource` is as in "machines.cluster.x-k8s.io". No namespace means all of them."""
    plural, _, group = resource.partition(".")
    review = {"spec": {"user": SERVICE_ACCOUNT, "resourceAttributes": {
        "verb": verb, "group": group, "resource": plural, "namespace": namespace}}}
    return plane.api.call("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review)["status"]["allowed"]


def refusals(plane):
    """What the API server has forbidden the manager's ServiceAccount."""
    events = map(json.loads, plane.audit_log.read_text().split("\n")[:-1])
    return {(event["verb"], event["requestURI"].split("?")[0]) for event in events
            if event["user"].get("username") == SERVICE_ACCOUNT and dig(event, "responseStatus.code") == 403}


def limits_critical_pods(plane):
    """The API server's flag for what GKE does: Pods of a system priority class need a quota that names it."""
    critical = {"scopeName": "PriorityClass", "operator": "In",
                "values": ["system-node-critical", "system-cluster-critical"]}
    config = {"apiVersion": "apiserver.config.k8s.io/v1", "kind": "AdmissionConfiguration", "plugins": [{
        "name": "ResourceQuota", "configuration": {
            "apiVersion": "apiserver.config.k8s.io/v1", "kind": "ResourceQuotaConfiguration",
            "limitedResources": [{"resource": "pods", "matchScopes": [critical]}]}}]}
    return f"--admission-control-config-file={plane.write('admission.json', json.dumps(config))}"


def start_pod_controllers(plane):
    """Those that turn a Deployment into Pods."""
    plane.start_controllers(("deployment", "replicaset", "resourcequota"), "pod-controllers")
