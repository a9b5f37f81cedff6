"""The order of groups in a plan, and its total time."""
import copy
import datetime

import pytest

from workspace import fleet

BATCH = 150  # The seconds that a plan gives a machine to join, and its predecessor to drain.


def groups(version="v1.33.0", **policies):
    """A deployment of two machines for each keyword, whose value maps names after "drover/" to annotations."""
    *shared, web = fleet(replicas=2, version=version)
    made = []
    for name, policy in policies.items():
        made.append(copy.deepcopy(web))
        made[-1]["metadata"] = {"name": name, "annotations": {f"drover/{key}": text for key, text in policy.items()}}
    return [*shared, *made]


def turns(plan):
    return {group["name"]: (group["stage"], group["startsAfterSeconds"], group["replace"]) for group in plan["groups"]}


CHAIN = {"web": {"after": "md/ingress,md/system"}, "ingress": {"after": "md/system"}, "system": {}, "batch": {}}


@pytest.mark.parametrize("source", ["state", "files"])
def test_stages_and_the_total(here, source):
    start = ["--from", here.write(groups(**CHAIN), "older.yaml")] if source == "files" else []
    if source == "state":
        here.apply(groups(**CHAIN))
    edited = groups("v1.34.0", **CHAIN)
    plan = here.plan(edited, *start)
    assert turns(plan) == {"batch": (1, 0, 2), "system": (1, 0, 2), "ingress": (2, 2 * BATCH, 2),
                           "web": (3, 4 * BATCH, 2)}
    assert plan["seconds"] == 6 * BATCH and plan["finishes"]
    text = here.run("plan", "-f", here.write(edited), *start).stdout
    assert ("Order: 3 stages\n    stage 1   md/batch, md/system\n    stage 2   md/ingress\n    stage 3   md/web\n"
            in text)
    assert "    starts    in about 10m\n" in text and "8 machines to replace. About 15m in all." in text
    if source == "state":  # It stops if a group loses more machines than the plan has shown.
        before = here.machines()
        here.apply(edited)
        assert len(here.machines() - before) == 8


def test_the_order_holds_through_a_group_that_does_not_change(here):
    chain = {"web": {"after": "md/ingress"}, "ingress": {"after": "md/system"}, "system": {}}
    here.apply(groups(**chain))
    edited = groups("v1.34.0", **chain)
    edited[-2]["spec"]["template"]["spec"]["version"] = "v1.33.0"
    assert turns(here.plan(edited)) == {"system": (1, 0, 2), "web": (2, 2 * BATCH, 2)}


def test_soaks_add_up(here):
    policies = {"web": {"after": "md/system", "soak": "1h", "zone-by-zone": "true"}, "system": {"soak": "10m"}}
    here.apply(groups(**policies))
    edited = groups("v1.34.0", **policies)
    assert here.plan(edited)["seconds"] == 4 * BATCH + 600 + 3600
    assert "about 65m, zone by zone, with a soak of 1h" in here.run("plan", "-f", here.write(edited)).stdout


def test_a_window_that_has_closed_by_its_turn(here):
    now = datetime.datetime.now(datetime.timezone.utc)
    opens, closes = now - datetime.timedelta(hours=1), now + datetime.timedelta(hours=1)
    policies = {"web": {"after": "md/system", "maintenance-window": f"Mon-Sun {opens:%H:%M}-{closes:%H:%M} UTC"},
                "system": {"soak": "3h"}}
    plan = here.plan(groups("v1.34.0", **policies), "--from", here.write(groups(**policies), "older.yaml"))
    assert round(turns(plan)["web"][1] / 3600) == 23


def test_a_turn_that_would_never_come(here):
    pair = {"web": {"after": "md/system"}, "system": {}}
    here.apply(groups(**pair))
    edited = groups("v1.34.0", **pair)
    edited[-1]["spec"]["paused"] = True
    web = here.plan(edited)["groups"][1]
    assert web["replace"] == 2 and web["waiting"].endswith("default/system, whose rollout does not finish")

    assert "default/system, which is deleted" in here.plan(edited[:-1], "--prune", status=1)["problem"]
    missing = groups("v1.34.0", web={"after": "md/staging/web"})
    assert "MachineDeployment staging/web, which does not exist" in here.plan(missing, status=1)["problem"]
    assert "which this plan has not read" in str(here.plan(missing, "--from", here.write(groups(web={}), "older.yaml")))
    circle = groups("v1.34.0", system={"after": "md/web"})
    assert "and so after itself" in here.plan(circle, status=1)["problem"]


@pytest.mark.parametrize("flags", [["--no-refresh"], ["--from", "fleet.yaml"]])
def test_no_gate_on_pods_that_are_not_read(here, flags):
    assert here.plan(fleet(), *flags)["workloads"] == {"checked": False}
    assert "needs the Pods" in here.run("plan", "-f", "fleet.yaml", *flags, "--fail-on", "blocked", status=2).stderr
