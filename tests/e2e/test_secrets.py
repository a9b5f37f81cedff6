"""AWS workers under the manager, with marked credentials and bootstrap data that must show up nowhere."""
import base64
import json
import os
import subprocess

from lab import Lab
from lab.api import wait
from lab.fleet import condition
from lab.managers import drover_binary
from lab.marks import MARK, assert_no_secret
from lab.simulator import kubeconfig_secrets, simulator, with_secret

FILES = [with_secret("aws-pool"), with_secret("aws-deployment")]
KINDS = "cluster-api,awsmachinepools,awsmachines,awsmachinetemplates,awsclusters,events,nodes"


def test_no_secret_reaches_a_log_plan_object_event_or_metric(tmp_path):
    def drover(*arguments):
        done = subprocess.run([drover_binary(), *arguments, "-f", *FILES, tmp_path / "secrets.yaml",
                               "--kubeconfig", lab.plane.kubeconfig_file("lab")],
                              env={**os.environ, **variables}, capture_output=True, text=True, timeout=400)
        assert done.returncode == 0, done.stderr
        return done.stdout + done.stderr

    def ready_machines():
        return sum(condition(m, "Ready") == "True" for m in list(lab.mirrors["Machine"].objects.values()))

    with Lab() as lab, simulator(lab) as cloud:
        lab.run(env=cloud, flags="--log-level=debug")
        (tmp_path / "secrets.yaml").write_text(kubeconfig_secrets(lab, *FILES))
        variables = {"JOIN_TOKEN": MARK, "CLUSTER_CA": MARK}
        shown = [drover("apply", "--yes")]
        wait(lambda: ready_machines() == 6, "the Machines")
        planted = lab.api.get("Secret", "default", "frontend-bootstrap")["data"]["value"]
        assert MARK in base64.b64decode(planted).decode()

        variables = {"JOIN_TOKEN": MARK + "2", "CLUSTER_CA": MARK + "2", "KUBERNETES_VERSION": "v1.34.1"}
        shown += [drover("plan", "-o", "json"), drover("plan"), lab.manager.fetch("/metrics")[1],
                  lab.plane.kubectl("get", KINDS, "-o", "json").stdout]
        assert len(json.loads(shown[-1])["items"]) > 18
        shown.append(drover("delete", "--yes"))
        assert not lab.api.get("Machine")["items"] and not lab.api.get("Node")["items"]
        lab.manager.stop_cleanly()
        shown.append(lab.manager.log())

        assert "RunInstances" in shown[-1] and "CreateAutoScalingGroup" in shown[-1]
        assert_no_secret(lab, *shown)


def test_get_shows_no_value_of_a_secret_on_a_server(fleet):
    fleet.annotate("Secret", "lab-kubeconfig", "copy", MARK)
    shown = subprocess.run([drover_binary(), "get", "secrets", "-n", fleet.ns, "-o", "yaml", "--kubeconfig",
                            fleet.lab.plane.kubeconfig_file("lab")], check=True, capture_output=True, text=True).stdout
    assert "name: lab-kubeconfig" in shown and MARK not in shown and "value:" not in shown
