"""Small tokenizers with the pipelines of the published ones, trained on generated text."""

import functools
import json

from tokenizers import AddedToken, Regex, Tokenizer, models, trainers
from tokenizers import normalizers as norm
from tokenizers import pre_tokenizers as pre

from support.sources import scratch
from support.texts import generated_texts

LLAMA3 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
UPPER, LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
QWEN3_5 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}"
    r"| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
TEKKEN = (
    rf"[^\r\n\p{{L}}\p{{N}}]?{UPPER}*{LOWER}+|[^\r\n\p{{L}}\p{{N}}]?{UPPER}+{LOWER}*"
    r"|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
O200K = (
    rf"[^\r\n\p{{L}}\p{{N}}]?{UPPER}*{LOWER}+(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
    rf"|[^\r\n\p{{L}}\p{{N}}]?{UPPER}+{LOWER}*(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)

SPECIAL = ["<unk>", "</s>", "[L]", "<|im_end|>"]
UNFLAGGED = ["<start_of_turn>", "<think>", "[INST]"]  # control tokens that no flag gives away
ORDINARY = ["[unused0]", "|||EMAIL_ADDRESS|||", "<table>", "\n\n", "\n\n\n"]


def byte_level(*splits, gpt2_split=False):
    return pre.Sequence([*splits, pre.ByteLevel(add_prefix_space=False, use_regex=gpt2_split)])


def isolating(pattern):
    return pre.Split(Regex(pattern), "isolated")


SPACES = norm.Replace(" ", "▁")
SQUEEZE = norm.Replace(Regex(r"\s{2,}|[\n\r\t]"), " ")

# name: (model, normalizer, pre-tokenizer)
PIPELINES = {
    "gpt-2": ("bytes", None, byte_level(gpt2_split=True)),
    "olmo": ("bytes", norm.NFC(), byte_level(gpt2_split=True)),
    "smollm": ("bytes", None, byte_level(pre.Digits(True), gpt2_split=True)),
    "llama-bpe": ("whole words", None, byte_level(isolating(LLAMA3))),
    "smaug-bpe": ("bytes", None, byte_level(isolating(LLAMA3))),
    "qwen2": ("bytes", norm.NFC(), byte_level(isolating(LLAMA3.replace("{1,3}", "")))),
    "qwen35": ("bytes", norm.NFC(), byte_level(isolating(QWEN3_5))),
    "stablelm2": ("bytes", None, byte_level(isolating(LLAMA3.replace("{1,3}", "")))),
    "falcon": (
        "bytes",
        None,
        pre.Sequence(
            [
                pre.Punctuation("contiguous"),
                pre.ByteLevel(add_prefix_space=False),
                pre.Digits(False),
                isolating("[0-9][0-9][0-9]"),
            ]
        ),
    ),
    "tekken": ("whole words", None, byte_level(isolating(TEKKEN))),
    "gpt-4o": ("whole words", None, byte_level(isolating(O200K))),
    "roberta": ("bytes", norm.NFKC(), pre.ByteLevel(add_prefix_space=True)),
    "llama2": ("fallback", norm.Sequence([norm.Prepend("▁"), SPACES]), None),
    "mistral": ("fallback", None, pre.Metaspace(prepend_scheme="first", split=False)),
    "gemma3": ("fallback", SPACES, pre.Split(" ", "merged_with_previous")),
    "mmbert": ("fallback", SPACES, pre.Metaspace()),
    "bert": ("wordpiece", norm.BertNormalizer(), pre.BertPreTokenizer()),
    "bert-cased": ("wordpiece", norm.BertNormalizer(lowercase=False), pre.BertPreTokenizer()),
    "deberta": (
        "unigram",
        norm.Sequence([SQUEEZE, norm.NFC(), norm.Strip(False)]),
        pre.Metaspace(),
    ),
    "albert": (
        "unigram",
        norm.Sequence([norm.NFKD(), norm.StripAccents(), norm.Lowercase(), norm.Strip()]),
        pre.Sequence([pre.WhitespaceSplit(), pre.Metaspace()]),
    ),
}


def train(kind, normalizer, splitter):
    """On text full of control tokens' spellings, so that merges and pieces spell them too."""
    options = {"vocab_size": 700, "show_progress": False}
    if kind == "unigram":
        model = models.Unigram()
        trainer = trainers.UnigramTrainer(**options, special_tokens=["<unk>"], unk_token="<unk>")
    elif kind == "wordpiece":
        model = models.WordPiece(unk_token="<unk>")
        trainer = trainers.WordPieceTrainer(**options, special_tokens=["<unk>"])
    elif kind == "fallback":
        model = models.BPE(unk_token="<unk>", fuse_unk=True, byte_fallback=True)
        trainer = trainers.BpeTrainer(**options, special_tokens=["<unk>"], limit_alphabet=150)
    else:
        model = models.BPE(ignore_merges=kind == "whole words")
        trainer = trainers.BpeTrainer(**options, initial_alphabet=pre.ByteLevel.alphabet())
    tokenizer = Tokenizer(model)
    tokenizer.normalizer = normalizer
    tokenizer.pre_tokenizer = splitter if kind != "fallback" else pre.Metaspace()
    texts = generated_texts(80, 99, SPECIAL + UNFLAGGED)  # SentencePiece never learns a NUL
    tokenizer.train_from_iterator([text.replace("\0", "") for text in texts], trainer)
    tokenizer.pre_tokenizer = splitter
    return json.loads(tokenizer.to_str())


def save(tokenizer):
    folder = scratch("tokenizer")
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


@functools.cache
def trained(name):
    """The tokenizer, and a folder with its file."""
    kind = PIPELINES[name][0]
    described = train(*PIPELINES[name])
    model = described["model"]
    if kind == "fallback":
        for byte in range(256):
            model["vocab"][f"<0x{byte:02X}>"] = len(model["vocab"])
    if kind == "whole words":
        del model["merges"][::7]  # leaves pieces that only a whole word reaches
    tokenizer = Tokenizer.from_str(json.dumps(described))
    tokenizer.add_special_tokens(SPECIAL)
    tokenizer.add_tokens([AddedToken(text, normalized=False) for text in UNFLAGGED + ORDINARY])
    return tokenizer, save(tokenizer)
