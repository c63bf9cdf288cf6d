"""eval --html, in a browser."""

import pytest
from support.asking import NOUL
from support.browser import WIDTHS, assert_contrast, in_sight, layout_faults, texts
from support.checkpoints.embed import tiny_embed
from support.checkpoints.t5 import tiny_t5
from support.labelled import QUESTIONS, Desk, make_rows, only
from support.samples import choice_of

pytestmark = pytest.mark.full

PHONE = {"width": 390, "height": 664}
LONG_NAME = "balance_not_updated_after_cheque_or_cash_deposit_"
LONG_TEXT = "<b>Hello</b>,\n" + "my parcel is late again. " * 30 + "x" * 200 + " THE END"


@pytest.fixture
def show(browser, tmp_path):
    """Opens, on a phone, the page that `write` makes of the flags that it is given."""
    page = browser.new_page(viewport=PHONE)

    def show(write, *args, **options):
        write(*args, "--html", tmp_path / "page.html", **options)
        page.goto((tmp_path / "page.html").as_uri())
        return page

    yield show
    page.close()


def test_nothing_overlaps_or_scrolls_sideways(show, tmp_path):
    names = [LONG_NAME + str(n) for n in range(12)]
    intent = {"type": "choice", "instructions": "W" * 90, "criteria": dict.fromkeys(names)}
    rows = make_rows(12)
    for row, name in zip(rows, names, strict=True):
        row["state"] += LONG_TEXT
        row["labels"]["i" * 80] = name
    desk = Desk(tmp_path, f"{tiny_t5()}+{tiny_embed()}", {"i" * 80: intent, **QUESTIONS})
    page = show(desk.run, "eval", rows, "-m", tiny_embed(), "--min-confidence", 0)
    page.locator("summary").first.click()

    for width in WIDTHS:
        page.set_viewport_size({"width": width, "height": 800})
        assert layout_faults(page) == []
        assert page.locator(".text").first.bounding_box()["width"] > 300
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        assert_contrast(page, scheme)
    assert "It cannot answer this question." in texts(page, "#q3 .why")


def test_the_first_screen_warns_of_a_noul_that_never_says_yes(show, evaluate):
    groups = [(70, False, {"a": 0.01}), (5, True, {"a": 0.02}), (3, None, {"a": 0.5})]
    page = show(evaluate, NOUL, groups, "--min-confidence", 0.8)

    assert texts(page, ".summary h2") == ["a is not ready to use"]
    assert texts(page, ".summary li") == [
        "It misses many cases of yes",
        "No better than always giving the commonest label",
    ]
    assert in_sight(page.locator(".summary")) and in_sight(page.locator(".why"))
    assert texts(page, ".result .tiles > div")[2:] == [
        "Yes cases missed100.0%5 of 5; range 57–100%",
        "Right, of all rows93.3%70 of 75; range 85–97%. The commonest label gets 93.3%",
    ]
    assert "Left out for having no label: 3." in texts(page, "header")[0]
    assert "at most 10% for a no" in texts(page, ".details")[0]


def test_the_first_screen_warns_of_a_calibration_that_saw_the_rows_or_was_not_used(show, tmp_path):
    desk, rows = Desk(tmp_path, f"tiny={tiny_embed()}", only("desk")), make_rows(80)
    desk.calibrate(rows)
    del rows[0]["labels"]["mood"]
    page = show(desk.run, "eval", rows, "--calibration", desk.file, questions=only("desk", "mood"))

    assert texts(page, ".summary .questions li") == ["Not proven: desk", "Not ready: mood"]
    assert texts(page, ".summary .warnings li")[:2] == [
        "Judged on rows that it was calibrated on, so the figures are too good: desk",
        "The calibration was not used: mood",
    ]
    assert in_sight(page.locator(".summary"))
    assert "79 rows; 1 more have no label for it" in texts(page, "#q1")[0]


def test_the_weakest_option_is_first_and_models_are_compared(show, evaluate):
    def picks(option):
        return {name: [9 if n == option else 1 for n in range(12)] for name in "ab"}

    groups = [(3, f"n{n}", picks(n)) for n in range(11)]
    groups += [(1, "n11", picks(0)), (2, "n5", picks(7))]
    page = show(evaluate, choice_of(12), groups, "-m", "b")

    assert texts(page, "#q0-0 .options td:first-child")[:4] == ["n11", "n5", "n7", "n0"]
    assert texts(page, ".note")[0].startswith("Too close to a to call")
    assert "no error rate is known here: run umpire calibrate" in texts(page, ".reasons li")[0]
    assert "its verdict is confident: it is sure enough" in texts(page, ".terms")[0]
    assert [page.locator(f"#q0-0 svg + ul .{mark}").count() for mark in ("range", "line")] == [1, 1]


def test_a_mistake_opens_whole_and_names_its_levels(show, evaluate):
    stars = {"type": "score", "criteria": ["1", "2", "3", "4", "5"]}
    mistake = (1, "5", {"a": [9, 1, 1, 1, 1], "body": LONG_TEXT})
    page = show(evaluate, stars, [mistake] * 20)

    assert texts(page, ".options td:first-child") == stars["criteria"]
    assert texts(page, ".mix-up bdi") == ["5", "1"]
    assert texts(page, ".mix-up small") == ["line 1 and 19 copies · 69% sure · to a person"]
    assert "THE END" not in page.locator(".mistakes").inner_text()
    page.locator("summary").click()
    assert f"body: {LONG_TEXT}" in page.locator(".mistakes").inner_text()
