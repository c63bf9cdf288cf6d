import pytest
from support.checkpoints.gliner import (
    BOUNDARY_TEMPERATURE,
    MARKERS,
    TINY,
    tiny_gliner,
    write_gliner,
)
from support.checkpoints.laya import english_tokenizer
from support.families import edited, refusal, report, reports, serving
from support.golden import gliner_cases
from support.oracles.equations import Net
from support.samples import QUESTIONS, STATES, choice_of, prose, request_about
from tokenizers import Tokenizer

ENCODER = "encoder_config/config.json"
PAST_512 = request_about(prose(380), "desk")


def error_against_equations(folder, ours):
    net = Net(folder, ENCODER)
    [sequence], [question] = ours["sequences"], ours["questions"].values()
    forward = net.modernbert if net.config["model_type"] == "modernbert" else net.deberta
    logits = net.gliner_head(forward(sequence["ids"])[sequence["marks"]])
    features = net.values[question["overhead"] - 1 :].mean(0)
    return max(*abs(logits - question["logits"]), *abs(features - question["features"]))


def tokenizer_of(folder):
    return Tokenizer.from_file(str(folder / "tokenizer.json"))


def decoded(ids):
    return "".join(map(tokenizer_of(tiny_gliner()).id_to_token, ids)).replace("▁", " ")


@pytest.mark.parametrize(
    ("backbone", "head"), [("deberta", "span"), ("deberta", "boundary"), ("modernbert", "span")]
)
def test_logits_and_features_follow_the_equations(backbone, head):
    folder = tiny_gliner(backbone, head)
    ours = report(folder, PAST_512)
    assert len(ours["sequences"][0]["ids"]) > 540
    assert error_against_equations(folder, ours) < 2e-4
    assert ours["questions"]["desk"]["temperature"] == (
        BOUNDARY_TEMPERATURE if head == "boundary" else 1
    )


def test_a_wrong_bucket_would_show():
    ours = report(edited(tiny_gliner(), ENCODER, max_relative_positions=511), PAST_512)
    assert error_against_equations(tiny_gliner(), ours) > 0.01


@pytest.mark.parametrize(("backbone", "matrices"), [("deberta", 2), ("modernbert", 3)])
def test_the_last_layer_goes_on_only_with_the_marked_rows(backbone, matrices):
    ours = report(tiny_gliner(backbone), request_about(prose(120), "desk"))
    tokens, marks, d = len(ours["sequences"][0]["ids"]), 4, TINY.width
    qkv, rest, classifier = 3 * d * d, d * d + matrices * d * TINY.wide, 2 * d * d + 2 * d
    for_tokens = TINY.layers * (qkv + rest) - rest
    assert ours["operations"] == 2 * (tokens * for_tokens + marks * (rest + classifier))


def test_the_prompts():
    ours = report(tiny_gliner(), request_about("Re-send it, ANN", "urgency", "leaving", "polite"))
    state = "[SEP_TEXT] re-send it , ann ."
    assert [decoded(sequence["ids"]) for sequence in ours["sequences"]] == [
        " ([P] answer: Rate this on the scale below.[DESCRIPTION] 0: can wait[DESCRIPTION] 1: today"
        f"[DESCRIPTION] 2: at once: money is lost ([L] 0[L] 1[L] 2 ) ){state}",
        f" ([P] answer: Will the customer leave? ([L] yes[L] no ) ){state}",
        ' ([P] answer: {"check": "tone", "language": "café English"}[DESCRIPTION] yes: calm and '
        f"friendly ([L] yes[L] no ) ){state}",
    ]


def test_a_noul_reads_as_a_choice_of_yes_and_no():
    choice = QUESTIONS["leaving"] | {"type": "choice", "criteria": {"yes": None, "no": None}}
    request = {"state": STATES[0], "questions": {"noul": QUESTIONS["leaving"], "choice": choice}}
    ours = report(tiny_gliner(), request)["questions"]
    assert ours["noul"]["logits"] == ours["choice"]["logits"][::-1]


def test_an_answer_depends_on_neither_its_id_nor_its_neighbours():
    renamed = {"state": STATES[0], "questions": {"other": QUESTIONS["urgency"]}}
    together, alone = reports(tiny_gliner(), [request_about(STATES[0]), renamed])
    assert together["questions"]["urgency"] == alone["questions"]["other"]


def test_joint_questions_share_a_sequence_under_their_ids():
    ours = report(tiny_gliner(), request_about("Hi!", "leaving", "urgency"), joint=True)
    [sequence] = ours["sequences"]
    assert decoded(sequence["ids"]) == (
        " ([P] leaving: Will the customer leave? ([L] yes[L] no ) )[SEP_STRUCT] ([P] urgency: Rate "
        "this on the scale below.[DESCRIPTION] 0: can wait[DESCRIPTION] 1: today[DESCRIPTION] 2: "
        "at once: money is lost ([L] 0[L] 1[L] 2 ) )[SEP_TEXT] hi !"
    )
    net = Net(tiny_gliner(), ENCODER)
    yes, no, *levels = net.gliner_head(net.deberta(sequence["ids"])[sequence["marks"]])
    assert ours["questions"]["leaving"]["logits"] == pytest.approx([no, yes], abs=2e-4)
    assert ours["questions"]["urgency"]["logits"] == pytest.approx(levels, abs=2e-4)


