"""Older versions through the real conversion and admission webhooks."""
import json

import pytest

from lab.api import ApiError, dig
from lab.fleet import CLUSTER

HISTORY_LIMIT = "drover/revision-history-limit"


def old_spec(**reference):
    return {"clusterName": CLUSTER, "replicas": 0, "selector": {}, "template": {"spec": {
        "clusterName": CLUSTER, "bootstrap": {"dataSecretName": "join"},
        "infrastructureRef": {"apiVersion": "infrastructure.cluster.x-k8s.io/v1beta2", "kind": "LabMachineTemplate",
                              "name": "v1", **reference}}}}


def annotations(fleet, name):
    return dig(fleet.get("MachineDeployment", name), "metadata.annotations", {})


@pytest.mark.parametrize("version", ["v1alpha4", "v1beta1"])
def test_a_reference_into_another_namespace_is_refused(fleet, version):
    with pytest.raises(ApiError, match="infrastructureRef.namespace"):
        fleet.create("MachineDeployment", "web", old_spec(namespace="other"), version=version)


def test_dropped_fields_survive_as_annotations(fleet):
    fleet.create("MachineDeployment", "web", {**old_spec(), "progressDeadlineSeconds": 90}, version="v1alpha4")
    kept = annotations(fleet, "web")
    assert (kept[HISTORY_LIMIT], kept["drover/progress-deadline-seconds"]) == ("1", "90")
    assert "cluster.x-k8s.io/conversion-data" not in kept
    old = fleet.get("MachineDeployment", "web", version="v1beta1")["spec"]
    assert (old["revisionHistoryLimit"], old["progressDeadlineSeconds"]) == (1, 90)


def test_an_edit_through_an_older_version_changes_nothing_else(lab, fleet):
    spec = fleet.deployment_spec(0, {"template": {"spec": {"readinessGates": [{"conditionType": "Warm"}]}}})
    before = fleet.create("MachineDeployment", "web", spec)["spec"]
    lab.api.patch("MachineDeployment", fleet.ns, "web", {"spec": {"paused": True}}, version="v1alpha4")
    assert fleet.get("MachineDeployment", "web")["spec"] == {**before, "paused": True}
    assert not annotations(fleet, "web").keys() & {HISTORY_LIMIT, "cluster.x-k8s.io/conversion-data"}


def test_server_side_apply_at_an_older_version(lab, fleet):
    def apply(**fields):
        done = lab.plane.kubectl("apply", "--server-side", "-f-", stdin=json.dumps({
            "apiVersion": "cluster.x-k8s.io/v1beta1", "kind": "MachineDeployment",
            "metadata": {"name": "web", "namespace": fleet.ns}, "spec": {**old_spec(), **fields}}))
        assert done.returncode == 0, done.stderr
        return fleet.get("MachineDeployment", "web")

    first = apply(revisionHistoryLimit=3, minReadySeconds=5)
    assert apply(revisionHistoryLimit=3, minReadySeconds=5)["metadata"]["generation"] == first["metadata"]["generation"]
    last = apply(revisionHistoryLimit=4)
    assert last["metadata"]["annotations"][HISTORY_LIMIT] == "4"
    assert "minReadySeconds" not in last["spec"]["template"]["spec"]
