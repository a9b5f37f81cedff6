"""An operator's mistakes, with real API servers and the real garbage collector. None may cost a node."""
import re
import shutil
import subprocess

import pytest

from lab import Lab
from lab.api import dig, wait
from lab.fleet import CLUSTER, Fleet, condition, deleting, names
from lab.managers import drover_binary
from lab.plane import free_port
from lab.proxy import Proxy
from lab.simulator import EXAMPLES, simulator


@pytest.fixture(scope="module")
def split_lab():
    """Its management cluster serves as the wrong workload cluster."""
    with Lab(separate_workload=True) as own:
        own.run()
        yield own
        own.manager.stop_cleanly()


def guard(fleet, machines):
    for number, machine in enumerate(machines):
        fleet.add_pod(f"db-{number}", machine, labels={"app": "db"})
    fleet.create("PodDisruptionBudget", "db", {"maxUnavailable": 0, "selector": {"matchLabels": {"app": "db"}}})


def instances_stay(fleet, machines, seconds=4):
    fleet.stays(lambda: all(fleet.infra(m) and not deleting(fleet.infra(m)) for m in machines),
                "the instances", seconds)


def test_a_swapped_kubeconfig_stops_the_fleet_until_it_is_put_right(split_lab):
    fleet = Fleet(split_lab)
    machines = fleet.deploy(2)
    fleet.add_health_check()
    fleet.wait_for_health(2, 2)
    fleet.set_kubeconfig(split_lab.plane.kubeconfig("manager-workload"))
    wait(lambda: condition(fleet.get("Cluster", CLUSTER), "FleetVerified", "reason") == "WrongWorkloadCluster",
         "the refusal", period=0.2)
    fleet.scale(1)
    fleet.keeps(machines)

    fleet.set_kubeconfig(split_lab.workload.kubeconfig("manager-workload"))
    assert names(fleet.settle(1)) < names(machines)


def test_nodes_that_a_silent_watch_missed_are_drained(split_lab):
    fleet = Fleet(split_lab)
    with Proxy(split_lab.workload) as proxy:
        fleet.set_kubeconfig(split_lab.workload.kubeconfig("manager-workload", proxy.port))
        fleet.deploy(1)
        proxy.events_flow.clear()
        fleet.scale(3)
        machines = fleet.wait_for_count(3)
        wait(lambda: all(map(fleet.node, machines)), "the Nodes")
        guard(fleet, machines)
        fleet.scale(0)
        wait(lambda: all(deleting(fleet.machine(m)) for m in machines), "the scale-down")
        instances_stay(fleet, machines)
        proxy.events_flow.set()
        wait(lambda: all(dig(fleet.node(m), "spec.unschedulable") for m in machines), "the cordons")
        fleet.delete("PodDisruptionBudget", "db")
        fleet.settle(0)


def test_the_kubeconfig_outlives_the_last_machine(fleet):
    machines = fleet.deploy(2)
    guard(fleet, machines)
    fleet.delete("Secret", f"{CLUSTER}-kubeconfig")
    fleet.delete("LabCluster", CLUSTER)
    with fleet.lab.manager.restarted():
        fleet.delete("MachineDeployment", "web")
        instances_stay(fleet, machines)
        assert deleting(fleet.get("Secret", f"{CLUSTER}-kubeconfig"))
        fleet.delete("PodDisruptionBudget", "db")
        wait(lambda: not any(map(fleet.all, ["MachineDeployment", "Machine", "Node", "Pod"])), "the fleet to go")
        wait(lambda: not fleet.api.get("LabCluster", fleet.ns)["items"], "the cluster's object to go", period=0.2)
        wait(lambda: f"{CLUSTER}-kubeconfig" not in names(fleet.api.get("Secret", fleet.ns)["items"]),
             "the Secret to go", period=0.2)


def test_a_cluster_cannot_be_deleted_in_the_belief_that_its_workers_stay(fleet):
    machines = fleet.deploy(1)
    command = "-n", fleet.ns, "delete", "cluster", CLUSTER, "--wait=false"
    assert "even with --cascade=orphan" in fleet.lab.plane.kubectl(*command, "--cascade=orphan").stderr
    fleet.keeps(machines)
    assert fleet.lab.plane.kubectl(*command).returncode == 0
    wait(lambda: not fleet.all("Machine"), "the fleet to go")


def test_commands_refuse_the_wrong_place_and_an_old_state(split_lab, tmp_path):
    right, wrong = (plane.kubeconfig_file("lab") for plane in (split_lab.plane, split_lab.workload))
    example = (EXAMPLES / "aws-deployment.yaml").read_text()

    def run(command, cloud, state="state.db", kubeconfig=right, status=0):
        unasked = [] if command == "plan" else ["--yes", "--timeout=5m"]
        done = subprocess.run([drover_binary(), command, "-f", "fleet.yaml", "--state", state, *unasked,
                               "--workload-kubeconfig", kubeconfig],
                              cwd=tmp_path, env={"HOME": str(tmp_path), **cloud}, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stderr

    def refused(reason, cloud, state="state.db", kubeconfig=right):
        before = (tmp_path / state).read_bytes()
        said = [run(command, cloud, state, kubeconfig, status=1) for command in ("plan", "apply", "delete")]
        assert all(reason in text for text in said) and (tmp_path / state).read_bytes() == before
        return said[0]

    def nodes():
        return names(node for node in split_lab.api.get("Node")["items"] if dig(node, "spec.providerID"))

    with simulator(split_lab) as account, simulator(split_lab, port=free_port()) as another_account:
        (tmp_path / "fleet.yaml").write_text(example.replace("replicas: 3", "replicas: 1"))
        run("apply", account)
        shutil.copy(tmp_path / "state.db", tmp_path / "backup.db")
        (tmp_path / "fleet.yaml").write_text(example)
        run("apply", account)
        fleet = nodes()

        refused("WrongWorkloadCluster", account, kubeconfig=wrong)
        refused("WrongCloudAccount", another_account)
        advice = re.search(r'with (drover/\S+: "\S+")$', refused("StateOutdated", account, "backup.db").strip())[1]

        accepting, count = re.subn(r"(kind: Cluster\nmetadata:\n)", rf"\1  annotations: {{{advice}}}\n", example)
        assert count == 1
        (tmp_path / "fleet.yaml").write_text(accepting)
        run("apply", account, "backup.db")
        assert nodes() == fleet and len(fleet) == 3
        refused("StateOutdated", account)
        run("delete", account, "backup.db")
        assert not nodes()
