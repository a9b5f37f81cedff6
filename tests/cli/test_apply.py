"""apply, delete, get, status, rollout and demo on the embedded store."""
import base64
import contextlib
import os
import pty
import re
import signal
import stat

import pytest
import yaml

from samples import MANIFESTS, variables_for
from workspace import CORE, EXAMPLES, document, fleet

HISTORY = {"drover/revision-history-limit": "3"}


def versions(here):
    return [machine["spec"]["version"] for machine in here.get("machines")]


@pytest.mark.skipif(not MANIFESTS.is_dir(), reason="needs the sample manifests")
@pytest.mark.parametrize("name", ["aws-v0.7--default", "aws-gitops--aws-ec2", "docker--simple-cluster"])
def test_other_peoples_manifests_live_and_die(here, name):
    source = MANIFESTS / "core" / f"{name}.yaml"
    here.variables = variables_for(source)
    here.apply(source)
    (deployment,) = here.get("md")
    first = here.machines()
    assert len(first) == deployment["spec"]["replicas"] == deployment["status"]["availableReplicas"] > 0

    before = here.state_bytes()
    assert "changed " not in here.apply(source).stdout.replace("unchanged", "")
    assert here.state_bytes() == before

    old = deployment["spec"]["template"]["spec"]["version"]
    new = ".".join(old.split(".")[:2] + ["99"])
    here.variables = {key: value.replace(old, new) for key, value in here.variables.items()}
    (here.folder / "new.yaml").write_text(source.read_text().replace(old, new))
    assert here.plan("new.yaml")["summary"] == {"create": 0, "replace": len(first), "delete": 0, "updateInPlace": 0}
    here.apply("new.yaml")
    assert versions(here) == [new] * len(first) and not here.machines() & first

    here.run("delete", "-f", "new.yaml", "--yes")
    assert [here.get(kind) for kind in ("machines", "ms", "md", "clusters", "nodes", "secrets")] == [[]] * 6


def test_the_state_file_is_private_and_holds_no_secret(here):
    documents = fleet(secret="planted-in-string-data")
    encoded = base64.b64encode(b"planted-in-data").decode()
    documents[1]["data"] = {"other": encoded}
    documents[1]["metadata"]["annotations"] = {"kubectl.kubernetes.io/last-applied-configuration": encoded}
    shown = here.run("apply", "-f", here.write(documents), EXAMPLES / "deployment.yaml", "-n", "default",
                     "--cloud", "simulated", status=1)
    assert "MachineDeployment" in shown.stderr and not here.state.exists()  # Both files have one named web.

    shown = here.run("apply", "-f", "fleet.yaml", "--cloud", "simulated")
    assert stat.S_IMODE(here.state.stat().st_mode) == 0o600
    documents[1]["stringData"]["value"] = "planted-later"
    everything = here.state_bytes().decode("latin-1") + shown.stdout + shown.stderr + str(here.plan(documents))
    everything += here.run("get", "secrets", "-o", "yaml").stdout
    for needle in ("planted", encoded, base64.b64encode(b"planted-in-string-data").decode()):
        assert needle not in everything


def test_generated_secrets_are_not_kept_either(here):
    here.apply(EXAMPLES / "deployment.yaml")
    assert len(here.get("secrets")) == 6
    for needle in (b"cloud-config", base64.b64encode(b"#cloud-config\n#")):
        assert needle not in here.state_bytes()


def test_a_secret_whose_file_is_gone_is_asked_for(here):
    here.apply(fleet())
    (here.folder / "fleet.yaml").rename(here.folder / "moved.yaml")
    before = here.state_bytes()
    assert "give its file with -f" in here.run("rollout", "restart", "md/web", "--yes", status=1).stderr
    assert here.state_bytes() == before
    here.run("rollout", "restart", "md/web", "--yes", "-f", "moved.yaml")


def test_it_asks_before_it_replaces_or_removes(here):
    here.run("apply", "-f", here.write(fleet()), "--cloud", "simulated")
    first = here.machines()
    for edited in (fleet(version="v1.34.0"), fleet(replicas=2), fleet(image="broken")):
        for reply in ("", "n\n"):
            refused = here.run("apply", "-f", here.write(edited), stdin=reply, status=1)
            assert "Plan: " in refused.stdout and "nothing was changed" in refused.stderr
    here.run("delete", "-f", here.write(fleet()), status=1)
    assert here.machines() == first
    here.run("apply", "-f", here.write(fleet(replicas=2)), stdin="y\n")
    assert len(here.machines()) == 2


