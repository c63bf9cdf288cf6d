import pytest
from support.repository import Repository
from support.stores import postgres  # noqa: F401


@pytest.fixture
def repository(tmp_path):
    return Repository(tmp_path / "repository")
