"""drover scale, replace and delete KIND/NAME, on a state file."""
import pytest
import yaml

from workspace import CORE, EXAMPLES, FIXTURES, INFRA, document, fleet

PACED = [("aws-pool.yaml", "mp/frontend"), ("azure-scale-set.yaml", "mp/batch"), ("aws-deployment.yaml", "md/batch")]
MANAGED = [("aks-pool.yaml", "mp/render"), ("eks-node-group.yaml", "mp/packers")]
AUTOSCALER = "cluster.x-k8s.io/cluster-api-autoscaler-node-group"


def each_of(groups):
    return pytest.mark.parametrize("example, group", groups, ids=[example for example, _ in groups])


def example_with(name, kind, annotations):
    objects = list(yaml.safe_load_all((EXAMPLES / name).read_text()))
    next(obj for obj in objects if obj["kind"] == kind)["metadata"]["annotations"] = annotations
    return objects


def refusal(here, *arguments, status=1):
    """Also checks that nothing was written."""
    before = here.state_bytes()
    said = here.run(*arguments, "--yes", status=status).stderr
    assert here.state_bytes() == before
    return said


def lone_machine(name, **labels):
    machine = document(f"{CORE}/v1beta2", "Machine", name, spec={
        "clusterName": "lab", "bootstrap": {"dataSecretName": "join"},
        "infrastructureRef": {"apiGroup": INFRA, "kind": "ToyMachine", "name": name}})
    machine["metadata"]["labels"] = labels
    return [document(f"{INFRA}/v1", "ToyMachine", name, spec={}), machine]


@each_of(PACED + MANAGED)
def test_scale_also_while_paused(here, example, group):
    here.apply(EXAMPLES / example)
    here.run("rollout", "pause", group)
    here.variables["KUBERNETES_VERSION"] = "v1.34.1"
    here.apply(EXAMPLES / example)
    grown = here.run("scale", group, "--replicas", 5, "--yes")
    assert "to create" in grown.stdout and "Your files still have spec.replicas: " in grown.stderr
    assert len(here.get("nodes")) == 5

    asked = here.run("scale", group, "--replicas", 1, stdin="n\n", status=1)
    assert "4 machines to delete" in asked.stdout and len(here.get("nodes")) == 5
    here.run("scale", group, "--replicas", 1, stdin="y\n")
    [node] = here.get("nodes")
    assert node["status"]["nodeInfo"]["kubeletVersion"].startswith("v1.33")


def test_scale_remarks_only_on_files_that_disagree(here):
    here.apply(fleet(replicas=None))
    assert "Your files" not in here.run("scale", "md/web", "--replicas", 2).stderr
    here.apply(fleet(replicas=None))
    assert len(here.machines()) == 2
    here.apply(fleet(replicas=3))
    assert "spec.replicas: 3 for" in here.run("scale", "md/web", "--replicas", 4).stderr
    assert "Your files" not in here.run("scale", "md/web", "--replicas", 3, "--yes").stderr


def test_scale_leaves_other_groups_alone(here):
    def both(**settings):
        other = fleet(**settings)[-1]
        other["metadata"]["name"] = "other"
        return fleet() + [other]

    here.apply(both())
    here.apply(both(image="broken") + [fleet(image="broken")[2]], status=1)
    here.run("scale", "md/web", "--replicas", 4)
    assert len(here.machines()) == 8


def test_scale_refuses_mistakes(here):
    here.apply(fleet(annotations={f"{AUTOSCALER}-min-size": "2", f"{AUTOSCALER}-max-size": "4"}))
    for words in ["md/web"], ["web", "--replicas=1"], ["md/web", "--replicas=-1"], ["md/web", "--replicas=2x"]:
        refusal(here, "scale", *words, status=2)
    assert "no MachineDeployment named 'wbe'" in refusal(here, "scale", "md/wbe", "--replicas=2")
    assert "has no size" in refusal(here, "scale", "cluster/lab", "--replicas=2")
    owned = here.get("ms")[0]["metadata"]["name"]
    assert "sized by MachineDeployment web" in refusal(here, "scale", f"ms/{owned}", "--replicas=2")
    assert "between 2 and 4" in refusal(here, "scale", "md/web", "--replicas=5")
    assert "may take this back" in here.run("scale", "md/web", "--replicas=4").stderr

    here.apply(fleet(), "-n", "team")
    assert "several namespaces" in refusal(here, "scale", "md/web", "--replicas=2")
    here.apply(fleet(annotations={"cluster.x-k8s.io/paused": ""}), "-n", "team")
    assert "nothing acts on" in refusal(here, "scale", "md/web", "--replicas=2", "-n", "team")


