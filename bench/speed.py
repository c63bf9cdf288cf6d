#!/usr/bin/env python3
"""Times umpire, through HTTP, beside its peers, and prints the table of docs/speed.md.

Contenders take turns, so that they see the same machine, and each figure is a median. It needs
the packages of bench/requirements.txt. Checkpoints and exports, 10 GB, are kept in .cache/speed;
the first run makes them, and so does one with `--turns 0`, which times nothing.
"""

import argparse
import contextlib
import functools
import json
import math
import os
import shutil
import socket
import subprocess
import sys
import time
import warnings
from collections.abc import Iterator
from importlib import import_module
from itertools import product
from pathlib import Path
from statistics import median

import peers
import traffic
from accuracy import ROOT, Answer, load_set, print_header, print_row
from chart import bar_chart
from peers import Request, Work
from precision import agreement

NLI = "MoritzLaurer/deberta-v3-base-zeroshot-v2.0"
SETTLE_SECONDS = 0.25  # for which the peers' threads spin after their work
AVX2_ONLY = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
}


class Client:
    """A bare one, so that the time is the daemon's."""

    def __init__(self, daemon: traffic.Daemon) -> None:
        self.daemon, self.port = daemon, daemon.port

    def work(self, request: Request) -> Work:
        message = traffic.post(request)
        return lambda: self._exchange(message)

    def _exchange(self, message: bytes) -> bytes:
        with (
            socket.create_connection(("127.0.0.1", self.port)) as link,
            link.makefile("rb") as reply,
        ):
            link.sendall(message)
            head = b"".join(iter(reply.readline, b"\r\n"))
            body = reply.read(traffic.body_length(head))
        if head.split()[1] != b"200":
            raise SystemExit(body.decode())
        return body

    def ask(self, request: Request) -> bytes:
        return self._exchange(traffic.post(request))

    def tokens(self, request: Request) -> int:
        return int(json.loads(self.ask(request))["usage"]["input_tokens"])


