#!/usr/bin/env python3
"""Times umpire, through HTTP, beside its peers, and prints the table of docs/speed.md.

Contenders take turns, so that they see the same machine, and each figure is a median. It needs
the packages of bench/requirements.txt. Checkpoints and exports, 6 GB, are kept in .cache/speed.
"""

import argparse
import asyncio
import contextlib
import functools
import json
import os
import shutil
import socket
import subprocess
import sys
import time
import warnings
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from statistics import median

import peers
import traffic
from accuracy import ROOT, print_header, print_row
from chart import bar_chart
from peers import Request, Work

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

    def tokens(self, request: Request) -> int:
        return int(json.loads(self._exchange(traffic.post(request)))["usage"]["input_tokens"])


class Bench:
    def __init__(self, args: argparse.Namespace) -> None:
        self.args = args
        self.requests: dict[str, Request] = json.loads(args.requests.read_text())
        self.flags = ["--kernels", "avx2"] if args.avx2 else []
        self.samples: dict[str, dict[str, list[float]]] = {}

    def checkpoint(self, family: str) -> Path:
        """Seeded weights in the published model's shapes, unless a folder was named."""
        folder: Path = getattr(self.args, family) or self.args.cache / f"{family}-large"
        if not folder.exists():
            writers = import_module(f"support.checkpoints.{family}")
            getattr(writers, f"write_{family}_large")(folder)
        return folder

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
        return {name: median(times) for name, times in samples.items()}

    def duel(self, title: str, ours: Work, peer: str, theirs: Work, repeats: int = 1) -> None:
        times = self.race(title, {"umpire": ours, peer: theirs}, repeats)
        report(title, ("umpire", times["umpire"]), (peer, times[peer]))

    def laya(self) -> None:
        folder = self.checkpoint("laya")
        upstream = peers.Laya(folder, self.args.cache / "exports", list(self.requests.values()))
        with self.serve(folder, "int16") as int16, self.serve(folder, "int8") as int8:
            for name, request in self.requests.items():
                exact = {
                    "torch f32": upstream.torch(request),
                    "ONNX Runtime f32": upstream.onnx_runtime(request, "f32"),
                    "OpenVINO f32": upstream.openvino(request, "f32"),
                    "umpire int16": int16.work(request),
                }
                rounded = {
                    "ONNX Runtime int8": upstream.onnx_runtime(request, "int8"),
                    "OpenVINO int8": upstream.openvino(request, "int8"),
                    "umpire int8": int8.work(request),
                }
                title = f"Laya, {name}, {int16.tokens(request)} tokens"
                times = self.race(title, exact | rounded)
                for *others, ours in (exact, rounded):
                    best = min(others, key=times.__getitem__)
                    report(f"{title}, {ours.split()[1]}", (ours, times[ours]), (best, times[best]))
                if name == "ticket" and self.args.chart:
                    heading = f"Laya, three questions about a ticket, on {peers.THREADS} cores"
                    self.args.chart.write_text(bar_chart(heading, times))

    def torch(self) -> None:
        """The short form of laya(), for --avx2."""
        folder, request = self.checkpoint("laya"), self.requests["ticket"]
        upstream = peers.Laya(folder, self.args.cache / "exports", [])
        with self.serve(folder, "int16") as umpire:
            self.duel("Laya, ticket", umpire.work(request), "torch", upstream.torch(request))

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
        request = self.requests["short"] | {"questions": self.requests["long"]["questions"]}
        with self.serve("minilm", "int16") as umpire:
            crowd = functools.partial(send_many, umpire.daemon, traffic.post(request), 640)
            self.duel(
                "MiniLM, 640 requests from 32 clients",
                lambda: crowd(32),
                "umpire, one client",
                lambda: crowd(1),
            )

    def gguf(self) -> None:
        path = self.args.gguf or self.args.cache / "smollm2-135m-Q8_0.gguf"
        if not path.exists():
            shutil.copy(import_module("support.llama_cpp").smollm2_gguf("Q8_0"), path)
        words, request = self.requests["long"]["state"].split(), self.requests["short"]
        with self.serve(path, "int8") as umpire:
            umpire.tokens(request)  # the question's own set-up is computed once
            for count in range(200, len(words)):
                request = request | {"state": " ".join(words[:count])}
                if (tokens := umpire.tokens(request)) >= 300:
                    break
            theirs = peers.llama_cpp(path, request, tokens)
            self.duel(
                f"SmolLM2 Q8_0, {tokens} tokens, int8", umpire.work(request), "llama.cpp", theirs
            )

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


def send_many(daemon: traffic.Daemon, message: bytes, count: int, clients: int) -> None:
    async def client() -> None:
        for _ in range(count // clients):
            if (response := await daemon.send(message)).status != 200:
                raise SystemExit(response.body.decode())

    async def everyone() -> None:
        await asyncio.gather(*(client() for _ in range(clients)))
        while daemon.idle:
            daemon.idle.pop()[1].close()

    asyncio.run(everyone())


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


def main() -> None:
    parts = ["laya", "gliner", "t5", "minilm", "gguf", "clients", "start"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=[*parts, "torch"], default=parts)
    parser.add_argument("--turns", type=int, default=7)
    parser.add_argument("--avx2", action="store_true", help="hold umpire and the peers to AVX2")
    parser.add_argument("--requests", type=Path, default=ROOT / "bench/requests.json")
    parser.add_argument("--umpire", type=Path, default=ROOT / "build/umpire")
    parser.add_argument("--cache", type=Path, default=ROOT / ".cache/speed")
    for name in ("laya", "gliner", "gguf"):
        parser.add_argument(f"--{name}", type=Path, help="a checkpoint to use instead")
    parser.add_argument("--chart", type=Path, help="write the README's chart here")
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
