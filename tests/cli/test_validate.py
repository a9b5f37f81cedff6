"""validate, explain, schema and convert, on files as people have them."""
import json
import os
import re
import subprocess
import xml.etree.ElementTree as xml
from pathlib import Path

import pytest
import yaml

from samples import objects_in, rendered, sample_files

ROOT = Path(__file__).resolve().parents[2]
DROVER = os.environ.get("DROVER", str(ROOT / "build" / "drover"))

WEB = """\
apiVersion: cluster.x-k8s.io/v1beta1
kind: MachineDeployment
metadata:
  name: web
  annotations:
    owner: Zoë
spec:
  clusterName: demo
  replicas: 3
  selector:
    matchLabels:
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
  template:
    spec:
      clusterName: demo
      version: v1.34.0
      nodeDrainTimeout: 5m
      bootstrap:
        dataSecretName: join
      infrastructureRef:
        apiVersion: example.org/v1
        kind: BoxTemplate
        name: web
"""


def run(*arguments, stdin=b"", env=None, **options):
    done = subprocess.run([DROVER, *map(str, arguments)], capture_output=True, env={**os.environ, **(env or {})},
                          input=stdin.encode() if isinstance(stdin, str) else stdin, **options)
    assert done.returncode in (0, 1, 2) and b"Sanitizer" not in done.stderr, done.stderr
    return subprocess.CompletedProcess(done.args, done.returncode, done.stdout.decode(), done.stderr.decode())


def report(text, *flags, **options):
    done = run("validate", "-o", "json", *flags, "-", stdin=text, **options)
    parsed = json.loads(done.stdout)
    assert done.returncode == (parsed["summary"]["errors"] > 0)
    return parsed


def faults(text, *flags, severity="error", **options):
    return [f"{f['line']}:{f['column']} {f['path']}: {f['message']}"
            for f in report(text, *flags, **options)["faults"] if f["severity"] == severity]


def convert(text, version="v1beta2", **options):
    done = run("convert", "--to", version, "-", stdin=text, **options)
    assert done.returncode == 0, done.stderr
    return list(yaml.safe_load_all(done.stdout))


@pytest.mark.parametrize("right, wrong, fault", [
    ("replicas", "replcas", '9:3 spec.replcas: unknown field; did you mean "replicas"?'),
    ("replicas: 3", "replicas: '3'", "9:3 spec.replicas: must be an integer, not a string; take the quotes off"),
    ("replicas: 3", "replicas: 3000000000", "9:3 spec.replicas: must be 2147483647 or less"),
    ("replicas: 3", "rolloutAfter: 2030-01-31", "9:3 spec.rolloutAfter: must be a date and time"),
    ("      maxSurge", "    maxSurge",
     '15:5 spec.strategy.maxSurge: unknown field; does it belong under "rollingUpdate"?'),
    ("type: RollingUpdate", "type: rollingUpdate", 'did you mean "RollingUpdate"?'),
    ("maxSurge: 1", "maxSurge: 0", "14:5 spec.strategy.rollingUpdate: maxSurge and maxUnavailable cannot both"),
    ("v1.34.0", "1.30", "19:7 spec.template.spec.version: must be a string, not a fraction; put it in quotes"),
    ("Zoë", "on", "6:5 metadata.annotations.owner: must be a string, not a boolean; put it in quotes"),
    ("5m", "300", "20:7 spec.template.spec.nodeDrainTimeout: must be a duration"),
    ("5m", "-5m", "20:7 spec.template.spec.nodeDrainTimeout: must be 0 or more"),
    ("matchLabels:", "matchLabels: {a: b}", "spec.template.metadata.labels: do not match the selector"),
    ("        name: web", "        name: web\n        namespace: other",
     "27:9 spec.template.spec.infrastructureRef.namespace: must be the object's own"),
    ("        apiVersion: example.org/v1\n", "", "23:7 spec.template.spec.infrastructureRef.apiVersion: is required"),
    ("dataSecretName", "dataSecret", 'did you mean "dataSecretName"?'),
    ("kind: MachineDeployment", "kind: MachineDeploymnet", '2:1 kind: unknown kind; did you mean "MachineDeployment"?'),
    ("cluster.x-k8s.io/v1beta1", "cluster.x-k8s.io", 'did you mean "cluster.x-k8s.io/v1beta2"?'),
    ("kind: MachineDeployment", "kind: ＭachineDeployment", "2:1 kind: must be the name of a kind"),
    ("v1beta1", "v1", "1:1 apiVersion: unknown version"),
    ("  replicas", "\treplicas", "9:1 : this line is indented with a tab"),
    ("replicas: 3", "replicas: 3\n  replicas: 4", '10:3 : duplicate key "replicas"'),
    ("replicas: 3", "replicas: ${NOT_SET}", "9:13 : ${NOT_SET} is not set"),
])
def test_one_mistake_gives_one_fault(right, wrong, fault):
    [found] = faults(WEB.replace(right, wrong))
    assert fault in found


