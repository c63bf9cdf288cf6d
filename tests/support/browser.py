"""Chromium, for the daemon's pages. A conftest.py imports the two fixtures."""

import re
import shutil

import pytest


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Opens a daemon's page. A script error, or a load from elsewhere, fails the test."""
    faults = []

    def open_page(daemon, path="", **options):
        context = browser.new_context(permissions=["clipboard-read", "clipboard-write"], **options)
        page = context.new_page()
        page.set_default_timeout(120_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda m: "Content Security Policy" in m.text and faults.append(m.text))
        page.on("request", lambda r: r.url.startswith(daemon.url) or faults.append(r.url))
        page.goto(daemon.url + path)
        return page

    yield open_page
    for context in browser.contexts:
        context.close()
    assert faults == []


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def wait_for(page, selector, text):
    page.locator(selector, has_text=text).wait_for()


def luminance(colour):
    channels = [int(part) / 255 for part in re.findall(r"\d+", colour)[:3]]
    r, g, b = (c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels)
    return 0.2126 * r + 0.7152 * g + 0.0722 * b


def assert_contrast(page, scheme):
    """The page is in that scheme, and all its text meets WCAG AA."""
    colours = page.locator("body *:visible").evaluate_all(
        """elements => elements.map((element) => {
            let under = element;
            while (getComputedStyle(under).backgroundColor === "rgba(0, 0, 0, 0)")
                under = under.parentElement;
            const hasText = element.textContent || element.matches("input:not([type]), textarea");
            const ground = getComputedStyle(under).backgroundColor;
            return hasText && [getComputedStyle(element).color, ground];
        }).filter(Boolean)"""
    )

    ink, ground = map(luminance, colours[0])
    assert (ground < ink) == (scheme == "dark")
    for pair in colours:
        darker, lighter = sorted(map(luminance, pair))
        assert (lighter + 0.05) / (darker + 0.05) >= 4.5, pair


WIDTHS = [390, 820, 1280]

FIND_LAYOUT_FAULTS = """() => {
    const boxes = [], faults = [], range = new Range();
    const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    const add = (node, name, { left, right, top, bottom, height }) => {
        if (left < 0 || right > innerWidth) faults.push(`off the page: ${name}`);
        boxes.push({ node, name, left, right, top: top + height / 5, bottom: bottom - height / 5 });
    };
    for (let node; (node = walker.nextNode()); ) {
        const parent = node.parentElement;
        if (!node.data.trim() || parent.closest("pre, select") || !parent.checkVisibility())
            continue;
        range.selectNode(node);
        for (const box of range.getClientRects()) add(node, node.data.slice(0, 40), box);
    }
    for (const element of document.querySelectorAll("body *:not(svg *, pre, select, input)")) {
        if (!element.checkVisibility()) continue;
        if (element.matches("textarea, .track"))
            add(element, element.outerHTML, element.getBoundingClientRect());
        if (element.clientWidth && element.scrollWidth > element.clientWidth + 1)
            faults.push(`too wide: ${element.outerHTML.slice(0, 80)}`);
    }
    boxes.forEach((a, i) => boxes.slice(0, i).forEach((b) => {
        const across = Math.min(a.right, b.right) - Math.max(a.left, b.left);
        if (a.node !== b.node && across > 1 && a.top < b.bottom && b.top < a.bottom)
            faults.push(`overlap: ${a.name} | ${b.name}`);
    }));
    if (document.documentElement.scrollWidth > innerWidth) faults.push("it scrolls sideways");
    return faults;
}"""


def layout_faults(page):
    """What scrolls sideways, is cut off, or is printed over something else."""
    return page.evaluate(FIND_LAYOUT_FAULTS)


def in_sight(locator):
    box, size = locator.bounding_box(), locator.page.viewport_size
    return box["y"] >= 0 and box["y"] + box["height"] <= size["height"]
