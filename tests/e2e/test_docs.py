"""The docs' commands are typed as they stand, and their YAML, options and links are checked."""
import json
import re
import shlex
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from lab import Lab
from lab.api import nest, wait
from lab.fleet import condition, merged
from lab.managers import ROOT, Drover, drover_binary
from lab.simulator import EXAMPLES, let_cloud_identities_in, simulator
from manual import GUIDES, PAGES, Command, Reader, blocks, commands

# Each command must match a pattern of one of these two tables. The first match counts.
NOT_RUN = {
    r"make |(\w+=\S+ )*(\S+ )?(build/)?(tests|bench|tools)/": "builds, tests or measures drover itself",
    r"sudo ": "changes the computer",
    r"aws |export .*\$\(az ": "needs a cloud account",
    r"kubectl .* rollout status ": "the lab runs no Pods",
    r"kubectl apply .*-k ": "needs `make kustomize`; test_deployment_objects.py applies such a folder",
    r"kubectl apply .* cluster-api-components": "needs upstream's release; test_install.py goes back by other means",
}
# The exit status, and a pattern for what is printed or written to a file.
RESULTS = {
    r"drover validate examples/": (0, r" 0 invalid"),
    r".*\| drover validate -": (1, r"1 invalid"),
    r"sed .*missing.*\| drover plan ": (1, r"The preflight failed\."),
    r"IMAGE=broken drover apply ": (1, r"RolledBack"),
    r"KUBERNETES_VERSION=\S+ drover plan ": (0, r"Plan: \d+ machines to replace\."),
    r"drover plan -f fleet/$": (0, r"Plan: .* to adopt\."),
    r"drover plan +-f workers": (0, r"Plan: 3 machines to create\."),
    r"(\w+=\S+ )?drover apply ": (0, r"Done in .*: [1-9] machines ready"),
    r"drover delete ": (0, r"deleted\n(.*\n)*Done in"),
    r"drover import ": (0, r"Nothing was changed"),
    r"drover status": (0, r"Machine\w+ \w+ +. \d/\d ready"),
    r"drover history .*-o json": (0, r'"action": "ended".*"reason": "Outdated"'),
    r"drover history ": (0, r"apply by (.*\n)+.*md/web  joined  node="),
    r"drover rollout status ": (0, r"nothing left to wait for"),
    r"drover rollout history ": (0, r"spec\.template\.spec\.\S+: \S+ → "),
    r"drover rollout (undo|restart) ": (0, r"Done in .*: 6 machines ready"),
    r"drover rollout (pause|resume) ": (0, r"changed +MachineDeployment"),
    r"drover explain md.spec.rollout": (0, r"rollingUpdate"),
    r"drover explain md.metadata": (0, r"drover/canary"),
    r"drover schema ": (0, r'"progressDeadlineSeconds"'),
    r"drover convert ": (0, r"apiVersion: cluster.x-k8s.io/v1beta\d\nkind: MachineDeployment"),
    r"drover install .*--print-rbac": (0, r"drover-apply created"),
    r"drover install .*--dry-run": (0, r"can be installed"),
    r"drover install ": (0, r"Installed"),
    r"drover uninstall": (0, r"Removed drover's manager"),
    r"drover manager ": (0, r"starting the controllers"),
    r"drover move ": (0, r"Moved"),
    r"kubectl .*(scale|delete) ": (0, r"scaled|deleted"),
    r"kubectl .*create secret ": (0, r"created"),
}
REFERENCE = [page for page in PAGES if page not in GUIDES]  # test_guides.py checks the blocks of the guides.
# test_no_manager.py types the commands of team.md, and test_import.py those of import.md and the README.
LAB_PAGES = ["README.md", "apply.md", "aws.md", "azure.md", "import.md", "kubernetes.md", "switching.md", "team.md"]
INDEX = ROOT / "docs" / "README.md"
DEPLOYMENT = "drover apply -f examples/deployment.yaml --cloud simulated"


def entry(table, command):
    return next((value for pattern, value in table.items() if re.match(pattern, command.line)), None)


def runnable(page):
    return [command for command in commands(page) if not entry(NOT_RUN, command)]


def check(reader, command):
    status, pattern = entry(RESULTS, command)
    output = reader.type(command.line, status)
    if target := re.search(r" > (\S+)$", command.line):
        output += (reader.folder / target[1]).read_text()
    assert re.search(pattern, output), f"$ {command.line}\n{output}"
    assert not set(command.shown) - {"...", *map(str.strip, output.splitlines())}, output


