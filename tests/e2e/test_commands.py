"""plan, apply, get, status, rollout and delete against real servers."""
import json
import os
import subprocess

import pytest
import yaml

from lab import Lab
from lab.api import CORE, dig, nest
from lab.fleet import Fleet, names, rolling
from lab.managers import drover_binary
from lab.marks import MARK, assert_no_secret
from lab.simulator import simulator, with_secret
from lab.trace import Trace

UPSTREAM = os.environ.get("UPSTREAM_BIN")


def drover(fleet, *arguments, stdin="", status=0):
    """Signs in as a user whose requests the audit log records."""
    kubeconfig = fleet.lab.plane.kubeconfig_file("manager-workload")
    result = subprocess.run([drover_binary(), *arguments, "--kubeconfig", kubeconfig, "-n", fleet.ns], input=stdin,
                            capture_output=True, text=True, timeout=300)
    assert result.returncode == status, result.stdout + result.stderr
    fleet.catch_up()
    return result.stdout


def manifest(fleet, replicas, image, *extras):
    spec = fleet.deployment_spec(replicas, nest("template.spec.infrastructureRef.name", image), *extras)
    return yaml.safe_dump({"apiVersion": f"{CORE}/v1beta2", "kind": "MachineDeployment", "spec": spec,
                           "metadata": {"name": "web", "annotations": {"drover/revision-history-limit": "2"}}})


def test_the_everyday_commands(fleet):
    assert "created" in drover(fleet, "apply", "-f", "-", stdin=manifest(fleet, 2, "v1"))
    assert fleet.is_settled(2, "v1")
    assert "unchanged" in drover(fleet, "apply", "-f", "-", "--yes", stdin=manifest(fleet, 2, "v1"))
    assert names(json.loads(drover(fleet, "get", "machines", "-o", "json"))["items"]) == names(fleet.machines())
    assert "2/2 ready" in drover(fleet, "status")

    assert "2 machines to replace" in drover(fleet, "apply", "-f", "-", stdin=manifest(fleet, 2, "v2"), status=1)
    assert dig(fleet.get("MachineDeployment", "web"), "metadata.generation") == 1
    drover(fleet, "apply", "-f", "-", "--yes", stdin=manifest(fleet, 2, "v2"))
    assert fleet.is_settled(2, "v2")
    assert "v1 → v2" in drover(fleet, "rollout", "history", "md/web")
    drover(fleet, "rollout", "undo", "md/web", "--yes")
    assert fleet.is_settled(2, "v1")

    undone = names(fleet.machines())
    drover(fleet, "rollout", "pause", "md/web")
    assert dig(fleet.get("MachineDeployment", "web"), "spec.paused")
    drover(fleet, "rollout", "resume", "md/web")
    drover(fleet, "rollout", "restart", "md/web", "--yes")
    drover(fleet, "rollout", "status", "md/web")
    assert not names(fleet.machines()) & undone
    drover(fleet, "delete", "-f", "-", "--yes", stdin=manifest(fleet, 2, "v1"))
    assert not fleet.api.get("Machine", fleet.ns)["items"]


def test_plan_only_reads_and_leaves_secrets_alone(fleet):
    def requests():
        entries = map(json.loads, fleet.lab.plane.audit_log.read_text().split("\n")[:-1])
        return [entry for entry in entries if entry.get("userAgent", "").startswith("drover")]

    fleet.deploy(2, rolling(1, 0))
    fleet.lab.manager.stop_cleanly()
    try:
        before = len(requests())
        plan = json.loads(drover(fleet, "plan", "-f", "-", "-o", "json", stdin=manifest(fleet, 3, "v2")))
        made = [entry for entry in requests()[before:] if entry["verb"] != "watch"]
    finally:
        fleet.lab.manager.start()
    assert plan["summary"] == {"create": 1, "replace": 2, "delete": 0, "updateInPlace": 0}
    assert made and {entry["verb"] for entry in made} <= {"get", "list"}
    assert "secrets" not in {dig(entry, "objectRef.resource") for entry in made}


