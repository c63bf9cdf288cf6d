"""--teacher: another model's answers stand in for the labels that rows lack."""

import json
import time

import pytest
from support.checkpoints.classifiers import tiny_nli
from support.checkpoints.embed import tiny_embed
from support.labelled import DESKS, make_rows, only
from support.program import run
from support.remote import config_with, mock
from support.tuning import QUICK, THOROUGH, answers, refusal, tune, tune_command, tuned_once


def unlabelled(count):
    return [{"state": row["state"]} for row in make_rows(count)]


def by_keywords(request):
    desk = next(d for d, words in DESKS.items() if set(words) & set(request["state"].split()))
    answer = {"probabilities": {name: 0.9 if name == desk else 0.05 for name in DESKS}}
    return {"answers": dict.fromkeys(request["questions"], answer)}


def remote_flags(server):
    config = config_with(jev={"url": server.url + "/v1/systemone", "model": "jev-latest"})
    return ["--teacher", "jev", "--config", config]


def states_asked(server):
    asked, server.seen = [body["state"] for _, _, body, _ in server.seen], []
    return asked


def test_a_remote_teaches_and_the_figures_are_agreement(tmp_path):
    with mock(by_keywords) as server:
        flags = [*THOROUGH, *remote_flags(server)]
        done = run(*tune_command(tmp_path, unlabelled(200), *flags, questions=only("desk")))
        assert len(states_asked(server)) == 200
    assert "200 labels are model-labelled, by jev" in done.stdout
    assert "agreement" in done.stdout and "accuracy" not in done.stdout + done.stderr
    assert all("accuracy" not in p.read_text() for p in (tmp_path / "tuned").glob("*tion*.json"))
    notes = json.loads((tmp_path / "tuned/tuned.json").read_text())["notes"]
    assert notes["model_labelled_by"] == "jev"
    for desk, words in DESKS.items():
        assert answers(tmp_path / "tuned", " ".join(words), only("desk"))["desk"]["choice"] == desk


def test_a_teacher_s_doubt_does_not_hide_a_step_s_lead_over_guessing(tmp_path):
    """By its top answers alone, guessing would have a lower loss than any step can reach."""

    def mostly_billing(request):
        words = set(request["state"].split())
        p = [0.55, 0.01, 0.44] if words & set(DESKS["shipping"]) else [0.55, 0.44, 0.01]
        answer = {"probabilities": dict(zip(DESKS, p, strict=True))}
        if {"quick", "calm"} <= words:
            return by_keywords(request)
        return {"answers": dict.fromkeys(request["questions"], answer)}

    with mock(mostly_billing) as server:
        flags = [*THOROUGH, "--no-compare", *remote_flags(server)]
        options = {"model": tiny_embed(), "questions": only("desk")}
        log = run(*tune_command(tmp_path, unlabelled(400), *flags, **options)).stderr
    assert "step 72 of 72" in log and "an earlier step is kept" not in log


def test_a_teacher_that_uses_up_the_time_limit_leaves_no_comparison(tmp_path):
    """It is quick on the first rows, which the plan goes by."""
    rows = unlabelled(80)

    def slow_at_last(request):
        time.sleep(2 * (request["state"] == rows[-1]["state"]))
        return by_keywords(request)

    with mock(slow_at_last) as server:
        flags = ["--time-limit", 2, *remote_flags(server)]
        log = run(*tune_command(tmp_path, rows, *flags, questions=only("desk"))).stderr
    assert "no room to compare" in log and "calibrating" not in log


@pytest.mark.parametrize("is_pair", [False, True])
def test_a_local_model_or_a_pair_teaches(tmp_path, is_pair):
    teacher = f"{tuned_once()[0]}+{tiny_nli()}" if is_pair else tuned_once()[0]
    figures = tune(tmp_path, unlabelled(150), *THOROUGH, "--teacher", teacher)
    assert figures["model_labelled"] == 450 and "accuracy" not in json.dumps(figures)
    assert figures["questions"]["desk"]["tuned"]["agreement"] >= 0.8


def test_labels_that_the_rows_have_are_kept(tmp_path):
    rows = make_rows(100)
    lines = [f"{r['state']},{r['labels']['desk'] * (n >= 30)}\n" for n, r in enumerate(rows)]
    (table := tmp_path / "rows.csv").write_text("text,desk\n" + "".join(lines))
    with mock(by_keywords) as server:
        figures = tune(tmp_path, table, *QUICK, *remote_flags(server), questions=only("desk"))
        assert sorted(states_asked(server)) == sorted(row["state"] for row in rows[:30])
        assert figures["model_labelled"] == 30
        table.write_text(table.read_text() + "late,legal\nbox,sales\n")
        errors = refusal(tmp_path, table, *remote_flags(server), questions=only("desk"))
        assert "line 102" in errors and "line 103" in errors
        assert not states_asked(server)


def test_answers_that_were_paid_for_outlast_an_outage(tmp_path):
    rows, is_down = unlabelled(200), True

    def script(request):
        failing = is_down and request["state"] == rows[150]["state"]
        return (401, {"detail": "no"}) if failing else by_keywords(request)

    with mock(script) as server:
        flags = [*QUICK, *remote_flags(server)]
        assert "the teacher jev" in refusal(tmp_path, rows, *flags, questions=only("desk"))
        assert not (tmp_path / "tuned").exists()
        states_asked(server)
        is_down = False
        assert tune(tmp_path, rows, *flags, questions=only("desk"))["model_labelled"] == 200
        assert 1 <= len(states_asked(server)) <= 8 + 50
    assert not (tmp_path / "tuned.tuning").exists()
