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


@pytest.fixture
def store_env(env, tmp_path):
    """For a daemon with a store, where the usual key may do everything."""
    keys = tmp_path / "keys"
    keys.write_text(f"{env['UMPIRE_API_KEY']} admin\nask-key ask\n")
    with serve(tiny_embed(), "--store", tmp_path / "store.db", "--api-key-file", keys) as running:
        yield env | {"UMPIRE_URL": running.url}
