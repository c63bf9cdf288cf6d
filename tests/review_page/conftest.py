import contextlib

import pytest
from support.browser import browser, visit  # noqa: F401
from support.checkpoints.laya import tiny_laya
from support.daemon import serve


@pytest.fixture
def start(tmp_path):
    """Starts a daemon on an empty store, whose file is daemon.store."""
    with contextlib.ExitStack() as stack:

        def start(*flags, **options):
            store = tmp_path / "store.db"
            daemon = serve(tiny_laya(), "--threads", 1, "--store", store, *flags, **options)
            daemon = stack.enter_context(daemon)
            daemon.store = store
            return daemon

        yield start
