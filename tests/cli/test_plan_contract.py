"""A plan binds apply: its gates, saved plans, and the choice of groups."""
import base64
import copy
import re
import shutil
import stat
from pathlib import Path

import pytest

from workspace import DROVER, EXAMPLES, fleet

# tests/planted/undercount.c: its plans show at most one machine of each group ending.
UNDERCOUNTING = Path(DROVER).parent / "tests" / "undercounting_drover"


def two_groups(web=None, batch=None):
    """fleet(**web), and a deployment "batch" with a Secret and a template of its own."""
    _, secret, template, deployment = copy.deepcopy(fleet(**{"image": "spare", **(batch or {})}))
    secret["metadata"]["name"] = deployment["spec"]["template"]["spec"]["bootstrap"]["dataSecretName"] = "batch"
    deployment["metadata"]["name"] = "batch"
    return fleet(**(web or {})) + [secret, template, deployment]


def of(group, machines):
    return {name for name in machines if name.startswith(group)}


def test_the_plan_is_printed_also_with_yes(here):
    assert "3 machines to create" in here.apply(fleet()).stdout
    assert "3 machines to replace" in here.apply(fleet(version="v1.34.0")).stdout
    for action in "undo", "restart":
        assert "3 machines to replace" in here.run("rollout", action, "md/web", "--yes").stdout
    assert "3 machines to delete" in here.run("delete", "-f", "fleet.yaml", "--yes").stdout


@pytest.mark.skipif(not UNDERCOUNTING.exists(), reason="needs the sanitized build")
@pytest.mark.parametrize("action", ["upgrade", "shrink", "delete"])
@pytest.mark.parametrize("example", ["aws-deployment.yaml", "aws-pool.yaml", "azure-scale-set.yaml", "aks-pool.yaml",
                                     "azure-deployment.yaml"])
def test_a_planner_that_undercounts_costs_no_more_machines_than_it_showed(here, example, action):
    def intact():
        return {node["metadata"]["uid"] for node in here.get("nodes") if not node["spec"].get("unschedulable")
                and node["status"]["nodeInfo"]["kubeletVersion"].startswith("v1.33")}

    def write(replicas):
        text = re.sub(r"replicas: \d+", f"replicas: {replicas}", (EXAMPLES / example).read_text())
        (here.folder / "fleet.yaml").write_text(text)

    write(4)
    here.apply("fleet.yaml")
    nodes, machines = intact(), here.machines()
    assert len(nodes) == 4
    if action == "upgrade":
        here.variables["KUBERNETES_VERSION"] = "v1.34.1"
    write(1 if action == "shrink" else 4)
    command = ["delete" if action == "delete" else "apply", "-f", "fleet.yaml", "--yes"]

    here.program = UNDERCOUNTING
    stopped = here.run(*command, status=1)
    assert re.search("Plan: 1 machine to", stopped.stdout) and "the plan showed 1 of the machines" in stopped.stderr
    staying = {each["metadata"]["name"] for each in here.get("machines") if "deletionTimestamp" not in each["metadata"]}
    assert len(nodes - intact()) <= 1 and len(machines - staying) <= 1

    here.program = DROVER
    here.run(*command)
    assert len(nodes & intact()) == (action == "shrink")


@pytest.mark.parametrize("edited, matches", [
    (fleet(), []), (fleet(replicas=4), ["change"]), (fleet(replicas=2), ["change", "remove"]),
    (fleet(version="v1.34.0"), ["change", "remove", "replace"]), (fleet()[:3], ["change", "remove"])])
def test_gates(here, edited, matches):
    here.apply(fleet())
    before = here.state_bytes()
    for gate in "change", "replace", "remove":
        here.plan(edited, "--prune", "--fail-on", gate, status=3 if gate in matches else 0)
    for gate in matches:
        assert "nothing was changed" in here.apply(edited, "--prune", "--fail-on", gate, status=3).stderr
    assert here.state_bytes() == before
    if "replace" not in matches:
        here.apply(edited, "--prune", "--fail-on", "replace")


def test_a_saved_plan_is_private_and_is_carried_out_unasked_once(here):
    here.apply(fleet())
    first, saved = here.machines(), here.folder / "saved"
    saved.touch(0o644)
    here.plan(fleet(version="v1.34.0", secret="planted-value"), "--out", saved)
    assert stat.S_IMODE(saved.stat().st_mode) == 0o600
    assert not any(text in saved.read_bytes() for text in (b"planted", base64.b64encode(b"planted-value")))
    assert "3 machines to replace" in here.run("apply", "--plan", saved).stdout
    assert len(here.machines() - first) == 3
    assert "replace: 3 in the plan" in here.run("apply", "--plan", saved, status=1).stderr


