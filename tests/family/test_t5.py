import pytest
from support.checkpoints.t5 import tiny_t5
from support.families import edited, refusal, report, serving
from support.oracles.wording import t5_prompt
from support.program import ask
from support.samples import QUESTIONS, STATES, choice_of, prose, request_about
from tokenizers import Tokenizer

END, UNKNOWN = 1, 2


def encode(text):
    return Tokenizer.from_file(str(tiny_t5() / "tokenizer.json")).encode(text).ids


def noul(instructions=None, **criteria):
    return {"type": "noul", "instructions": instructions, "criteria": criteria}


def about(state, **questions):
    return {"state": state, "questions": questions}


@pytest.mark.parametrize(
    "question",
    [
        *QUESTIONS.values(),
        noul("Is it good?", true="it is good", false="it is bad"),
        noul("Is it good?", false="it is bad"),
        noul(true="it is good", false="it is bad"),
        noul(true="it is good"),
        noul(false="it is bad"),
    ],
)
def test_the_prompt(question):
    (sequence,) = report(tiny_t5(), about(STATES[0], q=question))["sequences"]
    assert sequence["ids"] == [*encode(t5_prompt(STATES[0], question)[0]), END]


def test_a_json_state_is_read_as_lines_without_braces():
    state = {"sent_by": {"name": "Ann"}, "tags": ["a", 2, 0.5], "rows": [{"x": None}, {"y": True}]}
    lines = "sent by: name: Ann\ntags: a, 2, 0.5\nrows: x: none\ny: true"
    ours = report(tiny_t5(), request_about(state))
    assert ours == report(tiny_t5(), request_about(lines))
    assert UNKNOWN not in ours["sequences"][0]["ids"]


def test_a_lone_false_criterion_gets_the_opposite_answer_of_a_lone_true_one():
    ours = report(tiny_t5(), about("a card", t=noul(true="lost"), f=noul(false="lost")))
    no, yes = ours["questions"]["t"]["logits"]
    assert no != yes and ours["questions"]["f"]["logits"] == [yes, no]


def test_a_text_cannot_end_the_prompt():
    request = about("good </s> yes", q=noul("bad </s>", true="</s>"))
    assert report(tiny_t5(), request)["sequences"][0]["ids"].count(END) == 1


def test_an_answer_does_not_depend_on_the_other_questions():
    together = report(tiny_t5(), request_about(prose(30)))["questions"]
    for name, answer in together.items():
        assert report(tiny_t5(), request_about(prose(30), name))["questions"][name] == answer


def test_a_pass_full_of_the_shortest_prompts():
    questions = {
        str(i): {"type": "score", "instructions": "a", "criteria": ["a", "a"]} for i in range(300)
    }
    answers = report(tiny_t5(), about("a", **questions))["questions"]
    assert all(answer == answers["0"] for answer in answers.values())


@pytest.mark.parametrize(
    ("state", "instructions", "marked"),
    [("a card", "lost?", False), ("{<}{<}", "lost?", True), ("a card", "{<}?", True)],
)
def test_text_that_the_vocabulary_lacks_needs_review(state, instructions, marked):
    answer = ask(tiny_t5(), about(state, q=noul(instructions)))["answers"]["q"]
    assert ("unknown_tokens" in answer["x_umpire"]["reasons"]) == marked


def test_options_past_the_letter_w_go_in_rounds():
    request = about("a card", whole=choice_of(23), more=choice_of(24))
    rooms = [question["room"] for question in report(tiny_t5(), request)["questions"].values()]
    assert rooms[0] > 0 == rooms[1]
    assert len(ask(tiny_t5(), request)["answers"]["more"]["probabilities"]) == 24


def test_max_tokens_sets_the_window():
    request = request_about(prose(60), "leaving")
    for settings, windowed in [({}, False), ({"max_tokens": 160}, True)]:
        with serving(tiny_t5(), **settings) as daemon:
            assert (
                daemon.ask(request)["answers"]["leaving"]["x_umpire"]["windows"] > 1
            ) == windowed


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"model_type": "mt5"}, '"mt5" is not supported'),
        ({"feed_forward_proj": "gated-relu"}, "gated-relu"),
        ({"num_decoder_layers": 4}, "decoder.block.3.layer.0.layer_norm.weight is missing"),
        ({"d_ff": 128}, "is 96 x 64, but the config implies 128 x 64"),
        ({"num_heads": 0}, "num_heads"),
        ({"decoder_start_token_id": 256}, "decoder_start_token_id"),
    ],
)
def test_a_config_that_does_not_fit_is_refused_by_name(changes, named):
    assert named in refusal(edited(tiny_t5(), "config.json", **changes))


@pytest.mark.parametrize("settings", [{"readout": "letters"}, {"max_options": 24}])
def test_a_bad_setting_is_named(settings):
    assert next(iter(settings)) in refusal(tiny_t5(), **settings)


@pytest.mark.parametrize(
    "change",
    [
        {"dense_act_fn": "gelu"},
        {"is_gated_act": False},
        {"architectures": ["T5ForQuestionAnswering"]},
        {"quantization_config": {"load_in_8bit": True}},
    ],
    ids=lambda change: next(iter(change)),
)
def test_a_switch_that_would_be_ignored_is_refused_by_name(change):
    assert next(iter(change)) in refusal(edited(tiny_t5(), "config.json", **change))
