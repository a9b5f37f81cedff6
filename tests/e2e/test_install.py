"""Installing: for GitOps, beside other providers, over upstream, and the way back."""
import os
import subprocess

import pytest
import yaml

from lab import Lab
from lab.api import CORE, INFRA, ApiError, dig, nest, succeeds, wait
from lab.fleet import REVISION, Fleet, annotations, labels, names, rolling
from lab.installation import OWN_ENTRY, core_providers, uninstall
from lab.managers import UPSTREAM_FILES, Drover, Upstream, add_crds, drover_binary, upstream_crds
from lab.provider import provider_crds
from lab.real_providers import program
from lab.simulator import open_crd
from lab.trace import Trace

UPSTREAM = os.environ.get("UPSTREAM_BIN") or program("capi-manager").exists() and str(program("capi-manager"))
POOLS = f"awsmachinepools.{INFRA}"


def crd(lab, name):
    return lab.api.get("CustomResourceDefinition", None, name)


def somebody_elses_pool_crd():
    [other, *_] = provider_crds()
    other["metadata"]["name"] = POOLS
    other["spec"]["names"] = {"kind": "AWSMachinePool", "plural": "awsmachinepools"}
    return other


def test_printed_objects_are_accepted_and_hold_no_secret(lab):
    text = subprocess.run([drover_binary(), "install", "--print", "--image", "registry.example/drover:1"],
                          check=True, capture_output=True, text=True).stdout
    objects = {obj["kind"]: obj for obj in yaml.safe_load_all(text)}
    assert "Secret" not in objects and "caBundle" not in text
    result = lab.plane.kubectl("apply", "--server-side", "--force-conflicts", "--dry-run=server", "-f", "-",
                               stdin=yaml.safe_dump_all(obj for kind, obj in objects.items()
                                                        if "Webhook" not in kind and "Custom" not in kind))
    assert (result.returncode, result.stderr) == (0, "")  # Pod security would warn here.
    assert dig(objects["Deployment"], "spec.template.spec.securityContext.runAsNonRoot")
    pod = dig(objects["Deployment"], "spec.template.spec")
    [mount], [volume] = pod["containers"][0]["volumeMounts"], pod["volumes"]
    token = dig(volume, "projected.sources")[0]["serviceAccountToken"]
    assert (f"{mount['mountPath']}/{token['path']}", token["audience"]) == (
        "/var/run/secrets/azure/tokens/azure-identity-token", "api://AzureADTokenExchange")


def test_gitops_beside_another_provider():
    with Lab() as lab:
        add_crds(lab.api, [somebody_elses_pool_crd(), open_crd("AzureCluster")])
        foreign, clusters = crd(lab, POOLS)["spec"], crd(lab, f"azureclusters.{INFRA}")
        manager = lab.manager = Drover(lab.plane, drover_binary())
        printed = manager.try_install("--print", "--api-versions=v1beta1").stdout
        assert lab.plane.kubectl("apply", "--server-side", "-f", "-", stdin=printed).returncode == 0
        manager.start()
        manager.wait_for_admission()
        assert wait(lambda: core_providers(lab.plane), "the manager's entry in the inventory") == [OWN_ENTRY]
        lab.start_cast()
        fleet = Fleet(lab)
        fleet.deploy(1)
        assert fleet.get("MachineDeployment", "web", version="v1beta1")
        assert {v["name"] for v in crd(lab, f"machines.{CORE}")["spec"]["versions"]} == {
            "v1beta1", "v1beta2"}

        assert "Leaving AWSMachinePool" in manager.try_install().stderr
        assert crd(lab, POOLS)["spec"] == foreign and "awsmachinepool" not in manager.log()
        assert crd(lab, f"azureclusters.{INFRA}")["spec"] == clusters["spec"]
        assert crd(lab, f"azuremanagedcontrolplanes.{INFRA}")
        manager.install("--controllers=core,awsmachinepool")
        wait(lambda: "awsmachinepool" in manager.log(), "the pool controller to start")
        lab.api.patch("CustomResourceDefinition", None, POOLS, {"spec": {"conversion": None}})
        wait(lambda: "leaving AWSMachinePool alone" in manager.log(), "the pool controller to stop")

        with manager.restarted("--namespace=default"):
            machines = fleet.machines()
            fleet.scale(2)
            fleet.keeps(machines, 2)
        fleet.settle(2)
        manager.stop_cleanly()


