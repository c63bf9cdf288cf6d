"""umpire store export and import."""

import json
import stat

from support.checkpoints.laya import tiny_laya
from support.program import run
from support.reviewing import DESK, LABELS, QUESTIONS, SURE, count, decide, label


def export(location, *flags):
    lines = run("store", "export", "--store", location, *flags).stdout.split("\n")
    return [json.loads(line) for line in lines[:-1]]


def test_an_export_is_private_and_eval_and_import_read_it(start, store, tmp_path):
    audited, unaudited = start("--audit-rate", 1), start("--audit-rate", 0)
    states = ["hi", {"title": '=1+1 \n "\x00', "lines": 3}, ["a", "b"], ""]
    for state in states[:2]:
        label(audited, decide(audited, state), reviewer="the night shift")
    label(unaudited, decide(unaudited, states[2]), {"urgency": 0}, source="model")
    label(unaudited, decide(unaudited, states[3]), {"refund": True})
    decide(audited, "no label")
    decide(unaudited, "hi", settings=SURE)
    decide(audited, "hi")

    rows = export(store.location)
    assert [(row["state"], row["labels"], row["umpire_pick"]) for row in rows] == [
        (states[0], LABELS, "random"),
        (states[1], LABELS, "random"),
        (states[2], {"urgency": 0}, "unsure"),
        (states[3], {"refund": True}, "unsure"),
        (states[0], LABELS, "random"),
    ]
    assert rows[0]["reviewers"]["desk"] == {"name": "the night shift", "source": "person"}

    path, questions = tmp_path / "rows.jsonl", tmp_path / "questions.json"
    questions.write_text(json.dumps(QUESTIONS))
    run("store", "export", "--store", store.location, "-o", path, umask=0)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    flags = ["-m", tiny_laya(), "--threads", 1, "--questions", questions, "--json"]
    report = json.loads(run("eval", *flags, path).stdout)
    assert [q["rows"] for q in report["models"][0]["questions"].values()] == [3, 4, 4]

    for target in (tmp_path / "copy.db", store.location):
        run("store", "import", "--store", target, path)
        assert export(target) == rows

    questions.write_text(json.dumps({"team": DESK, "desk": DESK | {"instructions": "Other?"}}))
    chosen = export(store.location, "--questions", questions)
    assert [row["labels"] for row in chosen] == [{"team": "bills"}] * 3


def test_an_import_is_whole_or_nothing_and_can_be_repeated(store, tmp_path):
    path, questions = tmp_path / "rows.csv", tmp_path / "questions.json"
    questions.write_text(json.dumps({"questions": {"desk": DESK}}))
    rows = "Text,Desk,umpire_pick\nlate,Tech,\nlost,billing,unsure\nnew,,\n"
    command = ["store", "import", "--store", store.location, "-q", questions, path]
    flags = ["--map-label", "billing=bills", "--source", "model", "--reviewer", "jev"]
    path.write_text(rows)
    for _ in range(2):
        assert "Imported 2 labelled rows; 1 had" in run(*command, *flags).stdout
    stored = "SELECT label, source, reviewer, audited FROM labelled_answers ORDER BY seq"
    assert store.sql(stored) == [["tech", "model", "jev", "1"], ["bills", "model", "jev", "0"]]

    path.write_text(rows + "good,tech,\nbad,sales,\n")
    refused = run(*command, *flags, check=False)
    assert refused.returncode == 1
    assert "line 6" in refused.stderr
    assert count(store, "decisions") == 2


def test_wrong_uses_change_nothing(store, tmp_path):
    for words, code, cause in [
        ([], 2, "export|import|forget"),
        (["forget"], 2, "--older-than"),
        (["forget", "--id", "a", "--id", "b"], 2, "one --id"),
        (["forget", "--older-than", "-1"], 2, "from 0"),
        (["export", "--id", "a"], 2, "no flag --id"),
        (["import"], 2, "one file"),
        (["export"], 1, "No such file" if store.kind == "sqlite" else "holds no store"),
    ]:
        done = run("store", *words, "--store", store.location, check=False)
        assert (done.returncode, cause in done.stderr) == (code, True), done.stderr
    assert list(tmp_path.iterdir()) == []


def test_an_export_does_not_replace_the_store(start_on, tmp_path):
    path = tmp_path / "store.db"
    start_on(path)
    assert (
        "would replace" in run("store", "export", "--store", path, "-o", path, check=False).stderr
    )


def test_an_import_keeps_each_repeat_and_gives_an_edited_text_its_own_label(store, tmp_path):
    def imported(*words):
        run("store", "import", "--store", store.location, *words)
        lines = run("store", "export", "--store", store.location).stdout.splitlines()
        return list(map(json.loads, lines))

    def pairs(rows):
        return sorted((row["state"], row["labels"]["desk"]) for row in rows)

    (tmp_path / "q.json").write_text(json.dumps({"desk": QUESTIONS["desk"]}))
    (tmp_path / "rows.csv").write_text("text,desk\nhello,tech\nhello,bills\nhello,tech\n")
    expected = [("hello", "bills"), ("hello", "tech"), ("hello", "tech")]
    for _ in range(2):
        rows = imported("--questions", tmp_path / "q.json", tmp_path / "rows.csv")
        assert pairs(rows) == expected

    tech = next(row for row in rows if row["labels"]["desk"] == "tech")
    edited = tech | {"state": "my invoice", "labels": {"desk": "bills"}}
    (tmp_path / "edited.jsonl").write_text(json.dumps(edited))
    for _ in range(2):
        assert pairs(imported(tmp_path / "edited.jsonl")) == [*expected, ("my invoice", "bills")]


def test_an_export_never_replaces_a_file_of_the_store(start_on, tmp_path):
    file = tmp_path / "store.db"
    daemon = start_on(file)
    label(daemon, decide(daemon, "late"))
    for ending in ("", "-wal", "-shm"):
        done = run("store", "export", "--store", file, "-o", f"{file}{ending}", check=False)
        assert "would replace" in done.stderr
    assert len(export(file)) == 1
