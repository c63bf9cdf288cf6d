"""Measures the memory that serving a GGUF takes, and that it answers with less than its size.

    bench/gguf_memory.py MODEL.gguf [--limit MB]

With --limit, the daemon may write to only that much memory (RLIMIT_DATA), and its pages of the file
are evicted whenever it holds more than that in all. Linux only; eviction needs CAP_SYS_NICE.
"""

import argparse
import ctypes
import json
import os
import re
import resource
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from traffic import QUESTION, TICKETS, serve

PROCESS_MADVISE, MADV_PAGEOUT = 440, 21  # the same on x86-64 and arm64


def ask(port: int) -> Any:
    """The state is long enough to fill a pass, which touches all the memory that one can."""
    body = {"state": " ".join(TICKETS * 7), "questions": {"team": QUESTION}}
    url, headers = f"http://127.0.0.1:{port}/v1/systemone", {"Content-Type": "application/json"}
    request = urllib.request.Request(url, json.dumps(body).encode(), headers)
    with urllib.request.urlopen(request) as response:
        return json.load(response)


def megabytes(pid: int, name: str) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.findall(rf"{name}:\s*(\d+)", status)[0]) * 1024 / 1e6


def evict(pid: int, file: Path) -> None:
    maps = Path(f"/proc/{pid}/maps").read_text()
    mapped = re.findall(rf"^(\w+)-(\w+) .* {re.escape(str(file))}$", maps, re.M)[0]
    start, end = (int(address, 16) for address in mapped)
    pages, process = (ctypes.c_size_t * 2)(start, end - start), os.pidfd_open(pid)
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.syscall(PROCESS_MADVISE, process, pages, 1, MADV_PAGEOUT, 0) < 0:
        raise SystemExit(f"cannot evict the file: {os.strerror(ctypes.get_errno())}")
    os.close(process)


def ask_within(port: int, pid: int, file: Path, limit: int) -> Any:
    evictions = 0
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(ask, port)
        while not reply.done():
            if megabytes(pid, "VmRSS") > limit:
                evict(pid, file)
                evictions += 1
            time.sleep(0.005)
    print(f"within {limit} MB: {evictions} evictions, peak {megabytes(pid, 'VmHWM'):.0f} MB")
    return reply.result()


def main() -> None:
    options = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    options.add_argument("gguf", type=Path)
    options.add_argument("--limit", type=int, metavar="MB")
    options.add_argument("--umpire", default=Path(__file__).parents[1] / "build/umpire")
    arguments = options.parse_args()
    file = arguments.gguf.resolve()
    arguments.serve = [file, "--max-request-tokens", "jev", "--timeout", "600"]

    with serve(arguments) as daemon:
        free = ask(daemon.port)
        size, peak = file.stat().st_size / 1e6, megabytes(daemon.pid, "VmHWM")
        print(f"file {size:.0f} MB, {free['usage']['input_tokens']} tokens")
        print(f"peak {peak:.0f} MB, of {1.3 * size + 200:.0f} allowed")
        print(f"not backed by a file: {megabytes(daemon.pid, 'RssAnon'):.0f} MB")
    if peak > 1.3 * size + 200:
        raise SystemExit("that is more than 1.3 times the file plus 200 MB")

    if arguments.limit:
        resource.setrlimit(resource.RLIMIT_DATA, (arguments.limit * 10**6,) * 2)
        with serve(arguments) as daemon:
            if ask_within(daemon.port, daemon.pid, file, arguments.limit) != free:
                raise SystemExit("the reply changed")
        print("the reply is the same")


if __name__ == "__main__":
    main()
