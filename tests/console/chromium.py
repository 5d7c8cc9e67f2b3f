"""Starts the browser that the console's tests and benchmark use."""

import os
import shutil

from playwright.sync_api import Browser, Playwright

QUIET = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]


def launch(playwright: Playwright) -> Browser:
    path = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    if not path:
        raise FileNotFoundError("chromium is not on PATH; install it, or name it in CHROMIUM")
    return playwright.chromium.launch(executable_path=path, args=QUIET)
