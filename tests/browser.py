"""A page in headless Chromium, with a record of what it complained about and fetched."""

import shutil
from contextlib import contextmanager

import pytest

# Without these, the browser calls its maker's servers at every start.
_QUIET = [
    *("--disable-gpu", "--disable-quic", "--no-first-run"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
]


@contextmanager
def opened(url, width=1200):
    """Yields (page, errors, requests): console errors and uncaught exceptions, and every URL asked for."""
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.fail("Chromium is not on the PATH. `make test-all` installs it.")
    errors = []
    requests = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_QUIET)
        try:
            page = browser.new_page(viewport={"width": width, "height": 900})
            page.on("console", lambda message: errors.append(message.text) if message.type == "error" else None)
            page.on("pageerror", lambda error: errors.append(str(error)))
            page.on("request", lambda request: requests.append(request.url))
            page.goto(str(url))
            yield page, errors, requests
        finally:
            browser.close()
