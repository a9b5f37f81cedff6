"""Managed node groups against moto, under the manual's IAM policy, and the simulator's with botocore as the client."""
import re

import pytest
import yaml
from aws_tools import client, until
from botocore.exceptions import ClientError
from test_moto import HEALTHY, NODE_ROLE, WORKLOAD, account, applying, plane, ready, workload  # noqa: F401
from workspace import EXAMPLES

PACKERS = {"clusterName": "harbour", "nodegroupName": "packers"}


@pytest.fixture
def aws(account):  # noqa: F811
    account.client("eks").create_cluster(name="harbour", version="1.33", roleArn=account.roles["admins"],
                                         resourcesVpcConfig={"subnetIds": [account.subnet]})
    return account


@pytest.fixture
def nodes(workload):  # noqa: F811
    yield workload
    for kind, namespace in ("Pod", "default"), ("Node", None), ("Lease", "kube-system"):
        for each in workload.get(kind, namespace)["items"]:
            if kind != "Lease" or each["metadata"]["name"].startswith("drover"):
                workload.delete(kind, namespace, each["metadata"]["name"])


def example(aws):
    text = re.sub(r"\$\{\w+:=(.*?)\}", r"\1", (EXAMPLES / "eks-node-group.yaml").read_text())
    documents = {each["kind"]: each for each in yaml.safe_load_all(text)}
    documents["AWSManagedControlPlane"]["spec"]["network"] = {"subnets": [{"id": aws.subnet}]}
    documents["AWSManagedMachinePool"]["spec"]["roleName"] = NODE_ROLE
    return documents


def packers(aws):
    return aws.client("eks").describe_nodegroup(**PACKERS)["nodegroup"]


def pods_in(nodes):
    return {each["metadata"]["name"] for each in nodes.get("Pod", "default")["items"]}


def running(aws):
    return {each["InstanceId"] for each in aws.running()}


def join(aws, nodes):
    """Plays the kubelets, and gives each Node a Pod that only a drain removes."""
    for each in aws.running():
        name, zone = each["InstanceId"], each["Placement"]["AvailabilityZone"]
        nodes.create("Node", None, {"metadata": {"name": name}, "spec": {"providerID": f"aws:///{zone}/{name}"},
                                    "status": {"conditions": HEALTHY}})
        nodes.create("Pod", "default", {"metadata": {"name": name}, "spec": {
            "nodeName": name, "terminationGracePeriodSeconds": 0, "containers": [{"name": "a", "image": "a"}]}})


def test_a_node_group_from_start_to_finish(here, aws, nodes):
    documents = example(aws)
    spec = documents["AWSManagedMachinePool"]["spec"]
    spec["awsLaunchTemplate"] = {"instanceType": spec.pop("instanceType"), "rootVolume": {"size": spec.pop("diskSize")}}
    spec |= {"additionalTags": {"team": "a b+c"}, "scaling": {"minSize": 3, "maxSize": 5},
             "taints": [{"key": "packers", "value": "", "effect": "no-schedule"}],
             "lifecycleHooks": [{"name": "logs", "lifecycleTransition": "autoscaling:EC2_INSTANCE_TERMINATING"}]}
    with applying(here, documents):
        until(lambda: ready(here, "awsmmp", 1) and len(running(aws)) == 3
              and all({"Key": "team", "Value": "a b+c"} in each["Tags"] for each in aws.running()))
    made = packers(aws)
    assert (made["nodeRole"], made["amiType"]) == (aws.roles[NODE_ROLE], "AL2023_x86_64_STANDARD")
    assert made["taints"] == [{"key": "packers", "effect": "NO_SCHEDULE"}]
    assert {each["InstanceType"] for each in aws.running()} == {"m6i.large"}
    join(aws, nodes)

    documents["MachinePool"]["spec"]["replicas"] = 1
    spec |= {"additionalTags": {}, "scaling": {"minSize": 1, "maxSize": 2}, "labels": {"a.b/c": "d"}, "taints": [],
             "lifecycleHooks": []}
    with applying(here, documents):
        until(lambda: packers(aws)["scalingConfig"] == {"minSize": 1, "maxSize": 2, "desiredSize": 1}
              and "team" not in packers(aws)["tags"], 120)
    assert (packers(aws)["labels"], packers(aws)["taints"]) == ({"a.b/c": "d"}, [])
    assert len(running(aws)) == 1 and pods_in(nodes) == running(aws)

    for each in nodes.get("Node", None)["items"]:
        if each["metadata"]["name"] not in running(aws):
            nodes.delete("Node", None, each["metadata"]["name"])
    here.run("delete", "-f", "fleet.yaml", "--yes", *WORKLOAD)
    assert running(aws) == pods_in(nodes) == set()
    assert aws.client("eks").list_nodegroups(clusterName="harbour")["nodegroups"] == []
    assert aws.client("ec2").describe_launch_templates()["LaunchTemplates"] == []


