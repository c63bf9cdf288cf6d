"""What a run learns, and what it says."""

import json
import random
import re

import numpy as np
import pytest
from safetensors.numpy import load_file
from support.checkpoints.classifiers import TWO_WAY, write_classifier
from support.checkpoints.embed import (
    tiny_embed,
    with_gamma_and_beta,
    write_bare_encoder,
    write_embed,
)
from support.checkpoints.gliclass import tiny_gliclass
from support.checkpoints.gliner import tiny_gliner
from support.checkpoints.laya import tiny_laya
from support.labelled import DESKS, FILLER, QUESTIONS, json_lines, make_hard_rows, make_rows, only
from support.program import probabilities, run
from support.sources import scratch
from support.tuning import (
    QUICK,
    THOROUGH,
    answers,
    contents,
    tiny_base,
    tune,
    tune_command,
    tuned_once,
)


def test_all_the_questions_are_learnt_on_one_body():
    folder, figures, _ = tuned_once()
    assert figures["rows"] == {"train": 280, "stop": 40, "judge": 80}
    assert figures["training"]["kept_loss"] < figures["training"]["first_loss"] / 2
    for question in QUESTIONS:
        assert figures["questions"][question]["tuned"]["accuracy"] >= 0.9
        assert figures["questions"][question]["calibrate"]["rows"] == 80
    seen = {row["state"] for row in make_rows(400)}
    fresh = [row for row in make_rows(100, seed=9) if row["state"] not in seen]
    questions = folder.parent / "questions.json"
    done = run("eval", "-m", folder, "-q", questions, "-", "--json", stdin=json_lines(fresh))
    assert "fitted" not in done.stderr
    for measured in json.loads(done.stdout)["models"][0]["questions"].values():
        assert measured["accuracy"] >= 0.9
    before, after = (load_file(f / "model.safetensors") for f in (tiny_base(), folder))
    for name, values in before.items():
        assert np.array_equal(values, after[name]) == name.startswith("embeddings."), name


def test_time_and_memory_are_stated_before_any_work():
    log = tuned_once()[2]
    plan = re.search(r"will take about \d+ (s|min), with about [\d.]+ .B of memory", log)
    assert plan.start() < log.index("calibrating") < log.index("step 0 of 72")


def test_the_rows_that_judge_are_never_trained_on(tmp_path):
    """Labels drawn at random can only be remembered."""
    draw = random.Random(1)
    rows = [row | {"labels": {"urgent": draw.random() < 0.5}} for row in make_rows(150)]
    flags = ["--epochs", 8, "--learning-rate", 0.003, "--holdout", 0.4]
    figures = tune(tmp_path, rows + rows, *flags, questions=only("urgent"))
    tuned = figures["questions"]["urgent"]["tuned"]
    assert tuned["rows"] == 60 and tuned["accuracy"] < 0.7 and tuned["confident"] == 0
    assert figures["training"]["stopped_early"]
    assert figures["training"]["steps"] < figures["training"]["planned_steps"]


def test_the_heads_are_written_no_surer_than_the_stopping_rows_bear_out(tmp_path):
    """Picked rows only train. They all follow one rule, which 3 in 10 of the others break."""
    draw, rows = random.Random(4), make_rows(400)
    for row in rows[:100]:
        row["labels"]["urgent"] ^= draw.random() < 0.3
    for row in rows[100:]:
        row["umpire_pick"] = "unsure"
    tune(tmp_path, rows, *QUICK, "--holdout", 0.5, model=tiny_embed(), questions=only("urgent"))
    (fit,) = json.loads((tmp_path / "tuned/calibration.json").read_text())["questions"]
    assert fit["notes"]["before"]["log_loss"] < np.log(2)


def test_it_starts_from_a_fitted_head_and_says_when_it_is_no_better(tmp_path):
    flags = [*QUICK, "--learning-rate", 1e-9]
    done = run(
        *tune_command(
            tmp_path, make_rows(300), *flags, model=tiny_embed(), questions=only("urgent")
        )
    )
    assert float(re.search(r"accuracy +[\d.]+ +([\d.]+)", done.stdout)[1]) > 0.8
    assert "No better than `umpire calibrate`" in done.stdout


def test_the_comparison_can_be_left_out(tmp_path):
    done = run(*tune_command(tmp_path, make_rows(100), *QUICK, "--no-compare", "--json"))
    figures = json.loads(done.stdout)["questions"]["desk"]
    assert (figures["calibrate"], figures["result"], figures["tuned"]["rows"]) == (None, None, 20)
    assert "calibrating" not in done.stderr


