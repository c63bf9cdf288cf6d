"""A GGUF's tokenizer, against the library that the model was trained with."""

import io
import json

import gguf
import numpy as np
import pytest
import sentencepiece
from gguf import TokenType
from support.pipelines import ORDINARY, SPECIAL, UNFLAGGED, trained
from support.texts import encode, generated_texts, run_tokenizer
from tokenizers import Regex, Tokenizer
from tokenizers import pre_tokenizers as pre


def write(path, **keys):
    writer = gguf.GGUFWriter(path, "llama")
    for key, value in keys.items():
        writer.add_key_value(f"tokenizer.ggml.{key}", value, gguf.GGUFValueType.get_type(value))
    writer.add_tensor("output_norm.weight", np.ones(32, np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def byte_level_keys(name):
    tokenizer = trained(name)[0]
    pieces = [tokenizer.id_to_token(i) for i in range(tokenizer.get_vocab_size())]
    types = dict.fromkeys(SPECIAL, TokenType.CONTROL)
    types |= dict.fromkeys(UNFLAGGED + ORDINARY, TokenType.USER_DEFINED)
    return {
        "model": "gpt2",
        "pre": name,
        "tokens": pieces,
        "token_type": [int(types.get(piece, TokenType.NORMAL)) for piece in pieces],
        "merges": [" ".join(pair) for pair in json.loads(tokenizer.to_str())["model"]["merges"]],
    }


@pytest.mark.parametrize(
    "name",
    [
        "gpt-2",
        "olmo",
        "smollm",
        "llama-bpe",
        "smaug-bpe",
        "qwen2",
        "qwen35",
        "stablelm2",
        "falcon",
        "tekken",
        "gpt-4o",
    ],
)
def test_byte_level_ids_equal_tokenizers(name, tmp_path):
    tokenizer, folder = trained(name)
    path = write(tmp_path / "model.gguf", **byte_level_keys(name))
    texts = generated_texts(200, 1, SPECIAL + UNFLAGGED + ORDINARY)
    assert encode(path, texts, "markup") == [e.ids for e in tokenizer.encode_batch(texts)]
    assert encode(path, texts) == encode(folder, texts)


def test_a_file_that_names_no_pipeline_is_split_as_llama_cpp_splits_it(tmp_path):
    keys = byte_level_keys("gpt-2")
    del keys["pre"]
    words = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)"
    patterns = [r"[\p{P}\$\+<=>\^~\|]+", words, r"\p{N}+", "[0-9][0-9][0-9]"]
    tokenizer = Tokenizer.from_str(trained("gpt-2")[0].to_str())
    tokenizer.pre_tokenizer = pre.Sequence(
        [pre.Split(Regex(pattern), "isolated") for pattern in patterns]
        + [pre.ByteLevel(add_prefix_space=False, use_regex=False)]
    )
    path, texts = write(tmp_path / "model.gguf", **keys), generated_texts(200, 3)
    assert encode(path, texts, "markup") == [e.ids for e in tokenizer.encode_batch(texts)]
    assert "tokenizer.ggml.pre" in run_tokenizer(path, ["text"], "text").stderr


@pytest.mark.parametrize("opening_space", [True, False])
def test_scored_ids_equal_sentencepiece(opening_space, tmp_path):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(generated_texts(200, 99)),
        model_writer=model,
        model_type="bpe",
        vocab_size=1100,
        character_coverage=0.98,
        byte_fallback=True,
        normalization_rule_name="identity",
        add_dummy_prefix=opening_space,
        remove_extra_whitespaces=False,
        allow_whitespace_only_pieces=True,
        num_threads=1,
        minloglevel=2,
    )
    sp = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    ids = range(sp.vocab_size())
    kinds = [TokenType.UNKNOWN, TokenType.CONTROL, TokenType.CONTROL] + [TokenType.BYTE] * 256
    path = write(
        tmp_path / "model.gguf",
        model="llama",
        tokens=[sp.id_to_piece(i) for i in ids],
        scores=[sp.get_score(i) for i in ids],
        token_type=[int(kinds[i] if i < len(kinds) else TokenType.NORMAL) for i in ids],
        add_space_prefix=opening_space,
    )
    texts = generated_texts(300, 2, ["<s>", "</s>", "<0x41>"])
    assert encode(path, texts) == sp.encode(texts)
    assert encode(path, ["</s>"], "markup") == [[sp.eos_id()]]


@pytest.mark.parametrize(
    "change, message",
    [
        ({"pre": "kimi-k2"}, '"tokenizer.ggml.pre" is "kimi-k2"'),
        ({"model": "rwkv"}, '"tokenizer.ggml.model" is "rwkv"'),
        ({"model": "llama"}, "tokenizer.ggml.scores"),
        ({"token_type": [1, 1]}, "tokenizer.ggml.token_type"),
        ({"tokens": [1, 2]}, "tokenizer.ggml.tokens"),
        ({"normalizer.lowercase": True}, "normalizer.lowercase"),
        ({"remove_extra_whitespaces": True}, "remove_extra_whitespaces"),
        ({"metaspace.prepend_scheme": "first"}, "prepend_scheme"),
        ({"merges": ["ab"]}, "not two tokens"),
    ],
)
def test_what_cannot_be_followed_is_refused_by_name(change, message, tmp_path):
    path = write(tmp_path / "model.gguf", **byte_level_keys("gpt-2") | change)
    done = run_tokenizer(path, ["text"], "text")
    assert done.returncode == 1 and message in done.stderr
