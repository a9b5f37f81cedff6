"""Azure pools under `apply` and under the manager, with a real API server, against `drover simulator`."""
import json
import subprocess
import urllib.request

import yaml

from lab import Lab
from lab.api import CORE, INFRA, dig, succeeds, wait
from lab.managers import ROOT, add_crds, drover_binary
from lab.plane import free_port


def open_crd(kind):
    """Stands in for a kind of the provider that builds Azure clusters."""
    plural = kind.lower() + "s"
    return {"metadata": {"name": f"{plural}.{INFRA}", "labels": {f"{CORE}/v1beta1": "v1beta1"}}, "spec": {
        "group": INFRA, "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
        "versions": [{"name": "v1beta1", "served": True, "storage": True, "schema": {
            "openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}}]}}


def example(name):
    """With the defaults of its placeholders."""
    text = (ROOT / "examples" / name).read_text()
    while "${" in text:
        before, rest = text.split("${", 1)
        text = before + rest.split(":=", 1)[1].replace("}", "", 1)
    return text


def start_simulator(lab):
    url = f"http://127.0.0.1:{free_port()}"
    simulator = lab.plane.spawn("simulator", [drover_binary(), "simulator", "--listen", url.removeprefix("http://"),
                                              "--kubeconfig", lab.plane.kubeconfig_file("lab")])
    quick = urllib.request.Request(f"{url}/simulator/azure/faults", b'{"operationSeconds": 1}', method="PUT")
    wait(succeeds(lambda: urllib.request.build_opener(urllib.request.ProxyHandler({})).open(quick)), "the simulator")
    simulator.check_alive()
    return {"AZURE_RESOURCE_MANAGER_ENDPOINT": url, "AZURE_AUTHORITY_HOST": url, "AZURE_TENANT_ID": "t",
            "AZURE_CLIENT_ID": "c", "AZURE_CLIENT_SECRET": "s"}


def test_scale_set_and_aks_pool():
    with Lab() as lab:
        def kubectl(*arguments, stdin=None):
            done = lab.plane.kubectl(*arguments, stdin=stdin)
            assert done.returncode == 0, done.stderr
            return done.stdout

        def items(kind):
            return json.loads(kubectl("get", kind, "-o", "json"))["items"]

        def ready():
            return {dig(pool, "metadata.name"): dig(pool, "status.readyReplicas") for pool in items("machinepools")}

        add_crds(lab.api, [open_crd(kind) for kind in ("AzureCluster", "AzureManagedControlPlane")])
        lab.run(env=start_simulator(lab))
        for cluster in ("depot", "studio"):
            lab.api.create("Secret", "default", {
                "metadata": {"name": f"{cluster}-kubeconfig", "labels": {f"{CORE}/cluster-name": cluster}},
                "stringData": {"value": lab.plane.kubeconfig("manager-workload")}})
        kubectl("apply", "-f", "-", stdin=example("azure-scale-set.yaml") + "---\n" + example("aks-pool.yaml"))
        wait(lambda: ready() == {"batch": 3, "render": 2}, "both pools", period=1)
        assert "worker-node-azure.json" in lab.api.get("Secret", "default", "batch-azure-json")["data"]

        instance = items(f"azuremachinepoolmachines.v1alpha4.{INFRA}")[0]
        assert dig(instance, "status.latestModelApplied") and dig(instance, "status.nodeRef.name") == "batch000000"
        old = {"apiVersion": f"{INFRA}/v1alpha3", "kind": "AzureManagedMachinePool", "metadata": {"name": "render"},
               "spec": {"mode": "User", "sku": "Standard_D8ds_v5"}}
        refused = lab.plane.kubectl("apply", "--server-side", "--force-conflicts", "-f", "-", stdin=yaml.dump(old))
        assert "spec.sku" in refused.stderr

        kubectl("delete", "ampm", "batch-0", "--timeout=90s")
        wait(lambda: {dig(obj, "metadata.name") for obj in items("ampm")} == {"batch-1", "batch-2", "batch-3"},
             "the replacement", period=1)
        kubectl("delete", "clusters", "--all", "--timeout=110s")
        assert not items("amp,ampm,ammp,machines,machinepools")
        lab.manager.stop_cleanly()


def test_apply_with_the_az_login_and_then_a_lost_state_file(tmp_path):
    az = tmp_path / "az"
    az.write_text('#!/bin/sh\necho "$@" >asked\necho \'{"accessToken": "t", "expires_on": 4000000000}\'\n')
    az.chmod(0o755)
    with Lab() as lab:
        endpoint = start_simulator(lab)["AZURE_RESOURCE_MANAGER_ENDPOINT"]

        def apply(state):
            return subprocess.run(
                [drover_binary(), "apply", "-f", ROOT / "examples" / "azure-scale-set.yaml", "--yes", "--state", state,
                 "--workload-kubeconfig", lab.plane.kubeconfig_file("lab"), "--timeout", "90s"],
                cwd=tmp_path, env={"PATH": str(tmp_path), "AZURE_RESOURCE_MANAGER_ENDPOINT": endpoint},
                capture_output=True, text=True)

        first = apply("first.db")
        assert first.returncode == 0, first.stderr
        assert (tmp_path / "asked").read_text().split() == [
            "account", "get-access-token", "--output", "json", "--resource", "https://management.azure.com/"]
        second = apply("second.db")
        assert second.returncode == 1 and "drover/adopt" in second.stderr, second.stderr
        assert len(lab.api.get("Node")["items"]) == 3
