"""Checkpoints in Laya's format, which the laya package loads too. Their answers mean nothing."""

import functools

import numpy as np
from safetensors.numpy import load_file
from support.checkpoints import vocabularies
from support.checkpoints.encoders import Shape, Weights, modernbert, write_json
from support.sources import hub_folder, scratch
from tokenizers import Tokenizer

MODERNBERT = "answerdotai/ModernBERT-base"  # has the English Laya's vocabulary
TINY = Shape(width=128, layers=4, heads=4, wide=96)
BASE = Shape(width=768, layers=22, heads=12, wide=1152, vocabulary=50368)
PUBLISHED = Shape(width=1024, layers=28, heads=16, wide=2624, vocabulary=50368)

ENGLISH_TOKENS = {"cls": "[CLS]", "sep": "[SEP]", "mask": "[MASK]", "pad": "[PAD]", "unk": "[UNK]"}
GEMMA_TOKENS = {"cls": "<bos>", "sep": "<eos>", "mask": "<mask>", "pad": "<pad>", "unk": "<unk>"}
AGENT = {
    "encoder": MODERNBERT,
    "head_layers": 2,
    "max_len": 512,
    "head_max_len": 192,
    "act_costs": {"escalate": 0.5},
    "temperature": [1.6, 1.25, 2.0],
    "temperature_by_options": {"choice:2": 1.9, "choice:3-5": 1.75, "choice:11+": 0.1},
}


def add_head(w, width, layers):
    for layer in range(layers):
        at = f"head.layers.{layer}."
        w.normal(at + "self_attn.in_proj_weight", (3 * width, width), width**-0.5)
        w.normal(at + "self_attn.in_proj_bias", 3 * width, 0.1)
        w.dense(at + "self_attn.out_proj", width, width)
        w.dense(at + "linear1", 4 * width, width)
        w.dense(at + "linear2", width, 4 * width)
        w.norm(at + "norm1", width)
        w.norm(at + "norm2", width)
    w.normal("type_emb.weight", (3, width), 0.3)
    w.norm("scorer.0", width)
    w.dense("scorer.1", width, width)
    w.dense("scorer.3", 1, width, gain=8)  # spreads the logits as training does
    w.dense("act_head.0", 256, width + 4)
    w.dense("act_head.2", 2, 256)
    w["temperature"] = np.ones(3, np.float32)


def write_laya(folder, shape, tokenizer, trained=None, local_theta=10000.0, **agent):
    """`trained` is a ModernBERT folder to take the encoder from. `agent` goes into its config."""
    agent = AGENT | agent
    w = Weights(np.float16)
    write_json(folder / "encoder/config.json", modernbert(w, shape, local_theta))
    add_head(w, shape.width, agent["head_layers"])
    for name, values in load_file(trained / "model.safetensors").items() if trained else []:
        if name.startswith("model."):
            w[name.replace("model.", "encoder.", 1)] = values.astype(np.float16)
    w.save(folder)
    names = GEMMA_TOKENS if tokenizer.token_to_id("[CLS]") is None else ENGLISH_TOKENS
    write_json(folder / "rl_agent_config.json", agent)
    write_json(
        folder / "tokenizer/tokenizer_config.json",
        {"tokenizer_class": "PreTrainedTokenizerFast"}
        | {f"{role}_token": text for role, text in names.items()},
    )
    tokenizer.save(str(folder / "tokenizer/tokenizer.json"))
    return folder


def english_tokenizer():
    return Tokenizer.from_file(str(hub_folder(MODERNBERT, weights=False) / "tokenizer.json"))


def write_laya_base(folder):
    """ModernBERT-base's trained encoder, with its outliers, under a seeded head."""
    return write_laya(folder, BASE, english_tokenizer(), trained=hub_folder(MODERNBERT))


def write_laya_large(folder):
    """The published English Laya's shapes and vocabulary, for speed and memory."""
    return write_laya(folder, PUBLISHED, english_tokenizer())


@functools.cache
def tiny_laya(multilingual=False):
    """A folder that tests share and must not change."""
    if not multilingual:
        return write_laya(scratch("laya"), TINY, vocabularies.byte_level())
    return write_laya(
        scratch("laya-multilingual"),
        TINY,
        vocabularies.gemma(),
        local_theta=160000.0,
        max_len=1024,
        head_max_len=256,
        temperature=[1.0, 1.0, 1.0],
        temperature_by_options={},
    )
