"""Each guide is followed as it stands, and what its commands print is compared with what it shows.

A guide's function sets the scene, and returns what happens in the world meanwhile. GUIDES=PATTERN follows only the
guides that match. Each walk leaves a file `transcript` in its folder.
"""
import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from lab import Lab
from lab.api import dig, wait
from lab.fleet import name_of
from lab.managers import ROOT
from lab.provider import node_conditions
from lab.simulator import kubeconfig_secrets, let_cloud_identities_in, simulator
from lab.workloads import HOSTNAME, Workloads, pod_spec
from manual import GUIDES, blocks, commands
from walk import REGION, SUBSCRIPTION, Walk, shows

NOT_RUN = {
    r"terraform ": "needs Terraform, its providers and a cloud account",
    r"aws ssm get-parameter ": "needs a cloud account; drover reads the same parameter from the simulator",
    r"aws eks update-cluster-version |az aks (upgrade|nodepool) ": "needs a cloud account",
}
SHOP = f"/subscriptions/{SUBSCRIPTION}/resourceGroups/shop/providers/Microsoft.ContainerService/managedClusters/prod"


def is_run(command):
    return not any(re.match(pattern, command.line) for pattern in NOT_RUN)


def apply_fleet(walk, *hunks):
    walk.copy_fleet()
    if walk.lab and walk.cloud == "scale-set":
        walk.save("fleet/kubeconfig.yaml", kubeconfig_secrets(walk.lab, walk.folder / "fleet" / "cluster.yaml"))
    walk.edit("fleet/web.yaml", *hunks)
    walk.type("drover apply -f fleet/" + ("" if walk.lab else " --cloud simulated"))


def nodes_of(walk):
    """By UID. Other walks have Nodes in the same cluster."""
    return {node["metadata"]["uid"]: node for node in walk.lab.api.get("Node")["items"]
            if re.search(rf"/{walk.own[REGION]}[a-z]/|/{walk.own[SUBSCRIPTION]}/", node["spec"]["providerID"])}


def await_nodes(walk, count):
    wait(lambda: len(nodes_of(walk)) == count, f"{count} Nodes", 200, period=2)


def keeps_its_nodes(walk):
    """Checked when the guide has been followed to its end."""
    def check(failure, *_):
        now = nodes_of(walk)
        assert failure or now.keys() == before.keys() and not any(
            node["spec"].get("unschedulable") for node in now.values())

    before = nodes_of(walk)
    walk.stack.push(check)


def make_sick(walk, node):
    walk.lab.api.patch("Node", None, node, {"status": {"conditions": node_conditions("False")}}, "status")


def put_aks_pool(walk, name, **properties):
    path = walk.localised(f"{SHOP}/agentPools/{name}")
    walk.clouds.send("PUT", path, {"properties": properties})
    wait(lambda: json.loads(walk.clouds.send("GET", path))["properties"]["provisioningState"] == "Succeeded", name,
         120, period=1)


def resize_aks_pool(walk, count):
    pool = json.loads(walk.clouds.send("GET", walk.localised(f"{SHOP}/agentPools/web")))["properties"]
    put_aks_pool(walk, "web", **{**pool, "count": count})


def from_terraform(walk):
    if walk.cloud == "eks":
        walk.clouds.query("ec2", "CreateLaunchTemplate", LaunchTemplateName="web", LaunchTemplateData_ImageId="ami-0a1",
                          LaunchTemplateData_InstanceType="m6i.large")
        walk.clouds.query("autoscaling", "CreateAutoScalingGroup", AutoScalingGroupName="web", MinSize=2, MaxSize=4,
                          VPCZoneIdentifier="subnet-1a", LaunchTemplate_LaunchTemplateName="web",
                          LaunchTemplate_Version="$Latest", Tags_member_1_Key="kubernetes.io/cluster/prod",
                          Tags_member_1_Value="owned", Tags_member_2_Key="ManagedBy", Tags_member_2_Value="Terraform")
    else:
        put_aks_pool(walk, "default", count=1, vmSize="Standard_D2s_v3", mode="System")
        put_aks_pool(walk, "web", count=1, vmSize="Standard_D2s_v3", mode="User")
    await_nodes(walk, 2)
    keeps_its_nodes(walk)


def patch_images(walk):
    if walk.cloud == "eks":
        apply_fleet(walk, "-    imageLookupBaseOS: al2023\n+    imageLookupBaseOS: al2023-v20250901")
        walk.clouds.send("POST", "/", "Action=SimulateFaults&ImageReleases=1")
    else:
        apply_fleet(walk)
        walk.clouds.send("PUT", "/simulator/azure/faults", {"operationSeconds": 1, "nodeImageReleases": 1})


