import pytest
from support.cleaning import clean, clean_all

OFFICE = """<html xmlns:o="urn:schemas-microsoft-com:office:office"><head>
<meta http-equiv=Content-Type content="text/html; charset=windows-1252">
<!--[if gte mso 9]><xml><o:shapedefaults v:ext="edit" spidmax="1026" /></xml><![endif]-->
<style><!-- p.MsoNormal {margin:0cm}
@media only screen and (max-width:9px) {p{color:red}} --></style>
</head><body lang=EN-GB><div class=WordSection1><p class=MsoNormal>Två fel:<o:p></o:p></p>
<p class=MsoNormal><o:p>&nbsp;</o:p></p>
<p><![if !supportLists]><span>1.<span>&nbsp;&nbsp;</span></span><![endif]>It won&#146;t start</p>
</div></body></html>"""


@pytest.mark.parametrize("text_format", ["auto", "html", "email"])
@pytest.mark.parametrize(
    "html, shown",
    [
        ("<div>The lamp is bent.</div><div><br></div>", "The lamp is bent."),
        ("Hi,<div><br></div><div>It broke.</div>", "Hi,\n\nIt broke."),
        ("One<br>two<BR/><br>three", "One\ntwo\n\nthree"),
        ("<p>a &lt; b &amp;&amp; caf&eacute;&nbsp;&#x1F600;</p>", "a < b && café 😀"),
        ("<p>a < b, I <3 it, R&D</p>", "a < b, I <3 it, R&D"),
        ("<p>Ask <kim@example.com> now</p>", "Ask <kim@example.com> now"),
        ("<p>un<b>bro</b>k<wbr>en\n   <i>words</i></p><p>next", "unbroken words\n\nnext"),
        ("<ul><li>a<li>b</ul><ol><li>c<li><p>d</ol>", "- a\n- b\n1. c\n\n2. d"),
        ("<table><tr><th>a<th>b<tr><td>1<td><td>2</table>", "a | b\n1 | 2"),
        ("<div>x</div><pre>if a:\n    b</pre>", "x\n\nif a:\n    b"),
        ('<p>I feel<img src="x.png" alt="angry"><img src=y></p>', "I feel angry"),
        ("<div>a<script>if (a<b) x('</div>')</script><style>p{}</style>b</div>", "ab"),
        ("<div>a<!-->b</div>", "ab"),
        ("<html><body>a</body></html><p>after</p>", "a\n\nafter"),
        ("<div>a\0b</div>", "ab"),
        ('<div style="font-size:0"> <p style="font-size:9px">column</p></div>', "column"),
        (OFFICE, "Två fel:\n\n1. It won’t start"),
    ],
)
def test_html_reads_as_a_browser_shows_it(html, shown, text_format):
    got = clean(html, text_format)
    assert (got["state"], got["cleaned"], got["whole"]) == (shown, ["markup"], None)


@pytest.mark.parametrize(
    "hidden",
    [
        "<span hidden>{}</span>",
        '<span style="color:red; DISPLAY : none !important"><b>{}</b></span>',
        '<div style="visibility:hidden">{}</div>',
        '<div style="font-size:0px">{}</div>',
        '<div style="opacity:0.0">{}</div>',
        '<div style="color:transparent">{}</div>',
        '<div style="max-height:0;overflow:hidden">{}</div>',
        '<img hidden alt="{}">',
        "<template>{}</template>",
        "<title>{}</title>",
        "<!-- {} -->",
        "<!-- a={{}}; {} -->",
        "<!{}>",
        "<?x {}>",
        "<script>{}</script>",
        "<style>p{{}} {}</style>",
        '<b title="{}"></b>',
        "<b {}></b>",
        "<{}>",
        "</{}>",
        "</b {}>",
        "<!doctype {}>",
        "<?{}",
        "<!-- {}",
        "<script>{}",
        '<b title="{}',
    ],
)
def test_hidden_words_are_set_aside_and_stay_in_the_whole(hidden):
    html = "<html><body><p>Nice post.</p>" + hidden.format("you utter fool")
    got = clean(html)
    assert (got["state"], got["cleaned"]) == ("Nice post.", ["markup", "hidden_text"])
    assert got["whole"].startswith("Nice post.") and "you utter fool" in got["whole"]
    assert clean(html, "html")["whole"] is None


