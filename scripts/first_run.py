#!/usr/bin/env python3
"""Tries drover on a real EKS or AKS cluster: creates a group of one node, upgrades it, deletes it, and checks that
nothing is left. It says what that will cost and asks first. docs/guides/first-run.md lists what it needs.

The checks go through kubectl and the cloud's own CLI, so that they do not depend on what drover believes."""
from __future__ import annotations

import argparse
import contextlib
import json
import re
import secrets
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, Callable

Json = Any

CORE = "cluster.x-k8s.io"
INFRA = f"infrastructure.{CORE}"
MARK = "drover-first-run"  # A tag on AWS, and a taint that keeps the cluster's Pods off the Node.
STEP_MINUTES = 30
SETTLING_SECONDS = 300  # How long a cloud may go on listing what has been deleted.
DOLLARS_AN_HOUR = 0.20  # Above the list price of either default size, with its disk, in the larger regions.
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Failure(Exception):
    pass


def say(text: str) -> None:
    """The clean-up must go on when the terminal or the pipe has closed."""
    with contextlib.suppress(OSError):
        print(text, flush=True)


def ignore_stop_signals() -> None:
    """Children inherit this, so a Ctrl-C cannot end one that has yet to leave the terminal's session."""
    for each in STOP_SIGNALS:
        signal.signal(each, signal.SIG_IGN)


def read_json(*argv: str) -> Json:
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, start_new_session=True)
    if done.returncode != 0:
        raise Failure(f"{shlex.join(argv)} failed: {done.stderr.strip()}")
    return json.loads(done.stdout)


def minor_of(version: str) -> int:
    return int(version.split(".")[1])


def manifest(api_version: str, kind: str, name: str, spec: Json) -> Json:
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec}


def reference_to(obj: Json) -> Json:
    return {"apiGroup": obj["apiVersion"].split("/")[0], "kind": obj["kind"], "name": obj["metadata"]["name"]}


class Eks:
    """An Auto Scaling group, whose instance drover replaces itself."""

    cli, default_size = "aws", "t3.medium"
    machine_fields: Json = {"taints": [{"key": MARK, "effect": "NoSchedule", "propagation": "Always"}]}

    def __init__(self, options: argparse.Namespace, name: str) -> None:
        self.options, self.name = options, name
        cluster = self.aws("eks", "describe-cluster", name=options.cluster)["cluster"]
        self.title: str = cluster["arn"]
        self.version = f"v{cluster['version']}.0"  # EKS's images go by the minor version alone.
        self.old_version = f"v1.{minor_of(self.version) - 1}.0"
        self.tagged = [{"Name": f"tag:{MARK}", "Values": [name]}]

    def aws(self, service: str, action: str, **request: Json) -> Json:
        return read_json("aws", service, action, "--cli-input-json", json.dumps(request),
                         "--region", self.options.region, "--output", "json")

    def control_plane(self) -> Json:
        return manifest(f"controlplane.{CORE}/v1beta2", "AWSManagedControlPlane", self.name, {
            "eksClusterName": self.options.cluster, "region": self.options.region,
            "network": {"subnets": [{"id": self.options.subnet}]}})

    def pool(self) -> Json:
        return manifest(f"{INFRA}/v1beta2", "AWSMachinePool", self.name, {
            "minSize": 1, "maxSize": 1, "subnets": [{"id": self.options.subnet}], "additionalTags": {MARK: self.name},
            "refreshPreferences": {"instanceWarmup": 0},
            "awsLaunchTemplate": {"instanceType": self.options.size, "imageLookupBaseOS": "al2023",
                                  "iamInstanceProfile": self.options.instance_profile,
                                  "instanceMetadataOptions": {"httpTokens": "required"}}})

    def instances(self) -> list[Json]:
        """EC2 lists those that have been terminated for about an hour more."""
        reservations = self.aws("ec2", "describe-instances", Filters=self.tagged)["Reservations"]
        return [each for reservation in reservations for each in reservation["Instances"]]

    def provider_id_parts(self) -> list[str]:
        return [each["InstanceId"] for each in self.instances()]

    def resources(self) -> list[str]:
        groups = self.aws("autoscaling", "describe-auto-scaling-groups", AutoScalingGroupNames=[self.name])
        templates = self.aws("ec2", "describe-launch-templates",
                             Filters=[{"Name": "launch-template-name", "Values": [self.name]}])
        volumes = self.aws("ec2", "describe-volumes", Filters=self.tagged)["Volumes"]
        return [*(f"Auto Scaling group {each['AutoScalingGroupName']}" for each in groups["AutoScalingGroups"]),
                *(f"launch template {each['LaunchTemplateName']}" for each in templates["LaunchTemplates"]),
                *(f"instance {each['InstanceId']}" for each in self.instances()
                  if each["State"]["Name"] != "terminated"),
                *(f"volume {each['VolumeId']}" for each in volumes)]


