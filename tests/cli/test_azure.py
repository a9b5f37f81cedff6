"""Azure pools under `apply`, on the simulated cloud."""
import re

import pytest

from samples import MANIFESTS, objects_in, rendered
from workspace import CORE, EXAMPLES, INFRA, document

SAMPLES = [path for path in sorted((MANIFESTS / "azure").glob("*.yaml")) if f"exp.{INFRA}" not in path.read_text()]
SUBSCRIPTION = "00000000-0000-0000-0000-000000000001"
SET = EXAMPLES / "azure-scale-set.yaml"


def surroundings(objects):
    """What the samples count on and leave out: a bootstrap config, its Secret or a whole cluster."""
    added = []
    for obj in objects:
        spec, namespace = obj.get("spec", {}), obj["metadata"].get("namespace", "default")
        if obj["kind"] != "MachinePool":
            continue
        config = spec["template"]["spec"]["bootstrap"].get("configRef")
        if config and not any((o["kind"], o["metadata"]["name"]) == (config["kind"], config["name"]) for o in objects):
            added.append(document(config["apiVersion"], config["kind"], config["name"], spec={}))
        if config and config["name"] == "demo-mp-0" and "demo-md-0-azure-json" in str(objects):
            added.append(document("v1", "Secret", "demo-md-0-azure-json", stringData={"worker-node-azure.json": "{}"}))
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


@pytest.mark.parametrize("path", SAMPLES, ids=[path.stem for path in SAMPLES])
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
    assert here.plan(path, "--cloud=simulated")["summary"]["create"] == size
    here.apply(path)
    here.apply(path)
    assert here.plan(path)["summary"] == {"create": 0, "replace": 0, "delete": 0, "updateInPlace": 0}
    here.variables["KUBERNETES_VERSION"] = "v1.34.1"
    assert here.plan(path)["summary"]["replace"] == size
    here.apply(path)
    assert here.get("machinepools")[0]["status"]["readyReplicas"] == size
    if "aks" in example:
        here.variables["KUBERNETES_VERSION"] = "v1.33.5"
        assert "NoDowngrade" in here.apply(path).stdout
        assert "NoDowngrade" in here.run("status").stdout
    assert b"abcdef.0123456789abcdef" not in here.state_bytes()
    here.run("delete", "-f", path, "--yes")
    assert here.get("machinepools") == []


def test_an_upgrade_that_replaces_nothing_is_not_called_complete(here):
    objects = objects_in(rendered(SET))
    pool = next(obj for obj in objects if obj["kind"] == "MachinePool")
    pool["metadata"]["annotations"] = {f"{CORE}/replicas-managed-by": "true"}
    assert here.apply(objects, "--no-substitution").stdout.endswith("3 machines ready.\n")
    pool["spec"]["template"]["spec"]["version"] = "v1.34.1"
    assert here.apply(objects, "--no-substitution").stdout.endswith("3 machines ready, but 3 not up to date.\n")


@pytest.mark.parametrize("mode, command", [
    ("Uniform", r"az serial-console connect --subscription '[-0]+' -g 'depot' -n 'batch' --instance-id '0'"),
    ("Flexible", r"az vm boot-diagnostics get-boot-log --ids '/subscriptions/\S+/virtualMachines/batch_\w+'")])
def test_an_instance_that_never_joins_gets_a_hint(here, mode, command):
    objects = objects_in(rendered(SET))
    objects[-1]["spec"]["orchestrationMode"] = mode
    objects[-1]["spec"]["template"]["image"] = {"id": "/images/nokubelet"}
    message = here.apply(objects, status=1).stderr.rsplit("drover: ", 1)[1]
    assert re.search(rf"started more than \d+m0s ago.*join token.*outbound access.*`{command}`", message)


def test_the_default_image_is_called_unfit_for_a_security_type(here):
    objects = objects_in(rendered(SET))
    template = objects[-1]["spec"]["template"]
    template["securityProfile"] = {"securityType": "TrustedLaunch"}
    assert "generation 2" in here.run("validate", "--strict", here.write(objects), status=1).stdout
    template["image"] = {"id": "/images/two"}
    here.run("validate", "--strict", here.write(objects))


