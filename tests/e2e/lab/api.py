"""A small Kubernetes client, and a local copy of one kind kept fresh by a watch."""
import http.client
import json
import ssl
import threading
import time

CORE = "cluster.x-k8s.io"
INFRA = "infrastructure." + CORE
BOOTSTRAP = "bootstrap." + CORE
CONTROL_PLANE = "controlplane." + CORE

PROVIDER_KINDS = {
    "LabCluster": INFRA, "LabMachine": INFRA, "LabMachineTemplate": INFRA,
    "LabConfig": BOOTSTRAP, "LabConfigTemplate": BOOTSTRAP, "LabControlPlane": CONTROL_PLANE,
}
API_VERSIONS = {
    **dict.fromkeys(["ConfigMap", "Event", "Namespace", "Node", "PersistentVolume", "PersistentVolumeClaim", "Pod",
                     "Secret"], "v1"),
    **dict.fromkeys(["Cluster", "Machine", "MachineSet", "MachineDeployment",
                     "MachinePool", "MachineHealthCheck", "MachineDrainRule"], CORE + "/v1beta2"),
    **{kind: group + "/v1beta2" for kind, group in PROVIDER_KINDS.items()},
    **dict.fromkeys(["KubeadmConfig", "KubeadmConfigTemplate"], BOOTSTRAP + "/v1beta2"),
    **dict.fromkeys(["DaemonSet", "Deployment", "ReplicaSet", "StatefulSet"], "apps/v1"),
    "Lease": "coordination.k8s.io/v1",
    "VolumeAttachment": "storage.k8s.io/v1",
    "PodDisruptionBudget": "policy/v1",
    "CustomResourceDefinition": "apiextensions.k8s.io/v1",
    "MutatingWebhookConfiguration": "admissionregistration.k8s.io/v1",
    "ValidatingWebhookConfiguration": "admissionregistration.k8s.io/v1",
}
NETWORK_ERRORS = (OSError, http.client.HTTPException)


class ApiError(Exception):
    def __init__(self, code, message):
        super().__init__(f"{code}: {message}")
        self.code = code


def dig(obj, path, default=None):
    """dig(machine, "status.nodeRef.name"), with a default where a step is missing."""
    for key in path.split("."):
        if not isinstance(obj, dict) or key not in obj:
            return default
        obj = obj[key]
    return obj


def nest(path, value):
    """nest("spec.replicas", 3) is {"spec": {"replicas": 3}}."""
    for key in reversed(path.split(".")):
        value = {key: value}
    return value


def version_of(obj):
    return int(obj["metadata"]["resourceVersion"])


