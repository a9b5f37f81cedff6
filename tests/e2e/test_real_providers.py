"""A whole cluster's life, with upstream's KubeadmControlPlane, kubeadm and in-memory providers."""
import pytest

from lab.api import CORE, dig
from lab.real_providers import InMemoryCluster, ManagementCluster, needs_upstream, until

pytestmark = needs_upstream

OLD, NEW = "v1.33.1", "v1.34.0"


def nodes_match_machines(cluster):
    return set(cluster.nodes()) == {dig(m, "status.nodeRef.name") for m in cluster.all("Machine")}


def remediate(cluster, control_plane):
    victim = min(cluster.machines(control_plane))
    cluster.annotate("Machine", victim, {CORE + "/remediate-machine": ""})
    cluster.await_machines(control_plane, NEW, without=[victim])
    until(lambda: nodes_match_machines(cluster), "the Node to go too")


def come_up(cluster):
    cluster.create(cluster.manifests(OLD))
    for control_plane in (True, False):
        cluster.await_machines(control_plane, OLD)
    assert nodes_match_machines(cluster)
    cluster.await_condition("Available")


def upgrade(cluster):
    """Both at once, as a GitOps tool would: the workers must wait for the control plane."""
    cluster.site.apply(cluster.manifests(NEW))

    def control_plane_done():
        workers = {m["spec"]["version"] for m in cluster.machines(False).values()}
        behind = any(m["spec"]["version"] == OLD for m in cluster.machines(True).values())
        assert not (behind and NEW in workers), "a worker was made ahead of the control plane"
        return not behind
    until(control_plane_done, "the control plane to be replaced")
    for control_plane in (True, False):
        cluster.await_machines(control_plane, NEW)
    until(lambda: nodes_match_machines(cluster), "the old Nodes to go")


def switch(cluster, manager, version):
    """No Machine is replaced. One more worker shows that the new manager is at work."""
    before = {m["metadata"]["uid"] for m in cluster.all("Machine")}
    cluster.site.use_core(manager)
    for replicas in (3, 2):
        cluster.patch("MachineDeployment", "workers", {"spec": {"replicas": replicas, "deletion": {"order": "Newest"}}})
        cluster.await_machines(False, version)
    cluster.await_machines(True, version)
    assert {m["metadata"]["uid"] for m in cluster.all("Machine")} == before


def delete(cluster):
    cluster.delete("Cluster", cluster.name)
    until(lambda: not cluster.leftovers(), "the Cluster to go, with all that it owned")


@pytest.mark.parametrize("first_manager", ["drover", "upstream"])
def test_a_cluster_is_built_upgraded_repaired_and_deleted(first_manager):
    """One that upstream has built is taken over first, and handed back before the end."""
    with ManagementCluster() as site:
        site.use_core(first_manager)
        site.start_providers()
        cluster = InMemoryCluster(site, "whole")
        come_up(cluster)
        if first_manager == "upstream":
            switch(cluster, "drover", OLD)
        upgrade(cluster)
        remediate(cluster, control_plane=True)
        remediate(cluster, control_plane=False)
        if first_manager == "upstream":
            switch(cluster, "upstream", NEW)
        delete(cluster)
        assert site.forbidden() == set()
