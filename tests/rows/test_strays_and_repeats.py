"""What a help desk's export has many of: groups that are no option, and mail that came twice."""

from support.checkpoints.embed import tiny_embed
from support.labelled import DESKS, Desk, only


def test_each_stray_label_is_named_once_however_late_it_comes(tmp_path):
    labels = ["Spam"] * 40 + ["billing", "Sales", "Spam", "Legal"]
    rows = [{"text": "late", "desk": label} for label in labels]
    said = Desk(tmp_path, tiny_embed(), only("desk")).fails("eval", rows)
    assert [said.count(f'"{label}"') for label in ("Spam", "Sales", "Legal")] == [1, 1, 1]
    assert "has 43 bad rows" in said


def test_a_mail_under_new_headers_is_a_repeat(tmp_path):
    texts = [(f"{word} {n}", desk) for desk, words in DESKS.items() for word in words for n in "12"]
    rows = [
        {"text": f"From: a@example.com\nMessage-ID: <{n}@example.com>\n\n{text}", "desk": desk}
        for n, (text, desk) in enumerate(texts * 3)
    ]
    desk = Desk(tmp_path, tiny_embed(), only("desk"))
    flags = ("--text-format", "email", "--max-error", 0.5, "-o", desk.file)
    assert f"{2 * len(texts)} more rows repeat others" in desk.run("calibrate", rows, *flags).stdout
