"""A gap never leaves a tool at `keep` that may be spent."""

import pytest

from tests.collect.shop import between, cut, line, ready
from toolwear_ml.data.folder import open_folder
from toolwear_ml.verdict.no_model import NoModel

LOST = {"execution": "UNAVAILABLE", "parts": "UNAVAILABLE"}


def parts(count):
    """One tool cuts a part every 100 s, each time with other loads."""
    lines = ready(parts=0)
    for part in range(count):
        start = 100 * part + 10
        lines += [line(start, execution="ACTIVE", tool=7)]
        lines += [line(start + at, Sload=50 + (at * 7 + part) % 9, Xload=20 + at * (part + 1) % 5) for at in range(40)]
        lines += [line(start + 40, execution="READY", parts=part + 1)]
    return lines


def with_gap(count, lost, back):
    lines = parts(count)
    return [*between(lines, 0, lost), line(lost, **LOST), *ready(back, parts=back // 100), *between(lines, back, 9999)]


def verdicts(collector, life):
    (collector.out / "toolwear.toml").write_text(f"sample_rate_hz = 1\nnominal_life = {life}")
    model = NoModel.of(folder := open_folder(collector.out))
    return model.assess(model.read(folder)).rows


def test_a_blank_cut_ages_its_tool_and_is_never_keep(collector):
    collector.convert(with_gap(7, 420, 500))

    rows = verdicts(collector, 40)

    assert rows["cuts_left"].tolist() == list(range(39, 32, -1))
    assert rows["verdict"].tolist() == ["keep"] * 4 + ["inspect"] + ["keep"] * 2


def test_with_a_part_counter_the_hidden_cuts_are_counted(collector):
    collector.convert(with_gap(20, 420, 1700), part_count="parts")

    assert verdicts(collector, 40).iloc[-1][["cuts_left", "verdict"]].tolist() == [20, "keep"]
    assert verdicts(collector, 20).iloc[-1]["verdict"] == "replace"


def test_without_one_they_are_a_doubt_once_they_could_matter(collector):
    collector.convert(lines := with_gap(20, 420, 1700))

    assert verdicts(collector, 40).iloc[-1]["verdict"] == "keep"
    last = verdicts(collector, 20).iloc[-1]
    assert (last["cuts_left"], last["verdict"]) == (12, "inspect")
    assert "up to 12 more cuts while its machine was not heard" in last["reason"]

    gaps = collector.out / "gaps.csv"
    gaps.write_text(gaps.read_text().replace(",", ";"))
    assert verdicts(collector, 20).iloc[-1]["verdict"] == "inspect"
    gaps.write_text(gaps.read_text().replace(";yes;", ";;"))
    collector.convert(lines)
    assert verdicts(collector, 20).iloc[-1]["verdict"] == "keep"


@pytest.mark.parametrize(("before", "hides"), [("READY", ""), ("ACTIVE", "yes")])
def test_a_machine_that_is_switched_off_at_rest_hides_nothing(collector, before, hides):
    collector.convert(ready() + cut(10, 20, then=before) + [line(40, **LOST), *ready(50_000)])

    assert "".join(row["may_hide_cuts"] for row in collector.rows("gaps.csv")) == hides
