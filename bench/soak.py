"""Sends many different requests, and prints the daemon's memory after each tenth of them."""

import asyncio
import time
from collections.abc import Iterator

from traffic import TICKETS, Daemon, parser, request_for, serve


async def client(daemon: Daemon, numbers: Iterator[int]) -> None:
    for number in numbers:
        response = await daemon.send(request_for(f"{TICKETS[number % len(TICKETS)]} #{number}"))
        if response.status != 200:
            raise SystemExit(f"request {number} got {response.status}: {response.body!r}")


async def soak(daemon: Daemon, requests: int, clients: int) -> None:
    print("requests  resident MB  heap blocks  answers/s")
    for tenth in range(10):
        numbers = range(requests * tenth // 10, requests * (tenth + 1) // 10)
        shared, start = iter(numbers), time.monotonic()
        await asyncio.gather(*(client(daemon, shared) for _ in range(clients)))
        print(
            f"{numbers.stop:8}  {daemon.megabytes():11.1f}  "
            f"{daemon.metric('umpire_heap_blocks'):11.0f}  "
            f"{len(numbers) / (time.monotonic() - start):9.0f}",
            flush=True,
        )


def main() -> None:
    options = parser(__doc__, "minilm")
    options.add_argument("--requests", type=int, default=100_000)
    options.add_argument("--clients", type=int, default=16)
    arguments = options.parse_args()
    with serve(arguments) as daemon:
        asyncio.run(soak(daemon, arguments.requests, arguments.clients))


if __name__ == "__main__":
    main()
