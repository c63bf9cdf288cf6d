import contextlib

import pytest
from support.checkpoints.laya import tiny_laya
from support.daemon import serve
from support.stores import postgres, store  # noqa: F401


@pytest.fixture
def start_on():
    """Starts a daemon of the test's own on a location."""
    with contextlib.ExitStack() as stack:
        yield lambda location, *flags, **options: stack.enter_context(
            serve(tiny_laya(), "--threads", 1, "--store", location, *flags, **options)
        )


@pytest.fixture
def start(start_on, store):  # noqa: F811
    return lambda *flags, **options: start_on(store.location, *flags, **options)


@pytest.fixture
def daemon(start):
    return start()
