"""botocore drives `drover simulator`."""
import base64
import urllib.request

import pytest
from aws_tools import client, until
from botocore.exceptions import ClientError

LAUNCH = {"ImageId": "ami-1", "InstanceType": "m5.large"}


def refusal(call, **params):
    with pytest.raises(ClientError) as caught:
        call(**params)
    return caught.value.response["Error"]["Code"]


def simulate(url, form):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    assert direct.open(url, f"Action={form}".encode()).status == 200


def test_templates_and_their_versions(simulator):
    ec2 = client("ec2", simulator)
    data = {**LAUNCH, "SecurityGroupIds": ["sg-1", "sg-2"], "MetadataOptions": {"HttpPutResponseHopLimit": 2},
            "BlockDeviceMappings": [{"DeviceName": "/dev/sda1", "Ebs": {"VolumeSize": 9, "Encrypted": True}}],
            "TagSpecifications": [{"ResourceType": "instance", "Tags": [{"Key": "a b", "Value": "<&>"}]}]}
    ec2.create_launch_template(LaunchTemplateName="web", LaunchTemplateData=data)
    for _ in range(7):
        ec2.create_launch_template_version(LaunchTemplateName="web", LaunchTemplateData=data)
    pages = list(ec2.get_paginator("describe_launch_template_versions").paginate(
        LaunchTemplateName="web", PaginationConfig={"PageSize": 5}))
    assert [len(page["LaunchTemplateVersions"]) for page in pages] == [5, 3]
    assert pages[0]["LaunchTemplateVersions"][0]["LaunchTemplateData"] == data

    deleted = ec2.delete_launch_template_versions(LaunchTemplateName="web", Versions=["1", "2"])
    assert [each["VersionNumber"] for each in deleted["UnsuccessfullyDeletedLaunchTemplateVersions"]] == [1]
    assert ec2.describe_launch_templates()["LaunchTemplates"][0]["LatestVersionNumber"] == 8
    assert refusal(ec2.create_launch_template, LaunchTemplateName="web", LaunchTemplateData=data).endswith(
        "AlreadyExistsException")
    assert refusal(ec2.describe_launch_templates, LaunchTemplateNames=["other"]).endswith("NotFoundException")


def test_client_tokens_lag_and_throttling(simulator):
    ec2 = client("ec2", simulator)
    once = {**LAUNCH, "MinCount": 1, "MaxCount": 1, "ClientToken": "t"}
    simulate(simulator, "SimulateFaults&Lag=3600")
    first, second = (ec2.run_instances(**once)["Instances"][0]["InstanceId"] for _ in range(2))
    assert first == second
    assert refusal(ec2.run_instances, **{**once, "ImageId": "ami-2"}) == "IdempotentParameterMismatch"
    assert refusal(ec2.describe_instances, InstanceIds=[first]) == "InvalidInstanceID.NotFound"

    simulate(simulator, "SimulateFaults&Throttled=100")
    assert refusal(ec2.describe_instances) == "RequestLimitExceeded"
    assert refusal(client("autoscaling", simulator).describe_auto_scaling_groups) == "Throttling"
    simulate(simulator, "SimulateFaults")
    ec2.terminate_instances(InstanceIds=[first])
    instance, = ec2.describe_instances(InstanceIds=[first])["Reservations"][0]["Instances"]
    assert instance["State"] == {"Code": 32, "Name": "shutting-down"}


def test_an_instance_has_the_user_data_that_it_was_launched_with(simulator):
    ec2 = client("ec2", simulator)
    instance = ec2.run_instances(**LAUNCH, MinCount=1, MaxCount=1, UserData="#!/bin/sh")["Instances"][0]["InstanceId"]
    reply = ec2.describe_instance_attribute(InstanceId=instance, Attribute="userData")
    assert base64.b64decode(reply["UserData"]["Value"]) == b"#!/bin/sh"
    assert refusal(ec2.describe_instance_attribute, InstanceId="i-0", Attribute="userData").endswith("NotFound")


def test_a_refresh_waits_for_a_hook(simulator):
    scaling = client("autoscaling", simulator)
    web = {"AutoScalingGroupName": "web"}
    client("ec2", simulator).create_launch_template(LaunchTemplateName="web", LaunchTemplateData=LAUNCH)
    scaling.create_auto_scaling_group(**web, MinSize=1, MaxSize=2, VPCZoneIdentifier="subnet-a",
                                      LaunchTemplate={"LaunchTemplateName": "web", "Version": "$Latest"})
    scaling.put_lifecycle_hook(**web, LifecycleHookName="h", LifecycleTransition="autoscaling:EC2_INSTANCE_TERMINATING")

    def member(state):
        members = scaling.describe_auto_scaling_groups()["AutoScalingGroups"][0]["Instances"]
        return next((each["InstanceId"] for each in members if each["LifecycleState"] == state), None)

    old = until(lambda: member("InService"))
    assert refusal(scaling.set_desired_capacity, **web, DesiredCapacity=3) == "ValidationError"
    assert refusal(scaling.delete_auto_scaling_group, **web) == "ResourceInUse"
    scaling.start_instance_refresh(**web)
    assert refusal(scaling.start_instance_refresh, **web) == "InstanceRefreshInProgress"
    assert until(lambda: member("Terminating:Wait")) == old
    scaling.record_lifecycle_action_heartbeat(**web, LifecycleHookName="h", InstanceId=old)
    scaling.complete_lifecycle_action(**web, LifecycleHookName="h", InstanceId=old, LifecycleActionResult="CONTINUE")
    until(lambda: scaling.describe_instance_refreshes(**web)["InstanceRefreshes"][0]["Status"] == "Successful")
    assert member("InService") not in (None, old)
    assert scaling.describe_scaling_activities(**web)["Activities"][0]["StatusCode"] == "Successful"
    assert scaling.describe_lifecycle_hooks(**web)["LifecycleHooks"][0]["HeartbeatTimeout"] == 3600


