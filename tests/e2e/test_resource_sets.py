"""ClusterResourceSets against a real API server: under the manager, under a command, and after upstream's manager."""
import base64
import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from lab import Lab
from lab.api import CORE, ApiError, dig, nest, succeeds, wait
from lab.fleet import CLUSTER, PAUSED, Fleet, condition, names
from lab.managers import drover_binary, upstream_crds
from lab.marks import MARK, spellings
from lab.team import new_team

sys.path.append(str(Path(__file__).parents[1] / "cli"))
from workspace import Workspace  # noqa: E402

GROUP = f"addons.{CORE}"
SECRET_TYPE = f"{GROUP}/resource-set"
UPSTREAM = Path(os.environ.get("CAPI_BIN_DIR", "/nonexistent")) / "capi-manager"


def manifest(api_version, kind, name, ns=None, **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, **({"namespace": ns} if ns else {})},
            **fields}


def resource_set(name, *sources, strategy="ApplyOnce", version="v1beta2"):
    """A source is "NAME" for a ConfigMap, or "Secret/NAME"."""
    resources = [{"kind": kind or "ConfigMap", "name": name} for kind, _, name in (s.rpartition("/") for s in sources)]
    return manifest(f"{GROUP}/{version}", "ClusterResourceSet", name, spec={
        "clusterSelector": {"matchLabels": {"extras": "all"}}, "resources": resources, "strategy": strategy})


def text_of(*objects):
    return yaml.safe_dump_all(objects)


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def widget_crd(group):
    return manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"gizmoes.{group}", spec={
        "group": group, "scope": "Namespaced", "names": {"kind": "Widget", "plural": "gizmoes"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": {
            "type": "object", "x-kubernetes-preserve-unknown-fields": True}}}]})


class Sets:
    """The sets of one fleet. They put their objects into the namespace `target`."""

    def __init__(self, fleet):
        self.fleet, self.api, self.ns, self.target = fleet, fleet.api, fleet.ns, f"{fleet.ns}-target"
        self.api.create("Namespace", None, {"metadata": {"name": self.target}})
        fleet.patch("Cluster", CLUSTER, nest("metadata.labels.extras", "all"))

    def path(self, plural, name="", version="v1beta2"):
        return f"/apis/{GROUP}/{version}/namespaces/{self.ns}/{plural}/{name}".rstrip("/")

    def note(self, name, **data):
        return manifest("v1", "ConfigMap", name, self.target, data=data or {"a": "1"})

    def notes(self):
        return {item["metadata"]["name"]: item.get("data") for item in self.api.get("ConfigMap", self.target)["items"]}

    def add_source(self, name, **texts):
        self.api.create("ConfigMap", self.ns, {"metadata": {"name": name}, "data": texts})

    def add_secret(self, name, text, secret_type=SECRET_TYPE):
        self.api.create("Secret", self.ns, {"metadata": {"name": name}, "type": secret_type,
                                            "data": {"all": encoded(text)}})

    def edit_source(self, name, **texts):
        self.fleet.patch("ConfigMap", name, {"data": texts})

    def add(self, name, *sources, **options):
        version = options.get("version", "v1beta2")
        return self.api.call("POST", self.path("clusterresourcesets", version=version),
                             resource_set(name, *sources, **options))

    def get(self, name, version="v1beta2"):
        return self.api.call("GET", self.path("clusterresourcesets", name, version))

    def patch(self, name, body):
        return self.api.call("PATCH", self.path("clusterresourcesets", name), body)

    def delete(self, name):
        self.api.call("DELETE", self.path("clusterresourcesets", name))

    def bindings(self):
        return self.api.call("GET", self.path("clusterresourcesetbindings"))["items"]

    def entries(self):
        return {(bound["clusterResourceSetName"], entry["name"]): entry for binding in self.bindings()
                for bound in binding["spec"].get("bindings", []) for entry in bound.get("resources", [])}

    def await_applied(self, name):
        wait(lambda: condition(self.get(name), "ResourcesApplied") == "True", f"{name} to be applied")

    def await_hash(self, name, source, *texts):
        wanted = {"applied": True, "hash": "sha256:" + hashlib.sha256("".join(texts).encode()).hexdigest()}
        wait(lambda: wanted.items() <= self.entries().get((name, source), {}).items(), f"the hash of {source}")

    def await_message(self, name, text):
        wait(lambda: text in (condition(self.get(name), "ResourcesApplied", "message") or ""), text)
        assert condition(self.get(name), "ResourcesApplied") == "False"
        return self.get(name)

    def catch_up(self, name):
        """Returns once the manager has applied a later set, and so has seen all earlier edits."""
        self.add_source(name, all=text_of(manifest("v1", "ServiceAccount", name, self.target)))
        self.add(name, name)
        self.await_applied(name)


