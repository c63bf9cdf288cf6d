"""Chat models against transformers and llama.cpp."""

import functools

import numpy as np
import pytest
from support.checkpoints.chat import (
    ARCHITECTURES,
    CONV,
    FULL,
    LFM3,
    WINDOW,
    WORDS,
    YARN,
    tiny_chat,
    write_chat,
)
from support.checkpoints.chat_gguf import write_gguf
from support.families import (
    TOLERANCES,
    drift,
    edited,
    report,
    reported_probabilities,
    reports,
    served,
)
from support.llama_cpp import SMOLLM2, llama_server, quantise, smollm2_gguf
from support.oracles.wording import lettered_text, noul_text
from support.pipelines import PIPELINES
from support.samples import STATES, option_texts, prose, request_about
from support.sources import hub_folder
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

pytestmark = pytest.mark.full

READOUTS = ["letters", "likelihood"]
LONG = request_about(prose(40))  # several times the checkpoints' windows
LONG["questions"]["paying"] = {"type": "noul", "criteria": {"true": "pay", "false": "lost card"}}
DESK = {
    "type": "choice",
    "instructions": "Which desk should take this?",
    "criteria": {"billing": "charges and refunds", "lost_card": None, "shipping": None},
}
ANGRY = {"type": "noul", "instructions": "Is the customer angry?"}
TICKET = {"state": STATES[0], "questions": {"desk": DESK, "angry": ANGRY}}
# The seeded vocabulary has no <|startoftext|> for the formats of LFM.
CHATML = {"chat_format": "chatml"}


@pytest.fixture(scope="module")
def oracles():
    from support.oracles import chat

    return chat


@pytest.fixture(scope="module")
def seeded_answer(oracles):
    @functools.cache
    def answer(architecture, readout):
        return [oracles.Oracle(tiny_chat(architecture)).answer(LONG, readout)]

    return answer


@pytest.fixture
def check(record_property):
    def check(model, request, expected, **settings):
        for precision, tolerance in TOLERANCES.items():
            found = drift(served(model, [request], precision, **settings), expected)
            record_property(precision, float(found))
            assert found < tolerance

    return check


def in_f32(model, readout):
    return [reported_probabilities(report(model, LONG, readout=readout, **CHATML))]


@pytest.mark.parametrize("readout", READOUTS)
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_each_architecture(check, seeded_answer, architecture, readout):
    expected = seeded_answer(architecture, readout)
    check(tiny_chat(architecture), LONG, expected, readout=readout, **CHATML)


@pytest.mark.parametrize(
    ("architecture", "mistake"),
    [
        ("llama", {"rope_scaling": None}),
        ("llama", {"rope_theta": 5.1e4}),
        ("mistral", {"sliding_window": 13}),
        ("smollm3", {"no_rope_layers": [1, 1, 1, 1]}),
        ("qwen2", {"max_window_layers": 3}),
        ("qwen3", {"rope_parameters": {"rope_theta": 1.1e6}}),
        ("gemma3_text", {"sliding_window": 11}),
        ("gemma3_text", {"rope_local_base_freq": 510}),
        ("gemma3_text", {"final_logit_softcapping": None}),
        ("gpt2", {"activation_function": "relu"}),
        ("gpt_neox", {"use_parallel_residual": False}),
        ("gpt_neox", {"rotary_pct": 0.625}),
        ("gptj", {"rotary_dim": 10}),
        ("phi3", {"max_position_embeddings": 8192}),
        ("qwen3_5_text", {"rope_parameters": {"rope_theta": 1.1e3}}),
        ("lfm2", {"rope_theta": 1.1e6}),
        ("lfm3", {"sliding_window": 13}),
        ("lfm3", {"rope_parameters": LFM3["rope_parameters"] | {FULL: {"rope_theta": 100}}}),
    ],
)
def test_a_wrong_mask_or_rotation_would_be_noticed(seeded_answer, architecture, mistake):
    ours = in_f32(edited(tiny_chat(architecture), "config.json", **mistake), "letters")
    assert drift(ours, seeded_answer(architecture, "letters")) > TOLERANCES["f32"]


@pytest.mark.parametrize(
    ("architecture", "changes"),
    [
        ("llama", {"attention_bias": True, "mlp_bias": True, "hidden_act": "gelu"}),
        ("mistral", {"sliding_window": None}),
        (
            "qwen3",
            {"layer_types": [WINDOW, FULL] * 2, "use_sliding_window": True, "sliding_window": 9},
        ),
        ("smollm3", {"no_rope_layers": None, "no_rope_layer_interval": 2}),
        ("gpt2", {"scale_attn_weights": False}),
        ("llama", {"rope_scaling": YARN | {"mscale": 2.0, "mscale_all_dim": 0.5}}),
        ("qwen2", {"rope_scaling": YARN | {"truncate": False, "beta_fast": 8.0}}),
        ("qwen3_5_text", {"rope_parameters": YARN | {"attention_factor": 1.5}}),
        ("gpt_neox", {"use_parallel_residual": False, "attention_bias": False}),
        ("falcon", {"new_decoder_architecture": False}),
        ("falcon", {"num_ln_in_parallel_attn": 1}),
        (
            "falcon",
            {
                "new_decoder_architecture": False,
                "multi_query": False,
                "num_kv_heads": 4,
                "parallel_attn": False,
                "bias": True,
            },
        ),
        ("phi", {"qk_layernorm": True}),
        ("stablelm", {"use_parallel_residual": True}),
        ("lfm2", {"conv_bias": True}),
        ("lfm3", {"use_sandwich_norm": False, "use_attention_gate": False}),
        ("lfm3", {"layer_types": [CONV, FULL, CONV, WINDOW]}),
    ],
)
def test_other_switches(oracles, architecture, changes):
    folder = write_chat(architecture, **changes)
    expected = [oracles.Oracle(folder).answer(LONG, "letters")]
    assert drift(in_f32(folder, "letters"), expected) < TOLERANCES["f32"]


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_a_folder_that_transformers_saved_reads_the_same(oracles, architecture):
    folder = edited(tiny_chat(architecture), "config.json")
    oracles.Oracle(tiny_chat(architecture)).model.save_pretrained(folder)
    assert report(folder, LONG) == report(tiny_chat(architecture), LONG)


