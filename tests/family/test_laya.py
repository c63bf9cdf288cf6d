import pytest
from support.checkpoints import vocabularies
from support.checkpoints.encoders import write_json
from support.checkpoints.laya import TINY, english_tokenizer, tiny_laya, write_laya
from support.families import edited, refusal, report, reports
from support.golden import laya_cases, laya_file
from support.oracles.equations import Net
from support.samples import QUESTIONS, STATES, choice_of, prose, request_about
from tokenizers import Tokenizer

ENCODER, AGENT = "encoder/config.json", "rl_agent_config.json"
PAST_THE_WINDOW = request_about(prose(120), "desk", "urgency", "leaving")


def error_against_equations(folder, ours):
    net, errors = Net(folder, ENCODER), []
    for kind, (sequence, question) in enumerate(
        zip(ours["sequences"], ours["questions"].values(), strict=True)
    ):
        states = net.modernbert(sequence["ids"])
        logits = net.laya_head(states + net.w["type_emb.weight"][kind])[sequence["marks"]]
        features = states[question["overhead"] - 1 :].mean(0)
        errors += [*abs(logits - question["logits"]), *abs(features - question["features"])]
    return max(errors)


def decoded(folder, ids):
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer/tokenizer.json"))
    return "".join(map(tokenizer.id_to_token, ids)).replace("Ġ", " ").replace("▁", " ")


def room_for(question, **settings):
    request = {"state": "x", "questions": {"q": question}}
    return report(tiny_laya(), request, **settings)["questions"]["q"]["room"]


@pytest.mark.parametrize("multilingual", [False, True])
def test_logits_and_features_follow_the_equations(multilingual):
    folder = tiny_laya(multilingual)
    ours = report(folder, PAST_THE_WINDOW)
    assert min(len(sequence["ids"]) for sequence in ours["sequences"]) > 2 * 64 + 1
    assert error_against_equations(folder, ours) < 2e-4


@pytest.mark.parametrize("layers", [0, 1])
def test_a_head_of_fewer_layers(tmp_path, layers):
    folder = write_laya(tmp_path, TINY, vocabularies.byte_level(), head_layers=layers)
    ours = report(folder, request_about(STATES[0], "desk", "urgency"))
    assert error_against_equations(folder, ours) < 2e-4


@pytest.mark.parametrize(
    "mistake",
    [
        {"local_attention": 126},
        {"local_attention": 130},
        {"rope_parameters": None, "local_rope_theta": 160000},
        {"rope_parameters": None, "global_rope_theta": 10000},
        {"layer_types": None, "global_attn_every_n_layers": 2},
    ],
)
def test_a_wrong_mask_or_rotation_would_show(mistake):
    request = request_about(PAST_THE_WINDOW["state"], "desk")
    ours = report(edited(tiny_laya(), ENCODER, **mistake), request)
    assert error_against_equations(tiny_laya(), ours) > 0.01


def test_the_last_layer_goes_on_only_with_the_marked_rows():
    ours = report(tiny_laya(), request_about(prose(120), "desk"))
    tokens, marks, d = len(ours["sequences"][0]["ids"]), 4, TINY.width
    encoder, head_layer, qkv = TINY.layers * (4 * d * d + 3 * d * TINY.wide), 12 * d * d, 3 * d * d
    for_marks = head_layer - qkv + d * d + d
    assert ours["operations"] == 2 * (tokens * (encoder + head_layer + qkv) + marks * for_marks)


def test_a_config_of_transformers_4_reads_the_same():
    old = edited(tiny_laya(), ENCODER, rope_parameters=None, layer_types=None)
    assert report(old, PAST_THE_WINDOW) == report(tiny_laya(), PAST_THE_WINDOW)


def test_the_prompts():
    ours = report(tiny_laya(), request_about("Hi", "desk", "urgency", "leaving"))
    assert [decoded(tiny_laya(), sequence["ids"]) for sequence in ours["sequences"]] == [
        "[CLS]choice question: Which team should take this?[SEP][MASK] card_billing: charges, "
        'invoices and refunds[MASK] Outage: {"signs": ["errors", 503], "since": 1.5}[MASK] other'
        "[MASK] spam (unwanted)[SEP]Hi[SEP]",
        "[CLS]score question: Rate this on the scale below.[SEP][MASK] level 0: can wait[MASK] "
        "level 1: today[MASK] level 2: at once: money is lost[SEP]Hi[SEP]",
        "[CLS]noul question: Will the customer leave?[SEP][MASK] false: no, the statement does "
        "not hold[MASK] true: yes, the statement holds[SEP]Hi[SEP]",
    ]


@pytest.mark.parametrize(
    ("multilingual", "specials"),
    [(False, ["[CLS]", "[SEP]", "[MASK]"]), (True, ["<bos>", "<eos>", "<mask>"])],
)
def test_a_user_cannot_spell_a_control_token(multilingual, specials):
    folder, text = tiny_laya(multilingual), " ".join(specials * 2)
    question = {"type": "choice", "instructions": text, "criteria": {text: text, "b": None}}
    [sequence] = report(folder, {"state": text, "questions": {"q": question}})["sequences"]
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer/tokenizer.json"))
    assert [sequence["ids"].count(tokenizer.token_to_id(s)) for s in specials] == [1, 3, 2]
    assert decoded(folder, sequence["ids"]).count(specials[1]) == 3 + 8