class Bench:
    def __init__(self, args: argparse.Namespace) -> None:
        self.args = args
        self.requests: dict[str, Request] = json.loads(args.requests.read_text())
        self.flags = ["--kernels", "avx2"] if args.avx2 else []
        self.samples: dict[str, dict[str, list[float]]] = {}

    def checkpoint(self, family: str) -> Path:
        """Seeded weights in the published model's shapes, unless a folder was named."""

        def write(folder: Path) -> None:
            getattr(import_module(f"support.checkpoints.{family}"), f"write_{family}_large")(folder)

        named: Path | None = getattr(self.args, family)
        return named or peers.kept(self.args.cache / f"{family}/{family}-large", write)

    @contextlib.contextmanager
    def serve(self, model: str | Path, precision: str, *flags: str) -> Iterator[Client]:
        words = [str(model), "--precision", precision, *flags, *self.flags]
        with traffic.serve(argparse.Namespace(umpire=self.args.umpire, serve=words)) as daemon:
            yield Client(daemon)

    def race(self, title: str, contenders: dict[str, Work], repeats: int = 1) -> dict[str, float]:
        """Milliseconds. Quick work is repeated within a turn."""
        samples = self.samples[title] = {name: [] for name in contenders}
        for turn in range(self.args.turns + 1):
            for name, work in contenders.items():
                time.sleep(SETTLE_SECONDS)
                for _ in range(repeats):
                    start = time.perf_counter()
                    work()
                    if turn > 0:
                        samples[name].append(1000 * (time.perf_counter() - start))
        return {name: median(times or [math.nan]) for name, times in samples.items()}

    def duel(self, title: str, ours: Work, peer: str, theirs: Work, repeats: int = 1) -> None:
        times = self.race(title, {"umpire": ours, peer: theirs}, repeats)
        report(title, ("umpire", times["umpire"]), (peer, times[peer]))

    def laya(self) -> None:
        folder, sizes = self.checkpoint("laya"), ("short", "ticket", "long")
        requests = [self.requests[size] for size in sizes]
        upstream = peers.Laya(folder, self.args.cache / f"exports/{folder.name}", requests)
        f32s, int8s = (upstream.exports.runtimes(p, self.args.avx2) for p in ("f32", "int8"))
        with self.serve(folder, "int16") as int16, self.serve(folder, "int8") as int8:
            for size, request in zip(sizes, requests, strict=True):
                feeds = [upstream.feed(request)]
                exact = {
                    "torch f32": upstream.torch(request),
                    **{name: peers.fed(runtime, feeds) for name, runtime in f32s.items()},
                    "umpire int16": int16.work(request),
                }
                rounded = {
                    **{name: peers.fed(runtime, feeds) for name, runtime in int8s.items()},
                    "umpire int8": int8.work(request),
                }
                title = f"Laya, {size}, {int16.tokens(request)} tokens"
                times = self.race(title, exact | rounded)
                for *others, ours in (exact, rounded):
                    report_best(f"{title}, {ours.split()[1]}", times, ours, others)
                if size == "ticket" and self.args.chart:
                    heading = f"Laya, three questions about a ticket, on {peers.THREADS} cores"
                    self.args.chart.write_text(bar_chart(heading, times))

    def starter(self) -> None:
        """All three of its models, beside its NLI model alone."""
        upstream = peers.ZeroShot(NLI, self.args.cache / "exports/nli", self.requests["ticket"])
        runtimes = upstream.exports.runtimes("f32", avx2=False)
        unheld = ", not held to AVX2" if self.args.avx2 else ""
        with self.serve("starter", "int16") as int16, self.serve("starter", "auto") as auto:
            for request in (self.requests["ticket"], self.requests["ten-teams"]):
                ours = {"int16": int16.work(request), "auto": auto.work(request)}
                pipelines = {
                    f"zero-shot pipeline{how}": upstream.pipeline(request, bool(how))
                    for how in ("", ", batched")
                }
                exported = {
                    f"{name}{how}{unheld}": peers.fed(runtime, upstream.feeds(request, bool(how)))
                    for name, runtime in runtimes.items()
                    for how in ("", ", batched")
                }
                title = f"`starter`, ticket, {len(request['questions']['team']['criteria'])} teams"
                times = self.race(title, pipelines | exported | ours)
                for precision in ours:
                    for others in (*([name] for name in pipelines), list(exported)):
                        report_best(f"{title}, {precision}", times, precision, others)

    def auto(self) -> None:
        """A request for each row of `tickets`. The two take turns, 20 rows at a time."""
        if not self.args.data:
            return print("auto needs --data", file=sys.stderr)
        [task] = load_set(self.args.data, "tickets", self.args.rows)
        requests = [{"state": row["state"], "questions": {"q": task.question}} for row in task.rows]
        for model in ("starter", "minilm"):
            with self.serve(model, "int16") as int16, self.serve(model, "auto") as auto:
                answers: dict[Client, list[Answer]] = {int16: [], auto: []}
                seconds = {int16: 0.0, auto: 0.0}
                for client in answers:
                    client.ask(requests[0])
                for first, client in product(range(0, len(requests), 20), answers):
                    start = time.perf_counter()
                    bodies = [client.ask(request) for request in requests[first : first + 20]]
                    seconds[client] += time.perf_counter() - start
                    for body, row in zip(bodies, task.rows[first:], strict=False):
                        answer = json.loads(body)["answers"]["q"]
                        answers[client].append(Answer.of(answer, row["labels"][task.id]))
            same = agreement(answers[int16], answers[auto])
            report(
                f"`{model}`, auto, {len(requests)} tickets, {same}",
                ("auto", 1000 * seconds[auto] / len(requests)),
                ("umpire int16", 1000 * seconds[int16] / len(requests)),
            )

    def gliner(self) -> None:
        folder, request = self.checkpoint("gliner"), self.requests["ticket"]
        config = self.args.cache / "joint.json"
        joint = {"source": str(folder.resolve()), "settings": {"joint": True}}
        config.write_text(json.dumps({"models": {"joint": joint}}))
        for model, title in [(str(folder), "GLiNER, ticket"), ("joint", "GLiNER, ticket, `joint`")]:
            theirs = peers.gliner(folder, request, joint=model == "joint")
            with self.serve(model, "int16", "--config", str(config)) as umpire:
                self.duel(title, umpire.work(request), "gliner2", theirs)

    def t5(self) -> None:
        request = self.requests["ticket"]
        with self.serve("flan-t5-base", "int16") as umpire:
            theirs = peers.t5("google/flan-t5-base", request)
            self.duel("flan-t5-base, ticket", umpire.work(request), "transformers", theirs)

    def minilm(self) -> None:
        request = self.requests["ticket"] | {"questions": self.requests["long"]["questions"]}
        with self.serve("minilm", "int16") as umpire:
            theirs = peers.embedding("sentence-transformers/all-MiniLM-L6-v2", request)
            self.duel("MiniLM, ticket", umpire.work(request), "transformers", theirs, repeats=20)

    def clients(self) -> None:
        """Tokens a second that the model computes, beside its best with no server around it."""
        messages = [traffic.request_for(ticket) for ticket in traffic.TICKETS]
        alone = [str(self.args.umpire), "bench", "minilm", "--json", "--runs", "25", *self.flags]
        title = "MiniLM, 32 clients"
        rates = self.samples[title] = {"served": [], "alone": []}
        with self.serve("minilm", "int16") as umpire:
            computed = functools.partial(umpire.daemon.metric, "umpire_computed_tokens_total")
            traffic.crowd(umpire.port, messages, clients=32, count=320)
            for _ in range(self.args.turns):
                passes = json.loads(subprocess.check_output(alone))["passes"]
                rates["alone"].append(max(size["tokens_per_second"] for size in passes))
                before, start = computed(), time.perf_counter()
                traffic.crowd(umpire.port, messages, clients=32, count=2000)
                rates["served"].append((computed() - before) / (time.perf_counter() - start))
        served, best = (median(found or [math.nan]) for found in rates.values())
        shown = [f"{rate:,.0f} tokens/s" for rate in (served, best)]
        print_row(title, shown[0], "`umpire bench`", shown[1], f"{served / best:.2f}")

    def gguf(self) -> None:
        if self.args.avx2:
            return print("llama.cpp has no setting that holds it to AVX2", file=sys.stderr)
        llama = import_module("support.llama_cpp")
        path = self.args.gguf or peers.kept(
            self.args.cache / "gguf/smollm2-135m-Q8_0.gguf",
            lambda path: shutil.copy(llama.smollm2_gguf("Q8_0"), path),
        )
        words, request = self.requests["long"]["state"].split(), self.requests["short"]
        threads = ["-t", str(peers.THREADS), "-tb", str(peers.THREADS)]
        with self.serve(path, "int8") as umpire, llama.llama_server(path, *threads) as url:
            umpire.tokens(request)  # the question's own set-up is computed once
            for count in range(200, len(words)):
                request = request | {"state": " ".join(words[:count])}
                if (tokens := umpire.tokens(request)) >= 300:
                    break
            # conda-forge's has no AVX kernels but MKL's; put one built for this CPU on the PATH.
            peer = "llama.cpp" if shutil.which("llama-server") else "llama.cpp, conda-forge's build"
            theirs = peers.llama_cpp(url, request, tokens)
            self.duel(f"SmolLM2 Q8_0, {tokens} tokens, int8", umpire.work(request), peer, theirs)

    def start(self) -> None:
        folder, request = self.checkpoint("laya"), self.requests["ticket"]
        ask = [str(self.args.umpire), "ask", "-m", str(folder), "--request", "-", *self.flags]
        script = [sys.executable, "-c", peers.LAYA_SCRIPT, str(folder)]
        self.duel(
            "Laya, from the command to the answer",
            lambda: run_once(ask, request),
            "upstream's script",
            lambda: run_once(script, request),
        )
        theirs = ("upstream's script", run_once(script, self.requests["long"]))
        for precision in ("int16", "int8"):
            most = max(
                run_once([*ask, "--precision", precision, *flag], self.requests["long"])
                for flag in ([], ["--no-cache"])
            )
            report(f"Laya, peak memory, {precision}", ("umpire", most), theirs, "MB")


