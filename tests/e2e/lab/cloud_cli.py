"""Stands in for the few calls of `aws` and `az` that scripts/first_run.py makes, and asks `drover simulator`.

Usage: python -m lab.cloud_cli aws|az ARGUMENT...    tests/aws/test_first_run.py puts botocore in its place.
"""
import json
import os
import re
import sys

from .cloud_apis import CloudApis


def option(name):
    return sys.argv[sys.argv.index(name) + 1]


def aws(url, action, request):
    clouds = CloudApis(url, option("--region"))
    if action == "describe-cluster":
        return json.loads(clouds.send("GET", f"/clusters/{request['name']}"))
    if action == "describe-volumes":  # The simulator has none.
        return {"Volumes": []}
    if action == "describe-auto-scaling-groups":
        text = clouds.query("autoscaling", "DescribeAutoScalingGroups",
                            AutoScalingGroupNames_member_1=request["AutoScalingGroupNames"][0])
        return {"AutoScalingGroups": [{"AutoScalingGroupName": name}
                                      for name in set(re.findall(r"<AutoScalingGroupName>(.*?)<", text))]}
    [only] = request["Filters"]
    text = clouds.query("ec2", action.title().replace("-", ""), Filter_1_Name=only["Name"],
                        Filter_1_Value_1=only["Values"][0])
    if action == "describe-launch-templates":
        return {"LaunchTemplates": [{"LaunchTemplateName": name}
                                    for name in re.findall(r"<launchTemplateName>(.*?)<", text)]}
    found = re.findall(r"<instanceId>(.*?)<.*?<instanceState>.*?<name>(.*?)<", text, re.DOTALL)
    return {"Reservations": [{"Instances": [{"InstanceId": key, "State": {"Name": state}} for key, state in found]}]}


if __name__ == "__main__":
    if sys.argv[1] == "aws":
        print(json.dumps(aws(os.environ["AWS_ENDPOINT_URL"], sys.argv[3], json.loads(option("--cli-input-json")))))
    else:
        print(CloudApis(os.environ["AZURE_RESOURCE_MANAGER_ENDPOINT"]).send("GET", option("--url").split("?")[0]))
