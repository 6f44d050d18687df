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


WHOLE = ("chromium", "chromium-browser", "google-chrome")
# The shell is the same engine with no windows or toolbars, and takes little more than half the time.
QUICKEST = ("chromium-headless-shell", *WHOLE)


def program(names):
    return next(filter(None, map(shutil.which, names)), None)


@contextmanager
def chromium(names=WHOLE):
    if not program(names):
        raise SystemExit("this needs `chromium` on PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program(names), args=_QUIET)
