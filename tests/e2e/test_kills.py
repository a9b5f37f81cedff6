"""SIGKILL for the manager while it scales, rolls and deletes. KILLS=200 makes a longer run."""
import os
import random
import signal

from lab.api import wait
from lab.fleet import controller, name_of, names, node_of, rolling
from lab.trace import Trace

KINDS = ["MachineDeployment", "MachineSet", "Machine", "LabMachine", "LabConfig", "Node"]


class Killer:
    """Counts the fleet's changes and not seconds, so that its kills fall into the work on any computer."""

    def __init__(self, fleet, seed):
        self.fleet, self.dice, self.kills = fleet, random.Random(seed), 0

    def harass(self, act, is_done, times=2):
        changes = self.fleet.lab.history[self.fleet.ns]
        act()
        for _ in range(times):
            moment = len(changes) + self.dice.randint(0, 20)
            wait(lambda: len(changes) >= moment or is_done(), "the manager to get on", 150, period=0.002)
            if is_done():
                break
            self.fleet.lab.manager.process.check_alive()
            self.fleet.lab.manager.stop(signal.SIGKILL)
            self.kills += 1
            self.fleet.lab.manager.start()
        self.fleet.wait_for(is_done, "the work to be finished", 150)


def assert_whole(fleet, machines):
    """Each Machine has one instance, one config and one Node, and nothing else has any."""
    fleet.has_no_strays(len(machines))
    for kind in "LabMachine", "LabConfig":
        assert {controller(obj) for obj in fleet.all(kind)} == {("Machine", name_of(m)) for m in machines}
    assert names(fleet.all("Node")) == set(map(node_of, machines))


def live_and_die(fleet, killer):
    def step(act, replicas, image):
        trace = Trace(fleet)
        killer.harass(act, lambda: fleet.is_settled(replicas, image))
        assert_whole(fleet, fleet.machines())
        return trace, names(fleet.machines())

    first = fleet.deploy(1, rolling(2, 0))

    trace, grown = step(lambda: fleet.scale(4), 4, "v1")
    assert grown > names(first) and len(trace.created()) == len(trace.created("LabMachine")) == 3

    trace, rolled = step(lambda: fleet.roll("v2"), 4, "v2")
    assert trace.most_machines() <= 6 and trace.fewest_serving() == 4
    assert trace.created() == rolled and len(trace.created("LabMachine")) == 4
    assert len(trace.created("MachineSet")) == 1

    trace, shrunk = step(lambda: fleet.scale(2), 2, "v2")
    assert shrunk < rolled and trace.fewest_serving() == 2 and not trace.created()

    trace = Trace(fleet)
    killer.harass(lambda: fleet.delete("MachineDeployment", "web"), lambda: not any(map(fleet.all, KINDS)))
    assert not any(map(trace.created, KINDS))
    fleet.lab.history[fleet.ns].clear()  # The next life may use the same names.


def test_kills_lose_and_double_nothing(fleet):
    killer = Killer(fleet, int(os.environ.get("SEED", "1")))
    while killer.kills < int(os.environ.get("KILLS", "4")):
        live_and_die(fleet, killer)
    print(killer.kills, "kills")