def test_every_fault_is_reported_in_one_run():
    text = "a: [\n---\n" + WEB.replace("replicas: 3", "replicas: -1").replace("v1.34.0", "latest") + "---\nkind: A\n"
    assert [fault.split()[0] for fault in faults(text)] == ["2:1", "11:3", "21:7", "30:1"]


def test_lines_are_those_of_the_file_before_substitution():
    text = WEB.replace("Zoë", '"${NOTE}"').replace("replicas: 3", "replicas: -1")
    assert faults(text, env={"NOTE": "a\n      b\n      c"}) == ["9:3 spec.replicas: must be 0 or more"]


def test_substitution_can_be_turned_off():
    assert faults(WEB.replace("Zoë", "${NOT_SET}"), "--no-substitution") == []


def test_what_spans_objects_is_only_a_warning():
    def deployment(name):
        return WEB.replace("  name: web\n  ann", f"  name: {name}\n  ann").replace(
            "matchLabels:", "matchLabels: {a: b}").replace("  template:", "  template:\n    metadata: {labels: {a: b}}")

    template = "apiVersion: example.org/v1\nkind: BoxTemplate\nmetadata: {name: wbe}\n"
    text = "---\n".join([deployment("a"), deployment("b"), template])
    assert report(text)["summary"] == {"valid": 2, "invalid": 0, "skipped": 1, "errors": 0, "warnings": 5}
    assert faults(text, severity="warning")[:3] == [
        "1:1 apiVersion: v1beta1 is deprecated; `drover convert --to v1beta2` updates this file",
        "10:3 spec.selector: also matches the machines of b",
        '24:7 spec.template.spec.infrastructureRef: BoxTemplate "web" is not in the input; did you mean "wbe"?']
    assert run("validate", "--strict", "-", stdin=text).returncode == 1


def test_aks_pools_want_a_system_pool_beside_them():
    def pool(mode):
        return ("---\napiVersion: infrastructure.cluster.x-k8s.io/v1beta1\nkind: AzureManagedMachinePool\n"
                f"metadata: {{name: {mode.lower()}}}\nspec: {{mode: {mode}, sku: Standard_D2s_v3}}\n")

    assert faults(pool("User"), severity="warning") == [
        "5:8 spec.mode: AKS needs a System pool, and the input has none"]
    assert report(pool("User") + pool("System"))["faults"] == []


def test_the_examples_have_no_warnings():
    assert run("validate", "--strict", ROOT / "examples").returncode == 0


@pytest.mark.parametrize("replicas, annotations, field", [
    (1, "", "minSize"), (2, "", None), (5, "", None), (6, "", "maxSize"),
    (6, "cluster.x-k8s.io/replicas-managed-by: external-autoscaler", None)])
def test_a_pools_size_lies_within_its_groups_bounds(replicas, annotations, field):
    text = (ROOT / "examples" / "aws-pool.yaml").read_text()
    for name, value in ("replicas", replicas), ("minSize", 2), ("maxSize", 5):
        text = re.sub(rf"(?<={name}: ).*", str(value), text)
    text = re.sub(r"(?<=kind: MachinePool\n).*", f"metadata: {{name: a, annotations: {{{annotations}}}}}", text)
    assert [fault.split(" ", 1)[1] for fault in faults(text, severity="warning")] == (
        [f"spec.{field}: rules out the size of MachinePool a, whose replicas is {replicas}"] if field else [])


