import pytest
from support.mock_hub import mock_hub


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A mock hub, and an environment that knows only it and empty caches."""
    for name in ("HF_HUB_CACHE", "HF_TOKEN", "HF_TOKEN_PATH", "HF_HUB_OFFLINE"):
        monkeypatch.delenv(name, raising=False)
    with mock_hub() as hub:
        hub.cache, hub.prepared = tmp_path / "home/hub", tmp_path / "prepared"
        monkeypatch.setenv("HF_ENDPOINT", hub.url + "/")
        monkeypatch.setenv("HF_HOME", str(hub.cache.parent))
        monkeypatch.setenv("UMPIRE_CACHE", str(hub.prepared))
        monkeypatch.setenv("no_proxy", "*")
        yield hub
