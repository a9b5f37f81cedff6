"""drover history, and the Events of pools, on a state file."""
import getpass
import json
import os
import re
import signal
import socket
import subprocess

import pytest

from samples import objects_in, rendered
from workspace import CORE, EXAMPLES, POOL_WITH_SECRET, document, fleet

MARK = "hunter2-0451"


def history(here, *arguments):
    return json.loads(here.run("history", "-o", "json", *arguments).stdout)["items"]


def ends(here, *arguments):
    return [entry for entry in history(here, *arguments) if entry["action"] == "ended"]


def nodes(here):
    return {(node["metadata"]["name"], node["spec"]["providerID"]) for node in here.get("nodes")}


def places(entries):
    return sorted((entry["node"], entry["instance"]) for entry in entries)


@pytest.mark.parametrize("name", ["aws-deployment", "aws-pool", "eks-node-group", "azure-deployment",
                                  "azure-scale-set", "aks-pool"])
def test_each_machine_joins_once_and_ends_once_for_its_reason(here, name):
    def apply(replicas):
        text = re.sub(r"replicas: \d+", f"replicas: {replicas}", (EXAMPLES / f"{name}.yaml").read_text())
        (here.folder / "fleet.yaml").write_text(text)
        here.apply("fleet.yaml")
        return nodes(here)

    first, fewer = apply(3), apply(2)
    here.variables["KUBERNETES_VERSION"] = "v1.34.1"
    upgraded = apply(2)
    events = [(event["involvedObject"]["kind"], event["reason"]) for event in here.get("events")]
    kind = "MachineDeployment" if "deployment" in name else "MachinePool"
    assert events.count((kind, "SuccessfulScale")) == events.count((kind, "RolloutComplete")) == 1
    here.run("delete", "-f", "fleet.yaml", "--yes")

    machines = history(here, "--type", "machine")
    assert {entry["kind"] for entry in machines} == {kind} and not fewer & upgraded
    joined = [entry for entry in machines if entry["action"] == "joined"]
    assert places(joined) == places(ends(here)) and len(machines) == 2 * len(joined)
    assert places(ends(here, "--reason", "ScaledDown")) == sorted(first - fewer)
    assert set(places(ends(here, "--reason", "outdated"))) >= fewer
    assert places(ends(here, "--reason", "GroupDeleted")) == sorted(upgraded)
    node, instance = min(upgraded)
    assert history(here, node) == history(here, f"node/{node}") == history(here, instance)
    assert [entry["action"] for entry in history(here, node)] == ["joined", "ended"]


def test_a_change_has_its_author_and_its_fields(here):
    def git(*arguments):
        return subprocess.run(["git", "-c", "user.name=a", "-c", "user.email=a@example.com", *arguments], check=True,
                              cwd=here.folder, env=here.variables, capture_output=True, text=True).stdout.strip()

    here.variables = {"PATH": os.environ["PATH"], "GIT_CEILING_DIRECTORIES": str(here.folder.parent)}
    here.apply(fleet())
    created = history(here, "--type", "change")
    assert [entry["action"] for entry in created] == ["created"] * 4 and "commit" not in created[0]
    assert {"path": "spec.template.spec.image", "new": "one"} in history(here, "md/web")[1]["fields"]

    here.write(fleet(replicas=4))
    git("init")
    git("add", "fleet.yaml")
    git("commit", "-m", "Grow")
    for _ in range(2):
        here.apply("fleet.yaml")
    here.plan(fleet(replicas=9))
    here.apply(fleet(replicas=1), "--fail-on", "remove", status=3)
    [entry] = history(here, "--type", "change")[4:]
    assert entry == {"time": entry["time"], "type": "change", "action": "changed", "kind": "MachineDeployment",
                     "namespace": "default", "name": "web", "command": "apply", "user": getpass.getuser(),
                     "host": socket.gethostname(), "commit": git("rev-parse", "HEAD"),
                     "fields": [{"path": "spec.replicas", "old": 3, "new": 4}]}

    here.variables["GITHUB_ACTOR"] = "reviewer"
    here.apply(fleet(replicas=5))
    here.run("rollout", "pause", "md/web")
    edited, paused = history(here, "--user", "reviewer")
    assert edited["modified"] and paused["command"] == "rollout pause md/web" and "commit" not in paused
    assert paused["fields"] == [{"path": "spec.paused", "new": True}]
    assert re.search(rf"Z  apply by reviewer@\S+, commit {entry['commit'][:10]} with local edits\n"
                     r"    changed md/web\n        spec.replicas: 4 → 5\n", here.run("history").stdout)


