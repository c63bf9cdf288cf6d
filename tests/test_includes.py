import sys

import pytest
from support.program import ROOT, run


def check(tmp_path, files):
    (tmp_path / "meson.build").write_text("foreach layer : ['base',\n  'server']\n")
    for name, headers in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("".join(f'#include "{header}"\n' for header in headers))
    return run(ROOT / "scripts/check_includes.py", tmp_path, program=sys.executable, check=False)


def test_includes_may_point_down_and_sideways(tmp_path):
    files = {"server/a.c": ["server/a.h", "server/b.h", "base/c.h"], "server/b.c": ["base/c.h"]}
    assert check(tmp_path, files).returncode == 0


@pytest.mark.parametrize(
    "files, message",
    [
        ({"base/a.c": ["server/b.h"]}, "base/a.c: server/b.h is not in its layer or one below"),
        ({"base/a.c": ["../server/b.h"]}, "is not in its layer or one below"),
        ({"server/a.c": ["server/b.h"], "server/b.c": ["server/a.h"]}, "in a circle"),
        ({"store/a.c": []}, "not among the layers"),
    ],
)
def test_a_wrong_include_is_named(tmp_path, files, message):
    done = check(tmp_path, files)
    assert done.returncode == 1 and message in done.stderr
