import pytest
from support.cleaning import clean

NEW = "The lamp came, but the shade is torn."
OLD = "Where is my lamp?"
OUTLOOK = "From: Kim <kim@example.com>\nSent: 3 March 2025 09:12\nTo: Shop\nSubject: Lamp\n\n"

ATTRIBUTIONS = [
    "On Mon, 3 Mar 2025 at 09:12, Kim <kim@example.com> wrote:",
    "On Mon, 3 Mar 2025 at 09:12, Kim Example <\nkim@example.com> wrote:",
    "On Mon, 3 Mar 2025 at 09:12, Kim <kim@example.com>\nwrote:",
    "On Monday, Kim wrote:",
    "> On 3 Mar 2025, at 09:12, Kim <kim@example.com> wrote:\n>",
    "2025-03-03 9:12 GMT+01:00 Kim <kim@example.com>:",
    "Am 03.03.25 um 09:12 schrieb Kim:",
    "Le lun. 3 mars 2025 à 09:12, Kim a écrit\xa0:",
    "El lun, 3 mar 2025 a las 9:12, Kim escribió:",
    "Il giorno lun 3 mar 2025 Kim ha scritto:",
    "Op ma 3 mrt 2025 om 09:12 schreef Kim:",
    "Em seg., 3 de mar. de 2025, Kim escreveu:",
    "Den mån 3 mars 2025 skrev Kim:",
    "W dniu 3.03.2025 o 09:12, Kim pisze:",
]
HISTORIES = [
    *(f"{line}\n> {OLD}\n>\n> > Older." for line in ATTRIBUTIONS),
    f"{ATTRIBUTIONS[0]}\n\n{OLD}",
    f"-----Original Message-----\n{OUTLOOK}{OLD}",
    f"________________________________\n{OUTLOOK}{OLD}",
    f"*From:* Kim\n*Sent:* Monday\n*To:* Shop\n*Subject:* RE: Lamp\n\n{OLD}",
    f"Von: Kim\nGesendet: Montag\nAn: Shop\nBetreff: AW: Lampe\n\n{OLD}",
    f"De\xa0: Kim\nEnvoyé\xa0: lundi\nÀ\xa0: Shop\nObjet\xa0: Lampe\n\n{OLD}",
]
HTML_HISTORIES = [
    '<div class="gmail_quote"><div class="gmail_attr">3. 3. 2025 Kim kirjutas:<br></div>'
    f'<blockquote class="gmail_quote">{OLD}</blockquote></div>',
    f'<blockquote type="cite"><div>On 3 Mar, Kim wrote:</div><div>{OLD}</div></blockquote>',
    f'<div class="moz-cite-prefix">Kim wrote:<br></div><blockquote type="cite">{OLD}</blockquote>',
    f'<hr><div id="divRplyFwdMsg"><b>Saatja:</b> Kim<br></div><div>{OLD}</div>',
    "<div><p><b>From:</b> Kim<br><b>Sent:</b> Monday<br><b>To:</b> Shop<br><b>Subject:</b> Lamp"
    f"</p></div><p>{OLD}</p>",
    f'<div class="yahoo_quoted"><div>{OLD}</div></div>',
]


@pytest.mark.parametrize("history", HISTORIES)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_quoted_history_is_set_aside(history, newline):
    mail = f"{NEW}\n\n{history}".replace("\n", newline)
    auto, email = clean(mail), clean(mail, "email")
    assert (auto["state"], auto["cleaned"], auto["whole"]) == (NEW, ["quoted_history"], mail)
    assert (email["state"], email["cleaned"], email["whole"]) == (NEW, ["quoted_history"], None)
    assert clean(mail, "plain")["same"]


@pytest.mark.parametrize("history", HTML_HISTORIES)
def test_history_in_html(history):
    mail = f"<div>{NEW}</div><br>{history}"
    got = clean(mail)
    assert (got["state"], got["cleaned"]) == (NEW, ["markup", "quoted_history"])
    assert OLD in got["whole"] and got["whole"] == clean(mail, "html")["state"]


def test_replies_between_and_below_quotes_are_kept():
    plain = f"{ATTRIBUTIONS[0]}\n> Which size?\n\nLarge.\n\n> Which colour?\n\nRed.\n"
    html = (
        f'<div class="gmail_quote"><div class="gmail_attr">{ATTRIBUTIONS[3]}</div>'
        '<blockquote class="gmail_quote">Which size?</blockquote><div>Large.</div>'
        '<blockquote class="gmail_quote">Which colour?</blockquote><div>Red.</div></div>'
    )
    for mail in [plain, html]:
        assert clean(mail)["state"].split() == ["Large.", "Red."]