def test_no_annotation_of_drovers_own_is_taken_for_a_misspelt_setting():
    keys = set(re.findall(r'"(drover/[\w-]+)"', "".join(path.read_text() for path in ROOT.glob("src/**/*.[ch]"))))
    found = faults(WEB.replace("owner: Zoë", "\n    ".join(f"{key}: a" for key in [*keys, "drover/canry"])))
    assert [fault.split()[1] for fault in found if "unknown setting" in fault] == [
        "metadata.annotations[drover/canry]:"]


def dump(value, **options):
    return yaml.dump(value, Dumper=yaml.CSafeDumper, **options)


def as_list(objects):
    return dump({"apiVersion": "v1", "kind": "List", "items": objects, "metadata": {"resourceVersion": ""}})


def with_aliases(objects):
    """Each object's metadata comes in through a merge key."""
    return "".join("---\n" + dump({**o, "metadata": {"MERGE": o["metadata"]}}).replace("MERGE:", "<<: &a")
                   for o in objects)


FORMS = {
    "crlf": lambda text, _: text.replace("\n", "\r\n"),
    "byte-order-mark": lambda text, _: "\ufeff" + text,
    "powershell": lambda text, _: ("\ufeff" + text.replace("\n", "\r\n")).encode("utf-16-le"),
    "utf-16-be": lambda text, _: ("\ufeff" + text).encode("utf-16-be"),
    "helm": lambda text, _: "---\n# Source: a.yaml\n---\n\n--- # next\n" + text + "\n---\n",
    "no-final-newline": lambda text, _: text.rstrip("\n") + "\n# end",
    "kustomize": lambda _, objects: "---\n".join(map(dump, objects)),
    "flow": lambda _, objects: "---\n".join(dump(o, default_flow_style=True) for o in objects),
    "merges": lambda _, objects: with_aliases(objects),
    "list": lambda _, objects: as_list(objects),
    "json-list": lambda _, objects: json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}, indent="\t"),
    "json-stream": lambda _, objects: "\n".join(map(json.dumps, objects)),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_objects(form):
    assert convert(FORMS[form](WEB, [yaml.safe_load(WEB)])) == convert(WEB)


def test_each_form_of_the_samples_gives_the_same_faults(tmp_path):
    if not sample_files():
        pytest.skip("needs ../shared")

    def outcome(folder):
        found = json.loads(run("validate", "-o", "json", "--no-substitution", ".", cwd=folder).stdout)
        return found["summary"], sorted((f["file"], f["kind"], f["name"], f["path"], f["message"])
                                        for f in found["faults"])

    forms = {"clean": lambda text, _: text, **FORMS}
    for number, path in enumerate(sample_files()):
        text = rendered(path)
        objects = objects_in(text)
        for name, form in forms.items():
            saved = form(text, objects)
            (tmp_path / name).mkdir(exist_ok=True)
            (tmp_path / name / f"{number}.yaml").write_bytes(saved.encode() if isinstance(saved, str) else saved)
    clean = outcome(tmp_path / "clean")
    assert clean[0]["valid"] > 100
    for name in FORMS:
        assert outcome(tmp_path / name) == clean, name


def test_a_dump_with_status_and_managed_fields_is_valid():
    live = yaml.safe_load(WEB)
    live["metadata"].update(uid="u", resourceVersion="7", generation=2, creationTimestamp="2030-01-31T22:00:00Z",
                            managedFields=[{"manager": "kubectl", "fieldsV1": {"f:spec": {".": {}}}}])
    live["status"] = {"phase": "Running", "replicas": 3, "conditions": [{"type": "Ready", "status": "True"}]}
    assert faults(as_list([live])) == []


def test_folders_are_read_in_order_and_at_any_depth(tmp_path):
    for name in "b.yaml", "a/deep.yml", "c.json", ".hidden/x.yaml", "README.md":
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("{}")
    (tmp_path / "loop").symlink_to(tmp_path)
    found = json.loads(run("validate", "-o", "json", ".", "absent", cwd=tmp_path).stdout)["faults"]
    assert list(dict.fromkeys(f["file"] for f in found)) == ["./a/deep.yml", "./b.yaml", "./c.json", "absent"]


