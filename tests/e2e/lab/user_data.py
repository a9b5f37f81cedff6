"""What a machine would make of bootstrap data, judged by cloud-init and kubeadm themselves. Nothing in it is run."""
import base64
import subprocess

import yaml

from .api import Api, ApiError
from .managers import ROOT
from .plane import find_binary

CLOUD_INIT = ROOT / ".tools" / "cloud-init"
JOIN_FILE = "/run/kubeadm/kubeadm-join-config.yaml"
HOST = "ip-10-0-0-7.internal"
EXPAND = f"""
import sys
from cloudinit.handlers.jinja_template import render_jinja_payload
facts = {{"ds": {{"id": "7", "meta_data": {{"local_hostname": "{HOST}"}}}},
         "v1": {{"availability_zone": "eu-west-1a", "instance_id": "i-07"}}}}
print(render_jinja_payload(sys.stdin.read(), "user-data", facts))
"""


def run(*argv, **options):
    done = subprocess.run(argv, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def expanded(data):
    """The text after cloud-init has run it through Jinja."""
    return run("/usr/bin/python3", "-B", "-c", EXPAND, input=data,
               env={"PYTHONPATH": str(CLOUD_INIT / "usr/lib/python3/dist-packages"), "LANG": "C.UTF-8"})


def files_of(config):
    return {file["path"]: file for file in config["write_files"]}


def join_of(config):
    return yaml.safe_load(files_of(config)[JOIN_FILE]["content"])


def cloud_config_of(text, folder):
    """The text as a tree, once `cloud-init schema` has passed it."""
    (folder / "user-data").write_text(text)
    run(CLOUD_INIT / "cloud-init-schema", "--config-file", folder / "user-data")
    return yaml.safe_load(text)


def checked(data, folder):
    """The cloud-config as a tree, once `cloud-init schema` and `kubeadm config validate` have passed it."""
    config = cloud_config_of(expanded(data), folder)
    (folder / "join.yaml").write_text(files_of(config)[JOIN_FILE]["content"])
    run(find_binary("kubeadm"), "config", "validate", "--config", folder / "join.yaml")
    return config


def tokens_in(lab):
    """Each bootstrap token of the lab, with the other values of its Secret."""
    secrets = [{key: base64.b64decode(value).decode() for key, value in secret["data"].items()}
               for secret in lab.api.get("Secret", "kube-system")["items"]
               if secret["type"] == "bootstrap.kubernetes.io/token"]
    return {f"{values['token-id']}.{values['token-secret']}": values for values in secrets}


def groups_of(lab, token):
    """Whom the API server takes the token's bearer for; None if it refuses the token."""
    try:
        review = Api(lab.plane.port, lab.plane.cert, token).call(
            "POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", {})
    except ApiError as error:
        assert error.code == 401, error
        return None
    return review["status"]["userInfo"]["groups"]
