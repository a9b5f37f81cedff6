"""The real client against moto, which checks signatures and the IAM policy that the manual gives."""
import base64
import contextlib
import http.server
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
import urllib.request
from pathlib import Path

import pytest
import yaml
from aws_tools import client, until
from botocore.exceptions import ClientError
from lab.plane import Plane
from workspace import EXAMPLES, FIXTURES, POOL_WITH_SECRET, ROOT, document

NODE_ROLE, FLEET_ROLE = "workers-4kq7", "drover-fleet"
MANUAL = (ROOT / "docs" / "reference" / "aws.md").read_text().replace("NODE_ROLE", NODE_ROLE)
POLICY, NODE_POLICY = re.findall(r"```json\n(.*?)```", MANUAL, re.S)
CLOUD_INIT = ROOT / ".tools" / "cloud-init" / "usr" / "lib" / "python3" / "dist-packages"
WORKLOAD = ("--workload-kubeconfig", "workload")
TRUST = json.dumps({"Version": "2012-10-17", "Statement": [
    {"Effect": "Allow", "Principal": {"AWS": "*"}, "Action": "sts:AssumeRole"}]})
EVERYTHING = json.dumps({"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "*", "Resource": "*"}]})
IMAGE = {"ami_id": "ami-0a1", "name": "capa-ami-ubuntu-24.04-v1.33.5-1", "owner_id": "819546954734", "public": True,
         "state": "available", "architecture": "x86_64", "virtualization_type": "hvm", "hypervisor": "xen",
         "root_device_name": "/dev/sda1", "root_device_type": "ebs", "image_type": "machine", "description": "",
         "platform": None, "sriov": "simple"}
HEALTHY = [{"type": name, "status": str(name == "Ready")}
           for name in ("Ready", "MemoryPressure", "DiskPressure", "PIDPressure")]


class Account:
    def __init__(self, url):
        self.url = url
        iam, ec2 = client("iam", url), client("ec2", url)
        self.admin, self.user = self.add_user(iam, "admin", EVERYTHING), self.add_user(iam, "drover", POLICY)
        self.roles = {}
        for name, policy in ((FLEET_ROLE, POLICY), (NODE_ROLE, NODE_POLICY), ("admins", EVERYTHING)):
            self.roles[name] = iam.create_role(RoleName=name, AssumeRolePolicyDocument=TRUST)["Role"]["Arn"]
            iam.put_role_policy(RoleName=name, PolicyName="own", PolicyDocument=policy)
        for profile, role in (("nodes", NODE_ROLE), ("admins", "admins")):
            iam.create_instance_profile(InstanceProfileName=profile)
            iam.add_role_to_instance_profile(InstanceProfileName=profile, RoleName=role)
        self.subnet = ec2.describe_subnets()["Subnets"][0]["SubnetId"]
        self.group = ec2.describe_security_groups()["SecurityGroups"][0]["GroupId"]
        self.enforce_policies()

    def enforce_policies(self):
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            urllib.request.Request(self.url + "/moto-api/reset-auth", b"0", {"content-type": "text/plain"}))

    @staticmethod
    def add_user(iam, name, policy):
        iam.create_user(UserName=name)
        iam.put_user_policy(UserName=name, PolicyName="own", PolicyDocument=policy)
        key = iam.create_access_key(UserName=name)["AccessKey"]
        return key["AccessKeyId"], key["SecretAccessKey"]

    def client(self, service):
        return client(service, self.url, *self.admin)

    def running(self):
        found = self.client("ec2").describe_instances(Filters=[{"Name": "instance-state-name", "Values": ["running"]}])
        return [each for reservation in found["Reservations"] for each in reservation["Instances"]]

    def example(self, name):
        text = re.sub(r"\$\{\w+:=(.*?)\}", r"\1", (EXAMPLES / name).read_text())
        documents = {each["kind"]: each for each in yaml.safe_load_all(re.sub(r"\w+-nodes", "nodes", text))}
        documents["AWSCluster"]["spec"]["network"] = {"subnets": [{"id": self.subnet}],
                                                      "securityGroupOverrides": {"node": self.group}}
        return documents


@pytest.fixture
def account(here, tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    (tmp_path / "images.json").write_text(json.dumps([IMAGE]))
    with open(tmp_path / "moto.log", "w") as log:
        server = subprocess.Popen([sys.executable, Path(__file__).with_name("moto_server.py"),
                                   "-H", "127.0.0.1", "-p", str(port)],
                                  env={**os.environ, "MOTO_AMIS_PATH": str(tmp_path / "images.json")},
                                  stdout=log, stderr=log)
    try:
        until(lambda: "Running on" in (tmp_path / "moto.log").read_text())
        made = Account(f"http://127.0.0.1:{port}")
        here.variables = {"AWS_ENDPOINT_URL": made.url, "AWS_ACCESS_KEY_ID": made.user[0],
                          "AWS_SECRET_ACCESS_KEY": made.user[1], "PATH": os.environ["PATH"]}
        yield made
    finally:
        server.terminate()
        server.wait()


@contextlib.contextmanager
def serving(answer):
    """`answer` gives the body for a path."""
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(answer(self.path).encode())
        do_PUT = do_GET

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    made = Plane(tmp_path_factory.mktemp("plane"))
    try:
        made.start()
        yield made
    finally:
        made.stop()


@pytest.fixture(autouse=True)
def workload(plane, tmp_path):
    (tmp_path / "workload").write_text(plane.kubeconfig("lab"))
    return plane.api


@contextlib.contextmanager
def applying(here, documents):
    """moto's instances do not become Nodes by themselves, so there is no end to wait for."""
    with open(here.folder / "apply.log", "w") as log:
        process = here.start("apply", "-f", here.write(list(documents.values())), "--cloud", "real", "--yes",
                             "--watch", *WORKLOAD, stdout=log, stderr=log)
    try:
        until(lambda: "Cluster " in (here.folder / "apply.log").read_text() or process.poll() is not None)
        yield
    finally:
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=60)
        print((here.folder / "apply.log").read_text())
    assert "Sanitizer" not in (here.folder / "apply.log").read_text()


def ready(here, kind, count):
    objects = here.get(kind)
    return len(objects) == count and all(each.get("status", {}).get("ready") for each in objects) and objects


def pool_of(account):
    documents = account.example(POOL_WITH_SECRET)
    del documents["AWSMachinePool"]["spec"]["awsLaunchTemplate"]["ami"]  # moto has no EKS parameters.
    documents["AWSMachinePool"]["spec"]["additionalTags"] = {"team": "a b+c"}
    return documents


def test_a_pool_from_start_to_finish(here, account):
    documents = pool_of(account)
    with applying(here, documents):
        until(lambda: ready(here, "awsm", 3))
    group, = account.client("autoscaling").describe_auto_scaling_groups()["AutoScalingGroups"]
    assert {tag["Key"]: tag["Value"] for tag in group["Tags"]}["team"] == "a b+c"
    assert {each["ImageId"] for each in account.running()} == {IMAGE["ami_id"]}
    assert here.get("awsmp")[0]["spec"]["providerID"] == group["AutoScalingGroupARN"]

    documents["MachinePool"]["spec"]["replicas"] = 2
    documents["AWSMachinePool"]["spec"]["suspendProcesses"] = {"processes": {"azRebalance": True}}
    documents["Secret"]["stringData"]["value"] += "# rotated\n"
    with applying(here, documents):
        until(lambda: len(account.running()) == 2 and ready(here, "awsm", 2))
        until(lambda: here.get("awsmp")[0]["status"]["launchTemplateVersion"] == "2")
    versions = account.client("ec2").describe_launch_template_versions(LaunchTemplateName="frontend")
    _, latest = versions["LaunchTemplateVersions"]
    assert base64.b64decode(latest["LaunchTemplateData"]["UserData"]).endswith(b"# rotated\n")
    group, = account.client("autoscaling").describe_auto_scaling_groups()["AutoScalingGroups"]
    assert [each["ProcessName"] for each in group["SuspendedProcesses"]] == ["AZRebalance"]

    here.run("delete", "-f", "fleet.yaml", "--yes", *WORKLOAD)
    assert account.running() == []
    assert account.client("autoscaling").describe_auto_scaling_groups()["AutoScalingGroups"] == []
    assert account.client("ec2").describe_launch_templates()["LaunchTemplates"] == []


def test_a_pool_whose_user_data_is_protected(here, account):
    node, documents = here.folder / "node", pool_of(account)
    documents["MachinePool"]["spec"]["replicas"] = 1
    documents["Secret"]["stringData"]["value"] = "#!/bin/sh\nkubeadm join\n"
    with applying(here, documents):
        until(lambda: ready(here, "awsm", 1))
    version, = account.client("ec2").describe_launch_template_versions(
        LaunchTemplateName="frontend")["LaunchTemplateVersions"]
    assert b"kubeadm" not in base64.b64decode(version["LaunchTemplateData"]["UserData"])
    boot(account, account.running()[0], node, "stock")
    assert (node / "ran").read_text() == "join\n"
    here.run("delete", "-f", "fleet.yaml", "--yes", *WORKLOAD)
    assert account.client("secretsmanager").list_secrets()["SecretList"] == []


def test_the_eks_example(here, account):
    documents = {each["kind"]: each for each in yaml.safe_load_all(
        re.sub(r"\$\{\w+:=(.*?)\}", r"\1", (EXAMPLES / "aws-pool.yaml").read_text()))}
    documents["AWSManagedControlPlane"]["spec"]["network"] = {"subnets": [{"id": account.subnet}],
                                                              "securityGroupOverrides": {"node": account.group}}
    documents["AWSMachinePool"]["spec"]["awsLaunchTemplate"] |= {"iamInstanceProfile": "nodes",
                                                                 "ami": {"id": IMAGE["ami_id"]}}
    eks = account.client("eks")
    eks.create_cluster(name="market", roleArn=account.roles["admins"],
                       resourcesVpcConfig={"subnetIds": [account.subnet]},
                       kubernetesNetworkConfig={"serviceIpv4Cidr": "172.20.0.0/16"})
    made = eks.describe_cluster(name="market")["cluster"]
    with applying(here, documents):
        until(lambda: ready(here, "awsm", 3))
    version, = account.client("ec2").describe_launch_template_versions(
        LaunchTemplateName="frontend")["LaunchTemplateVersions"]
    assert yaml.safe_load(base64.b64decode(version["LaunchTemplateData"]["UserData"]))["spec"]["cluster"] == {
        "name": "market", "apiServerEndpoint": made["endpoint"], "cidr": "172.20.0.0/16",
        "certificateAuthority": made["certificateAuthority"]["data"]}


def test_a_pool_rolls_within_its_limits(here, account, workload):
    documents = pool_of(account)
    documents["AWSMachinePool"]["spec"] |= {"maxSize": 3, "refreshPreferences": {"instanceWarmup": 0}}
    joined, sizes = set(), set()

    def has_only(instance_type):
        """Plays the kubelets, and gives each Node a Pod that only a drain removes."""
        running = {each["InstanceId"]: each for each in account.running()}
        pods = {each["metadata"]["name"] for each in workload.get("Pod", "default")["items"]}
        assert pods <= set(running), "an instance ended undrained"
        for name in set(running) - joined:
            zone = running[name]["Placement"]["AvailabilityZone"]
            workload.create("Node", None, {"metadata": {"name": name}, "spec": {"providerID": f"aws:///{zone}/{name}"},
                                           "status": {"conditions": HEALTHY}})
            workload.create("Pod", "default", {"metadata": {"name": name}, "spec": {
                "nodeName": name, "terminationGracePeriodSeconds": 0, "containers": [{"name": "a", "image": "a"}]}})
            joined.add(name)
        sizes.add(len(running))
        group = (account.client("autoscaling").describe_auto_scaling_groups()["AutoScalingGroups"] or [{}])[0]
        return ([each["InstanceType"] for each in running.values()] == [instance_type] * 3
                and group["MaxSize"] == 3 and not group["SuspendedProcesses"] and ready(here, "awsm", 3) and group)

    with applying(here, documents):
        until(lambda: has_only("m6i.large"))
    sizes.clear()
    documents["AWSMachinePool"]["spec"]["awsLaunchTemplate"]["instanceType"] = "c6i.large"
    with applying(here, documents):
        group = until(lambda: has_only("c6i.large"), 150)
    assert (sizes, len(joined)) == ({3, 4}, 6)
    assert (group["DesiredCapacity"], group["LaunchTemplate"]["Version"]) == (3, "2")

    documents["AWSMachinePool"]["spec"]["additionalTags"] = {"team": "shop"}
    with applying(here, documents):
        until(lambda: all({"Key": "team", "Value": "shop"} in each["Tags"] for each in account.running()))
    assert {each["InstanceId"] for each in account.running()} <= joined
    here.run("delete", "-f", "fleet.yaml", "--yes", *WORKLOAD)
    assert account.running() == [] and workload.get("Node")["items"] == []


def boot(account, instance, root, datasource):
    """Has cloud-init run an instance's user data as the node's role, with `root` for its file system."""
    attribute = account.client("ec2").describe_instance_attribute(InstanceId=instance["InstanceId"],
                                                                  Attribute="userData")
    user_data = base64.b64decode(attribute["UserData"]["Value"])
    assert user_data.startswith(b"#cloud-boothook\n") and b"kubeadm" not in user_data
    keys = account.client("sts").assume_role(RoleArn=account.roles[NODE_ROLE], RoleSessionName="node")["Credentials"]
    served = json.dumps({**keys, "Token": keys["SessionToken"]}, default=str)
    kubeadm = root / "bin" / "kubeadm"
    kubeadm.parent.mkdir(parents=True, exist_ok=True)
    kubeadm.write_text('#!/bin/sh\necho "$1" >>"$DROVER_ROOT/ran"\n')
    kubeadm.chmod(0o755)
    with serving(lambda path: served if path.endswith("/nodes") else "nodes") as url:
        subprocess.run(["/usr/bin/python3", "-B", Path(__file__).with_name("cloud_init_boot.py"), root, datasource,
                        instance["InstanceId"]], input=user_data, cwd=root, check=True, timeout=120, env={
            "PATH": f"{kubeadm.parent}:/usr/bin:/bin", "PYTHONPATH": str(CLOUD_INIT), "DROVER_ROOT": str(root),
            "AWS_EC2_METADATA_SERVICE_ENDPOINT": url, "AWS_ENDPOINT_URL": account.url})


@pytest.mark.parametrize("backend, script", [("secrets-manager", None),
                                             ("ssm-parameter-store", "#!/bin/sh\nkubeadm join\n")])
def test_a_deployment_whose_user_data_is_protected(here, account, backend, script):
    node = here.folder / "node"
    documents = account.example(FIXTURES / "aws-deployment-with-secret.yaml")
    documents["MachineDeployment"]["spec"]["replicas"] = 1
    documents["AWSMachineTemplate"]["spec"]["template"]["spec"]["cloudInit"] = {"secureSecretsBackend": backend}
    data = documents["Secret"]["stringData"]
    data["value"] = script + "# " + os.urandom(6000).hex() if script else data["value"].replace("/run/", f"{node}/run/")
    with applying(here, documents):
        until(lambda: ready(here, "awsm", 1))
    instance, = account.running()

    for datasource in "stock", "image-builder":
        for _ in "first boot", "reboot":
            boot(account, instance, node, datasource)
            assert (node / "ran").read_text() == "join\n"
        written = node / ("var/lib/cloud/instance/scripts/drover" if script else "etc/cloud/cloud.cfg.d/99-drover.cfg")
        assert (written.read_text(), written.stat().st_mode & 0o777) == (data["value"], 0o700 if script else 0o600)
        assert script or f"aws:///eu-west-1a/{instance['InstanceId']}" in (node / "run/join.yaml").read_text()
        shutil.rmtree(node)

    here.run("delete", "-f", "fleet.yaml", "--yes", *WORKLOAD)
    assert account.running() == []
    assert account.client("secretsmanager").list_secrets()["SecretList"] == []
    assert account.client("ssm").describe_parameters()["Parameters"] == []


@pytest.mark.parametrize("source", ["process and role", "web identity", "wrong secret"])
def test_sources_of_credentials(here, account, source):
    keys = {"Version": 1, "AccessKeyId": account.user[0], "SecretAccessKey": account.user[1]}
    (here.folder / "keys.json").write_text(json.dumps(keys))
    (here.folder / "token").write_text("a.b.c")
    (here.folder / ".aws").mkdir()
    (here.folder / ".aws" / "config").write_text(
        f"[default]\nrole_arn = {account.roles[FLEET_ROLE]}\nsource_profile = helper\n"
        "[profile helper]\ncredential_process = cat 'keys.json'\n")
    here.variables |= {
        "process and role": {"AWS_ACCESS_KEY_ID": ""},
        "web identity": {"AWS_ACCESS_KEY_ID": "", "AWS_ROLE_ARN": account.roles[FLEET_ROLE],
                         "AWS_WEB_IDENTITY_TOKEN_FILE": "token"},
        "wrong secret": {"AWS_SECRET_ACCESS_KEY": "wrong"}}[source]
    with applying(here, pool_of(account)):
        if source == "wrong secret":
            until(lambda: "SignatureDoesNotMatch" in json.dumps(here.get("cluster") + here.get("awsmp")))
        else:
            until(lambda: ready(here, "awsmp", 1))
    assert len(account.running()) == (0 if source == "wrong secret" else 3)
    assert account.user[1].encode() not in here.state_bytes()


@pytest.mark.parametrize("example", ["aws-pool.yaml", "aws-deployment.yaml"])
def test_the_policy_passes_no_other_role(here, account, example):
    documents = pool_of(account) if "pool" in example else account.example(example)
    spec = documents.get("AWSMachinePool", {}).get("spec", {}).get("awsLaunchTemplate")
    (spec or documents["AWSMachineTemplate"]["spec"]["template"]["spec"])["iamInstanceProfile"] = "admins"
    with applying(here, documents):
        until(lambda: "iam:PassRole" in (here.folder / "apply.log").read_text())
    assert account.running() == []


@pytest.mark.parametrize("example", ["aws-pool.yaml", "aws-deployment.yaml"])
def test_the_preflight(here, account, example):
    documents = pool_of(account) if "pool" in example else account.example(example)
    spec = (documents["AWSMachinePool"]["spec"]["awsLaunchTemplate"] if "pool" in example
            else documents["AWSMachineTemplate"]["spec"]["template"]["spec"])

    def preflight(status):
        results = here.plan(list(documents.values()), *WORKLOAD, status=status)["preflight"]
        return {each["check"]: each for each in reversed(results) if each["status"] != "passed"}, len(results)

    others, count = preflight(0)
    if "deployment" in example:  # Its kubeadm is one minor version behind the API server.
        skew = others.pop("version skew")
        assert skew["status"] == "warning" and "KubeadmVersionSkew" in skew["message"]
    assert {check: each["status"] for check, each in others.items()} == {"quota": "notMade"}  # moto has none for EC2.
    assert count == 11

    spec |= {"ami": {"id": IMAGE["ami_id"]}, "instanceType": "m6g.large", "iamInstanceProfile": "absent",
             "additionalSecurityGroups": [{"id": "sg-0badbad0"}]}
    lacked = "autoscaling:CreateAutoScalingGroup" if "pool" in example else "secretsmanager:CreateSecret"
    account.client("iam").put_user_policy(UserName="drover", PolicyName="own",
                                          PolicyDocument=POLICY.replace(lacked, "sts:GetCallerIdentity"))
    others, _ = preflight(1)
    assert {check for check, each in others.items() if each["status"] == "failed"} == {
        "architecture", "instance profile", "security groups", "permissions"}
    assert others["permissions"]["message"].endswith(lacked)
    assert account.running() == []
    assert account.client("ec2").describe_launch_templates()["LaunchTemplates"] == []


def test_a_missing_image_is_told_with_the_versions_that_exist(here, account):
    documents = pool_of(account)
    documents["MachinePool"]["spec"]["template"]["spec"]["version"] = "v1.33.99"
    result = here.run("plan", "-f", here.write(list(documents.values())), *WORKLOAD, status=1)
    assert "it has images for 1.33.5" in result.stdout + result.stderr


def test_a_role_identity_may_look_up_an_eks_image(here, account):
    documents = account.example(POOL_WITH_SECRET)
    documents["identity"] = document(documents["AWSCluster"]["apiVersion"], "AWSClusterRoleIdentity", "fleet", spec={
        "roleARN": account.roles[FLEET_ROLE], "allowedNamespaces": {},
        "sourceIdentityRef": {"kind": "AWSClusterControllerIdentity", "name": "default"}})
    documents["AWSCluster"]["spec"]["identityRef"] = {"kind": "AWSClusterRoleIdentity", "name": "fleet"}
    with applying(here, documents):  # moto has no such parameter, and says so only to who may read it.
        until(lambda: "SSM has no /aws/service/eks/" in (here.folder / "apply.log").read_text())


def test_the_policies_reach_no_other_secret_parameter_or_role(account):
    keys = account.client("sts").assume_role(RoleArn=account.roles[NODE_ROLE], RoleSessionName="node")["Credentials"]
    node = keys["AccessKeyId"], keys["SecretAccessKey"], keys["SessionToken"]
    for caller, service, action, params in [
            (account.user, "secretsmanager", "delete_secret", {"SecretId": "database"}),
            (account.user, "ssm", "get_parameter", {"Name": "/database"}),
            (account.user, "sts", "assume_role", {"RoleArn": account.roles["admins"], "RoleSessionName": "drover"}),
            (node, "secretsmanager", "get_secret_value", {"SecretId": "database"}),
            (node, "ssm", "get_parameter", {"Name": "/database"})]:
        with pytest.raises(ClientError) as refusal:
            getattr(client(service, account.url, *caller), action)(**params)
        assert refusal.value.response["ResponseMetadata"]["HTTPStatusCode"] == 403
