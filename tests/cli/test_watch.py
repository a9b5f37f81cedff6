"""Steering an `apply --watch` on a state file: by other commands, and by SIGHUP."""
import contextlib
import fcntl
import os
import pty
import signal
import termios
import time

from workspace import fleet

WATCHING = "Keeping the fleet healthy"


def read_until(stream, text):
    seen = ""
    for line in stream:
        seen += line
        if text in line:
            return seen
    raise AssertionError(f"no '{text}' in:\n{seen}")


@contextlib.contextmanager
def watching(here, objects, *flags, status=0, **options):
    watcher = here.start("apply", "-f", here.write(objects), "--cloud", "simulated", "--watch", *flags, **options)
    try:
        read_until(watcher.stderr, WATCHING)
        yield watcher
    finally:
        watcher.terminate()
        watcher.send_signal(signal.SIGCONT)
        err = watcher.communicate()[1]
    assert watcher.returncode == status and "Sanitizer" not in err, err


def size(here):
    return here.get("md")[0]["spec"]["replicas"]


def test_edits_reach_the_command_that_has_the_file(here):
    here.apply(fleet(replicas=4))
    with watching(here, fleet(replicas=4)) as watcher:
        assert f"locked by process {watcher.pid}" in here.run("rollout", "pause", "md/web").stderr
        assert here.get("md")[0]["spec"]["paused"]
        done = here.run("scale", "md/web", "--replicas=2", "--yes")
        assert "2 machines to delete" in done.stdout and "carries on" not in done.stderr
        kept, replaced = sorted(here.machines())
        both = [here.start("replace", replaced, "--yes") for _ in range(2)]
        for command in both:
            err = command.communicate()[1]
            assert command.returncode == 0, err
        assert len(here.machines()) == 2 and here.machines() & {kept, replaced} == {kept}
        here.run("rollout", "resume", "md/web")
        assert "locked by" in here.run("delete", "md/web", "--yes", status=1).stderr
        assert "drover/planned-removals" not in here.get("md")[0]["metadata"]["annotations"]
    assert not list(here.state.parent.glob("*.mailbox"))


def test_a_watch_keeps_to_the_plan_of_an_edit_and_outlives_it(here):
    with watching(here, fleet(), "--yes") as watcher:
        asking = here.start("scale", "md/web", "--replicas=2")
        read_until(asking.stdout, "Plan: 1 machine to delete")
        here.write(fleet(replicas=5))
        watcher.send_signal(signal.SIGHUP)
        read_until(watcher.stderr, WATCHING)
        assert "the plan showed 1 of the machines" in asking.communicate("y\n")[1] and asking.returncode == 1
        assert len(here.machines()) >= 4
        assert "carries on" not in here.run("scale", "md/web", "--replicas=2", "--yes").stderr
        assert len(here.machines()) == 2


def test_replace_mends_a_group_that_has_failed(here):
    here.apply(fleet(replicas=1, image="broken", template_name="one"), status=1)
    [sick] = here.machines()
    with watching(here, fleet(replicas=1), "--yes"):
        here.run("replace", sick, "--yes")
        assert len(here.machines() - {sick}) == len(here.machines()) == 1


def test_an_edit_reaches_a_group_that_only_leaves_out(here):
    other = fleet()[-1]
    other["metadata"]["name"] = "other"
    here.apply(fleet() + [other])
    with watching(here, fleet() + [other], "--only", "md/other"):
        here.run("scale", "md/web", "--replicas=1", "--yes")
        assert len(here.machines()) == 4


def test_an_edit_outlives_the_command_that_it_joined(here):
    with watching(here, fleet(), status=-signal.SIGKILL) as watcher:
        first = min(here.machines())
        following, asking = here.start("replace", first, "--yes"), here.start("scale", "md/web", "--replicas=2")
        read_until(following.stdout, "changed")
        read_until(asking.stdout, "Plan:")
        watcher.kill()
        assert "this one carries on" in following.communicate()[1] and following.returncode == 0
        assert len(here.machines()) == 3 and first not in here.machines()
        assert "this one carries on" in asking.communicate("y\n")[1] and asking.returncode == 0
        assert len(here.machines()) == 2


def test_a_request_ends_with_its_sender(here):
    with watching(here, fleet()) as watcher:
        scaling = here.start("scale", "md/web", "--replicas=0")
        read_until(scaling.stdout, "Plan:")
        watcher.send_signal(signal.SIGSTOP)
        scaling.stdin.write("y\n")
        scaling.stdin.flush()
        while b"web" not in here.state.with_suffix(".db.mailbox").read_bytes():
            time.sleep(0.01)
        scaling.kill()
        scaling.communicate()
        assert "timed out" in here.run("rollout", "pause", "md/web", "--timeout=1s", status=1).stderr
        watcher.send_signal(signal.SIGCONT)
        here.run("rollout", "pause", "md/web")
        assert size(here) == 3 and "drover/planned-removals" not in here.get("md")[0]["metadata"]["annotations"]


def test_an_edit_waits_for_a_command_that_is_asking(here):
    here.apply(fleet())
    asking = here.start("apply", "-f", here.write(fleet(replicas=1)))
    read_until(asking.stdout, "Plan:")
    scaling = here.start("scale", "md/web", "--replicas=4")
    read_until(scaling.stderr, "Waiting until it runs the controllers")
    asking.communicate("n\n")
    assert "1 machine to create" in scaling.communicate()[0] and len(here.machines()) == 4


def test_sighup_applies_the_edited_files(here):
    def reload(objects, awaited):
        here.write(objects)
        watcher.send_signal(signal.SIGHUP)
        return read_until(watcher.stderr, awaited)

    with watching(here, fleet(), "--yes") as watcher:
        first, stray = here.machines(), {**fleet()[-1], "metadata": {"name": "web", "namespace": "x"}}
        assert "spec.replicas" in reload(fleet(replicas=-1), "Carrying on")
        assert "no objects" in reload([], "Carrying on")
        assert "belongs to Cluster lab" in reload([*fleet(replicas=1), stray], "Carrying on")
        here.run("rollout", "resume", "md/web")
        assert here.machines() == first

        for version, secret in ("v1.34.0", "another"), ("v1.35.0", "a third"):
            reload(fleet(replicas=2, version=version, secret=secret), WATCHING)
            assert [machine["spec"]["version"] for machine in here.get("machines")] == [version] * 2
        here.run("scale", "md/web", "--replicas=1", "--yes")


def test_sighup_removes_no_machine_unasked(here):
    with watching(here, fleet(), stdin=open(os.devnull)) as watcher:
        here.write(fleet(replicas=1))
        watcher.send_signal(signal.SIGHUP)
        assert "give --yes" in read_until(watcher.stderr, "Carrying on")
        assert size(here) == 3


def test_a_terminal_that_closes_applies_nothing(here):
    window, terminal = pty.openpty()
    with watching(here, fleet(), "--yes", stdin=terminal, start_new_session=True,
                  preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)) as watcher:
        here.write(fleet(replicas=1))
        os.close(window)
        assert watcher.wait(60) == 0 and size(here) == 3
    os.close(terminal)
