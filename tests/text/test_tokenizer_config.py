"""tokenizer_config.json changes the tokens as it does in transformers."""

import json

import pytest
from support.pipelines import trained
from support.texts import PROSE, encode
from tokenizers import Tokenizer, pre_tokenizers

pytestmark = pytest.mark.full

TEXTS = ["The CAFÉ Was Closed, naïvely", "中文 And Text", PROSE[:300].upper()]


@pytest.mark.parametrize(
    ("pipeline", "name", "config"),
    [
        ("bert", "BertTokenizer", {"do_lower_case": False}),
        ("bert", "BertTokenizer", {"do_lower_case": True, "strip_accents": False}),
        ("bert", "BertTokenizer", {"tokenize_chinese_chars": False}),
        ("bert", "PreTrainedTokenizerFast", {"do_lower_case": False}),
        ("deberta", "DebertaV2Tokenizer", {"do_lower_case": True}),
        ("gpt-2", "GPT2Tokenizer", {"add_prefix_space": True}),
        ("gpt-2", "GPT2Tokenizer", {"do_lower_case": True}),
    ],
)
def test_ids_equal_transformers(tmp_path, pipeline, name, config):
    from transformers import AutoTokenizer

    tokenizer = Tokenizer.from_str(trained(pipeline)[0].to_str())
    if pipeline == "gpt-2":
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    config = config | {"tokenizer_class": name, "unk_token": "<unk>"}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    theirs = AutoTokenizer.from_pretrained(tmp_path)(TEXTS, add_special_tokens=False)
    assert encode(tmp_path, TEXTS) == theirs["input_ids"]