def upgrade_kubernetes(walk):
    walk.copy_fleet()
    walk.type("sed s/web/system/ fleet/web.yaml > fleet/system.yaml && drover apply -f fleet/ --cloud simulated")


def gpu_and_spot(walk):
    walk.copy_fleet()
    walk.type("rm fleet/web.yaml && drover apply -f fleet/")


def cluster_autoscaler(walk):
    def grow():
        assert len(nodes_of(walk)) == 2
        if walk.cloud == "eks":
            walk.clouds.query("autoscaling", "SetDesiredCapacity", AutoScalingGroupName="web", DesiredCapacity=3)
        else:
            resize_aks_pool(walk, 3)
        await_nodes(walk, 3)

    apply_fleet(walk)
    return {"drover plan": grow}


def apply_from_ci(walk):
    apply_fleet(walk)
    for job, user in ("plan", "planner"), ("apply", "applier"):
        walk.reader.put(f"{job}.kubeconfig", walk.lab.plane.kubeconfig_file(user))

    def see_a_sick_node(failure, *_):
        if not failure:
            make_sick(walk, name_of(next(iter(nodes_of(walk).values()))))
            assert "✗ 2/3 ready" in walk.type("drover status --kubeconfig plan.kubeconfig")

    walk.stack.push(see_a_sick_node)


def flux_and_argo_cd(walk):
    """The lab runs no Pods, so it checks the printed objects, and runs the manager beside the cluster."""
    def printed_kinds():
        printed = yaml.load_all((walk.folder / "drover.yaml").read_text(), yaml.CSafeLoader)
        return {dig(obj, "spec.names.kind") for obj in printed}

    def sync_the_manager():
        kinds = printed_kinds()
        assert kinds >= {
            obj["kind"] for path in walk.folder.glob("fleet/*") for obj in yaml.safe_load_all(path.read_text())}
        walk.type("kubectl create namespace drover-system")
        walk.type("kubectl apply --server-side --dry-run=server -f drover.yaml")
        walk.lab.run(env=walk.reader.variables, install=["--controllers", walk.localised("core,aws")])
        walk.stack.callback(walk.lab.manager.stop_cleanly)
        walk.type(commands(walk.page)[0].line)
        assert printed_kinds() == kinds, "the tool would prune a CRD"

    walk.copy_fleet()
    if walk.cloud == "aks":
        walk.reads_as("core,aws", "core,azure")
    return {"kubectl apply": sync_the_manager}


def blocked_drain(walk):
    apply_fleet(walk)
    for node in nodes_of(walk).values():
        walk.lab.api.patch("Node", None, name_of(node), {"metadata": {"labels": {"pool": "web"}}})
    cluster = walk.stack.enter_context(Workloads(walk.lab))
    spread = {"maxSkew": 1, "topologyKey": HOSTNAME, "whenUnsatisfiable": "DoNotSchedule", "nodeTaintsPolicy": "Honor",
              "labelSelector": {"matchLabels": {"app": "db"}}}
    wait(lambda: all(HOSTNAME in node["metadata"]["labels"] for node in nodes_of(walk).values()), "the kubelets",
         period=1)
    cluster.deploy("shop", "db", 2, pod_spec(nodeSelector={"pool": "web"}, topologySpreadConstraints=[spread]))
    cluster.add_budget("shop", "db", minAvailable=2)
    cluster.wait_for_ready("shop", "db", 2)
    wait(lambda: walk.lab.api.get("PodDisruptionBudget", "shop", "db")["status"]["currentHealthy"] == 2, "the budget",
         period=1)


def check_status(walk):
    """Of a pool of two with one sick Node. It ticks nothing that it has not seen, and changes nothing."""
    def pool(options=""):
        output = walk.type(f"drover status -o json {options} 2>/dev/null")
        [cluster] = json.loads(output)["items"]
        return next(child for child in cluster["children"] if child["kind"] == "MachinePool")

    state = (walk.folder / ".drover" / "state.db").read_bytes()
    seen = pool()
    assert (seen["ready"], seen["reason"], seen["machines"]["ready"]) == (False, "NodeNotReady", 1)
    assert sorted(child["ready"] for child in seen["children"] if child["kind"] == "Machine") == (
        [] if walk.cloud == "aks" else [False, True])

    walk.save("closed", re.sub(r"127\.0\.0\.1:\d+", "127.0.0.1:9", (walk.folder / "prod.kubeconfig").read_text()))
    assert pool("--workload-kubeconfig closed")["ready"] is None
    unchecked = walk.type("drover status --workload-kubeconfig closed")
    assert "? 2/2 ready" in unchecked and "cannot see the Nodes" in unchecked and "✓" not in unchecked
    assert (walk.folder / ".drover" / "state.db").read_bytes() == state