def test_a_question_with_no_label_is_left_out(tmp_path):
    rows = make_rows(100)
    for row in rows:
        del row["labels"]["mood"]
    done = run(*tune_command(tmp_path, rows, *QUICK, model=tuned_once()[0]))
    assert 'no label for "mood"' in done.stderr and "was tuned before" in done.stderr
    assert re.search(r"About \d+ more rows to judge on may give one", done.stdout)
    urgent = answers(tmp_path / "tuned", "late quick quick box", only("urgent"))["urgent"]
    assert urgent["noul"] > 0.5 and urgent["x_umpire"]["calibration"] != "none"


def test_a_seed_gives_the_same_bytes_on_any_number_of_threads(tmp_path):
    def folder_after(*flags):
        figures = tune(tmp_path, make_rows(100), *THOROUGH, *flags, questions=only("desk"))
        assert figures["training"]["kept_step"] > 0
        return contents(tmp_path / "tuned")

    first = folder_after("--seed", 5)
    assert folder_after("--seed", 5, "--threads", 3, "--time-limit", 10**6) == first
    assert folder_after("--seed", 6)["model.safetensors"] != first["model.safetensors"]
    assert sorted(p.name for p in tmp_path.iterdir()) == ["questions.json", "rows.jsonl", "tuned"]


def test_a_time_limit_shortens_the_run(tmp_path):
    training = tune(tmp_path, make_rows(400), "--epochs", 1000, "--time-limit", 1)["training"]
    assert training["ran_out_of_time"] and training["steps"] < training["planned_steps"] / 10
    assert answers(tmp_path / "tuned", "refund")["desk"]["x_umpire"]["calibration"] != "none"


BASES = {
    "mpnet": lambda at: write_embed(at, "mpnet"),
    "cls": lambda at: write_embed(at, "xlm-roberta", "cls", prompts={"query": "order "}),
    "nli": lambda at: write_classifier(at, "deberta-v2", TWO_WAY, layers=4),
    "classifier": lambda at: write_classifier(at, "bert", ["a", "b"]),
    "bare bert": lambda at: with_gamma_and_beta(write_bare_encoder(at, "bert", "bert.")),
    "bare modernbert": lambda at: write_bare_encoder(at, "modernbert", "model."),
    "laya": lambda _: tiny_laya(),
    "gliner": lambda _: tiny_gliner(),
    "gliclass": lambda _: tiny_gliclass(),
    "tuned": lambda _: tuned_once()[0],
}


@pytest.mark.parametrize("base", BASES)
def test_each_kind_of_base_is_tuned(base, tmp_path):
    model, flags = BASES[base](scratch("base")), [*THOROUGH, "--frozen-layers", 0]
    figures = tune(tmp_path, make_hard_rows(400), *flags, model=model, questions=only("desk"))
    assert figures["training"]["kept_step"] > 0
    assert figures["questions"]["desk"]["tuned"]["accuracy"] >= 0.75
    cannot_be_asked = base == "classifier" or base.startswith("bare")
    assert (figures["questions"]["desk"]["calibrate"] is None) == cannot_be_asked


@pytest.mark.full
@pytest.mark.parametrize("base", [base for base in BASES if base != "nli"])
def test_transformers_loads_the_body_and_agrees(base, tmp_path):
    """test_nli_base.py has the same for a model with a hypothesis."""
    import torch
    from tokenizers import Tokenizer
    from transformers import AutoModel

    model, folder = BASES[base](scratch("base")), tmp_path / "tuned"
    tune(tmp_path, make_rows(120), *THOROUGH, model=model, questions=only("desk"))
    body, report = AutoModel.from_pretrained(folder, output_loading_info=True)
    assert all(name.startswith("pooler.") for name in report["missing_keys"])

    how, state = json.loads((folder / "tuned.json").read_text()), "my parcel is late again"
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    ends = ["[CLS]", "[SEP]"]
    if base in ("mpnet", "cls") or tokenizer.token_to_id("[CLS]") is None:
        ends = ["<s>", "</s>"]
    first, last = map(tokenizer.token_to_id, ends)
    parts = [tokenizer.encode(t, add_special_tokens=False).ids for t in (how["prefix"], state)]
    with torch.no_grad():
        states = body(torch.tensor([[first, *parts[0], *parts[1], last]])).last_hidden_state[0]
    vector = (states[0] if how["pooling"] == "cls" else states.mean(0)).numpy()
    weights = load_file(folder / "model.safetensors")
    odds = np.exp(weights["heads.weight"] @ vector / np.linalg.norm(vector) + weights["heads.bias"])
    (folder / "calibration.json").unlink()
    answer = answers(folder, state, only("desk"), "--precision", "f32")["desk"]
    assert probabilities(answer) == pytest.approx(odds / odds.sum(), abs=1e-4)


