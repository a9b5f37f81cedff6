"""The data that the manager makes of KubeadmConfigs, as cloud-init and kubeadm read it."""
import base64
import gzip
import hashlib
import itertools
import json
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from lab.api import BOOTSTRAP, INFRA, ApiError, dig, nest, succeeds, wait
from lab.fleet import CLUSTER, condition, rolling
from lab.user_data import HOST, JOIN_FILE, checked, files_of, groups_of, join_of, tokens_in

sys.path.append(str(Path(__file__).parents[1] / "cli"))
from samples import objects_in, rendered, sample_files  # noqa: E402

UNINITIALIZED = {"key": "node.cluster.x-k8s.io/uninitialized", "effect": "NoSchedule"}
SECRET_TEXT = "$6$salt$hash"
EVERY_FIELD = yaml.safe_load("""
bootCommands: [echo boot]
preKubeadmCommands: [echo before]
postKubeadmCommands: [echo after]
verbosity: 4
files:
  - {path: /etc/plain, owner: "root:adm", permissions: "0644", append: true, content: text}
  - {path: /etc/encoded, encoding: base64, content: dGV4dA==}
  - {path: /etc/secret, contentFrom: {secret: {name: values, key: text}}}
users:
  - {name: ops, gecos: Ops, groups: "adm, docker", homeDir: /srv/ops, shell: /bin/sh, primaryGroup: staff,
     lockPassword: false, sudo: "ALL=(ALL) NOPASSWD:ALL", sshAuthorizedKeys: [ssh-ed25519 AAAA ops],
     passwdFrom: {secret: {name: values, key: text}}}
ntp: {enabled: true, servers: [time.example.com]}
diskSetup:
  partitions:
    - {device: /dev/sdb, layout: true, tableType: gpt, overwrite: false}
    - {device: /dev/sdc, diskLayout: [{percentage: 25, partitionType: LinuxSwap}, {percentage: 75}]}
  filesystems:
    - {device: /dev/sdb, filesystem: ext4, label: data, partition: auto, replaceFS: ntfs, extraOpts: [-E, discard]}
mounts: [[LABEL=data, /data, ext4, defaults, "0", "2"]]
joinConfiguration:
  caCertPath: /etc/kubernetes/pki/ca.crt
  skipPhases: [preflight]
  patches: {directory: /etc/patches}
  timeouts: {tlsBootstrapSeconds: 90, discoverySeconds: 600, kubeletHealthCheckSeconds: 30, etcdAPICallSeconds: 30,
             kubernetesAPICallSeconds: 30, controlPlaneComponentHealthCheckSeconds: 30}
  nodeRegistration:
    name: '{{ ds.meta_data["local_hostname"] }}'
    criSocket: unix:///run/containerd/containerd.sock
    ignorePreflightErrors: [Swap]
    imagePullPolicy: Never
    imagePullSerial: false
    kubeletExtraArgs: [{name: max-pods, value: "30"}, {name: v, value: ""}]
    taints: [{key: gpu, value: "true", effect: NoExecute}]
""")
_serial = itertools.count()


def add_machine(fleet, spec, api="v1beta2", version="v1.34.3"):
    """One that never gets an instance. Returns the name that it shares with its config."""
    name = f"m{next(_serial)}"
    fleet.api.call("POST", f"/apis/{BOOTSTRAP}/{api}/namespaces/{fleet.ns}/kubeadmconfigs", {
        "apiVersion": f"{BOOTSTRAP}/{api}", "kind": "KubeadmConfig", "metadata": {"name": name}, "spec": spec})
    fleet.create("Machine", name, {
        "clusterName": CLUSTER, "version": version,
        "infrastructureRef": {"apiGroup": INFRA, "kind": "LabMachine", "name": "absent"},
        "bootstrap": {"configRef": {"apiGroup": BOOTSTRAP, "kind": "KubeadmConfig", "name": name}}})
    return name


def data_of(fleet, spec, **versions):
    name = add_machine(fleet, spec, **versions)
    secret = wait(succeeds(lambda: fleet.api.get("Secret", fleet.ns, name)), "the data")
    assert base64.b64decode(secret["data"]["format"]) == b"cloud-config"
    return base64.b64decode(secret["data"]["value"]).decode()


