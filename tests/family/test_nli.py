import json
import re

import numpy as np
import pytest
from support.checkpoints.classifiers import THREE_WAY, TWO_WAY, tiny_nli, write_classifier
from support.families import (
    TOLERANCES,
    drift,
    edited,
    refusal,
    report,
    reported_probabilities,
    reports,
    served,
    softmax,
)
from support.oracles.equations import Net, gelu
from support.program import ROOT, run
from support.samples import QUESTIONS, STATES, choice_of, prose, request_about
from support.sources import hub_folder
from tokenizers import Tokenizer, decoders

BASE = "MoritzLaurer/deberta-v3-base-zeroshot-v2.0"

# Questions, and each option's bias and weighted hypotheses in wording 1.
DESKS = {"card_billing": "asks for a refund", "outage": None, "B": "parcels", "other": None}
ASKED = {
    "desk": {"type": "choice", "criteria": DESKS},
    "urgency": {"type": "score", "instructions": "How soon?", "criteria": ["later", "now"]},
    "leaving": {"type": "noul", "instructions": "Does the customer want to leave?"},
    "polite": {
        "type": "noul",
        "instructions": "Is it polite?",
        "criteria": {"true": "says please", "false": "it is rude"},
    },
    "money": {
        "type": "noul",
        "instructions": "Does it mention a fee, a card or a bill?",
        "criteria": {"true": "it is about money"},
    },
}
RULES = {
    "desk": [
        (0, {"This text is about card billing.": 0.5, "This text asks for a refund.": 0.5}),
        (0, {"This text is about outage.": 1}),
        (0, {"Parcels.": 1}),
        (-4, {}),
    ],
    "urgency": [
        (0, {f'The answer to "How soon?" is: {level}': 0.6, f"{level.title()}.": 0.4})
        for level in ["later", "now"]
    ],
    "leaving": [(0, {}), (3, {"The customer wants to leave.": 1})],
    "polite": [
        (0, {}),
        (1, {"It is polite.": 0.75, "This text says please.": 0.15, "It is rude.": -0.1}),
    ],
    "money": [
        (0, {}),
        (
            2,
            {
                "It mentions a fee.|It mentions a card.|It mentions a bill.": 0.8,
                "It is about money.": 0.2,
            },
        ),
    ],
}


def expected_logits(log_odds, state):
    def score(alternatives):
        return np.log(np.mean([np.exp(log_odds(state, one)) for one in alternatives.split("|")]))

    return {
        name: [bias + sum(w * score(h) for h, w in parts.items()) for bias, parts in rules]
        for name, rules in RULES.items()
    }


def by_equations(folder):
    net, tokenizer = Net(folder, "config.json"), Tokenizer.from_file(str(folder / "tokenizer.json"))
    kind, labels = net.config["model_type"], net.config["id2label"].values()
    net.w = {re.sub(r"^(ro)?berta?\.", "", name): values for name, values in net.w.items()}
    net.w = {re.sub(r"^deberta\.", "encoder.", name): values for name, values in net.w.items()}

    def log_odds(state, hypothesis):
        pair = tokenizer.encode(state, hypothesis)
        if kind == "deberta-v2":
            hidden = gelu(net.dense("pooler.dense", net.deberta(pair.ids)[0]))
        elif kind == "bert":
            hidden = np.tanh(net.dense("pooler.dense", net.bert(pair.ids, pair.type_ids)[0]))
        else:
            hidden = np.tanh(net.dense("classifier.dense", net.bert(pair.ids)[0]))
        logits = net.dense("classifier.out_proj" if "roberta" in kind else "classifier", hidden)
        p = softmax(logits)[[label.lower() for label in labels].index("entailment")]
        return np.log(p / (1 - p))

    return log_odds


def texts_read(request, **settings):
    """Each sequence, from a tokenizer that loses nothing."""
    folder = tiny_nli("modernbert")
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.decoder = decoders.ByteLevel()
    sequences = report(folder, request, **settings)["sequences"]
    return [tokenizer.decode(s["ids"], skip_special_tokens=False) for s in sequences]


def hypotheses_of(question):
    read = texts_read({"state": "", "questions": {"q": question}})
    return [text.removeprefix("[CLS][SEP]").removesuffix("[SEP]") for text in read]


@pytest.mark.parametrize(
    ("model_type", "labels"), [("deberta-v2", TWO_WAY), ("bert", THREE_WAY), ("roberta", THREE_WAY)]
)
def test_logits_follow_the_equations(model_type, labels):
    folder = tiny_nli(model_type, labels)
    ours = report(folder, {"state": STATES[0], "questions": ASKED}, wording="1")["questions"]
    for name, logits in expected_logits(by_equations(folder), STATES[0]).items():
        assert ours[name]["logits"] == pytest.approx(logits, abs=1e-4), name