def sick_node(walk):
    def delete_the_machine():
        assert "kubectl drain" in walk.type(f"drover replace {sick}", status=1)
        resize_aks_pool(walk, 1)

    apply_fleet(walk)
    sick = (max if walk.cloud == "aks" else min)(map(name_of, nodes_of(walk).values()))
    make_sick(walk, sick)
    check_status(walk)
    walk.reads_as("aks-web-12345678-vmss000001", sick)
    walk.reads_as(f"ip-10-0-0-10.{REGION}.compute.internal", sick)
    if walk.cloud != "aks":
        return None
    walk.skipped = ("Replace it now", "Have it replaced next time")
    return {"drover apply": delete_the_machine}


def bad_rollout(walk):
    apply_fleet(walk)
    if walk.cloud == "scale-set":
        image = f"/subscriptions/{SUBSCRIPTION}/resourceGroups/shop/providers/Microsoft.Compute/images/broken"
        walk.reads_as("imageLookupBaseOS: al2023", "vmSize: Standard_D4ds_v5")
        walk.reads_as("ami: {id: ami-broken}", f"image: {{id: {image}}}")


def lost_state(walk):
    def grow():
        walk.edit("fleet/web.yaml", "-  replicas: 2\n+  replicas: 3")
        walk.type("drover apply -f fleet/")
        keeps_its_nodes(walk)

    def remove_the_annotation():
        walk.edit("fleet/cluster.yaml", '-  annotations:\n-    drover/accept-old-state: "7"')

    apply_fleet(walk)
    return {"mv .drover damaged": grow, "mv .drover lost": remove_the_annotation}


def leave_drover(walk):
    apply_fleet(walk)
    keeps_its_nodes(walk)


def first_run(walk):
    shutil.copytree(ROOT / "scripts", walk.folder / "scripts")
    (walk.folder / "bin" / "python3").symlink_to(sys.executable)
    for name in "aws", "az":
        walk.save(f"bin/{name}", f'#!/bin/sh\ncd "{ROOT}/tests/e2e" && exec python3 -m lab.cloud_cli {name} "$@"\n')
        (walk.folder / "bin" / name).chmod(0o755)
    walk.clouds.send("PUT", walk.localised(SHOP), {"properties": {"kubernetesVersion": "1.34.1"}})
    keeps_its_nodes(walk)


def interrupt(walk, argv, during_the_clean_up):
    """Presses Ctrl-C while the group is being created, and again during the clean-up."""
    output = ""
    with subprocess.Popen([*argv, "--yes"], cwd=walk.folder, env=walk.reader.variables, text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, start_new_session=True) as script:
        for line in script.stdout:
            output += line
            if re.search(r"^ +\S+ +mp/|^3\. Deleting", line):
                os.killpg(script.pid, signal.SIGINT)
            if line.startswith("    deleting   Cluster"):
                during_the_clean_up(line.split("/")[-1].strip())
            if line.startswith("4. Checking"):  # The cloud's controller removes the Nodes of machines that have gone.
                for node in nodes_of(walk).values():
                    walk.lab.api.delete("Node", None, name_of(node))
    assert script.returncode == 1 and "Stopping: interrupted" in output, output
    return output


def stop_the_first_run(walk):
    first_run(walk)
    line = walk.localised(commands(walk.page)[BOTH.index(walk.cloud)].line)
    refused = walk.reader.type(f"echo n | {line}", status=1)
    assert "Cost: " in refused and "nothing was created" in refused and "1. Creating" not in refused

    output = interrupt(walk, line.split(), lambda _: None)
    assert output.endswith("Nothing is left.\nFailed.\n"), output
    assert not list(walk.folder.glob("drover-first-run-*"))
    if walk.cloud == "eks":
        assert not re.search("<name>(pending|running)<", walk.clouds.query("ec2", "DescribeInstances"))
        assert "trial" not in walk.clouds.query("autoscaling", "DescribeAutoScalingGroups")
        return
    assert json.loads(walk.clouds.send("GET", walk.localised(f"{SHOP}/agentPools")))["value"] == []

    def leave_a_node(group):
        walk.lab.api.create("Node", None, {"metadata": {"name": "left"},
                                           "spec": {"providerID": f"azure:///aks-{group}-1"}})

    impatient = "from scripts import first_run; first_run.SETTLING_SECONDS = 0; exit(first_run.main())"
    output = interrupt(walk, ["python3", "-c", impatient, *line.split()[1:]], leave_a_node)
    assert re.search(r"these are left: .*Node left.*\n.*Try again with: drover delete", output), output
    assert list(walk.folder.glob("drover-first-run-*/state.db"))