def test_a_mounted_cloud_config_without_credentials_is_pointed_out(here):
    objects = objects_in(rendered(SET))
    assert "CloudConfigWithoutCredentials" not in here.apply(objects).stdout
    mount = {"path": "/etc/kubernetes/azure.json",
             "contentFrom": {"secret": {"name": "batch-azure-json", "key": "worker-node-azure.json"}}}
    objects[-2]["spec"]["template"]["spec"]["bootstrap"] = {
        "configRef": {"apiGroup": f"bootstrap.{CORE}", "kind": "ToyConfig", "name": "batch"}}
    objects.insert(0, document(f"bootstrap.{CORE}/v1", "ToyConfig", "batch", spec={"files": [mount]}))
    assert "CloudConfigWithoutCredentials" in here.apply(objects).stdout
    objects[-1]["spec"]["identity"] = "SystemAssigned"
    assert "CloudConfigWithoutCredentials" not in here.apply(objects).stdout


def test_deployment_from_plan_to_deletion(here):
    path = EXAMPLES / "azure-deployment.yaml"
    assert "+12 vCPUs, +48 GiB" in here.run("plan", "--cloud=simulated", "-f", path).stdout
    here.apply(path)
    assert sorted(machine["spec"]["failureDomain"] for machine in here.get("machines")) == ["1", "2", "3"]
    larger = path.read_text().replace("cranes-1", "cranes-2").replace("D4ds", "D8ds")
    (here.folder / "larger.yaml").write_text(larger)
    assert "12 → 24 vCPUs" in here.apply("larger.yaml").stdout
    assert [machine["spec"]["vmSize"] for machine in here.get("azuremachines")] == ["Standard_D8ds_v5"] * 3
    here.run("delete", "-f", "larger.yaml", "--yes")
    assert here.get("azuremachines") == []


def test_bootstrap_data_gets_the_azure_json_of_each_template(here):
    objects = {obj["kind"]: obj for obj in objects_in(rendered(EXAMPLES / "azure-deployment.yaml"))}
    del objects["KubeadmConfigTemplate"]
    spec = objects["MachineDeployment"]["spec"]["template"]["spec"]
    for name in "first", "second":
        mounted = {"path": "/etc/kubernetes/azure.json",
                   "contentFrom": {"secret": {"name": f"{name}-azure-json", "key": "worker-node-azure.json"}}}
        objects["config"] = document(f"bootstrap.{CORE}/v1beta2", "KubeadmConfigTemplate", name,
                                     spec={"template": {"spec": {"files": [mounted]}}})
        objects["AzureMachineTemplate"]["metadata"]["name"] = spec["infrastructureRef"]["name"] = name
        spec["bootstrap"] = {
            "configRef": {"apiGroup": f"bootstrap.{CORE}", "kind": "KubeadmConfigTemplate", "name": name}}
        assert here.plan(list(objects.values()), "--cloud=simulated")["finishes"]
        assert "CloudConfigWithoutCredentials" in here.apply(list(objects.values())).stdout
    objects["MachineDeployment"]["spec"]["replicas"] = 4
    assert here.plan(list(objects.values()))["finishes"]
    here.apply(list(objects.values()))
    assert here.get("md")[0]["status"]["readyReplicas"] == 4


def test_a_patched_surge_and_system_are_planned(here):
    objects = {obj["kind"]: obj for obj in objects_in(rendered(EXAMPLES / "aks-pool.yaml"))}
    objects["MachinePool"]["spec"]["replicas"] = 6
    here.apply(list(objects.values()))
    objects["AzureManagedMachinePool"]["spec"]["asoManagedClustersAgentPoolPatches"] = [
        '{"spec": {"osSKU": "AzureLinux", "upgradeSettings": {"maxSurge": "50%"}}}']
    for flags in [], ["--no-refresh"]:
        [group] = here.plan(list(objects.values()), *flags)["groups"]
        assert (group["replace"], group["peakMachines"]) == (6, 9)
    here.apply(list(objects.values()))
    for flags in [], ["--no-refresh"]:
        assert here.plan(list(objects.values()), *flags)["groups"] == []


def test_reference_into_the_experimental_group(here):
    objects = {obj["kind"]: obj for obj in objects_in(rendered(EXAMPLES / "aks-pool.yaml"))}
    old = {"apiVersion": f"exp.{INFRA}/v1alpha3", "kind": "AzureManagedMachinePool"}
    objects["AzureManagedMachinePool"].update(old, spec={"mode": "User", "sku": "Standard_D4ds_v5"})
    objects["MachinePool"]["apiVersion"] = f"exp.{CORE}/v1alpha3"
    objects["MachinePool"]["spec"]["template"]["spec"]["infrastructureRef"] = {**old, "name": "render"}
    here.apply(list(objects.values()))
    assert here.get("machinepools")[0]["status"]["readyReplicas"] == 2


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
