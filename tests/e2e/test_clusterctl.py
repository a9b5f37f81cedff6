"""Upstream's clusterctl against drover. It runs in a network that has only loopback, with its providers on disk."""
import contextlib
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from lab import Lab, clouds
from lab.api import BOOTSTRAP, CORE, PROVIDER_KINDS, dig, nest, succeeds, wait
from lab.fleet import CLUSTER, Fleet, condition, name_of, names
from lab.installation import (CLUSTERCTL, OWN_ENTRY, add_upstream_entry, core_providers, drover, install, inventory,
                              kubectl, output_of, refusals, uninstall)
from lab.managers import add_crds
from lab.real_providers import Component, needs_upstream, own_network, program
from lab.simulator import AWS_EXAMPLES, EXAMPLES, open_crd, simulator

pytestmark = [needs_upstream, pytest.mark.skipif(not program("clusterctl").exists(), reason="needs clusterctl")]

RELEASE = "v1.13.0"
# The name, the type, the name of its folder in a repository, and the folder of its source.
PROVIDERS = [("cluster-api", "CoreProvider", "cluster-api", "."),
             ("kubeadm", "BootstrapProvider", "bootstrap-kubeadm", "bootstrap/kubeadm"),
             ("kubeadm", "ControlPlaneProvider", "control-plane-kubeadm", "controlplane/kubeadm"),
             ("docker", "InfrastructureProvider", "infrastructure-docker", "test/infrastructure/docker")]


@pytest.fixture(autouse=True)
def loopback_only():
    with own_network():
        yield


def clusterctl(lab, *arguments):
    home = lab.plane.folder
    variables = {"HOME": str(home), "XDG_CONFIG_HOME": str(home), "CLUSTERCTL_DISABLE_VERSIONCHECK": "true",
                 "GOPROXY": "off", "NO_COLOR": "1"}
    variables["KUBECONFIG"] = str(lab.plane.kubeconfig_file("lab"))
    return subprocess.run([program("clusterctl"), *arguments], env=variables, capture_output=True, text=True,
                          timeout=600)


def move(source, target, namespace):
    output_of(clusterctl(source, "move", "-n", namespace, "--to-kubeconfig", target.plane.kubeconfig_file("lab")))
    assert not source.api.get("Cluster", namespace)["items"] and not source.api.get("Machine", namespace)["items"]


@contextlib.contextmanager
def second_lab(first):
    """Another management cluster. The first one stays the workload cluster."""
    with Lab() as second:
        second.workload, second.provider.workload_api = first.plane, first.api
        try:
            yield second
        finally:
            second.workload = second.plane


def label_as_init_does(lab, *kinds):
    for crd in lab.api.get("CustomResourceDefinition")["items"]:
        if dig(crd, "spec.names.kind") in kinds:
            lab.api.patch("CustomResourceDefinition", None, name_of(crd), nest("metadata.labels", {CLUSTERCTL: ""}))


def provider_ids(lab, namespace):
    return {name_of(machine): dig(machine, "spec.providerID") for machine in lab.api.get("Machine", namespace)["items"]}


class Site:
    """What a Component needs of its management cluster."""

    def __init__(self, lab):
        self.plane = lab.plane

    def kubectl(self, *arguments, stdin=None):
        return kubectl(self.plane, *arguments, stdin=stdin)

    def apply(self, objects, *flags):
        self.kubectl("apply", "--server-side", *flags, "-f", "-", stdin=yaml.safe_dump_all(objects))


def run_upstream(lab):
    """As `clusterctl init` would leave it. The aggregated role is filled in by a controller."""
    lab.plane.start_controllers(["clusterrole-aggregation"], "aggregation")
    lab.manager = Component(Site(lab), "capi-manager", ".")
    lab.manager.install()
    lab.manager.start()
    lab.manager.wait_for_admission()
    lab.start_cast()
    clusterctl(lab, "move", "--dry-run")  # It creates the inventory's CRD.
    add_upstream_entry(lab.plane, RELEASE)


def add_resource_set_and_claim(fleet):
    """Returns the paths of objects that must move with the Cluster."""
    def add(group, kind, name, spec, **metadata):
        path = f"/apis/{group}.{CORE}/v1beta2/namespaces/{fleet.ns}/{kind.lower()}s"
        fleet.api.call("POST", path, {"apiVersion": f"{group}.{CORE}/v1beta2", "kind": kind, "spec": spec,
                                      "metadata": {"name": name, **metadata}})
        return f"{path}/{name}"

    cluster = fleet.patch("Cluster", CLUSTER, nest("metadata.labels.cni", "lab"))
    settings = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "cni", "namespace": "kube-system"}}
    fleet.api.create("ConfigMap", fleet.ns, {"metadata": {"name": "cni"}, "data": {"cni": json.dumps(settings)}})
    resource_set = add("addons", "ClusterResourceSet", "cni", {
        "clusterSelector": {"matchLabels": {"cni": "lab"}}, "resources": [{"kind": "ConfigMap", "name": "cni"}]})
    owner = {"apiVersion": cluster["apiVersion"], "kind": "Cluster", "name": CLUSTER,
             "uid": dig(cluster, "metadata.uid")}
    claim = add("ipam", "IPAddressClaim", "endpoint", {
        "poolRef": {"apiGroup": f"ipam.{CORE}", "kind": "InClusterIPPool", "name": "pool"}}, ownerReferences=[owner])
    wait(lambda: condition(fleet.api.call("GET", resource_set), "ResourcesApplied") == "True"
         and succeeds(lambda: fleet.api.delete("ConfigMap", "kube-system", "cni"))(), "the add-on")
    return [resource_set, claim, f"/api/v1/namespaces/{fleet.ns}/configmaps/cni"]