def test_hostile_text_stays_text(tmp_path):
    path = tmp_path / 'a <b> & "c".yaml'
    path.write_text(WEB.replace("replicas", '"</x>&\\e[2J\\n\\uffff"'))
    assert "\x1b" not in run("validate", path).stdout
    [case] = xml.fromstring(run("validate", "-o", "junit", path).stdout).iter("testcase")
    assert case.get("classname") == str(path) and "</x>&" in case.find("failure").text
    [_, result] = json.loads(run("validate", "-o", "sarif", path.name, cwd=tmp_path).stdout)["runs"][0]["results"]
    assert result["level"] == "error" and result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "a%20%3Cb%3E%20%26%20%22c%22.yaml"}, "region": {"startLine": 9, "startColumn": 3}}


def test_a_broken_secret_is_not_quoted():
    for value in "*MARKED", '"MARKED', "{MARKED", "MARKED: a: b", "${MARKED!}":
        done = run("validate", "-", stdin=f"apiVersion: v1\nkind: Secret\nstringData:\n  a: {value}\n")
        assert done.returncode == 1 and "MARKED" not in done.stdout + done.stderr


LAUGHS = "a0: &a0 [x, x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30))


@pytest.mark.parametrize("text, limit", [
    (lambda: "[" * 1_000_000, "100 levels"),
    (lambda: '{"a":' * 1000 + "1" + "}" * 1000, "100 levels"),
    (lambda: "".join(f"a{n}: &a{n} [{f'*a{n - 1}' * (n > 0)}]\n" for n in range(200)), "100 levels"),
    (lambda: LAUGHS, "64 MiB"),
    (lambda: f"a: &a {'x' * 1_000_000}\nb: [{'*a, ' * 1000}]", "64 MiB"),
    (lambda: "a: " + "x" * (33 << 20), "32 MiB"),
    (lambda: "a: ${BIG}\n" * 2000, "128 MiB"),
], ids=["depth", "json-depth", "alias-depth", "aliases", "aliased-text", "document", "placeholders"])
def test_a_refusal_names_its_limit(text, limit):
    [found] = faults(text(), env={"BIG": "x" * 100_000})
    assert f"limit of {limit}" in found


def test_empty_input_is_pointed_out():
    assert "no objects" in run("validate", "-", stdin="# nothing\n").stderr
    assert run("validate", "--strict", "-").returncode == 1


def test_an_endless_file_is_refused():
    assert "limit of 128 MiB" in run("validate", "/dev/zero").stdout


def test_convert_goes_there_and_back():
    [new] = convert(WEB)
    assert new["spec"]["rollout"] == {"strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 1}}}
    assert new["metadata"] == {"name": "web", "annotations": {"owner": "Zoë", "drover/revision-history-limit": "1"}}
    assert convert(dump(convert(WEB, "v1alpha4")[0])) == [new]
    [old] = convert(WEB, "v1alpha4")
    assert old["spec"]["template"]["spec"]["infrastructureRef"]["apiVersion"] == "example.org/v1"


def test_convert_writes_nothing_for_faulty_input():
    done = run("convert", "--to", "v1beta2", "-", stdin=WEB + "---\n" + WEB.replace("replicas", "replcas"))
    assert (done.returncode, done.stdout) == (1, "") and "replcas" in done.stderr


def test_explain():
    assert "Random | Newest | Oldest" in run("explain", "md.spec.deletion.order").stdout
    assert "drover/canary" in run("explain", "machinedeployment.metadata.annotations").stdout
    assert "maxSurge" in run("explain", "md", "--recursive", "--api-version", "v1alpha4").stdout
    for slip, meant in ("md.spec.replcas", "replicas"), ("machinedeploymnt", "MachineDeployment"):
        done = run("explain", slip)
        assert done.returncode == 2 and meant in done.stderr


def test_the_field_reference_is_current():
    written = (ROOT / "docs" / "reference" / "fields.md").read_text()
    assert written == run("explain", "-o", "markdown").stdout, \
        "run: drover explain -o markdown > docs/reference/fields.md"


def test_schema_allows_null_and_refuses_unknown_fields():
    spec = json.loads(run("schema", "md").stdout)["properties"]["spec"]
    assert spec["additionalProperties"] is False
    assert spec["properties"]["selector"]["properties"]["matchLabels"]["type"] == ["object", "null"]
