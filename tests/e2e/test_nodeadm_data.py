"""The data that the manager makes of a NodeadmConfig, for an EKS cluster of `drover simulator`."""
import base64
import email

import yaml

from lab import Lab
from lab.api import BOOTSTRAP, succeeds, wait
from lab.simulator import EXAMPLES, let_cloud_identities_in, simulator
from lab.user_data import cloud_config_of

SPEC = yaml.safe_load("""
kubelet: {config: {maxPods: 30}, flags: [--node-labels=team=a]}
containerd: {config: "version = 2\\n"}
featureGates: {FastImagePull: true}
preNodeadmCommands: ['echo "é: #1"']
files: [{path: /etc/motd, owner: "root:adm", permissions: "0644", content: "é: {{ text }}\\n"}]
users: [{name: ops, lockPassword: true, sshAuthorizedKeys: [ssh-ed25519 AAAA ops]}]
ntp: {enabled: true, servers: [time.example.com]}
diskSetup:
  partitions: [{device: /dev/sdb, layout: true, tableType: gpt}]
  filesystems: [{device: /dev/sdb, filesystem: ext4, label: data, partition: auto}]
mounts: [[LABEL=data, /data]]
""")


def data_of(lab, spec):
    objects = list(yaml.safe_load_all((EXAMPLES / "aws-pool.yaml").read_text()))
    pool, = (obj for obj in objects if obj["kind"] == "MachinePool")
    pool["spec"]["template"]["spec"]["bootstrap"] = {
        "configRef": {"apiGroup": BOOTSTRAP, "kind": "NodeadmConfig", "name": "nodes"}}
    objects.append({"apiVersion": f"{BOOTSTRAP}/v1beta2", "kind": "NodeadmConfig", "metadata": {"name": "nodes"},
                    "spec": spec})
    applied = lab.plane.kubectl("apply", "-f", "-", stdin=yaml.safe_dump_all(objects))
    assert applied.returncode == 0, applied.stderr

    def secret():
        config = lab.api.call("GET", f"/apis/{BOOTSTRAP}/v1beta2/namespaces/default/nodeadmconfigs/nodes")
        name = config.get("status", {}).get("dataSecretName")
        return name and lab.api.get("Secret", "default", name)

    return base64.b64decode(wait(succeeds(secret), "the data")["data"]["value"])


def test_every_field(tmp_path):
    with Lab(cloud_tokens=True) as lab, simulator(lab) as cloud:
        let_cloud_identities_in(lab)
        lab.run(env=cloud)
        parts = {part.get_content_type(): part.get_payload(decode=True).decode()
                 for part in email.message_from_bytes(data_of(lab, SPEC)).get_payload()}
        lab.manager.stop_cleanly()

    assert parts["text/x-shellscript"].endswith('\necho "é: #1"\n')
    node = yaml.safe_load(parts["application/node.eks.aws"])["spec"]
    cluster = node.pop("cluster")
    assert (cluster["name"], cluster["certificateAuthority"]) == ("market", lab.plane.ca_bundle)
    assert node == {field: SPEC[field] for field in ("kubelet", "containerd", "featureGates")}
    config = cloud_config_of(parts["text/cloud-config"], tmp_path)
    assert config["write_files"] == SPEC["files"]
    assert set(config) == {"write_files", "users", "ntp", "disk_setup", "fs_setup", "mounts"}
