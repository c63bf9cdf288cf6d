import json
import stat
from html.parser import HTMLParser

import numpy as np
import pytest
from support.checkpoints.embed import tiny_embed
from support.checkpoints.t5 import tiny_t5
from support.labelled import DESKS, QUESTIONS, Desk, json_lines, make_rows, only
from support.program import probabilities, run
from support.remote import completion, config_with, mock

ROWS = make_rows(80)


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path, tiny_t5(), QUESTIONS)


def as_arrays(answered, key):
    labels = [row["labels"][key] for row in answered]
    y = np.array([list(DESKS).index(label) if key == "desk" else int(label) for label in labels])
    return y, np.array([probabilities(row["answers"][key]) for row in answered])


def test_eval_judges_the_answers_that_the_daemon_gives(desk):
    answered, found = (f(ROWS, "--min-confidence", "0.2") for f in (desk.batch, desk.eval))
    for key in QUESTIONS:
        y, p = as_arrays(answered, key)
        right, top = p.argmax(1) == y, p.max(1)
        passed = np.array([not row["answers"][key]["x_umpire"]["reasons"] for row in answered])
        gaps = np.bincount(np.minimum(top * 10, 9).astype(int), right - top)
        assert found[key]["accuracy"] == pytest.approx(right.mean())
        assert found[key]["majority_baseline"] == pytest.approx(np.bincount(y).max() / len(y))
        assert found[key]["ece"] == pytest.approx(abs(gaps).sum() / len(y), abs=1e-5)
        assert found[key]["confident"] == passed.sum()
        assert found[key]["confident_wrong"] == (passed & ~right).sum()
        assert not any(right[mistake["line"] - 1] for mistake in found[key]["worst_mistakes"])


@pytest.mark.full
def test_the_metrics_are_scikit_learns(tmp_path):
    from scipy.stats import binomtest
    from sklearn import metrics

    desk = Desk(tmp_path, tiny_embed(), QUESTIONS)
    noisy = [{**row, "labels": ROWS[i % 7]["labels"]} for i, row in enumerate(ROWS[:30])]
    desk.calibrate(ROWS + noisy)
    rows = make_rows(100, seed=1) + noisy + ROWS[:30]  # the repeats make ties
    answered, found = (f(rows, "--calibration", desk.file) for f in (desk.batch, desk.eval))
    for key in QUESTIONS:
        y, p = as_arrays(answered, key)
        scores = p[:, 1] if key == "urgent" else p
        interval = binomtest(int((p.argmax(1) == y).sum()), len(y)).proportion_ci(method="wilson")
        expected = {
            "accuracy": metrics.accuracy_score(y, p.argmax(1)),
            "accuracy_interval": list(interval),
            "macro_f1": metrics.f1_score(y, p.argmax(1), average="macro"),
            "auroc": metrics.roc_auc_score(y, scores, multi_class="ovr"),
            "brier": metrics.brier_score_loss(y, scores),
            "log_loss": metrics.log_loss(y, scores),
        }
        if key == "mood":
            expected["mean_absolute_error"] = metrics.mean_absolute_error(y, p @ np.arange(3))
        if key == "urgent":
            expected["precision"] = metrics.precision_score(y, p.argmax(1))
            expected["recall"] = metrics.recall_score(y, p.argmax(1))
        for name, value in expected.items():
            assert found[key][name] == pytest.approx(value, abs=1e-4), (key, name)
        matrix = metrics.confusion_matrix(y, p.argmax(1))
        np.fill_diagonal(matrix, 0)
        assert [c["rows"] for c in found[key]["confusions"]] == sorted(matrix[matrix > 0])[::-1]


def test_a_pair_is_compared_with_each_model_alone(tmp_path):
    desk = Desk(tmp_path, f"{tiny_t5()}+{tiny_embed()}", only("desk"))
    flags = ["-m", tiny_t5(), "-m", tiny_embed(), "--min-confidence", "0"]
    report = json.loads(desk.run("eval", ROWS, *flags, "--json").stdout)
    both, *singles = (model["questions"]["desk"] for model in report["models"])
    pair = both["pair"]
    assert (pair["answers"], pair["wrong"]) == (both["confident"], both["confident_wrong"])
    assert [alone["accuracy"] for alone in pair["alone"]] == [one["accuracy"] for one in singles]
    assert pair["better_alone"] == min(pair["alone"], key=lambda alone: alone["wrong"])["model"]
    assert "The pair " in desk.run("eval", ROWS, *flags).stdout


