import os

import pytest
from support.checkpoints.embed import tiny_embed
from support.checkpoints.t5 import tiny_t5
from support.daemon import serve


@pytest.fixture(scope="module")
def daemon():
    with serve(f"t5={tiny_t5()}", f"embed={tiny_embed()}", key="the-key") as running:
        yield running


@pytest.fixture
def env(daemon):
    """The hosted service's settings are there too, and must be ignored."""
    return {
        **os.environ,
        "UMPIRE_URL": daemon.url,
        "UMPIRE_API_KEY": daemon.key,
        "TYPESAFE_BASE_URL": daemon.url + "/hosted",
        "TYPESAFE_API_KEY": "hosted-key",
        "TYPESAFE_DEFAULT_MODEL": "hosted-model",
    }
