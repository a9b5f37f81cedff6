"""`drover apply` launches instances on the simulator, and each boots as a real machine that joins a real cluster."""
import base64
import re
from pathlib import Path

import pytest
from aws_tools import client
from botocore.exceptions import ClientError

from control_plane import TOKENS, ControlPlane
from guest import Guest
from lab.api import Mirror, dig, wait
from lab.managers import drover_binary

HERE = Path(__file__).parent
JOINED = "after: /etc/kubernetes/kubelet.conf"  # What postKubeadmCommands print.
PATIENCE = 900  # Seconds. A guest is emulated, and the machine may be busy.


class Fleet:
    """The simulator, with a guest for each of its running instances."""

    def __init__(self, plane):
        self.plane = plane
        self.guests = {}  # By instance ID, in the order of launch.
        self.ended = {}  # By instance ID, the Pods that its Node had when it ended.
        self.tokens = {}  # The secret of each token that the cluster has had, by its ID.
        address = f"127.0.0.1:{plane.simulator_port}"
        self.url = f"http://{address}"
        self.ec2 = client("ec2", self.url)
        simulator = plane.spawn("simulator", [drover_binary(), "simulator", "--listen", address])
        simulator.wait_until(lambda: "Simulating" in simulator.log.read_text(), "the simulator")

    def follow(self):
        self.record_tokens()
        self.follow_instances()

    def record_tokens(self):
        for secret in self.plane.api.call("GET", TOKENS)["items"]:
            name, value = (base64.b64decode(secret["data"][key]).decode() for key in ("token-id", "token-secret"))
            self.tokens[name] = value

    def follow_instances(self):
        for reservation in self.ec2.describe_instances()["Reservations"]:
            instance, = reservation["Instances"]
            name, state = instance["InstanceId"], instance["State"]["Name"]
            if state == "running" and name not in self.guests:
                reply = self.ec2.describe_instance_attribute(InstanceId=name, Attribute="userData")
                self.guests[name] = Guest(self.plane, instance, base64.b64decode(reply["UserData"]["Value"]))
            elif state == "running":
                self.guests[name].process.check_alive()
                console = self.guests[name].console()
                has_finished = re.search("Cloud-init .* finished", console)
                assert JOINED in console or not has_finished, f"{name} has not joined:\n{console[-6000:]}"
            elif state != "pending" and name not in self.ended:
                self.ended[name] = pods_on(self.plane, self.guests[name])
                self.guests[name].stop()

    def apply(self, template):
        """Returns the newest guest, once drover has reported success."""
        drover = self.plane.spawn(f"apply-{template}", [
            drover_binary(), "apply", "--yes", "-f", HERE / "workers.yaml", "--state", self.plane.folder / "state.db",
            "--workload-kubeconfig", self.plane.kubeconfig_file("lab")], {
            "TEMPLATE": template, "KUBERNETES_VERSION": self.plane.version, "API_SERVER_PORT": str(self.plane.port),
            "AWS_ENDPOINT_URL": self.url, "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test"})
        wait(lambda: self.follow() or drover.child.poll() is not None, "drover apply", PATIENCE, 1)
        assert drover.child.returncode == 0, drover.log.read_text()
        self.follow()
        return list(self.guests.values())[-1]


@pytest.fixture
def plane(tmp_path):
    print("The guests' consoles and all logs are in", tmp_path)
    started = ControlPlane(tmp_path)
    try:
        started.start()
        yield started
    finally:
        started.stop()


def conditions(obj):
    return {each["type"]: each for each in dig(obj, "status.conditions", []) if each["status"] == "True"}


def pods_on(plane, guest):
    return [pod for pod in plane.api.get("Pod")["items"] if dig(pod, "spec.nodeName") == guest.node_name]


def wait_for_pod(plane, guest):
    """Ready means that the kubelet got an answer from the Pod's web server."""
    return wait(lambda: [pod for pod in pods_on(plane, guest) if "Ready" in conditions(pod)], "a Pod", PATIENCE, 1)[0]


def check_joined(fleet, guest):
    """Returns the token that the guest joined with."""
    api = fleet.plane.api
    node, = api.get("Node")["items"]
    assert node["metadata"]["name"] == guest.node_name and "Ready" in conditions(node)
    assert node["spec"]["providerID"] == f"aws:///eu-west-1a/{guest.id}"
    assert f"""before: it's "text": #1 on {guest.id}""" in guest.console()
    assert "forward: open" in guest.console() and "gateway: closed" in guest.console()
    wait(lambda: JOINED in guest.console(), "postKubeadmCommands")

    requests = api.call("GET", "/apis/certificates.k8s.io/v1/certificatesigningrequests")["items"]
    newest = max(requests, key=lambda each: each["metadata"]["creationTimestamp"])
    name = newest["spec"]["username"].removeprefix("system:bootstrap:")
    assert not api.call("GET", TOKENS)["items"]
    return f"{name}.{fleet.tokens[name]}".encode()


def test_workers_join_run_a_pod_and_are_replaced(plane):
    fleet = Fleet(plane)
    assert plane.kubectl("apply", "-f", HERE / "web.yaml").returncode == 0

    first = fleet.apply("protected")
    first_token = check_joined(fleet, first)
    assert first.user_data.startswith(b"#cloud-boothook") and first_token not in first.user_data
    secret, = re.findall(r'\nmain\(.*\["(.*)"\]\)', first.user_data.decode())
    with pytest.raises(ClientError, match="ResourceNotFound"):
        client("secretsmanager", fleet.url).get_secret_value(SecretId=secret)
    first_pod = wait_for_pod(plane, first)

    deleted = []
    pods = Mirror(plane.api, "Pod", lambda _, pod, gone: gone and deleted.append(pod))
    second = fleet.apply("plain")
    pods.stopped = True
    second_token = check_joined(fleet, second)
    assert second_token != first_token and second_token in second.user_data
    wait_for_pod(plane, second)

    assert list(fleet.guests) == [first.id, second.id]
    assert fleet.ended == {first.id: []}, "the first instance ends, and with no Pod on it"
    evicted, = deleted
    assert evicted["metadata"]["uid"] == first_pod["metadata"]["uid"]
    assert conditions(evicted)["DisruptionTarget"]["reason"] == "EvictionByEvictionAPI"
    assert "terminated" in evicted["status"]["containerStatuses"][0]["state"]
