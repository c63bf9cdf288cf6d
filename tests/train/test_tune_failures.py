"""Whatever stops a run, the old folder stays whole, and the same command carries on."""

import filecmp
import os
import resource
import shutil
import signal
import stat
import subprocess

import pytest
from support.checkpoints.embed import tiny_embed
from support.checkpoints.t5 import tiny_t5
from support.host import confined
from support.labelled import json_lines, make_rows, only
from support.program import UMPIRE, run
from support.tuning import (
    QUICK,
    THOROUGH,
    answers,
    contents,
    refusal,
    tune,
    tune_command,
    tuned_once,
)


@pytest.fixture
def old(tmp_path):
    """tmp_path/tuned is a model, and must still be the same afterwards."""
    folder = shutil.copytree(tuned_once()[0], tmp_path / "tuned")
    yield folder
    assert contents(folder) == contents(tuned_once()[0])


def start_until(command, text):
    """Leaves the run stopped, just after a line with that text."""
    process = subprocess.Popen([UMPIRE, *map(str, command)], stderr=subprocess.PIPE, text=True)
    assert any(text in line for line in process.stderr)
    process.send_signal(signal.SIGSTOP)
    return process


def kill(process):
    process.kill()
    process.communicate()


def test_a_killed_run_resumes_to_the_same_bytes(tmp_path):
    assert tuned_once()[1]["training"]["kept_step"] > 36
    tune(tmp_path, make_rows(60), *QUICK)
    before = contents(tmp_path / "tuned")
    command = tune_command(tmp_path, make_rows(400), *THOROUGH)
    process = start_until(command, "step 27 of")
    try:
        assert "another `umpire tune`" in run(*command, check=False).stderr
    finally:
        kill(process)
    assert contents(tmp_path / "tuned") == before
    assert stat.S_IMODE((tmp_path / "tuned.tuning").stat().st_mode) == 0o700
    log = run(*command).stderr
    assert "resuming after step" in log and "step 0 of" not in log
    assert contents(tmp_path / "tuned") == contents(tuned_once()[0])
    assert not (tmp_path / "tuned.tuning").exists()


def test_a_run_on_other_rows_does_not_resume(tmp_path):
    rows = make_rows(400)
    kill(start_until(tune_command(tmp_path, rows, *THOROUGH), "step 18 of"))
    rows[7]["labels"]["urgent"] ^= True
    log = run(*tune_command(tmp_path, rows, *THOROUGH)).stderr
    assert "starts anew" in log and "step 0 of" in log


@pytest.mark.parametrize(
    ("rows", "flags", "cause"),
    [
        ([*make_rows(80), {"state": "x", "labels": {"desk": "legal"}}], [], "line 81"),
        (make_rows(30) * 3, [], "has 30 different rows"),
        ([{"state": row["state"]} for row in make_rows(80)], [], "has no labels"),
        ([r | {"labels": {"desk": "billing"}} for r in make_rows(80)], [], "have one class"),
        (make_rows(80), ["--learning-rate", 1e30], "the loss is not finite"),
        (make_rows(80), ["--frozen-layers", 2], "below the 2 layers"),
        (make_rows(80), ["--precision", "int8"], "f32 or int16"),
    ],
)
def test_bad_input_is_named(old, rows, flags, cause):
    assert cause in refusal(old.parent, rows, *flags)
    assert not old.with_name("tuned.tuning").exists()


def test_what_cannot_be_tuned_is_named(old):
    for model, cause in [(tiny_t5(), "of the t5 family"), ("starter", "not one local model")]:
        assert cause in refusal(old.parent, make_rows(80), model=model)


def test_a_disk_that_fills_up(old):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))

    command = tune_command(old.parent, make_rows(80), "--no-cache")
    done = run(*command, check=False, preexec_fn=limit)
    assert done.returncode == 1 and "model.safetensors: File too large" in done.stderr


def test_too_little_disk_or_memory_is_refused_at_once(old, tmp_path):
    command = tune_command(tmp_path, make_rows(80))
    done = run(*command, program=confined(memory=1_000_000), check=False)
    assert done.returncode == 1 and "of memory, and" in done.stderr
    (small := tmp_path / "small").mkdir()
    done = run(*command, "-o", small / "tuned", program=confined(small_disk=small), check=False)
    assert done.returncode == 1 and "of disk beside" in done.stderr


def test_only_a_tuned_model_is_replaced(tmp_path):
    base = shutil.copytree(tiny_embed(), tmp_path / "base")
    assert "did not write" in refusal(tmp_path, make_rows(80), "-o", base, model=base)
    assert not filecmp.dircmp(base, tiny_embed()).diff_files
    shutil.copytree(tuned_once()[0], tmp_path / "tuned")
    (tmp_path / "tuned/notes.txt").write_text("mine")
    assert "holds notes.txt" in refusal(tmp_path, make_rows(80))


def test_a_link_to_the_folder_stays_a_link(tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "tuned").symlink_to("real")
    tune(tmp_path, make_rows(60), *QUICK, "-o", f"{tmp_path}/tuned/")
    assert (tmp_path / "tuned").is_symlink() and (tmp_path / "real/tuned.json").exists()


@pytest.mark.parametrize(
    ("rows_mode", "folder_mode"), [(0o600, 0o700), (0o640, 0o750), (0o666, 0o755)]
)
def test_it_is_no_more_readable_than_the_rows(tmp_path, rows_mode, folder_mode):
    rows, cache = tmp_path / "private.jsonl", tmp_path / "cache"
    rows.write_text(json_lines(make_rows(60)))
    rows.chmod(rows_mode)
    command = tune_command(tmp_path, rows, *QUICK, questions=only("desk"))
    run(*command, preexec_fn=lambda: os.umask(0o022))
    assert stat.S_IMODE((tmp_path / "tuned").stat().st_mode) == folder_mode
    for path in (tmp_path / "tuned").iterdir():
        assert stat.S_IMODE(path.stat().st_mode) == folder_mode & 0o666
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("UMPIRE_CACHE", str(cache))
        answers(tmp_path / "tuned", "refund", only("desk"))
    assert not list(cache.rglob("*.prepared"))
