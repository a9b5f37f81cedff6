"""The examples' cloud fleets under a manager."""
import re

import yaml

from .api import CORE, INFRA, dig, wait
from .fleet import condition, counters, deleting
from .installation import kubectl
from .simulator import kubeconfig_secrets


def objects_of(lab, *examples):
    """With the placeholders' defaults, and the Secrets that make the lab their workload cluster."""
    text = "---\n".join([kubeconfig_secrets(lab, *examples), *(example.read_text() for example in examples)])
    text = text.replace("instanceWarmup: 30", "instanceWarmup: 1")
    return list(yaml.safe_load_all(re.sub(r"\$\{\w+:=([^}]*)\}", r"\1", text)))


def use_static_identity(objects, name):
    """Makes the AWS clusters among them sign in with the keys in the Secret of that name."""
    for obj in objects:
        if obj["kind"] in ("AWSCluster", "AWSManagedControlPlane"):
            obj["spec"]["identityRef"] = {"kind": "AWSClusterStaticIdentity", "name": name}
    every = {"key": "kubernetes.io/metadata.name", "operator": "Exists"}
    return [{"apiVersion": f"{INFRA}/v1beta2", "kind": "AWSClusterStaticIdentity", "metadata": {"name": name},
             "spec": {"secretRef": name, "allowedNamespaces": {"selector": {"matchExpressions": [every]}}}}, *objects]


def add_keys(lab, namespace, name):
    lab.api.create("Secret", namespace, {"metadata": {"name": name},
                                         "stringData": {"AccessKeyID": "test", "SecretAccessKey": "test"}})


def apply(lab, namespace, objects):
    kubectl(lab.plane, "apply", "-n", namespace, "-f", "-", stdin=yaml.safe_dump_all(objects))


def groups(lab, namespace):
    return [group for kind in ("MachineDeployment", "MachinePool") for group in lab.api.get(kind, namespace)["items"]]


def settle(lab, namespace):
    """Waits until each group has the ready machines that it asks for, and no others."""
    def is_settled():
        machines = lab.api.get("Machine", namespace)["items"]
        return all(dig(group, "status.observedGeneration") == dig(group, "metadata.generation")
                   and counters(group)[:2] == (dig(group, "spec.replicas"),) * 2
                   for group in groups(lab, namespace)) and all(
            condition(machine, "Ready") == "True" and not deleting(machine) for machine in machines)
    wait(is_settled, "the groups to settle", 240, period=0.5)


def scale(lab, namespace, replicas):
    for group in groups(lab, namespace):
        lab.api.patch(group["kind"], namespace, dig(group, "metadata.name"), {"spec": {"replicas": replicas}})
    settle(lab, namespace)


def delete_clusters(lab, namespace):
    kubectl(lab.plane, "delete", "-n", namespace, f"clusters.{CORE}", "--all", "--timeout=240s")