@pytest.mark.parametrize("repository", [SMOLLM2, "openai-community/gpt2"])
def test_published_weights(check, oracles, repository):
    folder = hub_folder(repository)
    oracle = oracles.Oracle(folder)
    for readout in READOUTS:
        check(folder, TICKET, [oracle.answer(TICKET, readout)], readout=readout)


def test_published_pythia(oracles, record_property):
    """Its queries and logits pass 1,000, so transformers' own f32 is 5e-4 from its f64, and is no
    reference for ours. The seeded gpt_neox is held to 1e-4."""
    folder = hub_folder("EleutherAI/pythia-70m")
    expected = [oracles.Oracle(folder).answer(TICKET, "letters")]
    found = drift(served(folder, [TICKET], "int16", readout="letters"), expected)
    record_property("int16", float(found))
    assert found < TOLERANCES["int16"]


def test_qwen3_5_splits_hindi_as_transformers_does():
    """Both configs name Qwen2's tokenizer class, which transformers overrules for only one."""
    from transformers import AutoTokenizer

    text, found = "नमस्ते दुनिया", []
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = PIPELINES["qwen35"][2]
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    specials = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
    trainer = trainers.BpeTrainer(initial_alphabet=alphabet, special_tokens=specials)
    tokenizer.train_from_iterator([text, WORDS], trainer)
    for architecture in ["qwen3_5", "qwen3_5_text"]:
        folder = tiny_chat(architecture)
        folder = edited(folder, "tokenizer_config.json", tokenizer_class="Qwen2Tokenizer")
        tokenizer.save(str(folder / "tokenizer.json"))
        ids = report(folder, request_about(text, "leaving"))["sequences"][0]["ids"]
        assert ids == AutoTokenizer.from_pretrained(folder).encode(f"<|im_start|>user\n{text}")
        found.append(ids)
    assert found[0] != found[1]


def test_smollm2_is_prompted_as_its_template_says(oracles):
    scorer = oracles.Scorer(hub_folder(SMOLLM2))
    requests = [TICKET | {"state": state} for state in STATES]
    found = reports(hub_folder(SMOLLM2), requests, readout="letters")
    options = option_texts(DESK)
    endings = [(DESK, lettered_text(options)), (DESK, lettered_text(options[::-1]))]
    endings.append((ANGRY, noul_text(ANGRY)))
    for state, ours in zip(STATES, found, strict=True):
        root, *branches = (sequence["ids"] for sequence in ours["sequences"])
        expected = [scorer.encode(scorer.prompt(state, *ending)) for ending in endings]
        assert [root + branch for branch in branches] == expected


@pytest.mark.parametrize("quantisation", ["Q8_0", "Q4_K_M"])
def test_smollm2_as_llama_cpp_quantised_it(check, oracles, record_property, quantisation):
    folder, path = hub_folder(SMOLLM2), smollm2_gguf(quantisation)
    oracle = oracles.Oracle(folder)
    oracle.take_llama_weights(path)
    check(path, TICKET, [oracle.answer(TICKET, "likelihood")])

    (ours,) = served(path, [TICKET], "int16")
    with llama_server(path) as url:
        theirs = oracles.LlamaCppOracle(folder, url).answer(TICKET, "likelihood")
    mean = np.abs(np.concatenate([np.subtract(ours[name], theirs[name]) for name in ours])).mean()
    record_property("llama.cpp", float(mean))
    assert mean < 0.03


@pytest.mark.parametrize(
    ("architecture", "changes"),
    [(name, {}) for name in ["llama", "smollm3", "qwen2", "qwen3_5_text", "gemma3_text", "lfm2"]]
    + [(name, {}) for name in ["gpt2", "gpt_neox", "falcon", "phi", "phi3", "stablelm"]]
    + [("qwen3", {"rope_parameters": YARN})],
)
def test_llama_cpp_reads_its_own_gguf_as_we_do(
    oracles, record_property, tmp_path, architecture, changes
):
    """Its activations pass through f16 tables, which limits how close it comes."""
    folder = write_chat(architecture, **changes)
    path = quantise(write_gguf(folder, tmp_path / "m.gguf"), "F32")
    with llama_server(path, "-ctk", "f32", "-ctv", "f32", "-fa", "off") as url:
        theirs = oracles.LlamaCppOracle(folder, url).answer(LONG, "letters")
    found = drift(in_f32(path, "letters"), [theirs])
    record_property("llama.cpp", float(found))
    assert found < 0.002