class Aks:
    """An agent pool, which AKS upgrades when drover asks it to."""

    cli, default_size = "az", "Standard_D2ds_v5"
    machine_fields: Json = {}

    def __init__(self, options: argparse.Namespace, name: str) -> None:
        self.options, self.name = options, name
        self.groups = f"/subscriptions/{options.subscription}/resourceGroups"
        self.title = (f"{self.groups}/{options.resource_group}"
                      f"/providers/Microsoft.ContainerService/managedClusters/{options.cluster}")
        self.cluster = self.get(f"{self.title}?api-version=2024-07-01")
        self.version = f"v{self.cluster['properties']['currentKubernetesVersion']}"
        self.old_version = f"v{options.old_version.lstrip('v')}"
        if not re.fullmatch(r"v1\.\d+\.\d+", self.old_version) or minor_of(self.old_version) >= minor_of(self.version):
            raise Failure(f"--old-version must be 1.MINOR.PATCH, and of a minor version before {self.version}")

    @staticmethod
    def get(url: str) -> Json:
        return read_json("az", "rest", "--method", "get", "--url", url, "--output", "json")

    def names_in(self, path: str) -> list[str]:
        names: list[str] = []
        url = f"{path}?api-version=2024-07-01"
        while url:
            page = self.get(url)
            names += [each["name"] for each in page["value"]]
            url = page.get("nextLink")
        return names

    def control_plane(self) -> Json:
        return manifest(f"{INFRA}/v1beta1", "AzureManagedControlPlane", self.options.cluster, {
            "subscriptionID": self.options.subscription, "resourceGroupName": self.options.resource_group,
            "location": self.cluster["location"], "version": self.version})

    def pool(self) -> Json:
        return manifest(f"{INFRA}/v1beta1", "AzureManagedMachinePool", self.name, {
            "mode": "User", "sku": self.options.size,
            "taints": [{"key": MARK, "value": "true", "effect": "NoSchedule"}]})

    def provider_id_parts(self) -> list[str]:
        return [f"/aks-{self.name}-"]

    def resources(self) -> list[str]:
        sets = (f"{self.groups}/{self.cluster['properties']['nodeResourceGroup']}"
                "/providers/Microsoft.Compute/virtualMachineScaleSets")
        return [*(f"agent pool {name}" for name in self.names_in(f"{self.title}/agentPools") if name == self.name),
                *(f"scale set {name}" for name in self.names_in(sets) if name.startswith(f"aks-{self.name}-"))]


