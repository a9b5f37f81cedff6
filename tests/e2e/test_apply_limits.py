"""A manager keeps to the plan of `apply --kubeconfig`, which waits for evidence and prunes only its own groups."""
import json
import subprocess
from pathlib import Path

import pytest
import yaml

from lab import Lab
from lab.api import CORE, dig, nest, wait
from lab.fleet import annotations, condition, deleting, names
from lab.managers import drover_binary
from lab.simulator import EXAMPLES, kubeconfig_secrets, simulator

LIMIT = "drover/planned-removals"


def start(lab, folder, *arguments, program=None):
    return subprocess.Popen([program or drover_binary(), *arguments, "--kubeconfig", lab.plane.kubeconfig_file("lab")],
                            cwd=folder, text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                            stderr=subprocess.STDOUT)


def finish(process, status=0, stdin=""):
    output = process.communicate(stdin, timeout=300)[0]
    assert process.returncode == status and "Sanitizer" not in output, output
    return output


def write(fleet, folder, *extras, **sizes):
    folder.mkdir(exist_ok=True)
    (folder / "fleet.yaml").write_text(yaml.safe_dump_all(
        {"apiVersion": f"{CORE}/v1beta2", "kind": "MachineDeployment",
         "metadata": {"name": name, "namespace": fleet.ns}, "spec": fleet.deployment_spec(size, *extras)}
        for name, size in sizes.items()))


def apply(fleet, folder, *flags):
    return start(fleet.lab, folder, "apply", "-f", "fleet.yaml", *flags)


def await_question(process):
    assert any(line.startswith("Plan: ") for line in process.stdout)


def test_the_manager_keeps_to_a_plan_that_the_world_has_overtaken(fleet, tmp_path):
    fleet.deploy(3)
    write(fleet, tmp_path, web=2)
    asking = apply(fleet, tmp_path)
    await_question(asking)
    fleet.scale(6)
    fleet.settle(6)
    assert "showed 1 of the machines of MachineDeployment" in finish(asking, status=1, stdin="y\n")
    five = fleet.wait_for_count(5)
    fleet.lab.manager.stop_cleanly()
    fleet.lab.manager.start()
    fleet.keeps(five)
    assert not any(dig(fleet.node(machine), "spec.unschedulable") for machine in five)

    assert "3 machines to delete" in finish(apply(fleet, tmp_path, "--yes"))
    assert len(fleet.settle(2)) == 2 and LIMIT not in annotations(fleet.get("MachineDeployment", "web"))


def test_the_manager_keeps_to_a_plan_that_undercounts(fleet, tmp_path):
    planted = Path(drover_binary()).parent / "tests" / "undercounting_drover"  # See tests/planted/undercount.c.
    if not planted.exists():
        pytest.skip("needs the sanitized build")
    first = names(fleet.deploy(3))
    write(fleet, tmp_path, nest("template.spec.infrastructureRef.name", "v2"), web=3)
    output = finish(start(fleet.lab, tmp_path, "apply", "-f", "fleet.yaml", "--yes", program=planted), status=1)
    assert "Plan: 1 machine to replace" in output and "the plan showed 1 of the machines" in output
    fleet.stays(lambda: len(first & names(m for m in fleet.machines() if not deleting(m))) == 2, "two old machines")
    finish(apply(fleet, tmp_path, "--yes"))
    fleet.settle(3, "v2")


def test_a_killed_apply_leaves_a_group_that_repairs_itself_and_follows_edits(fleet, tmp_path):
    first = fleet.deploy(3)
    fleet.add_health_check()
    write(fleet, tmp_path, web=4)
    killed = apply(fleet, tmp_path)
    wait(lambda: '"applied":true' in annotations(fleet.deployment()).get(LIMIT, ""), "the limit")
    killed.kill()
    killed.communicate()
    fleet.settle(4)
    fleet.set_node_ready(first[0], "False")
    repaired = fleet.settle(4, without=first[:1])

    fleet.scale(1)
    fleet.keeps(repaired)
    limit = json.loads(annotations(fleet.deployment())[LIMIT])
    assert limit["expires"]
    fleet.annotate("MachineDeployment", "web", LIMIT, json.dumps({**limit, "expires": "2020-01-01T00:00:00Z"}))
    fleet.settle(1)


def test_prune_takes_only_what_the_same_files_made(fleet, tmp_path):
    ours, theirs, checkout = tmp_path / "ours", tmp_path / "theirs", tmp_path / "checkout"
    fleet.deploy(1, name="by-hand")
    write(fleet, ours, web=1, batch=1)
    write(fleet, theirs, other=1)
    for folder in ours, theirs:
        finish(apply(fleet, folder, "--prune"))
    write(fleet, checkout, web=1)
    plan = finish(start(fleet.lab, checkout, "plan", "-f", "fleet.yaml", "-o", "json"))
    assert json.loads(plan[plan.index("{"):])["notInFiles"] == [f"MachineDeployment {fleet.ns}/batch"]
    assert "1 machine to delete" in finish(apply(fleet, checkout, "--prune", "--yes"))
    fleet.catch_up()
    assert names(fleet.all("MachineDeployment")) == {"web", "other", "by-hand"}
    assert len(fleet.machines()) == 3 and not any(map(deleting, fleet.machines()))


def test_a_field_that_has_left_a_file_which_flux_applies(fleet, tmp_path):
    def plan(status):
        return finish(start(fleet.lab, tmp_path, "plan", "-f", "fleet.yaml", "--fail-on", "change"), status)

    write(fleet, tmp_path, nest("template.spec.failureDomain", "a"), web=2)
    applied = yaml.safe_load((tmp_path / "fleet.yaml").read_text())
    applied["metadata"]["labels"] = {"kustomize.toolkit.fluxcd.io/name": "fleet"}
    done = fleet.lab.plane.kubectl("apply", "--server-side", "--field-manager=kustomize-controller", "-f", "-",
                                   stdin=yaml.safe_dump(applied))
    assert done.returncode == 0, done.stderr
    fleet.change("spec.template.spec.minReadySeconds", 1)  # Never in the file, so it stays.
    fleet.settle(2)
    plan(0)
    write(fleet, tmp_path, web=2)
    shown = plan(3)
    assert "2 machines to replace" in shown and "failureDomain" in shown and "minReadySeconds" not in shown


def test_an_edit_to_a_pools_provider_alone_is_followed(tmp_path):
    def apply_text(text, status=0):
        (tmp_path / "pool.yaml").write_text(text)
        return finish(start(lab, tmp_path, "apply", "-f", "pool.yaml", "--yes", "--timeout", "4m"), status)

    def machines():
        return lab.api.get("Machine")["items"]

    example = EXAMPLES / "aws-pool.yaml"
    provider = example.read_text().split("\n---\n")[-1]
    with Lab() as lab, simulator(lab) as cloud:
        lab.run(env=cloud)
        apply_text("\n---\n".join([example.read_text().replace("replicas: 3", "replicas: 1"),
                                   kubeconfig_secrets(lab, example)]))
        first = names(machines())
        assert "ami-missing" in apply_text(provider.replace("eksLookupType: AmazonLinux2023", "id: ami-missing"),
                                           status=1).splitlines()[-1]
        apply_text(provider.replace("m6i.large", "m6i.xlarge"))
        assert len(names(machines()) - first) == len(machines()) == 1
        assert all(condition(machine, "Ready") == "True" for machine in machines())
        lab.manager.stop_cleanly()
