"""Feeds drover input past each limit, and input of a usual and a tenfold size, under a cap of 1 GiB and 5 CPU seconds.

    python3 bench/limits.py build/drover

Clouds and API servers are played by a server of its own on loopback. It fails if a refusal does not name its limit,
or if ten times the input takes more than 15 times the CPU or the memory.
"""
import contextlib
import http.client
import http.server
import json
import os
import resource
import socket
import ssl
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
HEAD = "apiVersion: cluster.x-k8s.io/v1beta1\nkind: Cluster\nmetadata: {name: a}\n"
FOREIGN = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"
NO_NODES = '{"metadata": {"resourceVersion": "1"}, "items": []}'
PATIENCE = "3s"
LARGEST_GROWTH = 15


class Outcome(NamedTuple):
    seconds: float
    mib: float
    status: int
    said: str


def cap() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (5, 5))


def run_capped(command: list[str], folder: str, variables: dict[str, str]) -> Outcome:
    with tempfile.TemporaryFile("w+") as output:
        child = subprocess.Popen(command, stdout=output, stderr=output, preexec_fn=cap, cwd=folder,
                                 env={"HOME": folder, "PATH": os.defpath, **variables})
        _, status, usage = os.wait4(child.pid, 0)
        output.seek(0)
        said = next((line for line in output if "limit of" in line), "")
    return Outcome(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, os.waitstatus_to_exitcode(status), said)


@contextlib.contextmanager
def serving(reply: Callable[[str], str]) -> Iterator[str]:
    """A server that answers each path with reply(path); yields its URL."""
    class Handler(http.server.BaseHTTPRequestHandler):
        def answer(self) -> None:
            self.rfile.read(int(self.headers.get("content-length", 0)))
            is_login = self.path.endswith("/token")
            body = ('{"access_token": "t", "expires_in": 3600}' if is_login else reply(self.path)).encode()
            with contextlib.suppress(OSError):
                self.wfile.write(b"HTTP/1.0 200 OK\r\ncontent-length: %d\r\n\r\n%b" % (len(body), body))

        def log_message(self, format: str, *args: object) -> None:
            pass

        do_GET = do_POST = answer

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def kubeconfig(url: str) -> str:
    return json.dumps({"current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "k"}}],
                       "clusters": [{"name": "k", "cluster": {"server": url}}]})


def post(port: int, body: str) -> str:
    """What the webhook says. Its certificate is the stand-in that it has until it is installed."""
    context = ssl.create_default_context()
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    connection = http.client.HTTPSConnection("127.0.0.1", port, context=context)
    for _ in range(100):
        with contextlib.suppress(ConnectionRefusedError):
            connection.connect()
            break
        time.sleep(0.05)
    with contextlib.suppress(OSError):  # A refusal comes before the body has been sent.
        connection.request("POST", "/drover/convert", body)
    response = connection.getresponse()
    return f"{response.status} {response.reason}: " + ("" if response.status == 200 else response.read().decode())


class Doors:
    """Each method brings a text to drover by one way, and runs it in an empty folder."""

    def __init__(self, drover: str) -> None:
        self.drover = os.path.abspath(drover)
        # A child's peak memory starts at its parent's, so the parent is a process that holds no input.
        self.launcher = ProcessPoolExecutor(1)
        self.launcher.submit(int).result()

    def run(self, command: list[str], file: str = "", meanwhile: Callable[[], str] = str, **variables: str) -> Outcome:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "input").write_text(file)
            running = self.launcher.submit(run_capped, command, folder, variables)
            answer = meanwhile()
            return running.result()._replace(said=answer or running.result().said)

    def validate(self, text: str) -> Outcome:
        return self.run([self.drover, "validate", "input"], text, BIG="x" * 100_000)

    def convert(self, text: str) -> Outcome:
        return self.run([self.drover, "convert", "--to=v1beta2", "input"], text, BIG="x" * 100_000)

    def manage(self, reply: Callable[[str], str], port: int = 0, meanwhile: Callable[[], str] = str) -> Outcome:
        with serving(reply) as url:
            return self.run(["timeout", "--preserve-status", PATIENCE, self.drover, "manager", "--kubeconfig=input",
                             f"--webhook-addr=127.0.0.1:{port}", "--health-addr=127.0.0.1:0"],
                            kubeconfig(url), meanwhile)

    def webhook(self, text: str) -> Outcome:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        return self.manage(lambda path: "{}", port, lambda: post(port, text))

    def api_server(self, text: str) -> Outcome:
        return self.manage(lambda path: text if "mutatingwebhookconfigurations/" in path else "{}")

    def cloud(self, example: str, text: str) -> Outcome:
        with serving(lambda path: text) as url, serving(lambda path: NO_NODES) as workload:
            return self.run([self.drover, "apply", "--yes", "--timeout", PATIENCE, "-f", str(EXAMPLES / example),
                             "--workload-kubeconfig=input"], kubeconfig(workload),
                            AWS_EC2_METADATA_DISABLED="true", AWS_ENDPOINT_URL=url, AWS_ACCESS_KEY_ID="test",
                            AWS_SECRET_ACCESS_KEY="test", AZURE_RESOURCE_MANAGER_ENDPOINT=url, AZURE_AUTHORITY_HOST=url,
                            AZURE_POD_IDENTITY_AUTHORITY_HOST=url, AZURE_TENANT_ID="test", AZURE_CLIENT_ID="test",
                            AZURE_CLIENT_SECRET="test")

    def aws(self, text: str) -> Outcome:
        return self.cloud("aws-pool.yaml", text)

    def azure(self, text: str) -> Outcome:
        return self.cloud("aks-pool.yaml", text)