def test_a_refused_update_changes_nothing(here):
    here.apply(fleet())
    before = here.state_bytes()
    edited = fleet(image="two")
    edited[3]["spec"]["clusterName"] = edited[3]["spec"]["template"]["spec"]["clusterName"] = "other"
    assert re.search(r"fleet.yaml:\d+: MachineDeployment default/web: ", here.apply(edited, status=1).stderr)
    assert "maxSurge" in here.apply(fleet(surge="lots"), status=1).stderr
    assert here.state_bytes() == before


def test_merging_keeps_what_others_set_and_drops_what_left_the_file(here):
    sizes = {f"{CORE}/cluster-api-autoscaler-node-group-{end}-size": size for end, size in (("min", "2"), ("max", "9"))}
    here.apply(fleet(replicas=4, annotations=sizes, labels={"team": "a", "tier": "b"}))
    first = here.machines()
    here.apply(fleet(replicas=None, annotations=sizes))
    assert here.machines() == first
    assert all("tier" not in machine["metadata"]["labels"] for machine in here.get("machines"))


def test_a_size_that_leaves_the_file_stays(here):
    here.apply(fleet(replicas=6))
    first = here.machines()
    here.apply(fleet(replicas=None))
    assert here.machines() == first and len(first) == 6


def test_objects_left_out_are_listed_and_stay(here):
    here.apply(fleet())
    out = here.apply(fleet()[:3] + [document("v1", "ConfigMap", "cni")]).stdout
    assert "MachineDeployment default/web is not in the files" in out and "ignored" in out and "ConfigMap cni" in out
    assert len(here.machines()) == 3


def test_a_cluster_scoped_object_loses_the_namespace_that_kustomize_gave_it(here):
    identity = document("infrastructure.cluster.x-k8s.io/v1beta2", "AWSClusterControllerIdentity", "default", spec={})
    identity["metadata"]["namespace"] = "default"
    here.apply([identity])
    out = here.apply([identity]).stdout
    assert "not in the files" not in out and "default/default" not in out


def test_a_deletion_names_the_finalizer_that_holds_it(here):
    documents = fleet()
    documents[2]["metadata"]["finalizers"] = ["example.com/tidy"]
    here.apply(documents)
    err = here.run("delete", "-f", "fleet.yaml", "--yes", status=1).stderr
    assert "ToyMachineTemplate default/one: example.com/tidy" in err


def test_a_rollout_that_cannot_finish_says_why(here):
    here.apply(fleet())
    first = here.machines()
    err = here.apply(fleet(image="broken"), status=1).stderr
    (stuck,) = here.machines() - first
    assert "MachineDeployment default/web: ProgressDeadlineExceeded" in err and stuck in err
    assert stuck in here.run("rollout", "status", "md/web", status=1).stderr
    tree = here.run("status").stdout
    assert re.search(rf"MachineDeployment web +✗.* Node .*{stuck}", tree)
    assert re.search(rf"─ Machine {stuck} +✗", tree)
    here.apply(fleet())
    assert here.machines() == first


def test_a_missing_cluster_or_template_is_named(here):
    assert "belongs to Cluster lab" in here.apply(fleet()[1:], status=1).stderr and not here.state.exists()
    documents = fleet()
    del documents[2]
    assert "ToyMachineTemplate" in here.apply(documents, status=1).stderr


def test_an_automatic_rollback_is_a_failure(here):
    here.apply(EXAMPLES / "deployment.yaml")
    first = here.machines()
    here.variables = {"IMAGE": "broken"}
    assert "RolledBack" in here.apply(EXAMPLES / "deployment.yaml", status=1).stderr
    assert re.search(r"Node .* has Ready False.* \[RolledBack\]", here.run("status").stdout)
    assert here.machines() == first


def test_the_real_cloud_is_refused_what_it_cannot_run(here):
    assert "ToyMachine" in here.run("apply", "-f", here.write(fleet()), "--yes", status=1).stderr
    for flags in ([], ["--yes"]):
        blind = here.run("apply", "-f", EXAMPLES / "aws-deployment.yaml", *flags, status=1)
        assert "cannot see the Nodes" in blind.stderr and "--workload-kubeconfig" in blind.stderr
    assert not here.state.exists()
    here.apply(fleet())
    assert "belongs to the simulated" in here.run("apply", "-f", "fleet.yaml", "--cloud", "real", status=1).stderr
    assert "another --state" in here.run("apply", "-f", "fleet.yaml", "--workload-kubeconfig", "x", status=1).stderr


def test_watch_keeps_healing_until_interrupted(here):
    # This check finds fault with every Node a few seconds after the apply itself is done.
    check = document(f"{CORE}/v1beta2", "MachineHealthCheck", "strict", spec={
        "clusterName": "lab", "selector": {"matchLabels": {"team": "a"}},
        "checks": {"unhealthyNodeConditions": [{"type": "DiskPressure", "status": "False", "timeoutSeconds": 6}]}})
    here.apply(fleet())
    first = here.machines()
    watcher = here.start("apply", "-f", here.write(fleet() + [check]), "--yes", "--watch")
    try:
        assert any("until interrupted" in line for line in watcher.stderr)
        assert f"locked by process {watcher.pid}" in here.apply("fleet.yaml", status=1).stderr
        assert any(not here.machines() & first for _ in watcher.stderr)
    finally:
        watcher.send_signal(signal.SIGTERM)
        watcher.communicate()
    assert watcher.returncode == 0


