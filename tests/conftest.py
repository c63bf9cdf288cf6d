import os
import tempfile

import pytest

pytest.register_assert_rewrite("support")


def pytest_configure(config):
    """Keeps prepared weights out of the user's own cache."""
    cache = tempfile.TemporaryDirectory(prefix="umpire-cache-")
    os.environ["UMPIRE_CACHE"] = cache.name
    config.add_cleanup(cache.cleanup)


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="also run the tests marked `full`")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--full"):
        slow = [item for item in items if item.get_closest_marker("full")]
        config.hook.pytest_deselected(items=slow)
        items[:] = [item for item in items if item not in slow]