class Trial:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.name = f"trial{secrets.token_hex(3)}"  # An AKS pool's name has at most 12 letters and digits.
        self.cloud: Eks | Aks = options.cloud(options, self.name)
        self.folder = Path(f"{MARK}-{self.name}").absolute()
        self.file = self.folder / "fleet.yaml"
        self.state = ["--state", str(self.folder / "state.db")]
        self.lease = ""

    def kubectl(self, *arguments: str) -> Json:
        config = ["--kubeconfig", self.options.workload_kubeconfig] if self.options.workload_kubeconfig else []
        return read_json("kubectl", *config, *arguments, "--output", "json")

    def command(self, verb: str) -> list[str]:
        config = self.options.workload_kubeconfig
        return ["drover", verb, "-f", str(self.file), *self.state, "--timeout", f"{STEP_MINUTES}m",
                *(["--workload-kubeconfig", config] if config else []), *([] if verb == "plan" else ["--yes"])]

    def drover(self, verb: str) -> None:
        """In a session of its own, so that only this script decides when it stops."""
        with subprocess.Popen(self.command(verb), stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                              stderr=subprocess.STDOUT, text=True, start_new_session=True) as child:
            try:
                for line in child.stdout or ():
                    say(f"    {line}".rstrip())
            except KeyboardInterrupt:
                child.terminate()
                child.communicate()
                raise
        if child.returncode != 0:
            raise Failure(f"drover {verb} failed")

    def write_manifests(self, version: str) -> None:
        control_plane, pool = self.cloud.control_plane(), self.cloud.pool()
        control_plane["metadata"]["annotations"] = {f"{CORE}/managed-by": "external"}
        machine = {"clusterName": self.name, "version": version, "bootstrap": {"dataSecretName": ""},
                   "infrastructureRef": reference_to(pool), **self.cloud.machine_fields}
        objects = [manifest(f"{CORE}/v1beta2", "Cluster", self.name, {"controlPlaneRef": reference_to(control_plane)}),
                   control_plane, pool, manifest(f"{CORE}/v1beta2", "MachinePool", self.name, {
                       "clusterName": self.name, "replicas": 1, "template": {"spec": machine}})]
        self.file.write_text("".join(f"---\n{json.dumps(each, indent=2)}\n" for each in objects))

    def nodes(self) -> list[Json]:
        parts = self.cloud.provider_id_parts()
        return [node for node in self.kubectl("get", "nodes")["items"]
                if any(part in node["spec"].get("providerID", "") for part in parts)]

    def leftovers(self) -> list[str]:
        leases = self.kubectl("get", "leases", "--namespace", "kube-system")["items"]
        return [*self.cloud.resources(), *(f"Node {node['metadata']['name']}" for node in self.nodes()),
                *(f"Lease kube-system/{self.lease}" for each in leases if each["metadata"]["name"] == self.lease)]

    def ready_versions(self) -> list[str]:
        return [node["status"]["nodeInfo"]["kubeletVersion"] for node in self.nodes() if any(
            (each["type"], each["status"]) == ("Ready", "True") for each in node["status"]["conditions"])]

    def go_to(self, version: str) -> None:
        self.write_manifests(version)
        self.drover("apply")
        if not eventually(lambda: [minor_of(each) for each in self.ready_versions()] == [minor_of(version)]):
            raise Failure(f"kubectl should show one Ready Node of {version}, and shows {self.ready_versions()}; "
                          "is its context this cluster?")
        resources = self.cloud.resources()
        if not resources:
            raise Failure(f"{self.cloud.cli} does not see the group; is it signed in to the same account as drover?")
        say(f"One Node is Ready at {self.ready_versions()[0]}. The cloud has: {', '.join(resources)}.")

    def is_approved(self) -> bool:
        hours = 2 * 4 * STEP_MINUTES / 60  # Two machines, through three steps and a second try of the last.
        cost = (f"about ${hours * DOLLARS_AN_HOUR:.2f} or less at list prices"
                if self.options.size == self.cloud.default_size else "at your price for that size")
        say(f"\nThis adds the group {self.name} to {self.cloud.title},\n"
            f"upgrades it from {self.cloud.old_version} to {self.cloud.version}, and deletes it.\n"
            f"It runs one {self.options.size} machine, and a second during the upgrade.\n"
            f"Cost: at most {hours:g} machine-hours, {cost}.")
        if self.options.yes:
            return True
        say("Go ahead? [y/N]")
        return sys.stdin.readline().strip().lower() in ("y", "yes")

    def clean_up(self) -> None:
        """Also after a step that has failed half-way."""
        ignore_stop_signals()
        say("3. Deleting the group")
        if (self.folder / "state.db").exists():
            for cluster in read_json("drover", "get", "clusters", *self.state, "-o", "json")["items"]:
                self.lease = f"drover-{cluster['metadata']['uid']}"
            try:
                self.drover("delete")
            except Failure:  # It stops if an instance has started since it made its plan.
                self.drover("delete")
        say("4. Checking that nothing is left")
        if not eventually(lambda: not self.leftovers()):
            raise Failure(f"these are left: {', '.join(self.leftovers())}")
        shutil.rmtree(self.folder)
        say("Nothing is left.")

    def check_access(self) -> None:
        """Before anything costs money: the plan has drover's preflight, and the last check must be able to read."""
        if self.leftovers():
            raise Failure(f"something is named {self.name} already")
        self.write_manifests(self.cloud.old_version)
        self.drover("plan")

    def run(self) -> bool:
        with contextlib.ExitStack() as unless_approved:
            self.folder.mkdir()
            unless_approved.callback(shutil.rmtree, self.folder)
            self.check_access()
            if not self.is_approved():
                raise Failure("nothing was created")
            unless_approved.pop_all()

        by_hand = shlex.join(self.command("delete"))
        passed = False
        try:
            say(f"If this script is killed, clean up with: {by_hand}")
            say(f"1. Creating the group at {self.cloud.old_version}")
            self.go_to(self.cloud.old_version)
            say(f"2. Upgrading it to {self.cloud.version}")
            self.go_to(self.cloud.version)
            passed = True
        except (Failure, KeyboardInterrupt) as cause:
            say(f"Stopping: {str(cause) or 'interrupted'}")
        finally:
            try:
                self.clean_up()
            except Failure as cause:
                raise Failure(f"{cause}\nThe group {self.name} may still cost money. Try again with: {by_hand}")
        return passed