def test_an_answer_does_not_depend_on_its_neighbours():
    together, *alone = reports(
        tiny_laya(), [request_about(STATES[1]), *(request_about(STATES[1], q) for q in QUESTIONS)]
    )
    for name, single in zip(QUESTIONS, alone, strict=True):
        assert single["questions"][name] == together["questions"][name]


def test_room_is_what_the_question_leaves():
    ours = report(tiny_laya(), request_about(prose(600), "leaving"))
    question = ours["questions"]["leaving"]
    assert question["room"] + question["overhead"] == len(ours["sequences"][0]["ids"]) == 512
    assert room_for(QUESTIONS["leaving"], max_tokens=600) == question["room"] + 88


def test_nothing_is_clipped():
    wordy = prose(60)
    question = {"type": "choice", "instructions": wordy, "criteria": {"a": wordy, "b": wordy}}
    [sequence] = report(tiny_laya(), {"state": "x", "questions": {"q": question}})["sequences"]
    assert decoded(tiny_laya(), sequence["ids"]).count(wordy) == 3
    assert room_for(choice_of(2, prose(300))) == 0
    assert room_for({"type": "noul", "instructions": prose(100_000)}) == 0


def test_options_that_upstream_would_squeeze_ask_for_rounds():
    assert room_for(choice_of(4, " ".join(["card"] * 40))) > 0  # 4 * 44 tokens: 192 - 16
    assert room_for(choice_of(4, " ".join(["card"] * 41))) == 0


def test_temperatures_by_type_and_size():
    questions = {str(count): choice_of(count) for count in [2, 3, 5, 6, 10, 11]}
    request = {
        "state": "x",
        "questions": questions | {k: QUESTIONS[k] for k in ["urgency", "polite"]},
    }
    found = [q["temperature"] for q in report(tiny_laya(), request)["questions"].values()]
    assert found == [1.9, 1.75, 1.75, 1.6, 1.6, 0.5, 1.25, 2.0]


@pytest.mark.parametrize(
    ("name", "changes", "cause"),
    [
        (AGENT, {"option_layout": "parallel"}, "option_layout"),
        (AGENT, {"max_len": 10**9}, "max_len"),
        (AGENT, {"head_layers": 3}, "head.layers.2."),
        (ENCODER, {"model_type": "bert"}, "model_type"),
        (ENCODER, {"attention_bias": True}, "attention_bias"),
        (ENCODER, {"hidden_activation": "mish"}, "hidden_activation"),
        (ENCODER, {"num_hidden_layers": 10**9}, "num_hidden_layers"),
        (ENCODER, {"num_hidden_layers": 5}, "layer_types"),
        (ENCODER, {"num_attention_heads": 3}, "num_attention_heads"),
        (ENCODER, {"intermediate_size": 97}, "mlp.Wi.weight"),
        (ENCODER, {"rope_parameters": {"full_attention": {"rope_type": "yarn"}}}, "rope_type"),
        ("tokenizer/tokenizer_config.json", {"mask_token": "<mask>"}, "mask_token"),
    ],
)
def test_a_config_that_is_not_implemented_is_refused_by_name(name, changes, cause):
    assert cause in refusal(edited(tiny_laya(), name, **changes))


def test_a_tokenizer_with_more_ids_than_rows_is_refused(tmp_path):
    folder = write_laya(tmp_path, TINY._replace(vocabulary=1000), vocabularies.byte_level())
    assert "embeds only 1000" in refusal(folder)


def test_an_unknown_setting_is_refused():
    assert '"joint"' in refusal(tiny_laya(), joint=True)


def test_sequences_equal_the_published_ones(tmp_path):
    """Those of the two English checkpoints. The multilingual vocabulary comes with its weights."""
    cases = [c for c in laya_cases("english", "typed-decisions") if "input_ids" in c]
    shape = TINY._replace(width=64, layers=1, vocabulary=50368)
    folder = write_laya(tmp_path, shape, english_tokenizer())
    assert len(cases) >= 50
    for case, ours in zip(cases, reports(folder, [c["request"] for c in cases]), strict=True):
        published = {"ids": case["input_ids"], "marks": case["markers"]}
        assert ours["sequences"] == [published], case["id"]


def of_the_same_size(case):
    """The tiny vocabulary would spell the published options in too many tokens."""
    question = case["request"]["questions"]["q"]
    return choice_of(len(question["criteria"])) if case["type"] == "choice" else question


@pytest.mark.parametrize(
    ("variant", "longest"), [("english", 512), ("typed-decisions", 1024), ("multilingual", 1024)]
)
def test_the_published_configs_are_read_as_upstream_reads_them(variant, longest):
    tiny = tiny_laya(variant == "multilingual")
    folder = edited(tiny, ENCODER, **laya_file(variant, ENCODER) | TINY.config(8192))
    for name in [AGENT, "tokenizer/tokenizer_config.json"]:
        write_json(folder / name, laya_file(variant, name))
    request = request_about(prose(120), "desk")
    desk = report(folder, request)["questions"]["desk"]
    assert desk["room"] + desk["overhead"] == longest
    assert desk["logits"] == report(tiny, request)["questions"]["desk"]["logits"]

    cases = [case for case in laya_cases(variant) if "temperature" in case]
    questions = {case["id"]: of_the_same_size(case) for case in cases}
    ours = report(folder, {"state": "x", "questions": questions})["questions"].values()
    assert cases
    assert [q["temperature"] for q in ours] == pytest.approx([c["temperature"] for c in cases])
