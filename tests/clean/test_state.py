import json
import random

import pytest
from support.cleaning import clean, clean_all

REPLY = "Fi\u200bxed.\n\nOn 3 Mar, Kim wrote:\n> Broken."
STATE = {
    "Subject": "<b>Re:</b> lamp",
    "n": 1.5,
    "thread": [{"<p>key</p>": "<p>Hi</p><p hidden>there</p>", "ok": None}, REPLY, "as it is"],
}


def test_json_keeps_its_keys_order_and_subject():
    got = clean(STATE)
    state = STATE | {"thread": [{"<p>key</p>": "Hi", "ok": None}, "Fixed.", "as it is"]}
    assert got["text"] == json.dumps(state, ensure_ascii=False)
    assert got["whole"]["thread"][0]["<p>key</p>"] == "Hi\n\nthere"
    assert got["whole"]["thread"][1] == REPLY.replace("\u200b", "")
    assert got["cleaned"] == ["markup", "hidden_text", "quoted_history", "invisible_characters"]


@pytest.mark.parametrize("text_format", ["", "auto", "plain", "email", "html"])
def test_a_clean_state_comes_back_itself_without_an_allocation(text_format):
    states = ["", "Två rader:\nen, två 😀", {"from": "Kim <kim@example.com>", "a": [1, "b < c"]}]
    for got in clean_all(states, text_format):
        assert got["same"] and got["allocations"] == 0 and got["whole"] is None


def test_plain_reads_the_bytes():
    assert clean(STATE, "plain")["same"]


@pytest.mark.parametrize("text_format", ["auto", "email", "html"])
def test_any_allocation_may_fail(text_format):
    assert clean(STATE, text_format, starve=True)["failures"] > 10
    page = "<html><!-- c --><p id=b>Hi &amp; <o:p>x</o:p><![endif]></i></p><script>a</script>"
    assert clean(page, text_format, starve=True)["failures"] > 10


@pytest.mark.parametrize(
    "mark",
    "\u200b\u200c\u200d\u2060\ufeff\xad\u202e\u2066\u200f\u034f\u3164\uffa0\u115f\u180e\ufe0f"
    "\ufff9\U000e0041\U000e0100",
    ids=ascii,
)
def test_invisible_characters_split_no_word(mark):
    for got in clean_all([f"You fo{mark}{mark}ol{mark}", f"<p>You fo&#{ord(mark)};ol</p>"]):
        assert got["state"] == "You fool" and "invisible_characters" in got["cleaned"]


def test_the_whole_has_overridden_text_in_the_order_that_is_shown():
    got = clean("You \u202elo\u200bof\u202c, and \u202eévan\nbye")
    assert (got["state"], got["whole"]) == ("You loof, and évan\nbye", "You fool, and navé\nbye")


def tagged(letters):
    return "🏴" + "".join(chr(0xE0000 + ord(c)) for c in letters) + "\U000e007f"


EMOJI = [
    "🤬",
    "👍🏽",
    "👩🏽\u200d💻",
    "❤\ufe0f\u200d🔥",
    "❤",
    "1\ufe0f\u20e3",
    "🇫🇮",
    "🇸🇪",
    tagged("gbsct"),
]


def test_emoji_and_spelling_keep_their_joiners():
    texts = [*EMOJI, "می\u200cخواهم", "क्\u200dष", "ශ්\u200dරී", "\u200b"]
    assert all(got["same"] for got in clean_all(texts))
    assert clean(tagged("fool"))["state"] == "🏴"


def test_each_emoji_is_listed_whole():
    assert clean("Order #12 © Lamp™ " + "".join(EMOJI) + " 你好")["emoji"] == EMOJI


def test_every_word_that_auto_sets_aside_is_in_the_whole():
    plain = [
        "{}\n",
        "> {}\n",
        "\n",
        "-- \n{}\n",
        "On 3 Mar at 9:12, {} wrote:\n",
        "Regards,\nA {}\n",
    ]
    plain += [
        "To unsubscribe {}\n",
        "From: {}\nSent: today\nSubject: x\n",
        "Sent from my phone {}\n",
    ]
    html = [
        "<p>{}</p>",
        "<div hidden>{} ",
        "</div>",
        '<blockquote type="cite">{} ',
        "</blockquote>",
    ]
    html += ['<div class="gmail_signature">{} ', "<!-- {} -->", "<script>{}</script>", "<td>{} "]
    rng = random.Random(1)
    cases = []
    for _ in range(400):
        opening, pieces = rng.choice([("", plain), ("<html><body></b>", html)])
        chosen = [rng.choice(pieces) for _ in range(8)]
        words = [f"word{letter}" for letter in "abcdefgh"]
        text = opening + "".join(map(str.format, chosen, words))
        cases.append((text, [word for word in words if word in text]))
    results = clean_all([text for text, _ in cases])
    assert sum(got["whole"] is not None for got in results) > 100
    for (text, words), got in zip(cases, results, strict=True):
        assert all(word in (got["whole"] or got["state"]) for word in words), text
