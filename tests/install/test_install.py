"""The three ways to install, each tried once the source is gone: on the starter, and on a CSV."""

import contextlib
import json
import os
import pty
import re
import shutil
import subprocess

import pytest
from support.daemon import serve
from support.help_desk import follow_the_readme
from support.host import REQUEST, downloaded
from support.program import run
from support.sources import scratch
from support.tools import need, output

pytestmark = pytest.mark.full


def check_main_job(prefix, monkeypatch):
    downloaded("flan-t5-base"), downloaded("minilm")
    monkeypatch.chdir("/")
    program = prefix / "bin/umpire"
    asked = run("ask", "--request", "-", stdin=json.dumps(REQUEST), program=program)
    answer = json.loads(asked.stdout)["answers"]["q"]
    assert (answer["choice"], answer["x_umpire"]["check"]) == ("billing", "agreed")
    with serve(program=program) as daemon:
        assert daemon.ask(REQUEST)["answers"]["q"] == answer
        assert b"<html" in daemon.get("/").body
        assert daemon.get("/openapi.json").json["openapi"]
    follow_the_readme(scratch("export"), program)


def test_from_a_clone(from_clone, monkeypatch):
    prefix, _ = from_clone
    check_main_job(prefix, monkeypatch)
    assert (prefix / "share/doc/umpire/docs/install.md").exists()
    assert (prefix / "share/umpire/schemas/config.schema.json").exists()


def test_from_an_archive(from_archive, monkeypatch):
    check_main_job(from_archive, monkeypatch)


def test_from_the_debian_package(unpacked, build, tmp_path, monkeypatch):
    need("dpkg-buildflags")
    package = shutil.move(build(unpacked, "packaging/debian/build"), tmp_path)
    shutil.rmtree(unpacked)
    assert "libmicrohttpd" in output("dpkg-deb", "--field", package, "Depends")
    assert "Inst umpire" in output("apt-get", "install", "--simulate", "--reinstall", package)

    # An empty root stands in for the system, whose libraries the program still uses.
    root = tmp_path / "root"
    (root / "var/lib/dpkg").mkdir(parents=True)
    dpkg = ["dpkg", f"--root={root}", f"--log={tmp_path}/log"]
    dpkg += ["--force-depends,not-root,bad-path,script-chrootless"]
    output(*dpkg, "--install", package)
    check_main_job(root / "usr", monkeypatch)
    assert "ExecStart=/usr/bin/umpire " in next(root.rglob("umpire.service")).read_text()
    output(*dpkg, "--purge", "umpire")
    assert not (root / "usr").exists()


def test_the_man_page_has_every_command_and_flag(from_clone):
    page = from_clone[0] / "share/man/man1/umpire.1"
    output("mandoc", "-Tlint", "-Wwarning", page)
    text = re.sub(".\b", "", output("mandoc", "-Tascii", page))
    commands = re.findall(r"^  (\w+)  ", run("--help").stdout, re.MULTILINE)
    assert {"serve", "calibrate", "rm"} <= set(commands)
    for command in commands:
        section = re.split(r"\n {0,3}(?=\S)", text.split(f"\n   umpire {command}\n")[1])[0]
        for flag in re.findall(r"^  (?:-\w, )?(--[\w-]+)", run(command, "-h").stdout, re.MULTILINE):
            assert flag in section


COMPLETIONS = {
    "calib": "calibrate",
    "serve --api-key-f": "--api-key-file",
    "ask -m flan-t5-ba": "flan-t5-base",
    "pull minilm-mu": "minilm-multilingual",
    "plan --precision f3": "f32",
    "serve --device g": "gpu",
    "eval --questions some-f": "some-file.json",
}
SHELLS = {
    "bash --norc -i": 'source "$SHARE/bash-completion/completions/umpire"',
    "zsh -f -i": 'fpath+=("$SHARE/zsh/site-functions"); autoload compinit; compinit -u -D',
}


@pytest.fixture
def shell_options(from_clone, tmp_path):
    (tmp_path / "some-file.json").touch()
    own = {"SHARE": str(from_clone[0] / "share"), "HOME": str(tmp_path), "TERM": "dumb"}
    return {"cwd": tmp_path, "env": {"PATH": os.environ["PATH"], **own}}


@pytest.mark.parametrize("shell", SHELLS)
def test_the_tab_key(shell_options, tmp_path, shell):
    need(shell.split()[0])
    lines = [SHELLS[shell], 'umpire() { echo "${@: -1}" >> completed; }']
    lines += [f"umpire {typed}\t" for typed in COMPLETIONS]
    keyboard, terminal = pty.openpty()
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal)
    with subprocess.Popen(["setsid", "-c", *shell.split()], **streams, **shell_options):
        os.close(terminal)
        os.write(keyboard, "\n".join([*lines, "exit\n"]).encode())
        with contextlib.suppress(OSError):  # how a terminal ends
            while os.read(keyboard, 4096):
                pass
    os.close(keyboard)
    assert (tmp_path / "completed").read_text().split() == [*COMPLETIONS.values()]


def test_fish_s_completions(shell_options):
    lines = ['source "$SHARE/fish/vendor_completions.d/umpire.fish"']
    lines += [f"complete -C 'umpire {typed}' | head -1 | cut -f1" for typed in COMPLETIONS]
    offered = output("fish", "--no-config", "-c", "\n".join(lines), **shell_options)
    assert offered.split() == [*COMPLETIONS.values()]
