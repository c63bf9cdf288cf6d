"""What help desks, label tools and spreadsheets export."""

import json

import pytest
from support.labelled import json_lines
from support.program import ask, run

TEXTS = ["a refund for the café", "it won’t start"]  # noqa: RUF001
DESKS = ["billing", "tech_help"]
TABLE = "text,desk\r\n" + "".join(f"{t},{d}\r\n" for t, d in zip(TEXTS, DESKS, strict=True))


def objects(text="text", label="desk", wrap=lambda name: name):
    return [{text: t, label: wrap(d)} for t, d in zip(TEXTS, DESKS, strict=True)]


def annotation(name, choice, **keys):
    return {"result": [{"from_name": name, "value": {"choices": [choice]}}], **keys}


def task(text, *annotations):
    """As Label Studio exports it."""
    guess = annotation("desk", "shipping")
    return {"data": {"text": text}, "annotations": annotations, "predictions": [guess]}


def expect_read(desk, path, *flags):
    clean = desk.write("clean.csv", TABLE)
    answers = [[row["answers"] for row in desk.batch(*args)] for args in ([path, *flags], [clean])]
    assert answers[0] == answers[1]
    options = desk.eval(path, *flags)["desk"]["options"]
    assert [option["labelled"] for option in options.values()] == [1, 1, 0]


@pytest.mark.parametrize(
    "content",
    [
        json_lines(objects("Text", "DESK")),
        json_lines(objects(label="Labels", wrap=lambda name: {"Desk": name})),
        json_lines(objects(label="label")),
        json_lines(objects(label="label", wrap=lambda name: [name])),
        json_lines(objects(label="labels", wrap=lambda name: ["vip", name])),
        json.dumps(objects()),
        json.dumps(objects(wrap=lambda name: {"choices": ["vip", name]})),
        json.dumps([task(row["text"], annotation("Desk", row["desk"])) for row in objects()]),
        "\ufeff" + json.dumps(objects(), indent=1).replace("\n", "\r\n"),
        "".join(json.dumps(row, indent=1) + "\n" for row in objects()),
        "".join(json.dumps([row]) for row in objects()),
        f"```json\n{json_lines(objects())}// checked\n```\n",
        f"```json\n// checked\n{json.dumps(objects(), indent=1)}\n  // twice\n```",
        f"```csv\n{TABLE}```\n",
    ],
)
def test_exports_read_like_a_clean_file(desk, content):
    expect_read(desk, desk.write("export", content))


def test_a_label_studio_task_has_the_label_that_its_annotators_agree_on(desk):
    billing, shipping = annotation("team", "billing"), annotation("team", "shipping")
    tasks = [
        task("a refund", billing, billing, annotation("mood", "shipping")) | {"state": "COMPLETED"},
        task("a bill", shipping | {"was_cancelled": True}, billing),
        task("late"),
    ]
    options = desk.eval(tasks, "--label-column", "team")["desk"]["options"]
    assert [option["labelled"] for option in options.values()] == [2, 0, 0]
    assert "two labels" in desk.fails("eval", [task("a", billing, shipping)], "--label-column=team")


@pytest.mark.parametrize("content", ["", "text,desk\n", "[]"])
def test_an_export_with_no_rows_is_named(desk, content):
    assert "export has no rows" in desk.run("batch", desk.write("export", content)).stderr


def test_a_repeated_column_is_joined_as_text_and_searched_for_the_label(desk):
    header = "Key,Labels,Labels,Comment,Comment,Comment\n"
    path = desk.write("a.csv", header + "T-1,vip,billing,hello,,a refund\nT-2,,,late,,\n")
    request = {"state": "hello\n\na refund", "questions": desk.questions}
    row, _ = desk.batch(path, "--text-column", "comment")
    assert row["answers"] == ask(desk.model, request)["answers"]
    options = desk.eval(path, "--text-column", "comment")["desk"]["options"]
    assert [option["labelled"] for option in options.values()] == [1, 0, 0]


def test_tags_that_name_no_option_are_refused_unless_mapped_to_unknown(desk):
    rows = [{"text": "late", "label": tags} for tags in (["vip"], [], ["shipping"])]
    assert 'line 1: the label "vip"' in desk.fails("eval", rows)
    options = desk.eval(rows, "--map-label", "vip=?")["desk"]["options"]
    assert [option["labelled"] for option in options.values()] == [0, 0, 1]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16be", "gb18030"])
def test_an_encoding_is_named_and_never_guessed(desk, encoding):
    for content in TABLE, json.dumps(objects(), ensure_ascii=False):
        path = desk.write("export", content.encode(encoding))
        assert "--encoding" in desk.fails("eval", path)
        expect_read(desk, path, "--encoding", encoding)


def test_a_converted_table_is_marked_as_utf8(desk):
    path = desk.write("a.csv", TABLE.encode("cp1252"))
    assert desk.run("batch", path, "--encoding", "cp1252").stdout.startswith("\ufefftext,")
    assert "`iconv -l`" in desk.fails("batch", path, "--encoding", "windows")


@pytest.mark.parametrize(
    ("encoding", "content"),
    [
        ("utf-16", "text\nsorry \ud83d\nlate\n".encode("utf-16", "surrogatepass")),
        ("shift_jis", b"text\nsorry \x82\nlate\n"),
    ],
)
def test_what_cannot_be_converted_fails_only_its_row(desk, encoding, content):
    path = desk.write("a.csv", content)
    output = desk.run("batch", path, "--json", "--encoding", encoding, check=False).stdout
    bad, good = map(json.loads, output.splitlines())
    assert bad["text"] == "sorry \ufffd" and f"it is not {encoding}" in bad["error"]
    assert good["text"] == "late" and "answers" in good


def test_a_questions_file_has_the_daemons_limit_on_json_values(desk):
    questions = {"q": {"type": "noul", "instructions": [{}] * 2**18}}
    assert "262144 JSON values" in desk.fails("batch", [{"text": "late"}], questions=questions)
    done = run(
        "ask", "late", "--questions", desk.folder / "questions.json", "--offline", check=False
    )
    assert "262144 JSON values" in done.stderr