def run_once(command: list[str], request: Request) -> float:
    """The process's peak memory in MB, by GNU time: a child of ours would inherit our own."""
    done = subprocess.run(
        ["time", "-f", "%M", *command],
        input=json.dumps(request),
        capture_output=True,
        text=True,
        check=True,
    )
    return int(done.stderr.split()[-1]) * 1024 / 1e6


def report(
    title: str, ours: tuple[str, float], theirs: tuple[str, float], unit: str = "ms"
) -> None:
    shown = [f"{value:,.{2 if value < 10 else 0}f} {unit}" for _, value in (ours, theirs)]
    print_row(title, shown[0], theirs[0], shown[1], f"{theirs[1] / ours[1]:.2f}")


def report_best(title: str, times: dict[str, float], ours: str, others: list[str]) -> None:
    best = min(others, key=times.__getitem__)
    report(title, (ours, times[ours]), (best, times[best]))


def main() -> None:
    parts = ["laya", "starter", "auto", "clients", "gliner", "t5", "minilm", "gguf", "start"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--turns", type=int, default=5)
    parser.add_argument("--avx2", action="store_true", help="hold umpire and the peers to AVX2")
    parser.add_argument("--data", type=Path, help="for auto: labelled sets, as for accuracy.py")
    parser.add_argument("--rows", type=int, help="for auto: use only this many")
    parser.add_argument("--requests", type=Path, default=ROOT / "bench/requests.json")
    parser.add_argument("--umpire", type=Path, default=ROOT / "build/umpire")
    parser.add_argument("--cache", type=Path, default=ROOT / ".cache/speed")
    for name in ("laya", "gliner", "gguf"):
        parser.add_argument(f"--{name}", type=Path, help="a checkpoint to use instead")
    parser.add_argument("--chart", type=Path, help="write docs/speed.md's chart here")
    parser.add_argument("--samples", type=Path, help="write every timing here, as JSON")
    args = parser.parse_args()

    sys.path.append(str(ROOT / "tests"))  # for the checkpoints' writers
    warnings.simplefilter("ignore")
    os.environ.update(AVX2_ONLY if args.avx2 else {}, CI="true")  # OpenVINO then sends no telemetry
    args.cache.mkdir(parents=True, exist_ok=True)
    bench = Bench(args)
    print_header("work", "umpire", "peer", "its figure", "ratio")
    for part in args.only:
        getattr(bench, part)()
    if args.samples:
        args.samples.write_text(json.dumps(bench.samples))


if __name__ == "__main__":
    main()
