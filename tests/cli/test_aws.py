"""AWS manifests on the simulated cloud."""
import re

import pytest
import yaml

from samples import MANIFESTS, objects_in, rendered, sample_files, variables_for
from workspace import EXAMPLES, INFRA, document

POOLS = [path for path in sample_files() if path.parent.name == "aws" and "kind: AWSMachinePool" in path.read_text()]


@pytest.mark.parametrize("name", ["aws-pool.yaml", "aws-deployment.yaml"])
def test_an_example_is_applied_upgraded_and_deleted(here, name):
    here.apply(EXAMPLES / name)
    before = here.machines()
    here.variables["KUBERNETES_VERSION"] = "v1.34.1"
    assert here.plan(EXAMPLES / name)["summary"]["replace"] == len(before) == 3
    here.apply(EXAMPLES / name)
    assert len(here.machines() - before) == 3
    assert b"kubeadm join" not in here.state_bytes() and b"NodeConfig" not in here.state_bytes()
    assert re.search(r"✓ ami-\w+", here.run("status").stdout)
    here.run("delete", "-f", EXAMPLES / name, "--yes")
    assert here.machines() == set()


@pytest.mark.parametrize("name, warning", [("aws-pool.yaml", "3 of 3 machines are not up to date"),
                                           ("aws-deployment.yaml", "the kubelet of 3 machines is older")])
def test_an_upgrade_with_a_pinned_image_is_not_called_complete(here, name, warning):
    here.apply(EXAMPLES / name)
    image = re.search(r"✓ (ami-\w+)", here.run("status").stdout)[1]
    pinned = example_with(name, ami={"id": image})
    here.run("delete", "-f", EXAMPLES / name, "--yes")
    here.apply(list(pinned.values()))
    (pinned.get("MachinePool") or pinned["MachineDeployment"])["spec"]["template"]["spec"]["version"] = "v1.34.1"
    said = here.apply(list(pinned.values())).stdout
    assert warning in said and said.endswith("3 machines ready, but 3 not up to date.\n")


def test_a_bad_image_shows_as_a_failure(here):
    here.apply(EXAMPLES / "aws-pool.yaml")
    text = (EXAMPLES / "aws-pool.yaml").read_text()
    (here.folder / "bad.yaml").write_text(text.replace("eksLookupType: AmazonLinux2023", "id: ami-broken"))
    assert "ProgressDeadlineExceeded" in here.apply("bad.yaml", status=1).stderr
    assert re.search("─ MachinePool frontend +✗.*ProgressDeadlineExceeded", here.run("status").stdout)
    assert "ProgressDeadlineExceeded" in here.run("rollout", "status", "mp/frontend", status=1).stderr
    here.apply(EXAMPLES / "aws-pool.yaml")
    here.run("rollout", "status", "mp/frontend")


def example_with(name, **fields):
    """The example's objects by kind, with those fields in the spec of its instances."""
    objects = {each["kind"]: each for each in objects_in(rendered(EXAMPLES / name))}
    pool, template = objects.get("AWSMachinePool"), objects.get("AWSMachineTemplate")
    (pool["spec"]["awsLaunchTemplate"] if pool else template["spec"]["template"]["spec"]).update(fields)
    return objects


def last_message(here, objects):
    return here.apply(list(objects.values()), status=1).stderr.rsplit("drover: ", 1)[1]


@pytest.mark.parametrize("name", ["aws-pool.yaml", "aws-deployment.yaml"])
def test_an_instance_that_never_joins_gets_a_hint(here, name):
    message = last_message(here, example_with(name, ami={"id": "ami-nokubelet"}))
    assert re.search(r"started more than \d+m0s ago.*join token.*security groups", message)
    instance = re.search(r"`aws ec2 get-console-output --output text --region eu-west-1 --instance-id (\S+)`", message)
    assert instance[1] in [each["spec"]["instanceID"] for each in here.get("awsm")]


@pytest.mark.parametrize("name", ["aws-pool.yaml", "aws-deployment.yaml"])
def test_the_last_message_has_what_aws_refused(here, name):
    assert "scarce" in last_message(here, example_with(name, instanceType="m5.scarce"))


