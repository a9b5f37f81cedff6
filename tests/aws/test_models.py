"""Every request that drover sends in the unit tests is one that botocore would send too."""
import base64
import json
import os
import re
import subprocess
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

import botocore.serialize
import botocore.session
from workspace import DROVER, ROOT

SERVICES = {"2016-11-15": "ec2", "2011-01-01": "autoscaling", "2011-06-15": "sts", "AmazonSSM": "ssm",
            "secretsmanager": "secretsmanager", "eks": "eks", "2010-05-08": "iam",
            "ServiceQuotasV20190624": "service-quotas"}
PROGRAMS = {"eks_nodegroup": [], "aws_fields": [], "aws_machine": [], "aws_pool": ["-s", "/idle"],
            "aws_rollout": ["-s", "/faults"], "aws_bootstrap": ["-p", "/node-config", "-p", "/rotation"],
            "preflight": [], "aws_import": [], "eks_import": []}

# The values of these are the user's, and the tests make some up.
OPEN_ENUMS = {"InstanceType"}


def wire_name(name, shape, is_ec2):
    spelt = shape.serialization.get("name", name)
    return shape.serialization.get("queryName", spelt[0].upper() + spelt[1:]) if is_ec2 else spelt


def scalar(text, shape):
    if shape.type_name == "boolean":
        return {"true": True, "false": False}[text]
    if shape.type_name in ("integer", "long"):
        return int(text)
    assert not shape.enum or shape.name in OPEN_ENUMS or text in shape.enum, f"{shape.name} cannot be {text}"
    assert len(text) <= shape.metadata.get("max", len(text)), f"{shape.name} is too long"
    return text


def read(form, prefix, shape, is_ec2):
    """What `form` holds at `prefix`, or None."""
    if prefix and not any(key == prefix or key.startswith(prefix + ".") for key in form):
        return None
    if shape.type_name == "structure":
        values = {name: read(form, (prefix + "." if prefix else "") + wire_name(name, member, is_ec2), member, is_ec2)
                  for name, member in shape.members.items()}
        return {name: value for name, value in values.items() if value is not None}
    if shape.type_name != "list":
        return scalar(form[prefix], shape)
    items = []
    stem = prefix if is_ec2 else prefix + ".member"
    while (item := read(form, f"{stem}.{len(items) + 1}", shape.member, is_ec2)) is not None:
        items.append(item)
    return items


def check_rest(request, model):
    url = urlsplit(request["url"])
    (operation, found), = [
        (each, found) for each in map(model.operation_model, model.operation_names)
        if each.http["method"] == request["method"]
        and (found := re.fullmatch(re.sub(r"{(\w+)}", r"(?P<\1>[^/]+)", each.http["requestUri"]), url.path))]
    body, query = json.loads(request["body"] or "{}"), parse_qsl(url.query)
    params = dict(body)
    for name, member in operation.input_shape.members.items():
        spelt, place = member.serialization.get("name"), member.serialization.get("location")
        values = [value for key, value in query if key == spelt and place == "querystring"]
        if place == "uri":
            params[name] = unquote(found[spelt])
        elif values:
            params[name] = values if member.type_name == "list" else scalar(values[0], member)
    again = botocore.serialize.create_serializer(model.protocol).serialize_to_request(params, operation)
    assert again["url_path"] == url.path and json.loads(again["body"] or "{}") == body
    assert set(again["query_string"]) == {key for key, _ in query}
    return operation.name


def check(request, models):
    """Reads a request by the model, has botocore validate it and write it again, and returns its action."""
    if request["url"] != "/":
        return check_rest(request, models["eks"])
    if "target" in request:
        api, action = request["target"].split(".")
        sent = json.loads(request["body"])
        params = {name: base64.b64decode(value) if name == "SecretBinary" else value for name, value in sent.items()}
    else:
        sent = dict(parse_qsl(request["body"], keep_blank_values=True, strict_parsing=True))
        api, action = sent["Version"], sent["Action"]
    model = models[api]
    operation = model.operation_model(action)
    if "target" not in request:
        params = read(sent, "", operation.input_shape, model.protocol == "ec2")
    body = botocore.serialize.create_serializer(model.protocol).serialize_to_request(params, operation)["body"]
    assert sent == (json.loads(body) if "target" in request else {key: str(value) for key, value in body.items()})
    return action


def actions_in_the_source(models):
    known = {name for model in models.values() for name in model.operation_names}
    text = "".join(path.read_text() for path in (ROOT / "src" / "providers" / "aws" / "client").glob("*.c"))
    return known & set(re.findall(r'"([A-Z]\w+)"', text))


def test_requests_fit_the_service_models(tmp_path):
    log = tmp_path / "requests"
    for name, options in PROGRAMS.items():
        subprocess.run([Path(DROVER).parent / "tests" / f"{name}_test", *options], check=True, capture_output=True,
                       env={**os.environ, "DROVER_AWS_REQUESTS": str(log), "G_TEST_SRCDIR": str(ROOT)})
    session = botocore.session.Session()
    models = {api: session.get_service_model(name) for api, name in SERVICES.items()}
    requests = set(log.read_text().splitlines())
    seen = {check(json.loads(line), models) for line in requests}
    print(f"{len(requests)} distinct requests of {len(seen)} actions")

    # That one comes from the environment, not from a reconciler; moto checks it.
    assert actions_in_the_source(models) - seen == {"AssumeRoleWithWebIdentity"}
