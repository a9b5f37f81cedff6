"""The image of the Containerfile, run by containerd as the Deployment's Pod. `make image-test` runs this."""
import os
import re
import socket
import threading
import types

import pytest

from lab import clouds
from lab.api import dig, nest, wait
from lab.fleet import name_of
from lab.installation import core_providers, install, kubectl, limits_critical_pods, refusals
from lab.managers import Manager
from lab.plane import Plane
from lab.simulator import AWS_EXAMPLES, simulator
from pod import DNS_IP, Containerd, RunningPod, mount, prepare_namespaces, run

IMAGE = os.environ.get("DROVER_IMAGE")
ROOTS = "/etc/ssl/certs/ca-certificates.crt"
pytestmark = pytest.mark.skipif(not IMAGE, reason="needs the image and the namespaces of `make image-test`")


def resolve_every_name_to_loopback():
    server = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    server.bind((DNS_IP, 53))
    record = bytes.fromhex("c00c 0001 0001 0000003c 0004") + socket.inet_aton("127.0.0.1")
    while True:
        query, client = server.recvfrom(512)
        question = query[12:query.index(0, 12) + 5]
        answers = [record] if question[-4:-2] == b"\0\1" else []  # Only for IPv4.
        header = query[:2] + bytes([0x81, 0x80, 0, 1, 0, len(answers), 0, 0, 0, 0])
        server.sendto(b"".join([header, question, *answers]), client)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    prepare_namespaces()
    threading.Thread(target=resolve_every_name_to_loopback, daemon=True).start()
    plane = Plane(tmp_path_factory.mktemp("lab"))
    try:
        # With no kube-proxy, the API server must go from a Service to its Pods by itself.
        plane.start(limits_critical_pods(plane), "--enable-aggregator-routing")
        yield types.SimpleNamespace(plane=plane, api=plane.api)
    finally:
        plane.stop()


@pytest.fixture(scope="module")
def containerd(lab):
    made = Containerd(lab.plane, IMAGE)
    yield made
    made.remove_all()


def test_the_manager_runs_as_its_pod(lab, containerd):
    def start(pod):
        lab.api.call("POST", f"/api/v1/namespaces/drover-system/pods/{name_of(pod)}/binding",
                     {"metadata": {"name": name_of(pod)}, "target": {"name": "host"}})
        running = RunningPod(containerd, pod, cloud)
        running.await_readiness()
        Manager(lab.plane, None).wait_for_admission()
        return running

    kubectl(lab.plane, "apply", "--server-side", "-f", "-",
            stdin=install(lab.plane, "--print", f"--image={IMAGE}"))
    lab.api.create("Node", None, nest("metadata.name", "host"))
    lab.plane.start_controllers(["deployment", "replicaset", "resourcequota", "endpoint", "endpointslice",
                                 "garbagecollector"])
    first, second = wait(lambda: len(pods := lab.api.get("Pod", "drover-system")["items"]) == 2 and pods, "the Pods")

    with simulator(lab) as cloud:
        cloud["AWS_ENDPOINT_URL"] = cloud["AWS_ENDPOINT_URL"].replace("127.0.0.1", "cloud.test")
        pod = start(first)
        status = {key[:-1]: values for key, *values in map(str.split, pod.read_proc("status").splitlines())}
        security = dig(first, "spec.securityContext")
        assert (status["Uid"][0], status["Gid"][0]) == (str(security["runAsUser"]), str(security["runAsGroup"]))
        assert (int(status["CapBnd"][0], 16), status["NoNewPrivs"], status["Seccomp"]) == (0, ["1"], ["2"])
        assert [row.split()[3][:3] for row in pod.read_proc("mounts").splitlines() if row.split()[1] == "/"] == ["ro,"]

        objects = clouds.objects_of(lab, AWS_EXAMPLES[1])
        objects[-1]["metadata"]["annotations"] = {"drover/maintenance-window": "Mon 22:00-04:00 Europe/Berlin"}
        clouds.apply(lab, "default", objects)
        clouds.settle(lab, "default")
        assert len(lab.api.get("Machine", version="v1beta1")["items"]) == 3
        assert pod.passes("livenessProbe") and wait(lambda: core_providers(lab.plane), "the inventory")
        assert pod.read_proc(f"root{ROOTS}").count("BEGIN CERTIFICATE") > 100
        assert pod.stop() == 0
        lab.api.patch("Pod", "drover-system", pod.name, nest("status.conditions", None), "status")

        successor = start(second)
        clouds.scale(lab, "default", 1)
        assert len(lab.api.get("Node")["items"]) == 2 and refusals(lab.plane) == set()
        assert successor.stop() == 0
    for each in pod, successor:
        assert not [line for line in each.process.log.read_text().splitlines() if '"level":"info"' not in line]


def test_a_manifest_in_utf_16_is_read(lab, containerd):
    manifest = lab.plane.folder / "utf-16.yaml"
    manifest.write_text(AWS_EXAMPLES[1].read_text(), "utf-16")
    command = ["drover", "plan", "--cloud=simulated", "-f", "/fleet.yaml"]
    printed = run(*containerd.argv("plan", command, "--read-only", mount(manifest, "/fleet.yaml")))
    assert "3 machines to create" in printed


def test_servers_are_trusted_by_the_images_certificates(lab, containerd):
    """No public server is at hand, so the lab's certificate takes the place of the bundle."""
    def dry_run(*options):
        command = ["drover", "install", "--dry-run", f"--image={IMAGE}", "--kubeconfig=/config"]
        return run(*containerd.argv("check", command, mount(config, "/config"), *options))

    config = lab.plane.write("no-ca", re.sub(r"certificate-authority-data: .*", "", lab.plane.kubeconfig("lab")))
    with pytest.raises(AssertionError, match="self.signed certificate"):
        dry_run()
    assert "can be installed" in dry_run(mount(lab.plane.cert, ROOTS))
