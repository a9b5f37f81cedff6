"""What a person reads: in a narrow terminal, and with nothing said twice."""
import json
import re

import pytest

from workspace import EXAMPLES, fleet


@pytest.mark.parametrize("columns", [60, 80])
def test_nothing_is_wider_than_the_window_and_no_cause_is_cut_off(here, columns):
    here.apply(fleet())
    failing = ["-f", here.write(fleet(image="broken")), "--yes"]
    last_frame = here.on_terminal(columns, "apply", *failing, status=1).rpartition("GROUP")[2].partition("drover:")[0]
    tree = here.on_terminal(columns, "status")
    for screen in last_frame, tree, here.on_terminal(columns, "plan", *failing[:2], status=1), \
            here.on_terminal(columns, "history"):
        assert max(map(len, screen.splitlines())) <= columns, screen
    for screen in last_frame, tree:
        assert re.search(r"Node \S+ has Ready False.* and no progress for", " ".join(screen.replace("│", "").split()))
    body = tree.partition("Cluster default/lab")[2].splitlines()[1:]
    assert all(line[0] in "├└│ " for line in body), tree


def test_status_says_how_old_it_is_and_has_json(here):
    here.apply(fleet(replicas=12))
    said = here.run("status").stderr
    assert re.search(r"No controller runs, so these facts are at least \w+ old.* checked just now", said)
    status = json.loads(here.run("status", "-o", "json").stdout)
    [cluster] = status["items"]
    [deployment] = cluster["children"]
    assert status["idleSince"] and deployment["ready"] and deployment["machines"]["upToDate"] == 12
    assert {(machine["name"], machine["node"]) for machine in deployment["children"][0]["children"]} == {
        (machine["metadata"]["name"], machine["status"]["nodeRef"]["name"]) for machine in here.get("machines")}

    here.apply("fleet.yaml")  # It changes nothing, but it has looked.
    assert json.loads(here.run("status", "-o", "json").stdout)["idleSince"] >= status["idleSince"]
    with here.start("apply", "-f", "fleet.yaml", "--watch") as watcher:
        try:
            next(line for line in watcher.stderr if "Keeping" in line)
            assert "No controller" not in here.run("status").stderr
            assert "idleSince" not in here.run("status", "-o", "json").stdout
        finally:
            watcher.terminate()


@pytest.mark.parametrize("name, facts", [
    ("aws-deployment", r"eu-west-1\w .* c6i.xlarge +(yes|no) +ami-\w+"),
    ("aws-pool", r"eu-west-1\w .* \w+\.\w*large +(yes|no) +ami-\w+"),
    ("azure-deployment", r"Standard_\w+ +(yes|no) +\S+"),
    ("azure-scale-set", r"Standard_\w+ +(yes|no) +\S+")])
def test_machines_show_their_instances(here, name, facts):
    here.apply(EXAMPLES / f"{name}.yaml")
    heading, *rows = here.run("get", "machines").stdout.splitlines()
    assert re.search(r" ZONE .* TYPE +SPOT +IMAGE$", heading)
    assert len(rows) == 3 and all(re.search(facts + "$", row) for row in rows), rows
    narrow = here.on_terminal(80, "get", "machines")
    assert max(map(len, narrow.splitlines())) <= 80 and re.search("NAME +ZONE .*TYPE +SPOT", narrow), narrow


def test_a_spot_instance_shows_as_one(here):
    text = (EXAMPLES / "aws-deployment.yaml").read_text()
    (here.folder / "spot.yaml").write_text(text.replace("c6i.xlarge\n", "c6i.xlarge\n      spotMarketOptions: {}\n"))
    for path, word in (EXAMPLES / "aws-deployment.yaml", "no"), ("spot.yaml", "yes"):
        here.apply(path, "--state", f"{word}.db")
        assert here.run("get", "machines", "--state", f"{word}.db").stdout.count(f" {word} ") == 3


def test_selectors(here):
    here.apply(fleet(replicas=1, labels={"team": "a", "example.com/empty": ""}))
    for selector, count in {"team=a": 1, "team==a": 1, "team!=a": 0, "team=b": 0, "team": 1, "!team": 0, "!other": 1,
                            "team in (b, a)": 1, "team notin (a,b)": 0, "team=a,other": 0, "other!=x, team = a": 1,
                            "example.com/empty=": 1, "team=": 0}.items():
        assert len(here.run("get", "machines", "-l", selector, "-o", "name").stdout.split()) == count, selector
    for selector in "", " ", "=a", "team=a,", "team in a", "team in (a", "team=a=b", "team>1", "!team=a":
        here.run("get", "machines", "-l", selector, status=2)
    here.run("get", "machines", "web", "-l", "team", status=2)


def test_a_plan_says_each_thing_once(here):
    def said(source, **options):
        done = here.run("plan", "-f", here.path_of(source), **options)
        return done.stdout + done.stderr

    here.apply(fleet())
    assert said(fleet(version="v1.34.0")).count("v1.33.0 → v1.34.0") == 1
    assert here.apply(fleet(image="broken"), status=1).stderr.partition("drover:")[2].count("Ready False") == 1
    assert said(fleet(image="broken"), status=1).count("no health check replaces it") == 1
    text = (EXAMPLES / "aws-pool.yaml").read_text()
    (here.folder / "bad.yaml").write_text(re.sub(r"iamInstanceProfile: .*", "iamInstanceProfile: missing", text))
    assert said("bad.yaml", status=1).count("has no instance profile missing") == 1


def test_an_unchanged_secret_is_not_changed(here):
    here.apply(fleet())
    for path in "fleet.yaml", here.write(fleet(), "renamed.yaml"):
        assert re.search("unchanged +Secret", here.apply(path).stdout)
    assert re.search("unchanged +Secret", here.apply("-", stdin=(here.folder / "fleet.yaml").read_text()).stdout)
    assert re.search(r"\nchanged +Secret", here.apply(fleet(secret="another")).stdout)


def test_a_pool_shows_old_and_new(here):
    here.apply(EXAMPLES / "aws-pool.yaml")
    here.variables["KUBERNETES_VERSION"] = "v1.34.1"
    log = here.apply(EXAMPLES / "aws-pool.yaml").stderr
    assert re.search(r"mp/frontend +old 2  new [12] ", log) and re.search(r"old 0  new 3 +ready 3/3  done", log)
