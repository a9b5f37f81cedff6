"""Commands that run the controllers themselves, on an API server with no manager. KILLS=50 makes a longer run."""
import datetime
import os
import random
import re
import signal
import time

import pytest
import yaml

from lab.api import dig, nest, wait
from lab.fleet import annotations, condition, deleting, name_of, names
from lab.marks import assert_no_secret
from lab.proxy import Proxy
from lab.simulator import EXAMPLES, kubeconfig_secrets, with_secret
from lab.team import deployment, new_team
from manual import Reader, blocks, commands

OLD, NEW = "v1.33.5", "v1.33.6"


@pytest.fixture
def team():
    with new_team() as made:
        yield made


def test_commands_take_turns(team):
    apply = ["apply", "--yes", "-f", team.file(deployment(2))]
    plan = team.run("plan", *apply[2:], user="planner")
    assert "2 machines to create" in plan and "Cluster lab is taken to be this same cluster" in plan
    assert {event["verb"] for event in team.requests("planner")} <= {"get", "list", "watch"}

    # Of two that start together one is refused, and a third waits.
    both = [team.start(*apply), team.start(*apply)]
    loser = wait(lambda: next((each for each in both if each.child.poll() is not None), None), "a refusal")
    [winner] = [each for each in both if each is not loser]
    refusal = team.finish(loser, 1)
    assert re.search(rf"process {winner.pid}\b.* has held the Lease drover-system/drover since 20", refusal)
    assert "the fleet may be changing" in team.run("plan", *apply[2:], user="planner")
    assert "while waiting for the Lease" in team.run(*apply, "--wait", "--timeout=1s", status=1)
    assert "has held the Lease" in team.run("install", "--image=drover:1", user="lab", status=1)
    patient = team.start(*apply, "--wait", user="colleague")
    assert "2 machines ready" in team.finish(winner)
    assert re.search(r"Waiting for it(.*\n)+unchanged +MachineDeployment", team.finish(patient))
    team.assert_whole(2, OLD)
    assert len(team.instances()) == 2 and team.holder() is None

    # Edits join the run that is under way, and outlast it.
    node = team.machines()[0]["status"]["nodeRef"]["name"]
    team.api.create("Pod", "default", {"metadata": {"name": "web"}, "spec": {
        "nodeName": node, "containers": [{"name": "main", "image": "none"}]}})
    watcher = team.start(*apply, "--watch")
    team.await_output(watcher, "Keeping the fleet healthy")
    team.run("rollout", "pause", "md/batch", user="colleague")
    assert "and runs the controllers" in team.run("rollout", "resume", "md/batch", user="colleague")
    before = names(team.machines())
    restart = team.start("rollout", "restart", "md/batch", "--yes", user="colleague")
    team.await_machines(4)
    watcher.child.terminate()
    team.finish(watcher)
    assert "this one carries on" in team.finish(restart)
    team.assert_whole(2, OLD)
    assert not names(team.machines()) & before and not team.api.get("Pod")["items"]

    # The Lease is kept while the question waits for its answer.
    assert "2 machines to delete" in team.run("delete", *apply[2:], stdin_from="sleep 14; echo y")
    assert not team.api.get("Node")["items"] and not team.api.get("Secret", "default")["items"]
    assert not list(team.home.iterdir())


def test_a_joining_edit_brings_its_own_limit(team):
    """The holder's plan ends no machine, and the edit's plan ends one."""
    team.run("apply", "-f", team.file(deployment(1)))
    team.run("rollout", "pause", "md/batch")
    team.api.patch("MachineDeployment", "default", "batch", nest("spec.template.spec.version", NEW))
    other = deployment(1).split("---\n")[-1].replace("  name: batch\n", "  name: other\n")
    other = other.replace("      version:", "      minReadySeconds: 45\n      version:")
    holder = team.start("apply", "--yes", "-f", team.lab.plane.write("other.yaml", other))
    team.await_output(holder, "created")
    output = team.run("rollout", "resume", "md/batch", "--yes", user="colleague")
    assert "1 machine to replace" in output and "carries on" not in output
    team.finish(holder)
    assert sorted(m["spec"]["version"] for m in team.machines()) == [OLD, NEW]


