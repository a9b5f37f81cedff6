"""drover rollout, for each kind of group that has revisions."""
import pytest

from workspace import EXAMPLES

GROUPS = [("aws-pool.yaml", "mp/frontend"), ("azure-scale-set.yaml", "mp/batch"), ("aws-deployment.yaml", None),
          ("azure-deployment.yaml", None)]
each_group = pytest.mark.parametrize("example, group", GROUPS, ids=[example for example, _ in GROUPS])


def built(here, example, group):
    here.apply(EXAMPLES / example)
    here.variables["KUBERNETES_VERSION"] = "v1.34.1"
    return group or "md/" + here.get("md")[0]["metadata"]["name"]


def minor_versions(here):
    return [machine["spec"]["version"][:5] for machine in here.get("machines")]


@each_group
def test_undo_works_by_default(here, example, group):
    group = built(here, example, group)
    assert "no earlier revision" in here.run("rollout", "undo", group, status=1).stderr
    here.apply(EXAMPLES / example)
    assert minor_versions(here) == ["v1.34"] * 3 and len(here.get("ms")) <= 1
    assert "spec.template.spec.version: v1.33.5 → v1.34.1" in here.run("rollout", "history", group).stdout
    assert "Going back to revision 1" in here.run("rollout", "undo", group, "--yes").stderr
    assert minor_versions(here) == ["v1.33"] * 3
    assert "v1.34.1 → v1.33.5" in here.run("rollout", "history", group).stdout


@each_group
def test_restart_replaces_each_machine_once(here, example, group):
    group = built(here, example, group)
    before = here.machines()
    here.run("rollout", "restart", group, "--yes")
    after = here.machines()
    assert len(after) == 3 and not after & before
    here.run("rollout", "status", group)
    del here.variables["KUBERNETES_VERSION"]
    here.apply(EXAMPLES / example)
    assert here.machines() == after


@each_group
def test_a_paused_group_scales_and_replaces_nothing(here, example, group):
    group = built(here, example, group)
    here.run("rollout", "pause", group)
    assert "resume it first" in here.run("rollout", "restart", group, status=1).stderr
    (here.folder / "four.yaml").write_text((EXAMPLES / example).read_text().replace("replicas: 3", "replicas: 4"))
    here.apply("four.yaml")
    assert minor_versions(here) == ["v1.33"] * 4
    assert here.get(group[:2])[0]["status"]["upToDateReplicas"] == 0
    here.run("rollout", "resume", group, "--yes")
    assert minor_versions(here) == ["v1.34"] * 4


def test_a_managed_pool_has_no_revisions(here):
    here.apply(EXAMPLES / "aks-pool.yaml")
    group = "mp/" + here.get("mp")[0]["metadata"]["name"]
    for action in ("history", "undo"):
        assert "has no revisions" in here.run("rollout", action, group, status=1).stderr


def test_restarting_an_aks_pool_with_the_newest_image_replaces_nothing(here):
    here.apply(EXAMPLES / "aks-pool.yaml")
    [before] = here.get("ammp")
    assert "to replace" not in here.run("rollout", "restart", "mp/render", "--yes").stdout
    [after] = here.get("ammp")
    assert "drover/last-restart" in after["metadata"]["annotations"] and after["spec"] == before["spec"]
