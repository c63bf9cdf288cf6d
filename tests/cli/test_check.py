import json

from support.checkpoints.embed import tiny_embed
from support.daemon import serve
from support.labelled import json_lines, only
from support.program import run

GOOD = {"model": "jev-latest", "state": "refund please", "questions": only("desk")}
REQUESTS = [
    GOOD,
    GOOD | {"state": "refund please " * 400},
    GOOD | {"questions": only("urgent")},
    GOOD | {"model": "other"},
    GOOD | {"images": ["photo"]},
    GOOD | {"questions": {name: only("desk")["desk"] for name in "abc"}},
    GOOD | {"state": "half an emoji \ud83d"},
    GOOD | {"state": "refund please " * 40},
]


def check(lines, *flags):
    command = ["check", "-m", tiny_embed(), "--replay", "-", *flags]
    return run(*command, stdin=json_lines(lines), check=False)


def test_it_lists_just_what_the_daemon_refuses(tmp_path):
    config = tmp_path / "umpire.json"
    config.write_text(json.dumps({"max_request_tokens": 500, "server": {"max_questions": 2}}))
    with serve(tiny_embed(), "--config", config) as daemon:
        statuses = [daemon.post("/v1/systemone", request).status for request in REQUESTS]
    refused = [f"line {n}" for n, status in enumerate(statuses, 1) if status != 200]

    recorded = [{"request": request, "response": {"answers": {}}} for request in REQUESTS]
    done = check([*recorded, {"request": {}, "response": {"detail": "no"}}], "--config", config)
    *listed, total = done.stdout.splitlines()
    assert (done.returncode, [line.partition(":")[0] for line in listed]) == (3, refused)
    assert total.startswith("The daemon would refuse 6 of 8 requests; 1 more got no answer")


def test_nothing_to_refuse_and_nothing_to_check():
    assert check([{"request": GOOD}]).returncode == 0
    for lines, cause in [([], "has no request"), ([GOOD], "line 1: a line must be")]:
        done = check(lines)
        assert done.returncode == 1 and cause in done.stderr