def test_joint_questions_that_would_crowd_out_the_state_take_more_sequences():
    request = {"state": prose(200), "questions": {f"q{i}": QUESTIONS["leaving"] for i in range(20)}}
    ours = report(tiny_gliner(), request, joint=True, max_tokens=200)
    assert 1 < len(ours["sequences"]) < 10
    assert sum(len(sequence["marks"]) for sequence in ours["sequences"]) == 40
    assert max(len(sequence["ids"]) for sequence in ours["sequences"]) == 200
    assert min(question["room"] for question in ours["questions"].values()) >= 50


def test_joint_questions_share_windows_and_rounds_in_the_daemon():
    questions = {name: QUESTIONS[name] for name in ["leaving", "urgency"]}
    requests = [
        {"state": prose(600), "questions": questions},
        {"state": STATES[0], "questions": questions | {"many": choice_of(200)}},
    ]
    replies = []
    for joint in [False, True]:
        with serving(tiny_gliner(), "--threads", 1, joint=joint, max_tokens=512) as daemon:
            replies.append([daemon.ask(request) for request in requests])
    (apart, _), (windows, rounds) = replies
    assert windows["usage"]["input_tokens"] < 0.7 * apart["usage"]["input_tokens"]
    assert all(answer["x_umpire"]["windows"] > 1 for answer in windows["answers"].values())
    many = rounds["answers"]["many"]["probabilities"]
    assert len(many) == 200 and sum(many.values()) == pytest.approx(1)
    assert apart["x_umpire"]["fingerprint"] != windows["x_umpire"]["fingerprint"]


@pytest.mark.parametrize("backbone", ["deberta", "modernbert"])
def test_a_user_cannot_spell_a_marker(backbone):
    folder, text = tiny_gliner(backbone), " ".join(MARKERS)
    question = {"type": "choice", "instructions": text, "criteria": {text: text, "[L]": None}}
    request = {"state": text, "questions": {text: question}}
    [sequence] = report(folder, request, joint=True)["sequences"]
    tokens = map(tokenizer_of(folder).id_to_token, sequence["ids"])
    found = [token for token in tokens if token in MARKERS]
    assert found == ["[P]", "[DESCRIPTION]", "[L]", "[L]", "[SEP_TEXT]"]


def test_room_is_what_the_question_leaves_and_crowded_options_ask_for_rounds():
    questions = {
        "few": choice_of(2, prose(20)),
        "many": choice_of(33),
        "long": choice_of(2, prose(99)),
    }
    ours = report(tiny_gliner(), {"state": prose(300), "questions": questions}, max_tokens=150)
    few, many, long = ours["questions"].values()
    assert few["room"] + few["overhead"] == len(ours["sequences"][0]["ids"]) == 150
    assert many["overhead"] < 150
    assert many["room"] == long["room"] == 0


def test_a_config_as_older_checkpoints_have_it_reads_the_same():
    request = request_about(STATES[0])
    spelt = edited(tiny_gliner(), ENCODER, pos_att_type="p2c|c2p", vocab_size=128100)
    assert report(spelt, request) == report(tiny_gliner(), request)


@pytest.mark.parametrize(
    "changes",
    [
        {"model_type": "t5"},
        {"conv_kernel_size": 3},
        {"share_att_key": False},
        {"position_biased_input": None},
        {"pos_att_type": ["c2p"]},
        {"norm_rel_ebd": "none"},
        {"type_vocab_size": 2},
        {"embedding_size": 32},
        {"position_buckets": -1},
        {"max_relative_positions": 100},
        {"num_hidden_layers": 10**9},
    ],
)
def test_a_config_that_is_not_implemented_is_refused_by_name(changes):
    assert next(iter(changes)) in refusal(edited(tiny_gliner(), ENCODER, **changes))


def test_an_unknown_architecture_or_setting_is_refused():
    assert "architecture" in refusal(edited(tiny_gliner(), "config.json", architecture="tree"))
    assert '"jointly"' in refusal(tiny_gliner(), jointly=True)


def test_sequences_of_decide_1b_equal_the_published_ones(tmp_path):
    """Its vocabulary is ModernBERT's and the markers. The others' come with their weights."""
    cases = gliner_cases("fastino/GLiNER2.5-Decide-1B")
    folder = write_gliner(tmp_path, TINY, english_tokenizer(), "modernbert")
    assert len(cases) >= 2
    for case in cases:
        [ours] = report(folder, case["request"], joint=True)["sequences"]
        assert ours == {"ids": case["input_ids"], "marks": case["label_positions"]}, case["id"]