def test_a_hand_made_node_group_is_adopted_and_given_back(here, aws, nodes):
    aws.client("eks").create_nodegroup(
        **PACKERS, nodeRole=aws.roles[NODE_ROLE], subnets=[aws.subnet], instanceTypes=["m6i.large", "m5.large"],
        diskSize=50, labels={"workload": "packers"}, tags={"by": "hand"},
        scalingConfig={"minSize": 1, "maxSize": 10, "desiredSize": 3})
    join(aws, nodes)
    before, instances = packers(aws), running(aws)
    documents = example(aws)
    apply = ("apply", "--cloud", "real", "--yes", *WORKLOAD, "-f")
    refusal = here.run(*apply, here.write(list(documents.values())), status=1)
    assert "drover/adopt" in refusal.stdout + refusal.stderr and packers(aws) == before

    documents["AWSManagedMachinePool"]["metadata"]["annotations"] = {"drover/adopt": "true"}
    here.run(*apply, here.write(list(documents.values())))
    assert set(packers(aws)["tags"]) == {"by", "drover:owner", "drover:store"}
    here.run("delete", "--orphan", "-f", "fleet.yaml", "--yes", *WORKLOAD)
    assert packers(aws) == before and running(aws) == pods_in(nodes) == instances


def test_the_simulator_serves_botocore(simulator):
    eks = client("eks", simulator)
    account_id = client("sts", simulator).get_caller_identity()["Account"]
    given = {**PACKERS, "nodeRole": f"arn:aws:iam::{account_id}:role/nodes", "subnets": ["subnet-1a"],
             "scalingConfig": {"minSize": 0, "maxSize": 1, "desiredSize": 0}, "clientRequestToken": "once"}
    made = eks.create_nodegroup(**given)["nodegroup"]
    assert (made["status"], made["version"], made["instanceTypes"]) == ("CREATING", "1.34", ["t3.medium"])
    assert eks.create_nodegroup(**given)["nodegroup"]["nodegroupArn"] == made["nodegroupArn"]
    for call, params, code in [
            (eks.create_nodegroup, {**given, "clientRequestToken": "again"}, "ResourceInUseException"),
            (eks.create_nodegroup, {**given, "nodegroupName": "b", "amiType": "AL2_x86_64"},
             "InvalidParameterException"),
            (eks.update_nodegroup_version, PACKERS, "ResourceInUseException"),
            (eks.describe_nodegroup, {**PACKERS, "nodegroupName": "b"}, "ResourceNotFoundException")]:
        with pytest.raises(ClientError, match=code):
            call(**params)
    eks.tag_resource(resourceArn=made["nodegroupArn"], tags={"a": "1", "b c": "2", "d": "3"})
    eks.untag_resource(resourceArn=made["nodegroupArn"], tagKeys=["a", "b c"])
    assert eks.list_nodegroups(clusterName="harbour")["nodegroups"] == ["packers"]
    active = until(lambda: (found := eks.describe_nodegroup(**PACKERS)["nodegroup"])["status"] == "ACTIVE" and found)
    assert active["tags"] == {"d": "3"} and active["resources"]["autoScalingGroups"]

    started = eks.update_nodegroup_version(**PACKERS)["update"]
    found = eks.describe_update(name="harbour", nodegroupName="packers", updateId=started["id"])["update"]
    assert (found["type"], found["status"]) == ("VersionUpdate", "InProgress")
