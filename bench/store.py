"""Checks that kills lose no label, and times the store. Run it with .venv/bin/python."""

import argparse
import asyncio
import concurrent.futures
import contextlib
import http.client
import itertools
import json
import os
import signal
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

from traffic import QUESTION, TICKETS, Daemon, parser, request_for, serve

sys.path.append(str(Path(__file__).parents[1] / "tests"))
stores = import_module("support.stores")

STATES = (f"{ticket} Order {i}." for i, ticket in enumerate(itertools.cycle(TICKETS)))
LABELS = {"team": "billing"}


def serve_on(arguments: argparse.Namespace, store: Any) -> Any:
    """Every decision is audited, and so queued, which costs the most."""
    flags = ["--store", str(store.location), "--audit-rate", "1"] if store else []
    return serve(argparse.Namespace(umpire=arguments.umpire, serve=[*arguments.serve, *flags]))


def call(daemon: Daemon, path: str, body: object = None) -> Any:
    """The reply, or None if there was no 200."""
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", daemon.port)) as connection:
        try:
            connection.request("POST" if body else "GET", path, json.dumps(body) if body else None)
            response = connection.getresponse()
            return json.load(response) if response.status == 200 else None
        except (OSError, http.client.HTTPException):
            return None


def ask(daemon: Daemon, state: str) -> Any:
    return call(daemon, "/v1/systemone", {"state": state, "questions": {"team": QUESTION}})


def kill_in_turn(arguments: argparse.Namespace, postgres: Any) -> bool:
    store = postgres.new_store()
    decided: set[str] = set()
    labelled: set[str] = set()
    unanswered, unstored = [0, 0, 0], [0, 0, 0]
    is_done = False

    def work(replicas: list[Daemon], own: int) -> None:
        for number in itertools.takewhile(lambda _: not is_done, itertools.count()):
            reply = ask(replicas[own], f"Order {own}-{number} is late.")
            if not reply:
                unanswered[own] += 1
                time.sleep(0.1)
            elif not (id := reply["x_umpire"].get("id")):
                unstored[own] += 1
            else:
                decided.add(id)
                if call(replicas[number % 3], "/v1/feedback", {"id": id, "labels": LABELS}):
                    labelled.add(id)

    with contextlib.ExitStack() as stack:
        replicas = [stack.enter_context(serve_on(arguments, store)) for _ in range(3)]
        pool = stack.enter_context(concurrent.futures.ThreadPoolExecutor(3))
        workers = [pool.submit(work, replicas, own) for own in range(3)]
        try:
            for step in (lambda: os.kill(replicas[2].pid, signal.SIGKILL), postgres.kill):
                time.sleep(2)
                step()
            time.sleep(1)
            before = len(labelled)
            postgres.start()
            time.sleep(2)
        finally:
            is_done = True
        for worker in workers:
            worker.result()
    lost_labels = labelled - {row[0] for row in store.sql("SELECT decision FROM labels")}
    lost = decided - {row[0] for row in store.sql("SELECT id FROM decisions")}
    print(f"kills: lost {len(lost_labels)} of {len(labelled)} acknowledged labels", end=" ")
    print(
        f"({len(labelled) - before} came after the restart), and {len(lost)} of {len(decided)} ids"
    )
    print(f"  the two live replicas failed {sum(unanswered[:2])} requests,", end=" ")
    print(f"and answered {sum(unstored[:2])} as not stored")
    return not (lost_labels or lost or sum(unanswered[:2])) and 0 < before < len(labelled)


async def rate(daemon: Daemon, clients: int, seconds: float) -> float:
    start = time.monotonic()

    async def client() -> int:
        answered = 0
        while time.monotonic() < start + seconds:
            response = await daemon.send(request_for(next(STATES)))
            answered += response.status == 200 and b"not_stored" not in response.body
        return answered

    answered = sum(await asyncio.gather(*(client() for _ in range(clients))))
    return answered / (time.monotonic() - start)


