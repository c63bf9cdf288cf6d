import json
import subprocess
import sys

import pytest
from support.browser import WIDTHS, assert_contrast, button, in_sight, layout_faults, texts
from support.checkpoints.embed import tiny_embed
from support.checkpoints.t5 import tiny_t5
from support.daemon import serve
from support.node import node_env
from support.program import ROOT
from support.remote import config_with
from support.scripted import scripted

pytestmark = pytest.mark.full

JOBS = {
    "Ticket routing": "ticket-routing",
    "Moderation": "moderation",
    "Merge risk": "merge-risk/policy",
    "Swapping out Jev": "swap-jev",
}
ODD_TEXT = "<img src=x> </pre> 'a' \"b\" $(echo ran) `echo ran` \\` ${x} \\ é\nJSON\n"


PHONE = {"width": 390, "height": 664}


@pytest.fixture(scope="module")
def guarded():
    """Has a key and a least confidence. The state scripts the answers of "a" and "b"."""
    with scripted() as remote:
        config = config_with(a=remote.model("a"), b=remote.model("b"))
        models = [f"pair={tiny_t5()}+{tiny_embed()}", "a", "b"]
        with serve(*models, "--config", config, "--min-confidence", 0.09, key="the-key") as daemon:
            yield daemon


def enter_key(page, key):
    field = page.get_by_label("This server needs an API key.")
    field.fill(key)
    field.press("Enter")


def text_box(page):
    return page.get_by_label("Text", exact=True)


def values(page, label):
    return page.get_by_label(label).filter(visible=True).evaluate_all("a => a.map(e => e.value)")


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
        assert texts(page, ".answer h3") == [q["instructions"] for q in questions.values()]


def test_a_pair_is_shown_side_by_side_and_the_slider_moves_the_verdict(visit, daemon):
    page = answered(visit(daemon))
    _, reply = asking(page, lambda: page.get_by_label("Cross-check with").select_option("embed"))

    answer, card = reply["answers"]["department"], page.locator(".answer").first
    views = [view["probabilities"] for view in [*answer["x_umpire"]["models"], answer]]
    widths = card.locator(".track span").evaluate_all("a => a.map(e => parseFloat(e.style.width))")
    assert texts(card, "thead th") == ["t5", "embed", "together"]
    assert widths == pytest.approx([100 * v[name] for name in views[0] for v in views], abs=1e-3)
    assert texts(card, "strong") == [answer["choice"]]
    assert texts(card, ".reason small") == answer["x_umpire"]["reasons"]

    asking(page, lambda: page.get_by_label("Cross-check with").select_option(""))
    asking(page, lambda: page.get_by_role("slider").press("End"))
    assert texts(page, ".verdict") == ["review"] * 2
    assert texts(page, ".reason small") == ["low_confidence"] * 2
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

    tab_to("#jobs :nth-child(3)")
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


def test_a_question_that_cannot_be_answered_is_told_what_to_change(visit, daemon):
    page = answered(visit(daemon))

    def fault():
        button(page, "Ask").click()
        assert texts(page, ".answer") == [] and in_sight(page.locator("#fault"))
        return page.locator("#fault").inner_text()

    button(page, "Your own").click()
    assert fault() == "Add a question to ask."
    for kind, row, label in [("Choice", "option", "Option name"), ("Score", "level", "Level")]:
        button(page, f"+ {kind}").click()
        fields = page.get_by_label(label).filter(visible=True)
        fields.first.fill("billing")
        fields.last.fill(" ")
        assert fault().endswith(f"this {row}, or remove it.")
        page.keyboard.type("billing ")
        assert page.locator("#fault").count() == 0
        assert fault() == f"Two {row}s are called “billing”. Change one."
        button(page, "Remove this option").last.click()
        assert f"at least two {row}s" in fault()
        button(page, "Remove this question").click()
    button(page, "+ Yes/no").click()
    page.keyboard.type(" ")
    assert fault().startswith("Write the question")
    page.keyboard.type("Is it late?")
    ask(page)
    assert texts(page, ".answer h3") == ["Is it late?"]

    page.get_by_label("Send as JSON").check()
    assert "untick “Send as JSON”" in fault()


def test_a_refusal_says_what_to_change_until_it_is_changed(visit, daemon):
    page = answered(visit(daemon))
    text_box(page).fill("my parcel is late " * 3000)
    button(page, "Ask").click()
    assert "Shorten the text" in page.get_by_role("alert").inner_text()
    text_box(page).fill("我的包裹还没有到，请帮我查一下。")
    assert page.get_by_role("alert").count() == 0
    ask(page)
    assert "minilm-multilingual" in texts(page, ".reason code")

    asking(page, button(page, "Moderation").click)
    page.get_by_label("Model").select_option("embed")
    assert "Choose another model" in page.get_by_role("alert").inner_text()
    assert texts(page, ".answer") == []


def test_a_draft_survives_a_reload_another_job_and_starting_over(visit, daemon):
    page = answered(visit(daemon))
    example, _ = ask(page)
    text_box(page).fill(ODD_TEXT)
    page.get_by_label("Option name").first.fill("mine")
    draft, _ = ask(page)

    asking(page, button(page, "Moderation").click)
    text_box(page).fill("another draft")
    assert asking(page, page.reload)[0]["state"] == "another draft"
    assert asking(page, button(page, "Ticket routing").click)[0] == draft
    assert asking(page, button(page, "Start over").click)[0] == example
    assert asking(page, button(page, "Undo").click)[0] == draft
    with page.expect_popup():
        page.get_by_role("link", name="OpenAPI").click()
    page.close()
    assert asking(page := page.context.new_page(), lambda: page.goto(daemon.url))[0] == draft

    page.evaluate("Storage.prototype.setItem = () => { throw new Error('full'); }; 0")
    text_box(page).fill("no room")
    assert "cannot keep your edits" in texts(page, "#note")[0]
    asking(page, button(page, "Moderation").click)
    assert asking(page, button(page, "Ticket routing").click)[0]["state"] == "no room"


