import gc
import os
import re
import shutil
import signal
from pathlib import Path

import pytest
from hypothesis import settings

from tests.example_plugin import Example, pip_install

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")
# As in the command: the collector would walk the libraries' million lasting objects again and again.
gc.set_threshold(50_000)
# A background job ignores SIGINT. Dagster would then ignore SIGTERM too, and so would each server that a test starts.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("TOOLWEAR_REAL_DATA")
    if not folder:
        pytest.skip("needs real cutters: point TOOLWEAR_REAL_DATA at a folder with nuaa, nasa and phm2010-summary")
    return Path(folder)


@pytest.fixture(scope="session")
def built_example(tmp_path_factory):
    return pip_install(tmp_path_factory.mktemp("example"))


@pytest.fixture
def example(built_example, tmp_path_factory, monkeypatch):
    """The example plug-in, ready to be installed."""
    example = Example(built_example, tmp_path_factory.mktemp("plugins") / "site", monkeypatch)
    yield example
    example.uninstall()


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
