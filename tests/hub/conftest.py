import pytest
from support.mock_hub import mock_hub

VARIABLES = [
    *["HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"],
    *["HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "HF_TOKEN_PATH", "HF_HUB_DISABLE_IMPLICIT_TOKEN"],
]


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A mock hub, and an environment that knows only it and empty caches."""
    for name in VARIABLES:
        monkeypatch.delenv(name, raising=False)
    with mock_hub() as hub:
        hub.cache, hub.prepared = tmp_path / "home/hub", tmp_path / "prepared"
        monkeypatch.setenv("HF_ENDPOINT", hub.url + "/")
        monkeypatch.setenv("HF_HOME", str(hub.cache.parent))
        monkeypatch.setenv("UMPIRE_CACHE", str(hub.prepared))
        monkeypatch.setenv("no_proxy", "*")
        yield hub
