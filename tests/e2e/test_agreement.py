"""`drover validate` against an API server that holds upstream's CRDs and no webhooks.

Whatever the server refuses, drover must refuse. Where only drover refuses, docs/reference/validate.md gives the reason.
"""
import collections
import json
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import yaml

from lab.api import ApiError, succeeds, wait
from lab.managers import drover_binary
from lab.plane import Plane

sys.path.append(str(Path(__file__).parents[1] / "cli"))
from samples import SHARED, Loader, objects_in, rendered, sample_files  # noqa: E402
from single_faults import mutations, valid_specs  # noqa: E402

pytestmark = pytest.mark.skipif(not sample_files(), reason="needs ../shared")

SPECIFIED = {("MachineDeployment", "v1alpha4"): "machinedeployment.json",
             ("AzureMachinePoolMachine", "v1alpha4"): "azuremachinepoolmachine.json"}

# The reasons of docs/reference/validate.md, as patterns for "age class path: message".
STRICTER = {
    "rules": r"^\w+ rule ",
    "older versions": r"^old (value|missing) ",
    "removed fields": r"^old unknown \S+\.(bootstrap\.data|arn|failureDomain): ",
    "status": r"^\w+ type status",
    "durations and quantities": r"must be a (duration|quantity)",
    "labels": r"([lL]abels|annotations)[.\[].*: (the key )?must be (an optional domain|at most 63)",
    "cloud limits": r"^current value \S+\.privateIPConfigs: ",
    "32 bits": r"must be 2147483647 or less",
}


def drover(*arguments, stdin=""):
    return subprocess.run([drover_binary(), *arguments], input=stdin, capture_output=True, text=True).stdout


def plural(kind):
    return kind.lower() + ("es" if kind.endswith("s") else "s")


def load(path):
    return next(filter(None, yaml.load_all(path.read_text(), Loader)))


def specified(file):
    """One of the JSON Schemas in spec/, less what a CRD says by leaving it out."""
    return json.loads((SHARED / "spec" / file).read_text(), object_hook=lambda schema: {
        key: value for key, value in schema.items() if (key, value) != ("additionalProperties", False)})


def schema_of(version):
    return version["schema"]["openAPIV3Schema"]


@pytest.fixture(scope="module")
def upstream():
    """Upstream's CRD for each of drover's kinds, with the older versions added, all served."""
    kinds = valid_specs("")
    crds = {}
    for path in [*(p for folder in ("core", "aws", "azure", "core-v1alpha4") for kind in kinds
                   for p in SHARED.glob(f"upstream/crds/{folder}/*_{plural(kind)}.yaml")),
                 SHARED / "spec" / "azuremanagedmachinepool.yaml"]:
        crd = load(path)
        first = crds.setdefault(crd["spec"]["names"]["kind"], crd)
        known = {version["name"] for version in first["spec"]["versions"]}
        first["spec"]["versions"] += [
            {**version, "storage": False} for version in crd["spec"]["versions"] if version["name"] not in known]
    for (kind, name), file in SPECIFIED.items():
        versions = crds[kind]["spec"]["versions"]
        versions[:] = [v for v in versions if v["name"] != name] + [
            {"name": name, "storage": False, "subresources": {"status": {}},
             "schema": {"openAPIV3Schema": specified(file)}}]
    for crd in crds.values():
        crd["metadata"] = {"name": crd["metadata"]["name"]}
        crd["spec"].pop("conversion", None)
        for version in crd["spec"]["versions"]:
            version["served"] = True
    return crds


@pytest.fixture(scope="module")
def api(upstream):
    with tempfile.TemporaryDirectory() as folder:
        plane = Plane(Path(folder))
        try:
            plane.start()
            for crd in upstream.values():
                plane.api.create("CustomResourceDefinition", None, crd)
            for crd in upstream.values():
                spec = crd["spec"]
                path = f"/apis/{spec['group']}/{spec['versions'][0]['name']}/{spec['names']['plural']}"
                wait(succeeds(lambda: plane.api.raw("GET", path)), path)
            yield plane.api
        finally:
            plane.stop()


def server_accepts(api, obj):
    path = f"/apis/{obj['apiVersion']}/namespaces/default/{plural(obj['kind'])}?dryRun=All&fieldValidation=Strict"
    try:
        return bool(api.raw("POST", path, obj))
    except ApiError as error:
        assert error.code in (400, 422), error
        return False


