import contextlib
import html
import json
import sqlite3
from datetime import datetime, timedelta
from email.message import EmailMessage

import pytest
from support.browser import assert_contrast, button, texts, wait_for
from support.checkpoints.embed import tiny_embed
from support.daemon import serve, wait_until
from support.reviewing import decide_all, fetch

pytestmark = pytest.mark.full

DESK = {
    "type": "choice",
    "instructions": "Which desk?",
    "criteria": {"billing": "charges", "technical": None, "sales": {"for": ["quotes", "demos"]}},
}
URGENCY = {"type": "score", "instructions": "How urgent?", "criteria": ["can wait", "today", "now"]}
REFUND = {"type": "noul", "criteria": {"true": "wants money back", "false": "does not"}}
TOPICS = {f"topic_{n}": f"the one after {n - 1}" for n in range(75)} | {
    "lost_or_stolen_card": None,
    "card_arrival": "a café's delivery",
}
TOPIC = {"type": "choice", "instructions": "What is it about?", "criteria": TOPICS}
MARKUP = '<img src=x> </div><script>alert(1)</script> &amp; \\"5": 1 \\'


def fill(daemon, count, **questions):
    decide_all(daemon, [f"ticket {n}" for n in range(count)], questions)


def sql(daemon, query):
    with contextlib.closing(sqlite3.connect(daemon.store, timeout=60)) as db, db:
        return db.execute(query).fetchall()


def labels(daemon):
    """Each text's labels, sorted."""
    found = {}
    query = "SELECT state, label FROM labels JOIN decisions ON id = decision ORDER BY label"
    for state, label in sql(daemon, query):
        found.setdefault(json.loads(state), []).append(label)
    return found


def wait_for_labels(daemon, expected):
    with contextlib.suppress(AssertionError):
        wait_until(lambda: labels(daemon) == expected, "the labels", 30)
    assert labels(daemon) == expected


def on_show(page):
    return page.locator("#state").locator("visible=true").inner_text()


def press(page, *keys):
    """Answers the text on show, which it returns."""
    state = on_show(page)
    for key in keys:
        page.keyboard.press(key)
    return state


def come_back_online(page):
    """Spares a test the wait for the page's next poll."""
    page.evaluate("dispatchEvent(new Event('online'))")


def test_one_key_answers_each_type_of_question_in_its_own_words(start, visit):
    daemon = start()
    fill(daemon, 12, desk=DESK, urgency=URGENCY, refund=REFUND)
    page = visit(daemon, "/review")
    wait_for(page, "#counts", "12 left · 0 done")
    page.get_by_label("Your name").fill("desk 1")
    assert labels(daemon) == {}
    page.get_by_label("Your name").press("Enter")

    first = on_show(page)
    for key, instructions, options in [
        ("2", "Which desk?", ["billing charges", "technical", "sales for: quotes; demos"]),
        ("3", "How urgent?", ["can wait", "today", "now"]),
        ("y", "refund", ["Yes wants money back", "No does not"]),
    ]:
        assert (texts(page, "#instructions"), texts(page, ".words")) == ([instructions], options)
        assert press(page, key) == first
    wait_for(page, "#counts", "11 left · 1 done")

    expected = {press(page, "1", "1", "N"): ["0", "billing", "false"] for _ in range(11)}
    wait_for(page, "#idle", "Nothing to review. New texts")
    assert labels(daemon) == expected | {first: ["2", "technical", "true"]}
    assert texts(page, "#counts") == ["0 left · 12 done"]
    assert sql(daemon, "SELECT DISTINCT reviewer, source FROM labels") == [("desk 1", "person")]

    daemon.ask({"state": "a late one", "questions": {"desk": DESK}})
    assert on_show(page) == "a late one"


def test_undo_and_skip(start, visit):
    daemon = start()
    fill(daemon, 3, desk=DESK, refund=REFUND)
    page = visit(daemon, "/review")

    first = press(page, "1", "y")
    wait_for_labels(daemon, {first: ["billing", "true"]})
    press(page, "ArrowLeft", "ArrowLeft")
    wait_for_labels(daemon, {})
    assert texts(page, "#last") == [f"Undone: billing {first}"]
    assert button(page, "Undo").is_disabled()

    assert press(page, "3", "n") == first
    second = press(page, "Shift+ArrowRight")
    third = press(page, "ArrowRight", "y")
    wait_for(page, "#idle", "What is left was skipped")
    assert texts(page, "#counts") == ["2 left · 1 done · 2 skipped"]

    button(page, "Show what I skipped").click()
    for _ in range(2):
        press(page, *(["2", "y"] if on_show(page) == second else ["2"]))
    revisited = dict.fromkeys([second, third], ["technical", "true"])
    wait_for_labels(daemon, {first: ["false", "sales"], **revisited})


