"""Node 22, which the official SDK needs in order to compress, and the packages of tests/js."""

import functools
import json
import os
import shutil
import subprocess
from pathlib import Path

from support.conda import conda_program
from support.program import ROOT

JS = ROOT / "tests/js"


def _has_zstd(node):
    check = "process.exit(require('zlib').zstdCompressSync ? 0 : 1)"
    return node and Path(node).exists() and subprocess.run([node, "-e", check]).returncode == 0


@functools.cache
def node_folder():
    """Of node and npm: the PATH's, or else conda-forge's, under .cache/."""
    if _has_zstd(found := shutil.which("node")):
        return Path(found).parent
    return conda_program("node", "nodejs=22").parent


def node_env(**variables):
    """An environment in which `node` and `npm` are those of node_folder()."""
    return {**os.environ, "PATH": f"{node_folder()}{os.pathsep}{os.environ['PATH']}", **variables}


def npm(*args, cwd):
    done = subprocess.run(
        ["npm", *args, "--no-audit", "--no-fund"],
        cwd=cwd,
        env=node_env(),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@functools.cache
def _install_packages():
    installed = JS / "node_modules/.package-lock.json"
    locked = JS / "package-lock.json"
    if not installed.exists() or installed.stat().st_mtime < locked.stat().st_mtime:
        npm("ci", "--ignore-scripts", cwd=JS)


def run_script(name, *args, **variables):
    """Runs a script of tests/js, and gives the JSON that it prints."""
    _install_packages()
    done = subprocess.run(
        ["node", JS / name, *args],
        env=node_env(**variables),
        capture_output=True,
        encoding="utf-8",
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
