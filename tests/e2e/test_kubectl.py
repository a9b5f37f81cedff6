"""What an operator types, and how the manager signs in and reports."""
import json
import os
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from lab.api import CORE, ApiError, dig, nest, wait
from lab.fleet import DEPLOYMENT_LABEL, name_of
from lab.managers import drover_binary
from lab.plane import SERVICE_ACCOUNT


def manifest(fleet, *extras):
    return yaml.safe_dump({"apiVersion": f"{CORE}/v1beta2", "kind": "MachineDeployment",
                           "metadata": {"name": "web"}, "spec": fleet.deployment_spec(1, *extras)})


def test_apply_get_scale_and_explain(fleet):
    def kubectl(*arguments, stdin=None):
        result = fleet.lab.plane.kubectl("-n", fleet.ns, *arguments, stdin=stdin)
        assert result.returncode == 0, result.stderr
        return result.stdout

    kubectl("apply", "-f", "-", stdin=manifest(fleet))
    fleet.settle(1)
    assert "unchanged" in kubectl("apply", "-f", "-", stdin=manifest(fleet))
    kubectl("scale", "md", "web", "--replicas=2")
    fleet.settle(2)
    row = dict(zip(*map(str.split, kubectl("get", "md").splitlines())))
    assert (row["NAME"], row["CLUSTER"], row["READY"]) == ("web", "lab", "2")
    wait(lambda: "maxSurge" in fleet.lab.plane.kubectl("explain", "md.spec.rollout.strategy.rollingUpdate").stdout,
         "the API server to publish the schema", period=1)


def test_kubectl_shows_why_an_object_is_refused(fleet):
    text = manifest(fleet, nest("template.spec.version", "latest"))
    result = fleet.lab.plane.kubectl("-n", fleet.ns, "apply", "-f", "-", stdin=text)
    assert result.returncode == 1 and "spec.template.spec.version: must be" in result.stderr


def test_generated_name_reaches_the_selector(fleet):
    made = fleet.api.create("MachineDeployment", fleet.ns,
                            {"metadata": {"generateName": "web-"}, "spec": fleet.deployment_spec(0)})
    assert dig(made, "spec.selector.matchLabels")[DEPLOYMENT_LABEL] == name_of(made)


def test_machines_that_users_write_are_admitted_too(fleet):
    with pytest.raises(ApiError, match="422.*spec.bootstrap"):
        fleet.create("Machine", "bare", {**fleet.machine_spec(), "bootstrap": {}})


def test_a_nul_in_an_annotation_stops_nothing(fleet):
    fleet.deploy(1)
    fleet.annotate("MachineDeployment", "web", "note", "a\0b")
    fleet.scale(2)
    fleet.settle(2)


def test_manager_is_granted_little(lab):
    def may(*question):
        return lab.plane.kubectl("auth", "can-i", f"--as={SERVICE_ACCOUNT}", *question).returncode == 0

    assert may("patch", "crd/machines.cluster.x-k8s.io")
    assert not may("patch", "crd/labmachines.infrastructure.cluster.x-k8s.io")
    assert not may("create", "pods") and not may("create", "clusters") and not may("deletecollection", "secrets")


def test_exec_plugin_is_run_again_when_its_token_is_refused(fleet, tmp_path):
    plane = fleet.lab.plane
    plugin = tmp_path / "plugin"
    plugin.write_text('#!/bin/sh\n[ -e "$1" ] && token=$TOKEN || token=stale\necho "$KUBERNETES_EXEC_INFO" >"$1"\n'
                      'echo "{\\"status\\": {\\"token\\": \\"$token\\"}}"\n')
    plugin.chmod(0o700)
    config = yaml.safe_load(plane.kubeconfig(SERVICE_ACCOUNT))
    config["users"][0]["user"] = {"exec": {
        "apiVersion": "client.authentication.k8s.io/v1", "command": "./plugin", "args": [str(tmp_path / "asked")],
        "env": [{"name": "TOKEN", "value": plane.tokens[SERVICE_ACCOUNT]}]}}
    (tmp_path / "config").write_text(yaml.safe_dump(config))
    with fleet.lab.manager.restarted(kubeconfig=tmp_path / "config"):
        fleet.deploy(1)
    assert json.loads((tmp_path / "asked").read_text())["kind"] == "ExecCredential"


def test_metrics_and_json_logs(fleet):
    with fleet.lab.manager.restarted("--log-format=json") as manager:
        start = len(manager.log())
        fleet.fault("v1", "hold")
        fleet.create("MachineDeployment", "web", fleet.deployment_spec(1))
        wait(lambda: 'drover_unsettled_objects{kind="Machine",state="waiting"' in manager.fetch("/metrics")[1],
             "the Machine to be counted")
        for line in manager.fetch("/metrics")[1].splitlines():
            assert re.fullmatch(r'# (HELP|TYPE) \w+ .+|\w+(\{(\w+="[^"]*",?)+\})? [\d.e+]+', line)
        fleet.fault("v1", None)
        [machine] = fleet.settle(1)
        log = manager.log()[start:]
    entries = [json.loads(line) for line in log.splitlines()]
    assert any(entry.get("object") == f"Machine {fleet.ns}/{name_of(machine)}" and "spec.providerID" in entry["message"]
               for entry in entries)
    assert not any(token in log for token in fleet.lab.plane.tokens.values())


def test_store_contract(lab):
    program = Path(drover_binary()).parent / "tests" / "store_contract_test"
    if not program.exists():
        pytest.skip(f"{program} has not been built")
    with lab.manager.restarted("--namespace=kube-public"):  # Webhooks, but nobody to act on the suite's objects.
        result = subprocess.run([program], capture_output=True, text=True, timeout=300, env={
            **os.environ, "DROVER_TEST_KUBECONFIG": str(lab.plane.kubeconfig_file("lab"))})
    assert result.returncode == 0, result.stdout + result.stderr
