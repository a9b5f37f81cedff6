"""A Cluster with no providers, whose workload cluster is a real API server that knows only its CA."""
import tempfile
from pathlib import Path

from lab.api import nest, wait
from lab.fleet import condition
from lab.plane import Plane


def test_the_manager_signs_its_own_way_in_and_notices_an_outage(fleet):
    def await_condition(which, status):
        wait(lambda: condition(fleet.get("Cluster", "own"), which) == status, f"{which}={status}", 180, period=0.5)

    workload = Plane(Path(tempfile.mkdtemp(dir=fleet.lab.plane.folder)))
    try:
        workload.start(f"--client-ca-file={workload.cert}")
        fleet.api.create("Secret", fleet.ns, {"metadata": {"name": "own-ca"}, "stringData": {
            "tls.crt": workload.cert.read_text(), "tls.key": workload.key.read_text()}})
        fleet.create("Cluster", "own", nest("controlPlaneEndpoint", {"host": "127.0.0.1", "port": workload.port}))
        await_condition("Available", "True")
        old_form = fleet.get("Cluster", "own", version="v1beta1")["status"]
        assert condition({"status": old_form}, "Ready") == "True"
        assert condition({"status": old_form["v1beta2"]}, "RemoteConnectionProbe") == "True"
    finally:
        workload.stop()
    await_condition("Available", "False")
    assert condition(fleet.get("Cluster", "own"), "RemoteConnectionProbe", "reason") == "ProbeFailed"

    fleet.delete("Cluster", "own")
    wait(lambda: "own-kubeconfig" not in str(fleet.api.get("Secret", fleet.ns)["items"]), "the Secret to go",
         period=0.5)