@each_of([PACED[0], MANAGED[1]])
def test_scale_keeps_to_a_pools_bounds(here, example, group):
    here.apply(EXAMPLES / example)
    assert "maxSize of" in refusal(here, "scale", group, "--replicas=11")
    assert "minSize of" in refusal(here, "scale", group, "--replicas=0")


@pytest.mark.parametrize("example, group, replaces", [(*PACED[0], True), (*PACED[1], False)])
def test_a_pool_that_an_autoscaler_sizes(here, example, group, replaces):
    here.apply(example_with(example, "MachinePool", {"cluster.x-k8s.io/replicas-managed-by": "autoscaler"}))
    assert "an autoscaler owns the size" in refusal(here, "scale", group, "--replicas=2")
    before = here.machines()
    if replaces:
        here.run("replace", min(before), "--yes")
        assert len(here.machines()) == len(before) and min(before) not in here.machines()
    else:
        assert "an autoscaler owns its size" in refusal(here, "replace", min(before))


@each_of(PACED)
def test_replace_by_node_machine_or_instance(here, example, group):
    here.apply(EXAMPLES / example)
    for name_of in (lambda m: m["status"]["nodeRef"]["name"], lambda m: "machine/" + m["metadata"]["name"],
                    lambda m: m["spec"]["providerID"], lambda m: m["spec"]["providerID"].split("/")[-1]):
        chosen = here.get("machines")[0]
        done = here.run("replace", name_of(chosen), chosen["metadata"]["name"], stdin="y\n")
        assert "1 machine to replace" in done.stdout and "at most 4, and at least 3 available" in done.stdout
        assert len(here.machines()) == 3 and chosen["metadata"]["name"] not in here.machines()
    assert "'drover get machines' lists" in refusal(here, "replace", name_of(chosen))


def test_replace_surges_whatever_the_strategy_and_policies(here):
    here.apply(fleet(surge=0, unavailable=2))
    here.run("rollout", "pause", "md/web")
    here.apply(fleet(surge=0, unavailable=2, version="v1.34.0"))
    before = sorted(here.machines())
    assert "at most 4, and at least 3 available" in here.run("replace", *before[:2], "--yes").stdout
    assert here.machines() & set(before) == {before[2]}
    assert [machine["spec"]["version"] for machine in here.get("machines")] == ["v1.33.0"] * 3


def test_a_set_with_no_deployment(here):
    *rest, lone = fleet()
    del lone["spec"]["rollout"]
    here.apply([*rest, {**lone, "kind": "MachineSet"}])
    here.run("scale", "ms/web", "--replicas=2", "--yes")
    first, second = sorted(here.machines())
    assert "at most 3, and at least 2 available" in here.run("replace", first, "--yes").stdout
    assert len(here.machines()) == 2 and here.machines() & {first, second} == {second}


def test_a_replacement_that_never_serves_costs_no_machine(here):
    here.apply(fleet())
    here.apply(fleet(image="broken", template_name="one"))
    before = here.machines()
    assert "ProgressDeadlineExceeded" in here.run("replace", min(before), "--yes", status=1).stderr
    assert "being replaced already" in here.run("replace", min(before), "--yes", status=1).stderr
    assert here.machines() > before and len(here.machines()) == 4
    here.run("replace", min(before), "--cancel", "--yes")
    assert here.machines() == before


@each_of(MANAGED)
def test_a_managed_pool_replaces_no_single_node(here, example, group):
    here.apply(EXAMPLES / example)
    node = here.get("nodes")[0]
    for name in node["metadata"]["name"], node["spec"]["providerID"]:
        said = refusal(here, "replace", name)
        assert "its cloud replaces its nodes" in said and "kubectl drain" in said


