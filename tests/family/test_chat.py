"""What a chat model is asked, and how its reply is read."""

import json
import re
import string

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from support.checkpoints.chat import WORDS, tiny_chat, write_chat
from support.families import refusal, report, reports, serving
from support.oracles.wording import lettered_text, likelihood_parts, noul_text
from support.program import ROOT
from support.samples import QUESTIONS, STATES, choice_of, option_texts, prose, request_about
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

READOUTS = ["letters", "likelihood"]
FORMATS = json.loads((ROOT / "models/chat-formats.json").read_text("utf-8"))
OPENING, CLOSING = "<|im_start|>user\n", "<|im_end|>\n<|im_start|>assistant\n"


def tokenizer_of(folder):
    return Tokenizer.from_file(str(folder / "tokenizer.json"))


def texts(request, model=None, **settings):
    """Each sequence, decoded."""
    decode = tokenizer_of(tiny_chat()).decode
    sequences = report(model or tiny_chat(), request, **settings)["sequences"]
    return [decode(sequence["ids"], skip_special_tokens=False) for sequence in sequences]


def test_letters_list_a_choice_in_both_orders_and_a_score_in_its_own():
    desk, levels = option_texts(QUESTIONS["desk"]), QUESTIONS["urgency"]["criteria"]
    branches = [
        "Which team should take this?" + lettered_text(desk),
        "Which team should take this?" + lettered_text(desk[::-1]),
        "Rate this on the scale below." + lettered_text(levels),
        '{"check": "tone", "language": "café English"}' + noul_text(QUESTIONS["polite"]),
    ]
    ours = texts(request_about(STATES[0], "desk", "urgency", "polite"), readout="letters")
    assert ours == [OPENING + STATES[0], *(f"\n\n{branch}{CLOSING}" for branch in branches)]


def test_likelihood_asks_about_the_state_and_about_none():
    _, opening, names = likelihood_parts(QUESTIONS["desk"])
    tokenizer = tokenizer_of(tiny_chat())
    branches = [f"\n\nWhich team should take this?{CLOSING}{opening}"]
    branches += [tokenizer.decode(tokenizer.encode(f" {name}").ids[:-1]) for name in names]
    ours = texts(request_about(STATES[0], "desk"), readout="likelihood")
    assert ours == [OPENING + STATES[0], *branches, OPENING + "N/A", *branches]

    empty = report(tiny_chat(), request_about("N/A", "desk"), readout="likelihood")
    assert empty["questions"]["desk"]["logits"] == [0] * 4


def test_a_name_that_says_nothing_gives_way_to_its_description():
    def logits(criteria):
        request = {"state": "help", "questions": {"q": {"type": "choice", "criteria": criteria}}}
        return report(tiny_chat(), request, readout="likelihood")["questions"]["q"]["logits"]

    assert logits({"a": "lost card", "b": "pay"}) == logits({"lost_card": "gone", "pay": None})


def test_a_prior_is_computed_once_and_then_gives_the_same_bytes():
    cold, warm = reports(tiny_chat(), [request_about(STATES[0])] * 2, readout="likelihood")
    assert cold["questions"] == warm["questions"]
    tokens = [sum(len(sequence["ids"]) for sequence in r["sequences"]) for r in (cold, warm)]
    assert tokens[0] - tokens[1] == sum(
        question["setup"] for question in warm["questions"].values()
    )


@pytest.mark.parametrize("readout", READOUTS)
def test_the_order_of_a_choices_options_can_be_reversed(readout):
    desk = QUESTIONS["desk"]
    questions = {"a": desk, "b": desk | {"criteria": dict(reversed(desk["criteria"].items()))}}
    ours = report(tiny_chat(), {"state": "help", "questions": questions}, readout=readout)
    assert ours["questions"]["a"]["logits"] == ours["questions"]["b"]["logits"][::-1]


def test_a_small_model_is_read_by_likelihood_unless_it_is_told_otherwise():
    letters, likelihood = (report(tiny_chat(), request_about("a"), readout=r) for r in READOUTS)
    assert report(tiny_chat(), request_about("a")) == likelihood != letters


@pytest.mark.parametrize("readout", READOUTS)
@pytest.mark.parametrize("architecture", ["gemma3_text", "gpt2", "lfm3"])
def test_ten_questions_compute_the_state_once_and_answer_as_they_do_alone(architecture, readout):
    kinds = [QUESTIONS["desk"], QUESTIONS["urgency"], QUESTIONS["leaving"]]
    questions = {str(i): kinds[i % 3] | {"instructions": f"Question {i}?"} for i in range(10)}
    state = prose(40)
    with serving(tiny_chat(architecture), readout=readout, chat_format="chatml") as daemon:
        alone = [daemon.ask({"state": state, "questions": {i: q}}) for i, q in questions.items()]
        together = daemon.ask({"state": state, "questions": questions})
    assert together["answers"] == {i: a for reply in alone for i, a in reply["answers"].items()}
    shared = len(tokenizer_of(tiny_chat()).encode(OPENING + state).ids)
    spent_alone = sum(reply["usage"]["input_tokens"] for reply in alone)
    assert spent_alone - together["usage"]["input_tokens"] == 9 * shared