def wait(check, what, timeout=90, period=0.02):
    """Returns the first true result of check()."""
    deadline = time.monotonic() + timeout
    while not (result := check()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up after {timeout} s waiting for {what}")
        time.sleep(period)
    return result


def succeeds(call):
    """Wraps a call for wait(): an error from the server or the network means "not yet"."""
    def check():
        try:
            return call()
        except (ApiError, *NETWORK_ERRORS):
            time.sleep(0.02)
            return None
    return check


def api_version(kind, version=None):
    return f"{CORE}/{version}" if version else API_VERSIONS[kind]


def path_of(kind, ns=None, name=None, sub=None, version=None):
    group_version = api_version(kind, version)
    parts = ["apis" if "/" in group_version else "api", group_version,
             ns and f"namespaces/{ns}", kind.lower() + "s", name, sub]
    return "/" + "/".join(filter(None, parts))


class Api:
    def __init__(self, port, ca_file, token):
        self.port, self.token = port, token
        self.tls = ssl.create_default_context(cafile=ca_file)
        self.local = threading.local()

    def connect(self):
        return http.client.HTTPSConnection("127.0.0.1", self.port, context=self.tls, timeout=120)

    def send(self, connection, method, path, body=None):
        media = "application/merge-patch+json" if method == "PATCH" else "application/json"
        connection.request(method, path, None if body is None else json.dumps(body).encode(),
                           {"Authorization": "Bearer " + self.token, "Content-Type": media})
        response = connection.getresponse()
        if response.status >= 300:
            raise ApiError(response.status, response.read().decode())
        return response

    def raw(self, method, path, body=None):
        """One request on this thread's connection, which is reopened after a long rest."""
        local = self.local
        if time.monotonic() > getattr(local, "fresh_until", 0):
            local.connection = self.connect()
        local.fresh_until = time.monotonic() + 30
        try:
            return self.send(local.connection, method, path, body).read()
        except NETWORK_ERRORS:
            local.fresh_until = 0
            raise

    def call(self, method, path, body=None):
        return json.loads(self.raw(method, path, body))

    def get(self, kind, ns=None, name=None, sub=None, version=None):
        return self.call("GET", path_of(kind, ns, name, sub, version))

    def create(self, kind, ns, body, version=None, dry_run=False):
        body = {"apiVersion": api_version(kind, version), "kind": kind, **body}
        query = "?dryRun=All" if dry_run else ""
        return self.call("POST", path_of(kind, ns, version=version) + query, body)

    def patch(self, kind, ns, name, body, sub=None, version=None):
        return self.call("PATCH", path_of(kind, ns, name, sub, version), body)

    def delete(self, kind, ns, name, **options):
        return self.call("DELETE", path_of(kind, ns, name), options)


class Mirror:
    """Every object of one kind, by (namespace, name); calls on_change(kind, obj, gone)."""

    def __init__(self, api, kind, on_change):
        self.api, self.kind, self.on_change = api, kind, on_change
        self.objects = {}
        self.stopped = False
        self.taking = threading.Lock()
        self.version = self.relist()
        threading.Thread(target=self.follow, daemon=True).start()

    def take(self, obj, gone):
        obj["metadata"].pop("managedFields", None)
        key = (obj["metadata"].get("namespace"), obj["metadata"]["name"])
        with self.taking:
            if gone:
                self.objects.pop(key, None)
            else:
                self.objects[key] = obj
            self.on_change(self.kind, obj, gone)

    def relist(self):
        listing = self.api.get(self.kind)
        version = listing["metadata"]["resourceVersion"]
        present = {obj["metadata"]["uid"] for obj in listing["items"]}
        for obj in list(self.objects.values()):
            if obj["metadata"]["uid"] not in present:
                self.take({**obj, "metadata": {**obj["metadata"], "resourceVersion": version}}, True)
        for obj in listing["items"]:
            self.take(obj, False)
        return version

    def catch_up(self, ns):
        """Returns once this copy of the namespace is no older than the server's was at the call."""
        listing = self.api.get(self.kind, ns)
        listed = {(obj["metadata"].get("namespace"), obj["metadata"]["name"]): version_of(obj)
                  for obj in listing["items"]}

        def is_fresh():
            with self.taking:
                reached = int(self.version or 0)
                held = {key: version_of(obj) for key, obj in self.objects.items() if ns in (None, key[0])}
            return (all(max(held.get(key, 0), reached) >= version for key, version in listed.items())
                    and all(key in listed or version > version_of(listing) for key, version in held.items()))

        wait(is_fresh, f"the {self.kind} watch")

    def stream(self):
        query = f"?watch=1&allowWatchBookmarks=1&timeoutSeconds=100&resourceVersion={self.version}"
        for line in self.api.send(self.api.connect(), "GET", path_of(self.kind) + query):
            event = json.loads(line)
            if event["type"] == "ERROR":
                raise ApiError(event["object"].get("code"), event["object"].get("message"))
            if event["type"] != "BOOKMARK":
                self.take(event["object"], event["type"] == "DELETED")
            self.version = event["object"]["metadata"]["resourceVersion"]

    def follow(self):
        while not self.stopped:
            try:
                self.version = self.version or self.relist()
                self.stream()
            except (ApiError, ValueError, *NETWORK_ERRORS) as error:
                if getattr(error, "code", None) == 410:
                    self.version = None
                time.sleep(0.1)
