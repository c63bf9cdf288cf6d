import re

import pytest
from support.program import ROOT

REASONS = dict(re.findall(r'\[(REASON_\w+)\] = "(\w+)"', (ROOT / "src/api/answer.c").read_text()))


@pytest.mark.parametrize(
    ("path", "entry"),
    [
        ("src/report/reasons.c", "[{constant}] ="),
        ("src/server/playground/answers.js", "  {name}:"),
        ("schemas/reply.schema.json", '"{name}"'),
        ("schemas/config.schema.json", '"{name}"'),
        ("docs/verdicts.md", "| `{name}` |"),
    ],
)
def test_every_reason_is_explained_or_listed(path, entry):
    text = (ROOT / path).read_text("utf-8")
    assert "low_confidence" in REASONS.values()
    assert [n for c, n in REASONS.items() if entry.format(constant=c, name=n) not in text] == []