@pytest.fixture
def sets(fleet):
    return Sets(fleet)


def play_both_strategies(sets):
    """What upstream's manager does too. Returns all that is left, in a form that can be compared."""
    api, target = sets.api, sets.target
    api.create("ConfigMap", target, sets.note("theirs", owner="them"))
    first = text_of(sets.note("theirs"), sets.note("mine"))
    listed = json.dumps([sets.note("listed")])
    sets.add_source("once", b=first, a=listed)
    private = text_of(sets.note("again", kept="1", dropped="2"))
    sets.add_secret("again", private)
    sets.add("once", "once", version="v1beta1")
    sets.add("again", "Secret/again", strategy="Reconcile")
    sets.await_hash("once", "once", listed, first)
    sets.await_hash("again", "again", private)
    assert sets.notes() == {"theirs": {"owner": "them"}, "mine": {"a": "1"}, "listed": {"a": "1"},
                            "again": {"kept": "1", "dropped": "2"}}

    api.delete("ConfigMap", target, "mine")
    api.patch("ConfigMap", target, "again", {"data": {"added": "3"}, "metadata": {"labels": {"by": "hand"}}})
    sets.edit_source("once", b=text_of(sets.note("mine"), sets.note("later")))
    sets.catch_up("third")
    assert sets.notes().keys() == {"theirs", "listed", "again"} and "added" in sets.notes()["again"]

    private = text_of(sets.note("again", kept="4"), sets.note("new"))
    sets.fleet.patch("Secret", "again", nest("data.all", encoded(private)))
    sets.await_hash("again", "again", private)
    assert (sets.notes()["again"], sets.notes()["new"]) == ({"kept": "4"}, {"a": "1"})

    sets.delete("third")
    wait(lambda: "third" not in names(api.get("ConfigMap", sets.ns)["items"]), "the source to go with its set")
    api.raw("GET", f"/api/v1/namespaces/{target}/serviceaccounts/third")
    for name in "once", "again":
        sets.await_applied(name)

    def owners(obj):
        return sorted((o["apiVersion"], o["name"], o.get("controller")) for o in obj["metadata"]["ownerReferences"])

    def conditions(obj):
        return sorted((c["type"], c["status"], c.get("reason"), c.get("message")) for c in obj["status"]["conditions"])

    wait(lambda: len(owners(sets.bindings()[0])) == 2, "the binding to lose an owner")
    [binding] = sets.bindings()
    return {"binding": (binding["metadata"]["name"], binding["spec"]["clusterName"], owners(binding)),
            "entries": {key: sorted(entry) for key, entry in sets.entries().items()},
            "owners": [owners(api.get("ConfigMap", sets.ns, "once")), owners(api.get("Secret", sets.ns, "again"))],
            "conditions": [conditions(sets.get("again", version)) for version in ("v1beta1", "v1beta2")],
            "observed": sets.get("again")["status"]["observedGeneration"],
            "finalizers": sets.get("again")["metadata"]["finalizers"],
            "labels": dig(api.get("ConfigMap", target, "again"), "metadata.labels"), "notes": sets.notes()}


def test_both_strategies_and_deletion(sets):
    left = play_both_strategies(sets)
    assert left["entries"].keys() == {("once", "once"), ("again", "again")}
    assert ("ResourcesApplied", "True", "Applied", "") in left["conditions"][1]
    for name in "once", "again":
        sets.delete(name)
    wait(lambda: not sets.bindings(), "the binding to go")
    assert sets.notes() == left["notes"]


def test_a_kind_whose_crd_comes_later_and_a_namespace_that_comes_last(sets):
    group, inner = f"{sets.ns}.example.org", f"{sets.ns}-inner"
    sets.add_source("first", all=text_of(manifest(f"{group}/v1", "Widget", "w", inner, size=1)))
    sets.add_source("second", a=text_of(widget_crd(group), manifest("v1", "ConfigMap", "c", inner)),
                    b=text_of({"apiVersion": "v1", "kind": "List", "items": [manifest("v1", "Namespace", inner)]}))
    sets.add("all", "first", "second")
    sets.await_applied("all")
    assert sets.api.call("GET", f"/apis/{group}/v1/namespaces/{inner}/gizmoes/w")["size"] == 1
    assert "annotations" not in sets.api.get("ConfigMap", inner, "c")["metadata"]


