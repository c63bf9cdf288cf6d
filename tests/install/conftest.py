import os
import shlex
import shutil
from pathlib import Path

import pytest
from support.program import ROOT
from support.tools import need, output


@pytest.fixture(scope="package")
def origin(tmp_path_factory):
    """A git repository whose one commit is this working tree."""
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    folder = tmp_path_factory.mktemp("origin")
    names = output("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in names.split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    author = ["-c", "user.name=test", "-c", "user.email=test@umpire.invalid"]
    for words in (["init"], ["add", "."], [*author, "commit", "--no-gpg-sign", "-m", "all"]):
        output("git", *words, cwd=folder)
    return folder


@pytest.fixture(scope="package")
def build(tmp_path_factory):
    """Runs a shell line in a source tree, with no Python on the PATH."""
    need("meson")
    programs = tmp_path_factory.mktemp("bin")
    folders = ["/usr/bin", "/bin", "/usr/sbin", Path(shutil.which("meson")).parent]
    for program in (path for folder in folders for path in Path(folder).glob("*")):
        if not program.name.startswith("python") and not (programs / program.name).is_symlink():
            (programs / program.name).symlink_to(program)

    # With the Debian package's compiler flags for every build, ccache compiles each file once.
    shared = {"CCACHE_NOHASHDIR": "1", "DEB_BUILD_MAINT_OPTIONS": "hardening=+all"}
    shared["DEB_CFLAGS_APPEND"] = "-g0"  # which only saves time
    flags = 'eval "$(dpkg-buildflags --export=sh)"' if shutil.which("dpkg-buildflags") else ":"

    def build(folder, line, **values):
        line = line.format(**{name: shlex.quote(str(value)) for name, value in values.items()})
        env = {**os.environ, **shared, "PATH": str(programs)}
        return output("sh", "-ec", f"{flags}; {line}", cwd=folder, env=env).strip()

    return build


INSTALL = "meson setup build --prefix {prefix}; meson compile -C build; meson install -C build"


@pytest.fixture(scope="package")
def from_clone(origin, build, tmp_path_factory):
    """The prefix that a clone was installed in, and the archive that it made. The clone is gone."""
    work = tmp_path_factory.mktemp("clone")
    output("git", "clone", origin.as_uri(), work / "umpire")
    build(work / "umpire", INSTALL + "; meson dist -C build --no-tests", prefix=work / "a prefix")
    [archive] = work.glob("umpire/build/meson-dist/umpire-*.tar.xz")
    archive = archive.rename(work / archive.name)
    shutil.rmtree(work / "umpire")
    return work / "a prefix", archive


@pytest.fixture
def unpacked(from_clone, tmp_path):
    output("tar", "xf", from_clone[1], cwd=tmp_path)
    return next(tmp_path.glob("umpire-*"))


@pytest.fixture
def from_archive(unpacked, build, tmp_path):
    build(unpacked, INSTALL, prefix=tmp_path / "prefix")
    shutil.rmtree(unpacked)
    return tmp_path / "prefix"