def makers_of_add_on(plane):
    """The program behind each creation of it."""
    events = map(json.loads, plane.audit_log.read_text().splitlines()[:-1])
    return [event["userAgent"].split("/")[0] for event in events
            if event["verb"] == "create" and dig(event, "objectRef.namespace") == "kube-system"
            and dig(event, "objectRef.resource") == "configmaps"]


def test_a_cluster_moves_to_upstream_and_back_and_is_described():
    def move_and_grow(source, target, replicas):
        before = provider_ids(source, fleet.ns)
        move(source, target, fleet.ns)
        fleet.lab, fleet.api = target, target.api
        for kind, flag in ("LabCluster", "provisioned"), ("LabControlPlane", "controlPlaneInitialized"):
            fleet.patch(kind, CLUSTER, {"status": target.provider.finished(flag)}, "status")  # Status is not moved.
        fleet.settle(replicas - 1)
        fleet.scale(replicas)
        fleet.settle(replicas)
        assert provider_ids(target, fleet.ns).items() > before.items() and len(fleet.all("MachineSet")) == 1
        resource_set, *_ = [target.api.call("GET", path) for path in extras]
        assert condition(resource_set, "ResourcesApplied") == "True"
        # Upstream ignores the pause, so it may apply the set again while clusterctl has taken the binding away.
        assert makers_of_add_on(ours.plane).count("drover") == 1

    with Lab() as ours, second_lab(ours) as theirs:
        ours.run()
        run_upstream(theirs)
        for lab in ours, theirs:
            label_as_init_does(lab, *PROVIDER_KINDS)
        fleet = Fleet(ours)
        machines = fleet.deploy(2)
        fleet.add_health_check()
        extras = add_resource_set_and_claim(fleet)

        described = output_of(clusterctl(ours, "describe", "cluster", CLUSTER, "-n", fleet.ns, "--grouping=false",
                                         "--show-conditions=all", "--show-machinesets", "--show-resourcesets"))
        rows = [line.split() for line in described.splitlines()]
        assert [row for row in rows if row and row[0].endswith("MachineDeployment/web") and "2/2" in row], described
        assert all(f"Machine/{name}" in described for name in names(machines)), described

        move_and_grow(ours, theirs, 3)
        move_and_grow(theirs, ours, 4)
        assert refusals(ours.plane) == set()
        ours.manager.stop_cleanly()


def restore_a_backup(source, target, folder):
    """Whether the backup is an old state depends on what the source does before it stops. If so, that is accepted."""
    def verdict(name):
        cluster = target.api.get("Cluster", "default", name)
        return condition(cluster, "FleetVerified") in ("True", "False") and cluster

    output_of(clusterctl(source, "move", "--to-directory", folder))
    saved = [yaml.safe_load(file.read_text()) for file in folder.iterdir()]
    assert names(obj for obj in saved if obj["kind"] == "Machine") == set(provider_ids(source, "default"))
    source.manager.stop_cleanly()

    output_of(clusterctl(target, "move", "--from-directory", folder,
                         "--to-kubeconfig", target.plane.kubeconfig_file("lab")))
    for name in names(obj for obj in saved if obj["kind"] == "Cluster"):
        cluster = wait(lambda: verdict(name), "the check of the state")
        if condition(cluster, "FleetVerified", "reason") == "StateOutdated":
            key, value = re.search(r'with (\S+): "(.+)"', condition(cluster, "FleetVerified", "message")).groups()
            target.api.patch("Cluster", "default", name, nest("metadata.annotations", {key: value}))


