"""The daemon against the upstream packages, on checkpoints that both load."""

import statistics

import numpy as np
import pytest
from support.checkpoints.embed import write_embed
from support.checkpoints.gliclass import write_gliclass
from support.checkpoints.gliner import SMALL, TINY, write_gliner
from support.checkpoints.laya import tiny_laya, write_laya_base
from support.families import TOLERANCES, drift, edited, report, served
from support.host import CATALOGUE
from support.samples import STATES, choice_of, prose, request_about
from support.sources import hub_folder

pytestmark = [pytest.mark.full, pytest.mark.filterwarnings("ignore:laya. this checkpoint ships")]


SHORT = [request_about(state) for state in STATES]
MANY = {"state": STATES[0], "questions": {"many": choice_of(12)}}


def assert_parity(folder, requests, theirs, **settings):
    certainty = statistics.median(max(p) for answers in theirs for p in answers.values())
    assert certainty < 0.97  # a saturated answer would hide an error
    for precision, tolerance in TOLERANCES.items():
        found = drift(served(folder, requests, precision, **settings), theirs)
        print(f"{precision}: max difference {found:.1e}")
        assert found <= tolerance, precision


def assert_shows(mistake, requests, theirs):
    assert drift(served(mistake, requests, "f32"), theirs) > 10 * TOLERANCES["f32"]


def test_laya_on_a_trained_encoder(tmp_path):
    from support.oracles.laya import Oracle

    folder = write_laya_base(tmp_path)
    requests = [*SHORT, MANY, request_about(prose(280), "desk")]
    oracle = Oracle(folder)
    assert_parity(folder, requests, [oracle.answer(request) for request in requests])


@pytest.mark.parametrize("multilingual", [False, True])
def test_laya_with_sharp_attention(multilingual):
    from support.oracles.laya import Oracle

    folder, oracle = tiny_laya(multilingual), Oracle(tiny_laya(multilingual))
    masks = request_about("a [MASK] b<mask><mask>\n\nc", "leaving")
    requests = [*SHORT, MANY, masks, request_about(prose(400 if multilingual else 170))]
    theirs = [oracle.answer(request) for request in requests]
    assert_parity(folder, requests, theirs)

    config = "encoder/config.json"
    assert_shows(edited(folder, config, local_attention=126), requests, theirs)
    wrong_theta = edited(folder, config, rope_parameters=None, local_rope_theta=40000)
    assert_shows(wrong_theta, requests, theirs)


@pytest.mark.parametrize(
    ("shape", "backbone", "head", "mistake"),
    [
        (SMALL, "deberta", "span", {"max_relative_positions": 511}),
        (TINY, "deberta", "boundary", {"max_relative_positions": 511}),
        (TINY, "modernbert", "span", {"local_attention": 130}),
    ],
)
def test_gliner(tmp_path, shape, backbone, head, mistake):
    from support.oracles.gliner import Oracle

    folder = write_gliner(tmp_path, shape, backbone=backbone, head=head, upstream=True)
    requests = [*SHORT, MANY, request_about(prose(400), "desk", "leaving")]  # about 800 tokens
    oracle = Oracle(folder)
    alone = [oracle.answer(request) for request in requests]
    jointly = [oracle.answer(request, joint=True) for request in requests]
    assert drift(alone, jointly) > 0.01
    assert_parity(folder, requests, alone)
    assert_parity(folder, requests, jointly, joint=True)
    assert_shows(edited(folder, "encoder_config/config.json", **mistake), requests, alone)


@pytest.mark.parametrize(
    ("shape", "changes"),
    [(SMALL, {}), (TINY, {"calibrator_use_bias": False}), (TINY, {"use_calibrator": False})],
)
def test_gliclass(tmp_path, shape, changes):
    from support.oracles.gliclass import Oracle

    folder = write_gliclass(tmp_path, shape, **changes)
    requests = [*SHORT, MANY, request_about(prose(400), "desk")]  # about 600 tokens
    oracle = Oracle(folder)
    theirs = [oracle.answer(request) for request in requests]
    assert_parity(folder, requests, theirs)
    if not changes:
        assert_shows(edited(folder, "config.json", calibrator_beta_max=2.9), requests, theirs)


@pytest.mark.parametrize("name", ["minilm", "minilm-multilingual", "e5-small", "mpnet"])
def test_embeddings_on_their_published_weights(name):
    from support.oracles.embed import Oracle

    entry = CATALOGUE["models"][name]
    folder, settings = hub_folder(entry["repository"]), entry.get("settings", {})
    states = [*STATES, "我的卡被扣了两次钱，请退款。", "Grüße, ｆｕｌｌ width… ﬁne", prose(90)]
    requests = [request_about(state, "desk", "urgency") for state in states]
    oracle = Oracle(folder, **settings)
    theirs = [oracle.answer(request) for request in requests]
    assert_parity(folder, requests, theirs, wording="1", **settings)


@pytest.mark.parametrize("model_type", ["mpnet", "deberta-v2", "modernbert"])
@pytest.mark.parametrize("pooling", ["mean", "cls"])
def test_embeddings_on_other_architectures(tmp_path, model_type, pooling):
    import torch
    from transformers import AutoModel

    folder = write_embed(tmp_path, model_type, pooling)
    ours = report(folder, request_about(prose(130), "polite"))
    ids = torch.tensor([ours["sequences"][0]["ids"]])
    assert ids.shape[1] > 140  # past MPNet's last bucket, and ModernBERT's window
    states = AutoModel.from_pretrained(folder).eval()(ids).last_hidden_state[0].detach().numpy()
    pooled = states[0] if pooling == "cls" else states.mean(0)
    unit = pooled / np.linalg.norm(pooled)
    assert ours["questions"]["polite"]["features"] == pytest.approx(unit, abs=1e-5)
