#!/usr/bin/env python3
"""A cloud-init boot hook: fetches this machine's bootstrap data and hands it to cloud-init.

drover appends the call of main(). Only the standard library is used, as stock images have no AWS CLI.
"""
import base64
import gzip
import hashlib
import hmac
import json
import os
import time
import urllib.parse
import urllib.request
from typing import Any, Dict, List

METADATA = os.environ.get("AWS_EC2_METADATA_SERVICE_ENDPOINT", "http://169.254.169.254")
CONFIG = "etc/cloud/cloud.cfg.d/99-drover.cfg"
SCRIPT = "var/lib/cloud/instances/{}/scripts/drover"  # The link "instance" may not exist yet.

# The datasource of image-builder's images runs boot hooks itself, and then reads this file.
EXPECTED, INERT = "etc/secret-userdata.txt", b"## template: jinja\n#cloud-config\n{}\n"


def metadata(name: str) -> str:
    def ask(method: str, path: str, header: str, value: str) -> str:
        request = urllib.request.Request(METADATA + path, method=method, headers={header: value})
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        return str(direct.open(request, timeout=5).read().decode())

    token = ask("PUT", "/latest/api/token", "x-aws-ec2-metadata-token-ttl-seconds", "60")
    return ask("GET", "/latest/meta-data/" + name, "x-aws-ec2-metadata-token", token)


def role_keys() -> Any:
    path = "iam/security-credentials/"
    return json.loads(metadata(path + metadata(path).strip()))


def call(url: str, region: str, target: str, params: Dict[str, Any]) -> Any:
    keys, body = role_keys(), json.dumps(params).encode()
    now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    service = "ssm" if target.startswith("AmazonSSM") else "secretsmanager"
    scope = [now[:8], region, service, "aws4_request"]
    headers = {
        "content-type": "application/x-amz-json-1.1",
        "host": urllib.parse.urlsplit(url).netloc,
        "x-amz-date": now,
        "x-amz-security-token": keys["Token"],
        "x-amz-target": target,
    }
    names = ";".join(sorted(headers))
    lines = "".join(name + ":" + headers[name] + "\n" for name in sorted(headers))
    canonical = "\n".join(["POST", "/", "", lines, names, hashlib.sha256(body).hexdigest()])
    digest = hashlib.sha256(canonical.encode()).hexdigest()
    signature = ("AWS4" + keys["SecretAccessKey"]).encode()
    for part in scope + ["\n".join(["AWS4-HMAC-SHA256", now, "/".join(scope), digest])]:
        signature = hmac.new(signature, part.encode(), hashlib.sha256).digest()
    headers["authorization"] = "AWS4-HMAC-SHA256 Credential={}/{}, SignedHeaders={}, Signature={}".format(
        keys["AccessKeyId"], "/".join(scope), names, signature.hex())
    return json.load(urllib.request.urlopen(urllib.request.Request(url, body, headers), timeout=20))


def fetch(url: str, region: str, name: str) -> bytes:
    for attempt in range(60):
        try:
            if name.startswith("/"):
                params = {"Name": name, "WithDecryption": True}
                text = call(url, region, "AmazonSSM.GetParameter", params)["Parameter"]["Value"]
            else:
                reply = call(url, region, "secretsmanager.GetSecretValue", {"SecretId": name})
                text = reply["SecretBinary"]
            return base64.b64decode(text)
        except OSError as error:
            print("drover: cannot read", name, "yet:", error, flush=True)
            time.sleep(min(attempt + 1, 10))
    raise SystemExit("drover: the instance profile cannot read " + name)


def write(path: str, mode: int, data: bytes) -> None:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(os.open(path, os.O_WRONLY | os.O_CREAT, mode), "wb") as file:
        file.write(data)


def main(url: str, region: str, names: List[str]) -> None:
    root = os.environ.get("DROVER_ROOT", "/")
    instance = os.environ.get("INSTANCE_ID") or metadata("instance-id")
    config, script, expected = (os.path.join(root, path) for path in (CONFIG, SCRIPT.format(instance), EXPECTED))
    if not os.path.exists(expected):
        write(expected, 0o600, INERT)
    if os.path.exists(config) or os.path.exists(script):
        return  # Boot hooks run at every boot.
    url = os.environ.get("AWS_ENDPOINT_URL", url)
    data = gzip.decompress(b"".join(fetch(url, region, name) for name in names))

    # cloud-init reads its configuration again after the boot hooks, and runs the scripts last.
    if data.startswith(b"#!"):
        write(script, 0o700, data)
    else:
        write(config, 0o600, data)