def add_values(fleet, name="values", **values):
    fleet.api.create("Secret", fleet.ns, {"metadata": {"name": name}, "data": {
        key: base64.b64encode(value).decode() for key, value in values.items()}})


def hash_of(certificate):
    def openssl(*arguments, stdin=None):
        return subprocess.run(["openssl", *arguments], input=stdin, check=True, capture_output=True).stdout

    key = openssl("x509", "-pubkey", "-noout", stdin=certificate)
    return "sha256:" + hashlib.sha256(openssl("pkey", "-pubin", "-outform", "DER", stdin=key)).hexdigest()


def test_an_empty_spec_joins_with_a_token_that_the_server_takes(fleet, tmp_path):
    config = checked(data_of(fleet, {}), tmp_path)
    join, plane = join_of(config), fleet.lab.plane
    token = join["discovery"]["bootstrapToken"].pop("token")
    assert join == {"apiVersion": "kubeadm.k8s.io/v1beta4", "kind": "JoinConfiguration",
                    "nodeRegistration": {"taints": [UNINITIALIZED]},
                    "discovery": {"bootstrapToken": {"apiServerEndpoint": f"127.0.0.1:{plane.port}",
                                                     "caCertHashes": [hash_of(plane.cert.read_bytes())]}}}
    assert config["runcmd"] == [
        f"kubeadm join --config {JOIN_FILE} && echo success > /run/cluster-api/bootstrap-success.complete"]
    assert "system:bootstrappers:kubeadm:default-node-token" in wait(lambda: groups_of(fleet.lab, token), "the token")
    shown = plane.kubectl("get", "kubeadmconfigs,machines,events", "-n", fleet.ns, "-o", "json").stdout
    assert token.split(".")[1] not in shown + fleet.lab.manager.log()


def test_every_field(fleet, tmp_path):
    add_values(fleet, text=SECRET_TEXT.encode())
    config = checked(data_of(fleet, EVERY_FIELD), tmp_path)
    join = join_of(config)
    assert config.pop("write_files")[:3] == [
        {"path": "/etc/plain", "owner": "root:adm", "permissions": "0644", "append": True, "content": "text\n"},
        {"path": "/etc/encoded", "encoding": "base64", "content": "dGV4dA==\n"},
        {"path": "/etc/secret", "content": SECRET_TEXT + "\n"}]
    before, command, after = config.pop("runcmd")
    assert (before, after) == ("echo before", "echo after") and f"{JOIN_FILE} --v 4 && " in command
    assert config == yaml.safe_load(f"""
        bootcmd: [echo boot]
        ntp: {{enabled: true, servers: [time.example.com]}}
        users: [{{name: ops, gecos: Ops, groups: "adm, docker", homedir: /srv/ops, shell: /bin/sh, primary_group: staff,
                  lock_passwd: false, sudo: "ALL=(ALL) NOPASSWD:ALL", ssh_authorized_keys: [ssh-ed25519 AAAA ops],
                  passwd: "{SECRET_TEXT}"}}]
        disk_setup: {{/dev/sdb: {{table_type: gpt, layout: true, overwrite: false}},
                     /dev/sdc: {{layout: [[25, 82], 75]}}}}
        fs_setup: [{{label: data, filesystem: ext4, device: /dev/sdb, partition: auto, replace_fs: ntfs,
                    extra_opts: [-E, discard]}}]
        mounts: [[LABEL=data, /data, ext4, defaults, "0", "2"]]""")
    written = EVERY_FIELD["joinConfiguration"]
    assert join["nodeRegistration"] == {**written["nodeRegistration"], "name": HOST,
                                        "taints": [*written["nodeRegistration"]["taints"], UNINITIALIZED]}
    assert all(join[field] == written[field] for field in ("caCertPath", "skipPhases", "patches"))
    assert len(join["timeouts"]) == 6 and join["timeouts"]["tlsBootstrap"] == "1m30s"


def test_kubernetes_before_1_31_gets_the_older_form(fleet, tmp_path):
    add_values(fleet, text=SECRET_TEXT.encode())
    join = join_of(checked(data_of(fleet, EVERY_FIELD, version="v1.30.9"), tmp_path))
    assert join["apiVersion"] == "kubeadm.k8s.io/v1beta3" and join["discovery"]["timeout"] == "1m30s"
    assert join["nodeRegistration"]["kubeletExtraArgs"] == {"max-pods": "30", "v": ""}


