"""What `install --image` writes, on an API server that limits critical Pods as GKE does. No Pod runs here."""
import json
import subprocess

import pytest

from lab.api import CORE, ApiError, dig, nest, wait
from lab.fleet import names
from lab.installation import (OWN_ENTRY, add_upstream_entry, core_providers, drover, install, kubectl,
                              limits_critical_pods, output_of, start_pod_controllers, uninstall)
from lab.managers import ROOT, add_crds, drover_binary
from lab.plane import Plane
from lab.provider import now
from lab.simulator import open_crd

IMAGE = "--image=registry.example/drover:1"
HOOKS = "MutatingWebhookConfiguration", "capi-mutating-webhook-configuration"


@pytest.fixture
def plane(tmp_path):
    made = Plane(tmp_path)
    try:
        made.start(limits_critical_pods(made))
        yield made
    finally:
        made.stop()


def add_running_upstream(plane):
    """A Cluster CRD, a webhook configuration and a Lease are what `install` knows it by."""
    crd = open_crd("Cluster", CORE)
    crd["spec"]["versions"][0]["name"] = "v1beta2"
    add_crds(plane.api, [crd])
    plane.api.create(HOOKS[0], None, nest("metadata.name", HOOKS[1]))
    plane.api.create("Lease", "default", {"metadata": {"name": "controller-leader-election-capi"}, "spec": {
        "holderIdentity": "upstream", "renewTime": now(600).replace("Z", ".000000Z")}})


def allow_only_images_from(plane, registry):
    policy = {"kind": "ValidatingAdmissionPolicy", "spec": {
        "matchConstraints": {"resourceRules": [
            {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}]},
        "validations": [{"expression": f"object.spec.containers.all(c, c.image.startsWith('{registry}/'))",
                         "message": "that registry is not allowed"}]}}
    binding = {"kind": "ValidatingAdmissionPolicyBinding",
               "spec": {"policyName": "images", "validationActions": ["Deny"]}}
    for obj in policy, binding:
        kubectl(plane, "create", "-f", "-", stdin=json.dumps({
            "apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": "images"}, **obj}))


def test_a_dry_run_makes_every_check_while_upstream_runs(plane):
    def stored():
        kinds = "crd,ns,sa,clusterroles,clusterrolebindings,roles,rolebindings,secrets,deploy,svc,quota,pods,pdb"
        listed = kubectl(plane, "get", "-A", f"{kinds},mutatingwebhookconfigurations", "-o", "json")
        return {dig(obj, "metadata.uid"): dig(obj, "metadata.resourceVersion") for obj in json.loads(listed)["items"]}

    def refusal(*flags, user="lab"):
        done = drover(plane, "install", "--dry-run", *flags, user=user)
        return done.returncode == 1 and done.stderr

    add_running_upstream(plane)
    allow_only_images_from(plane, "registry.example")
    kubectl(plane, "create", "clusterrole", "reader", "--verb=get,list", "--resource=*.*")
    kubectl(plane, "create", "clusterrolebinding", "reader", "--clusterrole=reader", "--user=planner")
    before = stored()

    printed = install(plane, IMAGE, "--dry-run")
    assert "can be installed" in printed and HOOKS[1] in printed and "still running" in printed
    assert "still running" in drover(plane, "install", IMAGE).stderr
    assert "Before" not in install(plane, IMAGE, "--dry-run", "--namespace=team-a")
    assert "another program's" in refusal("--no-manager")
    assert "that registry is not allowed" in wait(lambda: refusal("--image=elsewhere.example/drover:1"), "the policy")
    assert 'cannot patch resource "clusterroles"' in refusal(IMAGE, user="planner")
    assert stored() == before

    # All obstacles are named at once.
    plane.api.create("Cluster", "default", {"metadata": {"name": "classy"}, "spec": {"topology": {}}})
    crd = "CustomResourceDefinition", None, f"clusters.{CORE}"
    versions = plane.api.get(*crd)["spec"]["versions"]
    plane.api.patch(*crd, nest("spec.versions", [*versions, {**versions[0], "name": "v0", "storage": False}]))
    plane.api.patch(*crd, nest("status.storedVersions", ["v0", "v1beta2"]), "status")
    refused = refusal(IMAGE)
    assert "Cluster default/classy" in refused and "stored as v0" in refused and "still running" not in refused


def test_the_pods_are_admitted_and_printed_objects_apply_over_installed_ones(plane):
    start_pod_controllers(plane)
    assert "can be installed" in install(plane, "--no-manager", "--dry-run")
    for flags in [IMAGE], [IMAGE, "--namespace=team-a"], [IMAGE, "--controllers=aws"], [IMAGE]:
        install(plane, *flags)
        kubectl(plane, "apply", "--server-side", "-f", "-", stdin=install(plane, "--print", *flags))
        if flags == [IMAGE]:
            pod, _ = wait(lambda: len(pods := plane.api.get("Pod", "drover-system")["items"]) > 1 and pods[:2], "Pods")
    assert "Before" not in install(plane, IMAGE, "--dry-run")

    assert pod["spec"]["priorityClassName"] == "system-cluster-critical"
    with pytest.raises(ApiError, match="insufficient quota to match these scopes"):
        plane.api.create("Pod", "default", {"metadata": {"name": "unquoted"}, "spec": pod["spec"]}, dry_run=True)

    # The inventory has one core provider, or after `uninstall`, none of drover's.
    assert core_providers(plane) == [OWN_ENTRY]
    output_of(uninstall(plane))
    assert core_providers(plane) == []
    install(plane, IMAGE)
    add_upstream_entry(plane, "v1.13.2")
    for command in ["install", IMAGE], ["uninstall"]:
        output_of(drover(plane, *command))
        assert core_providers(plane) == [("capi-system", "v1.13.2")]


def test_the_kustomize_folder_applies_at_the_first_try(plane, tmp_path):
    base, overlay = tmp_path / "base", tmp_path / "overlay"
    subprocess.run([ROOT / "packaging/kustomize.sh", drover_binary(), base, "--controllers=core,aws,azure,kubeadm",
                    "--image=drover:1"], check=True)
    kubectl(plane, "apply", "-k", base)
    overlay.mkdir()
    (overlay / "kustomization.yaml").write_text(json.dumps({
        "resources": ["../base"], "images": [{"name": "drover", "newName": "registry.example/drover"}]}))
    kubectl(plane, "apply", "--server-side", "-k", overlay)
    deployment = plane.api.call("GET", "/apis/apps/v1/namespaces/drover-system/deployments/drover")
    assert dig(deployment, "spec.template.spec.containers")[0]["image"] == "registry.example/drover:1"
    assert {f"machines.{CORE}", f"awsmachines.infrastructure.{CORE}"} < names(
        plane.api.get("CustomResourceDefinition")["items"])
