"""Input that would silently mean something else is refused, and what has one meaning is not."""
import json

import pytest
import yaml

from samples import sample_files, variables_for
from workspace import CORE, POOL_WITH_SECRET, document, fleet

POOL = POOL_WITH_SECRET.read_text()
NOTHING = ["", "  ", "\n", "null", "~", "Null", "# none"]


def faults(here, text, value=None, status=1):
    here.variables = {} if value is None else {"V": value}
    shown = here.run("validate", "-o", "json", "-", stdin=text, status=status).stdout
    return [(each["severity"], each["line"], each["path"], each["message"]) for each in json.loads(shown)["faults"]]


def edited(old, new):
    """The pool, and the line of the edit."""
    return POOL.replace(old, new, 1), POOL[:POOL.index(old)].count("\n") + 1


@pytest.mark.parametrize("value", NOTHING)
def test_a_size_from_a_variable_needs_a_value(here, value):
    text, line = edited("replicas: 3", "replicas: ${V}")
    assert faults(here, text, value) == [
        ("error", line, "spec.replicas", "${V} is empty, which would leave this without a value")]


@pytest.mark.parametrize("old, new, path", [
    ("replicas: 3", "replicas: ${UNSET:=${V}}", "spec.replicas"),
    ("replicas: 3", "replicas: ${V}${V} # workers", "spec.replicas"),
    ("instanceType: m6i.large", "instanceType: '${V}'", "spec.awsLaunchTemplate.instanceType"),
    ("eksLookupType: AmazonLinux2023", 'id: "${V}"', "spec.awsLaunchTemplate.ami.id"),
    ("{size: 50,", "{size: ${V},", "spec.awsLaunchTemplate.rootVolume.size"),
    ("{eksLookupType: AmazonLinux2023}", "{${V}}", "spec.awsLaunchTemplate.ami"),
    ("replicas: 3", "failureDomains: [eu-west-1a, ${V}]", "spec.failureDomains[1]"),
    ("replicas: 3", "failureDomains: [${V}]", "spec.failureDomains[0]"),
    ("  name: frontend\n", "  namespace: '${V}'\n  name: frontend\n", "metadata.namespace"),
    ("  name: frontend\n", "  annotations: {drover/canary: ${V}}\n  name: frontend\n",
     "metadata.annotations[drover/canary]"),
    ("stringData:\n", "data: {format: ${V}}\nstringData:\n", "data.format"),
])
def test_an_empty_variable_never_becomes_a_default(here, old, new, path):
    text, line = edited(old, new)
    assert ("error", line, path, "${V} is empty, which would leave this without a value") in faults(here, text, "")


def test_in_lists_json_and_other_providers_kinds(here):
    template = '{"apiVersion": "controlplane.cluster.x-k8s.io/v1", "kind": "Plane", "spec": {"replicas": ${V}}}'
    for text in template, f"kind: List\nitems:\n- {template}\n":
        assert [fault[2] for fault in faults(here, text, "")] == ["spec.replicas"]


def test_a_padded_number_is_not_read_as_octal(here):
    text, _ = edited("replicas: 3", "replicas: ${V}")
    assert "octal" in faults(here, text, "010")[0][3]
    assert faults(here, text, "03", status=0) == []


@pytest.mark.parametrize("old, new", [
    ("instanceType: m6i.large", "instanceType: m6i.large\n    sshKeyName: ${V}"),
    ("instanceType: m6i.large", 'instanceType: m6i.large\n    sshKeyName: "${V}"'),
    ("instanceType: m6i.large", "instanceType: m6i.large\n    name: ${V:=}"),
    ("minSize: 1", "minSize: 1\n  additionalTags: {team: '${V}'}"),
    ("minSize: 1", "minSize: 1 # not ${V}\n  ${V}"),
    ("replicas: 3", "replicas: ${V:=3}"),
    ("replicas: 3", "replicas: 3\n  failureDomains:"),
    ("  name: frontend\nspec:\n  clusterName: market\n  replicas: 3",
     f"  name: frontend\n  annotations: {{{CORE}/replicas-managed-by: x}}\nspec:\n  clusterName: market\n  replicas:"),
])
def test_what_has_one_meaning_passes(here, old, new):
    assert faults(here, edited(old, new)[0], "", status=0) == []


def test_an_empty_variable_within_text_is_a_warning(here):
    text, _ = edited("name: market\n        apiServer", "name: ${V}\n        apiServer")
    assert [(fault[0], fault[2]) for fault in faults(here, text, "", status=0)] == [("warning", "stringData.value")]


@pytest.mark.parametrize("old, new, path", [
    ("replicas: 3", "replicas:", "spec.replicas"),
    ("replicas: 3", "replicas: null", "spec.replicas"),
    ("replicas: 3", "replicas: ${V:=}", "spec.replicas"),
    ("version: ${KUBERNETES_VERSION:=v1.33.5}", "version:", "spec.template.spec.version"),
    ("instanceWarmup: 30", "instanceWarmup: ~", "spec.refreshPreferences.instanceWarmup"),
    ("encrypted: true", "encrypted: ", "spec.awsLaunchTemplate.rootVolume.encrypted"),
    ("maxSize: 10", "maxSize:", "spec.maxSize"),
])
def test_a_rendered_file_needs_its_values_too(here, old, new, path):
    text, line = edited(old, new)
    assert faults(here, text) == [("error", line, path, "has no value; give one, or leave the field out")]