def test_a_row_that_is_refused_is_counted(desk):
    rows = [*ROWS[:5], {**ROWS[0], "state": "long " * 3000}]
    done = desk.run("eval", rows, "--json", "--long-state", "refuse")
    assert json.loads(done.stdout)["models"][0]["rows_refused"] == 1
    assert "line 6" in done.stderr


@pytest.mark.parametrize("command", ["eval", "calibrate"])
@pytest.mark.parametrize("second", [False, True])
def test_a_row_that_a_remote_fails_on_fails_the_run(tmp_path, command, second):
    def script(body):
        if "unlucky" in str(body):
            return 500, {"error": {"message": "broken"}}
        return completion({"A": 0.6, "B": 0.3, "C": 0.1})

    desk = Desk(tmp_path, f"{tiny_t5()}+far" if second else "far", only("desk"))
    rows = [*ROWS[:20], {**ROWS[0], "state": "unlucky"}]
    output = ["-o" if command == "calibrate" else "--html", desk.file]
    with mock(script) as remote:
        config = ["--config", config_with(far={"url": remote.url})]
        assert "line 21" in desk.fails(command, rows, *config, *output)
        assert not desk.file.exists()
        desk.run(command, rows[:20], *config, *output)


@pytest.mark.parametrize("mode", [0o600, 0o640])
def test_the_page_is_no_more_readable_than_the_rows(desk, mode):
    rows, page = desk.write("private.jsonl", json_lines(ROWS[:5])), desk.write("page.html", "old")
    rows.chmod(mode)
    page.chmod(0o644)
    desk.run("eval", rows, "--html", page)
    assert stat.S_IMODE(page.stat().st_mode) & ~mode == 0


def test_users_text_stays_text(desk):
    nasty = "<script>alert(1)</script><img src=x>\x1b[2J"
    questions = {nasty: {"type": "choice", "instructions": nasty, "criteria": {nasty: "", "b": ""}}}
    rows = [{"state": nasty, "labels": {nasty: label}} for label in (nasty, "b")]
    done = desk.run("eval", rows, "--html", desk.folder / "page.html", questions=questions)
    tags, parser = set(), HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.add(tag)
    parser.feed((desk.folder / "page.html").read_text())
    assert "svg" in tags
    assert not tags & {"script", "img", "link"}
    assert "\x1b" not in done.stdout


def test_a_replay_gives_agreement_and_can_be_learnt(desk):
    answered = desk.batch(ROWS[:40])
    lines = [
        {"request": {"state": row["state"], "questions": QUESTIONS}, "response": row}
        for row in answered
    ]
    answered[0]["answers"]["urgent"]["noul"] = 1 - answered[0]["answers"]["urgent"]["noul"]
    reworded = {"urgent": {"type": "noul", "instructions": "Can it wait?"}}
    lines.append({"request": {"state": "x", "questions": reworded}, "response": answered[1]})
    lines.append({"request": lines[0]["request"], "response": {"detail": "overloaded"}})
    replay = ["--replay", desk.write("traffic.jsonl", json_lines(lines)), "--json"]

    report = json.loads(run("eval", "-m", desk.model, *replay).stdout)
    found = report["models"][0]["questions"]
    assert [found[key]["accuracy"] for key in QUESTIONS] == [1, 1, 39 / 40]
    assert (found["urgent (2)"]["rows"], report["rows_unlabelled"]) == (1, 1)

    done = run("calibrate", "-m", tiny_embed(), *replay, "-o", desk.file)
    assert list(json.loads(done.stdout)["questions"]) == ["urgent"]
    assert '"desk" is left out: all 40 of its rows have one class' in done.stderr
    assert '"urgent (2)" is left out' in done.stderr