@pytest.mark.parametrize("api", ["v1alpha4", "v1beta1"])
def test_older_api_versions(fleet, tmp_path, api):
    spec = {"useExperimentalRetryJoin": True, "joinConfiguration": {
        "discovery": {"timeout": "2m"}, "nodeRegistration": {"kubeletExtraArgs": {"v": "2", "max-pods": "30"}}}}
    join = join_of(checked(data_of(fleet, spec, api=api), tmp_path))
    assert join["timeouts"] == {"tlsBootstrap": "2m0s"}
    assert join["nodeRegistration"]["kubeletExtraArgs"] == [{"name": "max-pods", "value": "30"},
                                                            {"name": "v", "value": "2"}]
    path = f"/apis/{BOOTSTRAP}/{api}/namespaces/{fleet.ns}/kubeadmconfigs"
    wait(lambda: dig(fleet.api.call("GET", path)["items"][0], "status.ready"), "status.ready")


def test_text_stays_text(fleet, tmp_path):
    texts = ["a: b # c", "- 'one' \"two\" \\n", "yes", "0o17", "1_000", "2027-01-02", "  indented\n\ttab  \nend", "é 🙂",
             "x\nruncmd: [reboot]", "---\n...", "echo ${#list[@]} {{ 100%", "*alias &anchor !tag", "\x1b[1m\r\n"]
    jinja = {"""\t"{{ ds.meta_data["local_hostname"] }}" '{{ ds['id'] }}' \n""": f"""\t"{HOST}" '7' \n""",
             """{% raw %}{{ .Name | "x" }} 'y'{% endraw %} \t""": """{{ .Name | "x" }} 'y' \t""",
             "{{ ds.id }}": "7", "{% if ds.id == '7' %}a: b{% endif %}": "a: b",
             "one\n{% if ds.id %}\ntwo\n{% endif %}\nthree": "one\ntwo\nthree"}
    given, wanted = [*texts, *jinja], [*texts, *jinja.values()]
    config = checked(data_of(fleet, {
        "preKubeadmCommands": given, "users": [{"name": f"u{i}", "gecos": text} for i, text in enumerate(given)],
        "files": [{"path": f"/etc/{i}: x", "content": text} for i, text in enumerate(given)],
        **nest("joinConfiguration.nodeRegistration.kubeletExtraArgs",
               [{"name": f"a{i}", "value": text} for i, text in enumerate(given)])}), tmp_path)
    assert config["runcmd"][:-1] == [user["gecos"] for user in config["users"]] == wanted
    assert [file["content"].removesuffix("\n") for file in config["write_files"][:-2]] == [
        text.removesuffix("\n") for text in wanted]
    assert [flag["value"] for flag in join_of(config)["nodeRegistration"]["kubeletExtraArgs"]] == wanted


def test_secrets_that_are_not_text(fleet, tmp_path):
    add_values(fleet, raw=b"\x00\xff", packed=gzip.compress(b"text"))
    files = files_of(checked(data_of(fleet, {"files": [
        {"path": "/raw", **nest("contentFrom.secret", {"name": "values", "key": "raw"})},
        {"path": "/packed", "encoding": "gzip", **nest("contentFrom.secret", {"name": "values", "key": "packed"})}]}),
        tmp_path))
    assert (files["/raw"]["encoding"], base64.b64decode(files["/raw"]["content"])) == ("base64", b"\x00\xff")
    assert files["/packed"]["encoding"] == "gzip+base64"
    assert gzip.decompress(base64.b64decode(files["/packed"]["content"])) == b"text"


def test_each_certificate_of_the_ca_secret_is_pinned_without_its_key(fleet, tmp_path):
    subprocess.run(["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=next", "-keyout", "key",
                    "-out", "next"], cwd=tmp_path, check=True, capture_output=True)
    bundle = [(tmp_path / "next").read_bytes(), fleet.lab.plane.cert.read_bytes()]
    add_values(fleet, f"{CLUSTER}-ca", **{"tls.crt": b"".join(bundle)})
    spec = nest("joinConfiguration.discovery.bootstrapToken",
                {"apiServerEndpoint": "[fd00::1]:6443", "unsafeSkipCAVerification": True})
    discovery = join_of(checked(data_of(fleet, spec), tmp_path))["discovery"]["bootstrapToken"]
    del discovery["token"]
    assert discovery == {"apiServerEndpoint": "[fd00::1]:6443", "caCertHashes": list(map(hash_of, bundle))}


