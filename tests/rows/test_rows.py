"""Files as people save them."""

import pytest
from support.checkpoints.t5 import tiny_t5
from support.labelled import Desk, only
from support.program import ask

CLEAN = 'id,text,desk\n1,"a refund, please",billing\n2,"it says ""error""\nand stops",tech_help\n'
STATES = ["a refund, please", 'it says "error"\nand stops']


def labelled(found):
    return {name: option["labelled"] for name, option in found["options"].items()}


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        "sep=;\n" + CLEAN.replace(",", ";").replace("refund;", "refund,"),
        CLEAN.replace(",", "\t").replace("refund\t", "refund,"),
        "Export of Monday, the 3rd\n\nAll tickets,,\n" + CLEAN + "\n,,\n \n",
        CLEAN.replace("\n2", "\nid,text,desk\n2"),
        CLEAN.replace("id,text,desk", '"ticket\nid", TEXT ,Desk,').replace("billing", "Billing ,,"),
        CLEAN.replace("tech_help", "Tech Help"),
    ],
)
def test_a_spreadsheets_file_reads_like_a_clean_one(desk, content):
    path = desk.write("rows.csv", content)
    assert [list(row.values())[1] for row in desk.batch(path)] == STATES
    assert labelled(desk.eval(path)["desk"]) == {"billing": 1, "tech_help": 1, "shipping": 0}


def test_labels_in_any_spelling_and_missing_ones_are_unknown(tmp_path):
    desk = Desk(tmp_path, tiny_t5(), only("mood", "urgent"))
    cells = ["TRUE;0", "yes;Cross", "1;2.0", "No;", "0;N/A", ";furious", "?;"]
    path = desk.write("a.csv", "Betreff;Eilig;mood\n" + "".join(f'a 5" box;{c}\n' for c in cells))
    found = desk.eval(path, "--text-column", "betreff", "--label-column", "urgent=Eilig")
    assert labelled(found["urgent"]) == {"false": 2, "true": 3}
    assert labelled(found["mood"]) == {"0": 1, "1": 1, "2": 2}


def test_stars_are_not_taken_for_levels(desk):
    path = desk.write("a.csv", "text,mood\na,1\nb,3\nc,3\n")
    stars = {"mood": {"type": "score", "criteria": ["1", "2", "3"]}}
    shift = ["--map-label", "1=0", "--map-label", "3=2"]
    assert "a level from 0 to 2" in desk.fails("eval", path, questions=only("mood"))
    for found in desk.eval(path, questions=stars), desk.eval(path, *shift, questions=only("mood")):
        assert labelled(found["mood"]) == {"0": 1, "1": 0, "2": 2}


def test_shifting_stars_leaves_a_noul_alone(tmp_path):
    desk = Desk(tmp_path, tiny_t5(), only("mood", "urgent"))
    path = desk.write("a.csv", "text,mood,urgent\na,1,1\nb,3,1\nc,3,0\n")
    found = desk.eval(path, "--map-label", "1=0", "--map-label", "3=2")
    assert labelled(found["mood"]) == {"0": 1, "1": 0, "2": 2}
    assert labelled(found["urgent"]) == {"false": 1, "true": 2}
    found = desk.eval(path, "--map-label", "1=no", "--map-label", "0=yes", questions=only("urgent"))
    assert labelled(found["urgent"]) == {"false": 2, "true": 1}