def test_history_undo_and_restart(here):
    here.apply(fleet(annotations=HISTORY))
    (first_set,) = here.get("ms")
    here.apply(fleet(annotations=HISTORY, version="v1.34.0"))
    assert "spec.template.spec.version: v1.33.0 → v1.34.0" in here.run("rollout", "history", "md/web").stdout

    assert "revision 7" in here.run("rollout", "undo", "md/web", "--to-revision", "7", status=1).stderr
    assert "rolls forward again" in here.run("rollout", "undo", "md/web", "--yes").stderr
    assert versions(here) == ["v1.33.0"] * 3
    undone = here.machines()
    assert all(name.startswith(first_set["metadata"]["name"]) for name in undone)

    here.run("rollout", "restart", "md/web", "--yes")
    assert len(here.machines()) == 3 and not here.machines() & undone
    here.run("rollout", "status", "md", "web")
    here.apply("fleet.yaml")
    assert versions(here) == ["v1.34.0"] * 3


def test_history_lists_each_revision_once_and_undo_needs_no_old_set(here):
    here.apply(fleet())
    here.apply(fleet(version="v1.34.0"))
    rows = here.run("rollout", "history", "md/web").stdout.splitlines()[1:]
    assert [row.split()[0] for row in rows] == ["1", "2"]
    here.run("rollout", "undo", "md/web", "--yes")
    assert versions(here) == ["v1.33.0"] * 3
    assert len(here.run("get", "machinesets").stdout.splitlines()) == 2


def test_undo_says_what_it_lacks(here):
    here.apply(fleet())
    assert "no earlier revision" in here.run("rollout", "undo", "md/web", status=1).stderr
    here.apply(fleet(image="two"))
    here.apply(fleet(image="three", annotations=HISTORY))
    here.run("delete", "-f", here.write([fleet(image="two")[2]], "old.yaml"), "--yes")
    assert "ToyMachineTemplate default/two" in here.run("rollout", "undo", "md/web", "--yes", status=1).stderr


def test_pause_holds_a_new_template_back(here):
    here.apply(fleet())
    here.run("rollout", "pause", "md/web")
    assert "Paused" in here.apply(fleet(version="v1.34.0")).stdout
    assert versions(here) == ["v1.33.0"] * 3
    here.run("rollout", "resume", "md/web", status=1)
    here.run("rollout", "resume", "md/web", "--yes")
    assert versions(here) == ["v1.34.0"] * 3


def test_pause_holds_a_rollout_that_is_under_way(here):
    here.apply(fleet())
    here.apply(fleet(image="broken"), status=1)
    stuck = here.machines()
    here.run("rollout", "pause", "md/web")
    assert here.machines() == stuck


def test_on_delete_leaves_the_old_machines(here):
    here.apply(fleet())
    edited = fleet(version="v1.34.0")
    edited[3]["spec"]["rollout"] = {"strategy": {"type": "OnDelete"}}
    (group,) = here.plan(edited)["groups"]
    assert (group["replace"], group["causes"]) == (0, [])
    assert [edit["path"] for edit in group["reachesNoExistingMachine"]] == ["spec.template.spec.version"]
    assert "until they are deleted" in here.apply(edited).stderr
    assert versions(here) == ["v1.33.0"] * 3


def test_get_and_status(here):
    here.apply(fleet(replicas=12))
    heading, row = here.run("get", "md").stdout.splitlines()
    assert dict(zip(heading.split(), row.split()))["READY"] == "12"
    name = min(here.machines())
    assert yaml.safe_load(here.run("get", "machine", name, "-oyaml").stdout)["items"] == here.get("machines")[:1]
    assert len(here.get("toymachines")) == 12
    assert here.run("get", "machines", "-n", "other").stdout == ""
    here.run("get", "md", "none", status=1)

    tree = here.run("status").stdout
    assert "Cluster default/lab" in tree and "12/12 ready" in tree and "and 2 more" in tree and "✗" not in tree
    assert here.run("status", "web").stdout.count("─ Machine ") == 12


