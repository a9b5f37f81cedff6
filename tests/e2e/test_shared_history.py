"""The history on an API server, with and without a manager, and what a blocked drain shows."""
import json
import re

import pytest

from lab.api import dig, nest, wait
from lab.fleet import name_of, names, node_of, rolling
from lab.marks import MARK
from lab.proxy import Proxy
from lab.team import deployment, new_team
from test_commands import drover, manifest


@pytest.fixture
def team():
    with new_team() as made:
        yield made


def history(team, *arguments):
    output = team.run("history", "-o", "json", *arguments, user="planner")
    return json.loads(output[output.index("{"):])["items"]


def test_a_blocked_drain_outlasts_its_command(team):
    team.run("apply", "-f", team.file(deployment(1)))
    [old] = team.machines()
    node = old["status"]["nodeRef"]["name"]
    team.api.create("Pod", "default", {"metadata": {"name": "db-0", "labels": {"app": "db"}}, "spec": {
        "nodeName": node, "containers": [{"name": "main", "image": "none"}]}})
    team.api.create("PodDisruptionBudget", "default", {"metadata": {"name": "db"}, "spec": {
        "minAvailable": 1, "selector": {"matchLabels": {"app": "db"}}}})
    wait(lambda: dig(team.api.get("PodDisruptionBudget", "default", "db"), "status.currentHealthy"), "the budget")

    apply = ["apply", "--yes", "-f", team.file(deployment(1, "v1.33.6"))]
    blocked = team.start(*apply)
    wait(lambda: re.search(r"old 1  new 1 +ready 1/1  still waiting: blocked by budget default/db",
                           blocked.log.read_text()), "the reminder", 240, period=1)
    assert "No controller" not in team.run("status", user="planner")
    [leaving] = history(team, node)[1:]
    assert (leaving["action"], leaving["reason"]) == ("leaving", "Outdated")
    blocked.child.kill()
    team.finish(blocked, -9)

    team.api.delete("PodDisruptionBudget", "default", "db")
    team.run(*apply)
    assert "No controller runs" in team.run("status", user="planner")
    joined, ended = history(team, node)
    assert (ended["action"], ended["reason"], ended["leavingSince"]) == ("ended", "Outdated", leaving["time"])
    assert joined["instance"] == ended["instance"] == old["spec"]["providerID"]
    assert history(team, "md/batch", "--type", "change")[-1]["fields"] == [
        {"path": "spec.template.spec.version", "old": "v1.33.5", "new": "v1.33.6"}]
    assert MARK not in json.dumps(history(team)) and not list(team.home.iterdir())


def test_it_is_cheap_and_its_failure_stops_nothing(team):
    team.run("apply", "-f", team.file(deployment(20)))
    writes = [event for event in team.requests("applier") if event["verb"] in ("create", "patch")
              and dig(event, "objectRef.resource") == "configmaps"]
    assert len(history(team, "--type", "machine")) == 20 and len(writes) <= 8

    with Proxy(team.lab.plane) as proxy:
        for replicas, status in (19, 403), (18, 500):
            proxy.refuse = lambda request: "/drover-system/configmaps" in request.path and status
            output = team.run("apply", "--yes", "-f", team.file(deployment(replicas)), port=proxy.port)
            assert f"{replicas} machines ready" in output and 1 <= output.count("history") <= 2, output
    team.assert_whole(18, "v1.33.5")


def test_the_manager_records_machines_and_the_edits_of_other_tools(fleet):
    def entries(*arguments):
        return json.loads(drover(fleet, "history", "-o", "json", *arguments))["items"]

    def ends(count):
        def found():
            return {entry["machine"]: entry for entry in entries("--type=machine") if entry["action"] == "ended"}
        wait(lambda: len(found()) == count, f"{count} ends", period=1)
        return found()

    drover(fleet, "apply", "-f", "-", stdin=manifest(fleet, 4, "v1", rolling(1, 0)))
    by_hand, sick = fleet.machines()[:2]
    fleet.api.delete("Machine", fleet.ns, name_of(by_hand))
    assert ends(1)[name_of(by_hand)]["reason"] == "Deleted"
    fleet.settle(4)
    fleet.add_health_check()
    fleet.patch("Machine", name_of(sick), nest("metadata.annotations", {"cluster.x-k8s.io/remediate-machine": ""}))
    repaired = ends(2)[name_of(sick)]
    assert (repaired["reason"], repaired["node"]) == ("Unhealthy", node_of(sick)) and repaired["message"]
    before = names(fleet.settle(4))

    for edit in ["scale", "md/web", "--replicas=3"], ["patch", "md/web", "--type=merge", "-p", json.dumps(
            nest("spec.template.spec.minReadySeconds", 1))]:
        done = fleet.lab.plane.kubectl("-n", fleet.ns, *edit)
        assert done.returncode == 0, done.stderr
    [removed] = before - names(fleet.settle(3))
    assert ends(3)[removed]["reason"] == "ScaledDown"
    created, scaled, patched = entries("md/web", "--type=change")
    assert (created["action"], created["command"]) == ("created", "apply")
    assert (scaled["tool"], scaled["fields"]) == ("kubectl", [{"path": "spec.replicas", "old": 4, "new": 3}])
    assert (patched["tool"], patched["fields"]) == (
        "kubectl-patch", [{"path": "spec.template.spec.minReadySeconds", "new": 1}])
    assert sum(entry["action"] == "joined" for entry in entries()) == 6
