"""The preflight over HTTP, against `drover simulator` and a real API server."""
import json
import subprocess
import urllib.request

from lab import Lab
from lab.managers import drover_binary
from lab.marks import MARK
from lab.simulator import kubeconfig_secrets, simulator, with_secret


def test_version_skew_quota_and_permissions(tmp_path):
    with Lab() as lab, simulator(lab) as cloud:
        (tmp_path / "kubeconfig.yaml").write_text(kubeconfig_secrets(lab, with_secret("azure-scale-set")))
        given = ["--workload-kubeconfig", lab.plane.kubeconfig_file("lab")]
        server = json.loads(lab.plane.kubectl("version", "-o", "json").stdout)["serverVersion"]

        def failures(example, minors_ahead, *flags):
            version = f"v1.{int(server['minor']) + minors_ahead}.0"
            done = subprocess.run([drover_binary(), "plan", "-f", with_secret(example), "-o", "json", *flags],
                                  cwd=tmp_path, env={**cloud, "KUBERNETES_VERSION": version},
                                  capture_output=True, text=True)
            assert MARK not in done.stdout + done.stderr and "Sanitizer" not in done.stderr
            found = {each["check"]: each["message"] for each in json.loads(done.stdout)["preflight"]
                     if each["status"] != "passed"}
            assert done.returncode == bool(found), done.stderr
            return found

        def misbehave(path, body, method):
            request = urllib.request.Request(cloud["AWS_ENDPOINT_URL"] + path, body.encode(), method=method)
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).close()

        assert failures("aws-deployment", -3, *given) == {}
        assert server["gitVersion"] in failures("aws-deployment", -4, *given)["version skew"]
        assert failures("azure-scale-set", 1, "-f", "kubeconfig.yaml").keys() == {"version skew"}

        misbehave("/", "Action=SimulateFaults&VCPUQuota=2&Denied=RunInstances", "POST")
        found = failures("aws-deployment", 0, *given)
        assert found.keys() == {"quota", "permissions"} and found["permissions"].endswith("lack ec2:RunInstances")
        misbehave("/simulator/azure/faults", '{"vCPUQuota": 2, "lackedAction": "*/join/action"}', "PUT")
        assert failures("azure-scale-set", 0, *given).keys() == {"quota", "permissions"}
