"""Replicas, certificates and servers that come and go."""
import signal
import time

import pytest

from lab import Lab
from lab.api import dig, nest, wait
from lab.fleet import Fleet, name_of, rolling
from lab.managers import Drover
from lab.meter import Meter
from lab.plane import SERVICE_ACCOUNT
from lab.proxy import Proxy
from lab.trace import Trace


def begin_rollout(fleet):
    fleet.deploy(4, rolling(1, 0))
    trace = Trace(fleet)
    fleet.fault("v2", "hold")
    fleet.roll("v2")
    fleet.wait_for_count(1, "v2")
    return trace


def finish_rollout(fleet, trace):
    fleet.fault("v2", None)
    fleet.settle(4, "v2")
    assert (trace.most_machines(), trace.fewest_serving(), len(trace.created())) == (5, 4, 4)
    fleet.has_no_strays(4)


@pytest.fixture
def replicas(lab, fleet):
    """(leader, standby, proxy). The leader reaches the API server through the proxy, and webhooks
    go to the standby, as a Service would send them once the leader is gone."""
    leader = Drover(lab.plane, lab.manager.binary, name="leader")
    with Proxy(lab.plane) as proxy:
        leader.kubeconfig = lab.plane.kubeconfig_file(SERVICE_ACCOUNT, proxy.port)
        lab.manager.stop_cleanly()
        leader.start()
        wait(lambda: leader.metric("drover_leader"), "a leader")
        with lab.manager.restarted("--leader-elect") as standby:  # The flag of 0.1.0 is still taken.
            yield leader, standby, proxy
            leader.stop()


def test_leader_fails_over_mid_rollout(replicas, fleet):
    leader, standby, _ = replicas
    trace = begin_rollout(fleet)
    assert not standby.metric("drover_leader") and standby.metric("drover_admissions_total")
    leader.stop(signal.SIGKILL)
    finish_rollout(fleet, trace)
    assert standby.metric("drover_leader")


def test_leader_that_cannot_renew_stops_before_the_next_starts(replicas, fleet):
    leader, standby, proxy = replicas
    fleet.deploy(1)
    writes = []

    def refuse_the_lease(request):
        if "/leases" in request.path:
            return 503
        if request.command != "GET":
            writes.append(request.path)

    def has_stood_down():
        has_taken_over, still_leads = standby.metric("drover_leader"), leader.metric("drover_leader")
        assert not (has_taken_over and still_leads)
        return not still_leads

    proxy.refuse = refuse_the_lease
    wait(has_stood_down, "the leader to stand down")
    writes.clear()
    fleet.scale(3)
    fleet.settle(3)
    assert not writes and leader.is_ready()

    proxy.refuse = lambda request: None
    standby.stop_cleanly()
    assert "now the leader" in standby.log()
    wait(lambda: leader.metric("drover_leader"), "the lease to be handed over")
    leader.stop_cleanly()
    assert not dig(fleet.api.get("Lease", "drover-system", "drover"), "spec.holderIdentity")


def test_managers_act_side_by_side_only_if_their_scopes_are_apart(lab, fleet):
    def start(name, flags):
        others.append(Drover(lab.plane, lab.manager.binary, flags, name))
        others[-1].start()
        wait(lambda: "now the leader" in others[-1].log() or "standing by" in others[-1].log(), name)
        return others[-1]

    def leaders():
        return [manager.name for manager in (lab.manager, *others) if manager.metric("drover_leader")]

    others = []
    with lab.manager.restarted("--controllers=core", f"--namespace={fleet.ns}"):
        wait(leaders, "a leader")
        start("elsewhere", "--controllers=core --namespace=default")
        start("aws", "--controllers=aws")
        start("sets", "--controllers=machineset")
        everything = start("everything", "")
        fleet.deploy(2)
        lab.api.delete("Lease", "drover-system", "drover")
        fleet.stays(lambda: leaders() == ["manager", "elsewhere", "aws"], "three leaders", 6)
        others.remove(everything)
        for manager in others:
            manager.stop_cleanly()
        others = [everything]
        fleet.stays(lambda: leaders() == ["manager"], "one leader", 3)
        lab.manager.stop(signal.SIGKILL)
        wait(lambda: everything.metric("drover_leader"), "the share to expire")
        everything.stop_cleanly()


def test_a_manager_that_crashed_takes_up_its_own_lease(lab):
    wait(lambda: lab.manager.metric("drover_leader"), "a leader")
    before = lab.api.get("Lease", "drover-system", "drover")["spec"]
    lab.manager.stop(signal.SIGKILL)
    lab.manager.start()
    wait(lambda: lab.manager.metric("drover_leader"), "the leader to be back")
    assert lab.api.get("Lease", "drover-system", "drover")["spec"]["acquireTime"] == before["acquireTime"]


def test_certificates_rotate_without_a_failed_call():
    """In a lab of its own: each new certificate rewrites the CRDs, which breaks every watch a while later."""
    def call_both_webhooks():
        lab.api.patch("MachineDeployment", fleet.ns, "web", nest("metadata.annotations.count", str(len(seen))))
        fleet.get("MachineDeployment", "web", version="v1beta1")
        seen.append(lab.api.get("Secret", "drover-system", "drover-webhook")["data"]["tls.crt"])
        return len(set(seen))

    with Lab() as lab:
        lab.run()
        fleet, seen = Fleet(lab), []
        fleet.deploy(0)
        with lab.manager.restarted("--rotate-certificate=8s") as manager:
            wait(lambda: call_both_webhooks() >= 4, "three rotations", period=0.3)
            manager.stop_cleanly()
        call_both_webhooks()  # On new connections, which shows that the newest certificate is trusted.


def test_idle_manager_writes_nothing(fleet):
    # Earlier scenarios have left deadlines and back-offs running in their namespaces.
    with fleet.lab.manager.restarted(f"--namespace={fleet.ns}") as manager:
        fleet.deploy(2)
        for kind in "MachineSet", "MachineDeployment":
            fleet.wait_for_condition(kind, name_of(*fleet.all(kind)), "Settled", "True")
        time.sleep(6)  # The state's serial goes up 5 s after the last work.
        Meter(fleet.lab).wait_for_quiet()
        written = manager.metric("drover_writes_total")
        fleet.stays(lambda: manager.metric("drover_writes_total") == written, "silence", 3)


def test_rollout_survives_a_restart_of_the_servers():
    with Lab() as lab:
        lab.run()
        fleet = Fleet(lab)
        trace = begin_rollout(fleet)
        lab.restart_servers(pause=3)
        finish_rollout(fleet, trace)
        lab.manager.stop_cleanly()
