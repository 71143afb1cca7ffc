"""A real Chromium."""

from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.programs import require_program

PHONE = {"width": 320, "height": 640}
MARKUP = "<img src=x onerror=alert(1)>"

expect.set_options(timeout=30_000)


@contextmanager
def chromium():
    program = require_program("chromium", "chromium-browser")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as browser:
        yield browser


@contextmanager
def strict_page(browser, **options):
    """A tab that fails its test on a script error, a dialog, or anything that the content policy blocks."""
    faults = []
    with browser.new_context(**options) as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        yield page
    assert not faults


def overflows_sideways(page):
    return page.evaluate("document.documentElement.scrollWidth > document.documentElement.clientWidth")
