"""Azure workers under `apply` and under the manager, with a real API server, against `drover simulator`."""
import json
import re
import signal
import subprocess
import urllib.request

import yaml

from lab import Lab
from lab.api import INFRA, dig, wait
from lab.managers import drover_binary
from lab.marks import MARK, assert_no_secret
from lab.simulator import EXAMPLES, add_azure_cluster_crds, kubeconfig_secrets, simulator, with_secret


def with_defaults(file):
    """But for the join token, which is marked."""
    return re.sub(r"\$\{(\w+):=([^}]*)\}", lambda m: MARK if m[1] == "JOIN_TOKEN" else m[2], file.read_text())


def test_scale_set_and_aks_pool():
    with Lab() as lab, simulator(lab) as cloud:
        def kubectl(*arguments, stdin=None):
            done = lab.plane.kubectl(*arguments, stdin=stdin)
            assert done.returncode == 0, done.stderr
            return done.stdout

        def items(kind):
            return json.loads(kubectl("get", kind, "-o", "json"))["items"]

        def ready():
            return {dig(pool, "metadata.name"): dig(pool, "status.readyReplicas") for pool in items("machinepools")}

        add_azure_cluster_crds(lab)
        lab.run(env=cloud, flags="--log-level=debug")
        files = [with_secret("azure-scale-set"), EXAMPLES / "aks-pool.yaml"]
        kubectl("apply", "-f", "-", stdin="---\n".join([kubeconfig_secrets(lab, *files), *map(with_defaults, files)]))
        wait(lambda: ready() == {"batch": 3, "render": 2}, "both pools", 240, period=1)
        assert "worker-node-azure.json" in lab.api.get("Secret", "default", "batch-azure-json")["data"]

        def first_instance():
            return items(f"azuremachinepoolmachines.v1alpha4.{INFRA}")[0]

        wait(lambda: dig(first_instance(), "status.nodeRef.name") == "batch000000", "the instance's Node", period=1)
        assert dig(first_instance(), "status.latestModelApplied")
        old = {"apiVersion": f"{INFRA}/v1alpha3", "kind": "AzureManagedMachinePool", "metadata": {"name": "render"},
               "spec": {"mode": "User", "sku": "Standard_D8ds_v5"}}
        refused = lab.plane.kubectl("apply", "--server-side", "--force-conflicts", "-f", "-", stdin=yaml.dump(old))
        assert "spec.sku" in refused.stderr

        kubectl("patch", "ammp", "render", "--type=merge", "-p", '{"spec": {"mode": "System"}}')
        for words in ["delete"], ["patch", "--type=merge", "-p", '{"spec": {"mode": "User"}}']:
            assert "last System pool" in lab.plane.kubectl(*words, "ammp/render").stderr

        kubectl("delete", "ampm", "batch-0", "--timeout=240s")
        wait(lambda: {dig(obj, "metadata.name") for obj in items("ampm")} == {"batch-1", "batch-2", "batch-3"},
             "the replacement", 240, period=1)
        shown = [kubectl("get", "amp,ampm,ammp,cluster-api,events", "-o", "json"), lab.manager.fetch("/metrics")[1]]
        kubectl("delete", "clusters", "--all", "--timeout=240s")
        assert not items("amp,ampm,ammp,machines,machinepools")
        lab.manager.stop_cleanly()
        assert_no_secret(lab, *shown, lab.manager.log())


def test_deployment():
    with Lab() as lab, simulator(lab) as cloud:
        def kubectl(*arguments, stdin=None):
            done = lab.plane.kubectl(*arguments, stdin=stdin)
            assert done.returncode == 0, done.stderr
            return done.stdout

        add_azure_cluster_crds(lab)
        lab.run(env=cloud, flags="--log-level=debug")
        file = with_secret("azure-deployment")
        kubectl("apply", "-f", "-", stdin="---\n".join([kubeconfig_secrets(lab, file), with_defaults(file)]))
        kubectl("wait", "md/cranes", "--for=jsonpath={.status.readyReplicas}=3", "--timeout=240s")
        assert "worker-node-azure.json" in lab.api.get("Secret", "default", "cranes-1-azure-json")["data"]
        assert kubectl("get", "azuremachinetemplate/cranes-1", "-o=jsonpath={.status.capacity.cpu}") == "4"
        shown = kubectl("get", "azuremachines,azuremachinetemplates,events", "-o", "json")
        kubectl("delete", "clusters", "--all", "--timeout=240s")
        assert not kubectl("get", "azuremachines,machines", "-o", "name")
        lab.manager.stop_cleanly()
        assert_no_secret(lab, shown, lab.manager.log())


def test_apply_with_the_az_login_and_then_a_lost_state_file(tmp_path):
    az = tmp_path / "az"
    az.write_text('#!/bin/sh\necho "$@" >asked\necho \'{"accessToken": "t", "expires_on": 4000000000}\'\n')
    az.chmod(0o755)
    with Lab() as lab, simulator(lab) as cloud:
        addresses = {name: value for name, value in cloud.items() if value.startswith("http:")}

        def apply(state):
            return subprocess.run(
                [drover_binary(), "apply", "-f", EXAMPLES / "azure-scale-set.yaml", "--yes", "--state", state,
                 "--workload-kubeconfig", lab.plane.kubeconfig_file("lab"), "--timeout", "300s"],
                cwd=tmp_path, env={"PATH": str(tmp_path), **addresses},
                capture_output=True, text=True)

        first = apply("first.db")
        assert first.returncode == 0, first.stderr
        assert (tmp_path / "asked").read_text().split() == [
            "account", "get-access-token", "--output", "json", "--resource", "https://management.azure.com/",
            "--subscription", "00000000-0000-0000-0000-000000000000"]
        second = apply("second.db")
        assert second.returncode == 1 and "drover/adopt" in second.stderr, second.stderr
        assert len(lab.api.get("Node")["items"]) == 3


def test_a_timeout_still_tells_what_azure_refused(tmp_path):
    with Lab() as lab, simulator(lab) as cloud, open(tmp_path / "log", "w") as log:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(urllib.request.Request(
            cloud["AZURE_RESOURCE_MANAGER_ENDPOINT"] + "/simulator/azure/faults", b'{"conflicts": 99}', method="PUT"))
        with subprocess.Popen([drover_binary(), "apply", "-f", EXAMPLES / "azure-scale-set.yaml", "--yes",
                               "--workload-kubeconfig", lab.plane.kubeconfig_file("lab"), "--timeout", "300s"],
                              cwd=tmp_path, env=cloud, stdout=log, stderr=log) as apply:
            try:
                wait(lambda: "HTTP 409" in (tmp_path / "log").read_text(), "the refusal", 120)
            finally:
                apply.send_signal(signal.SIGALRM)
        assert re.search("drover: timed out.*HTTP 409", (tmp_path / "log").read_text(), re.S)
