"""What plan says, and how. That it agrees with apply is tests/scenario/plan_test.c's to show."""
import pytest

from workspace import EXAMPLES, fleet


def summary(create=0, replace=0, delete=0, in_place=0):
    return {"create": create, "replace": replace, "delete": delete, "updateInPlace": in_place}


@pytest.fixture(params=["state", "files"])
def plan_after(request, here):
    """Plans an edit of fleet(), starting from a state file or from older files."""
    if request.param == "files":
        older = here.write(fleet(), "older.yaml")
        yield lambda documents: here.plan(documents, "--from", older)
        assert not here.state.exists()
    else:
        here.apply(fleet())
        before = here.state_bytes()
        yield here.plan
        assert here.state_bytes() == before


def test_counts_causes_and_bounds(plan_after):
    assert plan_after(fleet())["groups"] == []
    assert plan_after(fleet(replicas=1))["summary"] == summary(delete=2)
    assert plan_after(fleet(labels={"team": "b"}))["summary"] == summary(in_place=3)

    plan = plan_after(fleet(replicas=4, image="two", surge=2, unavailable=2))
    (group,) = plan["groups"]
    assert plan["summary"] == summary(create=1, replace=3)
    assert (group["kind"], group["namespace"], group["name"]) == ("MachineDeployment", "default", "web")
    assert group["causes"] == ["spec.template.spec.infrastructureRef.name"]
    assert (group["peakMachines"], group["minAvailable"]) == (6, 2)
    assert [(edit["path"], edit["old"], edit["new"]) for edit in group["templateChanges"]] == [
        ("spec.template.spec.image", "one", "two")]
    assert plan["notInFiles"] == ["ToyMachineTemplate default/one"]


def test_edits_that_reach_no_machine(plan_after):
    plan = plan_after(fleet(image="two", template_name="one", secret="another"))
    assert plan["summary"] == summary()
    assert [(edit["object"], edit["path"]) for edit in plan["groups"][0]["reachesNoExistingMachine"]] == [
        ("ToyMachineTemplate default/one", "spec.template.spec.image"), ("Secret default/join", "data")]


def test_a_rollout_that_could_not_start(here):
    here.apply(fleet())
    edited = fleet(image="two")
    del edited[2]  # The new template.
    plan = here.plan(edited, status=1)
    assert not plan["finishes"] and "ToyMachineTemplate two does not exist" in plan["problem"]
    assert plan["groups"][0]["causes"] and plan["summary"] == summary(replace=3)


@pytest.mark.parametrize("edited, on_change, on_replace", [
    (fleet(), 0, 0), (fleet(replicas=4), 3, 0), (fleet(version="v1.34.0"), 3, 3), (fleet(image="broken"), 3, 3)])
def test_fail_on(here, edited, on_change, on_replace):
    older = here.write(fleet(), "older.yaml")
    here.plan(edited, "--from", older, "--fail-on", "change", status=on_change)
    here.plan(edited, "--fail-on", "replace", "--from", older, status=on_replace)


def test_fragments_are_enough(here):
    plan = here.plan(fleet(version="v1.34.0")[3:], "--from", here.write(fleet()[3:], "older.yaml"))
    assert plan["summary"] == summary(replace=3) and sum("taken to exist" in note for note in plan["notes"]) == 3


def test_a_kind_that_only_the_simulation_serves_is_named(here):
    other, own = EXAMPLES / "deployment.yaml", EXAMPLES / "azure-deployment.yaml"
    for command in (["validate", "--strict"], ["plan", "--cloud=simulated", "-f"],
                    ["apply", "--cloud=simulated", "--yes", "-f"]):
        assert "no controller" not in here.run(*command, own).stdout
        assert "drover has no controller for DockerMachine." in here.run(*command, other).stdout
    assert '"DockerMachine"' in here.run("validate", "-o", "json", other).stdout.split('"unreconciled"')[1]


def test_markdown(here):
    older = here.write(fleet(), "older.yaml")
    text = here.run("plan", "-f", here.write(fleet(version="v1.34.0")), "--from", older, "-o", "markdown").stdout
    assert "| `MachineDeployment default/web` | 0 | 3 | 0 | 0 | 4 | 3 | `spec.template.spec.version` |" in text
    assert "v1.33.0 → v1.34.0" in text and text.count("\n> - ") == 1 and "> - `drover has no controller" in text


def test_markdown_shows_warnings_unfolded_and_users_text_as_text(here):
    hostile = "x\n```\n</details>\x1b[31m"
    edited = fleet(image="two", template_name="one")
    edited[-1]["metadata"]["annotations"] = {"note": hostile}
    older = here.write(fleet(), "older.yaml")
    text = here.run("plan", "-f", here.write(edited), "--from", older, "-o", "markdown").stdout
    assert "reaches no existing machine" in text.split("<details>")[0]
    lines = [line.strip() for line in text.splitlines()]
    assert lines.count("```") == 1 and lines.count("</details>") == 1 and "\x1b" not in text


def test_text_names_machines_gives_whole_values_and_charts_on_request(here):
    here.apply(fleet())
    names = here.plan(fleet(version="v1.34.0"))["groups"][0]["ending"]
    edited = fleet(version="v1.34.0")
    edited[-1]["metadata"]["annotations"] = {"note": "long " * 40 + "end"}
    path = here.write(edited)
    done = here.run("plan", "-f", path)
    assert len(names) == 3 and all(name in done.stdout for name in names)
    assert "long " * 40 + "end" in done.stdout and "▒" not in done.stdout
    assert done.stdout.endswith("\nPlan: 3 machines to replace.\n") and len(done.stderr.splitlines()) == 1
    assert "▒▒▒░" in here.run("plan", "-f", path, "--verbose").stdout


def test_a_pools_cause(here):
    source = EXAMPLES / "aws-pool.yaml"
    (here.folder / "new.yaml").write_text(source.read_text().replace("m6i.large", "m6i.xlarge"))
    (group,) = here.plan("new.yaml", "--from", source)["groups"]
    assert group["causes"] == ["spec.awsLaunchTemplate.instanceType"] and group["replace"] == 3


def test_a_first_plan_needs_no_state_and_makes_none(here):
    assert here.plan(fleet(), "--cloud=simulated")["summary"] == summary(create=3)
    assert not here.state.parent.exists()


def test_older_files_that_were_paused_hide_no_replacement(here):
    paused = fleet()
    paused[0]["spec"]["paused"] = True
    older = here.write(paused, "older.yaml")
    plan = here.plan(fleet(version="v1.34.0"), "--from", older, "--fail-on", "replace", status=3)
    assert plan["summary"] == summary(replace=3)


@pytest.mark.parametrize("example", ["aws-pool.yaml", "aws-deployment.yaml"])
def test_a_clusters_tags_reach_running_instances(here, example):
    here.apply(EXAMPLES / example)
    text = (EXAMPLES / example).read_text()
    (here.folder / "new.yaml").write_text(text.replace("  region:", "  additionalTags: {team: b}\n  region:"))
    plan = here.plan("new.yaml")
    assert plan["summary"] == summary(in_place=3) and not plan["groups"][0]["drift"]


def test_the_machines_of_a_deleted_file_are_counted(here):
    plan = here.plan(fleet()[:3], "--from", here.write(fleet(), "older.yaml"), "--fail-on", "remove", status=3)
    assert plan["summary"] == summary(delete=3)


def test_what_apply_would_refuse_fails_the_plan(here):
    assert "needs a controller" in here.run("plan", "-f", here.write(fleet()), status=1).stderr
    assert here.plan(fleet(), "--no-refresh")["summary"] == summary(create=3)