def test_look_ups_roles_and_secrets(simulator):
    ec2, ssm, secrets = (client(name, simulator) for name in ("ec2", "ssm", "secretsmanager"))
    assert ec2.describe_images(Filters=[{"Name": "name", "Values": ["a-*"]}])["Images"][0]["RootDeviceName"]
    assert ec2.describe_subnets(SubnetIds=["subnet-1b"])["Subnets"][0]["AvailabilityZone"] == "eu-west-1b"
    assert ec2.describe_instance_types(InstanceTypes=["m7g.2xlarge"])["InstanceTypes"][0]["ProcessorInfo"] == {
        "SupportedArchitectures": ["arm64"]}
    keys = client("sts", simulator).assume_role(RoleArn="arn:aws:iam::123456789012:role/r", RoleSessionName="me")
    assert keys["Credentials"]["Expiration"].year >= 2025
    assert len(client("sts", simulator).get_caller_identity()["Account"]) == 12
    ssm.put_parameter(Name="/p", Value="v")
    assert refusal(ssm.put_parameter, Name="/p", Value="v") == "ParameterAlreadyExists"
    secrets.create_secret(Name="s", SecretBinary=b"v")
    assert secrets.get_secret_value(SecretId="s")["SecretBinary"] == b"v"
    secrets.delete_secret(SecretId="s")
    assert refusal(secrets.get_secret_value, SecretId="s") == "ResourceNotFoundException"
    assert refusal(secrets.delete_secret, SecretId="s") == "ResourceNotFoundException"


def test_eks_clusters(simulator):
    eks = client("eks", simulator)
    cluster = eks.describe_cluster(name="shop")["cluster"]
    assert cluster["status"] == "ACTIVE" and cluster["endpoint"].startswith("https://127.0.0.1:")
    assert cluster["kubernetesNetworkConfig"] == {"ipFamily": "ipv4", "serviceIpv4Cidr": "10.100.0.0/16"}
    assert cluster["resourcesVpcConfig"]["clusterSecurityGroupId"].startswith("sg-")
    assert "serviceIpv6Cidr" in eks.describe_cluster(name="shop-ipv6")["cluster"]["kubernetesNetworkConfig"]
    assert refusal(eks.describe_cluster, name="missing") == "ResourceNotFoundException"


def test_what_the_preflight_asks(simulator):
    ec2, iam = client("ec2", simulator), client("iam", simulator)
    once = {**LAUNCH, "MinCount": 1, "MaxCount": 1, "SubnetId": "subnet-a"}
    simulate(simulator, "SimulateFaults&VCPUQuota=3&SubnetAddresses=9&Denied=TerminateInstances")
    assert refusal(ec2.run_instances, **once, DryRun=True) == "DryRunOperation"
    assert refusal(ec2.run_instances, **once, DryRun=True, KeyName="missing") == "InvalidKeyPair.NotFound"
    assert refusal(ec2.run_instances, **{**once, "ImageId": "ami-arm64"}) == "InvalidParameterValue"
    assert ec2.run_instances(**once)["Instances"][0]["CpuOptions"] == {"CoreCount": 1, "ThreadsPerCore": 2}
    assert refusal(ec2.run_instances, **once) == "VcpuLimitExceeded"
    assert ec2.describe_subnets(SubnetIds=["subnet-a"])["Subnets"][0]["AvailableIpAddressCount"] == 8
    assert ec2.describe_images(ImageIds=["ami-arm64"])["Images"][0]["Architecture"] == "arm64"
    quota = client("service-quotas", simulator).get_service_quota(ServiceCode="ec2", QuotaCode="L-1216C47A")
    assert quota["Quota"]["Value"] == 3

    assert refusal(iam.get_instance_profile, InstanceProfileName="missing") == "NoSuchEntity"
    results = iam.simulate_principal_policy(PolicySourceArn=iam.get_role(RoleName="own")["Role"]["Arn"],
                                            ActionNames=["ec2:RunInstances", "ec2:TerminateInstances"])
    allowed, denied = results["EvaluationResults"]
    assert (allowed["EvalDecision"], denied["EvalDecision"]) == ("allowed", "implicitDeny")
    assert denied["OrganizationsDecisionDetail"] == {"AllowedByOrganizations": True}
    assert denied["ResourceSpecificResults"][0]["MissingContextValues"] == ["iam:AWSServiceName"]