def test_machines_that_are_not_for_replacing(here):
    objects = fleet(replicas=1) + lone_machine("lone") + lone_machine("etcd", **{f"{CORE}/control-plane": ""})
    here.apply(objects)
    refusal(here, "replace", status=2)
    assert "no Machine has" in refusal(here, "replace", "")
    assert "nothing would make another" in refusal(here, "replace", "lone")
    for command in ["replace", "etcd"], ["delete", "machine/etcd"]:
        assert "part of a control plane" in refusal(here, *command)
    here.apply(objects, "-n", "team")
    assert "machine/lone -n team" in refusal(here, "replace", "lone")
    here.run("delete", "machine/lone", "-n", "team", "--yes")
    assert len(here.get("machines")) == 5


@each_of(PACED + MANAGED)
def test_delete_a_group(here, example, group):
    here.apply(EXAMPLES / example)
    assert "machines to delete" in here.run("delete", group, status=1).stdout and here.get("nodes")
    assert "makes it again" in here.run("delete", group, stdin="y\n").stderr
    assert not here.get("nodes") and not here.get(group[:2]) and here.get("clusters")


@each_of(PACED)
def test_a_deleted_machine_is_made_up_for(here, example, group):
    here.apply(EXAMPLES / example)
    gone = min(here.machines())
    assert "'drover replace' adds one first" in here.run("delete", f"machine/{gone}", "--yes").stderr
    assert gone not in here.machines() and here.get(group[:2])[0]["status"]["availableReplicas"] == 3


def test_delete_spares_what_is_in_use(here):
    here.apply(FIXTURES / "aws-deployment-with-secret.yaml")
    template, secret = "awsmachinetemplate/batch-1", "secret/batch-bootstrap"
    for name in template, secret:
        assert "in use by Machine" in refusal(here, "delete", name)
    assert "in use by Cluster default/lab" in refusal(here, "delete", "awscluster/lab")
    assert "in use by Machine" in refusal(here, "delete", "awsmachine/" + min(here.machines()))
    assert "belongs to MachineDeployment" in refusal(here, "delete", "ms/" + here.get("ms")[0]["metadata"]["name"])
    assert "takes a Node's name" in refusal(here, "delete", "node/" + here.get("nodes")[0]["metadata"]["name"])
    assert "no MachinePool named" in refusal(here, "delete", "md/batch", "mp/batch")
    refusal(here, "delete", "md/batch", "-f", EXAMPLES / "aws-deployment.yaml", status=2)
    refusal(here, "delete", "batch", status=2)

    here.run("delete", template, secret, "md/batch", "--yes")
    assert not here.get("nodes") and not here.get("awsmachinetemplates") and not here.get("secrets")


def test_delete_a_template_that_only_history_names(here):
    history = {"drover/revision-history-limit": "2"}
    here.apply(fleet(annotations=history))
    here.apply(fleet(annotations=history, image="two"))
    here.run("delete", "toymachinetemplate/one", "--yes")
    assert "must be applied again" in here.run("rollout", "undo", "md/web", status=1).stderr
    here.run("delete", "cluster/lab", "--yes")
    assert not here.get("nodes")


def test_orphan_by_name(here):
    here.apply(EXAMPLES / "aws-pool.yaml")
    assert "belongs to MachinePool" in refusal(here, "delete", "machine/" + min(here.machines()), "--orphan")
    here.run("delete", "mp/frontend", "--orphan", "--yes")
    assert len(here.get("nodes")) == 3 and not here.get("mp")


def test_a_plan_that_reads_no_cloud_allows_for_evening_the_zones(here):
    """A manager holds `replace` to such a plan."""
    here.apply(EXAMPLES / "aws-pool.yaml")
    here.variables["KUBERNETES_VERSION"] = "v1.34.1"
    [read], [unread] = (here.plan(EXAMPLES / "aws-pool.yaml", *flags)["groups"] for flags in ([], ["--no-refresh"]))
    assert unread["mayReplaceMore"] == read["mayReplaceMore"] > 0