BOTH = ["eks", "aks"]
ON_THE_SIMULATED_CLOUD = {upgrade_kubernetes: BOTH, bad_rollout: ["eks", "scale-set"]}
# A cluster has room for one installation of drover, and for one set of Pods.
CLUSTERS = [{from_terraform: BOTH, patch_images: BOTH, gpu_and_spot: BOTH, cluster_autoscaler: BOTH,
             apply_from_ci: ["eks"], blocked_drain: ["eks"], sick_node: [*BOTH, "scale-set"], lost_state: BOTH,
             leave_drover: BOTH, first_run: BOTH, stop_the_first_run: BOTH},
            {flux_and_argo_cd: ["eks"]}, {flux_and_argo_cd: ["aks"]}, {apply_from_ci: ["aks"], blocked_drain: ["aks"]}]


def page_of(scene):
    return f"guides/{scene.__name__.removeprefix('stop_the_').replace('_', '-')}.md"


def walks(table):
    return [(scene, cloud) for scene, clouds in table.items() for cloud in clouds
            if re.search(os.environ.get("GUIDES", ""), f"{scene.__name__} {cloud}")]


def follow(scene, cloud, folder, lab=None):
    with Walk(page_of(scene), cloud, folder / f"{scene.__name__}-{cloud}", lab) as walk:
        events = scene(walk)
        if scene is not stop_the_first_run:
            walk.follow(is_run, events or {})


@pytest.mark.parametrize("scene, cloud", walks(ON_THE_SIMULATED_CLOUD))
def test_a_guide_on_the_simulated_cloud(scene, cloud, tmp_path):
    follow(scene, cloud, tmp_path)


def test_the_guides_that_need_a_cloud_and_a_cluster(tmp_path):
    """Side by side, as they mostly wait for instances to boot."""
    with contextlib.ExitStack() as stack:
        started = {}
        for table in filter(walks, CLUSTERS):
            lab = stack.enter_context(Lab(record=False, cloud_tokens=True))
            stack.enter_context(simulator(lab))  # It judges the tokens of all walks.
            let_cloud_identities_in(lab)
            threads = stack.enter_context(ThreadPoolExecutor(len(walks(table))))
            started |= {f"{scene.__name__} on {cloud}": threads.submit(follow, scene, cloud, tmp_path, lab)
                        for scene, cloud in walks(table)}
    failures = [f"{name}:\n{''.join(traceback.format_exception(walk.exception(), limit=-3))}"
                for name, walk in started.items() if walk.exception()]
    if failures:
        pytest.fail("\n".join(failures), pytrace=False)


def test_every_guide_is_followed_and_listed():
    followed = {page_of(scene) for table in (ON_THE_SIMULATED_CLOUD, *CLUSTERS) for scene in table}
    assert followed | {"guides/README.md"} == set(GUIDES)
    assert followed <= {f"guides/{name}" for name in re.findall(r"\((\S+?)\)", GUIDES["guides/README.md"].read_text())}


@pytest.mark.parametrize("page", GUIDES)
def test_every_block_is_one_that_a_walk_follows(page):
    starts = {"sh": "", "console": "$ ", "yaml": "# fleet/", "diff": "--- fleet/"}
    for language, text in blocks(page):
        assert text.startswith(starts[language]), text
    assert not [command for command in commands(page) if command.shown and not is_run(command)]


@pytest.mark.parametrize("shown, matches", [
    (["Plan: 2 machines.", "Done in 9s."], True), (["...", "Done in 9s."], True), (["Plan: 2 ...", "..."], True),
    (["Plan: 3 machines.", "..."], False), (["Plan: 2 machines."], False), (["Done in 9s.", "..."], False)])
def test_the_comparison_of_output(shown, matches):
    assert bool(shows("Using state file x\nPlan: 2  machines.\n\nDone in 1m2s.\n", shown)) == matches