def test_take_over_of_aks_pools_names_what_their_provider_left():
    operator, hooks = "containerservice.azure.com", "ValidatingWebhookConfiguration"
    pools = f"/apis/{operator}/v1beta1/namespaces/default/managedclustersagentpools"
    owner = {"apiVersion": f"{INFRA}/v1beta1", "kind": "AzureManagedMachinePool", "name": "web", "uid": "1"}

    def add_pool(name, **metadata):
        lab.api.call("POST", pools, {"apiVersion": f"{operator}/v1beta1", "kind": "ManagedClustersAgentPool",
                                     "metadata": {"name": name, **metadata}})

    def webhook(plural):
        return {"name": f"{plural}.{INFRA}", "admissionReviewVersions": ["v1"], "sideEffects": "None",
                "clientConfig": {"url": "https://127.0.0.1:9"}, "rules": [{
                    "apiGroups": [INFRA], "apiVersions": ["*"], "operations": ["UPDATE"], "resources": [plural]}]}

    with Lab() as lab:
        add_crds(lab.api, [open_crd("AzureManagedMachinePool"), open_crd("ManagedClustersAgentPool", operator)])
        add_pool("managed", ownerReferences=[owner])
        add_pool("skipped", ownerReferences=[owner], annotations={"serviceoperator.azure.com/reconcile-policy": "skip"})
        add_pool("unrelated")
        lab.api.create(hooks, None, {
            "metadata": {"name": "capz", "labels": {f"{CORE}/provider": "infrastructure-azure"}},
            "webhooks": [webhook("azuremanagedmachinepools"), webhook("azureclusters")]})
        manager = Drover(lab.plane, drover_binary())
        refused = manager.try_install("--controllers=azure")
        _, pool, hook = refused.stderr.strip().splitlines()
        assert refused.returncode == 1 and "default/managed" in pool and "reconcile-policy=skip" in pool
        assert f"azuremanagedmachinepools.{INFRA} from validatingwebhookconfiguration/capz" in hook

        lab.api.call("DELETE", pools + "/managed")
        lab.api.patch(hooks, None, "capz", {"webhooks": [webhook("azureclusters")]})
        add_crds(lab.api, [open_crd("AzureMachine")])
        machines = f"/apis/{INFRA}/v1beta1/namespaces/default/azuremachines"
        lab.api.call("POST", machines, {"apiVersion": f"{INFRA}/v1beta1", "kind": "AzureMachine", "metadata": {
            "name": "head", "labels": {f"{CORE}/control-plane": ""}}})
        assert "default/head is of a control plane" in manager.try_install("--controllers=azure").stderr

        lab.api.call("DELETE", machines + "/head")
        manager.install("--controllers=azure")


@pytest.mark.skipif(not UPSTREAM_FILES.exists(), reason="needs upstream's CRDs in $UPSTREAM_CRDS")
def test_take_over_refuses_what_drover_lacks_and_keeps_every_field():
    def paths(schema, at=""):
        if schema.get("x-kubernetes-preserve-unknown-fields"):
            yield at + ".*"
        for name, field in [*schema.get("properties", {}).items(), *[("[]", schema.get("items"))]]:
            if field:
                yield f"{at}.{name}"
                yield from paths(field, f"{at}.{name}")

    with Lab() as lab:
        theirs = upstream_crds()
        stopped = Upstream(lab.plane, None)
        stopped.install()
        stopped.uninstall()
        claims = f"/apis/ipam.{CORE}/%s/namespaces/default/ipaddressclaims"
        pool = {"poolRef": {"apiGroup": f"ipam.{CORE}", "kind": "InClusterIPPool", "name": "pool"}}
        wait(succeeds(lambda: lab.api.call("POST", claims % "v1beta2", {
            "apiVersion": f"ipam.{CORE}/v1beta2", "kind": "IPAddressClaim", "metadata": {"name": "old"},
            "spec": pool})), "upstream's admission webhooks to go")
        lab.api.create("Cluster", "default", {"metadata": {"name": "classy"}, "spec": {
            "topology": {"classRef": {"name": "c"}, "version": "v1.34.0"}}})
        classes = f"/apis/{CORE}/v1beta2/namespaces/default/clusterclasses"
        template = {"templateRef": {"apiVersion": f"{INFRA}/v1beta2", "kind": "LabClusterTemplate", "name": "c"}}
        cluster_class = {"apiVersion": f"{CORE}/v1beta2", "kind": "ClusterClass", "metadata": {"name": "c"},
                         "spec": {"infrastructure": template, "controlPlane": template}}
        lab.api.call("POST", classes, cluster_class)
        manager = Drover(lab.plane, drover_binary())
        for flags in [], ["--dry-run"]:
            refused = manager.try_install(*flags)
            assert refused.returncode == 1
            assert "Cluster default/classy" in refused.stderr and "ClusterClass default/c " in refused.stderr
        assert "drover-system" not in names(lab.api.get("Namespace")["items"])

        lab.api.delete("Cluster", "default", "classy")
        lab.api.call("DELETE", classes + "/c")
        lab.run()
        with pytest.raises(ApiError, match="drover has no ClusterClass"):
            lab.api.call("POST", classes, cluster_class)
        lab.api.call("POST", claims % "v1beta1", {"apiVersion": f"ipam.{CORE}/v1beta1", "kind": "IPAddressClaim",
                                                  "metadata": {"name": "new"}, "spec": pool})
        assert names(lab.api.call("GET", claims % "v1beta1")["items"]) == {"old", "new"}
        for old in theirs:
            now = {v["name"]: v for v in crd(lab, old["metadata"]["name"])["spec"]["versions"]}
            for version in old["spec"]["versions"]:
                kept = set(paths(dig(now[version["name"]], "schema.openAPIV3Schema")))
                opened = tuple(path[:-1] for path in kept if path.endswith("*"))
                assert not {path for path in set(paths(dig(version, "schema.openAPIV3Schema"))) - kept
                            if not path.startswith(opened)}


