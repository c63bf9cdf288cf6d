import json
import subprocess
import sys

import pytest
from support.browser import assert_contrast, button, texts
from support.checkpoints.embed import tiny_embed
from support.checkpoints.t5 import tiny_t5
from support.daemon import serve
from support.node import node_env
from support.program import ROOT

pytestmark = pytest.mark.full

JOBS = {
    "Ticket routing": "ticket-routing",
    "Moderation": "moderation",
    "Merge risk": "merge-risk/policy",
    "Swapping out Jev": "swap-jev",
}
ODD_TEXT = "<img src=x> </pre> 'a' \"b\" $(echo ran) `echo ran` ${x} \\ é\nJSON\n"


def answered(page):
    page.locator("#status", has_text=" ms").wait_for()
    return page


def asking(page, action):
    """The request that an action sends and its reply, once that is on show."""
    with page.expect_response("**/v1/systemone") as caught:
        action()
    answered(page)
    return caught.value.request.post_data_json, caught.value.json()


def ask(page):
    return asking(page, button(page, "Ask").click)


def test_the_presets_are_the_examples_questions(visit, daemon):
    page = answered(visit(daemon))
    for title, folder in JOBS.items():
        request, _ = asking(page, button(page, title).click)
        questions = json.loads((ROOT / "examples" / folder / "questions.json").read_text())
        assert request["questions"] == questions
        assert texts(page, ".answer h3") == list(questions)


def test_a_pair_is_shown_side_by_side_and_the_slider_moves_the_verdict(visit, daemon):
    page = answered(visit(daemon))
    _, reply = asking(page, lambda: page.get_by_label("Cross-check with").select_option("embed"))

    answer, card = reply["answers"]["department"], page.locator(".answer").first
    views = [view["probabilities"] for view in [*answer["x_umpire"]["models"], answer]]
    widths = card.locator(".track span").evaluate_all("a => a.map(e => parseFloat(e.style.width))")
    assert texts(card, "thead th") == ["t5", "embed", "together"]
    assert widths == pytest.approx([100 * v[name] for name in views[0] for v in views], abs=1e-3)
    assert texts(card, "strong") == [answer["choice"]]
    assert texts(card, ".reason code") == answer["x_umpire"]["reasons"]

    asking(page, lambda: page.get_by_label("Cross-check with").select_option(""))
    asking(page, lambda: page.get_by_role("slider").press("End"))
    assert texts(page, ".verdict") == ["review"] * 2
    assert texts(page, ".reason code") == ["low_confidence"] * 2
    asking(page, lambda: page.get_by_role("slider").press("Home"))
    assert texts(page, ".verdict") == ["confident"] * 2
    assert "x_umpire" not in asking(page, button(page, "reset").click)[0]


def test_by_keyboard_alone(visit, daemon):
    page = answered(visit(daemon))

    def tab_to(selector):
        for _ in range(60):
            page.keyboard.press("Tab")
            if page.locator(selector + ":focus-visible").count():
                return
        pytest.fail(f"Tab does not reach {selector}")

    tab_to("#presets :nth-child(3)")
    asking(page, lambda: page.keyboard.press("Enter"))
    tab_to("#add [value=choice]")
    page.keyboard.press("Space")
    page.keyboard.type("Which?")
    for name in ("2", "1"):  # JavaScript's objects would sort these
        tab_to(".option .name")
        page.keyboard.type(name)
    _, reply = asking(page, lambda: page.keyboard.press("Control+Enter"))
    assert list(reply["answers"]["question_1"]["probabilities"]) == ["2", "1"]

    tab_to("summary")
    page.keyboard.press("Enter")
    tab_to("#copy")
    page.keyboard.press("Enter")
    button(page, "Copied").wait_for()
    assert page.evaluate("navigator.clipboard.readText()") == texts(page, "#snippet")[0]


def test_mistakes_are_explained_and_old_answers_marked(visit, daemon):
    page = answered(visit(daemon))
    page.get_by_label("Option name").nth(1).fill("billing")
    button(page, "Ask").click()
    assert page.evaluate("document.activeElement.validationMessage").endswith("already in use.")
    assert texts(page, "#status") == ["Edited: ask again"]

    asking(page, button(page, "Moderation").click)
    page.get_by_label("Model").select_option("embed")
    assert "noul" in page.get_by_role("alert").inner_text()
    assert texts(page, ".answer") == []


def test_with_a_key_text_stays_text_on_the_page_and_in_the_snippets(visit):
    with serve(f"pair={tiny_t5()}+{tiny_embed()}", key="the-key") as daemon:
        page = visit(daemon)
        key = page.get_by_label("This server needs an API key.")
        key.fill("wrong")
        key.press("Enter")
        assert "API key" in page.get_by_role("alert").inner_text()
        key.fill(daemon.key)
        asking(page, lambda: key.press("Enter"))
        assert page.get_by_label("Cross-check with").is_disabled()

        line = ODD_TEXT.partition("\n")[0]
        page.get_by_label("Text", exact=True).fill(ODD_TEXT)
        page.get_by_label("Question id").first.fill(line)
        page.get_by_label("Option name").first.fill(line)
        page.get_by_label("Option name").nth(1).fill("__proto__")
        request, reply = ask(page)
        assert request["state"] == ODD_TEXT
        assert texts(page, ".answer h3")[0] == texts(page, "tbody th")[0] == line
        assert page.locator("main img").count() == 0

        page.locator("summary").click()
        assert_snippets_give(page, reply, daemon.key)
        assert_snippets_give(page, asking(page, button(page, "Merge risk").click)[1], daemon.key)
        assert page.evaluate("localStorage.length + sessionStorage.length") == 0
        page.close()


def assert_snippets_give(page, reply, key):
    node = ["node", "--input-type=module"]
    for language, command in {
        "curl": ["sh"],
        "Python": [sys.executable],
        "JavaScript": node,
    }.items():
        button(page, language).click()
        (code,) = texts(page, "#snippet")
        env = node_env(UMPIRE_API_KEY=key)
        assert key not in code
        assert json.loads(subprocess.check_output(command, input=code.encode(), env=env)) == reply


def test_a_phone_needs_no_scrolling_sideways(visit, daemon):
    page = answered(visit(daemon, viewport={"width": 320, "height": 640}, has_touch=True))
    page.get_by_label("Option name").first.fill("long" * 30)
    asking(page, lambda: page.get_by_label("Cross-check with").select_option("embed"))
    page.locator("summary").tap()
    asking(page, button(page, "Ask").tap)

    assert page.evaluate("document.documentElement.scrollWidth") == 320
    assert 0 <= page.locator(".answer").first.bounding_box()["y"] < 640


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_text_has_the_contrast_of_wcag_aa(visit, daemon, scheme):
    page = answered(visit(daemon, color_scheme=scheme))
    assert_contrast(page, scheme)
