"""A cluster with no manager, the simulated clouds, and users who have only the rights that drover prints."""
import contextlib
import itertools
import json
import os
import re
import subprocess
import urllib.request

from . import Lab
from .api import dig, wait
from .fleet import condition, deleting, name_of, names
from .managers import drover_binary
from .marks import MARK
from .plane import GROUPS
from .simulator import simulator, with_secret


def deployment(replicas, version="v1.33.5", surge=None):
    """A deployment on AWS, with its join token marked."""
    strategy = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": surge or replicas, "maxUnavailable": 0}}
    return (with_secret("aws-deployment").read_text()
            .replace("replicas: 3", f"replicas: {replicas}\n  rollout: {json.dumps({'strategy': strategy})}")
            .replace("v1.33.5", version).replace("abcdef.0123456789abcdef", MARK))


class Team:
    def __init__(self, lab, cloud):
        self.lab, self.api, self.cloud = lab, lab.api, cloud
        self.serial = itertools.count()
        self.home = lab.plane.folder / "home"
        self.home.mkdir()

    def install(self):
        self.run("install", "--no-manager", user="lab")
        roles = self.run("install", "--no-manager", "--print-rbac", user="lab")
        made = self.lab.plane.kubectl("apply", "-f", "-", stdin=roles)
        assert made.returncode == 0, made.stderr
        self.lab.start_cast()

    def file(self, text):
        """Always the same path, outside the folder that commands run in."""
        return self.lab.plane.write("fleet.yaml", text)

    def start(self, *arguments, user="applier", port=None, stdin_from=None, workload=None):
        """With no `user` the store is a state file. `stdin_from` is a shell command."""
        store = ["--kubeconfig", self.lab.plane.kubeconfig_file(user, port)] if user else []
        store += ["--workload-kubeconfig", workload] if workload else []
        folder = {"HOME": str(self.home), "TMPDIR": str(self.home)}
        argv = ["env", "-C", self.home, os.path.abspath(drover_binary()), *arguments, *store]
        if stdin_from:
            argv = ["bash", "-c", f'exec "$@" < <({stdin_from})', "-", *argv]
        return self.lab.plane.spawn(f"command-{next(self.serial)}", argv, {**self.cloud, **folder})

    def finish(self, command, status=0):
        """Returns all that it has printed."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            command.child.wait(400)
        output = command.log.read_text()
        assert command.child.returncode == status and "Sanitizer" not in output, output
        return output

    def run(self, *arguments, status=0, **options):
        return self.finish(self.start(*arguments, **options), status)

    def await_output(self, command, text):
        command.wait_until(lambda: text in command.log.read_text(), text)

    def machines(self):
        return self.api.get("Machine")["items"]

    def holder(self):
        return dig(self.api.get("Lease", "drover-system", "drover"), "spec.holderIdentity")

    def instances(self):
        """The state of each instance that has been launched lately, by ID."""
        query = b"Action=DescribeInstances&Version=2016-11-15"
        request = urllib.request.Request(self.cloud["AWS_ENDPOINT_URL"], query, {
            "Authorization": "AWS4-HMAC-SHA256 Credential=test/20250101/eu-west-1/ec2/aws4_request"})
        text = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).read().decode()
        return dict(re.findall(r"<instanceId>(.*?)<.*?<instanceState>.*?<name>(.*?)<", text, re.DOTALL))

    def assert_whole(self, replicas, version):
        """Each Machine is ready and has one instance and one Node, and nothing else has either."""
        machines = self.machines()
        assert [(m["spec"]["version"], condition(m, "Ready"), deleting(m)) for m in machines] == [
            (version, "True", False)] * replicas
        alive = {key for key, state in self.instances().items() if state not in ("shutting-down", "terminated")}
        assert alive == {m["spec"]["providerID"].split("/")[-1] for m in machines}
        assert names(self.api.get("Node")["items"]) == {m["status"]["nodeRef"]["name"] for m in machines}

    def await_machines(self, count):
        wait(lambda: len(self.machines()) == count, f"{count} Machines", period=0.2)

    def nodes_ever(self):
        return {name_of(change.obj) for change in self.lab.history[None] if change.kind == "Node"}

    def requests(self, *users):
        """From the API server's audit log."""
        lines = self.lab.plane.audit_log.read_text().splitlines(keepends=True)
        events = (json.loads(line) for line in lines if line.endswith("\n"))
        return [event for event in events if event["user"]["username"] in users]

    def assert_rights_sufficed(self):
        assert not {(event["user"]["username"], event["verb"], event["requestURI"])
                    for event in self.requests(*GROUPS)
                    if dig(event, "responseStatus.code") == 403}


@contextlib.contextmanager
def new_team():
    with Lab() as lab, simulator(lab) as cloud:
        team = Team(lab, cloud)
        team.install()
        yield team
        team.assert_rights_sufficed()
