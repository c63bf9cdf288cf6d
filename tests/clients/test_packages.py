"""Each package is built into an archive, installed into an empty project, and run there."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.markdown import code_blocks
from support.node import node_env, npm
from support.program import ROOT

pytestmark = pytest.mark.full

HERE = Path(__file__).parent


def copy_source(name, folder):
    leftovers = shutil.ignore_patterns("node_modules", "dist", "build", "*.egg-info")
    return shutil.copytree(ROOT / "clients" / name, folder / "source", ignore=leftovers)


def output(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def assert_readme_ran(printed):
    first, *batch = printed.splitlines()
    assert first.startswith(("billing", "technical", "review: "))
    assert len(batch) == 2 and set(batch) <= {"billing", "technical"}


def test_python(tmp_path, env, store_env):
    source, python = copy_source("python", tmp_path), tmp_path / "venv/bin/python"
    output(sys.executable, "-m", "build", source)  # the wheel is made from the source archive
    (wheel,) = source.glob("dist/*.whl")
    output(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    output(sys.executable, "-m", "pip", "--python", python, "install", "--no-compile", wheel)

    assert list(tmp_path.glob("venv/lib/*/site-packages/umpire_client/py.typed"))
    assert output(python, "-EB", HERE / "use_python.py", env=env) == "done\n"
    example, review_example = code_blocks("clients/python/README.md", "python")
    assert_readme_ran(output(python, "-I", "-c", example, env=env))
    assert output(python, "-EB", HERE / "review_python.py", env=store_env) == "done\n"
    assert "desk collecting" in output(python, "-I", "-c", review_example, env=store_env)


def test_typescript(tmp_path, env, store_env):
    source, project = copy_source("typescript", tmp_path), tmp_path / "project"
    npm("ci", "--prefer-offline", cwd=source)
    npm("pack", cwd=source)
    (archive,) = source.glob("*.tgz")
    project.mkdir()
    (project / "package.json").write_text(json.dumps({"type": "module"}))
    npm("install", "--prefer-offline", archive, "@types/node@22", cwd=project)

    shutil.copy(HERE / "use_typescript.ts", project / "use.ts")
    example, review_example = code_blocks("clients/typescript/README.md", "ts")
    (project / "readme.ts").write_text(example)
    shutil.copy(HERE / "review_typescript.ts", project / "review.ts")
    (project / "readme_review.ts").write_text(review_example)
    options = {"cwd": project, "env": env | {"PATH": node_env()["PATH"]}}
    flags = ["--strict", "--module", "nodenext", "--types", "node"]
    output(source / "node_modules/.bin/tsc", *flags, *project.glob("*.ts"), **options)
    assert output("node", "use.js", **options) == "done\n"
    assert_readme_ran(output("node", "readme.js", **options))
    options["env"] |= {"UMPIRE_URL": store_env["UMPIRE_URL"]}
    assert output("node", "review.js", **options) == "done\n"
    assert "desk collecting" in output("node", "readme_review.js", **options)
