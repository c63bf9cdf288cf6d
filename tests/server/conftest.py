import contextlib
import json

import pytest
from support.checkpoints.embed import tiny_embed
from support.checkpoints.laya import tiny_laya
from support.daemon import serve
from support.wire import gate


@pytest.fixture(scope="session")
def daemon():
    with serve(f"laya={tiny_laya()}", f"embed={tiny_embed()}", "--threads", 1) as running:
        yield running


@pytest.fixture
def start():
    """Starts a daemon of the test's own."""
    with contextlib.ExitStack() as stack:
        yield lambda *flags, **options: stack.enter_context(
            serve(f"laya={tiny_laya()}", "--threads", 1, *flags, **options)
        )


@pytest.fixture
def start_held(daemon, start, tmp_path):
    """Starts a daemon whose model "held" answers only once daemon.gate is set."""
    with gate(daemon) as remote:

        def start_held(*flags):
            config = tmp_path / "config.json"
            model = {"url": remote.url, "api": "systemone", "model": "laya"}
            config.write_text(json.dumps({"version": 1, "models": {"held": model}}))
            held = start("held", "--config", config, *flags)
            held.remote = remote
            held.gate = remote.open
            held.gate.clear()
            return held

        yield start_held