def test_neither_the_order_of_options_nor_other_questions_move_a_logit():
    backwards = {"type": "choice", "criteria": dict(reversed(DESKS.items()))}
    ours = report(tiny_nli(), {"state": STATES[0], "questions": ASKED})["questions"]["desk"]
    alone = report(tiny_nli(), {"state": STATES[0], "questions": {"q": backwards}})["questions"][
        "q"
    ]
    assert alone["logits"][::-1] == ours["logits"]
    assert alone["features"] == pytest.approx(ours["features"], abs=1e-6)


@pytest.mark.parametrize(
    ("statement", "start", "items"),
    [
        ("It is spam, a scam or an advert.", "It is", ["spam", "a scam", "an advert"]),
        ("It is about tax, pay, or sick leave.", "It is about", ["tax", "pay", "sick leave"]),
        (
            "It shows or describes fire, ice or hail.",
            "It shows or describes",
            ["fire", "ice", "hail"],
        ),
    ],
)
def test_a_plain_list_is_asked_item_by_item(statement, start, items):
    found = hypotheses_of({"type": "noul", "instructions": statement})
    assert found == [f"{start} {item}." for item in items]


@pytest.mark.parametrize(
    "statement",
    [
        "It is free of tax, fees or fines.",
        "It is clear of tax, fees or fines.",
        "It contains no tax, fees or fines.",
        "It never mentions tax, fees or fines.",
        "It isn't about tax, fees or fines.",
        "It mentions only tax, fees or fines.",
        "It mentions tax, fees and fines.",
        "It mentions tax, fees or fines in its title.",
        "It mentions tax, fees or other costs.",
        "It mentions tax or fees.",
        "It mentions tax, or fees.",
        "It mentions tax, fees or fines, sadly.",
        "It avoids tax, fees or fines.",
        "It is disputing a tax, fee or fine.",
        "It is lacking names, dates or sums.",
        "It has received a tax, fee or fine.",
        "It mentions a, b, c, d, e, f or g.",
        "It mentions tax, or.",
    ],
)
def test_any_other_list_stays_whole(statement):
    assert hypotheses_of({"type": "noul", "instructions": statement}) == [statement]


def test_features_are_means_over_a_questions_hypotheses():
    def features(*names):
        question = {"type": "choice", "criteria": dict.fromkeys(names)}
        found = report(tiny_nli(), {"state": STATES[0], "questions": {"q": question}})
        return np.array(found["questions"]["q"]["features"])

    card, team = features("card"), features("team")
    assert len(card) == 128 and np.abs(card - team).max() > 0.01
    assert features("card", "team") == pytest.approx((card + team) / 2, abs=1e-6)


@pytest.mark.parametrize(
    ("name", "description"),
    [
        ("Other", "whatever is left"),
        ("none_of_these", None),
        ("z", "None of the above."),
        ("none", None),
    ],
)
def test_a_catch_all_costs_no_sequence(name, description):
    question = {"type": "choice", "criteria": {"sales": None, name: description}}
    assert hypotheses_of(question) == ["This text is about sales."]


@pytest.mark.parametrize(
    ("question", "hypotheses"),
    [
        (
            {"criteria": {"none": "has no damage"}},
            ["This text is about none.", "This text has no damage."],
        ),
        ({"criteria": {"other": None}}, ["This text is about other."]),
        (
            {"instructions": "Which desk?", "criteria": {"lost_card": None}},
            ["This text is about lost card.", "Which desk? Lost card."],
        ),
        (
            {"instructions": "Pick a desk.", "criteria": {"sales": None}},
            ["This text is about sales."],
        ),
        (
            {"instructions": f"{prose(40)}?", "criteria": {"sales": None}},
            ["This text is about sales."],
        ),
        ({"criteria": {" ": None}}, ["This text is about something."]),
        ({"criteria": {"a": "{name} {"}}, ["{name} {"]),
        ({"instructions": "Is it late?", "criteria": {"yes": None, "no": None}}, ["It is late."]),
        (
            {"type": "score", "criteria": ["mild.", "grave"]},
            ["This text is mild.", "This text is grave."],
        ),
        ({"type": "noul", "criteria": {"false": "it is done"}}, ["It is done."]),
        ({"type": "noul", "instructions": {"check_for": "tone"}}, ["Check for: tone."]),
    ],
)
def test_odd_questions_have_sensible_hypotheses(question, hypotheses):
    assert hypotheses_of({"type": "choice"} | question) == hypotheses


def test_every_rule_of_every_wording_is_well_formed():
    wordings = json.loads((ROOT / "models/wordings/nli.json").read_text())["wordings"]
    for wording in wordings.values():
        for kind in ["choice", "score", "noul"]:
            own = "true|false" if kind == "noul" else "name|description"
            for rule in wording[kind]:
                assert rule.keys() <= {"if_name", "if_meaning", "hypotheses", "bias"}
                assert rule.get("hypotheses") or rule.keys() & {"if_name", "if_meaning"}
                for template in rule.get("hypotheses", {}):
                    assert "{" not in re.sub(
                        rf"{{(instructions|question|{own})(:statement)?}}", "", template
                    )
            last = wording[kind][-1]  # suits any option; a level always has a name
            assert not last.keys() & {"if_name", "if_meaning"}
            allowed = "{name}" if kind == "score" else ""
            assert "{" not in "".join(last["hypotheses"]).replace(allowed, "")


