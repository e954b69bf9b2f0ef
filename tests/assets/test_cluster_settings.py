"""What the cluster's settings do before any service is asked. tests/cluster has the rest."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolwear_assets.defs import partitions
from toolwear_assets.deployment import VARIABLES, open_home
from toolwear_ml.errors import InputError

ADDRESSES = dict(
    zip(VARIABLES, ("postgresql+psycopg2://u:secret@db/d", "redis://r", "s3://b", "http://m"), strict=True)
)


@pytest.mark.parametrize("name", VARIABLES)
def test_a_missing_or_mistaken_address_is_named_without_any_password(monkeypatch, tmp_path, name):
    for variable, address in ADDRESSES.items():
        monkeypatch.setenv(variable, address)

    for wrong, cause in (("", f"is set, but not {name}"), ("ftp://u:secret@host", f"{name} must start with")):
        monkeypatch.setenv(name, wrong)
        with pytest.raises(InputError, match=cause) as refusal:
            open_home(tmp_path)
        assert "secret" not in str(refusal.value)


def test_a_service_does_not_start_outside_a_cluster(new_shop):
    with pytest.raises(InputError, match="Set TOOLWEAR_DATABASE_URL"):
        new_shop(cutters=[]).command("cluster", "worker")


@given(st.lists(st.booleans(), max_size=300), st.integers(1, 9), st.integers(1, 50))
def test_ranges_hold_each_chosen_key_once_and_skip_none_between(chosen, among, shortest):
    order = [f"{number:03d}" for number in range(len(chosen))]
    wanted = [key for key, is_chosen in zip(order, chosen, strict=True) if is_chosen]

    ranges = partitions.ranges(order, set(wanted), among, shortest)

    assert [key for keys in ranges for key in keys] == wanted
    assert all(keys == order[int(keys[0]) : int(keys[-1]) + 1] for keys in ranges)
    assert all(len(keys) <= max(shortest, len(wanted) / among + 1) for keys in ranges)
