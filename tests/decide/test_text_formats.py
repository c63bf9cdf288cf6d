"""What a model is given to read, and what its answer says about that. tests/clean has the rules."""

import json

import pytest
from support.asking import answer_of, request_to, write_config
from support.checkpoints.embed import tiny_embed
from support.daemon import serve
from support.program import ask
from support.samples import choice_of

TWO = choice_of(2)
HTML = "<div>My card was <b>charged</b> twice.</div><div><br></div>"
NEW = "I cannot sign in."
MAIL = NEW + "\n\nOn Mon, 3 Feb 2025, Support <help@example.com> wrote:\n> We sent the refund."


def states_sent(daemon, remote, state, **terms):
    remote.models_asked()
    answer = answer_of(daemon, "a", state, TWO, **terms)
    return [request["state"] for request in remote.requests], answer.get("cleaned")


@pytest.mark.parametrize(
    ("state", "text_format", "read", "cleaned"),
    [
        (HTML, None, ["My card was charged twice."], ["markup"]),
        (HTML, "plain", [HTML], None),
        (
            {"body": HTML, "n": 1},
            "html",
            [{"body": "My card was charged twice.", "n": 1}],
            ["markup"],
        ),
        ("stu\u200bpid", None, ["stupid"], ["invisible_characters"]),
        ("if a < b and b > c", None, ["if a < b and b > c"], None),
        (MAIL, "email", [NEW], ["quoted_history"]),
        (MAIL, "auto", [NEW, MAIL], ["quoted_history"]),
    ],
)
def test_what_is_read(tiny, remote, state, text_format, read, cleaned):
    assert states_sent(tiny, remote, state, text_format=text_format) == (read, cleaned)


def test_the_request_comes_before_the_flag_and_the_flag_before_the_profile(remote):
    profile = {"models": ["m"], "text_format": "email"}
    config = write_config(models={"m": remote.model("a")}, profiles={"a": profile})
    with serve("--config", config) as daemon:
        assert states_sent(daemon, remote, MAIL)[0] == [NEW]
    with serve("--config", config, "--text-format", "plain") as daemon:
        assert states_sent(daemon, remote, MAIL)[0] == [MAIL]
        assert states_sent(daemon, remote, MAIL, text_format="email")[0] == [NEW]


def test_quoted_text_is_given_exactly_when_the_whole_gets_another_answer(tiny):
    def answer(state, text_format):
        return answer_of(tiny, "embed", state, question, min_confidence=0, text_format=text_format)

    question = {"type": "choice", "criteria": {"card": None, "order": None}}
    seen = set()
    for new in ["card card", "order order"]:
        mail = f"{new}\n\nOn Mon, 3 Feb 2025, <help@example.com> wrote:\n>" + " card" * 40
        differs = answer(mail, "plain")["choice"] != answer(new, "plain")["choice"]
        assert answer(mail, "auto")["probabilities"] == answer(new, "plain")["probabilities"]
        assert ("quoted_text" in answer(mail, "auto")["reasons"]) == differs
        assert "quoted_text" not in answer(mail, "email")["reasons"]
        seen.add(differs)
    assert seen == {True, False}


def test_markup_counts_against_no_limit_and_a_history_too_long_to_read_needs_review():
    def answer(state):
        flags = ("--max-request-tokens", 200, "--min-confidence", 0)
        return ask(tiny_embed(), request_to("", state, TWO), *flags)["answers"]["q"]["x_umpire"]

    styled = '<html><body><table><tr><td style="margin: 0">' + "<span></span>" * 5000 + "my card"
    assert answer(styled)["cleaned"] == ["markup"]
    assert "quoted_text" in answer(MAIL + "\n> my card was charged" * 500)["reasons"]


def test_an_emoji_that_the_model_lacks_counts_as_unread(tiny):
    text = "my card was charged twice and the order never came " * 2
    assert "unknown_tokens" not in answer_of(tiny, "embed", text, TWO)["reasons"]
    assert "unknown_tokens" in answer_of(tiny, "embed", text + "\U0001f92c", TWO)["reasons"]
    assert "unknown_tokens" not in answer_of(tiny, "laya", text + "\U0001f92c", TWO)["reasons"]


def test_the_header_is_confident_only_if_every_answer_is(tiny):
    def verdict(path, *least, **states):
        questions = {str(i): TWO | {"x_umpire": {"min_confidence": x}} for i, x in enumerate(least)}
        body = json.dumps({"model": "a", "questions": questions, **states}).encode()
        return tiny.post(path, body).headers["X-Umpire-Verdict"]

    sure, unsure = {"a": [9, 1]}, {"a": [6, 4]}
    assert verdict("/v1/systemone", 0.5, 0.7, state=sure) == "confident"
    assert verdict("/v1/systemone", 0.5, 0.9, state=sure) == "review"
    assert verdict("/v1/batch", 0.5, states=[sure, sure]) == "confident"
    assert verdict("/v1/batch", 0.5, states=[sure, unsure]) == "review"
    assert verdict("/v1/batch", 0.5, states=[sure, {"a": "fail"}]) == "review"
    assert verdict("/v1/systemone", 0.5, state={"a": "fail"}) is None


@pytest.mark.parametrize(
    "quote, unread",
    [
        ("card " * 20, False),
        ("card " * 2000, True),
        ("card " * 20 + "\U0001f92c", True),
        ("card " * 200 + "это самый плохой магазин из всех что я видел за всю свою жизнь", True),
    ],
    ids=["read", "cut", "emoji", "foreign"],
)
def test_a_quote_that_the_model_cannot_read_needs_review(tiny, quote, unread):
    question = {"type": "choice", "criteria": {"card": None, "order": None}}
    mail = f"card card\n\nOn Mon, 3 Feb 2025, <help@example.com> wrote:\n> {quote}"
    terms = {"min_confidence": 0, "long_state": "cut" if len(quote) > 9000 else "windows"}
    answer = answer_of(tiny, "embed", mail, question, **terms)
    whole = answer_of(tiny, "embed", mail, question, text_format="plain", **terms)
    assert answer["choice"] == whole["choice"]
    assert answer["reasons"] == ["quoted_text"] * unread


def test_html_that_shows_no_text_is_an_empty_state(tiny):
    def is_empty(state, **terms):
        return "empty_state" in answer_of(tiny, "a", state, TWO, **terms)["reasons"]

    blank = '<div dir="ltr"><br></div>'
    assert is_empty(blank) and is_empty("<p>&nbsp;<img src=a.png></p>") and is_empty("\u3164")
    assert is_empty({"subject": "", "body": blank})
    assert not is_empty({"subject": "Lamp", "body": blank}) and not is_empty([blank, 0])
    assert not is_empty(HTML) and not is_empty(blank, text_format="plain")