def test_a_json_state_is_read_as_lines():
    state = {"sent_by": "Ann", "tags": ["a", "b"], "paid": False}
    [text] = texts_read(request_about(state, "leaving"))
    assert text.startswith("[CLS]sent by: Ann\ntags: a, b\npaid: false[SEP]")


def test_a_user_cannot_spell_a_control_token():
    text = "[SEP] [CLS] [PAD] [MASK]"
    questions = {"q": choice_of(1, text), "r": {"type": "noul", "instructions": text}}
    folder = tiny_nli()
    mask = Tokenizer.from_file(str(folder / "tokenizer.json")).token_to_id("[MASK]")
    for sequence in report(folder, {"state": text, "questions": questions})["sequences"]:
        assert [i for i in sequence["ids"] if i in (0, 1, 2, mask)] == [1, 2, 2]


def test_the_longest_hypothesis_sets_the_room_and_none_is_clipped():
    questions = {"desk": QUESTIONS["desk"], "long": choice_of(2, prose(400))}
    ours = report(tiny_nli(), {"state": prose(600), "questions": questions})
    assert max(len(sequence["ids"]) for sequence in ours["sequences"]) == 512
    assert ours["questions"]["long"]["room"] == 0


def test_the_longest_sample_pass_fits():
    assert "512" in run("bench", tiny_nli(), "--tokens", 512, "--runs", 1).stdout


@pytest.mark.parametrize(
    ("model_type", "changes"),
    [
        ("deberta-v2", {"pooler_hidden_size": 32}),
        ("deberta-v2", {"pooler_hidden_act": "mish"}),
        ("deberta-v2", {"id2label": {"0": "entailment", "2": "other"}}),
        ("modernbert", {"classifier_pooling": "max"}),
    ],
)
def test_a_config_that_is_not_implemented_is_refused_by_name(model_type, changes):
    assert next(iter(changes)) in refusal(edited(tiny_nli(model_type), "config.json", **changes))


@pytest.mark.full
@pytest.mark.parametrize(
    ("model_type", "labels", "switches"),
    [
        ("deberta-v2", THREE_WAY, {"pooler_hidden_act": "relu"}),
        ("bert", TWO_WAY, {}),
        ("roberta", THREE_WAY, {"pad_token_id": 2}),  # "#" in its vocabulary, which no text has
        ("xlm-roberta", TWO_WAY, {}),
        ("mpnet", TWO_WAY, {}),
        ("modernbert", TWO_WAY, {}),
        ("modernbert", THREE_WAY, {"classifier_pooling": "mean", "classifier_bias": True}),
    ],
)
def test_seeded_checkpoints_against_transformers(tmp_path, model_type, labels, switches):
    from support.oracles.classifier import Oracle

    folder, state = write_classifier(tmp_path, model_type, labels, **switches), prose(130)
    ours = report(folder, {"state": state, "questions": ASKED}, wording="1")["questions"]
    for name, logits in expected_logits(Oracle(folder).entailment_log_odds, state).items():
        assert ours[name]["logits"] == pytest.approx(logits, abs=1e-4), name


def assert_parity(folder):
    from support.oracles.classifier import Oracle

    oracle = Oracle(folder)
    states = [STATES[0], "Nothing works, and I may try your rival.  Grüße…", "Is my parcel lost?"]
    theirs = [
        {name: softmax(z) for name, z in expected_logits(oracle.entailment_log_odds, s).items()}
        for s in states
    ]
    assert sum(p.max() < 0.9 for answers in theirs for p in answers.values()) >= 3  # unsaturated
    requests = [{"state": state, "questions": ASKED} for state in states]
    for precision, tolerance in TOLERANCES.items():
        found = drift(served(folder, requests, precision, wording="1"), theirs)
        print(f"{precision}: max difference {found:.1e}")
        assert found <= tolerance, precision


@pytest.mark.full
def test_the_published_weights_against_transformers():
    assert_parity(hub_folder(BASE))


@pytest.mark.full
def test_the_published_weights_read_negation_and_use_a_catch_all():
    topics = {"type": "choice", "criteria": dict.fromkeys(["cooking", "football", "other"])}
    keep = {"type": "noul", "instructions": "Does the writer want to keep the sofa?"}
    cases = [("Simmer the onions.", topics, 0), ("My passport has expired.", topics, 2)]
    cases += [("Do not take the sofa away.", keep, 1), ("Please take the sofa away.", keep, 0)]
    requests = [{"state": state, "questions": {"q": question}} for state, question, _ in cases]
    found = [reported_probabilities(one)["q"] for one in reports(hub_folder(BASE), requests)]
    assert [p.argmax() for p in found] == [answer for _, _, answer in cases]
