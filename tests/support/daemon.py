"""Starts the real daemon on a free loopback port.

with serve(tiny_t5(), "--min-confidence", 0.8) as daemon:
    reply = daemon.ask({"state": "…", "questions": {…}})
    response = daemon.post("/v1/batch", {…})    # .status, .headers, .body, .json
"""

import contextlib
import http.client
import json
import os
import re
import signal
import socket
import subprocess
import time
from dataclasses import dataclass
from email.message import Message
from urllib.parse import urlsplit

from support.program import UMPIRE
from support.sources import scratch


@dataclass
class Response:
    status: int
    headers: Message
    body: bytes

    @classmethod
    def read(cls, response):
        return cls(response.status, response.headers, response.read())

    @property
    def json(self):
        return json.loads(self.body)


def wait_until(condition, what, seconds=120):
    """The condition's first true value."""
    end = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < end, f"gave up waiting for {what}"
        time.sleep(0.01)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Daemon:
    def __init__(self, args, key, env, program, stderr=None):
        self.key = key
        self.url = None
        self.log_path = scratch("daemon") / "log"
        ours = ("UMPIRE_API_KEY", "NOTIFY_SOCKET")
        inherited = {name: value for name, value in os.environ.items() if name not in ours}
        with self.log_path.open("w") as log:
            self.process = subprocess.Popen(
                [program, "serve", "--listen", "127.0.0.1:0", *map(str, args)],
                env={**inherited, **({"UMPIRE_API_KEY": key} if key else {}), **(env or {})},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=stderr or log,
            )

    def written(self):
        return self.log_path.read_text(encoding="utf-8")

    @property
    def log(self):
        """All that has been logged, once the daemon's queue of lines is empty."""
        if self.url and self.process.poll() is None:
            with contextlib.suppress(ConnectionError):
                wait_until(lambda: not self.metrics().get("umpire_log_queued_bytes"), "the log")
        return self.written()

    def wait_for_log(self, pattern, count=1, seconds=600):
        """What the pattern matched when it came for the `count`th time."""

        def matches():
            has_exited = self.process.poll() is not None
            found = re.findall(pattern, self.written())[count - 1 :]
            assert found or not has_exited, f"the daemon exited:\n{self.log}"
            return found

        return wait_until(matches, f"{pattern} in the log", seconds)[0]

    def connect(self, timeout=600):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=timeout)

    @property
    def port(self):
        return urlsplit(self.url).port

    def request(self, method, path, body=None, headers=None):
        """A body that is not bytes is sent as JSON. A header of None is left out."""
        if body is not None and not isinstance(body, bytes):
            body = json.dumps(body).encode()
        headers = {
            "Content-Type": body and "application/json",
            "Authorization": self.key and f"Bearer {self.key}",
            **(headers or {}),
        }
        with contextlib.closing(self.connect()) as connection:
            connection.request(method, path, body, {k: v for k, v in headers.items() if v})
            return Response.read(connection.getresponse())

    def get(self, path, headers=None):
        return self.request("GET", path, None, headers)

    def post(self, path, body, headers=None):
        return self.request("POST", path, body, headers)

    def ask(self, request):
        """The Jev reply to a request that must succeed."""
        response = self.post("/v1/systemone", request)
        assert response.status == 200, response.body
        return response.json

    def metrics(self):
        """Each sample's value, by its name and labels as written."""
        lines = self.get("/metrics").body.decode().splitlines()
        samples = (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
        return {name: float(value) for name, value in samples}

    def reload(self):
        """Sends SIGHUP, and gives whether the reload succeeded."""
        outcome = "reloaded|the reload failed"
        count = len(re.findall(outcome, self.written())) + 1
        self.process.send_signal(signal.SIGHUP)
        return self.wait_for_log(outcome, count) == "reloaded"


@contextlib.contextmanager
def serve(*args, key=None, env=None, ready=True, program=UMPIRE):
    """Unless the test has itself waited for the process, it must drain and exit with 0."""
    daemon = Daemon(args, key, env, program)
    try:
        daemon.url = daemon.wait_for_log(r"listening on (http://[^\s\"]+)")
        if ready:
            daemon.wait_for_log("ready; ")
        yield daemon
        if daemon.process.returncode is None:
            daemon.process.terminate()
            assert daemon.process.wait(60) == 0, daemon.log[-4000:]
    finally:
        daemon.process.kill()
        daemon.process.wait()
