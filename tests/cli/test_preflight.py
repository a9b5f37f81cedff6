"""The preflight, as `plan` and `apply` show it and act on it."""
import re

import pytest

from workspace import EXAMPLES

POOL = EXAMPLES / "aws-pool.yaml"
FAULT = "AWSMachinePool default/frontend: spec.awsLaunchTemplate.iamInstanceProfile: account 123456789012 has no "


@pytest.fixture
def faulty(here):
    (here.folder / "faulty.yaml").write_text(
        re.sub(r"iamInstanceProfile: .*", "iamInstanceProfile: missing", POOL.read_text()))
    return "faulty.yaml"


@pytest.mark.parametrize("name", ["aws-pool.yaml", "aws-deployment.yaml", "azure-scale-set.yaml", "aks-pool.yaml"])
def test_it_takes_one_line_when_all_is_well(here, name):
    assert re.search(r"\nPreflight: passed permissions, .*quota.*\n\n", here.apply(EXAMPLES / name).stdout)
    assert here.plan(EXAMPLES / name)["preflight"] == []


def test_a_failure_stops_the_first_apply_before_it_makes_a_state_file(here, faulty):
    refused = here.apply(faulty, status=1)
    assert FAULT in refused.stdout and "the preflight failed" in refused.stderr and FAULT not in refused.stderr
    assert not here.state.exists()


def test_each_output_has_the_failure_and_nothing_changes(here, faulty):
    here.apply(POOL)
    before = here.machines(), here.get("awsmp")
    plan = here.plan(faulty, status=1)
    assert plan["finishes"] is False and plan["preflight"][0] == {
        "check": "instance profile", "status": "failed", "object": "AWSMachinePool default/frontend",
        "field": "spec.awsLaunchTemplate.iamInstanceProfile",
        "message": "account 123456789012 has no instance profile missing"}
    text = here.run("plan", "-f", faulty, "--out", "saved", "--fail-on", "replace", status=1).stdout
    assert f"    failed    instance profile: {FAULT}" in text and text.endswith("The preflight failed.\n")
    assert not (here.folder / "saved").exists()
    assert FAULT in here.run("plan", "-f", faulty, "-o", "markdown", status=1).stdout.partition("<details>")[0]
    assert "nothing was changed" in here.apply(faulty, status=1).stderr
    assert (here.machines(), here.get("awsmp")) == before


@pytest.mark.parametrize("flag", ["--no-refresh", "--skip-preflight"])
def test_it_can_be_left_out(here, faulty, flag):
    here.apply(POOL)
    assert here.plan(faulty, flag)["preflight"] == []


def test_without_it_apply_fails_at_the_cloud(here, faulty):
    assert "AWSRefused" in here.apply(faulty, "--skip-preflight", status=1).stderr