def test_a_faulty_source_is_named_and_holds_up_no_other(sets):
    sets.add_source("good", all=text_of(sets.note("good")).replace("kind:", "data: {a: '0'}\nkind:"))
    sets.add("all", "late", "good")
    sets.await_message("all", "ConfigMap late does not exist")
    wait(lambda: sets.notes() == {"good": {"a": "0"}}, "the other source, of whose equal keys the later counts")

    sets.add_source("late", all="a: 1\n  b: [")
    sets.await_message("all", "Cluster lab: ConfigMap late: data[all]: line 2: ")
    assert not sets.entries()["all", "late"]["applied"]
    for text, message in [
        ("apiVersion: v1\nkind: ConfigMap", "line 1: the document has no metadata.name"),
        (text_of(manifest("v1", "ConfigMap", "lost")), "ConfigMap lost: metadata.namespace: is required"),
        (text_of(manifest("apps/v1", "Deploy", "d", sets.target)), "the cluster does not serve apps/v1 Deploy"),
        (text_of(sets.note("Bad_Name"), sets.note("after")), 'Invalid value: "Bad_Name"'),
    ]:
        sets.edit_source("late", all=text)
        sets.await_message("all", message)
    assert "after" in sets.notes()

    sets.edit_source("late", all=text_of(sets.note("late")))
    sets.await_applied("all")
    assert "drover/apply-failures" not in sets.bindings()[0]["metadata"]["annotations"]


def test_secrets_of_the_wrong_type_or_with_refused_values(lab, sets):
    sets.add_source("plain", all=text_of(sets.note("plain")))
    sets.add_secret("opaque", text_of(sets.note("opaque")), "Opaque")
    sets.add("wrong", "plain", "Secret/opaque")
    refused = sets.await_message("wrong", f"Secret opaque: type: must be {SECRET_TYPE}")
    assert condition(refused, "ResourcesApplied", "reason") == "WrongSecretType"

    sets.add_secret("odd", text_of(manifest("v1", "Service", "odd", sets.target, spec={"type": MARK})))
    sets.add("odd", "Secret/odd")
    refused = sets.await_message("odd", "spec.type")
    assert MARK not in json.dumps([refused, sets.bindings()]) + lab.manager.log()
    assert not sets.notes()
    assert "ownerReferences" not in sets.api.get("Secret", sets.ns, "opaque")["metadata"]


def test_nothing_goes_to_a_cluster_that_is_paused_or_is_not_the_recorded_one(sets):
    fleet, key = sets.fleet, "drover/workload-cluster-uid"
    recorded = wait(lambda: dig(fleet.get("Cluster", CLUSTER), "metadata.annotations", {}).get(key), "the identity")
    fleet.patch("Cluster", CLUSTER, nest("spec.paused", True))
    wait(lambda: condition(fleet.get("Cluster", CLUSTER), "Paused") == "True", "the pause")
    sets.add_source("all", all=text_of(sets.note("note")))
    sets.add("all", "all")
    sets.await_message("all", "Cluster lab is paused")
    assert not sets.bindings()

    fleet.patch("Cluster", CLUSTER, {"spec": {"paused": False}, "metadata": {"annotations": {key: "another"}}})
    sets.await_message("all", "the kubeconfig leads to one with")
    sets.patch("all", {"metadata": {"annotations": {PAUSED: ""}}})
    wait(lambda: condition(sets.get("all"), "Paused") == "True", "the set's pause")
    fleet.patch("Cluster", CLUSTER, {"metadata": {"annotations": {key: recorded}}})
    sets.catch_up("other")
    assert not sets.notes()
    sets.patch("all", {"metadata": {"annotations": {PAUSED: None}}})
    sets.await_applied("all")

    fleet.patch("Cluster", CLUSTER, nest("spec.paused", True))
    wait(lambda: condition(fleet.get("Cluster", CLUSTER), "Paused") == "True", "the pause")
    fleet.api.delete("ConfigMap", sets.target, "note")
    sets.api.call("PATCH", sets.path("clusterresourcesetbindings", CLUSTER),
                  nest("spec.bindings", [{"clusterResourceSetName": name} for name in ("all", "other")]))
    sets.await_message("all", "Cluster lab is paused")
    assert not sets.notes() and not sets.entries()
    fleet.patch("Cluster", CLUSTER, nest("spec.paused", False))
    sets.await_applied("all")

    fleet.api.delete("Cluster", sets.ns, CLUSTER)
    wait(lambda: not sets.bindings(), "the binding to go with its Cluster")
    assert sets.notes()


