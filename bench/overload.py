"""Measures the daemon's capacity, then offers it a multiple of that and checks every response."""

import asyncio
import collections
import itertools
import statistics
import time

from traffic import TICKETS, Daemon, parser, request_for, serve

REQUESTS = [request_for(ticket) for ticket in TICKETS]
HEALTH = b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n"


async def closed_loop_rate(daemon: Daemon, clients: int, seconds: float) -> float:
    start = time.monotonic()

    async def client() -> int:
        answered = 0
        requests = itertools.cycle(REQUESTS)
        while time.monotonic() < start + seconds:
            answered += (await daemon.send(next(requests))).status == 200
        return answered

    answered = sum(await asyncio.gather(*(client() for _ in range(clients))))
    return answered / (time.monotonic() - start)


class Flood:
    """Sends at a fixed rate, whether or not earlier requests have been answered."""

    def __init__(self, daemon: Daemon, expected: list[bytes]) -> None:
        self.daemon = daemon
        self.expected = expected
        self.seconds: dict[str, list[float]] = collections.defaultdict(list)
        self.megabytes: list[float] = []
        self.health: list[float] = []

    async def send(self, index: int) -> None:
        try:
            response = await self.daemon.send(REQUESTS[index])
        except (OSError, asyncio.IncompleteReadError):
            self.seconds["lost"].append(0)
            return
        if response.status == 200 and response.body == self.expected[index]:
            self.seconds["right"].append(response.seconds)
        else:
            outcome = "refused" if response.is_clean_refusal() else "wrong"
            self.seconds[outcome].append(response.seconds)

    async def watch(self) -> None:
        while True:
            await asyncio.sleep(1)
            self.health.append((await self.daemon.send(HEALTH)).seconds)
            self.megabytes.append(self.daemon.megabytes())

    async def run(self, rate: float, seconds: float) -> float:
        """Gives the right answers a second while the flood lasted."""
        watcher = asyncio.create_task(self.watch())
        under_way: set[asyncio.Task[None]] = set()
        start, sent = time.monotonic(), 0
        while (elapsed := time.monotonic() - start) < seconds:
            while sent < elapsed * rate:
                task = asyncio.create_task(self.send(sent % len(REQUESTS)))
                under_way.add(task)
                task.add_done_callback(under_way.discard)
                sent += 1
            await asyncio.sleep(0.01)
        throughput = len(self.seconds["right"]) / elapsed
        await asyncio.gather(*under_way)
        watcher.cancel()
        return throughput


async def measure(daemon: Daemon, times: float, seconds: float) -> bool:
    expected = [(await daemon.send(request)).body for request in REQUESTS]
    peak = max([await closed_loop_rate(daemon, n, seconds / 10) for n in (1, 4, 16)])
    flood = Flood(daemon, expected)
    cpu = time.process_time()
    throughput = await flood.run(peak * times, seconds)

    print(f"peak: {peak:.1f} answers/s; then {peak * times:.0f} requests/s for {seconds:g} s")
    print(f"throughput: {throughput:.1f} answers/s, {throughput / peak:.0%} of the peak")
    for outcome in ("right", "refused", "wrong", "lost"):
        waits = flood.seconds[outcome] or [0]
        print(
            f"{outcome}: {len(flood.seconds[outcome])}, median "
            f"{statistics.median(waits) * 1e3:.1f} ms, longest {max(waits) * 1e3:.0f} ms"
        )
    print(f"/health: longest {max(flood.health) * 1e3:.0f} ms")
    quarters = (flood.megabytes[len(flood.megabytes) * i // 4 - 1] for i in range(1, 5))
    print("resident MB after each quarter:", *(f"{size:.1f}" for size in quarters))
    print(f"this script used {(time.process_time() - cpu) / seconds:.0%} of a core")
    return not flood.seconds["wrong"] and not flood.seconds["lost"]


def main() -> None:
    options = parser(__doc__, "starter")
    options.add_argument("--times", type=float, default=10, help="the multiple (default: 10)")
    options.add_argument("--seconds", type=float, default=60, help="at least 5 (default: 60)")
    arguments = options.parse_args()
    with serve(arguments) as daemon:
        if not asyncio.run(measure(daemon, arguments.times, arguments.seconds)):
            raise SystemExit("some requests got neither a right answer nor a clean refusal")


if __name__ == "__main__":
    main()