def test_it_holds_no_secret(here):
    def objects(text):
        found = objects_in(rendered(POOL_WITH_SECRET))
        config = document(f"bootstrap.{CORE}/v1beta2", "KubeadmConfigTemplate", "spare", spec={"template": {"spec": {
            "files": [{"path": "/etc/key", "content": text}], "users": [{"name": "core", "passwd": text}],
            "preKubeadmCommands": [text]}}})
        secret = document("v1", "Secret", "extra", stringData={"value": text})
        pool = next(each for each in found if each["kind"] == "MachinePool")
        for each in secret, pool:
            each["metadata"]["annotations"] = {"note": text, "example.com/proxy": f"http://me:{text}@proxy"}
        return [*found, config, secret]

    here.apply(objects(f"{MARK}-a"))
    here.apply(objects(f"{MARK}-b"))
    changed = {entry["kind"]: [field["path"] for field in entry["fields"]]
               for entry in history(here) if entry["action"] == "changed"}
    assert "data" in changed["Secret"] and "metadata.annotations.note" in changed["MachinePool"]
    assert "spec.template.spec.files" in changed["KubeadmConfigTemplate"]
    assert MARK not in json.dumps(history(here))


def test_a_machine_that_never_joins_has_only_an_end(here):
    text = (EXAMPLES / "aws-pool.yaml").read_text().replace("eksLookupType: AmazonLinux2023", "id: ami-nokubelet")
    (here.folder / "fleet.yaml").write_text(text)
    here.apply("fleet.yaml", status=1)
    here.run("delete", "-f", "fleet.yaml", "--yes")
    machines = history(here, "--type", "machine")
    assert machines and all(entry["action"] == "ended" and "node" not in entry for entry in machines)
    assert f"machine={machines[0]['machine']}" in here.run("history").stdout


def test_orphaned_machines_say_so(here):
    here.apply(EXAMPLES / "aws-deployment.yaml")
    here.run("delete", "-f", EXAMPLES / "aws-deployment.yaml", "--orphan", "--yes")
    assert [entry["reason"] for entry in ends(here)] == ["Orphaned"] * 3
    assert history(here, "md/batch", "--type", "change")[-1]["action"] == "orphaned"


def test_filters(here):
    here.apply(fleet(replicas=60))
    here.apply(fleet(replicas=0))
    everything = history(here)
    times = [entry["time"] for entry in everything]
    assert len(everything) == 125 and times == sorted(times)
    assert history(here, "--limit", "3") == everything[-3:]
    assert history(here, "--since", "2d") == everything
    assert history(here, "--since", times[0][:10], "--until", times[-1][:10]) == everything
    assert history(here, "--since", times[64]) == [entry for entry in everything if entry["time"] >= times[64]]
    assert history(here, "--until", times[0]) == everything[:4]
    assert history(here, "--until", "1h") == history(here, "-n", "other") == history(here, "mp/web") == []
    assert {entry["kind"] for entry in history(here, "md/web")} == {"MachineDeployment", "ToyMachineTemplate", "Secret"}
    shown = here.run("history", "--type", "machine")
    assert len(shown.stdout.splitlines()) == 100 and "--limit 0" in shown.stderr
    for wrong in "--since tuesday", "--since -1d", "--type x", "--limit -2", "mdd/web", "a b":
        assert here.run("history", *wrong.split(), status=2).stdout == ""


def test_commands_by_name_and_a_reload_are_recorded_also_while_another_command_runs(here):
    def await_watch():
        next(line for line in watcher.stderr if "Keeping" in line)

    here.apply(EXAMPLES / "aws-pool.yaml")
    sick, _ = min(nodes(here))
    here.run("replace", sick, "--yes")
    assert [(entry["node"], entry["reason"]) for entry in ends(here)] == [(sick, "ReplaceRequested")]
    assert ("MachinePool", "MachineReplaced") in [(event["involvedObject"]["kind"], event["reason"])
                                                  for event in here.get("events")]

    with here.start("apply", "-f", here.write(fleet()), "--watch", "--yes") as watcher:
        try:
            await_watch()
            here.run("rollout", "pause", "mp/frontend")
            here.write(fleet(replicas=4))
            watcher.send_signal(signal.SIGHUP)
            await_watch()
        finally:
            watcher.terminate()
    here.run("scale", "md/web", "--replicas", "5")
    here.run("delete", "md/web", "--yes")
    assert [(entry["command"], entry["action"]) for entry in history(here, "--type", "change")
            if entry["action"] != "created"] == [
        (f"replace {sick}", "changed"), ("rollout pause mp/frontend", "changed"), ("apply", "changed"),
        ("scale md/web", "changed"), ("delete", "deleted")]
