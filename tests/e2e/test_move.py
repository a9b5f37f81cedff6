"""From a state file to Kubernetes, with the real AWS client against the simulator."""
import os
import socket
import subprocess

import yaml

from lab import Lab
from lab.api import wait
from lab.fleet import CLUSTER_LABEL, condition, deleting, name_of, names
from lab.managers import ROOT, drover_binary
from lab.plane import free_port
from lab.proxy import Proxy

EXAMPLES = [ROOT / "examples" / name for name in ("aws-pool.yaml", "aws-deployment.yaml")]


def start_simulator(lab):
    """Returns the environment that leads to it."""
    port = free_port()
    simulator = lab.plane.spawn("simulator", [drover_binary(), "simulator", f"--listen=127.0.0.1:{port}",
                                              f"--kubeconfig={lab.plane.kubeconfig_file('lab')}"])
    simulator.wait_until(lambda: socket.create_connection(("127.0.0.1", port)).close() or True, "the simulator")
    return {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}", "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test"}


def kubeconfig_secrets(lab):
    clusters = [name_of(obj) for file in EXAMPLES for obj in yaml.safe_load_all(file.read_text())
                if obj["kind"] == "Cluster"]
    return yaml.safe_dump_all({
        "apiVersion": "v1", "kind": "Secret",
        "metadata": {"name": f"{cluster}-kubeconfig", "labels": {CLUSTER_LABEL: cluster}},
        "stringData": {"value": lab.plane.kubeconfig("manager-workload")}} for cluster in clusters)


def test_move_replaces_no_machine_and_retires_the_state_file(tmp_path):
    def drover(*arguments):
        return subprocess.run([drover_binary(), *arguments], cwd=tmp_path, env={**os.environ, **cloud},
                              capture_output=True, text=True, timeout=400)

    def machines():
        return list(lab.mirrors["Machine"].objects.values())

    def nodes():
        return names(lab.mirrors["Node"].objects.values())

    def all_running(count):
        return len(machines()) == count and all(condition(m, "Ready") == "True" and not deleting(m) for m in machines())

    with Lab() as lab:
        cloud = start_simulator(lab)
        lab.run(env=cloud)
        (tmp_path / "secrets.yaml").write_text(kubeconfig_secrets(lab))
        apply = ["apply", "--yes", "-f", *EXAMPLES, "secrets.yaml"]
        result = drover(*apply)
        assert result.returncode == 0, result.stderr
        embedded = yaml.safe_load(drover("get", "machines", "-o", "json").stdout)["items"]
        wait(lambda: len(nodes()) == len(embedded) == 6, "the Nodes")
        before = nodes()

        with Proxy(lab.plane) as proxy:
            move = ["move", "--to-kubeconfig", lab.plane.kubeconfig_file("lab", proxy.port)]
            proxy.refuse = lambda request: "/machines?" in request.path and "dryRun" not in request.path and 500
            assert "run this again" in drover(*move).stderr
            assert "moved" in drover(*apply).stderr
            proxy.refuse = lambda request: None
            result = drover(*move)
            assert result.returncode == 0, result.stderr
            assert "already moved" in drover(*move).stderr

        wait(lambda: all_running(6) and all(condition(m, "Paused") == "False" for m in machines()), "the Machines")
        assert names(machines()) == names(embedded) and nodes() == before

        # Only the owner of the instances may end them.
        [deployment] = lab.mirrors["MachineDeployment"].objects.values()
        lab.api.patch("MachineDeployment", "default", name_of(deployment), {"spec": {"replicas": 2}})
        [pool] = lab.api.get("MachinePool")["items"]
        lab.api.patch("MachinePool", "default", name_of(pool), {"spec": {"replicas": 2}})
        wait(lambda: all_running(4) and len(nodes()) == 4, "both groups to shrink", 240)
        assert nodes() < before and len(lab.machine_uids) == 6
        lab.manager.stop_cleanly()
