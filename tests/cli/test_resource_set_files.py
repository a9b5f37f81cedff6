"""ClusterResourceSets in files, on the simulated cloud."""
import json

import pytest

from workspace import CORE, document, fleet

GROUP = f"addons.{CORE}"
PASSWORD = "hunter2-0451"
NOTE = f"{{apiVersion: v1, kind: ConfigMap, metadata: {{name: note, namespace: a}}, data: {{word: {PASSWORD}}}}}"


def source(kind="ConfigMap", text=NOTE, **fields):
    if kind == "Secret":
        return document("v1", kind, "extras", **{"type": f"{GROUP}/resource-set", **fields}, stringData={"all": text})
    return document("v1", kind, "extras", data={"all": text})


def with_set(*sources, kind="ConfigMap", replicas=1):
    cluster, *rest = fleet(replicas)
    cluster["metadata"]["labels"] = {"extras": "all"}
    return [cluster, *rest, *sources, document(f"{GROUP}/v1beta2", "ClusterResourceSet", "all", spec={
        "clusterSelector": {"matchLabels": {"extras": "all"}}, "strategy": "Reconcile",
        "resources": [{"kind": kind, "name": "extras"}]})]


def entries(here):
    return [entry for binding in here.get("clusterresourcesetbindings")
            for entry in binding["spec"]["bindings"][0].get("resources", [])]


@pytest.mark.parametrize("faulty, message", [
    (source(text="a: 1\n b: ["), "ConfigMap extras: data[all]: line 2: "),
    (source(text=f"{NOTE}\n---\nkind: Pod"), "data[all]: line 3: the document has no apiVersion"),
    (source(text="apiVersion: v1\nkind: Pod\napiVersion: v1"), "is a --- missing"),
    (document("v1", "ConfigMap", "extras"), "data: holds no manifests"),
    (source("Secret", f"{PASSWORD}"), "Secret extras: stringData[all]: line 1: "),
    (source("Secret", type="Opaque"), f"Secret extras: type: must be {GROUP}/resource-set"),
])
def test_a_faulty_source_changes_nothing(here, faulty, message):
    path = here.write(with_set(faulty, kind=faulty["kind"]))
    assert message in here.run("validate", path).stdout
    said = here.apply(path, status=1).stderr
    assert message in said and "fleet.yaml:" in said and PASSWORD not in said and not here.state.exists()


def test_a_missing_source_fails_the_apply_once_the_machines_are_there(here):
    assert "ConfigMap extras does not exist" in here.apply(with_set(), status=1).stderr
    assert len(here.machines()) == 1
    said = here.apply(with_set(source(), document("v1", "ConfigMap", "other"))).stdout
    assert "ConfigMap other is ignored" in said and [entry["applied"] for entry in entries(here)] == [True]


def test_only_leaves_the_sets_alone(here):
    here.apply(with_set(source("Secret"), kind="Secret"))
    before = entries(here)
    changed = here.write(with_set(source("Secret", NOTE + "\n"), kind="Secret", replicas=2), "changed.yaml")
    here.apply(changed, "--only", "md/web")
    assert entries(here) == before and len(here.machines()) == 2
    here.apply(changed)
    assert entries(here)[0]["hash"] != before[0]["hash"]


def test_a_secret_is_not_kept_and_its_loss_stops_no_deletion(here):
    here.apply(with_set(source("Secret"), kind="Secret"))
    assert entries(here)[0]["applied"]
    assert PASSWORD not in here.state_bytes().decode("latin-1") + json.dumps(here.get("secrets"))
    here.write(with_set(kind="Secret"))
    assert "no longer has them" in here.apply("fleet.yaml", status=1).stderr
    here.run("delete", "clusterresourceset/all", "--yes")
    assert not entries(here) and len(here.machines()) == 1