def test_status_gives_each_cause_once(here):
    def crosses():
        return [line for line in here.run("status").stdout.splitlines() if "✗" in line]

    here.apply(fleet())
    here.run("rollout", "pause", "md/web")
    assert "no controller has seen" in crosses()[0]
    here.run("rollout", "resume", "md/web")
    here.apply(fleet(image="broken"), status=1)
    top, *below = crosses()  # The old set is sound.
    assert "Ready False" in top and len(below) == 2 and "Ready False" not in "".join(below)
    assert "ProgressDeadlineExceeded" in here.run("get", "events").stdout
    assert here.run("get", "nodes").stdout.count(" True ") == 3
    here.run("delete", "-f", "fleet.yaml", "--yes")
    assert "(none)" in here.run("status").stdout


@pytest.mark.parametrize("words, hint", [
    (["aply"], "'apply'"), (["apply", "--clod", "x"], "'--cloud'"), (["plan", "-f", "x", "-o", "jsn"], "'json'"),
    (["rollout", "udno", "md/web"], "'undo'"), (["apply", "fleet.yaml"], "-f fleet.yaml"),
    (["rollout", "restart", "md/web", "--to-revision=2"], "is for undo")])
def test_slips_get_a_suggestion(here, words, hint):
    assert hint in here.run(*words, status=2).stderr


def test_every_command_has_examples(here):
    lines = here.run("--help").stdout.split("Commands:\n")[1].split("\n\n")[0].splitlines()
    assert len(lines) > 10
    for name in (line.split()[0] for line in lines):
        assert f"drover {name}" in here.run(name, "--help").stdout.split("Examples:")[1]


def test_text_from_files_cannot_drive_the_terminal(here):
    here.apply(fleet())
    shown = here.run("plan", "-f", here.write(fleet(annotations={"note": "\x1b[2J\n```"})), "-o", "markdown").stdout
    assert "\x1b" not in shown and shown.count("\n```") == 2


@pytest.mark.parametrize("variables, is_coloured", [({}, True), ({"NO_COLOR": "1"}, False)])
def test_a_terminal_gets_colour_unless_it_declines(here, variables, is_coloured):
    here.variables = variables
    screen, terminal = pty.openpty()
    here.start("apply", "-f", here.write(fleet()), "--cloud", "simulated", "--yes", stderr=terminal).communicate()
    os.close(terminal)
    shown = b""
    with contextlib.suppress(OSError), open(screen, "rb", buffering=0) as output:  # A terminal ends with an error.
        while piece := output.read(4096):
            shown += piece
    assert b"md/web" in shown and (b"\x1b[" in shown) == is_coloured


def test_the_demo_leaves_nothing_behind(here):
    out = here.run("demo").stdout
    assert "6 machines to replace" in out and "0 were replaced, and never fewer than 6 were available" in out
    assert "PodDisruptionBudget shop/db never allows an eviction" in out and "A drain will block." in out
    assert list(here.folder.iterdir()) == []


def test_delete_leaves_what_the_remaining_machines_need(here):
    documents = list(yaml.safe_load_all((EXAMPLES / "aws-deployment.yaml").read_text()))
    kinds = {each["kind"]: each for each in documents}
    kinds["AWSCluster"]["spec"]["identityRef"] = {"kind": "AWSClusterStaticIdentity", "name": "keys"}
    identity = document(kinds["AWSCluster"]["apiVersion"], "AWSClusterStaticIdentity", "keys",
                        spec={"secretRef": "keys", "allowedNamespaces": {}})
    keys = document("v1", "Secret", "keys", stringData={"AccessKeyID": "a", "SecretAccessKey": "b"})
    keys["metadata"]["namespace"] = "drover-system"
    needed = [kinds["AWSCluster"], identity, keys, document("v1", "Secret", "lab-kubeconfig", stringData={"value": ""})]
    here.apply(documents + needed[1:])
    before = here.state_bytes()
    for each in needed:
        refused = here.run("delete", "-f", here.write([each], "one.yaml"), "--yes", status=1)
        assert "is needed to drain and end the machines of Cluster default/lab" in refused.stderr
    assert here.state_bytes() == before

    here.run("delete", "-f", here.write(needed + [kinds["MachineDeployment"]], "most.yaml"), "--yes")
    assert [here.get(kind) for kind in ("nodes", "awsclusters", "awsclusterstaticidentities")] == [[]] * 3
    here.run("delete", "-f", "fleet.yaml", "--yes")
    assert here.get("secrets") == here.get("clusters") == []


def test_applying_a_dump_and_then_the_files_keeps_the_fleets_records(here):
    def records():
        return {key: value for key, value in here.get("clusters")[0]["metadata"]["annotations"].items()
                if key.startswith("drover/")}

    here.apply(fleet())
    dump = here.get("clusters")
    here.apply(fleet(replicas=4))
    latest = records()
    assert latest["drover/state-serial"] != dump[0]["metadata"]["annotations"]["drover/state-serial"]
    for source in here.write(dump, "dump.yaml"), "fleet.yaml":
        here.apply(source)
        assert records() == latest