def narrow_model(folder):
    """It reads 32 tokens at once."""
    write_embed(folder)
    (folder / "sentence_bert_config.json").write_text('{"max_seq_length": 32}')
    return folder


def test_a_noul_is_learnt_from_every_window(tmp_path):
    draw, rows = random.Random(2), []
    for number in range(160):
        words = draw.choices(FILLER, k=500 if number % 40 < 2 else 30)
        words += ["quick"] * 4 * (number % 2)
        rows.append({"state": " ".join(words), "labels": {"urgent": number % 2 == 1}})
    model = narrow_model(tmp_path / "base")
    flags = ["--epochs", 2, "--learning-rate", 0.002]
    figures = tune(tmp_path, rows, *flags, model=model, questions=only("urgent"))
    assert figures["long_state"] == "windows"
    assert figures["training"]["kept_step"] > 0
    assert figures["questions"]["urgent"]["tuned"]["accuracy"] >= 0.9


def test_a_choice_that_is_trained_on_the_first_window_is_served_so(tmp_path):
    rows = [row | {"state": row["state"] + " hello" * 60} for row in make_rows(100)]
    model = narrow_model(tmp_path / "base")
    figures = tune(tmp_path, rows, *QUICK, model=model, questions=only("desk"))
    assert figures["long_state"] == "cut"
    assert figures["training"]["tokens"] <= 32 * figures["rows"]["train"]
    plain, longer = (
        answers(tmp_path / "tuned", rows[0]["state"] + end, only("desk"))["desk"]
        for end in ("", " hello" * 40)
    )
    assert plain["probabilities"] == longer["probabilities"]
    assert "truncated" not in longer["x_umpire"]["reasons"]


def test_words_are_learnt_from_the_rows_that_train(tmp_path):
    """The one word that tells lies past the window, and is too rare in the 20 stopping rows."""
    draw, rows = random.Random(3), []
    for desk in draw.choices(list(DESKS), k=200):
        words = [*draw.choices(FILLER, k=40), draw.choice(DESKS[desk])]
        rows.append({"state": " ".join(words), "labels": {"desk": desk}})
    model = narrow_model(tmp_path / "base")
    figures = tune(tmp_path, rows, *QUICK, model=model, questions=only("desk"))
    assert figures["long_state"] == "cut"
    assert figures["questions"]["desk"]["tuned"]["accuracy"] >= 0.9
    for desk, words in DESKS.items():
        state = " ".join([*draw.choices(FILLER, k=40), words[0]])
        assert answers(tmp_path / "tuned", state, only("desk"))["desk"]["choice"] == desk


def test_words_are_mixed_in_where_the_stopping_rows_are_too_few_to_show_a_gain():
    fits = json.loads((tuned_once()[0] / "calibration.json").read_text())["questions"]
    assert all(fit["views"][0]["word_scale"] > 0 for fit in fits)


def test_states_are_cleaned_as_they_will_be_served(tmp_path):
    page = "<html><body><p>{}</p><style>p {{color: red}}</style></body></html>"
    rows = [row | {"state": page.format(row["state"])} for row in make_rows(80)]
    tokens = {}
    for text_format in ("auto", "plain"):
        figures = tune(tmp_path, rows, *QUICK, "--text-format", text_format)
        tokens[text_format] = figures["training"]["tokens"]
        notes = json.loads((tmp_path / "tuned/tuned.json").read_text())["notes"]
        answer = answers(tmp_path / "tuned", rows[0]["state"])["desk"]
        assert notes["text_format"] == text_format
        assert bool(answer["x_umpire"].get("cleaned")) == (text_format == "auto")
    assert tokens["auto"] < tokens["plain"] / 2


def test_an_option_that_chance_keeps_from_the_rows_set_aside_is_still_vouched_for(tmp_path):
    names = [f"{a} {b}" for a in FILLER[:6] for b in FILLER[6:]]
    question = {"type": "choice", "criteria": dict.fromkeys(names)}
    rows = [{"state": f"{name} {n}", "labels": {"q": name}} for name in names for n in range(8)]
    tune(tmp_path, rows, *QUICK, questions={"q": question})
    assert "scarce" not in (tmp_path / "tuned/calibration.json").read_text()
