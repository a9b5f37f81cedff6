"""The state file under crashes, damage and full disks. KILLS=200 makes a longer run."""
import lzma
import os
import random
import re
import resource
import shutil
import signal
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest
import yaml

from workspace import EXAMPLES, fleet

FIXTURES = Path(__file__).parent / "fixtures"


def sql(here, statement):
    with closing(sqlite3.connect(here.state)) as database, database:
        return database.execute(statement).fetchall()


def aws_fleet(here, version, replicas=8):
    """AWS machines, so that the cloud's own records can be compared with the objects."""
    text = (EXAMPLES / "aws-deployment.yaml").read_text()
    documents = list(yaml.safe_load_all(text))
    (deployment,) = [each for each in documents if each["kind"] == "MachineDeployment"]
    deployment["spec"]["replicas"] = replicas
    deployment["spec"]["template"]["spec"]["version"] = version
    return here.write(documents)


def assert_whole(here, version, replicas=8):
    machines = here.get("machines")
    ids = sorted(machine["spec"]["providerID"] for machine in machines)
    assert [machine["spec"]["version"] for machine in machines] == [version] * replicas
    for kind in ("awsmachines", "nodes"):
        assert sorted(each["spec"]["providerID"] for each in here.get(kind)) == ids
    running = sql(here, "SELECT key FROM loose WHERE key LIKE 'aws/%/i-%' AND body NOT LIKE '%\"terminated\"%'")
    assert sorted(key.rsplit("/", 1)[1] for (key,) in running) == sorted(each.rsplit("/", 1)[1] for each in ids)


def await_first_write(process):
    assert any(line.startswith(("created", "changed", "unchanged")) for line in process.stdout)


def test_kills_lose_and_double_nothing(here):
    dice = random.Random(1)
    began = time.monotonic()
    here.apply(aws_fleet(here, "v1.33.0"))
    patience = time.monotonic() - began
    kills = patch = 0
    while kills < int(os.environ.get("KILLS", "6")):
        patch += 1
        source = aws_fleet(here, f"v1.33.{patch}")
        for _ in range(3):
            victim = here.start("apply", "-f", source, "--yes")
            await_first_write(victim)
            time.sleep(dice.uniform(0, patience))
            victim.kill()
            victim.communicate()
            kills += victim.returncode == -signal.SIGKILL
        here.apply(source)
        assert_whole(here, f"v1.33.{patch}")


def test_it_resumes_after_ctrl_c(here):
    for _ in range(10):  # On a busy computer, the signal can come after the work is done.
        shutil.rmtree(here.state.parent, ignore_errors=True)
        victim = here.start("apply", "-f", here.write(fleet(replicas=150)), "--cloud", "simulated", "--yes")
        await_first_write(victim)
        victim.send_signal(signal.SIGINT)
        err = victim.communicate()[1]
        if "ready 150/150" not in err:
            break
    assert "interrupted; the same command carries on" in err and victim.returncode == 1
    assert "no apply is running" in here.run("rollout", "status", "md/web", status=1).stderr
    here.apply("fleet.yaml")
    assert len(here.machines()) == len(here.get("nodes")) == 150


def test_a_failed_write_stops_it_and_loses_nothing(here):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (700_000, 700_000))

    here.apply(aws_fleet(here, "v1.33.0"))
    source = aws_fleet(here, "v1.33.1")
    err = here.apply(source, status=1, preexec_fn=limit_file_size).stderr
    assert re.search("state.db: (File too large|disk I/O error)", err)
    here.apply(source)
    assert_whole(here, "v1.33.1")


@pytest.fixture
def small_disk(here):
    """The state file's folder, as a file system of its own."""
    folder = here.state.parent
    folder.mkdir()
    mount = subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", folder], capture_output=True, text=True)
    if mount.returncode != 0:
        pytest.skip(f"cannot mount a tmpfs: {mount.stderr.strip()}")
    yield folder
    subprocess.run(["umount", folder], check=True)


def fill(disk, leaving):
    filler = disk / "filler"
    filler.write_bytes(bytes(shutil.disk_usage(disk).free - leaving))
    return filler


@pytest.mark.parametrize("room", [0, 40 << 10, 400 << 10], ids=["at-once", "while-storing", "mid-rollout"])
def test_a_full_disk_stops_it_and_it_carries_on_once_there_is_room(here, small_disk, room):
    here.apply(aws_fleet(here, "v1.33.0"))
    source = aws_fleet(here, "v1.33.1")
    filler = fill(small_disk, room)
    assert re.search("disk is full|No space left", here.apply(source, status=1).stderr)
    filler.unlink()
    assert len(here.machines()) in (8, 9)
    here.apply(source)
    assert_whole(here, "v1.33.1")


