import json
import random
import subprocess

import pytest
from support.program import probe
from support.texts import CHARACTERS, generated_texts

PARTS = [
    *["http", "https", "HTTPſ", "://", "www", "WwW.", ".", "..", "@", "-", "_", "%", "+", "'", ":"],
    *[
        "a",
        "co",
        "Org",
        "7",
        "é",
        "İ",
        "ı",
        "\u212a",
        "Σ",
        "Α",
        "ʰ",
        "\u0301",
        "\u200d",
        " ",
        "\x1f",
    ],
]


def words_of(texts):
    done = subprocess.run(
        [probe("gliner_words")], input=json.dumps(texts), capture_output=True, text=True, check=True
    )
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Don't re-send -- it's $5,400.", "don ' t re-send - - it ' s $ 5 , 400 ."),
        (
            "HTTPS://a.b/c?d=(e). www.x, www. http:/x",
            "https://a.b/c?d=(e). www.x, www . http : / x",
        ),
        ("Ann.Lee+x@mail.example.org2 @Ann_1", "ann.lee+x@mail.example.org 2 @ann_1"),
        ("a@b.c x@.org", "a @b . c x @ . org"),
        ("snake_case-x- नमस्ते e\u0301a 你好，😀", "snake_case-x - नमस्ते e\u0301a 你好 ， 😀"),
        ("ΟΔΟΣ Σ ΣΑΣ-Α İs", "οδος σ σας-α i\u0307s"),
        (" \x1c\xa0\n", ""),
    ],
)
def test_words(text, words):
    assert words_of([text]) == [words.split()]


def test_texts_that_are_quadratic_for_a_regex_are_split():
    """At this length, a search for an address from each start would take hours."""
    count = 300_000
    dotted, addressed, sigmas = words_of(
        ["a." * count, "a." * count + "@" + "b." * count, "Σ" * count]
    )
    assert dotted == ["a", "."] * count
    assert addressed == dotted + ["@b", "."] + ["b", "."] * (count - 1)
    assert sigmas == ["σ" * (count - 1) + "ς"]


@pytest.mark.full
def test_words_equal_those_of_gliner2():
    from gliner2.processing.word_splitter import WhitespaceTokenSplitter

    rng = random.Random(0)
    texts = ["".join(rng.choices(PARTS, k=rng.randrange(16))) for _ in range(10_000)]
    texts += generated_texts(500)
    for c in CHARACTERS:  # alone, in a word, and on either side of a sigma
        texts.append(f"{c} a{c}b www.{c}Σ www.aΣ{c} www.aΣ{c}a")
    split = WhitespaceTokenSplitter()
    for text, ours in zip(texts, words_of(texts), strict=True):
        assert ours == [word for word, _, _ in split(text)], ascii(text)
