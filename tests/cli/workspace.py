"""The binary in an empty folder, with no way out to a real cloud or cluster."""
import contextlib
import json
import os
import pty
import re
import subprocess
import tempfile
import termios
from pathlib import Path

import yaml

ROOT = Path(__file__).resolve().parents[2]
DROVER = os.environ.get("DROVER", str(ROOT / "build" / "drover"))
CORE = "cluster.x-k8s.io"
INFRA = f"infrastructure.{CORE}"
NOWHERE = "http://127.0.0.1:9"
ISOLATION = {"AWS_EC2_METADATA_DISABLED": "true", "AWS_ENDPOINT_URL": NOWHERE, "AWS_ACCESS_KEY_ID": "test",
             "AWS_SECRET_ACCESS_KEY": "test", "AZURE_RESOURCE_MANAGER_ENDPOINT": NOWHERE,
             "AZURE_AUTHORITY_HOST": NOWHERE, "AZURE_POD_IDENTITY_AUTHORITY_HOST": NOWHERE}

FIXTURES = ROOT / "tests" / "cli" / "fixtures"
POOL_WITH_SECRET = FIXTURES / "aws-pool-with-secret.yaml"

# A copy of examples/, in which $KUBERNETES_VERSION changes the version.
_copy = tempfile.TemporaryDirectory(prefix="drover-examples-")
EXAMPLES = Path(_copy.name)
for _path in (ROOT / "examples").glob("*.yaml"):
    (EXAMPLES / _path.name).write_text(
        _path.read_text().replace("version: v1.33.5", "version: ${KUBERNETES_VERSION:=v1.33.5}"))


def document(api_version, kind, name, **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}


def fleet(replicas=3, version="v1.33.0", image="one", surge=1, unavailable=0, annotations=None, labels=None,
          template_name=None, secret="join-token-0451"):
    """A Cluster, a Secret, a template and the deployment "web", in that order."""
    template_name = template_name or image
    deployment = document(f"{CORE}/v1beta2", "MachineDeployment", "web", spec={
        "clusterName": "lab", "selector": {},
        "rollout": {"strategy": {"type": "RollingUpdate",
                                 "rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}},
        "template": {"metadata": {"labels": labels or {"team": "a"}}, "spec": {
            "clusterName": "lab", "version": version, "bootstrap": {"dataSecretName": "join"},
            "infrastructureRef": {"apiGroup": INFRA, "kind": "ToyMachineTemplate", "name": template_name}}}})
    if replicas is not None:
        deployment["spec"]["replicas"] = replicas
    if annotations:
        deployment["metadata"]["annotations"] = annotations
    endpoint = {"controlPlaneEndpoint": {"host": "lab.example.com", "port": 443}}
    return [document(f"{CORE}/v1beta2", "Cluster", "lab", spec=endpoint),
            document("v1", "Secret", "join", stringData={"value": secret}),
            document(f"{INFRA}/v1", "ToyMachineTemplate", template_name, spec={"template": {"spec": {"image": image}}}),
            deployment]


class Workspace:
    def __init__(self, folder):
        self.folder = folder
        self.state = folder / ".drover" / "state.db"
        self.variables = {}
        self.program = DROVER

    def start(self, *arguments, **options):
        sanitizers = {name: value for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")}
        environment = {"HOME": str(self.folder), **sanitizers, **ISOLATION, **self.variables}
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen([self.program, *map(str, arguments)], cwd=self.folder, env=environment, text=True,
                                **{**streams, **options})

    def run(self, *arguments, status=0, stdin="", **options):
        process = self.start(*arguments, **options)
        out, err = process.communicate(stdin, timeout=300)
        assert process.returncode == status and "Sanitizer" not in err and "runtime error" not in err, out + err
        return subprocess.CompletedProcess(arguments, status, out, err)

    def on_terminal(self, columns, *arguments, status=0):
        """All that it prints to a window of that width, without the escape sequences."""
        screen, terminal = pty.openpty()
        termios.tcsetwinsize(terminal, (50, columns))
        process = self.start(*arguments, stdin=subprocess.DEVNULL, stdout=terminal, stderr=terminal)
        os.close(terminal)
        printed = b""
        with contextlib.suppress(OSError):
            while piece := os.read(screen, 65536):
                printed += piece
        os.close(screen)
        text = re.sub(r"\x1b\[\d*\w|\r", "", printed.decode())
        assert process.wait(300) == status, text
        return text

    def write(self, documents, name="fleet.yaml"):
        (self.folder / name).write_text(yaml.safe_dump_all(documents))
        return name

    def path_of(self, source):
        return self.write(source) if isinstance(source, list) else source

    def apply(self, source, *flags, **options):
        return self.run("apply", "-f", self.path_of(source), "--cloud", "simulated", "--yes", *flags, **options)

    def plan(self, source, *flags, **options):
        return json.loads(self.run("plan", "-f", self.path_of(source), "-o", "json", *flags, **options).stdout)

    def get(self, kind):
        return json.loads(self.run("get", kind, "-o", "json").stdout)["items"]

    def machines(self):
        return {machine["metadata"]["name"] for machine in self.get("machines")}

    def state_bytes(self):
        return b"".join(path.read_bytes() for path in sorted(self.state.parent.glob("state.db*"))
                        if path.suffix != ".lock")