def test_a_refusal_is_shown_behind_a_machine_that_waits_for_something_else(here):
    objects = example_with("aws-deployment.yaml", ami={"id": "ami-broken"})
    last_message(here, objects)
    objects["AWSCluster"]["spec"]["network"]["subnets"] = [{"id": "subnet-scarce"}]
    objects["MachineDeployment"]["spec"]["replicas"] = 12
    assert last_message(here, objects).count("InsufficientInstanceCapacity") == 1


@pytest.mark.parametrize("path", POOLS, ids=[path.name for path in POOLS])
def test_other_peoples_pools_converge_unless_they_need_ignition(here, path):
    # Some files hold only a pool, to be added to the cluster of another.
    paths = [path]
    if not any(each and each["kind"] == "Cluster" for each in yaml.safe_load_all(path.read_text())):
        paths.append(MANIFESTS / "aws" / "capa-default.yaml")
    for each in paths:
        here.variables |= variables_for(each)
    if "format: ignition" in path.read_text():
        assert "spec.format: drover makes no Ignition data" in here.apply(path, status=1).stderr
        return
    here.apply(path, *[flag for other in paths[1:] for flag in ("-f", other)])
    pools = here.get("mp")
    assert pools and all(each["status"]["readyReplicas"] == each["spec"]["replicas"] for each in pools)
    assert all(each["status"]["launchTemplateVersion"] == "1" for each in here.get("awsmp"))


@pytest.mark.parametrize("version", ["v1alpha3", "v1alpha4", "v1beta1", "v1beta2"])
def test_each_version_is_read_and_a_version_number_is_called_idle(here, version):
    spec = {"minSize": 1, "maxSize": 2, "awsLaunchTemplate": {"instanceType": "m5.large", "versionNumber": 3}}
    result = here.run("validate", here.write([document(f"{INFRA}/{version}", "AWSMachinePool", "web", spec=spec)]))
    assert "versionNumber: setting it does nothing" in result.stdout + result.stderr


def test_the_network_of_a_v1alpha3_cluster_is_converted(here):
    network = {"subnets": [{"id": "subnet-1a"}]}
    old = document(f"{INFRA}/v1alpha3", "AWSCluster", "shop", spec={"region": "eu-west-1", "networkSpec": network})
    [new] = yaml.safe_load_all(here.run("convert", "--to", "v1beta2", here.write([old])).stdout)
    assert new["spec"] == {"region": "eu-west-1", "network": network}


def test_amazon_linux_2_is_called_missing_from_1_33(here):
    text = (EXAMPLES / "aws-pool.yaml").read_text().replace("AmazonLinux2023", "AmazonLinux")
    (here.folder / "old.yaml").write_text(text)
    for version, is_missing in (("v1.32.9", False), ("v1.33.0", True)):
        here.variables["KUBERNETES_VERSION"] = version
        result = here.run("validate", "old.yaml")
        assert ("no Amazon Linux 2 image" in result.stdout + result.stderr) == is_missing


@pytest.mark.parametrize("profile, command", [
    ("login_session = me", "aws login"),
    ("sso_start_url = u\nsso_region = eu-west-1\nsso_account_id = 1\nsso_role_name = r", "aws sso login")],
    ids=["login", "sso"])
def test_the_aws_cli_renews_a_session(here, profile, command):
    (here.folder / ".aws").mkdir()
    (here.folder / ".aws" / "config").write_text(f"[profile work]\n{profile}\n")
    here.variables = {"AWS_ACCESS_KEY_ID": "", "AWS_PROFILE": "work", "PATH": str(here.folder)}
    plan = ["plan", "-f", EXAMPLES / "aws-pool.yaml"]
    assert f"run `{command} --profile work`" in here.run(*plan, status=1).stderr

    aws = here.folder / "aws"
    aws.write_text('#!/bin/sh\necho "$@" >asked\necho \'{"AccessKeyId": "a", "SecretAccessKey": "b"}\'\n')
    aws.chmod(0o755)
    assert "DescribeCluster: 127.0.0.1:9" in here.run(*plan, status=1).stderr  # It has keys, and gets as far as AWS.
    assert (here.folder / "asked").read_text() == "configure export-credentials --profile=work --format=process\n"
