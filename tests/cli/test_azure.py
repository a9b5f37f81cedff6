"""Azure pools under `apply`: on the simulated cloud, and over HTTP against `drover simulator`."""
import json
import re
import urllib.request

import pytest

from samples import MANIFESTS, objects_in, rendered
from workspace import CORE, EXAMPLES, INFRA, NOWHERE, document

SAMPLES = [path for path in sorted((MANIFESTS / "azure").glob("*.yaml")) if f"exp.{INFRA}" not in path.read_text()]
SUBSCRIPTION = "00000000-0000-0000-0000-000000000001"
SET = EXAMPLES / "azure-scale-set.yaml"


def surroundings(objects):
    """What the samples count on and leave out: a client secret, a bootstrap config or a whole cluster."""
    added = []
    for obj in objects:
        spec, namespace = obj.get("spec", {}), obj["metadata"].get("namespace", "default")
        if obj["kind"] == "AzureClusterIdentity" and "clientSecret" in spec:
            added.append({**document("v1", "Secret", "", stringData={"clientSecret": "x"}),
                          "metadata": spec["clientSecret"]})
        if obj["kind"] != "MachinePool":
            continue
        config = spec["template"]["spec"]["bootstrap"].get("configRef")
        if config and not any((o["kind"], o["metadata"]["name"]) == (config["kind"], config["name"]) for o in objects):
            added.append(document(config["apiVersion"], config["kind"], config["name"], spec={}))
        if not any(o["kind"] == "Cluster" for o in objects):
            name, is_aks = spec["clusterName"], "Managed" in spec["template"]["spec"]["infrastructureRef"]["kind"]
            kind = "AzureManagedControlPlane" if is_aks else "AzureCluster"
            reference = {"apiGroup": INFRA, "kind": kind, "name": name}
            for made in (document(f"{CORE}/v1beta2", "Cluster", name,
                                  spec={"controlPlaneRef" if is_aks else "infrastructureRef": reference}),
                         document(f"{INFRA}/v1beta1", kind, name,
                                  spec={"subscriptionID": SUBSCRIPTION, "location": "westeurope"})):
                added.append({**made, "metadata": {"name": name, "namespace": namespace}})
    return added


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.stem)
def test_published_pools_converge(here, path):
    # One sample wants only an identity's name where the others want its whole ID.
    objects = objects_in(re.sub(r"userAssignedIdentities/azure:///\S+/", "userAssignedIdentities/", rendered(path)))
    here.apply(objects + surroundings(objects), "--no-substitution")
    pools = here.get("machinepools")
    assert len(pools) == sum(obj["kind"] == "MachinePool" for obj in objects)
    assert all(pool["status"]["readyReplicas"] == pool["spec"]["replicas"] for pool in pools)


@pytest.mark.parametrize("example, size", [("azure-scale-set.yaml", 3), ("aks-pool.yaml", 2)])
def test_example_from_plan_to_deletion(here, example, size):
    path = EXAMPLES / example
    assert here.plan(path)["summary"]["create"] == size
    here.apply(path)
    here.apply(path)
    assert here.plan(path)["summary"] == {"create": 0, "replace": 0, "delete": 0, "updateInPlace": 0}
    here.variables["KUBERNETES_VERSION"] = "v1.34.1"
    assert here.plan(path)["summary"]["replace"] == size
    here.apply(path)
    assert here.get("machinepools")[0]["status"]["readyReplicas"] == size
    assert b"abcdef.0123456789abcdef" not in here.state_bytes()
    here.run("delete", "-f", path, "--yes")
    assert here.get("machinepools") == []


def with_identity(objects, **spec):
    next(obj for obj in objects if obj["kind"] == "AzureCluster")["spec"]["identityRef"] = {"name": "me"}
    return [*objects, document("v1", "Secret", "login", stringData={"clientSecret": "hush-0451"}),
            document(f"{INFRA}/v1beta1", "AzureClusterIdentity", "me", spec={
                "tenantID": "t", "clientID": "c", "allowedNamespaces": {}, "clientSecret": {"name": "login"}, **spec})]


def test_generated_secret_is_derived_again_and_never_stored(here):
    objects = with_identity(objects_in(rendered(SET)), type="ServicePrincipal")
    here.apply(objects)
    next(obj for obj in objects if obj["kind"] == "MachinePool")["spec"]["replicas"] = 4
    here.apply(objects)
    assert len(here.get("ampm")) == 4
    assert "batch-azure-json" in {secret["metadata"]["name"] for secret in here.get("secrets")}
    assert b"hush-0451" not in here.state_bytes()
    here.run("delete", "-f", "fleet.yaml", "--yes")
    assert here.get("amp") == []


@pytest.fixture
def simulator(here):
    process = here.start("simulator", "--listen", "127.0.0.1:0")
    url = f"http://127.0.0.1:{process.stdout.readline().split()[-1]}"
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def faults(**settings):
        request = urllib.request.Request(f"{url}/simulator/azure/faults", method="PUT" if settings else "GET",
                                         data=json.dumps(settings).encode() if settings else None)
        return json.load(opener.open(request))

    try:
        faults(operationSeconds=1)
        here.variables.update(AZURE_RESOURCE_MANAGER_ENDPOINT=url, AZURE_AUTHORITY_HOST=url,
                              AZURE_POD_IDENTITY_AUTHORITY_HOST=url)
        yield faults
    finally:
        process.terminate()
        process.communicate()
    assert process.returncode == 0


def test_the_az_login_serves_and_a_lost_state_file_builds_no_second_fleet(here, simulator):
    az = here.folder / "az"
    az.write_text('#!/bin/sh\necho "$@" >asked\necho \'{"accessToken": "t", "expires_on": 4000000000}\'\n')
    az.chmod(0o755)
    here.variables["PATH"] = str(here.folder)
    objects = objects_in(rendered(SET))
    next(obj for obj in objects if obj["kind"] == "MachinePool")["spec"]["replicas"] = 0
    workload = {"apiVersion": "v1", "kind": "Config", "current-context": "c",
                "clusters": [{"name": "c", "cluster": {"server": NOWHERE}}], "users": [{"name": "c", "user": {}}],
                "contexts": [{"name": "c", "context": {"cluster": "c", "user": "c"}}]}
    apply = ["apply", "-f", here.write(objects), "--yes", "--timeout", "90s",
             "--workload-kubeconfig", here.write([workload], "kubeconfig")]
    here.run(*apply)
    assert (here.folder / "asked").read_text().split() == [
        "account", "get-access-token", "--output", "json", "--resource", "https://management.azure.com/"]
    assert simulator()["writes"] == 1

    refused = here.run(*apply, "--state", "other.db", status=1)
    assert "drover/adopt" in refused.stdout + refused.stderr
    assert simulator()["writes"] == 1
