import os
import shutil
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_data():
    """The folder of real data sets, each with responses.csv and times.csv."""
    if not os.environ.get("ENGAGECAT_DATA"):
        pytest.skip("ENGAGECAT_DATA is not set, so tests on real data are skipped")
    return Path(os.environ["ENGAGECAT_DATA"])


@pytest.fixture
def page():
    """A page in a headless Chromium."""
    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if path is None:
        pytest.skip("No Chromium on PATH, so browser tests are skipped")
    from playwright.sync_api import sync_playwright

    quiet = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--disable-quic",
    ]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=quiet)
        yield browser.new_page(viewport={"width": 1280, "height": 900})
        browser.close()