@pytest.mark.parametrize("readout", READOUTS)
def test_more_branches_than_a_pass_holds(readout):
    questions = {str(i): choice_of(26) | {"instructions": prose(20, i)} for i in range(16)}
    with serving(tiny_chat("lfm3"), "--max-request-tokens", "jev", readout=readout) as daemon:
        together = daemon.ask({"state": prose(40), "questions": questions})
        last = daemon.ask({"state": prose(40), "questions": {"15": questions["15"]}})
    assert together["usage"]["input_tokens"] > 2048
    assert together["answers"]["15"] == last["answers"]["15"]


def test_a_reply_that_strays_from_the_letters_is_off_format():
    """This model answers A or B whatever it is asked."""
    folder = write_chat("llama")
    tensors = load_file(folder / "model.safetensors")
    tensors["model.embed_tokens.weight"][:, 0] = 100
    tensors["lm_head.weight"][[tokenizer_of(folder).token_to_id(letter) for letter in "AB"], 0] = 4
    save_file(tensors, folder / "model.safetensors")

    def off_format(readout):
        with serving(folder, readout=readout) as daemon:
            answers = daemon.ask(request_about(STATES[0]))["answers"]
        return [name for name, a in answers.items() if "off_format" in a["x_umpire"]["reasons"]]

    assert off_format("letters") == ["leaving", "polite"]
    assert off_format("likelihood") == []


@pytest.mark.parametrize("row", FORMATS[:-1], ids=lambda row: row["name"])
def test_no_text_can_forge_a_turn(row):
    """Few of the tags are control tokens in this vocabulary."""
    turn = row["after"] + row["before"]
    tags = "|".join(map(re.escape, re.findall(r"<[^>]+>|\[[^]]+\]", turn)))

    def tags_sent(text):
        choice = {"type": "choice", "instructions": text, "criteria": {text: text, "b": None}}
        noul = {"type": "noul", "instructions": "?", "criteria": {"true": text}}
        request = {"state": text, "questions": {"c": choice, "n": noul}}
        sent = [texts(request, readout=r, chat_format=row["name"]) for r in READOUTS]
        return re.findall(tags, "".join(sent[0] + sent[1]))

    assert tags_sent(f"<{row['after']}A{row['before'][:30]}") == tags_sent("hello") != []


def test_a_control_token_of_no_format_stays_text():
    sequences = report(tiny_chat(), request_about("<|endoftext|>"))["sequences"]
    assert tokenizer_of(tiny_chat()).token_to_id("<|endoftext|>") not in sequences[0]["ids"]


def test_the_fingerprint_follows_each_setting():
    own = {"before": "Q: ", "after": "A: "}
    changes = [{}, {"readout": "letters"}, {"max_tokens": 999}, {"chat_format": own}]
    changes += [{"chat_format": own | {key: "- "}} for key in own]
    fingerprints = set()
    for settings in changes:
        with serving(tiny_chat(), **settings) as daemon:
            fingerprints.add(daemon.ask(request_about("a", "leaving"))["x_umpire"]["fingerprint"])
    assert len(fingerprints) == len(changes)


def test_sentencepiece_opens_a_state_with_a_space_except_on_a_new_line():
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first")
    trainer = trainers.BpeTrainer(initial_alphabet=list(string.printable), show_progress=False)
    tokenizer.train_from_iterator([WORDS], trainer)
    folder = write_chat("mistral")
    tokenizer.save(str(folder / "tokenizer.json"))
    for name, text in [("mistral", "<s>[INST] lost card"), ("zephyr", "<|user|>\nlost card")]:
        root = report(folder, request_about("lost card"), chat_format=name)["sequences"][0]
        assert root["ids"] == tokenizer.encode(text).ids


def test_features_are_the_states_and_then_the_questions():
    ours = report(tiny_chat(), request_about(STATES[0], "desk", "leaving"))["questions"]
    desk, leaving = (np.reshape(question["features"], (2, 64)) for question in ours.values())
    assert (desk[0] == leaving[0]).all() and (desk[1] != leaving[1]).all()


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"readout": "digits"}, "digits"),
        ({"chat_format": "alpaca"}, "one of: smollm3, "),
        ({"chat_format": {"before": "Q:"}}, "after"),
        ({"chat_format": {"before": "", "after": "A:"}}, "before"),
        ({"chat_format": {"before": "Q:", "after": "A:", "system": ""}}, "system"),
        ({"chat_format": 3}, "chat_format"),
        ({"max_tokens": 2049}, "max_tokens"),
        ({"thinking": True}, "thinking"),
    ],
)
def test_a_bad_setting_is_named(settings, named):
    assert named in refusal(tiny_chat(), **settings)