def test_apply_changes_nothing(here):
    (here.folder / "pool.yaml").write_text(edited("replicas: 3", "replicas: ${V}")[0])
    here.variables = {"V": "4"}
    here.apply("pool.yaml")
    before, here.variables = here.state_bytes(), {"V": ""}
    assert "pool.yaml:" in here.apply("pool.yaml", status=1).stderr and here.state_bytes() == before


@pytest.mark.parametrize("flag", ["--namespace", "--state", "--kubeconfig", "--workload-kubeconfig"])
def test_an_empty_option_is_not_its_default(here, flag):
    assert f"{flag} is empty" in here.run("delete", "-f", "x", flag, "", status=2).stderr


def test_published_templates_do_without_an_ssh_key(here):
    if not sample_files():
        pytest.skip("needs the sample manifests")
    for path in sample_files():
        variables = variables_for(path)
        keys = {name: "" for name in variables if "SSH" in name and "FINGERPRINT" not in name}
        if keys:
            here.variables = variables | keys
            assert "is empty" not in here.start("validate", path).communicate()[0], path


def with_topology():
    cluster = fleet()[0]
    cluster["spec"]["topology"] = {"classRef": {"name": "quick"}, "version": "v1.34.0"}
    return cluster


def cluster_class():
    return {"apiVersion": "cluster.x-k8s.io/v1beta1", "kind": "ClusterClass", "metadata": {"name": "quick"}}


REFUSAL = "drover has no ClusterClass controller, so this would make no machines; write the Cluster without"


@pytest.mark.parametrize("document, field", [
    (with_topology(), "spec.topology"),
    (cluster_class(), "kind"),
    *(({**fleet()[0], "apiVersion": f"cluster.x-k8s.io/{version}", "spec": {"topology": topology}}, "spec.topology")
      for version in ("v1alpha3", "v1alpha4", "v1beta1") for topology in ({}, {"class": "quick", "version": 1})),
])
def test_cluster_class_is_refused_in_files(here, document, field):
    source = here.write([document])
    said = here.run("validate", source, status=1).stdout
    assert f"{field}: {REFUSAL}" in said and said.count(": error: ") == 1
    for command in "plan", "apply":
        assert REFUSAL in here.run(command, "-f", source, "--cloud", "simulated", status=1).stderr
    assert REFUSAL in here.run("convert", "--to", "v1beta1", source, status=1).stderr


def test_cluster_class_is_not_explained(here):
    for name in "ClusterClass", "clusterclasses.spec", "cc":
        assert REFUSAL in " ".join(here.run("explain", name, status=2).stderr.split())


def test_files_with_a_cluster_class_can_be_deleted(here):
    here.apply(fleet()[:1])
    here.run("delete", "-f", here.write([with_topology(), cluster_class()]), "--yes")
    assert here.get("clusters") == []


@pytest.mark.parametrize("flags", [[], ["--no-substitution"]])
def test_convert_keeps_the_meaning_of_dollars(here, flags):
    here.variables = {"V": "${from} $$ a variable"}
    secret = document("v1", "Secret", "script", stringData={"value": "$${A} $$$${B} $$$$ $$ $C $(d) ${V} $"})
    once = here.run("convert", "--to", "v1beta2", here.write([secret]), *flags).stdout
    assert here.run("convert", "--to", "v1beta2", "-", *flags, stdin=once).stdout == once
    here.apply("fleet.yaml", *flags)
    assert "unchanged" in here.apply("-", *flags, stdin=once).stdout
    assert flags == [] or yaml.safe_load(once) == secret


KUBEADM = "apiVersion: bootstrap.cluster.x-k8s.io/v1beta2\nkind: KubeadmConfig\nmetadata: {name: a}\n"
SECRET = "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\n"
CONFIG_MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"


@pytest.mark.parametrize("text, name, path", [
    (KUBEADM + "spec: {preKubeadmCommands: ['cd ${V}']}", "HOME", "spec.preKubeadmCommands[0]"),
    (KUBEADM + "spec: {preKubeadmCommands: ['cd ${UNSET:-${V%/}}']}", "HOME", "spec.preKubeadmCommands[0]"),
    (KUBEADM + "spec: {files: [{path: /a, content: '${V}'}]}", "AZURE_CLIENT_SECRET", "spec.files[0].content"),
    (KUBEADM + "spec: {users: [{name: '${V}'}]}", "GITHUB_TOKEN", "spec.users[0].name"),
    (SECRET + "stringData:\n  value: |\n    cat <<E\n    ${V}\n    E\n", "AWS_SECRET_ACCESS_KEY", "stringData.value"),
    (SECRET + "stringData:\n  setup: |\n    PATH=${V}:/opt\n", "PATH", "stringData.setup"),
    (CONFIG_MAP + "data: {key: '${V}'}", "AWS_SESSION_TOKEN", "data.key"),
    (KUBEADM + "spec: {preKubeadmCommands: ['cd $${V} $V']} # ${V}", "HOME", None),
    (KUBEADM + "spec: {users: [{name: '${V}'}]}", "USER", None),
    (SECRET + "stringData: {clientSecret: '${V}'}", "AZURE_CLIENT_SECRET", None),
    (SECRET + "stringData: {value: 'join ${V}'}", "JOIN_TOKEN", None),
])
def test_the_operators_own_variables_do_not_reach_nodes(here, text, name, path):
    here.variables = {name: "/private"}
    shown = here.run("validate", "-o", "json", "-", stdin=text.replace("${V", "${" + name), status=int(bool(path)))
    errors = [each for each in json.loads(shown.stdout)["faults"] if each["severity"] == "error"]
    assert [each["path"] for each in errors] == ([path] if path else []) and "private" not in shown.stdout
    assert all(each["line"] >= 4 and f"write $${{{name}}}" in each["message"] for each in errors)
