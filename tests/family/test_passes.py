"""What holds for the passes of every family."""

import pytest
from support.checkpoints.chat import tiny_chat
from support.checkpoints.chat_gguf import tiny_chat_gguf
from support.checkpoints.classifiers import tiny_nli
from support.checkpoints.decision_models import tiny_d3, tiny_knowline
from support.checkpoints.embed import tiny_embed
from support.checkpoints.gliclass import tiny_gliclass
from support.checkpoints.gliner import tiny_gliner
from support.checkpoints.laya import tiny_laya
from support.checkpoints.t5 import tiny_t5
from support.families import report
from support.program import ask
from support.samples import prose, request_about

pytestmark = pytest.mark.parametrize(
    "checkpoint",
    [
        tiny_laya,
        tiny_gliner,
        tiny_gliclass,
        tiny_embed,
        tiny_nli,
        tiny_t5,
        tiny_d3,
        tiny_knowline,
        tiny_chat,
        tiny_chat_gguf,
    ],
)
REQUEST = request_about(prose(50), "desk", "urgency")


def test_a_pass_allocates_nothing(checkpoint):
    found = report(checkpoint(), REQUEST)
    assert found["operations"] > 0 and found["allocations"] == 0


@pytest.mark.parametrize("precision", ["f32", "int16", "int8"])
def test_the_number_of_threads_changes_no_byte(checkpoint, precision):
    flags = ["--precision", precision, "--no-cache", "--threads"]
    assert ask(checkpoint(), REQUEST, *flags, 1) == ask(checkpoint(), REQUEST, *flags, 3)