@pytest.mark.skipif(not UPSTREAM, reason="needs upstream's manager in $UPSTREAM_BIN")
def test_plan_foretells_upstream_and_writes_nothing():
    with Lab() as lab:
        lab.run("upstream", UPSTREAM, "--feature-gates=ReconcilerRateLimiting=false")
        fleet = Fleet(lab)
        before = names(fleet.deploy(4, rolling(2, 1)))
        plan = json.loads(drover(fleet, "plan", "-f", "-", "-o", "json", stdin=manifest(fleet, 5, "v2", rolling(2, 1))))
        requests = [entry for entry in map(json.loads, lab.plane.audit_log.read_text().split("\n")[:-1])
                    if entry.get("userAgent", "").startswith("drover")]
        assert requests and {entry["verb"] for entry in requests} <= {"get", "list", "watch"}
        assert {dig(entry, "objectRef.name") for entry in requests
                if dig(entry, "objectRef.resource") == "secrets"} == {"lab-kubeconfig"}
        assert plan["workloads"]["checked"] and plan["workloads"]["nodes"] == 4

        trace = Trace(fleet)
        drover(fleet, "apply", "-f", "-", "--yes", stdin=manifest(fleet, 5, "v2", rolling(2, 1)))
        assert not names(fleet.settle(5, "v2")) & before and len(trace.created()) == 5
        (group,) = plan["groups"]
        assert plan["summary"] == {"create": 1, "replace": 4, "delete": 0, "updateInPlace": 0}
        assert group["causes"] == ["spec.template.spec.infrastructureRef.name"]
        assert (trace.most_machines(), trace.fewest_serving()) == (group["peakMachines"], group["minAvailable"])


def test_a_server_whose_certificate_is_not_trusted_is_refused(lab, tmp_path):
    config = yaml.safe_load(lab.plane.kubeconfig("lab"))
    del config["clusters"][0]["cluster"]["certificate-authority-data"]
    (tmp_path / "config").write_text(yaml.safe_dump(config))
    result = subprocess.run([drover_binary(), "get", "md", "--kubeconfig", tmp_path / "config"],
                            capture_output=True, text=True, timeout=300)
    assert result.returncode == 1 and "certificate" in result.stderr


def test_the_real_cloud_path_against_the_simulator(lab, tmp_path):
    kubeconfig = str(lab.plane.kubeconfig_file("lab"))

    def run(command, *flags, status=0, **variables):
        result = subprocess.run([drover_binary(), command, "-f", with_secret("aws-deployment"), *flags,
                                 "--workload-kubeconfig", kubeconfig], cwd=tmp_path,
                                env={"HOME": str(tmp_path), "JOIN_TOKEN": MARK, **cloud, **variables},
                                capture_output=True, text=True, timeout=300)
        assert result.returncode == status, result.stdout + result.stderr
        return result.stdout

    def instances():
        return {node["spec"]["providerID"] for node in lab.api.get("Node")["items"]
                if dig(node, "spec.providerID", "").startswith("aws:")}

    with simulator(lab) as cloud:
        assert json.loads(run("plan", "-o", "json"))["firstCloudCalls"]
        assert "machines ready" in run("apply")
        first = instances()
        state = (tmp_path / ".drover" / "state.db").read_bytes()
        assert_no_secret(lab, state.decode("latin-1"))
        plan = json.loads(run("plan", "-o", "json", KUBERNETES_VERSION="v1.34.1"))
        assert plan["summary"]["replace"] == len(first) > 0 and plan["firstCloudCalls"] and not plan["notes"]
        assert (tmp_path / ".drover" / "state.db").read_bytes() == state
        assert json.loads(run("plan", "-o", "json"))["firstCloudCalls"] == [] and instances() == first
        unreachable = {"AWS_ENDPOINT_URL": "http://127.0.0.1:9"}
        run("plan", "--fail-on", "change", status=1, **unreachable)
        assert "no changes" in run("plan", "--no-refresh", **unreachable)
        run("delete", "--yes")
        assert not instances()