def test_of_two_applies_started_at_once_one_builds_the_fleet(here):
    source = aws_fleet(here, "v1.33.0")
    both = [here.start("apply", "-f", source, "--cloud", "simulated", "--yes") for _ in range(2)]
    for process, other in both, both[::-1]:
        err = process.communicate()[1]
        assert process.returncode == 0 or f"locked by process {other.pid}" in err, err
    assert 0 in [process.returncode for process in both]
    assert_whole(here, "v1.33.0")


def edit_bytes(here, edit):
    here.state.write_bytes(edit(here.state.read_bytes()))


@pytest.mark.parametrize("spoil, cause", [
    (lambda here: sql(here, "PRAGMA user_version = 2"), "format 2"),
    (lambda here: sql(here, "PRAGMA application_id = 7"), "damaged"),
    (lambda here: edit_bytes(here, lambda data: b"apiVersion: v1\n" * 100), "damaged"),
    (lambda here: edit_bytes(here, lambda data: data[:len(data) // 2]), "damaged"),
    (lambda here: edit_bytes(here, lambda data: data.replace(b'"replicas":3', b'"replicas":0')), "damaged"),
], ids=["newer", "foreign", "text", "truncated", "flipped"])
def test_a_spoilt_file_is_refused_untouched(here, spoil, cause):
    here.apply(fleet())
    spoil(here)
    before = here.state_bytes()
    assert cause in here.apply("fleet.yaml", status=1).stderr
    assert cause in here.run("get", "md", status=1).stderr
    assert here.state_bytes() == before


def test_a_moved_file_can_be_read_but_cannot_act(here):
    here.apply(fleet())
    sql(here, "INSERT INTO settings VALUES ('moved', 'https://example.com')")
    assert "moved to https://example.com" in here.apply("fleet.yaml", status=1).stderr
    assert len(here.machines()) == 3


def test_the_simulated_clock_carries_on(here):
    here.apply(fleet(replicas=10))
    here.apply(fleet(replicas=10, version="v1.34.0"))
    latest = max(machine["metadata"]["creationTimestamp"] for machine in here.get("machines"))
    first = here.machines()
    here.apply(fleet(replicas=11, version="v1.34.0"))
    (added,) = [machine for machine in here.get("machines") if machine["metadata"]["name"] not in first]
    assert added["metadata"]["creationTimestamp"] > latest


def test_format_1_still_opens(here):
    here.state.parent.mkdir()
    here.state.write_bytes(lzma.decompress((FIXTURES / "format-1.db.xz").read_bytes()))
    first = here.machines()
    here.apply(fleet(replicas=4))
    assert len(first) == 3 and here.machines() > first


def test_removing_the_lock_file_admits_no_second_writer(here):
    watcher = here.start("apply", "-f", here.write(fleet()), "--cloud", "simulated", "--yes", "--watch")
    try:
        assert any("until interrupted" in line for line in watcher.stderr)
        here.state.with_suffix(".db.lock").unlink()
        (here.folder / "other-name.db").hardlink_to(here.state)
        for state in here.state, "other-name.db":
            assert "locked by" in here.apply(fleet(replicas=5), "--state", state, status=1).stderr
    finally:
        watcher.terminate()
        watcher.communicate()
    assert len(here.machines()) == 3


@pytest.mark.parametrize("is_killed", [False, True], ids=["during-an-apply", "after-a-crash"])
def test_a_backup_has_what_is_only_in_the_log(here, is_killed):
    here.apply(aws_fleet(here, "v1.33.0", 2))
    watcher = here.start("apply", "-f", aws_fleet(here, "v1.33.0", 4), "--yes", "--watch")
    try:
        assert any("until interrupted" in line for line in watcher.stderr)
        if is_killed:
            watcher.kill()
            watcher.wait()
        assert here.state.with_suffix(".db-wal").stat().st_size > 0
        here.run("backup", "copy.db")
    finally:
        watcher.kill()
        watcher.communicate()
    assert [(path.name, path.stat().st_mode & 0o777) for path in here.folder.glob("copy.db*")] == [("copy.db", 0o600)]
    assert "exists" in here.run("backup", "copy.db", status=1).stderr

    machines = here.machines()
    shutil.rmtree(here.state.parent)
    here.state.parent.mkdir()
    (here.folder / "copy.db").rename(here.state)
    here.apply("fleet.yaml")
    assert here.machines() == machines and sql(here, "PRAGMA journal_mode") == [("wal",)]
    assert_whole(here, "v1.33.0", 4)


def test_a_second_writer_can_wait(here):
    apply = ["apply", "--cloud", "simulated", "--yes", "-f"]
    watcher = here.start(*apply, here.write(fleet()), "--watch")
    try:
        assert any("until interrupted" in line for line in watcher.stderr)
        second = here.start(*apply, here.write(fleet(replicas=5), "more.yaml"), "--wait")
        assert any("Waiting for the command" in line for line in second.stderr)
    finally:
        watcher.terminate()
        watcher.communicate()
    second.communicate()
    assert second.returncode == 0 and len(here.machines()) == 5
