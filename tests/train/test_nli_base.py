"""An NLI base is cut short, and reads statements of the questions after each state."""

import json
import re

import jsonschema
import numpy as np
import pytest
from safetensors.numpy import load_file
from support.checkpoints.classifiers import TWO_WAY, tiny_nli, write_classifier
from support.labelled import make_rows, only
from support.program import ROOT, ask, probabilities, run
from support.sources import scratch
from support.tuning import QUICK, THOROUGH, answers, tune, tune_command
from tokenizers import Tokenizer


def reading_of(folder):
    return json.loads((folder / "tuned/tuned.json").read_text())


def reading_after(folder, questions, model=None):
    rows = make_rows(80)
    for row in rows:
        row["labels"] = {key: row["labels"][key] for key in questions}
    tune(folder, rows, *QUICK, "--no-compare", model=model or tiny_nli(), questions=questions)
    return reading_of(folder)


def test_it_loses_its_top_quarter(tmp_path):
    types = ["full_attention", "sliding_attention", "sliding_attention", "full_attention"]
    model = write_classifier(scratch("base"), "modernbert", TWO_WAY, layers=4, layer_types=types)
    tune(tmp_path, make_rows(60), *QUICK, model=model, questions=only("desk"))
    config = json.loads((tmp_path / "tuned/config.json").read_text())
    assert (config["num_hidden_layers"], config["layer_types"]) == (3, types[:3])
    names = " ".join(load_file(tmp_path / "tuned/model.safetensors"))
    assert set(re.findall(r"layers\.(\d)", names)) == {"0", "1", "2"}


def test_the_hypothesis_states_each_question_and_is_read_once(tmp_path):
    desks = {"billing": "It is a bill.", "tech_help": "It is a bug.", "shipping": "none of these"}
    questions = only("mood", "urgent") | {"desk": {"type": "choice", "criteria": desks}}
    reading = reading_after(tmp_path, questions)
    assert reading["hypothesis"] == (
        "What is the mood? Furious. It is urgent. It is a bill. It is a bug."
    )
    assert reading["version"] == 2
    jsonschema.validate(reading, json.loads((ROOT / "schemas/tuned.schema.json").read_text()))
    every, one = (
        ask(tmp_path / "tuned", {"state": "late", "questions": asked})
        for asked in (questions, only("urgent"))
    )
    assert every["usage"] == one["usage"]
    assert every["answers"]["urgent"]["noul"] == one["answers"]["urgent"]["noul"]


@pytest.mark.parametrize(
    ("key", "question", "hypothesis"),
    [
        ("urgent", {"type": "noul", "criteria": {"false": "It can wait."}}, "It can wait."),
        (
            "desk",
            only("desk")["desk"],
            "This text is about billing. This text is about tech help. "
            "This text is about shipping.",
        ),
    ],
)
def test_a_bare_question_is_stated_too(tmp_path, key, question, hypothesis):
    assert reading_after(tmp_path, {key: question})["hypothesis"] == hypothesis


@pytest.mark.parametrize(
    ("instructions", "hypothesis"),
    [
        (None, "It is urgent. This text is furious."),
        (" \n", "It is urgent. This text is furious."),
        ("What is the mood?\n", "It is urgent. What is the mood? Furious."),
        ("Rate the mood:", "It is urgent. Rate the mood: Furious."),
    ],
)
def test_a_score_s_instructions_join_the_statements_cleanly(tmp_path, instructions, hypothesis):
    mood = only("mood")["mood"] | {"instructions": instructions}
    assert reading_after(tmp_path, only("urgent") | {"mood": mood})["hypothesis"] == hypothesis


def test_statements_that_would_crowd_out_the_state_are_left_out(tmp_path):
    questions = {"urgent": {"type": "noul", "instructions": "late " * 70}}
    done = run(
        *tune_command(tmp_path, make_rows(80), *QUICK, model=tiny_nli(), questions=questions)
    )
    reading = reading_of(tmp_path)
    assert "hypothesis" not in reading and (reading["version"], reading["max_tokens"]) == (1, 512)
    assert "take more than 124 tokens" in done.stderr


def test_a_question_stays_text(tmp_path):
    questions = {"urgent": {"type": "noul", "instructions": "It\0is {name} [SEP]."}}
    assert reading_after(tmp_path, questions)["hypothesis"] == "It is {name} [SEP]."
    tokenizer = Tokenizer.from_file(str(tiny_nli() / "tokenizer.json"))
    with_control_token = len(tokenizer.encode("late", "It is {name} [SEP].").ids)
    reply = ask(tmp_path / "tuned", {"state": "late", "questions": questions})
    assert reply["usage"]["input_tokens"] > with_control_token + 2


