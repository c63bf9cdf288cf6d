"""The file that -o names: who may read it, and what a failed run leaves."""

import json
import os
import resource
import subprocess

import pytest
from support.labelled import json_lines, make_rows
from support.program import UMPIRE, run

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


def start_and_stall(desk, out):
    """A run that has its draft open, and waits for more rows."""
    questions = desk.write("questions.json", json.dumps(desk.questions))
    command = [UMPIRE, "batch", "-m", desk.model, "-q", questions, "-", "-o", out]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    process.stdin.write(json_lines([{"state": None}, *make_rows(64)]))
    process.stdin.flush()
    assert "line 1" in process.stderr.readline()
    return process


def test_the_next_run_removes_the_drafts_of_killed_ones(desk):
    out = desk.folder / "out"
    with start_and_stall(desk, out) as first, start_and_stall(desk, out) as second:
        first.kill()
        second.kill()
    assert [mode_of(draft) for draft in desk.folder.glob("out*")] == [0o600, 0o600]
    batch(desk, "-", "-o", out, stdin=ROWS)
    assert list(desk.folder.glob("out*")) == [out]


def test_a_draft_that_is_being_written_is_left_alone(desk):
    out = desk.folder / "out"
    with start_and_stall(desk, out) as slow:
        batch(desk, "-", "-o", out, stdin=ROWS)
        assert len(out.read_text().splitlines()) == 2
        slow.communicate()
    assert len(out.read_text().splitlines()) == 65


def test_a_file_size_limit_is_named_and_leaves_the_old_output(desk):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    out = desk.write("out", "old")
    rows = json_lines(make_rows(20))
    done = batch(desk, "-", "-o", out, stdin=rows, preexec_fn=limit, check=False)
    assert done.returncode == 1
    assert f"cannot write {out}: File too large (see `ulimit -f`)" in done.stderr
    assert [path.read_text() for path in desk.folder.glob("out*")] == ["old"]