def test_a_double_click_removes_one_thing_and_undo_brings_it_back(visit, daemon):
    page = answered(visit(daemon))
    before, names = ask(page)[0], values(page, "Option name")
    button(page, "Remove this option").nth(1).dblclick()
    assert values(page, "Option name") == names[:1] + names[2:]
    button(page, "Remove this question").first.dblclick()
    assert list(ask(page)[0]["questions"]) == list(before["questions"])[1:]

    button(page, "Undo").click()
    button(page, "Undo").click()
    assert json.dumps(ask(page)[0]) == json.dumps(before)


def test_each_models_pick_is_marked_and_the_servers_floor_is_shown(visit, guarded):
    page = visit(guarded)
    asking(page, lambda: enter_key(page, guarded.key))
    asking(page, button(page, "Swapping out Jev").click)
    button(page, "Remove this question").first.click()
    asking(page, lambda: page.get_by_label("Model").select_option("a"))
    asking(page, lambda: page.get_by_label("Cross-check with").select_option("b"))
    page.get_by_label("Send as JSON").check()
    text_box(page).fill('{"a": [1, 50, 49], "b": [1, 45, 54]}')

    assert ask(page)[1]["answers"]["sentiment"]["x_umpire"]["check"] == "agreed"
    assert "pick different levels" in texts(page, ".answer .facts")[0]
    assert [texts(row, ".pick") for row in page.locator("tbody tr").all()] == [
        [],
        ["50%"],
        ["54%", "52%"],
    ]

    asking(page, lambda: page.get_by_role("slider").press("Home"))
    assert page.get_by_role("slider").input_value() == "0.09"
    assert "at least 0.09" in page.locator("#floor").inner_text()

    page.reload()
    assert asking(page, lambda: enter_key(page, guarded.key))[0]["model"] == "a+b"
    button(page, "Remove this question").click()
    button(page, "+ Yes/no").click()
    page.keyboard.type("Is it late?")
    text_box(page).fill('{"a": 0.544, "b": 0.544}')
    ask(page)
    assert texts(page, ".answer .facts") == ["confidence 0.088 (needs 0.090) · both models agree"]


def test_with_a_key_text_stays_text_on_the_page_and_in_the_snippets(visit, guarded):
    page = visit(guarded, viewport=PHONE)
    enter_key(page, "wrong")
    assert "does not know this key" in page.get_by_role("alert").inner_text()
    assert in_sight(page.get_by_role("alert"))
    asking(page, lambda: enter_key(page, guarded.key))
    assert page.get_by_label("Cross-check with").is_disabled()

    line = ODD_TEXT.partition("\n")[0]
    text_box(page).fill(ODD_TEXT)
    for label in ("Question id", "Instructions", "Option name"):
        page.get_by_label(label).first.fill(line)
    page.get_by_label("Option name").nth(1).fill("__proto__")
    request, reply = ask(page)
    assert request["state"] == ODD_TEXT
    assert texts(page, ".answer h3")[0] == texts(page, "tbody th")[0] == line
    assert page.locator("main img").count() == 0

    page.locator("summary").click()
    assert_snippets_give(page, reply, guarded.key)
    assert guarded.key not in page.evaluate("JSON.stringify([localStorage, sessionStorage])")


def test_the_snippets_keep_the_order_of_options_and_the_digits_of_numbers(visit, daemon):
    page = answered(visit(daemon))
    page.get_by_label("Send as JSON").check()
    text_box(page).fill('{"2": 10.0, "1": 12345678901234567890123e-3, "id": 9007199254740993}')
    for index, name in enumerate("54321"):
        page.get_by_label("Option name").nth(index).fill(name)
    _, reply = ask(page)
    page.locator("summary").click()
    assert_snippets_give(page, reply, "")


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
        assert "UMPIRE_API_KEY" in code and "the-key" not in code
        assert json.loads(subprocess.check_output(command, input=code.encode(), env=env)) == reply


@pytest.mark.parametrize("width", WIDTHS)
def test_answers_come_into_sight_and_nothing_overlaps_or_is_cut_off(visit, daemon, width):
    page = answered(visit(daemon, viewport={**PHONE, "width": width}))
    for title in reversed(JOBS):
        asking(page, button(page, title).click)
        assert in_sight(page.locator(".answer header").first)
        assert layout_faults(page) == []

    name = page.get_by_label("Option name").first
    name.fill("balance_not_updated_after_cheque_or_cash_deposit" * 2)
    assert name.evaluate("e => e.scrollHeight <= e.clientHeight + 1")
    asking(page, lambda: page.get_by_label("Cross-check with").select_option("embed"))
    button(page, "Remove this option").nth(1).click()
    page.locator("summary").click()
    asking(page, page.get_by_role("button", name="Ask").last.click)
    assert in_sight(page.locator(".answer header").first)
    assert layout_faults(page) == []


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_text_has_the_contrast_of_wcag_aa(visit, daemon, scheme):
    page = answered(visit(daemon, color_scheme=scheme))
    assert_contrast(page, scheme)
