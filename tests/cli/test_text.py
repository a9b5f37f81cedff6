"""Awkward text from manifests stays text: in the clouds' requests, and on the terminal."""
import json
import sqlite3
from contextlib import closing

import pytest

from samples import objects_in, rendered
from workspace import EXAMPLES

PRINTABLE = "a\"b'c&d=e/../f<g>%41+"
AWKWARD = PRINTABLE + "\n\x1b[2J"


def texts_in(value):
    if isinstance(value, dict):
        value = list(value.values())
    return [text for each in value for text in texts_in(each)] if isinstance(value, list) else [value]


def texts_in_the_cloud(here, cloud):
    with closing(sqlite3.connect(here.state)) as database:
        rows = database.execute("SELECT body FROM loose WHERE key LIKE ?", [f"{cloud}/%"]).fetchall()
    return texts_in([json.loads(body) for (body,) in rows])


@pytest.mark.parametrize("example, cloud, kind, field, key, text", [
    ("aws-pool.yaml", "aws", "AWSMachinePool", "additionalTags", "note", "a b=c/../d+e:@"),  # All that is admitted.
    ("aws-pool.yaml", "aws", "AWSMachinePool", "awsLaunchTemplate", "sshKeyName", PRINTABLE),
    ("azure-scale-set.yaml", "azure", "AzureMachinePool", "additionalTags", "note", AWKWARD),
    ("aks-pool.yaml", "azure", "AzureManagedMachinePool", "additionalTags", "note", AWKWARD),
], ids=["aws-tag", "aws-name", "azure-tag", "aks-tag"])
def test_it_reaches_the_cloud_and_comes_back_unchanged(here, example, cloud, kind, field, key, text):
    objects = objects_in(rendered(EXAMPLES / example))
    next(obj for obj in objects if obj["kind"] == kind)["spec"].setdefault(field, {})[key] = text
    here.apply(objects)
    assert text in texts_in_the_cloud(here, cloud)
    assert here.plan(objects)["groups"] == []


def test_no_command_lets_it_drive_the_terminal(here):
    objects = objects_in(rendered(EXAMPLES / "aws-deployment.yaml"))
    here.apply(objects)
    template, deployment = objects[-2:]
    template["metadata"]["name"] = deployment["spec"]["template"]["spec"]["infrastructureRef"]["name"] = "next"
    template["spec"]["template"]["spec"]["ami"] = {"id": f"missing{PRINTABLE}\x9b2J"}  # The refusal repeats it.
    deployment["spec"]["template"]["metadata"] = {"annotations": {"note": AWKWARD}}
    shown = [here.run("plan", "-f", here.write(objects), status=1), here.apply(objects, status=1),
             here.apply(objects, "--skip-preflight", status=1),
             here.run("status"), here.run("rollout", "history", "md/batch"), here.run("get", "events"),
             here.run("history", "-o", "wide"), here.run("history", "-o", "json"), here.run("status", "-o", "json"),
             here.run("get", "awsmachines", "-o", "wide"), here.run("get", "md", "-o", "yaml")]
    for done in shown[:4]:
        assert "c&d=e/../f" in done.stdout + done.stderr
    assert not {"\x1b", "\x9b"} & set("".join(done.stdout + done.stderr for done in shown))