def test_a_model_that_is_tuned_again_reads_the_new_questions(tmp_path):
    reading_after(tmp_path, only("mood"))
    again = reading_after(scratch("again"), only("urgent"), tmp_path / "tuned")
    assert again["hypothesis"] == "It is urgent."


@pytest.mark.parametrize(("long_state", "window"), [("windows", 256), ("refuse", 512)])
def test_the_window_is_shorter_unless_that_would_refuse_rows(tmp_path, long_state, window):
    rows = make_rows(80)
    rows[0]["state"], rows[1]["state"] = "", "please " * 300
    flags = [*QUICK, "--no-compare", "--long-state", long_state]
    figures = tune(tmp_path, rows, *flags, model=tiny_nli(), questions=only("urgent"))
    assert (reading_of(tmp_path)["max_tokens"], sum(figures["rows"].values())) == (window, 80)


def test_refuse_keeps_the_window_when_the_questions_file_asks_for_it(tmp_path):
    rows = make_rows(80)
    rows[0]["state"] = "please " * 300
    request = {"questions": only("urgent"), "x_umpire": {"long_state": "refuse"}}
    figures = tune(tmp_path, rows, *QUICK, "--no-compare", model=tiny_nli(), questions=request)
    assert (reading_of(tmp_path)["max_tokens"], sum(figures["rows"].values())) == (512, 80)


def test_a_time_limit_drops_a_comparison_that_would_use_it_up(tmp_path):
    desk = only("desk")["desk"]
    many = desk | {"criteria": desk["criteria"] | {f"desk {n}": None for n in range(200)}}
    options = {"model": tiny_nli(), "questions": {"desk": many}}
    done = run(*tune_command(tmp_path, make_rows(200), "--time-limit", 1, **options))
    assert "no room to compare" in done.stderr and "calibrating" not in done.stderr


def test_a_time_limit_stops_a_comparison_whose_first_rows_looked_quick(tmp_path):
    desk = only("desk")["desk"]
    many = desk | {"criteria": desk["criteria"] | {f"desk {n}": None for n in range(8)}}
    rows = make_rows(80)
    for row in rows[-10:]:
        row["state"] += " please" * 8000
    options = {"model": tiny_nli(), "questions": {"desk": many}}
    done = run(*tune_command(tmp_path, rows, "--time-limit", 3, "--json", **options))
    if "no room to compare" in done.stderr:
        pytest.skip("this build is so slow that the first rows did not look quick")
    assert "so it is stopped" in done.stderr
    assert json.loads(done.stdout)["questions"]["desk"]["calibrate"] is None


@pytest.mark.parametrize(("flags", "frozen"), [([], {"0"}), (["--frozen-layers", 0], set())])
def test_the_upper_half_is_trained_for_three_epochs(tmp_path, flags, frozen):
    base = write_classifier(scratch("base"), "bert", TWO_WAY, layers=4)
    flags = [*flags, "--learning-rate", 0.002, "--no-compare"]
    figures = tune(tmp_path, make_rows(120), *flags, model=base, questions=only("urgent"))
    assert figures["training"]["epochs"] == 3 and figures["training"]["kept_step"] > 0
    before, after = (load_file(f / "model.safetensors") for f in (base, tmp_path / "tuned"))
    same = [name for name in after if np.array_equal(after[name], before.get("bert." + name))]
    assert set(re.findall(r"layer\.(\d)", " ".join(same))) == frozen


@pytest.mark.full
@pytest.mark.parametrize("model_type", ["bert", "roberta", "deberta-v2", "modernbert"])
def test_transformers_agrees_when_given_the_pair(tmp_path, model_type):
    import torch
    from transformers import AutoModel

    folder, state, questions = tmp_path / "tuned", "my parcel is late", only("urgent")
    tune(tmp_path, make_rows(80), *THOROUGH, model=tiny_nli(model_type), questions=questions)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    pair = tokenizer.encode(state, reading_of(tmp_path)["hypothesis"])
    segments = {"token_type_ids": torch.tensor([pair.type_ids])} if model_type == "bert" else {}
    with torch.no_grad():
        states = AutoModel.from_pretrained(folder)(torch.tensor([pair.ids]), **segments)[0][0]
    vector = states[pair.sequence_ids.index(1) :].mean(0).numpy()
    weights = load_file(folder / "model.safetensors")
    odds = np.exp(weights["heads.weight"] @ vector / np.linalg.norm(vector) + weights["heads.bias"])
    (folder / "calibration.json").unlink()
    answer = answers(folder, state, questions, "--precision", "f32")["urgent"]
    assert probabilities(answer) == pytest.approx(odds / odds.sum(), abs=1e-4)
