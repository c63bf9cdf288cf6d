"""Reaches src/clean through its probe."""

import json

from support.program import probe, run


def clean_all(states, text_format="", **fields):
    jobs = [{"state": state, "format": text_format, **fields} for state in states]
    done = run(
        program=probe("clean_state"), stdin=json.dumps(jobs, ensure_ascii=False), timeout=120
    )
    return [json.loads(line) for line in done.stdout.splitlines()]


def clean(state, text_format="", **fields):
    return clean_all([state], text_format, **fields)[0]