FILES, JSON_DOORS = ["validate", "convert"], ["webhook", "api_server", "azure"]

TOO_MUCH: dict[str, tuple[list[str], Callable[[], str]]] = {
    "file": (FILES, lambda: "#" * (129 << 20)),
    "document": (FILES, lambda: "a: " + "x" * (33 << 20)),
    "nesting": (FILES, lambda: "[" * 10_000_000),
    "aliases": (FILES, lambda: "a0: &a0 [x]\n"
                + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30))),
    "values": (FILES, lambda: "[" + "{}," * 3_000_000 + "]"),
    "values in JSON": (FILES, lambda: '{"a":[' + "{}," * 3_000_000 + "{}]}"),
    "values in a run": (FILES, lambda: f"---\n{FOREIGN}data: [{'{},' * 900_000}]\n" * 20),
    "kept values": (FILES, lambda: f"{HEAD[:-2]}, managedFields: [{'{},' * 990_000}]}}\n---\n[{'{},' * 3_000_000}]"),
    "placeholders": (FILES, lambda: "${BIG}\n" * 2000),
    "objects": (FILES, lambda: f"---\n{FOREIGN}" * 300_000),
    "faults": (FILES, lambda: f"---\n{HEAD}spec: {{{','.join(f'pause{n}: 1' for n in range(2000))}}}\n" * 200),
    "body": ([*JSON_DOORS, "aws"], lambda: " " * (65 << 20)),
    "values in a body": (JSON_DOORS, lambda: "[" + "{}," * 10_000_000 + "{}]"),
    "nesting in a body": (JSON_DOORS, lambda: "[" * 900_000),
    "XML elements": (["aws"], lambda: "<a>" + "<item/>" * 9_000_000),
    "XML nesting": (["aws"], lambda: "<a>" * 10_000_000),
}


def cluster(n: int, labels: int = 1) -> dict[str, object]:
    return {"apiVersion": "cluster.x-k8s.io/v1beta1", "kind": "Cluster", "spec": {"paused": True},
            "metadata": {"name": f"c{n}", "labels": {f"k{i}": "v" for i in range(labels)}}}


# Each makes an input at `n` times a size that is large, but usual.
GROWING: dict[str, tuple[list[str], Callable[[int], str]]] = {
    "objects": (FILES, lambda n: "".join(f"---\n{HEAD.replace('a}', f'c{i}}}')}" for i in range(5_000 * n))),
    "items of a List": (FILES, lambda n: json.dumps({"kind": "List", "items": list(map(cluster, range(5_000 * n)))})),
    "labels": (FILES, lambda n: json.dumps(cluster(0, 5_000 * n))),
    "aliases": (FILES, lambda n: f"{FOREIGN}a: &a {{b: c}}\ndata: [{'*a, ' * 20_000 * n}]"),
    "faults": (FILES, lambda n: f"---\n{HEAD}spec: {{pause: true}}\n" * 2_000 * n),
    "objects to convert": (["webhook"], lambda n: json.dumps({"request": {
        "desiredAPIVersion": "cluster.x-k8s.io/v1beta2", "objects": list(map(cluster, range(5_000 * n)))}})),
    "a JSON reply": (["api_server", "azure"], lambda n: json.dumps({"value": list(map(cluster, range(1_000 * n)))})),
    "an XML reply": (["aws"], lambda n: f"<a><b>{'<item><key>k</key><value>v</value></item>' * 2_000 * n}</b></a>"),
}


def refusals(doors: Doors) -> Iterator[bool]:
    for name, (ways, make) in TOO_MUCH.items():
        text = make()
        for way in ways:
            outcome = getattr(doors, way)(text)
            words = " ".join(outcome.said.split("error: ")[-1].split())[-90:]
            print(f"{name:18} {way:10} {outcome.seconds:5.2f} s {outcome.mib:4.0f} MiB  {words}", flush=True)
            yield outcome.status in (0, 1) and ("limit of" in outcome.said or outcome.said.startswith("413"))


def growth(doors: Doors) -> Iterator[bool]:
    for name, (ways, make) in GROWING.items():
        for way in ways:
            usual, tenfold = (getattr(doors, way)(make(n)) for n in (1, 10))
            print(f"{name:18} {way:10} {usual.seconds:5.2f} s {usual.mib:4.0f} MiB, "
                  f"tenfold {tenfold.seconds:5.2f} s {tenfold.mib:4.0f} MiB", flush=True)
            yield (tenfold.status == usual.status and "limit of" not in tenfold.said
                   and max(tenfold.seconds / usual.seconds, tenfold.mib / usual.mib) <= LARGEST_GROWTH)


if __name__ == "__main__":
    entrances = Doors(sys.argv[1])
    failures = 0
    for part in refusals, growth:
        for passed in part(entrances):
            if not passed:
                failures += 1
                print("  FAILED")
    sys.exit(failures > 0)
