"""drover's AWS client and its simulator, each checked by software that others wrote."""
import re
import subprocess
import sys
from pathlib import Path

import pytest

sys.path += [str(Path(__file__).resolve().parents[1] / folder) for folder in ("cli", "e2e")]
from workspace import Workspace  # noqa: E402


@pytest.fixture(autouse=True)
def no_real_account(monkeypatch, tmp_path):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "absent"))
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "absent"))


@pytest.fixture
def here(tmp_path):
    return Workspace(tmp_path)


@pytest.fixture
def simulator(here):
    process = here.start("simulator", "--listen", "127.0.0.1:0", stderr=subprocess.STDOUT)
    try:
        yield "http://127.0.0.1:" + re.search(r"port (\d+)", process.stdout.readline()).group(1)
    finally:
        process.terminate()
    assert "Sanitizer" not in process.communicate(timeout=30)[0]