def test_discovery_by_file_makes_no_token(fleet, tmp_path):
    user = {"exec": {"command": "sign-in", "env": [{"name": "A", "value": "b"}]}}
    path = tmp_path / "config"
    path.touch()  # kubeadm looks for it.
    config = checked(data_of(fleet, nest("joinConfiguration.discovery.file", {
        "kubeConfigPath": str(path), "kubeConfig": {"user": user}})), tmp_path)
    assert join_of(config)["discovery"] == {"file": {"kubeConfigPath": str(path)}}
    path.write_text(files_of(config)[str(path)]["content"])
    plane = fleet.lab.plane
    read = json.loads(plane.kubectl("config", "view", "--minify", "--raw", "-o", "json",
                                    f"--kubeconfig={path}").stdout)
    assert read["clusters"][0]["cluster"] == {"server": f"https://127.0.0.1:{plane.port}",
                                              "certificate-authority-data": plane.ca_bundle}
    assert read["users"][0]["user"]["exec"]["env"] == user["exec"]["env"]
    assert not [values for values in tokens_in(fleet.lab).values() if f" {fleet.ns}/" in values["description"]]


@pytest.mark.parametrize("path, value", [
    ("format", "ignition"), ("joinConfiguration.controlPlane", {}),
    ("joinConfiguration.discovery.bootstrapToken.token", "abcdef.0123456789abcdef")])
def test_what_drover_does_not_make_is_refused_by_name(fleet, path, value):
    with pytest.raises(ApiError, match=f"spec.{path}: "):
        add_machine(fleet, nest(path, value))


@pytest.mark.parametrize("spec, version, words", [
    ({}, "v1.21.2", "spec.version must be v1.22 or later"),
    ({"files": [{"path": "/a", **nest("contentFrom.secret", {"name": "absent", "key": "k"})}]}, "v1.34.3",
     "Secret absent is missing")])
def test_a_machine_says_why_it_has_no_data(fleet, spec, version, words):
    name = add_machine(fleet, spec, version=version)
    wait(lambda: words in (condition(fleet.get("Machine", name), "BootstrapConfigReady", "message") or ""),
         "the reason")
    assert not dig(fleet.get("Machine", name), "spec.bootstrap.dataSecretName")


def test_a_deployment_rolls_and_leaves_no_token(fleet):
    def own_tokens():
        return [values for values in tokens_in(fleet.lab).values() if f" {fleet.ns}/" in values["description"]]

    fleet.create("KubeadmConfigTemplate", "join", {"template": {}})
    fleet.deploy(2, rolling(1, 0), nest("template.spec.version", "v1.34.3"),
                 nest("template.spec.bootstrap.configRef.kind", "KubeadmConfigTemplate"))
    fleet.roll("v2")
    fleet.settle(2, "v2")
    wait(lambda: not own_tokens(), "the tokens to go")
    fleet.delete("MachineDeployment", "web")
    wait(lambda: not fleet.api.get("KubeadmConfig", fleet.ns)["items"], "the configs to go")


def public_specs():
    """Each different spec of a worker in other people's manifests, but for Ignition."""
    found = {}
    for path in sample_files():
        for obj in objects_in(rendered(path)) if "KubeadmConfig" in path.read_text() else []:
            spec = dig(obj, "spec.template.spec" if obj["kind"].endswith("Template") else "spec") or {}
            if obj["kind"].startswith("KubeadmConfig") and spec.get("format") != "ignition":
                api = obj["apiVersion"].split("/")[1].replace("v1alpha3", "v1alpha4")
                found.setdefault(json.dumps(spec), pytest.param(api, spec, id=f"{path.stem}-{len(found)}"))
    return list(found.values())


def add_secrets_of(fleet, spec):
    references = [dig(file, "contentFrom.secret") for file in spec.get("files", []) if "contentFrom" in file]
    for reference in references:
        add_values(fleet, reference["name"], **{reference["key"]: SECRET_TEXT.encode()})


@pytest.mark.parametrize("api, spec", public_specs())
def test_public_configs(fleet, tmp_path, api, spec):
    add_secrets_of(fleet, spec)
    assert "{{" not in yaml.safe_dump(checked(data_of(fleet, spec, api=api), tmp_path))
