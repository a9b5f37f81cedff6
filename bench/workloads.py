"""What reading the Pods costs `plan`: on a state file, beside `drover simulator` and a real API server."""
import base64
import json
import sys
import urllib.request
import uuid
from collections.abc import Iterator
from typing import Any

from commands import run_once
from lab import Lab
from lab.api import succeeds, wait
from lab.simulator import simulator
from lab.team import deployment

ALLOCATABLE = {"cpu": "4", "memory": "16Gi", "pods": "110"}
PODS_PER_NODE = 30
REPLICAS = 10
RUNS = 3
WRITES_PER_TRANSACTION = 100
Object = dict[str, Any]


def sample_pod(lab: Lab) -> Object:
    """With the defaults, the status and the managed fields that a real one has."""
    probe = {"httpGet": {"path": "/healthz", "port": 8080}}
    containers = [{"name": name, "image": f"shop/{name}:1.0", "readinessProbe": probe, "livenessProbe": probe,
                   "env": [{"name": f"SETTING_{n}", "value": "something"} for n in range(10)],
                   "resources": {"requests": {"cpu": "50m", "memory": "128Mi"}}} for name in ("main", "proxy")]
    lab.api.create("Pod", "default", {"metadata": {"name": "sample"}, "spec": {"containers": containers}})
    conditions = [{"type": kind, "status": "True"} for kind in ("Initialized", "Ready", "ContainersReady")]
    pod: Object = lab.api.patch("Pod", "default", "sample",
                                {"status": {"phase": "Running", "conditions": conditions}}, "status")
    return pod


def objects_of(pod: Object, nodes: list[str]) -> Iterator[tuple[str, Object]]:
    """Deployments with requests of their own. Every third has a budget, and one in ten of those blocks."""
    def made(api_version: str, kind: str, name: str, meta: Object, **fields: Object) -> tuple[str, Object]:
        return f"/registry/{kind.lower()}s/default/{name}", {
            "apiVersion": api_version, "kind": kind, **fields,
            "metadata": {**meta, "namespace": "default", "name": name, "uid": str(uuid.uuid4())}}

    for number in range(len(nodes) * PODS_PER_NODE // REPLICAS):
        app, spec = f"app{number}", json.loads(json.dumps(pod["spec"]))
        spec["containers"][0]["resources"]["requests"]["memory"] = f"{64 + number % 500}Mi"
        selector = {"matchLabels": {"app": app}}
        yield made("apps/v1", "Deployment", app, {}, spec={
            "replicas": REPLICAS, "selector": selector, "template": {"spec": spec}})
        needed = REPLICAS - (number % 30 != 0)
        if number % 3 == 0:
            yield made("policy/v1", "PodDisruptionBudget", app, {}, spec={"selector": selector}, status={
                "expectedPods": REPLICAS, "currentHealthy": REPLICAS, "desiredHealthy": needed,
                "disruptionsAllowed": REPLICAS - needed})
        owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": f"{app}-x7", "uid": app, "controller": True}
        meta = {"labels": {"app": app, "pod-template-hash": "x7"}, "ownerReferences": [owner],
                "managedFields": pod["metadata"]["managedFields"]}
        for index in range(number * REPLICAS, (number + 1) * REPLICAS):
            yield made("v1", "Pod", f"{app}-x7-{index}", meta, status=pod["status"],
                       spec={**spec, "nodeName": nodes[index % len(nodes)]})


def fill(lab: Lab, nodes: list[str]) -> None:
    """Straight into etcd, which takes seconds where the API server would take many minutes."""
    def encoded(text: str) -> str:
        return base64.b64encode(text.encode()).decode()

    objects = list(objects_of(sample_pod(lab), nodes))
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for start in range(0, len(objects), WRITES_PER_TRANSACTION):
        puts = [{"requestPut": {"key": encoded(key), "value": encoded(json.dumps(obj))}}
                for key, obj in objects[start:start + WRITES_PER_TRANSACTION]]
        opener.open(f"{lab.plane.etcd_url}/v3/kv/txn", json.dumps({"success": puts}).encode()).close()
    wait(succeeds(lambda: lab.api.raw("GET", "/api/v1/pods?limit=1")), "the API server to catch up", 600)


def measure(drover: str, machines: int) -> dict[str, dict[str, float]]:
    result = {}
    with Lab(record=False) as lab, simulator(lab, drover) as cloud:
        def run(command: str, manifests: str) -> tuple[dict[str, float], str]:
            return run_once([drover, *command.split(), "-f", str(lab.plane.write("fleet.yaml", manifests)),
                             "--workload-kubeconfig", str(lab.plane.kubeconfig_file("lab"))], lab.plane.folder, cloud)

        def plan(case: str, manifests: str, expected: str) -> None:
            runs = [run("plan --skip-preflight", manifests) for _ in range(RUNS)]
            figures, text = min(runs, key=lambda each: each[0]["CPU, s"])
            if expected not in text or "unread" in text:
                sys.exit(f"{case} went wrong:\n{text[-3000:]}")
            result[case] = figures
            print(case, figures, file=sys.stderr)

        run("apply --yes --skip-preflight", deployment(machines))
        nodes = [node["metadata"]["name"] for node in lab.api.get("Node")["items"]]
        for name in nodes:
            lab.api.patch("Node", None, name, {"status": {"allocatable": ALLOCATABLE}}, "status")
        roll, pods = deployment(machines, "v1.34.0"), machines * PODS_PER_NODE
        plan("a roll, with no Pods", roll, "no Pod to move")
        fill(lab, nodes)
        plan(f"a roll, with {pods:,} Pods", roll, f"{pods} Pods on {machines} Nodes")
        plan("a scale-down by half, after which they do not fit", deployment(machines // 2), "no room")
    return result