def drovers_errors(objects):
    text = "".join(json.dumps(obj) + "\n" for obj in objects)
    errors = [[] for _ in objects]
    for fault in json.loads(drover("validate", "--no-substitution", "-o", "json", "-", stdin=text))["faults"]:
        if fault["severity"] == "error":
            errors[fault["line"] - 1].append(fault)
    return errors


def is_documented(obj, fault):
    stored = "/v1beta1" if obj["kind"].startswith("Azure") else "/v1beta2"
    age = "current" if obj["apiVersion"].endswith(stored) else "old"
    text = f"{age} {fault['class']} {fault['path']}: {fault['message']}"
    return any(re.search(pattern, text) for pattern in STRICTER.values())


def compare(api, cases):
    """Each case is (title, object, the path that a refusal must lie on or near)."""
    objects = [obj for _, obj, _ in cases]
    with ThreadPoolExecutor(3) as pool:
        verdicts = list(pool.map(lambda obj: server_accepts(api, obj), objects))
    tally, wrong = collections.Counter(), []
    for (title, obj, path), accepted, errors in zip(cases, verdicts, drovers_errors(objects)):
        tally["both accept" if accepted and not errors else "stricter" if accepted else "both refuse"] += 1
        if not accepted and not any(f["path"].startswith(path) or path.startswith(f["path"]) for f in errors):
            wrong.append(f"{title}: only the server refuses")
        if accepted:
            wrong += [f"{title}: {f['path']}: {f['message']}" for f in errors if not is_documented(obj, f)]
    print(dict(tally))
    assert not wrong, "\n".join(wrong)
    return tally


def versions_in(upstream):
    return {(kind, f"{crd['spec']['group']}/{version['name']}"): version
            for kind, crd in upstream.items() for version in crd["spec"]["versions"]}


def test_sample_manifests(api, upstream):
    served, cases = versions_in(upstream), []
    for path in sample_files():
        for obj in objects_in(re.sub(r'(namespace"?: *)"?[\w-]+"?', r'\1"default"', rendered(path))):
            if (obj["kind"], obj["apiVersion"]) in served:
                obj["metadata"].pop("resourceVersion", None)
                cases.append((f"{path.name} {obj['kind']}", obj, ""))
    assert compare(api, cases)["both accept"] > 100


def test_single_faults(api, upstream):
    cases = []
    for (kind, api_version), version in versions_in(upstream).items():
        schemas = [schema_of(version)]
        if (kind, api_version.split("/")[1]) == ("AWSMachinePool", "v1beta2"):
            schemas.append(specified("awsmachinepool.json"))
        base = {"apiVersion": api_version, "kind": kind, "metadata": {"name": "web"},
                "spec": valid_specs(api_version)[kind]}
        assert server_accepts(api, base) and drovers_errors([base]) == [[]], base
        unique = {json.dumps(obj): (f"{kind} {version['name']} {path} {what}", obj,
                                    "" if what == "plausible" else path)
                  for schema in schemas for path, what, obj in mutations(base, schema)}
        cases += unique.values()
    assert compare(api, cases)["both refuse"] > 1000


def merge_style(schema):
    style = schema.get("x-kubernetes-list-type", "atomic" if schema.get("type") == "array" else None)
    return schema.get("type"), style, schema.get("x-kubernetes-list-map-keys"), schema.get("x-kubernetes-map-type")


def differences(theirs, ours, path):
    if merge_style(theirs) != merge_style(ours):
        yield f"{path}: {merge_style(ours)}, not {merge_style(theirs)}"
    for key in "items", "additionalProperties":
        if key in theirs and key in ours:
            yield from differences(theirs[key], ours[key], path + "[]")
    for name, field in theirs.get("properties", {}).items():
        if name in ours.get("properties", {}):
            yield from differences(field, ours["properties"][name], f"{path}.{name}")
        elif not ours.get("x-kubernetes-preserve-unknown-fields"):
            yield f"{path}.{name}: missing"


def test_crds_keep_every_field_of_upstreams_and_merge_alike(upstream):
    printed = objects_in(drover("install", "--print", "--webhook-url", "https://127.0.0.1:1"))
    ours = versions_in({o["spec"]["names"]["kind"]: o for o in printed if o["kind"] == "CustomResourceDefinition"})
    theirs = versions_in(upstream)
    assert len(ours.keys() & theirs.keys()) > 15
    found = [line for key in sorted(ours.keys() & theirs.keys())
             for line in differences(schema_of(theirs[key]), schema_of(ours[key]), " ".join(key))]
    assert not found, "\n".join(found)
