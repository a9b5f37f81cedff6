"""Upstream's real kubeadm bootstrap provider, with drover as the core manager."""
import base64
import os
from pathlib import Path

import pytest
import yaml

from lab import Lab
from lab.api import BOOTSTRAP, CORE, dig, nest, wait
from lab.fleet import CLUSTER, CLUSTER_LABEL, Fleet, controller, name_of, rolling
from lab.managers import add_crds
from lab.plane import free_port

BINARY, CRDS = os.environ.get("KUBEADM_BOOTSTRAP_BIN"), os.environ.get("KUBEADM_BOOTSTRAP_CRDS")


def start_provider(lab):
    crds = [yaml.safe_load(file.read_text()) for file in sorted(Path(CRDS).glob("*.yaml"))]
    for crd in crds:
        crd["metadata"]["labels"] = {f"{CORE}/v1beta2": "v1beta2"}
    add_crds(lab.api, crds)
    return lab.plane.spawn("kubeadm-bootstrap", [
        BINARY, f"--kubeconfig={lab.plane.kubeconfig_file('lab')}", "--diagnostics-address=0",
        f"--health-addr=127.0.0.1:{free_port()}", f"--webhook-port={free_port()}",
        f"--webhook-cert-dir={lab.plane.folder}"])


@pytest.mark.skipif(not (BINARY and CRDS), reason="needs $KUBEADM_BOOTSTRAP_BIN and $KUBEADM_BOOTSTRAP_CRDS")
def test_machines_get_join_data_and_roll():
    with Lab() as lab:
        lab.run()
        provider, fleet = start_provider(lab), Fleet(lab)
        configs = f"/apis/{BOOTSTRAP}/v1beta2/namespaces/{fleet.ns}/kubeadmconfig"
        lab.api.create("Secret", fleet.ns, {
            "metadata": {"name": f"{CLUSTER}-ca", "labels": {CLUSTER_LABEL: CLUSTER}},
            "stringData": {"tls.crt": lab.plane.cert.read_text(), "tls.key": lab.plane.key.read_text()}})
        lab.api.call("POST", configs + "templates", {
            "apiVersion": f"{BOOTSTRAP}/v1beta2", "kind": "KubeadmConfigTemplate", "metadata": {"name": "join"},
            **nest("spec.template.spec.preKubeadmCommands", ["echo hello"])})

        fleet.deploy(2, rolling(1, 0), nest("template.spec.bootstrap.configRef.kind", "KubeadmConfigTemplate"))
        fleet.roll("v2")
        for machine in fleet.settle(2, "v2"):
            secret = fleet.get("Secret", dig(machine, "spec.bootstrap.dataSecretName"))
            assert b"kubeadm join" in base64.b64decode(secret["data"]["value"])
            config = lab.api.call("GET", f"{configs}s/{dig(machine, 'spec.bootstrap.configRef.name')}")
            assert controller(config) == ("Machine", name_of(machine))

        fleet.delete("MachineDeployment", "web")
        wait(lambda: not lab.api.call("GET", configs + "s")["items"], "the configs to go")
        provider.check_alive()
        lab.manager.stop_cleanly()