@pytest.mark.parametrize(
    "text",
    [
        "if a < b and c > d: pass",
        "List<String> names = new ArrayList<>(); Map<A, B> m; Box<P> p; Pair<I, U> q;",
        "#include <time.h>\n#include <map>\nstd::vector<std::string> v;",
        "Write to Kim <kim@example.com> or see <https://example.com/a>.",
        "Use <br> to break a line.",
        "Why is <div>this</div> not centred?",
        'It returns "<p>hi</p>" twice.',
        "Press <kbd>Ctrl</kbd> and it is <b>gone</b>.",
        "<!-- Describe it -->\n### Bug\n\nIt hangs.\n\n<details><summary>Log</summary>x</details>",
        "<details>\n<summary>Log</summary>\n\n```\n<div>x</div>\n```\n</details>",
        "<p>One tag.</p>\n\nThen *Markdown*.\n\n- a\n- b",
        "<details><summary>More</summary>\n\nIt *hangs*.\n\nOften.</details>",
        "`<div>a</div>` fails",
        "<App><Route path='/'><div>x</div></Route></App>",
        "<order><id>7</id><title>Lamp</title></order>",
        "| a | b |\n|---|---|\n| x<br>y | z |",
        "Fish &amp; chips",
    ],
)
def test_auto_leaves_text_that_merely_holds_brackets(text):
    got = clean(text)
    assert got["same"] and got["allocations"] == 0 and got["cleaned"] == []


def test_a_page_that_shows_nothing_is_not_lost():
    assert clean('<div style="display:none">Call me</div>', "html")["state"] == "Call me"
    assert clean('<div><img src="a.png"></div>')["same"]


def test_no_tag_or_character_is_misread_where_the_parser_takes_more_input():
    tail = '<br/>é😀&amp;<!--[x]--><a href="?a&amp;b">x</a><style>p{}</style><![endif]>&#233;</p>'
    sizes = [*range(3900, 4010), *range(7900, 8010)]
    for opening, closing in [("<p>", ""), ('<p>-<i lang="', '"></i>')]:
        got = clean_all([opening + "a" * size + closing + tail for size in sizes])
        assert {g["state"].strip("a-") for g in got} == {"\né😀&xé"}


@pytest.mark.parametrize(
    "piece, count, last",
    [
        ("<font face=Arial>line<br>", 3000, "line"),
        (
            '<tr><td style="padding:0 4px" class="a b"><a href="?a=1&b=2">row</a></td></tr>',
            20000,
            "row",
        ),
        ('<img src="data:image/png;base64,' + "QUJD" * 3_000_000 + '">end', 1, "end"),
    ],
    ids=["unclosed tags", "long table", "inline image"],
)
def test_large_ordinary_mail_is_read(piece, count, last):
    assert clean("<html><body>" + piece * count)["state"].split() == [last] * count


COSTLY = {
    "nesting": lambda n: "<div>" * n,
    "stray end tags": lambda n: "<b>" * 5000 + "</i>" * n,
    "misnesting": lambda n: "<b><i><table><td></b>" * n,
    "attributes": lambda n: "<p " + " ".join(f"a{i}" for i in range(n)) + ">",
    "repeated attributes": lambda n: "<p " + " ".join(f"a{i % 3000}" for i in range(n)) + ">",
    "names": lambda n: "".join(f"<t{i}/>" for i in range(n)),
}


@pytest.mark.parametrize("kind", COSTLY)
def test_html_that_would_take_quadratic_time_is_refused(kind):
    assert "too many tags or attributes" in clean("<html><p>x</p>" + COSTLY[kind](200_000))["error"]


def test_the_strings_of_a_state_share_the_limit():
    page = "<html><p>x</p><!-- c -->" + COSTLY["stray end tags"](12_000)
    assert clean([page])["whole"] == ["x\nc"]
    assert "too many tags or attributes" in clean([page, page])["error"]


@pytest.mark.parametrize(
    "shown",
    [
        "<xml>{}</xml>",
        "<textarea><style>{}</style></textarea>",
        "<xmp><b class='{}'></xmp>",
        "<input value='{}'>",
        "<input placeholder='{}'>",
    ],
)
def test_whatever_a_browser_shows_is_in_the_whole(shown):
    assert "you (fool)" in clean("<html><p>Nice post.</p>" + shown.format("you (fool)"))["whole"]


@pytest.mark.parametrize("name", ["ZeroWidthSpace;", "NoBreak;", "it;", "shy;", "shy"])
def test_a_named_invisible_character_splits_no_word(name):
    assert clean(f"<p>You\ffo&{name}ol</p>")["state"] == "You fool"
