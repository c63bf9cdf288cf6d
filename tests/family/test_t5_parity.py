"""Flan-T5 against transformers, and what its prompts must achieve."""

import pytest
from support.checkpoints.t5 import tiny_t5
from support.families import TOLERANCES, drift, edited, report, reported_probabilities, served
from support.samples import STATES, prose, request_about
from support.sources import hub_folder

pytestmark = pytest.mark.full

BASE = "google/flan-t5-base"
LONG = request_about(prose(60))  # reaches past the 128 positions that T5 tells apart


@pytest.fixture(scope="module")
def oracle_of():
    from support.oracles.t5 import Oracle

    return Oracle


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"feed_forward_proj": "relu", "tie_word_embeddings": True},
        {"feed_forward_proj": "gated-silu", "relative_attention_max_distance": 40},
    ],
)
def test_seeded_checkpoints(oracle_of, changes):
    folder = tiny_t5(**changes)
    expected = [oracle_of(folder).answer(LONG)]
    for precision, tolerance in TOLERANCES.items():
        assert drift(served(folder, [LONG], precision), expected) < tolerance


@pytest.mark.parametrize(
    "mistake",
    [
        {"relative_attention_max_distance": 127},
        {"decoder_start_token_id": 3},
        {"feed_forward_proj": "gated-silu"},
        {"scale_decoder_outputs": True},
    ],
)
def test_a_small_mistake_would_be_noticed(oracle_of, mistake):
    ours = reported_probabilities(report(edited(tiny_t5(), "config.json", **mistake), LONG))
    assert drift([ours], [oracle_of(tiny_t5()).answer(LONG)]) > TOLERANCES["f32"]


def test_features(oracle_of):
    expected = oracle_of(tiny_t5()).features(LONG["state"], LONG["questions"]["desk"])
    ours = report(tiny_t5(), LONG)["questions"]["desk"]["features"]
    assert ours == pytest.approx(expected, abs=1e-4)


def test_flan_t5_base(oracle_of, record_property):
    folder = hub_folder(BASE)
    oracle = oracle_of(folder)
    requests = [request_about(STATES[0]), request_about(STATES[1], "desk", "polite")]
    requests.append(request_about(prose(200), "urgency"))
    expected, ours = [oracle.answer(request) for request in requests], {}
    for precision, tolerance in TOLERANCES.items():
        ours[precision] = served(folder, requests, precision)
        record_property(precision, float(drift(ours[precision], expected)))
        assert drift(ours[precision], expected) < tolerance

    attention = oracle.model.encoder.block[0].layer[0].SelfAttention
    attention.relative_attention_max_distance = 64
    assert drift(ours["f32"][2:], [oracle.answer(requests[2])]) > TOLERANCES["f32"]
