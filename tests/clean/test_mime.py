"""Raw mail. Python's `email` package writes what is well formed."""

import itertools
from email import policy
from email.header import Header
from email.message import EmailMessage

import pytest
from support.cleaning import clean, clean_all

HEADERS = "From: customer@example.com\nMIME-Version: 1.0\n"
QUOTED = "Content-Transfer-Encoding: quoted-printable\n"
HTML = "Content-Type: text/html\n\n"
FORM = "From: customer@example.com\nDate: Monday\nProblem: charged twice\n\nPlease call."
TEXTS = {
    "utf-8": "Der Schirm ist zerrissen 😞 = kaputt_",
    "windows-1252": "It’s 5 € too dear, café",
    "iso-2022-jp": "荷物がまだ届きません",
    "koi8-r": "Посылка не пришла",
    "gb2312": "我的包裹还没有到",
}


def read(raw):
    return clean(raw, "email")["state"]


def new_mail(text, subject="Lamp", **options):
    mail = EmailMessage()
    mail["From"], mail["Subject"] = "customer@example.com", subject
    mail.set_content(text, **options)
    return mail


def test_every_encoding_gives_the_text_back():
    raws, wanted = [], []
    for (charset, text), cte, lines in itertools.product(
        TEXTS.items(), ["base64", "quoted-printable"], [policy.default, policy.SMTP]
    ):
        long = " ".join([text] * 9)
        body = new_mail(long, charset=charset, cte=cte)
        del body["Subject"]
        subject = Header(long, charset, header_name="Subject").encode(linesep=lines.linesep)
        raws.append(f"Subject: {subject}{lines.linesep}" + body.as_string(policy=lines))
        wanted.append(f"{long}\n\n{long}")
    assert [got["state"] for got in clean_all(raws, "email")] == wanted


def test_the_html_is_read_without_its_thread_and_attachments():
    mail = new_mail("Open this in a browser.")
    page = '<p>It is <b>torn</b>.</p><blockquote type="cite">Where is it?</blockquote>'
    mail.add_alternative(page, subtype="html", cte="base64")
    mail.add_attachment(b"\x89PNG", "image", "png", filename="lamp.png")
    mail.add_attachment("a log", filename="log.txt")

    got = clean(mail.as_string(), "email")
    assert got["state"] == "Lamp\n\nIt is torn."
    assert got["cleaned"] == ["markup", "quoted_history", "mail_headers", "attachments"]
    assert read({"raw": mail.as_string(), "n": 1}) == {"raw": got["state"], "n": 1}


def parts(*bodies, kind="mixed", end="--b--\n"):
    opening = f'{HEADERS}Content-Type: Multipart/{kind};\n\tBoundary="b"\n\nNot shown.\n'
    return opening + "".join(f"--b\n{body}\n" for body in bodies) + end


@pytest.mark.parametrize(
    ("raw", "text"),
    [
        (parts("\nOne", "Content-Type: image/png\n\nAAAA", "\nTwo"), "One\n\nTwo"),
        (parts("\nPlain", "Content-Type: text/html\n\n", kind="alternative"), "Plain"),
        (parts("\nCut short", end=""), "Cut short"),
        (parts("\n--b2 is text", end="--b--\nAfter the end"), "--b2 is text"),
        (f"{HEADERS}Content-Type: multipart/mixed\n\nNo boundary", "No boundary"),
        (f"From a@example.com Mon Dec  7 2026\n{HEADERS}\nFrom a mailbox", "From a mailbox"),
        (f"{HEADERS}Content-Type: text/plain; charset=latin1\n\nCafé", "Café"),
        (f"{HEADERS}Content-Type: text/plain; charset=latin1\n{QUOTED}\nCafé=21", "Café!"),
        (f"{HEADERS}Content-Type: text/plain; charset=what\n\nUnknown", "Unknown"),
        (f"{HEADERS}{QUOTED}\n=FF 1=2", "\ufffd 1=2"),
        (f"{HEADERS}Subject: =?utf-8?Q?caf=C3?=\n =?utf-8?Q?=A9?= =?x\n\n", "café =?x"),
        (f"{HEADERS}Subject: =?utf-8?B?w6k=?= =?latin1?Q?=E9?=\n\n", "éé"),
        (parts("\nOne", f"{QUOTED}\nT=\nwo\nlines").replace("\n", "\r"), "One\n\nTwo\nlines"),
        (parts("\nOne", "\nTwo\nlines").replace("\n", "\r\r\n"), "One\n\nTwo\nlines"),
        (f"{HEADERS}Content-Transfer-Encoding: base64\n\nb25lDXR3bw==", "one\ntwo"),
        (f"{HEADERS}Content-Type: multipart/mixed\n\nIt is torn.\n-- \nA name", "It is torn."),
        (f"{HEADERS}Content-Type: text\n\nHalf a type", "Half a type"),
        (parts("\n<1> &amp;", f"{HTML}<p>Two</p>", "\nThree"), "<1> &amp;\n\nTwo\n\nThree"),
        (parts(*[f"{HTML}<html><body><p>{n}</p></body></html>" for n in "12"]), "1\n\n2"),
        (parts("\nPlain", f"{HTML}<img src=cid:a>", kind="alternative"), "Plain"),
        (parts("\nSee", f"Content-Type: message/rfc822\n\n{HEADERS}\nThis"), "See\n\nThis"),
        (FORM, FORM),
        ("Subject: no sender\nDate: today\n\nText", "Subject: no sender\nDate: today\n\nText"),
    ],
)
def test_odd_and_damaged_mail(raw, text):
    assert read(raw) == text


def test_only_the_format_email_sets_headers_aside():
    raw = new_mail("Hello").as_string()
    assert clean(raw)["state"] == raw


def test_too_many_parts_are_refused():
    assert "more than 1000 parts" in str(clean(parts(*["\na"] * 1001), "email"))
