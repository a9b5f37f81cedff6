"""--namespace and --controllers narrow the manager's rights, and it does its work with those that are left."""
from lab import Lab, clouds
from lab.api import BOOTSTRAP, CORE, INFRA, wait
from lab.installation import kubectl, manager_may, refusals
from lab.managers import Drover, drover_binary
from lab.simulator import AWS_EXAMPLES, EXAMPLES, add_azure_cluster_crds, simulator

AZURE_EXAMPLES = [EXAMPLES / "azure-scale-set.yaml", EXAMPLES / "aks-pool.yaml"]


def live_through(lab, namespace, objects):
    clouds.apply(lab, namespace, objects)
    clouds.settle(lab, namespace)
    clouds.scale(lab, namespace, 1)
    assert len(lab.api.get("Node")["items"]) == len(clouds.groups(lab, namespace)) > 1
    clouds.delete_clusters(lab, namespace)
    assert not lab.api.get("Node")["items"] and refusals(lab.plane) == set()


def test_one_namespace():
    def may(*request):
        return manager_may(lab.plane, *request)

    with Lab() as lab, simulator(lab) as cloud:
        # Another provider's role, as the aggregation controller would have copied it.
        manager = Drover(lab.plane, drover_binary())
        manager.install()
        kubectl(lab.plane, "patch", "clusterrole", "drover-providers", "--type=merge", "-p",
                '{"rules": [{"apiGroups": ["other.example"], "resources": ["things"], "verbs": ["get"]}]}')
        wait(lambda: may("list", "secrets") and may("get", "things.other.example"), "the widest rights")
        manager.install("--namespace=former")
        lab.api.create("Namespace", None, {"metadata": {"name": "capa-system"}})
        lab.run(env=cloud, flags="--namespace=team-a", install=["--namespace=team-a"])

        for request in [("get", "secrets"), ("list", "secrets"), ("patch", "secrets"), ("list", "configmaps"),
                        ("delete", f"machines.{CORE}"), ("get", "things.other.example")]:
            assert may(*request, "team-a"), request
            assert not [other for other in (None, "kube-system", "former") if may(*request, other)], request

        clouds.add_keys(lab, "drover-system", "own")
        clouds.add_keys(lab, "capa-system", "providers")
        live_through(lab, "team-a", [
            *clouds.use_static_identity(clouds.objects_of(lab, AWS_EXAMPLES[0]), "own"),
            *clouds.use_static_identity(clouds.objects_of(lab, AWS_EXAMPLES[1]), "providers")])
        lab.manager.stop_cleanly()


def test_providers_alone():
    def may(verb, resource):
        return manager_may(lab.plane, verb, resource)

    with Lab() as lab, simulator(lab) as cloud:
        add_azure_cluster_crds(lab)
        core = Drover(lab.plane, drover_binary(), "--controllers=core", name="core")
        core.kubeconfig = str(lab.plane.kubeconfig_file("manager"))
        core.install("--controllers=core")
        assert may("create", f"machines.{CORE}") and not may("delete", "secrets") and not may("list", "namespaces")
        core.install("--controllers=kubeadm")
        wait(lambda: may("patch", f"kubeadmconfigs.{BOOTSTRAP}"), "the bootstrap provider's rights")
        assert not may("delete", f"machines.{CORE}") and not may("delete", f"awsmachines.{INFRA}")

        flag = "--controllers=aws,azure,kubeadm"
        lab.run(env=cloud, flags=flag, install=[flag])
        for verb, resource in [("create", f"machines.{CORE}"), ("patch", f"clusters.{CORE}"),
                               ("delete", f"machinedeployments.{CORE}"), ("delete", f"awsclusters.{INFRA}"),
                               ("delete", f"labmachines.{INFRA}"), ("list", "configmaps")]:
            assert not may(verb, resource), resource
        core.start()
        live_through(lab, "default", clouds.objects_of(lab, AWS_EXAMPLES[0], *AZURE_EXAMPLES))
        core.stop_cleanly()
        lab.manager.stop_cleanly()
