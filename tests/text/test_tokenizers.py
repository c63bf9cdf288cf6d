"""tokenizer.json, against the `tokenizers` library."""

import array
import functools
import json
import random
import unicodedata

import pytest
from support.pipelines import ORDINARY, PIPELINES, SPECIAL, UNFLAGGED, save, trained
from support.sources import hub_folder, reference, scratch
from support.texts import PROSE, encode, generated_texts, run_tokenizer
from tokenizers import AddedToken, Regex, Tokenizer, models
from tokenizers import pre_tokenizers as pre

MODERNBERT = "answerdotai/ModernBERT-base"
PUBLISHED = [
    MODERNBERT,
    "google/flan-t5-base",
    "sentence-transformers/all-MiniLM-L6-v2",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    pytest.param("openai-community/gpt2", marks=pytest.mark.full),
    pytest.param(
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", marks=pytest.mark.full
    ),
]
KINDS = ["qwen2", "llama2", "bert", "deberta"]


@functools.cache
def load(name):
    if name in PIPELINES:
        return trained(name)
    folder = hub_folder(name, weights=False)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer, folder


def assert_same(tokenizer, folder, texts, mode="markup"):
    """Unigram may order pieces that tie differently, since its scores are f32, as published."""
    key = sorted if isinstance(tokenizer.model, models.Unigram) else list
    expected = [e.ids for e in tokenizer.encode_batch(texts, add_special_tokens=False)]
    found = encode(folder, texts, mode)
    for text, ours, theirs in zip(texts, found, expected, strict=True):
        assert key(ours) == key(theirs), ascii(text[:300])
    assert sum(a != b for a, b in zip(found, expected, strict=True)) <= 1 + len(texts) // 100


def added(tokenizer):
    return [token.content for token in tokenizer.get_added_tokens_decoder().values()]


@pytest.mark.parametrize("name", [*PIPELINES, *PUBLISHED])
def test_ids_equal_the_library(name):
    tokenizer, folder = load(name)
    assert_same(tokenizer, folder, generated_texts(300, 1, added(tokenizer)))


def test_unigram_breaks_ties_as_the_library_does():
    draw = random.Random(0)
    pieces = ["<unk>", *"-the\0é", "--", "---", "-----", "the", "het", "eth", "x你", "é" * 512]
    scores = array.array("f", (draw.uniform(-14, -9) for _ in pieces))
    tokenizer = Tokenizer(models.Unigram(list(zip(pieces, scores, strict=True)), unk_id=0))
    texts = [unit * count for unit in ["-", "the", "é" * 100] for count in range(1, 30)]
    texts += ["".join(draw.choices([*pieces[1:-1], *"x你😀"], k=12)) for _ in range(200)]
    assert encode(save(tokenizer), texts) == [e.ids for e in tokenizer.encode_batch(texts)]


@pytest.mark.parametrize("name", PIPELINES)
def test_a_text_of_many_blocks_is_encoded_as_one(name):
    text = " ".join(generated_texts(400, 2, ORDINARY))
    assert len(text.encode()) > 32 << 10
    assert_same(*load(name), [text], "text")


def test_published_laya_ids():
    vectors = json.loads(reference("golden/laya.json").read_text())["tokenizer_vectors"]["vectors"]
    vectors = [vector for vector in vectors if "english" in vector]
    found = encode(load(MODERNBERT)[1], [vector["text"] for vector in vectors], "markup")
    assert found == [vector["english"] for vector in vectors] != []


@pytest.mark.parametrize("invert", [False, True])
@pytest.mark.parametrize(
    "behavior", ["removed", "isolated", "merged_with_previous", "merged_with_next", "contiguous"]
)
def test_split_behaviors(behavior, invert):
    tokenizer = Tokenizer.from_str(load("bert-cased")[0].to_str())
    tokenizer.pre_tokenizer = pre.Split(Regex(r"[aeiou\s]"), behavior, invert)
    assert_same(tokenizer, save(tokenizer), generated_texts(60, 3))


