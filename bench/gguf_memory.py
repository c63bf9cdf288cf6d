"""Measures the memory that serving a GGUF takes. Linux only."""

import argparse
import json
import re
import urllib.request
from pathlib import Path
from typing import Any

from traffic import QUESTION, TICKETS, serve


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


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("gguf", type=Path)
    options.add_argument("--umpire", default=Path(__file__).parents[1] / "build/umpire")
    arguments = options.parse_args()
    file = arguments.gguf.resolve()
    arguments.serve = [file, "--max-request-tokens", "jev", "--timeout", "600"]

    with serve(arguments) as daemon:
        reply = ask(daemon.port)
        size, peak = file.stat().st_size / 1e6, megabytes(daemon.pid, "VmHWM")
        print(f"file {size:.0f} MB, {reply['usage']['input_tokens']} tokens")
        print(f"peak {peak:.0f} MB, of {1.3 * size + 200:.0f} allowed")
        print(f"not backed by a file: {megabytes(daemon.pid, 'RssAnon'):.0f} MB")
    if peak > 1.3 * size + 200:
        raise SystemExit("that is more than 1.3 times the file plus 200 MB")


if __name__ == "__main__":
    main()