def test_admission(sets):
    blank = resource_set("all", "all")
    del blank["spec"]["strategy"]
    assert sets.api.call("POST", sets.path("clusterresourcesets"), blank)["spec"]["strategy"] == "ApplyOnce"
    for path, value in ("strategy", "Reconcile"), ("clusterSelector", {"matchLabels": {"extras": "some"}}):
        with pytest.raises(ApiError, match=f"spec.{path}: cannot be changed"):
            sets.patch("all", {"spec": {path: value}})
    for selector in {}, {"matchExpressions": [{"key": "a", "operator": "Is"}]}:
        with pytest.raises(ApiError, match="operator: " if selector else "must not be empty"):
            sets.api.call("POST", sets.path("clusterresourcesets"), {
                **blank, "metadata": {"name": "b"}, "spec": {**blank["spec"], "clusterSelector": selector}})
    wait(sets.bindings, "the binding")
    with pytest.raises(ApiError, match="spec.clusterName: cannot be changed"):
        sets.api.call("PATCH", sets.path("clusterresourcesetbindings", CLUSTER), nest("spec.clusterName", "other"))


def files(target, value):
    """A Cluster that exists, with a source that no annotation could hold, and a Secret."""
    cluster = manifest(f"{CORE}/v1beta2", "Cluster", "shop", spec={"paused": False})
    cluster["metadata"]["labels"] = {"extras": "all"}
    note = manifest("v1", "ConfigMap", "note", target, data={"value": value, "filler": "x" * 300_000})
    login = manifest("v1", "Secret", "login", target, stringData={"password": MARK})
    return [cluster, resource_set("all", "plain", "Secret/private", strategy="Reconcile"),
            manifest("v1", "ConfigMap", "plain", data={"all": text_of(manifest("v1", "Namespace", target), note)}),
            manifest("v1", "Secret", "private", type=SECRET_TYPE, stringData={"all": text_of(login)})]


def value_in(api, target):
    found = succeeds(lambda: api.get("ConfigMap", target, "note"))()
    return dig(found, "data.value")


def test_apply_with_a_state_file(lab, tmp_path):
    here, target = Workspace(tmp_path), "from-a-state-file"
    flags = ["-f", "fleet.yaml", "--workload-kubeconfig", lab.plane.kubeconfig_file("lab")]
    said, applied = "", None
    for value in "one", "two":
        here.write(files(target, value))
        plan = here.run("plan", *flags).stdout
        assert "ConfigMap default/plain" in plan and value_in(lab.api, target) == applied
        said += plan + here.run("apply", *flags, "--yes", "--verbose").stderr
        applied = value_in(lab.api, target)
        assert applied == value
    assert lab.api.get("Secret", target, "login")["data"] == {"password": encoded(MARK)}
    kept = said + here.state_bytes().decode("latin-1")
    assert not [form for form in spellings(MARK) + spellings(encoded(MARK)) if form in kept]

    here.run("delete", *flags, "--yes")
    assert not here.get("clusterresourcesetbindings") + here.get("clusterresourcesets")
    assert value_in(lab.api, target) == "two"


def test_apply_waits_for_the_manager(lab, sets, tmp_path):
    Workspace(tmp_path).write(files(sets.target, "one")[1:])
    done = subprocess.run([os.path.abspath(drover_binary()), "apply", "-f", "fleet.yaml", "-n", sets.ns, "--yes",
                           "--kubeconfig", lab.plane.kubeconfig_file("lab")],
                          cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert condition(sets.get("all"), "ResourcesApplied") == "True" and value_in(lab.api, sets.target) == "one"


def test_apply_with_no_manager():
    with new_team() as team:
        applied, admin = None, team.lab.plane.kubeconfig_file("lab")
        for value in "one", "two":
            path = team.file(text_of(*files("by-the-team", value)))
            team.run("plan", "-f", path, user="planner", workload=admin)
            assert value_in(team.api, "by-the-team") == applied
            team.run("apply", "-f", path, "--yes", workload=admin)
            applied = value_in(team.api, "by-the-team")
            assert applied == value


@pytest.mark.skipif(not UPSTREAM.exists() or not upstream_crds(), reason="needs Cluster API's manager in CAPI_BIN_DIR")
def test_as_upstream_and_after_it():
    with Lab() as lab:
        lab.run("upstream", str(UPSTREAM))
        theirs = Sets(Fleet(lab))
        expected = play_both_strategies(theirs)
        lab.manager.stop()
        lab.manager.uninstall()
        lab.api.delete("ConfigMap", theirs.target, "new")
        before = theirs.bindings(), theirs.notes()

        lab.run("drover")
        assert play_both_strategies(Sets(Fleet(lab))) == expected
        assert (theirs.bindings(), theirs.notes()) == before
        theirs.catch_up("fourth")
        assert theirs.notes() == before[1]
        lab.manager.stop_cleanly()