def test_a_line_just_above_the_attribution_is_kept():
    new = "On 3 March it broke again"
    assert clean(f"{new}\n{ATTRIBUTIONS[0]}\n> {OLD}")["state"] == new
    assert clean(f"{new}\n{ATTRIBUTIONS[5]}\n> {OLD}")["state"] == new


@pytest.mark.parametrize("text_format", ["auto", "email"])
@pytest.mark.parametrize(
    "state",
    [
        f"Can you help?\n\n---------- Forwarded message ---------\n{OUTLOOK}{OLD}",
        f"Can you help?\n\nBegin forwarded message:\n\n> From: Kim\n> {OLD}",
        f"Can you help?\n\n> Begin forwarded message:\n>\n> From: Kim\n> {OLD}",
        f"Subject: FW: Lamp\n\nCan you help?\n\n{OUTLOOK}{OLD}",
        {"subject": "FW: Lamp", "body": f"Can you help?\n\n{OUTLOOK}{OLD}"},
        f"Hi Sam,\n\n{OUTLOOK}{OLD}",
        f"Hi,\n\nSent from my iPhone\n\n{ATTRIBUTIONS[0]}\n> {OLD}",
        f"FYI\n\n{OUTLOOK}{OLD}",
        f"My answers are below.\n\n{OUTLOOK}{OLD}",
        f"{ATTRIBUTIONS[0]}\n> {OLD}",
        f"Sent from my iPhone\n\n{ATTRIBUTIONS[0]}\n> {OLD}",
        f"> {OLD}",
        f"{OUTLOOK}{OLD}",
        f"-----Original Message-----\n{OUTLOOK}{OLD}",
        "Please book this:\nFrom: Oslo\nTo: Rome\nDate: 3 March\nTwo adults.",
        "Hi,\n\nThanks\nKim",
        "Hello.\nThanks,\nbut it is still not working",
        "It broke.\n\nRegards,\nKim\n\nPS: Refund It",
        "It broke.\n\nI want to unsubscribe.",
        "It broke.\n\nI am not the intended recipient of this email.",
        "It broke.\n\nSent from my phone but it never arrived",
        "It broke.\n--\nand then the second one broke too.",
    ],
)
def test_content_is_not_taken_for_history_or_signature(state, text_format):
    got = clean(state, text_format)
    assert got["state"] == state and got["same"] and got["allocations"] == 0


@pytest.mark.parametrize(
    "text",
    [
        "The docs say:\n\n> Call close() twice.\n\nThat fails.",
        "$ npm test\n\n> app@1.0.0 test\n> jest\n\nFAIL",
        ">>> 1 + 1\n2",
        f"It misreads this:\n```\n{ATTRIBUTIONS[0]}\n> {OLD}\n```",
        "On 3 March I wrote:\nplease cancel the order.",
        f"{NEW}\n\nRegards,\nKim",
    ],
)
def test_auto_needs_a_sign_of_mail(text):
    assert clean(text)["same"]


NOTICE = "This e-mail is meant only for the intended\nrecipient and may be privileged."


@pytest.mark.parametrize(
    "ending, parts",
    [
        ("-- \nKim Example\nwe make lamps that last", ["signature"]),
        ("Kind regards,\n\nKim Example\nHead of Buying\n+44 20 7946 0000", ["signature"]),
        ("Mit freundlichen Grüßen\nKim", ["signature"]),
        ("Sent from my iPhone", ["signature"]),
        ("Thanks,\nKim\n\nGet Outlook for Android", ["signature"]),
        (NOTICE, ["footer"]),
        (f"Best,\nKim\n______\n{NOTICE}\n\nTo unsubscribe, click here.", ["signature", "footer"]),
    ],
)
def test_signature_and_footer(ending, parts):
    got = clean(f"{NEW}\n\n{ending}\n", "email")
    assert (got["state"], got["cleaned"]) == (NEW, parts)

    reply = f"{NEW}\n\n{ending}\n\n{HISTORIES[0]}"
    got = clean(reply)
    assert (got["state"], got["cleaned"], got["whole"]) == (NEW, ["quoted_history", *parts], reply)


def test_history_is_not_sought_in_more_lines_than_any_model_reads():
    mail = f"{NEW}\n\n{HISTORIES[0]}" + "\n>" * 140_000
    assert clean([mail, mail])["state"] == [NEW, mail]
