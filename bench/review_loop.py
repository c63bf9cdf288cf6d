"""Sends a labelled set through the real daemon, from no labels, with a reviewer who labels only
what the queue shows. Then come steady traffic, foreign traffic and swapped labels.

The order of the rows is seeded. The daemon's own draw for the audits is not."""

import argparse
import contextlib
import http.client
import json
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from chart import line_chart
from traffic import Daemon, parser, serve

STEP = 50  # requests between two visits of the reviewer
WINDOW = 1000


def read_rows(folder: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in (folder / "dev.jsonl").read_text("utf-8").splitlines()]


@dataclass
class Answer:
    version: int
    confident: bool
    wrong: bool


def automated(answers: list[Answer]) -> float:
    return statistics.fmean(answer.confident for answer in answers)


def error(answers: list[Answer]) -> float:
    return sum(a.confident and a.wrong for a in answers) / max(1, sum(a.confident for a in answers))


@dataclass
class Desk:
    """A client of the daemon, and its reviewer."""

    connection: http.client.HTTPConnection
    questions: dict[str, Any]
    truth: dict[str, str]
    answers: list[Answer] = field(default_factory=list)
    reviewed: int = 0

    def call(self, path: str, body: object = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        self.connection.request(
            "POST" if data else "GET", path, data, {"Content-Type": "application/json"}
        )
        response = self.connection.getresponse()
        if response.status != 200:
            raise SystemExit(f"{path}: {response.status} {response.read().decode()}")
        return json.load(response)

    def quality(self) -> dict[str, Any]:
        """Once no refit is due, so that the speed of the machine does not count."""
        while (quality := self.call("/v1/quality"))["learning"]:
            time.sleep(0.3)
        return dict(quality["questions"][0]) if quality["questions"] else {"version": None}

    def ask(self, states: list[Any]) -> list[dict[str, Any]]:
        results = self.call("/v1/batch", {"states": states, "questions": self.questions})["results"]
        return [answer for result in results for answer in result.get("answers", {}).values()]

    def label(self, state: str) -> dict[str, str]:
        return dict.fromkeys(self.questions, self.truth[state])

    def review(self) -> None:
        while items := self.call("/v1/reviews?limit=100")["items"]:
            for item in items:
                if isinstance(item["state"], str) and item["state"] in self.truth:
                    self.call(
                        "/v1/feedback", {"id": item["id"], "labels": self.label(item["state"])}
                    )
                    self.reviewed += 1
                else:
                    self.call("/v1/forget", {"id": item["id"]})

    def work(self, states: list[str]) -> Iterator[dict[str, Any]]:
        """Gives the question's quality after each visit of the reviewer."""
        quality = self.quality()
        for start in range(0, len(states), STEP):
            version = quality["version"]["number"] if quality["version"] else 0
            some = states[start : start + STEP]
            for state, answer in zip(some, self.ask(some), strict=True):
                confident = answer["x_umpire"]["verdict"] == "confident"
                self.answers.append(
                    Answer(version, confident, answer["choice"] != self.truth[state])
                )
            self.review()
            yield (quality := self.quality())


def learn(desk: Desk, states: list[str], target: float, plot: Path | None) -> None:
    lines: dict[str, list[tuple[float, float]]] = {
        "automated": [],
        "reviewed": [],
        "true error": [],
    }
    alarms = 0
    for quality in desk.work(states):
        seen, latest = len(desk.answers), desk.answers[-WINDOW // 2 :]
        alarms += quality["drift"]["alarm"] or quality["state"] == "stale"
        lines["automated"].append((seen, automated(latest)))
        lines["reviewed"].append((seen, desk.reviewed / seen))
        lines["true error"].append((seen, error(latest)))

    print("version  requests  automated  true error")
    errors = []
    for version in sorted({answer.version for answer in desk.answers} - {0}):
        own = [answer for answer in desk.answers if answer.version == version]
        errors.append(error(own))
        print(f"{version:7}  {len(own):8}  {automated(own):9.1%}  {error(own):10.1%}")
    print(f"automated in the last {WINDOW}: {automated(desk.answers[-WINDOW:]):.1%}")
    print(f"reviewed: {desk.reviewed} of {len(states)}, {desk.reviewed / len(states):.1%}")
    print(f"true error: {error(desk.answers):.1%} in all, and within the target in", end=" ")
    print(f"{sum(e <= target for e in errors)} of {len(errors)} versions")
    print(f"visits with an alarm or a fallback: {alarms}")
    if plot:
        plot.write_text(line_chart("From no labels, by requests answered", lines, target))


def until_alarm(desk: Desk, states: list[Any], step: int) -> tuple[int | None, float]:
    """The requests that it took, and the highest score."""
    highest = 0.0
    for start in range(0, len(states), step):
        desk.ask(states[start : start + step])
        drift = desk.quality()["drift"]
        highest = max(highest, drift["score"])
        if drift["alarm"]:
            return start + step, highest
    return None, highest


def drift(desk: Desk, states: list[str], foreign: list[Path], draw: random.Random) -> None:
    count, highest = until_alarm(desk, draw.choices(states, k=10_000), STEP)
    print(f"10,000 steady requests: {'an' if count else 'no'} alarm; highest score {highest:.2f}")
    for folder in foreign:
        count, _ = until_alarm(desk, draw.sample([r["state"] for r in read_rows(folder)], 400), 5)
        print(f"{folder.name}: " + (f"an alarm within {count} requests" if count else "no alarm"))
        while (quality := desk.quality())["drift"]["alarm"] or quality["drift"]["score"] > 0.1:
            desk.ask(draw.sample(states, 10))
            time.sleep(0.5)

    # Nobody reviews that traffic, so that the next part starts as the first one ended.
    while items := desk.call("/v1/reviews?limit=100")["items"]:
        for item in items:
            desk.call("/v1/forget", {"id": item["id"]})


def swap(desk: Desk, states: list[str], share: float, draw: random.Random) -> None:
    options = sorted(set(desk.truth.values()))
    swapped = draw.sample(options, int(share * len(options)) // 2 * 2)
    other = {name: swapped[index ^ 1] for index, name in enumerate(swapped)}
    desk.truth = {state: other.get(label, label) for state, label in desk.truth.items()}
    desk.answers, desk.reviewed, fell, recovered = [], 0, 0, 0
    print(f"{len(swapped)} of {len(options)} options swap their meanings")
    for quality in desk.work(draw.sample(states, len(states))):
        seen = len(desk.answers)
        if not fell and quality["state"] == "stale":
            print(f"a fallback after {(fell := seen)} requests, {error(desk.answers):.0%} wrong")
        if fell and not recovered and quality["state"] == "serving":
            print(f"a new version after {(recovered := seen) - fell} more")
        if recovered and seen >= recovered + 2 * WINDOW:
            break
    since = desk.answers[recovered:] if recovered else desk.answers
    print(f"in the {len(since)} since: {automated(since):.1%} automated, {error(since):.1%} wrong")


def latency(desk: Desk, daemon: Daemon, states: list[str], seconds: float) -> None:
    """One client, with a pause as long as its request took, so that half of the time is free."""

    def p99() -> float:
        times, end = [], time.monotonic() + seconds
        while (start := time.monotonic()) < end:
            desk.call("/v1/systemone", {"state": next(later), "questions": desk.questions})
            times.append(time.monotonic() - start)
            time.sleep(times[-1])
        print(f"{len(times)} requests, median {statistics.median(times) * 1e3:.1f} ms", end=", ")
        return statistics.quantiles(times, n=100)[-1] * 1e3

    desk.ask(states[:300])
    desk.review()
    desk.quality()
    later = iter(states[-500:] * 1000)
    print(f"p99 with no refit: {(quiet := p99()):.1f} ms")
    for state in states[300:4300]:
        body = {"state": state, "questions": desk.questions, "labels": desk.label(state)}
        desk.call("/v1/feedback", body)
    before = daemon.metric("umpire_refit_running")
    print(f"p99 in a refit: {(busy := p99()):.1f} ms, {busy / quiet:.2f} times as much")
    if not before or not daemon.metric("umpire_refit_running"):
        sys.exit("the refits ended too soon; give fewer --seconds")


def main() -> None:
    flags = parser(__doc__, "minilm")
    flags.add_argument("--set", type=Path, required=True, help="questions.json and dev.jsonl")
    flags.add_argument("--foreign", type=Path, action="append", default=[], help="another set")
    flags.add_argument("--max-error", type=float, default=0.05)
    flags.add_argument("--seed", type=int, default=0)
    flags.add_argument("--swap", type=float, default=0, help="this share of the options")
    flags.add_argument("--plot", type=Path, help="the SVG file to write")
    flags.add_argument("--latency", action="store_true", help="only time requests in a refit")
    flags.add_argument("--seconds", type=float, default=12, help="for each such measurement")
    arguments: argparse.Namespace = flags.parse_args()

    draw = random.Random(arguments.seed)
    questions = json.loads((arguments.set / "questions.json").read_text("utf-8"))
    (name,) = questions
    truth = {row["state"]: row["labels"][name] for row in read_rows(arguments.set)}
    states = draw.sample(list(truth), len(truth))
    with contextlib.ExitStack() as stack:
        store = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "store.db"
        arguments.serve += ["--store", store, "--max-error", str(arguments.max_error)]
        daemon = stack.enter_context(serve(arguments))
        desk = Desk(http.client.HTTPConnection("127.0.0.1", daemon.port), questions, truth)
        if arguments.latency:
            return latency(desk, daemon, states, arguments.seconds)
        learn(desk, states, arguments.max_error, arguments.plot)
        if arguments.foreign:
            drift(desk, states, arguments.foreign, draw)
        if arguments.swap:
            swap(desk, states, arguments.swap, draw)


if __name__ == "__main__":
    main()
