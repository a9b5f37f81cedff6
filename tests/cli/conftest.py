import pytest

from workspace import Workspace


@pytest.fixture
def here(tmp_path):
    return Workspace(tmp_path)
