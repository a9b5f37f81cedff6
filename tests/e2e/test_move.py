"""From a state file to Kubernetes, with the real AWS client against the simulator."""
import contextlib
import functools
import json
import os
import sqlite3
import subprocess

import yaml

from lab import Lab
from lab.api import CORE, nest, wait
from lab.fleet import annotations, condition, deleting, name_of, names
from lab.managers import drover_binary
from lab.proxy import Proxy
from lab.simulator import AWS_EXAMPLES, kubeconfig_secrets, simulator

ADDON = f"""
apiVersion: addons.{CORE}/v1beta2
kind: ClusterResourceSet
metadata: {{name: cni}}
spec:
  clusterSelector: {{matchLabels: {{cni: lab}}}}
  resources: [{{kind: ConfigMap, name: cni}}]
---
apiVersion: v1
kind: ConfigMap
metadata: {{name: cni}}
data:
  manifest: '{{apiVersion: v1, kind: ConfigMap, metadata: {{name: cni-settings, namespace: kube-system}}}}'
"""


def store_a_topology(state):
    """As a release could that did not refuse one. A row's checksum is the FNV-1a of its other columns."""
    with contextlib.closing(sqlite3.connect(state)) as database, database:
        row, *columns, body, _ = database.execute("SELECT rowid, * FROM objects WHERE kind = 'Cluster'").fetchone()
        cluster = json.loads(body)
        cluster["spec"]["topology"] = {"classRef": {"name": "c"}, "version": "v1.34.0"}
        body = json.dumps(cluster)
        checksum = functools.reduce(lambda digest, byte: (digest ^ byte) * 16777619 % 2**32,
                                    "".join([*columns, body]).encode(), 2166136261)
        database.execute("UPDATE objects SET body = ?, checksum = ? WHERE rowid = ?", (body, f"{checksum:08x}", row))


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
        (tmp_path / "secrets.yaml").write_text(kubeconfig_secrets(lab, *AWS_EXAMPLES).replace(
            "metadata:\n", "metadata:\n  annotations: {owner: platform}\n"))
        apply = ["apply", "--yes", "-f", AWS_EXAMPLES[0], "deployment.yaml", "secrets.yaml", "addon.yaml"]
        (tmp_path / "addon.yaml").write_text(ADDON)
        for replicas in 1, 3:
            text = AWS_EXAMPLES[1].read_text().replace("replicas: 3", f"replicas: {replicas}")
            text = text.replace("  name: lab\n", "  name: lab\n  labels: {cni: lab}\n", 1)
            (tmp_path / "deployment.yaml").write_text(text)
            result = drover(*apply)
            assert result.returncode == 0, result.stderr
            assert drover("backup", f"with-{replicas}.db").returncode == 0
        old = drover("move", "--state=with-1.db", "--to-kubeconfig", lab.plane.kubeconfig_file("lab"))
        assert "StateOutdated" in old.stderr and not lab.api.get("Cluster")["items"]
        store_a_topology(tmp_path / "with-3.db")
        classy = drover("move", "--state=with-3.db", "--to-kubeconfig", lab.plane.kubeconfig_file("lab"))
        assert "no ClusterClass support" in classy.stderr and not lab.api.get("Cluster")["items"]
        lab.api.delete("ConfigMap", "kube-system", "cni-settings")
        embedded = yaml.safe_load(drover("get", "machines", "-o", "json").stdout)["items"]
        wait(lambda: len(nodes()) == len(embedded) == 6, "the Nodes")
        before = nodes()
        history = yaml.safe_load(drover("history", "-o", "json").stdout)["items"]
        clusters = yaml.safe_load(drover("get", "clusters", "-o", "json").stdout)["items"]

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

        # What was applied once is not applied again.
        cni = f"/apis/addons.{CORE}/v1beta2/namespaces/default/clusterresourcesets/cni"
        wait(lambda: condition(lab.api.call("GET", cni), "ResourcesApplied") == "True", "the ClusterResourceSet")
        assert "cni" in names(lab.api.get("ConfigMap", "default")["items"])
        assert "cni-settings" not in names(lab.api.get("ConfigMap", "kube-system")["items"])

        moved_history = drover("history", "-o", "json", "--kubeconfig", lab.plane.kubeconfig_file("lab")).stdout
        assert yaml.safe_load(moved_history)["items"] == history and len(history) > 12

        for cluster in clusters:
            moved = lab.api.get("Cluster", "default", name_of(cluster))
            for record in "drover/workload-cluster-uid", "drover/cloud-account":
                assert annotations(moved)[record] == annotations(cluster)[record]
            assert condition(moved, "FleetVerified") == "True"
            secret = lab.api.get("Secret", "default", f"{name_of(cluster)}-kubeconfig")
            assert secret["metadata"]["finalizers"] == ["drover/in-use-protection"]
            assert annotations(secret)["owner"] == "platform"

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
        assert result.returncode == 1 and "ami-missing does not exist" in result.stderr, result.stderr

        delete = ["delete", "--yes", "--timeout=5m", "--kubeconfig", lab.plane.kubeconfig_file("lab"), "-f"]
        assert "is needed to drain" in drover(*delete, "secrets.yaml").stderr
        record = "metadata.annotations"
        lab.api.patch("Cluster", "default", "lab", nest(record, {"drover/workload-cluster-uid": "another"}))
        wait(lambda: condition(lab.api.get("Cluster", "default", "lab"), "FleetVerified") == "False", "the refusal")
        assert "WrongWorkloadCluster" in drover(*delete, "deployment.yaml").stderr
        assert not deleting(lab.api.get("Cluster", "default", "lab"))
        lab.api.patch("Cluster", "default", "lab", nest(record, {"drover/workload-cluster-uid": None}))
        wait(lambda: condition(lab.api.get("Cluster", "default", "lab"), "FleetVerified") == "True", "the cure")
        result = drover(*delete, *apply[3:])
        assert result.returncode == 0, result.stderr
        assert not nodes() and not lab.api.get("Secret", "default")["items"]
        lab.manager.stop_cleanly()
