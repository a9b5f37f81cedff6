"""What `plan` says of the workloads, beside the drains that follow under the real scheduler and controllers.

PLAN_SEEDS=N runs the seeds below N, and PLAN_SEEDS=M-N those from M on.
"""
import itertools
import json
import os
import random
import subprocess
import time
import types

import pytest
import yaml

from lab import Lab
from lab.api import CORE, ApiError, dig, nest, path_of, wait
from lab.fleet import Fleet, annotations, condition, deleting, labels, name_of, names, node_of, rolling
from lab.managers import drover_binary
from lab.plane import free_port
from lab.provider import NAMESPACE_LABEL
from lab.simulator import simulator
from lab.team import Team, deployment
from lab.workloads import HOSTNAME, ZONE, Workloads, is_ready, pod_spec

SEEDS = range(*map(int, os.environ.get("PLAN_SEEDS", "6").split("-")))
ZONES = "abcd"  # One Node in each.
BUDGETS = [{"maxUnavailable": 0}, {"maxUnavailable": 1}, {"maxUnavailable": "50%"}, {"minAvailable": 1},
           {"minAvailable": 2}, {"minAvailable": "50%"}, {"minAvailable": "100%"}]


@pytest.fixture(scope="module")
def cluster():
    with Lab(separate_workload=True, record=False) as lab:
        lab.run()
        with Workloads(lab) as running:
            yield running
        lab.manager.stop_cleanly()


class Scene:
    """A deployment of four Nodes, and a namespace whose Pods run only on that fleet."""

    def __init__(self, cluster):
        self.cluster, self.api = cluster, cluster.api
        self.fleet = Fleet(cluster.lab)
        self.ns = self.fleet.ns
        self.zones, self.zoned = itertools.cycle(ZONES), set()
        self.replicas, self.bare = {}, set()
        self.is_sick = lambda pod, node: False
        cluster.kubelets.becomes_ready = lambda pod, node: not self.is_sick(pod, node)
        self.machines = self.fleet.deploy(len(ZONES), rolling("100%", 0))
        self.place_nodes()

    def close(self):
        self.api.delete("Namespace", None, self.ns)
        self.fleet.delete("MachineDeployment", "web")

    def place_nodes(self):
        for name in sorted(names(self.fleet.all("Node")) - self.zoned):
            self.api.patch("Node", None, name, nest("metadata.labels", {ZONE: next(self.zones)}))
            self.zoned.add(name)

    def add(self, app, replicas, kind="Deployment", cpu="10m", notes=None, **fields):
        pod = pod_spec(cpu, nodeSelector={NAMESPACE_LABEL: self.ns}, **fields)
        self.replicas[app] = replicas
        if kind != "Pod":
            self.cluster.deploy(self.ns, app, replicas, pod, kind, notes)
        for number in range(replicas if kind == "Pod" else 0):
            self.bare.add(app)
            self.cluster.create("Pod", self.ns, f"{app}-{number}", pod, labels={"app": app})
        return self.cluster.wait_for_ready(self.ns, app, replicas)

    def make_sick(self, is_sick):
        self.is_sick = is_sick
        self.cluster.kubelets.look_again()

    def run(self, *arguments, status=0):
        done = subprocess.run([drover_binary(), *map(str, arguments), "-n", self.ns,
                               "--kubeconfig", self.cluster.lab.plane.kubeconfig_file("lab")],
                              input="", capture_output=True, text=True, timeout=120)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    def manifest(self, *edits, replicas=len(ZONES)):
        spec = self.fleet.deployment_spec(replicas, rolling("100%", 0), *edits)
        spec["selector"] = self.fleet.deployment()["spec"]["selector"]
        spec["template"]["metadata"] = self.fleet.deployment()["spec"]["template"]["metadata"]
        return self.cluster.lab.plane.write("web.yaml", yaml.safe_dump({
            "apiVersion": f"{CORE}/v1beta2", "kind": "MachineDeployment", "metadata": {"name": "web"}, "spec": spec}))

    # Coming to rest

    def is_calm(self, pods):
        """Whether the scheduler, the kubelets and the controllers have nothing left to do."""
        nodes = {name_of(node): node for node in self.fleet.all("Node")}
        for pod in pods:
            node = nodes.get(dig(pod, "spec.nodeName"))
            if deleting(pod) or (condition(pod, "Ready") != str(not self.is_sick(pod, node)) if node else
                                 condition(pod, "PodScheduled") != "False"):
                return False
        apps = [labels(pod)["app"] for pod in pods if "drover/released" not in annotations(pod)]
        if any(apps.count(app) != count for app, count in self.replicas.items() if app not in self.bare):
            return False
        # The disruption controller tells only one of a Pod's two budgets of a change.
        budgets = {name_of(each): each["status"] for each in self.api.get("PodDisruptionBudget", self.ns)["items"]}
        healthy = [labels(pod)["app"] for pod in pods if is_ready(pod)]
        return all(status.get("observedGeneration") and not status.get("disruptedPods")
                   and status["currentHealthy"] == healthy.count(app)
                   for app, status in budgets.items() if app in self.replicas and f"{app}-too" not in budgets)

    def await_calm(self):
        wait(lambda: self.is_calm(self.api.get("Pod", self.ns)["items"]), "the workloads", period=0.2)

    def refuses_eviction(self, pod):
        body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name_of(pod)}}
        try:
            self.api.call("POST", path_of("Pod", self.ns, name_of(pod), "eviction") + "?dryRun=All", body)
        except ApiError as error:
            return error.code != 404
        return False

    def awaits_surge(self, pod):
        return "drover/released" in annotations(pod) and labels(pod)["app"] in pending_apps(self)

    def removed(self, machines):
        return names(self.machines) - names(machine for machine in machines if not deleting(machine))

    def stuck_pods(self, going, skipped):
        """None while anything still moves. Then the Pods that cannot be evicted."""
        self.place_nodes()
        machines = self.fleet.get("Machine", None)["items"]
        draining = {node_of(machine) for machine in machines if deleting(machine)}
        pods = self.api.get("Pod", self.ns)["items"]
        left = [pod for pod in pods if dig(pod, "spec.nodeName") in draining and labels(pod)["app"] not in skipped]
        if (len(self.removed(machines)) == going
                and {pod["spec"]["nodeName"] for pod in left} == draining
                and self.is_calm(pods)
                and all(self.awaits_surge(pod) or self.refuses_eviction(pod) for pod in left)):
            return left, {name_of(pod): pod["metadata"]["resourceVersion"] for pod in pods}
        return None

    def await_rest(self, going, skipped):
        """The apps that hold drains up. The scheduler tries a Pod again within 2 s of a change."""
        def has_rested():
            first = self.stuck_pods(going, skipped)
            if first and first[0]:
                time.sleep(2)
            return first if first and first == self.stuck_pods(going, skipped) else None
        return {labels(pod)["app"] for pod in wait(has_rested, "the drains to come to rest", 240, 0.3)[0]}


