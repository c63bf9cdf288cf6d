"""Mixtures of experts against transformers and llama.cpp."""

import functools

import numpy as np
import pytest
from safetensors.numpy import load_file
from support.checkpoints.experts import CONFIGS, LAYOUTS, tiny_experts, write_experts
from support.families import TOLERANCES, drift, edited, report, reported_probabilities, served
from support.llama_cpp import llama_server, quantise
from support.samples import prose, request_about

pytestmark = pytest.mark.full

LONG = request_about(prose(40), "desk", "leaving")
# transformers needs more packages to load MXFP4, and these hold the same values.
FOR_TRANSFORMERS = {"qwen3_moe": None, "gpt_oss": "transposed"}


@pytest.fixture(scope="module")
def oracles():
    from support.oracles import chat

    return chat


@pytest.fixture(scope="module")
def seeded_answer(oracles):
    @functools.cache
    def answer(kind):
        return [oracles.Oracle(tiny_experts(kind, FOR_TRANSFORMERS[kind])).answer(LONG, "letters")]

    return answer


def in_f32(model):
    return [reported_probabilities(report(model, LONG, readout="letters"))]


@pytest.mark.parametrize("layout", [None, "gguf"])
@pytest.mark.parametrize("kind", LAYOUTS)
def test_each_architecture(seeded_answer, record_property, kind, layout):
    for precision, tolerance in TOLERANCES.items():
        ours = served(tiny_experts(kind, layout), [LONG], precision, readout="letters")
        record_property(precision, found := float(drift(ours, seeded_answer(kind))))
        assert found < tolerance


def test_transformers_reads_the_mxfp4_blocks_as_those_values():
    import torch
    from transformers.integrations.mxfp4 import convert_moe_packed_tensors

    packed, plain = (
        load_file(tiny_experts("gpt_oss", layout) / "model-0.safetensors")
        for layout in [None, "transposed"]
    )
    name = "model.layers.1.mlp.experts.gate_up_proj"
    blocks, scales = (torch.tensor(packed[f"{name}_{part}"]) for part in ["blocks", "scales"])
    values = convert_moe_packed_tensors(blocks, scales, dtype=torch.float32)
    np.testing.assert_array_equal(values, plain[name])


@pytest.mark.parametrize(
    ("kind", "mistake"),
    [
        ("qwen3_moe", {"num_experts_per_tok": 4}),
        ("qwen3_moe", {"norm_topk_prob": False}),
        ("gpt_oss", {"swiglu_limit": 7.5}),
        ("gpt_oss", {"swiglu_alpha": 1.6}),
        ("gpt_oss", {"sliding_window": 13}),
    ],
)
def test_a_wrong_choice_gate_or_mask_would_be_noticed(seeded_answer, kind, mistake):
    ours = in_f32(edited(tiny_experts(kind), "config.json", **mistake))
    assert drift(ours, seeded_answer(kind)) > TOLERANCES["f32"]


@pytest.mark.parametrize(
    "changes",
    [
        {"norm_topk_prob": False, "mlp_only_layers": [0, 2]},
        {"decoder_sparse_step": 3, "use_sliding_window": True, "sliding_window": 12},
    ],
)
def test_other_switches_also_as_transformers_saves_them(oracles, changes):
    folder = write_experts("qwen3_moe", **changes)
    oracle, saved = oracles.Oracle(folder), edited(folder, "config.json")
    assert drift(in_f32(folder), [oracle.answer(LONG, "letters")]) < TOLERANCES["f32"]
    for path in saved.glob("model*.safetensors*"):
        path.unlink()
    oracle.model.save_pretrained(saved)
    assert drift(in_f32(saved), in_f32(folder)) == 0


@pytest.mark.parametrize("kind", LAYOUTS)
def test_llama_cpp_reads_its_own_gguf_as_we_do(oracles, record_property, kind):
    """It rounds the bounds of YaRN's ramp, which gpt-oss's config says not to do."""
    path = quantise(tiny_experts(kind, "gguf"), "F32", "--allow-requantize")
    with llama_server(path, "-ctk", "f32", "-ctv", "f32", "-fa", "off") as url:
        theirs = oracles.LlamaCppOracle(tiny_experts(kind), url).answer(LONG, "letters")
    assert drift(in_f32(path), in_f32(tiny_experts(kind))) < TOLERANCES["f32"]
    if scaling := CONFIGS[kind].get("rope_scaling"):
        path = edited(tiny_experts(kind), "config.json", rope_scaling=scaling | {"truncate": True})
    record_property("llama.cpp", found := float(drift(in_f32(path), [theirs])))
    assert found < 0.002
