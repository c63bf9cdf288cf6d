import shutil

import pytest
from support.checkpoints.embed import tiny_embed
from support.checkpoints.t5 import tiny_t5
from support.daemon import serve


@pytest.fixture(scope="module")
def daemon():
    with serve(f"t5={tiny_t5()}", f"embed={tiny_embed()}") as running:
        yield running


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

    def open_page(daemon, **options):
        page = browser.new_page(permissions=["clipboard-read", "clipboard-write"], **options)
        page.set_default_timeout(120_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda m: "Content Security Policy" in m.text and faults.append(m.text))
        page.on("request", lambda r: r.url.startswith(daemon.url) or faults.append(r.url))
        page.goto(daemon.url)
        return page

    yield open_page
    for context in browser.contexts:
        context.close()
    assert faults == []