def test_several_columns_make_an_object(desk):
    path = desk.write("a.csv", "title,lines,desk\nfix,120,billing\n")
    (row,) = desk.batch(path, "--text-column", "title", "--text-column", "lines")
    request = {"state": {"title": "fix", "lines": 120}, "questions": desk.questions}
    assert row["answers"] == ask(desk.model, request)["answers"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "text,desk\nx,billing\ny,sales\n", 'line 3: the label "sales"'),
        ("a.csv", "text,desk\nx, y,billing\n", "line 2: it has 3 cells"),
        ("a.csv", 'text,desk\n"x,billing\ny,billing\n', "line 2: a quote is opened"),
        ("a.csv", 'text,desk\n"x,billing\n"y",billing\n', "or else one on line 3 must be"),
        ("a.csv", 'text,desk\n"x" y,billing\n', "line 2: text follows a closing quote"),
        ("a.csv", 'text,desk\n"x" "y",billing\n', "line 2: text follows a closing quote"),
        ("a.csv", "text,desk\ncafé,billing\n".encode("cp1252"), "line 2: it is not UTF-8"),
        ("a.csv", CLEAN.encode("utf-16"), "UTF-16"),
        ("a.xlsx", b"PK\x03\x04\x14\0", "workbook"),
        ("a.csv", "subject;desk\nx;billing\n", 'among "subject", "desk"'),
        ("a.csv", "text,desk,desk\nx,billing,shipping\n", "line 2: it has two labels"),
        ("a.csv", "text,Desk,DESK\nx,billing,billing\n", 'both "Desk" and "DESK"'),
        ("a.csv", "text,queue\nx,billing\n", "has no labels"),
        ("a.csv", "", "has no rows"),
        ("a.jsonl", '\n{"state": "x", "desk": {"name": "billing"}}', "line 2: the label"),
        ("a.jsonl", '{"Text": "x", "TEXT": "y"}', 'both "Text" and "TEXT"'),
        ("a.jsonl", '{"state": null, "labels": {"desk": "billing"}}', "line 1"),
    ],
)
def test_a_bad_file_gets_its_line_and_cause(desk, name, content, cause):
    assert cause in desk.fails("eval", desk.write(name, content))


def test_an_input_is_never_overwritten(desk):
    path = desk.write("a.csv", CLEAN)
    for command, flag in ("batch", "-o"), ("calibrate", "-o"), ("eval", "--html"):
        assert "which is an input" in desk.fails(command, path, flag, path)
    fitted = desk.write("fitted.json", "{}")
    assert "which is an input" in desk.fails("batch", path, "--calibration", fitted, "-o", fitted)


def test_a_row_of_data_is_not_taken_for_the_header(desk):
    path = desk.write("a.csv", "id,channel,details\n1,Email,late\n2,Text,refund\n3,Email,crash\n")
    assert 'line 3: it has "Text" as a header would' in desk.fails("batch", path)
    assert [row["id"] for row in desk.batch(path, "--text-column", "details")] == ["1", "2", "3"]

    path = desk.write("a.csv", "channel,details\nText,refund\nEmail,crash\n")
    assert 'line 2: it has "Text" as a header would' in desk.fails("batch", path)

    path = desk.write("a.csv", "Report,Tickets,Monday\n" + CLEAN)
    assert [row["text"] for row in desk.batch(path, "--text-column", "text")] == STATES


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        ("Export of Monday, the 3rd\ntext,desk\nrefund,billing\n", None),
        ("id,State,details\n1,open,refund\n", 'the column "State" of line 1'),
        ("Tickets\nState,Body\nopen,refund\n", None),
    ],
)
def test_a_doubtful_text_column_is_named(desk, content, warning):
    messages = desk.run("batch", desk.write("a.csv", content)).stderr
    assert warning in messages if warning else "warning" not in messages


@pytest.mark.parametrize("number", ["1,200.5", "1200,5", "-1\u00a0200", "\uff11\uff12"])
def test_a_number_that_stays_text_gets_one_warning(desk, number):
    path = desk.write("a.csv", "title;lines\n2024-01-02;7\n" + f"2 fixes;{number}\n" * 2)
    messages = desk.run("batch", path, "--text-column", "title", "--text-column", "lines").stderr
    assert f'line 3: "{number}" in "lines" is read as text' in messages
    assert messages.count("warning") == 1


@pytest.mark.parametrize(
    ("row", "key"),
    [
        ({"desk": "billing", "labels": None}, None),
        ({"desk": "shipping", "labels": {"desk": "billing"}}, None),
        ({"team": "billing", "labels": {"mood": 1}}, "team"),
        ({"team": "billing", "labels": ["bug"]}, "team"),
        ({"labels": {"team": "billing"}}, "team"),
        ({"labels": "billing"}, "labels"),
    ],
)
def test_a_label_is_found_whatever_else_is_under_labels(desk, row, key):
    found = desk.eval([{"text": "refund", **row}], *(["--label-column", key] if key else []))
    assert labelled(found["desk"]) == {"billing": 1, "tech_help": 0, "shipping": 0}
