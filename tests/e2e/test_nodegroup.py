"""A managed node group under the manager, with the roles that `install` gives it, against `drover simulator`."""
import json
import re

from lab import Lab
from lab.api import dig, wait
from lab.marks import assert_no_secret
from lab.simulator import EXAMPLES, kubeconfig_secrets, simulator

EXAMPLE = EXAMPLES / "eks-node-group.yaml"


def test_a_node_group_under_the_manager():
    with Lab() as lab, simulator(lab) as cloud:
        def kubectl(*arguments, stdin=None):
            done = lab.plane.kubectl(*arguments, stdin=stdin)
            assert done.returncode == 0, done.stderr
            return done.stdout

        def items(kind):
            return json.loads(kubectl("get", kind, "-o", "json"))["items"]

        lab.run(env=cloud, flags="--log-level=debug")
        text = re.sub(r"\$\{\w+:=([^}]*)\}", r"\1", EXAMPLE.read_text())
        kubectl("apply", "-f", "-", stdin="---\n".join([kubeconfig_secrets(lab, EXAMPLE), text]))
        wait(lambda: dig(items("machinepools")[0], "status.readyReplicas") == 3, "the pool", 240, period=1)
        refused = lab.plane.kubectl("patch", "awsmmp/packers", "--type=merge", "-p", '{"spec": {"diskSize": 60}}')
        assert "spec.diskSize" in refused.stderr

        kubectl("scale", "machinepool/packers", "--replicas=2")
        wait(lambda: len(items("nodes")) == 2, "the scale-in", 240, period=1)
        assert not any(dig(node, "spec.unschedulable") for node in items("nodes"))
        kubectl("delete", "machinepool/packers", "--timeout=240s")
        assert not items("awsmmp,nodes")
        lab.manager.stop_cleanly()
        assert_no_secret(lab, lab.manager.log())