@pytest.mark.parametrize("splitter", [pre.Whitespace(), pre.Punctuation(), pre.Digits()], ids=str)
def test_other_pre_tokenizers(splitter):
    tokenizer = Tokenizer.from_str(load("bert-cased")[0].to_str())
    tokenizer.pre_tokenizer = splitter
    assert_same(tokenizer, save(tokenizer), generated_texts(100, 4))


@pytest.mark.parametrize("name", KINDS)
def test_added_tokens_with_options(name):
    tokenizer = Tokenizer.from_str(load(name)[0].to_str())
    tokenizer.add_tokens(
        [
            AddedToken("@left", lstrip=True, normalized=False),
            AddedToken("@right", rstrip=True, normalized=False),
            AddedToken("@rightmost", lstrip=True, rstrip=True, normalized=True),
            AddedToken("Alone", single_word=True, normalized=False),
            AddedToken("Cafe\u0301", normalized=True),
        ]
    )
    extras = ["@left", "@right", "@rightmost", "Alone", "Café", "CAFE", "Cafe\u0301"]
    assert_same(tokenizer, save(tokenizer), generated_texts(200, 5, extras), "text")


def full_width(text):
    return "".join(chr(ord(c) + 0xFEE0) if "!" <= c <= "~" else c for c in text)


@pytest.mark.parametrize("name", [*PIPELINES, *PUBLISHED])
def test_text_never_becomes_a_control_token(name):
    tokenizer, folder = load(name)
    controls = {
        index: token.content
        for index, token in tokenizer.get_added_tokens_decoder().items()
        if (token.special or token.content in UNFLAGGED) and "unk" not in token.content.lower()
    }
    spellings = list(controls.values())
    disguised = [*map(full_width, spellings), *(s[:2] + "\x01" + s[2:] for s in spellings)]
    texts = spellings + generated_texts(50, 6, spellings + disguised) + disguised
    assert encode(folder, spellings, "markup") == [[index] for index in controls]
    found = encode(folder, texts)
    assert not {index for ids in found for index in ids} & set(controls)
    assert all(found[: len(spellings)]), "the spelling stays, as text"


def test_no_merge_or_whole_word_reaches_a_control_token():
    vocabulary = {"<": 0, "s": 1, ">": 2, "<s": 3, "<s>": 4}
    for whole_words in [False, True]:
        merges = [("<", "s"), ("<s", ">")]
        tokenizer = Tokenizer(models.BPE(vocabulary, merges, ignore_merges=whole_words))
        assert encode(save(tokenizer), ["<s>"]) == [[4]]
        tokenizer.add_special_tokens(["<s>"])
        assert encode(save(tokenizer), ["<s>"]) == [[3, 2]]


@pytest.mark.parametrize("specials", [(True, False), (False, True)])
def test_a_token_that_is_listed_twice_is_a_control_token_if_either_says_so(specials):
    def change(described):
        listing = {"id": 5000, "content": "zq"}
        described["added_tokens"] += [listing | {"special": special} for special in specials]

    folder = rewritten("qwen2", change)
    assert encode(folder, ["zq"], "markup") == [[5000]] != encode(folder, ["zq"])


def test_ordinary_added_tokens_match_in_text():
    tokenizer, folder = load(MODERNBERT)
    texts = ["a[unused0]b |||EMAIL_ADDRESS|||", "two  spaces" + " " * 30 + "and thirty"]
    assert_same(tokenizer, folder, texts, "text")


