import functools
import json

import numpy as np
import pytest
from support.asking import refusal_of, request_to, write_config
from support.checkpoints.classifiers import write_classifier
from support.checkpoints.encoders import write_json
from support.families import (
    TOLERANCES,
    drift,
    edited,
    refusal,
    report,
    reported_probabilities,
    served,
    serving,
    softmax,
)
from support.labelled import Desk, make_rows
from support.oracles.equations import Net
from support.program import ask
from support.samples import STATES, prose
from support.sources import hub_folder, scratch
from tokenizers import Tokenizer

LABELS = ("sad", "calm", "glad")
NOUL = {"type": "noul", "instructions": "Is it so?"}
QUESTIONS = {
    "glad": NOUL,
    "moved": NOUL,
    "mood": {"type": "choice", "criteria": {"up": None, "not_up": None}},
    "level": {"type": "score", "criteria": ["low", "middle", "high"]},
}
MAPPING = {
    "glad": "glad",
    "moved": ["sad", "glad"],
    "mood": {"not_up": ["sad", "calm"], "up": "glad"},
    "level": {"0": "sad", "1": "calm", "2": "glad"},
}
REQUEST = {"state": STATES[0], "questions": QUESTIONS}


@functools.cache
def tiny():
    return write_classifier(scratch("classifier"), "bert", LABELS)


def label_logits(folder, text):
    net = Net(folder, "config.json")
    net.w = {name.removeprefix("bert."): values for name, values in net.w.items()}
    ids = Tokenizer.from_file(str(folder / "tokenizer.json")).encode(text).ids
    return net.dense("classifier", np.tanh(net.dense("pooler.dense", net.bert(ids)[0])))


def test_labels_that_exclude_each_other_add_up_and_share_one_sequence():
    sad, calm, glad = softmax(label_logits(tiny(), STATES[0]))
    found = report(tiny(), REQUEST, questions=MAPPING)
    theirs = {
        "glad": [1 - glad, glad],
        "moved": [calm, sad + glad],
        "mood": [glad, sad + calm],
        "level": [sad, calm, glad],
    }
    assert drift([reported_probabilities(found)], [theirs]) < 1e-5
    assert (len(found["sequences"]), found["allocations"]) == (1, 0)


def test_a_calibration_is_not_applied_to_other_labels_that_are_asked_in_the_same_words(tmp_path):
    config = write_config(models={"m": {"source": tiny(), "settings": {"questions": MAPPING}}})
    desk = Desk(tmp_path, "m", {"glad": NOUL})
    rows = [{"state": row["state"], "glad": row["labels"]["urgent"]} for row in make_rows(30)]
    desk.calibrate(rows, "--config", config)
    answers = ask("m", REQUEST, "--config", config, "--calibration", desk.file)["answers"]
    assert answers["glad"]["x_umpire"]["calibration"] != "none"
    assert answers["moved"]["x_umpire"]["calibration"] == "none"


def test_independent_labels_have_a_sigmoid_each():
    folder = edited(tiny(), "config.json", problem_type="multi_label_classification")
    sad, _, glad = 1 / (1 + np.exp(-label_logits(folder, STATES[0])))
    ours = reported_probabilities(report(folder, REQUEST, questions=MAPPING))
    assert [ours["glad"][1], ours["moved"][1]] == pytest.approx([glad, max(sad, glad)], abs=1e-5)


def test_a_question_that_is_not_mapped_is_refused_by_name():
    wrong_option = {"type": "choice", "criteria": {"up": None, "sideways": None}}
    cases = [("rude", NOUL, "glad, moved"), ("mood", NOUL, "a choice")]
    cases += [("glad", QUESTIONS["mood"], "a noul"), ("mood", wrong_option, '"sideways"')]
    with serving(tiny(), questions=MAPPING) as daemon:
        for name, question, cause in cases:
            request = request_to("m", "text", question) | {"questions": {name: question}}
            message = refusal_of(daemon, request, "api_usage_error")
            assert f'"{name}"' in message and cause in message


def test_an_answer_needs_review_if_the_likeliest_label_is_no_option():
    top = LABELS[label_logits(tiny(), STATES[0]).argmax()]
    others = [label for label in LABELS if label != top]
    with serving(tiny(), questions={"q": {label: label for label in LABELS}}) as daemon:
        for options, flagged in [(others, True), ([top, others[0]], False)]:
            question = {"type": "choice", "criteria": dict.fromkeys(options)}
            answer = daemon.ask(request_to("m", STATES[0], question))["answers"]["q"]
            assert ("off_format" in answer["x_umpire"]["reasons"]) == flagged


@pytest.mark.parametrize("labels", ["cross", [], 1, {"up": "cross"}, list(LABELS)])
def test_a_bad_mapping_is_refused_by_name(labels):
    assert '"angry"' in refusal(tiny(), questions={"angry": labels})


@pytest.mark.parametrize("changes", [{"problem_type": "regression"}, {"model_type": "bart"}])
def test_another_kind_of_classifier_is_refused_by_name(changes):
    assert next(iter(changes)) in refusal(edited(tiny(), "config.json", **changes))


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_vocab_txt_reads_as_its_tokenizer_json(newline):
    folder = edited(tiny(), "config.json")
    spec = json.loads((folder / "tokenizer.json").read_text())
    pieces = {index: piece for piece, index in spec["model"]["vocab"].items()}
    lines = [pieces.get(i, f"[unused{i}]") + newline for i in range(max(pieces) + 1)]
    (folder / "tokenizer.json").unlink()
    assert "vocab.txt" in refusal(folder)
    (folder / "vocab.txt").write_text("".join(lines), encoding="utf-8", newline="")
    request = REQUEST | {"state": 'Café "[SEP]" \\ 你好 ' + prose(30)}
    assert report(folder, request, questions=MAPPING) == report(tiny(), request, questions=MAPPING)
    write_json(folder / "added_tokens.json", {"new": 9000})
    assert "added_tokens.json" in refusal(folder)


@pytest.mark.full
def test_toxic_bert_on_its_published_weights():
    from support.oracles.classifier import Oracle

    folder = hub_folder("unitary/toxic-bert")
    oracle = Oracle(folder)
    labels = list(oracle.model.config.id2label.values())
    states = ["Thanks, that helped.", "Shut up, you CLUELESS fool.", "Damn, the café is shut 😀"]
    requests = [{"state": state, "questions": dict.fromkeys(labels, NOUL)} for state in states]
    theirs = [
        {
            label: [1 - p, p]
            for label, p in zip(labels, oracle.logits(s).sigmoid().tolist(), strict=True)
        }
        for s in states
    ]
    assert theirs[0]["insult"][1] < 0.1 < 0.5 < theirs[1]["insult"][1]
    for precision, tolerance in TOLERANCES.items():
        ours = served(folder, requests, precision, questions={label: label for label in labels})
        print(f"{precision}: max difference {drift(ours, theirs):.1e}")
        assert drift(ours, theirs) <= tolerance
