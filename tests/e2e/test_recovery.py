"""Sick machines, a killed manager, lost servers and a restored backup."""
import signal

from lab.api import wait
from lab.fleet import names, rolling
from lab.trace import Trace


def test_health_check_replaces_only_the_sick_machine(fleet):
    sick, *healthy = fleet.deploy(3)
    fleet.add_health_check()
    fleet.wait_for_health(3, 3)
    trace = Trace(fleet)
    fleet.set_node_ready(sick, "False")
    assert names(fleet.settle(3, without=[sick])) > names(healthy)
    assert len(trace.created()) == 1


def test_rollout_survives_sigkill(fleet):
    fleet.deploy(4, rolling(2, 0))
    trace = Trace(fleet)
    fleet.fault("v2", 2)
    fleet.roll("v2")
    fleet.wait_for_count(2, "v2")
    fleet.lab.manager.stop(signal.SIGKILL)
    fleet.lab.manager.start()
    fleet.settle(4, "v2")
    assert (trace.most_machines(), trace.fewest_serving(), len(trace.created())) == (6, 4, 4)
    wait(lambda: len(fleet.all("LabMachine")) == len(fleet.all("LabConfig")) == 4, "no strays")
