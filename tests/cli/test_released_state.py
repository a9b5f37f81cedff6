"""State files that a release wrote, at rest and killed in mid-rollout; see fixtures/record.py."""
import json
import shutil
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pytest

ARCHIVE = Path(__file__).parent / "fixtures" / "0.1.0.tar.xz"
EXAMPLES = ["deployment", "aws-deployment", "aws-pool", "azure-scale-set", "aks-pool"]
MOMENTS = ["at-rest", "killed-1", "killed-2", "killed-3", "killed-4"]


@pytest.fixture(scope="module")
def states(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(folder)
    return folder


def restore(here, state):
    shutil.copytree(state, here.state.parent)
    shutil.copy(state / "fleet.yaml", here.folder)
    expected = json.loads((state / "expected.json").read_text())
    here.variables = expected["variables"]
    return expected


def provider_ids(here, kind):
    return sorted(each["spec"]["providerID"] for each in here.get(kind))


def minor_versions(here):
    return [node["status"]["nodeInfo"]["kubeletVersion"].rsplit(".", 1)[0] for node in here.get("nodes")]


def cloud_instances(here):
    with closing(sqlite3.connect(here.state)) as database:
        return database.execute("SELECT count(*) FROM loose WHERE (key LIKE 'aws/instance/%' OR key LIKE "
                                "'azure/instance/%') AND body NOT LIKE '%\"terminated\"%'").fetchone()[0]


@pytest.mark.parametrize("moment", MOMENTS)
@pytest.mark.parametrize("example", EXAMPLES)
def test_it_opens_whole_and_its_fleet_carries_on(here, states, example, moment):
    expected = restore(here, states / f"{example}-{moment}")
    assert {kind: here.get(kind) for kind in expected["objects"]} == expected["objects"]
    if moment == "at-rest":
        assert set(here.plan("fleet.yaml")["summary"].values()) == {0}

    here.apply("fleet.yaml")
    instances = provider_ids(here, "nodes")
    assert len(instances) == expected["replicas"]
    assert example == "aks-pool" or instances == provider_ids(here, "machines")  # AKS pools have no Machines.
    assert set(expected["kept"]) <= set(instances)
    assert cloud_instances(here) == (0 if example == "deployment" else len(instances))
    assert minor_versions(here) == ["v1.33" if moment == "at-rest" else "v1.34"] * len(instances)

    here.apply("fleet.yaml")
    assert provider_ids(here, "nodes") == instances
    here.run("delete", "-f", "fleet.yaml", "--yes")
    assert (here.get("machines"), here.get("nodes"), cloud_instances(here)) == ([], [], 0)
    ended = json.loads(here.run("history", "--reason", "GroupDeleted", "-o", "json").stdout)["items"]
    assert sorted(entry["instance"] for entry in ended) == instances


@pytest.mark.parametrize("example", EXAMPLES)
def test_an_upgrade_replaces_each_machine_once(here, states, example):
    expected = restore(here, states / f"{example}-at-rest")
    here.variables = {"KUBERNETES_VERSION": "v1.34.1"}
    assert here.plan("fleet.yaml")["summary"]["replace"] == expected["replicas"]
    here.apply("fleet.yaml")
    assert minor_versions(here) == ["v1.34"] * expected["replicas"]