async def compare_rates(daemons: dict[str, Daemon], rounds: int) -> None:
    for clients in (1, 16):
        rates: dict[str, list[float]] = {name: [] for name in daemons}
        for _, name in itertools.product(range(rounds), daemons):
            rates[name].append(await rate(daemons[name], clients, 1))
        print(f"{clients} clients: {statistics.median(rates['none']):.0f} requests/s with no store")
        for name in list(daemons)[1:]:
            costs = [1 - a / b for a, b in zip(rates[name], rates["none"], strict=True)]
            print(f"  {name} costs {statistics.median(costs):.1%}", end=" ")
            print(f"({min(costs):.1%} to {max(costs):.1%})")


def fill(store: Any, count: int) -> None:
    """Copies the one real decision. One in 50 gets a label, and all the others wait for one."""
    store.sql(
        f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count})"
        " INSERT INTO decisions SELECT (1000000000 + i) || substr(id, 11), created_at - i * 0.01,"
        " (1000000000 + i) || substr(state_key, 11), state, settings, fingerprint FROM decisions, n"
    )
    kept = "name, question, audited, audit_rate, model, version, calibration, answer, confidence"
    kept += ", reasons, probabilities"
    store.sql(
        f"INSERT INTO answers (decision, state_key, created_at, {kept})"
        f" SELECT d.id, d.state_key, d.created_at, {kept} FROM answers a, decisions d"
        " WHERE d.id <> a.decision"
    )
    store.sql(
        "INSERT INTO labels SELECT decision, question, state_key, 'billing', 'person', '',"
        " created_at FROM answers WHERE seq % 50 = 0"
    )
    store.sql(
        "INSERT INTO queue SELECT state_key, question, decision, NULL, created_at, 0 FROM answers"
        " WHERE seq % 50 <> 0 AND seq > 1"
    )


def time_queue(arguments: argparse.Namespace, store: Any) -> None:
    with serve_on(arguments, store) as daemon:
        ask(daemon, next(STATES))
    fill(store, arguments.decisions)
    seconds: dict[str, list[float]] = {}

    @contextlib.contextmanager
    def timed(name: str) -> Iterator[None]:
        start = time.monotonic()
        yield
        seconds.setdefault(name, []).append(time.monotonic() - start)

    with serve_on(arguments, store) as daemon:
        for _ in range(200):
            with timed("a decision"):
                assert "id" in ask(daemon, next(STATES))["x_umpire"]
            with timed("ten items"):
                ids = [item["id"] for item in call(daemon, "/v1/reviews?limit=10")["items"]]
            with timed("feedback"):
                assert call(daemon, "/v1/feedback", {"id": ids[0], "labels": LABELS})
            with timed("skip"):
                assert call(daemon, "/v1/reviews/release", {"ids": ids[1:2], "skip": True})
    print(f"{store.kind}, {arguments.decisions:,} decisions: median and 99th percentile, in ms")
    for name, times in seconds.items():
        cuts = statistics.quantiles(times, n=100, method="inclusive")
        print(f"  {name}: {cuts[49] * 1e3:.1f}, {cuts[98] * 1e3:.1f}")


def main() -> None:
    options = parser(__doc__, "minilm")
    options.add_argument("--only", choices=["kills", "cost", "queue"])
    options.add_argument("--decisions", type=int, default=1_000_000)
    options.add_argument("--rounds", type=int, default=7, help="of a second for each daemon")
    arguments = options.parse_args()

    with stores.Postgres() as postgres, tempfile.TemporaryDirectory() as folder:

        def new_stores(name: str) -> list[Any]:
            return [stores.SqliteStore(Path(folder, name)), postgres.new_store()]

        if arguments.only in (None, "kills") and not kill_in_turn(arguments, postgres):
            sys.exit("the kills were not survived")
        if arguments.only in (None, "cost"):
            with contextlib.ExitStack() as stack:
                daemons = {
                    store.kind if store else "none": stack.enter_context(serve_on(arguments, store))
                    for store in [None, *new_stores("cost.db")]
                }
                asyncio.run(compare_rates(daemons, arguments.rounds))
        if arguments.only in (None, "queue"):
            for store in new_stores("queue.db"):
                time_queue(arguments, store)


if __name__ == "__main__":
    main()
