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
