"""scripts/first_run.py against moto, with the rights that its guide names, and botocore in place of the AWS CLI."""
import json
import os
import re
import subprocess
import sys
import time

from test_moto import HEALTHY, IMAGE, account, plane, workload  # noqa: F401
from workspace import DROVER, ISOLATION, ROOT

AWS_CLI = f"""#!{sys.executable}
import json, sys, botocore.session
_, service, action, _, request, _, region, _, _ = sys.argv
client = botocore.session.Session().create_client(service, region)
print(json.dumps(getattr(client, action.replace("-", "_"))(**json.loads(request)), default=str))
"""


def publish_images(aws):
    """Returns the Kubernetes version of each image."""
    versions = {}
    for version in "1.33", "1.34":
        image = aws.client("ec2").copy_image(Name=version, SourceImageId=IMAGE["ami_id"], SourceRegion="eu-west-1")
        folder = f"/published/service/eks/optimized-ami/{version}/amazon-linux-2023/x86_64/standard/recommended"
        aws.client("ssm").put_parameter(Name=f"{folder}/image_id", Type="String", Value=image["ImageId"])
        versions[image["ImageId"]] = version
    return versions


def test_the_first_run(here, account, workload):  # noqa: F811
    account.client("eks").create_cluster(name="prod", version="1.34", roleArn=account.roles["admins"],
                                         resourcesVpcConfig={"subnetIds": [account.subnet],
                                                             "securityGroupIds": [account.group]},
                                         kubernetesNetworkConfig={"serviceIpv4Cidr": "172.20.0.0/16"})
    account.client("iam").put_user_policy(UserName="drover", PolicyName="volumes", PolicyDocument=json.dumps({
        "Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "ec2:DescribeVolumes", "Resource": "*"}]}))
    ec2, versions, joined, volume = account.client("ec2"), publish_images(account), {}, None
    programs = here.folder / "bin"
    programs.mkdir()
    (programs / "drover").symlink_to(os.path.abspath(DROVER))
    (programs / "aws").write_text(AWS_CLI)
    (programs / "aws").chmod(0o755)
    variables = {**ISOLATION, **here.variables, "HOME": here.folder, "PATH": f"{programs}:{os.environ['PATH']}"}

    with open(here.folder / "log", "w") as log, subprocess.Popen(
            [sys.executable, ROOT / "scripts" / "first_run.py", "aws", "--region", "eu-west-1", "--cluster", "prod",
             "--subnet", account.subnet, "--instance-profile", "nodes", "--workload-kubeconfig", "workload", "--yes"],
            cwd=here.folder, stdout=log, stderr=log, env=variables) as script:
        while script.poll() is None:  # Plays the kubelets.
            for each in account.running():
                name, zone = each["InstanceId"], each["Placement"]["AvailabilityZone"]
                if name not in joined:
                    joined[name] = versions[each["ImageId"]]
                    workload.create("Node", None, {
                        "metadata": {"name": name}, "spec": {"providerID": f"aws:///{zone}/{name}"},
                        "status": {"conditions": HEALTHY, "nodeInfo": {"kubeletVersion": f"v{joined[name]}.2-eks-1"}}})
            if not volume and joined:  # moto's groups tag no volume, so this one stands for the instances'.
                tags = [tag for tag in each["Tags"] if tag["Key"] == "drover-first-run"]
                volume = ec2.create_volume(AvailabilityZone=zone, Size=8,
                                           TagSpecifications=[{"ResourceType": "volume", "Tags": tags}])
            if volume and (here.folder / "log").read_text().endswith("nothing is left\n"):
                ec2.delete_volume(VolumeId=volume["VolumeId"])
                script.wait()
            time.sleep(1)

    output = (here.folder / "log").read_text()
    print(output)
    assert script.returncode == 0 and output.endswith("Nothing is left.\nPassed.\n")
    assert re.search(r"The cloud has: Auto Scaling group \w+, launch template \w+, instance \S+, volume ", output)
    assert list(joined.values()) == ["1.33", "1.34"]
    assert account.running() == workload.get("Node")["items"] == []
    assert ec2.describe_launch_templates()["LaunchTemplates"] == []
    assert account.client("autoscaling").describe_auto_scaling_groups()["AutoScalingGroups"] == []
