"""The commands of docs/reference/import.md and of the README as they are typed, against `drover simulator` and a real
API server."""
import base64
import json
import re

import pytest

from lab import Lab
from lab.api import wait
from lab.cloud_apis import CloudApis
from lab.marks import MARK
from lab.simulator import let_cloud_identities_in, simulator
from manual import Reader, commands

IMPORT_AWS, APPLY_AWS, IMPORT_AZURE, APPLY_AZURE, ORPHAN = (command.line for command in commands("import.md"))
AZURE = "/subscriptions/sub/resourceGroups/shop/providers"
AKS = f"{AZURE}/Microsoft.ContainerService/managedClusters/prod"
SCALE_SET = f"{AZURE}/Microsoft.Compute/virtualMachineScaleSets/batch"
NODE_GROUPS = "/clusters/prod/node-groups"


class Clouds(CloudApis):
    def add_aws_groups(self):
        self.query("ec2", "CreateLaunchTemplate", LaunchTemplateName="theirs", LaunchTemplateData_ImageId="ami-0a1",
                   LaunchTemplateData_InstanceType="m5.large",
                   LaunchTemplateData_UserData=base64.b64encode(f"#!/bin/sh\njoin {MARK}\n".encode()))
        self.query("autoscaling", "CreateAutoScalingGroup", AutoScalingGroupName="Web Nodes", MinSize=2, MaxSize=4,
                   VPCZoneIdentifier="subnet-1a", LaunchTemplate_LaunchTemplateName="theirs",
                   LaunchTemplate_Version="$Latest", TargetGroupARNs_member_1="arn:aws:elasticloadbalancing:web",
                   Tags_member_1_Key="kubernetes.io/cluster/prod", Tags_member_1_Value="owned",
                   Tags_member_2_Key="ManagedBy", Tags_member_2_Value="Terraform")
        account = re.search(r":(\d{12}):", self.send("GET", "/clusters/prod"))[1]
        self.send("POST", NODE_GROUPS, {
            "nodegroupName": "system", "subnets": ["subnet-1a"], "nodeRole": f"arn:aws:iam::{account}:role/nodes",
            "scalingConfig": {"minSize": 1, "desiredSize": 1, "maxSize": 3}, "labels": {"team": "a"}})
        wait(lambda: '"ACTIVE"' in self.send("GET", f"{NODE_GROUPS}/system"), "the node group", 120, period=1)

    def add_azure_groups(self):
        subnet = f"{AZURE}/Microsoft.Network/virtualNetworks/net/subnets/nodes"
        interface = {"primary": True, "ipConfigurations": [{"name": "ip", "properties": {"subnet": {"id": subnet}}}]}
        self.send("PUT", f"{AKS}/agentPools/render",
                  {"properties": {"count": 1, "vmSize": "Standard_D2s_v3", "mode": "System"}})
        self.send("PUT", SCALE_SET, {
            "location": "westeurope", "sku": {"name": "Standard_D2s_v3", "capacity": 2},
            "tags": {"kubernetes.io_cluster_own": "owned"},
            "properties": {"upgradePolicy": {"mode": "Manual"}, "overprovision": False, "virtualMachineProfile": {
                "osProfile": {"computerNamePrefix": "batch", "adminUsername": "ops", "adminPassword": MARK,
                              "customData": base64.b64encode(MARK.encode()).decode()},
                "storageProfile": {"imageReference": {"id": f"{AZURE}/Microsoft.Compute/images/one"},
                                   "osDisk": {"osType": "Linux", "diskSizeGB": 64, "createOption": "FromImage"}},
                "networkProfile": {"networkInterfaceConfigurations": [{"name": "nic", "properties": interface}]}}}})
        wait(lambda: all(json.loads(self.send("GET", path))["properties"]["provisioningState"] == "Succeeded"
                         for path in (SCALE_SET, f"{AKS}/agentPools/render")), "the Azure groups", 120, period=1)

    def aws_state(self):
        return (self.query("autoscaling", "DescribeAutoScalingGroups"), self.send("GET", f"{NODE_GROUPS}/system"),
                self.query("autoscaling", "DescribeLifecycleHooks", AutoScalingGroupName="Web Nodes"))

    def azure_state(self):
        found = [json.loads(self.send("GET", path))
                 for path in (SCALE_SET, f"{SCALE_SET}/virtualMachines", f"{AKS}/agentPools/render")]
        pool = {"tags": {}, **found[2]["properties"], "eTag": None}
        return found[0]["tags"], found[0]["properties"], [each["id"] for each in found[1]["value"]], pool


@pytest.fixture
def world(tmp_path):
    with Lab(cloud_tokens=True) as lab, simulator(lab) as cloud:
        let_cloud_identities_in(lab)
        yield lab, Clouds(cloud["AWS_ENDPOINT_URL"]), Reader(tmp_path, {**cloud, "AZURE_SUBSCRIPTION_ID": "sub"})


def await_nodes(lab, count):
    wait(lambda: len(lab.api.get("Node")["items"]) == count, "the Nodes", 120, period=1)


def node_ids(lab):
    return {node["metadata"]["uid"]: node["spec"].get("unschedulable") for node in lab.api.get("Node")["items"]}


def assert_only_adopts(output, machines):
    print(output)
    assert f"Plan: {machines} to adopt.\n" in output and MARK not in output
    assert not re.search(r"drift|[Ww]arning", output)