def test_the_model_s_answer_is_shown_only_where_the_daemon_gives_it(start, visit):
    daemon = start("--audit-rate", 0)
    fill(daemon, 60, desk=DESK)
    items = {item["state"]: item for item in fetch(daemon)}
    # The daemon draws which are blind. One of each kind is put back.
    kinds = {item["why"]: item["id"] for item in items.values()}
    assert daemon.post("/v1/reviews/release", {"ids": [*kinds.values()]}).json == {"released": 2}
    page = visit(daemon, "/review")

    for _ in kinds:
        item = items[on_show(page)]
        if item["why"] == "blind":
            assert texts(page, ".odds") == []
        else:
            answer = item["answers"]["desk"]
            percent = round(100 * answer["probabilities"][answer["choice"]])
            assert texts(page, ".option:has(.pick) b") == [answer["choice"]]
            assert texts(page, ".pick") == [f"model: {percent}%"]
        press(page, "1")


def test_a_double_click_or_a_held_key_answers_once(start, visit):
    daemon = start()
    fill(daemon, 4, desk=DESK)
    page = visit(daemon, "/review")

    clicked = on_show(page)
    page.locator(".option").first.dblclick()
    held = on_show(page)
    for _ in range(3):
        page.keyboard.down("2")
    page.keyboard.up("2")
    assert texts(page, "#counts") == ["2 left · 2 done"]
    wait_for_labels(daemon, {clicked: ["billing"], held: ["technical"]})


def test_many_options_are_filtered_and_a_blind_item_gives_no_hint(start, visit):
    daemon = start("--audit-rate", 1)
    fill(daemon, 3, topic=TOPIC)
    page = visit(daemon, "/review")

    first = press(page, "Enter")
    assert texts(page, ".words b") == list(TOPICS)
    assert texts(page, ".odds") == texts(page, "#last b") == []
    page.keyboard.type("CARD")
    assert texts(page, ".words b") == ["lost_or_stolen_card", "card_arrival"]
    press(page, "ArrowLeft", "ArrowRight", "ArrowDown", "Enter")

    page.keyboard.type("no such thing")
    second = press(page, "Enter", "Escape")
    page.keyboard.type("topic 7")
    press(page, "Enter")
    page.keyboard.type("cafe")
    third = press(page, "Enter")
    expected = {first: ["card_arrival"], second: ["topic_7"], third: ["card_arrival"]}
    wait_for_labels(daemon, expected)


def test_texts_stay_text_and_keep_their_order_and_digits(start, visit):
    daemon = start()
    stars = {"type": "choice", "instructions": {MARKUP: [MARKUP]}, "criteria": dict.fromkeys("531")}
    state = {
        "9": MARKUP,
        "2": [12345678901234567, 10.0, {"__proto__": None}],
        "a": "line\n" * 12000,
    }
    daemon.ask({"state": state, "questions": {MARKUP: stars}, "x_umpire": {"long_state": "cut"}})
    page = visit(daemon, "/review")

    on_show(page)
    assert texts(page, "#state dt") == ["9", "2", "__proto__", "a"]
    button(page, "Show more (10,000 characters left)").click()
    assert texts(page, "#state .text") == [MARKUP, "12345678901234567", "10.0", "null", state["a"]]
    assert texts(page, "#instructions") == [MARKUP * 2]
    assert texts(page, ".words") == texts(page, ".option kbd") == ["5", "3", "1"]
    press(page, "1")
    wait_until(lambda: sql(daemon, "SELECT label FROM labels") == [("1",)], "the label")
    assert page.locator("main img, main script").count() == 0


def test_labels_outlive_a_lost_network_a_killed_daemon_and_a_closed_tab(start, visit):
    daemon = start()
    fill(daemon, 5, desk=DESK)
    page = visit(daemon, "/review")
    on_show(page)

    page.context.set_offline(True)
    expected = {press(page, "2", "ArrowLeft", "1"): ["billing"]}
    wait_for(page, "#problem", "Your labels are kept in this browser")
    assert texts(page, "#counts") == ["4 left · 1 done · 3 to send"]
    page.context.set_offline(False)
    wait_for_labels(daemon, expected)
    page.locator("#problem").wait_for(state="hidden")

    daemon.process.kill()
    daemon.process.wait()
    expected[press(page, "3")] = ["sales"]
    wait_for(page, "#problem", "The server does not answer")
    later = page.context.new_page()
    page.close()
    daemon = start("--listen", daemon.port)
    later.goto(daemon.url + "/review")
    wait_for_labels(daemon, expected)


