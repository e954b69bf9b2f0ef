from dataclasses import replace

import pandas as pd
import pytest

from toolwear_ml.lives.history import settled, teaches_lives, tool_lives
from toolwear_ml.tools import Change, Tools, cut_index


def in_one_pocket(table, first_cut=1):
    """Return the tools one after another in the folder P, whose numbering starts at `first_cut`."""
    ends = table.labels.groupby("cutter").size().cumsum() + first_cut - 1
    tools = Tools(tuple(Change("P", int(cut), "worn") for cut in ends))
    index = cut_index(("P", first_cut + row) for row in range(len(table.labels)))
    labels, summaries = (tools.split(each.set_axis(index)) for each in (table.labels, table.summaries))
    return replace(table, labels=labels, summaries=summaries, tools=tools)


def test_only_worn_ends_a_life(make_lives):
    table = make_lives([30] * 5, {1: (12, "broke"), 2: (20, "end of job"), 3: (9, None), 4: (7, "")})

    assert tool_lives(table).to_numpy().tolist() == [
        [30, "worn", True],
        [12, "broke", False],
        [20, "still good", False],
        [9, "running", False],
        [7, "still good", False],
    ]


def test_it_takes_a_worn_change_and_two_ended_lives(make_lives):
    one = make_lives([30, 40], {1: (20, "broke")})
    past_the_limit = make_lives([30, 40], {1: (45, None)}, measured=[1])

    assert (teaches_lives(one), teaches_lives(make_lives([30, 40])), teaches_lives(past_the_limit)) == (
        False,
        True,
        True,
    )
    assert not teaches_lives(make_lives([30, 40], {0: (35, None), 1: (45, "other")}, measured=[0, 1]))


def test_a_measurement_past_the_limit_ends_a_life_before_its_removal(make_lives):
    lives = tool_lives(make_lives([30], {0: (38, "worn")}, measured=[0]))

    assert lives.loc["t0"].tolist() == [30, "measured past the limit", True]


@pytest.mark.parametrize(("every", "out_after", "expected"), [(1, 300, [30, "running"]), (10, 42, [42, "worn"])])
def test_a_removal_counts_only_near_the_newest_recorded_cut(make_lives, every, out_after, expected):
    table = make_lives([30])
    table = replace(table, labels=table.labels[every - 1 :: every], tools=Tools((Change("t0", out_after, "worn"),)))

    assert tool_lives(table).loc["t0", ["cut", "fate"]].tolist() == expected


def test_a_pocket_gives_the_same_lives_as_a_folder_for_each_tool(make_lives):
    table = make_lives()

    assert sorted(tool_lives(in_one_pocket(table)).to_numpy().tolist()) == sorted(tool_lives(table).to_numpy().tolist())


def test_a_first_tool_that_was_in_use_before_recording_began_is_censored(make_lives):
    lives = tool_lives(in_one_pocket(make_lives([6, 30, 40])))

    assert lives.loc["P"].tolist() == [6, "partly recorded", False]
    assert lives["ended"].sum() == 2


def test_a_machines_running_count_is_not_taken_for_the_first_tools_age(make_lives):
    lives = tool_lives(in_one_pocket(make_lives([28, 30, 40]), first_cut=5001))

    pd.testing.assert_series_equal(lives["cut"], pd.Series([30, 40]), check_index=False, check_names=False)


def test_tools_that_run_or_broke_do_not_show_what_is_usual(make_lives):
    table = make_lives([30] * 6, {2: (12, "broke"), 3: (9, None), 4: (9, None), 5: (9, "other")}, measured=[4])

    assert list(settled(table).labels.index.unique("cutter")) == ["t0", "t1", "t4", "t5"]