@pytest.fixture
def scene(cluster):
    made = Scene(cluster)
    yield made
    for kind in "pods", "poddisruptionbudgets":  # pytest shows this if the test has failed.
        print(cluster.plane.kubectl("get", kind, "-n", made.ns, "-o", "wide").stdout)
    print(*(f"{name_of(m)}: {condition(m, 'Deleting', 'message')}" for m in made.fleet.machines()), sep="\n")
    made.close()


class RandomWorkloads:
    """Each budget is named after its app, with "-too" for a second one."""

    def __init__(self, scene, dice):
        self.scene, self.dice = scene, dice
        self.crashing, self.sick, self.lenient, self.skipped = set(), set(), set(), set()
        self.large_pods_left = len(ZONES)
        for number in range(dice.randint(4, 7)):
            self.add_app(f"app{number}")

    def add_pods(self, app):
        scene, dice = self.scene, self.dice
        replicas = dice.choice([1, 1, 2, 3, 4])
        shape = dice.choice(["plain", "plain", "surging", "StatefulSet", "Pod", "large", "apart", "volume"])
        if shape == "large" and replicas <= self.large_pods_left:
            self.large_pods_left -= replicas
            return scene.add(app, replicas, cpu="3")
        if shape == "apart":
            term = {"topologyKey": HOSTNAME, "labelSelector": {"matchLabels": {"app": app}}}
            return scene.add(app, replicas, affinity={
                "podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}})
        if shape == "volume":
            scene.cluster.add_claim(scene.ns, app, dice.choice(ZONES))
            return scene.add(app, replicas, volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": app}}])
        if shape == "surging":
            return scene.add(app, replicas, notes={"drover/surge-before-evict": "true"})
        return scene.add(app, replicas, shape if shape in ("StatefulSet", "Pod") else "Deployment")

    def add_app(self, app):
        scene, dice = self.scene, self.dice
        pods = self.add_pods(app)
        health = dice.choice(["well", "well", "well", "one sick", "crashing"])
        if health == "crashing":
            self.crashing.add(app)
        elif health == "one sick":
            self.sick.add(min(pods, key=name_of)["metadata"]["uid"])
        policy = dice.choice([None, "IfHealthyBudget", "AlwaysAllow"])
        if policy == "AlwaysAllow" and health != "well":
            self.lenient.add(app)
        for name in [app, f"{app}-too"][:dice.choice([0, 1, 1, 1, 1, 1, 1, 2])]:
            scene.cluster.add_budget(scene.ns, name, selector={"matchLabels": {"app": app}},
                                     unhealthyPodEvictionPolicy=policy, **dice.choice(BUDGETS))
        if dice.random() < 0.1:
            self.skipped.add(app)
            scene.fleet.create("MachineDrainRule", app, {
                "drain": {"behavior": "Skip"}, "pods": [{"selector": {"matchLabels": {"app": app}}}]})

    def sickness(self, going_nodes):
        """A sick Pod's replacement that lands on another Node that goes is sick too. If it were well, its
        budget could keep it there, and no plan can foresee a recovery."""
        known = {pod["metadata"]["uid"] for pod in self.scene.cluster.pods(self.scene.ns)}
        return lambda pod, node: (
            labels(pod)["app"] in self.crashing or pod["metadata"]["uid"] in self.sick
            or (labels(pod)["app"] in self.lenient and pod["metadata"]["uid"] not in known
                and name_of(node) in going_nodes))


def pending_apps(scene):
    return {labels(pod)["app"] for pod in scene.api.get("Pod", scene.ns)["items"] if not dig(pod, "spec.nodeName")}


def apps_with(findings, wanted):
    return {each["name"].removesuffix("-too") for each in findings if wanted(each)}


@pytest.mark.parametrize("seed", SEEDS)
def test_each_prediction_agrees_with_the_drains(scene, seed):
    dice = random.Random(seed)
    workloads = RandomWorkloads(scene, dice)
    scene.make_sick(workloads.sickness(set()))
    scene.await_calm()

    replicas = [4, 3, 2, 4, 1, 0][seed % 6]
    edits = [nest("template.spec.infrastructureRef.name", "v2")] if replicas == len(ZONES) else []
    has_timeout = dice.random() < 0.15
    edits += [nest("template.spec.deletion.nodeDrainTimeoutSeconds", 3)] * has_timeout
    file = scene.manifest(*edits, replicas=replicas)
    plan = json.loads(scene.run("plan", "-f", file, "-o", "json"))
    findings, ending = plan["workloads"]["findings"], set(plan["groups"][0]["ending"])
    print(json.dumps(findings, indent=1))
    assert plan["workloads"]["checked"]
    will_block = apps_with(findings, lambda each: each["blocks"] and each["certain"])
    may_block = apps_with(findings, lambda each: each["blocks"])
    busy = apps_with(findings, lambda each: each["type"] == "budgetBusy")
    scene.run("plan", "-f", file, "--fail-on", "blocked", status=3 if may_block else 0)

    scene.make_sick(workloads.sickness({node_of(m) for m in scene.machines if name_of(m) in ending}))
    scene.fleet.patch("MachineDeployment", "web", {"spec": yaml.safe_load(file.read_text())["spec"]})
    if has_timeout:
        assert not may_block
        wait(lambda: scene.place_nodes() or not ending & names(scene.fleet.machines()), "the drains to time out")
        return
    stuck = scene.await_rest(len(ending), workloads.skipped)
    assert scene.removed(scene.fleet.get("Machine", None)["items"]) == ending
    assert will_block | (busy & workloads.crashing) <= stuck <= may_block | busy

    scene.make_sick(lambda pod, node: False)
    stuck = scene.await_rest(len(ending), workloads.skipped)
    assert will_block <= stuck <= may_block
    print(f"agreed: {len(will_block)} will block, {len(may_block - will_block)} may ({len(stuck - will_block)} did), "
          f"{len(busy)} busy, {len(scene.replicas) - len(may_block | busy)} will not")

    # Pods compete for CPU, so the plan cannot say whose are left over.
    homeless = apps_with(findings, lambda each: each["type"] in ("noRoom", "volumeStranded"))
    by_cpu = apps_with(findings, lambda each: each.get("resource") == "cpu")
    assert homeless - by_cpu - stuck - workloads.skipped <= pending_apps(scene)
    wait(lambda: all(app in homeless or by_cpu for app in pending_apps(scene)), "the other Pods to find Nodes")


def test_what_people_and_gates_are_told(scene):
    file = scene.manifest(nest("template.spec.infrastructureRef.name", "v2"))
    scene.add("web", 2)
    assert "Workloads: 2 Pods on 4 Nodes, and nothing in the way\n\nPlan: 4 machines to replace.\n" in scene.run(
        "plan", "-f", file, "--fail-on", "blocked")

    [pod] = scene.add("db", 1, "StatefulSet")
    scene.add("debug", 5, "Pod")
    scene.cluster.add_budget(scene.ns, "db", minAvailable=1)
    scene.await_calm()
    block = (f"PodDisruptionBudget {scene.ns}/db never allows an eviction: it needs 1 healthy Pod of 1 "
             f"(db-0 on {pod['spec']['nodeName']})")
    text = scene.run("apply", "-f", file, "--yes", "--fail-on", "blocked", status=3)
    assert f"    blocks    {block}\n" in text and "Plan: 4 machines to replace. A drain will block." in text
    assert text.count("has no controller") == 3 and "and 2 more of these" in text
    assert scene.run("plan", "-f", file, "--verbose").count("has no controller") == 5
    assert f"> - `blocks: {block}`" in scene.run("plan", "-f", file, "-o", "markdown")
    assert block in scene.run("delete", "md/web", status=1)  # Nobody answers its question.
    assert not scene.removed(scene.fleet.get("Machine", None)["items"])


def test_pods_that_cannot_be_read_pass_no_gate(scene):
    file, workload = scene.manifest(replicas=0), scene.cluster.plane
    scene.add("db", 1)
    scene.cluster.add_budget(scene.ns, "db", minAvailable=1)
    scene.await_calm()

    def plan_with(kubeconfig, cause):
        flags = ["--workload-kubeconfig", kubeconfig] if kubeconfig else []
        text = scene.run("plan", "-f", file, *flags, "--fail-on", "blocked", status=3)
        assert cause in text and "nothing in the way" not in text and "no Pod to move" not in text
        assert not json.loads(scene.run("plan", "-f", file, *flags, "-o", "json"))["workloads"]["checked"]
        return text

    assert "Not all workloads could be checked." in plan_with(workload.kubeconfig_file("planner"), "forbidden")
    plan_with(workload.kubeconfig_file("lab", free_port()), "cannot list namespaces")
    plan_with(scene.cluster.lab.plane.kubeconfig_file("lab"), "the kubeconfig leads to another cluster")
    plan_with(workload.folder / "missing", "missing")

    for arguments in (["clusterrole", "pods", "--verb=list", "--resource=namespaces,nodes,pods,poddisruptionbudgets"],
                      ["clusterrolebinding", "pods", "--clusterrole=pods", "--user=planner"]):
        assert workload.kubectl("create", *arguments).returncode == 0
    wait(lambda: workload.kubectl("auth", "can-i", "list", "pods", "--as=planner").returncode == 0, "the role")
    assert "A drain will block." in plan_with(workload.kubeconfig_file("planner"), "cannot list deployments")
    events = [json.loads(line) for line in workload.audit_log.read_text().split("\n")[:-1] if '"planner"' in line]
    assert {(each["verb"], "limit=" in each["requestURI"]) for each in events} == {("list", True)}

    scene.fleet.set_kubeconfig(workload.kubeconfig("lab").replace("token:", "exec: {command: 'false'}\n    token:"))
    plan_with(None, "may run no command")
    scene.fleet.set_kubeconfig(workload.kubeconfig("manager-workload"))


def test_on_a_state_file(cluster):
    lab = types.SimpleNamespace(plane=cluster.plane, api=cluster.api)
    with simulator(lab) as cloud:
        team = Team(lab, cloud)
        store = {"user": None, "workload": cluster.plane.kubeconfig_file("lab")}
        team.run("apply", "-f", team.file(deployment(2)), "--yes", **store)
        node = min(name_of(each) for each in cluster.api.get("Node")["items"] if NAMESPACE_LABEL not in labels(each))
        cluster.kubelets.becomes_ready = lambda pod, node: True
        cluster.deploy("shop", "db", 1, pod_spec(nodeName=node))
        cluster.add_budget("shop", "db", maxUnavailable=0)
        wait(lambda: dig(cluster.api.get("PodDisruptionBudget", "shop", "db"), "status.currentHealthy"), "the budget")

        text = team.run("plan", "-f", team.file(deployment(2, "v1.34.0")), "--fail-on", "blocked", status=3, **store)
        assert "PodDisruptionBudget shop/db never allows an eviction" in text
        text = team.run("apply", "-f", team.file(deployment(1)), "--fail-on", "blocked", "--yes", **store)
        assert "Workloads: no Pod to move from 1 Node" in text  # The scale-down takes the other one.
        assert [pod["spec"]["nodeName"] for pod in cluster.ready_pods("shop", "db")] == [node]
