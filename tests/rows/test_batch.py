import csv
import io
import json
import re
import signal
import subprocess
from pathlib import Path

import pytest
from support.checkpoints.t5 import tiny_t5
from support.labelled import QUESTIONS, Desk, json_lines, make_rows, only
from support.program import UMPIRE, ask


def start(desk, *arguments, **options):
    questions = desk.write("questions.json", json.dumps(desk.questions))
    command = [UMPIRE, "batch", "-m", desk.model, "-q", questions, *arguments]
    return subprocess.Popen(command, **options)


def test_batch_keeps_order_and_gives_the_answers_of_single_calls(tmp_path):
    desk = Desk(tmp_path, tiny_t5(), QUESTIONS)
    rows = [{"id": i, **row} for i, row in enumerate(make_rows(70))]
    answered = desk.batch(rows)
    assert [{key: row[key] for key in rows[0]} for row in answered] == rows
    for row in answered[0], answered[69]:
        request = {"state": row["state"], "questions": QUESTIONS}
        assert row["answers"] == ask(desk.model, request)["answers"]


def test_batch_goes_on_past_bad_rows(desk):
    huge = json.dumps({"state": "x" * (32 << 20)})
    good = json_lines([{"state": "late", "error": "mine"}])
    path = desk.write("a.jsonl", f'{good}{{"state": \n{huge}\n{{"state": 7}}\n{good}')
    done = desk.run("batch", path, check=False)
    rows = [json.loads(line) for line in done.stdout.splitlines()]
    assert done.returncode == 1
    assert ["answers" in row for row in rows] == [True, False, False, False, True]
    assert rows[0]["input_error"] == "mine"
    assert "line 3: it is longer than the limit" in rows[2]["error"]
    assert all(f"a.jsonl, line {line}:" in done.stderr for line in (2, 3, 4))


def test_batch_writes_a_table_whose_cells_never_run(desk):
    cells = ["=1+1", "+cmd|x", "-2+3", "@SUM(A1)", " =1", "-5", "a;=1"]
    path = desk.write("a.csv", "=n;text\n" + "".join(f'"{cell}";late parcel\n' for cell in cells))
    desk.run("batch", path, "-o", desk.folder / "out.csv")
    header, *rows = csv.reader(io.StringIO((desk.folder / "out.csv").read_text()), delimiter=";")
    answer = desk.batch(path)[0]["answers"]["desk"]
    assert header[:4] == ["'=n", "text", "desk.choice", "desk.confidence"]
    assert [row[0] for row in rows] == ["'" + cell for cell in cells[:5]] + cells[5:]
    assert (rows[0][2], float(rows[0][3])) == (answer["choice"], answer["confidence"])


def test_batch_stops_at_once_if_no_row_can_be_answered(desk):
    message = desk.fails("batch", make_rows(100), questions=only("urgent"))
    assert message.count("\n") == 1


def test_a_second_run_keeps_the_columns_of_the_first(desk):
    path = desk.write("a.csv", "text,desk.note\nlate parcel,mine\n")
    for _ in range(3):
        path = desk.write("a.csv", desk.run("batch", path).stdout)
    header, row = csv.reader(io.StringIO(path.read_text()))
    assert header[:3] == ["text", "desk.note", "input_input_desk.choice"]
    assert len(set(header)) == len(header) == len(row) == 2 + 3 * 5


def test_answers_come_before_the_input_ends(desk):
    with start(desk, "-", stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as batch:
        batch.stdin.write(json_lines(make_rows(65)))
        batch.stdin.flush()
        assert "answers" in json.loads(batch.stdout.readline())
        batch.stdin.close()
        assert len(batch.stdout.readlines()) == 64


def test_an_interrupted_run_leaves_the_old_output_and_nothing_else(desk):
    out = desk.write("out.jsonl", "old")
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with start(desk, "-", "-o", out, **pipes) as batch:
        batch.stdin.write(json_lines([{"state": None}, *make_rows(64)]))
        batch.stdin.flush()
        assert "line 1" in batch.stderr.readline()
        batch.terminate()
        assert batch.wait() == -signal.SIGTERM
    assert list(desk.folder.glob("out*")) == [out]
    assert out.read_text() == "old"


def test_a_rows_budget_is_fixed_unless_one_is_set(desk):
    rows = [{"state": "late parcel " * 140_000}]
    assert "262144" in desk.fails("batch", rows)
    config = desk.write("config.json", '{"version": 1, "max_request_tokens": 2000}')
    assert " 2000 " in desk.fails("batch", rows, "--config", config)


@pytest.mark.full
def test_memory_does_not_grow_with_the_file(desk):
    def peak_kilobytes(count):
        with open(desk.folder / "rows.jsonl", "w") as file:
            for i in range(count):
                file.write(json_lines([{"state": f"parcel {i}", "notes": "x" * 2000}]))
        with start(desk, file.name, stdout=subprocess.PIPE) as batch:
            for _ in range(count - 100):  # the rest do not fit the pipe, so it is still running
                assert batch.stdout.readline()
            status = Path(f"/proc/{batch.pid}/status").read_text()
            assert len(batch.stdout.readlines()) == 100
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1])

    assert peak_kilobytes(20_000) < peak_kilobytes(1_000) + 3_000


def test_columns_that_share_a_name_are_all_kept_in_json(desk):
    (row,) = desk.batch(desk.write("a.csv", "text,Tag,Tag,,\nlate,a,b,c,d\n"))
    del row["answers"]
    assert row == {"text": "late", "Tag": "a", "Tag (3)": "b", "": "c", " (5)": "d"}
