"""The rollout safeguards, on a real server and the real clock."""
import base64
import collections
import json
import subprocess
import time
import urllib.request

from lab.api import CORE, dig, nest, wait
from lab.fleet import CLUSTER, condition, name_of, names, rolling, seconds_between
from lab.managers import drover_binary
from lab.provider import now
from lab.trace import Trace


def set_policy(fleet, name, value):
    fleet.annotate("MachineDeployment", "web", f"drover/{name}", value)


def rollout(fleet, *arguments):
    return subprocess.run([drover_binary(), "rollout", *arguments, "md/web", "-n", fleet.ns,
                           "--kubeconfig", fleet.lab.plane.kubeconfig_file("lab")],
                          capture_output=True, text=True, timeout=300)


def test_deadline_fails_status_and_undo_recovers(fleet):
    old = fleet.deploy(2)
    set_policy(fleet, "progress-deadline-seconds", "2")
    fleet.fault("v2", "notready")
    fleet.roll("v2")
    [stuck] = fleet.wait_for_count(1, "v2")
    wait(lambda: dig(fleet.deployment(), "status.phase") == "Failed"
         and name_of(stuck) in condition(fleet.deployment(), "Settled", "message"), "the deadline")
    status = rollout(fleet, "status")
    assert status.returncode == 1 and name_of(stuck) in status.stderr
    assert "infrastructureRef" in rollout(fleet, "history").stdout
    set_policy(fleet, "progress-deadline-seconds", None)
    wait(lambda: dig(fleet.deployment(), "status.phase") != "Failed", "the longer deadline")
    assert name_of(stuck) in rollout(fleet, "status", "--timeout=3s").stderr.split("timed out")[1]
    undo = rollout(fleet, "undo", "--yes")
    assert undo.returncode == 0, undo.stderr
    assert names(fleet.settle(2, "v1")) == names(old)


def test_canary_goes_first_and_a_bad_one_is_rolled_back(fleet):
    fleet.deploy(3, rolling(3, 1))
    set_policy(fleet, "canary", "4s")
    trace = Trace(fleet)
    fleet.roll("v2")
    good = fleet.settle(3, "v2")
    canary, *rest = sorted(good, key=lambda m: trace.first("Machine", name_of(m), lambda change: True).version)
    for machine in rest:
        assert seconds_between(condition(canary, "Ready", "lastTransitionTime"),
                               machine["metadata"]["creationTimestamp"]) >= 4

    set_policy(fleet, "auto-rollback", "true")
    set_policy(fleet, "progress-deadline-seconds", "3")
    trace = Trace(fleet)
    fleet.fault("v3", "notready")
    fleet.roll("v3")
    fleet.wait_for_condition("MachineDeployment", "web", "RolledBack", "True")
    fleet.wait_for_count(3)
    fleet.roll("v3")
    fleet.keeps(good, 2)
    assert (trace.fewest_serving(), len(trace.created())) == (3, 1)


def backdate(fleet, machine, seconds):
    """The API server lets nobody change a creation time, so this goes to its etcd."""
    def etcd(verb, **fields):
        body = json.dumps({key: base64.b64encode(value).decode() for key, value in fields.items()})
        with urllib.request.urlopen(f"{fleet.lab.plane.etcd_url}/v3/kv/{verb}", body.encode()) as reply:
            return json.load(reply)

    key = f"/registry/{CORE}/machines/{fleet.ns}/{name_of(machine)}".encode()
    stored = json.loads(base64.b64decode(etcd("range", key=key)["kvs"][0]["value"]))
    stored["metadata"]["creationTimestamp"] = now(-seconds)
    etcd("put", key=key, value=json.dumps(stored).encode())


def test_expired_machine_is_replaced_once_the_window_opens(fleet):
    old, young = fleet.deploy(2)
    hour = time.gmtime().tm_hour
    set_policy(fleet, "maintenance-window", f"{(hour + 3) % 24}:00-{(hour + 4) % 24}:00")
    set_policy(fleet, "max-machine-age", "24h")
    fleet.lab.manager.stop_cleanly()
    backdate(fleet, old, 25 * 3600)
    fleet.lab.manager.start()
    trace = Trace(fleet)
    fleet.wait_for_condition("MachineDeployment", "web", "Settled", "OutsideMaintenanceWindow", "reason")
    fleet.keeps([old, young], 2)
    set_policy(fleet, "maintenance-window", "00:00-24:00 Asia/Tokyo")
    assert name_of(young) in names(fleet.settle(2, without=[old]))
    assert (trace.most_machines(), trace.fewest_serving(), len(trace.created())) == (3, 2, 1)


def test_spread_is_kept_on_scale_down(fleet):
    fleet.patch("LabCluster", CLUSTER, nest("status.failureDomains", [{"name": "a"}, {"name": "b"}]), "status")
    wait(lambda: dig(fleet.get("Cluster", CLUSTER), "status.failureDomains"), "the failure domains")
    fleet.deploy(0)
    set_policy(fleet, "spread", "true")
    for replicas in 4, 2:
        fleet.scale(replicas)
        domains = collections.Counter(dig(m, "spec.failureDomain") for m in fleet.settle(replicas))
        assert domains == {"a": replicas // 2, "b": replicas // 2}


def test_machine_that_never_joins_is_not_replaced_at_once(fleet):
    fleet.fault("v1", "notready")
    fleet.add_health_check()
    trace = Trace(fleet)
    fleet.create("MachineDeployment", "web", fleet.deployment_spec(1))
    fleet.wait_for_condition("MachineDeployment", "web", "Settled", "JoinBackOff", "reason")
    fleet.wait_for_count(0)
    fleet.keeps([], 2)
    assert len(trace.created()) == 1
    fleet.roll("v2")
    fleet.settle(1, "v2")
