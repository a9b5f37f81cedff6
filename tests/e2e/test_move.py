"""From a state file to Kubernetes, with the real AWS client against the simulator."""
import os
import subprocess

import yaml

from lab import Lab
from lab.api import wait
from lab.fleet import condition, deleting, name_of, names
from lab.managers import drover_binary
from lab.proxy import Proxy
from lab.simulator import AWS_EXAMPLES, kubeconfig_secrets, simulator


def test_move_replaces_no_machine_and_retires_the_state_file(tmp_path):
    def drover(*arguments):
        return subprocess.run([drover_binary(), *arguments], cwd=tmp_path, env={**os.environ, **cloud},
                              capture_output=True, text=True, timeout=400)

    def machines():
        return list(lab.mirrors["Machine"].objects.values())

    def nodes():
        return names(lab.api.get("Node")["items"])

    def all_running(count):
        return len(machines()) == count and all(condition(m, "Ready") == "True" and not deleting(m) for m in machines())

    with Lab() as lab, simulator(lab) as cloud:
        lab.run(env=cloud)
        (tmp_path / "secrets.yaml").write_text(kubeconfig_secrets(lab, *AWS_EXAMPLES))
        apply = ["apply", "--yes", "-f", *AWS_EXAMPLES, "secrets.yaml"]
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
        [deployment] = lab.api.get("MachineDeployment")["items"]
        lab.api.patch("MachineDeployment", "default", name_of(deployment), {"spec": {"replicas": 2}})
        [pool] = lab.api.get("MachinePool")["items"]
        lab.api.patch("MachinePool", "default", name_of(pool), {"spec": {"replicas": 2}})
        wait(lambda: all_running(4) and len(nodes()) == 4, "both groups to shrink", 240)
        assert nodes() < before and len(lab.machine_uids) == 6

        # A pool's failure is its provider's, and apply must not take the pool for finished.
        text = AWS_EXAMPLES[0].read_text().replace("replicas: 3", "replicas: 2")
        (tmp_path / "bad.yaml").write_text(text.replace("eksLookupType: AmazonLinux2023", "id: ami-missing"))
        result = drover("apply", "--yes", "-f", "bad.yaml", "--kubeconfig", lab.plane.kubeconfig_file("lab"))
        assert result.returncode == 1 and "ImageNotFound" in result.stderr, result.stderr
        lab.manager.stop_cleanly()
