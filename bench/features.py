"""`import`, and the commands on an API server with no manager: beside `drover simulator`, on the real clock."""
import base64
import sys

from commands import run_once
from lab import Lab
from lab.cloud_apis import CloudApis
from lab.simulator import simulator
from lab.team import deployment

MACHINES_PER_GROUP = 5


def add_foreign_groups(cloud: CloudApis, count: int) -> None:
    """Empty ones, as `import` reads groups and not their instances."""
    for name in (f"theirs-{number}" for number in range(count)):
        cloud.query("ec2", "CreateLaunchTemplate", LaunchTemplateName=name, LaunchTemplateData_ImageId="ami-0a1",
                    LaunchTemplateData_InstanceType="m5.large",
                    LaunchTemplateData_UserData=base64.b64encode(b"#!/bin/sh\njoin\n"))
        cloud.query("autoscaling", "CreateAutoScalingGroup", AutoScalingGroupName=name, MinSize=0, MaxSize=9,
                    VPCZoneIdentifier="subnet-1a", LaunchTemplate_LaunchTemplateName=name,
                    LaunchTemplate_Version="1", Tags_member_1_Key="kubernetes.io/cluster/prod",
                    Tags_member_1_Value="owned")


def measure(drover: str, machines: int) -> dict[str, dict[str, float]]:
    result = {}
    with Lab(record=False) as lab, simulator(lab, drover) as cloud:
        def run(case: str, command: str, expected: str) -> None:
            result[case], text = run_once([drover, *command.split()], lab.plane.folder, cloud)
            if expected not in text:
                sys.exit(f"{case} went wrong:\n{text[-3000:]}")
            print(case, result[case], file=sys.stderr)

        groups = max(machines // MACHINES_PER_GROUP, 1)
        add_foreign_groups(CloudApis(cloud["AWS_ENDPOINT_URL"]), groups)
        run(f"import {groups} groups", "import aws --region eu-west-1 --eks-cluster prod", f"theirs-{groups - 1}")

        store = f"--kubeconfig {lab.plane.kubeconfig_file('lab')}"
        lab.plane.write("fleet.yaml", deployment(machines))
        lab.plane.write("new.yaml", deployment(machines, "v1.34.0"))
        run("install --no-manager", f"install --no-manager {store}", "")
        apply, ready = f"apply -f fleet.yaml --yes --skip-preflight {store}", f"{machines} machines ready"
        run("create", apply, ready)
        run("unchanged", apply, ready)
        run("plan a roll", f"plan -f new.yaml --skip-preflight {store}", f"{machines} machines to replace")
        run("status", f"status {store}", f"{machines}/{machines} ready")
        run("history", f"history --limit 0 {store}", "joined")
    return result