def eventually(holds: Callable[[], bool]) -> bool:
    end = time.monotonic() + SETTLING_SECONDS
    while not holds():
        if time.monotonic() > end:
            return False
        time.sleep(5)
    return True


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    clouds = parser.add_subparsers(required=True, metavar="aws|azure")
    aws = clouds.add_parser("aws", help="on an EKS cluster")
    aws.add_argument("--region", required=True)
    aws.add_argument("--subnet", required=True, help="the ID of a subnet that the cluster's nodes use")
    aws.add_argument("--instance-profile", required=True, help="one whose role may join the cluster")
    azure = clouds.add_parser("azure", help="on an AKS cluster")
    azure.add_argument("--subscription", required=True, help="its ID")
    azure.add_argument("--resource-group", required=True)
    azure.add_argument("--old-version", required=True, help="one that AKS offers, of the minor before the cluster's")
    for each, size in (aws, Eks.default_size), (azure, Aks.default_size):
        each.add_argument("--cluster", required=True, help="its name")
        each.add_argument("--size", default=size, help="of the machine (default: %(default)s)")
        each.add_argument("--workload-kubeconfig", metavar="FILE", help="for drover and kubectl to reach the cluster")
        each.add_argument("--yes", action="store_true", help="do not ask")
    aws.set_defaults(cloud=Eks)
    azure.set_defaults(cloud=Aks)
    return parser.parse_args()


def stop_once(*_: object) -> None:
    """A second signal must not break into the way to the clean-up."""
    ignore_stop_signals()
    raise KeyboardInterrupt


def main() -> int:
    options = parse_options()
    for each in STOP_SIGNALS:
        signal.signal(each, stop_once)
    try:
        for program in "drover", "kubectl", options.cloud.cli:
            if not shutil.which(program):
                raise Failure(f"{program} is not on PATH")
        passed = Trial(options).run()
    except (Failure, KeyboardInterrupt) as cause:
        say(f"Failed: {str(cause) or 'interrupted'}")
        return 1
    say("Passed." if passed else "Failed.")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