def code_in(page, language, key):
    [text] = [text for kind, text in blocks(page) if kind == language and key in yaml.safe_load(text)]
    return yaml.safe_load(text)


@pytest.mark.parametrize("page", REFERENCE)
def test_every_block_is_checked_or_has_a_reason(page):
    assert {language for language, _ in blocks(page)} <= {"sh", "console", "yaml", "json", "c", "mermaid"}
    assert not [command.line for command in runnable(page) if not entry(RESULTS, command)]
    for language, text in blocks(page):
        if language == "yaml":
            assert yaml.safe_load(text).keys() & {"metadata", "jobs", "repos"}, text
        if language == "json":  # The policies are enforced by `make interop-aws`.
            assert json.loads(text).keys() & {"summary", "Statement"}, text


@pytest.mark.parametrize("page", [page for page in REFERENCE if page not in LAB_PAGES and runnable(page)])
def test_commands_that_need_no_server(page, tmp_path):
    reader = Reader(tmp_path)
    if page == "rollouts.md":
        reader.type(f"for patch in 0 1 2; do KUBERNETES_VERSION=v1.34.$patch {DEPLOYMENT} --yes; done")
    for command in runnable(page):
        check(reader, command)


@pytest.mark.parametrize("example", sorted(EXAMPLES.glob("*.yaml")), ids=lambda path: path.name)
def test_commands_at_the_top_of_an_example(example, tmp_path):
    reader, lines = Reader(tmp_path), re.findall(r"^#   (.+)", example.read_text(), re.MULTILINE)
    assert lines
    for line in lines:
        check(reader, Command(line, []))


def add_upstream(lab):
    """Only the names: test_install.py has the real thing."""
    lab.api.create("Namespace", None, {"metadata": {"name": "capi-system"}})
    made = lab.plane.kubectl("-n", "capi-system", "create", "deployment", "capi-controller-manager", "--image=none")
    assert made.returncode == 0, made.stderr
    for kind in "Mutating", "Validating":
        lab.api.create(f"{kind}WebhookConfiguration", None,
                       nest("metadata.name", f"capi-{kind.lower()}-webhook-configuration"))


def test_commands_that_need_a_cluster_or_a_cloud(tmp_path):
    def new_reader(name, manifest, example):
        reader = Reader(tmp_path / name, cloud)
        reader.put(manifest, EXAMPLES / example)
        for kubeconfig in ".kube/config", "prod.kubeconfig", "management.kubeconfig", "workload.kubeconfig":
            reader.put(kubeconfig, lab.plane.kubeconfig_file("lab"))
        return reader

    def follow(reader, page):
        for command in runnable(page):
            line = command.line.replace(":9443", f":{manager.webhook_port}").replace(":9440", f":{manager.health_port}")
            if line.startswith("drover manager"):
                process = lab.plane.spawn("typed", [drover_binary(), *shlex.split(line)[1:]], reader.variables)
                process.wait_until(manager.is_ready, "the manager")
                manager.wait_for_admission()
                wait(lambda: re.search(entry(RESULTS, command)[1], process.log.read_text()), "the controllers")
                process.child.terminate()
                assert process.child.wait() == 0
                continue
            if line.startswith("drover move"):  # The lab runs no Pods, so the manager runs beside it.
                lab.run(env=cloud)
            check(reader, Command(line, command.shown))

    def ready_machines():
        return sum(condition(machine, "Ready") == "True" for machine in lab.api.get("Machine")["items"])

    with Lab(cloud_tokens=True) as lab, simulator(lab) as cloud:
        let_cloud_identities_in(lab)
        manager = Drover(lab.plane, drover_binary())
        readers = {"apply.md": new_reader("apply", "fleet/pool.yaml", "aks-pool.yaml"),
                   "aws.md": new_reader("aws", "workers.yaml", "aws-pool.yaml"),
                   "azure.md": new_reader("azure", "workers.yaml", "azure-scale-set.yaml")}
        with ThreadPoolExecutor() as side_by_side:
            list(side_by_side.map(follow, readers.values(), readers))
        reader = readers["azure.md"]  # Whose fleet is the one to be moved.
        follow(reader, "kubernetes.md")
        add_upstream(lab)
        follow(reader, "switching.md")
        wait(lambda: ready_machines() == 3, "the moved Machines", period=0.5)
        lab.manager.stop_cleanly()