def test_aws_on_a_state_file(world):
    lab, clouds, reader = world
    clouds.add_aws_groups()
    await_nodes(lab, 3)
    before, nodes = clouds.aws_state(), node_ids(lab)

    assert "Terraform still manages Auto Scaling group Web Nodes" in reader.type(IMPORT_AWS)
    secrets = reader.folder / "prod-secrets.yaml"
    print((reader.folder / "fleet.yaml").read_text())
    assert MARK not in (reader.folder / "fleet.yaml").read_text()
    assert MARK in secrets.read_text() and secrets.stat().st_mode & 0o777 == 0o600
    assert "secrets" not in reader.type("git init -q && git add . && git ls-files")
    assert clouds.aws_state() == before
    reader.type("drover validate --strict fleet.yaml prod-secrets.yaml")

    assert_only_adopts(reader.type(APPLY_AWS), "3 machines")
    assert all("drover" in part for part in clouds.aws_state())
    adopted = clouds.aws_state()
    assert "belongs to another state file" in reader.type(f"{APPLY_AWS} --state second.db", status=1)
    assert clouds.aws_state() == adopted
    assert "drover manages it already" in reader.type(IMPORT_AWS.replace("fleet", "again"), status=1)

    assert "account" in reader.type(f"AWS_ACCESS_KEY_ID=STRANGER {ORPHAN} --timeout 20s", status=1)
    assert all("drover" in part for part in clouds.aws_state())
    print(output := reader.type(ORPHAN))
    assert "3 machines to orphan" in output
    assert clouds.aws_state() == before and node_ids(lab) == nodes
    assert json.loads(reader.type("drover get machines -o json 2>log"))["items"] == []


def test_azure_on_a_state_file(world):
    lab, clouds, reader = world
    clouds.add_azure_groups()
    await_nodes(lab, 3)
    before, nodes = clouds.azure_state(), node_ids(lab)

    reader.type(IMPORT_AZURE)
    reader.type(IMPORT_AZURE.replace("--aks-cluster prod", "--cluster own"))
    assert {path.name for path in (reader.folder / "fleet").iterdir()} == {
        "cluster-own.yaml", "cluster-prod.yaml", "pool-batch.yaml", "pool-render.yaml"}
    print(reader.type("cat fleet/*; drover validate --strict fleet"))
    assert "other contents" in reader.type(f"echo '# mine' >> fleet/pool-render.yaml; {IMPORT_AZURE}", status=1)
    reader.type("mkdir own; mv fleet/cluster-own.yaml fleet/pool-batch.yaml own")
    own = f" --state own.db --workload-kubeconfig {lab.plane.kubeconfig_file('lab')}"

    assert_only_adopts(reader.type(APPLY_AZURE), "1 machine")
    assert_only_adopts(reader.type(APPLY_AZURE.replace("fleet", "own") + own), "2 machines")
    adopted = clouds.azure_state()
    assert "drover-store" in adopted[0]
    for again in "fleet --state second.db", "own" + own.replace("own.db", "third.db"):
        assert "another state file" in reader.type(APPLY_AZURE.replace("fleet", again), status=1)
    assert clouds.azure_state() == adopted
    assert "Plan: 1 machine to orphan." in reader.type(ORPHAN.replace("fleet.yaml", "fleet"))
    assert "Plan: 2 machines to orphan." in reader.type(ORPHAN.replace("fleet.yaml", "own") + own)
    assert clouds.azure_state() == before and node_ids(lab) == nodes


def test_the_readme(world, tmp_path):
    lab, clouds, first = world
    clouds.add_aws_groups()
    clouds.add_azure_groups()
    await_nodes(lab, 6)
    nodes = node_ids(lab)
    on_eks, on_aks, plan, apply, status = (each.line for each in commands("README.md") if "drover" in each.line)

    for name, line, machines in ("eks", on_eks, "3 machines"), ("aks", on_aks, "1 machine"):
        reader = Reader(tmp_path / name, first.variables)
        assert "Nothing was changed" in reader.type(line)
        assert_only_adopts(reader.type(plan), machines)
        assert f"{machines} ready" in reader.type(apply)
        assert re.search(r"MachinePool \S+ +. (\d)/\1 ready", reader.type(status))
    assert node_ids(lab) == nodes


def test_aws_under_the_manager(world):
    lab, clouds, reader = world
    clouds.add_aws_groups()
    lab.run(env=reader.variables)
    await_nodes(lab, 3)
    before, nodes = clouds.aws_state(), node_ids(lab)
    there = f" --kubeconfig {lab.plane.kubeconfig_file('lab')}"

    reader.type(IMPORT_AWS)
    assert_only_adopts(reader.type(APPLY_AWS + there), "3 machines")
    assert all("drover" in part for part in clouds.aws_state())
    assert "3 machines to orphan" in reader.type(f"{ORPHAN}{there} --timeout 60s")
    assert clouds.aws_state() == before and node_ids(lab) == nodes
    assert lab.api.get("Machine")["items"] == lab.api.get("Cluster")["items"] == []
    lab.manager.stop_cleanly()


@pytest.mark.parametrize("words, complaint", [
    ("gcp", "aws"), ("aws --region eu-west-1", "either --eks-cluster or --cluster"),
    ("aws --region eu-west-1 --aks-cluster a", "are for Azure"),
    ("aws web --region eu-west-1 --cluster a", "--group web")])
def test_usage(tmp_path, words, complaint):
    assert complaint in Reader(tmp_path).type(f"drover import {words}", status=2)
