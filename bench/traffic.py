"""What the load scripts share: a daemon of their own on loopback, and clients for it."""

import argparse
import asyncio
import contextlib
import itertools
import json
import re
import select
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

QUESTION = {
    "type": "choice",
    "instructions": "Which team should handle this ticket?",
    "criteria": {
        "billing": "Charges, invoices and refunds",
        "shipping": "Late, lost or damaged parcels",
        "technical": "Faults in the app",
    },
}
OPENINGS = ["Hello.", "This is the third time I write.", "Sorry to bother you again.", "Urgent!"]
PROBLEMS = [
    "I was charged twice for my last order, and I would like the second payment back.",
    "My parcel was due on Monday, but the tracking page has not changed for six days.",
    "Since yesterday's update the app closes as soon as I open the settings screen.",
]
TICKETS = [f"{opening} {problem}" for opening, problem in itertools.product(OPENINGS, PROBLEMS)]


def post(request: object) -> bytes:
    body = json.dumps(request).encode()
    head = f"POST /v1/systemone HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
    return head.encode() + body


def request_for(state: str) -> bytes:
    return post({"state": state, "questions": {"team": QUESTION}})


def body_length(head: bytes) -> int:
    return int(head.split(b"Content-Length: ")[1].split()[0])


@dataclass
class Response:
    status: int
    head: bytes
    body: bytes
    seconds: float

    def is_clean_refusal(self) -> bool:
        return self.status == 529 and b"Retry-After: " in self.head and b"overloaded" in self.body


class Daemon:
    """Sends each request on an idle connection, or on a new one if there is none."""

    def __init__(self, port: int, pid: int) -> None:
        self.port, self.pid = port, pid
        self.idle: list[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = []

    async def connect(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        while self.idle:
            reader, writer = self.idle.pop()
            if not reader.at_eof():
                return reader, writer
            writer.close()
        return await asyncio.open_connection("127.0.0.1", self.port)

    async def send(self, request: bytes) -> Response:
        start = time.monotonic()
        reader, writer = await self.connect()
        writer.write(request)
        head = await reader.readuntil(b"\r\n\r\n")
        body = await reader.readexactly(body_length(head))
        if b"Connection: close" in head:
            writer.close()
        else:
            self.idle.append((reader, writer))
        return Response(int(head.split()[1]), head, body, time.monotonic() - start)

    def metric(self, name: str) -> float:
        with urllib.request.urlopen(f"http://127.0.0.1:{self.port}/metrics") as response:
            return float(re.findall(f"^{name} (.*)$", response.read().decode(), re.M)[0])

    def megabytes(self) -> float:
        return self.metric("process_resident_memory_bytes") / 1e6


def crowd(port: int, requests: list[bytes], clients: int, count: int) -> None:
    """Each client sends a request as soon as it has its reply, until `count` are answered.
    This shares the daemon's cores, so it does as little as it can."""
    unsent = itertools.islice(itertools.cycle(requests), count)
    with contextlib.ExitStack() as stack, select.epoll() as events:
        links = {}
        for request in itertools.islice(unsent, clients):
            link = stack.enter_context(socket.create_connection(("127.0.0.1", port)))
            links[link.fileno()] = link
            events.register(link, select.EPOLLIN)
            link.sendall(request)
        while count > 0:
            for descriptor, _ in events.poll():
                link = links[descriptor]
                head, _, body = link.recv(1 << 16).partition(b"\r\n\r\n")
                if missing := body_length(head) - len(body):
                    body += link.recv(missing, socket.MSG_WAITALL)
                if not head.startswith(b"HTTP/1.1 200"):
                    raise SystemExit(body.decode())
                count -= 1
                link.sendall(next(unsent, b""))


def parser(description: str | None, model: str) -> argparse.ArgumentParser:
    result = argparse.ArgumentParser(description=description)
    result.add_argument("--umpire", default=Path(__file__).parents[1] / "build/umpire")
    result.add_argument("serve", nargs="*", default=[model], help="after --, for `umpire serve`")
    return result


@contextlib.contextmanager
def serve(arguments: argparse.Namespace) -> Iterator[Daemon]:
    command = [arguments.umpire, "serve", *arguments.serve, "--listen", "127.0.0.1:0"]
    with tempfile.NamedTemporaryFile() as log, subprocess.Popen(command, stderr=log) as process:
        try:
            while not (ready := re.search(r"ready; .*:(\d+)", text := Path(log.name).read_text())):
                if process.poll() is not None:
                    raise SystemExit(text)
                time.sleep(0.1)
            yield Daemon(int(ready[1]), process.pid)
        finally:
            process.terminate()