def test_a_failing_store_loses_nothing_and_a_forgotten_text_holds_nothing_up(start, visit):
    daemon = start()
    fill(daemon, 3, desk=DESK)
    page = visit(daemon, "/review")
    ids = {json.loads(state): id for id, state in sql(daemon, "SELECT id, state FROM decisions")}
    assert daemon.post("/v1/forget", {"id": ids[on_show(page)]}).status == 200

    sql(daemon, "ALTER TABLE labels RENAME TO away")
    press(page, "1")
    kept = press(page, "2")
    wait_for(page, "#problem", "Trying again")
    sql(daemon, "ALTER TABLE away RENAME TO labels")
    come_back_online(page)
    wait_for(page, "#problem", "A label was not saved. No stored decision")
    wait_for_labels(daemon, {kept: ["technical"]})


def test_two_reviewers_share_the_queue_and_leaving_hands_items_back(start, visit):
    daemon = start()
    fill(daemon, 7, desk=DESK)
    one = visit(daemon, "/review")
    on_show(one)
    other = visit(daemon, "/review")

    seen = {press(other, "1") for _ in range(2)}
    wait_for(other, "#idle", "is with others")
    seen.add(press(one, "1"))
    wait_until(lambda: len(labels(daemon)) == 3, "the labels")
    one.goto(daemon.url + "/health")
    come_back_online(other)
    seen |= {press(other, "1") for _ in range(2)}
    assert len(seen) == 5

    # After a long break, the text on show can still be labelled, but the next may be another's.
    seen.add(on_show(other))
    other.clock.set_fixed_time(datetime.now() + timedelta(hours=1))
    press(other, "1")
    wait_for(other, "#idle", "is with others")
    wait_for_labels(daemon, dict.fromkeys(seen, ["billing"]))


def test_it_says_what_is_wrong_with_a_key_and_keeps_a_good_one(start, visit, tmp_path):
    (tmp_path / "keys").write_text("to-ask ask\nto-review review\n")
    daemon = start("--api-key-file", tmp_path / "keys")
    daemon.key = "to-ask"
    fill(daemon, 6, desk=DESK)
    page = visit(daemon, "/review")

    for message, key in [
        ("needs an API key with the review scope", "1234"),
        ("does not know that key", "to-ask"),
        ("That key may not review", "to-review"),
    ]:
        wait_for(page, "#problem", message)
        page.keyboard.type(key + "\n")
    on_show(page)
    page.reload()
    wait_for_labels(daemon, {press(page, "1"): ["billing"]})
    assert "to-review" not in page.evaluate("JSON.stringify(localStorage)")


def test_it_says_that_there_is_no_store(visit):
    with serve(tiny_embed()) as daemon:
        for path in ("/review", "/review#quality"):
            wait_for(visit(daemon, path), "#problem", "Start it with --store")


@pytest.mark.parametrize(("width", "scheme"), [(390, "dark"), (1280, "light")])
def test_text_question_and_undo_are_on_the_screen_and_readable(start, visit, width, scheme):
    daemon = start()
    desk = DESK | {"criteria": {"long" * 40: "word" * 60, "short": None}}
    for state in ["x" * 3000, {"k" * 200: [{"deep": ["y" * 2000]}]}]:
        daemon.ask({"state": state, "questions": {"desk": desk, "topic": TOPIC}})
    viewport = {"width": width, "height": 720}
    page = visit(daemon, "/review", viewport=viewport, color_scheme=scheme, has_touch=True)

    for step in range(4):
        on_show(page)
        assert page.evaluate("document.documentElement.scrollWidth") == width
        for selector in ("#state", "#instructions", "#undo", "#counts"):
            box = page.locator(selector).bounding_box()
            assert 0 <= box["y"] <= 720 - box["height"], (step, selector)
        assert_contrast(page, scheme)
        page.locator(".option").nth(step % 2 * 40).tap()
    wait_for(page, "#counts", "0 left · 2 done")


def test_a_raw_mail_is_shown_decoded_and_stays_text(start, visit):
    mail = EmailMessage()
    mail["From"], mail["Subject"] = "customer@example.com", "Café <b>"
    mail.set_content(f"<p>{html.escape(MARKUP)}</p><img src=x>", subtype="html", cte="base64")
    daemon = start("--text-format", "email")
    decide_all(daemon, [mail.as_string()], {"desk": DESK})
    page = visit(daemon, "/review")

    on_show(page)
    assert texts(page, "#state dt") == ["subject", "body"]
    assert texts(page, "#state .text") == ["Café <b>", MARKUP]
    assert page.locator("main img, main script, #state b").count() == 0
    press(page, "1")
    wait_for_labels(daemon, {mail.as_string(): ["billing"]})
