import pytest
from playwright.sync_api import expect, sync_playwright

from chromium import launch

# Longer than the page's own polls, by which it catches up with a ClickHouse that lags.
PATIENCE_MS = 150_000
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright:
        yield launch(playwright)


@pytest.fixture
def context(browser):
    with browser.new_context(viewport={"width": 1440, "height": 860}) as context:
        context.set_default_timeout(PATIENCE_MS)
        yield context


@pytest.fixture
def page(context):
    """A new tab. A script's error or a breach of the page's policy fails the test."""
    tab = context.new_page()
    faults = []
    tab.on("pageerror", lambda error: faults.append(str(error)))
    tab.on("console", lambda it: "Content Security" in it.text and faults.append(it.text))
    yield tab
    assert faults == []