def test_edits_with_kubectl_are_checked(team):
    def edit(kind, name, path, value):
        done = team.lab.plane.kubectl("patch", kind, name, "--type=merge", "-p", yaml.safe_dump(nest(path, value)))
        assert done.returncode == 0, done.stderr

    apply = ["apply", "-f", team.file(deployment(1))]
    team.run(*apply)
    assert dig(team.api.get("MachineDeployment", "default", "batch"), "spec.selector.matchLabels")

    # A rule for updates, with a file that leaves the object alone.
    cluster_only = ["-f", team.lab.plane.write("cluster.yaml", deployment(1).split("---\n")[0])]
    edit("awsmachinetemplate", "batch-1", "spec.template.spec.instanceType", "p5.48xlarge")
    for command in "plan", "apply":
        assert re.search(r"AWSMachineTemplate default/batch-1 was written without drover.*\n.*spec\.template\.spec",
                         team.run(command, *cluster_only, status=1))
    edit("awsmachinetemplate", "batch-1", "spec.template.spec.instanceType", "c6i.xlarge")

    # A command that is running stops, and has not acted on the rest of the edit.
    watcher = team.start(*apply, "--watch")
    team.await_output(watcher, "Keeping the fleet healthy")
    edit("md", "batch", "spec", {"replicas": 5, **nest("rollout.strategy.rollingUpdate.maxSurge", 0)})
    assert "MachineDeployment default/batch was written without drover" in team.finish(watcher, 1)
    assert len(team.lab.machine_uids) == 1 and team.holder() is None
    team.run(*apply)
    team.assert_whole(1, OLD)

    # A valid edit is in the plan.
    edit("md", "batch", "spec.replicas", 0)
    assert "1 machine to delete" in team.run("plan", *cluster_only, user="planner")

    assert "no apply is running" in team.run("rollout", "status", "md/batch", user="planner", status=1)

    # The CRDs of another release could drop fields.
    team.api.patch("CustomResourceDefinition", None, "clusters.cluster.x-k8s.io",
                   nest("metadata.annotations", {"drover/no-manager": "older"}))
    assert "install --no-manager` again" in team.run(*apply, status=1)
    team.run("install", "--no-manager", user="lab")
    team.run(*apply)
    team.assert_whole(1, OLD)

    # An edit that would end a machine stops the apply whose plan did not show that.
    [kept] = team.machines()
    growing = team.start("apply", "-f", team.file(deployment(2)))
    team.await_machines(2)
    edit("md", "batch", "spec.replicas", 0)
    assert "the plan showed 0 of the machines" in team.finish(growing, 1)
    assert not deleting(team.api.get("Machine", "default", name_of(kept)))

    # The serial tells objects that were restored from a backup.
    [serial] = [lease for lease in team.api.get("Lease", "kube-system")["items"] if "drover" in name_of(lease)]
    team.api.patch("Lease", "kube-system", name_of(serial), nest("spec.leaseTransitions", 1000))
    assert "StateOutdated" in team.run("plan", *apply[1:], user="planner", status=1)
    assert "StateOutdated" in team.run(*apply, "--yes", status=1)


