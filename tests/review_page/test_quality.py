"""One question's life on the real daemon: no version, a version, drift, and a fallback."""

import random
import re

import pytest
from support.browser import assert_contrast, texts, wait_for
from support.checkpoints.embed import tiny_embed
from support.daemon import serve, wait_until
from support.labelled import DESKS, QUESTIONS, make_rows
from support.reviewing import decide_all, label
from support.wire import validator

pytestmark = pytest.mark.full

ASKED = {"<b>desk</b>": QUESTIONS["desk"] | {"instructions": "Which <img src=x> desk?"}}
WRONG = dict(zip(DESKS, [*DESKS][1:] + [*DESKS][:1], strict=True))


def ask_and_label(daemon, rows, meaning=None):
    ids = decide_all(daemon, [row["state"] for row in rows], ASKED, settings={})
    for id, row in zip(ids, rows, strict=True):
        desk = row["labels"]["desk"]
        label(daemon, id, dict.fromkeys(ASKED, meaning[desk] if meaning else desk))


def settled(daemon, condition):
    """The question's quality, once the condition holds and nothing is being learnt."""

    def check():
        quality = daemon.get("/v1/quality").json
        validator("review", "Quality").validate(quality)
        found = [q for q in quality["questions"] if not quality["learning"] and condition(q)]
        return found and found[0]

    return wait_until(check, "the question's quality")


def percent(share):
    return f"{round(100 * share, 1):g}%"


def heights(page, plot, path):
    """Of a path's points, as shares of the plot's height."""
    drawn = page.locator(".plot").nth(plot).locator(f".{path}").get_attribute("d")
    return [1 - float(y) / 1000 for y in re.findall(r"[ML]\S+ ([\d.]+)", drawn)]


def test_the_view_says_and_plots_what_the_daemon_reports(visit, tmp_path):
    rows, store = make_rows(330), ("--store", tmp_path / "store.db", "--audit-rate", 1)
    with serve(tiny_embed(), "--threads", 1, *store, "--max-error", 0.1) as daemon:
        page = visit(daemon, "/review#quality")
        wait_for(page, "#quality", "Nothing has been asked yet")

        decide_all(daemon, ["hello"], ASKED)
        settled(daemon, lambda q: q["decisions"] == 1)
        page.reload()
        wait_for(page, ".version", "No version has been learnt yet")
        assert texts(page, "#quality h2") == ["Which <img src=x> desk? <b>desk</b>"]
        assert len(daemon.get("/v1/reviews").json["items"]) == 1, "the view leased it"

        page.close()
        ask_and_label(daemon, rows[:200])
        settled(daemon, lambda q: q["version"])

    # With no --max-error nothing is refitted, so each state lasts until it is seen.
    with serve(tiny_embed(), "--threads", 1, *store) as daemon:
        settled(daemon, lambda q: q["version"])
        ask_and_label(daemon, rows[200:230])
        q = settled(daemon, lambda q: sum(p["decisions"] for p in q["history"]) == 231)
        page = visit(daemon, "/review#quality")
        wait_for(page, ".version", f"Version {q['version']['number']} is in force")
        audited, history = q["audited"], q["history"]
        assert audited["count"] > 0 and texts(page, "#quality .notice") == []
        assert texts(page, "h3 b")[:2] == [percent(q["automated"]), percent(audited["error"])]
        interval = f"{percent(audited['low'])} to {percent(audited['high'])}"
        assert re.search(f"{interval}.*Target: 10%", texts(page, "figcaption")[1])

        top = float(texts(page, ".y")[1].split("%")[0]) / 100
        lows = [p["audited"]["low"] / top for p in history if p["audited"]["count"]]
        assert heights(page, 0, "value") == pytest.approx([p["automated"] for p in history])
        assert heights(page, 1, "interval") == pytest.approx(lows)
        assert heights(page, 1, "limit") == pytest.approx([0.1 / top])
        assert heights(page, 2, "value") == pytest.approx([p["drift"] / 2 for p in history])

        draw = random.Random(0)
        foreign = [" ".join(f"{draw.getrandbits(24):x}" for _ in range(5)) for _ in range(100)]
        ask_and_label(daemon, rows[230:], WRONG)
        decide_all(daemon, foreign, ASKED, settings={})
        settled(daemon, lambda q: q["state"] == "stale" and q["drift"]["alarm"])

        for width, scheme in [(390, "light"), (1280, "dark")]:
            viewport = {"width": width, "height": 720}
            page = visit(daemon, "/review#quality", viewport=viewport, color_scheme=scheme)
            page.locator("summary").click()
            page.locator("table").wait_for()
            warnings = [text.split(":")[0] for text in texts(page, "#quality .notice")]
            assert warnings == ["Fallback", "Drift alarm"]
            assert page.locator("tr").count() > len(history)
            assert page.evaluate("document.documentElement.scrollWidth") == width
            assert_contrast(page, scheme)
