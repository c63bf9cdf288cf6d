"""Times a short request that follows twenty long ones whose clients hang up."""

import asyncio

from traffic import TICKETS, Daemon, parser, request_for, serve


async def measure(daemon: Daemon, words: int) -> None:
    short = request_for(TICKETS[0])
    long = request_for(" ".join((" ".join(TICKETS).split() * words)[:words]))
    await daemon.send(short)
    alone = await daemon.send(long)
    if alone.status != 200:
        raise SystemExit(f"the long request got {alone.status}: {alone.body!r}")

    writers = [(await daemon.connect())[1] for _ in range(20)]
    for writer in writers:
        writer.write(long)
    await asyncio.sleep(alone.seconds / 4)
    for writer in writers:
        writer.close()
    await asyncio.gather(*(writer.wait_closed() for writer in writers))
    after = await daemon.send(short)

    print(f"one long request: {alone.seconds * 1e3:.0f} ms")
    print(
        f"a short one after 20 hang-ups: {after.seconds * 1e3:.0f} ms, status {after.status}, "
        f"{after.seconds / alone.seconds:.2f} of a long one"
    )
    if after.status != 200:
        raise SystemExit("the short request was not answered")


def main() -> None:
    options = parser(__doc__, "starter")
    options.add_argument("--words", type=int, default=1000, help="in a long request")
    arguments = options.parse_args()
    with serve(arguments) as daemon:
        asyncio.run(measure(daemon, arguments.words))


if __name__ == "__main__":
    main()
