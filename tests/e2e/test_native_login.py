"""EKS and AKS with no kubeconfig. The API server asks `drover simulator` whether a token is one of its clouds'."""
import subprocess
from concurrent.futures import ThreadPoolExecutor

import yaml

from lab import Lab
from lab.api import dig, wait
from lab.managers import drover_binary
from lab.marks import MARK, assert_no_secret
from lab.simulator import EXAMPLES, add_azure_cluster_crds, let_cloud_identities_in, simulator

TOKENS = ("k8s-aws-v1.", "simulated-aks-token", MARK)
EKS, AKS = ((EXAMPLES / name).read_text().replace("replicas: 3", "replicas: 2")
            for name in ("aws-pool.yaml", "aks-pool.yaml"))


def run(folder, cloud, text, *arguments, status=0):
    folder.mkdir(exist_ok=True)
    (folder / "fleet.yaml").write_text(text)
    done = subprocess.run([drover_binary(), *arguments, "-f", "fleet.yaml"], cwd=folder,
                          env={"HOME": str(folder), **cloud}, capture_output=True, text=True, timeout=400)
    said = done.stdout + done.stderr
    state = b"".join(file.read_bytes() for file in folder.glob(".drover/state.db*")).decode("latin-1")
    assert done.returncode == status and not any(token in said + state for token in TOKENS), said
    return said


def check_on_a_state_file(lab, cloud, tmp_path):
    assert "access entry" in run(tmp_path, cloud, EKS, "plan", status=1)
    assert "role in the cluster" in run(tmp_path, cloud, AKS, "plan", status=1)
    let_cloud_identities_in(lab)
    assert "has no EKS cluster missing" in run(tmp_path, cloud, EKS.replace("market", "missing"), "plan", status=1)
    assert "no such AKS cluster" in run(tmp_path, cloud, AKS.replace("studio", "missing"), "plan", status=1)

    def life(name, text):
        folder = tmp_path / name
        assert "version skew" in run(folder, cloud, text, "plan").partition("Preflight: passed")[2].splitlines()[0]
        assert "2 machines ready" in run(folder, cloud, text, "apply", "--yes")
        objects = list(yaml.safe_load_all(text))
        objects[0]["metadata"]["annotations"] = {"drover/workload-cluster-uid": "another"}
        assert "WrongWorkloadCluster" in run(folder, cloud, yaml.safe_dump_all(objects), "apply", "--yes", status=1)
        assert "Workloads: no Pod to move from 2 Nodes" in run(folder, cloud, text, "delete", "--yes")

    fleets = {"eks": EKS, "entra": AKS, "local-accounts": AKS.replace("studio", "local")}
    with ThreadPoolExecutor() as side_by_side:
        list(side_by_side.map(life, fleets, fleets.values()))
    assert not lab.api.get("Node")["items"]


def check_under_the_manager(lab, cloud):
    def ready():
        return [dig(pool, "status.readyReplicas") for pool in lab.api.get("MachinePool")["items"]]

    add_azure_cluster_crds(lab)
    lab.run(env=cloud, flags="--log-level=debug")
    applied = lab.plane.kubectl("apply", "-f", "-", stdin=f"{EKS}---\n{AKS}")
    assert applied.returncode == 0, applied.stderr
    wait(lambda: ready() == [2, 2], "both pools", 240, period=1)
    shown = lab.plane.kubectl("get", "cluster-api,awsmp,ammp,events", "-o", "json").stdout
    assert lab.plane.kubectl("delete", "clusters", "--all", "--timeout=240s").returncode == 0
    assert not lab.api.get("Node")["items"]
    lab.manager.stop_cleanly()
    assert not any(token in shown + lab.manager.log() for token in TOKENS)
    assert_no_secret(lab)


def test_eks_and_aks(tmp_path):
    with Lab(cloud_tokens=True) as lab, simulator(lab) as cloud:
        check_on_a_state_file(lab, cloud, tmp_path)
        check_under_the_manager(lab, cloud)
