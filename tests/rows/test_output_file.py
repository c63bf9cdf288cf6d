"""The file that -o names: who may read it, and what a failed run leaves."""

import json
import os

import pytest
from support.labelled import json_lines, make_rows
from support.program import run

ROWS = json_lines(make_rows(2))


def batch(desk, *arguments, **options):
    questions = desk.write("questions.json", json.dumps(desk.questions))
    return run("batch", "-m", desk.model, "-q", questions, *arguments, **options)


def mode_of(path):
    return path.stat().st_mode & 0o777


@pytest.mark.parametrize(
    ("rows", "old", "umask", "expected"),
    [
        (0o600, None, 0o022, 0o600),
        (0o640, None, 0o022, 0o640),
        (0o644, None, 0o022, 0o644),
        (0o644, None, 0o077, 0o600),
        (0o400, None, 0o022, 0o600),
        (0o600, 0o644, 0o022, 0o600),
        (0o644, 0o640, 0o022, 0o640),
    ],
)
def test_the_output_is_as_private_as_the_rows(desk, rows, old, umask, expected):
    path, out = desk.write("a.jsonl", ROWS), desk.folder / "out"
    path.chmod(rows)
    if old:
        desk.write("out", "old").chmod(old)
    batch(desk, path, "-o", out, umask=umask)
    assert mode_of(out) == expected


@pytest.mark.parametrize("name", ["-", "/dev/stdin"])
def test_rows_from_a_pipe_are_for_the_owner_alone(desk, name):
    batch(desk, name, "-o", desk.folder / "out", stdin=ROWS, umask=0o022)
    assert mode_of(desk.folder / "out") == 0o600


def test_rows_that_a_folder_guards_stay_private_outside_it(desk):
    (desk.folder / "private").mkdir(0o700)
    path = desk.write("private/a.jsonl", ROWS)
    path.chmod(0o644)
    for name, expected in ("private/out", 0o644), ("private-out", 0o600):
        batch(desk, path, "-o", desk.folder / name, umask=0o022)
        assert mode_of(desk.folder / name) == expected


def test_one_groups_rows_are_not_shown_to_another(desk):
    groups = {os.getegid() + 1} if os.geteuid() == 0 else set(os.getgroups()) - {os.getegid()}
    if not groups:
        pytest.skip("this user is in one group only")
    path = desk.write("a.jsonl", ROWS)
    os.chown(path, -1, groups.pop())
    path.chmod(0o640)
    batch(desk, path, "-o", desk.folder / "out", umask=0o022)
    assert mode_of(desk.folder / "out") == 0o600
