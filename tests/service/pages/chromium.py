"""The Chromium that is on PATH, driven by Playwright."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

DESKTOP, PHONE = {"width": 1400, "height": 900}, {"width": 360, "height": 740}

expect.set_options(timeout=60_000)

# Without these it calls home.
_QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


def program():
    return next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@contextmanager
def chromium():
    if not program():
        raise SystemExit("this needs `chromium` on PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program(), args=_QUIET)
