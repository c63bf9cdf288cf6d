from support.program import ROOT


def test_the_manual_is_short_enough_to_read():
    """Words are counted as `wc -w` counts them."""
    pages = (ROOT / "docs").rglob("*.md")
    assert 0 < sum(len(page.read_text(encoding="utf-8").split()) for page in pages) <= 20_000
