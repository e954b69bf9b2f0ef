import os
import re
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("TOOLWEAR_REAL_DATA")
    if not folder:
        pytest.skip("needs real cutters: point TOOLWEAR_REAL_DATA at a folder with nuaa, nasa and phm2010-summary")
    return Path(folder)


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs `chromium` on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 1500, "height": 900})
        page.set_default_timeout(60_000)
        page.route(lambda url: not re.match(r"(blob:)?http://127(\.\d+){3}:", url), lambda route: route.abort())
        yield page
