"""Other people's manifests for AWS and Azure, on the real code path against `drover simulator`. Each is given only what
a cluster that exists would have: its network, its login, and for a fragment the Cluster itself."""
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import yaml

from lab import Lab
from lab.api import CORE, INFRA, dig
from lab.managers import drover_binary
from lab.simulator import simulator
from lab.user_data import tokens_in

sys.path.append(str(Path(__file__).parents[1] / "cli"))
from samples import objects_in, rendered, sample_files  # noqa: E402

BOOTSTRAP_KINDS = ("KubeadmConfig", "NodeadmConfig")
GROUP_KINDS = ("MachineDeployment", "MachinePool")

# The field that each refusal must name. All other manifests must converge.
REFUSED = {
    "capa-e2e-ignition.yaml": "spec.template.spec.format",
    "capa-flatcar-machinepool.yaml": "spec.format",
    "aws-v0.7--machinepool.yaml": "spec.subnets[0]",  # No version of the CRD takes a string there.
    "v1beta1-machinepool-dual-stack.yaml": "spec.files[].contentFrom",  # The Secret is of a template in another file.
}
VALUES = {"capa-e2e-nested-multitenancy.yaml": {"AWS_REGION": "us-west-2", "MULTI_TENANCY_JUMP_IDENTITY_NAME": "jump"}}


def groups_in(objects):
    return [obj for obj in objects if obj["kind"] in GROUP_KINDS]


def is_wanted(path):
    return any(dig(group, "spec.template.spec.infrastructureRef.kind", "").startswith(("AWS", "Azure"))
               and dig(group, "spec.template.spec.bootstrap.configRef.kind", "").startswith(BOOTSTRAP_KINDS)
               for group in groups_in(objects_in(rendered(path))))


SAMPLES = [path for path in sample_files() if is_wanted(path)]


def document(api_version, kind, name, namespace, **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": namespace}, **fields}


def cluster_for(group):
    name, namespace = group["spec"]["clusterName"], dig(group, "metadata.namespace", "default")
    if dig(group, "spec.template.spec.infrastructureRef.kind").startswith("AWS"):
        place = document(f"{INFRA}/v1beta2", "AWSCluster", name, namespace, spec={"region": "eu-west-1"})
    else:
        place = document(f"{INFRA}/v1beta1", "AzureCluster", name, namespace, spec={
            "location": "westeurope", "resourceGroup": name, "subscriptionID": "00000000-0000-0000-0000-000000000001"})
    return [place, document(f"{CORE}/v1beta2", "Cluster", name, namespace, spec={
        "infrastructureRef": {"apiGroup": INFRA, "kind": place["kind"], "name": name}})]


def completed(objects):
    if not any(obj["kind"] == "Cluster" for obj in objects):
        objects = cluster_for(groups_in(objects)[0]) + objects
    logins = []
    for obj in objects:
        spec = obj.get("spec", {})
        if obj["kind"] in ("AWSCluster", "AWSManagedControlPlane"):
            spec.setdefault("network", {}).update(subnets=[{"id": "subnet-0123456789abcdefa"}],
                                                  securityGroupOverrides={"node": "sg-0123456789abcdef0"})
        elif obj["kind"] == "ConfigMap" and not isinstance(obj.get("data"), dict):  # A placeholder for a CNI.
            obj["data"] = {"cni": yaml.safe_dump(document("v1", "ServiceAccount", "cni", "kube-system"))}
        elif obj["kind"] == "AzureClusterIdentity" and "clientSecret" in spec:
            logins.append(document("v1", "Secret", spec["clientSecret"]["name"], spec["clientSecret"]["namespace"],
                                   stringData={"clientSecret": "simulated"}))
    return objects + logins


def attempt(path, folder, kubeconfig, cloud):
    """Applies the manifest under a cluster name of its own, and returns the finished command."""
    name = f"c{SAMPLES.index(path)}"
    text = rendered(path, CLUSTER_NAME=name, **VALUES.get(path.name, {})).replace("capi-ec2", name)
    # One sample wants only an identity's name where the others want its whole ID.
    objects = completed(objects_in(re.sub(r"userAssignedIdentities/azure:///\S+/", "userAssignedIdentities/", text)))
    (folder / "fleet.yaml").write_text(yaml.safe_dump_all(objects))
    (folder / "federated").write_text("simulated")
    # A manifest that names its own version is too old for the lab's control plane.
    flags = [] if "KUBERNETES_VERSION" in path.read_text() else ["--skip-preflight"]
    done = subprocess.run([drover_binary(), "apply", "-f", "fleet.yaml", "--yes", "--timeout=4m", "--no-substitution",
                           "--workload-kubeconfig", kubeconfig, *flags], cwd=folder, capture_output=True, text=True,
                          env={"HOME": str(folder), "AZURE_FEDERATED_TOKEN_FILE": "federated", **cloud})
    done.wanted = sum(group["spec"].get("replicas", 1) for group in groups_in(objects))
    done.state = b"".join(file.read_bytes() for file in folder.glob(".drover/state.db*")).decode("latin-1")
    return done


@pytest.mark.skipif(not SAMPLES, reason="needs ../shared")
def test_each_converges_or_is_refused_for_a_named_field(tmp_path_factory):
    with Lab() as lab, simulator(lab) as cloud, ThreadPoolExecutor(16) as side_by_side:
        kubeconfig = lab.plane.kubeconfig_file("lab")
        folders = [tmp_path_factory.mktemp("sample") for _ in SAMPLES]
        runs = list(side_by_side.map(lambda path, folder: attempt(path, folder, kubeconfig, cloud), SAMPLES, folders))
        secrets = [token.split(".")[1] for token in tokens_in(lab)]

    wrong = []
    for path, run in zip(SAMPLES, runs):
        said, field = run.stdout + run.stderr, REFUSED.get(path.name)
        if field is None:
            is_right = run.returncode == 0 and re.search(rf"Done in .*: {run.wanted} machines? ready", said)
        else:
            is_right = run.returncode == 1 and re.search(rf"{re.escape(field)}: ", said)
        if not is_right or any(secret in said + run.state for secret in secrets):
            wrong.append(f"{path.name}:\n{said[-900:]}")
    assert secrets and not wrong, "\n\n".join(wrong)
