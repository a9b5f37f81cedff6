"""--timeout and signals end a command at every stage."""
import signal
import socket

import pytest

from workspace import document, fleet


@pytest.fixture
def silent_kubeconfig(here):
    """Of a server that takes connections, and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as silent:
        yield here.write([document("v1", "Config", "", **{
            "current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
            "clusters": [{"name": "c", "cluster": {"server": f"https://127.0.0.1:{silent.getsockname()[1]}"}}],
            "users": [{"name": "u", "user": {"token": "t"}}]})], "config")


def ending(process):
    """Leaves standard input open, as a terminal does."""
    with process:
        try:
            assert process.wait(timeout=120) == 1
        finally:
            process.kill()
        return process.stderr.read()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGALRM])
def test_at_the_prompt(here, number):
    here.apply(fleet())
    before = here.state_bytes()
    process = here.start("apply", "-f", here.write(fleet(replicas=1)))
    seen = ""
    while not seen.endswith("[y/N] "):
        seen += process.stderr.read(1) or pytest.fail(seen)
    process.send_signal(number)
    assert ("timed out" if number == signal.SIGALRM else "interrupted") in ending(process)
    assert here.state_bytes() == before


@pytest.mark.parametrize("command", ["plan", "apply"])
def test_in_the_plan(here, silent_kubeconfig, command):
    source = here.write(fleet()[:1])
    process = here.start(command, "-f", source, "--workload-kubeconfig", silent_kubeconfig, "--timeout=1s")
    assert "timed out" in ending(process)
    assert not here.state.exists()


def test_while_reading_standard_input(here):
    assert "timed out after 1s" in ending(here.start("apply", "-f", "-", "--cloud=simulated", "--timeout=1s"))


def test_while_a_server_does_not_answer(here, silent_kubeconfig):
    process = here.start("apply", "-f", here.write(fleet()), "--kubeconfig", silent_kubeconfig, "--yes", "--timeout=1s")
    assert "timed out after 1s" in ending(process)
