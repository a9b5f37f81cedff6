"""install, manager and move, as far as they go without a cluster."""
import pytest
import yaml

from workspace import fleet

KUBECONFIG = {"current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "k"}}],
              "clusters": [{"name": "k", "cluster": {"server": "https://127.0.0.1:9"}}]}


def printed(here, *flags):
    return list(yaml.load_all(here.run("install", "--print", *flags).stdout, yaml.CSafeLoader))


def crds(objects):
    return {obj["spec"]["names"]["kind"] for obj in objects if obj["kind"] == "CustomResourceDefinition"}


def verbs_on_all_secrets(objects):
    return {verb for obj in objects if obj["kind"] == "ClusterRole"
            for rule in obj.get("rules", []) if "secrets" in rule["resources"] for verb in rule["verbs"]}


def test_print_leaves_out_cloud_kinds_that_were_not_named(here):
    objects = printed(here)
    assert "MachineDeployment" in crds(objects) and not any(kind.startswith("A") for kind in crds(objects))
    assert verbs_on_all_secrets(objects) == {"get", "list", "watch", "create", "patch"}


@pytest.mark.parametrize("flags", [[], ["--controllers=core"]])
def test_the_core_has_all_kinds_that_come_with_upstreams(here, flags):
    assert {"ClusterResourceSet", "ClusterResourceSetBinding", "IPAddress", "IPAddressClaim"} < crds(
        printed(here, *flags))


@pytest.mark.parametrize("flags, of_machines", [
    ([], ["v1beta1", "v1beta2"]), (["--api-versions=v1alpha4,v1beta1"], ["v1alpha4", "v1beta1", "v1beta2"])])
def test_machines_are_served_as_alpha_only_on_request(here, flags, of_machines):
    served = {obj["spec"]["names"]["kind"]: [version["name"] for version in obj["spec"]["versions"]]
              for obj in printed(here, *flags) if obj["kind"] == "CustomResourceDefinition"}
    assert served["Machine"] == of_machines and served["MachineDeployment"] == ["v1alpha4", "v1beta1", "v1beta2"]


@pytest.mark.parametrize("cloud, kinds", [("aws", {"AWSCluster", "AWSManagedControlPlane"}),
                                          ("azure", {"AzureCluster", "AzureManagedControlPlane"})])
def test_the_crds_of_clusters_are_printed_only_if_nobody_else_has_them(here, cloud, kinds):
    scope = f"--controllers=core,{cloud}"
    assert "--all-crds" in here.run("install", "--print", scope).stderr
    assert not kinds & crds(printed(here, scope))
    everything = crds(printed(here, scope, "--all-crds"))
    assert kinds < everything and all(kind.lower().startswith(cloud) for kind in everything if kind.startswith("A"))


def test_pool_provider_alone(here):
    objects = printed(here, "--controllers=azuremachinepool", "--image=example/drover:1")
    assert crds(objects) == {"AzureMachinePool"} and "create" in verbs_on_all_secrets(objects)
    [container] = next(obj for obj in objects if obj["kind"] == "Deployment")["spec"]["template"]["spec"]["containers"]
    assert container["image"] == "example/drover:1" and "--controllers=azuremachinepool" in container["args"]


def test_only_the_controllers_that_write_secrets_may(here):
    assert verbs_on_all_secrets(printed(here, "--controllers=awsmachinepool")) == {"get", "list", "watch"}
    assert "delete" in verbs_on_all_secrets(printed(here, "--controllers=kubeadm"))
    assert verbs_on_all_secrets(printed(here, "--controllers=core,aws,azure,kubeadm", "--namespace=team-a")) == set()


def test_one_namespace_takes_no_core_crd(here):
    objects = printed(here, "--namespace=team-a")
    assert not crds(objects) and "customresourcedefinitions" not in str(
        [rule for obj in objects for rule in obj.get("rules", []) if "patch" in rule["verbs"]])


def test_clusterctl_is_shown_every_kind_and_takes_identities_along(here):
    labels = {obj["spec"]["names"]["kind"]: obj["metadata"]["labels"]
              for obj in printed(here, "--no-manager") if obj["kind"] == "CustomResourceDefinition"}
    assert all("clusterctl.cluster.x-k8s.io" in each for each in labels.values())
    assert {kind for kind, each in labels.items() if "clusterctl.cluster.x-k8s.io/move-hierarchy" in each} == {
        "AWSClusterControllerIdentity", "AWSClusterRoleIdentity", "AWSClusterStaticIdentity", "AzureClusterIdentity"}


@pytest.mark.parametrize("words, status, message", [
    ("install", 2, "--image in the cluster, or --webhook-url"),
    ("install --webhook-url http://127.0.0.1:1", 2, "expected https://HOST:PORT"),
    ("install --print --controllers machinepol", 2, 'did you mean "machinepool"'),
    ("install --print --api-versions v2", 2, 'no kind has a version "v2"'),
    ("install --print --dry-run", 2, "--dry-run does not go with --print"),
    ("install --image drover:1 --all-crds", 2, "--all-crds is for --print"),
    ("install --print --kubeconfig config --all-crds", 2, "--all-crds is for --print"),
    ("install --image drover:1", 1, "there is no kubeconfig"),
    ("manager --namespace Team_A", 2, "cannot be a namespace's name"),
    ("manager --rotate-certificate 9000h", 2, "from 1s to 2880h"),
    ("manager --kubeconfig config --webhook-addr 9443", 1, "expected HOST:PORT"),
    ("move", 2, "--to-kubeconfig"),
])
def test_mistakes_are_named(here, words, status, message):
    here.write([KUBECONFIG], "config")
    assert message in here.run(*words.split(), status=status).stderr


def test_simulated_fleet_is_not_moved(here):
    here.run("apply", "--cloud=simulated", "--yes", "-f", here.write(fleet(1)))
    assert "simulated" in here.run("move", "--to-kubeconfig", here.write([KUBECONFIG], "config"), status=1).stderr
    here.run("apply", "--yes", "-f", here.write(fleet(2)))


def test_no_manager_needs_no_webhook(here):
    objects = printed(here, "--no-manager")
    assert {obj["kind"] for obj in objects} == {"CustomResourceDefinition", "Namespace"}
    assert {"MachineDeployment", "AWSMachinePool", "AzureCluster"} <= crds(objects)
    assert "Webhook" not in {obj["spec"].get("conversion", {}).get("strategy") for obj in objects if "spec" in obj}


def test_rights_without_a_manager(here):
    roles = [obj for obj in printed(here, "--no-manager", "--print-rbac", "-n", "fleet") if "rules" in obj]
    assert {verb for role in roles if role["metadata"]["name"] == "drover-plan"
            for rule in role["rules"] for verb in rule["verbs"]} == {"get", "list", "watch"}
    assert {(role["metadata"]["name"], role["metadata"].get("namespace")) for role in roles
            if any("secrets" in rule["resources"] for rule in role["rules"])} == {
        ("drover-plan", "fleet"), ("drover-apply", "fleet"),
        ("drover-plan-tokens", "kube-system"), ("drover-apply-tokens", "kube-system")}


@pytest.mark.parametrize("flags", ["--no-manager --image=a", "--no-manager --controllers=aws", "--no-manager -n a",
                                   "--print-rbac", "--no-manager --print-rbac -n A/b"])
def test_options_that_do_not_go_with_no_manager(here, flags):
    here.run("install", "--print", *flags.split(), status=2)
