import pytest
from support.asking import write_config
from support.checkpoints.chat import tiny_chat
from support.checkpoints.embed import tiny_embed
from support.checkpoints.gliner import tiny_gliner
from support.checkpoints.laya import tiny_laya
from support.checkpoints.t5 import tiny_t5
from support.daemon import serve
from support.scripted import scripted

HALF = {"min_confidence": 0.5}
PROFILES = {
    "cascade": {"models": ["a", "b"], "mode": "cascade", "thresholds": HALF},
    **{
        f"cascade-to-{second}": {"models": ["laya", second], "mode": "cascade"}
        for second in ["t5", "gliner", "chat"]
    },
    "choices-only": {"models": ["a", "b"], "check_types": ["choice"]},
    "strict": {"models": ["a"], "thresholds": {"min_confidence": 0.8, "no_below": 0.02}},
    "lenient": {"models": ["a", "b"], "allow_reasons": ["disagreement"], "thresholds": HALF},
    "refusing": {"models": ["a", "b"], "refuse_on": ["disagreement", "check_failed"]},
    "cutting": {"models": ["laya"], "long_state": "cut", "allow_reasons": ["truncated"]},
}


@pytest.fixture(scope="session")
def remote():
    with scripted() as server:
        yield server


@pytest.fixture(scope="session")
def config(remote):
    """A tiny model of each family, scripted ones, and profiles of them."""
    models = {
        "laya": {"source": tiny_laya(), "languages": ["en"]},
        "gliner": {"source": tiny_gliner()},
        "embed": {"source": tiny_embed(), "languages": ["en", "zh"]},
        "t5": {"source": tiny_t5(), "languages": ["*"]},
        "chat": {"source": tiny_chat()},
        "a": remote.model("a"),
        "b": remote.model("b"),
        "narrow": remote.model("a", max_options=7),
        "cool": remote.model("a", temperatures={"choice": 2}),
    }
    return write_config(models=models, profiles=PROFILES, default="laya", threads=1)


@pytest.fixture(scope="session")
def tiny(config):
    with serve("--config", config) as daemon:
        yield daemon
