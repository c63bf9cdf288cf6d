"""Every row that goes in comes out once, with its content, and a doubtful one is named."""

import csv
import io
import json
import random

import pytest
from support.asking import NOUL, write_config
from support.labelled import json_lines
from support.program import run
from support.scripted import scripted


def answered(desk, name, content, *flags):
    """The rows without their answers, and the messages. The exit code must tell of any error."""
    done = desk.run("batch", desk.write(name, content), "--json", *flags, check=False)
    rows = [json.loads(line) for line in done.stdout.split("\n")[:-1]]
    for row in rows:
        assert ("error" in row) != bool(row.pop("answers", None))
        assert row.get("error", "") in done.stderr
    assert done.returncode == any("error" in row for row in rows), done.stderr
    return rows, done.stderr


def failed(rows):
    return ["error" in row for row in rows]


@pytest.mark.parametrize(
    "texts",
    [
        ['"the box never came', "no login", 'a lid of 12"', "thanks"],
        ['"Express" was slow', "thanks"],
        ['"late', '"again" it is late', '"still late'],
    ],
)
def test_quotes_in_a_tsv_that_has_no_quoting_are_text(desk, texts):
    content = "n\ttext\n" + "".join(f"{n}\t{text}\n" for n, text in enumerate(texts))
    rows, _ = answered(desk, "a.tsv", content)
    assert rows == [{"n": str(n), "text": text} for n, text in enumerate(texts)]


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_what_a_csv_library_writes_is_read_back(desk, delimiter, quoting):
    draw = random.Random(0)
    pieces = ["late", "box", " ", '"', ",", ";", "|", "\n", "\n\n", "\n\tat main", "é"]
    texts = ["".join(draw.choices(pieces, k=6)).strip() + "." for _ in range(60)]
    rows = [{"n": str(n), "text": text} for n, text in enumerate(texts)]
    content = io.StringIO()
    writer = csv.DictWriter(content, ["n", "text"], delimiter=delimiter, quoting=quoting)
    writer.writeheader()
    writer.writerows(rows)
    assert answered(desk, "a.csv", content.getvalue())[0] == rows


@pytest.mark.parametrize("prefix", ["", "HD-"])
def test_csv_rows_that_two_quotes_would_join_stay_apart(desk, prefix):
    texts = ['"late', "no login", 'a lid of 12"', "thanks"]
    content = "n,text\n" + "".join(f"{prefix}{n},{text}\n" for n, text in enumerate(texts, 8))
    rows, _ = answered(desk, "a.csv", content)
    assert [row["text"] for row in rows] == texts
    assert failed(rows) == [True, False, False, False] and "line 4" in rows[0]["error"]


def test_a_cell_whose_lines_merely_have_as_many_commas_as_a_row_is_read(desk):
    rows, _ = answered(desk, "a.csv", 'n,text\n1,"It is late\nThanks, Kim"\n')
    assert rows == [{"n": "1", "text": "It is late\nThanks, Kim"}]


@pytest.mark.parametrize("place", range(3))
def test_a_comma_outside_quotes_is_seen_though_the_last_cell_is_empty(desk, place):
    lines = ["1,late,kim", "2,no login,"]
    lines.insert(place, "3,thanks, but it broke,")
    rows, _ = answered(desk, "a.csv", "\n".join(["n,text,by", *lines]))
    assert failed(rows) == [n == place for n in range(3)]
    assert "must be in quotes" in rows[place]["error"]


def test_a_delimiter_at_the_end_of_every_row_is_harmless(desk):
    rows, _ = answered(desk, "a.csv", "n,text,by\n1,late,kim,\n2,no login,,\n3,refund,lee,\n")
    assert failed(rows) == [False] * 3


@pytest.mark.parametrize(
    "content",
    [
        "text\tdesk\nlate\tshipping\nDear all\n\nI was charged twice\tbilling\n",
        "by,text,desk\nKim Li,late,shipping\nLee Ray,Dear all\n\nI was charged twice,billing\n",
    ],
)
def test_a_line_break_outside_quotes_is_named_in_rows_without_ids(desk, content):
    rows, _ = answered(desk, "a.csv", content)
    assert failed(rows) == [False, True, True]
    assert "lines 3 to 5 look like one row" in rows[1]["error"]


def test_an_open_quote_spoils_only_its_row(desk):
    content = 'n,text\n1,"late\n2,no login\n3,"two\nlines"\n4,"cut\n5,thanks\n'
    rows, _ = answered(desk, "a.csv", content)
    assert [row["text"] for row in rows] == ['"late', "no login", "two\nlines", '"cut', "thanks"]
    assert failed(rows) == [True, False, False, True, False]


def test_an_open_quote_on_every_line_is_not_followed_from_each(desk):
    rows, _ = answered(desk, "a.csv", "n,text\n" + 'a","b\n' * 200)
    assert len(rows) == 200


def test_a_line_break_outside_quotes_is_named(desk):
    content = (
        "n;text;desk\r\n7;Dear all\r\n\r\nthe box is late;shipping\r\n8;no login;tech_help\r\n"
    )
    rows, _ = answered(desk, "a.csv", content)
    assert failed(rows) == [True, True, False]
    assert all("lines 2 to 4 look like one row" in row["error"] for row in rows[:2])
    assert "lines 2 to 4" in desk.fails("eval", desk.folder / "a.csv")

    rows, _ = answered(desk, "a.csv", "n,text\n7,Dear all\nthe box is late\n")
    assert rows[1]["n"] == "the box is late" and "rest of the row above" in rows[1]["error"]