@pytest.mark.skipif(not UPSTREAM, reason="needs upstream's manager in $UPSTREAM_BIN or $CAPI_BIN_DIR")
def test_take_over_and_hand_back_replace_no_machine():
    with Lab() as lab:
        lab.run("upstream", UPSTREAM)
        upstream, fleet = lab.manager, Fleet(lab)
        machines = fleet.deploy(3, rolling(3, 0), nest("template.metadata.labels.team", "a"))
        trace = Trace(fleet)
        assert "kubectl delete mutatingwebhook" in Drover(lab.plane, drover_binary()).try_install().stderr

        upstream.stop()
        upstream.uninstall()
        lab.run()
        fleet.keeps(machines)
        fleet.scale(4)
        assert names(fleet.settle(4)) > names(machines)
        assert not trace.created("MachineSet") and annotations(fleet.deployment())[REVISION] == "1"
        assert dig(fleet.get("MachineDeployment", "web", version="v1beta1"), "spec.strategy.type") == "RollingUpdate"
        fleet.change("spec.template.metadata.labels.team", None)
        wait(lambda: not any("team" in labels(obj) for kind in ("Machine", "LabMachine", "LabConfig")
                             for obj in fleet.all(kind)), "upstream's label to go")
        fleet.roll("v2")
        machines = fleet.settle(4, "v2")
        assert (trace.fewest_serving(), len(trace.created())) == (3, 5)

        trace = Trace(fleet)
        lab.manager.stop_cleanly()
        assert uninstall(lab.plane).returncode == 0
        for old in upstream_crds():
            lab.api.patch("CustomResourceDefinition", None, old["metadata"]["name"],
                          nest("spec.versions", old["spec"]["versions"]))
        lab.run("upstream", UPSTREAM)
        fleet.keeps(machines, 8)
        fleet.scale(5)
        assert names(fleet.settle(5)) > names(machines)
        assert not trace.created("MachineSet") and len(trace.created()) == 1


def test_uninstall_leaves_the_machines_and_no_finalizer_of_its_own():
    def finalizers():
        return [dig(fleet.get(kind, name), "metadata.finalizers") for kind, name in [
            ("Secret", "lab-kubeconfig"), ("LabCluster", "lab"), ("LabControlPlane", "lab")]]

    with Lab() as lab:
        lab.run()
        fleet = Fleet(lab)
        machines = fleet.deploy(1)
        ours = "drover/in-use-protection"
        lab.manager.stop_cleanly()
        fleet.patch("LabCluster", "lab", nest("metadata.finalizers", ["example.com/a", ours]))
        assert finalizers() == [[ours], ["example.com/a", ours], [ours]]
        assert "from 3 objects" in uninstall(lab.plane).stdout
        assert finalizers() == [None, ["example.com/a"], None]
        assert not lab.api.get("MutatingWebhookConfiguration")["items"]
        assert "from 0 objects" in uninstall(lab.plane).stdout
        fleet.keeps(machines, 1)