def test_a_saved_plan_repeats_its_flags_and_holds_in_another_folder(here):
    here.run("plan", "-f", here.write(two_groups()), "--cloud", "simulated", "--only", "md/web", "--out", "saved")
    (here.folder / "fleet.yaml").rename(here.folder / "moved.yaml")
    here.run("apply", "--plan", "saved", "-f", "moved.yaml")
    assert len(here.machines()) == len(of("web", here.machines())) == 3


def test_a_saved_plan_is_refused_once_anything_has_moved(here):
    def refusal(*flags):
        before = here.state_bytes()
        message = here.run("apply", "--plan", "saved", *flags, status=1).stderr
        assert here.state_bytes() == before
        return message

    here.apply(fleet())
    shutil.copy(here.folder / "fleet.yaml", here.folder / "first.yaml")
    here.run("apply", "-f", "first.yaml", "--cloud", "simulated", "--state", "other.db")
    here.plan(fleet(replicas=2), "--out", "saved")
    assert "it was made for state file" in refusal("--state", "other.db")
    here.write(fleet(replicas=2, secret="another"))
    assert "Secret default/join has changed in the files" in refusal()
    here.apply(fleet(replicas=5))
    here.write(fleet(replicas=2))
    assert "MachineDeployment default/web: delete: 1 in the plan, 3 now" in refusal()
    assert "is not a plan" in here.run("apply", "--plan", "fleet.yaml", status=1).stderr


def test_prune_deletes_a_group_that_has_left_the_files(here):
    here.apply(two_groups())
    first = here.machines()
    assert "MachineDeployment default/batch" in here.plan(two_groups()[:-1])["notInFiles"]
    assert here.plan(fleet(), "--prune")["summary"]["delete"] == 3
    assert "nothing was changed" in here.run("apply", "-f", "fleet.yaml", "--prune", status=1).stderr
    here.apply(fleet(), "--prune")
    assert here.machines() == of("web", first) and len(here.get("md")) == 1


def test_a_pruned_group_stays_until_the_others_are_ready(here):
    here.apply(fleet())
    first = here.machines()
    here.apply(fleet()[:1] + two_groups(batch={"image": "broken"})[4:], "--prune", status=1)
    assert first < here.machines()
    here.apply(fleet(), "--prune")  # A broken group holds up nothing.
    assert here.machines() == first


@pytest.mark.parametrize("example", ["aws-pool.yaml", "azure-scale-set.yaml", "aks-pool.yaml"])
def test_prune_deletes_a_pool(here, example):
    here.apply(EXAMPLES / example)
    rest = [text for text in (EXAMPLES / example).read_text().split("\n---\n") if "MachinePool" not in text]
    (here.folder / "rest.yaml").write_text("\n---\n".join(rest))
    assert "MachinePool" not in here.run("plan", "-f", "rest.yaml", "--prune").stdout.partition("not in the files")[2]
    here.apply("rest.yaml", "--prune")
    assert here.get("mp") == here.get("nodes") == []


def test_only_leaves_other_groups_and_their_objects_alone(here):
    here.apply(two_groups())
    first = here.machines()
    edited = two_groups({"version": "v1.34.0"}, {"version": "v1.34.0", "secret": "another"})
    assert [group["name"] for group in here.plan(edited, "--only", "md/web")["groups"]] == ["web"]
    assert "batch" not in here.apply(edited, "--only", "md/web").stdout
    assert here.machines() & first == of("batch", first)
    assert "no MachineDeployment named 'wep'" in here.apply(edited, "--only", "md/wep", status=1).stderr


def test_only_leaves_another_groups_unfinished_work_alone(here):
    here.apply(two_groups())
    here.apply(two_groups(batch={"image": "broken"}), status=1)
    stuck, sets = of("batch", here.machines()), [each for each in here.get("ms") if "batch" in each["metadata"]["name"]]
    here.apply(two_groups({"replicas": 4}), "--only", "md/web")
    assert len(of("web", here.machines())) == 4 and of("batch", here.machines()) == stuck
    assert all(each in here.get("ms") for each in sets)


@pytest.mark.skipif(not UNDERCOUNTING.exists(), reason="needs the sanitized build")
def test_the_limit_holds_under_watch_until_the_apply_is_done(here):
    here.apply(fleet())
    here.program = UNDERCOUNTING
    first = here.machines()
    assert "the plan showed 1 of the machines" in here.apply(fleet(version="v1.34.0"), "--watch", status=1).stderr
    assert len(first & here.machines()) == 2
