"""An empty store of each kind, and the PostgreSQL server behind one of them.

from support.stores import postgres, store    # in a conftest.py

def test_it(store):
    with serve(model, "--store", store.location): ...
    store.sql("SELECT count(*) FROM labels")    # [["3"]]
"""

import contextlib
import itertools
import os
import pwd
import shutil
import signal
import sqlite3
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.daemon import free_port, wait_until


def programs():
    """Debian keeps the server's programs off the PATH."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda p: int(p.parts[4]))
    initdb = debian[-1] if debian else shutil.which("initdb")
    assert initdb, "PostgreSQL is not installed; `scripts/system-packages test` installs it"
    return Path(initdb).resolve().parent


class Postgres:
    """A server of our own on a free loopback port. It refuses to run as root."""

    password = "pass-w0rd"

    def __init__(self, *settings):
        self.folder = Path(tempfile.mkdtemp(prefix="umpire-postgres-"))
        self.port = free_port()
        self.settings = [f"port={self.port}", "listen_addresses=127.0.0.1", *settings]
        self.names = (f"store{i}" for i in itertools.count())
        self.options = {"cwd": self.folder}
        self.process = None
        (self.folder / "password").write_text(self.password)
        if os.getuid() == 0:
            nobody = pwd.getpwnam("nobody")
            self.options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in (self.folder, self.folder / "password"):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
        initdb = "-D data -U umpire --pwfile password -A password -E UTF8 --no-locale --no-sync"
        subprocess.run(
            [programs() / "initdb", *initdb.split()],
            check=True,
            stdout=subprocess.DEVNULL,
            **self.options,
        )

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.kill()
        shutil.rmtree(self.folder)

    def url(self, database):
        return f"postgresql://umpire:{self.password}@127.0.0.1:{self.port}/{database}"

    def start(self):
        settings = [f"--{setting}" for setting in self.settings]
        ready = [programs() / "pg_isready", "-q", "-d", self.url("postgres")]

        def is_ready():
            # A new server exits while processes of a killed one still hold its shared memory.
            if not self.process or self.process.poll() is not None:
                with (self.folder / "log").open("a") as log:
                    self.process = subprocess.Popen(
                        [programs() / "postgres", "-D", "data", "-k", "", *settings],
                        stderr=log,
                        **self.options,
                    )
            return subprocess.run(ready).returncode == 0

        wait_until(is_ready, f"PostgreSQL, which logs to {self.folder}/log", 60)

    def processes(self):
        """The server, stopped so that it starts no more, and its children."""
        self.process.send_signal(signal.SIGSTOP)
        children = subprocess.run(["pgrep", "-P", str(self.process.pid)], capture_output=True)
        return [*map(int, children.stdout.split()), self.process.pid]

    def signal_all(self, number):
        for pid in self.processes():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)

    def kill(self):
        """As kill -9 of every one of its processes."""
        if self.process.poll() is None:
            self.signal_all(signal.SIGKILL)
            self.process.wait()

    def sql(self, database, query):
        command = [programs() / "psql", "-XAtq", "-F\t", "-vON_ERROR_STOP=1", self.url(database)]
        done = subprocess.run(command, input=query, capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, done.stderr
        return [line.split("\t") for line in done.stdout.splitlines()]

    def new_store(self):
        """A schema of its own, which is much quicker to make than a database."""
        name = next(self.names)
        self.sql("postgres", f"CREATE SCHEMA {name}")
        return PostgresStore(self, f"postgres?options=-csearch_path%3D{name}")


class PostgresStore:
    kind = "postgresql"

    def __init__(self, server, database):
        self.server = server
        self.database = database
        self.location = server.url(database)

    def sql(self, query):
        return self.server.sql(self.database, query)


class SqliteStore:
    kind = "sqlite"

    def __init__(self, path):
        self.location = path

    def sql(self, query):
        """Rows of strings, as psql gives them."""
        with contextlib.closing(sqlite3.connect(self.location, 30, isolation_level=None)) as db:
            return [["" if v is None else str(v) for v in row] for row in db.execute(query)]


@pytest.fixture(scope="session")
def postgres():
    """Without fsync, which only a loss of power would miss."""
    with Postgres("fsync=off", "shared_buffers=16MB") as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def store(request, tmp_path):
    if request.param == "sqlite":
        return SqliteStore(tmp_path / "store.db")
    return request.getfixturevalue("postgres").new_store()