@pytest.mark.parametrize("way", ["directly", "through a directory"])
def test_cloud_fleets_move_between_two_drovers(way, tmp_path):
    examples = [*AWS_EXAMPLES, EXAMPLES / "aks-pool.yaml", EXAMPLES / "azure-deployment.yaml"]
    with Lab() as source, second_lab(source) as target, simulator(source) as cloud:
        for lab in source, target:
            add_crds(lab.api, [open_crd("AzureCluster"), open_crd("AzureManagedControlPlane")])
            label_as_init_does(lab, "AzureCluster", "AzureManagedControlPlane")
            lab.run(env=cloud)
            clouds.add_keys(lab, "drover-system", "keys")
        clouds.apply(source, "default", clouds.use_static_identity(clouds.objects_of(source, *examples), "keys"))
        clouds.settle(source, "default")
        machines, nodes = provider_ids(source, "default"), names(source.api.get("Node")["items"])

        if way == "directly":
            move(source, target, "default")
        else:
            restore_a_backup(source, target, tmp_path)
        clouds.settle(target, "default")
        assert provider_ids(target, "default") == machines and names(source.api.get("Node")["items"]) == nodes
        assert {condition(cluster, "FleetVerified") for cluster in target.api.get("Cluster")["items"]} == {"True"}

        # Only the owner of the instances may end them.
        clouds.scale(target, "default", 1)
        assert names(source.api.get("Node")["items"]) < nodes and len(target.machine_uids) == len(machines)
        clouds.delete_clusters(target, "default")
        assert not source.api.get("Node")["items"]
        target.manager.stop_cleanly()


def write_repository(lab):
    """Upstream's providers, built from their source, where clusterctl looks for its configuration."""
    source, folder = Path(os.environ["CAPI_SRC"]), lab.plane.folder / "cluster-api"
    providers = []
    for name, kind, label, path in PROVIDERS:
        release = folder / "repository" / label / RELEASE
        release.mkdir(parents=True)
        shutil.copy(source / "metadata.yaml", release)
        components = kubectl(lab.plane, "kustomize", source / path / "config/default")
        # The lab's API server admits no privileged container, and none is run.
        (release / "components.yaml").write_text(components.replace("privileged: true", "privileged: false"))
        providers.append({"name": name, "type": kind, "url": str(release / "components.yaml")})
    # clusterctl is content with a cert-manager whose kinds are served.
    crds = [{"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
             **open_crd(kind, "cert-manager.io")} for kind in ("Issuer", "Certificate")]
    cert_manager = folder / "repository/cert-manager/v1.0.0/cert-manager.yaml"
    cert_manager.parent.mkdir(parents=True)
    cert_manager.write_text(yaml.safe_dump_all(crds).replace("name: v1beta1", "name: v1"))
    (folder / "clusterctl.yaml").write_text(json.dumps({
        "providers": providers, "cert-manager": {"url": str(cert_manager), "version": "v1.0.0"}}))


def init(lab, *flags):
    """No controller runs here that would finish deleting the namespace in which it tries cert-manager."""
    output_of(clusterctl(lab, "init", *flags))
    trial = lab.api.get("Namespace", None, "cert-manager-test")
    lab.api.call("PUT", "/api/v1/namespaces/cert-manager-test/finalize", {**trial, "spec": {}})


def test_init_adds_providers_beside_drover_and_after_uninstall_replaces_it():
    def converter(name):
        crd = lab.api.get("CustomResourceDefinition", None, name)
        return dig(crd, "spec.conversion.webhook.clientConfig.service.namespace")

    with Lab() as lab:
        write_repository(lab)
        install(lab.plane, "--image=drover:1")
        init(lab, "--infrastructure=docker")
        assert names(inventory(lab.plane)) == {"cluster-api", "infrastructure-docker"}
        init(lab, "--bootstrap=kubeadm", "--control-plane=kubeadm")
        assert "already an instance" in clusterctl(lab, "init", "--core=cluster-api").stderr
        assert "Leaving KubeadmConfig" in drover(lab.plane, "install", "--image=drover:1").stderr
        assert core_providers(lab.plane) == [OWN_ENTRY]
        assert "capi-system" not in names(lab.api.get("Namespace")["items"])
        assert converter(f"machines.{CORE}") == "drover-system"
        assert converter(f"kubeadmconfigs.{BOOTSTRAP}") == "capi-kubeadm-bootstrap-system"

        output_of(uninstall(lab.plane))
        init(lab, "--core=cluster-api", "--bootstrap=-", "--control-plane=-")
        assert core_providers(lab.plane) == [("capi-system", RELEASE)]
        assert converter(f"machines.{CORE}") == "capi-system"

        # A take-over leaves upstream's entry, until clusterctl removes it with what is left of upstream.
        assert "capi-mutating-webhook-configuration" in install(lab.plane, "--image=drover:1", "--dry-run")
        for kind in "mutating", "validating":
            kubectl(lab.plane, "delete", f"{kind}webhookconfiguration", f"capi-{kind}-webhook-configuration")
        install(lab.plane, "--image=drover:1")
        assert core_providers(lab.plane) == [("capi-system", RELEASE)]
        assert converter(f"machines.{CORE}") == converter(f"ipaddressclaims.ipam.{CORE}") == "drover-system"
        output_of(clusterctl(lab, "delete", "--core=cluster-api"))
        install(lab.plane, "--image=drover:1")
        assert core_providers(lab.plane) == [OWN_ENTRY]
