"""scale, replace, pause and SIGHUP while an apply is running, on each store. Azure's simulator is the quicker."""
import signal

import pytest
import yaml

from lab import Lab
from lab.api import dig, wait
from lab.fleet import names
from lab.simulator import EXAMPLES, add_azure_cluster_crds, kubeconfig_secrets, simulator, with_secret
from lab.team import Team, new_team

OLD, NEW = "v1.33.5", "v1.33.6"
DEPLOYMENT, POOL = with_secret("azure-deployment"), EXAMPLES / "azure-scale-set.yaml"
WATCHING = "Keeping the fleet healthy"


@pytest.fixture
def team(request):
    """Its `store` is what a command needs in order to use the store."""
    if request.param == "no-manager":
        with new_team() as made:
            made.store = {"user": "kubeadm-applier"}
            yield made
        return
    with Lab() as lab, simulator(lab) as cloud:
        made = Team(lab, cloud)
        if request.param == "file":
            made.store = {"user": None, "workload": lab.plane.kubeconfig_file("lab")}
            yield made
            return
        add_azure_cluster_crds(lab)
        lab.run(env=cloud)
        secrets = kubeconfig_secrets(lab, DEPLOYMENT, POOL)
        assert lab.plane.kubectl("apply", "-f", "-", stdin=secrets).returncode == 0
        made.store = {"user": "lab"}
        yield made
        lab.manager.stop_cleanly()


def edited(team, example, version, replicas=2, **annotations):
    objects = list(yaml.safe_load_all(example.read_text().replace(OLD, version)))
    [group] = [obj for obj in objects if obj["kind"] in ("MachineDeployment", "MachinePool")]
    group["spec"]["replicas"] = replicas
    group["metadata"]["annotations"] = {f"drover/{key}": value for key, value in annotations.items()}
    return team.file(yaml.safe_dump_all(objects))


def start(team, *arguments):
    return team.start(*arguments, "--yes", **team.store)


def run(team, *arguments, status=0):
    return team.finish(start(team, *arguments), status)


def nodes(team):
    return names(team.api.get("Node")["items"])


def versions(team):
    return sorted(dig(node, "status.nodeInfo.kubeletVersion") for node in team.api.get("Node")["items"])


@pytest.mark.parametrize("team", ["file", "no-manager", "manager"], indirect=True)
def test_steering_an_apply(team):
    """The trial of the canary keeps the apply running until the pause."""
    run(team, "apply", "-f", edited(team, DEPLOYMENT, OLD))
    first = min(nodes(team))
    applying = start(team, "apply", "-f", edited(team, DEPLOYMENT, NEW, canary="1h"))
    wait(lambda: versions(team) == [OLD, OLD, NEW], "the canary", 120)

    growing = start(team, "scale", "md/cranes", "--replicas=3")
    wait(lambda: versions(team) == [OLD, OLD, OLD, NEW], "growth on the last good revision", 120)
    replacing = start(team, "replace", first)
    wait(lambda: first not in nodes(team) and len(nodes(team)) == 4, "the replacement", 120)
    assert [command.child.poll() for command in (applying, growing, replacing)] == [None] * 3

    run(team, "rollout", "pause", "md/cranes")
    team.finish(applying)
    team.finish(replacing)
    assert "Your files still have spec.replicas: 2" in team.finish(growing)
    assert versions(team) == [OLD, OLD, OLD, NEW]

    sources = "azuremachinetemplate/cranes-1", "secret/wharf-bootstrap"
    for name in sources:
        assert "in use by" in run(team, "delete", name, status=1)
    assert "4 machines to delete" in run(team, "delete", "md/cranes", *sources)
    assert not nodes(team)


@pytest.mark.parametrize("team", ["manager"], indirect=True)
def test_a_manager_scales_and_replaces_in_a_paused_pool(team):
    run(team, "apply", "-f", edited(team, POOL, OLD, replicas=1))
    [first] = nodes(team)
    run(team, "rollout", "pause", "mp/batch")
    run(team, "apply", "-f", edited(team, POOL, NEW, replicas=1))
    run(team, "scale", "mp/batch", "--replicas=2")
    assert versions(team) == [OLD, OLD]
    assert "at most 3, and at least 2 available" in run(team, "replace", first)
    assert versions(team) == [OLD, OLD] and first not in nodes(team) and len(team.nodes_ever()) == 3


@pytest.mark.parametrize("team", ["file", "no-manager"], indirect=True)
def test_sighup_and_undo_in_a_watched_pool(team):
    watcher = start(team, "apply", "-f", edited(team, POOL, OLD, replicas=1), "--watch")
    team.await_output(watcher, WATCHING)
    edited(team, POOL, NEW, replicas="many")
    watcher.child.send_signal(signal.SIGHUP)
    team.await_output(watcher, "Carrying on with the files as they were")

    edited(team, POOL, NEW, replicas=1)
    watcher.child.send_signal(signal.SIGHUP)
    watcher.wait_until(lambda: watcher.log.read_text().count(WATCHING) == 2, "the edited files")
    assert versions(team) == [NEW]
    undone = run(team, "rollout", "undo", "mp/batch")
    assert "rolls forward again" in undone and "carries on" not in undone and versions(team) == [OLD]
    watcher.child.terminate()
    team.finish(watcher)
