import re
import resource
import shlex
import subprocess

import pytest
from support.program import ROOT, UMPIRE, run

COMMANDS = [
    "serve",
    "ask",
    "batch",
    "eval",
    "check",
    "calibrate",
    "tune",
    "learn",
    "store",
    "models",
    "pull",
    "rm",
    "plan",
    "bench",
]


def examples(text):
    section = text.split("Examples:\n")[1].split("\n\n")[0].replace("\\\n", "")
    return [shlex.split(line) for line in section.splitlines()]


def flags_of(command):
    return re.findall(r"^  (?:-\w, )?(--[a-z-]+)", run(command, "--help").stdout, re.M)


def test_the_program_lists_each_command_with_an_example():
    shown = run("--help").stdout
    assert re.findall(r"^  (\w+)  +[A-Z]", shown, re.M) == COMMANDS
    assert [words[1] for words in examples(shown)] == COMMANDS
    assert run("help").stdout == run("-h").stdout == shown == run(check=False).stderr
    assert re.fullmatch(r"umpire \d+\.\d+\.\d+\n", run("--version").stdout)


@pytest.mark.parametrize("command", COMMANDS)
def test_a_commands_examples_parse(command):
    shown = run(command, "--help").stdout
    assert run("help", command).stdout == shown
    assert examples(shown)
    for words in examples(shown):
        assert words[:2] == ["umpire", command]
        assert run(*words[1:], "--help").stdout == shown


def test_the_manual_has_every_flag_of_ask():
    manual = (ROOT / "docs/cli.md").read_text()
    assert [flag for flag in flags_of("ask") if not re.search(rf"{flag}\b(?!-)", manual)] == []


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ([], "Usage:"),
        (["sreve"], 'no command "sreve"'),
        (["ask", "--modle=x"], "no flag --modle"),
        (["models", "--calibration", "x"], "no flag --calibration"),
        (["ask", "--threads"], "--threads needs N"),
        (["ask", "--threads", "-1"], "from 1 to 1024"),
        (["ask", "--threads", "2x"], '"2x"'),
        (["ask", "--min-confidence", "80"], "from 0 to 1"),
        (["ask", "--min-confidence", "nan"], "from 0 to 1"),
        (["ask", "--precision", "fp16"], "f32, int16, int8"),
        (["ask", "--long-state", ""], "windows, cut, refuse"),
        (["ask", "--offline=yes"], "takes no value"),
        (["ask", "--map-label", "old"], "OLD=NEW"),
        (["ask", "x", "--noul", "y", "-m", "a+b+c"], "is not MODEL"),
    ],
)
def test_usage_errors(args, cause):
    done = run(*args, check=False)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr


def test_a_file_size_limit_is_an_error_and_not_a_signal(tmp_path):
    with (tmp_path / "out").open("w") as out:
        done = subprocess.run(
            [UMPIRE, "--help"],
            stdout=out,
            stderr=subprocess.PIPE,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10)),
        )
    assert done.returncode == 1
    assert b"cannot write to standard output" in done.stderr


@pytest.mark.parametrize("text", ["-5 degrees", "- first item", "--- forwarded"])
def test_a_text_that_opens_with_a_dash_is_not_a_flag(text):
    assert "is not MODEL" in run("ask", text, "--noul", "y", "-m", "a+b+c", check=False).stderr
