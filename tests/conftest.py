import os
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