def test_killed_runners_lose_and_double_nothing(team):
    def fewest_and_most(changes):
        machines, fewest, most = {}, replicas, 0
        for change in changes:
            if change.kind == "Machine":
                machines[name_of(change.obj)] = None if change.gone else change.obj
            present = list(filter(None, machines.values()))
            most = max(most, len(present))
            if change.version > since:
                fewest = min(fewest, sum(condition(m, "Ready") == "True" and not deleting(m) for m in present))
        return fewest, most

    replicas, kills, rollouts, wanted = 3, 0, 0, int(os.environ.get("KILLS", "3"))
    dice, changes = random.Random(int(os.environ.get("SEED", "1"))), team.lab.history["default"]
    apply = ["apply", "--yes", "-f", team.file(deployment(replicas))]
    team.run(*apply)
    since = int(team.api.get("Machine")["metadata"]["resourceVersion"])
    while kills < wanted:
        rollouts += 1
        version = f"v1.33.{5 + rollouts}"
        team.file(deployment(replicas, version))
        while True:
            # Counting changes and not seconds makes the kills fall into the work on any computer.
            moment = len(changes) + dice.randint(1, max(6, 60 // wanted))
            runner = team.start(*apply)
            wait(lambda: runner.child.poll() is not None or (kills < wanted and len(changes) >= moment),
                 "the runner to get on", 300, period=0.002)
            if runner.stop() != -signal.SIGKILL:
                break
            kills += 1
            if kills == 1:
                assert f"process {runner.pid}," in team.holder()
            else:  # The Lease has been seen to lapse once, and its holder is known to be dead.
                team.api.patch("Lease", "drover-system", "drover", nest("spec.holderIdentity", None))
        team.finish(runner)
        team.assert_whole(replicas, version)
        launched = replicas * (rollouts + 1)
        assert len(team.lab.machine_uids) == len(team.nodes_ever()) == len(team.instances()) == launched
    assert fewest_and_most(changes) == (replicas, 2 * replicas)
    print(kills, "kills in", rollouts, "rollouts")


def test_a_runner_that_has_lost_the_lease_sends_nothing(team):
    def sent_since(moment):
        return [event["requestURI"] for event in team.requests("applier")
                if datetime.datetime.fromisoformat(event["requestReceivedTimestamp"]).timestamp() > moment]

    apply = ["apply", "--yes", "-f", team.file(deployment(2))]
    frozen = team.start(*apply)
    wait(lambda: team.lab.machine_uids, "the first Machine", period=0.002)
    frozen.child.send_signal(signal.SIGSTOP)
    successor = team.start(*apply, user="colleague")
    team.await_output(successor, "Plan:")
    woken = time.time()
    frozen.child.send_signal(signal.SIGCONT)
    assert "has lost the Lease" in team.finish(frozen, 1)
    assert "the Lease is free in 15 s" in team.finish(successor)
    assert not sent_since(woken)
    team.assert_whole(2, OLD)
    assert len(team.instances()) == 2

    # One that is cut off has stopped by the time that the next one starts.
    with Proxy(team.lab.plane) as proxy:
        cut_off = team.start(*apply, "--watch", port=proxy.port)
        team.await_output(cut_off, "Keeping the fleet healthy")
        proxy.refuse = lambda request: "/namespaces/drover-system/leases" in request.path and 503
        successor = team.start(*apply, "--wait", user="colleague")
        wait(lambda: f"process {successor.pid}," in (team.holder() or "") or successor.child.poll() is not None,
             "the Lease to pass on")
        assert cut_off.child.poll() == 1
        team.finish(successor)


def test_from_a_file_to_the_cluster_to_a_manager(team):
    def fleet():
        return names(team.machines()), names(team.api.get("Node")["items"])

    example = with_secret("azure-scale-set")
    apply = ["apply", "--yes", "-f", team.file(example.read_text())]
    admin = team.lab.plane.kubeconfig_file("lab")
    team.run(*apply, "--workload-kubeconfig", admin, user=None)
    assert "Moved" in team.run("move", "--to-kubeconfig", admin, "--workload-kubeconfig", admin, user=None)
    moved = fleet()
    assert "Plan: no changes" in team.run("plan", *apply[2:], user="planner")
    team.run(*apply)
    assert fleet() == moved

    team.file(example.read_text().replace("replicas: 3", "replicas: 4"))
    team.run(*apply)
    grown = fleet()
    assert len(grown[1]) == 4 and grown[0] > moved[0]

    made = team.lab.plane.kubectl("apply", "-f", "-", stdin=kubeconfig_secrets(team.lab, example))
    assert made.returncode == 0, made.stderr
    team.lab.run(env=team.cloud)
    assert "run `drover uninstall` first" in team.run("install", "--no-manager", user="lab", status=1)
    assert "has no manager" not in team.run(*apply, user="lab")
    assert fleet() == grown
    infrastructure = yaml.safe_load(team.lab.plane.kubectl("get", "azureclusters", "-o", "yaml").stdout)["items"][0]
    assert "cluster.x-k8s.io/managed-by" in annotations(infrastructure)

    # Only the owner of the instances may end them.
    team.file(example.read_text().replace("replicas: 3", "replicas: 2"))
    team.run(*apply, user="lab")
    wait(lambda: len(fleet()[1]) == 2, "the pool to shrink")
    assert team.nodes_ever() == grown[1] and len(team.lab.machine_uids) == 4
    team.lab.manager.stop_cleanly()


def with_kubeadm(objects):
    """The pool's bootstrap Secret gives way to a KubeadmConfig."""
    group, token = "bootstrap.cluster.x-k8s.io", {"apiServerEndpoint": "a:6443", "caCertHashes": ["sha256:" + "0" * 64]}
    [pool] = [obj for obj in objects if obj["kind"] == "MachinePool"]
    pool["spec"]["template"]["spec"]["bootstrap"] = {
        "configRef": {"apiGroup": group, "kind": "KubeadmConfig", "name": "join"}}
    return [*(obj for obj in objects if obj["kind"] != "Secret"),
            {"apiVersion": f"{group}/v1beta2", "kind": "KubeadmConfig", "metadata": {"name": "join"},
             **nest("spec.joinConfiguration.discovery.bootstrapToken", token)}]


def test_the_printed_rights_suffice_for_other_kinds(team):
    """The lab's API server takes no token of a cloud, so AKS and EKS are reached with the store's kubeconfig."""
    for example in "aks-pool", "eks-node-group", "azure-deployment", "azure-scale-set":
        path = with_secret(example) if example.startswith("azure") else EXAMPLES / f"{example}.yaml"
        objects = list(yaml.safe_load_all(path.read_text()))
        prefix = "kubeadm-" if example == "azure-scale-set" else ""
        objects = with_kubeadm(objects) if prefix else objects
        files = ["-f", team.file(yaml.safe_dump_all(objects))]
        assert "to create" in team.run("plan", *files, user=f"{prefix}planner")
        team.run("apply", *files, user=f"{prefix}applier")
        assert team.api.get("Node")["items"]
        assert "Plan: no changes" in team.run("plan", *files, user=f"{prefix}planner")

        team.file(yaml.safe_dump_all(obj for obj in objects if not obj["kind"].endswith(("Pool", "Deployment"))))
        team.run("apply", "--prune", "--yes", *files, user=f"{prefix}applier")
        assert not team.api.get("Node")["items"]
        team.run("delete", "--yes", *files, user=f"{prefix}applier")


GH = """#!/bin/sh
case "$1 $2 $3 $4" in
"pr comment 7 --body-file") cat "$5" ;;
"run download --name plan-abc") cp "$ARTIFACTS"/plan-abc/* . ;;
*) exit 1 ;;
esac
"""


def test_the_page_and_its_workflow(team, tmp_path):
    def expand(text):
        return re.sub(r"\$\{\{ (\S+) }}", lambda found: context[found[1]], text)

    def job(name, manifest, status=0):
        """On a new runner. Returns what its steps print."""
        runner = Reader(tmp_path / f"runner-{next(team.serial)}", team.cloud)
        runner.put("fleet/workers.yaml", team.file(manifest))
        (runner.folder / "bin" / "gh").write_text(GH)
        (runner.folder / "bin" / "gh").chmod(0o755)
        runner.variables.update(RUNNER_TEMP=str(runner.folder), ARTIFACTS=str(tmp_path))
        output, steps = "", workflow["jobs"][name]["steps"]
        for step in steps:
            variables = {**workflow["env"], **step.get("env", {})}
            runner.variables.update({key: expand(text) for key, text in variables.items()})
            if "run" in step:
                output += runner.type(expand(step["run"]), status if step is steps[-1] else 0)
            elif "upload-artifact" in step["uses"]:
                saved = tmp_path / expand(step["with"]["name"]) / step["with"]["path"]
                saved.parent.mkdir(exist_ok=True)
                saved.write_text((runner.folder / step["with"]["path"]).read_text())
                assert_no_secret(team.lab, saved.read_text(), output)
        return output

    reader, pool = Reader(tmp_path / "reader", team.cloud), (EXAMPLES / "aws-pool.yaml").read_text()
    reader.put("prod.kubeconfig", team.lab.plane.kubeconfig_file("lab"))
    reader.put("workers.yaml", EXAMPLES / "aws-pool.yaml")
    typed = "".join(reader.type(command.line) for command in commands("team.md"))
    assert re.search(r"Installed(.*\n)+Plan: 3 machines to create(.*\n)+Done in .*: 3 machines ready", typed)

    [workflow] = [yaml.safe_load(text) for language, text in blocks("team.md") if language == "yaml"]
    context = {"github.token": "token", "github.event.number": "7", "github.event.pull_request.head.sha": "abc",
               "env.ARTIFACT": "plan-abc", "secrets.PLAN_KUBECONFIG": team.lab.plane.kubeconfig("planner"),
               "secrets.APPLY_KUBECONFIG": team.lab.plane.kubeconfig("applier").replace(": lab\n", ": other\n")}
    smaller = pool.replace("replicas: 3", "replicas: 2")
    assert "1 machine to delete" in job("plan", smaller)
    assert "no longer holds" in job("apply", pool.replace("replicas: 3", "replicas: 1"), status=1)
    assert "2 machines ready" in job("apply", smaller)
    assert len(team.api.get("Node")["items"]) == 2
