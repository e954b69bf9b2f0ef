import pytest

from tests.collect.shop import Collector


@pytest.fixture
def collector(tmp_path):
    return Collector(tmp_path / "collector")


@pytest.fixture
def other(tmp_path):
    return Collector(tmp_path / "other")
