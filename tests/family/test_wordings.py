"""A prompt's wording is data, and one that was released stays as it is."""

import hashlib
import json

import pytest
from support.checkpoints.chat import tiny_chat
from support.families import refusal, report, reports
from support.program import ROOT
from support.samples import QUESTIONS, STATES, request_about
from tokenizers import Tokenizer

FOLDER = ROOT / "models/wordings"

# Stored calibrations name these. Add a wording and its digest; never change one.
RELEASED = {
    "chat": {"1": "53485fbd410ad64b", "2": "e73f3dc64c42f23f"},
    "d3": {"1": "3af0a5aa172e5fbe"},
    "knowline": {"1": "d8ed91740cc33d0a"},
    "remote": {"1": "e351bda1d41ef77f"},
    "embed": {"1": "e46c69fdf244a0fe", "2": "c99345021a7c949d"},
    "nli": {"1": "68d90060facea3b0"},
    "t5": {"1": "22f16927fe1eb164"},
}


def wordings_of(path):
    return json.loads(path.read_text("utf-8"))["wordings"]


@pytest.mark.parametrize("family", RELEASED)
def test_a_released_wording_is_never_edited_moved_or_removed(family):
    digests = [
        (name, hashlib.sha256(json.dumps(texts, sort_keys=True).encode()).hexdigest()[:16])
        for name, texts in wordings_of(FOLDER / f"{family}.json").items()
    ]
    assert digests == list(RELEASED[family].items())


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.json")), ids=lambda path: path.stem)
def test_a_familys_later_wordings_have_the_keys_of_the_first(path):
    first, *later = wordings_of(path).values()
    assert all(texts.keys() >= first.keys() for texts in later)
    assert next(iter(wordings_of(path))) == "1"


def test_nli_and_embedding_models_know_the_same_catch_alls():
    nli, embed = (
        wordings_of(FOLDER / f"{family}.json")[name]["catch_all"]
        for family, name in [("nli", "1"), ("embed", "2")]
    )
    assert all(nli[key] == embed[key] for key in ["if_name", "if_meaning"])


def test_the_setting_picks_the_default():
    ours = report(tiny_chat(), request_about(STATES[0], "desk"), wording="2")
    stem = Tokenizer.from_file(str(tiny_chat() / "tokenizer.json")).decode(
        ours["sequences"][1]["ids"]
    )
    assert stem.startswith("\n\nQuestion about the text above: Which team")
    assert stem.endswith("This text is about:")
    assert '"wording"' in refusal(tiny_chat(), wording="0")


@pytest.mark.parametrize("readout", ["letters", "likelihood"])
def test_one_loaded_model_serves_two_wordings_at_once(readout):
    both = {"state": STATES[0], "questions": {f"wording {n}": QUESTIONS["desk"] for n in "12"}}
    request = request_about(STATES[0], "desk")
    alone = [report(tiny_chat(), request, readout=readout, wording=n)["questions"] for n in "12"]
    assert alone[0]["desk"]["logits"] != alone[1]["desk"]["logits"]
    for cold_or_warm in reports(tiny_chat(), [both, both], readout=readout):
        assert list(cold_or_warm["questions"].values()) == [one["desk"] for one in alone]