def test_rows_that_leave_out_their_last_cells_are_read_and_named(desk):
    rows, messages = answered(desk, "a.csv", "n,text,desk\n1,late\n2,no login\n3,refund,billing\n")
    assert failed(rows) == [False] * 3
    assert "line 2: it has 2 of the 3 cells" in messages and "line 3: it has 2" in messages


def test_a_bad_row_of_a_table_keeps_its_content(desk):
    content = b'n,text,by\n1,well, it broke,kim\n2,d\xe9j\xe0 vu,lee\n3,"a "big" box",max\n'
    done = desk.run("batch", desk.write("a.csv", content), check=False)
    assert [row[:3] for row in csv.reader(io.StringIO(done.stdout))][1:] == [
        ["1", "well", " it broke,kim"],
        ["2", "d\ufffdj\ufffd vu", "lee"],
        ["3", '"a "big" box"', "max"],
    ]


@pytest.mark.parametrize("shape", ["{}\n{}\n{}\n", "[{},{},{}]", "[\n{},\n{},\n{}\n]\n"])
@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ('{"n": 2, "text": "sorry \\ud83d"}', "half of a character"),
        ('{"n": 2, "text": late}', "bad JSON"),
        ("null", "must be an object"),
        pytest.param('{"text": [' + "{}," * 2**18 + "{}]}", "262144 JSON values", id="values"),
    ],
)
def test_a_bad_json_row_keeps_its_content_and_fails_only_itself(desk, shape, bad, cause):
    good = {"text": 'late ]}, "again" \\'}
    rows, _ = answered(desk, "a.json", shape.format(json.dumps(good), bad, json.dumps(good)))
    assert rows[0] == rows[2] == good and len(rows) == 3
    assert rows[1]["input"] == bad and cause in rows[1]["error"]
    assert ("item 2" in rows[1]["error"]) == shape.startswith("[")


def test_eval_leaves_out_a_row_with_half_an_emoji(desk):
    done = desk.run("eval", [{"text": text, "desk": "billing"} for text in ("refund", "a \ud83d")])
    assert "line 2: it has half of a character" in done.stderr


def test_a_list_that_is_cut_short_is_refused(desk):
    assert "cut short" in desk.fails("batch", desk.write("a.json", '[{"text": "late"},\n'))


def test_a_list_may_be_longer_than_a_row(desk):
    notes = [17 << 20, 32 << 20, 1]
    content = json.dumps([{"text": "late", "notes": "x" * size} for size in notes])
    rows, _ = answered(desk, "a.json", content)
    assert failed(rows) == [False, True, False]
    assert rows[1]["input"].startswith('{"text": "late"') and "longer than" in rows[1]["error"]


@pytest.mark.parametrize(
    ("name", "content", "other"),
    [
        ("a.jsonl", '{"state": "closed", "text": "no login"}', "text"),
        ("a.jsonl", '{"State": {"name": "closed"}, "body": "no login"}', "body"),
        ("a.jsonl", '{"state": "closed", "details": "I cannot log in"}', "details"),
        ("a.csv", "State,details\nIn Progress,I cannot log in\n", "details"),
    ],
)
def test_a_status_is_not_taken_for_the_text(desk, name, content, other):
    (row,), _ = answered(desk, name, content)
    assert '"state"' in row["error"] and f'"{other}"' in row["error"]
    for column in "state", other:
        assert failed(answered(desk, name, content, "--text-column", column)[0]) == [False]


@pytest.mark.parametrize("title", ["Message\n", "Text,,\nAll of March\n\n", "Message, March\n"])
def test_a_title_that_names_a_column_is_not_the_header(desk, title):
    rows, messages = answered(desk, "a.csv", title + "n,message,by\n1,late,kim\n")
    assert rows == [{"n": "1", "message": "late", "by": "kim"}]
    assert "line 1 is read as a title" in messages


def test_a_row_that_names_a_column_is_not_the_header(desk):
    texts = ["call, text, or write", "late"]
    rows, _ = answered(desk, "a.csv", "\n".join(["text", *texts]))
    assert [row["text"] for row in rows] == texts


def test_a_remotes_failure_is_named_and_a_lost_row_fails_the_run(desk):
    questions = desk.write("questions.json", json.dumps({"q": NOUL}))
    states = [{"a": 0.99, "b": 0.99}, {"a": "fail", "b": 0.5}, {"a": 0.99, "b": "fail"}]
    rows = json_lines({"state": state} for state in states)
    with scripted() as server:
        config = write_config(models={name: server.model(name) for name in "ab"})
        arguments = ["--config", config, "-m", "a+b", "-q", questions, "-"]
        done = run("batch", *arguments, stdin=rows, check=False)
    assert done.returncode == 1
    assert failed(map(json.loads, done.stdout.splitlines())) == [False, True, False]
    assert "line 2: " in done.stderr and "a cross-check failed" in done.stderr