def test_yaml_fragments_fit_a_deployment(tmp_path):
    reader = Reader(tmp_path)
    objects = yaml.safe_load_all(reader.type("drover convert --to v1beta2 examples/deployment.yaml"))
    [deployment] = [obj for obj in objects if obj["kind"] == "MachineDeployment"]
    fragments = [yaml.safe_load(text) for page in REFERENCE for language, text in blocks(page) if language == "yaml"]
    fragments = [fragment for fragment in fragments if "metadata" in fragment]
    assert fragments
    for fragment in fragments:
        whole = fragment if "kind" in fragment else merged(deployment, fragment)
        (tmp_path / "block.yaml").write_text(yaml.safe_dump(whole))
        assert "1 valid" in reader.type("drover validate --strict block.yaml")


def test_the_json_of_a_plan(tmp_path):
    reader, shown = Reader(tmp_path), code_in("plan.md", "json", "summary")
    reader.type(DEPLOYMENT)
    plan = json.loads(reader.type("KUBERNETES_VERSION=v1.34.1 drover plan -f examples/deployment.yaml -o json 2>log"))
    assert shown.pop("groups")[0].items() <= plan["groups"][0].items() and shown.items() <= plan.items()


UPGRADE = "sed -i s/v1.33.5/v1.34.1/ fleet/web.yaml"


def test_the_pull_request_job(tmp_path):
    def comment():
        for step in code_in("plan.md", "yaml", "jobs")["jobs"]["plan"]["steps"]:
            if "run" in step:
                output = reader.type(step["run"].replace("${{ github.event.number }}", "7"))
        return output

    reader = Reader(tmp_path)
    (tmp_path / "bin" / "gh").write_text('#!/bin/sh\n[ "$1 $2 $3 $4" = "pr comment 7 --body-file" ] && cat "$5"\n')
    (tmp_path / "bin" / "gh").chmod(0o755)
    reader.put("fleet/web.yaml", EXAMPLES / "deployment.yaml")
    assert "6 machines to create" in comment()
    reader.put("base/fleet/web.yaml", EXAMPLES / "deployment.yaml")
    reader.type(UPGRADE)
    assert "6 machines to replace" in comment()


def test_the_hooks_before_a_commit(tmp_path):
    validate, plan = (hook["entry"] for hook in code_in("plan.md", "yaml", "repos")["repos"][0]["hooks"])
    commit = "git -c user.name=test -c user.email=test@example.com commit -q --allow-empty -m test"
    reader = Reader(tmp_path)
    reader.type(f"git init -q && {commit}")
    reader.put("fleet/web.yaml", EXAMPLES / "deployment.yaml")
    assert "0 invalid" in reader.type(f"{validate} fleet/web.yaml")
    reader.type(plan)  # The first commit can replace nothing.
    reader.type(f"git add fleet && {commit} && {UPGRADE}")
    assert "6 machines to replace" in reader.type(plan, status=3)


def test_commands_in_the_text_have_their_options(tmp_path):
    reader, options = Reader(tmp_path), {}
    for path in PAGES.values():
        for name, rest in re.findall(r"`drover (\w+)([^`]*)`", path.read_text()):
            options.setdefault(name, set()).update(re.findall(r"(?<![\w-])--?[a-z][\w-]*", rest))
    for name, used in options.items():
        assert used <= {"--help", *re.findall(r"--?[a-z][\w-]*", reader.type(f"drover {name} --help"))}, name


@pytest.mark.parametrize("page", [*PAGES.values(), INDEX, ROOT / "CHANGELOG.md", ROOT / "schemas" / "README.md"],
                         ids=lambda path: str(path.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_index_lists_every_page():
    listed = {INDEX.parent / file for file in re.findall(r"\]\(([^)#]+)", INDEX.read_text())}
    assert {PAGES[page] for page in REFERENCE} - listed == {ROOT / "README.md"}


def all_source():
    return "".join(path.read_text() for path in (ROOT / "src").rglob("*.c"))


def test_quoted_code_is_in_the_source():
    source, quoted = all_source(), [text for language, text in blocks("architecture.md") if language == "c"]
    assert quoted and not [text for text in quoted if text not in source]


def test_troubleshooting_has_every_reason_for_failing():
    reasons = set(re.findall(r'result_failed\(\s*[^,]+,\s*"(\w+)"', all_source()))
    assert reasons and not reasons - set(re.findall(r"`(\w+)`", PAGES["troubleshooting.md"].read_text()))
