import pytest
from support.browser import browser, visit  # noqa: F401
from support.checkpoints.embed import tiny_embed
from support.checkpoints.t5 import tiny_t5
from support.daemon import serve


@pytest.fixture(scope="module")
def daemon():
    with serve(f"t5={tiny_t5()}", f"embed={tiny_embed()}", "--max-request-tokens", 4000) as running:
        yield running