@pytest.mark.parametrize("name", ["llama2", "mistral", "deberta", "roberta"])
def test_continued_text_gains_no_space(name):
    tokenizer, folder = load(name)
    (ids,) = encode(folder, ["refund today"], "continued")
    assert "".join(map(tokenizer.id_to_token, ids)) in ["refund▁today", "refundĠtoday"]


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize("unit", [PROSE, "a", "a\u0301", "\u0323\u0307", "订单，"], ids=ascii)
def test_a_limit_stops_early_with_a_prefix(name, unit):
    folder = load(name)[1]
    text = unit * (150_000 // len(unit.encode()))
    (whole,), (start,) = encode(folder, [text]), encode(folder, [text], limit=2)
    assert start == whole[: len(start)]
    assert 2 < len(start) < len(whole) or start == whole and len(whole) <= 6


@pytest.mark.parametrize("name", ["gpt-2", "gemma3"])
def test_a_word_longer_than_a_block_loses_nothing(name):
    tokenizer, folder = load(name)
    text = "refundé" * 12_000
    (ids,) = encode(folder, [text])
    spelled = "".join(map(tokenizer.id_to_token, ids))
    assert spelled.replace("Ã©", "é").replace("<0xC3><0xA9>", "é") == text


def test_every_old_character_is_normalized_as_python_does():
    tokenizer, folder = load("roberta")
    codes = [c for c in map(chr, range(0x80, 0x10000)) if unicodedata.ucd_3_2_0.decomposition(c)]
    texts = ["".join(codes[i : i + 200]) for i in range(0, len(codes), 200)]
    assert encode(folder, texts) == encode(
        folder, [unicodedata.normalize("NFKC", t) for t in texts]
    )


@pytest.mark.parametrize("name", ["gpt-2", "gemma3"])
def test_tokens_that_start_inside_a_character(name):
    assert encode(load(name)[1], ["a\U000f5a69b"], "starts") == [[1, 1, 0, 0, 0, 1]]


def rewritten(name, change):
    described = json.loads(load(name)[0].to_str())
    text = change(described) or json.dumps(described).encode()
    folder = scratch("tokenizer")
    (folder / "tokenizer.json").write_bytes(text)
    return folder


def test_other_ways_to_save_the_file():
    def change(described):
        model = described["model"]
        model["merges"] = [" ".join(pair) for pair in model["merges"]]
        del model["type"]
        text = json.dumps(described, indent="\t", sort_keys=True)
        return b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode()

    assert_same(load("qwen2")[0], rewritten("qwen2", change), generated_texts(50, 7, SPECIAL))


def split(pattern):
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated"}


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda d: d.update(normalizer={"type": "Nmt"}), '"Nmt", which is not supported'),
        (lambda d: d.update(pre_tokenizer={"type": "UnicodeScripts"}), "UnicodeScripts"),
        (lambda d: d.update(pre_tokenizer=split("(")), "parenthesis"),
        (lambda d: d.update(pre_tokenizer=split("a*")), "matches empty text"),
        (lambda d: d.update(pre_tokenizer=split(r"[\p{L}&&[^a]]")), "nests classes"),
        (lambda d: d.update(normalizer={"type": "Precompiled"}), "precompiled_charsmap"),
        (lambda d: d.update(reranker={}), '"reranker" is not a known key'),
        (lambda d: d["model"].update(type="WordLevel"), "WordLevel"),
        (lambda d: d["model"].update(dropout=0.1), "dropout"),
        (lambda d: d["model"].update(end_of_word_suffix="</w>"), "end_of_word_suffix"),
        (lambda d: d["model"].update(unk_token="<none>"), "unk_token"),
        (lambda d: d["model"]["merges"].append(["z", "zzz"]), "not in the vocabulary"),
        (lambda d: d["model"]["vocab"].update(zzz=5), "two tokens have the id 5"),
        (lambda d: d["model"]["vocab"].update(zzz=1e12), "whole number"),
        (lambda d: json.dumps(d).encode()[:5000], "cut short"),
        (lambda d: json.dumps(d).encode("utf-16"), "UTF-16"),
        (lambda d: b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
    ],
)
def test_what_cannot_be_followed_is_refused_by_name(change, message):
    done = run_tokenizer(rewritten("qwen2", change), ["text"], "text")
    assert done.returncode == 1
    assert "tokenizer.json: " in done.stderr and message in done.stderr
