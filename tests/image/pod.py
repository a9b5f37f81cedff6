"""Does for one Pod what a kubelet would, with a containerd of its own. It needs root, and a network and mount
namespace that nothing else uses."""
import base64
import http.client
import os
import subprocess
from pathlib import Path

from lab.api import dig, wait

POD_IP, DNS_IP = "10.244.0.2", "127.0.0.1"
ACCOUNT_FOLDER = "/var/run/secrets/kubernetes.io/serviceaccount"
DEFAULT_CAPABILITIES = ("AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE NET_RAW SETFCAP "
                        "SETGID SETPCAP SETUID SYS_CHROOT").split()


def run(*argv):
    done = subprocess.run(list(map(str, argv)), stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout


def mount(source, path):
    """ctr's option that shows a file to the container."""
    source.chmod(0o644)
    return f"--mount=type=bind,src={source},dst={path},options=rbind:ro"


def prepare_namespaces():
    assert len(run("ip", "-oneline", "link", "show", "up").splitlines()) == 0, "run this with `make image-test`"
    run("ip", "link", "set", "lo", "up")
    run("ip", "address", "add", POD_IP, "dev", "lo")
    Path("/run/containerd").mkdir(exist_ok=True)  # The shims' sockets go there, whatever the configuration says.
    run("mount", "-t", "tmpfs", "tmpfs", "/run/containerd")


class Containerd:
    def __init__(self, plane, image):
        self.plane, self.image = plane, image
        self.ctr = ["ctr", "--address", plane.folder / "containerd.sock", "--namespace", "drover-test"]
        config = plane.write("containerd.toml", 'version = 2\ndisabled_plugins = ["io.containerd.grpc.v1.cri", '
                                                '"io.containerd.internal.v1.opt"]\n')
        plane.spawn("containerd", ["containerd", "--config", config, "--address", self.ctr[2],
                                   "--root", plane.folder / "containerd", "--state", "/run/containerd/state"])
        wait(lambda: subprocess.run([*self.ctr, "version"], capture_output=True).returncode == 0, "containerd")
        archive = plane.folder / "image.tar"
        run("buildah", "push", "--quiet", image, f"docker-archive:{archive}:{image}")
        run(*self.ctr, "images", "import", "--snapshotter=native", archive)

    def argv(self, name, command, *options):
        """The image's user applies, as ctr can set no other."""
        network = f"--with-ns=network:/proc/{os.getpid()}/ns/net"
        return [*self.ctr, "run", "--rm", "--snapshotter=native", network, *options, self.image, name, *command]

    def pid(self, name):
        return next(row.split()[1] for row in run(*self.ctr, "tasks", "list").splitlines() if row.startswith(name))

    def remove_all(self):
        for name in run(*self.ctr, "tasks", "list", "--quiet").split():
            subprocess.run([*self.ctr, "tasks", "delete", "--force", name], capture_output=True)


class RunningPod:
    def __init__(self, containerd, pod, variables):
        self.containerd, self.plane, self.pod = containerd, containerd.plane, pod
        self.name, self.namespace = dig(pod, "metadata.name"), dig(pod, "metadata.namespace")
        [self.container] = dig(pod, "spec.containers")
        variables = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": self.plane.port, **variables}
        options = [*self.security_options(), *self.mount_options(),
                   *(f"--env={name}={value}" for name, value in variables.items())]
        self.process = self.plane.spawn(self.name, containerd.argv(
            self.name, self.container["command"] + self.container["args"], *options))

    def security_options(self):
        security = {**dig(self.pod, "spec.securityContext"), **self.container["securityContext"]}
        wanted = {"--read-only": security.get("readOnlyRootFilesystem"),
                  "--allow-new-privs": security.get("allowPrivilegeEscalation", True),
                  "--seccomp": dig(security, "seccompProfile.type") == "RuntimeDefault",
                  **{f"--cap-drop=CAP_{name}": "ALL" in dig(security, "capabilities.drop")
                     for name in DEFAULT_CAPABILITIES}}
        return [option for option, is_wanted in wanted.items() if is_wanted]

    def token(self, audience=None):
        path = f"/api/v1/namespaces/{self.namespace}/serviceaccounts/{dig(self.pod, 'spec.serviceAccountName')}/token"
        bound = {"apiVersion": "v1", "kind": "Pod", "name": self.name}
        request = {"spec": {"audiences": audience and [audience], "boundObjectRef": bound}}
        return self.plane.api.call("POST", path, request)["status"]["token"]

    def mount_options(self):
        files = {f"{ACCOUNT_FOLDER}/token": self.token(), f"{ACCOUNT_FOLDER}/namespace": self.namespace,
                 f"{ACCOUNT_FOLDER}/ca.crt": base64.b64decode(self.plane.ca_bundle).decode(),
                 "/etc/resolv.conf": f"nameserver {DNS_IP}\n", "/etc/hosts": f"{POD_IP} {self.name}\n"}
        volumes = {volume["name"]: volume for volume in dig(self.pod, "spec.volumes")}
        for mounted in self.container["volumeMounts"]:
            for source in dig(volumes[mounted["name"]], "projected.sources"):
                wanted = source["serviceAccountToken"]
                files[f"{mounted['mountPath']}/{wanted['path']}"] = self.token(wanted["audience"])
        for number, (path, text) in enumerate(files.items()):
            source = self.plane.write(f"{self.name}-{number}", text)
            yield mount(source, path)

    def passes(self, probe):
        request = self.container[probe]["httpGet"]
        [port] = [each["containerPort"] for each in self.container["ports"] if each["name"] == request["port"]]
        connection = http.client.HTTPConnection(POD_IP, port, timeout=self.container[probe]["timeoutSeconds"])
        connection.request("GET", request["path"])
        return connection.getresponse().status == 200

    def await_readiness(self):
        """Then it reports the Pod as ready, which puts it behind its Service."""
        self.process.wait_until(lambda: self.passes("readinessProbe"), "the readiness probe")
        self.plane.api.patch("Pod", self.namespace, self.name, {"status": {
            "phase": "Running", "podIP": POD_IP, "podIPs": [{"ip": POD_IP}],
            "conditions": [{"type": "Ready", "status": "True"}]}}, "status")

    def read_proc(self, name):
        return Path("/proc", self.containerd.pid(self.name), name).read_text()

    def stop(self):
        """Returns the container's exit status."""
        run(*self.containerd.ctr, "tasks", "kill", "--signal=SIGTERM", self.name)
        return self.process.child.wait(dig(self.pod, "spec.terminationGracePeriodSeconds"))
