"""Import, adoption and `delete --orphan` against moto, under the policies that the manual gives."""
import base64
import json
import re

import pytest
import yaml
from aws_tools import until
from test_moto import IMAGE, WORKLOAD, account, applying, plane, ready, workload  # noqa: F401
from workspace import ROOT

READER, = re.findall(r"```json\n(.*?)```", (ROOT / "docs" / "reference" / "import.md").read_text(), re.S)
SCRIPT = "#!/bin/sh\njoin --token hunter2\n"
NAME = "Web_Nodes"


def imported(here, account, *flags):  # noqa: F811
    """With no more rights than `import` asks for."""
    usual, (key, secret) = here.variables, account.add_user(account.client("iam"), "reader", READER)
    here.variables = {**usual, "AWS_ACCESS_KEY_ID": key, "AWS_SECRET_ACCESS_KEY": secret}
    text = here.run("import", "aws", "--region", "eu-west-1", *flags).stdout
    here.variables = usual
    print(text)
    return text, {each["kind"]: each for each in yaml.safe_load_all(text)}


def add_group(account, is_mixed):  # noqa: F811
    account.client("ec2").create_launch_template(LaunchTemplateName="theirs", LaunchTemplateData={
        "ImageId": IMAGE["ami_id"], "InstanceType": "m5.large", "IamInstanceProfile": {"Name": "nodes"},
        "UserData": base64.b64encode(SCRIPT.encode()).decode(), "SecurityGroupIds": [account.group],
        "CpuOptions": {"CoreCount": 1, "ThreadsPerCore": 1}, "Monitoring": {"Enabled": True},
        "BlockDeviceMappings": [{"DeviceName": "/dev/sda1", "Ebs": {"VolumeSize": 80, "VolumeType": "gp3"}},
                                {"DeviceName": "/dev/sdb", "Ebs": {"VolumeSize": 9, "DeleteOnTermination": False}}]})
    template = {"LaunchTemplateName": "theirs", "Version": "1"}
    source = {"LaunchTemplate": template} if not is_mixed else {"MixedInstancesPolicy": {
        "LaunchTemplate": {"LaunchTemplateSpecification": template,
                           "Overrides": [{"InstanceType": "m5.large", "WeightedCapacity": "1"}]},
        "InstancesDistribution": {"OnDemandPercentageAboveBaseCapacity": 50, "SpotMaxPrice": "0.5",
                                  "OnDemandAllocationStrategy": "prioritized", "OnDemandBaseCapacity": 0,
                                  "SpotAllocationStrategy": "lowest-price", "SpotInstancePools": 3}}}
    scaling = account.client("autoscaling")
    scaling.create_auto_scaling_group(
        AutoScalingGroupName=NAME, MinSize=2, MaxSize=4, DesiredCapacity=2, VPCZoneIdentifier=account.subnet,
        TerminationPolicies=["OldestInstance"], DefaultCooldown=45, HealthCheckGracePeriod=90,
        Tags=[{"Key": "kubernetes.io/cluster/prod", "Value": "owned", "PropagateAtLaunch": True}], **source)
    scaling.put_lifecycle_hook(AutoScalingGroupName=NAME, LifecycleHookName="logs", HeartbeatTimeout=30,
                               LifecycleTransition="autoscaling:EC2_INSTANCE_LAUNCHING")
    if not is_mixed:
        scaling.put_warm_pool(AutoScalingGroupName=NAME, PoolState="Stopped", MinSize=1)


def described(account):  # noqa: F811
    """The group, with its tags and hooks by name."""
    scaling = account.client("autoscaling")
    group, = scaling.describe_auto_scaling_groups()["AutoScalingGroups"]
    hooks = scaling.describe_lifecycle_hooks(AutoScalingGroupName=NAME)["LifecycleHooks"]
    return {**group, "Tags": {tag["Key"]: tag for tag in group["Tags"]},
            "Hooks": {hook["LifecycleHookName"]: hook for hook in hooks}}


def versions(account):  # noqa: F811
    ec2 = account.client("ec2")
    return {name: [version["LaunchTemplateData"] for version in
                   ec2.describe_launch_template_versions(LaunchTemplateName=name)["LaunchTemplateVersions"]]
            for name in (each["LaunchTemplateName"] for each in ec2.describe_launch_templates()["LaunchTemplates"])}


@pytest.mark.parametrize("is_mixed", [False, True])
def test_a_group_keeps_its_settings(here, account, is_mixed):  # noqa: F811
    add_group(account, is_mixed)
    before, templates = described(account), versions(account)
    text, documents = imported(here, account, "--cluster", "prod")
    assert "hunter2" not in text and "termination policies" in text and "the hook logs" in text
    assert yaml.safe_load((here.folder / "prod-secrets.yaml").read_text())["stringData"]["value"] == SCRIPT

    # moto's instances join no cluster.
    documents["Cluster"]["metadata"]["annotations"] = {"drover/adopt-without-nodes": "true"}
    plan = here.plan(list(documents.values()), *WORKLOAD)
    assert not any(plan["summary"].values()) and plan["groups"][0]["adopted"] and not plan["groups"][0]["drift"]
    with applying(here, documents):
        until(lambda: ready(here, "awsm", 2) and "drover-drain" in described(account)["Hooks"])
    now = described(account)
    del now["Tags"]["drover:store"], now["Tags"]["drover:owner"], now["Hooks"]["drover-drain"]
    assert now == before and versions(account) == templates

    documents["AWSMachinePool"]["spec"]["awsLaunchTemplate"]["rootVolume"]["size"] = 100
    with applying(here, documents):
        until(lambda: "-drover-" in json.dumps(described(account), default=str))
    running = {each["InstanceId"] for each in account.running()}
    here.run("delete", "-f", "fleet.yaml", "--orphan", "--yes", "--timeout", "20s", *WORKLOAD)
    assert {each["InstanceId"] for each in account.running()} == running and here.get("machines") == []

    now, latest = described(account), versions(account)
    assert latest.pop("theirs") == templates["theirs"]
    (own,), = latest.values()
    templates["theirs"][0]["BlockDeviceMappings"][0]["Ebs"]["VolumeSize"] = 100
    del own["TagSpecifications"]  # moto puts a template's first tags there.
    assert own == templates["theirs"][0]
    for group in before, now:  # The rollout has begun.
        del group["Instances"], group["DesiredCapacity"]
        group.pop("LaunchTemplate", None)
        group.get("MixedInstancesPolicy", {}).get("LaunchTemplate", {}).pop("LaunchTemplateSpecification", None)
    assert now == before
